package executor

import (
	"context"
	"fmt"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// link makes or removes a link, unless that has happened already.
func (j *job) link(ctx context.Context) error {
	if j.work.NoCall {
		return nil
	}
	link, wanted := j.resolveLink(j.work.Link), j.op.Action == plan.Link
	writer, err := j.read(ctx, link.Writer)
	if err != nil {
		return err
	}
	call := backends.Call{Action: backends.Unlink, Field: link.Field.Name, Other: link.Other, Restart: plan.Costs(j.op, spec.Restart)}
	if wanted {
		call.Action = backends.Link
		if j.work.MovesFrom != nil {
			call.From = j.resolve(j.work.MovesFrom.Group())
		}
		if !holds(writer, link) {
			if err := j.checkOrigin(ctx); err != nil {
				return err
			}
		}
	}
	_, err = j.reach(ctx, link.Writer, writer, aim{
		lacks: func(object *backends.Object) string {
			if holds(object, link) == wanted {
				return ""
			}
			return fmt.Sprintf("%s of %s %s is not as declared", link.Field.Name, link.Writer.Kind, link.Writer.ID)
		},
		call: func(object *backends.Object, _ bool) (backends.Call, error) {
			if object == nil {
				return call, changedSincePlan("%s %s has gone", link.Writer.Kind, link.Writer.ID)
			}
			call.Live = *object
			return call, checkWritable(object)
		},
	})
	if err != nil || j.work.Mark == nil {
		return err
	}
	member, err := j.read(ctx, j.subject)
	if err == nil {
		_, err = j.writeMarker(ctx, member, j.marker())
	}
	return err
}

// checkOrigin keeps a move from taking a member out of a group that the plan did not name.
func (j *job) checkOrigin(ctx context.Context) error {
	if j.work.MovesFrom == nil {
		return nil
	}
	origin := j.resolveLink(*j.work.MovesFrom)
	writer, err := j.read(ctx, origin.Writer)
	if err == nil && !holds(writer, origin) {
		return changedSincePlan("it has left %s %s", origin.Group().Kind, origin.Group().ID)
	}
	return err
}

func (j *job) resolveLink(link live.Link) live.Link {
	link.Writer, link.Other = j.resolve(link.Writer), j.resolve(link.Other)
	return link
}

func holds(writer *backends.Object, link live.Link) bool {
	return writer != nil && slices.Contains(live.Linked(writer.Values, link.Field.Name), link.Other)
}
