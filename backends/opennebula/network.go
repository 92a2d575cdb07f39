package opennebula

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// A deleted network can be read for a moment in state 4, DONE.
var networkLifecycle = lifecycle{making: []string{"0", "2"}, deleting: []string{"3", "4"}, failed: "5"}

var addressRange = newVectorType("AR", bindings{
	bind("AR_ID", spec.Field{Name: "id", Flags: spec.ReadOnly, Doc: "OpenNebula's number for the range."}),
	bind("TYPE", spec.Field{
		Name: "type", Enum: []string{"IP4", "IP6", "IP6_STATIC", "IP4_6", "IP4_6_STATIC", "ETHER"}, Default: "IP4",
		Doc: "The addresses that a lease has. It cannot change.",
	}),
	bind("IP", spec.Field{Name: "ip", Normalize: kit.Text(kit.IPv4), Doc: "The first IPv4 address."}),
	bind("IP6", spec.Field{Name: "ip6", Normalize: kit.Text(kit.IPv6), Doc: "The first address of a static IPv6 range."}),
	bind("MAC", spec.Field{Name: "mac", Normalize: kit.Text(kit.MAC), Doc: "The first MAC address. A range with neither ip nor ip6 is known by it."}),
	bind("SIZE", spec.Field{Name: "size", Type: spec.Int, Flags: spec.NeededToCreate, Normalize: positive, Doc: "The number of addresses."}),
	bind("PREFIX_LENGTH", spec.Field{Name: "prefixLength", Type: spec.Int, Doc: "The prefix length of a static IPv6 range."}),
	bind("GLOBAL_PREFIX", spec.Field{Name: "globalPrefix", Doc: "The global /64 prefix for SLAAC, such as 2001:db8::."}),
	bind("ULA_PREFIX", spec.Field{Name: "ulaPrefix", Doc: "The unique local /64 prefix for SLAAC."}),
	securityGroupList("The security groups that its NICs get besides the network's."),
}, 0, `ALLOCATED LEASES USED_LEASES NEXT_INDEX PARENT_NETWORK_AR_ID MAC_END IP_END IP6_END
	IP6_ULA IP6_ULA_END IP6_GLOBAL IP6_GLOBAL_END IP6_LINK SHARED`)

func virtualNetwork() *kind {
	k := &kind{
		Kind: spec.Kind{
			Name: "VirtualNetwork", Doc: "A network, and the addresses that it leases to VMs.", ShortNames: []string{"vnet", "vn"},
			Scope: []string{"owner"}, Unique: true, Terraform: terraform("virtual_network"), Check: checkNetwork, CheckCreate: checkNewNetwork,
			Fields: []spec.Field{
				heldAddresses,
				{Name: "automaticVlanId", Type: spec.Bool, Flags: spec.CreateOnly, Doc: "Have OpenNebula choose the VLAN ID."},
				{
					Name: "addressRanges", Type: spec.Parts, Fields: addressRange.fields(), Key: []string{"ip", "ip6", "mac"}, Effect: rangeEffect,
					Doc: "Its addresses. A range is known by its first address, and keeps its leases when it changes.",
				},
				{
					Name: "securityGroups", Type: spec.Links, Flags: spec.AtCreate | spec.DefaultAnyway, To: []string{"SecurityGroup"},
					Default: spec.Ref{Kind: "SecurityGroup", ID: defaultID},
					Doc:     "The security groups that new NICs get. A new network that is given none gets group 0, which allows everything.",
				},
				clustersField("networks"),
				readOnly("reservation", spec.Bool, "Whether it is reserved from another network."),
				readOnly("sharedRanges", spec.Text, "The IDs of the ranges whose addresses several VMs can have, separated by spaces."),
				{Name: "leases", Type: spec.Map, Of: spec.Text, Flags: spec.ReadOnly, Doc: "By the ID of each range, its leases as a listing gives them."},
			},
		},
		pool: networkPool, owned: true, lockable: true, restrictedAs: "VNET",
		bound: bindings{
			bind("VN_MAD", spec.Field{Name: "driver", Doc: "The network driver, such as bridge, fw, 802.1Q, vxlan or ovswitch."}),
			bind("BRIDGE", spec.Field{Name: "bridge", Doc: "The bridge on the hosts."}),
			bind("PHYDEV", spec.Field{Name: "physicalDevice", Doc: "The host interface that the bridge uses."}),
			bind("VLAN_ID", spec.Field{Name: "vlanId", Type: spec.Int, Flags: spec.Nullable, Doc: "The VLAN or VXLAN ID."}),
			bind("GATEWAY", spec.Field{Name: "gateway", Doc: "The default gateway for guests."}),
			bind("NETWORK_MASK", spec.Field{Name: "networkMask", Doc: "The network mask for guests."}),
			bind("DNS", spec.Field{Name: "dns", Doc: "The name servers for guests, separated by spaces."}),
		},
		attributes: attributeMap{platform: keys("BRIDGE_TYPE ERROR VNET_UPDATE")},
		links:      map[string]link{"securityGroups": {read: networkSecurityGroups, write: linkSecurityGroup}},
		read:       readNetwork, lookUp: markServiceNetwork, allocate: allocateNetwork, finish: finishNetwork, update: updateAddresses, remove: removeNetwork,
		lifecycle: &networkLifecycle, rollout: &networkRollout, afterRemoval: awaitParent,
	}
	k.Fields = append(k.Fields, reservationFields...)
	k.attributes.reserve("AR", "addressRanges")
	k.attributes.reserve("SECURITY_GROUPS", "securityGroups")
	k.attributes.reserve("AUTOMATIC_VLAN_ID", "automaticVlanId")
	return k
}

