package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	toolsRunningPath = "guest.toolsRunningStatus"
	toolsVersionPath = "guest.toolsVersionStatus2"
	guestNamePath    = "guest.hostName"
	guestNICsPath    = "guest.net"
	bootTimePath     = "runtime.bootTime"
)

// statusPaths leave out guest.ipAddress, which vCenter keeps from one boot to the next.
var statusPaths = []string{
	powerPath, connectionPath, bootTimePath, uuidPath, devicesPath,
	toolsRunningPath, toolsVersionPath, guestNamePath, guestNICsPath, pendingCustomizationPath, customizingPath,
}

func vmGuest() *spec.Guest {
	return &spec.Guest{
		Power: "powerState", Running: running, Stopped: stopped, Template: "isTemplate", Agent: "VMware Tools",
		Waits:  []spec.WaitForm{spec.WaitGuest, spec.WaitAddress, spec.WaitPort},
		SetsUp: func(want spec.Values) bool { return want["customization"] != nil },
	}
}

// Guests implements backends.GuestReader.
func (c *conn) Guests(ctx context.Context, kind string, ids []string) (map[string]backends.GuestStatus, error) {
	if kind != kindVM {
		return nil, fmt.Errorf("a %s has no guest", kind)
	}
	vms, err := c.fetchGuests(ctx, ids)
	if err != nil {
		return nil, err
	}
	customizations, err := c.customizations(ctx, vms)
	if err != nil {
		return nil, err
	}
	statuses := make(map[string]backends.GuestStatus, len(vms))
	for _, vm := range vms {
		status, customization := guestStatus(vm), customizations[vm.Ref.Value]
		status.Pending, status.Failure = customization.pending, customization.failure
		statuses[vm.Ref.Value] = status
	}
	return statuses, nil
}

// fetchGuests lets no VM that vCenter has lost touch with fail the read of the others.
func (c *conn) fetchGuests(ctx context.Context, ids []string) (vms []entity, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	refs := make([]moRef, len(ids))
	for i, id := range ids {
		refs[i] = moRef{Type: moVM, Value: id}
	}
	err = c.RetrieveAsServed(ctx, api.FilterOf(refs, types.PropertySpec{Type: moVM, PathSet: statusPaths}), func(page []entity) error {
		for _, vm := range page {
			if vm.Withheld != nil && !isOutOfReach(vm) {
				return vm.Withheld
			}
		}
		vms = append(vms, page...)
		return nil
	})
	return vms, err
}

// isOutOfReach is true of a VM whose host or files vCenter cannot reach. All that it says of the VM is then old.
func isOutOfReach(vm entity) bool {
	state, known := api.Lookup[types.VirtualMachineConnectionState](vm, connectionPath)
	return known && state != types.VirtualMachineConnectionStateConnected
}

func isRunning(vm entity) bool { return powerOf(vm) == running && !isOutOfReach(vm) }

func lacksTools(vm entity) bool {
	return api.Prop[string](vm, toolsVersionPath) == string(types.VirtualMachineToolsVersionStatusGuestToolsNotInstalled)
}

// guestStatus believes a guest's name and addresses only while Tools runs, as vCenter keeps the last that it heard.
func guestStatus(vm entity) backends.GuestStatus {
	status := backends.GuestStatus{Running: isRunning(vm), State: backends.GuestDown, UUID: api.Prop[string](vm, uuidPath)}
	cards := devicesOf[types.BaseVirtualEthernetCard](newDeviceSet(vm))
	slices.SortStableFunc(cards, func(a, b types.BaseVirtualEthernetCard) int { return cmp.Compare(nicSlot(a), nicSlot(b)) })
	for _, card := range cards {
		if mac := card.GetVirtualEthernetCard().MacAddress; mac != "" {
			status.MACs = append(status.MACs, mac)
		}
	}
	switch {
	case status.Running && api.Prop[string](vm, toolsRunningPath) == string(types.VirtualMachineToolsRunningStatusGuestToolsRunning):
		status.State, status.Hostname = backends.GuestUp, api.Prop[string](vm, guestNamePath)
		status.Addresses = guestAddresses(api.Prop[types.ArrayOfGuestNicInfo](vm, guestNICsPath).GuestNicInfo, cards)
	case isOutOfReach(vm), status.Running && lacksTools(vm):
		status.State = backends.GuestUnknown
	}
	return status
}

// guestAddresses goes by the VM's NICs, as Tools lists interfaces in any order. The guest's own, such as bridges, come last.
func guestAddresses(interfaces []types.GuestNicInfo, cards []types.BaseVirtualEthernetCard) []string {
	byCard := make([][]netip.Addr, len(cards)+1)
	for _, nic := range interfaces {
		at := slices.IndexFunc(cards, func(card types.BaseVirtualEthernetCard) bool {
			return card.GetVirtualEthernetCard().Key == nic.DeviceConfigId
		})
		if at < 0 {
			at = len(cards)
		}
		byCard[at] = append(byCard[at], usableAddresses(nic)...)
	}
	var texts []string
	for _, addresses := range byCard {
		slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return cmp.Compare(a.BitLen(), b.BitLen()) })
		for _, address := range addresses {
			texts = append(texts, address.String())
		}
	}
	return texts
}

var unusableStates = []types.NetIpConfigInfoIpAddressStatus{
	types.NetIpConfigInfoIpAddressStatusTentative, types.NetIpConfigInfoIpAddressStatusDuplicate,
	types.NetIpConfigInfoIpAddressStatusInvalid, types.NetIpConfigInfoIpAddressStatusInaccessible,
}

func usableAddresses(nic types.GuestNicInfo) (addresses []netip.Addr) {
	if !nic.Connected {
		return nil
	}
	texts := nic.IpAddress // all that an old Tools gives
	if nic.IpConfig != nil {
		texts = nil
		for _, entry := range nic.IpConfig.IpAddress {
			if !slices.Contains(unusableStates, types.NetIpConfigInfoIpAddressStatus(entry.State)) {
				texts = append(texts, entry.IpAddress)
			}
		}
	}
	for _, text := range texts {
		if address, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
