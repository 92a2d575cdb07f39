package vsphere_test

import "github.com/invctl/invctl/backends/internal/conformance"

func folderDoc(name, folderType string) string {
	return doc("Folder", name, "datacenter: DC0, type: "+folderType)
}

func folderCases() []conformance.Case {
	cases := []conformance.Case{
		entityCase(conformance.Case{Kind: "Datacenter", Given: doc("Folder", "europe", "type: datacenter"), Steps: []string{
			"spec: {name: north}", "spec: {name: south, folder: europe}", "spec: {folder: null}",
		}, Facts: facts(
			from(0, "name", "name", "north", "south"),
			from(1, "folder", "parent.name", "europe", "Datacenters"),
		)}),
		entityCase(conformance.Case{Kind: "Folder", Given: folderDoc("outer", "vm"), Steps: []string{
			"spec: {datacenter: DC0, type: vm, name: inner}", "spec: {name: 50% a/b}", "spec: {parent: outer}", "spec: {name: top, parent: null}",
		}, Facts: facts(
			from(0, "name", "name", "inner", "50%25 a%2fb"),
			from(0, "datacenter", "parent.parent.name", "DC0"),
			from(0, "type", "parent.name", "vm"),
			from(2, "parent", "parent.name", "outer", "vm"),
		)}),
		{Name: "Folder by path", Kind: "Folder", Given: folderDoc("outer", "vm"), Steps: []string{
			"spec: {datacenter: DC0, type: vm, path: outer/inner}", "spec: {path: /top}",
		}, Facts: facts(
			from(0, "name", "name", "inner", "top"),
			from(0, "parent", "parent.name", "outer", "vm"),
		)},
		{Name: "Folder of type datacenter", Kind: "Folder", Steps: []string{"spec: {type: datacenter}"}, Facts: from(0, "type", "parent.name", "Datacenters")},
	}
	for _, folderType := range []string{"host", "datastore", "network"} {
		cases = append(cases, conformance.Case{Name: "Folder of type " + folderType, Kind: "Folder", Given: folderDoc("outer", folderType), Steps: []string{
			"spec: {type: " + folderType + ", parent: outer}", "spec: {parent: null}",
		}, Facts: from(0, "type", "parent.name", "outer", folderType)})
	}
	return cases
}

