package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// update changes an object's fields, its marker, or both.
func (j *job) update(ctx context.Context, task *plan.UpdateTask) error {
	current, err := j.read(ctx, j.subject)
	if err != nil {
		return err
	}
	marker := j.marker(task.Marking)
	if marker == "" || current == nil || current.Marker != marker {
		if err := j.checkIdentity(current); err != nil {
			return err
		}
	}
	goal := j.concreteGoal(task.Goal, nil)
	if err := j.takeValues(ctx, goal.Values, task.Givers); err != nil {
		return err
	}
	if err := checkPartsStillOurs(goal, task.Seen, current.Values); err != nil {
		return err
	}
	if j.unmet(goal)(current) != "" { // a refusal must come before the first write, which may be to the marker
		if _, err := j.approvedCall(goal, task)(current, false); err != nil {
			return err
		}
	}
	if task.Retires != nil {
		return j.retire(ctx, task, goal, current)
	}
	owed := merged(task.Owed, implied(goal, current))
	if len(owed) > 0 {
		goal.Values, marker = merged(owed, goal.Values), cmp.Or(marker, current.Marker)
		if current, err = j.noteOwed(ctx, current, owed); err != nil {
			return err
		}
	}
	if current, err = j.ensure(ctx, j.subject, current, j.approvedWrite(goal, task)); err != nil {
		return j.bringBack(withCause(ctx, err), owed)
	}
	if task.Completes && current.Failure != "" {
		return errors.New(current.Failure)
	} else if task.Completes {
		return j.finishNew(ctx, current, "", marker)
	}
	return j.finish(ctx, current, marker)
}

// finish writes the marker of an object whose fields are as declared. Those may include another system's sign, such as its tag.
func (j *job) finish(ctx context.Context, current *backends.Object, marker string) error {
	if current.ManagedBy != "" {
		return fmt.Errorf("it was written, and now counts as managed by %s, so invctl will not change it again. "+
			"If it is yours, take that system's name, tags or attributes off it on the platform, and out of the document", current.ManagedBy)
	}
	_, err := j.writeMarker(ctx, current, marker)
	return err
}

// mark adopts or releases an object.
func (j *job) mark(ctx context.Context, task *plan.MarkTask) error {
	current, err := j.read(ctx, j.subject)
	marker := j.marker(task.Marking)
	if err != nil || current != nil && current.Marker == marker {
		return err
	}
	if err := j.checkIdentity(current); err != nil {
		return err
	}
	_, err = j.ensure(ctx, j.subject, current, markerWrite(marker))
	return err
}

// checkIdentity refuses an object that has gone or changed hands.
func (j *job) checkIdentity(current *backends.Object) error {
	switch {
	case current == nil:
		return changedSincePlan("the object has gone")
	case j.work.Markers != nil && !slices.Contains(j.work.Markers, current.Marker):
		return changedSincePlan("its marker has changed")
	}
	return checkWritable(current)
}

func checkWritable(current *backends.Object) error {
	if reason := live.OffLimits(current); reason != "" {
		return fmt.Errorf("%s %s now %s. Nothing was written: plan again", current.Kind, current.ID, reason)
	}
	return nil
}

// checkPartsStillOurs keeps a part that another system has taken since the plan from passing for done.
func checkPartsStillOurs(goal diff.Goal, seen, current spec.Values) error {
	if len(diff.ManagedParts(goal.Kind, current, refName)) == 0 {
		return nil
	}
	known := diff.Compare(goal, seen, refName).Managed
	for _, part := range diff.Compare(goal, current, refName).Managed {
		if !slices.Contains(known, part) {
			return changedSincePlan("%s has come to be managed by %s", part.Path, part.Manager)
		}
	}
	return nil
}

// concreteGoal resolves the planned goal. What was known only after apply comes from known, if it is there.
func (j *job) concreteGoal(planned diff.Goal, known spec.Values) diff.Goal {
	goal := planned
	goal.Values = values.TransformAll(goal.Values, j.concrete)
	for name, value := range goal.Values {
		if values.IsUnknown(value) && known.Has(name) {
			goal.Values[name] = known[name]
		}
	}
	goal.Absent = make(map[string][]any, len(goal.Absent))
	for name, items := range planned.Absent {
		goal.Absent[name] = values.Transform(items, j.concrete).([]any)
	}
	return goal
}

