package vsphere

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/spec"
)

// updateSwitch makes up to three calls: an uplink has no port for a NIC until it exists, and cannot go while it has a NIC.
func updateSwitch(ctx context.Context, op *operation) error {
	config, fresh := switchConfig(op.native()), true
	reconfigure := func(change func(*types.VMwareDVSConfigSpec) error) error {
		if !fresh {
			dvs, err := op.FetchOne(ctx, op.self, "config")
			if err != nil {
				return err
			}
			config = switchConfig(dvs)
		}
		request := &types.VMwareDVSConfigSpec{}
		if err := change(request); err != nil {
			return err
		}
		fresh = false
		return op.reconfigureSwitch(ctx, config, request)
	}
	before, after := uplinkNames(config), op.Want.Texts("uplinks")
	widest := slices.Concat(after, before[min(len(after), len(before)):])
	if op.fill(&types.VMwareDVSConfigSpec{}) || !slices.Equal(widest, before) {
		if err := reconfigure(func(request *types.VMwareDVSConfigSpec) error {
			op.fill(request)
			setUplinks(request, config, widest)
			return nil
		}); err != nil {
			return err
		}
	}
	if op.changes("nics") {
		if err := reconfigure(func(request *types.VMwareDVSConfigSpec) error { return op.setNICs(ctx, request, config) }); err != nil {
			return err
		}
	}
	if !op.changes("uplinks") || len(after) == len(widest) {
		return nil
	}
	return reconfigure(func(request *types.VMwareDVSConfigSpec) error {
		setUplinks(request, config, after)
		return nil
	})
}

func (op *operation) reconfigureSwitch(ctx context.Context, read types.VMwareDVSConfigInfo, change *types.VMwareDVSConfigSpec) error {
	change.ConfigVersion = read.ConfigVersion
	return run(ctx, op, methods.ReconfigureDvs_Task, &types.ReconfigureDvs_Task{This: op.self, Spec: change})
}

// setUplinks also rewrites the order that port groups inherit, which may name only uplinks that exist. A new uplink is active in it.
func setUplinks(request *types.VMwareDVSConfigSpec, config types.VMwareDVSConfigInfo, names []string) {
	before, inherited := uplinkNames(config), ownTeaming(defaultSetting(config))
	if slices.Equal(before, names) {
		return
	}
	order := &types.VMwareUplinkPortOrderPolicy{
		ActiveUplinkPort: renamed(inherited.Texts("active"), before, names), StandbyUplinkPort: renamed(inherited.Texts("standby"), before, names),
	}
	isAggregation := func(name string) bool { return !slices.Contains(names, name) }
	if !slices.ContainsFunc(order.ActiveUplinkPort, isAggregation) { // such a group must be active alone
		order.ActiveUplinkPort = append(order.ActiveUplinkPort, names[min(len(before), len(names)):]...)
	}
	request.UplinkPortPolicy = &types.DVSNameArrayUplinkPortPolicy{UplinkPortName: names}
	request.DefaultPortConfig = &types.VMwareDVSPortSetting{UplinkTeamingPolicy: &types.VmwareUplinkPortTeamingPolicy{UplinkPortOrder: order}}
}

// renamed gives each uplink in an order the name that its position gets, and drops those that go.
func renamed(order, before, after []string) (names []string) {
	for _, name := range order {
		if at := slices.Index(before, name); at < 0 {
			names = append(names, name)
		} else if at < len(after) {
			names = append(names, after[at])
		}
	}
	return names
}

// setNICs sends all the NICs of each host on which any changes. The others keep their ports.
func (op *operation) setNICs(ctx context.Context, request *types.VMwareDVSConfigSpec, config types.VMwareDVSConfigInfo) error {
	changes := map[moRef]map[string]spec.Values{} // by host and NIC; nil removes
	var refs []moRef
	for _, change := range op.Parts["nics"] {
		part, after := records(change.Before, change.After)
		if after != nil {
			part = after
		}
		host := op.moRef(part.Ref("host"))
		if changes[host] == nil {
			changes[host], refs = map[string]spec.Values{}, append(refs, host)
		}
		changes[host][part.Text("nic")] = after
	}
	hosts, err := op.Fetch(ctx, refs, moHost, proxySwitchPath)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		backing, err := changedBacking(config, host, changes[host.Ref])
		if err != nil {
			return fmt.Errorf("host %s: %w", op.tree.nodes[host.Ref.Value].name, err)
		}
		request.Host = append(request.Host, types.DistributedVirtualSwitchHostMemberConfigSpec{Operation: string(types.ConfigSpecOperationEdit), Host: host.Ref, Backing: backing})
	}
	return nil
}

func changedBacking(config types.VMwareDVSConfigInfo, host entity, changes map[string]spec.Values) (*types.DistributedVirtualSwitchHostMemberPnicBacking, error) {
	backing, ports := &types.DistributedVirtualSwitchHostMemberPnicBacking{}, proxySwitch(host, config.Uuid).UplinkPort
	for _, member := range config.Host {
		for _, nic := range backingNICs(member.Config.Backing) {
			if _, changed := changes[nic.PnicDevice]; !changed && orZero(member.Config.Host) == host.Ref {
				backing.PnicSpec = append(backing.PnicSpec, nic)
			}
		}
	}
	for _, nic := range slices.Sorted(maps.Keys(changes)) {
		if changes[nic] == nil {
			continue
		}
		at := slices.IndexFunc(ports, func(port types.KeyValue) bool { return port.Value == changes[nic].Text("uplink") })
		if at < 0 || len(config.UplinkPortgroup) == 0 {
			return nil, fmt.Errorf("it has no port for the uplink %q: see to it that it is connected, and is one of the switch's hosts", changes[nic].Text("uplink"))
		}
		backing.PnicSpec = append(backing.PnicSpec, types.DistributedVirtualSwitchHostMemberPnicSpec{
			PnicDevice: nic, UplinkPortKey: ports[at].Key, UplinkPortgroupKey: config.UplinkPortgroup[0].Value,
		})
	}
	return backing, nil
}
