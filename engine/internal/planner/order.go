package planner

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// orderReferences has an object exist, and be set up, before anything comes to refer to it.
func (s *site) orderReferences() {
	for _, st := range s.steps {
		o := st.subject
		switch st.Action {
		case plan.Create:
			s.waitForTargets(st, st.work.Values)
		case plan.Update:
			s.waitForTargets(st, st.work.Values)
			s.waitForTargets(st, changedValues(st))
			if o.diff != nil && o.diff.Touches(o.kind.Parent) {
				// Moving from the top down means that no parent passes under its own child.
				for _, ancestor := range s.ancestors(o) {
					if ancestor.diff != nil && ancestor.diff.Touches(ancestor.kind.Parent) {
						st.waitFor(ancestor.update, needed)
					}
				}
			}
		case plan.Delete:
			s.precedeUnlinksOfTargets(st)
		}
	}
}

func changedValues(st *step) spec.Values {
	result := st.subject.diff
	if result == nil {
		return st.work.Goal.Values
	}
	changed := spec.Values{}
	for name, value := range st.work.Goal.Values {
		if result.Touches(name) {
			changed[name] = value
		}
	}
	return changed
}

func (s *site) waitForTargets(st *step, record spec.Values) {
	for i := range st.subject.kind.Fields {
		top := &st.subject.kind.Fields[i]
		values.EachRef(top, record[top.Name], func(_ *spec.Field, ref spec.Ref) {
			target := s.objects[ref]
			if target == nil || target == st.subject {
				return
			}
			if target.isNew() {
				st.waitFor(target.ready, needed)
			} else {
				st.waitFor(target.ready, preferred)
			}
			if !top.IsLink() && !top.Has(spec.Deferrable) {
				st.waitForSetUp(target)
			}
		})
	}
}

// waitForSetUp prefers an object's changes and new links to be done: a cluster has its hosts before it gets a VM.
func (st *step) waitForSetUp(target *object) {
	st.waitFor(target.update, preferred)
	for link := range target.linkStepsBesides(st.subject.kind) {
		// An object that is still being made is also set up by leaving the default group.
		setsUp := link.Action == plan.Link || link.subject == target && (target.isNew() || target.isInterrupted())
		if setsUp && link.subject != st.subject && link.group != st.subject {
			st.waitFor(link, preferred)
		}
	}
}

// precedeUnlinksOfTargets is the way down: a doomed cluster keeps its hosts until its VMs have gone.
func (s *site) precedeUnlinksOfTargets(st *step) {
	eachReference(st.subject.kind, st.subject.live.Values, func(_, _ *spec.Field, ref spec.Ref) {
		if target := s.objects[ref]; target != nil && target.isDoomed() && target != st.subject {
			for link := range target.linkStepsBesides(st.subject.kind) {
				if link.Action == plan.Unlink && link.subject != st.subject && link.group != st.subject {
					link.waitFor(st, preferred)
				}
			}
		}
	})
}

// orderNeeds applies Kind.Needs, on the way up and on the way down.
func (s *site) orderNeeds() {
	busy := map[string][]*object{}
	seen := map[*object]bool{}
	for _, st := range s.steps {
		for _, o := range []*object{st.subject, st.group} {
			if o != nil && !seen[o] {
				seen[o], busy[o.ref.Kind] = true, append(busy[o.ref.Kind], o)
			}
		}
	}
	for _, kind := range s.schema.Kinds {
		for _, need := range kind.Needs {
			orderNeed(need, busy[kind.Name], busy[need.Kind])
		}
	}
}

func orderNeed(need spec.Need, needers, providers []*object) {
	coming, going := map[spec.Ref][]*object{}, map[spec.Ref][]*object{}
	for _, provider := range providers {
		for _, ref := range values.RefsAt(provider.values(), need.Field) {
			coming[ref] = append(coming[ref], provider)
		}
		if !provider.isNew() {
			for _, ref := range values.RefsAt(provider.live.Values, need.Field) {
				going[ref] = append(going[ref], provider)
			}
		}
	}
	for _, o := range needers {
		for _, ref := range values.RefsAt(o.values(), need.Via) {
			for _, provider := range coming[ref] {
				for _, st := range []*step{o.ready, o.update} {
					if st != nil && !o.isDoomed() && !provider.isDoomed() {
						st.waitFor(provider.ready, preferred)
						st.waitForSetUp(provider)
					}
				}
			}
		}
		if o.isNew() {
			continue
		}
		for _, ref := range values.RefsAt(o.live.Values, need.Via) {
			for _, provider := range going[ref] {
				holdBack(provider, o, !slices.Contains(values.RefsAt(provider.values(), need.Field), ref))
			}
		}
	}
}

// holdBack keeps a provider whole until an object that needed it has gone or moved.
func holdBack(provider, needer *object, movesAway bool) {
	for _, leaves := range []*step{needer.deletion, needer.update} {
		provider.deletion.waitFor(leaves, preferred)
		if movesAway {
			provider.update.waitFor(leaves, preferred)
		}
		for link := range provider.linkStepsBesides(nil) {
			if link.Action == plan.Unlink {
				link.waitFor(leaves, preferred)
			}
		}
	}
}

// orderLinks has a member join before it leaves. On the end that writes them, links come before its
// update and unlinks after, and links between the same two objects follow the order of their fields.
func (s *site) orderLinks() {
	joins := map[membership][]*step{}
	between := map[[2]spec.Ref][]*step{}
	for _, st := range s.steps {
		if link := st.work.Link; st.group != nil {
			ends := [2]spec.Ref{link.Writer, link.Other}
			between[ends] = append(between[ends], st)
			if st.Action == plan.Link {
				place := membership{link.Member(), link.Field}
				joins[place] = append(joins[place], st)
			}
		}
	}
	for _, st := range s.steps {
		if st.group == nil {
			continue
		}
		link := st.work.Link
		writer := s.at(link.Writer)
		if st.Action == plan.Unlink {
			for _, join := range joins[membership{link.Member(), link.Field}] {
				st.waitFor(join, preferred)
			}
		}
		switched := link.Field.While != "" && writer.diff != nil && writer.diff.Touches(link.Field.While)
		if (st.Action == plan.Unlink) != switched {
			st.waitFor(writer.update, preferred)
		} else if writer.update != writer.ready {
			writer.update.waitFor(st, preferred)
		}
		for _, other := range between[[2]spec.Ref{link.Writer, link.Other}] {
			earlier := fieldIndex(writer.kind, other.work.Link.Field) < fieldIndex(writer.kind, link.Field)
			if other.Action == st.Action && earlier == (st.Action == plan.Link) {
				st.waitFor(other, preferred)
			}
		}
	}
}

func fieldIndex(kind *spec.Kind, field *spec.Field) int {
	return slices.IndexFunc(kind.Fields, func(f spec.Field) bool { return f.Name == field.Name })
}
