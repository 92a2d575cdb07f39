// Package backends is the contract between the engine and a platform.
//
// A backend reads objects and carries out single calls. It compares nothing and orders nothing: the engine reads
// an object just before each call and just after, and sends only what differs.
package backends

import (
	"context"
	"time"

	"github.com/invctl/invctl/spec"
)

// Backend is one platform.
type Backend interface {
	// Schema needs no connection, and returns the same value each time.
	Schema() *spec.Schema
	// Connect logs in. Its error is one line that says what to do.
	Connect(context.Context, Site) (Conn, error)
}

// Site says where to connect.
type Site struct {
	Name string
	// Options follow Schema.Site, with secrets as plain strings. Where they name an endpoint,
	// no credential may come from the environment.
	Options spec.Values
	// Getenv is the only way to the environment. It is never nil.
	Getenv func(name string) string
	// Log is told of every request to the platform, from any goroutine. It is never nil.
	Log func(Request)
	// RequestTimeout is how long the platform has to answer one request; zero means DefaultRequestTimeout.
	RequestTimeout time.Duration
}

// DefaultRequestTimeout leaves a busy server time to list a large estate.
const DefaultRequestTimeout = 5 * time.Minute

// Request describes one finished request, without its arguments, which may be secret.
type Request struct {
	Method   string
	Target   string
	Write    bool // changes the inventory; a login does not
	Duration time.Duration
	Failed   bool
}

// Conn is a login to one site. It is safe for concurrent use, and renews a login that has lapsed.
type Conn interface {
	Endpoint() Endpoint
	// Read returns the selected objects, or an error: never a part of them. An ID that is gone is left out.
	// A kind is selected at most once. The engine may change what it is given.
	// Only a *SkippedError comes together with objects.
	Read(context.Context, []Selection) ([]Object, error)
	// Do returns when the object is ready and readable. Create returns the new ID,
	// together with the error if the object exists but is unfinished.
	// After a temporary error or an unknown outcome the engine reads the object, and sends what is still missing.
	Do(context.Context, Call) (id string, err error)
	// Close logs out.
	Close(context.Context) error
}

// Endpoint says where a connection leads.
type Endpoint struct {
	Address string // for people: the URL, without credentials, and the project if there is one
	ID      string // equal for two connections that see the same objects, and stable from run to run
	// ByAddress says that the platform has no identity to offer, so that ID differs for two addresses of one server.
	ByAddress bool
	// User is the caller's name, on a platform whose objects have an Owner.
	User string
}

// Selection asks for objects of one kind.
type Selection struct {
	Kind string
	IDs  []string // nil means all
	// Fields are the top-level fields wanted; nil means all. A backend may return more. It always returns
	// the marker, and with a field the facts that its Effect and its kind's checks need.
	Fields []string
	// Optional lets a platform that lacks the kind's whole service return nothing, and one whose service
	// refuses to answer return a *SkippedError.
	Optional bool
	// NoContents lets a read by ID leave out Contents that would cost further requests: no delete follows it.
	NoContents bool
	// Forecast, in a read of all, tells of the read by ID that is likely to follow. A backend may ignore it.
	Forecast Forecast
}

// Forecast lets a backend for which details cost a second read bring them along, if most objects will need them.
type Forecast struct {
	Objects int
	Fields  []string
}

