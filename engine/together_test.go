package engine_test

import (
	"testing"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func TestAnEmptyGroupGetsItsFirstTwoMembersTogether(t *testing.T) {
	t.Parallel()
	h := newHarness(t, func(schema *spec.Schema) { schema.Kind("Tag").Field("vms").Flags |= spec.Together })
	h.mustApply(manifest("lab", "Category env", "Tag apart {category: env}", "VM a", "VM b"), engine.Options{})
	text := manifest("lab", "Category env", "Tag apart {category: env, vms: [a, b, c]}", "VM a", "VM b", "VM c")

	// A narrowed plan shows all that its calls do.
	h.expectSteps(text, engine.Options{Targets: h.patterns("VM/a")}, "link VM/a to Tag/apart", "link VM/b to Tag/apart")
	h.mustApply(text, engine.Options{})
	if got := h.object("Tag", "apart").Values.Refs("vms"); len(got) != 3 {
		t.Errorf("the group has %v, want three members", got)
	}
}
