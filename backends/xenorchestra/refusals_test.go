package xenorchestra_test

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

func blocking(operation string) func(*lab, string) {
	return func(l *lab, id string) {
		l.byHand("vm.set", simulator.Params{"id": id, "blockedOperations": simulator.Params{operation: true}})
	}
}

func patching(fields simulator.Params) func(*lab, string) {
	return func(l *lab, id string) { l.patch(id, fields) }
}

func all(steps ...func(*lab, string)) func(*lab, string) {
	return func(l *lab, id string) {
		for _, step := range steps {
			step(l, id)
		}
	}
}

func longBootedWithoutDrivers(l *lab, id string) {
	withoutDrivers(l, id)
	l.patch(id, simulator.Params{"startTime": 1})
}

func enslaveTrunk(l *lab, _ string) {
	for _, pif := range texts(l.Record(l.Lab.TrunkNetwork)["PIFs"]) {
		l.patch(pif, simulator.Params{"isBondSlave": true})
	}
}

func protectPool(l *lab, _ string) { l.patch(l.Lab.ID, simulator.Params{"HA_enabled": true}) }

func sharedStorage(fields simulator.Params) func(*lab, string) {
	return func(l *lab, _ string) { l.patch(l.Lab.SharedSR, fields) }
}

func joinEmptySet(l *lab, id string) {
	l.byHand("vm.set", simulator.Params{"id": id, "resourceSet": l.byHand("resourceSet.create", simulator.Params{"name": "team"})})
}

func newVM(fields string) string {
	return document("VirtualMachine", "new", "pool: lab, template: Ubuntu 24.04, "+fields)
}

