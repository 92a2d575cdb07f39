package engine_test

import (
	"slices"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// Each of these is a case that a property found, cut down.

func requireSteps(t *testing.T, p *engine.Plan, want ...string) {
	t.Helper()
	if !slices.Equal(steps(p), want) {
		t.Fatalf("want %q, got\n%s", want, describe(p))
	}
}

func TestAPathMayEndInANameThatAlsoLiesBeneathIt(t *testing.T) {
	h := newHarness(t)
	text := manifest("prod", "Folder inner {name: app, parent: middle}", "Folder middle {path: /app/middle}", "Folder outer {name: app}")
	requireSteps(t, h.mustApply(text, engine.Options{}), "create Folder/outer", "create Folder/middle", "create Folder/inner")
	h.mustPlanEmpty(text, engine.Options{})
}

func TestANamelessObjectIsMatchedByAValueThatItTakes(t *testing.T) {
	h := newHarness(t)
	h.Add("VM", "web", spec.Values{"address": "10.0.0.1"})
	pool := h.Add("Pool", "http", spec.Values{"balancer": h.Add("Balancer", "lb", nil)})
	h.Add("Member", "", spec.Values{"pool": pool, "address": "10.0.0.1", "port": int64(80)})
	text := manifest("", "Member old {pool: http, server: web, port: 80}", "VM new", "Member new {pool: http, server: new, port: 80}")
	requireSteps(t, h.mustApply(text, engine.Options{}), "create VM/new", "create Member/new")
	h.mustPlanEmpty(text, engine.Options{})
}

func TestAnUndeclaredMemberStaysInItsPrimaryGroupWhenReadsArePartial(t *testing.T) {
	h := newHarness(t)
	h.Partial = true
	staff := h.Add("Group", "staff", nil)
	h.Add("User", "ann", spec.Values{"primaryGroup": staff, "groups": []any{staff}})
	h.mustPlanEmpty(manifest("", "Group staff {users: []}, ownership: {users: exclusive}"), engine.Options{})
}

func TestValidateLeavesAPathInAbsentToThePlatform(t *testing.T) {
	h := newHarness(t)
	h.Add("Folder", "live", nil)
	tag := h.Add("Tag", "old", spec.Values{"category": h.Add("Category", "age", nil), "vms": []any{h.Add("VM", "web", nil)}})
	h.mustApply(manifest("", "VM top {name: web, folder: null}", "VM nested {name: web, folder: live}",
		"Tag old {category: age}, absent: {vms: [/web]}"), engine.Options{})
	if after, _ := h.Get(tag); after.Values.Has("vms") {
		t.Errorf("the tag still has %v", after.Values["vms"])
	}
}

func TestAMemberLeavesTheDefaultGroupThoughTheRunThatMadeItFailed(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) {
		kind := schema.Kind("Balancer")
		kind.Fields = append(kind.Fields, spec.Field{Name: "groups", Doc: "Its groups.", Type: spec.Links, To: []string{"Group"},
			Flags: spec.AtCreate | spec.DefaultAnyway, Default: spec.Ref{Name: "default"}})
	})
	text := manifest("prod", "Group own", "Balancer lb {groups: [own]}, ownership: {groups: shared}")
	h.OnCall = failWith(func(call backends.Call) error { return when(call.Action == backends.Unlink, errBroken) })
	for range 2 {
		_, err := h.apply(text, plainly)
		h.expectError(err, "unlink Balancer/lb from Group/default")
	}
	h.OnCall = nil
	h.expectSteps(text, plainly, "update Balancer/lb", "unlink Balancer/lb from Group/default")
}
