package exporter

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/spec"
)

// assignKeys gives each object the key of its marker, else its name if that is unique, else its name and ID.
// It looks at every object, so that a key does not depend on what is exported.
func (v *view) assignKeys() {
	taken := map[named]bool{}
	assign := func(propose func(*entry) string) {
		for _, e := range v.entries {
			if e.key != "" {
				continue
			}
			if key := propose(e); key != "" && !taken[named{e.Kind, key}] {
				e.key, taken[named{e.Kind, key}] = key, true
			}
		}
	}
	markedAs := map[named]int{}
	for _, e := range v.entries {
		if e.status == marker.Foreign {
			markedAs[named{e.Kind, e.marker.Key}]++
		}
	}
	assign(func(e *entry) string { return when(e.status == marker.Owned, e.marker.Key) })
	assign(func(e *entry) string {
		return when(e.status == marker.Foreign && markedAs[named{e.Kind, e.marker.Key}] == 1, asKey(e.marker.Key))
	})
	assign(func(e *entry) string { return when(len(v.byName[named{e.Kind, e.name()}]) == 1, asKey(e.name())) })
	for suffix := ""; slices.ContainsFunc(v.entries, func(e *entry) bool { return e.key == "" }); suffix += "-" {
		assign(func(e *entry) string {
			return asKey(cmp.Or(asKey(e.name()), strings.ToLower(e.Kind))+"-"+e.ID) + suffix
		})
	}
}

func when(condition bool, key string) string {
	if condition {
		return key
	}
	return ""
}

// asKey replaces what a key may not hold.
func asKey(name string) string {
	key := strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return '_'
		}
		return r
	}, name))
	if strings.HasPrefix(key, "id:") || strings.HasPrefix(key, "/") {
		return "_" + key
	}
	return key
}

// refer writes a reference in the plainest form that leads back to the same object.
func (v *view) refer(from *entry, field *spec.Field, ref spec.Ref) spec.Ref {
	target := v.byRef[ref]
	written := spec.Ref{ID: ref.ID}
	if len(field.To) > 1 {
		written.Kind = ref.Kind
	}
	if target == nil {
		return written
	}
	// Go by ID where a name or key would be refused for lying out of scope.
	if !live.Fits(field, valuesOf(target), valuesOf(from)) {
		return written
	}
	names := []string{target.name()}
	if target.exported {
		names = []string{target.key}
	} else if target.kind.Parent != "" {
		names = append(names, v.site.Path(ref))
	}
	for _, name := range names {
		if name == "" || strings.HasPrefix(name, "id:") || len(field.To) > 1 && startsWithKind(field, name) {
			continue
		}
		if v.leadsTo(from, field, field.To, name, target) {
			return spec.Ref{Name: name}
		}
		if v.leadsTo(from, field, []string{ref.Kind}, name, target) {
			return spec.Ref{Kind: ref.Kind, Name: name}
		}
	}
	return written
}

func startsWithKind(field *spec.Field, name string) bool {
	first, _, ok := strings.Cut(name, "/")
	return ok && slices.ContainsFunc(field.To, func(kind string) bool { return strings.EqualFold(kind, first) })
}

func valuesOf(e *entry) func(string) any { return func(name string) any { return e.Values[name] } }

// namesakes returns the objects that have a name and, unless it is empty, that path.
func (v *view) namesakes(name named, path string) *live.Namesakes[*entry] {
	if v.byPath[name] == nil {
		byPath := map[string]*live.Namesakes[*entry]{"": {All: v.byName[name], ValuesOf: valuesOf}}
		for _, e := range v.byName[name] {
			at := v.site.Path(e.ref())
			if byPath[at] == nil {
				byPath[at] = &live.Namesakes[*entry]{ValuesOf: valuesOf}
			}
			byPath[at].All = append(byPath[at].All, e)
		}
		v.byPath[name] = byPath
	}
	return cmp.Or(v.byPath[name][path], &live.Namesakes[*entry]{})
}

// leadsTo reports whether the planner would resolve a key, name or path to the target and nothing else.
func (v *view) leadsTo(from *entry, field *spec.Field, kinds []string, written string, target *entry) bool {
	var found []*entry
	for _, kind := range kinds {
		if e := v.byKey[named{kind, written}]; e != nil {
			found = append(found, e)
		}
	}
	search := func(name, path string) {
		for _, kind := range kinds {
			for e := range v.namesakes(named{kind, name}, path).Near(field, valuesOf(from)) {
				if len(found) > 1 {
					return
				}
				if live.Fits(field, valuesOf(e), valuesOf(from)) {
					found = append(found, e)
				}
			}
		}
	}
	if len(found) == 0 {
		search(written, "")
	}
	if path, name := live.CleanPath(written); len(found) == 0 {
		search(name, path)
	}
	return len(found) == 1 && found[0] == target
}
