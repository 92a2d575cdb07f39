package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// planObjects plans the creates, retirements and updates.
func (s *site) planObjects() {
	if s.options.Mode != Converge {
		return
	}
	orphans := map[string][]*object{}
	retired := map[*declaration]*object{}
	for _, o := range s.existing {
		if o.replacedBy != nil {
			retired[o.replacedBy] = o
		} else if o.isOrphan() {
			orphans[o.ref.Kind] = append(orphans[o.ref.Kind], o)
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
			s.warnOfLookAlikes(o, orphans[o.ref.Kind])
		}
	}
}

func (s *site) planCreate(o *object) {
	d := o.declaration
	o.final = values.WithDefaults(o.kind.Fields, d.want)
	s.checkCreatable(o)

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

// warnOfLookAlikes catches a create that was meant as a rename or a move.
func (s *site) warnOfLookAlikes(o *object, orphans []*object) {
	const enough = 3
	var keys []string
	for _, orphan := range orphans[:min(len(orphans), enough)] {
		keys = append(keys, orphan.marker.Key)
	}
	if len(orphans) > enough {
		keys = append(keys, fmt.Sprintf("one of %d more", len(orphans)-enough))
	}
	if len(keys) > 0 {
		s.warn(o, "", "is new, but may be the orphan %s. If so, add metadata.renamedFrom: %s", strings.Join(keys, " or "), keys[0])
	}
	if other := s.lookAlike(named{o.ref.Kind, o.final.Text(spec.NameField)}); other != nil {
		s.warn(o, "", "will be created, although %s has the same name. To move that one instead, set metadata.id to %q", s.place(other), other.ref.ID)
	}
}

// lookAlike returns the first object of a name that no document or inventory has, or nil.
func (s *site) lookAlike(name named) *object {
	namesakes := s.liveByName[name]
	if _, sought := s.lookAlikes[name]; !sought && name.name != "" && len(namesakes) > 0 {
		s.lookAlikes[name] = nil
		if i := slices.IndexFunc(namesakes, func(o *object) bool {
			return o.document() == nil && !o.live.External && (o.standing == marker.Unowned || o.standing == marker.Copy)
		}); i >= 0 {
			s.lookAlikes[name] = namesakes[i]
		}
	}
	return s.lookAlikes[name]
}

// planRetirement turns the object that a create replaces into an ordinary orphan, so that an interruption is harmless.
func (s *site) planRetirement(old, successor *object) {
	retired := old.marker.WithID(old.ref.ID)
	retired.Key, retired.Protect = "retired-"+old.ref.ID, false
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
