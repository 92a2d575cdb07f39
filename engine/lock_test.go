package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
)

// locked runs work while a session holds the lock.
func (h *harness) locked(holder string, timeout time.Duration, work func(*engine.Session) error) error {
	return h.session(nil, func(session *engine.Session) error {
		if err := session.Lock(h.ctx, "ours", engine.LockOptions{Holder: holder, Timeout: timeout}); err != nil {
			return err
		}
		return work(session)
	})
}

func sleeps(d time.Duration) func(*engine.Session) error {
	return func(*engine.Session) error { time.Sleep(d); return nil }
}

func TestASecondRunIsRefusedOrWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t)
		var first sync.WaitGroup
		first.Go(func() { _ = h.locked("ops@ci 7", 0, sleeps(10*time.Minute)) })
		time.Sleep(time.Second)
		start := time.Now()
		h.expectError(h.locked("b", 0, sleeps(0)), "site memory: this inventory is locked by ops-ci-7")
		h.expectError(h.locked("b", 5*time.Minute, sleeps(0)), "locked by ops-ci-7")
		if err := h.locked("b", time.Hour, sleeps(0)); err != nil || time.Since(start) < 9*time.Minute || len(h.Objects("Category")) > 0 {
			t.Errorf("after %s: %v, and there are %v", time.Since(start), err, h.Objects("Category"))
		}
		first.Wait()
	})
}

// The names are a format: runs of two releases must keep each other out.
func TestTheLeaseOfAKilledRunLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t)
		for _, name := range []string{"invctl-lock-ae0bec9e9d-41", "invctl-lock-ae0bec9e9d-by-ops-x7k2"} {
			h.Add("Category", name, nil)
		}
		if p := h.mustPlan(manifest("ours", "Folder f"), engine.Options{Prune: true}); len(p.Operations) != 1 {
			t.Errorf("got\n%s", describe(p))
		}
		start, inside := time.Now(), atomic.Int32{}
		var runs sync.WaitGroup
		for i := range 20 {
			runs.Go(func() {
				err := h.locked(fmt.Sprint(i), time.Hour, func(*engine.Session) error {
					if inside.Add(1) > 1 || time.Since(start) < time.Minute || i == 0 && time.Since(start) > 5*time.Minute {
						t.Errorf("%d got in after %s", i, time.Since(start))
					}
					time.Sleep(time.Second)
					inside.Add(-1)
					return nil
				})
				if err != nil {
					t.Error(err)
				}
			})
		}
		if runs.Wait(); len(h.Objects("Category")) > 0 {
			t.Errorf("there are still %v", h.Objects("Category"))
		}
	})
}

func TestARunThatLosesItsLeaseStartsNothingNew(t *testing.T) {
	for why, lose := range map[string]func(h *harness, cutOff *atomic.Bool){
		"could not be renewed": func(_ *harness, cutOff *atomic.Bool) { cutOff.Store(true) },
		"invctl unlock": func(h *harness, _ *atomic.Bool) {
			_ = h.session(nil, func(other *engine.Session) error { return other.Unlock(h.ctx, "ours") })
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := newHarness(t)
			var cutOff atomic.Bool
			h.OnCall = func(_ context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
				if call.Action == backends.Create && call.Live.Kind == "Category" && cutOff.Load() {
					return "", errors.New("no")
				} else if call.Action == backends.Create && call.Live.Kind == "Folder" {
					lose(h, &cutOff)
					time.Sleep(50 * time.Second) // less than another run would wait to take over
				}
				return proceed()
			}
			p := h.mustPlan(manifest("ours", "Folder a", "Folder b {parent: a}"), plainly)
			var report engine.Report
			err := h.locked("a", 0, func(session *engine.Session) (err error) {
				report, err = session.Apply(h.ctx, p, h.applyOptions)
				return err
			})
			if !errors.Is(err, engine.ErrLockLost) || !strings.Contains(err.Error(), why) || !slices.Equal(outcomes(report), []string{"create Folder/a: done", "create Folder/b: skipped"}) {
				t.Errorf("got %q, and %v", outcomes(report), err)
			}
		})
	}
}

func TestALockNeedsItsRight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t)
		h.OnCall = func(context.Context, backends.Call, func() (string, error)) (string, error) {
			return "", errors.New("denied")
		}
		h.expectError(h.locked("a", time.Hour, sleeps(0)), "needs the right to create, list and delete a Category: denied")
	})
}
