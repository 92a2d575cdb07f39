package xenorchestra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
)

// origin says where a read takes the records of the pools from.
type origin int

const (
	fromServer origin = iota
	fromMirror        // and from the server what the mirror lacks
)

// Read asks the server, but for the read that follows a Mark: that has just been shown the marker, and changed nothing else.
func (c *conn) Read(ctx context.Context, selections []backends.Selection) ([]backends.Object, error) {
	if len(selections) == 1 && len(selections[0].IDs) == 1 {
		if _, marked := c.justMarked.LoadAndDelete(selections[0].IDs[0]); marked && selections[0].NoContents {
			if err := c.api.CatchUp(ctx); err != nil {
				return nil, err
			}
			return c.read(ctx, fromMirror, selections)
		}
	}
	return c.read(ctx, fromServer, selections)
}

func (c *conn) read(ctx context.Context, from origin, selections []backends.Selection) ([]backends.Object, error) {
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
		v.origin, from = from, fromServer // a record that lists a missing one may itself be the old one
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
func (c *conn) readOne(ctx context.Context, from origin, kind, id string) (*backends.Object, error) {
	objects, err := c.read(ctx, from, []backends.Selection{{Kind: kind, IDs: []string{id}, NoContents: true}})
	if err != nil || len(objects) == 0 {
		return nil, err
	}
	return &objects[0], nil
}

// require returns an object that a write depends on.
func (c *conn) require(ctx context.Context, from origin, kind, id string) (*backends.Object, error) {
	object, err := c.readOne(ctx, from, kind, id)
	if err == nil && object == nil {
		err = fmt.Errorf("the %s with ID %s is gone", kind, id)
	}
	return object, err
}

// machinesAmong returns the IDs of the VMs and templates that are selected by ID.
func machinesAmong(selections []backends.Selection) (ids []string) {
	for _, selection := range selections {
		if selection.Kind == kindVM || selection.Kind == kindTemplate {
			ids = slices.Concat(ids, selection.IDs)
		}
	}
	return ids
}
