package conformance

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const lockedInventory = "invctl-conformance"

// checkLock starts twenty runs at once, each with a login of its own. No two may hold the lock together.
func checkLock(t *testing.T, platform Platform) {
	d := NewDriver(t, platform.Backend, platform.Env)
	var inside, turns atomic.Int32
	var runs sync.WaitGroup
	for i := range 20 {
		runs.Go(func() {
			err := d.session(nil, func(ctx context.Context, session *engine.Session) error {
				name := fmt.Sprint("run-", i)
				if err := session.Lock(ctx, lockedInventory, engine.LockOptions{Holder: name, Timeout: time.Hour}); err != nil {
					return err
				}
				if inside.Add(1) > 1 {
					t.Errorf("%s is not alone", name)
				}
				defer inside.Add(-1)
				if turns.Add(1) == 1 {
					d.checkLeaseIsLeftAlone(ctx, t, session)
				}
				holders, err := session.LockHolders(ctx, lockedInventory)
				if holder := holders[d.schema.Name]; err == nil && holder != name {
					t.Errorf("the platform says that %q holds the lock of %s", holder, name)
				}
				return err
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	if err := d.session(nil, func(ctx context.Context, session *engine.Session) error {
		holders, err := session.LockHolders(ctx, lockedInventory)
		if len(holders) > 0 || turns.Load() != 20 {
			t.Errorf("after %d turns the lock is held: %v", turns.Load(), holders)
		}
		return err
	}); err != nil {
		t.Error(err)
	}
}

func (d *Driver) checkLeaseIsLeftAlone(ctx context.Context, t *testing.T, session *engine.Session) {
	query := engine.Query{Patterns: []engine.Pattern{{Kind: d.schema.Lease.Kind}}}
	snapshot, err := session.Query(ctx, query)
	var files *spec.Files
	if err == nil {
		files, err = engine.Export(snapshot, query, engine.ExportOptions{})
	}
	if err != nil {
		t.Error(err)
		return
	}
	for _, doc := range files.Documents {
		if strings.HasPrefix(doc.Spec.Text(spec.NameField), spec.LeasePrefix) {
			t.Errorf("%s is exported", doc.Name)
		}
	}
}
