package xenorchestra_test

import (
	"cmp"
	"crypto/rand"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/xenorchestra"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.SetTiming(simulator.Timing{Cache: 3 * time.Millisecond, Boot: 5 * time.Millisecond, Drivers: 10 * time.Millisecond, DriveRemoval: simulator.Manual})
	l.AddISOs(l.Lab.ID, "ISOs", "debian-13.iso")
	s := suite{witness: witness{l.env}, setting: func(string) string { return "" }, seesGuests: true}
	conformance.Run(t, conformance.Platform{
		Backend: xenorchestra.New(), Env: l.env, Writes: func() int { return len(l.Writes()) }, Cases: s.cases(),
		Look: func(t *testing.T, kind, id, path string) string {
			switch path {
			case userData:
				return l.CloudInit(id).UserData
			case networkData:
				return l.CloudInit(id).NetworkConfig
			case drivesLater:
				l.RemoveCloudDrives()
				path = cloudDrives
			}
			return s.look(t, kind, id, path)
		},
	})
	for _, recordType := range []string{"VM", "VM-snapshot"} {
		equal(t, recordType+" left behind", len(l.Records(recordType)), 0)
	}
	equal(t, "disks left, with the template's and the ISO", len(l.Records("VDI")), 2)
}

func TestConformanceOnARealServer(t *testing.T) {
	setting := func(name string) string { return os.Getenv("INVCTL_TEST_XOA_" + name) }
	if setting("URL") == "" {
		t.Skip("INVCTL_TEST_XOA_URL names no server")
	}
	env := map[string]string{"XOA_URL": setting("URL"), "XOA_TOKEN": setting("TOKEN"), "XOA_INSECURE": setting("INSECURE"),
		"PASSWORD": rand.Text(), "NEW_PASSWORD": rand.Text()}
	s := suite{witness: witness{env}, setting: setting}
	conformance.Run(t, conformance.Platform{
		Backend: xenorchestra.New(), Env: env, Cases: s.cases(), Look: s.look,
		Untested: map[string]string{
			"VirtualMachine.networkConfig fact":                  "it is only in the bytes of the cloud-init drive",
			"VirtualMachine.savedNetworkConfig fact":             "it is only in the bytes of the cloud-init drive",
			"VirtualMachine.destroyCloudConfigVdiAfterBoot fact": "the server removes the drive five minutes after the boot",
		},
	})
}

const cloudDrives = "$VBDs.VDI[name_label=XO CloudConfigDrive]?"

// Only the simulator answers these paths.
const (
	userData    = "the user data"
	networkData = "the network data"
	drivesLater = "the cloud-init drives, once the delay is over"
)

// suite makes the cases. They refer to what the platform must already have as $NAME.
type suite struct {
	witness
	setting    func(name string) string // the simulator's names apply where it gives none
	seesGuests bool
}

func (s suite) expand(text string) string {
	defaults := map[string]string{"POOL": "lab", "HOST": "lab-1", "TEMPLATE": "Ubuntu 24.04", "STORAGE": "Shared storage", "INTERFACE": "eth1", "VLAN": "3999",
		"ISO": "debian-13.iso", "BLANK_TEMPLATE": "Other install media"}
	return os.Expand(text, func(name string) string { return cmp.Or(s.setting(name), defaults[name]) })
}

func (s suite) after(step int, field, path, want string) conformance.Fact {
	return conformance.After(step, field, path, s.expand(want))
}

func (s suite) cases() []conformance.Case {
	all := slices.Concat(s.vmCases(), s.networkCases(), s.accountCases(), s.selfServiceCases())
	for i := range all {
		all[i].Given = s.expand(all[i].Given)
		for j, step := range all[i].Steps {
			all[i].Steps[j] = s.expand(step)
		}
	}
	return all
}

var (
	givenNetworks = document("Network", "invctl-test-a", `pool: "$POOL"`) + document("Network", "invctl-test-b", `pool: "$POOL"`)
	givenUser     = document("User", "invctl-test-user", "password: {env: PASSWORD}")
	givenGroup    = document("Group", "invctl-test-group", "")
)

