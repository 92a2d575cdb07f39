package vsphere

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// markerLimit keeps a marker within 255 characters, which a custom attribute or a description holds on any vCenter.
const markerLimit = 255

// kind is a schema with the means to read and write its objects.
//
// Most kinds are managed entities. They state their moType and where each field comes from, and share the
// listing, the marker, rename, move, custom attributes, permissions and delete. The others have list, and
// supply each function themselves.
type kind struct {
	spec.Kind
	fields []field

	moType string
	// paths are the properties that every read needs.
	paths []string
	// along leads to the objects that a read by ID must refresh in the tree too.
	along []types.BaseSelectionSpec
	// inspect adds what the fields do not say, such as that an object is vCenter's own.
	inspect func(*record, *backends.Object)
	// privileges start the names of those of which an account needs one to change an object.
	privileges []string
	// wholePaths are the further properties that contents needs.
	wholePaths []string
	// contents fills in what a delete takes along. Names may be left out.
	contents func(context.Context, *reading, *record, *backends.Object) error

	// checks refuse a plan, and warnings only speak. facts are the fields that they need, which come with every read by ID.
	checks, warnings []check
	facts            []string

	list func(context.Context, *reading, backends.Selection) ([]backends.Object, error)

	create func(context.Context, *operation) (id string, err error)
	// update writes the fields that are the kind's own.
	update func(context.Context, *operation) error
	// link adds or, if join is false, removes a link.
	link func(ctx context.Context, op *operation, join bool) error

	// These replace what entities share.
	rename func(ctx context.Context, op *operation, name string) error
	move   func(context.Context, *operation) error
	mark   func(context.Context, *operation) error
	remove func(context.Context, *operation) error

	// folderType is the type of the folders that hold the kind's objects.
	folderType string
}

// field is a schema's field with the way to read it from an entity.
type field struct {
	spec.Field
	paths []string
	read  func(*record) any
	// write puts a value into the request that the kind sends. It is nil for a field that takes calls of its own.
	write func(request, value any)
	facts []string // the fields that its Effect and checks look at
}

// from says which properties a field is made of, and how.
func from(f spec.Field, read func(*record) any, paths ...string) field {
	return field{Field: f, read: read, paths: paths}
}

// scalar is a field that is one property, of type T, and is not written as it is read.
func scalar[T any](f spec.Field, path string) field {
	return from(f, func(r *record) any { return api.Prop[T](r.entity, path) }, path)
}

// needing names the fields that must be read for this one's Effect and checks.
func (f field) needing(facts ...string) field {
	f.facts = facts
	return f
}

// unread wraps fields that are not read from an entity.
func unread(fields ...spec.Field) []field {
	wrapped := make([]field, len(fields))
	for i, f := range fields {
		wrapped[i].Field = f
	}
	return wrapped
}

// record is an entity that is being decoded.
type record struct {
	entity
	tree *tree
	// stale says that the entity refers to something that the tree lacks.
	stale bool
	// forDelete says that the read may be followed by a delete, so that contents are worth further requests.
	forDelete bool
	cutsPower bool // the site says stop: powerOff
	devices   *deviceSet
}

// container is the ID of the node that the entity is in. A VM in a vApp has no parent.
func (r *record) container() string {
	if parent, ok := api.Lookup[moRef](r.entity, "parent"); ok {
		return parent.Value
	}
	return api.Prop[moRef](r.entity, "parentVApp").Value
}

// unseen is the value of a reference to an object that the tree lacks.
func (r *record) unseen() any {
	r.stale = true
	return spec.Unknown{}
}

// entityFields puts the fields that all entities have around a kind's own.
func entityFields(name spec.Field, own ...field) []field {
	name.Name = spec.NameField
	named := from(name, func(r *record) any { return unescapeName(api.Prop[string](r.entity, "name")) })
	return slices.Concat([]field{named}, own, []field{attributesField(), permissionsField()}, unread(spec.Field{
		Name: "tags", Type: spec.Links, To: []string{kindTag}, Mirror: "members", Doc: "The tags attached to it.",
	}))
}

