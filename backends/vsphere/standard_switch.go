package vsphere

import (
	"cmp"
	"context"
	"slices"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

const (
	standardPorts = 128 // ESXi wants a number, and adds ports as they are needed
	defaultMTU    = 1500
)

func standardSwitchKind() *kind {
	schema := hostPart(kindStandardSwitch, "A standard switch of one host. It is deleted only when it has no port groups.", "vss")
	schema.Unexported = unexportedOfStandardSwitch
	schema.Claims = []spec.Claim{{Name: physicalNICClaim, Field: "nics", Within: []string{"host"},
		Held: func(object spec.Values, _ reader) []any { return object.List("nics") }}}
	return &kind{
		Kind: schema,
		fields: hostPartFields("The switch's name.",
			spec.Field{Name: "mtu", Type: spec.Int, Normalize: kit.Between(1280, 9000), Doc: "The largest frame, in bytes."},
			spec.Field{Name: "nics", Type: spec.Parts, Doc: "Its physical NICs, such as vmnic1. A new one is active, unless teaming states an order."},
			securityField(0, "What guests may do, where a port group does not say."),
			teamingField(0, standardBalancing, "NICs", "How it uses its NICs, where a port group does not say."),
			recordsFact("portGroups", "Its port groups.",
				spec.Field{Name: "name", Doc: "The port group's name."},
				spec.Field{Name: "order", Type: spec.List, Doc: "Its active and standby NICs, if it has an order of its own."},
				spec.Field{Name: "loadBalancing", Doc: "Its own way to spread traffic, if it has one."}),
		),
		privileges: []string{changesHostNetwork},
		checks:     []check{checkHostPart(firstSwitch), checkStandardNICs, checkStandardAdapters},
		warnings:   []check{func(r *review) { r.warnOfLastNIC(r.Want.Ref("host"), r.Live.Texts("nics"), r.Want.Texts("nics")) }},
		list:       listHostParts(standardSwitchesOf),
		create:     createStandardSwitch,
		update:     updateStandardSwitch,
		remove: func(ctx context.Context, op *operation) error {
			system, err := op.networkSystem(ctx)
			if err == nil {
				_, err = send(ctx, op, methods.RemoveVirtualSwitch, &types.RemoveVirtualSwitch{This: system, VswitchName: op.Live.Values.Text(spec.NameField)})
			}
			return err
		},
	}
}

func bondOf(config types.HostVirtualSwitchSpec) types.HostVirtualSwitchBondBridge {
	if single, ok := config.Bridge.(*types.HostVirtualSwitchSimpleBridge); ok {
		return types.HostVirtualSwitchBondBridge{NicDevice: []string{single.NicDevice}}
	}
	bond, _ := config.Bridge.(*types.HostVirtualSwitchBondBridge)
	return orZero(bond)
}

func standardSwitchesOf(t *tree, host entity) (objects []backends.Object) {
	groups := standardGroupsOf(t, host)
	for _, found := range standardSwitches(host) {
		object := newHostPart(kindStandardSwitch, host, found.Name, orZero(found.Spec.Policy))
		object.Values["mtu"], object.Values["nics"] = int64(cmp.Or(found.Mtu, defaultMTU)), spec.ListOf(bondOf(found.Spec).NicDevice)
		for _, group := range groups {
			if teaming := group.Values.Record("teaming"); group.Values.Ref("switch").ID == object.ID {
				object.Contents = append(object.Contents, refTo(group))
				object.Values["portGroups"] = append(object.Values.List("portGroups"),
					spec.Values{"name": group.Values[spec.NameField], "order": spec.ListOf(orderOf(teaming)), "loadBalancing": teaming["loadBalancing"]})
			}
		}
		if object.ManagedBy = standardSwitchManagers[found.Name]; found.Name == firstSwitch {
			object.OnRequest = shippedWithESXi
		}
		objects = append(objects, object)
	}
	return objects
}

func unexportedOfStandardSwitch(live spec.Values) []string {
	names, teaming := unexportedPolicies(live), live.Record("teaming")
	if live.Int("mtu") == defaultMTU {
		names = append(names, "mtu")
	}
	if teaming.Text("loadBalancing") == "sourcePort" && teaming.Bool("failback") && teaming.Bool("notifySwitches") &&
		slices.Equal(teaming.Texts("active"), slices.Sorted(slices.Values(live.Texts("nics")))) {
		names = append(names, "teaming")
	}
	return names
}

// nicOrder is the one that is stated or else the present one, without the NICs that go and with the new ones active.
func nicOrder(live, want, stated spec.Values) spec.Values {
	if teaming := stated.Record("teaming"); teaming.Has("active") {
		return teaming
	}
	nics, had := want.Texts("nics"), live.Texts("nics")
	kept := func(list string) []string {
		return slices.DeleteFunc(live.Record("teaming").Texts(list), func(nic string) bool { return !slices.Contains(nics, nic) })
	}
	added := slices.DeleteFunc(slices.Sorted(slices.Values(nics)), func(nic string) bool { return slices.Contains(had, nic) })
	return spec.Values{"active": spec.ListOf(append(kept("active"), added...)), "standby": spec.ListOf(kept("standby"))}
}

// checkStandardNICs goes by the port groups as they are now, since a switch changes before they do.
func checkStandardNICs(r *review) {
	nics := r.Want.Texts("nics")
	r.checkNewNICs(r.Want.Ref("host"), r.Live.Texts("nics"), nics)
	r.checkOrder("physical NIC", nics)
	if teaming := r.Stated.Record("teaming"); teaming.Has("loadBalancing") && teaming.Text("loadBalancing") == "" {
		r.report("teaming", "a switch has nothing to inherit, so its loadBalancing cannot be null: choose one, or leave it out")
	}
	for _, group := range r.Live.Records("portGroups") {
		for _, nic := range group.Texts("order") {
			if slices.Contains(r.Live.Texts("nics"), nic) && !slices.Contains(nics, nic) {
				r.report("nics", "the teaming of the port group %q names %s: take it out there first, in a run of its own", group.Text("name"), nic)
			}
		}
	}
}

func checkStandardAdapters(r *review) {
	before, after := orderOf(r.Live.Record("teaming")), orderOf(nicOrder(r.Live, r.Want, r.Stated))
	field := "teaming"
	if r.sets("nics") {
		field = "nics"
	}
	for _, group := range r.Live.Records("portGroups") {
		for _, a := range r.adapters(r.Want.Ref("host"), "standardPortGroup", group["name"]) {
			r.keepFrames(a)
			if group.Text("loadBalancing") == "" {
				r.keepBalancing(a, nil)
			}
			if len(group.List("order")) == 0 {
				r.keepCarrier(field, a, before, after)
			}
		}
	}
}

// createStandardSwitch leaves the policy to the update that follows, as the host fills in a whole one only if it gets none.
func createStandardSwitch(ctx context.Context, op *operation) (string, error) {
	system, err := op.networkSystem(ctx)
	if err != nil {
		return "", err
	}
	config := &types.HostVirtualSwitchSpec{NumPorts: standardPorts, Mtu: int32(op.Values.Int("mtu"))}
	if nics := op.Values.Texts("nics"); len(nics) > 0 {
		config.Bridge = &types.HostVirtualSwitchBondBridge{NicDevice: slices.Sorted(slices.Values(nics))}
	}
	_, err = send(ctx, op, methods.AddVirtualSwitch, &types.AddVirtualSwitch{This: system, VswitchName: op.Values.Text(spec.NameField), Spec: config})
	return op.newHostPartID(err)
}

func updateStandardSwitch(ctx context.Context, op *operation) error {
	system, err := op.networkSystem(ctx)
	if err != nil {
		return err
	}
	name, switches := op.Live.Values.Text(spec.NameField), standardSwitches(op.native())
	config := switches[slices.IndexFunc(switches, func(s types.HostVirtualSwitch) bool { return s.Name == name })].Spec
	config.Mtu, config.Policy = int32(op.Want.Int("mtu")), new(op.changePolicy(orZero(config.Policy)))
	if bond := bondOf(config); op.changes("nics") {
		if bond.NicDevice, config.Bridge = op.Want.Texts("nics"), &bond; len(bond.NicDevice) == 0 {
			config.Bridge = nil
		}
	}
	order, teaming := nicOrder(op.Live.Values, op.Want, op.Stated), orZero(config.Policy.NicTeaming)
	teaming.NicOrder = &types.HostNicOrderPolicy{ActiveNic: order.Texts("active"), StandbyNic: order.Texts("standby")}
	config.Policy.NicTeaming = &teaming
	_, err = send(ctx, op, methods.UpdateVirtualSwitch, &types.UpdateVirtualSwitch{This: system, VswitchName: name, Spec: config})
	return err
}
