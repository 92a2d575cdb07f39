package vsphere

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	devicesPath    = "config.hardware.device"
	versionPath    = "config.changeVersion"
	templatePath   = "config.template"
	powerPath      = "runtime.powerState"
	autoCoresPath  = "config.hardware.autoCoresPerSocket"
	uuidPath       = "config.uuid"
	connectionPath = "runtime.connectionState"
	hostPath       = "runtime.host"
	homePath       = "config.files.vmPathName"

	vmMarkerLimit = 1024
)

func vmKind() *kind {
	return &kind{
		Kind: spec.Kind{
			Name: kindVM, ShortNames: []string{"vm"}, Doc: "A virtual machine or a template. Deleting it erases its disks and snapshots.",
			Scope: []string{"datacenter", "folder"}, Parent: "folder", Unique: true, MarkerLimit: vmMarkerLimit, HoldsData: true,
			Expand: expandVM, CheckCreate: checkNewVM, Inherit: inheritedDevices, Unexported: unexportedOfVM, Implied: impliedOfVM,
			Claims: vmClaims(), Guest: vmGuest(),
			Terraform: map[string]string{"vsphere_virtual_machine": "moid"},
		},
		moType: moVM, folderType: folderOfVMs,
		paths:      []string{"name", "parent", "parentVApp", templatePath, uuidPath, connectionPath, managerPath, libraryItemPath, ftRolePath, systemTagsPath},
		privileges: []string{changesVMs},
		checks: []check{
			checkSockets, checkMemory, checkBootSecurity, checkGuest, checkExtraConfig, checkSlots, checkClone, checkHostname, checkAddresses,
			checkPlaceAgrees, checkVApp, checkFormerTemplate, checkLostGroups, checkHostInService, checkReach, checkMethods,
			checkContents, checkStoredCustomization, checkVAppProperties, checkLibraryItem, checkLinkedClone, checkFinished, checkClonesVersion, checkAllocations, checkReservation,
		},
		warnings: []check{warnOfGuest, warnOfProvisioning, warnOfDisksLeftBehind, warnOfUnpluggedNICs, warnOfBlankPassword, warnOfMissingTools, warnOfIdleCommands, warnOfOtherFile, warnOfBlankSuccessor, warnOfUnreadSource},
		facts:    []string{"powerState", "isTemplate", "cluster", "host", "disabledMethods", "stopMethod", "lacksTools", "unfinished"},
		fields: entityFields(nameField("The VM's name."), slices.Concat(
			placementFields(), settingFields(), hardwareFields(), policyFields(),
			[]field{controllersField(), disksField().needing("cdroms", "datastore"), nicsField(), cdromsField().needing("disks"), extraConfigField(), powerField()}, methodFields(),
			vAppFields(), sourceFields(), unread(customizationField(), cloudInitField()),
			[]field{
				mirror(links("groups", kindVMGroup, 0, "The VM groups it is in."), "vms"),
				mirror(links("rules", kindRule, 0, "The affinity and anti-affinity rules that list it."), "vms"),
			},
		)...),
		inspect: func(r *record, object *backends.Object) {
			object.Marker, object.UUID = vmMarker(r.entity), api.Prop[string](r.entity, uuidPath)
			object.Undeclarable, object.Failure = undeclarableHardware(r), customizationFailure(r.entity)
			if isUnfinished(r.entity) {
				object.Failure = cutShort
			}
		},
		wholePaths: []string{versionPath, timeSyncGatePath},
		contents:   vmContents,
		create:     createVM,
		update:     updateVM,
		mark:       markVM,
		remove:     removeVM,
	}
}

