package undo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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

// Way is the way back, for the planner.
type Way struct {
	Documents []*spec.Document
	Delete    []plan.Pattern
	Lost      []plan.Warning // what cannot come back

	statements []placed    // by the column of their position
	toCreate   []statement // the deleted objects that no marker shows to have been made again, although one would
}

// Selections says what must be read of a site to find the way back: the objects whole, and the names of the kinds that were created.
func (r *Record) Selections(site *live.Site) (survey []backends.Selection) {
	kinds := map[string]bool{}
	for _, o := range r.Objects {
		kinds[o.Ref.Kind] = kinds[o.Ref.Kind] || o.Site == site.Name
	}
	for _, link := range r.Links {
		if link.Site == site.Name {
			kinds[link.Writer.Kind], kinds[link.Other.Kind] = true, true
		}
	}
	for _, kind := range site.Schema.Kinds {
		if kinds[kind.Name] {
			survey = append(survey, backends.Selection{Kind: kind.Name})
		}
	}
	return survey
}

// WayBack compares the record with the sites as they are now. It refuses an object that has changed since.
// It leaves out, and lists, what the planner has refused.
func (r *Record) WayBack(inventory string, sites []*live.Site, refusals Refusals) (*Way, error) {
	way, progress := &Way{}, map[int]Event{}
	for _, event := range r.Events {
		progress[event.Operation] = event
	}
	var errs []error
	for _, site := range sites {
		t := &tracer{Way: way, site: site, inventory: inventory, progress: progress, now: map[spec.Ref]spec.Ref{}, docs: map[spec.Ref]*spec.Document{},
			doomed: map[spec.Ref]*Object{}, spared: map[spec.Ref]*Object{}, keys: map[[2]string]bool{}, successors: map[spec.Ref]spec.Ref{}, refusals: refusals}
		t.trace(r)
		t.place()
		errs = append(errs, t.errs...)
	}
	return way, errors.Join(errs...)
}

// tracer finds the way back on one site.
type tracer struct {
	*Way
	site      *live.Site
	inventory string
	progress  map[int]Event // the last of each operation that started
	// now says what each object that the run created or deleted is called in the documents. One that is not there has nothing.
	now    map[spec.Ref]spec.Ref
	docs   map[spec.Ref]*spec.Document
	doomed map[spec.Ref]*Object // the created objects that are to be deleted
	spared map[spec.Ref]*Object // those that stay for a reason of their own, and replaced none
	keys   map[[2]string]bool   // those that are taken, with their kind
	marked map[[2]string]bool   // those of them that a marker has
	// successors has, for each replaced object, the one that took its place, if that is there.
	successors map[spec.Ref]spec.Ref
	refusals   Refusals
	errs       []error
}

func (t *tracer) started(operation int) bool { _, ok := t.progress[operation]; return ok }

func (t *tracer) trace(r *Record) {
	var objects []*Object
	for i := range r.Objects {
		if o := &r.Objects[i]; o.Site == t.site.Name && t.site.Schema.Kind(o.Ref.Kind) == nil {
			t.refuse(o, "this invctl has no such kind")
		} else if o.Site == t.site.Name && slices.ContainsFunc(o.Operations, t.started) {
			objects = append(objects, o)
		}
	}
	for _, object := range t.site.Objects() {
		if m, status := marker.Classify(object, t.inventory); status == marker.Owned {
			t.keys[[2]string{object.Kind, m.Key}] = true
		}
	}
	t.marked = maps.Clone(t.keys)
	for _, o := range objects {
		if o.Ref.ID == "" {
			t.findCreated(o)
			t.successors[spec.Ref{Kind: o.Ref.Kind, ID: o.Replaces}] = t.now[spec.Ref(o.Ref)]
		}
	}
	var deleted []*Object
	for _, o := range objects {
		current := t.site.Object(t.resolve(spec.Ref(o.Ref)))
		switch {
		case o.Ref.ID == "":
			t.undoCreate(o, current)
		case current != nil:
		case t.successors[spec.Ref(o.Ref)] != spec.Ref{}: // that stays, and keeps what led to the old one
			t.now[spec.Ref(o.Ref)] = t.successors[spec.Ref(o.Ref)]
		case o.Cascaded && slices.ContainsFunc(deleted, func(other *Object) bool { return other.Ref == o.Ref }): // it named two that went
		case t.started(o.Deleted):
			deleted = append(deleted, o)
		default:
			t.refuse(o, "it has been deleted since")
		}
	}
	for _, o := range objects {
		if ref := t.now[spec.Ref(o.Ref)]; o.Ref.ID == "" && ref.ID != "" && t.doomed[ref] == nil {
			t.keepWhatIsUsed(o, t.site.Object(ref).Values)
		}
	}
	t.remake(deleted)
	for _, o := range objects {
		if current := t.site.Object(spec.Ref(o.Ref)); current != nil && !o.Cascaded {
			t.undoUpdate(o, current)
		}
	}
	t.undoLinks(r.Links)
	for _, ref := range slices.SortedFunc(maps.Keys(t.doomed), live.CompareRefs) {
		t.Delete = append(t.Delete, plan.Pattern{Site: t.site.Name, Kind: ref.Kind, Name: "id:" + ref.ID})
	}
}

