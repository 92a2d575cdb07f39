package bind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// A document finds its object by the first of these that gives one: metadata.id, the marker with its key, the marker
// with its renamedFrom, and its name. Each pass is done for all documents before the next starts. So if "a" is being
// renamed to "b" while a new document takes the name "a", the new one does not find the object that the marker names.

// declaration is a document on its way to an object.
type declaration struct {
	doc     *spec.Document
	object  *Object // nil until it is matched
	intent  Intent
	started bool // its scope is being resolved, which may lead to other documents, or it is matched
	failed  bool // a fault in it has been noted

	resolved map[string]any // its top-level references, as they are resolved
}

// matcher gives every document of one site its object.
type matcher struct {
	b            *Bindings
	resolver     *resolver
	declarations []*declaration // by kind and key
	replace      []plan.Pattern
	takenByName  map[*Object]bool // and not by ID or marker
	leaving      map[*Object]bool // no document may take these
	faults       faults
}

func newMatcher(files *spec.Files, site *live.Site) *matcher {
	m := &matcher{takenByName: map[*Object]bool{}}
	for _, doc := range files.Documents {
		if doc.Site == site.Name {
			m.declarations = append(m.declarations, &declaration{doc: doc})
		}
	}
	m.b = newBindings(files.Inventory, site, m.declarations)
	slices.SortFunc(m.declarations, func(a, b *declaration) int {
		return cmp.Or(strings.Compare(a.doc.Kind.Name, b.doc.Kind.Name), strings.Compare(a.doc.Name, b.doc.Name))
	})
	m.resolver = newResolver(m)
	return m
}

func (m *matcher) matchAll(replace []plan.Pattern) {
	m.replace = replace
	for _, pass := range []func(*declaration){m.matchID, m.matchKey, m.matchFormerKey, m.matchName} {
		for _, d := range m.declarations {
			if !d.started {
				pass(d)
			}
		}
	}
	for _, d := range m.declarations {
		if o := cmp.Or(d.object.Predecessor, d.object); o.IsAnotherUsers() && o.Status == marker.Owned && d.doc.ID == "" {
			o.OwnerInDoubt = m.resolver.stated(d, spec.OwnerField) != o.Live.Values[spec.OwnerField]
		}
	}
	m.finish()
}

func (m *matcher) finish() {
	m.b.Declared = make([]*Object, len(m.declarations))
	for i, d := range m.declarations {
		m.b.Declared[i] = d.object
	}
}

func (m *matcher) matchID(d *declaration) {
	const field = "metadata.id"
	doc := d.doc
	if doc.ID == "" {
		return
	}
	o := m.b.objects[spec.Ref{Kind: doc.Kind.Name, ID: doc.ID}]
	holders := slices.DeleteFunc(m.markedAs(doc.Kind, doc.Name), (*Object).IsAnotherUsers)
	switch {
	case o == nil:
		m.giveUp(d, gone, field, "there is no %s with id %s: correct metadata.id, or remove it to match by name or create", doc.Kind.Name, doc.ID)
	case o.Live.External:
		m.giveUp(d, unmatchable, field, "id %s lies outside this site or is the platform's own: it can only be referred to", doc.ID)
	case o.Status == marker.Owned && o.Marker.Key != doc.Name && o.Marker.Key != doc.RenamedFrom:
		m.giveUp(d, unmatchable, field, "id %s is marked as %s/%s: correct metadata.id, or add renamedFrom: %s", doc.ID, o.Ref.Kind, o.Marker.Key, o.Marker.Key)
	case len(holders) > 0 && (o.Status != marker.Owned || o.Marker.Key != doc.Name):
		m.giveUp(d, unmatchable, field, "metadata.id is %s, but the marker with this key is on %s: correct metadata.id, or run invctl release %s first",
			doc.ID, m.b.Describe(holders...), holders[0].Argument())
	default:
		m.give(d, o)
	}
}

