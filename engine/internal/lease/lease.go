// Package lease keeps runs on several machines apart. It needs only that a platform refuses a name twice, and no shared clock.
//
// To take the lease, a run creates the record with the next number, and then lists the records. It holds the lease if there
// is no other, apart from those that it has itself seen stand still for Lapse. The holder renews by creating the next
// number and deleting the last, so taking a free lease, taking over a lapsed one and renewing are all one atomic call.
package lease

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	random "math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// Lapse is how long a run must see no renewal before it takes a lease over.
	Lapse = time.Minute
	// A holder gives up well before anybody may take over.
	renewal, validity = Lapse / 6, Lapse * 3 / 4

	shortestLook, longestLook = 100 * time.Millisecond, 2 * time.Second
	// mostRefusals bounds the creates that fail with no rival to be seen. A rival may have come and gone, but not every time.
	mostRefusals = 8
)

// Options say who wants a lease, and how long they will wait.
type Options struct {
	Holder string
	// Timeout is how long to wait for a holder that is alive. Finding out whether it is takes up to Lapse in any case.
	Timeout time.Duration
	// OnWait, if set, is told of each holder that is waited for.
	OnWait func(site, holder string)
}

// Lease is one that is held.
type Lease struct {
	store      Store
	own        string // the record with the holder's name
	lost       context.CancelCauseFunc
	stop       context.CancelFunc
	renewalEnd chan struct{}
}

// ErrLost is the cause of every loss.
var ErrLost = errors.New("the lock was lost")

// Take waits for the lease, and keeps renewing it until Release. If it is lost meanwhile, lost is called.
func Take(ctx context.Context, store Store, site string, options Options, lost context.CancelCauseFunc) (*Lease, error) {
	var seen records
	var since time.Time // when those were first seen
	start, alive, refusals, told := time.Now(), false, 0, ""
	for {
		asked := time.Now()
		now, err := store.list(ctx)
		if err != nil {
			return nil, err
		}
		if since.IsZero() || !slices.Equal(now, seen) {
			alive, seen, since = !since.IsZero(), now, time.Now()
		}
		switch holder := cmp.Or(now.holder(), "another run"); {
		case len(now) == 0 || asked.Sub(since) >= Lapse:
			lease, err := try(ctx, store, now, options.Holder, lost)
			if lease != nil {
				return lease, nil
			}
			if refusals++; err != nil && refusals >= mostRefusals {
				return nil, fmt.Errorf("cannot take the lock, which needs the right to create, list and delete a %s: %w", store.schema.Lease.Kind, err)
			}
		case alive && time.Since(start) >= options.Timeout && now.holder() != "":
			return nil, fmt.Errorf("this inventory is locked by %s: wait for that run, or give --lock-timeout", holder)
		default:
			if refusals = 0; holder != told && now.holder() != "" && options.OnWait != nil {
				options.OnWait(site, holder)
				told = holder
			}
			alive = false // it must show itself again, since it may have been killed
		}
		pause := min(max(time.Since(start)/10, shortestLook), longestLook)
		select {
		case <-time.After(pause/2 + random.N(pause)): // so that rivals fall out of step
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// try returns nil if another run came first. Its error may be no more than that.
func try(ctx context.Context, store Store, lapsed records, holder string, lost context.CancelCauseFunc) (*Lease, error) {
	ctx, began := context.WithoutCancel(ctx), time.Now() // an interrupt must not leave a record behind
	number, err := store.create(ctx, strconv.Itoa(lapsed.nextNumber()))
	if err != nil {
		return nil, err
	}
	now, err := store.list(ctx)
	if err != nil || !now.has(number.name) || slices.ContainsFunc(now, func(r record) bool { return r != number && !slices.Contains(lapsed, r) }) {
		return nil, errors.Join(err, store.remove(ctx, number))
	}
	own := holderRecord(holder, strings.ToLower(rand.Text()[:8]))
	if _, err = store.create(ctx, own); err != nil || time.Since(began) > validity {
		return nil, errors.Join(err, store.remove(ctx, number))
	}
	_ = store.remove(ctx, lapsed...) // a renewal tries again

	l := &Lease{store: store, own: own, lost: lost, renewalEnd: make(chan struct{})}
	ctx, l.stop = context.WithCancel(ctx)
	go l.keep(ctx, began)
	return l, nil
}

// keep renews the lease until ctx ends or it is lost.
func (l *Lease) keep(ctx context.Context, renewed time.Time) {
	defer close(l.renewalEnd)
	expiry := time.AfterFunc(validity-time.Since(renewed), func() {
		l.lost(fmt.Errorf("%w: it could not be renewed for %s", ErrLost, validity))
		l.stop()
	})
	defer expiry.Stop()
	for {
		select {
		case <-time.After(renewal):
		case <-ctx.Done():
			return
		}
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), validity) // a create that is cut short may yet leave its record
		began := time.Now()
		err := l.renew(call)
		cancel()
		if errors.Is(err, ErrLost) {
			l.lost(err)
			return
		} else if err == nil && ctx.Err() == nil {
			expiry.Reset(validity - time.Since(began))
		}
	}
}

func (l *Lease) renew(ctx context.Context) error {
	all, err := l.held(ctx)
	if err == nil {
		_, err = l.store.create(ctx, strconv.Itoa(all.nextNumber()))
	}
	if err == nil {
		_ = l.store.remove(ctx, slices.DeleteFunc(all, func(r record) bool { return r.name == l.own })...) // the next one tries again
	}
	return err
}

// held returns the records, if they are still this lease's.
func (l *Lease) held(ctx context.Context) (records, error) {
	all, err := l.store.list(ctx)
	if err == nil && !all.has(l.own) {
		err = fmt.Errorf("%w: somebody has run invctl unlock, or has taken it over", ErrLost)
	}
	return all, err
}

// Release ends the lease, unless it is another's by now.
func (l *Lease) Release(ctx context.Context) error {
	l.stop()
	select {
	case <-l.renewalEnd:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	all, err := l.held(ctx)
	if errors.Is(err, ErrLost) {
		return nil
	}
	return errors.Join(err, l.store.remove(ctx, all...)) // the holder's record goes last, and keeps others out until then
}
