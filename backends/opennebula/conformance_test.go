package opennebula

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
)

func TestConformance(t *testing.T) {
	eachServer(t, func(t *testing.T, c *cloud) {
		platform := conformance.Platform{Backend: New(), Env: c.env, Cases: conformanceCases(c)}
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

// commonSteps change what every kind has.
func commonSteps(steps ...string) []string {
	return append(steps,
		`spec: {description: "say \"hi\"", attributes: {note: one, PAIR/A: "1", PAIR/B: "2", odd-key.1: x}}`,
		`spec: {description: null, attributes: {NOTE: two, PAIR/A: null, odd-key.1: null}}`,
		"spec: {attributes: {}}\nownership: {attributes: exclusive}",
	)
}

func renamedSteps(steps ...string) []string {
	return append(commonSteps(steps...), `spec: {name: test-renamed}`)
}

func ownedSteps(steps ...string) []string {
	return append(renamedSteps(steps...),
		`spec: {owner: test-owner, group: test-team, permissions: "664"}`,
		`spec: {name: test-returned, owner: "id:0", permissions: 0600}`,
	)
}

func withQuotas(steps ...string) []string {
	return commonSteps(append(steps, `spec:
  quotas: {vms: 5, cpu: 2.5, memory: 8GiB, runningVms: 3, runningCpu: 2, runningMemory: 4GiB, systemDiskSize: 1TiB}
  datastoreQuotas: [{datastore: test-images, images: 4, size: 10GiB}]
  networkQuotas: [{network: test-net, leases: 0}]
  imageQuotas: [{image: test-image, runningVms: 2}]`, `spec:
  quotas: {vms: null, cpu: 4, unlimited: [memory, runningVms]}
  datastoreQuotas: [{datastore: test-images, unlimited: [size]}]
  networkQuotas: [{network: test-net, unlimited: [leases]}]
  imageQuotas: [{image: test-image, unlimited: [runningVms]}]`, `spec: {quotas: {memory: 1GiB}, datastoreQuotas: []}
ownership: {datastoreQuotas: exclusive}
`)...)
}

// fact is what the server itself must say at a path after a step.
type fact struct {
	step       int
	path, want string
}

func facts(c *cloud, api string, all ...fact) func(*testing.T, int, string) {
	return func(t *testing.T, step int, id string) {
		for _, f := range all {
			if f.step != step {
				continue
			}
			if got := strings.Join(c.info(api, objectID(id)).texts(f.path), ","); got != f.want {
				t.Errorf("after step %d, %s is %q, want %q", step, f.path, got, f.want)
			}
		}
	}
}

func conformanceCases(c *cloud) []conformance.Case {
	return append(vmCases(c), []conformance.Case{
		{Kind: "Cluster", Given: hostDoc + storeDoc + networkDoc, Steps: renamedSteps(
			`spec: {reservedCpu: 10%, reservedMemory: "1024", hosts: [test-host], datastores: [test-images], networks: [test-net]}`,
			`spec: {reservedCpu: -50%, reservedMemory: null, hosts: [], datastores: [], networks: []}`,
		), Check: facts(c, "cluster", fact{0, "TEMPLATE/RESERVED_CPU", "10%"}, fact{1, "HOSTS/ID", ""}, fact{3, "TEMPLATE/PAIR/B", "2"}, fact{4, "TEMPLATE/NOTE", ""})},
		{Kind: "Host", Given: clusterDocs, Steps: renamedSteps(
			`spec: {driver: dummy, cluster: test-east, status: disabled, reservedCpu: "100", reservedMemory: 5%}`,
			`spec: {cluster: test-west, status: offline, reservedCpu: null, reservedMemory: 6%}`,
			`spec: {driver: kvm, monitorDriver: kvm}`,
			`spec: {driver: dummy, monitorDriver: dummy, cluster: "id:0", status: enabled}`,
		), Check: facts(c, "host", fact{0, "CLUSTER", "test-east"}, fact{1, "STATE", "8"}, fact{2, "VM_MAD", "kvm"}, fact{3, "CLUSTER_ID", "0"})},
		{Kind: "Datastore", Given: clusterDocs + ownerDocs, Steps: ownedSteps(
			`spec: {type: system, transferDriver: dummy, clusters: [test-east, test-west], enabled: false}`,
			`spec: {transferDriver: shared, clusters: [test-west], enabled: true}`,
		), Check: facts(c, "datastore", fact{0, "TYPE", "1"}, fact{0, "STATE", "1"}, fact{1, "TM_MAD", "shared"}, fact{6, "PERMISSIONS/GROUP_M", "1"})},
		{Name: "Datastore of files", Kind: "Datastore", Steps: []string{
			`spec: {type: file, driver: dummy, transferDriver: dummy, attributes: {SAFE_DIRS: /srv, RESTIC_PASSWORD: {env: FIRST_SECRET}}}`,
			`spec: {driver: fs, attributes: {}}`,
		}, Check: facts(c, "datastore", fact{0, "TYPE", "2"}, fact{1, "DS_MAD", "fs"}, fact{1, "TEMPLATE/SAFE_DIRS", "/srv"})},
		{Kind: "VirtualNetwork", Given: clusterDocs + firewallDocs + ownerDocs, Steps: ownedSteps(`spec:
  driver: dummy
  bridge: br0
  clusters: [test-east]
  securityGroups: [test-web]
  addressRanges:
    - {ip: 192.0.2.10, size: 10, securityGroups: [test-ssh], attributes: {GATEWAY: 192.0.2.1}}
    - {type: ether, mac: "02:00:00:AA:00:00", size: 4}
    - {type: IP6, mac: "02:00:00:bb:00:00", size: 4, globalPrefix: "2001:db8::", ulaPrefix: "fd00::"}
    - {type: IP6_STATIC, ip6: "2001:DB8:1::0:1", prefixLength: 64, size: 8}`, `spec:
  addressRanges: [{ip: 198.51.100.1, size: 5}, {ip: 192.0.2.10, size: 20}, {mac: "02:00:00:bb:00:00", globalPrefix: "2001:db8:2::"}]
ownership: {addressRanges: exclusive}`,
			`spec: {driver: 802.1Q, bridge: br7, physicalDevice: eth1, vlanId: 7, gateway: 192.0.2.254, networkMask: 255.255.255.0, dns: 192.0.2.2 192.0.2.3}`,
			`spec: {driver: dummy, vlanId: null, physicalDevice: null, clusters: [test-west], securityGroups: [test-ssh]}`,
		), Check: facts(c, "vn", fact{1, "AR_POOL/AR/GATEWAY", "192.0.2.1"}, fact{1, "AR_POOL/AR/SIZE", "20,4,5"}, fact{2, "VLAN_ID", "7"}, fact{3, "VLAN_ID", ""})},
		{Name: "VirtualNetwork with an automatic VLAN", Kind: "VirtualNetwork", Steps: []string{
			`spec: {driver: 802.1Q, physicalDevice: eth1, automaticVlanId: true}`,
		}, Check: facts(c, "vn", fact{0, "VLAN_ID_AUTOMATIC", "1"}, fact{0, "TEMPLATE/SECURITY_GROUPS", "0"})},
		{Kind: "SecurityGroup", Given: networkDoc + ownerDocs, Steps: ownedSteps(`spec:
  networks: [test-net]
  rules:
    - {direction: inbound, protocol: TCP, ports: "22, 80-90", ip: "2001:DB8::", size: 16}
    - {direction: inbound, protocol: icmp, icmpType: 0, network: test-net}
    - {direction: outbound, protocol: icmpv6, icmpv6Type: 128}`,
			"spec: {networks: [], rules: [{direction: outbound, protocol: icmpv6, icmpv6Type: 128}, {direction: outbound, protocol: all}]}\nownership: {rules: exclusive}",
			`spec: {rules: []}`,
		), Check: facts(c, "secgroup", fact{0, "TEMPLATE/RULE/RANGE", "22,80:90"}, fact{1, "TEMPLATE/RULE/PROTOCOL", "icmpv6,all"}, fact{2, "TEMPLATE/RULE/PROTOCOL", ""})},
		{Kind: "Image", Given: storeDoc + ownerDocs, Steps: ownedSteps(
			`spec: {datastore: test-images, size: 64MiB, format: qcow2, filesystem: ext4, persistent: true, enabled: false}`,
			`spec: {type: os, persistent: false, enabled: true}`,
		), Check: facts(c, "image", fact{0, "TYPE", "2"}, fact{0, "STATE", "3"}, fact{0, "FS", "ext4"}, fact{1, "TYPE", "0"}, fact{1, "PERSISTENT", "0"})},
		{Name: "Image from a path", Kind: "Image", Given: storeDoc + ownerDocs, Steps: []string{
			`spec: {datastore: test-images, type: cdrom, path: /var/tmp/invctl-test.iso, owner: test-owner}`,
		}, Check: facts(c, "image", fact{0, "PATH", "/var/tmp/invctl-test.iso"}, fact{0, "UNAME", "test-owner"})},
		{Kind: "Template", Given: storeDoc + imageDoc + networkDoc + firewallDocs + ownerDocs, Steps: ownedSteps(`spec:
  cpu: 0.50
  vcpus: 1
  memory: 1GiB
  disks: [{name: root, image: test-image, target: vda, attributes: {cache: none}}, {type: swap, format: raw, size: 1GiB}]
  nics: [{name: front, network: test-net, ip: 192.0.2.11, model: virtio, securityGroups: [test-web, test-ssh], attributes: {METRIC: "1"}}]
  context: {network: "YES", KEY: "$USER[SSH_PUBLIC_KEY]"}`,
			`spec: {cpu: 2, vcpus: 4, memory: 2GiB, disks: [{type: swap}, {image: test-image, size: 2GiB}], nics: [], context: {KEY: null}}`,
		), Check: facts(c, "template", fact{0, "TEMPLATE/MEMORY", "1024"}, fact{1, "TEMPLATE/DISK/SIZE", "1024,2048"},
			fact{1, "TEMPLATE/DISK/CACHE", "none"}, fact{1, "TEMPLATE/CONTEXT/NETWORK", "YES"}, fact{1, "TEMPLATE/NIC/NAME", ""})},
		{Kind: "Group", Given: storeDoc + imageDoc + networkDoc + ownerDocs + doc("VDC", "test-vdc", ""), Steps: withQuotas(
			`spec: {users: [test-owner], admins: [test-owner], vdcs: [test-vdc]}`,
			`spec: {users: [], admins: [], vdcs: ["id:0"]}`,
		), Check: facts(c, "group", fact{1, "USERS/ID", ""}, fact{3, "VM_QUOTA/VM/MEMORY", "-2"}, fact{3, "VM_QUOTA/VM/RUNNING_CPU", "2"}, fact{4, "VM_QUOTA/VM/MEMORY", "1024"})},
		{Kind: "User", Given: storeDoc + imageDoc + networkDoc + ownerDocs + doc("Group", "test-crew", ""), Steps: withQuotas(
			`spec: {password: {env: FIRST_SECRET}, group: test-team, groups: [test-crew], enabled: false}`,
			`spec: {password: {env: SECOND_SECRET}, group: test-crew, groups: [], enabled: true}`,
			`spec: {group: "id:1", authDriver: public}`,
			`spec: {authDriver: core}`,
		), Check: facts(c, "user", fact{0, "GNAME", "test-team"}, fact{0, "ENABLED", "0"}, fact{2, "GROUPS/ID", "1"}, fact{2, "AUTH_DRIVER", "public"})},
		{Kind: "VDC", Given: clusterDocs + hostDoc + storeDoc + networkDoc + ownerDocs, Steps: renamedSteps(
			`spec: {groups: [test-team], clusters: [test-east], hosts: [test-host], datastores: [test-images], networks: [test-net]}`,
			`spec: {groups: [], clusters: [], hosts: [], datastores: [], networks: [], allClusters: true, allHosts: true, allDatastores: true, allNetworks: true}`,
			`spec: {allClusters: false, allHosts: false, allDatastores: false, allNetworks: false, clusters: [test-west]}`,
		), Check: facts(c, "vdc", fact{1, "HOSTS/HOST/HOST_ID", "-10"}, fact{2, "HOSTS/HOST/HOST_ID", ""})},
	}...)
}

func vmCases(c *cloud) []conformance.Case {
	const placed = "host: test-host, systemDatastore: test-system"
	source := doc("Template", "test-template", `cpu: 0.1, memory: 64MiB, disks: [{image: test-image}], nics: [{network: test-net}],
  context: {NETWORK: "YES", A: a}, attributes: {OS/ARCH: x86_64, PAIR/C: "3"}`)
	return []conformance.Case{
		{Kind: "VirtualMachine", Given: groundDocs + firewallDocs + ownerDocs, Steps: ownedSteps(`spec: {`+placed+`, cpu: 0.1, vcpus: 1, memory: 64MiB,
  disks: [{name: root, image: test-image, target: vda, attributes: {CACHE: none}}, {name: swap, type: swap, format: raw, size: 32MiB}],
  nics: [{name: front, network: test-net, ip: 192.0.2.15, model: virtio, securityGroups: [test-web], attributes: {METRIC: "1"}}],
  context: {NETWORK: "YES", HOST: $NAME.example.com, A: a}, attributes: {OS/ARCH: x86_64, FEATURES/ACPI: "yes", FEATURES/GIC: host}}`,
			`spec: {cpu: 0.2, vcpus: 2, memory: 128MiB}`,
			`spec: {disks: [{name: root, size: 1GiB}, {name: data, size: 16MiB}], nics: [{name: back, network: test-net, securityGroups: [test-ssh]}]}
ownership: {disks: exclusive, nics: exclusive}`,
			`spec: {context: {HOST: "$UNAME", A: null, B: b}, attributes: {OS/ARCH: null, OS/MACHINE: q35, GRAPHICS/TYPE: vnc}}`,
			`spec: {powerState: suspended}`,
			`spec: {powerState: poweroff, disks: [{name: root}], context: {B: c}, vcpus: 1}`,
			`spec: {powerState: running, memory: 64MiB}`,
		), Check: facts(c, "vm", fact{0, "TEMPLATE/CONTEXT/HOST", "subject.example.com"}, fact{0, "TEMPLATE/NIC/IP", "192.0.2.15"},
			fact{1, "TEMPLATE/MEMORY", "128"}, fact{1, "LCM_STATE", "3"}, fact{2, "TEMPLATE/DISK/SIZE", "1024,16"}, fact{2, "TEMPLATE/NIC/NAME", "back"},
			fact{3, "TEMPLATE/OS/ARCH", ""}, fact{3, "TEMPLATE/FEATURES/GIC", "host"}, fact{3, "TEMPLATE/CONTEXT/NETWORK", "YES"},
			fact{4, "STATE", "5"}, fact{5, "STATE", "8"})},
		{Name: "VirtualMachine from a template", Kind: "VirtualMachine", Given: groundDocs + source, Steps: []string{
			`spec: {` + placed + `, template: test-template, powerState: poweroff, disks: [{name: disk0, size: 128MiB}, {name: more, size: 8MiB}],
  nics: [{name: second, network: test-net}], context: {B: b}, attributes: {OS/MACHINE: q35, PAIR/D: "4"}}`,
			`spec: {powerState: undeployed}`,
		}, Check: facts(c, "vm", fact{0, "TEMPLATE/DISK/SIZE", "128,8"}, fact{0, "TEMPLATE/NIC/NAME", "NIC0,second"}, fact{0, "TEMPLATE/CONTEXT/A", "a"},
			fact{0, "TEMPLATE/OS/ARCH", "x86_64"}, fact{0, "USER_TEMPLATE/PAIR/C", "3"}, fact{1, "STATE", "9"})},
		{Name: "VirtualMachine on hold", Kind: "VirtualMachine", Steps: []string{
			`spec: {cpu: 0.1, memory: 64MiB, powerState: hold}`,
			`spec: {memory: 128MiB}`,
		}, Check: facts(c, "vm", fact{1, "STATE", "2"})},
		{Name: "VirtualMachine stopped", Kind: "VirtualMachine", Given: hostDoc + systemDoc, Steps: []string{
			`spec: {` + placed + `, cpu: 0.1, memory: 64MiB, powerState: stopped}`,
		}, Check: facts(c, "vm", fact{0, "STATE", "4"})},
	}
}
