package sequence

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec"
)

const (
	inventoryName = "sequence"
	null          = "null"
)

// path is a place in a document or an object: field[key].inner.
type path struct{ field, key, inner string }

var (
	namePath  = path{field: spec.NameField}
	powerPath = path{field: "powerState"}
)

func parsePath(text string) (p path) {
	if field, rest, keyed := strings.Cut(text, "["); keyed {
		key, inner, _ := strings.Cut(rest, "]")
		return path{field, key, strings.TrimPrefix(inner, ".")}
	}
	p.field, p.inner, _ = strings.Cut(text, ".")
	return p
}

func (p path) String() string {
	text := p.field
	if p.key != "" {
		text += "[" + p.key + "]"
	}
	return strings.TrimSuffix(text+"."+p.inner, ".")
}

// item is the path of the part, link or map key that p lies in.
func (p path) item() path { return path{field: p.field, key: p.key} }

func sortedPaths[T any](values map[path]T) []path {
	return slices.SortedFunc(maps.Keys(values), func(a, b path) int {
		return cmp.Or(cmp.Compare(a.field, b.field), cmp.Compare(a.key, b.key), cmp.Compare(a.inner, b.inner))
	})
}

func hasItem(values map[path]string, item path) bool {
	for p := range values {
		if p.item() == item {
			return true
		}
	}
	return false
}

func isRef(value string) bool { return strings.HasPrefix(value, "@") }

func splitRef(ref string) (kind, name string) {
	kind, name, _ = strings.Cut(ref[1:], "/")
	return kind, name
}

// document is one object's YAML, as paths and their values.
type document struct {
	recipe *Recipe
	kind   *spec.Kind
	// ref is what other documents hold to refer to it, whatever becomes of its key.
	ref              string
	key, renamedFrom string
	values           map[path]string
	// exclusive has an entry for each collection that is stated, even as empty.
	exclusive map[string]bool
	absent    map[path]bool
	// parts remembers how each part was made.
	parts map[path]*Part
	// gave says that it has just handed a part to another document. It must not take back that request,
	// or the files would ask for two holders.
	gave  bool
	waits bool
}

func (d *document) name() string { return cmp.Or(d.values[namePath], d.key) }

func (d *document) String() string { return d.kind.Name + "/" + d.key }

// documents are the files of one apply.
type documents []*document

func (docs documents) clone() documents {
	copies := make(documents, len(docs))
	for i, d := range docs {
		c := *d
		c.values, c.exclusive, c.absent, c.parts = maps.Clone(d.values), maps.Clone(d.exclusive), maps.Clone(d.absent), maps.Clone(d.parts)
		copies[i] = &c
	}
	return copies
}

func (docs documents) find(ref string) *document {
	if i := slices.IndexFunc(docs, func(d *document) bool { return d.ref == ref }); i >= 0 {
		return docs[i]
	}
	return nil
}

func (docs documents) where(test func(*document) bool) documents {
	return slices.DeleteFunc(slices.Clone(docs), func(d *document) bool { return !test(d) })
}

// lines returns each document as one line of YAML.
func (docs documents) lines(schema *spec.Schema) (lines []string) {
	for _, d := range docs {
		metadata := "name: " + d.key
		if d.renamedFrom != "" {
			metadata += ", renamedFrom: " + d.renamedFrom
		}
		lines = append(lines, fmt.Sprintf("{apiVersion: %s/v1, kind: %s, metadata: {%s}, %s}", schema.Name, d.kind.Name, metadata, docs.body(d)))
	}
	return lines
}

func (docs documents) yaml(schema *spec.Schema, site string) string {
	inventory := fmt.Sprintf("{apiVersion: invctl/v1, kind: Inventory, metadata: {name: %s}, spec: {sites: {lab: {backend: %s, %s}}}}", inventoryName, schema.Name, site)
	return strings.Join(append([]string{inventory}, docs.lines(schema)...), "\n---\n") + "\n"
}

