package vsphere_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/tap"
)

func TestMain(m *testing.M) { clitest.Main(m) }

var (
	folderRename = []string{"-f", "testdata/folder-rename.yaml"}
	cloneFleet   = []string{"-f", "testdata/clone-fleet.yaml"}

	toBBB = []string{"--var", "folder=BBB"}
	toCCC = []string{"--var", "key=app2", "--var", "folder=CCC"}
	prune = []string{"--prune"}
	apply = []string{"apply", "--yes"}
	erase = []string{"delete", "--yes"}
)

const withoutWeb1 = "vms: {web-2: {ip: 192.0.2.12}, db-1: {ip: 192.0.2.21, cpus: 4}}"

func args(parts ...[]string) []string { return slices.Concat(parts...) }

func newCLI(t *testing.T) (*lab, *clitest.CLI) {
	l := newLab(t)
	return l, clitest.New(t, l.env)
}

// sent lists the writes since the last call, each as its method and target.
func (l *lab) sent() []string {
	var lines []string
	for _, call := range l.Writes() {
		lines = append(lines, call.Method+" "+call.Target)
	}
	l.Reset()
	return lines
}

func (l *lab) parentOf(folder types.ManagedObjectReference) types.ManagedObjectReference {
	return *properties[mo.Folder](l, folder).Parent
}

// wantFolderStory checks the one VM, running in the folder of that name, which is all that WINDOWS holds.
func (l *lab) wantFolderStory(folder string) {
	l.t.Helper()
	vm, windows := l.vm("dc-1"), properties[mo.Folder](l, l.find("Folder", "WINDOWS"))
	l.equal(windows.ChildEntity, []types.ManagedObjectReference{l.find("Folder", folder)})
	l.equal([]any{*vm.Parent, vm.Runtime.PowerState, vm.Config.Hardware.MemoryMB, len(disksOf(vm))},
		[]any{l.find("Folder", folder), types.VirtualMachinePowerStatePoweredOn, int32(4096), 1})
}

func (l *lab) wantFleet(env string, names ...string) {
	l.t.Helper()
	addresses := map[string]string{"db-1": "192.0.2.21", "web-1": "192.0.2.11", "web-2": "192.0.2.12"}
	var all []string
	folder := l.find("Folder", "fleet-"+env)
	for _, name := range names {
		vm := l.vm(name + "-" + env)
		all = append(all, vm.Name)
		cpus := int32(2)
		if name == "db-1" {
			cpus = 4
		}
		var sizes []int64
		for _, disk := range disksOf(vm) {
			sizes = append(sizes, disk.CapacityInBytes>>30)
		}
		l.equal([]any{*vm.Parent, vm.Runtime.PowerState, vm.Guest.IpAddress, vm.Config.Hardware.NumCPU, sizes},
			[]any{folder, types.VirtualMachinePowerStatePoweredOn, addresses[name], cpus, []int64{1, 2}})
	}
	l.equal(len(properties[mo.Folder](l, folder).ChildEntity), len(names))
	l.equal(l.tagged("env-"+env, "fleet"), all)
}

func TestFolderRenameStory(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	cli.Plans([]string{"create Folder/windows", "create Folder/app", "create VirtualMachine/dc-1"}, folderRename...)
	l.equal(l.sent(), nil)
	cli.Apply(folderRename...)
	l.wantFolderStory("AAA")
	windows, old, vm := l.find("Folder", "WINDOWS"), l.find("Folder", "AAA"), l.find("VirtualMachine", "dc-1")

	l.Reset()
	cli.Apply(args(folderRename, toBBB)...)
	l.equal(l.sent(), []string{"Rename_Task " + old.Value})
	l.equal(l.find("Folder", "BBB"), old)
	l.wantFolderStory("BBB")

	plan := cli.Plans([]string{"create Folder/app2", "update VirtualMachine/dc-1"}, args(folderRename, toCCC)...)
	l.equal([]any{len(plan.Orphans), plan.Orphans[0].LiveID}, []any{1, old.Value})

	l.cloneByHand("base", "somebody-elses", old)
	cli.Refuses("somebody-elses", args(apply, folderRename, toCCC, prune, clitest.AllowAll)...)
	l.equal(l.sent(), nil)
	l.await(l.handle("somebody-elses").Destroy(t.Context()))

	cli.Apply(args(folderRename, toCCC, prune)...)
	folder := l.find("Folder", "CCC")
	l.equal(l.sent(), []string{"CreateFolder " + windows.Value, "SetField " + folder.Value, "MoveIntoFolder_Task " + folder.Value, "Destroy_Task " + old.Value})
	l.equal([]types.ManagedObjectReference{l.find("VirtualMachine", "dc-1"), l.parentOf(folder)}, []types.ManagedObjectReference{vm, windows})
	l.wantFolderStory("CCC")

	cli.Refuses("--allow-data-loss", args(erase, folderRename, toCCC)...)
	l.equal(l.sent(), nil)
	cli.Must(args(erase, folderRename, toCCC, []string{"--allow-data-loss", "VirtualMachine/dc-1"})...)
	l.equal(l.sent(), []string{"PowerOffVM_Task " + vm.Value, "Destroy_Task " + vm.Value, "Destroy_Task " + folder.Value, "Destroy_Task " + windows.Value})
}

func TestFolderStaysWithoutPrune(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	cli.Apply(folderRename...)
	cli.Apply(args(folderRename, toCCC)...)
	l.equal(*l.vm("dc-1").Parent, l.find("Folder", "CCC"))
	l.equal(cli.Empty(args(folderRename, toCCC)...).Orphans[0].LiveID, l.find("Folder", "AAA").Value)
}