// settingFields are written to a VirtualMachineConfigSpec.
func settingFields() []field {
	count := kit.Between(1, math.MaxInt32)
	return []field{
		bind("config.guestId", "guestId",
			spec.Field{Name: "guestId", Effect: needsStop, Doc: "The guest system, such as ubuntu64Guest. A blank VM gets " + defaultGuest + "."}),
		bind(firmwarePath, "firmware",
			spec.Field{Name: "firmware", Enum: []string{"bios", "efi"}, Effect: needsStop, Doc: "What it boots with."}).needing("secureBoot", "tpm"),
		bind("config.hardware.numCPU", "numCPUs",
			spec.Field{Name: "cpus", Type: spec.Int, Normalize: count, Effect: cpusEffect,
				Doc: "Virtual CPUs in all. A running VM can gain them only with cpuHotAdd."}).needing("cpuHotAdd", "coresPerSocket", "autoCoresPerSocket"),
		bind("config.hardware.numCoresPerSocket", "numCoresPerSocket",
			spec.Field{Name: "coresPerSocket", Type: spec.Int, Normalize: count, Effect: needsStop, Doc: "How its CPUs are grouped."}, unsetIs(nil)).
			needing("cpus"),
		scalar[bool](spec.Field{Name: "autoCoresPerSocket", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether vCenter chooses coresPerSocket at each start."}, autoCoresPath),
		bind("config.hardware.memoryMB", "memoryMB",
			spec.Field{Name: "memory", Type: spec.Size, Effect: memoryEffect,
				Doc: "Its memory. A blank VM gets 1GiB. A running VM can gain more only with memoryHotAdd."}).needing("memoryHotAdd", "hotAddLimit", "hotAddStep"),
		memoryFact("hotAddLimit", "config.hotPlugMemoryLimit", "The most memory that it can grow to while it runs."),
		memoryFact("hotAddStep", "config.hotPlugMemoryIncrementSize", "What the memory that it gains while it runs is a multiple of."),
		bind("config.cpuHotAddEnabled", "cpuHotAddEnabled",
			spec.Field{Name: "cpuHotAdd", Type: spec.Bool, Effect: needsStop, Doc: "Whether CPUs can be added while it runs."}),
		bind("config.memoryHotAddEnabled", "memoryHotAddEnabled",
			spec.Field{Name: "memoryHotAdd", Type: spec.Bool, Effect: needsStop, Doc: "Whether memory can be added while it runs."}),
		bind("config.nestedHVEnabled", "nestedHVEnabled",
			spec.Field{Name: "nestedVirtualization", Type: spec.Bool, Effect: needsStop,
				Doc: "Whether the guest can run a hypervisor. Not compared where vCenter does not report it."}, unsetIs(spec.Unknown{})),
		bind(notePath, "annotation", spec.Field{Name: "note", Doc: "Free text, shown as the VM's notes."}),
		scalar[bool](spec.Field{Name: "isTemplate", Type: spec.Bool, Effect: needsStop, Doc: "Whether it is marked as a template, which cannot run."}, templatePath),
	}
}

func memoryFact(name, path, doc string) field {
	return fact(name, spec.Size, doc, func(r *record) any { return spec.Bytes(api.Prop[int64](r.entity, path)) * spec.MiB }, path)
}

func unexportedOfVM(live spec.Values) []string {
	return slices.Concat(chosenByVCenter(live), hardwareDefaults(live), diskDefaults(live))
}

// chosenByVCenter names the fields that an export would pin, though nobody chose them.
func chosenByVCenter(live spec.Values) []string {
	fields := []string{"datastoreCluster"} // it is stated in place of datastore, and only by hand
	if live["cluster"] != nil {
		fields = append(fields, "host") // DRS or HA may move it at any time
	}
	if live.Bool("autoCoresPerSocket") {
		fields = append(fields, "coresPerSocket")
	}
	return fields
}

// undeclarableHardware names what a VM that was made again from its export would lack.
func undeclarableHardware(r *record) []string {
	var names []string
	for _, device := range r.deviceSet().devices {
		switch device.(type) {
		case *types.VirtualPCIPassthrough:
			names = append(names, "PCI passthrough or vGPU")
		case *types.VirtualSriovEthernetCard:
			names = append(names, "SR-IOV NIC")
		case *types.VirtualSerialPort:
			names = append(names, "serial port")
		case *types.VirtualUSB:
			names = append(names, "USB device")
		}
		if _, raw := device.GetVirtualDevice().Backing.(*types.VirtualDiskRawDiskMappingVer1BackingInfo); raw {
			names = append(names, "raw device mapping")
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// whyUnreadable is "" for a VM whose configuration vCenter has sent. One that is still being made is not listed
// yet, which is safe because vCenter refuses a second of its name. Any other might be this inventory's.
func (r *reading) whyUnreadable(q *query, vm entity) (string, error) {
	_, configured := api.Lookup[bool](vm, templatePath)
	name, state := unescapeName(api.Prop[string](vm, "name")), api.Prop[types.VirtualMachineConnectionState](vm, connectionPath)
	connected := state == types.VirtualMachineConnectionStateConnected
	switch {
	case configured && vm.Withheld == nil:
		return "", nil
	case slices.Contains(r.skipVMs, vm.Ref.Value):
		return "", errSkip
	case vm.Withheld != nil && (connected || state == ""): // the fault is the account's or vCenter's, and not this VM's
		return "", vm.Withheld
	case !connected:
		return fmt.Sprintf("it is %s, so vCenter cannot say whose it is: repair or unregister it, or list %s in the site's skipVMs", state, vm.Ref.Value), nil
	case q.ids == nil:
		return "", errSkip
	}
	return "", &backends.TemporaryError{Err: fmt.Errorf("the VM %q (%s) is not ready: vCenter has no configuration for it yet", name, vm.Ref.Value)}
}

func expandVM(declared spec.Values) (spec.Values, error) {
	if state := declared.Text("powerState"); declared.Bool("isTemplate") && state != "" && state != stopped {
		return nil, &spec.FieldError{Field: "powerState", Message: "a template cannot be " + state}
	}
	declared, err := expandSource(declared)
	if err == nil {
		declared, err = moveReference(declared, "datastore", "DatastoreCluster", "datastoreCluster")
	}
	if err != nil {
		return nil, err
	}
	for _, disk := range declared.Records("disks") {
		if slices.ContainsFunc(declared.Records("cdroms"), func(cdrom spec.Values) bool { return cdrom["slot"] == disk["slot"] }) {
			return nil, &spec.FieldError{Field: "cdroms", Message: "the slot " + disk.Text("slot") + " is also a disk's"}
		}
	}
	if err := checkCustomization(declared.Record("customization")); err != nil {
		return nil, err
	}
	return expandDisks(declared)
}

func checkNewVM(want spec.Values) error {
	if _, err := declaredOptions(want); err != nil {
		return &spec.FieldError{Field: "extraConfig", Message: err.Error()}
	}
	if err := needsOneOf("a new VM needs a cluster, a host or a resourcePool", "cluster", "host", "resourcePool")(want); err != nil || want["template"] != nil || want["libraryItem"] != nil {
		return err
	}
	if !statesStorage(want) {
		return &spec.FieldError{Field: "datastore", Message: "a new VM needs a datastore, or a template to take it from"}
	}
	if !isBlank(want) {
		return nil
	}
	for _, disk := range want.Records("disks") {
		if err := checkNewDisk(disk); err != nil {
			return &spec.FieldError{Field: "disks", Message: err.Error()}
		}
	}
	for _, nic := range want.Records("nics") {
		if err := checkNewNIC(nic); err != nil {
			return &spec.FieldError{Field: "nics", Message: err.Error()}
		}
	}
	return nil
}

// needsStop is the effect of a change that only a stopped VM takes.
func needsStop(edit spec.Edit) (spec.Effect, error) {
	switch edit.Live.Text("powerState") {
	case running:
		return spec.Restart, nil
	case suspended:
		return "", errors.New("a suspended VM cannot take this change: resume it first")
	}
	return spec.Live, nil
}

// cpusEffect lets a running VM gain whole sockets, if it has the flag.
func cpusEffect(edit spec.Edit) (spec.Effect, error) {
	gain := edit.Want.Int("cpus") - edit.Live.Int("cpus")
	return hotAdd(edit, edit.Live.Bool("cpuHotAdd") && gain > 0 && gain%max(edit.Live.Int("coresPerSocket"), 1) == 0)
}

// memoryEffect lets it gain memory within the bounds that it was started with.
func memoryEffect(edit spec.Edit) (spec.Effect, error) {
	memory, limit := edit.Want.Size("memory"), edit.Live.Size("hotAddLimit")
	gain := memory - edit.Live.Size("memory")
	return hotAdd(edit, edit.Live.Bool("memoryHotAdd") && gain > 0 && gain%max(edit.Live.Size("hotAddStep"), 1) == 0 && (limit == 0 || memory <= limit))
}

func hotAdd(edit spec.Edit, possible bool) (spec.Effect, error) {
	if possible && edit.Live.Text("powerState") == running {
		return spec.Live, nil
	}
	return needsStop(edit)
}
