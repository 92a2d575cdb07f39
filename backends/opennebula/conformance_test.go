package opennebula

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.placeRouterVMs()
		platform := conformance.Platform{
			Backend: New(), Env: c.env,
			Cases: slices.Concat(infrastructureCases(), networkCases(), imageCases(), vmCases(), accountCases(), aclCases(), vmGroupCases(c),
				hardwareCases(), reservationCases(), routerCases(), vectorCases()),
			Look: func(t *testing.T, kind, id, path string) string { return c.look(t, apiOfKind[kind], id, path) },
			Untested: map[string]string{
				"VirtualMachine.topology.pinPolicy=core":   "it is stored as a template's is, whose case has each choice",
				"VirtualMachine.topology.pinPolicy=shared": "as for core",
				"ACL.everybody=false":                      "it is refused",
				"ACL.allObjects=false":                     "it is refused",
				"Image.type=backup":                        "only a backup of a VM makes one, and it can only be referred to",
				"Image.type=filesystem":                    "it needs the virtiofs driver, which 6.10 lacks",
			},
		}
		if c.isVersion6() {
			platform.Untested["VirtualMachine.vmGroup changes"] = "6.10 has no call for it"
		}
		if c.server != nil {
			platform.Writes = func() int { return len(c.server.Writes()) }
		}
		conformance.Run(t, platform)
	})
}

var (
	ownerDocs    = doc("Group", "test-team", "") + doc("User", "test-owner", `password: {env: FIRST_SECRET}, group: "id:1"`)
	clusterDocs  = doc("Cluster", "test-east", "") + doc("Cluster", "test-west", "")
	firewallDocs = doc("SecurityGroup", "test-web", "") + doc("SecurityGroup", "test-ssh", "")
)

// step is one document, and what the server must then say.
type step struct {
	text  string
	facts []fact
}

// fact gives a field, a path for look, and the text there.
type fact [3]string

func then(text string, facts ...fact) step { return step{text, facts} }

func life(name, kind, given string, steps ...[]step) conformance.Case {
	c := conformance.Case{Name: name, Kind: kind, Given: given}
	for i, s := range slices.Concat(steps...) {
		c.Steps = append(c.Steps, s.text)
		for _, f := range s.facts {
			c.Facts = append(c.Facts, conformance.After(i, f[0], f[1], f[2]))
		}
	}
	return c
}

// attributeSteps change what every kind has, in the element that holds its attributes.
func attributeSteps(in string) []step {
	return []step{
		then(`spec: {description: "say \"hi\"", attributes: {note: one, PAIR/A: "1", PAIR/B: "2", odd-key.1: x}}`,
			fact{"description", in + "/DESCRIPTION", `say "hi"`}, fact{"attributes", in + "/PAIR/A", "1"}),
		then(`spec: {description: null, attributes: {NOTE: two, PAIR/A: null, odd-key.1: null}}`,
			fact{"description", in + "/DESCRIPTION", ""}, fact{"attributes", in + "/NOTE", "two"}, fact{"", in + "/PAIR/A", ""}, fact{"", in + "/PAIR/B", "2"}),
		then("spec: {attributes: {}}\nownership: {attributes: exclusive}", fact{"attributes", in + "/NOTE", ""}),
	}
}

var (
	commonSteps = attributeSteps("TEMPLATE")
	renameSteps = []step{then(`spec: {name: test-renamed}`, fact{"name", "NAME", "test-renamed"})}
	ownerSteps  = append(slices.Clone(renameSteps),
		then(`spec: {owner: test-owner, group: test-team, permissions: "764"}`,
			fact{"owner", "UNAME", "test-owner"}, fact{"group", "GNAME", "test-team"},
			fact{"permissions", "PERMISSIONS/OWNER_A", "1"}, fact{"permissions", "PERMISSIONS/GROUP_M", "1"}, fact{"permissions", "PERMISSIONS/GROUP_A", "0"},
			fact{"permissions", "PERMISSIONS/OTHER_U", "1"}, fact{"permissions", "PERMISSIONS/OTHER_M", "0"}),
		then(`spec: {name: test-returned, owner: "id:0", permissions: 0600}`, fact{"owner", "UID", "0"}, fact{"permissions", "PERMISSIONS/GROUP_U", "0"}),
	)
)

