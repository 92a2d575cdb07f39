package xenorchestra

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
)

func (c *conn) Read(ctx context.Context, selections []backends.Selection) ([]backends.Object, error) {
	var types []string
	for _, selection := range selections {
		k, err := c.kind(selection.Kind)
		if err != nil {
			return nil, err
		}
		if err := c.checkMayList(selection); err != nil {
			return nil, err
		}
		if selection.IDs == nil {
			types = append(types, k.bulkTypes()...)
		}
	}
	var objects []backends.Object
	var torn string
	var failure error // kept from the poll, which would try again: that is the engine's job
	err := pollFor(c.patience.cache).Until(ctx, func() (string, error) {
		v := newView(c)
		if objects, failure = v.read(ctx, types, selections); failure != nil {
			return "", nil
		}
		torn = v.torn
		return torn, nil
	})
	if errors.Is(err, kit.ErrLimit) {
		err = fmt.Errorf("%w: Xen Orchestra lists the object %s and does not show it; try again, or reconnect its pool", errIncomplete, torn)
	}
	if err = cmp.Or(failure, err); err != nil {
		return nil, err
	}
	return objects, nil
}

// readOne returns an object, or nil if there is none.
func (c *conn) readOne(ctx context.Context, kind, id string) (*backends.Object, error) {
	objects, err := c.Read(ctx, []backends.Selection{{Kind: kind, IDs: []string{id}}})
	if err != nil || len(objects) == 0 {
		return nil, err
	}
	return &objects[0], nil
}

// require returns an object that a write depends on.
func (c *conn) require(ctx context.Context, kind, id string) (*backends.Object, error) {
	object, err := c.readOne(ctx, kind, id)
	if err == nil && object == nil {
		err = fmt.Errorf("the %s with ID %s is gone", kind, id)
	}
	return object, err
}
