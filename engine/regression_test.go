package engine_test

import (
	"slices"
	"testing"

	"github.com/invctl/invctl/engine"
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
