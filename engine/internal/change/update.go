package change

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// goalOf returns the part of a document that is compared with its object.
func goalOf(o *bind.Object) diff.Goal {
	goal := diff.Goal{Kind: o.Kind, Values: make(spec.Values, len(o.Intent.Values)), Ownership: o.Doc.Ownership}
	maps.Copy(goal.Values, unstatedGoal(o))
	for i := range o.Kind.Fields {
		field := &o.Kind.Fields[i]
		if field.IsLink() || field.Type == spec.Children || field.Take != nil || field.Has(spec.CreateOnly) {
			continue
		}
		if value, ok := o.Intent.Values[field.Name]; ok {
			goal.Values[field.Name] = value
		}
		if absent := o.Intent.Absent[field.Name]; len(absent) > 0 {
			if goal.Absent == nil {
				goal.Absent = map[string][]any{}
			}
			goal.Absent[field.Name] = absent
		}
	}
	return goal
}

func (p *objectPlanner) planUpdate(o *Object) {
	if o.Live.ManagedBy != "" {
		p.report.Warn(o, "", "it %s, so this document has no effect: remove it. Other documents can still refer to the object", o.OffLimits())
	}
	if o.OffLimits() != "" {
		return
	}
	goal := goalOf(o.Object)
	p.planAdoption(o)
	p.addRotations(o, &goal)
	p.refuseMissingSecrets(o, goal.Values)
	o.Diff = diff.Compare(goal, o.Live.Values, p.b.Label)
	o.undeclared = o.Diff.Undeclared
	p.refuseImpossible(o)
	p.warnOfIgnored(o)
	mark, markChanges := p.updatedMarker(o)

	if len(o.Diff.Changes) == 0 && mark == nil {
		return
	}
	if o.Status == marker.Foreign {
		p.report.Refuse(o, o.Diff.Changes[0].Top, "%s would change, but the object (id %s) belongs to inventory %s: change it there, or run invctl release there first",
			o.Diff.Changes[0].Path, o.Ref.ID, o.Marker.Inventory)
		return
	}
	if o.OwnerInDoubt {
		p.report.Warn(o, "", "it %s", ownerDoubt(o.Object))
	}
	task := &plan.UpdateTask{Goal: goal, Seen: o.Live.Values, Owed: stillOwed(o), Completes: o.IsInterrupted(),
		Disturbed: p.refersToDeleted(o), Marking: plan.Marking{Marker: mark}}
	p.planRotations(o, task)
	o.Update = p.set.add(o, task)
	o.Update.waitFor(o.Adopt, Needed)
	o.Update.Changes = append(o.Update.Changes, markChanges...)
	o.Update.show(o.Diff.Changes, p.b.Label)
	if o.IsInterrupted() {
		o.Update.Reason, o.updateCompletes = "completes an interrupted create", !updateFollowsLinks(o)
	} else if o.Status == marker.Owned && o.Marker.Owes() {
		o.Update.Reason = "completes an interrupted update"
	}
	o.final = o.Diff.Want
	for i := range o.Kind.Fields {
		// A reference that only stands for a value moves when that value does.
		if field := &o.Kind.Fields[i]; field.Take != nil && o.Changes(field.Take.Into) {
			o.final = maps.Clone(o.final)
			if o.final[field.Name] = o.Intent.Values[field.Name]; o.final[field.Name] != nil {
				task.Givers = spec.Values{field.Name: o.final[field.Name]}
			}
		}
	}
}

// refersToDeleted reports whether an object has a weak reference that the platform may clear before the update can move it.
func (p *objectPlanner) refersToDeleted(o *Object) (refers bool) {
	values.EachReference(o.Kind, o.Live.Values, func(_, field *spec.Field, ref spec.Ref) {
		refers = refers || field.Has(spec.Weak) && (p.set.At(ref).IsDeleted() || p.set.At(ref).Successor != nil)
	})
	return refers
}

// updateFollowsLinks reports whether a change needs a link made or removed first, so that those cannot wait for it.
func updateFollowsLinks(o *Object) bool {
	return slices.ContainsFunc(o.Kind.Fields, func(f spec.Field) bool {
		return f.Has(spec.AfterLinks) && o.Changes(f.Name) || f.While != "" && o.Changes(f.While) && !o.Diff.Want.Bool(f.While)
	})
}

// refuseImpossible reports the differences that cannot be applied.
func (p *objectPlanner) refuseImpossible(o *Object) {
	for _, problem := range o.Diff.Problems {
		if problem.Immutable && o.Kind.MarkerLimit == 0 {
			p.report.Refuse(o, problem.Top, "%s. Restore the value, or %s", problem.Message, deleteAndApply(o.Object))
		} else if problem.Immutable {
			p.report.Refuse(o, problem.Top, "%s. Restore the value, or delete the object and make a new one with --replace %s", problem.Message, o)
		} else {
			p.report.Refuse(o, problem.Top, "%s", problem.Message)
		}
	}
	for _, field := range slices.Sorted(maps.Keys(o.Intent.Unresolved)) {
		if slices.ContainsFunc(o.Diff.Parts[field], func(change backends.PartChange) bool { return change.Before == nil }) {
			p.report.Refuse(o, field, "%s: %v", field, o.Intent.Unresolved[field])
		}
	}
}

// warnOfIgnored reports what the document says, or the object has, that this plan does nothing about.
func (p *objectPlanner) warnOfIgnored(o *Object) {
	for _, left := range o.Diff.Leftovers {
		warnOfLeftovers(o, left.Field, left.Names, p.report)
	}
	for _, path := range o.Diff.Unreadable {
		if !slices.ContainsFunc(versionedSecrets(o.Doc), func(v versioned) bool { return v.path == path && v.rotates(o) }) {
			p.report.Warn(o, "", "the platform does not report %s, so it is neither compared nor changed", path)
		}
	}
	for _, part := range o.Diff.Managed {
		p.report.Warn(o, part.Top, "%s is managed by %s, and is left as it is: remove it from the document, and use another slot for one of your own", part.Path, part.Manager)
	}
	const repair = "%s. Repair it on the platform or, to make a new one, run invctl delete %s first"
	if o.Live.Failure != "" && o.IsInterrupted() && len(o.Diff.Changes) == 0 {
		p.report.Refuse(o, "", "its create cannot be completed: "+repair, o.Live.Failure, o.Argument())
	} else if o.Live.Failure != "" {
		p.report.Warn(o, "", repair, o.Live.Failure, o.Argument())
	}
	for i := range o.Kind.Fields {
		if field := &o.Kind.Fields[i]; o.Doc.Ownership[field.Name] == spec.Exclusive && field.Type != spec.Children && !o.Doc.Spec.Has(field.Name) {
			p.report.Warn(o, "ownership."+field.Name, "%s is exclusive but not in spec, so it is not managed. To remove what is not declared, state it in spec, even if empty", field.Name)
		}
	}
	if o.Status == marker.Owned {
		p.warnOfCreateOnlyEdits(o)
		p.warnOfFixedVersions(o)
	}
}

func warnOfLeftovers(o diag.Subject, field string, names []string, report *diag.Report) {
	report.Warn(o, field, "%s also has %s on the platform. That is not declared, and is left alone. Add ownership: {%s: shared} to accept it, or {%s: exclusive} to remove it",
		field, values.Enumerate(names), field, field)
}
