package vsphere_test

import "github.com/invctl/invctl/backends/internal/conformance"

// The paths of a VM's devices, by the keys that vSphere gives to their slots.
const (
	atSCSI0 = "config.hardware.device[key=2000]."
	atSCSI1 = "config.hardware.device[key=2001]."
	atSATA1 = "config.hardware.device[key=16001]."
	atIDE0  = "config.hardware.device[key=3000]."
	atNIC0  = "config.hardware.device[key=4000]."
	atNIC1  = "config.hardware.device[key=4001]."
	atNIC2  = "config.hardware.device[key=4002]."
)

func vmCases() []conformance.Case {
	return []conformance.Case{
		entityCase(conformance.Case{Kind: "VirtualMachine", Given: surroundings, Steps: []string{
			"spec: {" + placed + `, name: web, guestId: ubuntu64Guest, firmware: bios, cpus: 2, coresPerSocket: 1, memory: 3GiB, note: "one\ntwo <&>",
  cpuHotAdd: true, memoryHotAdd: false, nestedVirtualization: false, extraConfig: {guestinfo.a: "no", guestinfo.b: "1.10"}, powerState: running,
  disks: [{slot: "scsi0:0", size: 1GiB, provisioning: eagerZeroed}], cdroms: [{slot: "ide0:0"}], cloudInit: {userData: {env: SECRET}, metaData: "a: b"},
  nics: [{slot: 0, network: VM Network, adapter: e1000}]}`,
			"spec: {guestId: rhel8_64Guest, firmware: efi, cpus: 4, coresPerSocket: 2, memory: 5GiB, cpuHotAdd: false, memoryHotAdd: true}",
			"spec: {name: app, folder: apps, note: null, nestedVirtualization: true, extraConfig: {guestinfo.a: null, guestinfo.c: d}}",
			`spec: {disks: [{slot: "scsi0:0", size: 2GiB}, {slot: "scsi0:1", size: 3GiB, provisioning: thick}, {slot: "SATA0:1", size: 1GiB, datastore: filer, provisioning: thin}],
  cdroms: [{slot: "ide0:0", iso: "[LocalDS_0]a.iso"}], nics: [{slot: 0, network: DC0_DVPG0, connected: false},
  {slot: 1, network: VM Network, mac: 00-50-56-00-00-AB, adapter: vmxnet3}, {slot: 2, network: VM Network, adapter: e1000e}]}`,
			`{spec: {disks: [{slot: "scsi0:0", datastore: filer}], cdroms: [], nics: [{slot: 1, mac: null, connected: true}]},
  ownership: {disks: exclusive, cdroms: exclusive, nics: exclusive}}`,
			"spec: {resourcePool: gold, host: DC0_C0_H2, datastore: filer}",
			"spec: {resourcePool: null, cluster: other, host: esx}",
			"spec: {powerState: suspended}", "spec: {powerState: running}", "spec: {powerState: stopped}",
		}, Facts: facts(
			from(1, "name", "name", "web", "app"),
			from(0, "datacenter", "parent.parent.name", "DC0"),
			from(2, "folder", "parent.name", "apps"),
			from(5, "cluster", "resourcePool.owner.name", "DC0_C0", "other"),
			from(5, "host", "runtime.host.name", "DC0_C0_H2", "esx"),
			from(5, "resourcePool", "resourcePool.name", "gold", "Resources"),
			from(4, "datastore", "config.files.vmPathName", "[LocalDS_0] web/web.vmx", "[filer] web/web.vmx"),
			from(0, "guestId", "config.guestId", "ubuntu64Guest", "rhel8_64Guest"),
			from(0, "firmware", "config.firmware", "bios", "efi"),
			from(0, "cpus", "config.hardware.numCPU", "2", "4"),
			from(0, "coresPerSocket", "config.hardware.numCoresPerSocket", "1", "2"),
			from(0, "memory", "config.hardware.memoryMB", "3072", "5120"),
			from(0, "cpuHotAdd", "config.cpuHotAddEnabled", "true", "false", "false"),
			from(0, "memoryHotAdd", "config.memoryHotAddEnabled", "false", "true", "true"),
			from(0, "nestedVirtualization", "config.nestedHVEnabled", "false", "false", "true"),
			from(1, "note", "config.annotation", "one\ntwo <&>", ""),
			from(1, "extraConfig", "config.extraConfig[key=guestinfo.a].value", "no", ""),
			from(1, "extraConfig", "config.extraConfig[key=guestinfo.b].value", "1.10", "1.10"),
			from(0, "cloudInit.userData", "config.extraConfig[key=guestinfo.userdata].value:base64", "canary-secret"),
			from(0, "cloudInit.metaData", "config.extraConfig[key=guestinfo.metadata].value:base64", "a: b"),
			from(6, "powerState", "runtime.powerState", "poweredOn", "suspended", "poweredOn", "poweredOff"),

			from(3, "disks.slot", atSATA1+"unitNumber", "1", ""),
			from(2, "disks.size", atSCSI0+"capacityInBytes", "1073741824", "2147483648"),
			from(3, "disks.datastore", atSATA1+"backing.datastore.name", "filer"),
			from(3, "disks.datastore", atSCSI0+"backing.datastore.name", "LocalDS_0", "filer"),
			from(0, "disks.provisioning", atSCSI0+"backing.eagerlyScrub", "true"),
			from(0, "disks.provisioning", atSCSI0+"backing.thinProvisioned", "false"),
			from(3, "disks.provisioning", atSCSI1+"backing.eagerlyScrub", "false"),
			from(3, "disks.provisioning", atSCSI1+"backing.thinProvisioned", "false"),
			from(3, "disks.provisioning", atSATA1+"backing.thinProvisioned", "true"),

			from(0, "cdroms.slot", atIDE0+"_type", "VirtualCdrom"),
			from(3, "cdroms.iso", atIDE0+"backing.fileName", "[LocalDS_0] a.iso"),
			from(4, "", atIDE0+"_type", ""),

			from(3, "nics.slot", atNIC0+"unitNumber", "7", ""),
			from(3, "nics.slot", atNIC1+"unitNumber", "8", "8"),
			from(0, "nics.network", atNIC0+"backing.deviceName", "VM Network"),
			from(3, "nics.network", "network.name", "DC0_DVPG0 VM Network"),
			from(0, "nics.adapter", atNIC0+"_type", "VirtualE1000"),
			from(3, "nics.adapter", atNIC1+"_type", "VirtualVmxnet3"),
			from(3, "nics.adapter", atNIC2+"_type", "VirtualE1000e"),
			from(3, "nics.mac", atNIC1+"macAddress", "00:50:56:00:00:ab"),
			from(3, "nics.mac", atNIC1+"addressType", "manual", "assigned"),
			from(3, "nics.connected", atNIC0+"connectable.startConnected", "false"),
			from(4, "nics.connected", atNIC1+"connectable.startConnected", "true"),
		)}),
	}
}

