package vsphere

import (
	"cmp"
	"slices"

	"github.com/invctl/invctl/spec"
)

// computeOf is the cluster or standalone host that a cluster, host or pool is, or is in. It is the zero Ref where that was not read.
func (r *review) computeOf(ref spec.Ref) spec.Ref {
	values := r.Read(ref)
	switch {
	case ref.Kind == kindCluster:
		return ref
	case values["cluster"] != nil:
		return values.Ref("cluster")
	case ref.Kind == kindHost && values != nil:
		return ref
	case values["host"] != nil:
		return values.Ref("host")
	}
	return spec.Ref{}
}

// destination is the cluster or standalone host that the VM ends in.
func (r *review) destination() spec.Ref {
	for _, name := range []string{"host", "cluster", "resourcePool"} {
		if r.sets(name) && r.Want[name] != nil {
			return r.computeOf(r.Want.Ref(name))
		}
	}
	return r.computeOf(r.Want.Ref("host"))
}

func checkPlaceAgrees(r *review) {
	if !r.sets("cluster", "host", "resourcePool") {
		return
	}
	var first spec.Ref
	for _, name := range []string{"cluster", "host", "resourcePool"} {
		switch compute := r.computeOf(r.Stated.Ref(name)); {
		case compute == spec.Ref{}:
		case first == spec.Ref{}:
			first = compute
		case compute != first:
			r.report(name, "%s is not in %s, where the VM's other fields put it", r.named(r.Stated.Ref(name)), r.named(first))
		}
	}
}

func checkVApp(r *review) {
	if r.isNew() && r.Want["folder"] != nil && r.follow("resourcePool").Bool("isVApp") {
		r.report("folder", "%v", errVAppHasNoFolder)
	}
}

// checkFormerTemplate goes by the document, since a template has no pool to compare.
func checkFormerTemplate(r *review) {
	if r.Live.Bool("isTemplate") && !r.Want.Bool("isTemplate") && r.Stated["resourcePool"] != nil {
		r.report("resourcePool", "a template becomes a VM at the top of its cluster or host: apply that first, and state its pool in the next run")
	}
}

func checkHostInService(r *review) {
	if r.Want["host"] == nil || !r.sets("host") {
		return
	}
	if host := r.follow("host"); host.Bool("maintenance") {
		r.report("host", "%s is in maintenance mode: choose another host, or give it maintenance: false", r.named(r.Want.Ref("host")))
	} else if host.Text("outage") == hostDisconnected {
		r.report("host", "%s is not connected: choose another host, or connect it in vCenter", r.named(r.Want.Ref("host")))
	}
}

// use is a datastore or network that a field of the VM needs its host to reach.
type use struct {
	field string
	ref   spec.Ref
	isNew bool // the VM does not use it yet
}

func (r *review) uses() []use {
	var uses []use
	add := func(field string, ref, before spec.Ref) {
		if ref != (spec.Ref{}) && !slices.ContainsFunc(uses, func(u use) bool { return u.ref == ref && (u.isNew || ref == before) }) {
			uses = append(uses, use{field, ref, ref != before})
		}
	}
	add("datastore", r.home(), r.Live.Ref("datastore"))
	for _, of := range [][2]string{{"disks", "datastore"}, {"nics", "network"}} {
		field, inner := of[0], of[1]
		for _, part := range r.devices(field) {
			add(field, part.Ref(inner), partWith(r.Live.Records(field), "slot", part["slot"]).Ref(inner))
		}
	}
	return uses
}

// checkReach refuses a datastore or network that the VM's host, or every host of its cluster, lacks.
func checkReach(r *review) {
	destination, moves := r.destination(), r.sets("host")
	// A VM stays on its host, unless it moves to another cluster without naming one.
	host := r.Want.Ref("host")
	if !moves && destination != r.computeOf(host) {
		host, moves = spec.Ref{}, true
	}
	target := cmp.Or(host, destination)
	for _, u := range r.uses() {
		if problem := r.Read(u.ref).Text("outage"); problem != "" && u.isNew {
			r.report(u.field, "%s is %s: choose another", r.named(u.ref), problem)
		}
		hosts, known := r.hostsOf(u.ref)
		if !known || target == (spec.Ref{}) || !moves && !u.isNew {
			continue
		}
		if !slices.ContainsFunc(hosts, func(h spec.Ref) bool { return h == target || target.Kind == kindCluster && r.isIn(h, target) }) {
			r.report(u.field, "%s is out of reach of %s: choose another, or add a host there to the hosts of that datastore or switch", r.named(u.ref), r.named(target))
		}
	}
}

// isIn goes by the cluster's own list where hosts were not read, since no document can then move one.
func (r *review) isIn(host, cluster spec.Ref) bool {
	if r.Read(host) == nil {
		return slices.Contains(r.Read(cluster).Texts("hostIDs"), host.ID)
	}
	return r.computeOf(host) == cluster
}

// hostsOf lists the hosts that reach a datastore or a port group. Those of a standard network are not managed, and a NIC
// may name one that its host lacks.
func (r *review) hostsOf(ref spec.Ref) (hosts []spec.Ref, known bool) {
	values := r.Read(ref)
	if ref.Kind == kindPortGroup {
		values = r.Read(values.Ref("switch"))
	}
	return values.Refs("hosts"), values.Has("hosts")
}
