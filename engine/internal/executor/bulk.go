package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/spec"
)

// A link reads its whole group before and after, so filling a group one member at a time costs the square of its size.
// Where a plan has many such links, those that are ready share one call, and the reads around it.

const (
	// fewestInBulk is how many links a plan must have for one group. Fewer gain little, and would only start later.
	fewestInBulk = 10
	// mostInBulk bounds how long a call keeps an interrupt waiting.
	mostInBulk = 500
)

// bulkKey is equal for links that can share a call.
type bulkKey struct {
	group  siteRef
	field  string
	action plan.Action
	from   spec.Ref // the group that the members move out of
}

// plainLink returns the link of an operation that does nothing else, and whose field is spec.InBulk.
func plainLink(op *plan.Operation) (link relation.Link, origin *relation.Link, ok bool) {
	work := plan.WorkOf(op)
	switch task := work.Task.(type) {
	case *plan.LinkTask:
		link, origin, ok = task.Link, task.MovesFrom, task.With == spec.Ref{}
	case *plan.UnlinkTask:
		link, ok = task.Link, !task.NoCall && task.Marker == nil
	}
	return link, origin, ok && link.Field.Has(spec.InBulk) && work.Wait == nil && work.Outage == nil && !plan.Costs(op, spec.Restart)
}

// bulkQueue holds those links of one key that can start.
type bulkQueue struct{ ready []int }

// bulkQueues returns the queue of each operation that has one, by its place in the plan.
func bulkQueues(operations []plan.Operation) map[int]*bulkQueue {
	places := map[bulkKey][]int{}
	for i := range operations {
		op := &operations[i]
		if link, origin, ok := plainLink(op); ok {
			key := bulkKey{group: siteRef{op.Site, link.Group}, field: link.Field.Name, action: op.Action}
			if origin != nil {
				key.from = origin.Group
			}
			places[key] = append(places[key], i)
		}
	}
	queues := map[int]*bulkQueue{}
	for _, alike := range places {
		if len(alike) < fewestInBulk {
			continue
		}
		queue := &bulkQueue{}
		for _, i := range alike {
			queues[i] = queue
		}
	}
	return queues
}

// takeBulk takes the links of one group that can start now.
func (s *scheduler) takeBulk() (batch []*plan.Operation) {
	for place, queue := range s.readyBulk {
		queue.ready = slices.DeleteFunc(queue.ready, func(i int) bool {
			op := &s.operations[i]
			if len(batch) == mostInBulk || s.isLocked(op) {
				return false
			}
			batch = append(batch, op)
			return true
		})
		if len(queue.ready) == 0 {
			s.readyBulk = slices.Delete(s.readyBulk, place, place+1)
		}
		if batch != nil {
			break
		}
	}
	return batch
}

// bulkJob is the job of a batch's first link, with the links of all.
type bulkJob struct {
	*job
	links, origins []relation.Link
	before         *backends.Object // the group
}

func newBulkJob(first *job, batch []*plan.Operation) *bulkJob {
	j := &bulkJob{job: first}
	for _, op := range batch {
		link, origin, _ := plainLink(op)
		j.links = append(j.links, j.resolveLink(link))
		if origin != nil {
			j.origins = append(j.origins, j.resolveLink(*origin))
		}
	}
	return j
}

// writeAll makes or removes all the links, with the checks that each would get alone.
func (j *bulkJob) writeAll(ctx context.Context) (err error) {
	group, call := j.links[0].Group, backends.Call{Action: backends.Link, Field: j.links[0].Field.Name}
	if j.op.Action == plan.Unlink {
		call.Action = backends.Unlink
	}
	if j.before, err = j.read(ctx, group); err != nil {
		return err
	}
	if j.origins != nil {
		if call.From = j.origins[0].Group; j.anyHasLeft(ctx) {
			return errors.New("a member is not where the plan saw it")
		}
	}
	_, err = j.ensure(ctx, group, j.before, write{
		lacks: func(object *backends.Object) string {
			if len(j.missing(object)) == 0 {
				return ""
			}
			return fmt.Sprintf("%s of %s %s is not as declared", call.Field, group.Kind, group.ID)
		},
		call: func(object *backends.Object, _ bool) (backends.Call, error) {
			if object == nil {
				return call, changedSincePlan("%s %s has gone", group.Kind, group.ID)
			}
			members := j.missing(object)
			call.Live, call.Other, call.More = *object, members[0], members[1:]
			return call, checkWritable(object)
		},
	})
	return err
}

// anyHasLeft reports whether a member that is still to move cannot be seen in the group that the plan has it leave.
func (j *bulkJob) anyHasLeft(ctx context.Context) bool {
	origin, err := j.read(ctx, j.origins[0].Group)
	there := j.membersOf(origin)
	return err != nil || slices.ContainsFunc(j.missing(j.before), func(member spec.Ref) bool { return !there[member] })
}

// missing lists the members that a group has yet to gain or lose.
func (j *bulkJob) missing(group *backends.Object) (members []spec.Ref) {
	held := j.membersOf(group)
	for _, link := range j.links {
		if held[link.Member] != (j.op.Action == plan.Link) {
			members = append(members, link.Member)
		}
	}
	return members
}

func (j *bulkJob) membersOf(group *backends.Object) map[spec.Ref]bool {
	held := map[spec.Ref]bool{}
	if group != nil {
		for _, member := range relation.Linked(group.Values, j.links[0].Field.Name) {
			held[member] = true
		}
	}
	return held
}

// leftOver says, after writeAll has failed, which links are still to do. Its error is a failure that is new in the group.
func (j *bulkJob) leftOver(ctx context.Context) ([]bool, error) {
	group, err := j.read(ctx, j.links[0].Group)
	if failure := failureOf(group); j.before != nil && failure != "" && failure != j.before.Failure {
		return nil, errors.New(failure)
	}
	held, left := j.membersOf(group), make([]bool, len(j.links))
	for i, link := range j.links {
		left[i] = err != nil || held[link.Member] != (j.op.Action == plan.Link)
	}
	return left, nil
}
