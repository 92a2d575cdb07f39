package vsphere_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/vmware/govmomi/view"
	"github.com/vmware/govmomi/vim25/mo"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
)

const (
	fixedIP  = "192.0.2.10"
	fixedMAC = "00:50:56:00:00:01"

	withFixedIP  = "customization: {linux: {domain: example.com}, nics: [{slot: 0, address: " + fixedIP + "/24}]}"
	withFixedMAC = `nics: [{slot: 0, network: VM Network, mac: "` + fixedMAC + `"}]`
)

var replaceWeb = args(apply, clitest.AllowAll, []string{"--replace", "VirtualMachine/web"})

func webWith(fields string) string {
	return runningVM(`template: base, disks: [{slot: "scsi0:0"}, {slot: "scsi0:1", size: 2GiB}], ` + fields)
}

func (l *lab) allVMs() (vms []mo.VirtualMachine) {
	ctx := l.t.Context()
	all := must(view.NewManager(l.Client.Client).CreateContainerView(ctx, l.Client.ServiceContent.RootFolder, []string{"VirtualMachine"}, true))
	l.check(all.Retrieve(ctx, []string{"VirtualMachine"}, []string{"name", "guest"}, &vms))
	return vms
}

// usersOf lists the VMs whose running guests have an IP or MAC address.
func (l *lab) usersOf(address string) (names []string) {
	for _, vm := range l.allVMs() {
		for _, nic := range vm.Guest.Net {
			if nic.MacAddress == address || slices.Contains(nic.IpAddress, address) {
				names = append(names, vm.Name)
			}
		}
	}
	return names
}

// watchAddress looks at the server before every write, and refuses those of one method.
func (l *lab) watchAddress(address, refused string) {
	l.Intercept(func(call tap.Call) tap.Fault {
		if !call.Write {
			return tap.None
		}
		if users := l.usersOf(address); len(users) > 1 {
			l.t.Errorf("before %s, %q all run with %s", call.Method, users, address)
		}
		if call.Method == refused {
			return tap.Refuse
		}
		return tap.None
	})
}

// Case 73.
func TestReplacingAVMWithAFixedAddress(t *testing.T) {
	t.Parallel()
	for address, fields := range map[string]string{fixedIP: withFixedIP, fixedMAC: withFixedMAC} {
		t.Run(address, func(t *testing.T) {
			t.Parallel()
			l, cli := newCLI(t)
			file := []string{"-f", cli.File(webWith(fields))}
			cli.Apply(file...)
			old := l.vm("web")

			l.watchAddress(address, "CloneVM_Task")
			cli.Refuses("CloneVM_Task was refused", args(replaceWeb, file)...)
			l.equal([]any{l.vm("web").Self, l.usersOf(address), len(l.allVMs())}, []any{old.Self, []string{"web"}, 2})
			l.equal(len(cli.Empty(args(file, prune)...).Orphans), 0) // it has its key again

			l.watchAddress(address, "")
			cli.Must(args(replaceWeb, file)...)
			l.equal([]any{l.vm("web").Self == old.Self, l.usersOf(address), len(disksOf(l.vm("web"))), len(l.allVMs())}, []any{false, []string{"web"}, 2, 2})
			l.equal(l.DiskExists(fileOf(disksOf(old)[1])), false)
			cli.Empty(file...)
		})
	}
}

// Case 73.
func TestASuccessorMayPinTheMACThatVCenterChose(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	l.apply(webWith("nics: [{slot: 0}]"))
	mac := nicsOf(l.vm("web"))[0].MacAddress
	l.watchAddress(mac, "")
	cli.Must(args(replaceWeb, []string{"-f", cli.File(webWith(fmt.Sprintf("nics: [{slot: 0, mac: %q}]", mac)))})...)
	l.equal(l.usersOf(mac), []string{"web"})
}

