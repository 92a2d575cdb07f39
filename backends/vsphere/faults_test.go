package vsphere_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
)

// passingFaults are those after which a run must still succeed.
var passingFaults = []tap.Fault{tap.Busy, tap.BusyAfter, tap.BadGateway, tap.BadGatewayAfter}

// Case 68. No document states what the write disturbs. Each round makes the change again, with a fault at a later write.
func TestAWriteBringsBackWhatItDisturbs(t *testing.T) {
	t.Parallel()
	web := func(fields string) string { return inventory("lab", vmDoc("web", fields)) }
	hosts, clusters := []string{"DC0_C0_H0", "DC0_C0_H1"}, []string{"DC0_C0", "compute"}
	for name, test := range map[string]struct {
		start  string
		change func(round int) string
		// verify gets the round whose change the server should have, or 0 if it may have either.
		verify func(l *lab, round int)
	}{
		"a restart with a move": {
			web("powerState: running, host: " + hosts[0]),
			func(round int) string { return web(fmt.Sprint("cpus: ", round+1, ", host: ", hosts[round%2])) },
			func(l *lab, round int) {
				vm := l.vm("web")
				l.equal(l.runs("web"), true)
				if round > 0 {
					l.equal([]any{int(vm.Config.Hardware.NumCPU), *vm.Runtime.Host}, []any{round + 1, l.find("HostSystem", hosts[round%2])})
				}
			},
		},
		"a template": {
			web("isTemplate: true"),
			func(round int) string { return web(fmt.Sprint("cpus: ", round+1)) },
			func(l *lab, round int) {
				config := l.vm("web").Config
				l.equal([]bool{config.Template, round == 0 || int(config.Hardware.NumCPU) == round+1}, []bool{true, true})
			},
		},
		"a host's move": {
			doc("Cluster", "compute", "datacenter: DC0") + hostDoc("esx", "cluster: "+clusters[0]),
			func(round int) string { return hostDoc("esx", "cluster: "+clusters[round%2]) },
			func(l *lab, round int) {
				host := properties[mo.HostSystem](l, l.find("HostSystem", "esx"))
				l.equal([]bool{host.Runtime.InMaintenanceMode, round == 0 || *host.Parent == l.find("ClusterComputeResource", clusters[round%2])}, []bool{false, true})
			},
		},
	} {
		for _, fault := range append(passingFaults, tap.Refuse) {
			t.Run(name+"/"+fault.String(), func(t *testing.T) {
				t.Parallel()
				l := newLab(t)
				l.apply(test.start)
				for round := 1; ; round++ {
					hit := l.disturb(round, fault)
					_, err := l.run(t.Context(), test.change(round), engine.Options{}, true)
					method := hit()
					if method == "" {
						l.equal(round > 3, true)
						return
					}
					t.Logf("write %d, %s: %v", round, method, err)
					l.equal(err != nil, fault == tap.Refuse)
					if err == nil {
						test.verify(l, round)
						l.equal(len(methods(l.Writes(), "PowerOnVM_Task")) <= 2, true)
						l.equal(operations(l.plan(test.change(round))), nil)
						continue
					}
					if strings.Contains(err.Error(), "is now a plain VM") || strings.Contains(err.Error(), "still in maintenance mode") {
						l.apply(test.start) // the way back was itself refused, and the error says so
						l.apply(hostDoc("esx", "maintenance: false"))
					}
					test.verify(l, 0)
					l.apply(test.change(round))
					test.verify(l, round)
				}
			})
		}
	}
}

// Case 68.
func TestAVMThatStaysDownIsNamed(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(runningVM("cpus: 1"))
	l.refuseAll("PowerOnVM_Task")
	l.fails(runningVM("cpus: 2"), engine.Options{}, "VirtualMachine/web", "PowerOnVM_Task was refused", "stopped")
	l.Intercept(nil)
	l.apply(runningVM("cpus: 2"))
	l.equal(l.runs("web"), true)
}

// Case 68.
func TestConcurrentAccessCostsNoSecondRestart(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(runningVM("cpus: 1"))
	var edits atomic.Int64
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "ReconfigVM_Task" && !l.runs("web") && edits.Add(1) <= 2 {
			l.await(l.handle("web").Reconfigure(t.Context(), types.VirtualMachineConfigSpec{Annotation: fmt.Sprint("backup ", edits.Load())}))
		}
		return tap.None
	})
	_, writes := l.apply(runningVM("cpus: 2"))
	l.equal([]any{powerCalls(writes), edits.Load(), l.vm("web").Config.Annotation}, []any{restart, int64(3), "backup 2"})
}

// Case 69.
func TestAnInterruptedCreateEndsRunningOrFails(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"cpus: 2", "template: base"} {
		l := newLab(t)
		l.refuseAll("PowerOnVM_Task")
		for range 2 {
			l.fails(runningVM(source), engine.Options{}, "PowerOnVM_Task was refused")
		}
		l.Intercept(nil)
		l.apply(runningVM(source))
		l.equal(l.runs("web"), true)
	}
}

