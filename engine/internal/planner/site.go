package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// site plans one site.
type site struct {
	*run
	live   *live.Site
	schema *spec.Schema

	declarations []*declaration // by kind and key
	existing     []*object      // by kind and ID
	objects      map[spec.Ref]*object
	byKey        map[named]*declaration
	owned        map[named][]*object // by the key in their marker
	liveByName   map[named][]*object
	docsByName   map[named][]*declaration

	sound bool
	matching
	resolving
	links linkSet
	steps []*step
}

// named is a key or a name, within its kind.
type named struct{ kind, name string }

// object is a live object, or one that the plan creates.
type object struct {
	ref      spec.Ref
	kind     *spec.Kind
	live     *backends.Object // nil if the plan creates it
	marker   marker.Marker
	standing marker.Standing

	declaration       *declaration // the document that it answers to
	replacedBy        *declaration
	adopted           bool
	declaredElsewhere bool    // another site sees this same object, and has a document for it
	doom              string  // why it is deleted, if it is
	removedBy         *object // the parent whose ownership deletes it

	final spec.Values // its values once the plan has run, where they differ from the live ones
	diff  *diff.Result

	// ready is the step after which it may be referred to; update is its last change of fields.
	ready, update, deletion *step
	finisher                *step // completes the marker, where that is not ready
	linkSteps               []linkStepsWith
}

// linkStepsWith are an object's links and unlinks whose other end is of one kind.
type linkStepsWith struct {
	kind  *spec.Kind
	steps []*step
}

// declaration is a document on its way to an object.
type declaration struct {
	doc    *spec.Document
	object *object // nil until it is matched
	state  matchState
	failed bool // a fault in it has been reported

	resolved map[string]any // top-level references, as they are resolved
	want     spec.Values
	// unresolved holds faults in the create-only fields of parts, which matter only if a part is added.
	unresolved map[string]error
}

func newSite(r *run, inventory *live.Site) *site {
	objects := inventory.Objects()
	s := &site{run: r, live: inventory, schema: inventory.Schema,
		objects: make(map[spec.Ref]*object, len(objects)), byKey: map[named]*declaration{}, owned: map[named][]*object{},
		liveByName: make(map[named][]*object, len(objects)), docsByName: map[named][]*declaration{},
	}
	for _, found := range objects {
		s.addExisting(found)
	}
	for _, doc := range r.files.Documents {
		if doc.Site == inventory.Name {
			s.declarations = append(s.declarations, &declaration{doc: doc})
		}
	}
	slices.SortFunc(s.declarations, func(a, b *declaration) int {
		return cmp.Or(strings.Compare(a.doc.Kind.Name, b.doc.Kind.Name), strings.Compare(a.doc.Name, b.doc.Name))
	})
	for _, d := range s.declarations {
		s.byKey[named{d.doc.Kind.Name, d.doc.Name}] = d
		name := named{d.doc.Kind.Name, d.doc.Spec.Text(spec.NameField)}
		s.docsByName[name] = append(s.docsByName[name], d)
	}
	return s
}

func (s *site) addExisting(found *backends.Object) {
	o := &object{ref: live.RefTo(found), kind: s.schema.Kind(found.Kind), live: found}
	o.marker, o.standing = marker.Judge(found, s.files.Inventory)
	s.existing = append(s.existing, o)
	s.objects[o.ref] = o
	name := named{o.ref.Kind, o.liveName()}
	s.liveByName[name] = append(s.liveByName[name], o)
	if o.standing == marker.Owned {
		key := named{o.ref.Kind, o.marker.Key}
		s.owned[key] = append(s.owned[key], o)
	}
}

// at returns the object that a resolved reference names. One that was not read, or has gone, is an unowned stand-in.
func (s *site) at(ref spec.Ref) *object {
	o := s.objects[ref]
	if o == nil {
		kind := cmp.Or(s.schema.Kind(ref.Kind), &spec.Kind{Name: ref.Kind})
		o = &object{ref: ref, kind: kind, standing: marker.Unowned, live: &backends.Object{Kind: ref.Kind, ID: ref.ID, External: true}}
		s.objects[ref] = o
	}
	return o
}

func (o *object) liveName() string { return o.live.Values.Text(spec.NameField) }

func (o *object) isNew() bool { return o.live == nil }

func (o *object) isDoomed() bool { return o.doom != "" }

// isOurs reports whether this inventory owns the object once the plan has run.
func (o *object) isOurs() bool { return o.standing == marker.Owned || o.adopted }

