package vsphere_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
	"gopkg.in/yaml.v3"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
)

const customized = "template: base, customization: {linux: {domain: example.com}}"

// status is what get -o json prints of a guest.
type status struct {
	Addresses, MACs       []string
	Hostname, UUID, Guest string
}

func statuses(cli *clitest.CLI) map[string]*status {
	var items []struct {
		Name   string
		Status *status
	}
	if err := json.Unmarshal([]byte(cli.Must("get", "vm", "--backend", "vsphere", "-o", "json")), &items); err != nil {
		panic(err)
	}
	byName := map[string]*status{}
	for _, item := range items {
		byName[item.Name] = item.Status
	}
	return byName
}

func TestEachFormOfWaitFor(t *testing.T) {
	t.Parallel()
	for form, ready := range map[string]func(*mo.VirtualMachine) bool{
		"guest": toolsRun, "address": isUp, "{address: 198.18.0.0/15}": isUp, "{port: 22}": isUp,
	} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			l, cli := newSlowCLI(t)
			web := func(name string) []string {
				return []string{"-f", cli.File(vmDoc(name, "template: base, powerState: running", "waitFor: "+form))}
			}
			cli.Must(args(apply, web("web"))...)
			l.equal(l.vmsWhere(ready), []string{"web"})

			l.SetBootable(l.find("VirtualMachine", "base"), false)
			cli.Refuses("tools are not running, no address. Check that it boots", args(apply, web("dead"), []string{"--timeout", "10s"})...)
		})
	}
}

func TestAnAddressElsewhereEndsNoWait(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	file := cli.File(vmDoc("web", "template: base, powerState: running", "waitFor: {address: 192.0.2.0/24}"))
	said := cli.Refuses("an address in 192.0.2.0/24", args(apply, []string{"-f", file, "--timeout", "10s"})...)
	l.equal(strings.Contains(said, "tools are running, at "+l.vm("web").Guest.IpAddress+"."), true)
}

// A vCenter before 7.0 Update 2 has only events to tell of a customization.
func TestACloneIsReadyOnceItIsCustomized(t *testing.T) {
	t.Parallel()
	for version, reason := range map[string]string{"8.0.3.0": "perl was not found", "7.0.1.0": "An error occurred while customizing VM bad"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			l := newLabWith(t, simulator.Options{APIVersion: version, BootTime: 150 * time.Millisecond})
			cli := clitest.New(t, l.env)
			clone := func(name, state string, lines ...string) []string {
				return args(apply, []string{"-f", cli.File(inventory(name, vmDoc(name, customized+", powerState: "+state, lines...)))})
			}
			hasItsName := func(vm *mo.VirtualMachine) bool { return vm.Guest.HostName == vm.Name }
			cli.Must(clone("good", "running")...)
			l.equal(l.vmsWhere(hasItsName), []string{"good"})

			cli.Must(clone("later", "stopped", "waitFor: guest")...)
			l.equal(l.vm("later").Config.Tools.PendingCustomization != "", true)
			cli.Must(clone("later", "running", "waitFor: guest")...)
			l.equal(l.vmsWhere(hasItsName), []string{"good", "later"})

			l.SetTools(l.find("VirtualMachine", "base"), simulator.ToolsFailing)
			for range 2 { // the second run does not take it for finished
				cli.Refuses("customization has failed: "+reason, clone("bad", "running")...)
			}

			l.SetTools(l.find("VirtualMachine", "base"), simulator.ToolsHung)
			for range 2 {
				cli.Refuses("its customization to end: tools are running, no address", args(clone("hung", "running"), []string{"--timeout", "10s"})...)
			}
		})
	}
}

