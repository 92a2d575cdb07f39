package undo

import (
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/exporter"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// NewRecord describes what a plan is about to change. It holds nothing that an export would leave out.
func NewRecord(files *spec.Files, p *plan.Plan) *Record {
	r := &Record{Version: Version, Sites: p.Sites, Objects: []Object{}, Links: []Link{}, Events: []Event{}}
	for _, site := range plan.SitesRead(p) {
		w := &recorder{Record: r, site: site, inventory: files.Inventory, redactor: exporter.NewRedactor(files.Documents), places: map[spec.Ref]int{},
			waits: waitsOn(site.Name, files.Documents)}
		for i := range p.Operations {
			if op := &p.Operations[i]; op.Site == site.Name {
				w.note(op)
			}
		}
		w.noteLinksOfDeleted()
	}
	return r
}

// recorder records one site.
type recorder struct {
	*Record
	site      *live.Site
	inventory string
	redactor  exporter.Redactor
	places    map[spec.Ref]int       // in Objects
	waits     map[[2]string]*WaitFor // by kind and key
}

func waitsOn(site string, docs []*spec.Document) map[[2]string]*WaitFor {
	waits := map[[2]string]*WaitFor{}
	for _, doc := range docs {
		if doc.Site == site && doc.WaitFor != (spec.WaitFor{}) {
			waits[[2]string{doc.Kind.Name, doc.Name}] = new(WaitFor(doc.WaitFor))
		}
	}
	return waits
}

func (w *recorder) object(op *plan.Operation) *Object {
	ref := plan.WorkOf(op).Subject
	if _, known := w.places[ref]; !known {
		o := Object{Site: op.Site, Ref: Ref(ref), Label: op.Name}
		if current := w.site.Object(ref); current != nil {
			if m, status := marker.Classify(current, w.inventory); status == marker.Owned {
				o.Key, o.Protected = m.Key, m.Protect
			}
		}
		w.places[ref], w.Objects = len(w.Objects), append(w.Objects, o)
	}
	o := &w.Objects[w.places[ref]]
	o.Operations = append(o.Operations, op.ID)
	return o
}

func (w *recorder) note(op *plan.Operation) {
	work := plan.WorkOf(op)
	kind, current := work.Schema.Kind(op.Kind), w.site.Object(work.Subject)
	switch task := work.Task.(type) {
	case *plan.CreateTask:
		o := w.object(op)
		o.Replaces, o.Marked = task.Predecessor.ID, task.Marker != nil
		w.noteChanges(o, task.Goal, nil)
		for i := range kind.Fields {
			for _, part := range task.Values.List(kind.Fields[i].Name) {
				o.noteAttached(kind, &kind.Fields[i], part)
			}
		}
	case *plan.UpdateTask:
		o := w.object(op)
		o.WaitFor = w.waits[[2]string{op.Kind, op.Name}]
		w.noteChanges(o, task.Goal, current)
		w.noteIncluded(op.ID, task.Goal, current)
	case *plan.MarkTask:
		o := w.object(op)
		o.Lost = append(o.Lost, "it stays owned; invctl release ends that")
	case *plan.LinkTask:
		if task.MovesFrom != nil {
			w.noteLink(op.ID, *task.MovesFrom, false)
		}
		w.noteLink(op.ID, task.Link, true)
	case *plan.UnlinkTask:
		w.noteLink(op.ID, task.Link, false)
	case *plan.DeleteTask:
		o := w.object(op)
		if o.Deleted = op.ID; !kind.HoldsData {
			o.Whole = toJSON(w.whole(kind, current)).(spec.Values)
		}
		for _, ref := range task.Cascades {
			w.Objects = append(w.Objects, Object{Site: op.Site, Ref: Ref(ref), Label: label(ref), Operations: []int{op.ID}, Deleted: op.ID, Cascaded: true,
				Whole: toJSON(w.whole(work.Schema.Kind(ref.Kind), w.site.Object(ref))).(spec.Values)})
		}
	}
}

func (w *recorder) noteLink(operation int, link relation.Link, made bool) {
	w.Links = append(w.Links, Link{Site: w.site.Name, Operation: operation, Made: made, Writer: Ref(link.Writer()), Field: link.Field.Name, Other: Ref(link.Other())})
}

// noteIncluded keeps a member in a group that it was in before that became its primary one. Going back would end the link.
func (w *recorder) noteIncluded(operation int, goal diff.Goal, current *backends.Object) {
	for field := range relation.Fields(goal.Kind) {
		group := goal.Values.Ref(field.Includes)
		if current == nil || group.ID == "" || current.Values[field.Includes] == group {
			continue
		}
		link := relation.NewTable(w.site.Schema).Link(live.RefTo(current), field, group)
		if writer := w.site.Object(link.Writer()); writer != nil && slices.Contains(relation.Linked(writer.Values, link.Field.Name), link.Other()) {
			w.noteLink(operation, link, false)
		}
	}
}

// noteLinksOfDeleted adds the links that go with their member, and so have no operation.
func (w *recorder) noteLinksOfDeleted() {
	for _, link := range relation.NewTable(w.site.Schema).Live(w.site.Objects()) {
		if place, known := w.places[link.Member]; known && w.Objects[place].Deleted != 0 {
			w.noteLink(w.Objects[place].Deleted, link, false)
		}
	}
}

// whole returns the fields of an object as an export would have them, apart from its links.
func (w *recorder) whole(kind *spec.Kind, object *backends.Object) spec.Values {
	public, fields := w.redactor.Public(kind, object.Values), spec.Values{}
	for i := range kind.Fields {
		field := &kind.Fields[i]
		if value := exporter.Declarable(field, public[field.Name]); !values.Empty(value) && !field.IsLink() && field.Take == nil {
			fields[field.Name] = value
		}
	}
	return fields
}

// noteChanges records how an object, which is nil if it is new, differs from a goal.
// Where several steps change one thing, the first has how it was, and the last how it ends.
func (w *recorder) noteChanges(o *Object, goal diff.Goal, current *backends.Object) {
	var before spec.Values
	if current != nil {
		before = current.Values
	}
	result := diff.Compare(goal, before, label)
	public := w.redactor.Public(goal.Kind, before)
	for i := range goal.Kind.Fields {
		field := &goal.Kind.Fields[i]
		if current == nil && goal.Ownership[field.Name] == spec.Initial {
			continue
		}
		for _, part := range result.Parts[field.Name] {
			if part.Before == nil {
				o.noteAttached(goal.Kind, field, part.After)
			}
		}
		changes := changesOf(goal.Kind, field, result, before, public)
		if len(changes) == 0 && result.Touches(field.Follows) && !values.Empty(public[field.Name]) { // the way back must state it, or it follows again
			changes = []Change{{Field: field.Name, Path: field.Name, Before: &Side{Value: toJSON(public[field.Name])}}}
			if goal.Values.Has(field.Name) && goal.Ownership[field.Name] != spec.Initial { // otherwise, what it becomes is not known
				changes[0].After = changes[0].Before
			}
		}
		for _, c := range changes {
			if current == nil {
				c.Before = nil
			}
			if earlier := slices.IndexFunc(o.Changes, func(other Change) bool { return other.Path == c.Path }); earlier >= 0 {
				o.Changes[earlier].After = c.After
			} else {
				o.Changes = append(o.Changes, c)
			}
		}
	}
}
