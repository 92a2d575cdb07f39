package spec

import "fmt"

// Files is everything that one run declares, expanded and checked.
type Files struct {
	Inventory string // the Inventory document's name; empty without one
	// Lock says that a command that writes must first take a lease on each site.
	Lock bool
	// Sites holds those that the Inventory declares and, for each other platform that a document uses,
	// one that is named after the platform and has no Options. They are sorted by name.
	Sites     []Site
	Documents []*Document // all but the Inventory
	// BlankFiles and BlankVarFiles are the files that held nothing at all, as one does when the command that wrote it failed.
	BlankFiles, BlankVarFiles []string
	// Templates has the text of each template that was read, by its path.
	Templates map[string]string
	// Warnings are about what is allowed, and was probably not meant. ReadSecrets may add some.
	Warnings []*Error
}

// Site is one endpoint of one platform.
type Site struct {
	Name     string
	Backend  string
	Options  Values // by Schema.Site
	Position Position
}

// Document declares one object.
type Document struct {
	Backend     string
	Kind        *Kind
	Site        string
	Name        string // the key
	ID          string
	RenamedFrom string
	Protect     *bool
	Labels      map[string]string
	Spec        Values // normalised, with the name filled in where the kind has one
	Ownership   map[string]Ownership
	// Absent lists by field what to remove: a Map's keys as strings, Refs, or parts that hold at least their key.
	Absent  map[string][]any
	WaitFor WaitFor
	After   []string // patterns over the documents whose creates and updates come first

	Position  Position
	Positions []FieldPosition
	// Via names the Uses that led to a document of a component, for messages.
	Via string
}

// Ownership says who decides a field.
type Ownership string

// The kinds of ownership. A field with none is Shared, with a warning about what is left alone.
const (
	Shared    Ownership = "shared"
	Exclusive Ownership = "exclusive"
	Initial   Ownership = "initial"
)

// Position is a place in a file.
type Position struct {
	File   string
	Line   int
	Column int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// FieldPosition locates a top-level field of spec ("cpus"), or one of "metadata.id", "absent.hosts" and the like.
type FieldPosition struct {
	Field        string
	Line, Column int32
}

// At returns the position of a field or, if it was not written, of the document.
func (d *Document) At(field string) Position {
	for _, at := range d.Positions {
		if at.Field == field {
			return Position{File: d.Position.File, Line: int(at.Line), Column: int(at.Column)}
		}
	}
	return d.Position
}

// Error is an error at a place in a file.
type Error struct {
	Position Position
	Message  string
}

func (e *Error) Error() string {
	if e.Position.File == "" {
		return e.Message
	}
	return e.Position.String() + ": " + e.Message
}

// StatesNewest reports whether the document gives a top-level field as newest:GLOB, so that it applies only at creation.
func (d *Document) StatesNewest(field *Field) bool {
	_, ok := field.NewestGlob(d.Spec[field.Name])
	return ok
}
