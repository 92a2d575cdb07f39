package planner

import (
	"maps"
	"strings"

	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// planObjects plans the creates, retirements and updates.
func (s *site) planObjects() {
	if s.options.Mode != Converge {
		return
	}
	var created []*object
	retired := map[*declaration]*object{}
	for _, o := range s.existing {
		if o.replacedBy != nil {
			retired[o.replacedBy] = o
		}
	}
	for _, d := range s.declarations {
		o := d.object
		if !o.isNew() {
			s.planUpdate(o)
			continue
		}
		s.planCreate(o)
		if old := retired[d]; old != nil {
			s.planRetirement(old, o)
		} else {
			created = append(created, o)
		}
	}
	s.warnOfLookAlikes(created)
	s.checkNoneUnreadable(created)
	s.warnOfRenamedInventory()
}

func (s *site) planCreate(o *object) {
	d := o.declaration
	o.final = values.WithDefaults(o.kind.Fields, d.want)
	s.checkCreatable(o)
	s.passOnWarnings(o, o.final, nil)

	goal := s.goal(d)
	now := maps.Clone(o.final)
	later := diff.Goal{Kind: o.kind, Values: spec.Values{}, Ownership: goal.Ownership}
	for i := range o.kind.Fields {
		field := &o.kind.Fields[i]
		if field.IsLink() {
			delete(now, field.Name) // planLinks adds those that a create takes
		} else if isDeferred(field, d.want[field.Name]) {
			later.Values[field.Name] = d.want[field.Name]
			delete(now, field.Name)
			delete(goal.Values, field.Name)
		}
	}

	o.ready = s.newStep(plan.Create, o)
	o.ready.work.Values, o.ready.work.Goal = now, goal
	s.show(o.ready, diff.Describe(o.kind, now, s.label))
	if o.kind.Inherit != nil {
		changes, dropped := diff.Inherited(goal, o.kind.Inherit(o.final, s.expected), s.label)
		o.ready.work.Dropped = dropped
		s.show(o.ready, changes)
	}
	if o.isOurs() {
		o.ready.work.Mark = s.newMarker(d.doc)
	}
	o.ready.work.Namesakes = s.namesakeIDs(o)
	if len(later.Values) > 0 {
		o.update = s.newStep(plan.Update, o)
		o.update.work.Goal, o.update.Reason = later, "needs what is created or linked in this run"
		o.update.waitFor(o.ready, needed)
		s.show(o.update, diff.Describe(o.kind, later.Values, s.label))
	}
}

// expected returns an object's fields as its document leaves them, whether or not that has been planned yet.
func (s *site) expected(ref spec.Ref) spec.Values {
	switch o := s.at(ref); {
	case o.isNew():
		return values.WithDefaults(o.kind.Fields, o.declaration.want)
	case o.declaration != nil:
		return diff.Compare(s.goal(o.declaration), o.live.Values, s.label).Want
	default:
		return o.live.Values
	}
}

func (s *site) checkCreatable(o *object) {
	doc := o.declaration.doc
	missing := diff.Missing(o.kind.Fields, o.final)
	switch {
	case len(missing) > 0:
		s.refuse(o, "", "it does not exist, and creating it needs %s", strings.Join(missing, ", "))
	case !o.isOurs() && IdentityFields(o.kind, doc.Spec) == nil:
		s.refuse(o, "", "it has no name or marker to be found by, so every run would create another: add an Inventory document")
	case o.kind.CheckCreate != nil:
		if err := o.kind.CheckCreate(o.final); err != nil {
			s.refuse(o, "", "it does not exist, and cannot be created: %v", err)
		}
	}
}

// goal is the part of a document that is compared with its object.
func (s *site) goal(d *declaration) diff.Goal {
	goal := diff.Goal{Kind: d.doc.Kind, Values: make(spec.Values, len(d.want)), Ownership: d.doc.Ownership}
	for i := range d.doc.Kind.Fields {
		field := &d.doc.Kind.Fields[i]
		if field.IsLink() || field.Type == spec.Children || field.Take != nil || field.Has(spec.CreateOnly) {
			continue
		}
		if value, ok := d.want[field.Name]; ok {
			goal.Values[field.Name] = value
		}
		if len(d.doc.Absent[field.Name]) > 0 && applies(d, field) {
			if goal.Absent == nil {
				goal.Absent = map[string][]any{}
			}
			goal.Absent[field.Name] = s.absent(d, field)
		}
	}
	return goal
}

func isDeferred(field *spec.Field, value any) bool {
	return field.Has(spec.Deferrable) && refersToNew(field, value) || field.Has(spec.AfterLinks) && !values.Empty(value)
}

func refersToNew(field *spec.Field, value any) bool {
	refers := false
	values.EachRef(field, value, func(_ *spec.Field, ref spec.Ref) { refers = refers || values.Pending(ref) })
	return refers
}

// namesakeIDs lists the unmarked objects that a search by name for this one might find in its place.
func (s *site) namesakeIDs(o *object) []string {
	fields := IdentityFields(o.kind, o.declaration.doc.Spec)
	if fields == nil {
		return nil
	}
	var ids []string
	for _, other := range s.index(o.kind, fields)[values.Tuple(o.final, fields)] {
		ids = append(ids, other.ref.ID)
	}
	return ids
}

// planRetirement turns the object that a create replaces into an ordinary orphan, so that an interruption is harmless.
func (s *site) planRetirement(old, successor *object) {
	retired := old.marker.WithID(old.ref.ID)
	retired.Key, retired.Protect = retiredPrefix+old.ref.ID, false
	old.ready = s.newStep(plan.Update, old)
	old.ready.Reason, old.ready.work.Mark = "retired, to be replaced", &retired
	old.ready.work.Goal = diff.Goal{Kind: old.kind}
	old.ready.Changes = append(old.ready.Changes, plan.Change{Field: "metadata.name", Before: old.marker.Key, After: retired.Key})
	if canRename(old) {
		s.rename(old.ready, "invctl-retired-"+old.ref.ID)
		old.update, old.final = old.ready, maps.Clone(old.live.Values)
		old.final[spec.NameField] = "invctl-retired-" + old.ref.ID
	}
	successor.ready.Reason = "replaces id " + old.ref.ID
	successor.ready.waitFor(old.ready, needed)
}

func canRename(o *object) bool {
	name := o.kind.Field(spec.NameField)
	return name != nil && !name.Has(spec.Immutable|spec.CreateOnly|spec.ReadOnly)
}

// rename has a step give its object a name of invctl's choosing.
func (s *site) rename(st *step, name string) {
	o := st.subject
	st.work.Goal = diff.Goal{Kind: o.kind, Values: spec.Values{spec.NameField: name}}
	result := diff.Compare(st.work.Goal, o.live.Values, s.label)
	for _, problem := range result.Problems {
		s.refuse(o, "", "it must give up its name first: %s", problem.Message)
	}
	s.show(st, result.Changes)
}
