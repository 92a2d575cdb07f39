package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

type matchState int

const (
	unmatched matchState = iota
	seeking              // its scope is being resolved, which may lead to other documents
	matched
)

// matching holds the indexes of live objects by name and scope, each built when it is first needed.
type matching struct {
	indexes map[named]map[string][]*object // by kind and list of fields, then by their values
	byName  map[*object]bool               // matched by name, and not by ID or marker
}

// matchAll gives every document its object. IDs and markers go first, so that a name never takes what they name.
func (s *site) matchAll() {
	s.indexes, s.byName = map[named]map[string][]*object{}, map[*object]bool{}
	for _, pass := range []func(*declaration){s.matchID, s.matchMarker, s.matchFormerKey, s.match} {
		for _, d := range s.declarations {
			if d.state == unmatched {
				pass(d)
			}
		}
	}
	for _, d := range s.declarations {
		s.checkFormerKey(d)
	}
}

// checkFormerKey refuses a renamedFrom that comes a run late: the original would pass for an orphan.
func (s *site) checkFormerKey(d *declaration) {
	if d.doc.RenamedFrom == "" || d.object.isNew() || s.options.Mode != Converge {
		return
	}
	for _, old := range s.owned[named{d.doc.Kind.Name, d.doc.RenamedFrom}] {
		// With the old key on both, these are doubles, of which metadata.id has chosen one.
		if old.isOrphan() && !old.isAnotherUsers() && d.object.marker.Key != d.doc.RenamedFrom {
			s.refuse(d.object, "metadata.renamedFrom", "both keys have an object: %s is %s, and %s is %s. To keep the first, run invctl delete %s and apply again. "+
				"To keep the second, remove renamedFrom: the first becomes an orphan", d.doc.RenamedFrom, s.place(old), d.doc.Name, s.place(d.object), d.object.byID())
		}
	}
}

func (s *site) matchID(d *declaration) {
	doc := d.doc
	if doc.ID == "" {
		return
	}
	o := s.objects[spec.Ref{Kind: doc.Kind.Name, ID: doc.ID}]
	holders := slices.DeleteFunc(slices.Clone(s.owned[named{doc.Kind.Name, doc.Name}]), (*object).isAnotherUsers)
	switch {
	case o == nil && s.options.Mode != Converge:
		s.bindNew(d) // already gone
	case o == nil:
		s.giveUp(d, "metadata.id", "there is no %s with id %s: correct metadata.id, or remove it to match by name or create", doc.Kind.Name, doc.ID)
	case o.live.External:
		s.giveUp(d, "metadata.id", "id %s lies outside this site or is the platform's own: it can only be referred to", doc.ID)
	case o.standing == marker.Owned && o.marker.Key != doc.Name && o.marker.Key != doc.RenamedFrom:
		s.giveUp(d, "metadata.id", "id %s is marked as %s/%s: correct metadata.id, or add renamedFrom: %s", doc.ID, o.ref.Kind, o.marker.Key, o.marker.Key)
	case len(holders) > 0 && (o.standing != marker.Owned || o.marker.Key != doc.Name):
		s.giveUp(d, "metadata.id", "metadata.id is %s, but this key is the marker of %s: correct metadata.id, or run invctl release %s first", doc.ID, s.locate(holders), holders[0].byID())
	default:
		s.bind(d, o)
	}
}

func (s *site) matchMarker(d *declaration) { s.matchKey(d, d.doc.Name) }

func (s *site) matchFormerKey(d *declaration) {
	if d.doc.RenamedFrom != "" {
		s.matchKey(d, d.doc.RenamedFrom)
	}
}

func (s *site) matchKey(d *declaration, key string) {
	holders := s.owned[named{d.doc.Kind.Name, key}]
	if len(holders) > 1 { // another user may have an inventory of the same name
		holders = preferring(holders, func(o *object) bool { return s.hasIntendedOwner(d, o) })
	}
	switch len(holders) {
	case 0:
	case 1:
		s.bind(d, holders[0])
	default:
		s.giveUp(d, "metadata.name", "%d objects carry the marker of key %s, as after two runs at once: %s. "+
			"Set metadata.id to the one to keep; the others become orphans", len(holders), key, s.locate(holders))
	}
}

