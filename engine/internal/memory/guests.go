package memory

import (
	"context"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

func guest() *spec.Guest {
	return &spec.Guest{Power: "powerState", Running: running, Stopped: "stopped", Agent: "the tools",
		Waits: []spec.WaitForm{spec.WaitGuest, spec.WaitAddress, spec.WaitPort}}
}

// Guests implements backends.GuestReader.
func (c *conn) Guests(ctx context.Context, kind string, ids []string) (map[string]backends.GuestStatus, error) {
	c.site.Log(backends.Request{Method: "guests"})
	statuses := map[string]backends.GuestStatus{}
	for _, id := range ids {
		vm, exists := c.Get(spec.Ref{Kind: kind, ID: id})
		if !exists {
			continue
		}
		status := backends.GuestStatus{State: backends.GuestDown}
		if vm.Values["powerState"] == running {
			if status.State = backends.GuestUnknown; c.OnGuest != nil {
				status = c.OnGuest(vm)
			}
			status.Running = true
		}
		statuses[id] = status
	}
	return statuses, context.Cause(ctx)
}
