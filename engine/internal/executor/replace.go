package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// retire has an object make way for its successor, or else leaves it as it was.
func (j *job) retire(ctx context.Context, task *plan.UpdateTask, goal diff.Goal, current *backends.Object) error {
	if j.kind().Guest != nil {
		before, err := j.lookBefore(ctx, j.subject.ID)
		if err != nil {
			return err
		}
		j.run.retired.Store(task.Retires, before)
	}
	goal.Values = merged(implied(goal, current), goal.Values)
	current, err := j.noteOwed(ctx, current, task.Retires.Idled)
	if err == nil {
		current, err = j.ensure(ctx, j.subject, current, write{lacks: j.unmet(goal), call: j.approvedCall(goal, task)})
	}
	if err == nil {
		err = j.finish(ctx, current, j.marker(task.Marking))
	}
	if err != nil {
		return j.reinstate(withCause(ctx, err), task.Retires, nil)
	}
	return nil
}

// undoReplacement follows a create that failed. Two objects must never have one key or one address, so the old one
// stays retired unless the new one is known not to exist, or can be deleted as surely this run's own.
func (j *job) undoReplacement(cause error, task *plan.CreateTask, mayYetAppear bool) error {
	var err error
	if j.subject.ID == "" { // even a create that was refused may have left something
		err = j.mend(func(ctx context.Context) (err error) {
			j.subject.ID, err = j.searchForLost(ctx, backends.Call{Values: values.TransformAll(task.Values, j.concrete), Marker: task.Marker.String()}, task.Namesakes, 0)
			return err
		})
	}
	switch {
	case err != nil, j.foundByName, j.subject.ID == "" && mayYetAppear:
		return fmt.Errorf("%w; the new one may exist, so the old %s is left %s", cause, j.describe(task.Replaces.Object), describeRetired(task.Replaces))
	case j.subject.ID == "":
		return j.reinstate(cause, task.Replaces, nil)
	}
	return j.reinstate(cause, task.Replaces, &spec.Ref{Kind: j.subject.Kind, ID: j.subject.ID})
}

// abandon is for a create that is not tried.
func (j *job) abandon(why error) error {
	return j.reinstate(fmt.Errorf("not tried (%w)", why), j.work.Task.(*plan.CreateTask).Replaces, nil)
}

// reinstate gives a retired object back all that it gave up, since its successor was not made.
// A successor that was half made is deleted first: it has the key, and may have the claims.
func (j *job) reinstate(cause error, old *plan.Retirement, halfMade *spec.Ref) error {
	gone := false
	err := j.mend(func(ctx context.Context) error {
		current, err := j.read(ctx, old.Object)
		if gone = current == nil; err != nil || gone {
			return err
		}
		if halfMade != nil {
			if err := j.deleteHalfMade(ctx, *halfMade, old.Followers); err != nil {
				return fmt.Errorf("the new one (id %s) could not be deleted: %w", halfMade.ID, err)
			}
		}
		return j.giveBack(ctx, old)
	})
	switch {
	case err != nil:
		return fmt.Errorf("%w; the old %s is left %s: %w", cause, j.describe(old.Object), describeRetired(old), err)
	case gone:
		return cause
	case halfMade != nil:
		return fmt.Errorf("%w; the new one was deleted, and the old one (id %s) is as it was before", cause, old.Object.ID)
	}
	return fmt.Errorf("%w; the old one (id %s) is as it was before", cause, old.Object.ID)
}

func describeRetired(old *plan.Retirement) string {
	if len(old.Idled) > 0 {
		return "retired, and without " + describeValues(old.Idled)
	}
	return "retired"
}

func (j *job) giveBack(ctx context.Context, old *plan.Retirement) error {
	current, err := j.read(ctx, old.Object)
	if err != nil {
		return err
	}
	if current == nil || !old.Recognizes(j.kind(), current.Marker) {
		return errors.New("it has gone, or its marker has changed")
	}
	// The key comes first, so that the next apply can do the rest.
	keyed := old.Marker.Owing(j.kind(), merged(old.Marker.Owed(j.kind()), old.Idled)).String()
	if current, err = j.ensure(ctx, old.Object, current, markerWrite(keyed)); err != nil {
		return err
	}
	if current, err = j.ensure(ctx, old.Object, current, write{lacks: j.unmet(old.Before), call: j.finishingCall(old.Before)}); err != nil {
		return err
	}
	_, err = j.ensure(ctx, old.Object, current, markerWrite(old.Marker.String()))
	for _, follower := range old.Followers {
		err = errors.Join(err, j.callBack(ctx, follower, old.Object))
	}
	return err
}

// callBack points a weak reference at the old object again, if it was cleared or had moved to the successor.
func (j *job) callBack(ctx context.Context, follower plan.Follower, old spec.Ref) error {
	current, err := j.read(ctx, follower.Object)
	if err != nil || current == nil {
		return err
	}
	if held := current.Values.Ref(follower.Field); held.ID != "" && held != j.subject {
		return nil
	}
	goal := diff.Goal{Kind: j.work.Schema.Kind(follower.Object.Kind), Values: spec.Values{follower.Field: old}}
	if _, err = j.ensure(ctx, follower.Object, current, write{lacks: j.unmet(goal), call: j.finishingCall(goal)}); err != nil {
		return fmt.Errorf("%s %s could not be pointed back at it: %w", follower.Object.Kind, follower.Object.ID, err)
	}
	return nil
}

// deleteHalfMade deletes what this operation has just created, unless anything has come to depend on it.
func (j *job) deleteHalfMade(ctx context.Context, ref spec.Ref, followers []plan.Follower) error {
	j.deletes = true
	task := &plan.DeleteTask{}
	for _, follower := range followers {
		task.MayRemain = append(task.MayRemain, follower.Object)
	}
	current, err := j.read(ctx, ref)
	if err != nil {
		return err
	}
	_, err = j.ensure(ctx, ref, current, deleteWrite(func(object *backends.Object) error {
		return cmp.Or(checkWritable(object), j.checkEmpty(object, task))
	}))
	return err
}
