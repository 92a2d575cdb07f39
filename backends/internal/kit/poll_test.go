package kit

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/invctl/invctl/backends"
)

// errPending stands for a look that succeeds and has to go on waiting.
var errPending = errors.New("pending")

// script gives its answers in turn, the last for ever, and notes the second of each call on synctest's clock.
type script struct {
	answers []error
	start   time.Time
	seconds []int
}

func (s *script) next() error {
	s.seconds = append(s.seconds, int(time.Since(s.start)/time.Second))
	return s.answers[min(len(s.seconds), len(s.answers))-1]
}

func (s *script) look() (string, error) {
	if err := s.next(); !errors.Is(err, errPending) {
		return "", err
	}
	return "the disk", nil
}

func TestPoll(t *testing.T) {
	later := &backends.TemporaryError{Err: errors.New("later"), RetryAfter: 9 * time.Second}
	for name, test := range map[string]struct {
		retry         bool
		limit, outage time.Duration
		answers       []error
		seconds       []int
		want          string
		is            error
	}{
		"done at once":     {answers: []error{nil}, seconds: []int{0}, want: "ok"},
		"pauses double":    {answers: []error{errPending, errPending, errPending, errPending, nil}, seconds: []int{0, 1, 3, 7, 11}, want: "ok"},
		"transient errors": {answers: []error{errBusy, errLost, nil}, seconds: []int{0, 1, 3}, want: "ok"},
		"a refusal":        {answers: []error{errPending, errRefused}, seconds: []int{0, 1}, want: "final: refused", is: errRefused},
		"Retry-After":      {answers: []error{later, nil}, seconds: []int{0, 9}, want: "ok"},
		"the limit": {limit: 3 * time.Second, answers: []error{errPending}, seconds: []int{0, 1, 3},
			want: "final: still waiting for the disk: it took too long", is: ErrLimit},
		"the limit, unanswered": {limit: 3 * time.Second, answers: []error{errBusy}, seconds: []int{0, 1, 3},
			want: "unknown: still waiting for an answer: busy"},
		"an outage": {outage: 5 * time.Second, answers: []error{errPending, errBusy}, seconds: []int{0, 1, 3, 7},
			want: "unknown: still waiting for the disk: busy"},
		"an answer ends an outage": {outage: 5 * time.Second, answers: []error{errBusy, errBusy, errPending, errBusy, errBusy, nil},
			seconds: []int{0, 1, 3, 7, 11, 15}, want: "ok"},
		"the context ends": {answers: []error{errPending}, seconds: []int{0, 1, 3, 7, 11, 15},
			want: "final: still waiting for the disk: context deadline exceeded", is: context.DeadlineExceeded},
		"the context ends in an outage": {answers: []error{errPending, later}, seconds: []int{0, 1, 10},
			want: "final: still waiting for the disk (later): context deadline exceeded", is: context.DeadlineExceeded},

		"Retry repeats what was turned away": {retry: true, answers: []error{errBusy, later, nil}, seconds: []int{0, 1, 10}, want: "ok"},
		"Retry never repeats a lost request": {retry: true, answers: []error{errBusy, errLost}, seconds: []int{0, 1}, want: "unknown: lost"},
		"Retry gives up":                     {retry: true, outage: 3 * time.Second, answers: []error{errBusy}, seconds: []int{0, 1, 3}, want: "temporary: busy"},
		"Retry keeps to the limit":           {retry: true, limit: time.Second, answers: []error{errBusy}, seconds: []int{0, 1}, want: "temporary: busy"},
		"Retry ends with the context":        {retry: true, answers: []error{later}, seconds: []int{0, 9}, want: "temporary: later"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 17*time.Second)
				defer cancel()
				poll := Poll{First: time.Second, Longest: 4 * time.Second, Limit: test.limit, Outage: test.outage}
				s := &script{answers: test.answers, start: time.Now()}
				var err error
				if test.retry {
					err = poll.Retry(ctx, s.next)
				} else {
					err = poll.Until(ctx, s.look)
				}
				if describe(err) != test.want || !slices.Equal(s.seconds, test.seconds) || test.is != nil && !errors.Is(err, test.is) {
					t.Errorf("got %q after calls at %v, want %q after %v", describe(err), s.seconds, test.want, test.seconds)
				}
			})
		})
	}
}

func TestPollNamesTheWaitThatALookWasCutOffIn(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	looks := 0
	err := Poll{First: time.Nanosecond}.Until(ctx, func() (string, error) {
		if looks++; looks == 1 {
			return "the disk", nil
		}
		cancel()
		return "", errRefused
	})
	if got, want := describe(err), "final: still waiting for the disk: context canceled"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
