package xenorchestra

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	templateElsewhere = "the template %q is in another pool, where the VM would be made too"
	needsUserData     = "needs cloudConfig or savedCloudConfig, without which Xen Orchestra ignores it"
)

// removesDrive reports whether the server must boot the VM itself: only then does it remove the cloud-init drive.
func removesDrive(vm spec.Values) bool { return vm.Bool(destroyDriveField) && hasUserData(vm) }

// beforeFirstBoot are the fields that a new VM gets only after vm.create.
var beforeFirstBoot = []string{"iso", "bootOrder", "coresPerSocket", "minMemory"}

// checkNewVM refuses what vm.create would silently ignore, or should not do.
func checkNewVM(want spec.Values) error {
	for _, disk := range want.Records("disks") {
		if err := checkDiskName(disk); err != nil {
			return &spec.FieldError{Field: "disks", Message: err.Error()}
		}
	}
	if err := checkVMTags(want); err != nil {
		return &spec.FieldError{Field: "tags", Message: err.Error()}
	}
	for _, name := range beforeFirstBoot {
		if removesDrive(want) && want.Has(name) {
			return &spec.FieldError{Field: destroyDriveField, Message: "cannot go with " + name + " in a new VM, as Xen Orchestra would boot it before that is set: remove one of them"}
		}
	}
	_, laterNICs := splitNICs(want)
	switch {
	case isSet(want["networkConfig"]) && !hasUserData(want):
		return &spec.FieldError{Field: "networkConfig", Message: needsUserData}
	case isSet(want[savedNetworkField.Name]) && !hasUserData(want):
		return &spec.FieldError{Field: savedNetworkField.Name, Message: needsUserData}
	case removesDrive(want) && cmp.Or(powerOf(want), running) != running:
		return &spec.FieldError{Field: destroyDriveField, Message: "needs powerState running, as Xen Orchestra removes the drive only after a boot of its own"}
	case removesDrive(want) && len(laterNICs) > 0:
		return &spec.FieldError{Field: destroyDriveField, Message: "needs the NICs in slots 0, 1, 2 and so on up to 6, as others cannot be added before the first boot"}
	default:
		return nil
	}
}

// inheritedDisks has no NICs, as vm.create removes those of the template.
func inheritedDisks(want spec.Values, read func(spec.Ref) spec.Values) spec.Values {
	if want["template"] == nil {
		return nil
	}
	var disks []any
	for _, disk := range read(want.Ref("template")).Records("disks") {
		disk = maps.Clone(disk)
		delete(disk, "storage") // a plan that names no repository reads none, and could show only the ID
		disks = append(disks, disk)
	}
	return spec.Values{"disks": disks}
}

// splitNICs separates the NICs that vm.create can make, which numbers them from 0, from those after a gap.
func splitNICs(vm spec.Values) (first, later []spec.Values) {
	nics := bySlot(vm.Records("nics"))
	n := 0
	for n < min(len(nics), offeredNICSlots) && nics[n].Int("slot") == int64(n) {
		n++
	}
	return nics[:n], nics[n:]
}

func createVM(ctx context.Context, c *conn, call backends.Call) (string, error) {
	if err := c.api.CatchUp(ctx); err != nil {
		return "", api.Unsent(err)
	}
	source, err := c.require(ctx, fromMirror, kindTemplate, call.Values.Ref("template").ID)
	if err != nil {
		return "", api.Unsent(err)
	}
	template := machineOf(*source)
	if call.Values.Ref("pool").ID != template.Pool {
		return "", fmt.Errorf(templateElsewhere, template.Name)
	}
	if call.Values, err = c.withSavedConfigs(ctx, call.Values); err != nil {
		return "", api.Unsent(err)
	}
	args := newVMParams(call, template)
	if err := c.addDiskParams(ctx, args, call, template); err != nil {
		return "", api.Unsent(err)
	}
	if c.isSelfService() {
		set, err := c.require(ctx, fromServer, kindResourceSet, call.Values.Ref("resourceSet").ID)
		if err != nil {
			return "", api.Unsent(err)
		}
		args["resourceSet"], args["share"] = set.ID, set.Values.Bool("shareByDefault")
	}
	var id string
	err = c.api.Write(ctx, "vm.create", args, &id)
	if kit.IsUnknown(err) && call.Marker != "" {
		id, err = c.followLostCreate(ctx, call, err)
	}
	if err != nil {
		return id, err
	}
	e := &editor{c, backends.Object{Kind: kindVM, ID: id}}
	return id, e.finishVM(ctx, call.Values, template)
}

