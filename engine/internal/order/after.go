package order

import (
	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/change"
)

// After gives, for each document that has "after", the objects of the documents that it names. It has no circle.
type After map[*bind.Object][]*bind.Object

// Needs gives steps, perhaps of other sites, that a step cannot do without.
type Needs map[*change.Step][]*change.Step

func (g *graph) followNeeds(needs Needs) {
	for st, needed := range needs {
		for _, first := range needed {
			g.connect(g.nodeOf(st), change.Dependency{On: first, Strength: change.Needed})
		}
	}
}

// followAfter has creates and updates follow those of the documents that "after" names, and deletes precede theirs.
// A document with nothing to do passes the order on: if c is after b and b after a, c waits for a even when b is unchanged.
func (g *graph) followAfter(after After) {
	if len(after) == 0 {
		return
	}
	nearest := map[*bind.Object][]*change.Step{}
	var ahead func(*bind.Object) []*change.Step
	ahead = func(o *bind.Object) []*change.Step {
		found, known := nearest[o]
		if known {
			return found
		}
		seen := map[*change.Step]bool{}
		for _, earlier := range after[o] {
			steps := g.ownSteps(earlier)
			if len(steps) == 0 {
				steps = ahead(earlier)
			}
			for _, st := range steps {
				if !seen[st] {
					seen[st], found = true, append(found, st)
				}
			}
		}
		nearest[o] = found
		return found
	}
	for _, set := range g.sets {
		for _, o := range set.Declared {
			for _, st := range g.ownSteps(o.Object) {
				for _, earlier := range ahead(o.Object) {
					waits, first := g.nodeOf(st), g.nodeOf(earlier)
					if st == o.Delete {
						waits, first = first, waits
					}
					waits.after, waits.Work.Eager = append(waits.after, arc{on: first, ordersOnly: true}), false
				}
			}
		}
	}
}

func (g *graph) ownSteps(bound *bind.Object) (steps []*change.Step) {
	o := g.sets[g.sites[bound.Site].index].Of(bound)
	for _, st := range [...]*change.Step{o.Create, o.Update, o.Delete} {
		if st != nil {
			steps = append(steps, st)
		}
	}
	return steps
}

// keepOnly drops the nodes that are neither wanted nor needed by one that is. "after" needs nothing: it only orders what is left.
func (g *graph) keepOnly(wanted func(*change.Step) bool) {
	var roots, nodes []*node
	for _, n := range g.nodes {
		if wanted(n.Step) {
			roots = append(roots, n)
		}
	}
	kept := reachable(roots, func(a arc) bool { return !a.ordersOnly })
	for _, n := range g.nodes {
		if kept[n] {
			nodes, n.after = append(nodes, n), arcsWithin(kept, n.after, map[*node]bool{})
		}
	}
	g.nodes = nodes
}

func arcsWithin(kept map[*node]bool, arcs []arc, passed map[*node]bool) (within []arc) {
	for _, a := range arcs {
		if kept[a.on] {
			within = append(within, a)
		} else if !passed[a.on] {
			passed[a.on] = true
			within = append(within, arcsWithin(kept, a.on.after, passed)...)
		}
	}
	return within
}
