package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Type is the shape of a field. Each comment gives the Go type of its values.
type Type int

// The types of fields.
const (
	Text      Type = iota // string; null, "" and absence are one value
	Int                   // int64
	Decimal               // float64
	Bool                  // bool
	Size                  // Bytes, written with a unit
	Password              // Secret, which must be written as {env: NAME} or {file: PATH}
	Reference             // Ref
	Record                // Values, with Fields; a field that is omitted is not managed
	List                  // []any of Of or of Fields, compared and written whole
	Map                   // Values of Of; each key is a part
	Parts                 // []any of Of or of Fields, each known by Key or by its content; top level only
	Link                  // Ref: the one group of this member; top level only
	Links                 // []any of Ref: this member's groups or, with Members, this group's members; top level only
	Children              // no value: names, for ownership and absent, the objects of To whose Mirror refers to this one
)

// Flags are the properties of a field.
type Flags uint32

// The properties of a field.
const (
	// Required fields must be in every document, record or part.
	Required Flags = 1 << iota
	// NeededToCreate fields must be there when the object or part is made.
	NeededToCreate
	// CreateOnly fields are sent when the object or part is made, and never compared. One that a backend reports is exported.
	CreateOnly
	// Immutable fields are compared, and a difference is an error.
	Immutable
	// ReadOnly fields are facts that a backend reports, for Effect, Take and ordering. They cannot be declared.
	ReadOnly
	// Nullable fields accept null. Text, List and a Map's keys always do.
	// On a Link, it says that a member can be in no group.
	Nullable
	// Sensitive values are never printed or exported, however they were given.
	Sensitive
	// MayBeSecret lets text, or a Map's values, be written as {env: NAME} or {file: PATH}.
	MayBeSecret
	// FilePath text is a path on this machine, relative to the file that states it.
	FilePath
	// Unordered lists are equal in any order.
	Unordered
	// AlwaysShared maps hold keys of the platform's own that cannot be told from the user's.
	AlwaysShared
	// Weak live references neither order nor block the deletion of what they refer to.
	Weak
	// Deferrable fields may refer in a circle, as security groups' rules do. While what they refer to
	// does not exist they wait for an update, and the platform drops them when it goes.
	Deferrable
	// Members says that these Links list a group's members. Without it they list a member's groups.
	Members
	// AtCreate links, from whichever end they were declared, are passed to this end's create.
	AtCreate
	// UnlinkFirst links, on the end without Mirror, must be removed before their member is deleted.
	UnlinkFirst
	// Dissolves links, on the end without Mirror, go with their group: the plan shows them and sends no call.
	// With UnlinkFirst, a member that is deleted too goes after its group.
	Dissolves
	// DefaultAnyway, on a member's Links, says that the platform puts a new member in the Default group even when it
	// is given others. The plan then has an unlink, in case the create does not get as far as undoing that.
	DefaultAnyway
	// AfterLinks fields need the object's links, as a router's routes do, so a new object gets them in a later update.
	AfterLinks
	// KeysInAnyCase maps have keys that the platform matches without regard to case. A key is written under its live
	// spelling, or else as it is declared, which NormalizeKey would not allow.
	KeysInAnyCase
	// Together, on a group's Members without Mirror, says that the platform refuses to give a group one member alone,
	// as it does an affinity rule. A group that has none gets its first two in one call.
	Together
	// InOrder, on AtCreate Links, has the create get them in the order of the document's list, and then those that the other ends state.
	InOrder
	// Spreads, on a scalar in the Key of Parts, lets a document give a list: the part stands for one part for each item.
	Spreads
	// InBulk, on a group's Members without Mirror, says that the backend takes many members in one call, in Call.More.
	// The group is then read once before and once after them all. Without it, that is done for each member.
	InBulk
	// Rotates, on a top-level CreateOnly Password, says that an update can write it. One does when its Secret has a new Version.
	// That call's Stated also has the kind's CreateOnly text, such as whose password it is. A field or a map's key
	// that the platform reports as Unknown rotates without this flag.
	Rotates
	// Cascades, on a top-level Weak reference, says that the platform deletes the object with the one that it refers to, as it does
	// an access rule with its subject. A plan shows that, and an undo makes the object again, from the fields that a survey has.
	Cascades
)

