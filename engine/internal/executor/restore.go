package executor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/spec"
)

// A write of several calls may disturb what it does not mean to change: a VM is stopped to be resized. Such values are
// part of the goal, are noted in the marker first in case the run is killed, and are written back if the write fails.

// graceTime is how long putting things back may take, after the operation's own time is up.
const graceTime = 5 * time.Minute

// implied returns what the update to a goal disturbs, and must bring back.
func implied(goal diff.Goal, current *backends.Object) spec.Values {
	if goal.Kind.Implied == nil {
		return nil
	}
	result := diff.Compare(goal, current.Values, refName)
	if len(result.Changes) == 0 {
		return nil
	}
	return goal.Kind.Implied(current.Values, result.Want, result.Costs(spec.Restart))
}

// merged returns the values of all the records. A later one wins.
func merged(records ...spec.Values) spec.Values {
	all := spec.Values{}
	for _, record := range records {
		maps.Copy(all, record)
	}
	return all
}

// noteOwed writes in an owned object's marker what the next run must bring back if this one cannot.
func (j *job) noteOwed(ctx context.Context, current *backends.Object, owed spec.Values) (*backends.Object, error) {
	m, marked := marker.Parse(current.Marker)
	if !marked || j.op.Unowned {
		return current, nil
	}
	return j.writeMarker(ctx, current, m.Owing(j.kind(), merged(m.Owed(j.kind()), owed)).String())
}

// ensureOwing is ensure for a write that has no goal to hold what it owes. It leaves the marker as it found it.
func (j *job) ensureOwing(ctx context.Context, found *backends.Object, owed spec.Values, w write) error {
	current, err := j.noteOwed(ctx, found, owed)
	if err != nil {
		return err
	}
	goal := diff.Goal{Kind: j.kind(), Values: owed}
	if current, err = j.ensure(ctx, j.subject, current, w); err == nil {
		current, err = j.ensure(ctx, j.subject, current, write{lacks: j.unmet(goal), call: j.finishingCall(goal)})
	}
	if err != nil {
		return j.bringBack(withCause(ctx, err), owed)
	}
	_, err = j.writeMarker(ctx, current, found.Marker)
	return err
}

// mend runs the work that follows a failure. An interrupt does not cut it short, but cancelling the run does.
func (j *job) mend(work func(context.Context) error) error {
	j.options.Stop = nil
	ctx, cancel := context.WithTimeout(j.run.ctx, graceTime)
	defer cancel()
	return work(ctx)
}

// bringBack restores what a failed update disturbed, and adds to its error where the object stands.
func (j *job) bringBack(cause error, owed spec.Values) error {
	if len(owed) == 0 {
		return cause
	}
	goal := diff.Goal{Kind: j.kind(), Values: owed}
	var current *backends.Object
	var found string
	err := j.mend(func(ctx context.Context) (err error) {
		if current, err = j.read(ctx, j.subject); err != nil || current == nil {
			return err
		}
		if found = shortfall(goal, current); found == "" {
			return nil // the note stays, since a guest that was asked to shut down may yet do so
		}
		if current, err = j.ensure(ctx, j.subject, current, write{lacks: j.unmet(goal), call: j.finishingCall(goal)}); err != nil {
			return err
		}
		if m, marked := marker.Parse(current.Marker); marked && !j.op.Unowned {
			_, _ = j.writeMarker(ctx, current, m.Owing(j.kind(), nil).String()) // otherwise the next apply does
		}
		return nil
	})
	switch {
	case err != nil && found == "":
		return fmt.Errorf("%w; %s may be left without %s, and cannot be read: %w", cause, j.describe(j.subject), describeValues(owed), err)
	case err != nil:
		return fmt.Errorf("%w; %s is left with %s, and could not be put back: %w", cause, j.describe(j.subject), found, err)
	case found != "":
		return fmt.Errorf("%w; it has %s again", cause, describeValues(owed))
	}
	return cause
}

// describe names an object of the operation's key so that it can be found on the platform.
func (j *job) describe(ref spec.Ref) string { return fmt.Sprintf("%s (id %s)", j.op.Subject(), ref.ID) }

// shortfall says how an object differs from a goal: "powerState stopped in place of running".
func shortfall(goal diff.Goal, current *backends.Object) string {
	var texts []string
	for _, change := range diff.Compare(goal, current.Values, refName).Changes {
		if before, after := change.Show(refName); before == nil {
			texts = append(texts, "no "+change.Path)
		} else {
			texts = append(texts, fmt.Sprintf("%s %v in place of %v", change.Path, before, after))
		}
	}
	return strings.Join(texts, " and ")
}

func describeValues(record spec.Values) string {
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(record)) {
		value := record[name]
		if ref, isRef := value.(spec.Ref); isRef {
			value = refName(ref)
		}
		texts = append(texts, fmt.Sprintf("%s %v", name, value))
	}
	return strings.Join(texts, " and ")
}