func (m *matcher) markedAs(kind *spec.Kind, key string) []*Object {
	return slices.DeleteFunc(slices.Clone(m.b.MarkedAs(kind.Name, key)), func(o *Object) bool { return m.leaving[o] })
}

func (m *matcher) matchKey(d *declaration) { m.matchMarker(d, d.doc.Name) }

func (m *matcher) matchFormerKey(d *declaration) {
	if d.doc.RenamedFrom != "" {
		m.matchMarker(d, d.doc.RenamedFrom)
	}
}

func (m *matcher) matchMarker(d *declaration, key string) {
	// Another user may have an inventory of the same name.
	holders := preferring(m.markedAs(d.doc.Kind, key), func(o *Object) bool { return hasIntendedOwner(d.doc, o, m.b.Site.Endpoint.User) })
	switch len(holders) {
	case 0:
	case 1:
		m.give(d, holders[0])
	default:
		m.giveUp(d, unmatchable, "metadata.name", "%d objects carry the marker of key %s, as after two runs at once: %s. "+
			"Set metadata.id to the one to keep; the others become orphans", len(holders), key, m.b.Describe(holders...))
	}
}

// matchName finds a document's object by name, unless that is settled or under way.
func (m *matcher) matchName(d *declaration) {
	const field = "metadata.name"
	if d.started {
		return
	}
	d.started = true
	found := preferring(m.namesakes(d), func(o *Object) bool { return o.Live.ManagedBy == "" })
	found = preferring(found, func(o *Object) bool { return !needsOwner(d.doc, o) })
	if d.failed || len(found) == 0 {
		m.giveNew(d)
		return
	}
	switch o := found[0]; {
	case needsOwner(d.doc, o):
		m.giveUp(d, anotherUsers, field, "%s has this name, but belongs to user %s. To make one of your own, state owner: %s. "+
			"To manage that one, state owner: %s, or set metadata.id to %q", m.b.Describe(o), o.Live.Owner, m.b.Site.Endpoint.User, o.Live.Owner, o.Ref.ID)
	case len(found) > 1:
		m.giveUp(d, unmatchable, field, "%d live objects match: %s. Set metadata.id%s", len(found), m.b.Describe(found...), scopeAdvice(d.doc))
	case m.b.IsCopyFor(d.doc, o): // not even --unowned deletes a replica in place of its source
		m.giveUp(d, gone, field, "%s has this name, but is a copy of the object that this document had (id %s), which is gone. "+
			"If it is that object restored, set metadata.id to %q and run with --adopt; if not, rename it", m.b.Describe(o), cmp.Or(o.Marker.ID, "unknown"), o.Ref.ID)
	default:
		m.takenByName[o] = true
		m.give(d, o)
	}
}

// namesakes returns the live objects with the document's name, within the scope that it states.
func (m *matcher) namesakes(d *declaration) []*Object {
	kind := d.doc.Kind
	fields := live.IdentityFields(kind, d.doc.Spec)
	if fields == nil {
		return nil
	}
	want := make(spec.Values, len(fields))
	for _, name := range fields {
		want[name] = m.resolver.stated(d, name)
		if field := live.Giver(kind, d.doc.Spec, name); field != nil {
			giver, _ := m.resolver.stated(d, field.Name).(spec.Ref)
			want[name] = m.b.Site.Value(giver, field.Take.From)
		}
	}
	if kind.Field(spec.NameField) == nil && !values.AllKnown(want, fields) {
		return nil // it takes a value from an object that is yet to be created
	}
	return slices.DeleteFunc(slices.Clone(m.b.Like(kind, want, fields)), func(o *Object) bool { return o.Doc != nil && !m.takenByName[o] || m.leaving[o] })
}