func infrastructureCases() []conformance.Case {
	return []conformance.Case{
		life("", "Cluster", hostDoc+storeDoc+networkDoc, []step{
			then(`spec: {reservedCpu: 10%, reservedMemory: "1024", hosts: [test-host], datastores: [test-images], networks: [test-net]}`,
				fact{"reservedCpu", "TEMPLATE/RESERVED_CPU", "10%"}, fact{"reservedMemory", "TEMPLATE/RESERVED_MEM", "1024"},
				fact{"hosts", "HOSTS/ID>host", "test-host"}, fact{"datastores", "DATASTORES/ID>datastore", "test-images"}, fact{"networks", "VNETS/ID>vn", "test-net"}),
			then(`spec: {reservedCpu: -50%, reservedMemory: null, hosts: [], datastores: [], networks: []}`, fact{"hosts", "HOSTS/ID", ""}),
		}, commonSteps, renameSteps),
		life("", "Host", clusterDocs, []step{
			then(`spec: {driver: dummy, cluster: test-east, status: disabled, reservedCpu: "100", reservedMemory: 5%}`,
				fact{"cluster", "CLUSTER", "test-east"}, fact{"status", "STATE", "4"},
				fact{"reservedCpu", "TEMPLATE/RESERVED_CPU", "100"}, fact{"reservedMemory", "TEMPLATE/RESERVED_MEM", "5%"}),
			then(`spec: {cluster: test-west, status: offline, reservedCpu: null, reservedMemory: 6%}`, fact{"status", "STATE", "8"}),
			then(`spec: {driver: kvm, monitorDriver: qemu}`, fact{"driver", "VM_MAD", "kvm"}, fact{"monitorDriver", "IM_MAD", "qemu"}),
			then(`spec: {driver: dummy, monitorDriver: dummy, cluster: "id:0", status: enabled}`, fact{"cluster", "CLUSTER_ID", "0"}, fact{"status", "STATE?0|1|2", "true"}),
		}, commonSteps, renameSteps),
		life("", "Datastore", clusterDocs+ownerDocs, []step{
			then(`spec: {type: system, transferDriver: dummy, clusters: [test-east, test-west], enabled: false}`,
				fact{"type", "TYPE", "1"}, fact{"enabled", "STATE", "1"}, fact{"clusters", "CLUSTERS/ID>cluster", "test-east,test-west"}),
			then(`spec: {transferDriver: shared, clusters: [test-west], enabled: true}`, fact{"transferDriver", "TM_MAD", "shared"}, fact{"enabled", "STATE", "0"}),
		}, commonSteps, ownerSteps),
		life("Datastore of images", "Datastore", "", []step{
			then(`spec: {type: image, driver: dummy, transferDriver: dummy, diskType: block, diskFormat: raw, safeDirs: /srv, restrictedDirs: /etc}`,
				fact{"type", "TYPE", "0"}, fact{"diskType", "DISK_TYPE", "2"}, fact{"diskFormat", "TEMPLATE/DRIVER", "raw"},
				fact{"safeDirs", "TEMPLATE/SAFE_DIRS", "/srv"}, fact{"restrictedDirs", "TEMPLATE/RESTRICTED_DIRS", "/etc"}),
			then(`spec: {diskType: RBD, diskFormat: qcow2, safeDirs: /srv /opt, restrictedDirs: /}`, fact{"diskType", "DISK_TYPE", "3"}),
		}),
		life("Datastore of files", "Datastore", "", []step{
			then(`spec: {type: file, driver: dummy, transferDriver: dummy, attributes: {SAFE_DIRS: /srv, RESTIC_PASSWORD: {env: FIRST_SECRET}}}`, fact{"type", "TYPE", "2"}),
			then(`spec: {driver: fs, attributes: {}}`, fact{"driver", "DS_MAD", "fs"}, fact{"", "TEMPLATE/SAFE_DIRS", "/srv"}),
		}),
		life("Datastore of backups", "Datastore", "", []step{then(`spec: {type: backup, driver: dummy}`, fact{"type", "TYPE", "3"})}),
	}
}

