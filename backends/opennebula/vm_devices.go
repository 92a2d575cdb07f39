package opennebula

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

var (
	vmDisk = newVectorType("DISK", append(
		namedDevice(spec.Required, "Its key. A disk that was made without a name is disk0, disk1 and so on, by its ID.", diskFields),
		bind("DISK_ID", spec.Field{Name: "id", Flags: spec.ReadOnly, Doc: "OpenNebula's number for the disk."}),
		bind("PERSISTENT", spec.Field{Name: "persistent", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether its image keeps what the VM writes."}),
	), spec.CreateOnly, "")
	vmNIC = newVectorType("NIC", append(
		append(bindings{bind("NAME", spec.Field{
			Name: "name", Flags: spec.Required, Equal: sameNICName, Doc: "Its key. A NIC that was made without a name is NIC0, NIC1 and so on, by its ID.",
		})}, nicFields...),
		bind("ALIAS_IDS", spec.Field{Name: "aliases", Flags: spec.ReadOnly, Doc: "OpenNebula's numbers for its aliases."}).formerAttribute(),
		bind("NIC_ID", spec.Field{Name: "id", Flags: spec.ReadOnly, Doc: "OpenNebula's number for the NIC."}),
		bind("MAC", spec.Field{Name: "mac", Flags: spec.ReadOnly, Doc: "Its MAC address."}).formerAttribute(),
	), spec.CreateOnly, "")
	diskManager = spec.Field{Name: spec.ManagedByField, Flags: spec.ReadOnly, Doc: "The system that has attached the disk, such as Kubernetes."}

	// ownNICName matches the names that oned keeps for itself to give. A NIC that is sent as NIC0 becomes _NIC0.
	ownNICName = regexp.MustCompile(`^NIC\d+(_ALIAS\d+)?$`)
)

// deviceName returns the key of a DISK or NIC that has, or will get, that ID.
func deviceName(vector, name, id string) string {
	if vector == "DISK" {
		return cmp.Or(name, "disk"+id)
	}
	return cmp.Or(name, vector+id)
}

// sameNICName lets a document say _NIC0, as oned shows it, for the NIC that is read as NIC0.
func sameNICName(live, want any) bool {
	return live == want || ownNICName.MatchString(format(live)) && want == "_"+format(live)
}

func readNICs(hardware *node) []any { return readInterfaces(hardware, vmNIC) }

// readInterfaces gives a NIC or alias that oned has renamed the name that it was sent, unless another has that.
func readInterfaces(hardware *node, device vectorType) []any {
	nics := readDevices(hardware, device)
	for _, nic := range nics {
		sent, renamed := strings.CutPrefix(record(nic).Text("name"), "_")
		if renamed && ownNICName.MatchString(sent) && !hasDevice(nics, sent) {
			record(nic)["name"] = sent
		}
	}
	return nics
}

func hasDevice(devices []any, name string) bool {
	return slices.ContainsFunc(devices, func(device any) bool { return record(device).Text("name") == name })
}

func readDevices(hardware *node, device vectorType) []any {
	var list []any
	for _, vector := range hardware.all(device.name) {
		values := device.read(vector)
		name := deviceName(device.name, vector.get("NAME"), values.Text("id"))
		if hasDevice(list, name) {
			name += "-" + values.Text("id") // oned does not keep names apart
		}
		values["name"] = name
		if settings := readSettings(vector); settings != nil {
			values[deviceSettings.Name] = settings
		}
		if values.Has("image") {
			// oned copies these from the image and its datastore.
			delete(values, "type")
			delete(values, "format")
		}
		list = append(list, values)
	}
	return list
}

func persistent(disk *node) bool { return strings.EqualFold(disk.get("PERSISTENT"), "YES") }

func vmLosses(vm *node) []string {
	var losses []string
	for _, disk := range vm.all("TEMPLATE/DISK") {
		if persistent(disk) || hasVolumeSerial(disk) {
			continue
		}
		id := disk.get("DISK_ID")
		name := deviceName(disk.name, disk.get("NAME"), id)
		losses = append(losses, fmt.Sprintf("disk %s (%s)", name, vmDisk.read(disk).Size("size")))
		for _, tree := range vm.all("SNAPSHOTS") {
			if tree.get("DISK_ID") == id {
				losses = append(losses, snapshotLosses(tree.all("SNAPSHOT"), " of disk "+name)...)
			}
		}
	}
	return append(losses, snapshotLosses(vm.all("TEMPLATE/SNAPSHOT"), "")...)
}

func writeDevice(device vectorType, base *node, values spec.Values) *node {
	vector := layOver(device, base, values)
	if device.name == "DISK" && vector.get("IMAGE_ID")+vector.get("IMAGE") == "" {
		vector.set("TYPE", cmp.Or(vector.get("TYPE"), "fs"))
		vector.set("FORMAT", cmp.Or(vector.get("FORMAT"), "raw"))
	}
	return vector
}

// checkPluggable refuses a change of hardware to a VM that is on no host, and is not about to be.
func checkPluggable(edit spec.Edit) error {
	state := edit.Live.Text("powerState")
	if err := checkSound(state); err != nil {
		return err
	}
	if !pluggable(state) && !pluggable(edit.Want.Text("powerState")) {
		return fmt.Errorf("OpenNebula cannot change the devices of a VM that is %s: set powerState to running or poweroff", state)
	}
	return nil
}

func diskEffect(edit spec.Edit) (spec.Effect, error) {
	before, after := record(edit.Before), record(edit.After)
	if field := firstDifference(before, after, "image", "type", "format", "target"); field != "" {
		return "", fmt.Errorf("the %s of a disk cannot change: add a disk under another name and remove this one, or use --replace", field)
	}
	switch {
	case before == nil && after["image"] == nil && after["size"] == nil && after["attributes"] == nil:
		return "", errors.New("a new disk needs an image or a size")
	case after != nil && after.Size("size") < before.Size("size"):
		return "", fmt.Errorf("a disk cannot shrink from %s to %s", before.Size("size"), after.Size("size"))
	case after == nil && !before.Bool("persistent"):
		return spec.DataLoss, checkPluggable(edit)
	}
	return spec.Live, checkPluggable(edit)
}

func nicEffect(edit spec.Edit) (spec.Effect, error) {
	before, after := record(edit.Before), record(edit.After)
	if field := firstDifference(before, after, "network", "ip", "model"); field != "" {
		return "", fmt.Errorf("the %s of a NIC cannot change: add a NIC under another name and remove this one", field)
	}
	if before != nil && after != nil {
		return spec.Live, checkSound(edit.Live.Text("powerState"))
	}
	if aliases := before.Text("aliases"); aliases != "" && partWith(edit.Want.Records("aliases"), "nic", before["name"]) != nil {
		return "", fmt.Errorf("removing the NIC would take along its aliases, with NIC_ID %s: remove those too", aliases)
	}
	return spec.Live, checkPluggable(edit)
}

func updateDisks(ctx context.Context, h handle, changes []backends.PartChange) error {
	for _, change := range removalsFirst(changes) {
		before, after := record(change.Before), record(change.After)
		var err error
		switch id := objectID(before.Text("id")); {
		case before.Text(spec.ManagedByField) != "":
			err = fmt.Errorf("the disk %s is managed by %s, and invctl does not change it", before.Text("name"), before.Text(spec.ManagedByField))
		case after == nil:
			err = h.change(ctx, "detach", id)
		case before == nil:
			err = h.change(ctx, "attach", newDocument(h.attachment(vmDisk, after)))
		default:
			err = h.change(ctx, "diskresize", id, format(after["size"]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// updateNICs adds and removes. The only other change is left to updateSecurityGroups, which a VM on hold allows too.
func updateNICs(ctx context.Context, h handle, changes []backends.PartChange) error {
	for _, change := range removalsFirst(changes) {
		before, after := record(change.Before), record(change.After)
		var err error
		switch {
		case after == nil:
			err = h.change(ctx, "detachnic", objectID(before.Text("id")))
		case before == nil:
			err = attachNIC(ctx, h, after)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func updateSecurityGroups(ctx context.Context, h handle, changes []backends.PartChange) error {
	for _, change := range changes {
		if before, after := record(change.Before), record(change.After); before != nil && after != nil {
			if err := changeSecurityGroups(ctx, h, before, after); err != nil {
				return err
			}
		}
	}
	return nil
}

func attachNIC(ctx context.Context, h handle, nic spec.Values) error {
	if err := h.change(ctx, "attachnic", newDocument(h.attachment(vmNIC, nic))); err != nil || !nic.Has("securityGroups") {
		return err
	}
	vm, _, err := h.settle(ctx, false)
	if err != nil {
		return err
	}
	return trimSecurityGroups(ctx, h, vm, nic)
}

// trimSecurityGroups takes away those that a new NIC has inherited from its network, if it lists its own.
func trimSecurityGroups(ctx context.Context, h handle, vm *node, nic spec.Values) error {
	for _, attached := range readNICs(vm.first("TEMPLATE")) {
		if nic.Has("securityGroups") && sameNICName(record(attached)["name"], nic["name"]) {
			return changeSecurityGroups(ctx, h, record(attached), nic)
		}
	}
	return nil
}

// changeSecurityGroups leaves the NIC attached, with its addresses. It joins the new groups before it leaves the old.
func changeSecurityGroups(ctx context.Context, h handle, before, after spec.Values) error {
	apply := func(verb string, these, unless spec.Values) error {
		for _, id := range idsOf(these.Refs("securityGroups")) {
			if slices.Contains(idsOf(unless.Refs("securityGroups")), id) {
				continue
			}
			err := h.change(ctx, verb, objectID(before.Text("id")), objectID(id))
			if verb == "attachsg" && (err == nil || kit.IsTransient(err)) {
				err = cmp.Or(h.awaitRules(ctx, objectID(id)), err)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	if err := apply("attachsg", after, before); err != nil {
		return err
	}
	return apply("detachsg", before, after)
}
