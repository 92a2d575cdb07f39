package engine_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// writeText makes or overwrites a file in a folder of the test, and returns its path.
func writeText(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// recordCloudConfigs returns what each VM is created with.
func recordCloudConfigs(h *harness) map[string]string {
	sent, before := map[string]string{}, h.OnCall
	h.OnCall = func(ctx context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
		if call.Action == backends.Create && call.Values.Has("cloudConfig") {
			sent[call.Values.Text("name")] = call.Values.Text("cloudConfig")
		}
		if before != nil {
			return before(ctx, call, proceed)
		}
		return proceed()
	}
	return sent
}

func needing(t *testing.T, name, source string) string {
	return "VM " + name + " {cloudConfig: {template: " + writeText(t, t.TempDir(), "t", "from ${a}") + ", with: {a: {addressOf: " + source + "}}}}"
}

func TestAddressOfWaitsForTheAddress(t *testing.T) {
	withGuests(t, func(t *testing.T, g *guests) {
		sent, text := recordCloudConfigs(g.harness), manifest("ours", needing(t, "backup", "vm/db"), "VM db {powerState: running}", "VM other")
		var seen []string
		g.applyOptions.OnWait = func(w engine.Waiting) { seen = append(seen, w.What) }
		g.expectSteps(text, engine.Options{Targets: g.patterns("VM/backup")}, "create VM/db", "create VM/backup")
		if want := "from 192.0.2." + g.ref("VM", "db").ID; sent["backup"] != want || !slices.Contains(seen, "vm/db to have an address: tools are not running, no address") {
			t.Errorf("it was sent %q, after waiting for %q", sent["backup"], slices.Compact(seen))
		}
		if p := g.mustApply(text, engine.Options{Replace: g.patterns("VM/db")}); len(p.Warnings)+len(g.mustPlanEmpty(text, plainly).Warnings) > 0 {
			t.Error("another address is a warning")
		}
		g.expectSteps(text, deleting, "delete VM/backup", "delete VM/db", "delete VM/other")
	})
}

func TestAddressOfAnObjectWithNoGuest(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) {
		schema.Kinds = append(schema.Kinds, &spec.Kind{Name: "Float", Fields: []spec.Field{{Name: "name"}, {Name: "address"}}})
	})
	sent := recordCloudConfigs(h)
	h.expectSteps(manifest("ours", needing(t, "a", "float/f"), "Float f {address: 192.0.2.7}"), plainly, "create Float/f", "create VM/a")
	if sent["a"] != "from 192.0.2.7" {
		t.Errorf("it was sent %q", sent["a"])
	}
}

func TestAddressOfIsChecked(t *testing.T) {
	h := newHarness(t)
	for source, want := range map[string]string{
		"vm/bd": "VM/bd is not one document", "'vm/d*'": "is not one document", "vm/a": "cannot be given its own", "folder/f": "a Folder has no address",
		"vm/db": "VM/db will not be running, so it reports no address",
	} {
		h.expectRefusal(manifest("ours", needing(t, "a", source), "VM db", "Folder f"), plainly, want)
	}
	h.expectRefusal(manifest("ours", needing(t, "a", "vm/b"), needing(t, "b", "vm/a")), plainly, "VM/a is after VM/b is after VM/a")
}

func TestAnEditToATemplateOrAFileWarns(t *testing.T) {
	for _, source := range []string{"{file: PATH}", "{template: PATH, with: {token: {env: TOKEN}}}"} {
		h, dir := newHarness(t), t.TempDir()
		h.env["TOKEN"] = "first"
		text := manifest("ours", "VM a {cloudConfig: "+strings.Replace(source, "PATH", writeText(t, dir, "t", "one ${token}"), 1)+"}")
		h.mustApply(text, plainly)
		h.env["TOKEN"] = "second"
		h.expectWarnings(h.mustPlanEmpty(strings.ReplaceAll(text, dir, filepath.Dir(writeText(t, t.TempDir(), "t", "one ${token}"))), plainly))
		writeText(t, dir, "t", "two ${token}")
		h.expectWarnings(h.mustPlanEmpty(text, plainly), "cloudConfig applies only at creation")
	}
}

func TestAnObjectThatTheFirstReleaseMadeFromAFileGetsNoWarning(t *testing.T) {
	h := newHarness(t)
	h.env["TEXT"] = "one"
	h.mustApply(manifest("ours", "VM a {cloudConfig: {env: TEXT}}"), plainly) // it has no hash of the text either
	h.expectWarnings(h.mustPlanEmpty(manifest("ours", "VM a {cloudConfig: {file: "+writeText(t, t.TempDir(), "t", "two")+"}}"), plainly))
}

func TestASecretUnderWithIsHiddenInAPlatformsError(t *testing.T) {
	h := newHarness(t)
	h.env["TOKEN"] = "canary"
	h.OnCall = func(context.Context, backends.Call, func() (string, error)) (string, error) {
		return "", errors.New("bad token canary")
	}
	_, err := h.apply(manifest("ours", "VM a {cloudConfig: {template: "+writeText(t, t.TempDir(), "t", "join ${t}")+", with: {t: {env: TOKEN}}, encode: base64}}"), plainly)
	h.expectError(err, "bad token (secret)")
}

// The template's file is nowhere. The marker pins the hash of its outline, which must stay the same from release to release.
func TestASavedPlanWithATemplateStillRuns(t *testing.T) {
	h := newHarness(t)
	h.env["TOKEN"] = "t0"
	sent := recordCloudConfigs(h)
	if _, err := h.applySaved("testdata/saved-v1-template.json"); err != nil {
		t.Fatal(err)
	}
	if marker := h.object("VM", "web").Marker; sent["web"] != "web t0 T0\n" || marker != "invctl:1:ours:VM:web::dvkrzsd:"+h.ref("VM", "web").ID {
		t.Errorf("it was sent %q, and has the marker %s", sent["web"], marker)
	}
}
