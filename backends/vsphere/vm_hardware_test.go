package vsphere_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/engine"
)

const looseDisk = "[LocalDS_0] donor/donor.vmdk"

// addLooseDisk leaves a disk that no VM has.
func (l *lab) addLooseDisk() {
	donor := vmDoc("donor", `disks: [{slot: "scsi0:0", size: 5GiB, keep: true}]`)
	l.apply(donor)
	l.apply(donor, deleting)
}

func (l *lab) storeCustomization() {
	l.StoreCustomization("office", types.CustomizationSpec{
		Identity:         &types.CustomizationLinuxPrep{HostName: &types.CustomizationVirtualMachineName{}, Domain: "office.example.com"},
		GlobalIPSettings: types.CustomizationGlobalIPSettings{DnsServerList: []string{"192.0.2.53"}},
		NicSettingMap:    []types.CustomizationAdapterMapping{{Adapter: types.CustomizationIPSettings{Ip: &types.CustomizationUnknownIpGenerator{}, Gateway: []string{"192.0.2.1"}}}},
	})
}

func hardwareCases() []conformance.Case {
	const (
		scsi0, scsi1 = "config.hardware.device[key=1000].", "config.hardware.device[key=1001]."
		kept         = "config.extraConfig[key=invctl.keep].value"
	)
	return []conformance.Case{
		{Name: "VM's hardware", Kind: "VirtualMachine", Steps: []string{
			"spec: {" + placed + `, firmware: efi, hardwareVersion: 15, secureBoot: true, tpm: true, bootDelay: 3000, timeSync: true, storagePolicy: Mirrored,
  cpuAllocation: {reservation: 100, limit: 900, shares: high}, memoryAllocation: {reservation: 512MiB, limit: 1GiB, shares: 77}}`,
			`spec: {hardwareVersion: 21, secureBoot: false, tpm: false, bootDelay: 0, timeSync: false, storagePolicy: Striped,
  cpuAllocation: {reservation: 0, limit: null}, memoryAllocation: {reservation: 0B, limit: null, shares: normal}}`,
		}, Facts: facts(
			from(0, "hardwareVersion", "config.version", "vmx-15", "vmx-21"),
			from(0, "secureBoot", "config.bootOptions.efiSecureBootEnabled", "true", "false"),
			from(0, "tpm", "config.hardware.device[_type=VirtualTPM]._type", "VirtualTPM", ""),
			from(0, "bootDelay", "config.bootOptions.bootDelay", "3000", "0"),
			from(0, "timeSync", "config.tools.syncTimeWithHost", "true", "false"),
			from(0, "storagePolicy", "storagePolicy", "Mirrored", "Striped"),
			from(0, "cpuAllocation.reservation", "config.cpuAllocation.reservation", "100", "0"),
			from(0, "cpuAllocation.limit", "config.cpuAllocation.limit", "900", "-1"),
			from(0, "cpuAllocation.shares", "config.cpuAllocation.shares.level", "high"),
			from(0, "memoryAllocation.reservation", "config.memoryAllocation.reservation", "512", "0"),
			from(0, "memoryAllocation.limit", "config.memoryAllocation.limit", "1024", "-1"),
			from(0, "memoryAllocation.shares", "config.memoryAllocation.shares.level", "custom", "normal"),
		)},
		{Name: "VM's controllers and disks", Kind: "VirtualMachine", Steps: []string{
			"spec: {" + placed + `, controllers: [{slot: scsi0, type: lsiLogic, sharing: none}, {slot: scsi1, type: busLogic, sharing: virtual}],
  disks: [{slot: "scsi0:0", size: 1GiB, mode: independentPersistent, keep: true}]}`,
			`spec: {controllers: [{slot: scsi0, type: lsiLogicSAS}, {slot: scsi1, sharing: physical}],
  disks: [{slot: "scsi0:0", size: 2GiB, mode: persistent, keep: false}, {slot: "scsi0:1", file: "` + looseDisk + `", mode: independentNonpersistent}]}`,
			"{spec: {controllers: [{slot: scsi0, type: paravirtual}]}, ownership: {controllers: exclusive}}",
		}, Facts: facts(
			from(0, "controllers.slot", scsi1+"busNumber", "1", "1", ""),
			from(0, "controllers.type", scsi0+"_type", "VirtualLsiLogicController", "VirtualLsiLogicSASController", "ParaVirtualSCSIController"),
			from(0, "controllers.type", scsi1+"_type", "VirtualBusLogicController"),
			from(0, "controllers.sharing", scsi0+"sharedBus", "noSharing"),
			from(0, "controllers.sharing", scsi1+"sharedBus", "virtualSharing", "physicalSharing"),
			from(0, "disks.mode", atSCSI0+"backing.diskMode", "independent_persistent", "persistent"),
			from(1, "disks.mode", atSCSI1+"backing.diskMode", "independent_nonpersistent"),
			from(1, "disks.file", atSCSI1+"backing.fileName", looseDisk, looseDisk),
			from(1, "disks.size", atSCSI0+"capacityInBytes", "2147483648"),
			from(0, "disks.keep", kept, "scsi0:0", "scsi0:1"),
		)},
	}
}

