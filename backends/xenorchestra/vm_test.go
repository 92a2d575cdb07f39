package xenorchestra_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const exclusiveDevices = "ownership: {disks: exclusive, nics: exclusive}"

var stopStart = []string{"vm.stop", "vm.start"}

func dynamicMemory(l *lab, id string) {
	l.byHand("vm.set", simulator.Params{"id": id, "memoryMin": gib})
}

func withoutDrivers(l *lab, id string) { l.SetGuestDrivers(id, false) }

func calling(method string) func(*lab, string) {
	return func(l *lab, id string) { l.byHand(method, simulator.Params{"id": id}) }
}

func TestPowerCallsAreThoseThatThePlanAnnounced(t *testing.T) {
	t.Parallel()
	const base = "cpus: 2, maxCpus: 4, memory: 2GiB, disks: [{slot: 1, size: 1GiB}], nics: [{slot: 0, network: Management}]"
	for name, c := range map[string]struct {
		arrange func(*lab, string)
		change  string
		effect  spec.Effect
		power   []string
	}{
		"settings":                  {nil, "description: new, autoPowerOn: true, highAvailability: restart, affinityHost: lab-1, tags: [a], blockedOperations: [destroy]", spec.Live, nil},
		"CPUs within the limit":     {nil, "cpus: 4", spec.Live, nil},
		"fewer CPUs":                {nil, "cpus: 1", spec.Live, nil},
		"CPUs beyond the limit":     {nil, "cpus: 5", spec.Restart, stopStart},
		"a lower limit":             {nil, "cpus: 1, maxCpus: 1", spec.Restart, stopStart},
		"more fixed memory":         {nil, "memory: 3GiB", spec.Restart, stopStart},
		"less fixed memory":         {nil, "memory: 1GiB", spec.Restart, stopStart},
		"below the static minimum":  {nil, "memory: 256MiB", spec.Restart, stopStart},
		"dynamic memory in range":   {dynamicMemory, "memory: 1536MiB", spec.Live, nil},
		"dynamic memory beyond it":  {dynamicMemory, "memory: 4GiB", spec.Restart, stopStart},
		"a new disk":                {nil, "disks: [{slot: 2, size: 1GiB}]", spec.Live, nil},
		"a renamed disk":            {nil, "disks: [{slot: 1, name: data}]", spec.Live, nil},
		"a larger disk":             {nil, "disks: [{slot: 1, size: 2GiB}]", spec.Restart, stopStart},
		"a disk less":               {nil, "disks: [{slot: 0}]", spec.DataLoss, nil},
		"a new NIC":                 {nil, "nics: [{slot: 0}, {slot: 1, network: Trunk}]", spec.Live, nil},
		"a moved NIC":               {nil, "nics: [{slot: 0, network: Trunk}]", spec.Live, nil},
		"a NIC less":                {nil, "nics: []", spec.Live, nil},
		"another MAC":               {nil, `nics: [{slot: 0, mac: "02:00:00:00:00:09"}]`, spec.Restart, stopStart},
		"many, with one restart":    {nil, "cpus: 6, memory: 4GiB, disks: [{slot: 0, size: 8GiB}, {slot: 1, size: 2GiB}]", spec.Restart, stopStart},
		"halting":                   {nil, "powerState: halted, memory: 3GiB", spec.Restart, []string{"vm.stop"}},
		"suspending":                {nil, "powerState: suspended, cpus: 3", spec.Restart, []string{"vm.suspend"}},
		"a halted VM":               {calling("vm.stop"), "cpus: 6, memory: 4GiB, disks: [{slot: 1, size: 2GiB}]", spec.Live, nil},
		"starting":                  {calling("vm.stop"), "powerState: running, memory: 4GiB", spec.Live, []string{"vm.start"}},
		"unpausing":                 {calling("vm.pause"), "powerState: running, cpus: 3", spec.Live, []string{"vm.start"}},
		"a setting of a paused VM":  {calling("vm.pause"), "description: new", spec.Live, nil},
		"a move, without drivers":   {withoutDrivers, "nics: [{slot: 0, network: Trunk}]", spec.Live, nil},
		"halting a suspended guest": {calling("vm.suspend"), "powerState: halted", spec.Restart, []string{"vm.start", "vm.stop"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			id := l.apply(vm(base))["web"]
			if c.arrange != nil {
				c.arrange(l, id)
			}
			changed := vm(c.change, "ownership: {nics: exclusive}")
			if c.effect == spec.DataLoss {
				changed = vm(c.change, exclusiveDevices)
			}
			p := l.MustPlan(l.files(changed), converge)
			if len(p.Operations) != 1 || p.Operations[0].Effect != c.effect {
				t.Fatalf("want one operation with effect %s, got %+v", c.effect, p.Operations)
			}
			if c.effect != spec.Restart {
				l.Options.Consent.Restart = nil
			}
			l.Reset()
			equal(t, "ID", l.apply(changed)["web"], id)
			equal(t, "power calls", l.powerCalls(), c.power)
		})
	}
}