// Object is one live object.
type Object struct {
	Kind   string
	ID     string
	Marker string // as it was stored; backends do not look inside
	// Versions is likewise, for a kind that KeepsVersions.
	Versions string
	// Values leaves out the marker, parts that the platform made for itself, and link fields with a Mirror.
	Values spec.Values
	// Partial says that fields outside the Selection, or Contents and Losses, were left out.
	Partial bool
	// ContentsLeftOut says that only Contents and Losses were. The object is read again only if it is to be deleted.
	ContentsLeftOut bool
	// AsForecast says that the object has all that a read by ID of the Forecast's fields would give, so none follows.
	AsForecast bool

	// Builtin objects are never deleted or marked.
	Builtin bool
	// External objects lie outside the site or are the platform's own. They can only be referred to.
	External bool
	// Copied says that the platform shows the object to be a clone or replica, and not the result of a Create.
	// A marker on it that has no ID yet is then its source's.
	Copied bool
	// Aliases are other names that references may use, such as a full inventory path.
	Aliases []string
	// UUID tells the object from one with the same ID on another server, where IDs repeat between servers.
	UUID string

	// The next seven say whose the object is. Every read sets them, even a Partial one.

	// ManagedBy names the system that manages the object, such as "content library images". The object can be referred
	// to and listed, and still blocks the delete of what it uses. It is never exported and gets no write, not even to its marker.
	// A part says the same in its spec.ManagedByField.
	ManagedBy string
	// Unreadable says why the platform cannot give the object's marker and fields, and what to do about it. The plan
	// warns of it, writes nothing to it, and refuses to create its kind, since it may be that document's object.
	Unreadable string
	// NoRights says that the account may not change the object. It is left out of exports and not adopted; a plan is the same.
	NoRights bool
	// OnRequest says why the object is exported only when it is asked for by kind, name or ID. It is a phrase
	// that follows a count: "shipped with vCenter", "of other users".
	OnRequest string
	// Owner names the user who owns the object, where names are per owner and that user is not the caller.
	// A document with no spec.OwnerField does not find it by name.
	Owner string
	// PrunedBy says whose run would prune the object, if this site's must not: "user alice", "the master zone".
	PrunedBy string
	// SharedID is equal on all the sites that see this same object, as a federation's zones see its users.
	// It is an orphan only if no site's documents match it.
	SharedID string

	// Contents are the objects that a delete would take along or break, but for members of links. Each has Kind,
	// ID and Name, and may be of a kind that the schema lacks. The engine finds referrers by itself when it plans,
	// but only Contents are read again before the call, so a read by ID must list all that the platform would not protect.
	Contents []spec.Ref
	// Losses describe the data that a delete erases: a line for each disk and snapshot.
	// A line may end in "; " and a condition, which may have been met, and gone, by the time of the delete.
	Losses []string
	// Undeletable says why the object cannot be deleted, and what to do about it.
	Undeletable string
	// Failure says that the platform has left the object in a failed state, and why. The plan warns of it,
	// and a create or update after which it is new fails with it.
	Failure string
	// Undeclarable names the settings that the object has and no document can state. An export says that it left them out.
	Undeclarable []string

	// Native is the backend's own record, handed back in Call.Live. It is needed only in reads by ID.
	Native any
}

// Action is what a call does.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Link   Action = "link"
	Unlink Action = "unlink"
	Mark   Action = "mark"
	Delete Action = "delete"
)

// Call is one write. Its references have Kind and ID, and its secrets are plain strings.
type Call struct {
	Action Action
	// Live is the whole object, read by ID just now. Create has only its Kind.
	// For Link and Unlink it is the end whose field has no Mirror.
	Live Object

	// Values, for Create, are all that is declared, with defaults and AtCreate links. The engine follows up
	// with an Update for what a create leaves undone, and with a Link for each link that is missing. An object that is
	// given links must not stay in the platform's default group.
	//
	// For Update they are the top-level fields that change, other than Parts: a Record or Map has only the
	// keys that change, and nil clears. Where both name and scope change, the backend must not rely on either
	// name being free in the other scope.
	Values spec.Values
	// Parts, for Update, are the parts that change, by field. For Create they are those of Kind.Inherit that the
	// document removes: the object must not have them when it first starts.
	Parts map[string][]PartChange
	// Want, for Update, is Live.Values with the changes made, for an API that replaces a whole list or record.
	Want spec.Values
	// Stated, for Update, are the top-level fields that must hold afterwards, whether or not they change. It is for
	// a field that follows another unless the document states it, as cores per socket follow the CPUs.
	Stated spec.Values
	// Restart, for Update, Link and Unlink, says that the plan announced a restart. Without it the object must not be stopped.
	// Delete may always stop it.
	Restart bool
	// Retiring, for Update, says that the object makes way for its successor and is then deleted, so it may be stopped as Delete would.
	Retiring bool

	// Field and Other, for Link and Unlink, are Live's field and the other end. Where a member has
	// one group, Link moves it, and Unlink sends it to the default.
	Field string
	Other spec.Ref
	// From, for a Link that is a move, is the group that the plan has the member leave. A backend that must
	// take the member out itself takes it out of no other.
	From spec.Ref
	// With, for a Link of a field that is spec.Together, is a second member that joins in the same request, if it is set.
	With spec.Ref
	// More, for Link and Unlink of a field that is spec.InBulk, are further members that join or leave as Other does.
	// They may take a request each. The call may stop at the first that fails.
	More []spec.Ref

	// Marker, for Create, goes into the create request if the platform allows; the engine sends Mark afterwards.
	// For Mark it replaces the stored one, and "" removes that. It is printable ASCII without space, quote, comma or slash.
	Marker string
	// Versions, for Mark, takes Marker's place on a kind that KeepsVersions.
	Versions string

	// Progress, for Create, shows the user how far long work is, in words that follow "waiting for". It may be nil.
	// It is called only from the goroutine of Do.
	Progress func(waitingFor string)
}

// Others returns Other, and then More.
func (c Call) Others() []spec.Ref { return append([]spec.Ref{c.Other}, c.More...) }

// PartChange adds, changes or removes one part.
type PartChange struct {
	Before any // the live part, with its ReadOnly fields; nil adds
	// After is the live part with the changes made, or the new one with its defaults; nil removes.
	// A part that comes back, after it gave up a claim, has the ReadOnly fields that it had.
	After any
}

// MarkerPrefix starts every marker, so that a backend can tell one from a user's tags or text.
const MarkerPrefix = "invctl:"
