package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/retry"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// errMayExist ends a create whose object may yet appear.
var errMayExist = errors.New("When the platform is idle, run invctl apply again: it finds the object if it was made") //nolint:staticcheck // it is a sentence of its own

// create makes an object. If that fails, the one that it was to replace gets its place back.
func (j *job) create(ctx context.Context, task *plan.CreateTask) error {
	err := withCause(ctx, j.makeObject(ctx, task))
	if err != nil && task.Replaces != nil {
		return j.undoReplacement(err, task, errors.Is(err, errMayExist) || ctx.Err() != nil)
	}
	return err
}

// makeObject makes the object, finishes what the platform's create left undone, and only then adds the ID to
// its marker: a marker without one tells the next run that there is work to complete.
func (j *job) makeObject(ctx context.Context, task *plan.CreateTask) error {
	if err := j.fillTemplates(ctx, task); err != nil {
		return err
	}
	call := backends.Call{Action: backends.Create, Live: backends.Object{Kind: j.subject.Kind}}
	call.Values = values.TransformAll(task.Values, j.concrete)
	for name, changes := range task.Dropped {
		if call.Parts == nil {
			call.Parts = map[string][]backends.PartChange{}
		}
		for _, change := range changes {
			call.Parts[name] = append(call.Parts[name], backends.PartChange{Before: values.Transform(change.Before, j.concrete)})
		}
	}
	if err := j.takeValues(ctx, call.Values, task.Values); err != nil {
		return err
	}
	if task.Marker != nil {
		call.Marker = task.Marker.String()
	}
	start := time.Now()
	call.Progress = func(what string) { j.onWait(what, time.Since(start), false) }
	id, createErr := j.createOnce(ctx, call, task.Namesakes)
	if id == "" {
		return createErr
	}
	j.run.created.Store(siteRef{j.op.Site, j.subject}, id)
	j.subject = spec.Ref{Kind: j.subject.Kind, ID: id}

	current, err := j.awaitNew(ctx)
	if err != nil {
		return errors.Join(createErr, err)
	}
	goal := j.concreteGoal(task.Goal, call.Values)
	if createErr == nil && current.Failure != "" {
		createErr = fmt.Errorf("created as id %s, but %s", id, current.Failure)
	}
	if createErr != nil || j.unmet(goal)(current) != "" {
		if current, err = j.writeMarker(ctx, current, call.Marker); err != nil || createErr != nil {
			return errors.Join(createErr, err)
		}
		if current, err = j.ensure(ctx, j.subject, current, write{lacks: j.unmet(goal), call: j.finishingCall(goal)}); err != nil {
			return fmt.Errorf("created as id %s, but not finished: %w", id, err)
		}
	}
	if before, known := j.run.retired.Load(task.Replaces); known {
		j.before = before.(*backends.GuestStatus)
	}
	return j.finishNew(ctx, current, call.Marker, j.marker(task.Marking))
}

// finishNew waits for a new object's guest before it completes the marker, so that the next run waits again if this one cannot.
func (j *job) finishNew(ctx context.Context, current *backends.Object, unfinished, marker string) (err error) {
	if j.work.Wait != nil {
		if _, err = j.writeMarker(ctx, current, unfinished); err != nil {
			return err
		}
		if err = j.awaitGuest(ctx); err != nil {
			return err
		}
		if current, err = j.awaitNew(ctx); err != nil {
			return err
		}
	}
	return j.finish(ctx, current, marker)
}

// createOnce returns the new object's ID, if there is one, and an error if it cannot be finished.
func (j *job) createOnce(ctx context.Context, call backends.Call, namesakes []string) (string, error) {
	kind := j.kind()
	refusesDuplicate := kind.Unique || slices.ContainsFunc(kind.Distinct, func(fields []string) bool { return values.AllKnown(call.Values, fields) })
	pauses, lost := retry.NewPauses(), 0
	for attempt := 1; ; attempt++ {
		id, err := j.conn.Do(ctx, call)
		turnedAway, unknown := retry.Temporary(err), retry.Unknown(err)
		switch {
		case err == nil && id == "":
			return "", errors.New("the platform accepted the create, but it did not take: no ID came back")
		case id != "" && (turnedAway || unknown):
			return id, nil // what is missing will show in the comparison
		case id != "", !turnedAway && !unknown && attempt == 1:
			return id, err
		}
		// A proxy may turn away a create that it has passed on, and a refusal may be of a duplicate of our own first try.
		patience := j.options.Patience
		if turnedAway && refusesDuplicate {
			patience = 0
		}
		id, searchErr := j.searchForLost(ctx, call, namesakes, patience)
		if unknown {
			lost++
		}
		switch {
		case id != "":
			return id, nil
		// Only a platform that refuses a duplicate makes a second create safe while the first may still be running.
		case searchErr != nil, unknown && (lost >= mostLostAttempts || !kind.Unique):
			return "", errors.Join(fmt.Errorf("the outcome is unknown (%w), so it was not created again. %w", err, errMayExist), searchErr)
		case unknown:
		case !turnedAway || attempt >= mostAttempts:
			return "", err
		default:
			if err := j.pause(ctx, pauses, err); err != nil {
				return "", err
			}
		}
	}
}