func (t *tracer) refuse(o *Object, format string, args ...any) {
	t.errs = append(t.errs, fmt.Errorf("%s/%s on %s cannot be undone: %s", o.Ref.Kind, o.Label, o.Site, fmt.Sprintf(format, args...)))
}

func (t *tracer) lose(kind, label, format string, args ...any) {
	t.Lost = append(t.Lost, plan.Warning{Site: t.site.Name, Kind: kind, Name: label, Message: fmt.Sprintf(format, args...)})
}

// resolve returns what a reference of the record names now, or the zero Ref.
func (t *tracer) resolve(ref spec.Ref) spec.Ref {
	if now, changed := t.now[ref]; changed || ref.ID == "" {
		return now
	}
	return ref
}

// findCreated goes by the marker where the run ended before it knew the ID.
func (t *tracer) findCreated(o *Object) {
	id := t.progress[o.Operations[0]].LiveID
	for _, object := range t.site.Objects() {
		if id != "" {
			break
		}
		if m, status := marker.Classify(object, t.inventory); object.Kind == o.Ref.Kind && status == marker.Owned && m.Key == o.Ref.Name && object.ID != o.Replaces {
			id = object.ID
		}
	}
	ref := spec.Ref{Kind: o.Ref.Kind, ID: id}
	if t.site.Object(ref) != nil {
		t.now[spec.Ref(o.Ref)] = ref
	} else if id == "" {
		t.lose(o.Ref.Kind, o.Label, "its create did not end, and nothing has its marker. If it was made all the same, it stays")
	}
}

func (t *tracer) undoCreate(o *Object, current *backends.Object) {
	if current == nil {
		return
	}
	m, status := marker.Classify(current, t.inventory)
	switch older := t.wouldErase(o, current); {
	case o.Replaces != "" && t.site.Object(spec.Ref{Kind: o.Ref.Kind, ID: o.Replaces}) == nil:
		t.lose(o.Ref.Kind, o.Label, "it stays, since the object that it replaced (id %s) has gone", o.Replaces)
	case status == marker.Foreign, status == marker.Owned && m.Key != o.Ref.Name:
		t.refuse(o, "its marker has changed since")
	case status != marker.Owned && o.Marked && t.progress[o.Operations[0]].Done:
		t.lose(o.Ref.Kind, o.Label, "it stays, since it has been released")
	case status != marker.Owned && o.Marked:
		t.lose(o.Ref.Kind, o.Label, "it stays, since it has been released, or its create failed before it was marked")
	case m.Protect:
		t.lose(o.Ref.Kind, o.Label, "it stays, since it is protected")
	case len(older) > 0:
		t.lose(o.Ref.Kind, o.Label, "it stays, since deleting it would erase what was there before the run: %s", values.Enumerate(older))
	default:
		for _, c := range o.Changes {
			t.checkUnchanged(o, c, current)
		}
		t.doomed[live.RefTo(current)] = o
		return
	}
	if o.Replaces == "" {
		t.spared[live.RefTo(current)] = o
	}
}

// keep spares a created object that something which cannot be undone still needs, and all that it needs in turn.
func (t *tracer) keep(ref spec.Ref, user string) {
	if o := t.doomed[ref]; o != nil {
		delete(t.doomed, ref)
		t.lose(ref.Kind, o.Label, "it stays, since %s needs it", user)
		t.keepWhatIsUsed(o, t.site.Object(ref).Values)
	}
}