func networkCases() []conformance.Case {
	const ranges, rules = "AR_POOL/AR/", "TEMPLATE/RULE/"
	return []conformance.Case{
		life("", "VirtualNetwork", clusterDocs+firewallDocs+ownerDocs, []step{
			then(`spec:
  driver: dummy
  bridge: br0
  automaticVlanId: false
  clusters: [test-east]
  securityGroups: [test-web]
  addressRanges:
    - {ip: 192.0.2.10, size: 10, securityGroups: [test-ssh], attributes: {GATEWAY: 192.0.2.1}}
    - {type: ether, mac: "02:00:00:AA:00:00", size: 4}
    - {type: IP6, mac: "02:00:00:bb:00:00", size: 4, globalPrefix: "2001:db8::", ulaPrefix: "fd00::"}
    - {type: IP6_STATIC, ip6: "2001:DB8:1::0:1", prefixLength: 64, size: 8}`,
				fact{"driver", "VN_MAD", "dummy"}, fact{"automaticVlanId", "VLAN_ID_AUTOMATIC", "0"},
				fact{"clusters", "CLUSTERS/ID>cluster", "test-east"}, fact{"securityGroups", "TEMPLATE/SECURITY_GROUPS>secgroup", "test-web"},
				fact{"addressRanges.type", ranges + "TYPE", "IP4,ETHER,IP6,IP6_STATIC"}, fact{"addressRanges.ip", ranges + "IP", "192.0.2.10"},
				fact{"addressRanges.ip6", ranges + "IP6", "2001:db8:1::1"}, fact{"addressRanges.prefixLength", ranges + "PREFIX_LENGTH", "64"},
				fact{"addressRanges.globalPrefix", ranges + "GLOBAL_PREFIX", "2001:db8::"}, fact{"addressRanges.ulaPrefix", ranges + "ULA_PREFIX", "fd00::"},
				fact{"addressRanges.securityGroups", ranges + "SECURITY_GROUPS>secgroup", "test-ssh"}, fact{"addressRanges.attributes", ranges + "GATEWAY", "192.0.2.1"}),
			then(`spec:
  addressRanges: [{ip: 198.51.100.1, size: 5}, {ip: 192.0.2.10, size: 20}, {mac: "02:00:00:bb:00:00", globalPrefix: "2001:db8:2::"}]
ownership: {addressRanges: exclusive}`, fact{"addressRanges.size", ranges + "SIZE", "20,4,5"}, fact{"", ranges + "GATEWAY", "192.0.2.1"}),
			then(`spec: {driver: 802.1Q, bridge: br7, physicalDevice: eth1, vlanId: 7, gateway: 192.0.2.254, networkMask: 255.255.255.0, dns: 192.0.2.2 192.0.2.3}`,
				fact{"bridge", "BRIDGE", "br7"}, fact{"physicalDevice", "PHYDEV", "eth1"}, fact{"vlanId", "VLAN_ID", "7"}, fact{"gateway", "TEMPLATE/GATEWAY", "192.0.2.254"},
				fact{"networkMask", "TEMPLATE/NETWORK_MASK", "255.255.255.0"}, fact{"dns", "TEMPLATE/DNS", "192.0.2.2 192.0.2.3"}),
			then(`spec: {driver: dummy, vlanId: null, physicalDevice: null, clusters: [test-west], securityGroups: [test-ssh]}`, fact{"vlanId", "VLAN_ID", ""}),
		}, commonSteps, ownerSteps),
		life("VirtualNetwork with an automatic VLAN", "VirtualNetwork", "", []step{
			then(`spec: {driver: 802.1Q, physicalDevice: eth1, automaticVlanId: true, addressRanges: [
  {type: IP4, ip: 192.0.2.1, mac: "02:00:00:cc:00:00", size: 2},
  {type: IP4_6, ip: 192.0.2.11, mac: "02:00:00:dd:00:00", size: 2, globalPrefix: "2001:db8::"},
  {type: IP4_6_STATIC, ip: 192.0.2.21, mac: "02:00:00:ee:00:00", ip6: "2001:db8:1::1", prefixLength: 48, size: 2}]}`,
				fact{"automaticVlanId", "VLAN_ID_AUTOMATIC", "1"}, fact{"", "TEMPLATE/SECURITY_GROUPS", "0"}, fact{"addressRanges.type", ranges + "TYPE", "IP4,IP4_6,IP4_6_STATIC"},
				fact{"addressRanges.mac", ranges + "MAC", "02:00:00:cc:00:00,02:00:00:dd:00:00,02:00:00:ee:00:00"}),
		}),
		life("", "SecurityGroup", networkDoc+ownerDocs, []step{
			then(`spec:
  networks: [test-net]
  rules:
    - {direction: inbound, protocol: TCP, ports: "22, 80-90", ip: "2001:DB8::", size: 16}
    - {direction: inbound, protocol: icmp, icmpType: 0}
    - {direction: outbound, protocol: icmpv6, icmpv6Type: 128}
    - {direction: inbound, protocol: udp}
    - {direction: outbound, protocol: ipsec}`,
				fact{"rules.direction", rules + "RULE_TYPE", "inbound,inbound,outbound,inbound,outbound"}, fact{"rules.protocol", rules + "PROTOCOL", "tcp,icmp,icmpv6,udp,ipsec"},
				fact{"rules.ports", rules + "RANGE", "22,80:90"}, fact{"rules.ip", rules + "IP", "2001:db8::"}, fact{"rules.size", rules + "SIZE", "16"},
				fact{"rules.icmpType", rules + "ICMP_TYPE", "0"}, fact{"rules.icmpv6Type", rules + "ICMPV6_TYPE", "128"}),
			then(`spec: {rules: [{direction: outbound, protocol: icmpv6, icmpv6Type: 128}, {direction: outbound, protocol: all, network: test-net}]}
ownership: {rules: exclusive}`, fact{"rules.protocol", rules + "PROTOCOL", "icmpv6,all"}, fact{"rules.network", rules + "NETWORK_ID>vn", "test-net"},
				fact{"networks", rules + "NETWORK_ID>vn:TEMPLATE/SECURITY_GROUPS>secgroup", conformance.Key}),
			then(`spec: {networks: [], rules: []}`, fact{"rules", rules + "PROTOCOL", ""}),
		}, commonSteps, ownerSteps),
	}
}

