package executor

import (
	"context"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
)

// approvedWrite is an update to a goal. A rotated secret cannot be read back, so it is sent until a call with it is accepted.
func (j *job) approvedWrite(goal diff.Goal, task *plan.UpdateTask) write {
	return write{
		lacks: func(current *backends.Object) string { return j.unmet(goal)(current) },
		call: func(current *backends.Object, again bool) (backends.Call, error) {
			return j.approvedCall(goal, task)(current, again)
		},
		accepted: func() { goal.Rotated = nil },
	}
}

// writeVersions comes after the secrets themselves, so that the next run writes them again if this one dies in between.
func (j *job) writeVersions(ctx context.Context, versions marker.Hashes) error {
	if versions == "" {
		return nil
	}
	current, err := j.read(ctx, j.subject)
	if err != nil {
		return err
	}
	_, err = j.ensure(ctx, j.subject, current, write{
		lacks: func(object *backends.Object) string {
			if object == nil || object.Versions != string(versions) {
				return "the versions of its secrets are not as written"
			}
			return ""
		},
		call: func(object *backends.Object, _ bool) (backends.Call, error) {
			if object == nil {
				return backends.Call{}, changedSincePlan("the object has gone")
			}
			return backends.Call{Action: backends.Mark, Live: *object, Versions: string(versions)}, nil
		},
	})
	return err
}
