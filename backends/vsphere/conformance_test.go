package vsphere_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
)

// entityCase adds to a case the steps for the fields that all entities have.
func entityCase(kind, given string, steps ...string) conformance.Case {
	shared := []string{
		`spec: {customAttributes: {owner: ann, "cost centre": "007"}, tags: [gold]}`,
		`{spec: {customAttributes: {owner: bob}, tags: [silver]}, ownership: {customAttributes: exclusive, tags: exclusive}}`,
	}
	if kind != "DistributedSwitch" {
		shared = append(shared,
			`spec: {permissions: [{principal: 'example\ann', role: ReadOnly}, {principal: 'group:EXAMPLE\ops', role: Admin, propagate: false}]}`,
			`{spec: {permissions: [{principal: 'group:EXAMPLE\ops', role: ReadOnly, propagate: true}]}, ownership: {permissions: exclusive}}`)
	}
	tags := doc("TagCategory", "class", "") + doc("Tag", "gold", "category: class") + doc("Tag", "silver", "category: class")
	return conformance.Case{Kind: kind, Given: tags + given, Steps: slices.Concat(steps, shared)}
}

func folderDoc(name, folderType string) string {
	return doc("Folder", name, "datacenter: DC0, type: "+folderType)
}

func inventoryCases() []conformance.Case {
	cases := []conformance.Case{
		entityCase("Datacenter", doc("Folder", "europe", "type: datacenter"),
			"spec: {name: north}", "spec: {name: south, folder: europe}", "spec: {folder: null}"),
		entityCase("Folder", folderDoc("outer", "vm"),
			"spec: {datacenter: DC0, type: vm, name: inner}", "spec: {name: 50% a/b}", "spec: {parent: outer}", "spec: {name: top, parent: null}"),
		entityCase("Cluster", folderDoc("racks", "host")+hostDoc("a", "")+hostDoc("b", ""),
			"spec: {datacenter: DC0, name: compute, drs: {enabled: true, automation: manual}, ha: {enabled: false}, hosts: [a]}",
			"spec: {drs: {enabled: false, automation: full, vmotionRate: 2}, ha: {enabled: true, admissionControl: false, hostMonitoring: false, vmMonitoring: vm}}",
			"spec: {name: general, folder: racks}",
			"{spec: {hosts: [b]}, ownership: {hosts: exclusive}}"),
		entityCase("Host", folderDoc("racks", "host")+doc("Cluster", "compute", "datacenter: DC0"),
			"spec: {datacenter: DC0, name: esx.example.com, username: admin, password: {env: SECRET}, thumbprint: "+thumbprint+", maintenance: true}",
			"spec: {folder: racks, maintenance: false}", "spec: {folder: null}", "spec: {cluster: compute}", "spec: {cluster: DC0_C0}"),
		{Name: "Host in a group", Kind: "Host", Given: doc("HostGroup", "left", "cluster: DC0_C0"), Steps: []string{
			"spec: {cluster: DC0_C0, password: {env: SECRET}, thumbprint: " + thumbprint + ", groups: [left]}",
			"{spec: {groups: []}, ownership: {groups: exclusive}}",
		}},
		entityCase("ResourcePool", doc("ResourcePool", "outer", "cluster: DC0_C0"),
			"spec: {datacenter: DC0, cluster: DC0_C0, name: gold, cpu: {limit: 1000}}",
			"spec: {cpu: {reservation: 100, limit: null, expandable: false, shares: 1234}, memory: {reservation: 64MiB, limit: 2GiB, expandable: false, shares: High}}",
			"spec: {name: silver, parent: outer}", "spec: {parent: null}"),
		{Name: "ResourcePool on a host", Kind: "ResourcePool", Given: hostDoc("esx", ""), Steps: []string{"spec: {host: esx}"}},
		entityCase("Datastore", folderDoc("filers", "datastore"),
			`spec: {datacenter: DC0, name: filer, folder: filers, nfs: {server: nfs.example.com, path: /a, version: "4.1", readOnly: true}, hosts: [DC0_C0_H0, DC0_C0_H1]}`,
			"spec: {name: archive, folder: null}",
			"{spec: {hosts: [DC0_C0_H2]}, ownership: {hosts: exclusive}}"),
		entityCase("DistributedSwitch", folderDoc("fabric", "network"),
			"spec: {datacenter: DC0, name: dvs, description: First., mtu: 1500, version: 6.5.0, hosts: [DC0_C0_H0]}",
			"spec: {name: backbone, folder: fabric, description: null, mtu: 9000}",
			"{spec: {hosts: [DC0_C0_H1]}, ownership: {hosts: exclusive}}"),
		entityCase("PortGroup", "",
			"spec: {datacenter: DC0, switch: DVS0, name: lan, description: First., vlan: 10}",
			"spec: {name: office, description: null, vlan: 0}"),
		{Name: "PortGroup with a trunk", Kind: "PortGroup", Steps: []string{
			"spec: {switch: DVS0, binding: ephemeral, vlanTrunk: '200-299, 10, 300'}", "spec: {vlanTrunk: '5'}", "spec: {vlanTrunk: null}",
		}},
		{Name: "Folder by path", Kind: "Folder", Given: folderDoc("outer", "vm"), Steps: []string{
			"spec: {datacenter: DC0, type: vm, path: outer/inner}", "spec: {path: /top}",
		}},
	}
	for _, folderType := range []string{"host", "datastore", "network"} {
		cases = append(cases, conformance.Case{Name: "Folder of type " + folderType, Kind: "Folder", Given: folderDoc("outer", folderType), Steps: []string{
			"spec: {type: " + folderType + ", parent: outer}", "spec: {parent: null}",
		}})
	}
	return cases
}

