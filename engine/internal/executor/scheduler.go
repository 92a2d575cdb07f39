package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// siteRef is an object of one site.
type siteRef struct {
	site string
	ref  spec.Ref
}

// scheduler decides what may start. Only run's goroutine touches it.
type scheduler struct {
	options    Options
	operations []plan.Operation
	report     Report
	waiting    []int // dependencies that are not done yet
	dependants [][]int
	// ready holds what can start, in the plan's order. Deletes have a queue of their own, since they come last,
	// and so have restarts and replacements, since they take turns.
	ready, readyDeletes, readyOutages []int
	// Links that can share a call wait in a queue for each group, until all else that is ready has started.
	bulk      map[int]*bulkQueue
	readyBulk []*bulkQueue
	locked    map[siteRef]bool
	outages   outages
	// written holds the running operations that only wait for their guest. They have no lock, and do not count as parallel work.
	written map[*plan.Operation]bool
	// abandon puts back the object that an operation retired, when its successor's create is never tried.
	abandon func(create *plan.Operation, why error) error

	running, runningOthers int // batches, and operations other than deletes
	unfinishedOthers       int // operations other than deletes
	failed                 bool
}

func newScheduler(p *plan.Plan, options Options) *scheduler {
	count := len(p.Operations)
	s := &scheduler{options: options, operations: p.Operations, report: make(Report, count),
		waiting: make([]int, count), dependants: make([][]int, count), locked: map[siteRef]bool{}, bulk: bulkQueues(p.Operations),
		written: map[*plan.Operation]bool{}, outages: outages{most: max(p.MaxUnavailable, 1), begun: map[*plan.Outage]int{}}}
	for i := range s.operations {
		op := &s.operations[i]
		s.waiting[i] = len(op.DependsOn)
		for _, id := range op.DependsOn {
			s.dependants[id-1] = append(s.dependants[id-1], i)
		}
		if op.Action != plan.Delete {
			s.unfinishedOthers++
		}
		if len(op.DependsOn) == 0 {
			s.enqueue(i)
		}
	}
	return s
}

// run starts each batch in a goroutine, through carryOut. A batch is one operation, or links that share a call.
// carryOut calls onWait after each look at a guest that is not ready.
func (s *scheduler) run(ctx context.Context, carryOut func(batch []*plan.Operation, onWait waitReport) []Event) Report {
	ended, waits := make(chan []Event), make(chan wait)
	for {
		for s.running-len(s.written) < s.options.Parallelism && !s.stopped(ctx) {
			batch := s.next()
			if batch == nil {
				break
			}
			s.running++
			for _, op := range batch {
				s.begin(op)
			}
			go func() {
				ended <- carryOut(batch, func(what string, waited time.Duration, written bool) {
					waits <- wait{Waiting{batch[0], what, waited}, written}
				})
			}()
		}
		if s.running == 0 {
			s.skipTheRest(ctx)
			return s.report
		}
		select {
		case events := <-ended:
			s.running--
			for _, event := range events {
				s.end(event)
			}
		case waiting := <-waits:
			s.noteWaiting(waiting)
		}
	}
}

func (s *scheduler) stopped(ctx context.Context) bool { return stopped(ctx, s.options.Stop) }

func stopped(ctx context.Context, stop <-chan struct{}) bool {
	select {
	case <-stop:
		return true
	default:
		return ctx.Err() != nil
	}
}

// next takes the first batch that can start. A delete waits until nothing else can be done, and never follows a failure.
func (s *scheduler) next() []*plan.Operation {
	if batch := s.take(&s.readyOutages, s.outages.allow); batch != nil {
		return batch
	}
	if len(s.ready) > 0 {
		return s.take(&s.ready, func(*plan.Work) bool { return true })
	}
	if len(s.readyBulk) > 0 {
		return s.takeBulk()
	}
	if s.failed || s.runningOthers > 0 {
		return nil
	}
	return s.take(&s.readyDeletes, func(work *plan.Work) bool { return work.Early || s.unfinishedOthers == 0 })
}

func (s *scheduler) take(queue *[]int, allowed func(*plan.Work) bool) []*plan.Operation {
	for place, i := range *queue {
		op := &s.operations[i]
		if allowed(plan.WorkOf(op)) && !s.isLocked(op) {
			copy((*queue)[1:], (*queue)[:place]) // the head is short, the tail may be long
			*queue = (*queue)[1:]
			return []*plan.Operation{op}
		}
	}
	return nil
}

