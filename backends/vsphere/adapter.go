package vsphere

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// A host is reached, and reaches its storage, through VMkernel adapters. invctl does not manage them, and could not
// undo a change that cuts one off. This file has what a plan knows of them, and the rules that keep them connected.

const (
	adaptersPath     = "config.network.vnic"
	proxySwitchPath  = "config.network.proxySwitch"
	physicalNICsPath = "config.network.pnic"
)

func weakReference(name, to, doc string) spec.Field {
	return spec.Field{Name: name, Type: spec.Reference, To: []string{to}, Flags: spec.Weak, Doc: doc}
}

// recordsFact is a fact that lists records.
func recordsFact(name, doc string, fields ...spec.Field) spec.Field {
	return spec.Field{Name: name, Type: spec.List, Flags: spec.ReadOnly, Doc: doc, Fields: fields}
}

func adaptersFact() field {
	return from(recordsFact("adapters", "Its VMkernel adapters.",
		spec.Field{Name: "name", Doc: "Its name, such as vmk0."},
		spec.Field{Name: "mtu", Type: spec.Int, Doc: "Its largest frame."},
		spec.Field{Name: "standardPortGroup", Doc: "The name of the standard port group it is on."},
		weakReference("switch", kindSwitch, "The distributed switch it is on."),
		weakReference("portGroup", kindPortGroup, "Its port group there."),
	), func(r *record) any { return spec.ListOf(r.tree.adapters(r.entity)) }, adaptersPath)
}

func hostUplinksFact() field {
	return from(recordsFact("uplinks", "Its physical NICs that are on distributed switches.",
		weakReference("switch", kindSwitch, "The switch."),
		spec.Field{Name: "nic", Doc: "The physical NIC."},
		spec.Field{Name: "uplink", Doc: "The uplink it is on."},
	), func(r *record) any {
		var uplinks []any
		for _, proxy := range proxySwitches(r.entity) {
			for _, nic := range backingNICs(proxy.Spec.Backing) {
				name, _ := uplinkName(proxy, nic.UplinkPortKey)
				uplinks = append(uplinks, spec.Values{"switch": r.tree.switchWith(proxy.DvsUuid), "nic": nic.PnicDevice, "uplink": name})
			}
		}
		return uplinks
	}, proxySwitchPath)
}

// physicalNICsFact is filled in only by a read of the standard switches, as every plan that hands out a NIC has.
func physicalNICsFact() field {
	return field{Field: recordsFact("physicalNICs", "Its physical NICs.",
		spec.Field{Name: "name", Doc: "Its name, such as vmnic0."},
		spec.Field{Name: "isDown", Type: spec.Bool, Doc: "Whether it has no link."},
	)}
}

func physicalNICs(host entity) (nics []any) {
	for _, nic := range api.Prop[types.ArrayOfPhysicalNic](host, physicalNICsPath).PhysicalNic {
		nics = append(nics, spec.Values{"name": nic.Device, "isDown": nic.LinkSpeed == nil})
	}
	return nics
}

func (t *tree) adapters(host entity) (adapters []spec.Values) {
	for _, nic := range api.Prop[types.ArrayOfHostVirtualNic](host, adaptersPath).HostVirtualNic {
		adapter := spec.Values{"name": nic.Device, "mtu": int64(nic.Spec.Mtu), "standardPortGroup": nic.Portgroup}
		if port := nic.Spec.DistributedVirtualPort; port != nil {
			adapter["switch"], adapter["portGroup"] = t.switchWith(port.SwitchUuid), t.value(t.nodes[t.networks[port.PortgroupKey]].ref)
		}
		adapters = append(adapters, adapter)
	}
	return adapters
}

func (t *tree) switchWith(uuid string) any { return t.value(t.nodes[t.networks[uuid]].ref) }