func imageCases() []conformance.Case {
	return []conformance.Case{
		life("", "Image", storeDoc+ownerDocs, []step{
			then(`spec: {datastore: test-images, size: 64MiB, format: qcow2, filesystem: ext4, persistent: true, enabled: false, devicePrefix: vd, diskDriver: qcow2}`,
				fact{"", "TYPE", "2"}, fact{"datastore", "DATASTORE", "test-images"}, fact{"size", "SIZE", "64"}, fact{"format", "FORMAT", "qcow2"}, fact{"filesystem", "FS", "ext4"},
				fact{"persistent", "PERSISTENT", "1"}, fact{"enabled", "STATE", "3"}, fact{"devicePrefix", "TEMPLATE/DEV_PREFIX", "vd"}),
			then(`spec: {type: os, persistent: false, enabled: true, devicePrefix: hd, diskDriver: raw}`,
				fact{"type", "TYPE", "0"}, fact{"persistent", "PERSISTENT", "0"}, fact{"enabled", "STATE", "1"}, fact{"diskDriver", "TEMPLATE/DRIVER", "raw"}),
			then(`spec: {type: datablock}`, fact{"type", "TYPE", "2"}),
		}, commonSteps, ownerSteps),
		life("Image from a path", "Image", storeDoc+ownerDocs, []step{
			then(`spec: {datastore: test-images, type: cdrom, path: /var/tmp/invctl-test.iso, owner: test-owner}`,
				fact{"path", "PATH", "/var/tmp/invctl-test.iso"}, fact{"type", "TYPE", "1"}, fact{"owner", "UNAME", "test-owner"}),
		}),
		life("Image of a file", "Image", filesDoc, []step{
			then(`spec: {datastore: test-files, type: kernel, path: /var/tmp/invctl-test}`, fact{"type", "TYPE", "3"}),
			then(`spec: {type: ramdisk}`, fact{"type", "TYPE", "4"}),
			then(`spec: {type: context}`, fact{"type", "TYPE", "5"}),
		}),
	}
}