// hasIntendedOwner goes by the owner as it is written, since nothing can be resolved before the markers are matched.
func (s *site) hasIntendedOwner(d *declaration, o *object) bool {
	owner, stated := d.doc.Spec[spec.OwnerField].(spec.Ref)
	if !stated {
		return !o.isAnotherUsers()
	}
	return owner.Name == cmp.Or(o.live.Owner, s.live.Endpoint.User) || owner.ID != "" && owner.ID == o.live.Values.Ref(spec.OwnerField).ID
}

// preferring returns the objects that pass a test or, if none does, all of them.
func preferring(objects []*object, test func(*object) bool) []*object {
	if passed := slices.DeleteFunc(slices.Clone(objects), func(o *object) bool { return !test(o) }); len(passed) > 0 {
		return passed
	}
	return objects
}

// needsOwner reports whether a document must state an owner to find the object by its name.
func needsOwner(doc *spec.Document, o *object) bool {
	if o.live.Owner == "" || o.live.Builtin || doc.Spec.Has(spec.OwnerField) || !slices.Contains(doc.Kind.Scope, spec.OwnerField) {
		return false
	}
	return o.standing != marker.Foreign && (o.standing != marker.Owned || o.isAnotherUsers())
}

// match finds a document's object by name, unless that is settled or under way.
func (s *site) match(d *declaration) {
	if d.state != unmatched {
		return
	}
	d.state = seeking
	candidates := s.namesakes(d)
	if len(candidates) > 1 {
		candidates = preferring(candidates, func(o *object) bool { return o.live.ManagedBy == "" })
		candidates = preferring(candidates, func(o *object) bool { return !needsOwner(d.doc, o) })
	}
	switch {
	case d.failed || len(candidates) == 0:
		s.bindNew(d)
	case needsOwner(d.doc, candidates[0]) && s.options.Mode != Converge && !s.options.Unowned:
		s.bindNew(d)
	case needsOwner(d.doc, candidates[0]):
		s.giveUp(d, "metadata.name", "%s has this name, but belongs to user %s. To make one of your own, state owner: %s. "+
			"To manage that one, state owner: %s, or set metadata.id to %q",
			s.place(candidates[0]), candidates[0].live.Owner, s.live.Endpoint.User, candidates[0].live.Owner, candidates[0].ref.ID)
	case len(candidates) > 1:
		s.giveUp(d, "metadata.name", "%d live objects match: %s. Set metadata.id%s", len(candidates), s.locate(candidates), scopeAdvice(d.doc))
	case s.isOwnCopy(d, candidates[0]) && s.options.Mode == Converge:
		s.giveUp(d, "metadata.name", "%s has this name, but is a copy of the object that this document had (id %s), which is gone. "+
			"If it is that object restored, set metadata.id to %q and run with --adopt; if not, rename it",
			s.place(candidates[0]), cmp.Or(candidates[0].marker.ID, "unknown"), candidates[0].ref.ID)
	case s.isOwnCopy(d, candidates[0]):
		s.bindNew(d) // not even --unowned deletes a replica in place of its source
	default:
		s.byName[candidates[0]] = true
		s.bind(d, candidates[0])
	}
}

func (s *site) isOwnCopy(d *declaration, o *object) bool {
	m := o.marker
	return o.standing == marker.Copy && m.Inventory == s.files.Inventory && m.Kind == d.doc.Kind.Name &&
		(m.Key == d.doc.Name || m.Key == d.doc.RenamedFrom)
}

func scopeAdvice(doc *spec.Document) string {
	unstated := slices.DeleteFunc(slices.Clone(doc.Kind.Scope), doc.Spec.Has)
	if len(unstated) == 0 {
		return ""
	}
	return ", or state " + strings.Join(unstated, " or ")
}

