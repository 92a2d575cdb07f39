package vsphere_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

var adopting = engine.Options{Adopt: true}

// survey reads little more than the names of all objects of the kinds, and returns them by "Kind/name".
func (l *lab) survey(kinds ...string) map[string]backends.Object {
	var selections []backends.Selection
	for _, kind := range kinds {
		selections = append(selections, backends.Selection{Kind: kind, Fields: []string{"name"}})
	}
	objects := map[string]backends.Object{}
	for _, object := range must(must(connect(l.t, nil, l.env)).Read(l.t.Context(), selections)) {
		objects[object.Kind+"/"+object.Values.Text("name")] = object
	}
	return objects
}

func (l *lab) managers(kinds ...string) map[string]string {
	managers := map[string]string{}
	for subject, object := range l.survey(kinds...) {
		if object.ManagedBy != "" {
			managers[subject] = object.ManagedBy
		}
	}
	return managers
}

// exported lists the names of the documents of one kind in a full export.
func (l *lab) exported(kind string) []string {
	var names []string
	for _, doc := range must(spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(l.export())}, schemas)).Documents {
		if doc.Kind.Name == kind {
			names = append(names, doc.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (l *lab) wantWarning(plan *engine.Plan, words ...string) {
	l.t.Helper()
	for _, warning := range plan.Warnings {
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(warning.Message, word) }) {
			return
		}
	}
	l.t.Errorf("no warning has %q: %v", words, plan.Warnings)
}

func (l *lab) reconfigureCluster(change types.ClusterConfigSpecEx) {
	l.await(object.NewClusterComputeResource(l.Client.Client, l.find("ClusterComputeResource", "DC0_C0")).Reconfigure(l.t.Context(), &change, true))
}

func (l *lab) rootPool() *object.ResourcePool {
	return object.NewResourcePool(l.Client.Client, *properties[mo.ClusterComputeResource](l, l.find("ClusterComputeResource", "DC0_C0")).ResourcePool)
}

func (l *lab) vAppByHand(name string) *object.VirtualApp {
	return must(l.rootPool().CreateVApp(l.t.Context(), name, types.DefaultResourceConfigSpec(), types.VAppConfigSpec{}, nil))
}

// Case 42.
func TestEverySignOfAManager(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	app := l.vAppByHand("appliance")
	l.apply(doc("VirtualMachine", "member", "resourcePool: appliance, datastore: LocalDS_0"))
	must(l.LiveIn())
	l.apply(doc("VMGroup", "theirs", "cluster: DC0_C0") +
		doc("VMGroup", "ours", "cluster: DC0_C0") + doc("Rule", "theirs", "cluster: DC0_C0, type: affinity, vms: [node-1, node-2]"))
	must(l.rootPool().Create(t.Context(), "ESX Agents", types.DefaultResourceConfigSpec()))
	simulator.Arrange(l.Server, app.Reference(), func(app *mo.VirtualApp) {
		app.VAppConfig = &types.VAppConfigInfo{ManagedBy: &types.ManagedByInfo{ExtensionKey: "com.example.appliance"}}
	})
	simulator.Arrange(l.Server, l.find("DistributedVirtualSwitch", "DVS0"), func(dvs *mo.DistributedVirtualSwitch) {
		dvs.Config.GetDVSConfigInfo().ExtensionKey = "com.example.fabric"
	})
	simulator.Arrange(l.Server, l.find("ClusterComputeResource", "DC0_C0"), func(cluster *mo.ClusterComputeResource) {
		config := cluster.ConfigurationEx.(*types.ClusterConfigInfoEx)
		config.Rule[0].GetClusterRuleInfo().UserCreated = new(false)
		for _, group := range config.Group {
			if info := group.GetClusterGroupInfo(); info.Name == "theirs" {
				info.UserCreated = new(false)
			}
		}
	})
	const supervisor = "the vSphere Supervisor"
	l.equal(l.managers("VirtualMachine", "Folder", "ResourcePool", "DistributedSwitch", "VMGroup", "Rule"), map[string]string{
		"VirtualMachine/vcenter":                      "vCenter, which runs in it",
		"VirtualMachine/vCLS-1":                       "vCenter",
		"VirtualMachine/ledger (secondary)":           "Fault Tolerance",
		"VirtualMachine/ubuntu-library":               "a content library",
		"VirtualMachine/billing":                      "Site Recovery Manager",
		"VirtualMachine/desktop-1":                    "the extension com.example.broker",
		"VirtualMachine/member":                       "the extension com.example.appliance",
		"VirtualMachine/SupervisorControlPlaneVM (1)": supervisor, "VirtualMachine/team-a-worker": supervisor,
		"Folder/Namespaces": supervisor, "Folder/team-a": supervisor, "ResourcePool/Namespaces": supervisor, "ResourcePool/team-a": supervisor,
		"Folder/vCLS": "vCenter", "ResourcePool/ESX Agents": "vCenter", "VMGroup/theirs": "vCenter", "Rule/theirs": "vCenter",
		"ResourcePool/appliance": "the extension com.example.appliance",
		"DistributedSwitch/DVS0": "the extension com.example.fabric",
	})
	l.equal(l.managers("PortGroup")["PortGroup/DC0_DVPG0"], "the extension com.example.fabric")
}

func TestNamesakesOfVCentersFoldersAreOrdinary(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.folderByHand(l.folderByHand(l.vmRoot(), "Namespaces"), "vCLS")
	l.equal(l.managers("Folder"), map[string]string{})
}

func TestVCentersNamesAreRefusedInThePlan(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	for kind, place := range map[string]string{"Folder": "datacenter: DC0, type: vm", "ResourcePool": "cluster: DC0_C0"} {
		with := func(fields string) string {
			return inventory(strings.ToLower(kind), doc(kind, "outer", place), doc(kind, "inner", place+", "+fields))
		}
		refused := func(fields string) {
			l.fails(with(fields), engine.Options{}, "for its agent VMs")
			l.wantWrites()
		}
		refused("name: vCLS") // a create
		l.apply(with("name: mine"))
		refused("name: ESX Agents") // a rename
		l.apply(with("name: vCLS, parent: outer"))
		refused("name: vCLS, parent: null") // a move
	}
	l.apply(folderDoc("vCLS", "host"))
}

// Case 42.
func TestExportHoldsOnlyWhatTheAccountCanChange(t *testing.T) {
	t.Parallel()
	l, _ := newLivedInLab(t)
	l.apply(doc("Role", "operator", "privileges: [Folder.Create]"))
	l.equal(l.exported("VirtualMachine"), []string{"base", "node-1", "node-2", "node-3", "parent", "spare"})
	l.equal(l.exported("Folder"), []string{"images", "k8s", "unused"})
	l.equal(l.exported("Role"), []string{"operator"})
	l.equal(strings.Contains(l.export(), "wcp-storage-user"), false)

	provider := inventory("lab", doc("VirtualMachine", "NSX-Manager-0", "datacenter: DC0"))
	l.equal(operations(l.plan(provider, adopting)), nil)
	l.equal(operations(l.plan(strings.Replace(provider, "DC0", "DC0, note: a", 1))), []string{"update VirtualMachine/NSX-Manager-0"})
}

// Case 42.
func TestRightsDoNotCountForAReader(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vmDoc("a", "") + vmDoc("b", "") + doc("Rule", "apart", "cluster: DC0_C0, type: antiAffinity, vms: [a, b]"))
	lacking := func() (subjects []string) {
		for subject, object := range l.survey("Datacenter", "Cluster", "VirtualMachine", "Rule") {
			if object.NoRights {
				subjects = append(subjects, subject)
			}
		}
		slices.Sort(subjects)
		return subjects
	}
	makeReadOnly := func(names ...string) {
		for _, name := range names {
			simulator.Arrange(l.Server, l.find("ManagedEntity", name), func(entity *mo.ManagedEntity) { entity.EffectiveRole = []int32{-2} })
		}
	}
	makeReadOnly("DC0", "DC0_C0", "base", "a")
	l.equal(lacking(), []string{"Cluster/DC0_C0", "Datacenter/DC0", "Rule/apart", "VirtualMachine/a", "VirtualMachine/base"})
	makeReadOnly("b")
	l.equal(lacking(), nil)
}