func cloneCases() []conformance.Case {
	const (
		identity = "customization.identity."
		adapter  = "customization.nicSettingMap.adapter."
		cluster  = "runtime.host.parent.configurationEx."
	)
	return []conformance.Case{
		{Name: "Linux clone", Kind: "VirtualMachine",
			Given: vmDoc("a", "") + vmDoc("b", "") + doc("VMGroup", "group", "cluster: DC0_C0") + doc("Rule", "apart", "cluster: DC0_C0, type: antiAffinity, vms: [a, b]"),
			Steps: []string{
				`spec: {cluster: DC0_C0, template: base, groups: [group], rules: [apart], customization: {linux: {hostname: web, domain: example.com, timeZone: UTC},
  nics: [{slot: 0, address: 192.0.2.5/24}], gateway: 192.0.2.1, dnsServers: [192.0.2.54, 192.0.2.53], dnsSuffixes: [example.org]}}`,
				"{spec: {groups: [], rules: []}, ownership: {groups: exclusive, rules: exclusive}}",
				"spec: {isTemplate: true}", "spec: {note: Golden.}", "spec: {isTemplate: false, powerState: running}",
			}, Facts: facts(
				from(0, "template", "config.guestId", "ubuntu64Guest"),
				from(0, "groups", cluster+"group[name=group].vm.name", conformance.Key, ""),
				from(0, "rules", cluster+"rule[name=apart].vm.name", "a b "+conformance.Key, "a b"),
				from(2, "isTemplate", "config.template", "true", "true", "false"),
				from(0, "customization.linux.hostname", identity+"hostName.name", "web"),
				from(0, "customization.linux.domain", identity+"domain", "example.com"),
				from(0, "customization.linux.timeZone", identity+"timeZone", "UTC"),
				from(4, "customization.nics.slot", "guest.net[deviceConfigId=4000].ipConfig.ipAddress[prefixLength=24].ipAddress", "192.0.2.5"),
				from(0, "customization.nics.address", adapter+"ip.ipAddress", "192.0.2.5"),
				from(0, "customization.nics.address", adapter+"subnetMask", "255.255.255.0"),
				from(0, "customization.gateway", adapter+"gateway", "192.0.2.1"),
				from(0, "customization.dnsServers", "customization.globalIPSettings.dnsServerList", "192.0.2.54 192.0.2.53"),
				from(0, "customization.dnsSuffixes", "customization.globalIPSettings.dnsSuffixList", "example.org"),
			)},
		{Name: "Windows clone in a domain", Kind: "VirtualMachine", Steps: []string{
			`spec: {host: DC0_C0_H1, template: base, customization: {windows: {hostname: win, adminPassword: {env: ADMIN_PASSWORD}, domain: corp.example.com,
  domainUser: joiner, domainPassword: {env: JOIN_PASSWORD}, domainOU: "OU=a", organization: Example, productKey: {env: SECRET}, timeZone: 110}}}`,
		}, Facts: facts(
			from(0, "customization.windows.hostname", identity+"userData.computerName.name", "win"),
			from(0, "customization.windows.adminPassword", identity+"guiUnattended.password.value", "admin-secret"),
			from(0, "customization.windows.domain", identity+"identification.joinDomain", "corp.example.com"),
			from(0, "customization.windows.domainUser", identity+"identification.domainAdmin", "joiner"),
			from(0, "customization.windows.domainPassword", identity+"identification.domainAdminPassword.value", "join-secret"),
			from(0, "customization.windows.domainOU", identity+"identification.domainOU", "OU=a"),
			from(0, "customization.windows.organization", identity+"userData.orgName", "Example"),
			from(0, "customization.windows.productKey", identity+"userData.productId", "canary-secret"),
			from(0, "customization.windows.timeZone", identity+"guiUnattended.timeZone", "110"),
		)},
		{Name: "Windows clone in a workgroup", Kind: "VirtualMachine", Steps: []string{
			"spec: {cluster: DC0_C0, template: base, isTemplate: false, customization: {windows: {workgroup: LAB}}}",
		}, Facts: from(0, "customization.windows.workgroup", identity+"identification.joinWorkgroup", "LAB")},
	}
}

