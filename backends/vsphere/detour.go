package vsphere

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
)

// returnGrace is the time that the end of a detour gets, even if the call's own is up.
const returnGrace = 5 * time.Minute

// flag is a property of an entity that has a call to set it and another to clear it.
type flag struct {
	path string
	set  func(ctx context.Context, on bool) error
	// stuck describes the object if a detour cannot be ended, and says what to do.
	stuck string
}

// detour runs work with a flag at the other value, as a template must be a plain VM for its marker to be written.
// The goal of a mark or a link does not show the flag, so the backend itself sees to it that it comes back.
func (op *operation) detour(ctx context.Context, f flag, during bool, work func() error) error {
	err := op.ensureFlag(ctx, f, during)
	if err == nil {
		err = work()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), returnGrace)
	defer cancel()
	end := op.ensureFlag
	if err != nil || op.Action == backends.Delete { // it may never have left, or be gone
		end = op.restoreFlag
	}
	if failure := end(ctx, f, !during); failure != nil {
		// With a class, the engine would try again and take the flag for the object's own.
		return kit.Final(errors.Join(err, fmt.Errorf("%s: %w", f.stuck, failure)))
	}
	return err
}

// ensureFlag writes a flag that is known to have the other value. After a passing fault it looks before it writes again.
func (op *operation) ensureFlag(ctx context.Context, f flag, on bool) error {
	if err := f.set(ctx, on); !kit.IsTransient(err) {
		return err
	}
	return op.restoreFlag(ctx, f, on)
}

// restoreFlag writes a flag unless a look shows that it has the value, or that the entity has gone.
func (op *operation) restoreFlag(ctx context.Context, f flag, on bool) error {
	return kit.Poll{Outage: time.Minute}.Until(ctx, func() (string, error) {
		found, err := op.Fetch(ctx, []moRef{op.self}, op.self.Type, f.path)
		if err != nil || len(found) == 0 || api.Prop[bool](found[0], f.path) == on {
			return "", err
		}
		return "", f.set(ctx, on)
	})
}