// deviceFacts hold for the first disks and NIC of the template and the VM below.
func deviceFacts(more ...fact) []fact {
	const disk, nic = "TEMPLATE/DISK/", "TEMPLATE/NIC/"
	return append(more,
		fact{"disks.name", disk + "NAME", "root,swap"}, fact{"disks.image", disk + "IMAGE_ID>image", "test-image"},
		fact{"disks.target", disk + "TARGET", "vda,vdb"}, fact{"disks.attributes", disk + "CACHE", "none"},
		fact{"nics.name", nic + "NAME", "front"}, fact{"nics.network", nic + "NETWORK_ID>vn", "test-net"}, fact{"nics.ip", nic + "IP", "192.0.2.15"},
		fact{"nics.model", nic + "MODEL", "virtio"}, fact{"nics.securityGroups", nic + "SECURITY_GROUPS>secgroup", "test-web"}, fact{"nics.attributes", nic + "METRIC", "7"},
		fact{"cpu", "TEMPLATE/CPU", "0.5"}, fact{"vcpus", "TEMPLATE/VCPU", "3"}, fact{"memory", "TEMPLATE/MEMORY", "64"},
		fact{"randomConsolePassword", "TEMPLATE/GRAPHICS/RANDOM_PASSWD", "YES"})
}

