package xenorchestra

import (
	"context"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

func updateVM(ctx context.Context, c *conn, call backends.Call) error {
	// Pausing and suspending count as restarts in a plan, but halt nothing.
	halts, err := kit.NeedsRestart(call, vmFields.where(func(f field) bool { return f.Name != powerField.Name }).schema()...)
	if err != nil {
		return err
	}
	e := &editor{c, call.Live}
	hardwareAndPower := e.withoutHalting
	if halts || powerOf(call.Values) == halted {
		if !call.Restart {
			return kit.ErrUnplannedRestart
		}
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

func (e *editor) whileHalted(ctx context.Context, call backends.Call) error {
	if err := e.checkRemakes(ctx, call.Parts["nics"]); err != nil {
		return err
	}
	restart := kit.Restart{
		Stop:   func(ctx context.Context) error { return e.power(ctx, halted) },
		Change: func(ctx context.Context) error { return e.changeHardware(ctx, call) },
		Poll:   pollFor(e.patience.cache),
	}
	if state := powerOf(call.Want); state != halted {
		restart.Start = func(ctx context.Context) error {
			return inOrder(ctx, e.refresh, func(ctx context.Context) error { return e.power(ctx, state) })
		}
	}
	return restart.Run(ctx, call)
}

// isHardware tells the fields whose change can need a halted VM.
func isHardware(f field) bool { return f.Effect != nil }

func (e *editor) changeSettings(ctx context.Context, call backends.Call) error {
	if err := e.set(ctx, vmFields.where(func(f field) bool { return !isHardware(f) }), call.Values); err != nil {
		return err
	}
	if call.Values.Has("resourceSet") {
		if err := e.moveToSet(ctx, call.Values.Ref("resourceSet").ID); err != nil {
			return err
		}
	}
	return e.changeTags(ctx, call)
}

// moveToSet takes the VM into a resource set or, with no ID, out of its set.
func (e *editor) moveToSet(ctx context.Context, id string) error {
	return e.setParams(ctx, "resourceSet", api.Params{"resourceSet": nil}.WithText("resourceSet", id), func(vm backends.Object) bool {
		return vm.Values.Ref("resourceSet").ID == id
	})
}

func (e *editor) block(ctx context.Context, operations []string, blocked bool) error {
	if len(operations) == 0 {
		return nil
	}
	change := api.Params{}
	for _, operation := range operations {
		change[operation] = blocked
	}
	return e.setParams(ctx, "blockedOperations", api.Params{"blockedOperations": change}, func(vm backends.Object) bool {
		return !slices.ContainsFunc(operations, func(operation string) bool { return machineOf(vm).blocks(operation) != blocked })
	})
}

func (e *editor) changeHardware(ctx context.Context, call backends.Call) error {
	return inOrder(ctx,
		func(ctx context.Context) error { return e.set(ctx, vmFields.where(isHardware), call.Values) },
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