// Case 70.
func TestARefusalCarriesTheHostsReason(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(runningVM(`disks: [{slot: "scsi0:0", size: 1GiB}]`))
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "ReconfigVM_Task" { // the disk gets a parent, which the version does not show
			simulator.Arrange(l.Server, l.find("VirtualMachine", "web"), func(vm *mo.VirtualMachine) {
				backing := disksOf(*vm)[0].Backing.(*types.VirtualDiskFlatVer2BackingInfo)
				backing.Parent = new(*backing)
			})
		}
		return tap.None
	})
	l.fails(runningVM(`disks: [{slot: "scsi0:0", size: 2GiB}]`), engine.Options{},
		"Invalid operation for device '0'. Disks with parents cannot be expanded (InvalidDeviceOperation)")
}

// Case 70.
func TestAFailedCustomizationFailsTheCreate(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.SetTools(l.find("VirtualMachine", "base"), simulator.ToolsFailing)
	text := runningVM("template: base, customization: {linux: {domain: example.com}}")
	l.fails(text, engine.Options{}, "customization has failed: perl was not found")
	l.refuses(text, "perl was not found")
}

// Case 71. vCenter refuses a second object of one name, so a create that was sent again would fail the run.
func TestACreateThatWasCarriedOutIsNotSentAgain(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	for method, text := range map[string]string{
		"CreateVM_Task":                   vmDoc("blank", ""),
		"CloneVM_Task":                    vmDoc("clone", "template: base"),
		"CreateFolder":                    doc("Folder", "apps", "datacenter: DC0, type: vm"),
		"CreateNasDatastore":              doc("Datastore", "filer", "datacenter: DC0, nfs: {server: nfs, path: /a}, hosts: [DC0_C0_H0]"),
		"AddDVPortgroup_Task":             doc("PortGroup", "lan", "switch: DVS0"),
		"ReconfigureComputeResource_Task": doc("VMGroup", "group", "cluster: DC0_C0"),
		"category.create":                 doc("TagCategory", "env", ""),
	} {
		hit := l.disturb(1, tap.BusyAfter)
		_, writes := l.apply(inventory("lab", text))
		l.equal([]any{hit(), methods(writes, method)}, []any{method, []string{method}})
	}
}

// Case 72.
func TestEveryRequestHasADeadline(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"RetrieveServiceContent", "Login", "RetrievePropertiesEx", "session.create", "category.list", "session.delete", "Logout"} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.Intercept(func(call tap.Call) tap.Fault {
				if call.Method == method {
					return tap.Hang
				}
				return tap.None
			})
			conn, err := backend.Connect(t.Context(), backends.Site{Getenv: l.getenv, Log: func(backends.Request) {}, RequestTimeout: time.Second})
			if err == nil {
				_, err = conn.Read(t.Context(), []backends.Selection{{Kind: "TagCategory"}})
				err = errors.Join(err, conn.Close(t.Context()))
			}
			wantError(t, err, "no answer within 1s", "--request-timeout")
			l.equal(errors.Is(err, backends.ErrNoAnswer), true)
		})
	}
}

// Case 68.
func TestAVMThatFailsToBecomeATemplateIsSaidToBeStopped(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(runningVM(""))
	l.refuseAll("MarkAsTemplate")
	l.fails(inventory("lab", vmDoc("web", "isTemplate: true")), engine.Options{}, "VirtualMachine/web", "stays stopped")
}

// Case 68. The template is a plain VM for the change, and only its marker remembers.
func TestATemplateThatCouldNotBeMarkedAgainIsMarkedByTheNextRun(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(inventory("lab", vmDoc("web", "isTemplate: true")))
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "MarkAsTemplate" && l.vm("web").Config.Hardware.NumCPU == 2 {
			return tap.Refuse
		}
		return tap.None
	})
	text := inventory("lab", vmDoc("web", "cpus: 2"))
	l.fails(text, engine.Options{}, "is now a plain VM")
	l.Intercept(nil)
	l.apply(text)
	l.equal(l.vm("web").Config.Template, true)
}

// The host's move is a link, and only its marker remembers that it was not in maintenance mode.
func TestAHostThatIsLeftInMaintenanceIsBroughtOutByTheNextRun(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	in := func(cluster string) string {
		return inventory("lab", doc("Cluster", "compute", "datacenter: DC0")+hostDoc("esx", "cluster: "+cluster))
	}
	l.apply(in("DC0_C0"))
	l.refuseAll("ExitMaintenanceMode_Task")
	l.fails(in("compute"), engine.Options{}, "still in maintenance mode")
	l.Intercept(nil)
	l.apply(in("compute"))
	host := properties[mo.HostSystem](l, l.find("HostSystem", "esx"))
	l.equal([]any{host.Runtime.InMaintenanceMode, *host.Parent}, []any{false, l.find("ClusterComputeResource", "compute")})
	l.equal(operations(l.plan(in("compute"))), nil)
}
