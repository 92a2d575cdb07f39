package vsphere_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
)

// newSlowCLI has guests that boot for longer than a run takes to end, so one that is up afterwards was waited for.
func newSlowCLI(t *testing.T) (*lab, *clitest.CLI) {
	l := newLabWith(t, simulator.Options{BootTime: 150 * time.Millisecond})
	return l, clitest.New(t, l.env)
}

// vmsWhere names the VMs, other than templates, of which the server's own record says something.
func (l *lab) vmsWhere(holds func(*mo.VirtualMachine) bool) (names []string) {
	l.Inspect(func(i simulator.Inspection) {
		for _, ref := range i.Entities {
			if vm := simulator.Inspected[mo.VirtualMachine](i, ref); vm != nil && !vm.Config.Template && holds(vm) {
				names = append(names, vm.Name)
			}
		}
	})
	slices.Sort(names)
	return names
}

func toolsRun(vm *mo.VirtualMachine) bool { return vm.Guest.ToolsRunningStatus == "guestToolsRunning" }
func isUp(vm *mo.VirtualMachine) bool     { return toolsRun(vm) && vm.Guest.IpAddress != "" }
func isDown(vm *mo.VirtualMachine) bool   { return !isUp(vm) }

func hasMemory(mb int32) func(*mo.VirtualMachine) bool {
	return func(vm *mo.VirtualMachine) bool { return vm.Config.Hardware.MemoryMB == mb }
}

func twenty(memory string, lines ...string) string {
	return inventory("lab", vmDoc("web-${each}", "template: base, powerState: running, memory: "+memory, append(lines, "forEach: 1..20")...))
}

func TestRestartsRoll(t *testing.T) {
	t.Parallel()
	for allowed, flags := range map[int][]string{1: nil, 3: {"--max-unavailable", "3"}} {
		t.Run(fmt.Sprint(allowed), func(t *testing.T) {
			t.Parallel()
			l, cli := newSlowCLI(t)
			l.apply(twenty("1GiB", "waitFor: address"))
			var mu sync.Mutex
			most := 0
			l.Intercept(func(tap.Call) tap.Fault {
				mu.Lock()
				defer mu.Unlock()
				most = max(most, len(l.vmsWhere(isDown)))
				return tap.None
			})
			cli.Must(args(apply, clitest.AllowAll, flags, []string{"-f", cli.File(twenty("2GiB"))})...)
			l.equal([]int{len(l.vmsWhere(hasMemory(2048))), len(l.vmsWhere(isDown))}, []int{20, 0})
			mu.Lock()
			defer mu.Unlock()
			if most > allowed || most < min(allowed, 2) {
				t.Errorf("%d were down at once, and %d may be", most, allowed)
			}
		})
	}
}

func TestRestartsStopAtAGuestThatDoesNotReturn(t *testing.T) {
	t.Parallel()
	l, cli := newSlowCLI(t)
	l.apply(twenty("1GiB", "waitFor: address"))
	l.Reset()
	var starts atomic.Int64
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "PowerOnVM_Task" && starts.Add(1) == 3 {
			l.SetBootable(types.ManagedObjectReference{Type: "VirtualMachine", Value: call.Target}, false)
		}
		return tap.None
	})
	said := cli.Refuses("tools are not running, no address", args(apply, clitest.AllowAll, []string{"--timeout", "10s", "-f", cli.File(twenty("2GiB"))})...)
	down := l.vmsWhere(isDown)
	l.equal([]int{len(down), len(l.vmsWhere(hasMemory(2048))), len(methods(l.Writes(), "ShutdownGuest"))}, []int{1, 3, 3})
	l.equal(strings.Contains(said, "VirtualMachine/"+down[0]), true)
	l.equal(l.vm(down[0]).Guest.IpAddress != "", true) // that of its last boot, which did not count
}

func TestAVMWithoutToolsIsBackOnceItRuns(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	with := func(cpus string) string {
		return "apiVersion: invctl/v1\nkind: Inventory\nmetadata: {name: lab}\nspec: {sites: {lab: {backend: vsphere, stop: powerOff}}}\n" +
			vmDoc("web", "powerState: running, cpus: "+cpus)
	}
	l.apply(with("1"))
	l.SetTools(l.find("VirtualMachine", "web"), simulator.ToolsMissing)
	_, writes := l.apply(with("2"))
	l.equal(powerCalls(writes), []string{"PowerOffVM_Task", "PowerOnVM_Task"})
}

func TestAReplacementThatNeverComesUpIsUndone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*lab, types.ManagedObjectReference)
		said  string
	}{
		"no boot": {func(l *lab, base types.ManagedObjectReference) { l.SetBootable(base, false) }, "its customization to start: tools are not running"},
		"failure": {func(l *lab, base types.ManagedObjectReference) { l.SetTools(base, simulator.ToolsFailing) }, "perl was not found"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, cli := newCLI(t)
			file := []string{"-f", cli.File(webWith(withFixedIP))}
			cli.Apply(file...)
			old, marker := l.vm("web"), l.extraConfig("web")["invctl.marker"]
			c.spoil(l, l.find("VirtualMachine", "base"))
			cli.Refuses(c.said, args(replaceWeb, file, []string{"--timeout", "10s"})...)
			l.equal([]any{l.vm("web").Self, l.extraConfig("web")["invctl.marker"], l.usersOf(fixedIP), len(l.allVMs())}, []any{old.Self, marker, []string{"web"}, 2})
			l.equal(l.DiskExists(fileOf(disksOf(old)[1])), true)
			l.equal(len(cli.Empty(args(file, prune)...).Orphans), 0)
		})
	}
}

func TestAReplacedVMGoesOnlyOnceItsSuccessorIsUp(t *testing.T) {
	t.Parallel()
	l, cli := newSlowCLI(t)
	l.apply(inventory("lab", vmDoc("web", "template: base, powerState: running", "waitFor: address")))
	old := l.vm("web").Self
	l.Intercept(func(call tap.Call) tap.Fault {
		if len(l.vmsWhere(isUp)) == 0 {
			t.Errorf("at %s, neither is up", call.Method)
		}
		return tap.None
	})
	cli.Must(args(replaceWeb, []string{"-f", cli.File(runningVM("template: base"))})...)
	l.equal([]any{l.vm("web").Self == old, l.vmsWhere(isUp), len(l.allVMs())}, []any{false, []string{"web"}, 2})
}

func TestKeepReplaced(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string]string{"fixed address": withFixedIP, "DHCP": "cpus: 2"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, cli := newCLI(t)
			file := []string{"-f", cli.File(webWith(fields))}
			cli.Apply(file...)
			old := l.vm("web")
			cli.Must(args(replaceWeb, file, []string{"--keep-replaced"})...)
			kept := properties[mo.VirtualMachine](l, old.Self)
			l.equal([]any{kept.Runtime.PowerState, l.DiskExists(fileOf(disksOf(old)[1])), l.vmsWhere(isUp), l.vm("web").Self == old.Self},
				[]any{types.VirtualMachinePowerStatePoweredOff, true, []string{"web"}, false})
			l.equal(len(cli.Empty(file...).Orphans), 1)
			cli.Apply(args(file, prune)...)
			l.equal([]any{l.DiskExists(fileOf(disksOf(old)[1])), l.vmsWhere(isUp)}, []any{false, []string{"web"}})
		})
	}
}
