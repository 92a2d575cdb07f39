package kit

import (
	"errors"
	"fmt"
	"testing"

	"github.com/invctl/invctl/backends"
)

var (
	errRefused = errors.New("refused")
	errBusy    = &backends.TemporaryError{Err: errors.New("busy")}
	errLost    = &backends.UnknownOutcomeError{Err: errors.New("lost")}
)

// describe gives an error's class and text.
func describe(err error) string {
	switch {
	case err == nil:
		return "ok"
	case IsTemporary(err):
		return "temporary: " + err.Error()
	case IsUnknown(err):
		return "unknown: " + err.Error()
	}
	return "final: " + err.Error()
}

func TestClasses(t *testing.T) {
	for _, test := range []struct {
		err                   error
		is, afterWrite, final string
		transient             bool
	}{
		{nil, "ok", "ok", "ok", false},
		{errRefused, "final: refused", "final: refused", "final: refused", false},
		{fmt.Errorf("a: %w", errBusy), "temporary: a: busy", "unknown: a: busy", "final: a: busy", true},
		{errLost, "unknown: lost", "unknown: lost", "final: lost", true},
		{errors.Join(errBusy, errLost), "unknown: busy\nlost", "unknown: busy\nlost", "final: busy\nlost", true},
	} {
		got := [...]string{describe(test.err), describe(AfterWrite(test.err)), describe(Final(test.err))}
		if want := [...]string{test.is, test.afterWrite, test.final}; got != want || IsTransient(test.err) != test.transient {
			t.Errorf("got %q and transient %t, want %q and %t", got, IsTransient(test.err), want, test.transient)
		}
	}
}
