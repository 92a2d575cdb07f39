package vsphere

import (
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

func checkMembersInCluster(field string) check {
	return func(r *review) {
		cluster := r.Want.Ref("cluster")
		for _, member := range r.added(field) {
			switch places := r.placesOf(member); {
			case r.Read(member).Bool("isTemplate"):
				r.report(field, "%s is a template, which is in no group or rule: remove it here", r.named(member))
			case len(places) > 0 && !slices.Contains(places, cluster):
				r.report(field, "%s is not in %s: move it there, or remove it here", r.named(member), r.named(cluster))
			}
		}
	}
}

// placesOf lists the clusters or standalone hosts that a host or VM may end in: a VM that moves has fields for both.
// It is empty where that is not known, as of a VM that has no document.
func (r *review) placesOf(member spec.Ref) []spec.Ref {
	refs := []spec.Ref{member}
	if vm := r.Read(member); member.Kind == kindVM {
		refs = []spec.Ref{vm.Ref("cluster"), vm.Ref("host"), vm.Ref("resourcePool")}
	}
	var places []spec.Ref
	for _, ref := range refs {
		if place := r.computeOf(ref); place != (spec.Ref{}) {
			places = append(places, place)
		} else if ref.Kind == kindPool { // hosts go unread only where no document moves a VM to one
			return nil
		}
	}
	return places
}

// leavesCluster reports whether vCenter will drop the VM or host from the groups and rules of its cluster.
func (r *review) leavesCluster() bool {
	before := r.Live.Ref("cluster")
	switch {
	case before == spec.Ref{}:
		return false
	case r.Self.Kind == kindHost:
		return r.Want.Ref("cluster") != before
	case r.sets("isTemplate") && r.Want.Bool("isTemplate"):
		return true
	}
	after := r.destination()
	return r.sets("cluster", "host", "resourcePool") && after != spec.Ref{} && after != before
}

// lostGroups lists those groups and rules, as far as the plan has read them and does not take the member out itself.
func (r *review) lostGroups() (lost []spec.Ref) {
	if !r.leavesCluster() {
		return nil
	}
	for _, of := range [][2]string{{kindVMGroup, "vms"}, {kindRule, "vms"}, {kindHostGroup, "hosts"}} {
		for group, values := range r.Referrers(of[0], of[1], r.Self) {
			if values.Ref("cluster") == r.Live.Ref("cluster") {
				lost = append(lost, group)
			}
		}
	}
	slices.SortFunc(lost, func(a, b spec.Ref) int { return strings.Compare(r.named(a), r.named(b)) })
	return lost
}

// checkLostGroups refuses what vCenter would do in silence, since the group's own document may list the member.
func checkLostGroups(r *review) {
	for _, group := range r.lostGroups() {
		r.report("", "it cannot stay in %s, which holds only hosts and plain VMs of %s: remove it from the list that states that, and list it under absent",
			r.named(group), r.named(r.Live.Ref("cluster")))
	}
}
