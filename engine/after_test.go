package engine_test

import (
	"slices"
	"testing"

	"github.com/invctl/invctl/engine"
)

func TestAfterOrdersCreatesAndUpdatesAndDeletesInReverse(t *testing.T) {
	h := newHarness(t)
	files := func(note string) string {
		return manifest("ours", "Folder a {note: "+note+"}, after: [folders/b]", "Folder b {}, after: machine/*", "VM c {note: "+note+"}", "VM d {}, after: [vm/*]")
	}
	h.expectSteps(files("x"), plainly, "create VM/c", "create VM/d", "create Folder/b", "create Folder/a")
	h.expectSteps(files("y"), plainly, "update VM/c", "update Folder/a") // through two that have nothing to do
	h.expectSteps(files("y"), deleting, "delete Folder/a", "delete Folder/b", "delete VM/d", "delete VM/c")
}

func TestAfterSelectsNothing(t *testing.T) {
	h := newHarness(t)
	text := manifest("ours", "Folder a {}, after: [folder/b]", "Folder b {}, after: [vm/c]", "VM c")
	p := h.mustPlan(text, engine.Options{Targets: h.patterns("Folder/a", "VM/c")})
	if !slices.Equal(steps(p), []string{"create VM/c", "create Folder/a"}) || !slices.Equal(p.Operations[1].DependsOn, []int{1}) {
		t.Errorf("got\n%s", describe(p))
	}
}

func TestAfterIsChecked(t *testing.T) {
	h := newHarness(t)
	h.mustPlan(manifest("ours", "VM a {}, after: [vm/web-*]"), plainly)
	h.expectRefusal(manifest("ours", "VM a {}, after: [vm/bd]"), plainly, "test.yaml:2:68: VM/a: after: VM/bd matches no document")
	h.expectRefusal(manifest("ours", "VM a {}, after: [db]"), plainly, `unknown kind "db"`)
	h.expectRefusal(manifest("ours", "VM a {}, after: [vm/b]", "VM b {}, after: [vm/a]"), plainly, "VM/a is after VM/b is after VM/a")
	h.expectRefusal(manifest("ours", "Folder f {}, after: [vm/a]", "VM a {folder: f}"), plainly, "wait for each other in a circle")
}
