package plan

import "github.com/invctl/invctl/spec"

// Wait says what an operation waits for once it has started a guest.
type Wait struct {
	For spec.WaitFor
	// Returns says that the guest ran before, as this object or the one that it replaces. Without For, it must come back
	// with its tools and an address, as far as it had those.
	Returns bool
}

// Outage is the operations during which VMs are down: one restart, or a retirement and its create. They share one value.
// It has several VMs only where each must be down before another can come up.
type Outage struct {
	VMs        int
	Operations int
}
