package bind

import (
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/spec"
)

// The reference /shop/web is sought among all that are called "web", and there may be thousands, one in each folder.
// Matching each of their documents to learn where it lies would be slow, and could need the very answer that is sought.
// So each one's path is first predicted from the text: {name: web, parent: blog} will lie at /blog/web, and is passed over.

// unpredictable is the path of what must be matched before its place is known.
const unpredictable = "?"

// pathPredictor remembers predicted paths.
type pathPredictor struct {
	lookup  *lookup
	paths   map[candidate]string
	ofNames map[named]string                 // the path of what a name or path refers to
	byPath  map[named]map[string][]candidate // by name, then by path
}

func newPathPredictor(l *lookup) *pathPredictor {
	return &pathPredictor{l, map[candidate]string{}, map[named]string{}, map[named]map[string][]candidate{}}
}

// at narrows lookup.withName to those that may end up at a path.
func (p *pathPredictor) at(name named, path string) []candidate {
	if p.byPath[name] == nil {
		byPath := map[string][]candidate{}
		for _, c := range p.lookup.withName(name) {
			at := p.path(c)
			byPath[at] = append(byPath[at], c)
		}
		p.byPath[name] = byPath
	}
	return slices.Concat(p.byPath[name][path], p.byPath[name][unpredictable])
}

func (p *pathPredictor) path(c candidate) string {
	if c.object != nil && c.object.declaration != nil {
		c = candidate{declaration: c.object.declaration}
	}
	if _, known := p.paths[c]; !known {
		p.paths[c] = unpredictable // ends a circle
		if above, name := p.place(c); above != unpredictable {
			p.paths[c] = above + "/" + live.EscapeSegment(name)
		}
	}
	return p.paths[c]
}

// place returns the path of the parent, which is empty for the root, and the name.
func (p *pathPredictor) place(c candidate) (above, name string) {
	d := c.declaration
	if d == nil {
		return p.liveParent(c.object), c.object.LiveName()
	}
	name, parent := d.doc.Spec.Text(spec.NameField), d.doc.Kind.Parent
	switch ref, stated := d.doc.Spec[parent].(spec.Ref); {
	case stated:
		return p.reference(kindsOf(d.doc.Kind.Field(parent), ref), ref), name
	case parent == "" || d.doc.Spec.Has(parent):
		return "", name
	case d.object != nil && !d.object.IsNew():
		return p.liveParent(d.object), name
	}
	return unpredictable, name
}

func (p *pathPredictor) liveParent(o *Object) string {
	if parent, ok := o.Live.Values[o.Kind.Parent].(spec.Ref); ok {
		return p.path(candidate{object: p.lookup.b.At(parent)})
	}
	return ""
}

// reference gives a path only if all that the reference could name agree on it.
func (p *pathPredictor) reference(kinds []string, ref spec.Ref) string {
	if found := p.lookup.exact(kinds, ref); len(found) > 0 || ref.ID != "" {
		return p.common(found)
	}
	key := named{strings.Join(kinds, " "), ref.Name}
	if _, known := p.ofNames[key]; !known {
		p.ofNames[key] = p.name(kinds, ref.Name)
	}
	return p.ofNames[key]
}

func (p *pathPredictor) name(kinds []string, written string) string {
	var found []candidate
	for _, kind := range kinds {
		found = append(found, p.lookup.withName(named{kind, written})...)
	}
	for _, o := range p.lookup.withAlias(kinds, written) {
		found = append(found, candidate{object: o})
	}
	if !strings.Contains(written, "/") {
		return p.common(found)
	}
	if path, _ := live.CleanPath(written); len(found) == 0 || p.common(found) == path {
		return path
	}
	return unpredictable
}

func (p *pathPredictor) common(all []candidate) string {
	if len(all) == 0 {
		return unpredictable
	}
	path := p.path(all[0])
	if slices.ContainsFunc(all[1:], func(c candidate) bool { return p.path(c) != path }) {
		return unpredictable
	}
	return path
}
