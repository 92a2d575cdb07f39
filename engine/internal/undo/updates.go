package undo

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

const keyField = "metadata.name"

func byID(ref spec.Ref) string { return "id:" + ref.ID }

// goal returns what one side of some changes says, and whether it can be said of them all.
func (t *tracer) goal(kind *spec.Kind, side func(Change) *Side, changes ...Change) (diff.Goal, bool) {
	goal := diff.Goal{Kind: kind, Values: spec.Values{}, Absent: map[string][]any{}, Ownership: map[string]spec.Ownership{}}
	for _, c := range changes {
		field := kind.Field(c.Field)
		if field == nil || side(c) == nil {
			return goal, false
		}
		value, ok := t.value(field, side(c).Value)
		list, _ := value.([]any)
		switch entries, _ := value.(spec.Values); {
		case !ok:
			return goal, false
		case side(c).Absent:
			goal.Absent[c.Field] = append(goal.Absent[c.Field], list...)
		case field.Type == spec.Parts:
			goal.Values[c.Field], goal.Ownership[c.Field] = append(goal.Values.List(c.Field), list...), spec.Shared
		case field.Type == spec.Map:
			maps.Copy(entries, goal.Values.Record(c.Field))
			goal.Values[c.Field], goal.Ownership[c.Field] = entries, spec.Shared
		default:
			goal.Values[c.Field] = value
		}
	}
	return goal, true
}

func before(c Change) *Side { return c.Before }
func after(c Change) *Side  { return c.After }

// differs reports whether an object is known not to be as one side of a change says.
func (t *tracer) differs(side func(Change) *Side, c Change, current *backends.Object) (differs, known bool) {
	goal, known := t.goal(t.site.Schema.Kind(current.Kind), side, c)
	return known && len(diff.Compare(goal, current.Values, byID).Changes) > 0, known
}

// checkUnchanged refuses a value that is neither as the run left it nor as it found it. An operation that did not end may have left anything.
func (t *tracer) checkUnchanged(o *Object, c Change, current *backends.Object) {
	fromAfter, _ := t.differs(after, c, current)
	fromBefore, known := t.differs(before, c, current)
	if fromAfter && (fromBefore || !known) && !slices.ContainsFunc(o.Operations, func(id int) bool { return !t.progress[id].Done }) {
		t.refuse(o, "%s has changed since. Set it back to what the run left, or undo the later run first", c.Path)
	}
}

func (t *tracer) undoUpdate(o *Object, current *backends.Object) {
	kind := t.site.Schema.Kind(current.Kind)
	m, status := marker.Classify(current, t.inventory)
	if o.Key != "" && status != marker.Owned {
		t.refuse(o, "its marker has changed since")
		return
	}
	for _, lost := range o.Lost {
		t.lose(kind.Name, o.Label, "%s", lost)
	}
	var possible []Change
	ref, older := live.RefTo(current), t.wouldErase(o, current)
	for _, c := range o.Changes {
		differs, known := t.differs(before, c, current)
		switch unwritten, _ := t.differs(after, c, current); {
		case !known && !unwritten:
			t.lose(kind.Name, o.Label, "%s cannot come back: what it was is secret, was erased or has gone, or it had no value and cannot be cleared", c.Path)
		case !known:
		case differs && c.Before.Absent && slices.Contains(older, c.Path):
			t.lose(kind.Name, o.Label, "%s stays, since removing it would erase what was there before the run", c.Path)
		case t.refusal(ref, c.Field) != "":
			if differs {
				t.lose(kind.Name, o.Label, "%s cannot come back: %s", c.Path, t.refusal(ref, c.Field))
			}
		default:
			if possible = append(possible, c); differs && len(c.Without) > 0 {
				t.lose(kind.Name, o.Label, "%s comes back without its own %s, which may have been secret", c.Path, values.Enumerate(c.Without))
			}
		}
		if differs {
			t.checkUnchanged(o, c, current)
		}
	}
	goal := t.reachable(o, current, possible)
	then := diff.Compare(goal, current.Values, byID).Want
	for _, c := range o.Changes {
		t.keepWhatIsUsed(o, only(then, []string{c.Field}))
	}
	doc := t.document(ref)
	doc.Spec, doc.Absent, doc.Ownership = goal.Values, goal.Absent, goal.Ownership
	if o.WaitFor != nil {
		doc.WaitFor = spec.WaitFor(*o.WaitFor)
	}
	switch why := t.refusal(ref, keyField); {
	case o.Key == "" || o.Key == m.Key:
	case why != "":
		t.lose(kind.Name, o.Label, "%s cannot come back: %s", keyField, why)
	default:
		doc.Name, doc.RenamedFrom = o.Key, m.Key
	}
	if o.Key != "" && o.Protected != m.Protect {
		doc.Protect = new(o.Protected)
	}
}

// reachable returns the goal of those changes that the platform can take back. A disk that has grown cannot shrink.
func (t *tracer) reachable(o *Object, current *backends.Object, changes []Change) diff.Goal {
	kind := t.site.Schema.Kind(current.Kind)
	problems := func(changes ...Change) []diff.Problem {
		goal, _ := t.goal(kind, before, changes...)
		return diff.Compare(goal, current.Values, byID).Problems
	}
	refused := problems(changes...)
	changes = slices.DeleteFunc(changes, func(c Change) bool {
		if !slices.ContainsFunc(refused, func(p diff.Problem) bool { return p.Top == c.Field }) {
			return false
		}
		alone := problems(c)
		if len(alone) > 0 {
			t.lose(kind.Name, o.Label, "%s cannot come back: %s", c.Path, alone[0].Message)
		}
		return len(alone) > 0
	})
	goal, _ := t.goal(kind, before, changes...)
	return goal
}
