package order

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/change"
)

// graph is the steps of all sites, with their edges.
type graph struct {
	sets  []*change.Set
	sites map[string]span
	nodes []*node
}

// span is a site's place among the sets, and the nodes of its steps.
type span struct {
	index int
	nodes []*node
}

type node struct {
	*change.Step
	set   *change.Set
	after []arc
	rank  int // its place among nodes that no edge orders
}

// arc is an edge, as the node that waits holds it.
type arc struct {
	on       *node
	strength change.Strength
	// ordersOnly says that the node does not need the other, but comes later if both are run.
	ordersOnly bool
}

func (g *graph) addSite(index int, rules ...edges) {
	set := g.sets[index]
	nodes := make([]*node, len(set.Steps))
	for i, st := range set.Steps {
		nodes[i] = &node{Step: st, set: set}
	}
	g.sites[set.Bindings.Site.Name], g.nodes = span{index, nodes}, append(g.nodes, nodes...)
	for _, n := range nodes {
		for _, dependency := range n.After {
			g.connect(n, dependency)
		}
	}
	for _, found := range rules {
		for _, e := range found {
			g.connect(nodes[e.step.Index], e.Dependency)
		}
	}
}

func (g *graph) nodeOf(st *change.Step) *node { return g.sites[st.Site].nodes[st.Index] }

func (g *graph) connect(n *node, dependency change.Dependency) {
	n.after = append(n.after, arc{on: g.nodeOf(dependency.On), strength: dependency.Strength})
}

// withDependencies returns the nodes together with all that they wait for.
func withDependencies(nodes []*node) map[*node]bool {
	return reachable(nodes, func(arc) bool { return true })
}

func reachable(nodes []*node, follows func(arc) bool) map[*node]bool {
	reached := make(map[*node]bool, len(nodes))
	for pending := slices.Clone(nodes); len(pending) > 0; {
		n := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; !reached[n] {
			reached[n] = true
			for _, a := range n.after {
				if follows(a) {
					pending = append(pending, a.on)
				}
			}
		}
	}
	return reached
}
