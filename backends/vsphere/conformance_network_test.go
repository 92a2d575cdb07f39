package vsphere_test

import "github.com/invctl/invctl/backends/internal/conformance"

// unstated is the field of a fact about what a step leaves as it was.
const unstated = ""

func uplinkCases() []conformance.Case {
	const (
		order    = "config.defaultPortConfig.uplinkTeamingPolicy.uplinkPortOrder."
		teaming  = "config.defaultPortConfig.uplinkTeamingPolicy."
		security = "config.defaultPortConfig.macManagementPolicy."
		proxy    = "summary.hostMember[name=DC0_C0_H0].config.network.proxySwitch[dvsName=subject]."
		nics     = "config.host.config[host.name=DC0_C0_H0].backing.pnicSpec"
	)
	return []conformance.Case{
		{Name: "DistributedSwitch with uplinks", Kind: "DistributedSwitch", Steps: []string{
			`spec: {datacenter: DC0, hosts: [DC0_C0_H0, DC0_C0_H1], uplinks: [a, b],
  nics: [{host: DC0_C0_H0, nic: vmnic1, uplink: b}, {host: DC0_C0_H1, nic: vmnic3, uplink: a}]}`,
			`{spec: {uplinks: [a, right, c], nics: [{host: DC0_C0_H0, nic: vmnic1, uplink: c}, {host: DC0_C0_H0, nic: vmnic2, uplink: right}]}, ownership: {nics: exclusive}}`,
			"spec: {uplinks: [a], nics: [{host: DC0_C0_H0, nic: vmnic2, uplink: a}]}",
			"spec: {nics: []}",
		}, Facts: facts(
			from(0, "uplinks", "config.uplinkPortPolicy.uplinkPortName", "a b", "a right c", "a"),
			from(0, "uplinks", order+"activeUplinkPort", "a b", "a right c", "a"),
			from(0, "nics.nic", nics+".pnicDevice", "vmnic1", "vmnic1 vmnic2", "vmnic2"),
			from(3, "nics", nics, ""),
			from(0, "nics.host", "config.host.config[backing.pnicSpec.pnicDevice=vmnic3].host.name", "DC0_C0_H1", ""),
			from(0, "nics.uplink", nics+"[pnicDevice=vmnic1].uplinkPortKey:position", "1", "2"),
			from(1, "nics.uplink", nics+"[pnicDevice=vmnic2].uplinkPortKey:position", "1", "0"),
			from(0, "nics.uplink", proxy+"uplinkPort[key:position=1].value", "b", "right"),
		)},
		{Name: "PortGroup with policies", Kind: "PortGroup", Steps: []string{
			`spec: {switch: DVS0, vlan: 7, security: {promiscuous: true, macChanges: false},
  teaming: {loadBalancing: none, active: [uplink2, uplink1], standby: [uplink3], failback: false, notifySwitches: false}}`,
			"spec: {security: {macChanges: true, forgedTransmits: true}, teaming: {loadBalancing: nicLoad, active: [uplink3], failback: true, notifySwitches: true}}",
			"spec: {security: {promiscuous: false, forgedTransmits: false}, teaming: {loadBalancing: ipHash}}",
			"spec: {teaming: {loadBalancing: sourceMAC}}", "spec: {teaming: {loadBalancing: sourcePort}}",
			"spec: {teaming: {loadBalancing: null, active: null, failback: null, notifySwitches: null}}",
		}, Facts: facts(
			from(5, "vlan", "config.defaultPortConfig.vlan.vlanId", "7"),
			from(0, "security.promiscuous", security+"allowPromiscuous", "true"),
			from(1, unstated, security+"allowPromiscuous", "true"),
			from(2, "security.promiscuous", security+"allowPromiscuous", "false"),
			from(0, "security.macChanges", security+"macChanges", "false", "true"),
			from(2, unstated, security+"macChanges", "true"),
			from(1, "security.forgedTransmits", security+"forgedTransmits", "true", "false"),
			from(0, "teaming.loadBalancing", teaming+"policy.value", "failover_explicit", "loadbalance_loadbased", "loadbalance_ip", "loadbalance_srcmac", "loadbalance_srcid"),
			from(4, "teaming.loadBalancing", teaming+"policy.inherited", "false", "true"),
			from(0, "teaming.active", order+"activeUplinkPort", "uplink2 uplink1", "uplink3"),
			from(2, unstated, order+"activeUplinkPort", "uplink3"),
			from(5, "teaming.active", order+"activeUplinkPort", "uplink1 uplink2 uplink3 uplink4"),
			from(0, "teaming.standby", order+"standbyUplinkPort", "uplink3", ""),
			from(0, "teaming.failback", teaming+"rollingOrder.value", "true", "false"),
			from(0, "teaming.notifySwitches", teaming+"notifySwitches.value", "false", "true"),
			from(4, "teaming", teaming+"notifySwitches.inherited", "false", "true"),
		)},
	}
}

