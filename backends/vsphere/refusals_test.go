package vsphere_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
)

// withoutChecks is the backend with no refusals in the plan, so that the server gets to speak.
func withoutChecks() backends.Backend {
	trusting := vsphere.New()
	for _, kind := range trusting.Schema().Kinds {
		kind.Check = nil
	}
	return trusting
}

// Case 75. Each of these is refused by the plan and, if that is got round, by the server or just before the call.
func TestThePlanRefusesWhatVCenterWould(t *testing.T) {
	t.Parallel()
	existing := func(name, fields string) string { return doc("VirtualMachine", name, fields) }
	clone := func(fields string) string { return vmDoc("new", "template: base, "+fields) }
	rule := func(name, fields string, lines ...string) string {
		return doc("Rule", name, "cluster: DC0_C0, type: antiAffinity, "+fields, lines...)
	}
	estate := surroundings +
		vmDoc("web", `cpus: 4, coresPerSocket: 2, firmware: efi, powerState: running, cdroms: [{slot: "sata0:0"}], nics: [{slot: 0, network: DC0_DVPG0}]`) +
		vmDoc("db", "") + vmDoc("golden", `isTemplate: true, cpus: 2, coresPerSocket: 2, cdroms: [{slot: "sata0:0"}]`) +
		doc("VirtualMachine", "far", "cluster: other, datastore: filer") + rule("apart", "vms: [web, db]") +
		doc("Folder", "racks", "datacenter: DC0, type: host") + vmDoc("spare", "isTemplate: true") +
		hostDoc("resting", "cluster: DC0_C0, maintenance: true") + doc("DistributedSwitch", "dvs", "datacenter: DC0") +
		doc("Datastore", "single", "nfs: {server: nfs, path: /b}, hosts: [esx]") +
		doc("TagCategory", "disks", "associableTypes: [Datastore]") + doc("Tag", "fast", "category: disks")
	l := newLab(t)
	l.apply(estate)
	l.apply(doc("Datastore", "filer", "hosts: [resting]", "ownership: {hosts: shared}"))
	simulator.Arrange(l.Server, l.find("VirtualMachine", "web"), func(vm *mo.VirtualMachine) { vm.Config.BootOptions.EfiSecureBootEnabled = new(true) })

	for _, test := range []struct{ text, want string }{
		{existing("web", "cpus: 3"), "3 CPUs fill no whole number of sockets with 2 cores"},
		{existing("web", "coresPerSocket: 3"), "4 CPUs fill no whole number of sockets with 3 cores"},
		{vmDoc("new", "coresPerSocket: 2"), "1 CPUs fill no whole"},
		{vmDoc("new", "template: golden, cpus: 3"), "3 CPUs fill no whole"},
		{existing("web", "memory: 1026MiB"), "multiple of 4MiB, such as 1028MiB"},
		{existing("web", "firmware: bios"), "secure boot is on"},
		{existing("web", "guestId: ubuntu64"), "not among the API's guest systems"},
		{existing("web", "extraConfig: {numVCPUs: '8'}"), "state cpus in its place"},
		{existing("web", `disks: [{slot: "sata0:0", size: 1GiB}]`), "would both be in sata0:0"},
		{vmDoc("new", `template: golden, disks: [{slot: "sata0:0", size: 1GiB}]`), "would both be in sata0:0"},
		{vmDoc(strings.Repeat("x", 81), ""), "at most 80 characters"},
		{vmDoc("new", `name: "a\tb"`), "no control character"},
		{clone(`disks: [{slot: "scsi0:0", size: 512MiB}]`), "smaller than the template's"},
		{clone(`disks: [{slot: "scsi0:1"}]`), "needs a size"},
		{clone("nics: [{slot: 1}]"), "needs a network"},
		{clone("nics: [{slot: 0, adapter: e1000}]"), "needs a network"},
		{clone("customization: {linux: {domain: a}, nics: [{slot: 1, address: 192.0.2.5/24}]}"), "which the clone would not have"},
		{clone("name: web_1, customization: {linux: {domain: a}}"), `cannot be called "web_1"`},
		{clone("customization: {windows: {hostname: a-name-of-sixteen}}"), "at most 15 letters"},
		{clone("customization: {windows: {hostname: '1234'}}"), `cannot be called "1234"`},
		{existing("web", "cluster: DC0_C0, host: esx"), "Host/esx is not in Cluster/DC0_C0"},
		{existing("far", "host: resting"), "Host/resting is in maintenance mode"},
		{existing("db", "cluster: other, datastore: LocalDS_0"), "Datastore/LocalDS_0 is out of reach of Cluster/other"},
		{existing("db", "datastore: single"), "Datastore/single is out of reach of Host/"},
		{existing("far", `disks: [{slot: "scsi0:0", size: 1GiB, datastore: LocalDS_0}]`), "Datastore/LocalDS_0 is out of reach of Host/"},
		{existing("far", "nics: [{slot: 0, network: DC0_DVPG0}]"), "PortGroup/DC0_DVPG0 is out of reach of Host/"},
		{doc("Folder", strings.Repeat("x", 80), "datacenter: DC0, type: vm"), "at most 79 characters"},
		{doc("Datastore", strings.Repeat("x", 43), "nfs: {server: nfs, path: /c}, hosts: [esx]"), "at most 42 characters"},
		{doc("Datastore", "LocalDS_0", "hosts: [esx]"), "only NFS datastores"},
		{doc("Datastore", "single", "hosts: []", "ownership: {hosts: exclusive}"), "would vanish with its last host"},
		{doc("Datastore", "filer", "", "absent: {hosts: [esx]}"), "Host/esx cannot unmount it while VirtualMachine/"},
		{doc("ResourcePool", "new", "cluster: other"), "only with DRS"},
		{doc("ResourcePool", "new", "host: DC0_C0_H0"), "only a standalone host has pools"},
		{doc("ResourcePool", "gold", "cluster: DC0_C0, cpu: {reservation: 200, limit: 100}"), "is below its reservation"},
		{doc("ResourcePool", "gold", "cluster: DC0_C0, memory: {reservation: 2GiB, limit: 1GiB}"), "is below its reservation"},
		{doc("Host", "new", "password: {env: SECRET}"), "needs a cluster, a datacenter or a folder"},
		{doc("Host", "esx", "datacenter: DC0, folder: racks"), "a host in a cluster is in no folder"},
		{doc("Host", "resting", "datacenter: DC0, cluster: null, folder: racks"), "state its folder in the next run"},
		{existing("spare", "isTemplate: false, resourcePool: gold"), "state its pool in the next run"},
		{rule("new", "vms: [web]"), "at least two VMs, and it would have 1"},
		{rule("apart", "vms: [web]", "ownership: {vms: exclusive}"), "at least two VMs, and it would have 1"},
		{rule("new", "vms: [web, golden]"), "VirtualMachine/golden is a template"},
		{existing("far", "groups: [group]"), "VirtualMachine/far is not in Cluster/DC0_C0"},
		{doc("HostGroup", "new", "cluster: DC0_C0, hosts: [esx]"), "Host/esx is not in Cluster/DC0_C0"},
		{existing("web", "tags: [fast]"), "is only for Datastore"},
		{doc("Role", "new", "privileges: [VirtualMachine.Interact.Poweron]"), "has no privilege VirtualMachine.Interact.Poweron"},
		{existing("web", `permissions: [{principal: 'EXAMPLE\ann', role: View}]`), "lets nobody be granted Role/View"},
	} {
		t.Run(test.want, func(t *testing.T) {
			l.t, l.backend = t, backend
			l.refuses(test.text, test.want)

			l.backend = withoutChecks()
			if plan, err := l.run(t.Context(), test.text, engine.Options{}, true); plan == nil || err == nil {
				t.Errorf("without the check it must fail at apply, but got %v", err)
			}
			if ref, err := l.Find("VirtualMachine", "new"); err == nil {
				l.destroy(ref)
			}
		})
	}
}