func (m *matcher) give(d *declaration, o *Object) {
	replaced := func(p plan.Pattern) bool {
		return p.MatchesObject(o.Site, d.doc.Backend, o.Ref.Kind, d.doc.Name, o.Ref.ID)
	}
	switch {
	case o.Doc != nil:
		m.giveUp(d, unmatchable, "metadata.name", "%s is also matched by %s at %s: two documents cannot declare one object", m.b.Describe(o), o, o.Doc.Position)
	case slices.ContainsFunc(m.replace, replaced):
		m.giveNew(d)
		o.Doc, o.Successor, d.object.Predecessor = d.doc, d.object, o
	default:
		o.Doc, o.Intent, o.declaration = d.doc, &d.intent, d
		d.object, d.started = o, true
	}
}

func (m *matcher) giveNew(d *declaration) {
	o := m.b.add(&Object{Ref: spec.Ref{Kind: d.doc.Kind.Name, Name: d.doc.Name}, Kind: d.doc.Kind, Status: marker.Unowned,
		Doc: d.doc, Intent: &d.intent, declaration: d})
	if m.b.CanMark(o.Kind) {
		o.Status = marker.Owned
	}
	d.object, d.started = o, true
}

// giveUp notes why a document cannot be matched, and gives it a new object so that others can still refer to it.
func (m *matcher) giveUp(d *declaration, class faultClass, field, format string, args ...any) {
	m.giveNew(d)
	d.failed = d.failed || class == unmatchable
	m.fail(d, class, field, fmt.Errorf(format, args...))
}

func (m *matcher) fail(d *declaration, class faultClass, field string, err error) {
	m.faults = append(m.faults, fault{class, d.doc, field, err})
}

// checkFormerKeys refuses a renamedFrom that comes a run late: the original would pass for an orphan.
func (m *matcher) checkFormerKeys() {
	for _, d := range m.declarations {
		o, former := d.object, d.doc.RenamedFrom
		// With the old key on both, they are doubles, of which metadata.id has chosen one.
		if former == "" || o.IsNew() || o.Marker.Key == former {
			continue
		}
		for _, old := range m.b.MarkedAs(o.Ref.Kind, former) {
			if old.IsOrphan() && !old.IsAnotherUsers() {
				m.fail(d, invalid, "metadata.renamedFrom", fmt.Errorf("both keys have an object: %s is %s, and %s is %s. "+
					"To keep the second, remove renamedFrom: the first becomes an orphan. To keep the first, run invctl delete %s and apply again. "+
					"If the second holds other objects, move those back first, in a run without renamedFrom",
					former, m.b.Describe(old), d.doc.Name, m.b.Describe(o), o.Argument()))
			}
		}
	}
}

// hasIntendedOwner goes by the owner as it is written, since nothing can be resolved before the markers are matched.
func hasIntendedOwner(doc *spec.Document, o *Object, caller string) bool {
	owner, stated := doc.Spec[spec.OwnerField].(spec.Ref)
	switch {
	case !stated:
		return !o.IsAnotherUsers()
	case owner.ID != "":
		return owner.ID == o.Live.Values.Ref(spec.OwnerField).ID
	}
	return owner.Name == cmp.Or(o.Live.Owner, caller)
}

// needsOwner reports whether a document must state an owner to find the object by its name.
func needsOwner(doc *spec.Document, o *Object) bool {
	if o.Live.Owner == "" || o.Live.Builtin || doc.Spec.Has(spec.OwnerField) || !slices.Contains(doc.Kind.Scope, spec.OwnerField) {
		return false
	}
	return o.Status != marker.Foreign && (o.Status != marker.Owned || o.IsAnotherUsers())
}

// preferring returns the objects that pass a test or, if none does, all of them.
func preferring(objects []*Object, test func(*Object) bool) []*Object {
	if len(objects) < 2 || !slices.ContainsFunc(objects, test) {
		return objects
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o *Object) bool { return !test(o) })
}

func scopeAdvice(doc *spec.Document) string {
	unstated := slices.DeleteFunc(slices.Clone(doc.Kind.Scope), doc.Spec.Has)
	if len(unstated) == 0 {
		return ""
	}
	return ", or state " + strings.Join(unstated, " or ")
}
