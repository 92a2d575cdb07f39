package vsphere

import (
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

const (
	// NIC n, which the VM's files call ethernetn, is unit firstNICUnit+n of the PCI controller.
	firstNICUnit = 7
	lastNICSlot  = 9

	manualMAC    = string(types.VirtualEthernetCardMacTypeManual)
	generatedMAC = string(types.VirtualEthernetCardMacTypeGenerated)
)

func nicSlotField() spec.Field {
	return spec.Field{Name: "slot", Type: spec.Int, Flags: spec.Required, Normalize: kit.Between(0, lastNICSlot), Doc: "The NIC's number, from 0 to 9."}
}

func nicsField() field {
	network := withFacts(reference("network", kindNetwork, 0, "The network or port group it is on. A new NIC needs it."), "folder")
	network.To = []string{kindNetwork, kindPortGroup}
	return from(spec.Field{
		Name: "nics", Type: spec.Parts, Key: []string{"slot"}, Effect: nicEffect, Doc: "Its network cards. Those for SR-IOV are left alone.",
		Fields: []spec.Field{
			nicSlotField(), network,
			{Name: "adapter", Enum: []string{"vmxnet3", "e1000e", "e1000"}, Flags: spec.Immutable, Doc: "The kind of card. A new NIC is a vmxnet3."},
			{Name: "mac", Normalize: kit.Text(kit.MAC), Doc: "A MAC address set by hand; null has vCenter choose. Changing it needs a stopped VM."},
			{Name: "connected", Type: spec.Bool, Doc: "Whether it is connected when the VM starts, as a new NIC is. A change also applies at once."},
			{Name: "assignedMAC", Flags: spec.ReadOnly, Doc: "The MAC address that vCenter chose, if it did."},
			{Name: "plugged", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether it is connected now, in a VM that runs."},
		},
	}, readNICs, devicesPath, powerPath, pendingCustomizationPath, customizingPath)
}

func nicSlot(nic types.BaseVirtualEthernetCard) int64 {
	return int64(orZero(nic.GetVirtualEthernetCard().UnitNumber)) - firstNICUnit
}

func (set *deviceSet) nicSlots() []int64 {
	var slots []int64
	for _, nic := range devicesOf[types.BaseVirtualEthernetCard](set) {
		slots = append(slots, nicSlot(nic))
	}
	slices.Sort(slots)
	return slots
}

func adapterOf(nic types.BaseVirtualEthernetCard) any {
	switch nic.(type) {
	case *types.VirtualVmxnet3:
		return "vmxnet3"
	case *types.VirtualE1000e:
		return "e1000e"
	case *types.VirtualE1000:
		return "e1000"
	}
	return nil
}

func newAdapter(adapter string) types.BaseVirtualEthernetCard {
	switch adapter {
	case "e1000e":
		return &types.VirtualE1000e{}
	case "e1000":
		return &types.VirtualE1000{}
	}
	return &types.VirtualVmxnet3{}
}

func readNICs(r *record) any {
	var parts []any
	for _, nic := range devicesOf[types.BaseVirtualEthernetCard](r.deviceSet()) {
		card, at := nic.GetVirtualEthernetCard(), nicSlot(nic)
		if at < 0 || at > lastNICSlot {
			continue
		}
		part := spec.Values{"slot": at, "network": r.networkOf(card), "adapter": adapterOf(nic), "connected": orZero(card.Connectable).StartConnected}
		if isCustomizing(r.entity) {
			part["connected"] = spec.Unknown{}
		} else if powerOf(r.entity) == running {
			part["plugged"] = orZero(card.Connectable).Connected
		}
		if card.AddressType == manualMAC {
			part["mac"] = card.MacAddress
		} else {
			part["assignedMAC"] = card.MacAddress
		}
		parts = append(parts, part)
	}
	return parts
}

// networkOf is nil for a NIC whose network has gone.
func (r *record) networkOf(card *types.VirtualEthernetCard) any {
	var key string
	switch backing := card.Backing.(type) {
	case *types.VirtualEthernetCardNetworkBackingInfo:
		return r.tree.value(orZero(backing.Network))
	case *types.VirtualEthernetCardDistributedVirtualPortBackingInfo:
		key = backing.Port.PortgroupKey
	case *types.VirtualEthernetCardOpaqueNetworkBackingInfo:
		key = backing.OpaqueNetworkId
	}
	if key == "" {
		return nil
	}
	id, known := r.tree.networks[key]
	r.stale = r.stale || !known
	return r.tree.value(r.tree.nodes[id].ref)
}

// warnOfUnpluggedNICs tells of a NIC that starts as declared, and has been plugged or unplugged since.
// Somebody may have done that to isolate the VM, so it is left as it is.
func warnOfUnpluggedNICs(r *review) {
	for _, declared := range r.Stated.Records("nics") {
		nic, want := partWith(r.Live.Records("nics"), "slot", declared["slot"]), declared["connected"]
		if want == nil || nic["connected"] != want || nic["plugged"] == nil || nic["plugged"] == want {
			continue
		}
		state := "unplugged"
		if nic.Bool("plugged") {
			state = "plugged in"
		}
		r.report("nics", "NIC %d is %s now, though it has connected: %t. It stays so until the VM next starts, or you change it in vCenter", nic.Int("slot"), state, want)
	}
}

func checkNewNIC(nic spec.Values) error {
	if nic["network"] == nil {
		return fmt.Errorf("the new NIC %d needs a network", nic.Int("slot"))
	}
	return nil
}

func nicEffect(edit spec.Edit) (spec.Effect, error) {
	before, after := records(edit.Before, edit.After)
	if before == nil {
		if err := checkNewNIC(after); err != nil {
			return "", err
		}
	}
	if before != nil && after != nil && before.Text("mac") != after.Text("mac") || edit.Live.Text("powerState") == suspended {
		return needsStop(edit)
	}
	return spec.Live, nil
}

func (op *operation) changeNIC(set *deviceSet, before, after spec.Values) error {
	part := after
	if part == nil {
		part = before
	}
	nics := devicesOf[types.BaseVirtualEthernetCard](set)
	at := slices.IndexFunc(nics, func(nic types.BaseVirtualEthernetCard) bool { return nicSlot(nic) == part.Int("slot") })
	if at >= 0 {
		device, _ := nics[at].(types.BaseVirtualDevice)
		if after != nil && (after["adapter"] == nil || after["adapter"] == adapterOf(nics[at])) {
			op.configureNIC(nics[at].GetVirtualEthernetCard(), before, after)
			set.edit(device)
			return nil
		}
		set.remove(device, "") // on its own, or as a clone gets another kind of card than its template has
	}
	if after == nil {
		return nil
	}
	return op.addNIC(set, after)
}

func (op *operation) addNIC(set *deviceSet, part spec.Values) error {
	if err := checkNewNIC(part); err != nil {
		return err
	}
	nic := newAdapter(part.Text("adapter"))
	card := nic.GetVirtualEthernetCard()
	card.ControllerKey, card.UnitNumber = pciKey, new(int32(firstNICUnit+part.Int("slot")))
	card.AddressType, card.Connectable = generatedMAC, op.connection(true)
	op.configureNIC(card, nil, part)
	device, _ := nic.(types.BaseVirtualDevice)
	set.add(device, "")
	return nil
}

// configureNIC touches only what changes, so that a card keeps its port and its address.
func (op *operation) configureNIC(card *types.VirtualEthernetCard, before, after spec.Values) {
	if network := after.Ref("network"); network.ID != "" && network.ID != before.Ref("network").ID {
		card.Backing, card.ExternalId = op.nicBacking(op.tree.nodes[network.ID]), ""
	}
	if mac := after.Text("mac"); mac != before.Text("mac") {
		card.MacAddress, card.AddressType = mac, manualMAC
		if mac == "" {
			card.AddressType = generatedMAC
		}
	}
	if after["connected"] != nil && after["connected"] != before["connected"] {
		card.Connectable = op.connection(after.Bool("connected"))
	}
}

func (op *operation) nicBacking(network node) types.BaseVirtualDeviceBackingInfo {
	switch network.ref.Type {
	case moPortGroup:
		return &types.VirtualEthernetCardDistributedVirtualPortBackingInfo{
			Port: types.DistributedVirtualSwitchPortConnection{SwitchUuid: op.tree.nodes[network.switchID].key, PortgroupKey: network.key},
		}
	case moOpaque:
		return &types.VirtualEthernetCardOpaqueNetworkBackingInfo{OpaqueNetworkId: network.key, OpaqueNetworkType: network.opaqueType}
	}
	return &types.VirtualEthernetCardNetworkBackingInfo{
		VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: network.name}, Network: &network.ref,
	}
}