func vmCases() []conformance.Case {
	const (
		placed  = "host: test-host, systemDatastore: test-system"
		devices = `cpu: 0.50, vcpus: 3, memory: 64MiB, randomConsolePassword: true,
  disks: [{name: root, image: test-image, target: vda, attributes: {cache: none}}, {name: swap, type: swap, format: raw, size: 32MiB, target: vdb}],
  nics: [{name: front, network: test-net, ip: 192.0.2.15, model: virtio, securityGroups: [test-web], attributes: {METRIC: "7"}}]`
	)
	source := doc("Template", "test-template", `cpu: 0.1, memory: 64MiB, disks: [{image: test-image}], nics: [{network: test-net}],
  context: {NETWORK: "YES", A: a}, attributes: {OS/ARCH: x86_64, PAIR/C: "3"}`)
	return []conformance.Case{
		life("", "Template", storeDoc+imageDoc+networkDoc+firewallDocs+ownerDocs, []step{
			then(`spec: {`+devices+`, context: {network: "YES", KEY: "$USER[SSH_PUBLIC_KEY]"}}`, deviceFacts(
				fact{"disks.type", "TEMPLATE/DISK/TYPE", "swap"}, fact{"disks.format", "TEMPLATE/DISK/FORMAT", "raw"},
				fact{"context", "TEMPLATE/CONTEXT/KEY", "$USER[SSH_PUBLIC_KEY]"})...),
			then(`spec: {cpu: 2, vcpus: 4, memory: 2GiB, randomConsolePassword: false, disks: [{type: swap}, {image: test-image, size: 2GiB}], nics: [], context: {KEY: null}}`,
				fact{"disks.size", "TEMPLATE/DISK/SIZE", "32,2048"}, fact{"", "TEMPLATE/DISK/CACHE", "none"}, fact{"", "TEMPLATE/CONTEXT/NETWORK", "YES"},
				fact{"nics", "TEMPLATE/NIC/NAME", ""}, fact{"randomConsolePassword", "TEMPLATE/GRAPHICS/RANDOM_PASSWD", "NO"}),
			then(`spec: {backup: {keepLast: 2, freeze: agent}}`),
			then(`spec: {vcpus: null, randomConsolePassword: null, backup: {keepLast: null}, disks: [{type: swap}, {image: test-image, size: null}]}`,
				fact{"", "TEMPLATE/VCPU", ""}, fact{"", "TEMPLATE/GRAPHICS/RANDOM_PASSWD", ""}, fact{"", "TEMPLATE/DISK/SIZE", "32"},
				fact{"", "TEMPLATE/BACKUP_CONFIG/KEEP_LAST", ""}, fact{"", "TEMPLATE/BACKUP_CONFIG/FS_FREEZE", "AGENT"}),
		}, commonSteps, ownerSteps),
		life("", "VirtualMachine", groundDocs+firewallDocs+ownerDocs, []step{
			then(`spec: {`+placed+`, `+devices+`, context: {NETWORK: "YES", HOST: $NAME.example.com, A: a},
  attributes: {OS/ARCH: x86_64, FEATURES/ACPI: "yes", FEATURES/GIC: host, GRAPHICS/TYPE: vnc}}`, deviceFacts(
				fact{"context", "TEMPLATE/CONTEXT/HOST", "subject.example.com"},
				fact{"host", "HISTORY_RECORDS/HISTORY/HOSTNAME", "test-host"}, fact{"systemDatastore", "HISTORY_RECORDS/HISTORY/DS_ID>datastore", "test-system"})...),
			then(`spec: {cpu: 0.2, vcpus: 2, memory: 128MiB}`, fact{"memory", "TEMPLATE/MEMORY", "128"}, fact{"vcpus", "TEMPLATE/VCPU", "2"}, fact{"", "LCM_STATE", "3"}),
			then(`spec: {disks: [{name: root, size: 1GiB}, {name: data, size: 16MiB}], nics: [{name: back, network: test-net, securityGroups: [test-ssh]}]}
ownership: {disks: exclusive, nics: exclusive}`, fact{"disks.size", "TEMPLATE/DISK/SIZE", "1024,16"}, fact{"nics.name", "TEMPLATE/NIC/NAME", "back"}),
			then(`spec: {context: {HOST: "$UNAME", A: null, B: b}, attributes: {OS/ARCH: null, OS/MACHINE: q35, GRAPHICS/KEYMAP: de}}`,
				fact{"attributes", "TEMPLATE/OS/ARCH", ""}, fact{"attributes", "TEMPLATE/OS/MACHINE", "q35"}, fact{"", "TEMPLATE/FEATURES/GIC", "host"},
				fact{"", "TEMPLATE/CONTEXT/NETWORK", "YES"}, fact{"context", "TEMPLATE/CONTEXT/B", "b"}),
			then(`spec: {powerState: suspended}`, fact{"powerState", "STATE", "5"}),
			then(`spec: {powerState: poweroff, disks: [{name: root}], context: {B: c}, vcpus: 1}`, fact{"powerState", "STATE", "8"}),
			then(`spec: {powerState: running, memory: 64MiB}`, fact{"powerState", "LCM_STATE", "3"}),
		}, attributeSteps("USER_TEMPLATE"), ownerSteps),
		life("VirtualMachine from a template", "VirtualMachine", groundDocs+source, []step{
			then(`spec: {`+placed+`, template: test-template, powerState: poweroff, disks: [{name: disk0, size: 128MiB}, {name: more, size: 8MiB}],
  nics: [{name: second, network: test-net}], context: {B: b}, attributes: {OS/MACHINE: q35, PAIR/D: "4"}}`,
				fact{"template", "TEMPLATE/TEMPLATE_ID>template", "test-template"}, fact{"disks.size", "TEMPLATE/DISK/SIZE", "128,8"}, fact{"nics.name", "TEMPLATE/NIC/NAME", "NIC0,second"},
				fact{"", "TEMPLATE/CONTEXT/A", "a"}, fact{"", "TEMPLATE/OS/ARCH", "x86_64"}, fact{"", "USER_TEMPLATE/PAIR/C", "3"}),
			then(`spec: {powerState: undeployed}`, fact{"powerState", "STATE", "9"}),
		}),
		life("VirtualMachine on hold", "VirtualMachine", "", []step{
			then(`spec: {cpu: 0.1, memory: 64MiB, powerState: hold, randomConsolePassword: false, attributes: {GRAPHICS/TYPE: vnc},
  disks: [{name: scratch, type: fs, format: qcow2, size: 8MiB}]}`, fact{"randomConsolePassword", "TEMPLATE/GRAPHICS/RANDOM_PASSWD", "NO"},
				fact{"disks.type", "TEMPLATE/DISK/TYPE", "fs"}, fact{"disks.format", "TEMPLATE/DISK/FORMAT", "qcow2"}),
			then(`spec: {memory: 128MiB}`, fact{"powerState", "STATE", "2"}),
		}),
		life("VirtualMachine stopped", "VirtualMachine", hostDoc+systemDoc, []step{
			then(`spec: {`+placed+`, cpu: 0.1, memory: 64MiB, powerState: stopped}`, fact{"powerState", "STATE", "4"}),
		}),
	}
}