func (s suite) vmCases() []conformance.Case {
	after := s.after
	cases := []conformance.Case{{
		Kind: "VirtualMachine", Given: givenNetworks + document("ResourceSet", "invctl-test-set", ""), Check: s.awaitDrivers,
		Steps: []string{
			`spec: {name: invctl-test-vm, pool: "$POOL", template: "$TEMPLATE", fullCopy: true, description: one, cpus: 2, maxCpus: 4, memory: 2GiB,
  autoPowerOn: false, highAvailability: disabled, tags: [a, "b c"], blockedOperations: [migrate_send], powerState: running,
  cloudConfig: "#cloud-config", networkConfig: "version: 2", destroyCloudConfigVdiAfterBoot: false,
  disks: [{slot: 0, size: 20GiB, name: root}, {slot: 2, size: 1026MiB, storage: "$STORAGE"}],
  nics: [{slot: 0, network: invctl-test-a}, {slot: 2, network: invctl-test-b, mac: "02:00:00:AA:BB:01"}]}
ownership: {tags: exclusive, blockedOperations: exclusive, disks: exclusive, nics: exclusive}`,
			`spec: {name: invctl-test-vm2, description: null, autoPowerOn: true, highAvailability: best-effort, affinityHost: "$HOST", tags: [a, d], blockedOperations: [destroy]}`,
			`spec: {cpus: 3, autoPowerOn: false, highAvailability: restart, affinityHost: null, blockedOperations: []}`,
			`spec: {cpus: 4, maxCpus: 6, memory: 3GiB, highAvailability: disabled}`,
			`spec: {disks: [{slot: 0, size: 21GiB, name: system}, {slot: 4, size: 1025MiB, storage: "$STORAGE"}]}`,
			`spec: {nics: [{slot: 0, network: invctl-test-b}, {slot: 3, network: invctl-test-a}]}`,
			`spec: {nics: [{slot: 0, mac: "02:00:00:aa:bb:02"}, {slot: 3, mac: "02:00:00:aa:bb:03"}]}`,
			`spec: {resourceSet: invctl-test-set, powerState: paused}`,
			`spec: {powerState: suspended}`,
			`spec: {resourceSet: null, powerState: halted, cpus: 2, maxCpus: 2}`,
		},
		Facts: []conformance.Fact{
			after(0, "name", "name_label", "invctl-test-vm"), after(1, "name", "name_label", "invctl-test-vm2"),
			after(0, "pool", "$pool.name_label", "$POOL"),
			after(0, "template", "creation.template.name_label", "$TEMPLATE"),
			after(0, "fullCopy", "$VBDs[position=0].VDI.parent?", "0"),
			after(0, "description", "name_description", "one"), after(1, "description", "name_description", ""),
			after(0, "cpus", "CPUs.number", "2"), after(2, "cpus", "CPUs.number", "3"), after(3, "cpus", "CPUs.number", "4"),
			after(0, "maxCpus", "CPUs.max", "4"), after(3, "maxCpus", "CPUs.max", "6"), after(9, "maxCpus", "CPUs.max", "2"),
			after(0, "", "coresPerSocket", "4"), after(3, "", "coresPerSocket", "6"), after(9, "", "coresPerSocket", "2"),
			after(0, "memory", "memory.dynamic", "2147483648"), after(3, "memory", "memory.dynamic", "3221225472"),
			after(0, "autoPowerOn", "auto_poweron", "false"), after(1, "autoPowerOn", "auto_poweron", "true"), after(2, "autoPowerOn", "auto_poweron", "false"),
			after(1, "highAvailability", "high_availability", "best-effort"), after(2, "highAvailability", "high_availability", "restart"),
			after(3, "highAvailability", "high_availability", ""),
			after(1, "affinityHost", "affinityHost.name_label", "$HOST"), after(2, "affinityHost", "affinityHost?", "0"),
			after(0, "tags", "tags", "a,b c"), after(1, "tags", "tags", "a,d"),
			after(0, "blockedOperations", "blockedOperations.migrate_send", "true"), after(1, "blockedOperations", "blockedOperations", "map[destroy:true]"),
			after(0, "cloudConfig", cloudDrives, "1"),
			after(0, "disks.slot", "$VBDs[is_cd_drive=false].position", "0,1,2"), after(4, "disks.slot", "$VBDs[is_cd_drive=false].position", "0,1,4"),
			after(0, "disks.size", "$VBDs[position=0].VDI.size", "21474836480"), after(0, "disks.size", "$VBDs[position=2].VDI.size", "1075838976"),
			after(4, "disks.size", "$VBDs[position=0].VDI.size", "22548578304"),
			after(0, "disks.storage", "$VBDs[position=2].VDI.$SR.name_label", "$STORAGE"), after(4, "disks.storage", "$VBDs[position=4].VDI.$SR.name_label", "$STORAGE"),
			after(0, "disks.name", "$VBDs[position=0].VDI.name_label", "root"), after(4, "disks.name", "$VBDs[position=0].VDI.name_label", "system"),
			after(0, "nics.slot", "VIFs.device", "0,2"), after(6, "nics.slot", "VIFs.device", "0,3"),
			after(0, "nics.network", "VIFs[device=0].$network.name_label", "invctl-test-a"), after(5, "nics.network", "VIFs[device=0].$network.name_label", "invctl-test-b"),
			after(0, "nics.mac", "VIFs[device=2].MAC", "02:00:00:aa:bb:01"), after(6, "nics.mac", "VIFs[device=3].MAC", "02:00:00:aa:bb:03"),
			after(7, "resourceSet", "resourceSet.name", "invctl-test-set"), after(9, "resourceSet", "resourceSet?", "0"),
			after(0, "powerState", "power_state", "Running"), after(7, "powerState", "power_state", "Paused"),
			after(8, "powerState", "power_state", "Suspended"), after(9, "powerState", "power_state", "Halted"),
		},
	}, {
		Name: "VirtualMachine in a resource set", Kind: "VirtualMachine", Given: givenGroup + document("ResourceSet", "invctl-test-set", "subjects: [invctl-test-group]"),
		Steps: []string{`spec: {name: invctl-test-vm, pool: "$POOL", template: "$TEMPLATE", fullCopy: false, resourceSet: invctl-test-set, affinityHost: "$HOST",
  autoPowerOn: true, highAvailability: best-effort, powerState: halted}`},
		Facts: []conformance.Fact{
			after(0, "fullCopy", "$VBDs[position=0].VDI.parent?", "1"), after(0, "resourceSet", "resourceSet.name", "invctl-test-set"),
			after(0, "affinityHost", "affinityHost.name_label", "$HOST"), after(0, "autoPowerOn", "auto_poweron", "true"),
			after(0, "highAvailability", "high_availability", "best-effort"), after(0, "powerState", "power_state", "Halted"),
		},
	}, {
		Name: "VirtualMachine that the server boots", Kind: "VirtualMachine",
		Steps: []string{`spec: {name: invctl-test-vm, pool: "$POOL", template: "$TEMPLATE", cpus: 3, cloudConfig: "#cloud-config", destroyCloudConfigVdiAfterBoot: true}`},
		Facts: []conformance.Fact{after(0, "cpus", "CPUs.number", "3"), after(0, "", "power_state", "Running")},
	}, {
		Name: "VirtualMachine from an ISO", Kind: "VirtualMachine",
		Steps: []string{
			`spec: {name: invctl-test-vm, pool: "$POOL", template: "$BLANK_TEMPLATE", iso: "$ISO", bootOrder: [disk, cdrom], disks: [{slot: 0, size: 1GiB}]}`,
			`spec: {iso: null, bootOrder: [network, disk]}`,
			`spec: {iso: "$ISO", bootOrder: [cdrom]}`,
		},
		Facts: []conformance.Fact{
			after(0, "iso", "$VBDs[is_cd_drive=true].VDI.name_label", "$ISO"), after(0, "", "$VBDs[is_cd_drive=true].attached", "true"),
			after(1, "iso", "$VBDs[is_cd_drive=true].VDI?", "0"), after(2, "iso", "$VBDs[is_cd_drive=true].VDI.name_label", "$ISO"),
			after(0, "bootOrder", "boot.order", "cd"), after(1, "bootOrder", "boot.order", "nc"), after(2, "bootOrder", "boot.order", "d"),
		},
	}, {
		Name: "VirtualMachine with other hardware", Kind: "VirtualMachine",
		Steps: []string{
			`spec: {name: invctl-test-vm, pool: "$POOL", template: "$BLANK_TEMPLATE", powerState: halted, firmware: uefi, secureBoot: true,
  nestedVirtualization: true, startDelay: 5, cpus: 2, maxCpus: 4, coresPerSocket: 2, memory: 4GiB, minMemory: 2GiB}`,
			`spec: {firmware: bios, secureBoot: false, nestedVirtualization: false, startDelay: 0, coresPerSocket: 4, minMemory: 4GiB}`,
			// The cores and the minimum would follow, if they were not stated.
			`spec: {firmware: uefi, nestedVirtualization: true, maxCpus: 8, memory: 6GiB}`,
		},
		Facts: []conformance.Fact{
			after(0, "firmware", "boot.firmware", "uefi"), after(1, "firmware", "boot.firmware", "bios"), after(2, "firmware", "boot.firmware", "uefi"),
			after(0, "secureBoot", "secureBoot", "true"), after(1, "secureBoot", "secureBoot", "false"),
			after(0, "nestedVirtualization", "isNestedVirtEnabled", "true"), after(1, "nestedVirtualization", "isNestedVirtEnabled", "false"),
			after(2, "nestedVirtualization", "isNestedVirtEnabled", "true"),
			after(0, "startDelay", "startDelay", "5"), after(1, "startDelay", "startDelay", "0"),
			after(0, "coresPerSocket", "coresPerSocket", "2"), after(1, "coresPerSocket", "coresPerSocket", "4"), after(2, "coresPerSocket", "coresPerSocket", "4"),
			after(1, "cpus", "CPUs.number", "2"), after(2, "maxCpus", "CPUs.max", "8"),
			after(0, "minMemory", "memory.dynamic", "2147483648,4294967296"), after(1, "minMemory", "memory.dynamic", "4294967296"),
			after(2, "minMemory", "memory.dynamic", "4294967296,6442450944"),
		},
	}, {
		Name: "VirtualMachine with saved configs", Kind: "VirtualMachine",
		Given: document("CloudConfig", "invctl-test-user", `template: "hostname: {name}"`) + document("CloudConfig", "invctl-test-net", `type: network, template: "version: 2"`),
		Steps: []string{`spec: {name: invctl-test-vm, pool: "$POOL", template: "$TEMPLATE", savedCloudConfig: invctl-test-user, savedNetworkConfig: invctl-test-net}`},
		Facts: []conformance.Fact{after(0, "savedCloudConfig", cloudDrives, "1")},
	}}
	if s.seesGuests {
		cases[5].Facts = append(cases[5].Facts, after(0, "savedCloudConfig", userData, "hostname: invctl-test-vm"), after(0, "savedNetworkConfig", networkData, "version: 2"))
		cases[0].Facts = append(cases[0].Facts, after(0, "cloudConfig", userData, "#cloud-config"), after(0, "networkConfig", networkData, "version: 2"),
			after(0, "destroyCloudConfigVdiAfterBoot", drivesLater, "1"))
		cases[2].Facts = append(cases[2].Facts, after(0, "destroyCloudConfigVdiAfterBoot", drivesLater, "0"))
	}
	return cases
}