func vmCases() []conformance.Case {
	pair := vmDoc("a", "") + vmDoc("b", "")
	return []conformance.Case{
		entityCase("VirtualMachine", surroundings,
			"spec: {"+placed+`, name: web, guestId: ubuntu64Guest, firmware: bios, cpus: 2, coresPerSocket: 1, memory: 1GiB, note: "one\ntwo <&>",
  cpuHotAdd: false, memoryHotAdd: false, nestedVirtualization: false, extraConfig: {guestinfo.a: "no", guestinfo.b: "1.10"}, powerState: running,
  disks: [{slot: "scsi0:0", size: 1GiB, provisioning: eagerZeroed}], cdroms: [{slot: "ide0:0"}], cloudInit: {userData: {env: SECRET}, metaData: "a: b"},
  nics: [{slot: 0, network: VM Network, adapter: e1000}]}`,
			"spec: {guestId: rhel8_64Guest, firmware: efi, cpus: 4, coresPerSocket: 2, memory: 2GiB, cpuHotAdd: true, memoryHotAdd: true, nestedVirtualization: true}",
			"spec: {name: app, folder: apps, note: null, extraConfig: {guestinfo.a: null, guestinfo.c: d}}",
			`spec: {disks: [{slot: "scsi0:0", size: 2GiB}, {slot: "SATA0:1", size: 1GiB, datastore: filer}], cdroms: [{slot: "ide0:0", iso: "[LocalDS_0]a.iso"}],
  nics: [{slot: 0, network: DC0_DVPG0, connected: false}, {slot: 1, network: VM Network, mac: 00-50-56-00-00-AB}]}`,
			`{spec: {disks: [{slot: "scsi0:0", datastore: filer}], cdroms: [], nics: [{slot: 1, mac: null}]}, ownership: {disks: exclusive, cdroms: exclusive, nics: exclusive}}`,
			"spec: {resourcePool: gold, host: DC0_C0_H2, datastore: filer}",
			"spec: {resourcePool: null, cluster: other, host: esx}",
			"spec: {powerState: suspended}", "spec: {powerState: running}", "spec: {powerState: stopped}"),
		{Name: "Linux clone", Kind: "VirtualMachine", Given: pair + doc("VMGroup", "group", "cluster: DC0_C0") + doc("Rule", "apart", "cluster: DC0_C0, type: antiAffinity, vms: [a, b]"),
			Steps: []string{
				`spec: {cluster: DC0_C0, template: base, groups: [group], rules: [apart], customization: {linux: {hostname: web, domain: example.com, timeZone: UTC},
  nics: [{slot: 0, address: 192.0.2.5/24}], gateway: 192.0.2.1, dnsServers: [192.0.2.53], dnsSuffixes: [example.com]}}`,
				"{spec: {groups: [], rules: []}, ownership: {groups: exclusive, rules: exclusive}}",
				"spec: {isTemplate: true}", "spec: {note: Golden.}", "spec: {isTemplate: false, powerState: running}",
			}},
		{Name: "Windows clone in a domain", Kind: "VirtualMachine", Steps: []string{
			`spec: {host: DC0_C0_H1, template: base, customization: {windows: {hostname: win, adminPassword: {env: SECRET}, domain: corp.example.com,
  domainUser: joiner, domainPassword: {env: SECRET}, domainOU: "OU=a", organization: Example, productKey: {env: SECRET}, timeZone: 110}}}`,
		}},
		{Name: "Windows clone in a workgroup", Kind: "VirtualMachine", Steps: []string{
			"spec: {cluster: DC0_C0, template: base, isTemplate: false, customization: {windows: {workgroup: LAB}}}",
		}},
		{Kind: "VMGroup", Given: pair, Steps: []string{
			"spec: {datacenter: DC0, cluster: DC0_C0, name: 'web: all', vms: [a]}", "{spec: {vms: [b]}, ownership: {vms: exclusive}}",
		}},
		{Kind: "HostGroup", Steps: []string{
			"spec: {datacenter: DC0, cluster: DC0_C0, name: left, hosts: [DC0_C0_H0]}", "{spec: {hosts: [DC0_C0_H1]}, ownership: {hosts: exclusive}}",
		}},
		{Kind: "Rule", Given: pair + vmDoc("c", ""), Steps: []string{
			"spec: {datacenter: DC0, cluster: DC0_C0, type: affinity, vms: [a, b]}", "spec: {enabled: false}", "{spec: {vms: [b, c]}, ownership: {vms: exclusive}}",
		}},
		{Name: "Rule for groups", Kind: "Rule",
			Given: doc("VMGroup", "v1", "cluster: DC0_C0") + doc("VMGroup", "v2", "cluster: DC0_C0") + doc("HostGroup", "h1", "cluster: DC0_C0") + doc("HostGroup", "h2", "cluster: DC0_C0"),
			Steps: []string{"spec: {cluster: DC0_C0, type: hostAntiAffinity, vmGroup: v1, hostGroup: h1}", "spec: {vmGroup: v2, hostGroup: h2, mandatory: true}"}},
	}
}