// whyAdaptersStay says why something that a host's adapters have in a field cannot be deleted, or "" if none has it.
func (t *tree) whyAdaptersStay(host entity, field string, value any) string {
	if adapter := partWith(t.adapters(host), field, value); adapter != nil {
		return fmt.Sprintf("the VMkernel adapter %s of Host/%s is on it. Move that adapter in vCenter first", adapter.Text("name"), t.nodes[host.Ref.Value].name)
	}
	return ""
}

// adapter is a VMkernel adapter that a plan's change bears on.
type adapter struct {
	spec.Values
	host  spec.Ref
	label string
}

// adapters lists those of a host that have a value in a field.
func (r *review) adapters(host spec.Ref, field string, value any) (found []adapter) {
	for _, a := range partsWith(r.Read(host).Records("adapters"), field, value) {
		found = append(found, adapter{a, host, "the VMkernel adapter " + a.Text("name") + " of " + r.named(host)})
	}
	return found
}

func partsWith(parts []spec.Values, key string, value any) []spec.Values {
	return slices.DeleteFunc(slices.Clone(parts), func(part spec.Values) bool { return part[key] != value })
}

func (r *review) keepVLAN(a adapter) {
	for _, field := range []string{"vlan", "vlanTrunk"} {
		if r.sets(field) {
			r.report(field, "%s is on this port group, and another VLAN could cut it off: make this change in vCenter", a.label)
		}
	}
}

// keepBalancing refuses to start or end balancing by IP hash, which needs a matching change on the physical switch.
func (r *review) keepBalancing(a adapter, inherited spec.Values) {
	hashes := func(object spec.Values) bool {
		return cmp.Or(object.Record("teaming").Text("loadBalancing"), inherited.Text("loadBalancing")) == ipHash
	}
	if hashes(r.Live) != hashes(r.Want) {
		r.report("teaming", "a change to or from ipHash could cut off %s, unless the physical switch changes with it: make this change in vCenter", a.label)
	}
}

// keepCarrier wants one of the physical NICs that carry an adapter now to go on doing so, as a new one may lead elsewhere.
func (r *review) keepCarrier(field string, a adapter, before, after []string) {
	isDown := func(nic string) bool {
		return partWith(r.Read(a.host).Records("physicalNICs"), "name", nic).Bool("isDown")
	}
	before = slices.DeleteFunc(slices.Clone(before), isDown)
	if len(before) > 0 && !slices.ContainsFunc(before, func(nic string) bool { return slices.Contains(after, nic) }) {
		r.report(field, "%s would lose %s, and with it every working NIC that carries it now. That could cut the host off: add another NIC first, in a run of its own",
			a.label, before[0])
	}
}

func (r *review) keepFrames(a adapter) {
	if mtu := r.Want.Int("mtu"); r.sets("mtu") && mtu < a.Int("mtu") && mtu < r.Live.Int("mtu") {
		r.report("mtu", "%s sends frames of %d bytes, which the switch would drop: lower that adapter's MTU in vCenter first", a.label, a.Int("mtu"))
	}
}

// checkNewNICs refuses a physical NIC that the host lacks. That another switch has one is a matter of claims.
func (r *review) checkNewNICs(host spec.Ref, before, after []string) {
	var has []string
	for _, nic := range r.Read(host).Records("physicalNICs") {
		has = append(has, nic.Text("name"))
	}
	for _, nic := range after {
		if has != nil && !slices.Contains(has, nic) && !slices.Contains(before, nic) {
			r.report("nics", "%s has no physical NIC %q: %s", r.named(host), nic, chooseAmong(has))
		}
	}
}

func (r *review) checkReachable(field string, host spec.Ref) {
	if r.Read(host).Text("outage") == hostDisconnected {
		r.report(field, "%s is not connected: connect it in vCenter first", r.named(host))
	}
}

func (r *review) warnOfLastNIC(host spec.Ref, before, after []string) {
	if len(before) > 0 && len(after) == 0 {
		r.report("nics", "the switch loses its last physical NIC on %s, so the VMs on it there will reach only each other", r.named(host))
	}
}
