package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// withPasswords gives a Host, which has a marker, and a Category, which has none, a password that cannot be read back.
func withPasswords(t *testing.T) *harness {
	h := newHarness(t, func(schema *spec.Schema) {
		for _, name := range []string{"Host", "Category"} {
			kind := schema.Kind(name)
			kind.Fields = append(kind.Fields, spec.Field{Name: "login", Flags: spec.CreateOnly, Default: "root", Doc: "Whose it is."},
				spec.Field{Name: "password", Type: spec.Password, Flags: spec.CreateOnly | spec.Rotates, Doc: "The password."})
		}
		schema.Kind("Category").KeepsVersions = true
	})
	h.mustApply(manifest("", "Cluster default"), plainly)
	h.env["PW"] = "canary-first"
	return h
}

func withPassword(inventory, kind, more string) string {
	return manifest(inventory, fmt.Sprintf("%s a {password: {env: PW%s}}", kind, more))
}

// passwordsSent lists whose password each call since the last TakeCalls has written, and what.
func (h *harness) passwordsSent() (sent []string) {
	for _, call := range h.TakeCalls() {
		if call.Action == backends.Update && call.Values.Has("password") {
			sent = append(sent, call.Stated.Text("login")+":"+call.Values.Text("password"))
		}
	}
	return sent
}

func (h *harness) expectPasswords(want ...string) {
	h.t.Helper()
	if got := h.passwordsSent(); !slices.Equal(got, want) {
		h.t.Fatalf("want the passwords %q to be sent, got %q", want, got)
	}
}

func TestAPasswordIsWrittenOnceForEachNewVersion(t *testing.T) {
	for _, kind := range []string{"Host", "Category"} {
		h := withPasswords(t)
		h.expectSteps(withPassword("ours", kind, ", version: 1"), plainly, "create "+kind+"/a")
		h.env["PW"] = "canary-second"
		h.mustPlanEmpty(withPassword("ours", kind, ", version: 1"), plainly)
		h.mustPlanEmpty(withPassword("ours", kind, ""), plainly)
		h.expectPasswords()
		for _, version := range []string{"2", "2027-01", "1"} {
			p := h.expectSteps(withPassword("ours", kind, ", version: "+version), plainly, "update "+kind+"/a")
			if c := p.Operations[0].Changes; len(c) != 1 || c[0].Reason != "version "+version+" is new" || strings.Contains(describe(p), "canary") {
				t.Errorf("got\n%s", describe(p))
			}
			h.expectPasswords("root:canary-second")
		}
		h.mustPlanEmpty(manifest("ours", kind+" a {password: {env: PW, version: 9}}, ownership: {password: initial}"), plainly)
	}
}

func TestARotationThatWasKilledOrLostIsSentAgain(t *testing.T) {
	for _, kind := range []string{"Host", "Category"} {
		h := withPasswords(t)
		h.mustApply(withPassword("ours", kind, ""), plainly)
		for version, action := range []backends.Action{backends.Update, backends.Mark} {
			text := withPassword("ours", kind, fmt.Sprint(", version: ", version))
			h.killAt(text, plainly, func(call backends.Call) bool { return call.Action == action })
			h.TakeCalls()
			h.expectSteps(text, plainly, "update "+kind+"/a")
			h.expectPasswords("root:canary-first")
		}
		lost := false
		h.OnCall = func(_ context.Context, _ backends.Call, proceed func() (string, error)) (string, error) {
			if !lost {
				lost = true
				return "", &backends.UnknownOutcomeError{Err: errBroken}
			}
			return proceed()
		}
		h.expectSteps(withPassword("ours", kind, ", version: 3"), plainly, "update "+kind+"/a")
		h.expectPasswords("root:canary-first")
	}
}

func TestAVersionNeedsSomewhereToBeKept(t *testing.T) {
	h := withPasswords(t)
	h.expectRefusal(withPassword("", "Host", ", version: 1"), plainly, "add an Inventory document, or remove the version")
	h.mustApply(withPassword("", "Host", ""), plainly)
	text := withPassword("ours", "Host", ", version: 1")
	h.expectRefusal(text, plainly, "is unowned: run with --adopt, or remove the version")
	h.expectSteps(text, engine.Options{Adopt: true}, "adopt Host/a", "update Host/a")
	h.expectPasswords("root:canary-first")
	h.mustPlanEmpty(withPassword("theirs", "Host", ", version: 1"), plainly)
	h.expectRefusal(withPassword("theirs", "Host", ", version: 2"), plainly, "belongs to inventory ours")
}

func TestACreateOnlySecretIsNeededOnlyByAPlanThatWritesIt(t *testing.T) {
	const unset = "the environment variable PW is not set"
	h := withPasswords(t)
	docs := func(version int) string {
		return manifest("ours", fmt.Sprintf("Host a {password: {env: PW, version: %d}}", version), "VM web {cloudConfig: {env: PW}}")
	}
	h.mustApply(docs(1), plainly)
	delete(h.env, "PW")
	h.expectWarnings(h.mustPlanEmpty(docs(1), plainly))
	h.expectRefusal(docs(2), plainly, "Host/a", "this plan writes spec.password", unset)
	h.expectRefusal(docs(1), engine.Options{Replace: h.patterns("VM/web")}, "VM/web", "this plan writes spec.cloudConfig", unset)
	h.expectRefusal(manifest("ours", "Host b {password: {env: PW}}"), plainly, "Host/b", unset)
	h.expectRefusal(manifest("ours", "VM web {password: {env: PW}}"), plainly, unset)
}

func TestANewVersionThatThePlatformCannotTakeWarns(t *testing.T) {
	h := withPasswords(t)
	web := func(version, more string) string {
		return manifest("ours", "VM web {cloudConfig: {env: PW, version: "+version+"}}"+more)
	}
	h.mustApply(web("1", ""), plainly)
	h.expectWarnings(h.mustPlanEmpty(web("1", ""), plainly))
	h.expectWarnings(h.mustPlanEmpty(web("2", ""), plainly), "version 2 is not written")
	h.expectWarnings(h.mustPlanEmpty(web("2", ", ownership: {cloudConfig: initial}"), plainly))
}

func TestAVersionIsNoChangeToASecretThatIsCompared(t *testing.T) {
	h := withPasswords(t)
	h.mustApply(withPassword("ours", "VM", ""), plainly)
	h.mustPlanEmpty(withPassword("ours", "VM", ", version: 2"), plainly)
}
