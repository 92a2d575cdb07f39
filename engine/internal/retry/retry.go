// Package retry decides when a failed request is tried again, and how long a lagging platform is waited for.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/invctl/invctl/backends"
)

const (
	readAttempts = 5
	// unansweredAttempts is lower, since each takes the whole request timeout.
	unansweredAttempts = 2
	firstPause         = 100 * time.Millisecond
	longestPause       = 5 * time.Second
	// longestRetryAfter keeps a server's absurd request from hanging a run.
	longestRetryAfter = 5 * time.Minute
)

// Pauses spaces out attempts.
type Pauses struct{ backoff backoff.ExponentialBackOff }

// NewPauses returns pauses that double from a tenth of a second.
func NewPauses() *Pauses { return newPauses(firstPause, longestPause) }

func newPauses(first, longest time.Duration) *Pauses {
	return &Pauses{backoff.ExponentialBackOff{InitialInterval: first, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: longest}}
}

// After waits before the next attempt, at least as long as the server asked in err.
func (p *Pauses) After(ctx context.Context, err error) error {
	pause := p.backoff.NextBackOff()
	if temporary, ok := errors.AsType[*backends.TemporaryError](err); ok {
		pause = max(pause, min(temporary.RetryAfter, longestRetryAfter))
	}
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return errors.Join(err, context.Cause(ctx))
	}
}

// Temporary reports whether a request is known to have had no effect and may work later.
func Temporary(err error) bool {
	_, ok := errors.AsType[*backends.TemporaryError](err)
	return ok && !Unknown(err)
}

// Unknown reports whether a request may or may not have had its effect.
func Unknown(err error) bool {
	_, ok := errors.AsType[*backends.UnknownOutcomeError](err)
	return ok
}

// Read reads, and tries again after a passing fault.
func Read(ctx context.Context, conn backends.Conn, selections []backends.Selection) ([]backends.Object, error) {
	return Safely(ctx, func() ([]backends.Object, error) { return conn.Read(ctx, selections) })
}

// Safely runs a request that changes nothing, and tries again after a passing fault.
func Safely[T any](ctx context.Context, request func() (T, error)) (T, error) {
	pauses, unanswered := NewPauses(), 0
	for attempt := 1; ; attempt++ {
		result, err := request()
		if errors.Is(err, backends.ErrNoAnswer) {
			unanswered++
		}
		if attempt == readAttempts || unanswered == unansweredAttempts || !Temporary(err) && !Unknown(err) {
			return result, err
		}
		if err := pauses.After(ctx, err); err != nil {
			return result, err
		}
	}
}

// Poll asks until done says yes or patience runs out, and reports which.
func Poll(ctx context.Context, patience time.Duration, done func() (bool, error)) (bool, error) {
	deadline := time.Now().Add(patience)
	pauses := newPauses(min(20*time.Millisecond, patience), min(time.Second, patience))
	for {
		// The clock is read first, so that one slow answer cannot use up the patience unasked.
		last := !time.Now().Before(deadline)
		if ok, err := done(); ok || err != nil || last {
			return ok, err
		}
		if err := pauses.After(ctx, nil); err != nil {
			return false, err
		}
	}
}
