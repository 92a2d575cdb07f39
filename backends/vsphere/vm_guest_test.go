package vsphere_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func (l *lab) exportedSpec(name string) spec.Values {
	docs := must(spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(l.export())}, schemas)).Documents
	return docs[slices.IndexFunc(docs, func(doc *spec.Document) bool { return doc.Name == name })].Spec
}

// Cases 50 and 52.
func TestExtraConfigExportsWhatAnOperatorChose(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vmDoc("web", `extraConfig: {
  disk.EnableUUID: "TRUE", isolation.tools.copy.disable: "TRUE", guestinfo.hostname: web,
  machine.id: a, guestinfo.talos.config: a, GuestInfo.Join: a, guestinfo.userdata: a, RemoteDisplay.vnc.password: a,
  featMask.vm.cpuid.PDPE1GB: "Val:1", hostCPUID.0: a, evcCompatibilityMode: a, hbr_filter.configGen: a, checkpoint.vmState: a,
  guestinfo.vmware.vami.version: a, vmotion.checkpointFBSize: a}`))
	l.equal(l.exportedSpec("web")["extraConfig"], spec.Values{"disk.EnableUUID": "TRUE", "isolation.tools.copy.disable": "TRUE", "guestinfo.hostname": "web"})
}

// Case 52.
func TestExportTellsSettingsFromTheHostsStateBesideThem(t *testing.T) {
	t.Parallel()
	chosen := strings.Fields(`sched.cpu.latencySensitivity sched.mem.pshare.enable sched.swap.vmxSwapEnabled scsi0:0.sharing nvme0:1.virtualSSD
		scsi1.returnNoConnectDuringAPD tools.setInfo.sizeLimit tools.guestlib.enableHostInfo mks.enable3d ethernet0.ctxPerDev ethernet1.maxRxQueues
		svga.vgaOnly usb.generic.allowHID vmci0.unrestricted monitor.allowLegacyCPU numa.autosize numa.autosize.once vmotion.maxSwitchoverSeconds`)
	state := strings.Fields(`sched.swap.derivedName scsi0:0.redo scsi0:0.ctkEnabled scsi0.sasWWID tools.remindInstall ethernet0.pciSlotNumber
		svga.present usb:0.present monitor.phys_bits_used numa.autosize.cookie vmotion.svga.mobMaxSize`)
	l := newLab(t)
	l.apply(vmDoc("web", `extraConfig: {"`+strings.Join(slices.Concat(chosen, state), `": a, "`)+`": a}`))
	l.equal(slices.Sorted(maps.Keys(l.exportedSpec("web").Record("extraConfig"))), slices.Sorted(slices.Values(chosen)))
}

func (l *lab) extraConfig(name string) map[string]string {
	options := object.OptionValueList(l.vm(name).Config.ExtraConfig).StringMap()
	delete(options, "nvram")
	return options
}

// Case 52.
func TestExtraConfigKeysInAnotherCase(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vmDoc("web", "extraConfig: {disk.enableUUID: true, log.keepOld: 5, isolation.tools.diskShrink.disable: true, guestinfo.a: b, guestinfo.Mixed: c}"))
	l.equal(operations(l.plan(vmDoc("web", "extraConfig: {disk.EnableUUID: TRUE, LOG.keepOld: 5, Guestinfo.A: b, GUESTINFO.MIXED: c}"))), nil)

	l.apply(vmDoc("web", "extraConfig: {disk.EnableUUID: false, Log.KeepOld: null, Guestinfo.A: d}", "absent: {extraConfig: [isolation.tools.DiskShrink.disable]}"))
	l.equal(l.extraConfig("web"), map[string]string{"disk.enableUUID": "false", "guestinfo.a": "d", "guestinfo.Mixed": "c"})
}

// Case 52.
func TestExtraConfigStatesAKeyInTwoSpellings(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	for name, source := range map[string]string{"blank": "", "clone": "template: base, "} {
		conflicting := vmDoc(name, source+"extraConfig: {disk.EnableUUID: TRUE, disk.enableUUID: FALSE}")
		l.fails(conflicting, engine.Options{}, "disk.EnableUUID and disk.enableUUID")
		l.wantWrites()

		_, writes := l.apply(vmDoc(name, source+"extraConfig: {disk.EnableUUID: TRUE, disk.enableUUID: null, A.b: TRUE, a.B: true}"))
		l.equal(methods(writes, "ReconfigVM_Task"), nil)
		l.equal(l.extraConfig(name), map[string]string{"disk.EnableUUID": "TRUE", "A.b": "TRUE"})

		l.fails(conflicting, engine.Options{}, "disk.EnableUUID and disk.enableUUID")
		l.wantWrites()
	}
}

