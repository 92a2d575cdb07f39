package opennebula

import (
	"cmp"
	"context"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
)

// updateVM makes each change in a state that allows it, and ends in the state that is wanted.
// It stops a running VM as late as it can, so that a refusal finds it still running.
func updateVM(ctx context.Context, h handle, call backends.Call) error {
	live, want := call.Live.Values.Text("powerState"), call.Values.Text("powerState")
	capacity := capacityFields.write(newDocument(), call.Values)
	reachIf := func(needed bool) func() error {
		return func() error {
			if !needed {
				return nil
			}
			return h.reach(ctx, want)
		}
	}
	role := func() error { return updateRole(ctx, h, call) }
	// oned holds only a running VM to the policy of a role that it joins, so that comes before a start and after a stop.
	var steps []func() error
	if live != running {
		steps = append(steps, role)
	}
	steps = append(steps,
		reachIf(frozen(live) && pluggable(want)),
		func() error { return updateConfiguration(ctx, h, call) },
		func() error { return updateContext(ctx, h, call) },
		func() error { return updateBackup(ctx, h, call) },
		func() error { return updateActions(ctx, h, call) },
		func() error { return updateSecurityGroups(ctx, h, call.Parts["nics"]) },
	)
	resize := func() error { return h.resize(ctx, call, capacity) }
	disks := func() error { return updateDisks(ctx, h, call.Parts["disks"]) }
	nics := func() error {
		if err := updateAliases(ctx, h, call.Parts["aliases"], false); err != nil {
			return err
		}
		if err := updateNICs(ctx, h, call.Parts["nics"]); err != nil {
			return err
		}
		return updateAliases(ctx, h, call.Parts["aliases"], true)
	}
	plugs := len(call.Parts["disks"])+len(call.Parts["nics"])+len(call.Parts["aliases"]) > 0
	if live == running {
		// A guest that is to be off shuts down before it loses a disk.
		steps = append(steps, reachIf(want == poweroff), disks, nics, resize, reachIf(want != ""), role)
	} else {
		// Only a VM that is on a host takes devices.
		steps = append(steps, resize, reachIf(pluggable(want) && !pluggable(live) && plugs && live != stopping), disks, nics)
	}
	for _, step := range append(steps, reachIf(want != "")) {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// resize changes the capacity and the PCI devices. Unless the VM can grow while it runs, it powers it off first,
// and starts it again if the call has no power state of its own.
func (h handle) resize(ctx context.Context, call backends.Call, capacity *node) error {
	devices := call.Parts["pciDevices"]
	if capacity.empty() && len(devices) == 0 {
		return nil
	}
	const enforceCapacity = false
	change := func(ctx context.Context) error {
		if err := updatePCI(ctx, h, devices); err != nil || capacity.empty() {
			return err
		}
		err := h.change(ctx, "resize", capacity, enforceCapacity)
		if kit.IsUnknown(err) {
			// It does no harm twice, and the VM should not stay off while the engine waits to see.
			return h.change(ctx, "resize", capacity, enforceCapacity)
		}
		return err
	}
	switch _, state, err := h.settle(ctx, false); {
	case err != nil:
		return err
	case state != running, len(devices) == 0 && growsLive(call.Live.Values, overlaid(call.Live.Values, call.Values)):
		return change(ctx)
	}
	var start func(context.Context) error
	if !call.Values.Has("powerState") {
		start = func(ctx context.Context) error { return h.reach(ctx, running) }
	}
	return kit.WhileStopped(ctx, call, func(ctx context.Context) error { return h.reach(ctx, poweroff) }, change, start)
}

// hostFailure is a change that oned accepted, and the VM's host then failed to make.
type hostFailure struct{ reason string }

func (f *hostFailure) Error() string { return "it failed on the VM's host: " + f.reason }

// change makes a call that oned accepts only between other work on the VM, and waits for its own work to end.
// A driver's failure shows only as a new ERROR, which a later read cannot tell from an old one. So it is
// looked for even when the answer is lost.
func (h handle) change(ctx context.Context, verb string, args ...any) error {
	before, _, err := h.settle(ctx, false)
	if err != nil {
		return err
	}
	sent := h.do(ctx, verb, args...)
	if sent != nil && !kit.IsTransient(sent) {
		return sent
	}
	after, _, err := h.settle(ctx, false)
	if reason := after.get("USER_TEMPLATE/ERROR"); reason != "" && reason != before.get("USER_TEMPLATE/ERROR") {
		return &hostFailure{reason}
	}
	return cmp.Or(sent, err)
}
