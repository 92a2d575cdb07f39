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
