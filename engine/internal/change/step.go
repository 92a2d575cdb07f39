package change

import (
	"reflect"

	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Step is an operation that has no place in an order yet.
type Step struct {
	plan.Operation
	Work   *plan.Work // apart, so that the plan does not keep the stages' data alive
	Index  int        // in its set's Steps
	Object *Object    // of a link or unlink, the member
	// GroupObject is the other end of a link or unlink.
	GroupObject *Object
	After       []Dependency
	// NeededBy are steps that carry this one out on their way, so that no plan may have one of them without it.
	NeededBy []*Step
}

// Dependency is a step that another waits for.
type Dependency struct {
	On       *Step
	Strength Strength
}

// Strength says what happens to a dependency that closes a circle.
type Strength int

// The strengths.
const (
	Needed    Strength = iota // the plan fails
	Preferred                 // it is given up
	ForName                   // it waits for a name, which a temporary name frees sooner
	ForClaim                  // it waits for a claim, which its holder can yield sooner
)

// newStep returns a step that is in no set.
func (s *Set) newStep(o *Object, task plan.Task) *Step {
	st := &Step{Object: o, Work: &plan.Work{Schema: s.Bindings.Schema, Subject: o.Ref, Task: task}, Operation: plan.Operation{
		Action: task.Action(), Site: o.Site, Kind: o.Ref.Kind, Name: o.Label(), LiveID: o.Ref.ID, Effect: spec.Live,
		Changes: []plan.Change{}, Source: diag.Source(o.Position("")), Unowned: !o.isOurs() && !o.IsNew() && task.Action() != plan.Adopt,
	}}
	if !o.IsNew() {
		st.Owner, st.Work.Markers = o.Live.Owner, []string{o.Live.Marker}
		if earlier := o.Ready().marking(); earlier != nil {
			st.Work.Markers = append(st.Work.Markers, earlier.Marker.WithID(o.Ref.ID).String())
		}
	}
	return st
}

func (s *Set) add(o *Object, task plan.Task) *Step { return s.keep(s.newStep(o, task)) }

func (s *Set) keep(st *Step) *Step {
	st.Index, s.Steps = len(s.Steps), append(s.Steps, st)
	return st
}

// NewRename returns an update, which is in no set, that gives an object a name of invctl's choosing.
func (s *Set) NewRename(o *Object, name string, report *diag.Report) *Step {
	st, _ := s.newUpdate(o, diff.Goal{Kind: o.Kind, Values: spec.Values{spec.NameField: name}}, report)
	return st
}

// newUpdate returns an update, which is in no set, to a goal that is not the document's.
func (s *Set) newUpdate(o *Object, goal diff.Goal, report *diag.Report) (*Step, *diff.Result) {
	st := s.newStep(o, &plan.UpdateTask{Goal: goal, Seen: o.Live.Values})
	result := diff.Compare(goal, o.Live.Values, s.Bindings.Label)
	for _, problem := range result.Problems {
		report.Refuse(o, "", "it must give up its name first: %s", problem.Message)
	}
	for i := range result.Changes {
		result.Changes[i].Reason = "" // it would cite a document
	}
	st.show(result.Changes, s.Bindings.Label)
	return st, result
}

// CanRename reports whether objects of a kind can be given another name.
func CanRename(kind *spec.Kind) bool {
	name := kind.Field(spec.NameField)
	return name != nil && !name.Has(spec.Immutable|spec.CreateOnly|spec.ReadOnly)
}

// Link returns the link that the step makes or removes, and whether it is such a step.
func (st *Step) Link() (relation.Link, bool) {
	switch task := st.Work.Task.(type) {
	case *plan.LinkTask:
		return task.Link, true
	case *plan.UnlinkTask:
		return task.Link, true
	}
	return relation.Link{}, false
}

// marking returns the marker that a step writes, or nil. The step may be nil.
func (st *Step) marking() *plan.Marking {
	if st == nil {
		return nil
	}
	var marking *plan.Marking
	switch task := st.Work.Task.(type) {
	case *plan.CreateTask:
		marking = &task.Marking
	case *plan.UpdateTask:
		marking = &task.Marking
	case *plan.MarkTask:
		marking = &task.Marking
	case *plan.UnlinkTask:
		marking = &task.Marking
	}
	if marking == nil || marking.Marker == nil {
		return nil
	}
	return marking
}

// waitFor adds a dependency. Either step may be nil, for an object that has no such operation.
func (st *Step) waitFor(other *Step, strength Strength) {
	if st != nil && other != nil && st != other {
		st.After = append(st.After, Dependency{other, strength})
	}
}

func (st *Step) show(changes []diff.Change, name values.Namer) {
	for _, change := range changes {
		before, after := change.Show(name)
		shown := plan.Change{Field: change.Path, Before: before, After: after, Reason: change.Reason}
		if shown.Reason == "" && before != nil && reflect.DeepEqual(before, after) {
			shown.Reason = namesakes(change.Show(withIDs(name)))
		}
		if change.Effect != spec.Live {
			shown.Effect = change.Effect
			st.cost(change.Effect)
		}
		st.Changes = append(st.Changes, shown)
	}
}

// namesakes explains a change such as "folder: app -> app", given both sides with their IDs. It is "" if those are alike too.
func namesakes(before, after any) string {
	if reflect.DeepEqual(before, after) {
		return ""
	}
	return "another object of the same name: " + values.Flow(before) + " -> " + values.Flow(after)
}

func withIDs(name values.Namer) values.Namer {
	return func(ref spec.Ref) string {
		if ref.ID == "" {
			return name(ref) + " (new)"
		}
		return name(ref) + " (id " + ref.ID + ")"
	}
}

// cost raises the step's effect to one that is worse.
func (st *Step) cost(effect spec.Effect) {
	if effect == spec.DataLoss || effect == spec.Restart && st.Effect == spec.Live {
		st.Effect = effect
	}
}
