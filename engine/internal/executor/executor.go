// Package executor carries out a plan: in parallel where its graph allows, reading each object before and after.
package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/plan"
)

const (
	defaultParallelism = 10
	defaultTimeout     = 30 * time.Minute
	defaultPatience    = 5 * time.Second
)

// Options control a run. The zero value has sensible defaults and consents to nothing.
type Options struct {
	Consent     plan.Consent
	Parallelism int           // operations at once; 10
	Timeout     time.Duration // for each operation; 30 minutes
	Patience    time.Duration // how long a write may take to show in a read; 5 seconds
	// Stop, once closed, lets running operations end and starts no more. Cancelling the context aborts them too.
	Stop <-chan struct{}
	// OnEvent is told, from one goroutine, when each operation starts and how it ends.
	OnEvent func(Event)
	// OnWait is told, from the same goroutine, of each look at a guest that is not ready.
	OnWait func(Waiting)
	// Probe is needed by a plan that waits for a port. The engine itself dials nothing.
	Probe Probe
}

// Waiting says what a running operation is waiting for.
type Waiting struct {
	Operation *plan.Operation
	What      string // follows "waiting for": "an address: tools are running, no address"
	Elapsed   time.Duration
}

// Status is how far an operation has come.
type Status string

// The statuses.
const (
	Started Status = "started"
	Done    Status = "done"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Event is a change in an operation's status.
type Event struct {
	Operation *plan.Operation
	Status    Status
	LiveID    string // for a create, the new object's
	Err       error  // why it failed, or was not tried
	Elapsed   time.Duration
}

// Report holds the last event of each operation, in the plan's order.
type Report []Event

// ErrInterrupted says that Options.Stop ended a run early.
var ErrInterrupted = errors.New("interrupted")

// Run checks every guard, then carries out the plan. The report is nil only if a guard refused it.
func Run(ctx context.Context, p *plan.Plan, conns map[string]backends.Conn, options Options) (Report, error) {
	for i := range p.Operations {
		if err := checkRunnable(&p.Operations[i], i, conns, options); err != nil {
			return nil, fmt.Errorf("cannot %s: %w", &p.Operations[i], err)
		}
	}
	if err := p.Check(options.Consent); err != nil {
		return nil, err
	}
	options.Parallelism = cmp.Or(max(options.Parallelism, 0), defaultParallelism)
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	options.Patience = cmp.Or(options.Patience, defaultPatience)
	ctx, cancel := context.WithCancel(ctx) // ends a look at guests that nobody waits for any more
	defer cancel()
	w := worker{run: &run{operations: p.Operations, conns: conns, ctx: ctx}, options: options}
	s := newScheduler(p, options)
	s.abandon = func(op *plan.Operation, why error) error { return w.job(op).abandon(why) }
	report := s.run(ctx, w.carryOut)
	return report, report.err()
}

func checkRunnable(op *plan.Operation, place int, conns map[string]backends.Conn, options Options) error {
	work := plan.WorkOf(op)
	_, readsGuests := conns[op.Site].(backends.GuestReader)
	switch {
	case work == nil || op.ID != place+1 || conns[op.Site] == nil:
		return errors.New("only a plan that was just made for these sites can be applied")
	case work.Schema.Kind(op.Kind).Guest != nil && !readsGuests:
		return errors.New("it has a guest, and the connection reads no guest's status")
	case work.Wait != nil && work.Wait.For.Port != 0 && options.Probe == nil:
		return errors.New("it waits for a port, and the options have no Probe")
	}
	return nil
}

func (r Report) err() error {
	all := &multierror.Error{ErrorFormat: plan.OnePerLine}
	interrupted := false
	for _, event := range r {
		if event.Status == Failed {
			all = multierror.Append(all, fmt.Errorf("%s: %w", event.Operation, event.Err))
		}
		interrupted = interrupted || event.Status == Skipped && errors.Is(event.Err, ErrInterrupted)
	}
	if interrupted {
		all = multierror.Append(all, ErrInterrupted)
	}
	return all.ErrorOrNil()
}