// Case 40.
func TestALibrarysTemplateIsClonedAndNeverWritten(t *testing.T) {
	t.Parallel()
	l, _ := newLivedInLab(t)
	old := inventory("lab", doc("VirtualMachine", "ubuntu-library", "datacenter: DC0, isTemplate: true, cpus: 8"))
	plan, writes := l.apply(old, adopting)
	l.equal(methods(writes), nil)
	l.wantWarning(plan, "a content library")
	l.equal(l.vm("ubuntu-library").Config.ContentLibItemInfo != nil, true)
}

// Case 40.
func TestAManagedVMsCloneIsOurs(t *testing.T) {
	t.Parallel()
	l, _ := newLivedInLab(t)
	skipping := "spec: {sites: {lab: {backend: vsphere, skipVMs: [" + l.find("VirtualMachine", "lost").Value + "]}}}\n"
	for i, template := range []string{"ubuntu-library", "billing"} {
		name := fmt.Sprint("clone", i)
		l.apply(inventory(name, skipping, doc("VirtualMachine", name, "cluster: DC0_C0, cpus: 4, template: "+template)))
		l.equal([]any{l.vm(name).Config.Hardware.NumCPU, l.vm(name).Config.ManagedBy == nil}, []any{int32(4), true})
	}
}

// Case 41.
func TestAKubernetesVolumeIsLeftAlone(t *testing.T) {
	t.Parallel()
	l, _ := newLivedInLab(t)
	l.apply(doc("Datastore", "filer", "datacenter: DC0, nfs: {server: nfs, path: /a}, hosts: [DC0_C0_H0, DC0_C0_H1, DC0_C0_H2]"))
	l.equal(strings.Contains(l.export(), "scsi0:1"), false)
	disks := disksOf(l.vm("node-1"))
	node := func(fields string, lines ...string) string {
		return doc("VirtualMachine", "node-1", "datacenter: DC0, "+fields, lines...)
	}
	for _, text := range []string{
		node(`disks: [{slot: "scsi0:1", size: 9GiB, datastore: filer}, {slot: "scsi0:2", size: 1GiB}]`),
		node(`disks: [{slot: "scsi0:0"}]`, "ownership: {disks: exclusive}"),
		node("", `absent: {disks: [{slot: "scsi0:1"}]}`),
	} {
		l.equal(operations(l.plan(text)), nil)
	}
	l.apply(node(`datastore: filer, disks: [{slot: "scsi0:0", datastore: filer}]`))
	l.equal(disksOf(l.vm("node-1"))[1:], disks[1:])

	plan, _ := l.apply(node(""), deleting)
	l.equal(slices.ContainsFunc(plan.Operations[0].Losses, func(loss string) bool { return strings.Contains(loss, "fcd/") }), false)
	l.equal([]bool{l.exists("VirtualMachine", "node-1"), l.DiskExists(fileOf(disks[1])), l.DiskExists(fileOf(disks[2]))}, []bool{false, true, true})
}

