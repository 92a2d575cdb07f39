package engine_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func keysInAnyCase(schema *spec.Schema) { schema.Kind("VM").Field("extra").Flags |= spec.KeysInAnyCase }

// Case 52.
func TestKeysMatchInAnyCase(t *testing.T) {
	t.Parallel()
	one, two := spec.Values{"aB": "x"}, spec.Values{"aB": "x", "Ab": "y"}
	for _, test := range []struct {
		live     spec.Values
		document string
		written  spec.Values
	}{
		{one, "{extra: {AB: x}}", nil},
		{one, "{extra: {AB: x}}, ownership: {extra: exclusive}", nil},
		{one, "{extra: {AB: z, cD: z}}", spec.Values{"aB": "z", "cD": "z"}},
		{one, "{extra: {AB: null}}", spec.Values{"aB": nil}},
		{one, "{}, absent: {extra: [AB]}", spec.Values{"aB": nil}},
		{one, "{extra: {aB: x, ab: null}}", nil},
		{one, "{extra: {AB: x, aB: null}}", nil},
		{one, "{extra: {AB: null, ab: z}}", spec.Values{"aB": "z"}},
		{one, "{extra: {AB: x}}, absent: {extra: [aB]}", nil},
		{one, "{extra: {CD: z, cd: z}}", spec.Values{"CD": "z"}},
		{one, "{extra: {AB: x, ab: {env: X}}}", nil},
		{two, "{extra: {aB: x}}", nil},
		{two, "{extra: {aB: x, Ab: y}}", nil},
		{two, "{extra: {ab: x}}", spec.Values{"aB": "x", "Ab": "x"}},
		{two, "{extra: {aB: z}}", spec.Values{"aB": "z", "Ab": "z"}},
		{two, "{extra: {aB: null}}", spec.Values{"aB": nil, "Ab": nil}},
		{two, "{}, absent: {extra: [ab]}", spec.Values{"aB": nil, "Ab": nil}},
	} {
		h := newHarness(t, keysInAnyCase)
		h.env["X"] = "x"
		h.Add("VM", "web", spec.Values{"extra": test.live})
		text := manifest("", "VM web "+test.document)
		h.mustApply(text, plainly)
		var written spec.Values
		for _, call := range h.TakeCalls() {
			written = call.Values.Record("extra")
		}
		if diff := cmp.Diff(test.written, written); diff != "" {
			t.Errorf("%s over %v (-want +got):\n%s", test.document, test.live, diff)
		}
		h.mustPlanEmpty(text, plainly)
	}
}

// Case 52.
func TestTwoSpellingsWithDifferentValuesAreRefused(t *testing.T) {
	t.Parallel()
	h := newHarness(t, keysInAnyCase)
	h.Add("VM", "web", spec.Values{"extra": spec.Values{"aB": "x"}})
	_, err := h.plan(manifest("", "VM web {extra: {aB: x, ab: y}}"), engine.Options{})
	if err == nil || !strings.Contains(err.Error(), "aB and ab are one key") {
		t.Errorf("the error is %v", err)
	}
}

func TestKeysOfOtherMapsMatchExactly(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.Add("VM", "web", spec.Values{"extra": spec.Values{"aB": "x"}})
	h.mustApply(manifest("", "VM web {extra: {ab: y}}, absent: {extra: [AB]}"), plainly)
	if diff := cmp.Diff(spec.Values{"aB": "x", "ab": "y"}, h.object("VM", "web").Values.Record("extra")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
