package xenorchestra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

// The power states.
const (
	running   = "running"
	halted    = "halted"
	paused    = "paused"
	suspended = "suspended"
)

var powerMethods = map[string]string{running: "vm.start", halted: "vm.stop", paused: "vm.pause", suspended: "vm.suspend"}

var powerField = spec.Field{
	Name: "powerState", Enum: []string{running, halted, paused, suspended}, Default: running,
	Doc: "Halting is a clean shutdown, and never turns into a power-off.",
	Effect: func(edit spec.Edit) (spec.Effect, error) {
		from, to := powerOf(edit.Live), powerOf(edit.Want)
		if from == halted || to == running {
			return spec.Live, nil
		}
		return spec.Restart, refuseForXenOrchestra(edit)
	},
}

func powerOf(vm spec.Values) string { return vm.Text("powerState") }

// hardwareEffect is the effect of a change that can, or cannot, be made to a running VM.
func hardwareEffect(edit spec.Edit, whileRunning bool) (spec.Effect, error) {
	from, to := powerOf(edit.Live), powerOf(edit.Want)
	switch {
	case from == halted:
		return spec.Live, nil
	case from != running && to != running && to != halted:
		return "", fmt.Errorf("cannot change while the VM is %s: set powerState to running or halted", from)
	case whileRunning:
		return spec.Live, nil
	default:
		return spec.Restart, refuseForXenOrchestra(edit)
	}
}

// hotPlugEffect is the effect of a change that a running guest can take only through its drivers.
func hotPlugEffect(edit spec.Edit) (spec.Effect, error) {
	return hardwareEffect(edit, edit.Live.Bool("guestDrivers"))
}

// refuseForXenOrchestra is for a change that stops a VM, or takes a disk or a network from it.
func refuseForXenOrchestra(edit spec.Edit) error {
	if edit.Live.Bool("runsXenOrchestra") {
		return errRunsXenOrchestra
	}
	return nil
}

// ignoresRequests reports whether a guest has had its time to boot, and has no drivers. A paravirtual one needs none.
func (m *machine) ignoresRequests(boot time.Duration) bool {
	return strings.EqualFold(m.PowerState, running) && m.Virtualization == "hvm" && !m.GuestDrivers && isZero(m.Agent) && m.uptime() >= boot
}

func (m *machine) uptime() time.Duration { return time.Since(time.Unix(int64(m.StartTime), 0)) }

func (m *machine) unsuspendable() string {
	if slices.ContainsFunc(m.PCIDevices, func(address string) bool { return address != "" }) {
		return "has a PCI device passed through"
	}
	return ""
}

// power takes the VM to a state. Every way leads through running.
func (e *editor) power(ctx context.Context, state string) error {
	if powerOf(e.live.Values) == state {
		return nil
	}
	prepare := func(ctx context.Context) error { return e.power(ctx, running) }
	if state == running {
		prepare = e.mendSockets
	} else if machineOf(e.live).runsXenOrchestra {
		return errRunsXenOrchestra
	}
	if err := prepare(ctx); err != nil {
		return err
	}
	needsGuest := state == halted || state == suspended
	if needsGuest {
		if err := e.awaitBoot(ctx); err != nil {
			return err
		}
	}
	err := e.do(ctx, step{"powerState", powerMethods[state], api.Params{"id": e.live.ID}, inState(state)})
	if api.HasCode(err, api.CodeBadPowerState) && e.awaitChange(ctx, "powerState", inState(state)) == nil {
		return nil // the cache had not yet shown that it was there already
	}
	if err != nil && needsGuest && !machineOf(e.live).GuestDrivers {
		return fmt.Errorf("%w (the guest has no drivers, and invctl never forces a VM off: shut it down from inside)", err)
	}
	return err
}

func inState(state string) func(backends.Object) bool {
	return func(vm backends.Object) bool { return powerOf(vm.Values) == state }
}

// awaitBoot gives a guest that has just started the time to load its drivers, without which it cannot be shut down.
func (e *editor) awaitBoot(ctx context.Context) error {
	m := machineOf(e.live)
	left := min(e.patience.boot, e.patience.boot-m.uptime())
	if m.GuestDrivers || left <= 0 {
		return nil
	}
	err := e.watch(ctx, left, kindVM, m.ID, "the guest's drivers", func(vm *backends.Object) bool {
		if vm != nil {
			e.live = *vm
		}
		return vm == nil || machineOf(*vm).GuestDrivers
	})
	if errors.Is(err, kit.ErrLimit) {
		return nil // the server has the last word
	}
	return err
}

// refresh asks the server. It comes before a step that erases something, if a wait has had the last look.
func (e *editor) refresh(ctx context.Context) error {
	live, err := e.require(ctx, fromServer, e.live.Kind, e.live.ID)
	if err == nil {
		e.live = *live
	}
	return err
}

// changingPower reports whether a VM is starting or stopping, which takes as long as its guest does.
func changingPower(object *backends.Object) bool {
	if object == nil || object.Kind != kindVM {
		return false
	}
	for _, operation := range machineOf(*object).Operations {
		if slices.Contains([]string{"start", "start_on", "clean_shutdown", "suspend", "resume"}, operation) {
			return true
		}
	}
	return false
}
