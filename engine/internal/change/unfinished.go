package change

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// A document says only part of what a write must achieve. A new VM is to run because that is the default, and one that
// a killed run left stopped is to run because it ran before. Both stay in the goal until a run has seen them hold.

// unstatedGoal returns what an object must end with where its document is silent.
func unstatedGoal(o *bind.Object) spec.Values {
	if !o.IsNew() && !o.IsInterrupted() {
		return o.Owed()
	}
	goal, whole := spec.Values{}, values.WithDefaults(o.Kind.Fields, o.Intent.Values)
	for i := range o.Kind.Fields {
		if field := &o.Kind.Fields[i]; field.Default != nil && field.Type < spec.Password && !field.Has(spec.CreateOnly|spec.Immutable) {
			goal[field.Name] = field.Default
		}
	}
	if o.Kind.Implied != nil {
		maps.Copy(goal, o.Kind.Implied(nil, whole, false))
	}
	if !o.IsNew() {
		maps.DeleteFunc(goal, func(name string, value any) bool { return !isHarmless(o, name, value) })
	}
	maps.Copy(goal, o.Owed())
	return goal
}

// isHarmless keeps a default from stopping or shrinking an object that has been put to use since its create was interrupted.
func isHarmless(o *bind.Object, name string, value any) bool {
	result := diff.Compare(diff.Goal{Kind: o.Kind, Values: spec.Values{name: value}}, o.Live.Values, func(spec.Ref) string { return "" })
	return len(result.Problems) == 0 && !result.Costs(spec.Restart) && !result.Costs(spec.DataLoss)
}

// stillOwed returns what an earlier run had yet to bring back, unless the document now wants something else.
func stillOwed(o *Object) spec.Values {
	owed := o.Owed()
	maps.DeleteFunc(owed, func(name string, value any) bool { return o.Diff.Want[name] != value })
	return owed
}

// warnOfOwed says which objects an earlier run has left down.
func (p *objectPlanner) warnOfOwed() {
	for _, o := range p.set.Existing {
		owed := o.Owed()
		for _, name := range slices.Sorted(maps.Keys(owed)) {
			const left = "an earlier run did not finish, and left %s %v where it was %v. "
			switch now := o.Live.Values[name]; {
			case now == owed[name] || o.IsDeleted() || o.Successor != nil || o.OffLimits() != "":
			case o.Doc == nil:
				p.report.Warn(o, "", left+"The object (id %s) is an orphan, and stays so", name, now, owed[name], o.Ref.ID)
			case !o.Intent.Values.Has(name):
				p.report.Warn(o, "", left+"This plan puts that back; to keep it as it is, state %s: %v", name, now, owed[name], name, now)
			}
		}
	}
}
