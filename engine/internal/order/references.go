package order

import (
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// targetsFirst has an object exist, and be set up, before anything comes to refer to it: a cluster is made and gets
// its hosts, and then a VM is made in it. On the way down, the cluster keeps its hosts until its VMs have gone.
func targetsFirst(set *change.Set) (e edges) {
	for _, st := range set.Steps {
		switch task := st.Work.Task.(type) {
		case *plan.CreateTask:
			e.awaitTargets(set, st, task.Values)
		case *plan.UpdateTask:
			e.awaitTargets(set, st, task.Givers)
			e.awaitTargets(set, st, changedValues(st.Object, task))
			e.awaitNewParts(set, st)
			e.awaitMovingAncestors(set, st)
		case *plan.DeleteTask:
			e.precedeUnlinksOfTargets(set, st)
		}
	}
	return e
}

func changedValues(o *change.Object, task *plan.UpdateTask) spec.Values {
	if o.Diff == nil {
		return task.Goal.Values
	}
	changed := spec.Values{}
	for name, value := range task.Goal.Values {
		if o.Changes(name) {
			changed[name] = value
		}
	}
	return changed
}

func (e *edges) awaitTargets(set *change.Set, st *change.Step, record spec.Values) {
	for i := range st.Object.Kind.Fields {
		top := &st.Object.Kind.Fields[i]
		values.EachRef(top, record[top.Name], func(_ *spec.Field, ref spec.Ref) {
			target := set.At(ref)
			if target == st.Object {
				return
			}
			if target.IsNew() {
				e.add(st, target.Ready(), change.Needed)
			} else {
				e.add(st, target.Ready(), change.Preferred)
			}
			if !top.IsLink() && !top.Has(spec.Deferrable) {
				e.awaitSetUp(st, target)
			} else if top.Has(spec.InOrder) {
				e.add(st, target.Update, change.Preferred) // a volume cannot grow while a new server takes it
			}
		})
	}
}

// awaitNewParts prefers an object to have the parts that an update was checked against, as a floating IP's is against its
// port's new address. Other changes are not awaited: a host that enters maintenance may itself wait for a VM to stop.
func (e *edges) awaitNewParts(set *change.Set, st *change.Step) {
	if st.Object.Diff == nil {
		return
	}
	values.EachReference(st.Object.Kind, st.Object.Values(), func(top, field *spec.Field, ref spec.Ref) {
		target := set.At(ref)
		gains := func(fact string) bool {
			return slices.ContainsFunc(target.Diff.Parts[fact], func(part backends.PartChange) bool { return part.Before == nil })
		}
		if field == top && !top.IsLink() && target.Diff != nil && slices.ContainsFunc(field.Facts, gains) {
			e.add(st, target.Update, change.Preferred)
		}
	})
}

// awaitSetUp prefers an object's changes and new links to be done.
func (e *edges) awaitSetUp(st *change.Step, target *change.Object) {
	e.add(st, target.Update, change.Preferred)
	for link := range target.LinkStepsBesides(st.Object.Kind) {
		// An object that is still being made is also set up by leaving the default group.
		setsUp := link.Action == plan.Link || link.Object == target && (target.IsNew() || target.IsInterrupted())
		// A link that waits for the guest cannot come before the floating IP through which that is reached.
		afterGuest := st.Work.Eager && !link.Work.Eager && target.Create != nil && target.Create.Work.Wait != nil
		if setsUp && !afterGuest && link.Object != st.Object && link.GroupObject != st.Object {
			e.add(st, link, change.Preferred)
		}
	}
}

// awaitMovingAncestors moves a tree from the top down, so that no parent passes under its own child.
func (e *edges) awaitMovingAncestors(set *change.Set, st *change.Step) {
	if o := st.Object; o.Changes(o.Kind.Parent) {
		for _, above := range o.Intent.Ancestors {
			if ancestor := set.Of(above); ancestor.Changes(ancestor.Kind.Parent) {
				e.add(st, ancestor.Update, change.Needed)
			}
		}
	}
}

func (e *edges) precedeUnlinksOfTargets(set *change.Set, st *change.Step) {
	o := st.Object
	values.EachReference(o.Kind, o.Live.Values, func(_, _ *spec.Field, ref spec.Ref) {
		if target := set.At(ref); target.IsDeleted() && target != o {
			for link := range target.LinkStepsBesides(o.Kind) {
				if link.Action == plan.Unlink && link.Object != o && link.GroupObject != o {
					e.add(link, st, change.Preferred)
				}
			}
		}
	})
}
