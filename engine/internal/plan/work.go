package plan

import (
	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/spec"
)

// Work is what the executor needs beyond what people read. It may hold secrets, and is never written out.
type Work struct {
	Schema  *spec.Schema
	Subject spec.Ref
	// Locks are the objects that no other operation may write meanwhile.
	Locks []spec.Ref
	// Markers are those that the subject may carry: as it was read, and as this plan leaves it. A new object has none.
	Markers []string
	// Early marks a delete that something other than a delete waits for.
	Early bool
	Task  Task

	// Wait is set if the operation ends with a wait for its guest, and Outage if a VM is down meanwhile.
	Wait   *Wait
	Outage *Outage
	// Eager says that it can start while those that it depends on are still waiting for their guests.
	Eager bool
}

// Task is the part of the work that depends on the action: one of the six types below.
type Task interface{ Action() Action }

// Marking is a marker that a task writes once its other writes are done.
type Marking struct {
	Marker *marker.Marker // nil writes none
	// Unfinished leaves the ID out, for a later operation to add.
	Unfinished bool
	// Versions, unless empty, are written in place of a marker on a kind that KeepsVersions.
	Versions marker.Hashes
}

// CreateTask makes an object.
type CreateTask struct {
	Values spec.Values // sent to the create
	// Dropped are the parts of its template that the create leaves out.
	Dropped map[string][]backends.PartChange
	Goal    diff.Goal // what the object must then meet
	// Namesakes are the IDs that a search for a lost create must not take for its result.
	Namesakes []string
	// Replaces is the object that has made way for it, if there is one.
	Replaces *Retirement
	// Predecessor is the object that it replaces, even if that is deleted first.
	Predecessor spec.Ref
	// Addresses are those that its templates need.
	Addresses []AddressSource
	Marking
}

// AddressSource is an object whose first address is read just before it is needed.
type AddressSource struct {
	Text   string // what addressOf calls it
	Site   string
	Kind   *spec.Kind
	Object spec.Ref
}

// UpdateTask changes an object's fields, its marker, or both.
type UpdateTask struct {
	Goal diff.Goal
	// Seen is the object as the plan saw it; nil for one that this plan creates.
	Seen spec.Values
	// Givers are the references from which the goal takes values that are known only after apply.
	Givers spec.Values
	// Owed is the part of the goal that an interrupted run had yet to bring back. It is written even if the rest fails.
	Owed spec.Values
	// Disturbed says that an earlier operation may have had side effects on the object, so it need not be as it was seen.
	Disturbed bool
	// Completes says that the object's create was interrupted, so that it must not be left in a failed state.
	Completes bool
	// Retires is set if the object makes way for its successor.
	Retires *Retirement
	Marking
}

// Retirement is what an object gives up for its successor, and gets back if that cannot be made.
type Retirement struct {
	Object spec.Ref
	// Marker is the one that it had, and Retired the one that it gets.
	Marker, Retired marker.Marker
	Before          diff.Goal   // its name, the claims that it gives up, and Idled
	Idled           spec.Values // the values, such as its power state, that Claim.Idle changes
	Followers       []Follower
}

// Follower is a weak reference to a retired object, which moves to the successor and must come back with the rest.
type Follower struct {
	Object spec.Ref
	Field  string
}

// Recognizes reports whether a marker is one that the object has at some point of its retirement.
func (r *Retirement) Recognizes(kind *spec.Kind, text string) bool {
	m, _ := marker.Parse(text)
	m = m.Owing(kind, nil)
	return m == r.Marker.Owing(kind, nil) || m == r.Retired.Owing(kind, nil)
}

// MarkTask adopts an object or, with no marker, releases it.
type MarkTask struct{ Marking }

// LinkTask puts a member in a group.
type LinkTask struct {
	Link relation.Link
	// MovesFrom is the link that this one takes the place of.
	MovesFrom *relation.Link
	// With is a second member that joins in the same call. Its own link, which follows, finds nothing to do.
	With spec.Ref
}

// UnlinkTask takes a member out of a group.
type UnlinkTask struct {
	Link relation.Link
	// NoCall says that the delete of the group carries it out.
	NoCall bool
	// Marking completes the member's marker, where leaving a default group is the last step of its create.
	Marking
}

// DeleteTask deletes an object.
type DeleteTask struct {
	// Cascades are the objects that the platform deletes with it.
	Cascades []spec.Ref
	// Leaving are the members and contents that the plan accounts for. The delete waits for such contents to go.
	Leaving []spec.Ref
	// MayRemain are contents that need not go first: the platform drops their reference or link with the object.
	MayRemain []spec.Ref
	// Pruned says that the object is an orphan, which counts towards --max-delete.
	Pruned bool
}

// Action implements Task.
func (*CreateTask) Action() Action { return Create }

// Action implements Task.
func (*UpdateTask) Action() Action { return Update }

// Action implements Task.
func (*LinkTask) Action() Action { return Link }

// Action implements Task.
func (*UnlinkTask) Action() Action { return Unlink }

// Action implements Task.
func (*DeleteTask) Action() Action { return Delete }

// Action implements Task.
func (t *MarkTask) Action() Action {
	if t.Marker == nil {
		return Release
	}
	return Adopt
}

// WorkOf returns an operation's work, or nil if the operation was not made by planning.
func WorkOf(o *Operation) *Work { return o.work }

// SetWork attaches an operation's work.
func SetWork(o *Operation, work *Work) { o.work = work }

func (w *Work) prunes() bool {
	if w == nil {
		return false
	}
	task, deletes := w.Task.(*DeleteTask)
	return deletes && task.Pruned
}