func computeCases() []conformance.Case {
	const drs, ha = "configurationEx.drsConfig.", "configurationEx.dasConfig."
	return []conformance.Case{
		entityCase(conformance.Case{Kind: "Cluster", Given: folderDoc("racks", "host") + hostDoc("a", "") + hostDoc("b", ""), Steps: []string{
			`spec: {datacenter: DC0, name: compute, hosts: [a], drs: {enabled: true, automation: manual, vmotionRate: 4},
  ha: {enabled: false, admissionControl: true, hostMonitoring: false, vmMonitoring: disabled}}`,
			`spec: {drs: {enabled: false, automation: full, vmotionRate: 2},
  ha: {enabled: true, admissionControl: false, hostMonitoring: false, vmMonitoring: vm}}`,
			`spec: {name: general, folder: racks, drs: {enabled: false, automation: partial},
  ha: {enabled: true, admissionControl: true, hostMonitoring: true, vmMonitoring: application}}`,
			"{spec: {hosts: [b]}, ownership: {hosts: exclusive}}",
		}, Facts: facts(
			from(1, "name", "name", "compute", "general"),
			from(0, "datacenter", "parent.parent.name", "DC0"),
			from(2, "folder", "parent.name", "racks"),
			from(0, "drs.enabled", drs+"enabled", "true", "false", "false"),
			from(0, "drs.automation", drs+"defaultVmBehavior", "manual", "fullyAutomated", "partiallyAutomated"),
			from(0, "drs.vmotionRate", drs+"vmotionRate", "4", "2"),
			from(0, "ha.enabled", ha+"enabled", "false", "true", "true"),
			from(0, "ha.admissionControl", ha+"admissionControlEnabled", "true", "false", "true"),
			from(0, "ha.hostMonitoring", ha+"hostMonitoring", "disabled", "disabled", "enabled"),
			from(0, "ha.vmMonitoring", ha+"vmMonitoring", "vmMonitoringDisabled", "vmMonitoringOnly", "vmAndAppMonitoring"),
			from(2, "hosts", "host.name", "a", "b"),
		)}),
		entityCase(conformance.Case{Kind: "Host", Given: folderDoc("racks", "host") + doc("Cluster", "compute", "datacenter: DC0"), Steps: []string{
			"spec: {datacenter: DC0, name: esx.example.com, username: admin, password: {env: SECRET}, thumbprint: " + thumbprint + ", maintenance: true}",
			"spec: {folder: racks, maintenance: false}", "spec: {folder: null}", "spec: {cluster: compute}", "spec: {cluster: DC0_C0}",
		}, Facts: facts(
			from(0, "name", "name", "esx.example.com"),
			from(0, "datacenter", "parent.parent.parent.name", "DC0"),
			// vCenter keeps no login, but this host takes only the one that TestConformance has given it.
			from(0, "username", "runtime.connectionState", "connected"),
			from(0, "password", "runtime.connectionState", "connected"),
			from(0, "thumbprint", "summary.config.sslThumbprint", thumbprint),
			from(0, "maintenance", "runtime.inMaintenanceMode", "true", "false", "false", "false", "false"),
			from(1, "folder", "parent.parent.name", "racks", "host"),
			from(3, "cluster", "parent.name", "compute", "DC0_C0"),
		)}),
		{Name: "Host in a group", Kind: "Host", Given: doc("HostGroup", "left", "cluster: DC0_C0"), Steps: []string{
			"spec: {cluster: DC0_C0, password: {env: SECRET}, thumbprint: " + thumbprint + ", groups: [left]}",
			"{spec: {groups: []}, ownership: {groups: exclusive}}",
		}, Facts: from(0, "groups", "parent.configurationEx.group[name=left].host.name", conformance.Key, "")},
		entityCase(conformance.Case{Kind: "ResourcePool", Given: doc("ResourcePool", "outer", "cluster: DC0_C0"), Steps: []string{
			`spec: {datacenter: DC0, cluster: DC0_C0, name: gold,
  cpu: {reservation: 200, limit: 1000, expandable: true, shares: low}, memory: {reservation: 32MiB, limit: 1GiB, expandable: false, shares: 4321}}`,
			"spec: {cpu: {reservation: 100, limit: null, expandable: false, shares: 1234}, memory: {reservation: 64MiB, limit: 2GiB, expandable: true, shares: High}}",
			"spec: {name: silver, parent: outer}", "spec: {parent: null}",
		}, Facts: facts(
			from(1, "name", "name", "gold", "silver"),
			from(0, "datacenter", "owner.parent.parent.name", "DC0"),
			from(0, "cluster", "owner.name", "DC0_C0"),
			from(2, "parent", "parent.name", "outer", "Resources"),
			from(0, "cpu.reservation", "config.cpuAllocation.reservation", "200", "100"),
			from(0, "cpu.limit", "config.cpuAllocation.limit", "1000", "-1"),
			from(0, "cpu.expandable", "config.cpuAllocation.expandableReservation", "true", "false"),
			from(0, "cpu.shares", "config.cpuAllocation.shares.level", "low", "custom"),
			from(1, "cpu.shares", "config.cpuAllocation.shares.shares", "1234"),
			from(0, "memory.reservation", "config.memoryAllocation.reservation", "32", "64"),
			from(0, "memory.limit", "config.memoryAllocation.limit", "1024", "2048"),
			from(0, "memory.expandable", "config.memoryAllocation.expandableReservation", "false", "true"),
			from(0, "memory.shares", "config.memoryAllocation.shares.level", "custom", "high"),
			from(0, "memory.shares", "config.memoryAllocation.shares.shares", "4321"),
		)}),
		{Name: "ResourcePool on a host", Kind: "ResourcePool", Given: hostDoc("esx", ""), Steps: []string{"spec: {host: esx}"},
			Facts: from(0, "host", "owner.host.name", "esx")},
	}
}

