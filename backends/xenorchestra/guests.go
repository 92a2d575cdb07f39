package xenorchestra

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

var vmGuest = spec.Guest{
	Power: powerField.Name, Running: running, Stopped: halted, Agent: "the guest agent (xe-guest-utilities)",
	Waits: []spec.WaitForm{spec.WaitGuest, spec.WaitAddress, spec.WaitPort},
}

// Guests implements backends.GuestReader.
func (c *conn) Guests(ctx context.Context, _ string, ids []string) (map[string]backends.GuestStatus, error) {
	found, err := c.mirroredGuests(ctx, ids)
	if err == nil && found == nil {
		found, err = c.scanGuests(ctx, ids)
	}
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

// mirroredGuests serves the wait that follows a write. It returns nil for any other VM, and now and then
// in case a notification was missed.
func (c *conn) mirroredGuests(ctx context.Context, ids []string) (map[string]*record, error) {
	for _, id := range ids {
		if at, written := c.written.Load(id); !written || time.Since(at.(time.Time)) > c.patience.cache {
			return nil, nil
		}
	}
	if err := c.api.CatchUp(ctx); err != nil {
		return nil, err
	}
	found := c.mirror.Load().machines(ids)
	lacks := func(id string) bool { return found[id] == nil }
	if slices.ContainsFunc(ids, func(id string) bool { return lacks(id) || slices.ContainsFunc(found[id].VIFs, lacks) }) {
		return nil, nil
	}
	return found, nil
}

// scanGuests gets VMs and their NICs in one reply.
func (c *conn) scanGuests(ctx context.Context, ids []string) (map[string]*record, error) {
	terms := anyOf("id", ids) + " " + anyOf("$VM", ids)
	if len(ids) > idsPerRequest { // the server would try each ID on each of its objects
		terms = anyOf("type", []string{typeVM, typeVIF})
	}
	found, err := newView(c).queryFor(ctx, ids, terms)
	for _, id := range ids {
		if at, written := c.written.Load(id); written && err == nil {
			c.written.CompareAndSwap(id, at, time.Now())
		}
	}
	return found, err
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
