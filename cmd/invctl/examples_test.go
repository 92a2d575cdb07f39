package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/invctl/invctl/spec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// exampleFiles returns the absolute paths of the YAML files in the directories of examples that match a glob.
func exampleFiles(t *testing.T, dirs string) []string {
	paths := must(filepath.Glob(filepath.Join(must(filepath.Abs("../../examples")), dirs, "*.y*ml")))
	if len(paths) == 0 {
		t.Fatalf("examples/%s has no YAML file", dirs)
	}
	return paths
}

// examplesOf returns what one folder of examples has to give to -f: each YAML file, and each folder.
func examplesOf(t *testing.T, dir string) []string {
	paths := exampleFiles(t, dir)
	for _, file := range must(filepath.Glob(filepath.Join(filepath.Dir(paths[0]), "*", "*.yaml"))) {
		paths = append(paths, filepath.Dir(file))
	}
	return slices.Compact(paths)
}

// keepMerges makes a plain key of each << whose value is a variable, which yaml.v3 would refuse to merge.
func keepMerges(n *yaml.Node) *yaml.Node {
	for i, item := range n.Content {
		if keepMerges(item).Tag == "!!merge" && n.Content[i+1].Kind == yaml.ScalarNode {
			item.Tag = "!!str"
		}
	}
	return n
}

const exampleScript = `simulate %s
env JOIN_TOKEN=example
status 2 invctl plan --detailed-exitcode -f '%[2]s'
exec invctl apply --yes -f '%[2]s'
exec invctl plan --prune --detailed-exitcode -f '%[2]s'
stdout '^No changes'
`

func TestExamplesApplyAndThenPlanEmpty(t *testing.T) {
	scripts := t.TempDir()
	for _, p := range must(simulated(nil)) {
		for _, path := range examplesOf(t, p.name()) {
			name := filepath.Join(scripts, p.name()+"-"+filepath.Base(path)+".txtar")
			if err := os.WriteFile(name, fmt.Appendf(nil, exampleScript, p.name(), path), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	testscript.Run(t, scriptParams(scripts))
}

func TestJSONSchemaAcceptsTheExamples(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("invctl.json", must(jsonschema.UnmarshalJSON(bytes.NewReader(must(spec.JSONSchema(allSchemas())))))); err != nil {
		t.Fatal(err)
	}
	schema := must(compiler.Compile("invctl.json"))
	check := func(text []byte) (errs error) {
		for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
			var parsed yaml.Node
			var document any
			if err := decoder.Decode(&parsed); errors.Is(err, io.EOF) {
				return errs
			} else if err := errors.Join(err, keepMerges(&parsed).Decode(&document)); err != nil {
				return err
			}
			errs = errors.Join(errs, schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(document)))))))
		}
	}
	pipelines := exampleFiles(t, "ci")
	for _, path := range slices.Concat(exampleFiles(t, "*"), exampleFiles(t, "*/*")) {
		if err := check(must(os.ReadFile(path))); err != nil && !slices.Contains(pipelines, path) {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, path := range examplesOf(t, "openstack") { // the others are applied
		if _, err := spec.Load(spec.Input{Paths: []string{path}}, allSchemas()); err != nil {
			t.Error(err)
		}
	}
	if check([]byte("{apiVersion: vsphere/v1, kind: Folder, metadata: {name: a}, spec: {datacenter: DC0, type: vm, parnet: b}}")) == nil {
		t.Error("the schema accepts a mistyped field")
	}
}