// Case 41.
func TestANodeWhoseSnapshotHoldsAVolumeIsNotDeleted(t *testing.T) {
	t.Parallel()
	l, _ := newLivedInLab(t)
	l.Snapshot(l.find("VirtualMachine", "node-1"), "before")
	l.fails(doc("VirtualMachine", "node-1", "datacenter: DC0"), deleting, "snapshots hold disk", "Kubernetes")
	l.wantWrites()
}

// The engine asks for none of these, but the backend does not rest on that.
func TestTheBackendRefusesToWriteWhatIsManaged(t *testing.T) {
	t.Parallel()
	l, _ := newLivedInLab(t)
	conn := must(connect(t, nil, l.env))
	read := func(kind, name string) backends.Object {
		return must(conn.Read(t.Context(), []backends.Selection{{Kind: kind, IDs: []string{l.find("ManagedEntity", name).Value}}}))[0]
	}
	removal := func(live backends.Object, field string, index int) backends.Call {
		return backends.Call{Action: backends.Update, Live: live, Want: live.Values, Parts: map[string][]backends.PartChange{field: {{Before: live.Values.List(field)[index]}}}}
	}
	for want, call := range map[string]backends.Call{
		"a content library":    {Action: backends.Mark, Live: read("VirtualMachine", "ubuntu-library"), Marker: "invctl:1"},
		"inaccessible":         {Action: backends.Delete, Live: read("VirtualMachine", "lost")},
		"Kubernetes":           removal(read("VirtualMachine", "node-1"), "disks", 1),
		"a service of vCenter": removal(read("Cluster", "DC0_C0"), "permissions", 0),
	} {
		_, err := conn.Do(t.Context(), call)
		wantError(t, err, want)
	}
	l.wantWrites()
}

