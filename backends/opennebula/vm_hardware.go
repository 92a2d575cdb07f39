package opennebula

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

var (
	vmLimits = limitFields.changed(func(b *binding) { b.Flags |= spec.CreateOnly })
	vmAlias  = newVectorType("NIC_ALIAS", slices.Concat(
		bindings{bind("NAME", spec.Field{Name: "name", Flags: spec.Required, Equal: sameNICName, Doc: "Its key. OpenNebula's own names look like NIC0_ALIAS1."})},
		aliasFields, bindings{bind("NIC_ID", readOnly("id", spec.Text, "OpenNebula's number for the alias."))},
	), spec.CreateOnly, "")
	// A host fills in both the IDs and the address of the device that it gives, so the address is not read back.
	vmPCI = newVectorType("PCI", append(
		namedDevice(spec.Required, "Its key. A device that was made without a name is PCI0, PCI1 and so on, by its ID.", pciFields(spec.CreateOnly)),
		bind("PCI_ID", readOnly("id", spec.Text, "OpenNebula's number for the device.")),
	), spec.CreateOnly, "")

	defaultBackup = spec.Values{"mode": "full", "keepLast": int64(0), "volatileDisks": false, "freeze": "none"}
)

func vmHardwareFields() []spec.Field {
	backup := backupSection.field(0)
	backup.Effect = func(edit spec.Edit) (spec.Effect, error) { return spec.Live, checkThawed(edit.Live, edit.Want) }
	return append(vmLimits.fields(),
		topologySection.field(spec.CreateOnly),
		spec.Field{Name: "numaNodes", Type: spec.List, Flags: spec.CreateOnly, Fields: numaNode.fields(), Doc: numaNodesDoc},
		spec.Field{
			Name: "aliases", Type: spec.Parts, Fields: append(vmAlias.fields(), deviceSettings), Key: []string{"name"}, Effect: aliasEffect,
			Doc: "More addresses for its NICs. They can be added and removed.",
		},
		spec.Field{
			Name: "pciDevices", Type: spec.Parts, Fields: append(vmPCI.fields(), readOnly("hostAddress", spec.Text, "The address of the device that it has.")),
			Key: []string{"name"}, Effect: pciEffect, Doc: "Devices of its host that are passed through. A change restarts a running VM.",
		},
		backup,
		spec.Field{
			Name: scheduleField, Type: spec.Parts, Fields: scheduleFields(), Normalize: normalizeAction,
			Doc: "What OpenNebula does to it later. An action is known by its content.",
		},
		readOnly("resizesLive", spec.Bool, "Whether its host's driver can resize it while it runs."),
		readOnly("balloons", spec.Bool, "Whether its memory grows by ballooning."),
		readOnly("fullBackupsOnly", spec.Bool, "Whether its disks or snapshots rule out incremental backups."),
	)
}

func readHardware(c *conn, vm *node, values spec.Values) {
	hardware := vm.first("TEMPLATE")
	vmLimits.read(hardware, values)
	if topologySection.read(hardware.first(topologySection.vector), values); !values.Bool("pinned") {
		delete(values.Record(topologySection.name), "pinPolicy")
	} else if nodes := hardware.all(numaNode.name); len(nodes) > 1 {
		for _, n := range nodes { // a VM has their memory in KiB
			values["numaNodes"] = append(values.List("numaNodes"), spec.Values{"vcpus": number(n.get("TOTAL_CPUS")), "memory": spec.Bytes(number(n.get("MEMORY")) << 10)})
		}
	}
	backup := backupSection.bound.read(vm.first("BACKUPS/BACKUP_CONFIG"), overlaid(defaultBackup))
	if backup["incrementMode"] = cmp.Or(backup.Text("incrementMode"), "cbt"); backup["mode"] != "increment" {
		delete(backup, "incrementMode")
	}
	values[backupSection.name], values[scheduleField] = backup, readActions(hardware)
	values["aliases"], values["pciDevices"] = readAliases(hardware, values.Records("nics")), readPCI(hardware)
	values["resizesLive"] = slices.Contains(c.policy.resizingDrivers, lastPlacement(vm).get("VM_MAD"))
	values["balloons"] = hardware.get("MEMORY_RESIZE_MODE") != "HOTPLUG"
	values["fullBackupsOnly"] = hardware.first("SNAPSHOT") != nil || vm.first("SNAPSHOTS/SNAPSHOT") != nil || slices.ContainsFunc(hardware.all("DISK"),
		func(disk *node) bool {
			return disk.get("IMAGE_ID") != "" && isRawFile(disk.get("FORMAT"), disk.get("TM_MAD"))
		})
}

// isRawFile tells a disk of which oned makes only full backups.
func isRawFile(format, transferDriver string) bool {
	return strings.EqualFold(format, "raw") && hasWord("ssh local shared qcow2", transferDriver)
}

func readAliases(hardware *node, nics []spec.Values) []any {
	aliases := readInterfaces(hardware, vmAlias)
	for i, vector := range hardware.all(vmAlias.name) {
		if nic := partWith(nics, "id", vector.get("PARENT_ID")); nic != nil {
			record(aliases[i])["nic"] = nic["name"]
		}
	}
	return aliases
}

// isPCINIC tells a passed-through NIC, which oned attaches as a NIC, and no field holds.
func isPCINIC(device *node) bool { return device.get("TYPE") == "NIC" }

