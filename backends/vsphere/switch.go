package vsphere

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

func switchKind() *kind {
	fields := entityFields(nameField("The switch's name."), datacenterField(), folderField(folderOfNetworks),
		bind("config/description", "description", spec.Field{Name: "description", Doc: "Free text."}),
		bind("config/maxMtu", "maxMtu", spec.Field{Name: "mtu", Type: spec.Int, Normalize: kit.Between(1280, 9190), Doc: "The largest frame, in bytes."}, unsetIs(nil)),
		field{Field: spec.Field{Name: "version", Flags: spec.CreateOnly, Doc: "The switch's version, such as 8.0.0. Without it, the newest."}},
		from(withFacts(links("hosts", kindHost, spec.Members|spec.Dissolves|spec.UnlinkFirst, "The hosts it spans. A host carries traffic only once it has a NIC in nics."),
			"vmIDs", "outage", "adapters", "uplinks"),
			func(r *record) any { return r.tree.values(r.Refs("summary.hostMember")) }, "summary.hostMember"),
		fact("vmIDs", spec.List, "The IDs of the VMs that are on it now.", func(r *record) any { return idsOf(r.Refs("summary.vm")) }, "summary.vm"),
	)
	fields = slices.Insert(fields, slices.IndexFunc(fields, func(f field) bool { return f.Name == "vmIDs" }), uplinkFields()...)
	return &kind{
		Kind: spec.Kind{
			Name: kindSwitch, ShortNames: []string{"dvs"}, Doc: "A distributed switch. It is deleted only when it has no port groups but its uplinks.",
			Scope: []string{"datacenter"}, Unique: true, MarkerLimit: markerLimit,
			CheckCreate: needsOneOf("a new switch needs a datacenter or a folder", "datacenter", "folder"),
			Expand:      expandSwitch, Unexported: unexportedOfSwitch,
			Claims: []spec.Claim{{Name: physicalNICClaim, Field: "nics.nic", Within: []string{"host"}, Removable: true}},
			// Terraform is unset, as that provider records a switch by its UUID alone.
		},
		moType: moSwitch, folderType: folderOfNetworks,
		privileges: []string{setsMarker, "DVSwitch."},
		// A switch takes its permissions from its folder.
		fields:     slices.DeleteFunc(fields, func(f field) bool { return f.Name == "permissions" }),
		wholePaths: []string{"portgroup", "config"},
		checks:     []check{checkSwitchMove, checkLeavingHosts, checkUplinks, checkSwitchNICs, checkSwitchAdapters},
		warnings:   []check{warnOfIsolatedHosts},
		facts:      []string{"vmIDs", "nsxUplinks"},
		contents:   switchContents,
		create:     createSwitch,
		update:     updateSwitch,
		link: func(ctx context.Context, op *operation, join bool) error {
			member := types.DistributedVirtualSwitchHostMemberConfigSpec{Host: op.moRef(op.Other), Operation: string(types.ConfigSpecOperationRemove)}
			if join {
				member.Operation = string(types.ConfigSpecOperationAdd)
			}
			change := &types.VMwareDVSConfigSpec{}
			change.Host = append(change.Host, member)
			return op.reconfigureSwitch(ctx, switchConfig(op.native()), change)
		},
	}
}

func switchConfig(e entity) types.VMwareDVSConfigInfo {
	if config, ok := api.Lookup[types.VMwareDVSConfigInfo](e, "config"); ok {
		return config
	}
	return types.VMwareDVSConfigInfo{DVSConfigInfo: api.Prop[types.DVSConfigInfo](e, "config")}
}

func unexportedOfSwitch(live spec.Values) []string {
	if slices.Equal(live.Texts("uplinks"), defaultUplinks) {
		return []string{"uplinks"}
	}
	return nil
}

func switchContents(_ context.Context, _ *reading, r *record, object *backends.Object) error {
	uplinks := switchConfig(r.entity).UplinkPortgroup
	for _, group := range r.Refs("portgroup") {
		n, known := r.tree.nodes[group.Value]
		if n.uplink || slices.Contains(uplinks, group) {
			continue
		}
		r.stale = r.stale || !known
		object.Contents = append(object.Contents, spec.Ref{Kind: kindPortGroup, ID: group.Value})
	}
	return nil
}

func createSwitch(ctx context.Context, op *operation) (string, error) {
	config := &types.VMwareDVSConfigSpec{}
	config.Name = op.name()
	op.fill(config)
	if names := op.Values.Texts("uplinks"); len(names) > 0 {
		config.UplinkPortPolicy = &types.DVSNameArrayUplinkPortPolicy{UplinkPortName: names}
	}
	request := &types.CreateDVS_Task{This: op.folder("folder", folderOfNetworks), Spec: types.DVSCreateSpec{ConfigSpec: config}}
	if version := op.Values.Text("version"); version != "" {
		request.Spec.ProductInfo = &types.DistributedVirtualSwitchProductSpec{Version: version}
	}
	return op.createdID(await(ctx, op, methods.CreateDVS_Task, request))
}