func TestChangesThatThePlanRefuses(t *testing.T) {
	t.Parallel()
	const base = `cpus: 2, cloudConfig: "#cloud-config", disks: [{slot: 0, size: 10GiB}]`
	for name, c := range map[string]struct {
		arrange        func(*lab, string)
		document, want string
	}{
		"a smaller disk":          {nil, vm("disks: [{slot: 0, size: 9GiB}]"), "cannot shrink from 10GiB to 9GiB"},
		"other storage":           {nil, vm("disks: [{slot: 0, storage: Shared storage}]"), "migrate it in Xen Orchestra"},
		"the cloud drive's slot":  {nil, vm("disks: [{slot: 1, size: 1GiB}]"), "slot 1 holds the CD drive or the cloud-init drive"},
		"the CD's slot":           {nil, vm("disks: [{slot: 3, size: 1GiB}]"), "slot 3 holds"},
		"a disk without a size":   {nil, vm("disks: [{slot: 2}]"), "needs a size"},
		"a limit below the CPUs":  {nil, vm("maxCpus: 1"), "lower cpus too"},
		"a paused VM's hardware":  {calling("vm.pause"), vm("cpus: 1"), "while the VM is paused"},
		"a disk, without drivers": {withoutDrivers, vm("disks: []", exclusiveDevices), "no drivers to give up the disk"},
		"lone networkConfig":      {nil, document("VirtualMachine", "new", "pool: lab, template: Ubuntu 24.04, networkConfig: x"), "needs cloudConfig"},
		"drive removal, unbooted": {nil, document("VirtualMachine", "new", "pool: lab, template: Ubuntu 24.04, cloudConfig: x, destroyCloudConfigVdiAfterBoot: true, powerState: halted"), "needs powerState running"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			id := l.apply(vm(base))["web"]
			if c.arrange != nil {
				c.arrange(l, id)
			}
			l.refuses(c.want, converge, c.document)
		})
	}
}

func TestARestartNeedsConsent(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vm("memory: 2GiB"))
	l.Options.Consent = engine.Consent{}
	l.refuses("--allow-restart VirtualMachine/web", converge, vm("memory: 3GiB"))
}

func TestGrowingADiskKeepsIt(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm("disks: [{slot: 0, size: 10GiB}]"))["web"]
	before := l.disks(id)["0"]
	l.Reset()
	l.apply(vm("disks: [{slot: 0, size: 10241MiB}]"))
	after := l.disks(id)["0"]
	equal(t, "ID", after["id"], before["id"])
	equal(t, "size, rounded up", after["size"].(float64), float64(10242*spec.MiB))
	equal(t, "writes, between those of the marker", l.methods()[2:5], []string{"vm.stop", "vdi.set", "vm.start"})
}

func TestANewVMIsWholeBeforeItsOnlyBoot(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.env["USER_DATA"] = "#cloud-config\npassword: canary\n"
	id := l.apply(vm(`cpus: 3, memory: 256MiB, blockedOperations: [start], cloudConfig: {env: USER_DATA}, networkConfig: "version: 2",
  disks: [{slot: 0, size: 5GiB, storage: Shared storage}, {slot: 4, size: 1GiB}], nics: [{slot: 2, network: Trunk}, {slot: 0, network: Management}]`))["web"]
	record, disks, nics := l.Record(id), l.disks(id), l.nics(id)
	equal(t, "boots", l.Boots(id), 1)
	equal(t, "cloud-init", l.CloudInit(id), simulator.CloudInit{UserData: l.env["USER_DATA"], NetworkConfig: "version: 2"})
	equal[any](t, "static memory", record["memory"].(simulator.Record)["static"], []any{gib / 4, gib / 4})
	equal(t, "disks", slices.Sorted(maps.Keys(disks)), []string{"0", "1", "4"})
	equal(t, "storage", []any{disks["0"]["$SR"], disks["4"]["$SR"]}, []any{l.Lab.SharedSR, l.Lab.LocalSR})
	equal(t, "networks", []any{nics["0"]["$network"], nics["2"]["$network"], len(nics)}, []any{l.Lab.Network, l.Lab.TrunkNetwork, 2})
}

