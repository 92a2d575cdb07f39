package vsphere

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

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
	return powerStates.word(prop[types.VirtualMachinePowerState](e, powerPath))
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
	if op.settings.powerOff {
		err = op.powerOff(ctx)
	} else {
		_, err = send(ctx, op, methods.ShutdownGuest, &types.ShutdownGuest{This: op.self})
	}
	// Without an answer the request may well have arrived, and whoever stops the VM must start it again.
	if err != nil && !isUnknownOutcome(err) {
		return err
	}
	op.begun = true
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		vm, err := op.fetchOne(ctx, op.self, powerPath)
		if err == nil && powerOf(vm) == stopped {
			return nil
		}
		if err != nil && !isTemporary(err) && !isUnknownOutcome(err) && ctx.Err() == nil {
			return err
		}
		if sleep(ctx, pause) != nil {
			return fmt.Errorf("the guest has not shut down in time, and was not powered off; if it still does, start it again: %w", ctx.Err())
		}
	}
}

// restartTimeout bounds starting a VM again once the call's own time is up.
const restartTimeout = 2 * time.Minute

// startAgain starts a VM that this call stopped, whatever became of the changes.
func (op *operation) startAgain(ctx context.Context, want string) error {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), restartTimeout)
		defer cancel()
	}
	err := op.setPower(ctx, stopped, want)
	if err == nil {
		return nil
	}
	if vm, _ := op.fetchOne(ctx, op.self, powerPath); powerOf(vm) == want {
		return nil
	}
	return fmt.Errorf("the VM was stopped for the change and has not started again: %w", final(err))
}
