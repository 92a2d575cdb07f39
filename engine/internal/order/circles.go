package order

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/claim"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// If the folders a and b swap names, each rename waits for the other. A temporary name breaks that circle:
// a becomes invctl-tmp-ID, then b becomes a, and then the first becomes b. Two VMs swap addresses in the same way:
// one loses its NIC first. Any other circle is broken by giving up a preferred edge. One that has none of these is an error.

// breakCircles settles names and claims first, so that a mere preference never costs a further step.
func (g *graph) breakCircles(report *diag.Report) {
	sooner := map[arc]*node{} // the steps that free a name or claims, by the arc that would have
	if g.searchCircles(false, func(circle []visit) int { return g.breakByYielding(circle, sooner, report) }) {
		g.searchCircles(true, dropPreference)
	}
}

// visit is a node on the path of a depth-first search, with the arc that the search is following.
type visit struct {
	node *node
	next int
}

func (v visit) arc() *arc { return &v.node.after[v.next] }

// searchCircles hands each circle to mend, which changes one arc and returns its place, or -1 to give up.
func (g *graph) searchCircles(withPreferred bool, mend func(circle []visit) int) bool {
	done := make(map[*node]bool, len(g.nodes))
	onPath := map[*node]int{}
	var path []visit
	enter := func(n *node) { onPath[n], path = len(path), append(path, visit{node: n}) }
	leave := func(depth int) {
		for _, v := range path[depth:] {
			delete(onPath, v.node)
		}
		path = path[:depth]
	}
	for root := 0; root < len(g.nodes); root++ { // mend may add nodes
		if !done[g.nodes[root]] {
			enter(g.nodes[root])
		}
		for len(path) > 0 {
			top := &path[len(path)-1]
			if top.next == len(top.node.after) {
				done[top.node] = true
				leave(len(path) - 1)
				continue
			}
			a := top.arc()
			start, closes := onPath[a.on]
			switch {
			case done[a.on], a.strength == change.Preferred && !withPreferred:
				top.next++
			case !closes:
				enter(a.on)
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

func (g *graph) breakByYielding(circle []visit, sooner map[arc]*node, report *diag.Report) int {
	for _, strength := range []change.Strength{change.ForName, change.ForClaim} { // a name is the cheaper to give up
		for i, v := range circle {
			waits := *v.arc()
			if waits.strength != strength {
				continue
			}
			if _, tried := sooner[waits]; !tried && strength == change.ForClaim {
				sooner[waits] = g.addYield(waits.on)
			} else if !tried && change.CanRename(waits.on.Object.Kind) {
				sooner[waits] = g.addTemporaryName(waits.on, report)
			}
			if sooner[waits] != nil {
				*v.arc() = arc{on: sooner[waits]}
				return i
			}
		}
	}
	names := make([]string, len(circle)+1)
	for i := range names {
		names[i] = circle[i%len(circle)].node.String()
	}
	report.Fail(circle[0].node.Object.Position(""), "these operations wait for each other in a circle: %s. Make the change in two runs",
		strings.Join(names, ", which waits for "))
	return -1
}

// addAhead adds a step that does part of another's work sooner.
func (g *graph) addAhead(frees *node, st *change.Step) *node {
	n := &node{Step: st, set: frees.set}
	g.nodes = append(g.nodes, n)
	if ready := frees.Object.Ready(); ready != nil && ready != frees.Step {
		g.connect(n, change.Dependency{On: ready})
	}
	frees.after = append(frees.after, arc{on: n})
	return n
}

// addYield has an object give up the claims that others wait for, ahead of the step that would have freed them. It returns nil if it cannot.
func (g *graph) addYield(frees *node) *node {
	var holdings []claim.Holding
	for _, handover := range frees.set.Handovers {
		if handover.CanComeSooner() && frees.set.Freeing(handover) == frees.Step {
			holdings = append(holdings, handover.Holding)
		}
	}
	if st := frees.set.NewYield(frees.Step, holdings); st != nil {
		return g.addAhead(frees, st)
	}
	return nil
}

// addTemporaryName renames an object out of the way, ahead of the step that would have freed its name.
func (g *graph) addTemporaryName(frees *node, report *diag.Report) *node {
	o := frees.Object
	temporary := "invctl-tmp-" + o.Ref.ID
	rename := g.addAhead(frees, frees.set.NewRename(o, temporary, report))
	rename.Reason = "frees its name for another object"

	if task, updates := frees.Work.Task.(*plan.UpdateTask); updates { // it now starts from the temporary name
		name := cmp.Or(o.Values().Text(spec.NameField), o.LiveName())
		task.Seen, task.Goal.Values = maps.Clone(task.Seen), maps.Clone(task.Goal.Values)
		task.Seen[spec.NameField], task.Goal.Values[spec.NameField] = temporary, name // the documents of an undo may state none
		frees.Changes = slices.DeleteFunc(frees.Changes, func(c plan.Change) bool { return c.Field == spec.NameField })
		frees.Changes = slices.Insert(frees.Changes, 0, plan.Change{Field: spec.NameField, Before: temporary, After: name})
	}
	return rename
}

func dropPreference(circle []visit) int {
	for i, v := range slices.Backward(circle) {
		if v.arc().strength == change.Preferred {
			v.node.after = slices.Delete(v.node.after, v.next, v.next+1)
			return i
		}
	}
	return -1 // not reached: a circle without a preference has been reported
}
