package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/lease"
)

// LockOptions say who wants a lock, and how long they will wait for it.
type LockOptions = lease.Options

// ErrLockLost says that Apply started nothing more, since the session no longer held its lock.
var ErrLockLost = lease.ErrLost

// Lock takes a lease for the inventory on every site, and renews them until Close. Call it before Read.
// All runs take their sites in one order, so two cannot wait for each other.
func (s *Session) Lock(ctx context.Context, inventory string, options LockOptions) error {
	if s.locked != nil {
		return errors.New("the session has its lock already")
	}
	s.locked, s.lose = context.WithCancelCause(context.Background())
	for _, c := range slices.SortedFunc(slices.Values(s.connections), func(a, b *connection) int {
		return cmp.Or(strings.Compare(a.site.Backend, b.site.Backend), strings.Compare(a.conn.Endpoint().ID, b.conn.Endpoint().ID))
	}) {
		store, err := lease.NewStore(c.conn, c.schema, inventory)
		if err == nil {
			c.lease, err = lease.Take(ctx, store, c.site.Name, options, s.lose)
		}
		if err != nil {
			s.lose(ErrLockLost)
			return fmt.Errorf("site %s: %w", c.site.Name, err)
		}
	}
	return nil
}

// LockHolders returns, by site, who holds a lease for the inventory. The name is "" where that is not known.
func (s *Session) LockHolders(ctx context.Context, inventory string) (map[string]string, error) {
	holders := map[string]string{}
	for _, c := range s.connections {
		store, err := lease.NewStore(c.conn, c.schema, inventory)
		holder, held := "", false
		if err == nil {
			holder, held, err = store.Holder(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("site %s: %w", c.site.Name, err)
		}
		if held {
			holders[c.site.Name] = holder
		}
	}
	return holders, nil
}

// Unlock ends the inventory's lease on every site, whoever holds it.
func (s *Session) Unlock(ctx context.Context, inventory string) error {
	return s.each(func(_ int, c *connection) error {
		store, err := lease.NewStore(c.conn, c.schema, inventory)
		if err != nil {
			return err
		}
		return store.Break(ctx)
	})
}

// whileLocked returns a channel that is closed when stop is, or the lock is lost.
func (s *Session) whileLocked(stop <-chan struct{}) (<-chan struct{}, context.CancelFunc) {
	either, cancel := context.WithCancel(s.locked)
	go func() {
		select {
		case <-stop:
			cancel()
		case <-either.Done():
		}
	}()
	return either.Done(), cancel
}
