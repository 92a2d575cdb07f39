package simulator

import (
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// switchPortSetting is the default of a new switch, as a real vCenter 8 has it.
func switchPortSetting(uplinks []string) *types.VMwareDVSPortSetting {
	return &types.VMwareDVSPortSetting{
		Vlan:                &types.VmwareDistributedVirtualSwitchVlanIdSpec{},
		MacManagementPolicy: &types.DVSMacManagementPolicy{AllowPromiscuous: new(false), MacChanges: new(false), ForgedTransmits: new(false)},
		UplinkTeamingPolicy: &types.VmwareUplinkPortTeamingPolicy{
			Policy: &types.StringPolicy{Value: "loadbalance_srcid"}, NotifySwitches: &types.BoolPolicy{Value: new(true)}, RollingOrder: &types.BoolPolicy{Value: new(false)},
			UplinkPortOrder: &types.VMwareUplinkPortOrderPolicy{ActiveUplinkPort: uplinks},
		},
	}
}

func uplinkNames(policy types.BaseDVSUplinkPortPolicy) []string {
	return policy.(*types.DVSNameArrayUplinkPortPolicy).UplinkPortName
}

func changeTeaming(setting, spec types.BaseDVPortSetting) {
	own := setting.(*types.VMwareDVSPortSetting)
	if change, ok := spec.(*types.VMwareDVSPortSetting); ok && change.UplinkTeamingPolicy != nil {
		if own.UplinkTeamingPolicy == nil {
			own.UplinkTeamingPolicy = &types.VmwareUplinkPortTeamingPolicy{}
		}
		overlay(own.UplinkTeamingPolicy, change.UplinkTeamingPolicy)
		own.UplinkTeamingPolicy.Inherited = change.UplinkTeamingPolicy.Inherited
	}
}

// inherit fills in what a port group does not set. vCenter reports it with the switch's value, flagged as inherited.
func inherit(setting, defaults types.BaseDVPortSetting) {
	own, from := setting.(*types.VMwareDVSPortSetting), defaults.(*types.VMwareDVSPortSetting)
	follow(&own.MacManagementPolicy, from.MacManagementPolicy)
	follow(&own.UplinkTeamingPolicy, from.UplinkTeamingPolicy)
	teaming, theirs := own.UplinkTeamingPolicy, from.UplinkTeamingPolicy
	if teaming.Inherited {
		teaming.Policy, teaming.NotifySwitches, teaming.RollingOrder, teaming.UplinkPortOrder = nil, nil, nil, nil
	}
	follow(&teaming.Policy, theirs.Policy)
	follow(&teaming.NotifySwitches, theirs.NotifySwitches)
	follow(&teaming.RollingOrder, theirs.RollingOrder)
	follow(&teaming.UplinkPortOrder, theirs.UplinkPortOrder)
}

func follow[T any, P interface {
	*T
	types.BaseInheritablePolicy
}](own *P, from P) {
	if *own == nil || (*own).GetInheritablePolicy().Inherited {
		*own = deepCopy(from)
		(*own).GetInheritablePolicy().Inherited = true
	}
}

// checkOrder refuses an order of its own that names what the switch lacks.
func checkOrder(setting types.BaseDVPortSetting, config *types.VMwareDVSConfigInfo) error {
	teaming := setting.(*types.VMwareDVSPortSetting).UplinkTeamingPolicy
	if teaming == nil || teaming.UplinkPortOrder.Inherited {
		return nil
	}
	for _, name := range slices.Concat(teaming.UplinkPortOrder.ActiveUplinkPort, teaming.UplinkPortOrder.StandbyUplinkPort) {
		isGroup := func(group types.VMwareDvsLacpGroupConfig) bool { return group.Name == name }
		if !slices.Contains(uplinkNames(config.UplinkPortPolicy), name) && !slices.ContainsFunc(config.LacpGroupConfig, isGroup) {
			return invalidArgument("spec.uplinkTeamingPolicy.uplinkPortOrder")
		}
	}
	return nil
}

// checkUplinks refuses a switch whose orders or NICs are on uplinks that it lacks.
func (v *vcenter) checkUplinks(dvs *mo.DistributedVirtualSwitch, config *types.VMwareDVSConfigInfo) error {
	for _, group := range all[mo.DistributedVirtualPortgroup](v, dvs.Portgroup) {
		if checkOrder(group.Config.DefaultPortConfig, config) != nil {
			return inUse(group.Self, group.Name)
		}
	}
	for _, member := range config.Host {
		free := proxySwitch(&config.DVSConfigInfo, member).UplinkPort
		for _, nic := range member.Config.Backing.(*types.DistributedVirtualSwitchHostMemberPnicBacking).PnicSpec {
			at := slices.IndexFunc(free, func(port types.KeyValue) bool { return port.Key == nic.UplinkPortKey })
			if at < 0 {
				return invalidArgument("spec.host.backing.pnicSpec.uplinkPortKey")
			}
			free = slices.Delete(free, at, at+1)
		}
	}
	return checkOrder(config.DefaultPortConfig, config)
}

// proxySwitch is a host's part of a switch. Its ports are listed last first, as nothing promises their order.
func proxySwitch(config *types.DVSConfigInfo, member types.DistributedVirtualSwitchHostMember) types.HostProxySwitch {
	proxy := types.HostProxySwitch{DvsUuid: config.Uuid, DvsName: config.Name, Spec: types.HostProxySwitchSpec{Backing: member.Config.Backing}}
	for i, name := range slices.Backward(uplinkNames(config.UplinkPortPolicy)) {
		proxy.UplinkPort = append(proxy.UplinkPort, types.KeyValue{Key: fmt.Sprint(member.Config.Host.Value, "-", i), Value: name})
	}
	return proxy
}

func backingDevices(backing types.BaseDistributedVirtualSwitchHostMemberBacking) (devices []string) {
	if nics, ok := backing.(*types.DistributedVirtualSwitchHostMemberPnicBacking); ok {
		for _, nic := range nics.PnicSpec {
			devices = append(devices, nic.PnicDevice)
		}
	}
	return devices
}

func (v *vcenter) hasAdapters(group *mo.DistributedVirtualPortgroup) bool {
	return slices.ContainsFunc(all[mo.HostSystem](v, group.Host), func(host *mo.HostSystem) bool {
		return slices.ContainsFunc(host.Config.Network.Vnic, func(nic types.HostVirtualNic) bool {
			return nic.Spec.DistributedVirtualPort != nil && nic.Spec.DistributedVirtualPort.PortgroupKey == group.Key
		})
	})
}

// AddAdapter gives a host a VMkernel adapter, with frames of that size, on a distributed port group.
func (s *Server) AddAdapter(host, portGroup types.ManagedObjectReference, mtu int32) {
	s.control(func(v *vcenter) {
		group, network := get[mo.DistributedVirtualPortgroup](v, portGroup), get[mo.HostSystem](v, host).Config.Network
		port := &types.DistributedVirtualSwitchPortConnection{SwitchUuid: get[mo.DistributedVirtualSwitch](v, *group.Config.DistributedVirtualSwitch).Uuid, PortgroupKey: group.Key}
		network.Vnic = append(network.Vnic, types.HostVirtualNic{Device: fmt.Sprint("vmk", len(network.Vnic)), Spec: types.HostVirtualNicSpec{Mtu: mtu, DistributedVirtualPort: port}})
	})
}
