package vsphere_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

var restart = []string{"ShutdownGuest", "PowerOnVM_Task"}

// surroundings is somewhere else for a VM to go.
var surroundings = doc("Folder", "apps", "datacenter: DC0, type: vm") +
	doc("ResourcePool", "gold", "datacenter: DC0, cluster: DC0_C0") +
	doc("Cluster", "other", "datacenter: DC0") +
	doc("Host", "esx", "cluster: other, password: {env: SECRET}, thumbprint: "+thumbprint) +
	doc("Datastore", "filer", "datacenter: DC0, nfs: {server: nfs, path: /a}, hosts: [DC0_C0_H0, DC0_C0_H1, DC0_C0_H2, esx]") +
	doc("TagCategory", "env", "") + doc("Tag", "prod", "category: env") +
	doc("VMGroup", "group", "cluster: DC0_C0")

const thumbprint = "4C:3D:58:C2:80:EA:08:A0:67:53:79:A8:D5:3B:7C:77:6A:8A:40:EE"

func TestPowerOperationsAreThoseAnnounced(t *testing.T) {
	t.Parallel()
	tests := []struct {
		from, change string
		ownership    string
		power        []string
	}{
		{change: "name: renamed"},
		{change: "folder: apps"},
		{change: "resourcePool: gold"},
		{from: "host: DC0_C0_H0", change: "host: DC0_C0_H1"},
		{from: "datastore: filer", change: "cluster: other"},
		{change: "datastore: filer"},
		{change: "note: hello"},
		{change: "storagePolicy: Mirrored, cpuAllocation: {limit: 500}, memoryAllocation: {shares: high}, bootDelay: 5000, timeSync: true"},
		{from: "firmware: efi", change: "secureBoot: true", power: restart},
		{from: "firmware: efi, hardwareVersion: 19", change: "tpm: true", power: restart},
		{change: "hardwareVersion: 21", power: restart},
		{change: "controllers: [{slot: scsi1}]"},
		{change: "controllers: [{slot: scsi0, type: lsiLogic}]", power: restart},
		{change: `disks: [{slot: "scsi0:0", mode: independentPersistent}]`, power: restart},
		{change: "datastoreCluster: fast"},
		{from: fromOVA("disks: []"), change: "vAppProperties: {hostname: a}", power: restart},
		{from: "note: hello", change: "note: null"},
		{change: "extraConfig: {guestinfo.a: b}"},
		{change: "customAttributes: {owner: me}"},
		{change: `permissions: [{principal: 'EXAMPLE\ann', role: ReadOnly}]`},
		{change: "tags: [prod]"},
		{change: "groups: [group]"},
		{change: "guestId: ubuntu64Guest", power: restart},
		{change: "firmware: efi", power: restart},
		{change: "cpus: 4", power: restart},
		{from: "cpuHotAdd: true", change: "cpus: 4"},
		{from: "cpuHotAdd: true", change: "cpus: 1", power: restart},
		{change: "coresPerSocket: 2", power: restart},
		{change: "memory: 8GiB", power: restart},
		{from: "memoryHotAdd: true", change: "memory: 8GiB"},
		{from: "memoryHotAdd: true", change: "memory: 2GiB", power: restart},
		{change: "cpuHotAdd: true", power: restart},
		{change: "memoryHotAdd: true", power: restart},
		{from: "nestedVirtualization: false", change: "nestedVirtualization: true", power: restart},
		{change: "cpus: 4, cpuHotAdd: true, memory: 2GiB, firmware: efi, note: all, folder: apps, resourcePool: gold", power: restart},
		{change: `disks: [{slot: "scsi0:0", size: 2GiB}, {slot: "scsi1:0", size: 1GiB}, {slot: "nvme0:0", size: 1GiB}, {slot: "sata0:1", size: 1GiB}]`},
		{change: `disks: [{slot: "scsi0:0", datastore: filer}]`},
		{change: `disks: [{slot: "ide0:0", size: 1GiB}]`, power: restart},
		{change: "disks: []", ownership: "disks: exclusive"},
		{change: "nics: [{slot: 0, network: DC0_DVPG0, connected: false}, {slot: 3, network: VM Network, adapter: e1000e}]"},
		{change: `nics: [{slot: 0, mac: "00:50:56:00:00:01"}]`, power: restart},
		{change: "nics: []", ownership: "nics: exclusive"},
		{change: `cdroms: [{slot: "sata0:0"}]`, power: restart},
		{from: `cdroms: [{slot: "ide1:0"}]`, change: `cdroms: [{slot: "ide1:0", iso: "[LocalDS_0] a.iso"}]`},
		{from: `cdroms: [{slot: "ide1:0"}]`, change: "cdroms: []", ownership: "cdroms: exclusive", power: restart},
		{change: "isTemplate: true", power: []string{"ShutdownGuest"}},
		{change: "powerState: stopped, cpus: 4", power: []string{"ShutdownGuest"}},
		{change: "powerState: suspended", power: []string{"SuspendVM_Task"}},
	}
	l := newLab(t)
	l.apply(inventory("surroundings", surroundings))
	l.addDatastoreClusters()
	var changed []string
	for i, test := range tests {
		changed = append(changed, " "+test.change)
		t.Run(test.change, func(t *testing.T) {
			l.t, l.consent = t, everything
			name := fmt.Sprint("vm", i)
			start := fmt.Sprintf(`<<: {%s, cpus: 2, memory: 4GiB, powerState: running, disks: [{slot: "scsi0:0", size: 1GiB}], nics: [{slot: 0, network: VM Network}]}, %s`, placed, test.from)
			l.apply(inventory(name, doc("VirtualMachine", name, start)))
			next := inventory(name, doc("VirtualMachine", name, "<<: {name: "+name+", datacenter: DC0}, "+test.change, "ownership: {"+test.ownership+"}"))

			l.consent.Restart = nil
			l.equal(l.plan(next).Missing(l.consent).Restart != nil, test.power != nil)
			if test.power != nil {
				l.fails(next, engine.Options{}, "--allow-restart")
				l.wantWrites()
				l.consent = everything
			}
			plan, writes := l.apply(next)
			l.equal(len(plan.Operations), 1)
			l.equal(powerCalls(writes), test.power)
			reconfigurations := 1
			if slices.Equal(test.power, restart) {
				reconfigurations += 2 // the marker says meanwhile that the VM should run
			}
			l.equal(len(methods(writes, "ReconfigVM_Task")) <= reconfigurations && len(methods(writes, "RelocateVM_Task")) <= 1, true)
		})
	}
	for _, field := range backend.Schema().Kind("VirtualMachine").Fields {
		// A rule needs a second VM, and is written as a group is.
		if !field.Has(spec.CreateOnly|spec.Immutable|spec.ReadOnly) && field.Name != "rules" && !strings.Contains(strings.Join(changed, ""), " "+field.Name+":") {
			t.Errorf("no case changes %s", field.Name)
		}
	}
}