func TestEventsDecideWhereTheStatusStaysIdle(t *testing.T) {
	t.Parallel()
	l := newLabWith(t, simulator.Options{BootTime: 150 * time.Millisecond})
	for _, word := range []string{"PENDING", "RUNNING", "SUCCEEDED", "FAILED"} {
		l.Rewrite("TOOLSDEPLOYPKG_"+word, "TOOLSDEPLOYPKG_IDLE")
	}
	l.apply(runningVM(customized))
	l.equal(l.vmsWhere(isUp), []string{"web"})
	l.SetTools(l.find("VirtualMachine", "base"), simulator.ToolsFailing)
	l.fails(vmDoc("bad", customized+", powerState: running"), engine.Options{}, "An error occurred while customizing VM bad")
}

func TestACustomizationOfAnEarlierBootFailsNoRestart(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"8.0.3.0", "7.0.1.0"} {
		l := newLabWith(t, simulator.Options{APIVersion: version})
		l.SetTools(l.find("VirtualMachine", "base"), simulator.ToolsFailing)
		l.fails(vmDoc("web", customized+", powerState: running"), engine.Options{}, "customization has failed")
		_, writes := l.apply(vmDoc("web", "cpus: 1"))
		l.equal(powerCalls(writes), restart)
	}
}

func TestCustomizingATemplateWithoutToolsIsWarnedOf(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.equal(l.warnings(runningVM(customized), "no VMware Tools"), nil)
	l.SetTools(l.find("VirtualMachine", "base"), simulator.ToolsMissing)
	l.equal(len(l.warnings(runningVM(customized), "no VMware Tools in VirtualMachine/base")), 1)
	l.equal(l.warnings(runningVM("template: base"), "no VMware Tools"), nil)
	l.fails(runningVM(customized), engine.Options{}, "UncustomizableGuest")
}

func TestGetShowsGuests(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	l.apply(vmDoc("web", `template: base, powerState: running, nics: [{slot: 1, network: DC0_DVPG0}],
  customization: {linux: {domain: example.com}, nics: [{slot: 0, address: "2001:db8::10/64"}, {slot: 0, address: 192.0.2.10/24}, {slot: 1, address: 203.0.113.5/24}]}`) +
		vmDoc("${each}", "template: base, powerState: running", "forEach: [halted, bare, hung, cut-off]"))
	arrange := func(name string, change func(*mo.VirtualMachine)) {
		simulator.Arrange(l.Server, l.find("VirtualMachine", name), change)
	}
	arrange("web", func(vm *mo.VirtualMachine) {
		first := vm.Guest.Net[0].IpConfig
		first.IpAddress = append(first.IpAddress, types.NetIpConfigInfoIpAddress{IpAddress: "192.0.2.99", State: "duplicate"})
		vm.Guest.Net = append(vm.Guest.Net,
			types.GuestNicInfo{DeviceConfigId: -1, Connected: true, IpAddress: []string{"10.42.0.1", "not an address"}},
			types.GuestNicInfo{DeviceConfigId: -1, IpAddress: []string{"10.43.0.1"}})
		slices.Reverse(vm.Guest.Net)
	})
	l.await(l.handle("halted").PowerOff(t.Context()))
	l.SetTools(l.find("VirtualMachine", "bare"), simulator.ToolsMissing)
	arrange("hung", func(vm *mo.VirtualMachine) { vm.Guest.ToolsRunningStatus = "guestToolsNotRunning" })
	arrange("cut-off", func(vm *mo.VirtualMachine) {
		vm.Runtime.ConnectionState = types.VirtualMachineConnectionStateDisconnected
	})

	want := map[string]*status{"base": nil}
	for name, guest := range map[string]string{"web": "up", "halted": "down", "hung": "down", "bare": "unknown", "cut-off": "unknown"} {
		vm := l.vm(name)
		want[name] = &status{Guest: guest, UUID: vm.Config.Uuid}
		for _, nic := range nicsOf(vm) {
			want[name].MACs = append(want[name].MACs, nic.MacAddress)
		}
	}
	want["web"].Hostname, want["web"].Addresses = "web", []string{"192.0.2.10", "2001:db8::10", "203.0.113.5", "10.42.0.1"}
	l.equal(statuses(cli), want)

	wide := cli.Must("get", "vm/web", "--backend", "vsphere", "-o", "wide")
	l.equal([]bool{strings.Contains(wide, "ADDRESS"), strings.Contains(wide, " 192.0.2.10 ")}, []bool{true, true})
}

