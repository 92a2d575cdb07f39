// Package sequence tests a backend with random sequences of steps on its simulator. A step edits the documents,
// may change the server by hand, and applies through the real engine with at most one fault. The server's own state,
// read with other code than the backend's, is then judged.
//
// INVCTL_TEST_SEQUENCES sets the number of sequences, and INVCTL_TEST_SEED the first seed.
package sequence

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/tap"
)

// Platform is a backend, with a simulator and the documents to try on it.
type Platform struct {
	Backend backends.Backend
	// Site holds options for the Inventory's site, in YAML's flow style and without braces.
	Site    string
	Recipes []Recipe
	// Sequences is how many run by default. They must create an object of every kind.
	Sequences int
	// Start returns a fresh simulator, with some objects that no document declares.
	Start func(Dice) Server
	// Frozen are the power states, such as suspended, that a VM can enter only while it runs.
	Frozen []string
	// SideEffect reports whether a change that no document asks for is one that the platform's page describes.
	SideEffect func(Change) bool
}

// Server is a running simulator. Its methods bypass the tap, and panic if the simulator fails them.
type Server interface {
	Intercept(func(tap.Call) tap.Fault)
	// Env is all the environment that the backend and the documents get.
	Env() map[string]string
	// Objects lets background work end, and returns all that documents can declare or refer to.
	Objects() []*Object
	// Running returns the addresses of each VM that runs, by ID; none is nil. It is called before every write.
	Running() map[string][]string
	// Meddle changes an object as a person would, and says what it did, or "" for nothing.
	// If there is an undo, it is called at the end of the step.
	Meddle(Dice, *Object) (what string, undo func())
	Close()
}

// Values gives the choices for each path. A path is "cpus", "drs.enabled", "attributes[KEY]" or "tags[web]".
//
// In a value, and between a path's brackets, "|" separates the choices, "#" is a new number of at least two digits,
// "@net" refers to any object of the recipe net, "@+net" to a new one, and "@Kind/name" to one that exists.
type Values map[string]string

// Present is the value of a link, and of an item of a set.
const Present = "present"

// Recipe says how to make and edit one sort of document.
type Recipe struct {
	Name string // the start of its documents' keys
	Kind string
	// Weight is how much more often than usual it is added and edited.
	Weight int
	// Existing names objects that are there from the start, and that references may choose.
	Existing []string
	// Always is in every document, and AtCreate may be in a new one. Edits may be added, changed and left out at any time.
	Always, AtCreate, Edits Values
	Parts                   []Part
	// WaitFor, if set, is stated by half of the documents. It must come true of every such guest that runs.
	WaitFor string
}

// Part says how to make and edit the items of a field of parts, or of a list of records.
type Part struct {
	Field string
	// Keys are the choices for KeyField, which is the schema's first unless it is given.
	Keys, KeyField string
	Always, Edits  Values
	// Held says that it has something that one object at a time can hold, so that it is moved and swapped.
	Held bool
	// Needed says that every new document has one.
	Needed bool
}

// Object is one object as the server has it, in the words and paths of documents.
type Object struct {
	Kind, ID, Marker string
	facts            map[path]string
}

// NewObject returns an object with no facts but its name.
func NewObject(kind, id, name string) *Object {
	return &Object{Kind: kind, ID: id, facts: map[path]string{namePath: name}}
}

// Set records a fact, at a path such as "nics[0].mac". An empty one is left out.
func (o *Object) Set(at string, value any) {
	if text := fmt.Sprint(value); value != nil && text != "" {
		o.facts[parsePath(at)] = text
	}
}

// Add records a link, or an item of a set.
func (o *Object) Add(field, item string) { o.facts[path{field: field, key: item}] = Present }

// Get returns a fact, or "".
func (o *Object) Get(at string) string { return o.facts[parsePath(at)] }

// Name returns its name on the platform.
func (o *Object) Name() string { return o.facts[namePath] }

func (o *Object) ref() string { return Ref(o.Kind, o.ID) }

func (o *Object) String() string { return fmt.Sprintf("%s %q (id %s)", o.Kind, o.Name(), o.ID) }

// Ref is the fact that refers to an object; there is none without an ID.
func Ref(kind, id string) string {
	if id == "" {
		return ""
	}
	return "@" + kind + "/" + id
}

// Change is a difference on the server that no document asks for.
type Change struct {
	// Was is nil for a new object and for a stated value that does not hold, and Is for one that has gone.
	Was, Is *Object
	// Field, Key and Inner are the parts of the path, as in FIELD[KEY].INNER. They are empty for a whole object.
	Field, Key, Inner string
	Before, After     string
	// Killed says that a run of this step was killed.
	Killed bool
	// States returns what the document of an object, as it is after the step, says at a path; or "".
	States func(o *Object, at string) string
	// Find returns another object before and after the step; either may be nil.
	Find func(ref string) (was, is *Object)
}

// Dice makes a sequence's choices.
type Dice struct{ *rand.Rand }

// Chance is true in that many of a hundred throws.
func (d Dice) Chance(percent int) bool { return d.IntN(100) < percent }

// Choose returns one of the choices that "|" separates.
func (d Dice) Choose(choices string) string { return pick(d, strings.Split(choices, "|")) }

// pick returns the zero value if there is nothing to choose.
func pick[T any](d Dice, items []T) (item T) {
	if len(items) > 0 {
		item = items[d.IntN(len(items))]
	}
	return item
}

// With returns the values together with more.
func (v Values) With(more Values) Values {
	all := maps.Clone(v)
	maps.Copy(all, more)
	return all
}

// MiB writes a size as recipes do.
func MiB(mebibytes any) string { return fmt.Sprint(mebibytes, "MiB") }
