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
	// ready holds what can start, in the plan's order. Deletes have a queue of their own, since they come last.
	ready, readyDeletes []int
	locked              map[siteRef]bool
	// abandon puts back the object that an operation retired, when its successor's create is never tried.
	abandon func(create *plan.Operation, why error) error

	running, runningOthers int
	unfinishedOthers       int // operations other than deletes
	failed                 bool
}

func newScheduler(p *plan.Plan, options Options) *scheduler {
	count := len(p.Operations)
	s := &scheduler{options: options, operations: p.Operations, report: make(Report, count),
		waiting: make([]int, count), dependants: make([][]int, count), locked: map[siteRef]bool{}}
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

func (s *scheduler) run(ctx context.Context, carryOut func(*plan.Operation) (string, error)) Report {
	ended := make(chan Event)
	for {
		for s.running < s.options.Parallelism && !s.stopped(ctx) {
			op := s.next()
			if op == nil {
				break
			}
			s.begin(op)
			go func() {
				start := time.Now()
				id, err := carryOut(op)
				event := Event{Operation: op, Status: Done, LiveID: id, Err: err, Elapsed: time.Since(start)}
				if err != nil {
					event.Status = Failed
				}
				ended <- event
			}()
		}
		if s.running == 0 {
			s.skipTheRest(ctx)
			return s.report
		}
		s.end(<-ended)
	}
}

func (s *scheduler) stopped(ctx context.Context) bool {
	select {
	case <-s.options.Stop:
		return true
	default:
		return ctx.Err() != nil
	}
}

// next takes the first operation that can start. A delete waits until nothing else can be done, and never follows a failure.
func (s *scheduler) next() *plan.Operation {
	if op := s.take(&s.ready, func(*plan.Work) bool { return true }); op != nil {
		return op
	}
	if s.failed || s.runningOthers > 0 || len(s.ready) > 0 {
		return nil
	}
	return s.take(&s.readyDeletes, func(work *plan.Work) bool { return work.Early || s.unfinishedOthers == 0 })
}

func (s *scheduler) take(queue *[]int, allowed func(*plan.Work) bool) *plan.Operation {
	for place, i := range *queue {
		op := &s.operations[i]
		work := plan.WorkOf(op)
		if allowed(work) && !slices.ContainsFunc(work.Locks, func(ref spec.Ref) bool { return s.locked[siteRef{op.Site, ref}] }) {
			copy((*queue)[1:], (*queue)[:place]) // the head is short, the tail may be long
			*queue = (*queue)[1:]
			return op
		}
	}
	return nil
}

func (s *scheduler) enqueue(i int) {
	queue := &s.ready
	if s.operations[i].Action == plan.Delete {
		queue = &s.readyDeletes
	}
	place, _ := slices.BinarySearch(*queue, i)
	*queue = slices.Insert(*queue, place, i)
}

func (s *scheduler) begin(op *plan.Operation) {
	s.hold(op, true)
	s.running++
	if op.Action != plan.Delete {
		s.runningOthers++
	}
	s.record(Event{Operation: op, Status: Started, LiveID: op.LiveID})
}

func (s *scheduler) end(event Event) {
	op := event.Operation
	s.hold(op, false)
	s.running--
	if op.Action != plan.Delete {
		s.runningOthers--
		s.unfinishedOthers--
	}
	s.record(event)
	if event.Status == Failed {
		s.failed = true
		return
	}
	for _, i := range s.dependants[op.ID-1] {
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
	return errors.New("no delete starts after a failure")
}
