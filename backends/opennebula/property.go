package opennebula

import (
	"context"

	"github.com/invctl/invctl/spec"
)

// property is a field that oned keeps outside the attributes, in an element of its own, and changes with a call of its own.
// The engine sets it after a create that did not.
type property struct {
	spec.Field
	read func(c *conn, element *node) any
	set  func(ctx context.Context, h handle, value any) error // nil if it cannot change
}

// elementIs reads a switch from an element such as ENABLED.
func elementIs(path, on string) func(*conn, *node) any {
	return func(_ *conn, element *node) any { return element.get(path) == on }
}

// numberedWord reads a choice that oned gives as its index among words.
func numberedWord(path string, words []string) func(*conn, *node) any {
	return func(_ *conn, element *node) any { return word(words, element.get(path)) }
}

// sendAs sets a property with verb(id, value).
func sendAs(verb string) func(context.Context, handle, any) error {
	return func(ctx context.Context, h handle, value any) error { return h.do(ctx, verb, value) }
}
