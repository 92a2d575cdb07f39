package simulator

import (
	"cmp"
	"fmt"
	"slices"

	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/simulator/esx"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const physicalNICs = 6

// equipNetwork gives a host vmnic0 to vmnic5. The first is on vSwitch0, which has "VM Network" and, with vmk0 on it, "Management Network".
func (v *vcenter) equipNetwork(host *mo.HostSystem) {
	stock := esx.HostConfigInfo.Network
	network := deepCopy(&types.HostNetworkInfo{Vswitch: stock.Vswitch, Portgroup: stock.Portgroup, Vnic: stock.Vnic})
	for i := range physicalNICs {
		network.Pnic = append(network.Pnic, types.PhysicalNic{Device: fmt.Sprint("vmnic", i), LinkSpeed: &types.PhysicalNicLinkInfo{SpeedMb: 10000, Duplex: true}})
	}
	host.Config.Network = network
	host.ConfigManager.NetworkSystem = new(v.registry.Put(&vcsim.HostNetworkSystem{Host: host}).Reference())
}

// onHost has serve answer a method of a host's network system.
func onHost[R any](v *vcenter, serve func(*mo.HostSystem, *R) error) {
	handle(v, func(_ *call, system *vcsim.HostNetworkSystem, request *R) error {
		if system.Host.Runtime.ConnectionState != types.HostSystemConnectionStateConnected {
			return refuse(&types.HostNotConnected{}, "Unable to communicate with the remote host, since it is disconnected.")
		}
		defer v.reindex(v.datacenterOf(system.Host.Self))
		return serve(system.Host, request)
	})
}

func (v *vcenter) handleHostNetworks() {
	onHost(v, addStandardSwitch)
	onHost(v, func(host *mo.HostSystem, request *types.UpdateVirtualSwitch) error {
		at := switchIndex(host, request.VswitchName)
		if at < 0 {
			return notOnHost(request.VswitchName)
		}
		return configureStandardSwitch(host, &host.Config.Network.Vswitch[at], request.Spec)
	})
	onHost(v, v.removeStandardSwitch)
	onHost(v, func(host *mo.HostSystem, request *types.AddPortGroup) error {
		if groupIndex(host, request.Portgrp.Name) >= 0 {
			return refuse(&types.AlreadyExists{Name: request.Portgrp.Name}, "The specified key, name, or identifier already exists.")
		}
		if err := checkStandardGroup(host, request.Portgrp); err != nil {
			return err
		}
		host.Config.Network.Portgroup = append(host.Config.Network.Portgroup, types.HostPortGroup{Spec: request.Portgrp})
		v.connectHosts(v.datacenterOf(host.Self), request.Portgrp.Name, host)
		return nil
	})
	onHost(v, func(host *mo.HostSystem, request *types.UpdatePortGroup) error {
		at := groupIndex(host, request.PgName)
		if at < 0 {
			return notOnHost(request.PgName)
		}
		if request.Portgrp.Name != request.PgName {
			return refuse(&types.NotImplemented{}, "The simulator does not rename a standard port group.")
		}
		err := checkStandardGroup(host, request.Portgrp)
		if err == nil {
			host.Config.Network.Portgroup[at].Spec = request.Portgrp
		}
		return err
	})
	onHost(v, func(host *mo.HostSystem, request *types.RemovePortGroup) error {
		return v.removeStandardGroup(host, request.PgName)
	})
}

func notOnHost(name string) error {
	return refuse(&types.NotFound{}, "The object or item referred to could not be found: %s.", name)
}

func switchIndex(host *mo.HostSystem, name string) int {
	return slices.IndexFunc(host.Config.Network.Vswitch, func(s types.HostVirtualSwitch) bool { return s.Name == name })
}

func groupIndex(host *mo.HostSystem, name string) int {
	return slices.IndexFunc(host.Config.Network.Portgroup, func(group types.HostPortGroup) bool { return group.Spec.Name == name })
}

func bridgedNICs(spec types.HostVirtualSwitchSpec) []string {
	if bond, ok := spec.Bridge.(*types.HostVirtualSwitchBondBridge); ok {
		return bond.NicDevice
	}
	return nil
}

// checkFreeNICs refuses NICs that the host lacks, or that a switch has other than the one with that name or UUID.
func checkFreeNICs(host *mo.HostSystem, taker string, nics []string) error {
	network := host.Config.Network
	for _, nic := range nics {
		switch {
		case !slices.ContainsFunc(network.Pnic, func(has types.PhysicalNic) bool { return has.Device == nic }):
			return notOnHost(nic)
		case slices.ContainsFunc(network.Vswitch, func(s types.HostVirtualSwitch) bool {
			return s.Name != taker && slices.Contains(bridgedNICs(s.Spec), nic)
		}),
			slices.ContainsFunc(network.ProxySwitch, func(s types.HostProxySwitch) bool {
				return s.DvsUuid != taker && slices.Contains(backingDevices(s.Spec.Backing), nic)
			}):
			return inUse(host.Self, nic)
		}
	}
	return nil
}

func checkNICOrder(policy *types.HostNetworkPolicy, nics []string) error {
	if policy.NicTeaming == nil || policy.NicTeaming.NicOrder == nil {
		return nil
	}
	order := policy.NicTeaming.NicOrder
	if slices.ContainsFunc(slices.Concat(order.ActiveNic, order.StandbyNic), func(nic string) bool { return !slices.Contains(nics, nic) }) {
		return invalidArgument("spec.policy.nicTeaming.nicOrder")
	}
	return nil
}

func addStandardSwitch(host *mo.HostSystem, request *types.AddVirtualSwitch) error {
	if switchIndex(host, request.VswitchName) >= 0 {
		return refuse(&types.AlreadyExists{Name: request.VswitchName}, "The specified key, name, or identifier already exists.")
	}
	if request.VswitchName == "" || len(request.VswitchName) > 32 {
		return invalidArgument("vswitchName")
	}
	spec := *cmp.Or(request.Spec, &types.HostVirtualSwitchSpec{NumPorts: 128})
	added := types.HostVirtualSwitch{Name: request.VswitchName, Mtu: 1500, Spec: types.HostVirtualSwitchSpec{Policy: &types.HostNetworkPolicy{
		Security: &types.HostNetworkSecurityPolicy{AllowPromiscuous: new(false), MacChanges: new(false), ForgedTransmits: new(false)},
		NicTeaming: &types.HostNicTeamingPolicy{
			Policy: "loadbalance_srcid", NotifySwitches: new(true), RollingOrder: new(false), NicOrder: &types.HostNicOrderPolicy{ActiveNic: bridgedNICs(spec)},
		},
	}}}
	err := configureStandardSwitch(host, &added, spec)
	if err == nil {
		host.Config.Network.Vswitch = append(host.Config.Network.Vswitch, added)
	}
	return err
}

// configureStandardSwitch keeps the policy if the spec has none.
func configureStandardSwitch(host *mo.HostSystem, target *types.HostVirtualSwitch, spec types.HostVirtualSwitchSpec) error {
	spec.Policy = cmp.Or(spec.Policy, target.Spec.Policy)
	if spec.NumPorts < 1 || spec.Bridge != nil && len(bridgedNICs(spec)) == 0 || spec.Policy.NicTeaming == nil || spec.Policy.NicTeaming.Policy == "" {
		return invalidArgument("spec")
	}
	if err := cmp.Or(checkFreeNICs(host, target.Name, bridgedNICs(spec)), checkNICOrder(spec.Policy, bridgedNICs(spec))); err != nil {
		return err
	}
	target.Spec, target.Mtu = spec, cmp.Or(spec.Mtu, target.Mtu)
	return nil
}

// removeStandardSwitch takes the port groups along.
func (v *vcenter) removeStandardSwitch(host *mo.HostSystem, request *types.RemoveVirtualSwitch) error {
	at := switchIndex(host, request.VswitchName)
	if at < 0 {
		return notOnHost(request.VswitchName)
	}
	for _, group := range slices.Clone(host.Config.Network.Portgroup) {
		if group.Spec.VswitchName == request.VswitchName {
			if err := v.removeStandardGroup(host, group.Spec.Name); err != nil {
				return err
			}
		}
	}
	host.Config.Network.Vswitch = slices.Delete(host.Config.Network.Vswitch, at, at+1)
	return nil
}

func checkStandardGroup(host *mo.HostSystem, spec types.HostPortGroupSpec) error {
	at := switchIndex(host, spec.VswitchName)
	switch {
	case at < 0:
		return notOnHost(spec.VswitchName)
	case spec.Name == "" || spec.VlanId < 0 || spec.VlanId > 4095:
		return invalidArgument("portgrp")
	}
	return checkNICOrder(&spec.Policy, bridgedNICs(host.Config.Network.Vswitch[at].Spec))
}

// removeStandardGroup minds only the ports that are in use, which those of a stopped VM are not.
func (v *vcenter) removeStandardGroup(host *mo.HostSystem, name string) error {
	at, config := groupIndex(host, name), host.Config.Network
	if at < 0 {
		return notOnHost(name)
	}
	if slices.ContainsFunc(config.Vnic, func(nic types.HostVirtualNic) bool { return nic.Portgroup == name }) {
		return inUse(host.Self, name)
	}
	for _, network := range all[mo.Network](v, host.Network) {
		if network.Self.Type != "Network" || network.Name != escape(name) {
			continue
		}
		runsHere := func(vm *mo.VirtualMachine) bool {
			return *vm.Runtime.Host == host.Self && vm.Runtime.PowerState == poweredOn
		}
		if slices.ContainsFunc(all[mo.VirtualMachine](v, network.Vm), runsHere) {
			return inUse(network.Self, name)
		}
		network.Host = without(network.Host, host.Self)
	}
	config.Portgroup = slices.Delete(config.Portgroup, at, at+1)
	return nil
}
