package xenorchestra

import (
	"context"
	"maps"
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
	early, late := splitSettings(call)
	return inOrder(ctx,
		func(ctx context.Context) error { return e.block(ctx, unblocked, false) },
		func(ctx context.Context) error { return e.changeSettings(ctx, early) },
		func(ctx context.Context) error { return e.changeTags(ctx, call) },
		func(ctx context.Context) error { return hardwareAndPower(ctx, call) },
		func(ctx context.Context) error { return e.changeSettings(ctx, late) },
		func(ctx context.Context) error { return e.block(ctx, blocked, true) },
	)
}

// splitSettings holds back those that limit the disks and NICs that a VM can have, as its first resource set
// and the pool's protection do, until it has its new ones.
func splitSettings(call backends.Call) (early, late spec.Values) {
	early, late = spec.Values{}, spec.Values{}
	for name, value := range call.Values {
		if name == "resourceSet" && call.Live.Values[name] == nil || name == "highAvailability" && value == restartPriority {
			late[name] = value
		} else {
			early[name] = value
		}
	}
	return early, late
}

// disturbedByUpdate returns the power state of a VM that is halted on the way, and the CPU count that setCores borrows.
func disturbedByUpdate(live, want spec.Values, restart bool) spec.Values {
	if live == nil {
		return nil
	}
	disturbed := spec.Values{}
	if live["maxCpus"] != want["maxCpus"] || live["coresPerSocket"] != want["coresPerSocket"] ||
		live.Bool("partialSocket") && (restart || powerOf(live) != powerOf(want)) {
		disturbed = kit.Unchanged(live, want, "cpus")
	}
	if restart && powerOf(want) != halted && changeNeedsHalt(live, want) {
		disturbed["powerState"] = running // if the change fails: a paused or suspended VM could not be given it later
	}
	return disturbed
}

// changeNeedsHalt reports whether a VM has to be halted for its hardware. Pausing and suspending count as restarts
// in a plan too, but halt nothing.
func changeNeedsHalt(live, want spec.Values) bool {
	restarts := func(f *spec.Field, before, after any) bool {
		effect, _ := f.Effect(spec.Edit{Before: before, After: after, Live: live, Want: want}) // the plan reports a refusal
		return effect == spec.Restart
	}
	for _, f := range vmFields.where(func(f field) bool { return isHardware(f) && f.Type != spec.Parts && f.Name != powerField.Name }) {
		if live[f.Name] != want[f.Name] && restarts(&f.Field, live[f.Name], want[f.Name]) {
			return true
		}
	}
	for _, f := range []*spec.Field{&disksField, &nicsField} {
		for _, part := range slices.Concat(live.Records(f.Name), want.Records(f.Name)) {
			before, after := inSlot(live.Records(f.Name), part.Int("slot")), inSlot(want.Records(f.Name), part.Int("slot"))
			if !maps.Equal(before, after) && restarts(f, before, after) {
				return true
			}
		}
	}
	return false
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
	stop := func(ctx context.Context) error {
		err := e.power(ctx, halted)
		if err != nil && call.Retiring && !kit.IsTransient(err) && ctx.Err() == nil {
			return e.powerOff(ctx) // as its delete would
		}
		return err
	}
	change := func(ctx context.Context) error { return e.changeHardware(ctx, call) }
	return kit.WhileStopped(ctx, call, stop, change, func(ctx context.Context) error { return e.power(ctx, powerOf(call.Want)) })
}

// isHardware tells the fields whose change can need a halted VM.
func isHardware(f field) bool { return f.Effect != nil }

func (e *editor) changeSettings(ctx context.Context, changed spec.Values) error {
	err := e.set(ctx, vmFields.where(func(f field) bool { return !isHardware(f) }), changed)
	if err != nil || !changed.Has("resourceSet") {
		return err
	}
	return e.moveToSet(ctx, changed.Ref("resourceSet").ID)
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
		func(ctx context.Context) error { return e.switchNesting(ctx, call.Values, false) },
		func(ctx context.Context) error { return e.changeCPUs(ctx, call.Values, call.Stated) },
		func(ctx context.Context) error { return e.changeMemory(ctx, call.Values) },
		func(ctx context.Context) error { return e.setMinMemory(ctx, call.Stated) },
		func(ctx context.Context) error { return e.pinMemory(ctx, needsPinnedMemory(call)) },
		func(ctx context.Context) error { return e.switchNesting(ctx, call.Values, true) },
		func(ctx context.Context) error { return eachPart(ctx, call.Parts["nics"], e.changeNIC) },
		func(ctx context.Context) error { return eachPart(ctx, call.Parts["disks"], e.changeDisk) },
		func(ctx context.Context) error { return e.changeISO(ctx, call.Values) },
		func(ctx context.Context) error { return e.changeBootOrder(ctx, call.Values) },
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