func runningVM(fields string) string {
	return inventory("lab", vmDoc("web", "powerState: running, "+fields, "ownership: {powerState: initial}"))
}

func TestGuestShutdownNeverBecomesPowerOff(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		tools simulator.Tools
		want  string
		power []string
	}{
		{simulator.ToolsMissing, "start VMware Tools", nil}, // the plan refuses
		{simulator.ToolsHung, "was not powered off", []string{"ShutdownGuest"}},
	} {
		l := newLab(t)
		l.apply(runningVM("cpus: 1"))
		l.SetTools(l.find("VirtualMachine", "web"), test.tools)
		ctx, timeIsUp := context.WithCancel(t.Context())
		l.Intercept(func(call tap.Call) tap.Fault {
			if !call.Write && len(powerCalls(l.Writes())) > 0 {
				timeIsUp()
			}
			return tap.None
		})
		_, err := l.run(ctx, runningVM("cpus: 2"), engine.Options{}, true)
		timeIsUp()
		wantError(t, err, test.want)
		l.equal(powerCalls(l.Writes()), test.power)

		_, writes := l.apply(strings.Replace(runningVM("cpus: 2"), "---", "spec: {sites: {lab: {backend: vsphere, stop: powerOff}}}\n---", 1))
		l.equal(powerCalls(writes), []string{"PowerOffVM_Task", "PowerOnVM_Task"})
	}
}

