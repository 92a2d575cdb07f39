package openstack

import (
	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// kind ties a schema to an API. Listing, the plain fields, the marker, waiting and deleting are the same for all;
// the optional functions cover the rest.
type kind struct {
	spec.Kind  // without its Fields
	fields     []field
	collection *resource
	markers    markerStore // nil where there is no room
	life       *lifecycle  // nil where a change is complete when its call returns
	// undeclarable lists the API's attributes that matter when they are set, and that no field states.
	undeclarable []string
	// mayBeRefused has a read that does not need the kind do without it alone, and not without its whole service.
	mayBeRefused bool

	list   func(*reader) ([]record, error)               // in place of the project's own records
	get    func(r *reader, id string) (record, error)    // in place of a GET
	read   func(*reader, record, *backends.Object) error // reads the custom fields, and what a delete takes along
	locate func(*writer) *resource                       // in place of api, for a write

	// balancer returns the ID of the load balancer that a write keeps busy.
	balancer func(*writer) (string, error)
	unblock  func(*writer) error                // starts an update, by leaving a state in which the rest would be refused
	prepare  func(w *writer, body record) error // amends the body of a create or an update
	created  func(*writer) error                // finishes a create, once the object is ready
	update   func(*writer) error                // writes what the body of a PUT cannot hold
	// beforeMark holds back a marker, and so the end of a create, even one whose reply was lost.
	beforeMark func(*writer) error
	remove     func(*writer) error // in place of a plain delete
	links      map[string]func(w *writer, join bool) error
}

// schema returns the kind as the engine sees it.
func (k *kind) schema() *spec.Kind {
	described := k.Kind
	described.Fields = schemaOf(k.fields)
	return &described
}
