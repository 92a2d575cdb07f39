package backends

import "context"

// GuestReader is implemented by the Conn of a platform that has a kind with a spec.Guest.
type GuestReader interface {
	// Guests returns, by ID, the status of objects of that kind. An ID that is gone is left out.
	// It is polled for all the guests that a run waits for, so its requests must not grow with their number.
	Guests(ctx context.Context, kind string, ids []string) (map[string]GuestStatus, error)
}

// GuestStatus is what a platform knows of a guest. It is never compared with a document.
type GuestStatus struct {
	Running bool
	// State and Addresses are about this boot. What a guest reported before it was restarted does not count.
	State GuestState
	// Addresses are IP addresses: floating ones first, then by NIC, IPv4 before IPv6. The engine drops link-local ones,
	// and any text that is no address.
	Addresses []string
	Hostname  string
	MACs      []string
	UUID      string
	// Pending names what the platform is still doing to set up a new guest, in words that follow "waiting for".
	Pending string
	// Failure is the platform's reason if that, or the boot, has failed. It is about this boot too.
	Failure string
}

// GuestState says whether a guest's tools or agent answer.
type GuestState string

// The states of a guest.
const (
	GuestUp      GuestState = "up"
	GuestDown    GuestState = "down"    // it is off, or has tools that do not answer
	GuestUnknown GuestState = "unknown" // it runs, and the platform cannot tell
)
