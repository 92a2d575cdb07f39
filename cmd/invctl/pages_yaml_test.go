package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func parseYAML(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

// checkYAML loads a block, and its companions, from a file in dir. A fragment must fit some kind: one of that platform, if it is one.
func checkYAML(text, companions, dir, platform string) error {
	roots, err := parseYAML(text)
	if err != nil || len(roots) == 0 {
		return err
	}
	load := func(text string, schemas []*spec.Schema) (*spec.Files, error) {
		path := filepath.Join(dir, "block.yaml")
		if err := os.WriteFile(path, []byte(text+companions), 0o600); err != nil {
			return nil, err
		}
		return spec.Load(spec.Input{Paths: []string{path}}, schemas)
	}
	isFragment := func(root *yaml.Node) bool {
		return root.Kind == yaml.MappingNode && (valueOf(root, "apiVersion") == nil || valueOf(root, "metadata") == nil || valueOf(root, "spec") == nil)
	}
	if !slices.ContainsFunc(roots, isFragment) {
		files, err := load(text, allSchemas())
		if err != nil {
			return err
		}
		return engine.Validate(files, allSchemas(), engine.Options{})
	}
	var best error
	var nearest string
	for _, guess := range guesses(platform) {
		whole, fits := guess.complete(roots)
		if !fits {
			continue
		}
		_, err := load(whole, lenientSchemas())
		if err == nil {
			return nil
		}
		if best == nil || distance(err) < distance(best) {
			best, nearest = err, whole
		}
	}
	if best == nil {
		return errors.New("no platform has this apiVersion and kind")
	}
	return fmt.Errorf("this fits no kind. The nearest is:\n%s%w", nearest, best)
}

// distance ranks the errors of a fragment's guesses: the kind that knows the most fields was probably meant.
func distance(err error) int {
	return strings.Count(err.Error(), "\n") + 10*strings.Count(err.Error(), "unknown field")
}

// lenientSchemas require no field of a document, and have none of the rules that look at a whole one.
var lenientSchemas = sync.OnceValue(func() []*spec.Schema {
	var schemas []*spec.Schema
	for _, original := range allSchemas() {
		schema := *original
		schema.Kinds = nil
		for _, original := range original.Kinds {
			kind := *original
			kind.Fields, kind.Expand = slices.Clone(kind.Fields), nil
			for i := range kind.Fields {
				kind.Fields[i].Flags &^= spec.Required
			}
			schema.Kinds = append(schema.Kinds, &kind)
		}
		schemas = append(schemas, &schema)
	}
	return schemas
})

// guess is what a fragment may be a part of.
type guess struct{ backend, kind string }

var ownKinds = []string{"Inventory", "Component", "Use"}

func guesses(platform string) []guess {
	var all []guess
	for _, schema := range allSchemas() {
		if schema.Name == platform || !slices.Contains(platformNames(), platform) {
			for _, kind := range schema.Kinds {
				all = append(all, guess{schema.Name, kind.Name})
			}
		}
	}
	return append(all, guess{"invctl", "Inventory"})
}

var documentKeys = []string{"apiVersion", "kind", "metadata", "spec", "ownership", "absent", "forEach", "let", "when", "waitFor", "after"}

// complete makes whole documents of fragments. The guess fits unless the first one states another kind.
func (g guess) complete(roots []*yaml.Node) (whole string, fits bool) {
	if kind := valueOf(roots[0], "kind"); kind != nil && kind.Value != g.kind && !slices.Contains(ownKinds, kind.Value) {
		return "", false
	}
	var out bytes.Buffer
	for i, root := range roots {
		document, fields := &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{Kind: yaml.MappingNode}
		if root.Kind != yaml.MappingNode {
			return "", false
		}
		for pair := range slices.Chunk(root.Content, 2) {
			if slices.Contains(documentKeys, pair[0].Value) {
				document.Content = append(document.Content, pair...)
			} else {
				fields.Content = append(fields.Content, pair...)
			}
		}
		if len(fields.Content) > 0 { // beside a spec, this is a repeated key and an error
			document.Content = append(document.Content, nodeOf("spec"), fields)
		}
		backend, name := g.backend, fmt.Sprint("example-", i)
		if slices.Contains(ownKinds, supply(document, "kind", g.kind).Value) {
			backend = "invctl"
		}
		supply(document, "apiVersion", backend+"/v1")
		supply(supply(document, "metadata", map[string]string{}), "name", name)
		out.WriteString("---\n")
		out.Write(must(yaml.Marshal(keepMerges(document))))
	}
	return out.String(), true
}

func nodeOf(value any) *yaml.Node {
	var node yaml.Node
	return must(&node, node.Encode(value))
}

func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if len(pair) == 2 && pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

// supply adds a key that a map lacks, and returns the key's value.
func supply(mapping *yaml.Node, key string, value any) *yaml.Node {
	if valueOf(mapping, key) == nil {
		mapping.Content = append(mapping.Content, nodeOf(key), nodeOf(value))
	}
	return valueOf(mapping, key)
}
