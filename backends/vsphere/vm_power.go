package vsphere

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// The power states.
const (
	running   = "running"
	stopped   = "stopped"
	suspended = "suspended"
)

var powerStates = vocabulary[types.VirtualMachinePowerState]{
	{running, types.VirtualMachinePowerStatePoweredOn},
	{stopped, types.VirtualMachinePowerStatePoweredOff},
	{suspended, types.VirtualMachinePowerStateSuspended},
}

func powerField() field {
	return from(spec.Field{
		Name: "powerState", Enum: powerStates.words(), Effect: powerEffect,
		Doc: "Whether it runs. A new VM is stopped unless this says otherwise. Stopping asks the guest to shut down.",
	}, func(r *record) any { return powerOf(r.entity) }, powerPath)
}

func powerOf(e entity) any {
	return powerStates.word(api.Prop[types.VirtualMachinePowerState](e, powerPath))
}

func powerEffect(edit spec.Edit) (spec.Effect, error) {
	switch {
	case edit.Before == running:
		return spec.Restart, nil
	case edit.Before == suspended && edit.After == stopped:
		return "", errors.New("stopping a suspended VM would discard its memory: resume it first")
	case edit.Want.Bool("isTemplate"):
		return "", errors.New("a template cannot run: state isTemplate: false")
	}
	return spec.Live, nil
}

// setPower takes a VM from one state to another, other than stopped.
func (op *operation) setPower(ctx context.Context, current, want string) error {
	if want == current || want == stopped || want == "" {
		return nil
	}
	if current != running {
		if err := run(ctx, op, methods.PowerOnVM_Task, &types.PowerOnVM_Task{This: op.self}); err != nil && !isAlready(err, running) {
			return err
		}
	}
	if want == suspended {
		return run(ctx, op, methods.SuspendVM_Task, &types.SuspendVM_Task{This: op.self})
	}
	return nil
}

// isAlready tells the refusal that comes when an earlier request, whose answer was lost, has done the work.
func isAlready(err error, state string) bool {
	var refusal *types.InvalidPowerState
	_, found := fault.As(err, &refusal)
	return found && powerStates.word(refusal.ExistingState) == state
}

func (op *operation) powerOff(ctx context.Context) error {
	if err := run(ctx, op, methods.PowerOffVM_Task, &types.PowerOffVM_Task{This: op.self}); !isAlready(err, stopped) {
		return err
	}
	return nil
}

// stop returns when the VM is off. A guest that does not shut down is left running.
func (op *operation) stop(ctx context.Context) error {
	if stopMethodOf(op.Live.Values, op.Retiring) == methodPowerOff {
		return op.powerOff(ctx)
	}
	// No property shows that a guest is on its way down, so the engine's read could not tell whether to ask again.
	var asked, inDoubt bool
	err := kit.Poll{Outage: time.Minute}.Until(ctx, func() (string, error) {
		if asked || inDoubt {
			if vm, err := op.FetchOne(ctx, op.self, powerPath); err != nil || powerOf(vm) == stopped {
				return "", err
			}
		}
		if !asked {
			_, err := send(ctx, op, methods.ShutdownGuest, &types.ShutdownGuest{This: op.self})
			// Tools ends before the rest of the guest does.
			asked = err == nil || isAlready(err, stopped) || inDoubt && fault.Is(err, &types.ToolsUnavailable{})
			if inDoubt = true; !asked {
				return "", err
			}
		}
		return "the guest to shut down", nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the guest has not shut down in time, and was not powered off. If it still does, start it again: %w", ctx.Err())
	}
	return err
}
