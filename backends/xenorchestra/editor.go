package xenorchestra

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// editor makes writes to one object in a pool. The server takes its own decisions from its cache,
// so each write must show there before the next is sent.
type editor struct {
	*conn
	live backends.Object // as last seen
}

// step is one write, and the way to tell that it has taken.
type step struct {
	field  string // for the error, if it does not
	method string
	args   params
	shows  func(backends.Object) bool
}

func (e *editor) do(ctx context.Context, s step) error {
	var sent error
	// The engine's own retry would start the whole update again, and restart a VM twice.
	_ = poll(ctx, e.patience.cache/10, func() (bool, error) { // sent holds the outcome
		sent = e.api.write(ctx, s.method, s.args, nil)
		return !temporary(sent), nil
	})
	if sent != nil && !outcomeUnknown(sent) {
		return sent
	}
	err := e.awaitChange(ctx, "the change of "+s.field, s.shows)
	if err != nil && sent != nil {
		return sent
	}
	return err
}

func (e *editor) awaitChange(ctx context.Context, what string, shows func(backends.Object) bool) error {
	return e.await(ctx, e.live.Kind, e.live.ID, what, func(object *backends.Object) bool {
		if object == nil {
			return false
		}
		e.live = *object
		return shows(*object)
	})
}

// notShownError is a write that the server accepted, and that has left no trace.
type notShownError struct{ what string }

func (e *notShownError) Error() string {
	return fmt.Sprintf("Xen Orchestra accepted %s, but it does not show", e.what)
}

// await reads an object, which is nil while absent, until a write shows.
func (c *conn) await(ctx context.Context, kind, id, what string, shows func(*backends.Object) bool) error {
	for {
		var object *backends.Object
		var failure error
		err := poll(ctx, c.patience.cache, func() (bool, error) {
			object, failure = c.readOne(ctx, kind, id)
			if temporary(failure) || outcomeUnknown(failure) {
				return false, nil
			}
			return failure == nil && shows(object), failure
		})
		switch {
		case !errors.Is(err, errOutOfPatience):
			return err
		case failure != nil:
			// The read's own class would say that the write had no effect.
			return &backends.UnknownOutcomeError{Err: fmt.Errorf("cannot confirm %s: %s", what, failure.Error())}
		case !changingPower(object):
			return &notShownError{what}
		}
	}
}

// set sends those of the changed values that are settings, in one call.
func (e *editor) set(ctx context.Context, s settings, changed spec.Values) error {
	fields := slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(field string) bool { return !changed.Has(field) })
	if len(fields) == 0 {
		return nil
	}
	return e.setParams(ctx, strings.Join(fields, ", "), s.params(changed), func(object backends.Object) bool {
		return !slices.ContainsFunc(fields, func(field string) bool {
			return object.Values[field] != changed[field] && (changed[field] != nil || object.Values[field] != "")
		})
	})
}

func (e *editor) setParams(ctx context.Context, field string, args params, shows func(backends.Object) bool) error {
	return e.do(ctx, step{field, e.kinds[e.live.Kind].api + ".set", args.with("id", e.live.ID), shows})
}

// inOrder runs the stages until one fails.
func inOrder(ctx context.Context, stages ...func(context.Context) error) error {
	for _, stage := range stages {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return nil
}

// textChanges splits the changes to a set of strings.
func textChanges(changes []backends.PartChange) (added, removed []string) {
	for _, change := range changes {
		if text, ok := change.After.(string); ok {
			added = append(added, text)
		} else if text, ok := change.Before.(string); ok {
			removed = append(removed, text)
		}
	}
	return added, removed
}