// Case 75. Each is refused by the plan itself, and not by an apply that has begun.
func TestWhatTheServerWouldRefuseIsRefusedInThePlan(t *testing.T) {
	t.Parallel()
	const (
		base = "cpus: 2, maxCpus: 4, disks: [{slot: 0, storage: Shared storage}], nics: [{slot: 0, network: Management}, {slot: 2, network: Management}]"
		mac  = `mac: "02:00:00:00:00:09"`
	)
	secondStorage := func(l *lab, _ string) { l.AddLocalStorage(l.Lab.Hosts[1], "Second") }
	sriov := func(l *lab, _ string) { l.AddSRIOV(l.Lab.ID, "eth1") }
	vlan7 := func(l *lab, _ string) {
		l.byHand("network.create", simulator.Params{"pool": l.Lab.ID, "name": "by hand", "pif": l.Lab.TrunkPIF, "vlan": 7})
	}
	for name, c := range map[string]struct {
		arrange        func(*lab, string)
		document, want string
	}{
		"a blocked shutdown":      {blocking("clean_shutdown"), vm("memory: 4GiB"), "clean_shutdown operation, which is blocked"},
		"a blocked start":         {blocking("start"), vm("memory: 4GiB"), "start operation, which is blocked"},
		"a blocked pause":         {blocking("pause"), vm("powerState: paused"), "pause operation"},
		"a blocked suspend":       {blocking("suspend"), vm("powerState: suspended"), "suspend operation"},
		"a blocked unpause":       {all(calling("vm.pause"), blocking("unpause")), vm("powerState: halted"), "unpause operation"},
		"a blocked resume":        {all(calling("vm.suspend"), blocking("resume")), vm("powerState: running"), "resume operation"},
		"a resume, start blocked": {all(calling("vm.suspend"), blocking("start")), vm("powerState: running"), "start operation"},
		"a blocked CPU limit":     {blocking("changing_VCPUs"), vm("cpus: 5"), "changing_VCPUs operation"},
		"a blocked CPU hot-plug":  {blocking("changing_VCPUs_live"), vm("cpus: 3"), "changing_VCPUs_live operation"},
		"blocked memory":          {blocking("changing_memory_limits"), vm("memory: 4GiB"), "changing_memory_limits operation"},
		"a blocked static range":  {blocking("changing_static_range"), vm("memory: 256MiB"), "changing_static_range operation"},
		"a blocked dynamic range": {all(patching(simulator.Params{"memory": simulator.Params{"static": []float64{gib, 2 * gib}, "dynamic": []float64{gib, gib}}}),
			blocking("changing_dynamic_range")), vm("memory: 2GiB"), "changing_dynamic_range operation"},
		"an unknown operation": {nil, vm("memory: 4GiB, blockedOperations: [delete]"), `"delete" is not an operation`},
		"a blocked clone":      {func(l *lab, _ string) { blocking("clone")(l, l.Lab.Template) }, newVM(""), "clone operation"},
		"a blocked copy":       {func(l *lab, _ string) { blocking("copy")(l, l.Lab.Template) }, newVM("fullCopy: true"), "copy operation"},

		"a restart without drivers":  {longBootedWithoutDrivers, vm("memory: 4GiB"), "shut it down from inside"},
		"a suspend without drivers":  {longBootedWithoutDrivers, vm("powerState: suspended"), "has no drivers"},
		"a suspend with a device":    {patching(simulator.Params{"attachedPcis": []string{"0000:04:00.0"}}), vm("powerState: suspended"), "PCI device"},
		"a suspend of a nested host": {patching(simulator.Params{"isNestedVirtEnabled": true}), vm("powerState: suspended"), "nested"},
		"more CPUs than a host":      {nil, vm("cpus: 33"), "no host of the pool has more than 32"},
		"a limit above a host's":     {nil, newVM("maxCpus: 64"), "tie it to lab-1, which has 32"},
		"more memory than a host":    {nil, vm("memory: 512GiB"), "has more than 256GiB"},
		"no memory":                  {nil, vm("memory: 0B"), "more than 0"},

		"less than the template's disk": {nil, newVM("disks: [{slot: 0, size: 1GiB}]"), "has 4GiB, and cannot shrink"},
		"the template's CD slot":        {nil, newVM("disks: [{slot: 3, size: 1GiB}]"), "slot 3 holds"},
		"a new VM's disk with no size":  {nil, newVM("disks: [{slot: 1}]"), "needs a size"},
		"cloud-init without a disk":     {nil, document("VirtualMachine", "new", "pool: lab, template: Other install media, cloudConfig: x"), "needs a disk"},
		"a disk with no name":           {nil, vm("memory: 4GiB, disks: [{slot: 0, name: null}]"), "without a name"},
		"the cloud-init drive's name":   {nil, vm("disks: [{slot: 1, size: 4MiB, name: XO CloudConfigDrive}]"), "name of the cloud-init drive"},
		"no default storage": {func(l *lab, _ string) { l.patch(l.Lab.ID, simulator.Params{"default_SR": nil}) },
			vm("disks: [{slot: 1, size: 1GiB}]"), "no default"},
		"storage for ISOs":       {sharedStorage(simulator.Params{"content_type": "iso"}), vm("disks: [{slot: 1, size: 1GiB, storage: Shared storage}]"), "only ISO images"},
		"storage in maintenance": {sharedStorage(simulator.Params{"inMaintenanceMode": true}), newVM("disks: [{slot: 0, storage: Shared storage}]"), "maintenance"},
		"full storage": {sharedStorage(simulator.Params{"allocationStrategy": "thick", "size": 10 * gib, "physical_usage": 4 * gib}),
			vm("disks: [{slot: 0, size: 11GiB}]"), "has 6GiB free, and the VM needs 7GiB more"},
		"too large a VHD": {func(l *lab, id string) {
			l.patch(l.disks(id)["0"]["id"].(string), simulator.Params{"image_format": "vhd"})
		},
			vm("disks: [{slot: 0, size: 2TiB}]"), "at most 2040GiB"},
		"growing another VM's disk": {func(l *lab, id string) {
			other := l.SeedVMs(1)[0]
			l.AttachDisk(other, l.disks(id)["0"]["id"].(string))
			calling("vm.start")(l, other)
		}, vm("disks: [{slot: 0, size: 8GiB}]"), "halt that one first"},
		"another host's storage": {secondStorage, vm("disks: [{slot: 1, size: 1GiB, storage: Second}]"), "runs on another host"},
		"two hosts' storage":     {secondStorage, newVM("disks: [{slot: 1, size: 1GiB, storage: Second}]"), "no host could run"},

		"one MAC twice":           {nil, vm("nics: [{slot: 0, " + mac + "}, {slot: 2, " + mac + "}]"), "slots 0 and 2 have the same MAC"},
		"a bond member's network": {enslaveTrunk, vm("nics: [{slot: 0, network: Trunk}]"), "use the bond's network"},
		"an SR-IOV hot-plug":      {sriov, vm("nics: [{slot: 1, network: SR-IOV eth1}]"), "while the VM runs"},
		"a disk outside the set":  {joinEmptySet, vm("memory: 4GiB, disks: [{slot: 1, size: 1GiB}]"), "needs its storage among the objects"},
		"a NIC outside the set":   {joinEmptySet, vm("resourceSet: team, nics: [{slot: 1, network: Trunk}]"), "needs its network among the objects"},
		"a new MAC after a gap":   {joinEmptySet, vm("nics: [{slot: 2, " + mac + "}]"), "needs its network among the objects"},

		"protection on local storage": {protectPool, newVM("highAvailability: restart"), "slot 0 is local to lab-1"},
		"protection on an internal network": {protectPool, vm("highAvailability: restart, nics: [{slot: 0, network: inside}]") +
			document("Network", "inside", "pool: lab"), "is internal"},

		"a VLAN that is taken":    {vlan7, network(""), "already has the VLAN 7"},
		"one VLAN twice":          {nil, network("") + document("Network", "other", "pool: lab, interface: eth1, vlan: 7"), "same VLAN 7"},
		"an unknown interface":    {nil, document("Network", "new", "pool: lab, vlan: 8, interface: eth9"), `no interface "eth9"; it has eth0, eth1`},
		"a VLAN on a bond member": {enslaveTrunk, network(""), "only the bond can carry a VLAN"},
		"the management mtu":      {nil, document("Network", "Management", "mtu: 9000"), "cannot replug the hosts' management interface"},
		"an mtu without drivers": {all(func(l *lab, id string) {
			l.byHand("vm.createInterface", simulator.Params{"vm": id, "network": l.Lab.TrunkNetwork})
		}, longBootedWithoutDrivers), document("Network", "Trunk", "mtu: 9000"), `cannot replug the VM "web"`},

		"one's own permission":   {nil, document("User", simulator.AdminEmail, "permission: none"), "cannot change its own permission"},
		"a user in another case": {nil, document("User", "new", "password: {env: PASSWORD}, name: "+strings.ToUpper(simulator.AdminEmail)), "already has the case-insensitive"},
		"a group in another case": {func(l *lab, _ string) { l.byHand("group.create", simulator.Params{"name": "Ops"}) },
			document("Group", "ops", ""), "already has the case-insensitive"},
		"two new groups in two cases": {nil, document("Group", "a", "name: Ops") + document("Group", "b", "name: ops"), "same case-insensitive group name"},
		"two new users in two cases": {nil, document("User", "a", "name: Ann, password: {env: PASSWORD}") + document("User", "b", "name: ann, password: {env: PASSWORD}"),
			"same case-insensitive user name"},
		"an empty cloud config": {func(l *lab, _ string) {
			l.byHand("cloudConfig.create", simulator.Params{"name": "base", "template": "x"})
		},
			document("CloudConfig", "base", `template: ""`), "cannot be empty"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			id := l.apply(vm(base))["web"]
			if c.arrange != nil {
				c.arrange(l, id)
			}
			_, err := l.Plan(l.files(c.document), converge)
			wantError(t, err, c.want)
		})
	}
}

