package engine_test

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/spec"
)

func TestASecretInsideAListOrPartIsNotShownAsItsOldValue(t *testing.T) {
	for shape, ownership := range map[spec.Type]string{spec.List: "", spec.Parts: ", ownership: {mounts: exclusive}"} {
		h := newHarness(t, func(schema *spec.Schema) {
			mounts := spec.Field{Name: "mounts", Doc: "Mounts.", Type: shape, Fields: []spec.Field{
				{Name: "path", Doc: "Path."}, {Name: "options", Doc: "Options.", Type: spec.Map, Flags: spec.MayBeSecret}}}
			if shape == spec.Parts {
				mounts.Key = []string{"path"}
			}
			schema.Kind("VM").Fields = append(schema.Kind("VM").Fields, mounts)
		})
		h.env["LOGIN"] = "canary-old"
		text := func(path string) string {
			return manifest("prod", "VM web {mounts: [{path: "+path+", options: {login: {env: LOGIN}}}]}"+ownership)
		}
		h.mustApply(text("/old"), plainly)
		h.env["LOGIN"] = "canary-new"
		if shown := describe(h.mustApply(text("/new"), plainly)); strings.Contains(shown, "canary") || !strings.Contains(shown, "/old") {
			t.Errorf("the plan shows:\n%s", shown)
		}
	}
}

// Case 59.
func TestACreateShowsWhatItInheritsAndLeavesOutWhatItRemoves(t *testing.T) {
	for document, want := range map[string]struct {
		shown   []string
		dropped int
	}{
		"{template: base}": {[]string{"disks[0]: <nil> -> ", "disks[1]: <nil> -> "}, 0},
		"{template: base, disks: [{slot: 0, size: 2GiB}]}, ownership: {disks: exclusive}": {[]string{"size:2GiB", "disks[1]: map[size:1GiB slot:1] -> <nil>"}, 1},
		"{template: base}, absent: {disks: [0]}":                                          {[]string{"disks[0]: map[size:1GiB slot:0] -> <nil>", "disks[1]: <nil> -> "}, 1},
	} {
		h := newHarness(t, func(schema *spec.Schema) {
			template, vm := schema.Kind("Template"), schema.Kind("VM")
			template.Fields = append(template.Fields, *vm.Field("disks"))
			vm.Inherit = func(want spec.Values, read func(spec.Ref) spec.Values) spec.Values {
				return spec.Values{"disks": read(want.Ref("template"))["disks"]}
			}
		})
		h.Partial = true
		h.Add("Template", "base", spec.Values{"disks": []any{spec.Values{"slot": int64(0), "size": spec.GiB}, spec.Values{"slot": int64(1), "size": spec.GiB}}})
		h.expectText(describe(h.mustApply(manifest("", "VM web "+document), plainly)), want.shown)
		if dropped := h.TakeCalls()[0].Parts["disks"]; len(dropped) != want.dropped {
			t.Errorf("%s: the create is told to leave out %v", document, dropped)
		}
	}
}
