package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/engine/internal/retry"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// delete removes an object, once a fresh read shows that nothing goes with it that the plan did not list.
func (j *job) delete(ctx context.Context, task *plan.DeleteTask) error {
	leaving := refSet(task.Leaving)
	var current *backends.Object
	// What has just left may still be listed for a moment; anything else is reason to stop at once.
	_, err := retry.Poll(ctx, j.options.Patience, func() (bool, error) {
		var err error
		current, err = j.read(ctx, j.subject)
		contents := j.contents(current, task)
		return len(contents) == 0 || slices.ContainsFunc(contents, func(ref spec.Ref) bool { return !leaving[bare(ref)] }), err
	})
	if err != nil {
		return err
	}
	_, err = j.ensure(ctx, j.subject, current, deleteWrite(func(object *backends.Object) error { return j.checkDeletable(object, task, leaving) }))
	return err
}

func deleteWrite(check func(*backends.Object) error) write {
	return write{
		lacks: func(object *backends.Object) string {
			if object != nil {
				return "the object is still there"
			}
			return ""
		},
		call: func(object *backends.Object, _ bool) (backends.Call, error) {
			return backends.Call{Action: backends.Delete, Live: *object}, check(object)
		},
	}
}

// checkEmpty refuses to delete what the platform protects, and what holds or is used by another object.
func (j *job) checkEmpty(current *backends.Object, task *plan.DeleteTask) error {
	if current.Undeletable != "" {
		return errors.New(current.Undeletable)
	}
	var held []string
	for _, ref := range j.contents(current, task) {
		held = append(held, fmt.Sprintf("%s/%s (id %s)", ref.Kind, ref.Name, ref.ID))
	}
	if len(held) > 0 {
		return fmt.Errorf("it holds or is used by %s, so it was not deleted: plan again", values.Enumerate(held))
	}
	return nil
}

func (j *job) checkDeletable(current *backends.Object, task *plan.DeleteTask, leaving map[spec.Ref]bool) error {
	if err := cmp.Or(j.checkIdentity(current), j.checkEmpty(current, task)); err != nil {
		return err
	}
	kind := j.work.Schema.Kind(current.Kind)
	for i := range kind.Fields {
		if field := &kind.Fields[i]; field.Has(spec.Members) && field.Mirror == "" {
			for _, member := range relation.Linked(current.Values, field.Name) {
				if !leaving[member] {
					return changedSincePlan("%s %s has joined it", member.Kind, member.ID)
				}
			}
		}
	}
	listed := slices.Clone(j.op.Losses) // each line covers one loss: snapshots may share a name
	for _, loss := range current.Losses {
		i := slices.IndexFunc(listed, func(line string) bool { return covers(line, loss) })
		if i < 0 {
			i = slices.IndexFunc(listed, func(line string) bool { return j.coversRenamed(line, loss) })
		}
		if i < 0 {
			return changedSincePlan("it has gained %s", loss)
		}
		listed = slices.Delete(listed, i, i+1)
	}
	return nil
}

func covers(line, loss string) bool { return line == loss || strings.HasPrefix(line, loss+"; ") }

// coversRenamed allows for a name in the line that this plan changes, such as that of a disk's datastore.
func (j *job) coversRenamed(line, loss string) bool {
	first := map[siteRef]string{} // an object may pass through a temporary name
	for i := range j.run.operations {
		op := &j.run.operations[i]
		for _, change := range op.Changes {
			if op.Action != plan.Update || op.Site != j.op.Site || change.Field != spec.NameField {
				continue
			}
			object := siteRef{op.Site, spec.Ref{Kind: op.Kind, ID: op.LiveID}}
			first[object] = cmp.Or(first[object], fmt.Sprint(change.Before))
			for at := range line {
				if rest, found := strings.CutPrefix(line[at:], first[object]); found && covers(line[:at]+fmt.Sprint(change.After)+rest, loss) {
					return true
				}
			}
		}
	}
	return false
}

func (j *job) contents(current *backends.Object, task *plan.DeleteTask) []spec.Ref {
	if current == nil {
		return nil
	}
	harmless := refSet(task.MayRemain)
	harmless[j.subject] = true
	return slices.DeleteFunc(slices.Clone(current.Contents), func(ref spec.Ref) bool { return harmless[bare(ref)] })
}

func bare(ref spec.Ref) spec.Ref { return spec.Ref{Kind: ref.Kind, ID: ref.ID} }

func refSet(refs []spec.Ref) map[spec.Ref]bool {
	set := make(map[spec.Ref]bool, len(refs))
	for _, ref := range refs {
		set[ref] = true
	}
	return set
}
