package vsphere_test

import (
	"testing"

	"github.com/vmware/govmomi/vim25/mo"

	"github.com/invctl/invctl/backends/internal/clitest"
)

func TestObjectsInOneFolderSwapNames(t *testing.T) {
	t.Parallel()
	type object struct{ kind, moType, fields string }
	folder := func(holds string) object { return object{"Folder", "Folder", "datacenter: DC0, type: " + holds} }
	group := object{"PortGroup", "DistributedVirtualPortgroup", "switch: DVS0"}
	for name, pair := range map[string][2]object{
		"port groups of two switches": {group, {"PortGroup", "DistributedVirtualPortgroup", "switch: second"}},
		"port group and switch":       {group, {"DistributedSwitch", "VmwareDistributedVirtualSwitch", "datacenter: DC0"}},
		"port group and folder":       {group, folder("network")},
		"VM":                          {{"VirtualMachine", "VirtualMachine", "cluster: DC0_C0, datastore: LocalDS_0"}, folder("vm")},
		"cluster":                     {{"Cluster", "ClusterComputeResource", "datacenter: DC0"}, folder("host")},
		"datastore":                   {{"Datastore", "Datastore", "datacenter: DC0, nfs: {server: nfs, path: /a}, hosts: [DC0_C0_H0]"}, folder("datastore")},
		"datacenter":                  {{"Datacenter", "Datacenter", "folder: null"}, {"Folder", "Folder", "type: datacenter"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			called := func(first, second string) string {
				return inventory("lab", doc("DistributedSwitch", "second", "datacenter: DC0"),
					doc(pair[0].kind, "a", "name: "+first+", "+pair[0].fields), doc(pair[1].kind, "b", "name: "+second+", "+pair[1].fields))
			}
			l.refuses(called("red", "red"), "the same name red")
			l.apply(called("red", "blue"))
			first, second := l.find(pair[0].moType, "red"), l.find(pair[1].moType, "blue")
			l.refuses(called("blue", "blue"), "already has the name blue")
			l.apply(called("blue", "red"))
			l.equal([]any{l.find(pair[0].moType, "blue"), l.find(pair[1].moType, "red")}, []any{first, second})
		})
	}
}

func TestANameIsFreeInAnotherFolder(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	with := func(folder string) string {
		return inventory("lab", doc("Folder", "east", "datacenter: DC0, type: network"), doc("Folder", "vms", "name: DC0_DVPG0, datacenter: DC0, type: vm"),
			doc("DistributedSwitch", "second", "datacenter: DC0, folder: "+folder), doc("PortGroup", "twin", "name: DC0_DVPG0, switch: second"))
	}
	l.apply(with("east"))
	l.refuses(with("null"), `takes its port group "DC0_DVPG0" along`)
	l.refuses(doc("PortGroup", "VM Network", "switch: DVS0"), "Network/VM Network")
	l.refuses(doc("PortGroup", "DC0_DVPG0", "switch: third")+doc("DistributedSwitch", "third", "datacenter: DC0"), "already has the name DC0_DVPG0")
	l.refuses(doc("Datacenter", "north", "")+doc("Host", "DC0_C0_H0", "datacenter: north, password: {env: SECRET}"), "already has the host name DC0_C0_H0")
}

func TestAPortGroupIsReplacedOnAnotherSwitch(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	on := func(dvs string) string {
		return inventory("lab", doc("DistributedSwitch", "second", "datacenter: DC0"), doc("PortGroup", "lan", "switch: "+dvs))
	}
	l.apply(on("DVS0"))
	l.Reset()
	cli.Must(args(apply, clitest.AllowAll, []string{"--replace", "PortGroup/lan", "-f", cli.File(on("second"))})...)
	l.equal(methods(l.Writes(), "AddDVPortgroup_Task", "Destroy_Task"), []string{"AddDVPortgroup_Task", "Destroy_Task"})
	group := properties[mo.DistributedVirtualPortgroup](l, l.find("DistributedVirtualPortgroup", "lan"))
	l.equal(*group.Config.DistributedVirtualSwitch, l.find("VmwareDistributedVirtualSwitch", "second"))
}
