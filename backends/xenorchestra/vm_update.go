package xenorchestra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const restoreTimeout = 5 * time.Minute

var vmSettings = settings{"name": "name_label", "description": "name_description", "autoPowerOn": "auto_poweron"}

func updateVM(ctx context.Context, c *conn, call backends.Call) error {
	halts, err := needsHalt(call)
	if err != nil {
		return err
	}
	if halts && !call.Restart {
		return errors.New("the change now needs the VM to be halted, which the plan did not say: plan again")
	}
	e := &editor{c, call.Live}
	hardwareAndPower := e.withoutHalting
	if halts {
		hardwareAndPower = e.whileHalted
	}
	blocked, unblocked := textChanges(call.Parts["blockedOperations"])
	return inOrder(ctx,
		func(ctx context.Context) error { return e.block(ctx, unblocked, false) },
		func(ctx context.Context) error { return e.changeSettings(ctx, call) },
		func(ctx context.Context) error { return hardwareAndPower(ctx, call) },
		func(ctx context.Context) error { return e.block(ctx, blocked, true) },
	)
}

// needsHalt asks the functions that the plan asked, so the two cannot disagree about a restart.
func needsHalt(call backends.Call) (bool, error) {
	halts := call.Values.Text("powerState") == halted
	for _, field := range []spec.Field{cpusField, maxCPUsField, memoryField, disksField, nicsField} {
		changes := call.Parts[field.Name]
		if call.Values.Has(field.Name) {
			changes = []backends.PartChange{{Before: call.Live.Values[field.Name], After: call.Values[field.Name]}}
		}
		for _, change := range changes {
			effect, err := field.Effect(spec.Edit{Before: change.Before, After: change.After, Live: call.Live.Values, Want: call.Want})
			if err != nil {
				return false, fmt.Errorf("%s: %w", field.Name, err)
			}
			halts = halts || effect == spec.Restart
		}
	}
	return halts, nil
}

func (e *editor) withoutHalting(ctx context.Context, call backends.Call) error {
	if !call.Values.Has("powerState") {
		return e.changeHardware(ctx, call)
	}
	power := func(ctx context.Context) error { return e.power(ctx, powerOf(call.Want)) }
	hardware := func(ctx context.Context) error { return e.changeHardware(ctx, call) }
	if from := powerOf(call.Live.Values); from == paused || from == suspended {
		return inOrder(ctx, power, hardware)
	}
	return inOrder(ctx, hardware, power)
}

// whileHalted halts a VM, changes its hardware and, even after a failure, gives it the power state that it should have.
// Errors that may leave it halted lose their class: the engine would try again, and take halted for the VM's own state.
func (e *editor) whileHalted(ctx context.Context, call backends.Call) error {
	if err := e.power(ctx, halted); outcomeUnknown(err) {
		return fmt.Errorf("%s; the VM may be shutting down", err.Error())
	} else if err != nil {
		return err
	}
	err := e.changeHardware(ctx, call)
	if err != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), restoreTimeout)
		defer cancel()
	}
	if failure := e.power(ctx, powerOf(call.Want)); failure != nil {
		return fmt.Errorf("the VM is left halted: %s", strings.ReplaceAll(errors.Join(err, failure).Error(), "\n", "; "))
	}
	return err
}

func (e *editor) changeSettings(ctx context.Context, call backends.Call) error {
	if err := e.set(ctx, vmSettings, call.Values); err != nil {
		return err
	}
	if call.Values.Has("highAvailability") {
		priority := restartPriority(call.Values)
		err := e.setParams(ctx, "highAvailability", params{"high_availability": priority}, func(vm backends.Object) bool {
			return machineOf(vm).HighAvailability == priority
		})
		if err != nil {
			return err
		}
	}
	for _, field := range []string{"affinityHost", "resourceSet"} {
		if call.Values.Has(field) {
			if err := e.setReference(ctx, field, call.Values); err != nil {
				return err
			}
		}
	}
	return e.changeTags(ctx, call)
}

func restartPriority(vm spec.Values) string {
	if priority := vm.Text("highAvailability"); priority != noRestartPriority {
		return priority
	}
	return ""
}

// setReference sets or clears a field whose parameter has the same name.
func (e *editor) setReference(ctx context.Context, field string, values spec.Values) error {
	id := values.Ref(field).ID
	return e.setParams(ctx, field, params{field: nil}.withText(field, id), func(vm backends.Object) bool { return vm.Values.Ref(field).ID == id })
}

func (e *editor) block(ctx context.Context, operations []string, blocked bool) error {
	if len(operations) == 0 {
		return nil
	}
	change := params{}
	for _, operation := range operations {
		change[operation] = blocked
	}
	return e.setParams(ctx, "blockedOperations", params{"blockedOperations": change}, func(vm backends.Object) bool {
		return !slices.ContainsFunc(operations, func(operation string) bool { return machineOf(vm).blocks(operation) != blocked })
	})
}

func (e *editor) changeHardware(ctx context.Context, call backends.Call) error {
	return inOrder(ctx,
		func(ctx context.Context) error { return e.changeCPUs(ctx, call.Values) },
		func(ctx context.Context) error { return e.changeMemory(ctx, call.Values) },
		func(ctx context.Context) error { return eachPart(ctx, call.Parts["nics"], e.changeNIC) },
		func(ctx context.Context) error { return eachPart(ctx, call.Parts["disks"], e.changeDisk) },
	)
}

// eachPart makes the removals last, so that a failure has cost nothing.
func eachPart(ctx context.Context, changes []backends.PartChange, apply func(ctx context.Context, before, after spec.Values) error) error {
	for _, removals := range []bool{false, true} {
		for _, change := range changes {
			before, _ := change.Before.(spec.Values)
			after, _ := change.After.(spec.Values)
			if (after == nil) != removals {
				continue
			}
			if err := apply(ctx, before, after); err != nil {
				return err
			}
		}
	}
	return nil
}
