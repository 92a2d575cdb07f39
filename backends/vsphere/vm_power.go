package vsphere

import (
	"context"
	"errors"
	"fmt"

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
	}, func(r *record) any { return powerOf(r.entity) }, powerPath).needing("isTemplate")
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
		if err := run(ctx, op, methods.PowerOnVM_Task, &types.PowerOnVM_Task{This: op.self}); err != nil {
			return err
		}
	}
	if want == suspended {
		return run(ctx, op, methods.SuspendVM_Task, &types.SuspendVM_Task{This: op.self})
	}
	return nil
}

func (op *operation) powerOff(ctx context.Context) error {
	return run(ctx, op, methods.PowerOffVM_Task, &types.PowerOffVM_Task{This: op.self})
}

// stop returns when the VM is off. A guest that does not shut down is left running.
func (op *operation) stop(ctx context.Context) error {
	var err error
	if op.cutsPower {
		err = op.powerOff(ctx)
	} else {
		_, err = send(ctx, op, methods.ShutdownGuest, &types.ShutdownGuest{This: op.self})
	}
	// Without an answer the request may well have arrived, and whoever stops the VM must start it again.
	if err != nil && !kit.IsUnknown(err) {
		return err
	}
	op.begun = true
	err = kit.Poll{}.Until(ctx, func() (string, error) {
		if vm, err := op.FetchOne(ctx, op.self, powerPath); err != nil || powerOf(vm) == stopped {
			return "", err
		}
		return "the guest to shut down", nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the guest has not shut down in time, and was not powered off: %w", ctx.Err())
	}
	return err
}

// startAgain takes a VM that this call may have stopped to the state that it should end in.
func (op *operation) startAgain(ctx context.Context, want string) error {
	vm, err := op.FetchOne(ctx, op.self, powerPath)
	if err != nil {
		return err
	}
	current, _ := powerOf(vm).(string)
	return op.setPower(ctx, current, want)
}