func customizationCases() []conformance.Case {
	const identity, adapter = "customization.identity.", "customization.nicSettingMap.adapter."
	return []conformance.Case{
		{Name: "Windows clone that logs on", Kind: "VirtualMachine", Steps: []string{
			`spec: {cluster: DC0_C0, template: base, customization: {windows: {adminPassword: {env: ADMIN_PASSWORD}, autoLogon: 2, runOnce: [first, second]},
  nics: [{slot: 0, address: 192.0.2.6/24}, {slot: 0, address: "2001:db8::6/64"}], gateway: 192.0.2.1, ipv6Gateway: "2001:db8::1"}}`,
		}, Facts: facts(
			from(0, "customization.windows.autoLogon", identity+"guiUnattended.autoLogon", "true"),
			from(0, "customization.windows.autoLogon", identity+"guiUnattended.autoLogonCount", "2"),
			from(0, "customization.windows.runOnce", identity+"guiRunOnce.commandList", "first second"),
			from(0, "customization.gateway", adapter+"gateway", "192.0.2.1"),
			from(0, "customization.ipv6Gateway", adapter+"ipV6Spec.gateway", "2001:db8::1"),
		)},
		{Name: "Clone with a stored specification", Kind: "VirtualMachine", Steps: []string{
			"spec: {cluster: DC0_C0, template: base, customization: {stored: office, nics: [{slot: 0, address: 192.0.2.7/24}]}}",
		}, Facts: facts(
			from(0, "customization.stored", identity+"domain", "office.example.com"),
			from(0, "customization.stored", adapter+"gateway", "192.0.2.1"),
			from(0, "customization.stored", "customization.globalIPSettings.dnsServerList", "192.0.2.53"),
			from(0, "customization.nics.address", adapter+"ip.ipAddress", "192.0.2.7"),
		)},
	}
}

func TestHardwareThatThePlanRefuses(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	const disk = `disks: [{slot: "scsi0:0", size: 1GiB}]`
	l.apply(vmDoc("web", "firmware: efi, hardwareVersion: 19, tpm: true, powerState: running, "+disk) + vmDoc("old", "firmware: efi, hardwareVersion: 14, "+disk))
	l.Snapshot(l.find("VirtualMachine", "old"), "before")
	for _, test := range [][3]string{
		{"new", "secureBoot: true", "needs firmware: efi"},
		{"new", "template: base, tpm: true", "needs firmware: efi"},
		{"new", "firmware: efi, hardwareVersion: 11, secureBoot: true", "at least 13"},
		{"new", "template: web, hardwareVersion: 15", "lower than its source's"},
		{"new", "storagePolicy: Bronze", "Bronze"},
		{"new", "controllers: [{slot: sata0}]", "not one of scsi0"},
		{"new", `disks: [{slot: "scsi0:0", file: "[a] b.vmdk", size: 1GiB}]`, "leave those out"},
		{"new", `template: base, disks: [{slot: "scsi0:0", file: "[a] b.vmdk"}]`, "another slot"},
		{"new", "extraConfig: {invctl.keep: a}", "invctl's own"},
		{"new", "template: base, customization: {windows: {autoLogon: 1}}", "needs adminPassword"},
		{"new", "template: base, customization: {stored: a, linux: {domain: b}}", "leave linux and windows out"},
		{"new", "template: base, customization: {stored: a, ipv6Gateway: 192.0.2.1}", "takes an IPv6 address"},
		{"new", `template: base, customization: {stored: a, ipv6Gateway: "2001:db8::1"}`, "not in the network"},
		{"web", "firmware: bios", "a TPM is on"},
		{"web", "tpm: false", "only from a stopped VM"},
		{"web", "hardwareVersion: 15", "cannot lower"},
		{"web", "cpuAllocation: {reservation: 200, limit: 100}", "below its reservation"},
		{"web", "memoryAllocation: {reservation: 2GiB}", "has only 1GiB"},
		{"old", "tpm: true", "has snapshots"},
		{"old", "controllers: [{slot: scsi0, sharing: physical}]", "has snapshots"},
		{"old", `disks: [{slot: "scsi0:0", mode: independentPersistent}]`, "cannot change its mode"},
	} {
		l.refuses(vmDoc(test[0], test[1]), test[2])
	}
	l.refuses(vmDoc("web", "controllers: []", "ownership: {controllers: exclusive}"), "disk scsi0:0 is on it")
	l.equal(len(l.plan(vmDoc("web", "tpm: false, powerState: stopped")).Missing(engine.Consent{}).DataLoss), 1)
}

