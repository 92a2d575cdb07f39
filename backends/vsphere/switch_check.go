package vsphere

import (
	"slices"

	"github.com/invctl/invctl/spec"
)

const mostUplinks = 32

func expandSwitch(declared spec.Values) (spec.Values, error) {
	names := declared.Texts("uplinks")
	if declared.Has("uplinks") && (len(names) == 0 || len(names) > mostUplinks) {
		return nil, &spec.FieldError{Field: "uplinks", Message: "a switch has between 1 and 32 uplinks"}
	}
	for i, name := range names {
		if name == "" || slices.Contains(names[:i], name) {
			return nil, &spec.FieldError{Field: "uplinks", Message: "each uplink needs a name of its own"}
		}
	}
	return declared, nil
}

// checkUplinks goes by the port groups as they are now, since a switch changes before they do.
func checkUplinks(r *review) {
	if r.isNew() || !r.sets("uplinks") {
		return
	}
	after := r.Want.Texts("uplinks")
	for i, name := range r.Live.Texts("uplinks") {
		switch at := slices.Index(after, name); {
		case at == i:
		case at >= 0:
			r.report("uplinks", "%q cannot change its place in the list, which is all that vCenter knows an uplink by: add and remove uplinks only at the end", name)
		case slices.Contains(r.Live.Texts("nsxUplinks"), name):
			r.report("uplinks", "NSX uses the uplink %q, so it cannot be renamed or removed: change that in NSX first", name)
		default:
			for _, group := range r.Live.Records("portGroups") {
				if slices.Contains(group.Texts("order"), name) {
					r.report("uplinks", "the teaming of %s names the uplink %q: take it out there first, in a run of its own", r.named(group.Ref("portGroup")), name)
					break
				}
			}
		}
	}
}

// nicsOf lists the NICs that a host has on a switch.
func nicsOf(dvs spec.Values, host spec.Ref) (nics []string) {
	for _, part := range partsWith(dvs.Records("nics"), "host", host) {
		nics = append(nics, part.Text("nic"))
	}
	return nics
}

func checkSwitchNICs(r *review) {
	for _, part := range r.Stated.Records("nics") {
		if host := part.Ref("host"); !slices.Contains(r.Want.Refs("hosts"), host) && !r.Deletes(host) {
			r.report("nics", "%s would not be among the switch's hosts: add it to hosts, or remove its NICs here", r.named(host))
			return
		}
	}
	if !r.sets("nics", "uplinks") {
		return
	}
	for _, host := range r.Want.Refs("hosts") {
		before, after := partsWith(r.Live.Records("nics"), "host", host), partsWith(r.Want.Records("nics"), "host", host)
		r.checkNewNICs(host, nicsOf(r.Live, host), nicsOf(r.Want, host))
		changed := len(before) != len(after)
		for i, part := range after {
			nic, uplink := part.Text("nic"), part.Text("uplink")
			changed = changed || partWith(before, "nic", nic)["uplink"] != part["uplink"]
			switch rival := partWith(after[:i], "uplink", uplink); {
			case uplink == "" || part[spec.ManagedByField] != nil:
			case !slices.Contains(uplinksOf(r.Want), uplink):
				r.report("nics", "%s of %s would be on the uplink %q, which the switch would not have: %s", nic, r.named(host), uplink, chooseAmong(uplinksOf(r.Want)))
			case rival != nil:
				r.report("nics", "%s and %s of %s would both be on the uplink %q: choose another, or list one of them under absent", rival.Text("nic"), nic, r.named(host), uplink)
			}
		}
		if changed {
			r.checkReachable("nics", host)
		}
	}
}

// checkSwitchAdapters keeps the VMkernel adapters of the hosts that stay connected.
func checkSwitchAdapters(r *review) {
	if r.isNew() || !r.sets("nics", "uplinks", "mtu") {
		return
	}
	for _, host := range r.Live.Refs("hosts") {
		for _, a := range r.adapters(host, "switch", r.Self) {
			r.keepFrames(a)
			own := partWith(r.Live.Records("portGroups"), "portGroup", a.Values["portGroup"]).Texts("order")
			order := orderOr(own, orderOf(r.Live.Record("defaultTeaming")))
			r.keepCarrier("nics", a, nicsOn(partsWith(r.Live.Records("nics"), "host", host), order),
				nicsOn(partsWith(r.Want.Records("nics"), "host", host), renamed(order, r.Live.Texts("uplinks"), r.Want.Texts("uplinks"))))
		}
	}
}

// checkLeavingHosts goes by where the VMs are now, since nothing has a host wait for a VM to leave.
func checkLeavingHosts(r *review) {
	if r.isNew() || !r.sets("hosts") || r.Deletes(r.Self) {
		return
	}
	users := r.Live.Texts("vmIDs")
	for _, host := range r.Live.Refs("hosts") {
		if slices.Contains(r.Want.Refs("hosts"), host) {
			continue
		}
		for _, a := range r.adapters(host, "switch", r.Self) {
			r.report("hosts", "the host cannot leave the switch while %s is on it: move that adapter in vCenter first", a.label)
		}
		there := r.Read(host).Texts("vmIDs")
		if i := slices.IndexFunc(there, func(id string) bool { return slices.Contains(users, id) }); i >= 0 {
			r.report("hosts", "%s cannot leave the switch while %s uses it there: move or delete that VM first, in a run of its own",
				r.named(host), r.named(spec.Ref{Kind: kindVM, ID: there[i]}))
		}
	}
}

func warnOfIsolatedHosts(r *review) {
	for _, host := range r.Want.Refs("hosts") {
		r.warnOfLastNIC(host, nicsOf(r.Live, host), nicsOf(r.Want, host))
	}
}
