package xenorchestra

import (
	"context"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/invctl/invctl/backends/internal/transport"
)

// listing is a collection that Xen Orchestra keeps itself, and lists only whole. Each write is read back, so a run that
// makes a thousand users would decode a million. Therefore readers share requests, and only what has changed is decoded again.
type listing[T any] struct {
	begun   atomic.Int64 // counts the requests
	readers atomic.Int64
	arrived chan struct{}
	last    atomic.Pointer[map[string]*T] // by ID
	turn    chan struct{}                 // full during a request; it guards the rest

	number   int64  // of the last request that was answered
	text     string // its reply
	byText   map[string]*listed[T]
	expected int64     // the readers that there were when it ended
	until    time.Time // how long the next request waits for them to return
}

type listed[T any] struct {
	record *T
	number int64 // of the last request that had it
}

const (
	longList      = 100 // a shorter one is not worth waiting to share
	longestGather = time.Second
)

// list returns a collection by ID, from a request that began after the call. The records are shared, and must not be changed.
func list[T any, P sourced[T]](ctx context.Context, c *conn, method string) (map[string]*T, error) {
	l := listingOf[T](c, method)
	earlier := l.begun.Load()
	if err := l.enter(ctx); err != nil {
		return nil, err
	}
	defer l.leave()
	if l.number > earlier {
		return *l.last.Load(), nil
	}
	l.gather(ctx)
	number, began := l.begun.Add(1), time.Now()
	var reply gjson.Result
	if err := c.api.Read(ctx, method, nil, &reply); err != nil {
		return nil, err
	}
	if reply.Raw != l.text {
		if err := decodeChanges[T, P](l, method, number, reply); err != nil {
			return nil, err
		}
	}
	byID := *l.last.Load()
	if l.number, l.expected = number, 0; len(byID) >= longList {
		l.expected, l.until = l.readers.Load(), time.Now().Add(min(4*time.Since(began), longestGather))
	}
	return byID, nil
}

func listingOf[T any](c *conn, method string) *listing[T] {
	l, known := c.listings.Load(method)
	if !known {
		l, _ = c.listings.LoadOrStore(method, &listing[T]{arrived: make(chan struct{}, 1), turn: make(chan struct{}, 1), byText: map[string]*listed[T]{}})
	}
	return l.(*listing[T])
}

// enter waits for a reader's turn.
func (l *listing[T]) enter(ctx context.Context) error {
	l.readers.Add(1)
	select {
	case l.arrived <- struct{}{}:
	default:
	}
	select {
	case l.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		l.readers.Add(-1)
		return transport.Classify(ctx.Err())
	}
}

func (l *listing[T]) leave() {
	l.readers.Add(-1)
	<-l.turn
}

// gather gives the readers of the last request a moment to make their next writes, and share this one.
func (l *listing[T]) gather(ctx context.Context) {
	ctx, cancel := context.WithDeadline(ctx, l.until)
	defer cancel()
	for l.readers.Load() < l.expected {
		select {
		case <-l.arrived:
		case <-ctx.Done():
			return
		}
	}
}

func decodeChanges[T any, P sourced[T]](l *listing[T], method string, number int64, reply gjson.Result) error {
	byID := make(map[string]*T, len(l.byText))
	err := eachItem(method, reply, func(item gjson.Result) (err error) {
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
		return err
	}
	if len(l.byText) > 2*len(byID) {
		maps.DeleteFunc(l.byText, func(_ string, known *listed[T]) bool { return known.number != number })
	}
	l.text = reply.Raw
	l.last.Store(&byID)
	return nil
}

// wasListed reports whether the last list of a collection, however old, had an ID.
func wasListed[T any](c *conn, method, id string) bool {
	last := listingOf[T](c, method).last.Load()
	return last != nil && (*last)[id] != nil
}
