package order

import (
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/plan"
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
	for _, n := range g.nodes {
		if outage := n.Work.Outage; outage != nil {
			if outage.Operations++; outage.Operations == 1 && outage.VMs > most {
				report.Refuse(n.Object, "", "%d VMs must be down together before this one can come up: allow that with --max-unavailable %d", outage.VMs, outage.VMs)
			}
		}
	}
}