// standardPolicy adds to a case of a standard switch or port group the steps and facts of the policy at a path.
func standardPolicy(c conformance.Case, policy string) conformance.Case {
	first := len(c.Steps)
	c.Steps = append(c.Steps,
		`spec: {security: {promiscuous: true, macChanges: false, forgedTransmits: true},
  teaming: {loadBalancing: none, active: [vmnic3], standby: [vmnic2], failback: false, notifySwitches: false}}`,
		"spec: {security: {macChanges: true, forgedTransmits: false}, teaming: {loadBalancing: ipHash, active: [vmnic3, vmnic2], failback: true, notifySwitches: true}}",
		"spec: {security: {promiscuous: false}, teaming: {loadBalancing: sourceMAC}}", "spec: {teaming: {loadBalancing: sourcePort}}")
	c.Facts = facts(c.Facts,
		from(0, "host", "name", "DC0_C0_H1"),
		from(0, "datacenter", "parent.parent.parent.name", "DC0"),
		from(first, "security.promiscuous", policy+"security.allowPromiscuous", "true"),
		from(first+1, unstated, policy+"security.allowPromiscuous", "true"),
		from(first+2, "security.promiscuous", policy+"security.allowPromiscuous", "false"),
		from(first, "security.macChanges", policy+"security.macChanges", "false", "true"),
		from(first, "security.forgedTransmits", policy+"security.forgedTransmits", "true", "false"),
		from(first, "teaming.loadBalancing", policy+"nicTeaming.policy", "failover_explicit", "loadbalance_ip", "loadbalance_srcmac", "loadbalance_srcid"),
		from(first, "teaming.active", policy+"nicTeaming.nicOrder.activeNic", "vmnic3", "vmnic3 vmnic2"),
		from(first+2, unstated, policy+"nicTeaming.nicOrder.activeNic", "vmnic3 vmnic2"),
		from(first, "teaming.standby", policy+"nicTeaming.nicOrder.standbyNic", "vmnic2", ""),
		from(first, "teaming.failback", policy+"nicTeaming.rollingOrder", "true", "false"),
		from(first, "teaming.notifySwitches", policy+"nicTeaming.notifySwitches", "false", "true"))
	return c
}

func standardCases() []conformance.Case {
	const vswitch, group = "config.network.vswitch[name=storage].", "config.network.portgroup.spec[name=a/b]."
	bridged := standardPolicy(conformance.Case{Kind: "StandardSwitch", Steps: []string{
		"spec: {datacenter: DC0, host: DC0_C0_H1, name: storage, mtu: 9000, nics: [vmnic1, vmnic2], teaming: {active: [vmnic1], standby: [vmnic2]}}",
		"{spec: {mtu: 1500, nics: [vmnic2, vmnic3], teaming: {}}, ownership: {nics: exclusive}}",
	}, Facts: facts(
		from(0, "name", "config.network.vswitch.name", "storage vSwitch0"),
		from(0, "mtu", vswitch+"mtu", "9000", "1500"),
		from(0, "nics", vswitch+"spec.bridge.nicDevice", "vmnic1 vmnic2", "vmnic2 vmnic3"),
		from(0, "nics", vswitch+"spec.policy.nicTeaming.nicOrder.activeNic", "vmnic1", "vmnic3"),
		from(0, "nics", vswitch+"spec.policy.nicTeaming.nicOrder.standbyNic", "vmnic2", "vmnic2"),
	)}, vswitch+"spec.policy.")
	bridged.Facts = facts(bridged.Facts, from(len(bridged.Steps), "nics", vswitch+"spec.bridge", ""))
	bridged.Steps = append(bridged.Steps, "spec: {nics: []}")

	tagged := standardPolicy(conformance.Case{Kind: "StandardPortGroup", Given: doc("StandardSwitch", "storage", "host: DC0_C0_H1, nics: [vmnic2, vmnic3]"), Steps: []string{
		"spec: {datacenter: DC0, host: DC0_C0_H1, name: a/b, switch: storage, vlan: 4095, teaming: {active: [vmnic2]}}", "spec: {vlan: 0}",
	}, Facts: facts(
		from(0, "name", "network[name=a%2fb]._type", "Network"),
		from(0, "switch", group+"vswitchName", "storage"),
		from(0, "vlan", group+"vlanId", "4095", "0"),
		from(0, "teaming.active", group+"policy.nicTeaming.nicOrder.activeNic", "vmnic2", "vmnic2"),
	)}, group+"policy.")
	tagged.Facts = facts(tagged.Facts,
		from(len(tagged.Steps), "security.promiscuous", group+"policy.security.allowPromiscuous", ""),
		from(len(tagged.Steps), "teaming.active", group+"policy.nicTeaming.nicOrder", ""))
	tagged.Steps = append(tagged.Steps, "spec: {security: {promiscuous: null}, teaming: {loadBalancing: null, active: null, failback: null}}")
	return []conformance.Case{bridged, tagged}
}
