package vsphere

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// Standard switches and their port groups are no inventory objects, but parts of one host's configuration.
// This file has what the two kinds share.

const (
	standardSwitchesPath = "config.network.vswitch"
	standardGroupsPath   = "config.network.portgroup"
	networkSystemPath    = "configManager.networkSystem"

	changesHostNetwork = "Host.Config.Network"
	firstSwitch        = "vSwitch0"
	shippedWithESXi    = "shipped with ESXi"
)

var shippedPortGroups = []string{"VM Network", "Management Network"}

// standardSwitchManagers has the switches that other products make on a host, which have only their name to go by.
var standardSwitchManagers = map[string]string{"vSwitchNutanix": "Nutanix", "vmservice-vswitch": "NSX", "vSwitchiDRACvusb": "Dell's iDRAC Service Module"}

// hostPart is the schema of a standard switch or port group.
func hostPart(name, doc string, shortNames ...string) spec.Kind {
	return spec.Kind{
		Name: name, ShortNames: shortNames, Doc: doc + " It has no room for a marker.",
		Scope: []string{"datacenter", "host"}, Parent: "host", Unique: true, OnDemand: true, Lock: []string{"host"}, Expand: expandTeaming,
	}
}

func hostPartFields(nameDoc string, own ...spec.Field) []field {
	name, datacenter := nameField(nameDoc+" It is all that the host knows it by, so it cannot change."), datacenterField().Field
	name.Flags = spec.Immutable
	datacenter.Flags |= spec.Weak // it leaves the inventory with its host
	host := withFacts(reference("host", kindHost, spec.Required|spec.Immutable|spec.Weak, "The host it is on."), "outage", "adapters")
	return unread(append([]spec.Field{name, datacenter, host}, own...)...)
}

// hostNetworks is what one read has learnt of the hosts' networks.
type hostNetworks struct {
	wanted bool
	read   map[string]entity
}

// wantsHostNetworks is false of a search for orphans, as nothing on a host has a marker or stands in the way of a delete.
func wantsHostNetworks(s backends.Selection) bool {
	return (s.Kind == kindStandardSwitch || s.Kind == kindStandardGroup) && (!s.Optional || s.Fields == nil)
}

func listHostParts(partsOf func(*tree, entity) []backends.Object) func(context.Context, *reading, backends.Selection) ([]backends.Object, error) {
	return func(ctx context.Context, r *reading, selection backends.Selection) ([]backends.Object, error) {
		if !r.networks.wanted {
			return nil, nil
		}
		hosts, err := r.readHostNetworks(ctx, selection.IDs)
		var objects []backends.Object
		for _, host := range hosts {
			for _, object := range partsOf(r.tree, host) {
				object.Values["datacenter"], object.Values["host"] = r.tree.value(r.tree.datacenter(host.Ref.Value).ref), r.tree.value(host.Ref)
				object.NoRights, object.Native = r.lacksRights(r.kinds[object.Kind], host), host
				objects = append(objects, object)
			}
		}
		return selected(objects, selection), err
	}
}

// readHostNetworks reads the hosts that hold the parts with these IDs, or all, once in a read.
func (r *reading) readHostNetworks(ctx context.Context, partIDs []string) ([]entity, error) {
	ids, err := r.holders(ctx, partIDs, moHost)
	if err != nil {
		return nil, err
	}
	if r.networks.read == nil {
		r.networks.read = map[string]entity{}
	}
	var unread []moRef
	for _, id := range ids {
		if _, read := r.networks.read[id]; !read {
			unread = append(unread, moRef{Type: moHost, Value: id})
		}
	}
	found, err := r.Fetch(ctx, unread, moHost, standardSwitchesPath, standardGroupsPath, physicalNICsPath, adaptersPath, networkSystemPath, rolesPath)
	for _, host := range found {
		r.networks.read[host.Ref.Value] = host
	}
	for _, object := range r.objects {
		if host, read := r.networks.read[object.ID]; read && object.Kind == kindHost {
			object.Values["physicalNICs"] = physicalNICs(host)
		}
	}
	var hosts []entity
	for _, id := range ids {
		if host, read := r.networks.read[id]; read {
			hosts = append(hosts, host)
		}
	}
	return hosts, err
}

