package executor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/retry"
)

// watcher asks a platform about all the guests of one kind that jobs are waiting for, in one request.
// Each job says how soon it wants to know, and all share the earliest look.
type watcher struct {
	reader backends.GuestReader
	kind   string

	mu   sync.Mutex
	next *look // the one that has yet to begin
	// turn is full during a request, so that a slow platform gets one at a time.
	turn chan struct{}
}

// look is one request.
type look struct {
	ids   map[string]bool
	due   time.Time
	timer *time.Timer

	done     chan struct{}
	statuses map[string]backends.GuestStatus
	err      error
}

// status returns a guest's status from a request that begins within a pause, and whether the guest exists.
// The request belongs to the run, since it is not one job's to cancel.
func (w *watcher) status(ctx, run context.Context, id string, pause time.Duration) (backends.GuestStatus, bool, error) {
	l := w.join(run, id, pause)
	select {
	case <-l.done:
		status, exists := l.statuses[id]
		return live.NormalizeStatus(status), exists, l.err
	case <-ctx.Done():
		return backends.GuestStatus{}, false, context.Cause(ctx)
	}
}

func (w *watcher) join(run context.Context, id string, pause time.Duration) *look {
	w.mu.Lock()
	defer w.mu.Unlock()
	l, due := w.next, time.Now().Add(pause)
	switch {
	case l == nil:
		l = &look{ids: map[string]bool{}, due: due, done: make(chan struct{})}
		w.next, l.timer = l, time.AfterFunc(pause, func() { w.ask(run, l) })
	case due.Before(l.due) && l.timer.Stop():
		l.due = due
		l.timer.Reset(pause)
	}
	l.ids[id] = true
	return l
}

func (w *watcher) ask(run context.Context, l *look) {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	w.mu.Lock()
	w.next = nil
	w.mu.Unlock()
	ids := slices.Sorted(maps.Keys(l.ids))
	l.statuses, l.err = retry.Safely(run, func() (map[string]backends.GuestStatus, error) { return w.reader.Guests(run, w.kind, ids) })
	close(l.done)
}