// namesakes returns the live objects with the document's name, within the scope that it states.
func (s *site) namesakes(d *declaration) []*object {
	fields := IdentityFields(d.doc.Kind, d.doc.Spec)
	if fields == nil {
		return nil
	}
	want := make(spec.Values, len(fields))
	for _, name := range fields {
		want[name] = s.stated(d, name)
		if taker := takerInto(d.doc.Kind, d.doc.Spec, name); taker != nil {
			giver, _ := s.stated(d, taker.Name).(spec.Ref)
			want[name] = s.live.Value(giver, taker.Take.From)
		}
	}
	if d.doc.Kind.Field(spec.NameField) == nil && !isKnown(want, fields) {
		return nil // it takes a value from an object that is yet to be created
	}
	found := slices.Clone(s.index(d.doc.Kind, fields)[values.Tuple(want, fields)])
	return slices.DeleteFunc(found, func(o *object) bool { return o.document() != nil && !s.byName[o] })
}

// IdentityFields lists the fields by which a document without ID or marker finds its object; nil if there are none.
func IdentityFields(kind *spec.Kind, declared spec.Values) []string {
	if kind.Field(spec.NameField) == nil {
		for _, fields := range kind.Distinct {
			unstated := func(name string) bool { return values.Empty(declared[name]) && takerInto(kind, declared, name) == nil }
			if !slices.ContainsFunc(fields, unstated) {
				return fields
			}
		}
		return nil
	}
	fields := []string{spec.NameField}
	for _, name := range kind.Scope {
		if declared.Has(name) || name == kind.Parent && slices.Contains(kind.Field(name).To, kind.Name) {
			fields = append(fields, name)
		}
	}
	return fields
}

// takerInto returns the declared reference that gives a field its value, or nil.
func takerInto(kind *spec.Kind, declared spec.Values, name string) *spec.Field {
	for i := range kind.Fields {
		if field := &kind.Fields[i]; field.Take != nil && field.Take.Into == name && declared[field.Name] != nil {
			return field
		}
	}
	return nil
}

func (s *site) index(kind *spec.Kind, fields []string) map[string][]*object {
	key := named{kind.Name, strings.Join(fields, " ")}
	if s.indexes[key] == nil {
		index := map[string][]*object{}
		for _, o := range s.existing {
			if o.kind == kind && !o.live.External {
				tuple := values.Tuple(o.live.Values, fields)
				index[tuple] = append(index[tuple], o)
			}
		}
		s.indexes[key] = index
	}
	return s.indexes[key]
}

func (s *site) bind(d *declaration, o *object) {
	switch {
	case o.document() != nil:
		s.giveUp(d, "metadata.name", "%s is also matched by %s at %s: one object takes one document", s.place(o), o, o.document().Position)
	case s.selects(s.options.Replace, s.schema.Name, d.doc.Kind.Name, d.doc.Name, o.ref.ID):
		o.replacedBy = d
		s.bindNew(d)
	default:
		o.declaration, d.object, d.state = d, o, matched
	}
}

func (s *site) bindNew(d *declaration) {
	o := &object{ref: spec.Ref{Kind: d.doc.Kind.Name, Name: d.doc.Name}, kind: d.doc.Kind, declaration: d, standing: marker.Unowned}
	if s.canMark(o.kind) {
		o.standing = marker.Owned
	}
	s.objects[o.ref], d.object, d.state = o, o, matched
}

func (s *site) canMark(kind *spec.Kind) bool { return s.files.Inventory != "" && kind.MarkerLimit > 0 }

// giveUp reports that a document cannot be matched, and gives it a stand-in so that others can still refer to it.
func (s *site) giveUp(d *declaration, field, format string, args ...any) {
	s.bindNew(d)
	d.failed = true
	// Naming objects by ID is the way out of such a fault, so it must not stand in the way.
	if only := s.options.Only; len(only) == 0 || slices.ContainsFunc(only, func(p plan.Pattern) bool { return !plan.ByID(p) }) {
		s.refuse(d.object, field, format, args...)
	}
}

// pointingAt returns the live objects of a kind whose top-level field refers to the target.
func (s *site) pointingAt(kind *spec.Kind, field string, target spec.Ref) []*object {
	fields := []string{field}
	return s.index(kind, fields)[values.Tuple(spec.Values{field: target}, fields)]
}
