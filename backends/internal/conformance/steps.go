package conformance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/invctl/invctl/spec"
)

// step keeps its values as nodes, so that scalars reach the loader as they were typed.
type step struct {
	Spec      map[string]yaml.Node `yaml:"spec,omitempty"`
	Ownership map[string]yaml.Node `yaml:"ownership,omitempty"`
	Absent    map[string]yaml.Node `yaml:"absent,omitempty"`
}

func (c Case) name() string { return cmp.Or(c.Name, c.Kind) }

// subject returns the document of the case's own object.
func (c Case) subject(files *spec.Files) *spec.Document {
	return files.Documents[slices.IndexFunc(files.Documents, func(doc *spec.Document) bool { return doc.Kind.Name == c.Kind && doc.Name == Key })]
}

// files returns the whole input of each step.
func (c Case) files(t *testing.T, d *Driver) []*spec.Files {
	t.Helper()
	if len(c.Steps) == 0 {
		t.Fatalf("case %s has no steps", c.name())
	}
	state := step{Spec: map[string]yaml.Node{}, Ownership: map[string]yaml.Node{}}
	var all []*spec.Files
	for i, text := range c.Steps {
		var next step
		decoder := yaml.NewDecoder(strings.NewReader(text))
		decoder.KnownFields(true)
		if err := decoder.Decode(&next); err != nil {
			t.Fatalf("case %s, step %d: %v", c.name(), i, err)
		}
		maps.Copy(state.Spec, next.Spec)
		maps.Copy(state.Ownership, next.Ownership)
		state.Absent = next.Absent
		body, err := yaml.Marshal(state)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, d.Load(fmt.Sprintf(
			"apiVersion: invctl/v1\nkind: Inventory\nmetadata: {name: conformance}\n---\n%s\n---\napiVersion: %s/v1\nkind: %s\nmetadata: {name: %s}\n%s",
			c.Given, d.schema.Name, c.Kind, Key, strings.TrimPrefix(string(body), "{}"))))
	}
	return all
}