func (s *scheduler) isLocked(op *plan.Operation) bool {
	return slices.ContainsFunc(plan.WorkOf(op).Locks, func(ref spec.Ref) bool { return s.locked[siteRef{op.Site, ref}] })
}

func (s *scheduler) enqueue(i int) {
	queue := &s.ready
	if bulk := s.bulk[i]; bulk != nil {
		if queue = &bulk.ready; len(bulk.ready) == 0 {
			s.readyBulk = append(s.readyBulk, bulk)
		}
	} else if s.operations[i].Action == plan.Delete {
		queue = &s.readyDeletes
	} else if plan.WorkOf(&s.operations[i]).Outage != nil {
		queue = &s.readyOutages
	}
	place, _ := slices.BinarySearch(*queue, i)
	*queue = slices.Insert(*queue, place, i)
}

func (s *scheduler) begin(op *plan.Operation) {
	s.hold(op, true)
	s.outages.begin(plan.WorkOf(op))
	if op.Action != plan.Delete {
		s.runningOthers++
	}
	s.record(Event{Operation: op, Status: Started, LiveID: op.LiveID})
}

type wait struct {
	Waiting
	written bool
}

// noteWaiting lets other work go on while an operation waits for its guest.
func (s *scheduler) noteWaiting(waiting wait) {
	if op := waiting.Operation; waiting.written && !s.written[op] {
		s.written[op] = true
		s.hold(op, false)
		s.release(op, func(dependant *plan.Work) bool { return dependant.Eager })
	}
	if s.options.OnWait != nil {
		s.options.OnWait(waiting.Waiting)
	}
}

func (s *scheduler) end(event Event) {
	op := event.Operation
	waited := s.written[op]
	if delete(s.written, op); !waited {
		s.hold(op, false)
	}
	if op.Action != plan.Delete {
		s.runningOthers--
		s.unfinishedOthers--
	}
	s.outages.end(event)
	s.record(event)
	if event.Status != Done {
		s.failed = true
		return
	}
	s.release(op, func(dependant *plan.Work) bool { return !waited || !dependant.Eager })
}

// release tells some of an operation's dependants that they need not wait for it any longer.
func (s *scheduler) release(op *plan.Operation, chosen func(*plan.Work) bool) {
	for _, i := range s.dependants[op.ID-1] {
		if !chosen(plan.WorkOf(&s.operations[i])) {
			continue
		}
		if s.waiting[i]--; s.waiting[i] == 0 {
			s.enqueue(i)
		}
	}
}

func (s *scheduler) hold(op *plan.Operation, held bool) {
	for _, ref := range plan.WorkOf(op).Locks {
		s.locked[siteRef{op.Site, ref}] = held
	}
}

func (s *scheduler) record(event Event) {
	s.report[event.Operation.ID-1] = event
	if s.options.OnEvent != nil {
		s.options.OnEvent(event)
	}
}

func (s *scheduler) skipTheRest(ctx context.Context) {
	for i := range s.operations {
		op := &s.operations[i]
		if s.report[i].Status != "" {
			continue
		}
		event := Event{Operation: op, Status: Skipped, LiveID: op.LiveID, Err: s.whyNotTried(ctx, op)}
		if s.hasRetiredFor(op) {
			event.Status, event.Err = Failed, s.abandon(op, event.Err)
		}
		s.record(event)
	}
}

// hasRetiredFor reports whether an operation is a create that an old object has already made way for.
func (s *scheduler) hasRetiredFor(op *plan.Operation) bool {
	create, creates := plan.WorkOf(op).Task.(*plan.CreateTask)
	return creates && create.Replaces != nil && slices.ContainsFunc(op.DependsOn, func(id int) bool {
		update, updates := plan.WorkOf(&s.operations[id-1]).Task.(*plan.UpdateTask)
		return updates && update.Retires == create.Replaces && s.report[id-1].Status == Done
	})
}

func (s *scheduler) whyNotTried(ctx context.Context, op *plan.Operation) error {
	for _, id := range op.DependsOn {
		if dependency := s.report[id-1]; dependency.Status != Done && !errors.Is(dependency.Err, ErrInterrupted) {
			return fmt.Errorf("it waits for %s", dependency.Operation)
		}
	}
	if s.stopped(ctx) {
		return ErrInterrupted
	}
	if plan.WorkOf(op).Outage != nil {
		return errors.New("no other VM goes down after one has failed to come back")
	}
	return errors.New("no delete starts after a failure")
}