// Case 52.
func TestExtraConfigHoldsAKeyInTwoSpellings(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vmDoc("web", "extraConfig: {log.keepOld: 5}"))
	simulator.Arrange(l.Server, l.find("VirtualMachine", "web"), func(vm *mo.VirtualMachine) {
		vm.Config.ExtraConfig = append(vm.Config.ExtraConfig, &types.OptionValue{Key: "log.keepold", Value: "6"})
	})
	l.equal(operations(l.plan(l.export())), nil)
	l.apply(vmDoc("web", "extraConfig: {log.keepold: 5}"))
	l.equal(l.extraConfig("web"), map[string]string{"log.keepOld": "5", "log.keepold": "5"})
	l.apply(vmDoc("web", "extraConfig: {log.keepOld: null}"))
	l.equal(l.extraConfig("web"), map[string]string{})
}

// Case 52.
func TestChangedProvisioningIsAWarning(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	disk := func(size string) string {
		return inventory("lab", vmDoc("web", `disks: [{slot: "scsi0:0", provisioning: thick, size: `+size+`}]`))
	}
	l.apply(disk("1GiB"))
	l.equal(len(l.plan(disk("1GiB")).Warnings), 0)
	simulator.Arrange(l.Server, l.find("VirtualMachine", "web"), func(vm *mo.VirtualMachine) {
		disksOf(*vm)[0].Backing.(*types.VirtualDiskFlatVer2BackingInfo).ThinProvisioned = new(true)
	})
	plan := l.plan(disk("1GiB"))
	l.equal(operations(plan), nil)
	l.wantWarning(plan, "scsi0:0 is thin, not thick")
	l.apply(disk("2GiB"))
	l.equal(disksOf(l.vm("web"))[0].CapacityInBytes, int64(2<<30))
}

// Case 52.
func TestAutomaticCoresPerSocketIsNotExported(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	text := vmDoc("web", "cpus: 4, coresPerSocket: 4")
	l.apply(text)
	l.equal(l.exportedSpec("web")["coresPerSocket"], int64(4))
	simulator.Arrange(l.Server, l.find("VirtualMachine", "web"), func(vm *mo.VirtualMachine) { vm.Config.Hardware.AutoCoresPerSocket = new(true) })
	l.equal(l.exportedSpec("web").Has("coresPerSocket"), false)
	l.equal(operations(l.plan(text)), nil) // as the first release exported it
}

// Case 62.
func TestAClonesNICsWaitForItsCustomization(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	clone := func(name, state string) string {
		return inventory(name, doc("VirtualMachine", name, `cluster: DC0_C0, template: base, cpus: 4, customization: {linux: {domain: example.com}},
  nics: [{slot: 0, network: DC0_DVPG0, connected: true}], powerState: `+state))
	}
	connects := func(name string) bool {
		return must(l.handle(name).Device(t.Context())).SelectByType(&types.VirtualEthernetCard{})[0].GetVirtualDevice().Connectable.StartConnected
	}
	l.apply(clone("quick", "stopped"))
	l.equal(connects("quick"), false)
	l.apply(clone("quick", "running"))
	l.equal(connects("quick"), true)

	l.SetTools(l.find("VirtualMachine", "base"), simulator.ToolsHung)
	l.apply(clone("slow", "stopped"))
	l.apply(clone("slow", "running"))
	l.equal(connects("slow"), false)
}

// Case 62.
func TestABlankAdministratorPasswordIsAWarning(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	clone := func(windows string) string {
		return doc("VirtualMachine", "win", "cluster: DC0_C0, template: base, customization: {windows: {"+windows+"}}")
	}
	l.equal(len(l.plan(clone("adminPassword: {env: SECRET}")).Warnings), 0)
	l.wantWarning(l.plan(clone("")), "blank password")
	plan, _ := l.apply(clone("workgroup: LAB"))
	l.wantWarning(plan, "blank password")
	l.equal(len(l.plan(clone("workgroup: LAB")).Warnings), 0)
}

// Case 62.
func TestAVMIsMadeInAVApp(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	app := l.vAppByHand("shop").Reference()
	l.apply(inventory("lab", folderDoc("apps", "vm"), vmDoc("blank", "resourcePool: shop"), vmDoc("clone", "resourcePool: shop, template: base")))
	l.equal([]any{*l.vm("blank").ParentVApp, *l.vm("clone").ParentVApp}, []any{app, app})
	l.fails(vmDoc("filed", "resourcePool: shop, folder: apps"), engine.Options{}, "in no folder")
	l.wantWrites()
}

// Case 53.
func TestExportNamesTheHardwareThatItLeavesOut(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	simulator.Arrange(l.Server, l.find("VirtualMachine", "base"), func(vm *mo.VirtualMachine) {
		vm.Config.Hardware.Device = append(vm.Config.Hardware.Device, &types.VirtualSerialPort{}, &types.VirtualPCIPassthrough{})
	})
	said := cli.Run("export", "--backend", "vsphere", "vm").Stderr
	for _, name := range []string{"serial port", "PCI passthrough"} {
		if !strings.Contains(said, name) {
			t.Errorf("the export does not name %s:\n%s", name, said)
		}
	}
}
