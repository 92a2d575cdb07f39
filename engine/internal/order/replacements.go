package order

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/plan"
)

// keepReplacedLongest leaves an object that is being replaced whole for as long as the other rules allow, so that a failure
// costs the least. It is retired only when all else that its successor needs is done, and it loses its links, and is deleted,
// only once the successor exists. These edges come after all others, and are left out where they would close a circle.
func (g *graph) keepReplacedLongest() {
	for _, n := range g.nodes {
		for _, o := range [...]*change.Object{n.Object, n.GroupObject} {
			if o == nil || o.Successor == nil || n.Action == plan.Link {
				continue
			}
			create := g.nodeOf(n.set.Of(o.Successor).Create)
			if g.connectUnlessCircle(n, arc{on: create}) {
				continue
			}
			for _, a := range slices.Clone(create.after) { // the create needs this step, which still goes last of all that it needs
				g.connectUnlessCircle(n, a)
			}
		}
	}
}

func (g *graph) connectUnlessCircle(n *node, a arc) bool {
	if withDependencies([]*node{a.on})[n] {
		return false
	}
	n.after = append(n.after, a)
	return true
}