// awaitParent follows the deletion of a reservation, which its parent hears of a moment later. Until then the parent
// cannot be deleted. The caller may not be allowed to see it, and the reservation is gone whatever it says.
func awaitParent(ctx context.Context, h handle, live *node) {
	parent := handle{h.conn, h.kind, objectID(live.get("PARENT_NETWORK_ID"))}
	if parent.id == "" {
		return
	}
	_, _ = parent.await(ctx, kit.Poll{Limit: actionPatience}, func(element *node) (string, error) {
		if slices.Contains(element.texts("AR_POOL/AR/LEASES/LEASE/VNET"), string(h.id)) {
			return "its parent to free its addresses", nil
		}
		return "", nil
	})
}

func readNetwork(_ *conn, element *node, object *backends.Object) {
	ranges := element.all("AR_POOL/AR")
	if networkLifecycle.isMaking(element) {
		ranges = element.all("TEMPLATE/AR") // where they wait for the driver
	}
	object.Values["addressRanges"] = addressRange.readAll(ranges)
	object.Values["leases"], object.Values["sharedRanges"] = readLeases(ranges)
	if element.get("VLAN_ID_AUTOMATIC") == "1" {
		object.Values["automaticVlanId"] = true
		delete(object.Values, "vlanId")
	}
	if element.get("PARENT_NETWORK_ID") != "" {
		object.Values["reservation"], object.Values["reservedFrom"] = true, spec.Ref{Kind: object.Kind, ID: element.get("PARENT_NETWORK_ID")}
		object.Copied = element.get("TEMPLATE/"+reservedKey) == "" // it starts with its parent's attributes, the marker among them
	}
	if element.get("BRIDGE_TYPE") == "openvswitch_dpdk" { // any other follows from the driver
		object.Undeclarable = append(object.Undeclarable, "BRIDGE_TYPE")
	}
	held, foreign := readHolds(element)
	if object.Values[heldField] = spec.ListOf(held); foreign {
		object.Undeletable = "it has addresses on hold: release them in OpenNebula first"
	}
}

func allocateNetwork(ctx context.Context, h handle, values spec.Values, document *patch) (string, error) {
	if values["reservedFrom"] != nil {
		return allocateReservation(ctx, h, values, document)
	}
	document.replace("AR", addressRange.writeAll(values.Records("addressRanges")))
	document.changes.set("SECURITY_GROUPS", format(values["securityGroups"]))
	document.changes.set("AUTOMATIC_VLAN_ID", format(values["automaticVlanId"]))
	return allocateInCluster(ctx, h, values, document)
}

// finishNetwork takes away security group 0, which allocate adds to whatever it is given.
func finishNetwork(ctx context.Context, h handle, values spec.Values) error {
	if values["reservedFrom"] != nil {
		return leaveParentsClusters(ctx, h, values)
	}
	groups := idsOf(values.Refs("securityGroups"))
	if len(groups) == 0 || slices.Contains(groups, defaultID) {
		return nil
	}
	return setSecurityGroups(ctx, h, groups)
}

func networkSecurityGroups(_ *conn, element *node) []string {
	return splitIDs(element.get("TEMPLATE/SECURITY_GROUPS"))
}

func linkSecurityGroup(ctx context.Context, h handle, live *node, group objectID, add bool) error {
	groups := slices.DeleteFunc(networkSecurityGroups(h.conn, live), func(id string) bool { return id == string(group) })
	if add {
		groups = append(groups, string(group))
	}
	return setSecurityGroups(ctx, h, groups)
}

func setSecurityGroups(ctx context.Context, h handle, ids []string) error {
	return h.merge(ctx, newDocument(&node{name: "SECURITY_GROUPS", text: strings.Join(ids, ",")}))
}

func rangeEffect(edit spec.Edit) (spec.Effect, error) {
	before, after := record(edit.Before), record(edit.After)
	if field := firstDifference(before, after, "type", "ip", "ip6", "mac"); field != "" {
		return "", fmt.Errorf("OpenNebula cannot change the %s of an address range: remove the range, apply, and add it again", field)
	}
	return spec.Live, nil
}

// firstDifference names the first of the fields in which a part changes, if it is neither added nor removed.
func firstDifference(before, after spec.Values, fields ...string) string {
	for _, field := range fields {
		if before != nil && after != nil && format(before[field]) != format(after[field]) {
			return field
		}
	}
	return ""
}

// updateRanges removes first, so that old and new ranges never overlap.
func updateRanges(ctx context.Context, h handle, call backends.Call) error {
	for _, change := range removalsFirst(call.Parts["addressRanges"]) {
		before, after := record(change.Before), record(change.After)
		var err error
		switch {
		case after == nil:
			err = h.do(ctx, "rm_ar", objectID(before.Text("id")))
		case before == nil && call.Live.Values.Bool("reservation"):
			_, err = h.reserve(ctx, objectID(call.Live.Values.Ref("reservedFrom").ID), newDocument(&node{name: "NETWORK_ID", text: string(h.id)}), after)
		case before == nil:
			err = h.do(ctx, "add_ar", newDocument(addressRange.write(nil, after)))
		default:
			// update_ar drops the keys that it is not sent, and after has them all.
			vector := addressRange.write(nil, after)
			vector.set("AR_ID", before.Text("id"))
			err = h.do(ctx, "update_ar", newDocument(vector))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removalsFirst orders the changes of one field, for additions that need an address or a slot that a removal frees.
func removalsFirst(changes []backends.PartChange) []backends.PartChange {
	var removals, rest []backends.PartChange
	for _, change := range changes {
		if change.After == nil {
			removals = append(removals, change)
		} else {
			rest = append(rest, change)
		}
	}
	return append(removals, rest...)
}
