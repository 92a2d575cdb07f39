package opennebula

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// creationFields lie in the VM's own TEMPLATE, where no call can change them.
var creationFields = bindings{randomConsolePassword(spec.CreateOnly)}

// templateOnlyKeys are those that oned takes out of the user attributes when it makes a VM, and cannot change afterwards.
const templateOnlyKeys = `CPU_COST DISK_COST MEMORY_COST DEPLOY_ID EMULATOR MEMORY_RESIZE_MODE MEMORY_SLOTS NIC_DEFAULT SUBMIT_ON_HOLD TM_MAD_SYSTEM TPM`

func virtualMachine() *kind {
	capacity := capacityFields.fields()
	for i := range capacity {
		capacity[i].Effect = resizeEffect
	}
	k := &kind{
		Kind: spec.Kind{
			Name: "VirtualMachine", Doc: "A VM, made from a template or from nothing. Changing the cpu, vcpus or memory of a running one restarts it, unless it grows within maxVcpus and maxMemory.",
			ShortNames: []string{"vm"}, Scope: []string{"owner"}, HoldsData: true, Terraform: terraform("virtual_machine"),
			Fields: append(slices.Concat(capacity, creationFields.fields()),
				spec.Field{
					Name: "template", Type: spec.Reference, Flags: spec.CreateOnly | spec.Weak, To: []string{"Template"},
					Facts: []string{"lock", "restricted", "repeated"},
					Doc:   "The template to start from. The other fields are laid over it.",
				},
				spec.Field{
					Name: "host", Type: spec.Reference, Flags: spec.CreateOnly, To: []string{"Host"}, Facts: []string{"status"},
					Doc: "The host to start it on, in place of the scheduler's choice. It may move later.",
				},
				spec.Field{
					Name: "systemDatastore", Type: spec.Reference, Flags: spec.CreateOnly, To: []string{"Datastore"}, Where: spec.Values{"type": "system"},
					Doc: "With host: the system datastore for its disks.",
				},
				spec.Field{
					Name: "powerState", Enum: declarableStates, Default: running, Effect: powerEffect,
					Doc: "The state to keep it in. With hold it is created and not yet started.",
				},
				spec.Field{
					Name: "disks", Type: spec.Parts, Fields: append(vmDisk.fields(), diskManager, deviceSettings), Key: []string{"name"}, Effect: diskEffect,
					Doc: "Its disks. They can be added, removed and grown.",
				},
				spec.Field{
					Name: "nics", Type: spec.Parts, Fields: append(vmNIC.fields(), deviceSettings), Key: []string{"name"}, Effect: nicEffect,
					Doc: "Its NICs. They can be added and removed, and their security groups changed.",
				},
				vmContextField(), roleSection.field(spec.Nullable),
				readOnly("vmGroupFixed", spec.Bool, "Whether oned is too old to change its VM group."),
				readOnly("networkContextFixed", spec.Bool, "Whether oned refuses changes to the ETH keys of its context."),
				readOnly("vcpusPerCore", spec.Int, "With a virtual topology: its sockets times its threads."),
				readOnly("pinned", spec.Bool, "Whether its CPUs are pinned."),
				spec.Field{Name: "hasContext", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether it was created with a context."},
				spec.Field{
					Name: "copiedContext", Type: spec.List, Of: spec.Text, Flags: spec.ReadOnly,
					Doc: "The context keys whose whole text an earlier invctl has copied into an attribute.",
				},
			),
			Expand: checkPlacement, CheckCreate: checkNewVM, Inherit: inherited, Implied: impliedPowerState,
			Check: checkVM, Warn: warnOfVM, Claims: vmClaims, Guest: vmGuest,
			Unexported: unexportedOfVM,
		},
		pool: vmPool, template: "USER_TEMPLATE", owned: true, lockable: true, restrictedAs: "VM", hasVectors: true,
		attributes: attributeMap{
			doc: "Its user attributes, by name; VECTOR/KEY is one key of a vector. Keys of OS, FEATURES, GRAPHICS, INPUT, VIDEO, " +
				"RAW and CPU_MODEL are its configuration, which applies from the next boot.",
			vectorsOnly: configurationKeys,
			equal:       sameSetting,
			platform:    keys(`ERROR SCHED_MESSAGE OS/UUID OS/(KERNEL|INITRD)_DS_\w+ GRAPHICS/PORT SERVICE_ID ROLE_NAME READY`),
			guest:       guestKeysBut(harmlessAttributes),
		},
		gone: func(element *node) bool { return powerState(element) == terminated },
		tidy: tidyVM,
		read: readVM, lookUp: lookUpVM, patch: patchVM, create: createVM, update: updateVM,
		remove: terminate, removed: terminating,
	}
	k.Fields = append(k.Fields, vmHardwareFields()...)
	reserveDevices(&k.attributes)
	k.attributes.leaveTo(vmLimits)
	for vector, field := range map[string]string{vmAlias.name: "aliases", vmPCI.name: "pciDevices", numaNode.name: "numaNodes", scheduleVector: scheduleField} {
		k.attributes.reserve(vector, field)
	}
	k.attributes.leaveTo(capacityFields)
	k.attributes.leaveTo(creationFields)
	k.attributes.reserve(templateOnlyKeys, "template")
	for _, s := range hardwareSections {
		k.attributes.reserve(s.vector, s.name)
	}
	k.attributes.reserve("TEMPLATE_ID TEMPLATE_NAME VMID", "")
	return k
}

func checkPlacement(declared spec.Values) (spec.Values, error) {
	switch {
	case declared["systemDatastore"] != nil && declared["host"] == nil:
		return nil, &spec.FieldError{Field: "systemDatastore", Message: "it needs host; to guide the scheduler, set the attribute SCHED_DS_REQUIREMENTS"}
	case declared["host"] != nil && declared.Text("powerState") == hold:
		return nil, &spec.FieldError{Field: "host", Message: "a VM on hold has no host; to guide the scheduler, set the attribute SCHED_REQUIREMENTS"}
	}
	return declared, nil
}

func checkNewVM(want spec.Values) error {
	for _, field := range []string{"cpu", "memory"} {
		if want["template"] == nil && want[field] == nil {
			return &spec.FieldError{Field: field, Message: "it is needed to create a VM without a template"}
		}
	}
	return nil
}

func readVM(c *conn, element *node, object *backends.Object) {
	hardware := element.first("TEMPLATE")
	values := creationFields.read(hardware, capacityFields.read(hardware, object.Values))
	if values["vcpus"] == nil {
		values["vcpus"] = int64(1) // what a VM without VCPU has
	}
	values["powerState"] = powerState(element)
	values["disks"], values["nics"] = readDevices(hardware, vmDisk), readNICs(hardware)
	values["context"], values["hasContext"] = readContext(element), hardware.first("CONTEXT") != nil
	values["copiedContext"] = spec.ListOf(slices.Sorted(maps.Keys(contextCopies(element))))

	roleSection.read(hardware.first(roleSection.vector), values)
	values["networkContextFixed"] = !c.policy.allowsNetworkContext
	if topology := hardware.first("TOPOLOGY"); topology != nil {
		values["vcpusPerCore"] = number(topology.get("SOCKETS")) * number(topology.get("THREADS"))
		values["pinned"] = isPinned(topology.get("PIN_POLICY"))
	}

	readHardware(c, element, values)
	object.Partial = lacksActions(element)

	attributes := values.Record("attributes")
	maps.DeleteFunc(attributes, func(key string, _ any) bool { return configurationKeys.MatchString(key) })
	maps.Copy(attributes, new(attributeMap).read(configurationOf(hardware)))

	for _, name := range new(attributeMap).repeated(hardware) {
		if configurationKeys.MatchString(name) {
			values["repeated"] = trim(values.Text("repeated") + " " + name)
			maps.Copy(values.Record(vectorsField), new(attributeMap).readVectors(newDocument(hardware.all(name)...)))
		}
	}

	if last := lastPlacement(element); last != nil {
		values["systemDatastore"] = spec.Ref{Kind: "Datastore", ID: last.get("DS_ID")}
	}
	for _, id := range hostOf(element) {
		values["host"] = spec.Ref{Kind: "Host", ID: id}
	}
	if values["powerState"] == failed {
		object.Failure = "it has failed: " + vmError(element)
	}
	object.Losses = vmLosses(element)
	object.Undeclarable = append(object.Undeclarable, undeclarableHardware(element)...)
	if router := hardware.get("VROUTER_ID"); router != "" {
		object.ManagedBy = "virtual router " + router
	}
}

func lookUpVM(r *reading, element *node, object *backends.Object) error {
	return cmp.Or(markVolumes(r, element, object), noteVersion(r, object), leaveReferencesToRouter(r, element, object))
}

// lastPlacement returns nil for a VM that has never been on a host.
func lastPlacement(vm *node) *node {
	if history := vm.all("HISTORY_RECORDS/HISTORY"); len(history) > 0 {
		return history[len(history)-1]
	}
	return nil
}

// hostOf returns the ID of the host that a VM is on, or nothing.
func hostOf(vm *node) []string {
	if slices.Contains([]string{undeployed, stopped, hold}, powerState(vm)) {
		return nil
	}
	return lastPlacement(vm).texts("HID")
}

// chosenHardware are the settings that somebody has chosen if they are there, and that an export does not hold.
// A device's other keys cannot be told from those that oned copies from its image or network.
var chosenHardware = strings.Fields(`CPU_COST DISK_COST MEMORY_COST EMULATOR MEMORY_SLOTS NIC_DEFAULT
	PCI/TYPE TOPOLOGY/MEMORY_ACCESS TPM CONTEXT/FILES_DS DISK/CACHE DISK/IO DISK/DISCARD DISK/IOTHREAD DISK/VIRTIO_BLK_QUEUES
	DISK/TOTAL_IOPS_SEC DISK/READ_IOPS_SEC DISK/WRITE_IOPS_SEC DISK/TOTAL_BYTES_SEC DISK/READ_BYTES_SEC DISK/WRITE_BYTES_SEC NIC/VIRTIO_QUEUES`)

func undeclarableHardware(vm *node) (names []string) {
	hardware := vm.first("TEMPLATE")
	for _, path := range chosenHardware {
		if hardware.first(path) != nil {
			names = append(names, path)
		}
	}
	for _, name := range new(attributeMap).undeclarable(hardware) {
		if configurationKeys.MatchString(name) && singleVectors.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}

func resizeEffect(edit spec.Edit) (spec.Effect, error) {
	if slices.Contains([]string{hold, poweroff, undeployed}, edit.Live.Text("powerState")) || growsLive(edit.Live, edit.Want) {
		return spec.Live, nil
	}
	return spec.Restart, cmp.Or(checkSound(edit.Live.Text("powerState")), checkThawed(edit.Live, edit.Want))
}

// checkThawed refuses a change to a VM that is frozen, and is to stay so.
func checkThawed(live, want spec.Values) error {
	if state := live.Text("powerState"); frozen(state) && !pluggable(want.Text("powerState")) {
		return fmt.Errorf("OpenNebula cannot change this in a VM that is %s: set powerState to running or poweroff", state)
	}
	return nil
}
