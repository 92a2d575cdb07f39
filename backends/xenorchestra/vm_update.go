package xenorchestra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const restoreTimeout = 5 * time.Minute

var vmSettings = settings{"name": "name_label", "description": "name_description", "autoPowerOn": "auto_poweron"}

func updateVM(ctx context.Context, c *conn, call backends.Call) error {
	effects, err := hardwareEffects(call)
	if err != nil {
		return err
	}
	from, to := powerOf(call.Live.Values), powerOf(call.Want)
	halts := slices.Contains(effects, spec.Restart) || from != halted && to == halted
	if halts && !call.Restart {
		return errors.New("the change now needs the VM to be halted, which the plan did not say: plan again")
	}
	e := &editor{c, call.Live}
	blocked, unblocked := textChanges(call.Parts["blockedOperations"])
	return inOrder(ctx,
		func(ctx context.Context) error { return e.block(ctx, unblocked, false) },
		func(ctx context.Context) error { return e.changeSettings(ctx, call) },
		func(ctx context.Context) error {
			switch {
			case halts:
				return e.whileHalted(ctx, call)
			case len(effects) == 0:
				return nil
			case from != halted:
				if err := e.power(ctx, running); err != nil {
					return err
				}
			}
			return e.changeHardware(ctx, call)
		},
		func(ctx context.Context) error {
			if !halts && !call.Values.Has("powerState") {
				return nil // even if somebody has changed it meanwhile
			}
			return e.power(ctx, to)
		},
		func(ctx context.Context) error { return e.block(ctx, blocked, true) },
	)
}

// hardwareEffects asks the functions that the plan asked, so the two cannot disagree about a restart.
func hardwareEffects(call backends.Call) ([]spec.Effect, error) {
	var effects []spec.Effect
	for _, field := range []spec.Field{cpusField, maxCPUsField, memoryField, disksField, nicsField} {
		changes := call.Parts[field.Name]
		if call.Values.Has(field.Name) {
			changes = []backends.PartChange{{Before: call.Live.Values[field.Name], After: call.Values[field.Name]}}
		}
		for _, change := range changes {
			effect, err := field.Effect(spec.Edit{Before: change.Before, After: change.After, Live: call.Live.Values, Want: call.Want})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", field.Name, err)
			}
			effects = append(effects, effect)
		}
	}
	return effects, nil
}

// whileHalted changes the hardware of a VM that is not halted yet. A failure does not leave the VM off.
func (e *editor) whileHalted(ctx context.Context, call backends.Call) error {
	if err := e.power(ctx, halted); err != nil {
		return err
	}
	err := e.changeHardware(ctx, call)
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), restoreTimeout)
	defer cancel()
	if failure := e.power(ctx, powerOf(call.Want)); failure != nil {
		// With its class, the engine would try again and take halted for the VM's own state.
		return fmt.Errorf("%s; the VM is left halted: %s", err.Error(), failure.Error())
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