func TestTheAnsibleExample(t *testing.T) {
	t.Parallel()
	l, cli := newSlowCLI(t)
	const example = "../../examples/vsphere/ansible.yaml"
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "CloneVM_Task" && call.Detail != "blog-db" && !slices.Contains(l.vmsWhere(isUp), "blog-db") {
			t.Errorf("%s is made before the database is up", call.Detail)
		}
		return tap.None
	})
	cli.Must("apply", "--yes", "-f", example)
	type hosts = map[string]map[string]string
	var got struct {
		All struct {
			Hosts    hosts
			Children map[string]struct{ Hosts hosts }
		}
	}
	l.check(yaml.Unmarshal([]byte(cli.Must("get", "-f", example, "-o", "ansible")), &got))
	l.equal(got.All.Hosts, hosts{
		"blog-db":    {"ansible_host": "198.51.100.10"},
		"blog-web-1": {"ansible_host": l.vm("blog-web-1").Guest.IpAddress},
		"blog-web-2": {"ansible_host": l.vm("blog-web-2").Guest.IpAddress},
	})
	l.equal(got.All.Children, map[string]struct{ Hosts hosts }{
		"role_db":  {hosts{"blog-db": {}}},
		"role_web": {hosts{"blog-web-1": {}, "blog-web-2": {}}},
		"app_blog": {hosts{"blog-db": {}, "blog-web-1": {}, "blog-web-2": {}}},
	})
}

func (l *lab) guestReader() backends.GuestReader {
	conn := must(backend.Connect(l.t.Context(), backends.Site{Getenv: l.getenv, Log: func(backends.Request) {}}))
	return conn.(backends.GuestReader)
}

func TestGuestsAreReadTogether(t *testing.T) {
	t.Parallel()
	for version, want := range map[string][]string{"8.0.3.0": {"RetrievePropertiesEx"}, "7.0.1.0": {"RetrievePropertiesEx", "QueryEvents"}} {
		l := newLabWith(t, simulator.Options{APIVersion: version})
		l.check(l.Seed(1, 99))
		reader, ids := l.guestReader(), []string{"vm-that-is-gone"}
		for i := range 99 {
			ids = append(ids, l.find("VirtualMachine", fmt.Sprintf("vm-%05d", i)).Value)
		}
		for _, count := range []int{1, 99} {
			l.Reset()
			l.equal(len(must(reader.Guests(t.Context(), "VirtualMachine", ids[:1+count]))), count)
			l.equal(methods(l.Calls()), want)
		}
	}
}

func TestAGuestThatCannotBeRead(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.check(l.Seed(1, 2))
	lost, other := l.find("VirtualMachine", "vm-00000"), l.find("VirtualMachine", "vm-00001")
	reader, ids := l.guestReader(), []string{lost.Value, other.Value}
	l.DropConfig(lost, types.VirtualMachineConnectionStateInaccessible)
	l.BreakProperty(lost, "guest.net")
	read := must(reader.Guests(t.Context(), "VirtualMachine", ids))
	l.equal([]any{read[lost.Value], read[other.Value].State}, []any{backends.GuestStatus{State: backends.GuestUnknown}, backends.GuestUp})

	l.DenyProperty(other.Value, "guest.customizationInfo")
	_, err := reader.Guests(t.Context(), "VirtualMachine", ids)
	wantError(t, err, "guest.customizationInfo")
}

func TestWaitingChangesNoPlansRequests(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(twenty("1GiB"))
	l.plan(twenty("2GiB", "waitFor: address"))
	const read = "RetrievePropertiesEx"
	l.equal(methods(l.Calls()), []string{"RetrieveServiceContent", "Login", "CreateContainerView", read, read, "DestroyView", "Logout"})
}
