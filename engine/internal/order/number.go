package order

import (
	"cmp"
	"container/heap"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// number puts nodes in an order that is safe to run, with deletes as late as they can be, and gives them their IDs.
func number(nodes []*node) []plan.Operation {
	markEarlyDeletes(nodes)
	ranked := slices.Clone(nodes)
	for i, n := range nodes {
		n.rank = i
	}
	slices.SortFunc(ranked, func(a, b *node) int { return cmp.Or(compareNodes(a, b), a.rank-b.rank) })
	for rank, n := range ranked {
		n.rank = rank
	}
	waiting, dependants, ready := make([]int, len(ranked)), make([][]*node, len(ranked)), &rankHeap{}
	for _, n := range ranked {
		waiting[n.rank] = len(n.after)
		for _, a := range n.after {
			dependants[a.on.rank] = append(dependants[a.on.rank], n)
		}
		if len(n.after) == 0 {
			heap.Push(ready, n.rank)
		}
	}
	operations := make([]plan.Operation, 0, len(nodes))
	for ready.Len() > 0 {
		n := ranked[heap.Pop(ready).(int)]
		n.ID = len(operations) + 1
		operations = append(operations, n.operation())
		for _, dependant := range dependants[n.rank] {
			if waiting[dependant.rank]--; waiting[dependant.rank] == 0 {
				heap.Push(ready, dependant.rank)
			}
		}
	}
	return operations
}

// operation returns the finished operation of a node whose dependencies have their IDs.
func (n *node) operation() plan.Operation {
	op := n.Operation
	op.DependsOn = make([]int, len(n.after))
	for i, a := range n.after {
		op.DependsOn[i] = a.on.ID
	}
	slices.Sort(op.DependsOn)
	op.DependsOn = slices.Compact(op.DependsOn)
	plan.SetWork(&op, n.Work)
	return op
}

func markEarlyDeletes(nodes []*node) {
	others := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n.Action == plan.Delete })
	for n := range withDependencies(others) {
		n.Work.Early = n.Action == plan.Delete
	}
}

// compareNodes ranks nodes that no edge orders. Those of one object stay together.
func compareNodes(a, b *node) int {
	if order := cmp.Or(a.phase()-b.phase(), strings.Compare(a.Site, b.Site)); order != 0 {
		return order
	}
	if a.Kind != b.Kind {
		return kindIndex(a.Work.Schema, a.Kind) - kindIndex(b.Work.Schema, b.Kind)
	}
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.LiveID, b.LiveID))
}

func (n *node) phase() int {
	switch {
	case n.Action == plan.Unlink:
		return 1
	case n.Work.Early:
		return 2
	case n.Action == plan.Delete:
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