// Case 75.
func TestADiskWithASnapshotIsNotGrown(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(runningVM(`disks: [{slot: "scsi0:0", size: 1GiB}]`))
	l.Snapshot(l.find("VirtualMachine", "web"), "before")
	l.refuses(runningVM(`cpus: 2, disks: [{slot: "scsi0:0", size: 2GiB}]`), "disk scsi0:0 cannot grow", "snapshot")
	l.apply(vmDoc("copy", `template: web, disks: [{slot: "scsi0:0", size: 2GiB}]`)) // a clone's disk is one plain file
}

// Case 75.
func TestMemoryBeyondHotAddTakesARestart(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(runningVM("memory: 1GiB, memoryHotAdd: true"))
	for _, step := range []struct {
		megabytes int32
		power     []string
	}{{3072, nil}, {4096, restart}, {4160, restart}, {16 * 4160, restart}, {16*4160 + 128, nil}} {
		_, writes := l.apply(runningVM(fmt.Sprintf("memory: %dMiB", step.megabytes)))
		l.equal([]any{l.vm("web").Config.Hardware.MemoryMB, powerCalls(writes)}, []any{step.megabytes, step.power})
	}
}

// Case 75.
func TestADisabledMethodIsRefusedInThePlan(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	l.apply(vmDoc("on", "host: DC0_C0_H0, powerState: running") + vmDoc("off", "") + vmDoc("golden", "isTemplate: true"))
	for _, test := range []struct{ vm, method, change string }{
		{"on", "ReconfigVM_Task", "cpus: 2"},
		{"on", "RelocateVM_Task", "host: DC0_C0_H1"},
		{"on", "SuspendVM_Task", "powerState: suspended"},
		{"off", "PowerOnVM_Task", "powerState: running"},
		{"off", "MarkAsTemplate", "isTemplate: true"},
		{"golden", "MarkAsVirtualMachine", "cpus: 2"},
	} {
		l.DisableMethods(l.find("VirtualMachine", test.vm), test.method)
		l.refuses(vmDoc(test.vm, test.change), "has disabled "+test.method)
		l.apply(vmDoc(test.vm, "customAttributes: {tried: "+test.method+"}"))
	}
	l.apply(runningVM(""))
	l.DisableMethods(l.find("VirtualMachine", "web"), "Rename_Task")
	l.refuses(runningVM("name: other"), "has disabled Rename_Task")
	l.DisableMethods(l.find("VirtualMachine", "web"), "ReconfigVM_Task") // which writes its marker
	cli.Refuses("has disabled ReconfigVM_Task", args(replaceWeb, []string{"-f", cli.File(runningVM(""))})...)
	l.wantWrites()
	l.apply(runningVM("name: other"))

	l.DisableMethods(l.find("VirtualMachine", "golden"), "ReconfigVM_Task")
	l.plan(vmDoc("golden", "cpus: 2")) // a vCenter might list it for every template
	l.fails(vmDoc("golden", "cpus: 2"), engine.Options{}, "disabled by 'backup'")
	l.equal(l.vm("golden").Config.Template, true)

	l.DisableMethods(l.find("VirtualMachine", "golden"), "CloneVM_Task")
	l.refuses(vmDoc("new", "template: golden"), "has disabled CloneVM_Task")

	l.DisableMethods(l.find("VirtualMachine", "on"), "PowerOffVM_Task")
	l.fails(vmDoc("on", ""), deleting, "has disabled PowerOffVM_Task")
	l.wantWrites()
	l.DisableMethods(l.find("VirtualMachine", "off"), "Destroy_Task", "ReconfigVM_Task")
	l.fails(vmDoc("off", ""), deleting, "has disabled Destroy_Task")
	l.wantWrites()
	l.fails(inventory("lab", vmDoc("off", "")), engine.Options{Adopt: true}, "has disabled ReconfigVM_Task")
	l.wantWrites()
}