func TestConcurrentChangeIsNotOverwritten(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(runningVM("note: first"))
	var spent atomic.Bool
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "ReconfigVM_Task" && !spent.Swap(true) {
			l.await(l.handle("web").Reconfigure(t.Context(), types.VirtualMachineConfigSpec{ExtraConfig: []types.BaseOptionValue{&types.OptionValue{Key: "a", Value: "b"}}}))
		}
		return tap.None
	})
	_, writes := l.apply(runningVM("note: second"))
	l.equal(methods(writes), []string{"ReconfigVM_Task", "ReconfigVM_Task"}) // the first has a stale version
}

func TestSettingThatIsNotEchoedCausesNoRestart(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(runningVM("cpus: 1"))
	l.equal(l.vm("web").Config.NestedHVEnabled == nil, true)
	for range 2 {
		_, writes := l.apply(runningVM("nestedVirtualization: true"))
		l.equal(methods(writes), nil)
	}
	l.equal(strings.Contains(l.export(), "nestedVirtualization"), false)
}

func TestChangesThatAreRefusedInThePlan(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(runningVM(`disks: [{slot: "scsi0:0", size: 2GiB}, {slot: "ide0:0", size: 1GiB}], nics: [{slot: 0, network: VM Network}]`))
	for fields, want := range map[string]string{
		`disks: [{slot: "scsi0:0", size: 1GiB}]`:              "cannot shrink",
		`disks: [{slot: "scsi0:1"}]`:                          "needs a size",
		`disks: [{slot: "scsi0:7", size: 1GiB}]`:              "controller's own slot",
		`disks: [{slot: "scsi4:0", size: 1GiB}]`:              "there is no slot",
		`disks: [{slot: "sda", size: 1GiB}]`:                  "is not a slot",
		"nics: [{slot: 0, adapter: e1000}]":                   "--replace",
		"nics: [{slot: 1}]":                                   "needs a network",
		"nics: [{slot: 0, mac: nonsense}]":                    "not a MAC address",
		`name: ""`:                                            "refuses an empty name",
		"memory: 1025KiB":                                     "multiple of 1MiB",
		"extraConfig: {invctl.marker: x}":                     "keeps its marker",
		"isTemplate: true":                                    "a template cannot be running",
		"customization: {linux: {domain: a}}":                 "only a clone",
		"template: base, customization: {gateway: 192.0.2.1}": "either linux or windows",
		"template: base, customization: {linux: {domain: a}, gateway: 192.0.2.1}": "not in the network",
		"template: base, customization: {windows: {domain: a}}":                   "domainPassword",
	} {
		l.fails(runningVM(fields), engine.Options{}, want)
		l.wantWrites()
	}
	l.fails(inventory("lab", vmDoc("web", "", `absent: {disks: [{slot: "ide0:0"}]}`)), engine.Options{}, "only from a stopped VM")
}

