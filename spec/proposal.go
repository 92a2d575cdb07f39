package spec

// Proposal is what a plan has in mind for one object, as Kind.Check and Kind.Warn see it. References are resolved:
// each has Kind and ID or, for an object that is yet to be created, its key as Name.
type Proposal struct {
	// Self is the object, as others refer to it.
	Self Ref
	// Stated is what the document says and counts in this run. It is nil for an object that has no document.
	Stated Values
	// Live is the object now, or nil if it is to be created. A backend returns, with each field, the facts that its checks need.
	Live Values
	// Want is the object once the plan has run, with its links. A new object has its defaults, but not what it inherits.
	Want Values
	// Source is what a backends.SourceReader found in what a new object is made of, or nil.
	Source Values
	// Replaces says that a new object takes the place of one that exists.
	Replaces bool
	// Restart says that the plan announces a restart of the object.
	Restart bool
	// Marks says that the plan writes the marker of an existing object, as it does for a new key and around a restart.
	Marks bool

	// Changes reports whether the plan writes a top-level field or link. Every field of a new object is written.
	Changes func(field string) bool
	// Read gives the fields of another object as the plan leaves them, or nil. Of one that exists it has at least those
	// that the reference's Facts list, and all of a new object's template.
	Read func(Ref) Values
	// StatedFor gives what another object's document says, or nil if it has none.
	StatedFor func(Ref) Values
	// Undeclared returns the live or inherited parts of a field that the document does not state, and that stay.
	Undeclared func(field string) []any
	// Strays returns, by ID, the other objects of the kind that agree with this one in some of its Scope or Distinct
	// fields, that no document matches, and that stay.
	Strays func(fields ...string) map[string]Values
	// Referrers returns the objects of a kind whose field, which may be a path such as "nics.network", refers to one object.
	// It has new ones and no deleted ones, each as Read gives it. It knows only the kinds and fields that the survey has.
	Referrers func(kind, field string, to Ref) map[Ref]Values
	// Deletes reports whether the plan deletes another object.
	Deletes func(Ref) bool
	// Text writes a value of a top-level field, or one of its parts, as a plan shows it.
	Text func(field string, value any) string
}