// Case 75.
func TestWhatIsOutOfServiceIsRefusedInThePlan(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(doc("Datastore", "isos", "nfs: {server: nfs, path: /isos, readOnly: true}, hosts: [DC0_C0_H0]"))
	l.refuses(doc("VirtualMachine", "web", "cluster: DC0_C0, datastore: isos"), "Datastore/isos is mounted read-only")

	simulator.Arrange(l.Server, l.find("HostSystem", "DC0_C0_H1"), func(host *mo.HostSystem) {
		host.Runtime.ConnectionState = types.HostSystemConnectionStateNotResponding
	})
	l.refuses(vmDoc("web", "host: DC0_C0_H1"), "Host/DC0_C0_H1 is not connected")
	l.refuses(doc("Host", "DC0_C0_H1", "maintenance: true"), "is not connected")

	simulator.Arrange(l.Server, l.find("Datastore", "LocalDS_0"), func(datastore *mo.Datastore) {
		datastore.Summary.Accessible = false
		for _, mount := range datastore.Host {
			*mount.MountInfo.Accessible = false
		}
	})
	l.refuses(vmDoc("web", ""), "Datastore/LocalDS_0 is inaccessible")
	l.equal(len(l.warnings(doc("Datastore", "LocalDS_0", ""), "no host can reach")), 1)
}