func readPCI(hardware *node) []any {
	devices := readDevices(newDocument(slices.DeleteFunc(hardware.all(vmPCI.name), isPCINIC)...), vmPCI)
	for _, part := range devices {
		device := record(part)
		delete(device, deviceSettings.Name)
		if device["hostAddress"] = device.Text("address"); hasPCIID(device) {
			delete(device, "address")
		}
	}
	return devices
}

func hasPCIID(device spec.Values) bool {
	return device.Text("vendor")+device.Text("device")+device.Text("class") != ""
}

func unexportedOfVM(live spec.Values) []string {
	fields := []string{"host", "systemDatastore"}
	if !slices.Contains(declarableStates, live.Text("powerState")) {
		fields = append(fields, "powerState")
	}
	if reflect.DeepEqual(live.Record(backupSection.name), defaultBackup) {
		fields = append(fields, backupSection.name)
	}
	return fields
}

// growsLive reports whether a running VM takes its new size without a restart. The KVM driver sets only vcpus and memory,
// so a new cpu would have no effect until the next boot. Taking either away from a guest is not safe.
func growsLive(live, want spec.Values) bool {
	vcpus, memory := want.Int("vcpus"), want.Size("memory")
	return live.Text("powerState") == running && live.Bool("resizesLive") && live["topology"] == nil && want["cpu"] == live["cpu"] &&
		(vcpus == live.Int("vcpus") || vcpus > live.Int("vcpus") && vcpus <= live.Int("maxVcpus")) &&
		(memory == live.Size("memory") || memory > live.Size("memory") && memory <= live.Size("maxMemory") && live.Bool("balloons"))
}

func aliasEffect(edit spec.Edit) (spec.Effect, error) {
	if field := firstDifference(record(edit.Before), record(edit.After), "nic", "network", "ip"); field != "" {
		return "", fmt.Errorf("the %s of an alias cannot change: add an alias under another name and remove this one", field)
	}
	return spec.Live, checkPluggable(edit)
}

func pciEffect(edit spec.Edit) (spec.Effect, error) {
	if field := firstDifference(record(edit.Before), record(edit.After), "vendor", "device", "class"); field != "" {
		return "", fmt.Errorf("the %s of a PCI device cannot change: add a device under another name and remove this one", field)
	}
	switch state := edit.Live.Text("powerState"); state {
	case poweroff, undeployed:
		return spec.Live, nil
	case running:
		return spec.Restart, nil
	default:
		return "", fmt.Errorf("OpenNebula cannot change the PCI devices of a VM that is %s: set powerState to poweroff, and apply first", state)
	}
}

// updateAliases either removes or adds, since one comes before the changes to NICs and the other after.
func updateAliases(ctx context.Context, h handle, changes []backends.PartChange, adding bool) error {
	for _, change := range changes {
		var err error
		if after := record(change.After); after == nil && !adding {
			err = h.change(ctx, "detachnic", objectID(record(change.Before).Text("id")))
		} else if after != nil && adding {
			err = attachAlias(ctx, h, after)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func attachAlias(ctx context.Context, h handle, alias spec.Values) error {
	vm, _, err := h.settle(ctx, false)
	if err != nil {
		return err
	}
	vector := h.attachment(vmAlias, alias)
	vector.set("PARENT", parentName(vm.all("TEMPLATE/NIC"), alias.Text("nic")))
	return h.change(ctx, "attachnic", newDocument(vector))
}

// parentName returns the name that oned has for a NIC, which may be _NIC0 for NIC0.
func parentName(nics []*node, name string) string {
	if slices.ContainsFunc(nics, func(nic *node) bool { return nic.get("NAME") == "_"+name }) && ownNICName.MatchString(name) {
		return "_" + name
	}
	return name
}

// overlayAliases adds a new VM's aliases to its template's, in place of those of the same name.
func overlayAliases(p *patch, declared []spec.Values) {
	if len(declared) == 0 {
		return
	}
	all := p.merged()
	vectors := slices.DeleteFunc(all.all(vmAlias.name), func(alias *node) bool { return partWith(declared, "name", alias.get("NAME")) != nil })
	for _, values := range declared {
		vector, nic := vmAlias.write(nil, values), values.Text("nic")
		if ownNICName.MatchString(nic) && slices.ContainsFunc(all.all("NIC"), func(sent *node) bool { return sent.get("NAME") == nic }) {
			vector.set("PARENT", "_"+nic)
		}
		vectors = append(vectors, vector)
	}
	p.replace(vmAlias.name, vectors)
}

func updatePCI(ctx context.Context, h handle, changes []backends.PartChange) error {
	for _, change := range removalsFirst(changes) {
		var err error
		if after := record(change.After); after == nil {
			err = h.change(ctx, "detachpci", objectID(record(change.Before).Text("id")))
		} else {
			err = h.change(ctx, "attachpci", newDocument(vmPCI.write(nil, after)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// updateBackup sends all the settings, since oned reads INCREMENT_MODE only together with MODE.
func updateBackup(ctx context.Context, h handle, call backends.Call) error {
	if !call.Values.Has(backupSection.name) {
		return nil
	}
	settings := overlaid(call.Live.Values.Record(backupSection.name), call.Values.Record(backupSection.name))
	return h.change(ctx, "updateconf", newDocument(backupSection.bound.write(&node{name: backupSection.vector}, settings)), mergeMode)
}
