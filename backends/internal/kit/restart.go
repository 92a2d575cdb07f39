package kit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// ErrUnplannedRestart refuses to stop a VM in a call whose Restart is false.
var ErrUnplannedRestart = errors.New("the change now needs the VM to be stopped, which the plan did not announce: plan again")

// startGrace is the time that starting a VM again still gets after the call's own is up.
const startGrace = 5 * time.Minute

// WhileStopped stops the VM of the call, changes it, and starts it again. start is nil if the VM is to stay off.
//
// It returns the first error as it is, and leaves the VM as it then is. The kind's Implied has the engine see to the rest:
// after a passing fault it sends what is missing to the VM that is still stopped, and after any other it starts the VM.
func WhileStopped(ctx context.Context, call backends.Call, stop, change, start func(context.Context) error) error {
	if !call.Restart {
		return ErrUnplannedRestart
	}
	if err := stop(ctx); err != nil {
		return err
	}
	if err := change(ctx); err != nil || start == nil {
		return err
	}
	return start(ctx)
}

// Unchanged returns the live values of those fields that an update has no new value for. It is for a kind's Implied.
func Unchanged(live, want spec.Values, fields ...string) spec.Values {
	kept := spec.Values{}
	for _, name := range fields {
		if live[name] != nil && live[name] == want[name] {
			kept[name] = live[name]
		}
	}
	return kept
}

// Restart makes a change that needs a running VM to be stopped.
//
//	err := kit.Restart{Stop: vm.shutDown, Change: vm.resize, Start: vm.ensureRunning, Poll: poll}.Run(ctx, call)
//
// If resize fails, or ctx ends half-way, ensureRunning is still called. If that fails too, the error names the VM.
type Restart struct {
	// Stop returns when the VM is off. A temporary error from it means that the VM was not touched.
	Stop func(context.Context) error
	// Change makes all the changes. It is called once, so it repeats a request itself, with Poll.Retry.
	Change func(context.Context) error
	// Start reads the VM's state and, unless it is there already, brings it to the one that it should end in.
	// It also follows a Stop that failed, and is called again after a transient error. It is nil if the VM is to stay off.
	Start func(context.Context) error
	// Poll spaces out the calls of Start, and bounds them.
	Poll Poll
}

// Run stops the VM of the call at most once, changes it if it has stopped, and starts it again.
//
// While the VM may be down, the error has no class: the engine would try again, and take stopped for the VM's own state.
// Once the VM has been stopped the error is not temporary either, since every new try would stop it again.
func (r Restart) Run(ctx context.Context, call backends.Call) error {
	if !call.Restart {
		return ErrUnplannedRestart
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	err := r.Stop(ctx)
	stopped := err == nil
	mayStillStop := !stopped && (IsUnknown(err) || ctx.Err() != nil)
	switch {
	case stopped:
		err = r.Change(ctx)
	case IsTemporary(err):
		return err
	}
	if r.Start == nil {
		return AfterWrite(err)
	}

	vm := fmt.Sprintf("the VM %q (%s)", call.Live.Values.Text(spec.NameField), call.Live.ID)
	switch failure := r.start(ctx); {
	case failure != nil && stopped:
		return finalAfter(err, fmt.Sprintf("%s was stopped for the change and has not started again: %v", vm, failure))
	case failure != nil:
		return finalAfter(err, fmt.Sprintf("%s may have stopped, and could not be started: %v", vm, failure))
	case mayStillStop:
		return finalAfter(err, vm+" was not changed, and may still shut down: if it does, start it again")
	case IsTemporary(err):
		return Final(err)
	}
	return err
}

// start calls Start with a context that ends startGrace after the call's.
func (r Restart) start(call context.Context) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(call))
	defer cancel()
	defer context.AfterFunc(call, func() {
		_ = Sleep(ctx, startGrace) // it ends early when Start has returned
		cancel()
	})()
	return r.Poll.retryWhile(ctx, IsTransient, func() error { return r.Start(ctx) })
}

// finalAfter returns an error with no class, which tells the cause first if there is one.
func finalAfter(cause error, message string) error {
	if cause != nil {
		message = cause.Error() + "; " + message
	}
	return errors.New(message)
}

// NeedsRestart reports whether an update's changes to any of the fields cost a restart. It asks each field's Effect,
// as the plan did, so that the two cannot disagree.
func NeedsRestart(call backends.Call, fields ...spec.Field) (bool, error) {
	needed := false
	for _, field := range fields {
		if field.Effect == nil {
			continue
		}
		changes := call.Parts[field.Name]
		if call.Values.Has(field.Name) {
			changes = []backends.PartChange{{Before: call.Live.Values[field.Name], After: call.Values[field.Name]}}
		}
		for _, change := range changes {
			effect, err := field.Effect(spec.Edit{Before: change.Before, After: change.After, Live: call.Live.Values, Want: call.Want})
			if err != nil {
				return false, fmt.Errorf("%s: %w", field.Name, err)
			}
			needed = needed || effect == spec.Restart
		}
	}
	return needed, nil
}