// Case 73.
func TestAVMWithoutToolsCanBeReplaced(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	l.apply(webWith(withFixedIP))
	l.SetTools(l.find("VirtualMachine", "web"), simulator.ToolsMissing)
	l.Reset()
	cli.Must(args(replaceWeb, []string{"-f", cli.File(webWith(withFixedIP))})...)
	l.equal(powerCalls(l.Writes()), []string{"PowerOffVM_Task", "PowerOnVM_Task"})
}

// Case 73.
func TestReplacingAnNFSDatastore(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	filer := func(name, version string) string {
		return inventory("lab", doc("Datastore", name, "nfs: {server: nfs, path: /a, version: '"+version+"'}, hosts: [DC0_C0_H0, DC0_C0_H1]"))
	}
	l.apply(filer("filer", "3"))
	cli.Must(args(apply, clitest.AllowAll, []string{"--replace", "Datastore/filer", "-f", cli.File(filer("filer", "4.1"))})...)
	mounted := properties[mo.Datastore](l, l.find("Datastore", "filer"))
	l.equal([]any{mounted.Summary.Type, len(mounted.Host)}, []any{"NFS41", 2})

	l.refuses(filer("second", "4.1"), "nfs:/a")
	l.apply(filer("second", "4.1"), pruning)

	// Another datacenter may mount it too.
	l.apply(doc("Datacenter", "north", "") + doc("Host", "esx", "datacenter: north, password: {env: SECRET}, thumbprint: "+thumbprint) +
		doc("Datastore", "third", "nfs: {server: nfs, path: /a}, hosts: [esx]"))
}

// Case 74.
func TestAPrunedTagMakesWayInASingleCategory(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	with := func(tag string) string {
		return inventory("lab", doc("TagCategory", "env", "cardinality: single"), doc("Tag", tag, "category: env"), vmDoc("web", "tags: ["+tag+"]"))
	}
	l.apply(with("test"))
	l.apply(with("prod"), pruning)
	l.equal(l.tagged("env", "prod"), []string{"web"})
}

// Case 74.
func TestAMACAddressIsFreedBeforeItIsTaken(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	with := func(a, b string) string {
		nic := "powerState: running, nics: [{slot: 0, network: VM Network, mac: %s}]"
		return inventory("lab", vmDoc("a", fmt.Sprintf(nic, a)), vmDoc("b", fmt.Sprintf(nic, b)))
	}
	const first, second = `"` + fixedMAC + `"`, `"00:50:56:00:00:02"`
	l.apply(with(second, first))
	l.watchAddress(fixedMAC, "")
	l.apply(with(first, second))
	l.equal(l.usersOf(fixedMAC), []string{"a"})
	l.apply(with("null", first))
	l.equal(l.usersOf(fixedMAC), []string{"b"})
}

// Case 75.
func TestGroupsOfBothKindsShareTheirNames(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.refuses(doc("VMGroup", "blue", "cluster: DC0_C0")+doc("HostGroup", "blue", "cluster: DC0_C0"), "VMGroup/blue", "HostGroup/blue")
}

// Case 79.
func TestTwoDocumentsWithOneAddressAreWarnedOf(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	for address, fields := range map[string]string{fixedIP: withFixedIP, fixedMAC: withFixedMAC} {
		first, second := vmDoc("a", "template: base, "+fields), vmDoc("b", "template: base, "+fields)
		l.equal(len(l.warnings(first, address)), 0)
		l.equal(len(l.warnings(first+second, address)), 1)
	}
}

// Cases 73 and 79.
func TestAnAddressInCloudInitCounts(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	const inMetaData = `cloudInit: {metaData: "network: {version: 2, ethernets: {eth0: {addresses: [` + fixedIP + `/24]}}}"}`
	l.apply(webWith(inMetaData))
	l.Reset()
	cli.Must(args(replaceWeb, []string{"-f", cli.File(webWith(inMetaData))})...)
	l.equal(powerCalls(l.Writes()), restart) // the old one stops before the new one starts
	l.equal(len(l.warnings(webWith(inMetaData)+vmDoc("b", "template: base, "+withFixedIP), fixedIP)), 1)
}
