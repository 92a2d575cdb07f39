package sequence

import (
	"cmp"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// state is all that the server has at one moment.
type state struct {
	schema  *spec.Schema
	objects []*Object // by kind and name, since IDs may differ between runs of one seed
	byRef   map[string]*Object
	links   map[link]bool
}

// link is a membership, from the end whose field has no Mirror.
type link struct{ from, field, to string }

func newState(schema *spec.Schema, objects []*Object) *state {
	s := &state{schema: schema, objects: objects, byRef: map[string]*Object{}, links: map[link]bool{}}
	slices.SortStableFunc(objects, func(a, b *Object) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name(), b.Name())) })
	for _, o := range objects {
		s.byRef[o.ref()] = o
		for p := range o.facts {
			if field := schema.Kind(o.Kind).Field(p.field); field != nil && field.IsLink() {
				s.links[newLink(o.ref(), field, p.key)] = true
				delete(o.facts, p)
			}
		}
	}
	return s
}

func newLink(from string, field *spec.Field, to string) link {
	if field.Mirror != "" {
		return link{to, field.Mirror, from}
	}
	return link{from, field.Name, to}
}

// soleMember returns the end of a link that can have only one such link, or "".
func (s *state) soleMember(l link) string {
	from, _ := splitRef(l.from)
	to, _ := splitRef(l.to)
	if s.schema.Kind(from).Field(l.field).Type == spec.Link {
		return l.from
	}
	if slices.ContainsFunc(s.schema.Kind(to).Fields, func(f spec.Field) bool {
		return f.Type == spec.Link && f.Mirror == l.field && slices.Contains(f.To, from)
	}) {
		return l.to
	}
	return ""
}

// key returns the key in the object's marker, if that is this inventory's.
func (o *Object) key() string {
	if fields := strings.Split(o.Marker, ":"); len(fields) > 4 && fields[2] == inventoryName {
		return fields[4]
	}
	return ""
}

func (o *Object) retired() bool { return strings.HasPrefix(o.key(), "retired-") }

func (o *Object) running() bool { return o.facts[powerPath] == "running" }

// view is a state, with the documents matched to its objects.
type view struct {
	*state
	docs documents
}

// candidates returns the objects that have a document's key or, with no marker, its name. Failing those, it takes an orphan of that name.
func (v view) candidates(d *document) (found []*Object) {
	var orphans []*Object
	for _, o := range v.objects {
		if o.Kind != d.kind.Name {
			continue
		}
		if key := o.key(); key != "" && (key == d.key || key == d.renamedFrom) || o.Marker == "" && v.describes(d, o) {
			found = append(found, o)
		} else if key != "" && v.describes(d, o) && !slices.ContainsFunc(v.docs, func(d *document) bool { return key == d.key || key == d.renamedFrom }) {
			orphans = append(orphans, o)
		}
	}
	if found == nil {
		return orphans
	}
	return found
}

func (v view) describes(d *document, o *Object) bool {
	if d.kind.Field(spec.NameField) != nil {
		return o.Name() == d.name()
	}
	for p, value := range d.values {
		if o.facts[p] != v.resolve(value) {
			return false
		}
	}
	return true
}

// object returns a document's object, or nil.
func (v view) object(d *document) *Object {
	found := v.candidates(d)
	if i := slices.IndexFunc(found, func(o *Object) bool { return o.Marker != "" }); i >= 0 {
		return found[i]
	}
	if len(found) == 0 {
		return nil
	}
	return found[0]
}

// document returns an object's document, or nil.
func (v view) document(o *Object) *document {
	for _, d := range v.docs {
		if d.kind.Name == o.Kind && v.object(d) == o {
			return d
		}
	}
	return nil
}

// resolve turns a document's value into the fact that it asks for.
func (v view) resolve(value string) string {
	if value == null {
		return ""
	}
	if !isRef(value) {
		return value
	}
	if d := v.docs.find(value); d != nil {
		if o := v.object(d); o != nil {
			return o.ref()
		}
		return value
	}
	kind, name := splitRef(value)
	for _, o := range v.objects {
		if o.Kind == kind && o.Name() == name {
			return o.ref()
		}
	}
	return value
}

// stated returns the facts that a document asks for, links apart.
func (v view) stated(d *document) map[path]string {
	facts := map[path]string{}
	for p, value := range d.values {
		if !d.kind.Field(p.field).IsLink() {
			facts[path{p.field, v.resolve(p.key), p.inner}] = v.resolve(value)
		}
	}
	if d.kind.Field(spec.NameField) != nil {
		facts[namePath] = d.name()
	}
	return facts
}

// statedLinks returns the links that the documents ask for, at either end.
func (v view) statedLinks() map[link]bool {
	links := map[link]bool{}
	for _, d := range v.docs {
		for p := range d.values {
			if field := d.kind.Field(p.field); field.IsLink() {
				links[newLink(v.resolve(d.ref), field, v.resolve(p.key))] = true
			}
		}
	}
	return links
}

// removes reports whether a document asks for an item to go, if it does not state it.
func (v view) removes(d *document, item path) bool {
	for p := range d.absent {
		if p.field == item.field && v.resolve(p.key) == item.key {
			return true
		}
	}
	return d.exclusive[item.field]
}

// unwanted reports whether the rule at either end removes a link that no document states.
func (v view) unwanted(l link) bool {
	from, to := v.byRef[l.from], v.byRef[l.to]
	if from == nil || to == nil {
		return false
	}
	for _, end := range [][2]*Object{{from, to}, {to, from}} {
		d := v.document(end[0])
		if d == nil {
			continue
		}
		for i := range d.kind.Fields {
			field := &d.kind.Fields[i]
			if !field.IsLink() || !slices.Contains(field.To, end[1].Kind) || newLink(end[0].ref(), field, end[1].ref()) != l {
				continue
			}
			_, stated := d.exclusive[field.Name]
			if v.removes(d, path{field: field.Name, key: end[1].ref()}) || stated && from.key() != "" && to.key() != "" {
				return true
			}
		}
	}
	return false
}

// show writes a fact with the name of what it refers to.
func (s *state) show(fact string) string {
	if o := s.byRef[fact]; o != nil {
		return o.String()
	}
	return cmp.Or(fact, "nothing")
}
