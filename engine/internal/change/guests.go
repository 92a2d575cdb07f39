package change

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// planGuests says which steps wait for a guest, which take one down, and which need not wait for one.
func planGuests(s *Set, report *diag.Report) {
	for _, st := range s.Steps {
		o := st.Object
		if o.Kind.Guest != nil && o.Intent != nil {
			s.planWait(st, report)
		}
		st.Work.Eager = isEager(s.Bindings.Schema, st)
	}
}

func runs(o *Object) bool {
	return !o.IsNew() && o.Live.Values[o.Kind.Guest.Power] == o.Kind.Guest.Running
}

// WillRun reports whether a guest runs once the plan has.
func (o *Object) WillRun() bool {
	guest := o.Kind.Guest
	if o.Values().Bool(guest.Template) {
		return false
	}
	if power := o.Values()[guest.Power]; power != nil {
		return power == guest.Running
	}
	return unstatedGoal(o.Object)[guest.Power] == guest.Running
}

func (s *Set) planWait(st *Step, report *diag.Report) {
	o, guest := st.Object, st.Object.Kind.Guest
	creates := st == o.Create || st == o.Update && o.IsInterrupted()
	wait := &plan.Wait{For: o.Doc.WaitFor}
	if st == o.Create && o.Predecessor != nil {
		old := s.Of(o.Predecessor)
		if wait.Returns = runs(old); wait.Returns && old.goesDown {
			outage := &plan.Outage{VMs: 1}
			st.Work.Outage, old.Retire.Work.Outage = outage, outage
		}
	}
	switch {
	case !o.WillRun():
		if creates && wait.For != (spec.WaitFor{}) && !o.Doc.Spec.Has(guest.Power) {
			report.Warn(o, "waitFor", "it will not be started, so there is nothing to wait for: state %s: %s", guest.Power, guest.Running)
		}
		return
	case runs(o) && plan.Costs(&st.Operation, spec.Restart):
		wait.Returns, st.Work.Outage = true, &plan.Outage{VMs: 1}
	case creates && guest.SetsUp != nil && guest.SetsUp(o.Doc.Spec), wait.Returns:
	case wait.For == (spec.WaitFor{}), !creates && (st != o.Update || runs(o)):
		return
	}
	st.Work.Wait, st.WaitFor = wait, wait.For.String()
}

// isEager reports whether a step needs only the objects that it waits for, and not their guests. A guest may well need
// its volume or its floating IP in order to be seen to come up. A replaced object keeps its links until its successor is ready.
func isEager(schema *spec.Schema, st *Step) bool {
	if st.Action == plan.Link {
		return st.Object.Predecessor == nil && st.GroupObject.Predecessor == nil
	}
	return (st.Action == plan.Create || st.Action == plan.Update) && slices.ContainsFunc(schema.Kinds, func(kind *spec.Kind) bool {
		return kind.Guest != nil && slices.Contains(kind.Guest.ReachedThrough, st.Kind)
	})
}

// noteFollowers lists, with each retirement, the weak references that are to move to the successor, as a floating IP's does.
func noteFollowers(s *Set) {
	for _, o := range s.Declared {
		if o.IsNew() || o.Update == nil {
			continue
		}
		values.EachReference(o.Kind, o.Live.Values, func(top, field *spec.Field, ref spec.Ref) {
			if old := s.At(ref); old.Retire != nil && field == top && top.Has(spec.Weak) && o.Changes(top.Name) {
				retirement := old.Retire.Work.Task.(*plan.UpdateTask).Retires
				retirement.Followers = append(retirement.Followers, plan.Follower{Object: o.Ref, Field: top.Name})
			}
		})
	}
}

// planKept stops each replaced guest that stays, once its successor is ready and all that used it has moved on.
func planKept(s *Set, report *diag.Report) {
	stops := map[spec.Ref]*Step{}
	for _, old := range s.Existing {
		guest := old.Kind.Guest
		if old.Retire == nil || old.IsDeleted() || guest == nil {
			continue
		}
		retired := old.Retire.marking().Marker.Owing(old.Kind, nil)
		y := newYielding(old)
		if old.Values()[guest.Power] == guest.Running {
			y.set(old, guest.Power, guest.Stopped)
		} else if !old.Retire.marking().Marker.Owes() {
			continue
		}
		st, result := s.newUpdate(old, y.goal, &diag.Report{})
		if why := s.whyNotStopped(old, result); why != "" {
			report.Refuse(old, "", "--keep-replaced cannot stop the old one (id %s): %s", old.Ref.ID, why)
		}
		st.Reason, st.Work.Task.(*plan.UpdateTask).Marker = "replaced, and kept as a stopped orphan", &retired
		st.waitFor(s.Of(old.Successor).Create, Needed)
		stops[old.Ref] = s.keep(st)
	}
	if len(stops) == 0 {
		return
	}
	for _, user := range s.Existing {
		values.EachReference(user.Kind, user.Live.Values, func(_, _ *spec.Field, ref spec.Ref) {
			stops[ref].waitFor(user.Update, Preferred)
			stops[ref].waitFor(user.Delete, Preferred)
		})
	}
}

// whyNotStopped returns what the platform would say against that update of a replaced guest, or "".
func (s *Set) whyNotStopped(old *Object, stop *diff.Result) string {
	if len(stop.Problems) > 0 {
		return stop.Problems[0].Message
	}
	if refusals := s.checkExtra(old, old.Live.Values, stop); len(refusals) > 0 {
		return wordsOf(refusals[0])
	}
	return ""
}

// keepReplaced takes the replaced objects out of the deletions.
func (d Deletions) keepReplaced() {
	maps.DeleteFunc(d, func(o *bind.Object, _ Deletion) bool { return o.Successor != nil })
}
