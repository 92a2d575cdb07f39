package executor

import (
	"context"
	"fmt"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/spec"
)

// link makes a link, unless that has happened already.
func (j *job) link(ctx context.Context, task *plan.LinkTask) error {
	link, call := j.resolveLink(task.Link), backends.Call{Action: backends.Link, With: j.resolve(task.With)}
	writer, err := j.read(ctx, link.Writer())
	if err != nil {
		return err
	}
	if task.MovesFrom != nil && !holds(writer, link) {
		origin := j.resolveLink(*task.MovesFrom)
		if err := j.checkOrigin(ctx, origin); err != nil {
			return err
		}
		call.From = origin.Group
	}
	return j.writeLink(ctx, link, writer, call)
}

// unlink removes a link, unless that has happened already.
func (j *job) unlink(ctx context.Context, task *plan.UnlinkTask) error {
	if task.NoCall {
		return nil
	}
	link := j.resolveLink(task.Link)
	writer, err := j.read(ctx, link.Writer())
	if err != nil {
		return err
	}
	if err := j.writeLink(ctx, link, writer, backends.Call{Action: backends.Unlink}); err != nil || task.Marker == nil {
		return err
	}
	member, err := j.read(ctx, j.subject)
	if err == nil {
		_, err = j.writeMarker(ctx, member, j.marker(task.Marking))
	}
	return err
}

func (j *job) writeLink(ctx context.Context, link relation.Link, writer *backends.Object, call backends.Call) error {
	ref := link.Writer()
	call.Field, call.Other, call.Restart = link.Field.Name, link.Other(), plan.Costs(j.op, spec.Restart)
	w := write{
		lacks: func(object *backends.Object) string {
			if holds(object, link) == (call.Action == backends.Link) {
				return ""
			}
			return fmt.Sprintf("%s of %s %s is not as declared", call.Field, ref.Kind, ref.ID)
		},
		call: func(object *backends.Object, _ bool) (backends.Call, error) {
			if object == nil {
				return call, changedSincePlan("%s %s has gone", ref.Kind, ref.ID)
			}
			call.Live = *object
			return call, checkWritable(object)
		},
	}
	if owed := j.impliedByMove(link, writer, call); len(owed) > 0 && w.lacks(writer) != "" {
		return j.ensureOwing(ctx, writer, owed, w)
	}
	_, err := j.ensure(ctx, ref, writer, w)
	return err
}

// impliedByMove returns what a member's move to another group, or to none, disturbs on its way.
func (j *job) impliedByMove(link relation.Link, member *backends.Object, call backends.Call) spec.Values {
	if link.Field.Type != spec.Link || link.Writer() != j.subject || j.kind().Implied == nil || member == nil || checkWritable(member) != nil {
		return nil
	}
	want := merged(member.Values, spec.Values{call.Field: call.Other})
	if call.Action == backends.Unlink {
		want[call.Field] = nil
	}
	return j.kind().Implied(member.Values, want, call.Restart)
}

// checkOrigin keeps a move from taking a member out of a group that the plan did not name.
func (j *job) checkOrigin(ctx context.Context, origin relation.Link) error {
	writer, err := j.read(ctx, origin.Writer())
	if err == nil && !holds(writer, origin) {
		return changedSincePlan("it has left %s %s", origin.Group.Kind, origin.Group.ID)
	}
	return err
}

func (j *job) resolveLink(link relation.Link) relation.Link {
	link.Member, link.Group = j.resolve(link.Member), j.resolve(link.Group)
	return link
}

func holds(writer *backends.Object, link relation.Link) bool {
	return writer != nil && slices.Contains(relation.Linked(writer.Values, link.Field.Name), link.Other())
}
