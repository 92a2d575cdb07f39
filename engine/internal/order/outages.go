package order

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// joinOutages makes one outage of those that cannot be had one after the other, as when two replaced VMs swap their
// addresses: each new one needs both old ones down. It refuses one that has more VMs than may be down.
func (g *graph) joinOutages(most int, report *diag.Report) {
	members := map[*plan.Outage][]*node{}
	for _, n := range g.nodes {
		if outage := n.Work.Outage; outage != nil {
			members[outage] = append(members[outage], n)
		}
	}
	for _, create := range g.nodes {
		if create.Work.Outage == nil || create.Action != plan.Create {
			continue
		}
		ours := create.Work.Outage
		sooner := withDependencies([]*node{g.nodeOf(create.set.Of(create.Object.Predecessor).Retire)})
		for n := range withDependencies([]*node{create}) {
			if theirs := n.Work.Outage; theirs != nil && theirs != ours && !sooner[n] {
				for _, member := range members[theirs] {
					member.Work.Outage = ours
				}
				ours.VMs, members[ours] = ours.VMs+theirs.VMs, append(members[ours], members[theirs]...)
			}
		}
	}
	g.extendOutages()
	for _, n := range g.nodes {
		if outage := n.Work.Outage; outage != nil {
			if outage.Operations++; outage.Operations == 1 && outage.VMs > most {
				report.Refuse(n.Object, "", "%d VMs must be down together before this one can come up: allow that with --max-unavailable %d", outage.VMs, outage.VMs)
			}
		}
	}
}

// extendOutages counts a replaced VM as down until what takes a value from its successor is made too, as a pool's member
// takes its address. Otherwise the next VM would go down while the pool still led to the old one.
func (g *graph) extendOutages() {
	for _, n := range g.nodes {
		if n.Action != plan.Create || n.Work.Outage != nil {
			continue
		}
		for i := range n.Object.Kind.Fields {
			field := &n.Object.Kind.Fields[i]
			ref, stated := n.Object.Values()[field.Name].(spec.Ref)
			if field.Take == nil || !stated {
				continue
			}
			if giver := n.set.At(ref).Create; giver != nil && giver.Work.Outage != nil && !awaitsLaterOutage(n, g.nodeOf(giver)) {
				n.Work.Outage = giver.Work.Outage
			}
		}
	}
}

// awaitsLaterOutage reports whether a node needs another VM to go down, which it could not while this one still counted.
func awaitsLaterOutage(n, create *node) bool {
	sooner := withDependencies([]*node{create})
	return slices.ContainsFunc(slices.Collect(maps.Keys(withDependencies([]*node{n}))), func(other *node) bool {
		return other.Work.Outage != nil && other.Work.Outage != create.Work.Outage && !sooner[other]
	})
}