func metadataCases() []conformance.Case {
	return []conformance.Case{
		{Kind: "TagCategory", Steps: []string{
			`spec: {name: env, description: "Two\nlines. ", cardinality: single, associableTypes: [VirtualMachine]}`,
			"spec: {name: stage, description: null, cardinality: multiple, associableTypes: [Folder, VirtualMachine]}",
		}},
		{Kind: "Tag", Given: doc("TagCategory", "env", ""), Steps: []string{
			"spec: {category: env, name: prod, members: [base, Network/VM Network, DVS0]}",
			"{spec: {name: live, description: For customers., members: [DC0_C0, DVS0]}, ownership: {members: exclusive}}",
		}},
		{Kind: "Role", Steps: []string{
			"spec: {privileges: [VirtualMachine.Interact.PowerOn]}",
			"spec: {privileges: [VirtualMachine.Interact.PowerOff]}",
			"{spec: {privileges: []}, ownership: {privileges: exclusive}}",
		}},
	}
}

func TestConformance(t *testing.T) {
	l := newLab(t)
	const byID = "without a marker it is renamed by metadata.id, as TestRenameWithoutAMarker does"
	conformance.Run(t, conformance.Platform{
		Backend: backend, Env: l.env, Writes: func() int { return len(l.Writes()) },
		Cases: slices.Concat(inventoryCases(), vmCases(), metadataCases()),
		Untested: map[string]string{
			"Folder.path":       "it is name and parent by the time it is loaded; the case Folder by path states it",
			"Rule.name changes": byID, "Role.name changes": byID,
		},
	})
}

func TestRenameWithoutAMarker(t *testing.T) {
	l := newLab(t)
	l.apply(vmDoc("a", "") + vmDoc("b", ""))
	for kind, fields := range map[string]string{"Role": "privileges: [Folder.Create]", "Rule": "cluster: DC0_C0, type: affinity, vms: [a, b]"} {
		l.apply(doc(kind, "old", fields))
		id := l.plan(doc(kind, "old", fields), deleting).Operations
		pinned := "{name: new, id: '" + id[len(id)-1].LiveID + "'}"
		plan, _ := l.apply(strings.Replace(doc(kind, "new", fields), `{name: "new"}`, pinned, 1))
		l.equal(operations(plan), []string{"update " + kind + "/new"})
		l.equal(operations(l.plan(doc(kind, "new", fields))), nil)
	}
}
