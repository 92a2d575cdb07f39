// Package kit holds what every backend needs and none should write for itself: waiting, the classes of errors,
// normalisers for common values, and changing a VM that has to be stopped first.
//
// Package transport gives a failed HTTP request its class.
package kit

import (
	"errors"

	"github.com/invctl/invctl/backends"
)

// IsTemporary reports whether a request is known to have had no effect and may work later.
// An error that has both classes is not temporary, here as in the engine.
func IsTemporary(err error) bool {
	_, ok := errors.AsType[*backends.TemporaryError](err)
	return ok && !IsUnknown(err)
}

// IsUnknown reports whether a request may or may not have had its effect.
func IsUnknown(err error) bool {
	_, ok := errors.AsType[*backends.UnknownOutcomeError](err)
	return ok
}

// IsTransient reports whether an error has either class, so that a read can simply be repeated.
func IsTransient(err error) bool { return IsTemporary(err) || IsUnknown(err) }

// Final keeps only the text of an error, so that the engine reports it and does not try again.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(err.Error())
}

// AfterWrite is for an error that follows a write that went through. If it is temporary it would claim that
// the whole call had no effect, so it becomes an unknown outcome. Other errors stay as they are.
func AfterWrite(err error) error {
	if IsTemporary(err) {
		return &backends.UnknownOutcomeError{Err: Final(err)}
	}
	return err
}