// Case 75.
func TestNothingMovesIntoItself(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	with := func(folder, pool string) string {
		return inventory("lab", doc("Folder", "outer", "datacenter: DC0, type: vm, parent: "+folder), doc("ResourcePool", "gold", "cluster: DC0_C0, parent: "+pool))
	}
	l.apply(with("null", "null"))
	l.apply(doc("Folder", "inner", "type: vm, parent: outer") + doc("ResourcePool", "silver", "parent: gold"))
	l.refuses(with("inner", "null"), "inside itself")
	l.refuses(with("null", "silver"), "inside itself")
}

// Case 78.
func TestASecondAddressOfOneFamilyIsRefused(t *testing.T) {
	t.Parallel()
	newLab(t).refuses(vmDoc("web", "template: base, customization: {linux: {domain: a}, nics: [{slot: 0, address: 192.0.2.5/24}, {slot: 0, address: 192.0.2.6/24}]}"),
		"cannot get both 192.0.2.5/24 and 192.0.2.6/24")
}

// A check must see what the same plan mends.
func TestWhatThePlanMendsIsNotRefused(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(surroundings + doc("TagCategory", "disks", "associableTypes: [Datastore]") + doc("Tag", "fast", "category: disks") +
		doc("VirtualMachine", "web", "cluster: other, datastore: filer"))
	l.apply(doc("Host", "esx", "maintenance: true"))
	l.apply(doc("Cluster", "other", "drs: {enabled: true}") + doc("ResourcePool", "batch", "cluster: other") +
		doc("TagCategory", "disks", "associableTypes: [Datastore, VirtualMachine]") +
		doc("DistributedSwitch", "DVS0", "hosts: [esx]", "ownership: {hosts: shared}") + doc("Host", "esx", "maintenance: false") +
		doc("VirtualMachine", "web", "host: esx, resourcePool: batch, tags: [fast], nics: [{slot: 0, network: DC0_DVPG0}], powerState: running"))
	l.apply(doc("VirtualMachine", "web", "cluster: DC0_C0, groups: [group]"))
	l.equal(l.grouped(), []string{"web"})
}

// Cases 75 and 78.
func TestNoMembershipIsDroppedInSilence(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	web := func(fields string, lines ...string) string {
		return doc("VirtualMachine", "web", "datastore: filer, "+fields, lines...)
	}
	group, hosts := doc("VMGroup", "group", "cluster: DC0_C0, vms: [web]"), doc("HostGroup", "hosts", "cluster: other, hosts: [esx]")
	l.apply(surroundings + hosts + web("cluster: DC0_C0, groups: [group]"))
	l.refuses(hosts+doc("Host", "esx", "cluster: null"), "cannot stay in HostGroup/hosts")
	for _, change := range []string{"cluster: other", "host: esx", "isTemplate: true"} {
		l.apply(web("cluster: DC0_C0, isTemplate: false"))
		l.apply(group + web("host: DC0_C0_H2"))
		l.refuses(group+web(change), "cannot stay in VMGroup/group")
		l.refuses(web(change+", groups: [group]"), "cannot stay in VMGroup/group")
		l.apply(web(change, "absent: {groups: [group]}"))
		l.equal(l.grouped(), nil)
	}
}

// Case 75.
func TestASuspendedVMsDevicesAreNotChanged(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vmDoc("web", `powerState: suspended, disks: [{slot: "scsi0:0", size: 1GiB}], cdroms: [{slot: "ide0:0"}]`))
	l.refuses(vmDoc("web", "disks: []", "ownership: {disks: exclusive}"), "resume it first")
	l.refuses(vmDoc("web", `cdroms: [{slot: "ide0:0", iso: "[LocalDS_0] a.iso"}]`), "resume it first")
}
