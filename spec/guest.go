package spec

import (
	"net/netip"
	"slices"
	"strconv"
)

// Guest describes a kind whose objects run a guest, as VMs do. Its backend's connections implement backends.GuestReader.
type Guest struct {
	// Power is the top-level field with the power state, and Running and Stopped are two of its choices.
	Power, Running, Stopped string
	// Waits are the forms of waitFor that can show, on this platform, that a guest has come up.
	Waits []WaitForm
	// Agent names what reports from inside a guest, for advice: "VMware Tools".
	Agent string
	// SetsUp, if set, reports whether the platform sets up a new guest with these fields at its first boot.
	// Such a create ends only when its status no longer has anything Pending.
	SetsUp func(want Values) bool
	// ReachedThrough lists the kinds that give a guest an address, as floating IPs do. They do not wait for the guest to come up.
	ReachedThrough []string
	// Template names the Bool field, if there is one, of an object that is only there to be copied.
	Template string
}

// WaitForm is one way to write waitFor.
type WaitForm string

// The forms of waitFor.
const (
	WaitGuest   WaitForm = "guest"   // its tools or agent answer
	WaitAddress WaitForm = "address" // it has an address, perhaps in one network
	WaitPort    WaitForm = "port"    // one of its addresses accepts a TCP connection
)

// WaitFor says when a guest is ready. Its zero value waits for nothing.
type WaitFor struct {
	Guest   bool
	Address bool
	Network netip.Prefix // if valid, only its addresses count
	Port    uint16
}

// Forms lists the forms that it uses. A network beside a port only says which address to try.
func (w WaitFor) Forms() (forms []WaitForm) {
	if w.Guest {
		forms = append(forms, WaitGuest)
	}
	if w.Port != 0 {
		return append(forms, WaitPort)
	}
	if w.Address {
		forms = append(forms, WaitAddress)
	}
	return forms
}

// String gives words that follow "waiting for".
func (w WaitFor) String() string {
	where := ""
	if w.Network.IsValid() {
		where = " in " + w.Network.String()
	}
	switch {
	case w.Port != 0:
		return "port " + strconv.Itoa(int(w.Port)) + where
	case w.Guest && w.Address:
		return "the guest and an address"
	case w.Address:
		return "an address" + where
	case w.Guest:
		return "the guest"
	}
	return ""
}

func (c *checker) guest(kind *Kind) {
	guest, where := kind.Guest, kind.Name+".Guest"
	if power := c.typed(where, "Power", kind.Fields, guest.Power, Text, "Text"); power != nil {
		c.assert(slices.Contains(power.Enum, guest.Running) && slices.Contains(power.Enum, guest.Stopped), where, "Running and Stopped must be choices of %s", power.Name)
	}
	c.assert(len(guest.Waits) > 0, where, "needs Waits")
	for _, name := range guest.ReachedThrough {
		c.assert(c.schema.Kind(name) != nil, where, "ReachedThrough names %q, which is not a kind", name)
	}
	if guest.Template != "" {
		c.typed(where, "Template", kind.Fields, guest.Template, Bool, "a Bool")
	}
}
