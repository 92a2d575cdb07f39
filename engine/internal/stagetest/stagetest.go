// Package stagetest builds the input of one stage of planning, on the in-memory platform's schema.
package stagetest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/spec"
)

// Inventory is the name of the inventory that the documents belong to.
const Inventory = "ours"

// Input returns documents and a site that has the objects. Each line of text is a document without its apiVersion,
// such as "kind: VM, metadata: {name: web}".
func Input(t *testing.T, text string, objects ...backends.Object) (*spec.Files, []*live.Site) {
	t.Helper()
	schema := memory.Schema()
	yaml := "{apiVersion: invctl/v1, kind: Inventory, metadata: {name: " + Inventory + "}}"
	for line := range strings.Lines(strings.TrimSpace(text)) {
		yaml += fmt.Sprintf("\n---\n{apiVersion: %s/v1, %s}", schema.Name, strings.TrimSpace(line))
	}
	files, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(yaml)}, []*spec.Schema{schema})
	if err != nil {
		t.Fatal(err)
	}
	site := &live.Site{Name: schema.Name, Schema: schema}
	site.Add(nil, objects)
	return files, []*live.Site{site}
}

// Unowned returns a live object with no marker. Its fields follow as names and values.
func Unowned(kind, id, name string, fields ...any) backends.Object {
	object := backends.Object{Kind: kind, ID: id, Values: spec.Values{spec.NameField: name}}
	for i := 0; i < len(fields); i += 2 {
		object.Values[fields[i].(string)] = fields[i+1]
	}
	return object
}

// Owned returns a live object that the inventory owns, with its name as its key.
func Owned(kind, id, name string, fields ...any) backends.Object {
	object := Unowned(kind, id, name, fields...)
	object.Marker = marker.Marker{Inventory: Inventory, Kind: kind, Key: name, ID: id}.String()
	return object
}

// Ref returns the reference to a live object.
func Ref(kind, id string) spec.Ref { return spec.Ref{Kind: kind, ID: id} }