func (t *tracer) keepWhatIsUsed(user *Object, fields spec.Values) {
	kind := t.site.Schema.Kind(user.Ref.Kind)
	for i := range kind.Fields {
		values.EachRef(&kind.Fields[i], fields[kind.Fields[i].Name], func(field *spec.Field, ref spec.Ref) {
			if field.Type != spec.Links && !field.Has(spec.Weak) {
				t.keep(ref, kind.Name+"/"+user.Label)
			}
		})
	}
}

// document returns the one that pins an object, which says nothing yet.
func (t *tracer) document(ref spec.Ref) *spec.Document {
	if t.docs[ref] != nil {
		return t.docs[ref]
	}
	current := t.site.Object(ref)
	m, status := marker.Classify(current, t.inventory)
	if status != marker.Owned {
		m.Key = t.freeKey(ref, current.Values.Text(spec.NameField))
	}
	doc := t.newDocument(ref, m.Key)
	doc.ID = ref.ID
	return doc
}

func (t *tracer) freeKey(ref spec.Ref, name string) string {
	if name == "" || t.keys[[2]string{ref.Kind, name}] {
		name = cmp.Or(name, "id") + "-" + ref.ID
	}
	t.keys[[2]string{ref.Kind, name}] = true
	return name
}

func (t *tracer) newDocument(ref spec.Ref, key string) *spec.Document {
	doc := &spec.Document{Backend: t.site.Schema.Name, Kind: t.site.Schema.Kind(ref.Kind), Site: t.site.Name, Name: key,
		Spec: spec.Values{}, Absent: map[string][]any{}, Ownership: map[string]spec.Ownership{}}
	t.docs[ref], t.Documents = doc, append(t.Documents, doc)
	return doc
}

// remake declares again the deleted objects that held no data, unless they need one that did.
func (t *tracer) remake(deleted []*Object) {
	keys, reasons := map[*Object]string{}, map[*Object]string{}
	for _, o := range deleted {
		if t.now[spec.Ref(o.Ref)] = (spec.Ref{}); o.Whole != nil {
			keys[o] = o.Key
			if o.Key == "" {
				keys[o] = t.freeKey(spec.Ref(o.Ref), strings.Replace(o.Label, "id:", "id-", 1)) // id: is for patterns
			}
			ref := spec.Ref{Kind: o.Ref.Kind, Name: keys[o]}
			if why := t.refusal(ref, ""); why != "" {
				reasons[o] = ": " + why
				delete(keys, o)
			} else {
				t.now[spec.Ref(o.Ref)] = ref
			}
		}
	}
	wholes := map[*Object]spec.Values{}
	for settled := false; !settled; {
		settled = true
		for o := range keys {
			kind := t.site.Schema.Kind(o.Ref.Kind)
			value, ok := t.value(&spec.Field{Name: kind.Name, Type: spec.Record, Fields: kind.Fields}, o.Whole)
			wholes[o], _ = value.(spec.Values)
			if whole := values.WithDefaults(kind.Fields, wholes[o]); !ok || len(diff.Missing(kind.Fields, whole)) > 0 || kind.CheckCreate != nil && kind.CheckCreate(whole) != nil {
				delete(keys, o)
				t.now[spec.Ref(o.Ref)], settled = spec.Ref{}, false
			}
		}
	}
	for _, o := range deleted {
		if key, possible := keys[o]; possible {
			doc, owner := t.newDocument(t.now[spec.Ref(o.Ref)], key), ""
			if doc.Spec = wholes[o]; t.inventory != "" && doc.Kind.MarkerLimit > 0 && !t.marked[[2]string{o.Ref.Kind, key}] {
				t.toCreate = append(t.toCreate, statement{site: t.site.Name, object: t.now[spec.Ref(o.Ref)]})
				if o.Key == "" {
					owner = ". It was unowned, and will be this inventory's: declare or release it before you use --prune"
				}
			}
			t.lose(o.Ref.Kind, o.Label, "it was deleted, and is made anew, with another ID and without its secrets or guest data%s", owner)
		} else {
			t.lose(o.Ref.Kind, o.Label, "it was deleted, and cannot come back%s", reasons[o])
		}
	}
}

// value reads a value of the record, and reports whether all that it refers to is there.
func (t *tracer) value(field *spec.Field, data any) (any, bool) {
	value, err := fromJSON(field, data)
	whole := err == nil
	return values.Transform(value, func(leaf any) any {
		if ref, ok := leaf.(spec.Ref); ok {
			leaf = t.resolve(ref)
			whole = whole && leaf != spec.Ref{}
		}
		return leaf
	}), whole
}