func (s suite) networkCases() []conformance.Case {
	after := s.after
	return []conformance.Case{{
		Kind: "Network",
		Steps: []string{
			"spec: {name: invctl-test-vlan, pool: \"$POOL\", description: one, interface: $INTERFACE, vlan: $VLAN, mtu: 1400, tags: [a]}\nownership: {tags: exclusive}",
			`spec: {name: invctl-test-vlan2, description: "two\nlines", mtu: 1300, tags: [b]}`,
			`spec: {description: null, tags: []}`,
		},
		Facts: []conformance.Fact{
			after(0, "name", "name_label", "invctl-test-vlan"), after(1, "name", "name_label", "invctl-test-vlan2"),
			after(0, "pool", "$pool.name_label", "$POOL"),
			after(0, "description", "name_description", "one"), after(1, "description", "name_description", "two\nlines"), after(2, "description", "name_description", ""),
			after(0, "interface", "PIFs.device", "$INTERFACE"), after(0, "vlan", "PIFs.vlan", "$VLAN"),
			after(0, "mtu", "MTU", "1400"), after(1, "mtu", "MTU", "1300"),
			after(0, "tags", "tags", "a"), after(1, "tags", "tags", "b"), after(2, "tags", "tags", ""),
		},
	}}
}

func (s suite) accountCases() []conformance.Case {
	after := s.after
	cases := []conformance.Case{{
		Kind: "User", Given: givenGroup,
		Steps: []string{
			"spec: {name: invctl-test-user, password: {env: PASSWORD}, permission: none, groups: [invctl-test-group]}\nownership: {groups: exclusive}",
			`spec: {name: invctl-test-user2, permission: admin, groups: []}`,
			`spec: {permission: none, groups: [invctl-test-group], password: {env: NEW_PASSWORD, version: 2}}`,
		},
		Facts: []conformance.Fact{
			after(0, "name", "email", "invctl-test-user"), after(1, "name", "email", "invctl-test-user2"),
			after(0, "password", "signs in with PASSWORD", "true"), after(2, "password", "signs in with NEW_PASSWORD", "true"),
			after(0, "permission", "permission", "none"), after(1, "permission", "permission", "admin"), after(2, "permission", "permission", "none"),
			after(0, "groups", "groups.name", "invctl-test-group"), after(1, "groups", "groups?", "0"),
		},
	}, {
		Kind: "Group", Given: givenUser,
		Steps: []string{
			"spec: {name: invctl-test-group, users: [invctl-test-user]}\nownership: {users: exclusive}",
			`spec: {name: invctl-test-group2, users: []}`,
			`spec: {users: [invctl-test-user]}`,
		},
		Facts: []conformance.Fact{
			after(0, "name", "name", "invctl-test-group"), after(1, "name", "name", "invctl-test-group2"),
			after(0, "users", "users.email", "invctl-test-user"), after(1, "users", "users?", "0"),
		},
	}}
	for _, action := range []string{"viewer", "operator", "admin"} {
		cases = append(cases, conformance.Case{
			Name: "ACL of " + action, Kind: "ACL", Given: givenGroup + givenNetworks,
			Steps: []string{"spec: {subject: Group/invctl-test-group, object: Network/invctl-test-a, action: " + action + "}"},
			Facts: []conformance.Fact{
				after(0, "subject", "subject.name", "invctl-test-group"), after(0, "object", "object.name_label", "invctl-test-a"), after(0, "action", "action", action),
			},
		})
	}
	return cases
}