func TestAKeptDiskOutlivesItsVM(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	const disks = `disks: [{slot: "scsi0:0", size: 1GiB}, {slot: "scsi0:1", size: 1GiB, keep: true}]`
	l.apply(inventory("lab", vmDoc("pruned", disks), vmDoc("detached", disks), vmDoc("web", "powerState: running, "+disks)))
	files := map[string][]string{}
	for _, name := range []string{"pruned", "detached", "web"} {
		files[name] = []string{fileOf(disksOf(l.vm(name))[0]), fileOf(disksOf(l.vm(name))[1])}
	}

	// A copy of a kept disk is an ordinary one.
	l.apply(vmDoc("copy", "template: pruned"))
	copied := fileOf(disksOf(l.vm("copy"))[1])
	l.apply(vmDoc("copy", ""), deleting)
	l.equal(l.DiskExists(copied), false)

	// The new web gets the old one's disk, and starts only once that has stopped.
	next := inventory("lab", vmDoc("detached", `disks: [{slot: "scsi0:0"}]`, "ownership: {disks: exclusive}"),
		vmDoc("web", `template: base, powerState: running, disks: [{slot: "scsi0:1", file: "`+files["web"][1]+`"}]`))
	l.Reset()
	if result := cli.Run(args(replaceWeb, []string{"--prune", "--allow-data-loss", "vm/pruned", "-f", cli.File(next)})...); result.Status != 0 {
		t.Fatal(result.Stdout, result.Stderr)
	}
	l.equal(powerCalls(l.Writes()), restart)
	l.equal(fileOf(disksOf(l.vm("web"))[1]), files["web"][1])
	for name, want := range map[string][]bool{"pruned": {false, true}, "detached": {true, true}, "web": {false, true}} {
		l.equal([]bool{l.DiskExists(files[name][0]), l.DiskExists(files[name][1])}, want)
	}

	l.Snapshot(l.find("VirtualMachine", "web"), "before")
	l.fails(next, deleting, "which is to be kept")
}

func TestADiskThatIsWantedIsNotErased(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	const plain, kept = `disks: [{slot: "scsi0:1", size: 1GiB}]`, `disks: [{slot: "scsi0:1", size: 1GiB, keep: true}]`
	l.apply(inventory("lab", vmDoc("web", plain), vmDoc("db", "")))
	taker := vmDoc("db", `disks: [{slot: "scsi0:1", file: "`+fileOf(disksOf(l.vm("web"))[0])+`"}]`)
	replace := engine.Options{Replace: []engine.Pattern{{Kind: "VirtualMachine", Name: "web"}}}

	l.refuses(inventory("lab", vmDoc("web", "", `absent: {disks: ["scsi0:1"]}`), taker), "this plan would erase it")
	l.fails(inventory("lab", taker), engine.Options{Prune: true}, "this plan would erase it")
	l.fails(inventory("lab", vmDoc("web", plain), taker), replace, "this plan would erase it")
	l.fails(inventory("lab", vmDoc("web", kept)), replace, "keeps disks[scsi0:1], but that has not been applied")
	l.fails(inventory("lab", vmDoc("web", kept)), deleting, "keeps disks[scsi0:1], but that has not been applied")
}

