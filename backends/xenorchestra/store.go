package xenorchestra

import (
	"context"
	"maps"
	"slices"
)

// stored returns a collection that Xen Orchestra keeps itself. It is nil until the view has fetched it.
func stored[T any, P sourced[T]](v *view, collection *map[string]*T, method string) map[string]*T {
	if *collection == nil {
		v.misses++
		v.wantedLists[method] = func(ctx context.Context) (err error) {
			*collection, err = list[T, P](ctx, v.conn, method)
			return err
		}
	}
	return *collection
}

// selected returns the items that have the IDs, or with nil all of them.
func selected[T any](items map[string]T, ids []string) []T {
	if ids == nil {
		return slices.Collect(maps.Values(items))
	}
	var found []T
	for _, id := range ids {
		if item, ok := items[id]; ok {
			found = append(found, item)
		}
	}
	return found
}