func TestDeletingListsEveryDiskAndSparesASharedOne(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	ctx := t.Context()
	disk := `disks: [{slot: "scsi0:0", size: 1GiB}]`
	l.apply(inventory("other", vmDoc("keeper", disk)))
	text := inventory("lab", vmDoc("web", disk))
	l.apply(text)

	shared := fileOf(disksOf(l.vm("keeper"))[0])
	for _, file := range []string{"", shared} {
		devices := must(l.handle("web").Device(ctx))
		added := devices.CreateDisk(must(devices.FindDiskController("scsi")), l.find("Datastore", "LocalDS_0"), file)
		if file == "" {
			added.CapacityInKB = 1024
		}
		l.check(l.handle("web").AddDevice(ctx, added))
	}
	disks := disksOf(l.vm("web"))
	losses := l.plan(text, deleting).Operations[0].Losses
	l.equal(len(losses), 3)
	for i, disk := range disks {
		l.equal(strings.HasSuffix(losses[i], fileOf(disk)), true)
	}

	l.consent = engine.Consent{DataLoss: []string{"VirtualMachine/keeper"}}
	l.fails(text, deleting, "--allow-data-loss")
	l.wantWrites()
	l.consent = engine.Consent{DataLoss: []string{"VirtualMachine/web"}}
	l.apply(text, deleting)
	for _, disk := range disks {
		l.equal(l.DiskExists(fileOf(disk)), fileOf(disk) == shared)
	}
}

func TestDisksKeepTheirIdentity(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	with := func(fields string) string {
		return inventory("lab", surroundings, doc("VirtualMachine", "web", "cluster: DC0_C0, "+fields, "ownership: {disks: exclusive}"))
	}
	l.apply(with(`datastore: LocalDS_0, disks: [{slot: "scsi0:0", size: 1GiB}, {slot: "scsi0:1", size: 1GiB}]`))
	before := disksOf(l.vm("web"))
	l.apply(with(`datastore: filer, disks: [{slot: "scsi0:1", size: 3GiB}, {slot: "scsi0:2", size: 1GiB, datastore: LocalDS_0}]`))
	after := disksOf(l.vm("web"))
	l.equal([]any{len(after), fileOf(after[0]), after[0].CapacityInBytes}, []any{2, fileOf(before[1]), int64(3 << 30)})
	l.equal(l.DiskExists(fileOf(before[0])), false)
	l.equal(strings.HasPrefix(l.vm("web").Config.Files.VmPathName, "[filer]"), true)
}

func TestCloneIsCompleteBeforeItStarts(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	_, writes := l.apply(inventory("lab", doc("VirtualMachine", "win", `
  cluster: DC0_C0, template: base, cpus: 4, firmware: efi, powerState: running,
  disks: [{slot: "scsi0:0", size: 5GiB, provisioning: thick}],
  nics: [{slot: 0, network: DC0_DVPG0}, {slot: 2, network: VM Network}],
  cloudInit: {userData: {env: SECRET}},
  customization: {
    windows: {adminPassword: {env: SECRET}, domain: corp.example.com, domainUser: joiner, domainPassword: {env: SECRET}},
    nics: [{slot: 2, address: 192.0.2.5/25}, {slot: 2, address: "2001:db8::5/64"}], gateway: 192.0.2.1, dnsServers: [192.0.2.53]}`)))
	l.equal(methods(writes), []string{"CloneVM_Task", "ReconfigVM_Task", "PowerOnVM_Task", "ReconfigVM_Task"})

	vm := l.vm("win")
	custom := l.Customization(vm.Self)
	join := custom.Identity.(*types.CustomizationSysprep).Identification
	l.equal([]string{join.JoinDomain, join.DomainAdmin, join.DomainAdminPassword.Value, join.JoinWorkgroup}, []string{"corp.example.com", "joiner", "canary-secret", ""})
	dns := []string{"192.0.2.53"}
	l.equal(custom.NicSettingMap, []types.CustomizationAdapterMapping{
		{Adapter: types.CustomizationIPSettings{Ip: &types.CustomizationDhcpIpGenerator{}, DnsServerList: dns}},
		{Adapter: types.CustomizationIPSettings{
			Ip: &types.CustomizationFixedIp{IpAddress: "192.0.2.5"}, SubnetMask: "255.255.255.128", Gateway: []string{"192.0.2.1"}, DnsServerList: dns,
			IpV6Spec: &types.CustomizationIPSettingsIpV6AddressSpec{
				Ip: []types.BaseCustomizationIpV6Generator{&types.CustomizationFixedIpV6{IpAddress: "2001:db8::5", SubnetMask: 64}}},
		}},
	})
	encoded := base64.StdEncoding.EncodeToString([]byte("canary-secret"))
	l.equal(object.OptionValueList(vm.Config.ExtraConfig).StringMap()["guestinfo.userdata"], encoded)
	l.equal(strings.Contains(l.export(), encoded), false)
	macs := func(name string) string {
		return must(l.handle(name).Device(t.Context())).PrimaryMacAddress()
	}
	l.equal(macs("win") == macs("base"), false)
}

