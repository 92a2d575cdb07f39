package xenorchestra

import (
	"context"
	"fmt"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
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
	args   api.Params
	shows  func(backends.Object) bool
}

// mostSends bounds the tries of a write that gets no answer.
const mostSends = 3

// do makes a write and waits until it shows. It sends the write again only after it has looked in vain, and none can
// take twice: each sets a value or fills a slot. The engine's own retry would miss the steps that no field shows.
func (e *editor) do(ctx context.Context, s step) error {
	for sends := 1; ; sends++ {
		sent := pollFor(e.patience.cache/10).Retry(ctx, func() error { return e.api.Write(ctx, s.method, s.args, nil) })
		if sent != nil && !kit.IsUnknown(sent) && sends == 1 {
			return sent // a later refusal may be because the first try has taken after all
		}
		err := e.awaitChange(ctx, "the change of "+s.field, s.shows)
		if err == nil || sent == nil {
			return err
		}
		if !isNotShown(err) || !kit.IsUnknown(sent) || sends == mostSends {
			return sent
		}
	}
}

// awaitPlugged waits for a running guest to take a new device, which stays even if it does not.
func (e *editor) awaitPlugged(ctx context.Context, device string, plugged func(backends.Object) bool) error {
	if powerOf(e.live.Values) != running || plugged(e.live) {
		return nil
	}
	err := e.awaitChange(ctx, device, plugged)
	if isNotShown(err) {
		return fmt.Errorf("%s was made, but the guest did not take it: it appears at the next start", device)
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

// set sends the plain fields among those that have changed, in one call.
func (e *editor) set(ctx context.Context, among fields, changed spec.Values) error {
	plain := among.stated(changed)
	if len(plain) == 0 {
		return nil
	}
	names := make([]string, len(plain))
	for i, f := range plain {
		names[i] = f.Name
	}
	return e.setParams(ctx, strings.Join(names, ", "), plain.params(changed), func(object backends.Object) bool {
		return plain.agree(object.Values, changed)
	})
}

func (e *editor) setParams(ctx context.Context, field string, args api.Params, shows func(backends.Object) bool) error {
	return e.do(ctx, step{field, e.kinds[e.live.Kind].api + ".set", args.With("id", e.live.ID), shows})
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
