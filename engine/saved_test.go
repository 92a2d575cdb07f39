package engine_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// savePlan plans, and returns the file that it has saved the plan in.
func (h *harness) savePlan(t *testing.T, text string, options engine.Options) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved.plan")
	files, err := h.load(text)
	if err == nil {
		err = (&engine.SavedPlan{Files: files, Options: options, Plan: h.mustPlan(text, options)}).Write(path)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func (h *harness) applySaved(path string) (applied *engine.Plan, err error) {
	saved, err := engine.ReadSavedPlan(path, h.schemas())
	if err != nil {
		return nil, err
	}
	if err := saved.Files.ReadSecrets(h.getenv); err != nil {
		return nil, err
	}
	err = h.session(saved.Files.Sites, func(session *engine.Session) (err error) {
		if applied, err = saved.Replan(h.ctx, session); err == nil {
			_, err = session.Apply(h.ctx, applied, h.applyOptions)
		}
		return err
	})
	return applied, err
}

func editSavedPlan(t *testing.T, path, old, replacement string) string {
	t.Helper()
	edited := filepath.Join(t.TempDir(), "edited.plan")
	text, err := os.ReadFile(path)
	if err := errors.Join(err, os.WriteFile(edited, []byte(strings.ReplaceAll(string(text), old, replacement)), 0o600)); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(text), old) {
		t.Fatalf("the saved plan lacks %s:\n%s", old, text)
	}
	return edited
}

func TestASavedPlanOfEveryKindRunsAndHoldsNoSecret(t *testing.T) {
	h := newHarness(t)
	h.env["PASSWORD"] = "canary"
	path := h.savePlan(t, everyKind, engine.Options{})
	if text, err := os.ReadFile(path); err != nil || strings.Contains(string(text), "canary") {
		t.Errorf("the file holds the secret, or cannot be read: %v", err)
	}
	h.Add("Folder", "unrelated", nil)
	applied, err := h.applySaved(path)
	if err != nil {
		t.Fatal(err)
	}
	if source := applied.Operations[0].Source; !strings.HasPrefix(source, "test.yaml:") {
		t.Errorf("the first operation comes from %q", source)
	}
	h.mustPlanEmpty(everyKind, engine.Options{})
}

func TestASavedPlanStopsAtARelevantChange(t *testing.T) {
	before := manifest("prod", "Folder kept", "VM web {cpus: 1}", "VM old", "VM leaving")
	after := manifest("prod", "Folder kept {note: ''}", "VM web {cpus: 9007199254740993, note: '<&>'}", "VM new {template: base}", "VM old")
	for want, change := range map[string]func(*harness){
		"":                               func(h *harness) { h.Set(h.ref("VM", "web"), "hotAdd", true) },
		"saved [cpus: 1 -> ":             func(h *harness) { h.Set(h.ref("VM", "web"), "cpus", int64(3)) },
		"effect restart":                 func(h *harness) { h.Set(h.ref("VM", "web"), "powerState", "running") },
		"newly planned: update Folder/":  func(h *harness) { h.Set(h.ref("Folder", "kept"), "note", "edited") },
		"no longer planned: delete VM/l": func(h *harness) { h.Remove(h.ref("VM", "leaving")) },
		"now [erases ": func(h *harness) {
			h.Set(h.ref("VM", "leaving"), "disks", []any{spec.Values{"slot": int64(0), "size": spec.GiB}})
		},
		"different: delete VM/leaving on memory: saved [id:": func(h *harness) {
			h.Remove(h.ref("VM", "leaving"))
			h.mustApply(before, engine.Options{})
		},
		"different: create VM/new on memory: saved [refers to Template id:": func(h *harness) {
			h.Remove(h.ref("Template", "base"))
			h.Add("Template", "base", nil)
		},
		"test.yaml:4:": func(h *harness) { h.Remove(h.ref("Template", "base")) },
	} {
		h := newHarness(t)
		h.Add("Template", "base", nil)
		h.mustApply(before, engine.Options{})
		path := h.savePlan(t, after, engine.Options{Prune: true})
		change(h)
		h.TakeCalls()
		if _, err := h.applySaved(path); want != "" {
			h.expectError(err, "the saved plan no longer holds", want)
			h.expectCalls()
		} else if err != nil {
			t.Errorf("a field that is not managed stopped the plan: %v", err)
		}
	}
}