func TestABuiltInTemplateAndTheSameNamesInAnotherPool(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	other := l.AddPool("other")
	l.apply(vm("powerState: halted"))
	id := l.apply(vm("powerState: halted"), document("VirtualMachine", "blank",
		"name: web, pool: other, template: Other install media, disks: [{slot: 0, size: 1GiB, storage: other-1/Local storage}], nics: [{slot: 0, network: Management}]"))["blank"]
	equal(t, "pool, storage and network", []any{l.Record(id)["$pool"], l.disks(id)["0"]["$SR"], l.nics(id)["0"]["$network"]}, []any{other.ID, other.LocalSR, other.Network})
}

func TestATemplateHandsOnItsTagsButNotItsMarker(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.byHand("tag.add", simulator.Params{"id": l.Lab.Template, "tag": "linux"})
	l.byHand("tag.add", simulator.Params{"id": l.Lab.Template, "tag": "invctl:1:other:VirtualMachine:gold:::"})
	l.MustApply(l.Load(vm("")), converge)
	equal(t, "tags", texts(l.Records("VM")[0]["tags"]), []string{"linux"})
}

// Case 59.
func TestANewVMNeverBootsWithATemplateDiskThatItRemoves(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		document, shown string
		slots           []string
	}{
		"kept":                  {vm(""), "disks[1]: <nil> -> ", []string{"0", "1"}},
		"exclusive":             {vm("disks: [{slot: 0}, {slot: 2, size: 1GiB}]", exclusiveDevices), "slot:1] -> <nil>", []string{"0", "2"}},
		"absent":                {vm("", "absent: {disks: [1]}"), "slot:1] -> <nil>", []string{"0"}},
		"the server's own boot": {vm("cloudConfig: x, destroyCloudConfigVdiAfterBoot: true", "absent: {disks: [1]}"), "slot:1] -> <nil>", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			scratch := l.byHand("disk.create", simulator.Params{"name": "scratch", "size": gib, "sr": l.Lab.SharedSR})
			l.AttachDisk(l.Lab.Template, scratch)
			l.SyncCache()
			if shown := conformance.Describe(l.MustPlan(l.files(c.document), converge)); !strings.Contains(shown, c.shown) {
				t.Errorf("the plan lacks %q:\n%s", c.shown, shown)
			}
			l.Reset()
			id := l.apply(c.document)["web"]
			equal(t, "removals after the create", l.methods("vbd.disconnect", "vbd.delete", "vdi.delete"), nil)
			equal(t, "the template's disk", l.disks(l.Lab.Template)["1"]["id"], any(scratch))
			if c.slots != nil {
				equal(t, "slots", slices.Sorted(maps.Keys(l.disks(id))), c.slots)
			} else {
				equal(t, "the disk in the freed slot", l.disks(id)["1"]["name_label"], any(simulator.CloudDriveName))
			}
		})
	}
}

func TestMovingANICKeepsItsIdentityAndItsLock(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm(`nics: [{slot: 0, network: Management, mac: "02:00:00:00:00:01"}]`))["web"]
	l.byHand("vif.set", simulator.Params{"id": l.nics(id)["0"]["id"], "lockingMode": "locked", "allowedIpv4Addresses": []string{"192.0.2.9"}})
	want := l.nics(id)["0"]
	want["$network"] = l.Lab.TrunkNetwork
	l.apply(vm(`nics: [{slot: 0, network: Trunk, mac: "02-00-00-00-00-01"}]`))
	equal(t, "NIC", l.nics(id)["0"], want)
}

func TestAFailedChangeDoesNotLeaveTheVMOff(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm("memory: 2GiB"))["web"]
	l.failOnce("vm.set", tap.Refuse)
	_, err := l.Apply(l.files(vm("memory: 3GiB")), converge)
	wantError(t, err, "INTERNAL_ERROR")
	equal[any](t, "state", l.Record(id)["power_state"], "Running")
}

// Case 68.
func TestAVMThatCannotStartAgainIsAFailure(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.impatient()
	l.apply(vm("memory: 2GiB"))
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "vm.start" {
			return tap.Refuse
		}
		return tap.None
	})
	_, err := l.Apply(l.files(vm("memory: 3GiB")), converge)
	wantError(t, err, "is left with powerState halted")

	l.Intercept(nil)
	l.plansWithWarning("an earlier run did not finish", vm("memory: 3GiB"))
	equal[any](t, "state", l.Record(l.apply(vm("memory: 3GiB"))["web"])["power_state"], "Running")
}