func TestTemplateIsMadeChangedAndCloned(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	golden := func(fields string) string {
		return inventory("images", vmDoc("golden", `isTemplate: true, disks: [{slot: "scsi0:0", size: 1GiB}], `+fields))
	}
	l.apply(golden("cpus: 1"))
	l.apply(golden("cpus: 3"))
	l.equal([]any{l.vm("golden").Config.Template, l.vm("golden").Config.Hardware.NumCPU}, []any{true, int32(3)})

	// Without an Inventory the clone gets no marker, and must not keep its template's.
	l.apply(doc("VirtualMachine", "copy", "cluster: DC0_C0, template: golden"))
	l.equal(slices.ContainsFunc(l.vm("copy").Config.ExtraConfig, func(option types.BaseOptionValue) bool {
		return option.GetOptionValue().Key == "invctl.marker"
	}), false)
}

func TestHostIsChosenWithoutDRS(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(inventory("lab", surroundings))
	l.apply(inventory("vms", doc("VirtualMachine", "web", "cluster: other, datastore: filer")))
	l.equal(*l.vm("web").Runtime.Host, l.find("HostSystem", "esx"))
	l.fails(doc("VirtualMachine", "db", "cluster: other, datastore: LocalDS_0"), engine.Options{}, "out of reach")
	l.fails(doc("VirtualMachine", "db", "cluster: other, host: DC0_C0_H0, datastore: filer"), engine.Options{}, "is not in")
}

func TestAFlagInExtraConfigIsTheSameInAnyCase(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vmDoc("web", "extraConfig: {disk.EnableUUID: TRUE, guestinfo.role: WEB}"))
	l.equal(operations(l.plan(vmDoc("web", "extraConfig: {disk.EnableUUID: true}"))), nil)
	l.equal(len(l.plan(vmDoc("web", "extraConfig: {guestinfo.role: web}")).Operations), 1)
}

// A backup proxy attaches the base of a disk whose VM has gone on to write to a delta.
func TestADiskBeneathAnotherVMsDeltaIsSpared(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(l *lab, text string){
		"the VM": func(l *lab, text string) { l.apply(text, deleting) },
		"the disk": func(l *lab, _ string) {
			l.apply(inventory("lab", vmDoc("proxy", "disks: []", "ownership: {disks: exclusive}")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			disk := `disks: [{slot: "scsi0:0", size: 1GiB}]`
			text := inventory("lab", vmDoc("proxy", disk))
			l.apply(text)
			l.apply(vmDoc("keeper", disk))
			base := disksOf(l.vm("proxy"))[0]
			devices := must(l.handle("keeper").Device(t.Context()))
			delta := devices.CreateDisk(must(devices.FindDiskController("scsi")), l.find("Datastore", "LocalDS_0"), "")
			delta.CapacityInKB = 1024
			delta.Backing.(*types.VirtualDiskFlatVer2BackingInfo).Parent = base.Backing.(*types.VirtualDiskFlatVer2BackingInfo)
			l.check(l.handle("keeper").AddDevice(t.Context(), delta))
			remove(l, text)
			l.equal(l.DiskExists(fileOf(base)), true)
		})
	}
}
