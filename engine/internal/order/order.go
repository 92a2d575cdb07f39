// Package order is the last stage of planning. It turns steps into numbered operations that are safe to run from the top.
//
// Each rule looks at one site's steps and returns edges: "create VM/web" waits for "create Folder/app". The edges join
// those that the steps came with. Then circles are broken, and the steps are numbered.
package order

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// Options say what to order by, beyond the steps themselves.
type Options struct {
	After After
	Needs Needs
	// Wanted, if set, keeps only the steps that pass it, and all that they need.
	Wanted func(*change.Step) bool
	// MaxUnavailable is how many VMs may be down at a time.
	MaxUnavailable int
}

// Sort orders the steps of all sites.
func Sort(sets []*change.Set, options Options) ([]plan.Operation, *diag.Report) {
	g, report := &graph{sets: sets, sites: map[string]span{}}, &diag.Report{}
	for i, set := range sets {
		claimEdges, refusals := claimsFirst(set)
		report.Add(refusals)
		g.addSite(i, claimEdges, targetsFirst(set), neighboursFirst(set), joinsFirst(set))
	}
	g.followAfter(options.After)
	g.followNeeds(options.Needs)
	if len(report.Errors) == 0 {
		g.breakCircles(report)
	}
	if len(report.Errors) > 0 {
		return nil, report
	}
	g.keepReplacedLongest()
	if options.Wanted != nil {
		g.keepOnly(options.Wanted)
	}
	if g.joinOutages(options.MaxUnavailable, report); len(report.Errors) > 0 {
		return nil, report
	}
	for _, n := range g.nodes {
		n.Work.Locks = locks(n.set, n.Step)
	}
	return number(g.nodes), report
}

// edge says that one step waits for another.
type edge struct {
	step *change.Step
	change.Dependency
}

type edges []edge

// add adds an edge. Either step may be nil, for an object that has no such operation.
func (e *edges) add(step, on *change.Step, strength change.Strength) {
	if step != nil && on != nil && step != on {
		*e = append(*e, edge{step, change.Dependency{On: on, Strength: strength}})
	}
}

// locks lists the objects that no other step may write while this one runs.
func locks(set *change.Set, st *change.Step) (refs []spec.Ref) {
	for _, o := range [...]*change.Object{st.Object, st.GroupObject} {
		if o == nil {
			continue
		}
		refs = append(refs, o.Ref)
		if top := lockHolder(set, o); top != o {
			refs = append(refs, top.Ref)
		}
	}
	if old := st.Object.Predecessor; old != nil && st.Action == plan.Create { // a failure writes to it
		refs = append(refs, old.Ref)
	}
	return refs
}

// lockHolder follows Kind.Lock to its top: from a member to its pool, and on to the load balancer.
func lockHolder(set *change.Set, o *change.Object) *change.Object {
	for range set.Bindings.Schema.Kinds { // no chain is longer, unless it is a circle
		i := slices.IndexFunc(o.Kind.Lock, func(name string) bool { return o.Values().Ref(name) != spec.Ref{} })
		if i < 0 {
			break
		}
		o = set.At(o.Values().Ref(o.Kind.Lock[i]))
	}
	return o
}
