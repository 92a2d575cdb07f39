package opennebula

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// lifecycle holds the states of a kind that a driver makes and deletes in the background.
type lifecycle struct {
	making   []string
	deleting []string
	failed   string
}

func (l lifecycle) isMaking(element *node) bool {
	return slices.Contains(l.making, element.get("STATE"))
}

func (l lifecycle) awaitReady(ctx context.Context, h handle) (*node, error) {
	return h.await(ctx, poll, func(element *node) (string, error) {
		if l.isMaking(element) {
			return "its driver to make it", nil
		}
		return "", nil
	})
}

func (l lifecycle) finish(ctx context.Context, h handle) error {
	element, err := l.awaitReady(ctx, h)
	if err == nil && element.get("STATE") == l.failed {
		return &driverFailure{element.get("TEMPLATE/ERROR")}
	}
	return err
}

// remove allows for an earlier run that stopped half-way: oned refuses to delete what it is making or deleting.
func (l lifecycle) remove(ctx context.Context, h handle, _ *node) error {
	element, err := l.awaitReady(ctx, h)
	if err != nil || slices.Contains(l.deleting, element.get("STATE")) {
		return err
	}
	return h.do(ctx, "delete")
}

func (l lifecycle) removed(element *node) error {
	if slices.Contains(l.deleting, element.get("STATE")) {
		return nil
	}
	return fmt.Errorf("OpenNebula did not delete it: %s", cmp.Or(element.get("TEMPLATE/ERROR"), "see oned.log"))
}

// driverFailure is an image or network that oned accepted and then could not make.
type driverFailure struct{ message string }

func (f *driverFailure) Error() string { return "OpenNebula could not make it: " + f.message }
