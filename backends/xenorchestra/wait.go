package xenorchestra

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
)

// notShownError is a write that the server accepted, and that has left no trace.
type notShownError struct{ what string }

func (e *notShownError) Error() string {
	return fmt.Sprintf("Xen Orchestra accepted %s, but it does not show", e.what)
}

func isNotShown(err error) bool {
	_, is := errors.AsType[*notShownError](err)
	return is
}

// await looks at an object, which is nil while absent, until a write shows.
func (c *conn) await(ctx context.Context, kind, id, what string, shows func(*backends.Object) bool) error {
	for {
		var last *backends.Object
		err := c.watch(ctx, c.patience.cache, kind, id, what, func(object *backends.Object) bool {
			last = object
			return shows(object)
		})
		if !errors.Is(err, kit.ErrLimit) {
			return err
		}
		if !changingPower(last) {
			return &notShownError{what}
		}
	}
}

// watch looks at an object in the mirror until it passes a test. In case a notification was missed, it asks the server
// now and then, and before it gives up with kit.ErrLimit.
func (c *conn) watch(ctx context.Context, limit time.Duration, kind, id, what string, passes func(*backends.Object) bool) error {
	look := func(from origin) (string, error) {
		if object, err := c.readOne(ctx, from, kind, id); err != nil || passes(object) {
			return "", err
		}
		return what, nil
	}
	asked := time.Now()
	err := pollFor(limit).Until(ctx, func() (string, error) {
		if time.Since(asked) < c.patience.cache/4 {
			return look(fromMirror)
		}
		asked = time.Now()
		return look(fromServer)
	})
	if errors.Is(err, kit.ErrLimit) {
		return pollFor(time.Nanosecond).Until(ctx, func() (string, error) { return look(fromServer) })
	}
	return err
}