func TestAGuestWithoutDriversIsNotForcedOff(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.impatient()
	id := l.apply(vm(""))["web"]
	withoutDrivers(l, id)
	_, err := l.Apply(l.files(vm("nics: [{slot: 0, network: Trunk}]")), converge)
	wantError(t, err, "shut it down from inside")
	equal(t, "state and NICs", []any{l.Record(id)["power_state"], len(l.nics(id))}, []any{"Running", 0})
}

func TestAShutdownWaitsForABootingGuest(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.SetTiming(simulator.Timing{Drivers: simulator.Manual})
	l.apply(vm(""))
	l.Reset()
	l.Intercept(func(tap.Call) tap.Fault {
		if len(l.Calls()) >= 20 { // well into the wait
			l.StartDrivers()
		}
		return tap.None
	})
	l.apply(vm("powerState: halted"))
	equal(t, "writes", l.methods(), []string{"vm.stop"})
}

func TestAnIgnoredWriteIsNamed(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.impatient()
	l.apply(vm("description: old"))
	l.failOnce("vm.set", tap.Ignore)
	_, err := l.Apply(l.files(vm("description: new")), converge)
	wantError(t, err, "accepted the change of description, but it does not show")
}

func TestDeletingAVMListsWhatGoes(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	declared := vm(`cloudConfig: "#cloud-config", disks: [{slot: 0, name: root}]`)
	id := l.apply(declared)["web"]
	l.byHand("disk.create", simulator.Params{"vm": id, "name": "by hand", "size": gib, "sr": l.Lab.LocalSR})
	l.Snapshot(id)
	equal(t, "losses", l.MustPlan(l.files(declared), deleting).Operations[0].Losses, []string{`disk 0 "root" (4GiB)`, `disk 2 "by hand" (1GiB)`, `snapshot "web"`})

	l.byHand("vm.set", simulator.Params{"id": id, "blockedOperations": simulator.Params{"destroy": true}})
	l.refuses("its destroy operation is blocked", deleting, declared)
}

func TestADiskThatAnotherVMHasIsOnlyDetached(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm("powerState: halted, disks: [{slot: 1, size: 1GiB, name: common}]"))["web"]
	common := l.disks(id)["1"]["id"].(string)
	l.AttachDisk(l.SeedVMs(1)[0], common)
	equal(t, "its line", l.MustPlan(l.files(vm("")), deleting).Operations[0].Losses[1], `disk 1 "common" (1GiB); only if the other VMs that have it go too`)
	l.Options.Consent = engine.Consent{}
	l.apply(vm("disks: [{slot: 0}]", exclusiveDevices))
	equal(t, "attachments left", len(texts(l.Record(common)["$VBDs"])), 1)
}

func TestVMsThatShareADiskAreDeletedInOneRun(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	both := []string{vm("powerState: halted, disks: [{slot: 1, size: 1GiB}]"), document("VirtualMachine", "other", "pool: lab, template: Ubuntu 24.04, powerState: halted")}
	ids := l.apply(both...)
	common := l.disks(ids["web"])["1"]["id"].(string)
	l.AttachDisk(ids["other"], common)
	l.Options.Parallelism = 1
	l.MustApply(l.files(both...), deleting)
	equal(t, "the disk", l.Record(common), nil)
}

func TestANewSnapshotWithAListedNameStopsADelete(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm(""))["web"]
	l.Snapshot(id)
	_, err := l.Apply(l.files(vm("")), deleting, func() { l.Snapshot(id) })
	wantError(t, err, "it has gained snapshot")
}

func TestASharedDiskIsRemovedFromBothItsVMsInOneRun(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	ids := l.apply(vm("disks: [{slot: 1, size: 1GiB}]"), newVM(""))
	common := l.disks(ids["web"])["1"]["id"].(string)
	l.AttachDisk(ids["new"], common)
	l.Options.Parallelism, l.Options.Consent.DataLoss = 1, nil
	without := vm("disks: [{slot: 0}]", exclusiveDevices)
	l.apply(without, strings.Replace(without, "name: web", "name: new", 1))
	equal(t, "the disk's attachments, and disks pulled by force", []any{l.Record(common)["$VBDs"], l.ForcedUnplugs()}, []any{[]any{}, 0})
	if slices.ContainsFunc(l.Records("VM"), func(record simulator.Record) bool { return record["power_state"] != "Running" }) {
		t.Error("a VM is left off")
	}
}
