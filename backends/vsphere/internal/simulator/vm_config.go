package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) handleReconfigure() {
	handle(v, (*call).reconfigureVM)
	handle(v, func(_ *call, vm *mo.VirtualMachine, request *types.UpgradeVM_Task) error {
		switch {
		case vm.Config.Template:
			return notSupported("a template cannot be upgraded")
		case vm.Runtime.PowerState != poweredOff:
			return wrongPowerState(vm.Runtime.PowerState, poweredOff)
		case request.Version <= vm.Config.Version:
			return refuse(&types.AlreadyUpgraded{}, "Virtual machine compatibility is already up-to-date.")
		}
		vm.Config.Version, vm.Config.ChangeVersion = request.Version, v.nextVersion()
		return nil
	})
}

// draft is a VM's configuration while a call changes it. Nothing else changes before commit, so a call is all or nothing.
type draft struct {
	*vcenter
	config     *types.VirtualMachineConfigInfo
	datacenter *mo.Datacenter
	home       datastoreFile
	power      types.VirtualMachinePowerState
	written    map[datastoreFile]int64 // disks that are new or have grown
	erased     []datastoreFile
	policies   map[int32]string
	removed    []int32           // the keys of devices
	passwords  map[string]string // of vApp properties, which no read shows
}

func (v *vcenter) draftOf(vm *mo.VirtualMachine) *draft {
	return &draft{
		vcenter: v, config: deepCopy(vm.Config), datacenter: v.datacenterOf(vm.Self), home: v.homeOf(vm),
		power: vm.Runtime.PowerState, written: map[datastoreFile]int64{},
	}
}

func (c *call) reconfigureVM(vm *mo.VirtualMachine, request *types.ReconfigVM_Task) error {
	spec, name := &request.Spec, vm.Name
	if spec.ChangeVersion != "" && spec.ChangeVersion != vm.Config.ChangeVersion {
		return concurrentAccess()
	}
	for _, field := range setFields(spec) {
		if vm.Config.Template && field != "name" && field != "annotation" && field != "changeVersion" {
			return notSupported("a template's " + field + " cannot change")
		}
	}
	if spec.Name != "" {
		var err error
		if name, err = c.freeName(vm.Self, vm.Parent, spec.Name); err != nil {
			return err
		}
	}
	d := c.draftOf(vm)
	if c.sent("spec", "bootOptions", "bootDelay") {
		d.config.BootOptions.BootDelay = spec.BootOptions.BootDelay
	}
	if err := d.apply(spec, c.sent("spec", "annotation")); err != nil {
		return err
	}
	if err := d.checkAccess(get[mo.HostSystem](c.vcenter, *vm.Runtime.Host)); err != nil {
		return err
	}
	c.unlist(vm)
	d.commit(vm)
	c.setName(&vm.ManagedEntity, name)
	return nil
}

// apply makes the changes of a spec, but for its name and files.
func (d *draft) apply(spec *types.VirtualMachineConfigSpec, hasAnnotation bool) error {
	config, before := d.config, *d.config
	boot := deepCopy(config.BootOptions)
	overlay(config, spec, "Name", "ChangeVersion", "ExtraConfig", "Tools", "CpuAllocation", "MemoryAllocation")
	overlay(config.Tools, spec.Tools)
	overlay(config.CpuAllocation, spec.CpuAllocation)
	overlay(config.MemoryAllocation, spec.MemoryAllocation)
	d.notePolicy(0, spec.VmProfile)
	overlay(&config.Hardware, spec)
	overlay(boot, spec.BootOptions)
	config.BootOptions = boot
	config.Hardware.NumCPU = cmp.Or(spec.NumCPUs, config.Hardware.NumCPU)
	config.Hardware.MemoryMB = cmp.Or(int32(spec.MemoryMB), config.Hardware.MemoryMB)
	config.GuestFullName = config.GuestId
	if config.ManagedBy != nil && config.ManagedBy.ExtensionKey == "" {
		config.ManagedBy = nil
	}
	if hasAnnotation {
		config.Annotation = spec.Annotation
	}
	for _, option := range spec.ExtraConfig {
		if option := option.GetOptionValue(); !slices.Contains(keysOfFields, strings.ToLower(option.Key)) {
			config.ExtraConfig = setOption(config.ExtraConfig, option)
		}
	}
	if err := d.changeVApp(spec.VAppConfig); err != nil {
		return err
	}
	if err := checkSettings(config); err != nil {
		return err
	}
	if err := checkHotChanges(d.power, &before, config); err != nil {
		return err
	}
	return d.changeDevices(spec.DeviceChange)
}

