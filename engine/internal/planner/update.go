package planner

import (
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

func (s *site) planUpdate(o *object) {
	d := o.declaration
	if o.live.ManagedBy != "" {
		s.warn(o, "", "%s, so this document has no effect: remove it. Other documents can still refer to the object", o.offLimits())
	}
	if o.offLimits() != "" {
		return
	}
	goal := s.goal(d)
	o.diff = diff.Compare(goal, o.live.Values, s.label)
	s.reportComparison(o)
	s.planAdoption(o)
	mark, markChanges := s.remark(o)

	if len(o.diff.Changes) == 0 && mark == nil {
		return
	}
	if o.standing == marker.Foreign {
		s.refuse(o, o.diff.Changes[0].Top, "%s would change, but the object (id %s) belongs to inventory %s: change it there, or run invctl release there first",
			o.diff.Changes[0].Path, o.ref.ID, o.marker.Inventory)
		return
	}
	if o.isAnotherUsers() && d.doc.ID == "" && !d.doc.Spec.Has(spec.OwnerField) {
		s.warn(o, "", "carries this inventory's marker, but belongs to user %s. If that user has an inventory of the same name, rename yours. "+
			"If the object is yours to manage, state its owner, or list the user in the site's owners", o.live.Owner)
	}
	o.update = s.newStep(plan.Update, o)
	o.update.waitFor(o.ready, needed)
	o.update.work.Goal, o.update.work.Mark = goal, mark
	o.update.Changes = append(o.update.Changes, markChanges...)
	s.show(o.update, o.diff.Changes)
	if o.isInterrupted() {
		o.update.Reason = "completes an interrupted create"
		if !o.updateFollowsLinks() {
			o.ready = o.update
		}
	}
	o.final = s.afterUpdate(o)
	for i := range o.kind.Fields {
		if field := &o.kind.Fields[i]; field.Take != nil && o.diff.Touches(field.Take.Into) && d.want[field.Name] != nil {
			o.update.work.Values = spec.Values{field.Name: d.want[field.Name]} // where a value known after apply comes from
		}
	}
}

// updateFollowsLinks reports whether a change needs a link made or removed first, so that those cannot wait for it.
func (o *object) updateFollowsLinks() bool {
	return slices.ContainsFunc(o.kind.Fields, func(f spec.Field) bool {
		return f.Has(spec.AfterLinks) && o.diff.Touches(f.Name) || f.While != "" && o.diff.Touches(f.While) && !o.diff.Want.Bool(f.While)
	})
}

// afterUpdate also moves the references that only stand for a changed value.
func (s *site) afterUpdate(o *object) spec.Values {
	final := maps.Clone(o.diff.Want)
	for i := range o.kind.Fields {
		if field := &o.kind.Fields[i]; field.Take != nil && o.diff.Touches(field.Take.Into) {
			final[field.Name] = o.declaration.want[field.Name]
		}
	}
	return final
}

func (s *site) reportComparison(o *object) {
	for _, problem := range o.diff.Problems {
		if problem.Immutable {
			s.refuse(o, problem.Top, "%s. Restore the value, or delete the object and make a new one with --replace %s", problem.Message, o)
		} else {
			s.refuse(o, problem.Top, "%s", problem.Message)
		}
	}
	for _, field := range slices.Sorted(maps.Keys(o.declaration.unresolved)) {
		if slices.ContainsFunc(o.diff.Parts[field], func(change backends.PartChange) bool { return change.Before == nil }) {
			s.refuse(o, field, "%s: %v", field, o.declaration.unresolved[field])
		}
	}
	for _, left := range o.diff.Leftovers {
		s.warnOfLeftovers(o, left.Field, left.Names)
	}
	for _, path := range o.diff.Unreadable {
		s.warn(o, "", "the platform does not report %s, so it is neither compared nor changed", path)
	}
	for _, part := range o.diff.Managed {
		s.warn(o, part.Top, "%s is managed by %s, and is left as it is: remove it from the document, and use another slot for one of your own", part.Path, part.Manager)
	}
	s.passOnWarnings(o, o.declaration.want, o.live.Values)
	if o.live.Failure != "" {
		s.warn(o, "", "%s. Repair it on the platform or, to make a new one, run invctl delete %s first", o.live.Failure, o.byID())
	}
	s.warnOfIdleOwnership(o)
	if o.standing == marker.Owned {
		s.warnOfCreateOnlyEdits(o)
	}
}

func (s *site) warnOfLeftovers(o *object, field string, names []string) {
	s.warn(o, field, "%s also has %s: not declared, and left alone. Add ownership: {%s: shared} to accept that, or {%s: exclusive} to remove it",
		field, values.Enumerate(names), field, field)
}

func (s *site) warnOfIdleOwnership(o *object) {
	doc := o.declaration.doc
	for i := range o.kind.Fields {
		field := &o.kind.Fields[i]
		if doc.Ownership[field.Name] == spec.Exclusive && field.Type != spec.Children && !doc.Spec.Has(field.Name) {
			s.warn(o, "ownership."+field.Name, "%s is exclusive but not in spec, so it is not managed. State it, even empty, to remove what is not declared", field.Name)
		}
	}
}

func (s *site) passOnWarnings(o *object, want, live spec.Values) {
	if o.kind.Warn != nil {
		for _, warning := range o.kind.Warn(want, live) {
			s.warn(o, warning.Field, "%s", strings.TrimPrefix(warning.Error(), ": "))
		}
	}
}
