package opennebula

import (
	"context"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// A lease is given out before the boot, so an address does not show that a guest is up.
var vmGuest = &spec.Guest{
	Power: "powerState", Running: running, Stopped: poweroff, Waits: []spec.WaitForm{spec.WaitGuest, spec.WaitPort},
	Agent: "one-context with REPORT_READY and a way to OneGate, or a QEMU guest agent that its host monitors",
}

const (
	// readyKey is the attribute that one-context sets through OneGate at each boot. Nothing in OpenNebula takes it back.
	readyKey = "READY"

	// A host's probe stores the guest agent's answer to a ping, or else why there is none.
	pingKey      = "VM_QEMU_PING"
	pingAnswered = "{}"
	pingDisabled = "QEMU Guest Agent monitoring disabled"
	// probePeriod is the usual number of seconds between two probes. Each is merged into the last record, so one that
	// comes before the host has started the VM gives the last boot's answer a new time.
	probePeriod = 30
)

// Guests implements backends.GuestReader.
func (c *conn) Guests(ctx context.Context, _ string, ids []string) (map[string]backends.GuestStatus, error) {
	const extended, everybodys, latest = true, -2, 0
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !isID(id) })
	listing, err := c.fetch(ctx, "VM_POOL", "one.vmpool.infoset", strings.Join(ids, ","), extended)
	if err != nil {
		return nil, err
	}
	vms, records := listing.all(vmPool.element), map[string]*node{}
	if slices.ContainsFunc(vms, func(vm *node) bool { return powerState(vm) == running }) {
		monitoring, err := c.fetch(ctx, "MONITORING_DATA", "one.vmpool.monitoring", everybodys, latest)
		if err != nil {
			return nil, err
		}
		for _, record := range monitoring.all("MONITORING") {
			records[record.get("ID")] = record
		}
	}
	statuses := map[string]backends.GuestStatus{}
	for _, vm := range vms {
		if id := vm.get("ID"); powerState(vm) != terminated {
			statuses[id] = guestStatus(vm, records[id])
		}
	}
	return statuses, nil
}

// guestStatus takes the VM's latest monitoring record, which may be nil.
func guestStatus(vm, record *node) backends.GuestStatus {
	hardware := vm.first("TEMPLATE")
	status := backends.GuestStatus{
		Running: powerState(vm) == running, State: backends.GuestDown, Addresses: leasedAddresses(hardware),
		Hostname: hardware.get("CONTEXT/SET_HOSTNAME"), UUID: hardware.get("OS/UUID"),
		MACs: slices.Concat(hardware.texts("NIC/MAC"), hardware.texts("PCI/MAC")),
	}
	switch ping := record.get(pingKey); {
	case powerState(vm) == failed:
		status.Failure = "it has failed: " + vmError(vm)
	case !status.Running:
	case ping == pingAnswered && number(record.get("TIMESTAMP")) >= number(lastPlacement(vm).get("RSTIME"))+probePeriod:
		status.State = backends.GuestUp
		status.Addresses = append(status.Addresses, strings.FieldsFunc(record.get("GUEST_IP_ADDRESSES"), func(r rune) bool { return r == ',' })...)
	case hasReported(vm):
		status.State = backends.GuestUp
	case !reportsReady(hardware) && (ping == "" || ping == pingDisabled):
		status.State = backends.GuestUnknown
	}
	return status
}

// leasedAddresses puts those first that are forwarded to the VM from outside.
func leasedAddresses(hardware *node) []string {
	var outer, own []string
	for _, nic := range slices.Concat(hardware.all("NIC"), hardware.all("PCI"), hardware.all("NIC_ALIAS")) {
		outer = append(outer, nic.texts("EXTERNAL_IP")...)
		addresses := slices.Concat(nic.texts("IP"), nic.texts("IP6"), nic.texts("IP6_GLOBAL"), nic.texts("IP6_ULA"))
		if nic.name == "NIC_ALIAS" && strings.EqualFold(nic.get("EXTERNAL"), "YES") {
			outer = append(outer, addresses...)
		} else {
			own = append(own, addresses...)
		}
	}
	return append(outer, own...)
}

// reportsReady reports whether one-context is told to set READY. If it is not, that attribute is somebody else's.
func reportsReady(hardware *node) bool { return hardware.get("CONTEXT/REPORT_READY") == "YES" }

func hasReported(vm *node) bool {
	return reportsReady(vm.first("TEMPLATE")) && vm.get("USER_TEMPLATE/"+readyKey) == "YES"
}

// forgetReport comes before a boot, so that only the new one can say that the guest is ready.
// A guest whose memory was saved carries on, and does not report again.
func (h handle) forgetReport(ctx context.Context, vm *node) error {
	if !hasReported(vm) || !slices.Contains([]string{hold, poweroff, undeployed}, powerState(vm)) {
		return nil
	}
	return h.merge(ctx, newDocument(&node{name: readyKey}))
}
