package vsphere_test

import (
	"strings"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
)

func (l *lab) folderByHand(parent types.ManagedObjectReference, name string) types.ManagedObjectReference {
	return must(object.NewFolder(l.Client.Client, parent).CreateFolder(l.t.Context(), name)).Reference()
}

func (l *lab) vmRoot() types.ManagedObjectReference {
	return properties[mo.Datacenter](l, l.find("Datacenter", "DC0")).VmFolder
}

func TestFolderWithALongerNameIsAnotherFolder(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.folderByHand(l.vmRoot(), "app")
	l.cloneByHand("base", "web", l.folderByHand(l.vmRoot(), "app2"))
	theirs := l.vm("web")

	text := inventory("lab", vmDoc("web", "folder: app"))
	l.equal(operations(l.plan(text, deleting)), nil)
	plan, _ := l.apply(text)
	l.equal(operations(plan), []string{"create VirtualMachine/web"})
	l.apply(text, deleting)
	l.equal(l.vm("web").Self, theirs.Self)
	l.equal(l.vm("web").Config.ChangeVersion, theirs.Config.ChangeVersion)
}

func TestRestoredVMNeedsAnExplicitRebind(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	text := inventory("lab", vmDoc("web", "cpus: 1"))
	l.apply(text)
	l.cloneByHand("web", "restored", l.vmRoot())
	l.await(l.handle("web").Destroy(t.Context()))
	l.await(l.handle("restored").Rename(t.Context(), "web"))
	id := l.vm("web").Self.Value

	l.fails(text, pruning, id, "metadata.id", "--adopt")
	l.wantWrites()
	l.apply(strings.Replace(text, `{name: "web"}`, "{name: web, id: "+id+"}", 1), engine.Options{Adopt: true})
	l.equal(operations(l.plan(text, pruning)), nil)
}

func TestExportOfRepeatedNames(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	var inner []types.ManagedObjectReference
	for _, name := range []string{"east", "west"} {
		folder := l.folderByHand(l.folderByHand(l.vmRoot(), name), "apps")
		l.cloneByHand("base", "web", folder)
		inner = append(inner, folder)
	}
	l.cloneByHand("base", "db", inner[0])
	exported := l.export()
	l.equal(operations(l.plan(exported)), nil)

	documents := strings.Split(exported, "---\n")
	for i, document := range documents {
		if strings.Contains(document, "name: db\n") {
			documents[i] = strings.Replace(document, inner[0].Value, inner[1].Value, 1)
		}
	}
	plan, writes := l.apply(strings.Join(documents, "---\n"))
	l.equal(operations(plan), []string{"update VirtualMachine/db"})
	l.equal(methods(writes), []string{"MoveIntoFolder_Task"})
	l.equal(*l.vm("db").Parent, inner[1])
}

func TestPathsAndAwkwardNames(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(inventory("lab",
		doc("Folder", "top", `datacenter: DC0, type: vm, name: 'a/b\c 50%2f'`),
		doc("Folder", "inner", `datacenter: DC0, type: vm, path: 'a%2fb\c 50%252f/<&>'`),
		vmDoc("web", `name: "x/y", folder: inner`)))
	l.equal(*l.vm("x%2fy").Parent, l.find("Folder", "<&>"))
	l.equal(*properties[mo.Folder](l, l.find("Folder", "<&>")).Parent, l.find("Folder", "a%2fb%5cc 50%252f"))

	l.apply(inventory("second", doc("VirtualMachine", "db", `folder: '/DC0/vm/a%2fb\c 50%252f/<&>', cluster: /DC0/host/DC0_C0, datastore: /DC0/datastore/LocalDS_0`)))
	l.equal(*l.vm("db").Parent, l.find("Folder", "<&>"))
	l.equal(operations(l.plan(l.export())), nil)
}

func TestRenameAndMoveWhereBothNamesAreTaken(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	with := func(fields string) string {
		return inventory("lab", doc("Folder", "to", "datacenter: DC0, type: vm"),
			vmDoc("stays", "name: new, folder: null"), vmDoc("waits", "name: old, folder: to"), vmDoc("moves", fields))
	}
	l.apply(with("name: old, folder: null"))
	_, writes := l.apply(with("name: new, folder: to"))
	l.equal(methods(writes), []string{"Rename_Task", "MoveIntoFolder_Task", "Rename_Task"})
}

func TestStockSimulator(t *testing.T) {
	l := newLabWith(t, simulator.Options{Stock: true})
	exported := l.export()
	l.equal(strings.Count(exported, "kind: VirtualMachine\n"), 4)
	l.equal(operations(l.plan(exported)), nil)

	text := story("folder-rename")
	l.apply(text)
	l.apply(strings.Replace(text, "folder: AAA", "folder: BBB", 1))
	l.apply(strings.NewReplacer("key: app ", "key: app2", "folder: AAA", "folder: CCC", "cpus: 2", "cpus: 4").Replace(text), pruning)
	l.apply(text, engine.Options{Prune: true})
	l.apply(text, deleting)
	l.equal(l.exists("Folder", "WINDOWS"), false)

	l.apply(strings.Replace(story("clone-fleet"), "template: base", "template: DC0_C0_RP0_VM0", 1))
	l.equal(l.vm("db-1-dev").Guest.IpAddress, "192.0.2.21")
	l.equal(l.tagged("env-dev", "fleet"), []string{"db-1-dev", "web-1-dev", "web-2-dev"})
}
