package change

import (
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/claim"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// An object yields a claim in a step of its own where the step that would free it comes too late. One that is replaced
// yields when it is retired, so that it need not be deleted before its successor exists. In a swap, one of the two
// loses its NIC or disk first, and gets it back with the new value.

const retiredPrefix = "retired-"

// yielding is what an object gives up, and the way back.
type yielding struct {
	goal, before diff.Goal
	idled        spec.Values
}

func newYielding(o *Object) yielding {
	return yielding{diff.Goal{Kind: o.Kind, Values: spec.Values{}, Absent: map[string][]any{}}, diff.Goal{Kind: o.Kind, Values: spec.Values{}}, spec.Values{}}
}

func (y yielding) clone() yielding {
	y.goal.Values, y.goal.Absent = maps.Clone(y.goal.Values), maps.Clone(y.goal.Absent)
	y.before.Values, y.idled = maps.Clone(y.before.Values), maps.Clone(y.idled)
	return y
}

func (y yielding) set(o *Object, name string, value any) {
	y.goal.Values[name], y.before.Values[name] = value, o.Live.Values[name]
}

func (y yielding) remove(o *Object, h claim.Holding) {
	name := h.Top.Name
	if !h.InParts() {
		y.set(o, name, nil)
	} else if !slices.ContainsFunc(y.goal.Absent[name], func(part any) bool { return diff.PartKey(h.Top, part) == diff.PartKey(h.Top, h.Holder) }) {
		y.goal.Absent[name] = append(slices.Clone(y.goal.Absent[name]), h.Holder)
		y.before.Values[name] = append(slices.Clone(y.before.Values.List(name)), known(h.Holder))
	}
}

// known returns a live part without what is unset or cannot be read. Its ReadOnly fields stay, to help a backend add it again.
func known(part spec.Values) spec.Values {
	kept := maps.Clone(part)
	maps.DeleteFunc(kept, func(_ string, value any) bool { return values.Empty(value) || values.IsUnknown(value) })
	return kept
}

// canMeet reports whether an object can be brought to a goal, and loses no data by it.
func (s *Set) canMeet(o *Object, goal diff.Goal) bool {
	result := diff.Compare(goal, o.Live.Values, s.Bindings.Label)
	return len(result.Problems)+len(result.Managed) == 0 && !result.Costs(spec.DataLoss)
}

// isIdle reports whether an object with these fields does not use a claim: giving it Idle would stop nothing.
func (s *Set) isIdle(o *Object, record spec.Values, rule *claim.Rule) bool {
	if len(rule.Idle) == 0 || !values.AllKnown(record, slices.Collect(maps.Keys(rule.Idle))) {
		return false
	}
	result := diff.Compare(diff.Goal{Kind: o.Kind, Values: rule.Idle}, record, s.Bindings.Label)
	return len(result.Problems) == 0 && !result.Costs(spec.Restart)
}

// giveUp returns a yielding that also frees a holding, and whether there is any way to.
func (s *Set) giveUp(o *Object, y yielding, h claim.Holding) (yielding, bool) {
	for _, idle := range []spec.Values{h.Idle, nil} { // a guest that cannot be stopped may still lose a NIC
		more := y.clone()
		if !s.isIdle(o, o.Live.Values, h.Rule) {
			for name, value := range idle {
				more.set(o, name, value)
				more.idled[name] = o.Live.Values[name]
			}
		}
		if h.Removable {
			more.remove(o, h)
		}
		if (h.Removable || len(idle) > 0) && s.canMeet(o, more.goal) {
			return more, true
		}
	}
	return y, false
}

// planRetirement turns the object that a create replaces into an ordinary orphan, so that an interruption is harmless.
// It gives up its name, and the claims that are wanted of it.
func (p *objectPlanner) planRetirement(old, successor *Object) {
	retired := old.Marker.WithID(old.Ref.ID)
	retired.Key, retired.Protect = retiredPrefix+old.Ref.ID, false
	y := newYielding(old)
	if CanRename(old.Kind) {
		y.set(old, spec.NameField, "invctl-"+retired.Key)
	}
	var given, kept []string
	for _, handover := range p.handoversFrom[old] {
		if handover.IsName() {
			old.yielded = append(old.yielded, handover.Holding)
			continue
		}
		what, freed := p.set.describeClaim(old, handover.Holding), false
		if y, freed = p.set.giveUp(old, y, handover.Holding); freed {
			old.yielded, given = append(old.yielded, handover.Holding), append(given, what)
		} else {
			kept = append(kept, what)
		}
	}
	for _, rule := range p.set.rulesOf(old.Kind) {
		if rule.Top.IsLink() && !values.Empty(old.Live.Values[rule.Top.Name]) {
			y, _ = p.set.giveUp(old, y, claim.Holding{Rule: rule}) // the links move in steps of their own
		}
	}
	retired = retired.Owing(old.Kind, y.idled)
	retirement := &plan.Retirement{Object: old.Ref, Marker: old.Marker, Retired: retired, Before: y.before, Idled: y.idled}

	step, result := p.set.newUpdate(old, y.goal, p.report)
	old.Retire = p.set.keep(step)
	if len(result.Changes) > 0 {
		old.Update, old.Diff, old.final = old.Retire, result, result.Want
	}
	task := step.Work.Task.(*plan.UpdateTask)
	task.Marker, task.Retires, successor.Create.Work.Task.(*plan.CreateTask).Replaces = &retired, retirement, retirement
	step.Changes = append([]plan.Change{{Field: "metadata.name", Before: old.Marker.Key, After: retired.Key}}, step.Changes...)
	if step.Reason = "retired, to be replaced"; len(given) > 0 {
		step.Reason += "; gives up the " + values.Enumerate(slices.Compact(given))
	}
	old.goesDown = len(given)+len(kept)+len(y.idled) > 0
	if len(kept) > 0 && !old.IsDeleted() {
		p.report.Refuse(successor, "", "the old object cannot be kept, since only deleting it frees the %s: leave out --keep-replaced", values.Enumerate(slices.Compact(kept)))
	} else if len(kept) > 0 {
		old.DeleteReason += "; deleted first, since only that frees the " + values.Enumerate(slices.Compact(kept))
	}
	for _, part := range diff.Compare(goalOf(successor.Object), old.Live.Values, p.b.Label).Managed {
		p.report.Warn(successor, part.Top, "%s of the old object is managed by %s, so the new object would get an empty one in its place: remove it from the document", part.Path, part.Manager)
	}
	successor.Create.Reason = "replaces id " + old.Ref.ID
	successor.Create.waitFor(old.Retire, Needed)
}

// Freeing returns the step after which the claim is free.
func (s *Set) Freeing(h Handover) *Step {
	if o := h.From; claim.Has(o.yielded, h.Key) {
		return o.Retire
	} else if o.IsDeleted() {
		return o.Delete
	}
	return h.From.Update
}

// NewYield returns an update, which is in no set, that frees claims ahead of the step that would have, or nil if none can.
// That step then starts from what the update leaves.
func (s *Set) NewYield(frees *Step, holdings []claim.Holding) *Step {
	o := frees.Object
	y := newYielding(o)
	for _, h := range holdings {
		y.remove(o, h)
	}
	if o.Successor != nil || !s.canMeet(o, y.goal) {
		return nil
	}
	step, result := s.newUpdate(o, y.goal, &diag.Report{})
	step.Reason = "frees the " + s.describeClaim(o, holdings[0]) + " for another object"
	for i := range step.Changes {
		step.Changes[i].Reason = "" // no document lists it as absent
	}
	if len(s.checkExtra(o, o.Live.Values, result)) > 0 {
		return nil
	}
	if task, updates := frees.Work.Task.(*plan.UpdateTask); updates && !s.resume(frees, task, y, result) {
		return nil
	}
	if o.Kind.Guest != nil && o.Intent != nil { // either may have come to need a restart, and the later one may no longer
		frees.Work.Outage = nil
		s.planWait(step, &diag.Report{})
		s.planWait(frees, &diag.Report{})
	}
	return step
}

// resume has an update add the parts that were yielded, with all that its document leaves unsaid of them but their claims.
func (s *Set) resume(st *Step, task *plan.UpdateTask, y yielding, yielded *diff.Result) bool {
	goal, seen := task.Goal, maps.Clone(task.Seen)
	goal.Values = maps.Clone(goal.Values)
	for name, had := range y.before.Values {
		seen[name] = yielded.Want[name]
		if field := goal.Kind.Field(name); field.Type == spec.Parts && goal.Values.Has(name) {
			goal.Values[name] = s.withUnsaid(st.Object, field, goal.Values.Records(name), had.([]any))
		}
	}
	result := diff.Compare(goal, seen, s.Bindings.Label)
	if len(result.Problems) > 0 || len(s.checkExtra(st.Object, seen, result)) > 0 {
		return false
	}
	task.Goal, task.Seen, task.Disturbed = goal, seen, true
	st.Changes, st.Effect = slices.DeleteFunc(st.Changes, func(c plan.Change) bool { return !strings.HasPrefix(c.Field, "metadata.") }), spec.Live
	st.show(result.Changes, s.Bindings.Label)
	return true
}

func (s *Set) withUnsaid(o *Object, field *spec.Field, stated []spec.Values, yielded []any) []any {
	parts := spec.ListOf(stated)
	for i, part := range stated {
		if had := diff.PartLike(field, yielded, part); had != nil {
			whole := maps.Clone(had)
			for _, rule := range s.rulesOf(o.Kind) {
				if rule.Top == field {
					delete(whole, rule.Leaf.Name)
				}
			}
			maps.Copy(whole, part)
			parts[i] = whole
		}
	}
	return parts
}
