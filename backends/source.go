package backends

import (
	"context"

	"github.com/invctl/invctl/spec"
)

// SourceReader is a Conn that can look into what a new object is made of, where that is no object of the inventory,
// as an OVA is not. It lets Kind.Check refuse a create that is bound to fail, and stay pure.
type SourceReader interface {
	// HasSource reports whether a document's spec names such a thing. It does no I/O.
	HasSource(kind string, declared spec.Values) bool
	// ReadSource is called for each such document whose object is to be created, with its resolved create-only fields.
	// Its secrets are spec.Secret. The result becomes Proposal.Source. What is wrong with the source belongs in there too:
	// an error means only that the platform did not answer.
	ReadSource(ctx context.Context, kind string, createOnly spec.Values) (spec.Values, error)
}
