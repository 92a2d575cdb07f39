package planner

import (
	"cmp"
	"container/heap"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// visit is a step on the path of a depth-first search, with the edge that the search is following.
type visit struct {
	step *step
	next int
}

// breakCycles makes the graph acyclic, or reports a circle that cannot be broken. Temporary names are
// settled first, so that a mere preference never costs a rename.
func (s *site) breakCycles() {
	asides := map[*step]*step{}
	if s.searchCycles(false, func(circle []visit) int { return s.breakByName(circle, asides) }) {
		s.searchCycles(true, dropPreference)
	}
}

// searchCycles hands each circle to mend, which changes one edge and returns its place, or -1 to give up.
func (s *site) searchCycles(withPreferred bool, mend func(circle []visit) int) bool {
	done := make(map[*step]bool, len(s.steps))
	onPath := map[*step]int{}
	var path []visit
	enter := func(st *step) { onPath[st], path = len(path), append(path, visit{step: st}) }
	leave := func(depth int) {
		for _, v := range path[depth:] {
			delete(onPath, v.step)
		}
		path = path[:depth]
	}
	for root := 0; root < len(s.steps); root++ {
		if !done[s.steps[root]] {
			enter(s.steps[root])
		}
		for len(path) > 0 {
			top := &path[len(path)-1]
			if top.next == len(top.step.after) {
				done[top.step] = true
				leave(len(path) - 1)
				continue
			}
			e := top.step.after[top.next]
			start, closes := onPath[e.on]
			switch {
			case done[e.on], e.nature == preferred && !withPreferred:
				top.next++
			case !closes:
				enter(e.on)
			default:
				mended := mend(path[start:])
				if mended < 0 {
					return false
				}
				leave(start + mended + 1)
			}
		}
	}
	return true
}

func (v visit) edge() *edge { return &v.step.after[v.next] }

func (s *site) breakByName(circle []visit, asides map[*step]*step) int {
	for i, v := range circle {
		if e := v.edge(); e.nature == freesName && canRename(e.on.subject) {
			frees := e.on
			if asides[frees] == nil {
				asides[frees] = s.stepAside(frees)
			}
			*v.edge() = edge{asides[frees], needed}
			return i
		}
	}
	names := make([]string, len(circle)+1)
	for i := range names {
		names[i] = circle[i%len(circle)].step.String()
	}
	s.fail(circle[0].step.subject.position(""), "these operations wait for each other in a circle: %s. Make the change in two runs",
		strings.Join(names, ", which waits for "))
	return -1
}

func dropPreference(circle []visit) int {
	for i, v := range slices.Backward(circle) {
		if v.edge().nature == preferred {
			v.step.after = slices.Delete(v.step.after, v.next, v.next+1)
			return i
		}
	}
	return -1 // not reached: a circle without a preference has been reported
}

// number puts steps in an order that is safe to run, with deletes as late as they can be, and gives them their IDs.
func number(steps []*step) []plan.Operation {
	markEarlyDeletes(steps)
	ranked := slices.Clone(steps)
	for i, st := range steps {
		st.rank = i
	}
	slices.SortFunc(ranked, func(a, b *step) int { return cmp.Or(compareSteps(a, b), a.rank-b.rank) })
	waiting := make([]int, len(ranked))
	dependants := make([][]*step, len(ranked))
	for rank, st := range ranked {
		st.rank = rank
	}
	ready := &rankHeap{}
	for _, st := range ranked {
		waiting[st.rank] = len(st.after)
		for _, e := range st.after {
			dependants[e.on.rank] = append(dependants[e.on.rank], st)
		}
		if len(st.after) == 0 {
			heap.Push(ready, st.rank)
		}
	}
	operations := make([]plan.Operation, 0, len(steps))
	for ready.Len() > 0 {
		st := ranked[heap.Pop(ready).(int)]
		st.ID, st.DependsOn = len(operations)+1, make([]int, len(st.after))
		for i, e := range st.after {
			st.DependsOn[i] = e.on.ID
		}
		slices.Sort(st.DependsOn)
		st.DependsOn = slices.Compact(st.DependsOn)
		plan.SetWork(&st.Operation, st.work)
		operations = append(operations, st.Operation)
		for _, dependant := range dependants[st.rank] {
			if waiting[dependant.rank]--; waiting[dependant.rank] == 0 {
				heap.Push(ready, dependant.rank)
			}
		}
	}
	return operations
}

func markEarlyDeletes(steps []*step) {
	others := slices.DeleteFunc(slices.Clone(steps), func(st *step) bool { return st.Action == plan.Delete })
	for st := range withDependencies(others) {
		st.work.Early = st.Action == plan.Delete
	}
}

// withDependencies returns the steps together with all that they wait for.
func withDependencies(steps []*step) map[*step]bool {
	reached := make(map[*step]bool, len(steps))
	for pending := slices.Clone(steps); len(pending) > 0; {
		st := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; !reached[st] {
			reached[st] = true
			for _, e := range st.after {
				pending = append(pending, e.on)
			}
		}
	}
	return reached
}

// compareSteps ranks steps that no edge orders. Those of one object stay together.
func compareSteps(a, b *step) int {
	if order := cmp.Or(a.phase()-b.phase(), strings.Compare(a.Site, b.Site)); order != 0 {
		return order
	}
	if a.Kind != b.Kind {
		return kindIndex(a.work.Schema, a.Kind) - kindIndex(b.work.Schema, b.Kind)
	}
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.LiveID, b.LiveID))
}

func (st *step) phase() int {
	switch {
	case st.Action == plan.Unlink:
		return 1
	case st.work.Early:
		return 2
	case st.Action == plan.Delete:
		return 3
	}
	return 0
}

func kindIndex(schema *spec.Schema, name string) int {
	return slices.IndexFunc(schema.Kinds, func(kind *spec.Kind) bool { return kind.Name == name })
}

type rankHeap []int

func (h rankHeap) Len() int           { return len(h) }
func (h rankHeap) Less(i, j int) bool { return h[i] < h[j] }
func (h rankHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *rankHeap) Push(rank any)     { *h = append(*h, rank.(int)) }

func (h *rankHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