func standardSwitches(host entity) []types.HostVirtualSwitch {
	return api.Prop[types.ArrayOfHostVirtualSwitch](host, standardSwitchesPath).HostVirtualSwitch
}

func standardGroups(host entity) []types.HostPortGroup {
	return api.Prop[types.ArrayOfHostPortGroup](host, standardGroupsPath).HostPortGroup
}

func newHostPart(kind string, host entity, name string, policy types.HostNetworkPolicy) backends.Object {
	security, teaming := orZero(policy.Security), orZero(policy.NicTeaming)
	order := orZero(teaming.NicOrder)
	return backends.Object{Kind: kind, ID: partID(host.Ref.Value, name), Values: spec.Values{
		spec.NameField: name,
		"security":     policyRecord(spec.Values{"promiscuous": security.AllowPromiscuous, "macChanges": security.MacChanges, "forgedTransmits": security.ForgedTransmits}),
		"teaming": policyRecord(spec.Values{
			"loadBalancing": balancingOf(teaming.Policy), "active": order.ActiveNic, "standby": order.StandbyNic,
			"failback": opposite(teaming.RollingOrder), "notifySwitches": teaming.NotifySwitches,
		}),
	}}
}

// changePolicy returns a policy with the call's security and teaming, but for the order. A host takes a policy only whole.
func (op *operation) changePolicy(policy types.HostNetworkPolicy) types.HostNetworkPolicy {
	if want := op.after().Record("security"); op.changes("security") {
		policy.Security = &types.HostNetworkSecurityPolicy{
			AllowPromiscuous: optional[bool](want, "promiscuous"), MacChanges: optional[bool](want, "macChanges"), ForgedTransmits: optional[bool](want, "forgedTransmits"),
		}
	}
	if want := op.after().Record("teaming"); op.changes("teaming") {
		teaming := orZero(policy.NicTeaming)
		if op.Values.Record("teaming").Has("loadBalancing") {
			teaming.Policy = standardBalancing.value(want["loadBalancing"])
		}
		teaming.RollingOrder, teaming.NotifySwitches = opposite(optional[bool](want, "failback")), optional[bool](want, "notifySwitches")
		policy.NicTeaming = &teaming
	}
	return policy
}

// networkSystem is what takes the calls for the object's host.
func (op *operation) networkSystem(ctx context.Context) (moRef, error) {
	host, ref := op.native(), op.moRef(op.after().Ref("host"))
	if op.Action == backends.Create {
		var err error
		if host, err = op.FetchOne(ctx, ref, networkSystemPath); err != nil {
			return moRef{}, err
		}
	}
	system, ok := api.Lookup[moRef](host, networkSystemPath)
	if !ok {
		return system, fmt.Errorf("host %s is not connected", op.tree.nodes[ref.Value].name)
	}
	return system, nil
}

// newHostPartID is the ID of what a create has made, unless it failed.
func (op *operation) newHostPartID(err error) (string, error) {
	if err != nil {
		return "", err
	}
	return partID(op.Values.Ref("host").ID, op.Values.Text(spec.NameField)), nil
}

// checkHostPart has the rules for the host of a standard switch or port group. shipped are the names that a new host comes with.
func checkHostPart(shipped ...string) check {
	return func(r *review) {
		host := r.Want.Ref("host")
		r.checkReachable("host", host)
		if name := r.Want.Text(spec.NameField); host.ID == "" && slices.Contains(shipped, name) {
			r.report(spec.NameField, "a host comes with its own %s: add %s first, in a run of its own", name, r.named(host))
		}
	}
}

// holders lists the IDs of the clusters or hosts that hold the parts with these IDs, or of all of that type.
func (r *reading) holders(ctx context.Context, partIDs []string, moType string) ([]string, error) {
	var ids []string
	for _, id := range partIDs {
		holder, _, _ := strings.Cut(id, ":")
		ids = append(ids, holder)
	}
	if partIDs == nil || slices.ContainsFunc(ids, func(id string) bool { return r.tree.datacenter(id).name == "" }) {
		if err := r.refresh(ctx); err != nil {
			return nil, err
		}
	}
	for id, n := range r.tree.nodes {
		if partIDs == nil && n.ref.Type == moType {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