func quotaSteps() []step {
	const vm, store, network, image = "VM_QUOTA/VM/", "DATASTORE_QUOTA/DATASTORE/", "NETWORK_QUOTA/NETWORK/", "IMAGE_QUOTA/IMAGE/"
	return []step{
		then(`spec:
  quotas: {vms: 5, cpu: 2.5, memory: 8GiB, runningVms: 3, runningCpu: 2, runningMemory: 4GiB, systemDiskSize: 1TiB}
  datastoreQuotas: [{datastore: test-images, images: 4, size: 10GiB}]
  networkQuotas: [{network: test-net, leases: 0}]
  imageQuotas: [{image: test-image, runningVms: 6}]`,
			fact{"quotas.vms", vm + "VMS", "5"}, fact{"quotas.cpu", vm + "CPU?2.50?", "true"}, fact{"quotas.memory", vm + "MEMORY", "8192"},
			fact{"quotas.runningVms", vm + "RUNNING_VMS", "3"}, fact{"quotas.runningCpu", vm + "RUNNING_CPU", "2"},
			fact{"quotas.runningMemory", vm + "RUNNING_MEMORY", "4096"}, fact{"quotas.systemDiskSize", vm + "SYSTEM_DISK_SIZE", "1048576"},
			fact{"datastoreQuotas.datastore", store + "ID>datastore", "test-images"}, fact{"datastoreQuotas.images", store + "IMAGES", "4"}, fact{"datastoreQuotas.size", store + "SIZE", "10240"},
			fact{"networkQuotas.network", network + "ID>vn", "test-net"}, fact{"networkQuotas.leases", network + "LEASES", "0"},
			fact{"imageQuotas.image", image + "ID>image", "test-image"}, fact{"imageQuotas.runningVms", image + "RVMS", "6"}),
		then(`spec:
  quotas: {vms: null, cpu: 4, unlimited: [memory, runningVms]}
  datastoreQuotas: [{datastore: test-images, unlimited: [size]}]
  networkQuotas: [{network: test-net, unlimited: [leases]}]
  imageQuotas: [{image: test-image, unlimited: [runningVms]}]`,
			fact{"quotas.vms", vm + "VMS", "-1"}, fact{"quotas.unlimited", vm + "MEMORY", "-2"}, fact{"quotas.unlimited", vm + "RUNNING_VMS", "-2"}, fact{"", vm + "RUNNING_CPU", "2"},
			fact{"datastoreQuotas.unlimited", store + "SIZE", "-2"}, fact{"networkQuotas.unlimited", network + "LEASES", "-2"}, fact{"imageQuotas.unlimited", image + "RVMS", "-2"}),
		then(`spec:
  quotas: {memory: 1GiB, unlimited: [vms, cpu, runningCpu, runningMemory, systemDiskSize]}
  datastoreQuotas: [{datastore: test-images, unlimited: [images]}]`,
			fact{"quotas.memory", vm + "MEMORY", "1024"}, fact{"quotas.unlimited", vm + "VMS", "-2"}, fact{"quotas.unlimited", vm + "CPU", "-2"},
			fact{"quotas.unlimited", vm + "RUNNING_CPU", "-2"}, fact{"quotas.unlimited", vm + "RUNNING_MEMORY", "-2"}, fact{"quotas.unlimited", vm + "SYSTEM_DISK_SIZE", "-2"},
			fact{"datastoreQuotas.unlimited", store + "IMAGES", "-2"}),
		then("spec: {datastoreQuotas: []}\nownership: {datastoreQuotas: exclusive}", fact{"datastoreQuotas", store + "ID", ""}),
	}
}

