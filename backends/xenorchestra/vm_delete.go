package xenorchestra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

func (m *machine) undeletable() string {
	if m.runsXenOrchestra {
		return "Xen Orchestra runs in it; delete it on the host, with xe or XO Lite"
	}
	needed := []string{"destroy"}
	if !strings.EqualFold(m.PowerState, halted) {
		needed = append(needed, "hard_shutdown")
	}
	if i := slices.IndexFunc(needed, m.blocks); i >= 0 {
		return fmt.Sprintf("its %s operation is blocked; remove that from blockedOperations first", needed[i])
	}
	return ""
}

func (m *machine) losses(v *view) []string {
	var losses []string
	for _, d := range m.drives {
		if !d.holdsData() || d.managedBy != "" {
			continue
		}
		loss := fmt.Sprintf("disk %s %q (%s)", d.vbd.Position, d.vdi.Name, spec.Bytes(d.vdi.Size))
		if d.shared {
			loss += "; only if the other VMs that have it go too"
		}
		losses = append(losses, loss)
	}
	for _, id := range sortedSet(m.Snapshots) {
		if snapshot := v.find(id); snapshot != nil {
			losses = append(losses, fmt.Sprintf("snapshot %q", snapshot.Name))
		} else { // the server could not convert its record
			losses = append(losses, strings.TrimSpace("snapshot "+id))
		}
	}
	return losses
}

func deleteVM(ctx context.Context, c *conn, call backends.Call) error {
	if err := checkDeletable(call.Live); err != nil {
		return err
	}
	e := &editor{c, call.Live}
	if err := e.detachOthersDisks(ctx); err != nil {
		return err
	}
	if err := c.deleteFromPool(ctx, e.live); err != nil {
		return err
	}
	// With a class, the engine would look for the VM, and take its absence for success.
	return kit.Final(c.awaitErased(ctx, machineOf(e.live)))
}

// detachOthersDisks takes out the disks that vm.delete would erase with the rest. It powers the VM off first,
// as vm.delete would, so that the guest never runs on without them, and none is attached in the meantime.
func (e *editor) detachOthersDisks(ctx context.Context) error {
	isOthers := func(d drive) bool { return d.managedBy != "" }
	for {
		drives := machineOf(e.live).drives
		i := slices.IndexFunc(drives, isOthers)
		if i < 0 {
			return nil
		}
		next := func(ctx context.Context) error { return e.detach(ctx, drives[i]) }
		if powerOf(e.live.Values) != halted {
			next = e.powerOff
		}
		if err := inOrder(ctx, next, e.refresh); err != nil {
			return err
		}
	}
}

// awaitErased waits for a deleted VM's disks and snapshots to go. The server only logs a failure to erase one.
func (c *conn) awaitErased(ctx context.Context, m *machine) error {
	var left []string
	err := pollFor(c.patience.cache).Until(ctx, func() (string, error) {
		v := newView(c)
		err := v.decode(ctx, func() { left = m.leftovers(v) })
		return strings.Join(left, ", "), err
	})
	switch {
	case errors.Is(err, kit.ErrLimit):
		return fmt.Errorf("the VM is deleted, but Xen Orchestra failed to erase %s: its log says why; delete that by hand", strings.Join(left, ", "))
	case err != nil:
		return fmt.Errorf("the VM is deleted, but its disks may be left: %w", err)
	default:
		return nil
	}
}

func (m *machine) leftovers(v *view) (left []string) {
	for _, d := range m.drives {
		if d.vdi == nil {
			continue
		}
		if disk := v.find(d.vdi.ID); disk != nil && len(v.otherUses(disk, d.vbd)) == 0 {
			left = append(left, fmt.Sprintf("the disk %q (%s)", disk.Name, disk.ID))
		}
	}
	for _, snapshot := range v.ofType(typeSnapshot, append([]string{}, m.Snapshots...)) {
		left = append(left, fmt.Sprintf("the snapshot %q (%s)", snapshot.Name, snapshot.ID))
	}
	return left
}

// powerOff cuts the power of a VM that is to be deleted.
func (e *editor) powerOff(ctx context.Context) error {
	if machineOf(e.live).runsXenOrchestra {
		return errRunsXenOrchestra
	}
	args := api.Params{"id": e.live.ID, "force": true, "bypassBlockedOperation": false}
	return e.do(ctx, step{"powerState", "vm.stop", args, inState(halted)})
}
