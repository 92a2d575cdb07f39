package executor

import (
	"context"
	"fmt"
	"time"

	"github.com/invctl/invctl/engine/internal/plan"
)

// worker turns what the scheduler starts into jobs, and their results into events.
type worker struct {
	run     *run
	options Options
}

func (w worker) job(op *plan.Operation) *job {
	return newJob(op, w.run.conns[op.Site], w.run, w.options)
}

func (w worker) withTimeout() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(w.run.ctx, w.options.Timeout,
		fmt.Errorf("it has not finished after %s, and may still be running on the platform; --timeout allows longer", w.options.Timeout))
}

// carryOut returns the last event of each operation. What a shared call leaves undone is tried alone, to get its own error.
func (w worker) carryOut(batch []*plan.Operation, onWait waitReport) []Event {
	if len(batch) == 1 {
		return []Event{w.alone(batch[0], onWait)}
	}
	start := time.Now()
	left, err := w.together(batch)
	events := make([]Event, len(batch))
	for i, op := range batch {
		switch {
		case left == nil || !left[i]:
			events[i] = outcome(op, w.job(op).subject.ID, err, start)
		case stopped(w.run.ctx, w.options.Stop):
			events[i] = Event{Operation: op, Status: Skipped, LiveID: op.LiveID, Err: ErrInterrupted}
		default:
			events[i] = w.alone(op, onWait)
		}
	}
	return events
}

func (w worker) alone(op *plan.Operation, onWait waitReport) Event {
	ctx, cancel := w.withTimeout()
	defer cancel()
	start, j := time.Now(), w.job(op)
	j.onWait = onWait
	id, err := j.carryOut(ctx)
	return outcome(op, id, err, start)
}

// together returns which links are still to do, or nil if none is. Its error is that of them all.
func (w worker) together(batch []*plan.Operation) ([]bool, error) {
	j := newBulkJob(w.job(batch[0]), batch)
	ctx, cancel := w.withTimeout()
	defer cancel()
	if j.writeAll(ctx) == nil {
		return nil, nil
	}
	ctx, cancel = w.withTimeout()
	defer cancel()
	return j.leftOver(ctx)
}

func outcome(op *plan.Operation, id string, err error, start time.Time) Event {
	event := Event{Operation: op, Status: Done, LiveID: id, Err: err, Elapsed: time.Since(start)}
	if err != nil {
		event.Status = Failed
	}
	return event
}
