package xenorchestra

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/invctl/invctl/backends"
)

const (
	firstPause   = 10 * time.Millisecond
	longestPause = time.Second
)

var errOutOfPatience = errors.New("out of patience")

func (c *conn) Read(ctx context.Context, selections []backends.Selection) ([]backends.Object, error) {
	var types []string
	for _, selection := range selections {
		k, err := c.kind(selection.Kind)
		if err != nil {
			return nil, err
		}
		if selection.IDs == nil {
			types = append(types, k.bulkTypes()...)
		}
	}
	var objects []backends.Object
	var v *view
	err := poll(ctx, c.patience.cache, func() (done bool, err error) {
		v = newView(c)
		if len(types) > 0 {
			if err := v.fetchTypes(ctx, types); err != nil {
				return false, err
			}
		}
		objects, err = v.decode(ctx, selections)
		return v.torn == "", err
	})
	if errors.Is(err, errOutOfPatience) {
		err = fmt.Errorf("the inventory is incomplete: Xen Orchestra lists the object %s and does not show it; try again, or reconnect its pool", v.torn)
	}
	if err != nil {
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

// poll tries, ever less often, until it is done, fails or has waited for the limit.
func poll(ctx context.Context, limit time.Duration, try func() (done bool, err error)) error {
	var waited time.Duration // counts only the pauses, so that a slow server still gets all its tries
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if done, err := try(); done || err != nil {
			return err
		}
		if waited >= limit {
			return errOutOfPatience
		}
		select {
		case <-time.After(pause):
			waited += pause
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