func TestVMThatArrivesDuringTheRunKeepsItsFolder(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	cli.Apply(folderRename...)
	l.Reset()
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "MoveIntoFolder_Task" {
			l.cloneByHand("base", "latecomer", l.find("Folder", "AAA"))
		}
		return tap.None
	})
	cli.Refuses("latecomer", args(apply, folderRename, toCCC, prune)...)
	l.equal(methods(l.Writes(), "Destroy_Task"), nil)
}

func TestCloneFleetStory(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	cli.Apply(cloneFleet...)
	l.wantFleet("dev", "db-1", "web-1", "web-2")
	web1 := l.find("VirtualMachine", "web-1-dev")
	dev := []string{web1.Value, l.vm("web-2-dev").Self.Value, l.vm("db-1-dev").Self.Value, l.find("Folder", "fleet-dev").Value}

	l.Reset()
	cli.Apply(args(cloneFleet, []string{"--var", "env=prod"})...)
	l.wantFleet("prod", "db-1", "web-1", "web-2")
	for _, call := range l.Writes() {
		if slices.Contains(dev, call.Target) || slices.Contains(dev, call.Detail) {
			t.Errorf("dev got the call %v", call)
		}
	}

	l.Reset()
	cli.Apply(args(cloneFleet, prune, []string{"--var-file", cli.File(withoutWeb1)})...)
	l.equal(l.sent(), []string{"PowerOffVM_Task " + web1.Value, "Destroy_Task " + web1.Value})
	l.wantFleet("dev", "db-1", "web-2")
	l.wantFleet("prod", "db-1", "web-1", "web-2")
}

func TestConnectionFailuresAreOneLine(t *testing.T) {
	t.Parallel()
	l, gone := newLab(t), newLab(t)
	gone.Close()
	for want, change := range map[string][2]string{
		"check the user name and the password": {"GOVC_PASSWORD", "wrong"},
		"check the address":                    {"GOVC_URL", gone.URL},
		"set GOVC_TLS_CA_CERTS":                {"GOVC_TLS_CA_CERTS", ""},
	} {
		env := l.Env()
		env[change[0]] = change[1]
		l.equal(strings.Count(clitest.New(t, env).Refuses(want, args([]string{"plan"}, folderRename)...), "\n"), 1)
	}
}

func TestExamples(t *testing.T) {
	t.Parallel()
	files := must(filepath.Glob("../../examples/vsphere/*.yaml"))
	l, cli := newCLI(t)
	l.equal(len(files) > 0, true)
	before := cli.Must("export", "--backend", "vsphere")
	for _, file := range files {
		cli.Apply("-f", file)
	}
	cli.Empty("-f", cli.File(cli.Must("export", "--backend", "vsphere")))
	cli.Apply("-f", "../../examples/vsphere/folders.yaml", "--var", "team=billing")
	cli.Apply("-f", "../../examples/vsphere/fleet.yaml", "--var", "count=4")
	cli.Apply("-f", "../../examples/vsphere/fleet.yaml", "--var", "count=2", "--prune")
	for _, file := range files {
		cli.Must(args(erase, clitest.AllowAll, []string{"--unowned", "-f", file})...)
	}
	l.equal(cli.Must("export", "--backend", "vsphere"), before)
}

// Case 75. vCenter keeps a rule whose VMs were deleted, and will not take it back with one VM.
func TestTheFleetComesBackFromNothing(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	for _, count := range []int{3, 0, 3} {
		cli.Apply(args(prune, []string{"-f", "../../examples/vsphere/fleet.yaml", "--var", fmt.Sprint("count=", count)})...)
		l.equal(len(l.clusterConfig("DC0_C0").Rule[0].(*types.ClusterAntiAffinityRuleSpec).Vm), count)
	}
}

func TestFaultAtEveryWrite(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it runs the binary for every write of each story")
	}
	for name, step := range map[string]struct {
		before  string // the story that has been applied
		command func(*clitest.CLI) []string
		verify  func(*lab)
	}{
		"folders": {"", func(*clitest.CLI) []string { return args(apply, folderRename) }, func(l *lab) { l.wantFolderStory("AAA") }},
		"rename":  {"folder-rename", func(*clitest.CLI) []string { return args(apply, folderRename, toBBB) }, func(l *lab) { l.wantFolderStory("BBB") }},
		"move":    {"folder-rename", func(*clitest.CLI) []string { return args(apply, folderRename, toCCC, prune) }, func(l *lab) { l.wantFolderStory("CCC") }},
		"delete": {"folder-rename", func(*clitest.CLI) []string { return args(erase, folderRename) }, func(l *lab) {
			l.equal(properties[mo.Folder](l, l.vmRoot()).ChildEntity, []types.ManagedObjectReference{l.find("VirtualMachine", "base")})
		}},
		"fleet": {"", func(*clitest.CLI) []string { return args(apply, cloneFleet) }, func(l *lab) { l.wantFleet("dev", "db-1", "web-1", "web-2") }},
		"shrink": {"clone-fleet", func(cli *clitest.CLI) []string {
			return args(apply, cloneFleet, prune, []string{"--var-file", cli.File(withoutWeb1)})
		}, func(l *lab) { l.wantFleet("dev", "db-1", "web-2") }},
	} {
		t.Run(name, func(t *testing.T) {
			clitest.Sweep(t, func(t *testing.T) clitest.World {
				l, cli := newCLI(t)
				if step.before != "" {
					l.apply(story(step.before))
				}
				return clitest.World{CLI: cli, Tap: &l.Tap, Args: args(step.command(cli), clitest.AllowAll), Verify: func(*testing.T) { step.verify(l) }}
			})
		})
	}
}