func (docs documents) body(d *document) string {
	var fields, ownership, absent []string
	stated, removed := sortedPaths(d.values), sortedPaths(d.absent)
	for i := range d.kind.Fields {
		field := &d.kind.Fields[i]
		within := func(paths []path) []path {
			return slices.DeleteFunc(slices.Clone(paths), func(p path) bool { return p.field != field.Name })
		}
		exclusive, isCollection := d.exclusive[field.Name]
		if paths := within(stated); len(paths) > 0 || isCollection {
			fields = append(fields, field.Name+": "+docs.field(d, field, paths))
		}
		if exclusive && field.HasOwnership() {
			ownership = append(ownership, field.Name+": exclusive")
		}
		var keys []string
		for _, p := range within(removed) {
			keys = append(keys, docs.key(d, field, p.key))
		}
		if keys != nil {
			absent = append(absent, field.Name+": "+list(keys))
		}
	}
	body := "spec: " + mapping(fields)
	if d.waits {
		body += ", waitFor: " + d.recipe.WaitFor
	}
	if ownership != nil {
		body += ", ownership: " + mapping(ownership)
	}
	if absent != nil {
		body += ", absent: " + mapping(absent)
	}
	return body
}

func (docs documents) field(d *document, field *spec.Field, paths []path) string {
	var entries []string
	for _, p := range paths {
		switch part := d.parts[p.item()]; {
		case p.key == "" && p.inner == "":
			return docs.scalar(field, d.values[p])
		case field.Type == spec.Link:
			return docs.scalar(field, p.key)
		case field.Type == spec.Record:
			entries = append(entries, p.inner+": "+docs.scalar(field.Field(p.inner), d.values[p]))
		case field.Type == spec.Map:
			entries = append(entries, docs.scalar(field, p.key)+": "+docs.scalar(field, d.values[p]))
		case part == nil:
			entries = append(entries, docs.scalar(field, p.key))
		case p.inner == "":
			entries = append(entries, docs.part(d, field, p, paths))
		}
	}
	if field.Type == spec.Record || field.Type == spec.Map {
		return mapping(entries)
	}
	return list(entries)
}

func (docs documents) part(d *document, field *spec.Field, item path, paths []path) string {
	var entries []string
	if field.Type == spec.Parts {
		name := d.parts[item].KeyField
		if name == "" {
			name = field.Key[0]
		}
		entries = append(entries, name+": "+docs.scalar(field.Field(name), item.key))
	}
	for _, p := range paths {
		if p.key == item.key && p.inner != "" {
			entries = append(entries, p.inner+": "+docs.scalar(field.Field(p.inner), d.values[p]))
		}
	}
	return mapping(entries)
}

// key names an item under absent.
func (docs documents) key(d *document, field *spec.Field, key string) string {
	if len(field.Key) == 0 {
		return docs.scalar(field, key)
	}
	name := field.Key[0]
	if i := slices.IndexFunc(d.recipe.Parts, func(part Part) bool { return part.Field == field.Name && part.KeyField != "" }); i >= 0 {
		name = d.recipe.Parts[i].KeyField
	}
	return mapping([]string{name + ": " + docs.scalar(field.Field(name), key)})
}

// plain matches what needs no quotes: a word, or a mapping that a recipe spells out.
var plain = regexp.MustCompile(`^([\w.-]+|\{.*\})$`)

func (docs documents) scalar(field *spec.Field, value string) string {
	if isRef(value) {
		kind, name := splitRef(value)
		if d := docs.find(value); d != nil {
			name = d.key
		}
		if value = name; len(field.To) > 1 {
			value = kind + "/" + name
		}
	}
	if !plain.MatchString(value) {
		value = strconv.Quote(value)
	}
	if field.Type == spec.List && len(field.Fields) == 0 {
		return list([]string{value})
	}
	return value
}

func mapping(entries []string) string { return "{" + strings.Join(entries, ", ") + "}" }
func list(items []string) string      { return "[" + strings.Join(items, ", ") + "]" }