func TestAKeptDiskOutlivesAVMThatSharesIt(t *testing.T) {
	t.Parallel()
	for _, keeper := range []string{"a", "z"} { // so that it is deleted first, and last
		l, cli := newCLI(t)
		owner := vmDoc("owner", `disks: [{slot: "scsi0:1", size: 1GiB}]`)
		l.apply(inventory("lab", owner))
		shared := fileOf(disksOf(l.vm("owner"))[0])
		both := inventory("lab", owner, vmDoc(keeper, `disks: [{slot: "scsi0:1", file: "`+shared+`"}]`))
		l.apply(both)
		cli.Must("delete", "-f", cli.File(both), "--yes", "--allow-data-loss", "*", "--parallelism", "1")
		l.equal(l.DiskExists(shared), true)
	}
}

func TestABlankReplacementWarns(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(inventory("lab", vmDoc("web", "template: base")))
	for fields, want := range map[string]int{"": 1, "template: base": 0} {
		warnings := l.plan(inventory("lab", vmDoc("web", fields)), engine.Options{Replace: []engine.Pattern{{Kind: "VirtualMachine", Name: "web"}}}).Warnings
		l.equal(len(slices.DeleteFunc(warnings, func(w engine.Warning) bool { return !strings.Contains(w.Message, "is blank") })), want)
	}
}

func TestPullAcceptsADiskThatWasAddedByHand(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	l.apply(vmDoc("web", `disks: [{slot: "scsi0:0", size: 1GiB}, {slot: "scsi0:1", size: 2GiB}]`))
	file := cli.File(vmDoc("web", `disks: [{slot: "scsi0:0"}]`, "ownership: {disks: exclusive}"))
	cli.Must("pull", "-f", file, "--yes")
	cli.Must("plan", "-f", file, "--detailed-exitcode")
}

func TestAStateSaysWhichDisksToKeep(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	l.apply(vmDoc("db", `disks: [{slot: "scsi0:0", size: 1GiB}, {slot: "scsi0:1", size: 1GiB}]`))
	db := l.vm("db")
	state := cli.File(`{"version": 4, "resources": [{"mode": "managed", "type": "vsphere_virtual_machine", "name": "db", "instances": [{"attributes": {
  "moid": "` + db.Self.Value + `", "uuid": "` + db.Config.Uuid + `", "disk": [{"device_address": "scsi:0:0"}, {"device_address": "scsi:0:1", "keep_on_remove": true}]}}]}]}`)
	exported := cli.Run("export", "--from-tfstate", state).Stdout
	l.apply(exported)
	l.apply(vmDoc("db", ""), deleting)
	l.equal([]bool{l.DiskExists(fileOf(disksOf(db)[0])), l.DiskExists(fileOf(disksOf(db)[1]))}, []bool{false, true})
}

func TestAPolicyReachesTheDisksAndCostsOthersNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	policies := func() []string {
		vm := l.find("VirtualMachine", "web")
		return []string{l.Policy(vm, 0), l.Policy(vm, 2000), l.Policy(vm, 2001)}
	}
	l.apply(vmDoc("web", "template: base, storagePolicy: Mirrored"))
	l.apply(vmDoc("web", `storagePolicy: Mirrored, disks: [{slot: "scsi0:1", size: 1GiB}]`))
	l.equal(policies(), []string{"Mirrored", "Mirrored", "Mirrored"})
	l.equal(strings.Contains(l.export(), "storagePolicy: Mirrored"), true)
	l.apply(vmDoc("web", "storagePolicy: vSAN Default Storage Policy"))
	l.equal(policies(), slices.Repeat([]string{"vSAN Default Storage Policy"}, 3))

	exported := l.export()
	for _, field := range []string{"storagePolicy", "Allocation", "secureBoot", "tpm", "hardwareVersion", "bootDelay", "timeSync", "controllers", "mode:", "keep:", "file:"} {
		if strings.Contains(exported, field) {
			t.Errorf("the export states %s:\n%s", field, exported)
		}
	}
	l.refuseAll("PbmQueryProfile")
	l.export()
	l.plan(inventory("lab", vmDoc("web", "cpus: 4")), pruning)
	l.equal(slices.ContainsFunc(l.Calls(), func(call tap.Call) bool { return strings.HasPrefix(call.Method, "Pbm") }), false)
}
