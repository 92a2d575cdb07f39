package planner

import (
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// step is an operation with its place in the graph.
type step struct {
	plan.Operation
	work    *plan.Work
	subject *object
	group   *object // of a link or unlink
	after   []edge
	rank    int // its place among steps that no edge orders
}

// edge says that a step waits for another.
type edge struct {
	on     *step
	nature nature
}

type nature int

const (
	// needed edges cannot be given up.
	needed nature = iota
	// preferred edges are given up if they close a circle.
	preferred
	// freesName edges wait for a name, which a temporary name can free sooner.
	freesName
)

func (s *site) newStep(action plan.Action, o *object) *step {
	st := &step{subject: o, work: &plan.Work{Schema: s.schema, Subject: o.ref}, Operation: plan.Operation{
		Action: action, Site: s.live.Name, Kind: o.ref.Kind, Name: o.label(), LiveID: o.ref.ID, Effect: spec.Live,
		Changes: []plan.Change{}, Source: source(o.position("")), Unowned: !o.isOurs() && !o.isNew(),
	}}
	if !o.isNew() {
		st.Owner = o.live.Owner
		st.work.Seen, st.work.Markers = o.live.Values, []string{o.live.Marker}
		if o.ready != nil && o.ready.work.Mark != nil {
			st.work.Markers = append(st.work.Markers, o.ready.work.Mark.WithID(o.ref.ID).String())
		}
	}
	s.steps = append(s.steps, st)
	return st
}

// waitFor adds an edge. Either step may be nil, for an object that has no such operation.
func (st *step) waitFor(other *step, nature nature) {
	if st != nil && other != nil && st != other {
		st.after = append(st.after, edge{other, nature})
	}
}

func (s *site) show(st *step, changes []diff.Change) {
	for _, change := range changes {
		before, after := change.Show(s.label)
		shown := plan.Change{Field: change.Path, Before: before, After: after, Reason: change.Reason}
		if change.Effect != spec.Live {
			shown.Effect = change.Effect
			st.cost(change.Effect)
		}
		st.Changes = append(st.Changes, shown)
	}
}

func (st *step) cost(effect spec.Effect) {
	if effect == spec.DataLoss || effect == spec.Restart && st.Effect == spec.Live {
		st.Effect = effect
	}
}

// assignLocks gives each step the objects that no other may write while it runs.
func (s *site) assignLocks() {
	for _, st := range s.steps {
		ends := []*object{st.subject}
		if st.group != nil {
			ends = append(ends, st.group)
		}
		for _, end := range ends {
			st.work.Locks = append(st.work.Locks, end.ref)
			if top := s.lockHolder(end); top != end {
				st.work.Locks = append(st.work.Locks, top.ref)
			}
		}
	}
}

// lockHolder follows Kind.Lock to its top.
func (s *site) lockHolder(o *object) *object {
	for range s.schema.Kinds { // no chain is longer, unless it is a circle
		next := o
		for _, name := range o.kind.Lock {
			if ref, ok := o.values()[name].(spec.Ref); ok {
				next = s.at(ref)
				break
			}
		}
		if next == o {
			break
		}
		o = next
	}
	return o
}