func nameField(doc string) spec.Field {
	return spec.Field{Name: spec.NameField, Doc: doc, Normalize: kit.Typed(func(name string) (string, error) {
		if name == "" {
			return "", errors.New("vCenter refuses an empty name: leave it out to use metadata.name")
		}
		return name, nil
	})}
}

func datacenterField() field {
	return from(reference("datacenter", kindDatacenter, spec.Immutable, "The datacenter it is in. It narrows the names that other fields refer to."),
		func(r *record) any { return r.tree.value(r.tree.datacenter(r.container()).ref) })
}

func folderField(folderType string) field {
	f := reference("folder", kindFolder, spec.Nullable, "The "+folderType+" folder it is in; null is the top.")
	f.Where = spec.Values{"type": folderType}
	return from(f, parentValue)
}

func parentValue(r *record) any { return r.tree.value(api.Prop[moRef](r.entity, "parent")) }

// reference is a field that names an object in the same datacenter.
func reference(name, to string, flags spec.Flags, doc string) spec.Field {
	f := spec.Field{Name: name, Type: spec.Reference, To: []string{to}, Flags: flags, Doc: doc}
	if to != kindDatacenter {
		f.Within = []string{"datacenter"}
	}
	return f
}

// links is a field that lists objects in the same datacenter.
func links(name, to string, flags spec.Flags, doc string) spec.Field {
	f := reference(name, to, flags, doc)
	f.Type = spec.Links
	return f
}

// mirror is the end of a link that only points back to a field of another kind.
func mirror(f spec.Field, other string) field {
	f.Mirror = other
	return field{Field: f}
}

// needsOneOf is a Kind.CheckCreate.
func needsOneOf(message string, fields ...string) func(spec.Values) error {
	return func(want spec.Values) error {
		if slices.ContainsFunc(fields, func(name string) bool { return want[name] != nil }) {
			return nil
		}
		return &spec.FieldError{Field: fields[0], Message: message}
	}
}

// contentsAt takes an object's contents from properties that list references.
func contentsAt(paths ...string) func(context.Context, *reading, *record, *backends.Object) error {
	return func(_ context.Context, _ *reading, r *record, object *backends.Object) error {
		for _, path := range paths {
			object.Contents = append(object.Contents, r.contents(r.Refs(path))...)
		}
		return nil
	}
}

// contents lists children by their kinds. A standalone host stands for its wrapper, and a switch for its port groups.
func (r *record) contents(children []moRef) []spec.Ref {
	var refs []spec.Ref
	for _, child := range children {
		if child.Type == moCompute {
			if hosts := r.tree.children(child.Value, moHost); len(hosts) == 1 {
				child = hosts[0].ref
			} else {
				r.stale = true
			}
		}
		if name, known := kindOfType[child.Type]; !known {
			refs = append(refs, spec.Ref{Kind: child.Type, ID: child.Value, Name: child.Value})
		} else if name != kindPortGroup {
			refs = append(refs, spec.Ref{Kind: name, ID: child.Value})
		}
	}
	return refs
}

// optional returns a pointer to a field's value if it has one, for the API's optional arguments.
func optional[T any](values spec.Values, name string) *T {
	if value, ok := values[name].(T); ok {
		return &value
	}
	return nil
}

// orZero reads an optional value of the API.
func orZero[T any](pointer *T) T {
	if pointer == nil {
		pointer = new(T)
	}
	return *pointer
}

// errUnlisted is the outcome of a create whose object cannot be found afterwards.
var errUnlisted error = &backends.UnknownOutcomeError{Err: errors.New("vCenter accepted the new object, but does not list it")}

// createdID takes the ID from the result of a task that makes an object.
func (op *operation) createdID(result types.AnyType, err error) (string, error) {
	if err != nil {
		return "", err
	}
	ref, ok := result.(moRef)
	if !ok {
		return "", &backends.UnknownOutcomeError{Err: fmt.Errorf("vCenter did not say which %s it made", op.kind.Name)}
	}
	op.self = ref
	if ref.Type != op.kind.moType {
		op.learn(entity{Ref: ref}) // its exact type; the read that follows fills in the rest
	}
	return ref.Value, nil
}
