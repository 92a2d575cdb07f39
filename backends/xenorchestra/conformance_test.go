package xenorchestra_test

import (
	"cmp"
	"crypto/rand"
	"os"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/xenorchestra"
)

func TestConformance(t *testing.T) {
	l := newLab(t)
	conformance.Run(t, conformance.Platform{
		Backend: xenorchestra.New(), Env: l.env, Writes: func() int { return len(l.Writes()) },
		Cases: cases(func(string) string { return "" }),
	})
	for _, recordType := range []string{"VM", "VM-snapshot"} {
		equal(t, recordType+" left behind", len(l.Records(recordType)), 0)
	}
	equal(t, "disks left, with the template's", len(l.Records("VDI")), 1)
}

func TestConformanceOnARealServer(t *testing.T) {
	url := os.Getenv("INVCTL_TEST_XOA_URL")
	if url == "" {
		t.Skip("INVCTL_TEST_XOA_URL names no server")
	}
	setting := func(name string) string { return os.Getenv("INVCTL_TEST_XOA_" + name) }
	conformance.Run(t, conformance.Platform{
		Backend: xenorchestra.New(), Cases: cases(setting),
		Env: map[string]string{"XOA_URL": url, "XOA_TOKEN": setting("TOKEN"), "XOA_INSECURE": setting("INSECURE"), "PASSWORD": rand.Text()},
	})
}

// cases refer to what the platform must already have as $NAME. The simulator's names apply where setting gives none.
func cases(setting func(string) string) []conformance.Case {
	defaults := map[string]string{"POOL": "lab", "HOST": "lab-1", "TEMPLATE": "Ubuntu 24.04", "STORAGE": "Local storage", "INTERFACE": "eth1", "VLAN": "3999"}
	expand := func(text string) string {
		return os.Expand(text, func(name string) string { return cmp.Or(setting(name), defaults[name]) })
	}
	all := append(vmCases(), otherCases()...)
	for i := range all {
		all[i].Given = expand(all[i].Given)
		for j, step := range all[i].Steps {
			all[i].Steps[j] = expand(step)
		}
	}
	return all
}

var (
	givenNetworks = document("Network", "invctl-test-a", `pool: "$POOL"`) + document("Network", "invctl-test-b", `pool: "$POOL"`)
	givenUser     = document("User", "invctl-test-user", "password: {env: PASSWORD}")
	givenGroup    = document("Group", "invctl-test-group", "")
)

func vmCases() []conformance.Case {
	return []conformance.Case{{
		Kind: "VirtualMachine", Given: givenNetworks + document("ResourceSet", "invctl-test-set", ""),
		Steps: []string{
			`spec: {name: invctl-test-vm, pool: "$POOL", template: "$TEMPLATE", fullCopy: true, description: one, cpus: 2, maxCpus: 4, memory: 2GiB,
  autoPowerOn: false, highAvailability: disabled, tags: [a, "b c"], blockedOperations: [migrate_send], powerState: running,
  cloudConfig: "#cloud-config", networkConfig: "version: 2", destroyCloudConfigVdiAfterBoot: false,
  disks: [{slot: 0, size: 20GiB, storage: "$STORAGE", name: root}, {slot: 2, size: 1025MiB}],
  nics: [{slot: 0, network: invctl-test-a}, {slot: 2, network: invctl-test-b, mac: "02:00:00:AA:BB:01"}]}
ownership: {tags: exclusive, blockedOperations: exclusive, disks: exclusive, nics: exclusive}`,
			`spec: {name: invctl-test-vm2, description: null, autoPowerOn: true, highAvailability: best-effort, affinityHost: "$HOST", tags: [a, d], blockedOperations: [destroy]}`,
			`spec: {cpus: 3, autoPowerOn: false, highAvailability: disabled, affinityHost: null, blockedOperations: []}`,
			`spec: {cpus: 2, maxCpus: 2, memory: 3GiB}`,
			`spec: {disks: [{slot: 0, size: 21GiB, name: system}, {slot: 4, size: 1GiB, storage: "$STORAGE"}]}`,
			`spec: {nics: [{slot: 0, network: invctl-test-b}, {slot: 1, network: invctl-test-a}]}`,
			`spec: {nics: [{slot: 0, network: invctl-test-b, mac: "02:00:00:aa:bb:02"}]}`,
			`spec: {resourceSet: invctl-test-set, powerState: paused}`,
			`spec: {resourceSet: null, powerState: halted}`,
		},
	}, {
		Name: "VirtualMachine in a resource set", Kind: "VirtualMachine", Given: givenGroup + document("ResourceSet", "invctl-test-set", "subjects: [invctl-test-group]"),
		Steps: []string{`spec: {name: invctl-test-vm, pool: "$POOL", template: "$TEMPLATE", resourceSet: invctl-test-set, affinityHost: "$HOST", powerState: halted}`},
	}}
}

func otherCases() []conformance.Case {
	return []conformance.Case{{
		Kind: "Network",
		Steps: []string{
			"spec: {name: invctl-test-vlan, pool: \"$POOL\", description: one, interface: $INTERFACE, vlan: $VLAN, mtu: 1400, tags: [a]}\nownership: {tags: exclusive}",
			`spec: {name: invctl-test-vlan2, description: "two\nlines", mtu: 1300, tags: [b]}`,
			`spec: {description: null, tags: []}`,
		},
	}, {
		Kind: "User", Given: givenGroup,
		Steps: []string{
			"spec: {name: invctl-test-user, password: {env: PASSWORD}, permission: none, groups: [invctl-test-group]}\nownership: {groups: exclusive}",
			`spec: {name: invctl-test-user2, permission: admin, groups: []}`,
			`spec: {permission: none, groups: [invctl-test-group]}`,
		},
	}, {
		Kind: "Group", Given: givenUser,
		Steps: []string{
			"spec: {name: invctl-test-group, users: [invctl-test-user]}\nownership: {users: exclusive}",
			`spec: {name: invctl-test-group2, users: []}`,
			`spec: {users: [invctl-test-user]}`,
		},
	}, {
		Kind: "CloudConfig",
		Steps: []string{
			`spec: {name: invctl-test-config, template: "#cloud-config"}`,
			`spec: {name: invctl-test-config2, template: "#cloud-config\nhostname: a"}`,
		},
	}, {
		Name: "CloudConfig for networks", Kind: "CloudConfig",
		Steps: []string{`spec: {name: invctl-test-config, type: network, template: "version: 1"}`, `spec: {template: "version: 2"}`},
	}, {
		Kind: "ResourceSet", Given: givenUser + givenGroup + givenNetworks,
		Steps: []string{
			`spec: {name: invctl-test-set, subjects: [User/invctl-test-user], objects: ["Template//$POOL/$TEMPLATE", Network/invctl-test-a],
  limits: {cpus: 8, memory: 8GiB, disk: 1TiB, disks: 10, vms: 5}, shareByDefault: true, tags: [a]}
ownership: {subjects: exclusive, objects: exclusive, tags: exclusive}`,
			`spec: {name: invctl-test-set2, limits: {cpus: 16, vms: null}, shareByDefault: false, tags: []}`,
			`spec: {subjects: [Group/invctl-test-group], objects: [Network/invctl-test-b]}`,
		},
	}, {
		Kind: "ACL", Given: givenGroup + givenNetworks,
		Steps: []string{`spec: {subject: Group/invctl-test-group, object: Network/invctl-test-a, action: viewer}`},
	}}
}