func accountCases() []conformance.Case {
	resources := storeDoc + imageDoc + networkDoc + ownerDocs
	return []conformance.Case{
		life("", "Group", resources+doc("User", "test-member", "password: {env: FIRST_SECRET}, group: test-team")+doc("VDC", "test-vdc", ""), []step{
			then(`spec: {name: test-group, users: [test-owner, test-member], admins: [test-owner], vdcs: [test-vdc]}`, fact{"name", "NAME", "test-group"},
				fact{"users", "USERS/ID>user", "test-member,test-owner"}, fact{"admins", "ADMINS/ID>user", "test-owner"}),
			then(`spec: {users: [], admins: [], vdcs: ["id:0"]}`, fact{"users", "USERS/ID", ""}, fact{"vdcs", "vdc 0:GROUPS/ID>group", "test-group,test-team,users"}),
		}, quotaSteps(), commonSteps),
		life("", "User", resources+doc("Group", "test-crew", ""), []step{
			then(`spec: {name: test-user, password: {env: FIRST_SECRET}, group: test-team, groups: [test-crew], enabled: false}`, fact{"name", "NAME", "test-user"},
				fact{"group", "GNAME", "test-team"}, fact{"groups", "GROUPS/ID>group", "test-crew,test-team"}, fact{"enabled", "ENABLED", "0"}),
			then(`spec: {password: {env: SECOND_SECRET}, group: test-crew, groups: [], enabled: true}`,
				fact{"password", "PASSWORD", fmt.Sprintf("%x", sha256.Sum256([]byte("canary-second")))}, fact{"enabled", "ENABLED", "1"}),
			then(`spec: {group: "id:1", authDriver: public}`, fact{"group", "GROUPS/ID", "1"}, fact{"authDriver", "AUTH_DRIVER", "public"}),
			then(`spec: {authDriver: core}`),
		}, quotaSteps(), commonSteps),
		life("", "VDC", clusterDocs+hostDoc+resources, []step{
			then(`spec: {groups: [test-team], clusters: [test-east], hosts: [test-host], datastores: [test-images], networks: [test-net]}`,
				fact{"groups", "GROUPS/ID>group", "test-team"}, fact{"clusters", "CLUSTERS/CLUSTER/CLUSTER_ID>cluster", "test-east"},
				fact{"hosts", "HOSTS/HOST/HOST_ID>host", "test-host"}, fact{"datastores", "DATASTORES/DATASTORE/DATASTORE_ID>datastore", "test-images"},
				fact{"networks", "VNETS/VNET/VNET_ID>vn", "test-net"}),
			then(`spec: {groups: [], clusters: [], hosts: [], datastores: [], networks: [], allClusters: true, allHosts: true}`, allResourceFacts("-10", "-10", "", "")[:2]...),
			then(`spec: {allClusters: true, allHosts: false, allDatastores: true, allNetworks: false}`, allResourceFacts("-10", "", "-10", "")...),
			then(`spec: {allClusters: false, allDatastores: false, allNetworks: true}`, allResourceFacts("", "", "", "-10")...),
		}, commonSteps, renameSteps),
	}
}

func allResourceFacts(clusters, hosts, datastores, networks string) []fact {
	return []fact{
		{"allClusters", "CLUSTERS/CLUSTER/CLUSTER_ID", clusters}, {"allHosts", "HOSTS/HOST/HOST_ID", hosts},
		{"allDatastores", "DATASTORES/DATASTORE/DATASTORE_ID", datastores}, {"allNetworks", "VNETS/VNET/VNET_ID", networks},
	}
}