// keysOfFields are keys of a VM's configuration file that a spec has fields for. In extraConfig they are silently ignored.
var keysOfFields = []string{"annotation", "displayname", "guestos", "memsize", "numvcpus"}

// setOption stores a value as text, as a VM's configuration file does. An empty one removes the key.
// That file takes keys in any case, and keeps the spelling that a key was first given.
func setOption(options []types.BaseOptionValue, option *types.OptionValue) []types.BaseOptionValue {
	key := option.Key
	if at := slices.IndexFunc(options, func(other types.BaseOptionValue) bool { return strings.EqualFold(other.GetOptionValue().Key, key) }); at >= 0 {
		key = options[at].GetOptionValue().Key
		options = slices.Delete(options, at, at+1)
	}
	if option.Value == nil || option.Value == "" {
		return options
	}
	return append(options, &types.OptionValue{Key: key, Value: fmt.Sprint(option.Value)})
}

func checkSettings(config *types.VirtualMachineConfigInfo) error {
	hardware := config.Hardware
	switch cores := *hardware.NumCoresPerSocket; {
	case hardware.NumCPU < 1:
		return invalidArgument("configSpec.numCPUs")
	case cores < 0 || cores > 0 && hardware.NumCPU%cores != 0:
		return invalidArgument("configSpec.numCoresPerSocket")
	case hardware.MemoryMB < 4 || hardware.MemoryMB%4 != 0:
		return invalidArgument("configSpec.memoryMB")
	case !slices.Contains(vcsim.GuestID, types.VirtualMachineGuestOsIdentifier(config.GuestId)):
		return invalidArgument("configSpec.guestId")
	case config.Firmware != "bios" && config.Firmware != "efi":
		return invalidArgument("configSpec.firmware")
	case isTrue(config.BootOptions.EfiSecureBootEnabled) && config.Firmware != "efi":
		return refuse(&types.InvalidVmConfig{Property: "configSpec.bootOptions"}, "Secure boot needs EFI firmware.")
	}
	return nil
}

// coldSettings are those that change only while a VM is off.
type coldSettings struct {
	guest, firmware, version                                   string
	cores                                                      int32
	cpuAdd, cpuRemove, memoryAdd, nestedHypervisor, secureBoot bool
}

func coldSettingsOf(config *types.VirtualMachineConfigInfo) coldSettings {
	return coldSettings{
		config.GuestId, config.Firmware, config.Version, *config.Hardware.NumCoresPerSocket,
		isTrue(config.CpuHotAddEnabled), isTrue(config.CpuHotRemoveEnabled), isTrue(config.MemoryHotAddEnabled),
		isTrue(config.NestedHVEnabled), isTrue(config.BootOptions.EfiSecureBootEnabled),
	}
}

