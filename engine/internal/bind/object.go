package bind

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/spec"
)

// Object is a live object, or one that a document asks for and that does not exist.
type Object struct {
	Index int // from 0, within its Bindings
	Site  string
	Ref   spec.Ref // has the key in place of an ID if the object is new
	Kind  *spec.Kind

	Live   *backends.Object // nil if it is new
	Marker marker.Marker
	Status marker.Status

	// Doc is its document or, if it is being replaced, the one that it had.
	Doc *spec.Document
	// Intent is nil unless it has a document and keeps it.
	Intent *Intent
	// Successor is the new object that takes its document, and Predecessor is the reverse.
	Successor, Predecessor *Object
	// DeclaredElsewhere says that another site sees this same object, and has a document for it.
	DeclaredElsewhere bool
	// OwnerInDoubt says that only a marker ties its document to it, though it is another user's: that user
	// may have an inventory of the same name.
	OwnerInDoubt bool

	declaration *declaration
}

// Intent is a document with its references resolved.
type Intent struct {
	// Values are the fields that count in this run. A create-only field counts only for a new object.
	Values spec.Values
	// Absent is what is to be removed, by field. What no longer exists is left out.
	Absent map[string][]any
	// InitialLinks are named by link fields that no longer count. They are neither made again nor removed as undeclared.
	InitialLinks map[string][]spec.Ref
	// CreateOnly has the create-only fields that no longer count, where the platform reports a value to compare with.
	CreateOnly spec.Values
	// Unresolved holds faults in the create-only fields of parts, which matter only if a part is added.
	Unresolved map[string]error
	// Ancestors are the parents that the object ends up under, nearest first, if the document states a parent.
	Ancestors []*Object
}

// IsNew reports whether the object does not exist yet.
func (o *Object) IsNew() bool { return o.Live == nil }

// IsOrphan reports whether the inventory owns the object, and no document matches it.
func (o *Object) IsOrphan() bool {
	return o.Status == marker.Owned && o.Doc == nil && !o.DeclaredElsewhere && o.OffLimits() == ""
}

// IsInterrupted reports whether an earlier run stopped while creating the object.
func (o *Object) IsInterrupted() bool {
	return !o.IsNew() && o.Status == marker.Owned && o.Marker.ID == ""
}

// Owed returns the values that an earlier run disturbed, and had yet to bring back when it ended.
func (o *Object) Owed() spec.Values {
	if o.IsNew() || o.Status != marker.Owned {
		return nil
	}
	return o.Marker.Owed(o.Kind)
}

// IsProtected goes by the document if that says, and otherwise by the marker.
func (o *Object) IsProtected() bool {
	if o.Doc != nil && o.Doc.Protect != nil {
		return *o.Doc.Protect
	}
	return o.Status == marker.Owned && o.Marker.Protect
}

// IsAnotherUsers reports whether the object belongs to a user whom the site's owners leave out.
func (o *Object) IsAnotherUsers() bool {
	return !o.IsNew() && o.Live.Owner != "" && o.Live.PrunedBy != ""
}

// OffLimits says why the object may get no write at all, or "" if it may.
func (o *Object) OffLimits() string {
	if o.IsNew() {
		return ""
	}
	return live.OffLimits(o.Live)
}

// Setting returns a text or boolean field as it will be: declared, else live, else the default of a new object.
func (o *Object) Setting(name string) any {
	field := o.Kind.Field(name)
	switch {
	case field == nil:
		return nil
	case o.Intent != nil && o.Doc.Spec.Has(name):
		return o.Doc.Spec[name]
	case !o.IsNew():
		return o.Live.Values[name]
	case field.IsLink():
		return nil
	}
	return field.Default
}

// LiveName returns its name on the platform.
func (o *Object) LiveName() string { return o.Live.Values.Text(spec.NameField) }

// Label is the object's name in a plan: its key or, where it has none, its live name.
func (o *Object) Label() string {
	switch {
	case o.Doc != nil:
		return o.Doc.Name
	case o.Status == marker.Owned:
		return o.Marker.Key
	default:
		return cmp.Or(o.LiveName(), "id:"+o.Ref.ID)
	}
}

func (o *Object) String() string { return o.Ref.Kind + "/" + o.Label() }

// WithID names the object so that it can be found on the platform.
func (o *Object) WithID() string {
	if o.IsNew() || strings.HasPrefix(o.Label(), "id:") {
		return o.String()
	}
	return fmt.Sprintf("%s (id %s)", o, o.Ref.ID)
}

// Argument names the object on a command line, whatever else has its key.
func (o *Object) Argument() string { return o.Ref.Kind + "/id:" + o.Ref.ID }

// Identity implements diag.Subject.
func (o *Object) Identity() (site, kind, name string) { return o.Site, o.Ref.Kind, o.Label() }

// Position implements diag.Subject.
func (o *Object) Position(field string) spec.Position {
	if o.Doc != nil {
		return o.Doc.At(field)
	}
	return spec.Position{}
}

// Via names the Uses that led to its document, if that comes from a component.
func (o *Object) Via() string {
	if o.Doc != nil {
		return o.Doc.Via
	}
	return ""
}
