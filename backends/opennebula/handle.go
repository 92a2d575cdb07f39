package opennebula

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/opennebula/internal/api"
)

// The modes of update. Its default is to replace, which drops the attributes that are not sent.
const (
	replaceMode = 0
	mergeMode   = 1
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

func (h handle) merge(ctx context.Context, document *node) error {
	if document.empty() {
		return nil
	}
	if h.kind.mergeKeeps && slices.ContainsFunc(document.children, (*node).empty) {
		live, err := h.info(ctx)
		if live == nil {
			return cmp.Or(err, errGone)
		}
		return h.do(ctx, "update", (&patch{live: live.first(h.kind.template), changes: document}).merged(), replaceMode)
	}
	return h.do(ctx, "update", document, mergeMode)
}

// info returns nil for an object that is gone.
func (h handle) info(ctx context.Context) (*node, error) {
	if h.kind.find != nil {
		return h.kind.find(ctx, h)
	}
	element, err := h.fetch(ctx, h.kind.element, h.method("info"), h.id)
	if api.Refused(err, api.NoSuchObject) || err == nil && h.kind.gone != nil && h.kind.gone(element) {
		return nil, nil
	}
	return element, err
}

// errGone ends a wait for an object that has been deleted.
var errGone = errors.New("it has been deleted in the meantime")

// await reads the object until pending returns "" or an error. Otherwise pending says what is being waited for.
func (h handle) await(ctx context.Context, poll kit.Poll, pending func(element *node) (string, error)) (element *node, err error) {
	err = poll.Until(ctx, func() (string, error) {
		if element, err = h.info(ctx); err != nil || element == nil {
			return "", cmp.Or(err, errGone)
		}
		return pending(element)
	})
	return element, err
}
