package opennebula

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/invctl/invctl/backends"
)

// The modes of update. Its default is to replace, which drops the attributes that are not sent.
const (
	replaceMode = 0
	mergeMode   = 1
)

const (
	firstPoll = 10 * time.Millisecond
	slowPoll  = 2 * time.Second
)

// handle addresses one object or, before it has an ID, its kind.
type handle struct {
	*conn
	kind *kind
	id   objectID
}

func (h handle) method(verb string) string { return "one." + h.kind.api + "." + verb }

func (h handle) allocate(ctx context.Context, args ...any) (string, error) {
	return h.call(ctx, h.method("allocate"), args...)
}

// do calls verb(id, args...).
func (h handle) do(ctx context.Context, verb string, args ...any) error {
	return h.send(ctx, h.method(verb), append([]any{h.id}, args...)...)
}

// send makes a call whose answer says nothing.
func (c *conn) send(ctx context.Context, method string, args ...any) error {
	_, err := c.call(ctx, method, args...)
	return err
}

func (h handle) merge(ctx context.Context, document *node) error {
	if document.empty() {
		return nil
	}
	return h.do(ctx, "update", document, mergeMode)
}

// info returns nil for an object that is gone.
func (h handle) info(ctx context.Context) (*node, error) {
	element, err := h.fetch(ctx, h.kind.element, h.method("info"), h.id)
	if refusedWith(err, codeNoSuchObject) || err == nil && h.kind.gone != nil && h.kind.gone(element) {
		return nil, nil
	}
	return element, err
}

// errGone ends a wait for an object that has been deleted.
var errGone = errors.New("it has been deleted in the meantime")

// await reads the object until pending returns "" or an error. Otherwise pending says what is being waited for.
func (h handle) await(ctx context.Context, pending func(element *node) (string, error)) (*node, error) {
	reason := "an answer from OpenNebula"
	for delay := firstPoll; ; delay = min(2*delay, slowPoll) {
		element, err := h.info(ctx)
		switch {
		case passing(err), err != nil && ctx.Err() != nil:
		case err != nil:
			return nil, err
		case element == nil:
			return nil, errGone
		default:
			if reason, err = pending(element); reason == "" || err != nil {
				return element, err
			}
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return nil, fmt.Errorf("still waiting for %s: %w", reason, ctx.Err())
		}
	}
}

// passing tells the errors after which a read can simply be repeated.
func passing(err error) bool {
	_, temporary := errors.AsType[*backends.TemporaryError](err)
	return temporary || unanswered(err)
}

func unanswered(err error) bool {
	_, unknown := errors.AsType[*backends.UnknownOutcomeError](err)
	return unknown
}
