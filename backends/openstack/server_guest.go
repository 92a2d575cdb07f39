package openstack

import (
	"context"
	"net/http"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

// Neutron gives out a server's addresses before it boots, and Nova reports nothing from inside a guest.
// So only an open port shows that one is up.
var serverGuest = &spec.Guest{
	Power: "powerState", Running: running, Stopped: stopped,
	Waits: []spec.WaitForm{spec.WaitPort}, Agent: "a NIC with an address", ReachedThrough: []string{"FloatingIP"},
}

// serversWithHostnames is at the first microversion that tells a host name to others than administrators.
var serversWithHostnames = func() *resource {
	newer := *servers
	newer.microversion = "2.90"
	return &newer
}()

// A few guests of a large project are read one by one, lest each step of a rolling change list all its servers.
const (
	fewGuests = 32
	// listedPerGuest is how many servers may be listed in place of the requests for one guest.
	listedPerGuest = 25
)

// Guests implements backends.GuestReader. For several servers it lists the project's servers, ports and floating IPs.
func (c *conn) Guests(ctx context.Context, _ string, ids []string) (map[string]backends.GuestStatus, error) {
	collection := serversWithHostnames
	if c.lacksHostnames.Load() {
		collection = servers
	}
	r := c.newReader(ctx)
	r.whole = len(ids) > fewGuests || len(ids) > 1 && c.serverCount.Load() <= int64(len(ids)*listedPerGuest)
	all, err := inParallel(ids, parallelReads, func(id string) ([]backends.GuestStatus, error) {
		found, err := r.one(collection, id)
		if found == nil || err != nil {
			return nil, err
		}
		status, err := guestStatus(r, found)
		return []backends.GuestStatus{status}, err
	})
	if api.HasStatus(err, http.StatusNotAcceptable) && collection != servers {
		c.lacksHostnames.Store(true)
		return c.Guests(ctx, server.Name, ids)
	}
	if err != nil {
		return nil, err
	}
	if r.whole {
		listed, _ := r.own(collection) // it has been read
		c.serverCount.Store(int64(len(listed)))
	}
	statuses := make(map[string]backends.GuestStatus, len(ids))
	for _, status := range all {
		statuses[status.UUID] = status
	}
	return statuses, nil
}

// guestStatus takes the addresses from Neutron. Nova's are a copy, which can still show a floating IP that has moved.
func guestStatus(r *reader, server record) (backends.GuestStatus, error) {
	status := backends.GuestStatus{State: backends.GuestDown, UUID: server.id(), Hostname: server.text("OS-EXT-SRV-ATTR:hostname")}
	if status.Running = isPoweredOn(server); status.Running {
		status.State = backends.GuestUnknown
	}
	if serverLife.failed(server) {
		status.Failure = serverLife.failure(server, server.record("fault").text("message")).Error()
	}
	plugged, err := serverPorts(r, server)
	if err != nil {
		return status, err
	}
	var fixed []string
	for _, port := range plugged {
		floating, err := r.where(floatingIPs, "port_id", port.id())
		if err != nil {
			return status, err
		}
		first := len(status.Addresses)
		for _, found := range floating {
			status.Addresses = append(status.Addresses, found.text("floating_ip_address"))
		}
		slices.Sort(status.Addresses[first:])
		fixed = slices.Concat(fixed,
			slices.DeleteFunc(addressesOf(port), isIPv6),
			slices.DeleteFunc(addressesOf(port), func(address string) bool { return !isIPv6(address) }))
		status.MACs = append(status.MACs, port.text("mac_address"))
	}
	status.Addresses = append(status.Addresses, fixed...)
	return status, nil
}

// isPoweredOn leaves out a server that is being built, rebooted or resized, whose power state is from before.
func isPoweredOn(server record) bool {
	power, _ := server.number("OS-EXT-STS:power_state")
	return power == 1 && slices.Contains([]string{"ACTIVE", "MIGRATING", "PASSWORD", "VERIFY_RESIZE"}, server.text("status"))
}
