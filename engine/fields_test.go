package engine_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/spec"
)

// A later release adds a field with a default to every kind, record and part. No plan may notice.
func TestANewOptionalFieldChangesNoPlan(t *testing.T) {
	h := newHarness(t)
	text := everyKind
	h.env["PASSWORD"] = "canary"
	h.mustApply(text, plainly)
	for _, kind := range h.Schema().Kinds {
		if !kind.ReferenceOnly && len(h.Objects(kind.Name)) == 0 {
			t.Errorf("the test has no %s", kind.Name)
		}
	}
	edited := strings.Replace(text, "order: [disk]", "order: [cd]", 1)
	want := describe(h.mustPlan(edited, pruning))

	for _, flags := range []spec.Flags{0, spec.CreateOnly, spec.Immutable} {
		for _, reported := range []any{nil, false} {
			novelty := spec.Field{Name: "novelty", Doc: "New.", Type: spec.Bool, Default: true, Flags: flags}
			schema := memory.Schema()
			for _, kind := range schema.Kinds {
				for i := range kind.Fields {
					if field := &kind.Fields[i]; field.Type == spec.Record || len(field.Key) > 0 {
						field.Fields = append(field.Fields, novelty)
					}
				}
				kind.Fields = append(kind.Fields, novelty)
			}
			later := harnessOn(t, memory.New(schema))
			later.env = h.env
			for _, object := range h.Objects() {
				object.Values["novelty"] = reported
				later.Put(object)
			}
			later.expectWarnings(later.mustPlanEmpty(text, pruning))
			if got := describe(later.mustPlan(edited, pruning)); got != want {
				t.Errorf("flags %b: the plan of an edit was\n%s\nand is now\n%s", flags, want, got)
			}
		}
	}
}

func TestOnlyWhatChangesIsSent(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "VM web {cpus: 2, note: a, dns: [A, b], boot: {delay: 1, order: [cd]}, extra: {a: 1, b: 2}}"), plainly)
	h.TakeCalls()
	h.expectSteps(manifest("ours", "VM web {cpus: 2, note: null, dns: [B, a], boot: {delay: 2, order: [cd]}, extra: {a: 1, b: 3}}"), plainly, "update VM/web")
	sent, _ := json.Marshal(h.TakeCalls()[0].Values)
	if want := `{"boot":{"delay":2},"extra":{"b":"3"},"note":null}`; string(sent) != want {
		t.Errorf("sent %s, want %s", sent, want)
	}
}

func TestCreateOnlyFieldsWarnAndChangeNothing(t *testing.T) {
	h := newHarness(t)
	template := h.Add("Template", "base", nil)
	vm := func(fields string) string {
		return manifest("ours", "VM web {"+fields+"}, ownership: {powerState: initial}")
	}
	h.mustApply(vm("template: base, cloudConfig: a, powerState: running"), plainly)
	h.Remove(template)
	h.Set(h.ref("VM", "web"), "powerState", "stopped")
	h.expectWarnings(h.expectSteps(vm("template: base, cloudConfig: a, powerState: running"), plainly))
	h.expectWarnings(h.expectSteps(vm(""), plainly))
	h.expectWarnings(h.expectSteps(vm("template: base, cloudConfig: b, powerState: stopped"), plainly),
		"cloudConfig applies only at creation")
}

func TestAFieldThatThePlatformDoesNotEchoIsNeverAChange(t *testing.T) {
	h := newHarness(t)
	h.Add("VM", "web", spec.Values{"cpus": spec.Unknown{}, "powerState": "running"})
	h.expectWarnings(h.expectSteps(manifest("", "VM web {cpus: 2}"), plainly), "does not report cpus")
}

func TestEffectsNeedConsentBeforeAnyWrite(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "VM web {powerState: running, disks: [{slot: 0, size: 2GiB}]}", "VM hot {hotAdd: true, powerState: running}"), plainly)
	text := manifest("ours", "Folder first", "VM web {cpus: 2}, absent: {disks: [0]}", "VM hot {cpus: 2}")
	h.applyOptions.Consent = engine.Consent{}
	h.expectRefusal(text, plainly, "needs --allow-restart VM/web --allow-data-loss VM/web")
	h.applyOptions.Consent = engine.Consent{Restart: []string{"VM/hot"}, DataLoss: []string{"*"}}
	h.expectRefusal(text, plainly, "needs --allow-restart VM/web")
	h.expectRefusal(manifest("ours", "VM web {disks: [{slot: 0, size: 1GiB}]}"), plainly, "disks[0].size", "cannot shrink")

	h.applyOptions.Consent.Restart = []string{"VM/w*"}
	h.expectSteps(text, plainly, "create Folder/first", "update VM/hot", "update VM/web")
	for _, call := range h.TakeCalls() {
		if call.Restart != (call.Name == "web" && call.Action == backends.Update) {
			t.Errorf("%s: Restart is %t", call, call.Restart)
		}
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	h := newHarness(t)
	text := manifest("ours", "VM web {note: x1, password: {env: P}, cloudConfig: {env: P}, extra: {token: {env: P}, secret.key: inline-canary}}")
	var shown strings.Builder
	for _, secret := range []string{"old-canary", "new-canary", "x"} {
		h.env["P"] = secret
		plan, _ := json.Marshal(h.mustApply(text, plainly))
		shown.Write(plan)
		if got := h.object("VM", "web").Values.Record("extra").Text("token"); got != secret {
			t.Errorf("the platform has %q, want %q", got, secret)
		}
	}
	h.env["P"] = "echoed-canary"
	h.OnCall = failWith(func(call backends.Call) error {
		return &spec.Error{Message: "bad value " + call.Values.Text("password")}
	})
	_, err := h.apply(text, plainly)
	h.expectError(err, "bad value (secret)")
	if strings.Contains(shown.String(), "canary") || !strings.Contains(shown.String(), `"x1"`) {
		t.Errorf("the plans were %s", &shown)
	}
}