func checkHotChanges(power types.VirtualMachinePowerState, before, after *types.VirtualMachineConfigInfo) error {
	cpus, memory := after.Hardware.NumCPU-before.Hardware.NumCPU, after.Hardware.MemoryMB-before.Hardware.MemoryMB
	switch {
	case power == poweredOff:
		return nil
	case coldSettingsOf(before) != coldSettingsOf(after), memory < 0, power == suspended && (cpus != 0 || memory != 0):
		return wrongPowerState(power, poweredOff)
	case cpus > 0 && !isTrue(before.CpuHotAddEnabled), cpus < 0 && !isTrue(before.CpuHotRemoveEnabled):
		return refuse(&types.CpuHotPlugNotSupported{}, "CPU hot plug is not supported for this virtual machine.")
	case memory > 0 && !isTrue(before.MemoryHotAddEnabled):
		return refuse(&types.MemoryHotPlugNotSupported{}, "Memory hot plug is not supported for this virtual machine.")
	case memory > 0 && int64(after.Hardware.MemoryMB) > before.HotPlugMemoryLimit:
		return invalidConfig("The memory is above the limit of %d MB for hot add.", before.HotPlugMemoryLimit)
	case memory > 0 && int64(memory)%before.HotPlugMemoryIncrementSize != 0:
		return invalidConfig("Memory is added in steps of %d MB.", before.HotPlugMemoryIncrementSize)
	}
	return nil
}

// invalidConfig has its reason only among the fault's messages, as a host's refusals do.
func invalidConfig(format string, args ...any) error {
	kind := &types.InvalidVmConfig{}
	kind.FaultMessage = []types.LocalizableMessage{{Key: "msg.invalid", Message: fmt.Sprintf(format, args...)}}
	return refuse(kind, "Invalid virtual machine configuration.")
}

// setHotAddLimits fixes, as a VM starts, the memory that it can grow to: 16 times what it has, but not across 3 GiB.
func setHotAddLimits(config *types.VirtualMachineConfigInfo) {
	const lowMemoryMB = 3072
	switch memory := int64(config.Hardware.MemoryMB); {
	case !isTrue(config.MemoryHotAddEnabled):
		config.HotPlugMemoryLimit, config.HotPlugMemoryIncrementSize = memory, 0
	case memory <= lowMemoryMB:
		config.HotPlugMemoryLimit, config.HotPlugMemoryIncrementSize = min(16*memory, lowMemoryMB), 128
	default:
		config.HotPlugMemoryLimit, config.HotPlugMemoryIncrementSize = 16*memory, 128
	}
}

// commit makes the draft the configuration of a VM that is placed, but on no list of VMs yet.
func (d *draft) commit(vm *mo.VirtualMachine) {
	for _, file := range d.erased {
		delete(d.disks, file)
	}
	for file, size := range d.written {
		d.disks[file] = size
	}
	d.homes[d.home] = true
	maps.Copy(d.guests[vm.Self].policies, d.policies)
	if d.passwords != nil {
		d.guests[vm.Self].passwords = d.passwords
	}
	vm.Config = d.config
	vm.Config.ChangeVersion, vm.Config.Modified = d.nextVersion(), time.Now()
	vm.Datastore, vm.Network = d.datastores(), d.networks()
	d.list(vm)
	d.reportGuest(vm)
}

// summarize refreshes the copies that a VM's summary holds.
func summarize(vm *mo.VirtualMachine) {
	config := vm.Config
	vm.Summary.Vm, vm.Summary.Runtime, vm.Summary.OverallStatus = &vm.Self, vm.Runtime, vm.OverallStatus
	vm.Summary.Config = types.VirtualMachineConfigSummary{
		Name: config.Name, Template: config.Template, VmPathName: config.Files.VmPathName, Annotation: config.Annotation,
		MemorySizeMB: config.Hardware.MemoryMB, NumCpu: config.Hardware.NumCPU, HwVersion: config.Version,
		NumEthernetCards: int32(len(devicesOf[types.BaseVirtualEthernetCard](config))),
		NumVirtualDisks:  int32(len(devicesOf[*types.VirtualDisk](config))),
		Uuid:             config.Uuid, InstanceUuid: config.InstanceUuid, GuestId: config.GuestId, GuestFullName: config.GuestFullName,
		ManagedBy: config.ManagedBy,
	}
	vm.Summary.Guest = &types.VirtualMachineGuestSummary{
		ToolsStatus: vm.Guest.ToolsStatus, ToolsRunningStatus: vm.Guest.ToolsRunningStatus,
		HostName: vm.Guest.HostName, IpAddress: vm.Guest.IpAddress,
	}
}