func TestASavedPlanKeepsItsOptionsAndIsPrivate(t *testing.T) {
	h := newHarness(t)
	path := filepath.Join(t.TempDir(), "saved.plan")
	files, err := h.load(manifest("prod", "Folder a"))
	saved := &engine.SavedPlan{Files: files, Plan: &engine.Plan{}, Consent: engine.Consent{Restart: []string{"a"}, DataLoss: []string{"b"}, MaxDelete: 11},
		Options: engine.Options{Mode: engine.DeleteMode, Prune: true, Adopt: true, Unowned: true, KeepReplaced: true, MaxUnavailable: 3, Selector: "a=b",
			Replace: h.patterns("VM/a"), Targets: h.patterns("memory/Folder"), Only: h.patterns("Host/*")}}
	for field, value := range reflect.ValueOf(saved.Options).Fields() {
		if value.IsZero() && field.IsExported() {
			t.Errorf("set Options.%s here, to show that it is saved", field.Name)
		}
	}
	if err := errors.Join(err, os.WriteFile(path, nil, 0o644), saved.Write(path)); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v: %v", info, err)
	}
	read, err := engine.ReadSavedPlan(path, h.schemas())
	if err != nil || !reflect.DeepEqual(read.Options, saved.Options) || !reflect.DeepEqual(read.Consent, saved.Consent) {
		t.Errorf("read %+v: %v", read, err)
	}
	h.expectError(saved.Write(filepath.Dir(path)), "other than a plain file")
}

// The sample is never rewritten: it stands for the files that earlier releases wrote.
const savedSample = "testdata/saved-v1.json"

func TestASavedPlanOfVersionOneStillRuns(t *testing.T) {
	h := newHarness(t)
	h.env["PASSWORD"] = "secret"
	h.Add("Folder", "apps", nil)
	applied, err := h.applySaved(savedSample)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := slices.Sorted(slices.Values(steps(applied))), []string{"adopt Folder/apps", "create VM/web", "update Folder/apps"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASavedPlanThatCannotBeTrustedIsRefused(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{`"invctlSavedPlan": 1`, `"invctlSavedPlan": 2`, "version 2, and this invctl reads version 1"},
		{`"invctlSavedPlan": 1,`, ``, "not a whole saved plan"},
		{"\n}\n", ``, "not a whole saved plan"},
		{`"plan": {`, `"other": {`, "damaged"},
		{`"adopt": true`, `"mode": "destroy"`, "damaged"},
		{`"action": "create"`, `"action": "link"`, "damaged"},
		{`"endpointId": "`, `"endpointId": "elsewhere`, "site memory: another server answers at"},
		{`cpus: 2`, `cpus: 3`, "now [cpus: null -> 3]"},
	} {
		h := newHarness(t)
		h.env["PASSWORD"] = "secret"
		h.Add("Folder", "apps", nil)
		_, err := h.applySaved(editSavedPlan(t, savedSample, c.old, c.replacement))
		h.expectError(err, c.want)
		h.expectCalls()
	}
}

func TestASavedPlanNoticesAChangeToGuestDataThatItDoesNotShow(t *testing.T) {
	text := manifest("", "VM web {extra: {guest.role: new}}")
	// Without its guest keys, the schema saves a plan as the first release did.
	for release, alter := range map[string][]func(*spec.Schema){"this": {livedIn}, "first": nil} {
		saver, h := newHarness(t, alter...), newHarness(t, livedIn)
		saver.Add("VM", "web", spec.Values{"extra": spec.Values{"guest.role": "CANARY-1"}})
		web := h.Add("VM", "web", spec.Values{"extra": spec.Values{"guest.role": "CANARY-2"}})
		path := saver.savePlan(t, text, plainly)
		if release == "first" {
			path = editSavedPlan(t, path, `"guestData"`, `"ignored"`)
		} else if saved, err := os.ReadFile(path); err != nil || strings.Contains(string(saved), "CANARY") {
			t.Errorf("the file holds guest data, or cannot be read: %v", err)
		}

		_, err := h.applySaved(path)
		h.expectText(fmt.Sprint(err), []string{"no longer holds", "guest data in extra[guest.role]"}, "CANARY")
		h.Set(web, "extra", spec.Values{"guest.role": "CANARY-1"})
		if _, err := h.applySaved(path); err != nil {
			t.Errorf("a plan of the %s release: %v", release, err)
		}
	}
}

func TestASavedDigestOfGuestDataStillHolds(t *testing.T) {
	h := newHarness(t, livedIn)
	h.Add("VM", "web", spec.Values{"extra": spec.Values{"guest.role": "old"}})
	if applied, err := h.applySaved("testdata/saved-v1-guest-data.json"); err != nil || len(applied.Operations) != 1 {
		t.Errorf("got the plan %v and the error %v", applied, err)
	}
}
