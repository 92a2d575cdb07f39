package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/invctl/invctl/backends"
)

// Poll says how often to ask a platform, and for how long. The zero value asks until the context ends.
//
//	err := kit.Poll{Outage: time.Minute}.Until(ctx, func() (string, error) {
//		vm, err := read(ctx, id)
//		if err != nil || vm.stopped() {
//			return "", err
//		}
//		return "the guest to shut down", nil
//	})
type Poll struct {
	First   time.Duration // the first pause, which doubles each time; 10 ms if zero
	Longest time.Duration // the longest pause; 2 s if zero
	// Limit bounds the whole wait, and Outage a run of transient errors. Zero means no bound.
	// Both count only the pauses, so that a slow server is asked as often as a fast one.
	Limit, Outage time.Duration
}

// ErrLimit ends a wait that has reached its Limit while the platform was still answering.
var ErrLimit = errors.New("it took too long")

// Until calls look, at once and then after each pause, until that has nothing to wait for or fails for good.
// look names what it still waits for, in words that follow "waiting for".
//
// A wait usually follows a write, so its error is never temporary: when the platform has stopped answering,
// the outcome is unknown.
func (p Poll) Until(ctx context.Context, look func() (waitingFor string, err error)) error {
	waitingFor := "an answer"
	var waited, failing time.Duration
	for pause := p.first(); ; pause = p.next(pause) {
		pending, err := look()
		switch {
		case err == nil && pending == "":
			return nil
		case err == nil:
			waitingFor, failing = pending, 0
		case ctx.Err() != nil:
			return stillWaiting(waitingFor, ctx.Err())
		case !IsTransient(err):
			return err
		case reached(failing, p.Outage) || reached(waited, p.Limit):
			return &backends.UnknownOutcomeError{Err: stillWaiting(waitingFor, Final(err))}
		}
		if reached(waited, p.Limit) {
			return stillWaiting(waitingFor, ErrLimit)
		}
		delay := max(pause, retryAfter(err))
		if Sleep(ctx, delay) != nil {
			if err != nil {
				waitingFor += " (" + err.Error() + ")"
			}
			return stillWaiting(waitingFor, ctx.Err())
		}
		waited += delay
		if err != nil {
			failing += delay
		}
	}
}

// Retry sends one request, and again while it is turned away with a temporary error. It returns the last error as it is.
// It is for the later steps of a call: the engine can only repeat the call as a whole.
func (p Poll) Retry(ctx context.Context, request func() error) error {
	var waited time.Duration
	for pause := p.first(); ; pause = p.next(pause) {
		err := request()
		delay := max(pause, retryAfter(err))
		if !IsTemporary(err) || reached(waited, p.Outage) || reached(waited, p.Limit) || Sleep(ctx, delay) != nil {
			return err
		}
		waited += delay
	}
}

// Sleep pauses, unless the context ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return ctx.Err()
}

func (p Poll) first() time.Duration { return cmp.Or(p.First, 10*time.Millisecond) }

func (p Poll) next(pause time.Duration) time.Duration {
	return min(2*pause, cmp.Or(p.Longest, 2*time.Second))
}

func reached(waited, bound time.Duration) bool { return bound > 0 && waited >= bound }

func stillWaiting(waitingFor string, cause error) error {
	return fmt.Errorf("still waiting for %s: %w", waitingFor, cause)
}

func retryAfter(err error) time.Duration {
	if temporary, ok := errors.AsType[*backends.TemporaryError](err); ok {
		return temporary.RetryAfter
	}
	return 0
}
