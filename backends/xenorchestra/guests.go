package xenorchestra

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

var vmGuest = spec.Guest{
	Power: powerField.Name, Running: running, Stopped: halted, Agent: "the guest agent (xe-guest-utilities)",
	Waits: []spec.WaitForm{spec.WaitGuest, spec.WaitAddress, spec.WaitPort},
}

// Guests implements backends.GuestReader. The VMs and their NICs come in one reply.
func (c *conn) Guests(ctx context.Context, _ string, ids []string) (map[string]backends.GuestStatus, error) {
	terms := anyOf("id", ids) + " " + anyOf("$VM", ids)
	if len(ids) > idsPerRequest { // the server would try each ID on each of its objects
		terms = anyOf("type", []string{typeVM, typeVIF})
	}
	found, err := newView(c).queryFor(ctx, ids, terms)
	if err != nil {
		return nil, err
	}
	statuses := map[string]backends.GuestStatus{}
	for _, id := range ids {
		if vm := found[id]; vm != nil && vm.Type == typeVM {
			statuses[id] = guestStatus(vm, found)
		}
	}
	return statuses, nil
}

// guestStatus believes only a VM that runs. The pool keeps a guest's last report after a shutdown, and copies it
// to clones, but deletes it before each start. The server does not pass on the host name in that report.
func guestStatus(vm *record, records map[string]*record) backends.GuestStatus {
	status := backends.GuestStatus{UUID: vm.ID, MACs: macsOf(vm, records), State: backends.GuestDown}
	if !strings.EqualFold(vm.PowerState, running) {
		return status
	}
	// Drivers are no sign of a guest that is up, since a kernel loads them first. Until an agent reports,
	// a guest that has none looks like one that is booting.
	status.Running, status.State, status.Addresses = true, backends.GuestUnknown, orderedAddresses(vm.Addresses)
	if vm.AgentReports {
		status.State = backends.GuestUp
	}
	return status
}

func macsOf(vm *record, records map[string]*record) (macs []string) {
	vifs := selected(records, append([]string{}, vm.VIFs...))
	slices.SortFunc(vifs, func(a, b *record) int { return compareNumerals(a.Device, b.Device) })
	for _, vif := range vifs {
		macs = append(macs, strings.ToLower(vif.MAC))
	}
	return macs
}

// orderedAddresses sorts a guest's addresses by their keys, which are like "0/ipv4/1": the NIC, the family, and a count.
func orderedAddresses(byKey map[string]string) (addresses []string) {
	keys := slices.SortedFunc(maps.Keys(byKey), func(a, b string) int {
		return slices.CompareFunc(strings.Split(a, "/"), strings.Split(b, "/"), compareNumerals)
	})
	for _, key := range keys {
		addresses = append(addresses, byKey[key])
	}
	return addresses
}

// compareNumerals puts "2" before "10", and compares other texts as they are.
func compareNumerals(a, b string) int {
	x, _ := strconv.Atoi(a)
	y, _ := strconv.Atoi(b)
	return cmp.Or(cmp.Compare(x, y), cmp.Compare(a, b))
}