// Case 75. These are close to a refusal, and the server takes them.
func TestWhatIsNearlyRefusedIsApplied(t *testing.T) {
	t.Parallel()
	const base = "cpus: 2, maxCpus: 4, disks: [{slot: 0, storage: Shared storage}], nics: [{slot: 0, network: Management}]"
	eightNICs := "{slot: 0, network: Trunk}"
	for _, slot := range "1234567" {
		eightNICs += ", {slot: " + string(slot) + ", network: Trunk}"
	}
	for name, c := range map[string]struct {
		arrange   func(*lab, string)
		documents []string
	}{
		"a block that is lifted":       {blocking("changing_VCPUs"), []string{vm("cpus: 5, blockedOperations: []", "ownership: {blockedOperations: exclusive}")}},
		"a block that is added":        {nil, []string{vm("cpus: 5, blockedOperations: [changing_VCPUs, start]")}},
		"a pause, shutdown blocked":    {blocking("clean_shutdown"), []string{vm("cpus: 3, powerState: paused")}},
		"CPUs that fill no socket":     {patching(simulator.Params{"coresPerSocket": 2}), []string{vm("cpus: 5"), vm("cpus: 3, maxCpus: 7")}},
		"too large, but halted":        {nil, []string{vm("cpus: 33, memory: 512GiB, powerState: halted")}},
		"a setting, without drivers":   {longBootedWithoutDrivers, []string{vm("description: new")}},
		"SR-IOV, in a restart":         {func(l *lab, _ string) { l.AddSRIOV(l.Lab.ID, "eth1") }, []string{vm("memory: 2GiB, nics: [{slot: 1, network: SR-IOV eth1}]")}},
		"another host, in a restart":   {func(l *lab, _ string) { l.AddLocalStorage(l.Lab.Hosts[1], "Second") }, []string{vm("memory: 2GiB, disks: [{slot: 1, size: 1GiB, storage: Second}]")}},
		"more NICs than a pool offers": {nil, []string{newVM("nics: [" + eightNICs + "]"), newVM(`nics: [{slot: 7, mac: "02:00:00:00:00:09"}]`)}},
		"a first set, and a NIC":       {nil, []string{document("ResourceSet", "team", "") + vm("resourceSet: team, nics: [{slot: 1, network: Trunk}]")}},
		"a network that joins the set": {joinEmptySet, []string{document("ResourceSet", "team", "objects: [Network/net]") + network("") + vm("nics: [{slot: 1, network: net}]")}},
		"a set that no document names": {func(l *lab, id string) {
			l.byHand("vm.set", simulator.Params{"id": id, "resourceSet": l.byHand("resourceSet.create", simulator.Params{"name": "team", "objects": []string{l.Lab.TrunkNetwork}})})
		}, []string{vm("nics: [{slot: 1, network: Trunk}]")}},
		"protection, once it can be had": {protectPool, []string{
			document("Network", "inside", "pool: lab") + vm("nics: [{slot: 0, network: inside}]"), vm("highAvailability: restart, nics: [{slot: 0, network: Trunk}]"),
		}},
		"one VLAN on two interfaces": {nil, []string{network("") + document("Network", "other", "pool: lab, interface: eth0, vlan: 7")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			id := l.apply(vm(base))["web"]
			if c.arrange != nil {
				c.arrange(l, id)
			}
			for _, declared := range c.documents {
				l.Reset()
				if l.apply(declared); len(l.Writes()) == 0 {
					t.Errorf("nothing was written for\n%s", declared)
				}
			}
		})
	}
}
