package vsphere

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// The types of SCSI controllers.
const (
	paravirtual = "paravirtual"
	lsiLogicSAS = "lsiLogicSAS"
	lsiLogic    = "lsiLogic"
	busLogic    = "busLogic"
)

const unshared = "none"

var (
	controllerPattern = regexp.MustCompile(`^scsi[0-3]$`)
	busSharings       = vocabulary[types.VirtualSCSISharing]{
		{unshared, types.VirtualSCSISharingNoSharing}, {"virtual", types.VirtualSCSISharingVirtualSharing}, {"physical", types.VirtualSCSISharingPhysicalSharing},
	}
)

func controllersField() field {
	return from(spec.Field{
		Name: "controllers", Type: spec.Parts, Key: []string{"slot"}, Effect: controllerEffect,
		Doc: "Its SCSI controllers. One that a disk needs is added without being stated here.",
		Fields: []spec.Field{
			{Name: "slot", Flags: spec.Required, Normalize: kit.Typed(normalizeController), Doc: "Which one it is, from scsi0 to scsi3."},
			{Name: "type", Enum: []string{paravirtual, lsiLogicSAS, lsiLogic, busLogic}, Doc: "Its model, for which the guest needs a driver. A new one is like the VM's others."},
			{Name: "sharing", Enum: busSharings.words(), Doc: "Whether VMs on one host (virtual) or on any (physical) may share its disks."},
		},
	}, readControllers, devicesPath).needing("disks", "hasSnapshot")
}

func normalizeController(text string) (string, error) {
	if !controllerPattern.MatchString(strings.ToLower(text)) {
		return "", fmt.Errorf("%q is not one of scsi0, scsi1, scsi2 and scsi3", text)
	}
	return strings.ToLower(text), nil
}

func controllerSlot(controller types.BaseVirtualSCSIController) string {
	return busSCSI + formatID(controller.GetVirtualSCSIController().BusNumber)
}

func controllerType(controller any) any {
	switch controller.(type) {
	case *types.ParaVirtualSCSIController:
		return paravirtual
	case *types.VirtualLsiLogicSASController:
		return lsiLogicSAS
	case *types.VirtualLsiLogicController:
		return lsiLogic
	case *types.VirtualBusLogicController:
		return busLogic
	}
	return spec.Unknown{}
}

func newSCSIController(model string) types.BaseVirtualDevice {
	scsi := types.VirtualSCSIController{SharedBus: types.VirtualSCSISharingNoSharing, ScsiCtlrUnitNumber: scsiOwnUnit}
	switch model {
	case lsiLogicSAS:
		return &types.VirtualLsiLogicSASController{VirtualSCSIController: scsi}
	case lsiLogic:
		return &types.VirtualLsiLogicController{VirtualSCSIController: scsi}
	case busLogic:
		return &types.VirtualBusLogicController{VirtualSCSIController: scsi}
	}
	return &types.ParaVirtualSCSIController{VirtualSCSIController: scsi}
}

// usualSCSIType is that of the VM's other controllers, or else one for which the guest has a driver.
func (set *deviceSet) usualSCSIType(guest string) string {
	switch {
	case len(devicesOf[*types.ParaVirtualSCSIController](set)) > 0:
	case len(devicesOf[*types.VirtualLsiLogicController](set)) > 0:
		return lsiLogic
	case len(devicesOf[*types.VirtualLsiLogicSASController](set)) > 0, strings.HasPrefix(guest, "win"):
		return lsiLogicSAS
	}
	return paravirtual
}

func readControllers(r *record) any {
	var parts []any
	for _, controller := range devicesOf[types.BaseVirtualSCSIController](r.deviceSet()) {
		parts = append(parts, spec.Values{
			"slot": controllerSlot(controller), "type": controllerType(controller), "sharing": busSharings.word(controller.GetVirtualSCSIController().SharedBus),
		})
	}
	return parts
}

// hasUsualControllers reports whether a VM that was made from its disks alone would have the same.
func hasUsualControllers(vm spec.Values) bool {
	usual := (&deviceSet{}).usualSCSIType(vm.Text("guestId"))
	return !slices.ContainsFunc(vm.Records("controllers"), func(controller spec.Values) bool {
		return controller["type"] != usual || controller["sharing"] != unshared
	})
}

func controllerEffect(edit spec.Edit) (spec.Effect, error) {
	before, after := records(edit.Before, edit.After)
	shares := cmp.Or(after.Text("sharing"), unshared) != unshared
	for _, disk := range edit.Want.Records("disks") {
		if after == nil && strings.HasPrefix(disk.Text("slot"), before.Text("slot")+":") {
			return "", fmt.Errorf("disk %s is on it: state the controller, or remove the disk too", disk.Text("slot"))
		}
	}
	switch {
	case shares && edit.Live.Bool("hasSnapshot"):
		return "", fmt.Errorf("a VM that has snapshots cannot share %s: remove them first", after.Text("slot"))
	case before == nil && !shares && edit.Live.Text("powerState") != suspended:
		return spec.Live, nil
	}
	return needsStop(edit)
}

// changeController gives a controller another type by putting a new one under its devices, as an edit cannot.
func (op *operation) changeController(set *deviceSet, before, after spec.Values) {
	at := cmp.Or(after.Text("slot"), before.Text("slot"))
	var old types.BaseVirtualDevice
	sharing := types.VirtualSCSISharingNoSharing
	for _, controller := range devicesOf[types.BaseVirtualSCSIController](set) {
		if controllerSlot(controller) == at {
			old, _ = controller.(types.BaseVirtualDevice)
			sharing = controller.GetVirtualSCSIController().SharedBus
		}
	}
	sharing = cmp.Or(busSharings.value(after["sharing"]), sharing)
	if old != nil && after != nil && (after.Text("type") == "" || after["type"] == controllerType(old)) {
		old.(types.BaseVirtualSCSIController).GetVirtualSCSIController().SharedBus = sharing
		set.edit(old)
		return
	}
	if old != nil {
		set.remove(old, "")
	}
	if after == nil {
		return
	}
	made := newSCSIController(cmp.Or(after.Text("type"), set.usualSCSIType(op.after().Text("guestId"))))
	scsi := made.(types.BaseVirtualSCSIController).GetVirtualSCSIController()
	scsi.SharedBus = sharing
	scsi.BusNumber, _ = parseID(strings.TrimPrefix(at, busSCSI)) // it was checked when it was decoded
	set.add(made, "")
	for _, device := range set.devices {
		if old != nil && device.GetVirtualDevice().ControllerKey == old.GetVirtualDevice().Key {
			device.GetVirtualDevice().ControllerKey = scsi.Key
			set.edit(device)
		}
	}
}