// searchForLost looks for the object of a create that got no clear answer: by its marker or, if it has none, by its name.
func (j *job) searchForLost(ctx context.Context, call backends.Call, namesakes []string, patience time.Duration) (string, error) {
	kind := j.kind()
	identity := live.IdentityFields(kind, call.Values)
	var found []string
	_, err := retry.Poll(ctx, patience, func() (bool, error) {
		objects, err := retry.Read(ctx, j.conn, []backends.Selection{{Kind: kind.Name, Fields: live.SurveyFields(j.work.Schema, kind)}})
		var marked, named []string
		for i := range objects {
			object := &objects[i]
			if object.Kind != kind.Name || object.External || object.Copied || live.OffLimits(object) != "" || slices.Contains(namesakes, object.ID) {
				continue
			}
			live.Normalize(kind, object)
			if call.Marker != "" && object.Marker == call.Marker {
				marked = append(marked, object.ID)
			} else if object.Marker == "" && (object.Owner == "" || call.Values.Has(spec.OwnerField)) && identity != nil && values.Tuple(object.Values, identity) == values.Tuple(call.Values, identity) {
				named = append(named, object.ID)
			}
		}
		// Where names may repeat, a namesake could be anybody's, and marking it would expose it to --prune.
		if found = marked; len(found) == 0 && (kind.Unique || call.Marker == "") {
			found = named
		}
		j.foundByName = len(marked) == 0 && len(found) > 0
		return len(found) > 0, err
	})
	if err != nil || len(found) == 0 {
		return "", err
	}
	if len(found) > 1 {
		return "", fmt.Errorf("there are now several, with ids %s: set metadata.id to the one to keep", values.Enumerate(found))
	}
	return found[0], nil
}

func (j *job) awaitNew(ctx context.Context) (*backends.Object, error) {
	var current *backends.Object
	shows, err := retry.Poll(ctx, j.options.Patience, func() (bool, error) {
		var err error
		current, err = j.read(ctx, j.subject)
		return current != nil, err
	})
	if err == nil && !shows {
		err = fmt.Errorf("the platform accepted the create, but it did not take: id %s cannot be read", j.subject.ID)
	}
	return current, err
}

// finishingCall needs no consent: the object is new, so nothing of the user's can be stopped or lost.
func (j *job) finishingCall(goal diff.Goal) func(*backends.Object, bool) (backends.Call, error) {
	return func(current *backends.Object, _ bool) (backends.Call, error) {
		if current == nil {
			return backends.Call{}, errors.New("it has gone again")
		}
		result := diff.Compare(goal, current.Values, refName)
		if len(result.Problems) > 0 {
			return backends.Call{}, errors.New(result.Problems[0].Message)
		}
		return updateCall(current, goal, result, true), nil
	}
}

// takeValues fills in what was known only after apply, from the objects that give it.
func (j *job) takeValues(ctx context.Context, record, givers spec.Values) error {
	kind := j.kind()
	for i := range kind.Fields {
		field := &kind.Fields[i]
		if field.Take == nil || !values.IsUnknown(record[field.Take.Into]) {
			continue
		}
		ref := j.resolve(givers.Ref(field.Name))
		given, err := retry.Poll(ctx, j.options.Patience, func() (bool, error) {
			giver, err := j.read(ctx, ref)
			if giver != nil {
				record[field.Take.Into] = giver.Values[field.Take.From]
			}
			return giver != nil && !values.Empty(giver.Values[field.Take.From]), err
		})
		if err != nil {
			return err
		}
		if !given {
			return fmt.Errorf("%s %s has no %s to give", ref.Kind, ref.ID, field.Take.From)
		}
	}
	return nil
}