// Field describes one field of a kind, a record or a part. Most need only a Name, a Type and a Doc. These two
//
//	Host:    {Name: "cluster", Type: Link, To: []string{"Cluster"}}
//	Cluster: {Name: "hosts", Type: Links, Flags: Members, To: []string{"Host"}, Mirror: "cluster"}
//
// are the ends of one membership. A document may state either, and the backend reads and writes only the host's.
// Schema.Check refuses a flag or member on a field where it has no meaning.
type Field struct {
	Name  string
	Doc   string
	Type  Type
	Flags Flags
	Enum  []string // the values of Text, which are accepted in any case
	// Default is used only to create. On a member's Link or Links it is the Ref, by ID or Name, of the group
	// that the platform chooses when a create names none, and to which an unlink sends a Link.
	Default any

	Of     Type     // the elements of a List, Map or Parts that has no Fields
	Fields []Field  // of a Record, or of each element of a List or Parts
	Key    []string // the fields that tell Parts apart, of which a document states at least one; none means all

	To     []string // the kinds that a reference or link may name; Kind/name chooses among several
	Within []string // top-level fields in which a name's object must agree with the referrer, where both have them
	Where  Values   // text or boolean fields that the object referred to must have
	Take   *Take    // has a top-level reference fill another field
	Facts  []string // top-level fields of the object referred to that Kind.Check, Kind.Warn or a Claim reads
	// Newest, on a top-level Reference, lets a document write newest:GLOB, which applies only at creation. It names the one of Facts
	// that is the object's time, as text that sorts. An object without that fact is never chosen.
	Newest string

	// Follows, on a top-level scalar, names a field whose change may change this one too, unless the document states it.
	// An undo then brings back both.
	Follows string

	// Mirror makes this end of a link only point back, to the field of To that reads and writes it.
	Mirror string
	// SharedWith is a path of references, such as "nics.port", to objects whose links of the same field name
	// are these same memberships on the platform. Neither side removes what the other declares.
	SharedWith string
	// Includes, on a member's Links, names its reference to a group that it cannot leave, such as a primary group.
	// Declaring the reference declares that link, and changing it ends the old one unless that is declared too.
	Includes string
	// While, on the end without Mirror, names a Bool field that must be true for as long as there are such links.
	// An update of that field comes before the links, and after the unlinks.
	While string
	// Rivalry, on the end without Mirror, names groups that cannot hold one member together.
	Rivalry *Rivalry

	// Normalize gives a value its one spelling, or refuses it. It runs on declared and live values alike, never
	// on nil or a Secret, after a record's own fields, and on each element of a List, Map or Parts.
	Normalize func(value any) (any, error)
	// NormalizeKey does that for the keys of a Map.
	NormalizeKey func(key string) (string, error)
	// PlatformKey tells the keys of a Map that the platform writes for itself. Unless declared, they are invisible.
	PlatformKey func(key string) bool
	// SecretKey tells the keys of a Map that hold secrets. They are invisible too, and never printed.
	SecretKey func(key string) bool
	// GuestKey tells the keys of a Map whose values are handed to a guest or written by one, and are not known to be harmless.
	// Their live values are never printed, and are exported only on request.
	GuestKey func(key string) bool
	// Equal replaces == for a scalar that the platform rounds or hashes. It gets a Secret as its text.
	Equal func(live, want any) bool
	// Effect, on a top-level field, says what a change costs, or refuses it. Without it a change is Live.
	Effect func(Edit) (Effect, error)
}

// Take has a reference stand for a value of the object that it names. The reference itself is not compared.
type Take struct {
	From string // the field of the object referred to
	Into string // the field of this object
}

// Rivalry marks groups as rivals if their Via refers to one object that has the values in Where,
// as tags of a category with single cardinality do. A member leaves one before it joins another.
type Rivalry struct {
	Via   string
	Where Values
}

// Effect is what a change costs.
type Effect string

// The effects, from mildest to worst.
const (
	Live     Effect = "live"
	Restart  Effect = "restart"
	DataLoss Effect = "data-loss"
)

// Edit is one change to an object that exists: to a field, a part, a map key or a link.
type Edit struct {
	Before any    // nil where a part, key or link is added
	After  any    // nil where it is removed; a changed part or record is whole
	Live   Values // the object now; for a link, the member
	Want   Values // the object after all its changes
}

// Has reports whether the field has any of the flags.
func (f *Field) Has(flags Flags) bool { return f.Flags&flags != 0 }

// Field returns the field of that name in a record or part, or nil.
func (f *Field) Field(name string) *Field { return findField(f.Fields, name) }

// NewestGlob returns the pattern of a declared reference that is written as newest:GLOB.
func (f *Field) NewestGlob(declared any) (glob string, ok bool) {
	if f.Newest == "" {
		return "", false
	}
	return strings.CutPrefix(as[Ref](declared).Name, "newest:")
}

// IsLink reports whether the field is one end of a membership.
func (f *Field) IsLink() bool { return f.Type == Link || f.Type == Links }

// HasOwnership reports whether the field is a collection that can be shared or exclusive.
func (f *Field) HasOwnership() bool {
	return f.Type == Map || f.Type == Parts || f.Type == Links || f.Type == Children
}

// Element describes one element of a List, Map, Parts, Links or Children.
func (f *Field) Element() Field {
	element := *f
	switch {
	case len(f.Fields) > 0:
		element.Type = Record
	case f.Type == Links || f.Type == Children:
		element.Type = Reference
	default:
		element.Type = f.Of
	}
	element.Default = nil
	return element
}

// OneSpelling returns a declared Map with each key once, whatever its case. A value wins over a null,
// and two values that differ are an error. It is for a field with KeysInAnyCase.
func (f *Field) OneSpelling(declared Values) (Values, error) {
	entries, chosen := Values{}, map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		lower := strings.ToLower(key)
		first := chosen[lower]
		held, value := revealed(entries[first]), revealed(declared[key])
		switch {
		case held == nil || held == "":
			delete(entries, first)
			entries[key], chosen[lower] = declared[key], key
		case value == nil, value == "", value == held, f.Equal != nil && f.Equal(held, value):
		default:
			return nil, fmt.Errorf("%s and %s are one key, whatever its case, but have different values: remove one of them", first, key)
		}
	}
	return entries, nil
}

func revealed(value any) any {
	if secret, ok := value.(Secret); ok {
		return secret.Reveal()
	}
	return value
}

func findField(fields []Field, name string) *Field {
	for i := range fields {
		if fields[i].Name == name {
			return &fields[i]
		}
	}
	return nil
}
