package xenorchestra

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/internal/transport"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
)

// readEach calls a method that lists records.
func (c *conn) readEach(ctx context.Context, method string, args api.Params, visit func(gjson.Result) error) error {
	var reply gjson.Result
	if err := c.api.Read(ctx, method, args, &reply); err != nil {
		return err
	}
	if err := eachItem(reply, visit); err != nil {
		return fmt.Errorf("%s: unexpected reply: %w", method, err)
	}
	return nil
}

// listing is a collection that Xen Orchestra keeps itself, and lists only whole. Each write is read back, so a run that
// makes a thousand users would decode a million: readers share requests, and only what has changed is decoded again.
type listing[T any] struct {
	begun atomic.Int64 // counts the requests
	last  atomic.Pointer[map[string]*T]
	turn  chan struct{} // full during one; it guards the rest

	number int64 // of the request that gave the last records
	length int
	byText map[string]*listed[T]
	next   time.Time // no request begins before it
}

// A long list is not asked for again until as much time has passed as it took, so that the readers of the last one
// make their writes and share the next. It also leaves the server half of its time.
const (
	longList     = 100
	longestPause = time.Second
)

type listed[T any] struct {
	record *T
	number int64 // of the last request that had it
}

// list returns a collection by ID, from a request that began after the call. The records are shared, and must not be changed.
func list[T any, P sourced[T]](ctx context.Context, c *conn, method string) (map[string]*T, error) {
	shared, _ := c.listings.LoadOrStore(method, &listing[T]{turn: make(chan struct{}, 1), byText: map[string]*listed[T]{}})
	l := shared.(*listing[T])
	earlier := l.begun.Load()
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, transport.Classify(ctx.Err())
	}
	if l.number > earlier {
		return *l.last.Load(), nil
	}
	if pause := time.Until(l.next); pause > 0 && kit.Sleep(ctx, pause) != nil {
		return nil, transport.Classify(ctx.Err())
	}
	number, began, byID := l.begun.Add(1), time.Now(), make(map[string]*T, l.length)
	err := c.readEach(ctx, method, nil, func(item gjson.Result) (err error) {
		known := l.byText[item.Raw]
		if known == nil {
			known = &listed[T]{}
			if known.record, err = parse[T, P](item); err != nil {
				return err
			}
			l.byText[strings.Clone(item.Raw)] = known
		}
		known.number, byID[P(known.record).head().ID] = number, known.record
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(l.byText) > 2*len(byID) {
		maps.DeleteFunc(l.byText, func(_ string, known *listed[T]) bool { return known.number != number })
	}
	l.last.Store(&byID)
	if l.number, l.length = number, len(byID); l.length >= longList {
		l.next = time.Now().Add(min(time.Since(began), longestPause))
	}
	return byID, nil
}

// wasListed reports whether the last list of a collection, however old, had an ID.
func wasListed[T any](c *conn, method, id string) bool {
	shared, known := c.listings.Load(method)
	if !known {
		return false
	}
	last := shared.(*listing[T]).last.Load()
	return last != nil && (*last)[id] != nil
}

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