// Case 49.
func TestALinkedClonesBaseIsKept(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	parent, clone := vmDoc("parent", `disks: [{slot: "scsi0:0", size: 1GiB}]`), vmDoc("clone", "")
	l.apply(parent)
	base := fileOf(disksOf(l.vm("parent"))[0])
	l.Snapshot(l.find("VirtualMachine", "parent"), "golden")
	link := func() string {
		l.await(l.handle("parent").Clone(t.Context(), object.NewFolder(l.Client.Client, l.vmRoot()), "clone", types.VirtualMachineCloneSpec{
			Snapshot: l.vm("parent").Snapshot.CurrentSnapshot,
			Location: types.VirtualMachineRelocateSpec{DiskMoveType: string(types.VirtualMachineRelocateDiskMoveOptionsCreateNewChildDiskBacking)},
		}))
		l.Snapshot(l.find("VirtualMachine", "clone"), "its own")
		return fileOf(disksOf(l.vm("clone"))[0])
	}
	delta := link()
	l.fails(parent, deleting, "cannot be deleted", "VirtualMachine/clone")
	l.wantWrites()

	l.apply(clone, deleting)
	l.equal([]bool{l.DiskExists(delta), l.disksAreWhole(l.vm("parent"))}, []bool{false, true})

	link()
	plan, _ := l.apply(parent+clone, deleting)
	l.equal(operations(plan), []string{"delete VirtualMachine/clone", "delete VirtualMachine/parent"})
	l.equal(l.DiskExists(base), false)
}

func TestAGroupThatAnotherWaitsForIsKept(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	first := doc("VMGroup", "first", "cluster: DC0_C0")
	l.apply(first + doc("VMGroup", "second", "cluster: DC0_C0"))
	l.reconfigureCluster(types.ClusterConfigSpecEx{RulesSpec: []types.ClusterRuleSpec{{
		ArrayUpdateSpec: types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationAdd},
		Info:            &types.ClusterDependencyRuleInfo{ClusterRuleInfo: types.ClusterRuleInfo{Name: "order"}, VmGroup: "second", DependsOnVmGroup: "first"},
	}}})
	l.fails(first, deleting, "Rule/order")
	l.wantWrites()
}

func TestATagThatASolutionUsesIsKept(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	tag := doc("Tag", "gold", "category: tier")
	l.apply(doc("TagCategory", "tier", "") + tag)
	id := must(l.Tags.GetTag(t.Context(), "gold")).ID
	l.equal(l.survey("Tag")["Tag/gold"].SharedID, id)
	l.Subscribe(id, "com.example.backup")
	l.fails(tag, deleting, "used by com.example.backup")
	l.wantWrites()
}

func TestVCentersOwnCustomAttributesAreNotExported(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vmDoc("web", "customAttributes: {com.vmware.vcenter.cluster.edrs.upgradeHostAdded: a, AutoDeploy.MachineIdentity: b, owner: ann}"))
	exported := l.export()
	l.equal([]bool{strings.Contains(exported, "edrs"), strings.Contains(exported, "AutoDeploy"), strings.Contains(exported, "owner: ann")}, []bool{false, false, true})
}
