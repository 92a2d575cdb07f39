package vsphere

import (
	"context"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// everyVLAN is the ID that has a standard port group pass all VLANs to its guests.
const everyVLAN = 4095

func standardGroupKind() *kind {
	schema := hostPart(kindStandardGroup, "A port group on a standard switch of one host. VMs refer to the Network of the same name.", "spg")
	schema.Needs = []spec.Need{{Via: "host", Kind: kindStandardSwitch, Field: "host"}} // its teaming may name a NIC that the switch gets
	schema.Unexported = func(live spec.Values) []string {
		return slices.DeleteFunc(unexportedPolicies(live), func(name string) bool { return name == "security" }) // it has only what it overrides
	}
	on := reference("switch", kindStandardSwitch, spec.Immutable|spec.NeededToCreate, "The standard switch it is on.")
	on.Within = []string{"datacenter", "host"}
	return &kind{
		Kind: schema,
		fields: hostPartFields("The port group's name.", on,
			spec.Field{Name: "vlan", Type: spec.Int, Normalize: kit.Between(0, everyVLAN), Doc: "The VLAN's ID; 0 is none, and 4095 passes all VLANs to guests."},
			securityField(spec.Nullable, "What guests may do. A field that is null follows the switch."),
			teamingField(spec.Nullable, standardBalancing, "NICs", "How it uses the switch's NICs. A field that is null follows the switch."),
		),
		privileges: []string{changesHostNetwork},
		checks:     []check{checkHostPart(shippedPortGroups...), checkStandardGroup},
		list:       listStandardGroups,
		create: func(ctx context.Context, op *operation) (string, error) {
			system, err := op.networkSystem(ctx)
			if err == nil {
				_, err = send(ctx, op, methods.AddPortGroup, &types.AddPortGroup{This: system, Portgrp: op.standardGroupSpec()})
			}
			return op.newHostPartID(err)
		},
		update: func(ctx context.Context, op *operation) error {
			system, err := op.networkSystem(ctx)
			if config := op.standardGroupSpec(); err == nil {
				_, err = send(ctx, op, methods.UpdatePortGroup, &types.UpdatePortGroup{This: system, PgName: config.Name, Portgrp: config})
			}
			return err
		},
		remove: func(ctx context.Context, op *operation) error {
			system, err := op.networkSystem(ctx)
			if err == nil {
				_, err = send(ctx, op, methods.RemovePortGroup, &types.RemovePortGroup{This: system, PgName: op.Live.Values.Text(spec.NameField)})
			}
			return err
		},
	}
}

func standardGroupsOf(t *tree, host entity) (objects []backends.Object) {
	for _, found := range standardGroups(host) {
		config := found.Spec
		object := newHostPart(kindStandardGroup, host, config.Name, config.Policy)
		object.Values["switch"], object.Values["vlan"] = spec.Ref{Kind: kindStandardSwitch, ID: partID(host.Ref.Value, config.VswitchName)}, int64(config.VlanId)
		object.ManagedBy, object.Undeletable = standardSwitchManagers[config.VswitchName], t.whyAdaptersStay(host, "standardPortGroup", config.Name)
		if config.VswitchName == firstSwitch && slices.Contains(shippedPortGroups, config.Name) {
			object.OnRequest = shippedWithESXi
		}
		objects = append(objects, object)
	}
	return objects
}

// listStandardGroups looks for the VMs on a port group only if a delete may follow. ESXi itself would let a stopped VM lose its network.
func listStandardGroups(ctx context.Context, r *reading, selection backends.Selection) ([]backends.Object, error) {
	objects, err := listHostParts(standardGroupsOf)(ctx, r, selection)
	if err != nil {
		return nil, err
	}
	var hosts []moRef
	for i, object := range objects {
		if objects[i].ContentsLeftOut = selection.IDs == nil || selection.NoContents; !objects[i].ContentsLeftOut {
			hosts = append(hosts, moRef{Type: moHost, Value: object.Values.Ref("host").ID})
		}
	}
	if len(hosts) == 0 {
		return objects, nil
	}
	filter := api.FilterOf(slices.Compact(hosts), types.PropertySpec{Type: moHost, PathSet: []string{"vm", "network"}}, types.PropertySpec{Type: moNetwork, PathSet: []string{"name", "vm"}})
	for i := range filter.ObjectSet {
		filter.ObjectSet[i].SelectSet = []types.BaseSelectionSpec{&types.TraversalSpec{Type: moHost, Path: "network", Skip: new(false)}}
	}
	found, err := r.RetrieveAll(ctx, filter)
	for i, object := range objects {
		objects[i].Contents = vmsOnStandardGroup(found, object.Values.Ref("host").ID, object.Values.Text(spec.NameField))
	}
	return objects, err
}

// vmsOnStandardGroup finds them among some hosts and their networks.
func vmsOnStandardGroup(found []entity, hostID, name string) (vms []spec.Ref) {
	at := slices.IndexFunc(found, func(e entity) bool { return e.Ref.Value == hostID })
	for _, network := range found {
		if at < 0 || network.Ref.Type != moNetwork || unescapeName(api.Prop[string](network, "name")) != name {
			continue
		}
		for _, vm := range network.Refs("vm") {
			if slices.Contains(found[at].Refs("vm"), vm) {
				vms = append(vms, spec.Ref{Kind: kindVM, ID: vm.Value})
			}
		}
	}
	return vms
}

// standardGroupSpec is the whole port group as the call leaves it.
func (op *operation) standardGroupSpec() types.HostPortGroupSpec {
	want := op.after()
	config := types.HostPortGroupSpec{Name: want.Text(spec.NameField)}
	_, config.VswitchName, _ = strings.Cut(want.Ref("switch").ID, ":")
	for _, found := range standardGroups(op.native()) {
		if found.Spec.Name == config.Name {
			config = found.Spec
		}
	}
	config.VlanId, config.Policy = int32(want.Int("vlan")), op.changePolicy(config.Policy)
	if changed, teaming := op.Values.Record("teaming"), want.Record("teaming"); changed.Has("active") || changed.Has("standby") {
		config.Policy.NicTeaming.NicOrder = nil
		if len(orderOf(teaming)) > 0 {
			config.Policy.NicTeaming.NicOrder = &types.HostNicOrderPolicy{ActiveNic: teaming.Texts("active"), StandbyNic: teaming.Texts("standby")}
		}
	}
	return config
}

func checkStandardGroup(r *review) {
	host, on := r.Want.Ref("host"), r.follow("switch")
	if on.Ref("host") != host {
		r.report("switch", "%s is not on %s: name a switch of that host", r.named(r.Want.Ref("switch")), r.named(host))
		return
	}
	if r.sets("teaming") {
		r.checkOrder("physical NIC", on.Texts("nics"))
	}
	inherited := on.Record("teaming")
	for _, a := range r.adapters(host, "standardPortGroup", r.Want[spec.NameField]) {
		r.keepVLAN(a)
		r.keepBalancing(a, inherited)
		order := func(group spec.Values) []string {
			return slices.DeleteFunc(orderOr(orderOf(group.Record("teaming")), orderOf(inherited)), func(nic string) bool { return !slices.Contains(on.Texts("nics"), nic) })
		}
		r.keepCarrier("teaming", a, order(r.Live), order(r.Want))
	}
}