func (o *object) isOrphan() bool {
	return o.standing == marker.Owned && o.declaration == nil && o.replacedBy == nil && !o.declaredElsewhere && o.offLimits() == ""
}

// offLimits says why the object may get no write at all, or "" if it may.
func (o *object) offLimits() string {
	if o.isNew() {
		return ""
	}
	return live.OffLimits(o.live)
}

// isAnotherUsers reports whether the object belongs to a user whom the site's owners leave out.
func (o *object) isAnotherUsers() bool {
	return !o.isNew() && o.live.Owner != "" && o.live.PrunedBy != ""
}

// byID names the object on a command line, whatever else has its key.
func (o *object) byID() string { return o.ref.Kind + "/id:" + o.ref.ID }

// isInterrupted reports whether an earlier run stopped while creating the object.
func (o *object) isInterrupted() bool {
	return !o.isNew() && o.standing == marker.Owned && o.marker.ID == ""
}

// values returns the object's fields as the plan leaves them.
func (o *object) values() spec.Values {
	if o.final != nil || o.isNew() {
		return o.final
	}
	return o.live.Values
}

// document returns the document behind the object, or nil.
func (o *object) document() *spec.Document {
	if d := cmp.Or(o.declaration, o.replacedBy); d != nil {
		return d.doc
	}
	return nil
}

// label is the object's name in a plan: its key or, where it has none, its live name.
func (o *object) label() string {
	switch {
	case o.document() != nil:
		return o.document().Name
	case o.standing == marker.Owned:
		return o.marker.Key
	default:
		return cmp.Or(o.liveName(), "id:"+o.ref.ID)
	}
}

func (o *object) String() string { return o.ref.Kind + "/" + o.label() }

// withID names an object so that it can be found on the platform.
func (o *object) withID() string {
	if o.isNew() || strings.HasPrefix(o.label(), "id:") {
		return o.String()
	}
	return fmt.Sprintf("%s (id %s)", o, o.ref.ID)
}

func (o *object) position(field string) spec.Position {
	if doc := o.document(); doc != nil {
		return doc.At(field)
	}
	return spec.Position{}
}

func (s *site) label(ref spec.Ref) string { return s.at(ref).label() }

func (s *site) warn(o *object, field, format string, args ...any) {
	s.plan.Warnings = append(s.plan.Warnings, plan.Warning{Site: s.live.Name, Kind: o.ref.Kind, Name: o.label(),
		Message: fmt.Sprintf(format, args...), Source: source(o.position(field))})
}

// refuse reports a fault in one object, at a field of its document if it has one.
func (s *site) refuse(o *object, field, format string, args ...any) {
	s.fail(o.position(field), "%s: %s", o, fmt.Sprintf(format, args...))
}

func source(at spec.Position) string {
	if at.Line == 0 {
		return at.File
	}
	return fmt.Sprintf("%s:%d", at.File, at.Line)
}

// locate lists live objects with what tells them apart.
func (s *site) locate(objects []*object) string {
	places := make([]string, len(objects))
	for i, o := range objects {
		places[i] = s.place(o)
	}
	return values.Enumerate(places)
}

func (s *site) place(o *object) string {
	if o.isNew() {
		return o.String()
	}
	var details []string
	for _, name := range o.kind.Scope {
		if value := o.live.Values[name]; name != o.kind.Parent && !values.Empty(value) {
			details = append(details, name+" "+values.Namer(s.label).Text(o.kind.Field(name), value))
		}
	}
	what := o.liveName()
	if o.kind.Parent != "" {
		what = s.live.Path(o.ref)
	}
	return fmt.Sprintf("id:%s (%s)", o.ref.ID, strings.Join(append([]string{o.ref.Kind + " " + what}, details...), ", "))
}

// reportBystanders lists the orphans and copies that the plan leaves alone.
func (s *site) reportBystanders() {
	for _, o := range s.existing {
		report := plan.Object{Site: s.live.Name, Kind: o.ref.Kind, Name: o.marker.Key, LiveID: o.ref.ID, LiveName: o.liveName(), Owner: o.live.Owner}
		switch {
		case o.isDoomed(), o.ready != nil:
		case o.isOrphan():
			report.Protected, report.PrunedBy = o.marker.Protect, o.live.PrunedBy
			s.plan.Orphans = append(s.plan.Orphans, report)
		case o.standing == marker.Copy && o.marker.Inventory == s.files.Inventory && o.marker.Kind == o.ref.Kind:
			s.plan.Copies = append(s.plan.Copies, report)
		}
	}
}
