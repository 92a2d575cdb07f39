package plan

import (
	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/spec"
)

// Work is what the executor needs beyond what people read. It may hold secrets, and is never written out.
type Work struct {
	Schema  *spec.Schema
	Subject spec.Ref
	Locks   []spec.Ref

	// Values go to a create. Goal is what a create or update must arrive at.
	Values spec.Values
	Goal   diff.Goal
	// Dropped are the inherited parts that a create leaves out.
	Dropped map[string][]backends.PartChange
	// Seen is the object as the plan saw it; nil for one that this plan creates.
	Seen spec.Values
	// Namesakes are the IDs that a search for a lost create must not take for its result.
	Namesakes []string

	// Markers are those that the object may carry: as it was read, and as this plan leaves it.
	Markers []string
	// Mark is the marker to write. Its ID is filled in then, unless it is Unfinished and a later operation does that.
	Mark       *marker.Marker
	Unfinished bool

	Link live.Link
	// MovesFrom is the link that this one takes the place of.
	MovesFrom *live.Link
	// NoCall marks an unlink that the delete of its group carries out.
	NoCall bool

	// Leaving are the members and contents that the plan accounts for; a delete waits for such contents to go.
	Leaving []spec.Ref
	// Tolerated contents are deleted later in this plan, and do not mind.
	Tolerated []spec.Ref
	// Pruned marks the delete of an orphan.
	Pruned bool
	// Early marks a delete that something other than a delete waits for.
	Early bool
}

// WorkOf returns an operation's work, or nil if the operation was not made by planning.
func WorkOf(o *Operation) *Work { return o.work }

// SetWork attaches an operation's work.
func SetWork(o *Operation, work *Work) { o.work = work }
