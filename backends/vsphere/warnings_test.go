package vsphere_test

import (
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
)

// Case 77.
func TestAWiderPermissionThatStaysIsWarnedOf(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	const admins, ann, readers = `{principal: 'group:EXAMPLE\ops', role: Admin}`, `{principal: 'EXAMPLE\ann', role: ReadOnly}`, `{principal: 'group:EXAMPLE\all', role: ReadOnly}`
	folder := func(permissions string, lines ...string) string {
		return doc("Folder", "apps", "datacenter: DC0, type: vm, permissions: ["+permissions+"]", append(lines, "ownership: {permissions: shared}")...)
	}
	l.apply(folder(admins))
	l.apply(folder(ann))
	l.equal(l.warnings(folder(ann), "keeps"), []string{
		`permissions: group:EXAMPLE\ops keeps Role/Admin here, which gives all that is declared for EXAMPLE\ann, and may reach further. Declare it, or list it under absent`})
	l.equal(l.warnings(folder(ann+", "+admins), "keeps"), nil)
	l.equal(l.warnings(folder(ann, `absent: {permissions: [{principal: 'group:EXAMPLE\ops'}]}`), "keeps"), nil)

	l.apply(folder(readers))
	l.equal(l.warnings(folder(admins), "keeps"), nil) // the others have less
}

// Case 77.
func TestARoleThatKeepsAPrivilegeIsWarnedOf(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	role := func(privileges string, lines ...string) string {
		return doc("Role", "operator", "privileges: ["+privileges+"]", append(lines, "ownership: {privileges: shared}")...)
	}
	const start, erase = "VirtualMachine.Interact.PowerOn", "VirtualMachine.Inventory.Delete"
	l.apply(role(start + ", " + erase))
	l.equal(len(l.warnings(role(start), "grants more than is declared: "+erase)), 1)
	l.equal(l.warnings(role(start, "absent: {privileges: ["+erase+"]}"), "grants more"), nil)
}

// Case 78.
func TestDisksThatStayBehindAreWarnedOf(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	web := func(fields string) string { return doc("VirtualMachine", "web", "cluster: DC0_C0, "+fields) }
	l.apply(surroundings + web(`datastore: LocalDS_0, disks: [{slot: "scsi0:0", size: 1GiB}]`))
	l.equal(len(l.warnings(web("datastore: filer"), "its disks stay where they are")), 1)

	moved := web(`datastore: filer, disks: [{slot: "scsi0:0", size: 1GiB}]`)
	for range 2 { // before the move, and after it
		l.equal(len(l.warnings(moved, "disk scsi0:0 stays on Datastore/LocalDS_0")), 1)
		l.apply(moved)
	}
	l.equal(strings.HasPrefix(fileOf(disksOf(l.vm("web"))[0]), "[LocalDS_0]"), true)
	l.equal(l.warnings(web(`datastore: filer, disks: [{slot: "scsi0:0", datastore: LocalDS_0}]`), "stay"), nil)
}

// Case 78.
func TestANICThatWasUnpluggedByHandIsWarnedOf(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	text := runningVM("nics: [{slot: 0, network: VM Network, connected: true}]")
	l.apply(text)
	l.equal(l.warnings(text, "NIC"), nil)
	link := func(vm *mo.VirtualMachine) *types.VirtualDeviceConnectInfo {
		return nicsOf(*vm)[0].Connectable
	}
	simulator.Arrange(l.Server, l.find("VirtualMachine", "web"), func(vm *mo.VirtualMachine) { link(vm).Connected = false })
	l.equal(len(l.warnings(text, "NIC 0 is unplugged now")), 1)
	l.apply(strings.Replace(text, "VM Network", "DC0_DVPG0", 1))
	l.equal(link(new(l.vm("web"))).Connected, false)
}

func TestAnUnknownGuestSystemIsWarnedOf(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.equal(len(l.warnings(vmDoc("web", "guestId: ubuntu64"), "only a newer vCenter")), 1)
	l.equal(l.warnings(vmDoc("web", "guestId: ubuntu64Guest"), "guestId"), nil)
}
