package backends

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// TemporaryError is a request that is known to have had no effect and may work later,
// such as a refused connection, HTTP 503 or a busy load balancer. The engine tries again.
type TemporaryError struct {
	Err        error
	RetryAfter time.Duration // what the server asked for, if it did
}

func (e *TemporaryError) Error() string { return e.Err.Error() }
func (e *TemporaryError) Unwrap() error { return e.Err }

// UnknownOutcomeError is a request that was sent and got no clear answer, such as a lost connection or HTTP 502.
// The engine repeats a read, and looks before it repeats a write.
type UnknownOutcomeError struct {
	Err error
}

func (e *UnknownOutcomeError) Error() string { return e.Err.Error() }
func (e *UnknownOutcomeError) Unwrap() error { return e.Err }

// ErrNoAnswer is in the UnknownOutcomeError of a request that outlasted Site.RequestTimeout. Such a read is repeated only once.
var ErrNoAnswer = errors.New("no answer")

// SkippedError is returned by a Read, together with all the other objects, for Optional kinds whose service
// would not answer. The plan warns, and refuses a delete that an object of such a kind could block.
type SkippedError struct {
	Reasons map[string]string // by kind
}

func (e *SkippedError) Error() string {
	var lines []string
	for _, kind := range slices.Sorted(maps.Keys(e.Reasons)) {
		lines = append(lines, "cannot read "+kind+": "+e.Reasons[kind])
	}
	return strings.Join(lines, "; ")
}