func (s suite) selfServiceCases() []conformance.Case {
	after := s.after
	return []conformance.Case{{
		Kind: "CloudConfig",
		Steps: []string{
			`spec: {name: invctl-test-config, type: user, template: "#cloud-config"}`,
			`spec: {name: invctl-test-config2, template: "#cloud-config\nhostname: a"}`,
		},
		Facts: []conformance.Fact{
			after(0, "name", "name", "invctl-test-config"), after(1, "name", "name", "invctl-test-config2"), after(0, "type", "type?", "0"),
			after(0, "template", "template", "#cloud-config"), after(1, "template", "template", "#cloud-config\nhostname: a"),
		},
	}, {
		Name: "CloudConfig for networks", Kind: "CloudConfig",
		Steps: []string{`spec: {name: invctl-test-config, type: network, template: "version: 1"}`, `spec: {template: "version: 2"}`},
		Facts: []conformance.Fact{after(0, "type", "type", "network"), after(1, "type", "type", "network"), after(1, "template", "template", "version: 2")},
	}, {
		Kind: "ResourceSet", Given: givenUser + givenGroup + givenNetworks,
		Steps: []string{
			`spec: {name: invctl-test-set, subjects: [User/invctl-test-user], objects: ["Template//$POOL/$TEMPLATE", Network/invctl-test-a],
  limits: {cpus: 8, memory: 8GiB, disk: 1TiB, disks: 10, vms: 5}, shareByDefault: true, tags: [a]}
ownership: {subjects: exclusive, objects: exclusive, tags: exclusive}`,
			`spec: {name: invctl-test-set2, limits: {cpus: 16, vms: null}, shareByDefault: false, tags: []}`,
			`spec: {subjects: [Group/invctl-test-group], objects: [Network/invctl-test-b]}`,
		},
		Facts: []conformance.Fact{
			after(0, "name", "name", "invctl-test-set"), after(1, "name", "name", "invctl-test-set2"),
			after(0, "subjects", "subjects.email", "invctl-test-user"), after(2, "subjects", "subjects.name", "invctl-test-group"), after(2, "subjects", "subjects?", "1"),
			after(0, "objects", "objects[type=VM-template].name_label", "$TEMPLATE"), after(2, "objects", "objects.name_label", "invctl-test-b"),
			after(0, "limits.cpus", "limits.cpus.total", "8"), after(1, "limits.cpus", "limits.cpus.total", "16"),
			after(0, "limits.memory", "limits.memory.total", "8589934592"), after(0, "limits.disk", "limits.disk.total", "1099511627776"),
			after(0, "limits.disks", "limits.disks.total", "10"), after(1, "", "limits.disks.total", "10"),
			after(0, "limits.vms", "limits.vms.total", "5"), after(1, "limits.vms", "limits.vms.total?", "0"),
			after(0, "shareByDefault", "shareByDefault", "true"), after(1, "shareByDefault", "shareByDefault", "false"),
			after(0, "tags", "tags", "a"), after(1, "tags", "tags?", "0"),
		},
	}}
}