// ruleCases are those of a cluster's groups and rules, whose paths start at the cluster.
func ruleCases() []conformance.Case {
	const group, rule = "configurationEx.group.", "configurationEx.rule."
	pair := vmDoc("a", "") + vmDoc("b", "")
	groups := doc("VMGroup", "v1", "cluster: DC0_C0") + doc("VMGroup", "v2", "cluster: DC0_C0") +
		doc("HostGroup", "h1", "cluster: DC0_C0") + doc("HostGroup", "h2", "cluster: DC0_C0")
	inCluster := facts(from(0, "datacenter", "parent.parent.name", "DC0"), from(0, "cluster", "name", "DC0_C0"))
	return []conformance.Case{
		{Kind: "VMGroup", Given: pair, Steps: []string{
			"spec: {datacenter: DC0, cluster: DC0_C0, name: 'web: all', vms: [a]}", "{spec: {vms: [b]}, ownership: {vms: exclusive}}",
		}, Facts: facts(inCluster,
			from(0, "name", group+"name", "web: all"),
			from(0, "vms", group+"vm.name", "a", "b"),
		)},
		{Kind: "HostGroup", Steps: []string{
			"spec: {datacenter: DC0, cluster: DC0_C0, name: left, hosts: [DC0_C0_H0]}", "{spec: {hosts: [DC0_C0_H1]}, ownership: {hosts: exclusive}}",
		}, Facts: facts(inCluster,
			from(0, "name", group+"name", "left"),
			from(0, "hosts", group+"host.name", "DC0_C0_H0", "DC0_C0_H1"),
		)},
		{Kind: "Rule", Given: pair + vmDoc("c", ""), Steps: []string{
			"spec: {datacenter: DC0, cluster: DC0_C0, name: together, type: affinity, enabled: true, vms: [a, b]}",
			"spec: {enabled: false}", "{spec: {vms: [b, c]}, ownership: {vms: exclusive}}",
		}, Facts: facts(inCluster,
			from(0, "name", rule+"name", "together"),
			from(0, "type", rule+"_type", "ClusterAffinityRuleSpec"),
			from(0, "enabled", rule+"enabled", "true", "false"),
			from(1, "vms", rule+"vm.name", "a b", "b c"),
		)},
		{Name: "Rule that keeps VMs apart", Kind: "Rule", Given: pair, Steps: []string{"spec: {cluster: DC0_C0, type: antiAffinity, vms: [a, b]}"},
			Facts: from(0, "type", rule+"_type", "ClusterAntiAffinityRuleSpec")},
		{Name: "Rule that keeps a group off hosts", Kind: "Rule", Given: groups, Steps: []string{
			"spec: {cluster: DC0_C0, type: hostAntiAffinity, vmGroup: v1, hostGroup: h1, mandatory: false}", "spec: {vmGroup: v2, hostGroup: h2, mandatory: true}",
		}, Facts: facts(
			from(0, "type", rule+"affineHostGroupName", ""),
			from(0, "mandatory", rule+"mandatory", "false", "true"),
			from(0, "vmGroup", rule+"vmGroupName", "v1", "v2"),
			from(0, "hostGroup", rule+"antiAffineHostGroupName", "h1", "h2"),
		)},
		{Name: "Rule that keeps a group on hosts", Kind: "Rule", Given: groups, Steps: []string{"spec: {cluster: DC0_C0, type: hostAffinity, vmGroup: v1, hostGroup: h1}"},
			Facts: from(0, "type", rule+"affineHostGroupName", "h1")},
	}
}