func newVMParams(call backends.Call, template *machine) api.Params {
	values := call.Values
	args := vmFields.params(values).With("template", template.ID).With("clone", !values.Bool("fullCopy")).
		WithText("cloudConfig", values.Text("cloudConfig")).WithText("networkConfig", values.Text("networkConfig"))
	maps.DeleteFunc(args, func(_ string, value any) bool { return value == nil }) // only vm.set takes null

	// Tags replace the template's, which must not hand on a marker of its own.
	tags := values.Texts("tags")
	if !values.Has("tags") {
		tags = append(tags, userTags(template.Tags)...)
	}
	if call.Marker != "" {
		tags = append(tags, call.Marker)
	}
	args["tags"] = tags

	if values.Has(nestedField.Name) {
		args[template.nestingParam] = values.Bool(nestedField.Name)
	}
	maps.Copy(args, template.cpuParams(values))
	if size := values.Size("memory"); size > 0 {
		args[template.Memory.createParam(size, removesDrive(values))] = size
	}
	if removesDrive(values) {
		args["bootAfterCreate"], args[destroyDriveField] = true, true
	}
	nics, _ := splitNICs(values)
	vifs := make([]api.Params, len(nics))
	for i, nic := range nics {
		vifs[i] = nicParams(nic)
	}
	return args.With("VIFs", vifs)
}

// addDiskParams edits or leaves out the template's disks, and adds the others.
func (c *conn) addDiskParams(ctx context.Context, args api.Params, call backends.Call, template *machine) error {
	vm, edited, added := call.Values, api.Params{}, []api.Params{}
	for _, removal := range call.Parts["disks"] {
		disk, _ := removal.Before.(spec.Values)
		if own, inherited := template.disk(disk.Int("slot")); inherited {
			edited[own.vbd.Position] = api.Params{"destroy": true} // the server erases the VM's copy
		}
	}
	for _, disk := range bySlot(vm.Records("disks")) {
		position := strconv.FormatInt(disk.Int("slot"), 10)
		if own, inherited := template.disk(disk.Int("slot")); inherited {
			edit, err := inheritedDiskParams(disk, own)
			if err != nil {
				return err
			}
			edited[own.vbd.Position] = edit
			continue
		}
		if err := checkNewDisk(disk, template.reservedSlots()); err != nil {
			return err
		}
		storage, err := c.storageFor(ctx, disk, template.Pool)
		if err != nil {
			return err
		}
		added = append(added, api.Params{"userdevice": position, "SR": storage, "size": disk.Size("size"), "type": "user", "name_label": diskName(disk, vm.Text("name"))})
	}
	args["existingDisks"], args["VDIs"] = edited, added
	return nil
}

func inheritedDiskParams(disk spec.Values, own drive) (api.Params, error) {
	edit := api.Params{}.WithText("name_label", disk.Text("name")).WithText("$SR", disk.Ref("storage").ID)
	has := spec.Bytes(own.vdi.Size)
	if size := disk.Size("size"); size > has {
		edit["size"] = size
	}
	return edit, checkInheritedSize(disk, has)
}

func checkInheritedSize(disk spec.Values, has spec.Bytes) error {
	if size := disk.Size("size"); disk.Has("size") && size < has && !sameDiskSize(has, size) {
		return fmt.Errorf("the template's disk in slot %d has %s, and cannot shrink to %s", disk.Int("slot"), has, size)
	}
	return nil
}

// finishVM does before the first boot what vm.create cannot. For an administrator the resource set is among that, because
// vm.create would add the set's tags and an ACL for our own user; and blocks are, because one could stop the boot.
func (e *editor) finishVM(ctx context.Context, want spec.Values, template *machine) error {
	shows := func(vm backends.Object) bool { return !e.isSelfService() || vm.Values["resourceSet"] != nil }
	if err := e.awaitChange(ctx, "the new VM", shows); err != nil {
		return err
	}
	if err := e.prepareBoot(ctx, want, template); err != nil {
		return err
	}
	if set := want.Ref("resourceSet").ID; set != "" && !e.isSelfService() {
		if err := e.moveToSet(ctx, set); err != nil {
			return err
		}
	}
	if err := e.power(ctx, cmp.Or(powerOf(want), running)); err != nil {
		return err
	}
	return e.block(ctx, slices.DeleteFunc(want.Texts("blockedOperations"), machineOf(e.live).blocks), true)
}

func (e *editor) prepareBoot(ctx context.Context, want spec.Values, template *machine) error {
	if removesDrive(want) {
		// The server only logs the failure of its own boot. Starting the VM again brings out the reason.
		err := e.awaitChange(ctx, "the boot", inState(running))
		if isNotShown(err) {
			return nil
		}
		return err
	}
	_, later := splitNICs(want)
	for _, nic := range later {
		if err := e.changeNIC(ctx, nil, nic); err != nil {
			return err
		}
	}
	if err := e.changeISO(ctx, want); err != nil {
		return err
	}
	if err := e.changeBootOrder(ctx, want); err != nil {
		return err
	}
	if m := machineOf(e.live); want.Has("cpus") || want.Has("maxCpus") || want.Has("coresPerSocket") {
		if err := e.setCores(ctx, cmp.Or(want.Int("coresPerSocket"), template.coresFor(m.CPUs.Max)), m.CPUs.Number); err != nil {
			return err
		}
	}
	if want.Has("memory") {
		if err := e.lowerStaticMax(ctx); err != nil {
			return err
		}
	}
	if err := e.setMinMemory(ctx, want); err != nil {
		return err
	}
	return e.pinMemory(ctx, machineOf(e.live).Nested)
}
