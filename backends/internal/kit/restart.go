package kit

import (
	"context"
	"errors"
	"fmt"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// ErrUnplannedRestart refuses to stop a VM in a call whose Restart is false.
var ErrUnplannedRestart = errors.New("the change now needs the VM to be stopped, which the plan did not announce: plan again")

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