func storageCases() []conformance.Case {
	return []conformance.Case{
		entityCase(conformance.Case{Kind: "Datastore", Given: folderDoc("filers", "datastore"), Steps: []string{
			`spec: {datacenter: DC0, name: filer, folder: filers, nfs: {server: nfs.example.com, path: /a, version: "4.1", readOnly: true}, hosts: [DC0_C0_H0, DC0_C0_H1]}`,
			"spec: {name: archive, folder: null}",
			"{spec: {hosts: [DC0_C0_H2]}, ownership: {hosts: exclusive}}",
		}, Facts: facts(
			from(0, "name", "name", "filer", "archive"),
			from(1, "datacenter", "parent.parent.name", "DC0"),
			from(0, "folder", "parent.name", "filers", "datastore"),
			from(0, "nfs.server", "info.nas.remoteHost", "nfs.example.com"),
			from(0, "nfs.path", "info.nas.remotePath", "/a"),
			from(0, "nfs.version", "info.nas.type", "NFS41"),
			from(1, "nfs.readOnly", "host.mountInfo.accessMode", "readOnly readOnly", "readOnly"),
			from(1, "hosts", "host.key.name", "DC0_C0_H0 DC0_C0_H1", "DC0_C0_H2"),
		)}),
		{Name: "Datastore on NFS 3", Kind: "Datastore", Steps: []string{
			`spec: {datacenter: DC0, nfs: {server: nfs.example.com, path: /b, version: "3", readOnly: false}, hosts: [DC0_C0_H0]}`,
		}, Facts: facts(
			from(0, "nfs.version", "info.nas.type", "NFS"),
			from(0, "nfs.readOnly", "host.mountInfo.accessMode", "readWrite"),
		)},
	}
}

func networkCases() []conformance.Case {
	const vlan = "config.defaultPortConfig.vlan."
	return []conformance.Case{
		entityCase(conformance.Case{Kind: "DistributedSwitch", Given: folderDoc("fabric", "network"), Steps: []string{
			"spec: {datacenter: DC0, name: dvs, description: First., mtu: 1600, version: 6.0.0, hosts: [DC0_C0_H0]}",
			"spec: {name: backbone, folder: fabric, description: null, mtu: 9000}",
			"{spec: {hosts: [DC0_C0_H1]}, ownership: {hosts: exclusive}}",
		}, Facts: facts(
			from(0, "name", "name", "dvs", "backbone"),
			from(0, "datacenter", "parent.parent.name", "DC0"),
			from(1, "folder", "parent.name", "fabric"),
			from(0, "description", "config.description", "First.", ""),
			from(0, "mtu", "config.maxMtu", "1600", "9000"),
			from(0, "version", "summary.productInfo.version", "6.0.0"),
			from(1, "hosts", "summary.hostMember.name", "DC0_C0_H0", "DC0_C0_H1"),
		)}),
		entityCase(conformance.Case{Kind: "PortGroup", Steps: []string{
			"spec: {datacenter: DC0, switch: DVS0, name: lan, description: First., vlan: 10, binding: static}",
			"spec: {name: office, description: null, vlan: 0}",
		}, Facts: facts(
			from(0, "name", "name", "lan", "office"),
			from(0, "datacenter", "parent.parent.name", "DC0"),
			from(0, "switch", "config.distributedVirtualSwitch.name", "DVS0"),
			from(0, "description", "config.description", "First.", ""),
			from(0, "vlan", vlan+"vlanId", "10", "0"),
			from(0, "binding", "config.type", "earlyBinding"),
		)}),
		{Name: "PortGroup with a trunk", Kind: "PortGroup", Steps: []string{
			"spec: {switch: DVS0, binding: ephemeral, vlanTrunk: '200-299, 10, 300'}", "spec: {vlanTrunk: '5'}", "spec: {vlanTrunk: null}",
		}, Facts: facts(
			from(0, "binding", "config.type", "ephemeral"),
			from(0, "vlanTrunk", vlan+"vlanId.start", "10 200", "5"),
			from(0, "vlanTrunk", vlan+"vlanId.end", "10 300", "5"),
			from(2, "vlanTrunk", vlan+"vlanId", "0"),
		)},
	}
}
