package planner

import (
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/spec"
)

// A path is sought among the namesakes of its last segment. Matching them all to learn where they lie could need
// the very answer that is sought, and thousands may share a name. So their paths are first foreseen from the text.

// unforeseen is the path of what must be matched before its place is known.
const unforeseen = "?"

// bearer is a document, or else a live object that has none.
type bearer struct {
	declaration *declaration
	object      *object
}

// foresight remembers foreseen paths.
type foresight struct {
	paths      map[bearer]string
	namedPaths map[named]string              // of what a name or path refers to
	bearers    map[named]map[string][]bearer // by name, then by path
}

// bearersOf returns all that may end up with a name.
func (s *site) bearersOf(name named) []bearer {
	var all []bearer
	for _, d := range s.docsByName[name] {
		all = append(all, bearer{declaration: d})
	}
	for _, o := range s.liveByName[name] {
		if o.document() == nil {
			all = append(all, bearer{object: o})
		}
	}
	return all
}

// bearersAt narrows bearersOf to those that may end up at a path.
func (s *site) bearersAt(name named, path string) []bearer {
	if s.bearers == nil {
		s.paths, s.namedPaths, s.bearers = map[bearer]string{}, map[named]string{}, map[named]map[string][]bearer{}
	}
	if s.bearers[name] == nil {
		byPath := map[string][]bearer{}
		for _, b := range s.bearersOf(name) {
			at := s.foreseePath(b)
			byPath[at] = append(byPath[at], b)
		}
		s.bearers[name] = byPath
	}
	return slices.Concat(s.bearers[name][path], s.bearers[name][unforeseen])
}

func (s *site) foreseePath(b bearer) string {
	if b.object != nil && b.object.declaration != nil {
		b = bearer{declaration: b.object.declaration}
	}
	if _, known := s.paths[b]; !known {
		s.paths[b] = unforeseen // ends a circle
		if above, name := s.foreseePlace(b); above != unforeseen {
			s.paths[b] = above + "/" + live.EscapeSegment(name)
		}
	}
	return s.paths[b]
}

// foreseePlace returns the path of the parent, which is empty for the root, and the name.
func (s *site) foreseePlace(b bearer) (above, name string) {
	d := b.declaration
	if d == nil {
		return s.foreseeLiveParent(b.object), b.object.liveName()
	}
	name, parent := d.doc.Spec.Text(spec.NameField), d.doc.Kind.Parent
	switch ref, stated := d.doc.Spec[parent].(spec.Ref); {
	case stated:
		return s.foreseeReference(kindsOf(d.doc.Kind.Field(parent), ref), ref), name
	case parent == "" || d.doc.Spec.Has(parent):
		return "", name
	case d.object != nil && !d.object.isNew():
		return s.foreseeLiveParent(d.object), name
	}
	return unforeseen, name
}

func (s *site) foreseeLiveParent(o *object) string {
	if parent, ok := o.live.Values[o.kind.Parent].(spec.Ref); ok {
		return s.foreseePath(bearer{object: s.at(parent)})
	}
	return ""
}

// foreseeReference follows resolve, and gives a path only if all that the reference could name agree on it.
func (s *site) foreseeReference(kinds []string, ref spec.Ref) string {
	var byKey, byMarker []bearer
	for _, kind := range kinds {
		if o := s.objects[spec.Ref{Kind: kind, ID: ref.ID}]; ref.ID != "" && o != nil {
			byKey = append(byKey, bearer{object: o})
		} else if d := s.byKey[named{kind, ref.Name}]; d != nil {
			byKey = append(byKey, bearer{declaration: d})
		}
		for _, o := range s.owned[named{kind, ref.Name}] {
			byMarker = append(byMarker, bearer{object: o})
		}
	}
	switch {
	case len(byKey) > 0 || ref.ID != "":
		return s.commonPath(byKey)
	case len(byMarker) > 0:
		return s.commonPath(byMarker)
	}
	key := named{strings.Join(kinds, " "), ref.Name}
	if _, known := s.namedPaths[key]; !known {
		s.namedPaths[key] = s.foreseeName(kinds, ref.Name)
	}
	return s.namedPaths[key]
}

func (s *site) foreseeName(kinds []string, written string) string {
	var byName []bearer
	for _, kind := range kinds {
		byName = append(byName, s.bearersOf(named{kind, written})...)
	}
	for _, o := range s.withAlias(kinds, written) {
		byName = append(byName, bearer{object: o})
	}
	if !strings.Contains(written, "/") {
		return s.commonPath(byName)
	}
	if path, _ := live.CleanPath(written); len(byName) == 0 || s.commonPath(byName) == path {
		return path
	}
	return unforeseen
}

func (s *site) commonPath(all []bearer) string {
	if len(all) == 0 {
		return unforeseen
	}
	path := s.foreseePath(all[0])
	if slices.ContainsFunc(all[1:], func(b bearer) bool { return s.foreseePath(b) != path }) {
		return unforeseen
	}
	return path
}
