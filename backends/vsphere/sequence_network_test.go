package vsphere_test

import (
	"strings"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/sequence"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
)

var balancingWords = map[string]string{"loadbalance_srcid": "sourcePort", "loadbalance_srcmac": "sourceMAC", "failover_explicit": "none"}

// describeUplinks takes a NIC's name for its key, since the recipes hand out those of one host.
func (i observation) describeUplinks(o *sequence.Object, dvs *mo.DistributedVirtualSwitch) {
	o.Set("uplinks", strings.Join(dvs.Config.GetDVSConfigInfo().UplinkPortPolicy.(*types.DVSNameArrayUplinkPortPolicy).UplinkPortName, " "))
	for _, host := range dvs.Summary.HostMember {
		for _, proxy := range simulator.Inspected[mo.HostSystem](i.Inspection, host).Config.Network.ProxySwitch {
			for _, nic := range proxy.Spec.Backing.(*types.DistributedVirtualSwitchHostMemberPnicBacking).PnicSpec {
				for _, port := range proxy.UplinkPort {
					if proxy.DvsUuid == dvs.Uuid && port.Key == nic.UplinkPortKey {
						o.Set("nics["+nic.PnicDevice+"].host", i.ref(&host))
						o.Set("nics["+nic.PnicDevice+"].uplink", port.Value)
					}
				}
			}
		}
	}
}

func describePolicies(o *sequence.Object, ports *types.VMwareDVSPortSetting) {
	teaming := ports.UplinkTeamingPolicy
	o.Set("security.promiscuous", isSet(ports.MacManagementPolicy.AllowPromiscuous))
	o.Set("security.macChanges", isSet(ports.MacManagementPolicy.MacChanges))
	o.Set("teaming.loadBalancing", balancingWords[teaming.Policy.Value])
	o.Set("teaming.failback", !isSet(teaming.RollingOrder.Value))
	if !teaming.UplinkPortOrder.Inherited {
		o.Set("teaming.active", strings.Join(teaming.UplinkPortOrder.ActiveUplinkPort, " "))
	}
}

func (i observation) standardNetworks(host types.ManagedObjectReference) (objects []*sequence.Object) {
	add := func(kind, name string, policy types.HostNetworkPolicy) *sequence.Object {
		o := sequence.NewObject(kind, host.Value+":"+name, name)
		o.Set("host", i.ref(&host))
		if security := policy.Security; security != nil && security.AllowPromiscuous != nil {
			o.Set("security.promiscuous", *security.AllowPromiscuous)
		}
		if teaming := policy.NicTeaming; teaming != nil {
			if o.Set("teaming.loadBalancing", balancingWords[teaming.Policy]); teaming.RollingOrder != nil {
				o.Set("teaming.failback", !*teaming.RollingOrder)
			}
		}
		objects = append(objects, o)
		return o
	}
	network := simulator.Inspected[mo.HostSystem](i.Inspection, host).Config.Network
	for _, found := range network.Vswitch {
		o := add("StandardSwitch", found.Name, *found.Spec.Policy)
		o.Set("mtu", found.Mtu)
		if bond, ok := found.Spec.Bridge.(*types.HostVirtualSwitchBondBridge); ok {
			for _, nic := range bond.NicDevice {
				o.Add("nics", nic)
			}
		}
	}
	for _, found := range network.Portgroup {
		o := add("StandardPortGroup", found.Spec.Name, found.Spec.Policy)
		o.Set("switch", sequence.Ref("StandardSwitch", host.Value+":"+found.Spec.VswitchName))
		o.Set("vlan", found.Spec.VlanId)
	}
	return objects
}