func refName(ref spec.Ref) string { return "id:" + ref.ID }

// unmet names the fields in which an object falls short of a goal.
func (j *job) unmet(goal diff.Goal) func(*backends.Object) string {
	return func(current *backends.Object) string {
		if current == nil {
			return "the object has gone"
		}
		result := diff.Compare(goal, current.Values, refName)
		var paths []string
		for _, change := range result.Changes {
			paths = append(paths, change.Path)
		}
		if len(paths) > 0 {
			return values.Enumerate(slices.Compact(paths)) + " is not as declared"
		}
		return ""
	}
}

// approvedCall sends the difference that a fresh read shows, provided that the plan showed it too.
func (j *job) approvedCall(goal diff.Goal, task *plan.UpdateTask) func(*backends.Object, bool) (backends.Call, error) {
	if task.Seen == nil {
		return j.finishingCall(goal)
	}
	planned := map[string]bool{}
	for _, change := range diff.Compare(goal, task.Seen, refName).Changes {
		planned[identify(change)] = true
	}
	restart := plan.Costs(j.op, spec.Restart)
	return func(current *backends.Object, again bool) (backends.Call, error) {
		if current == nil {
			return backends.Call{}, changedSincePlan("the object has gone")
		}
		result := diff.Compare(goal, current.Values, refName)
		if len(result.Problems) > 0 {
			return backends.Call{}, errors.New(result.Problems[0].Message)
		}
		for _, change := range result.Changes {
			// Our own first attempt may have got half way, as by stopping a VM. It cannot have added anything to remove.
			ours := (again || task.Disturbed) && change.After != nil
			if !planned[identify(change)] && !ours {
				return backends.Call{}, changedSincePlan("%s has changed", change.Path)
			}
			if change.Effect != spec.Live && !plan.Costs(j.op, change.Effect) {
				return backends.Call{}, changedSincePlan("the effect of changing %s has become %s", change.Path, change.Effect)
			}
		}
		call := updateCall(current, goal, result, restart)
		call.Retiring = task.Retires != nil
		return call, nil
	}
}

// identify is equal for a change that is still the planned one. A part's facts do not count: stopping a VM alters some.
func identify(change diff.Change) string {
	before := change.Before
	if part, isRecord := before.(spec.Values); isRecord {
		part = maps.Clone(part)
		maps.DeleteFunc(part, func(name string, _ any) bool {
			field := change.Field.Field(name)
			return field != nil && field.Has(spec.ReadOnly)
		})
		before = part
	}
	return values.Fingerprint([]any{change.Path, before, change.After})
}

func updateCall(current *backends.Object, goal diff.Goal, result *diff.Result, restart bool) backends.Call {
	return backends.Call{Action: backends.Update, Live: *current, Values: result.Values, Parts: result.Parts, Want: result.Want, Stated: goal.Values, Restart: restart}
}

// marker is the marker that a task leaves on its object, or "" if it has none.
func (j *job) marker(marking plan.Marking) string {
	switch {
	case marking.Marker == nil:
		return ""
	case marking.Unfinished:
		return marking.Marker.WithID("").String()
	}
	return marking.Marker.WithID(j.subject.ID).String()
}

// writeMarker gives the object a marker, unless that is "".
func (j *job) writeMarker(ctx context.Context, current *backends.Object, marker string) (*backends.Object, error) {
	if marker == "" {
		return current, nil
	}
	return j.ensure(ctx, j.subject, current, markerWrite(marker))
}

func markerWrite(marker string) write {
	return write{
		lacks: func(object *backends.Object) string {
			if object == nil || object.Marker != marker {
				return "the marker is not as written"
			}
			return ""
		},
		call: func(object *backends.Object, _ bool) (backends.Call, error) {
			if object == nil {
				return backends.Call{}, changedSincePlan("the object has gone")
			}
			return backends.Call{Action: backends.Mark, Live: *object, Marker: marker}, nil
		},
	}
}
