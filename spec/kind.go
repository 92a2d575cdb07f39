// Package spec turns YAML into checked documents and back, and holds the schema types that describe each kind.
//
// Every function in a schema is pure: it does no I/O and changes none of its arguments.
package spec

// The fields that mean the same on every platform.
const (
	// NameField holds an object's name on its platform. It defaults to metadata.name.
	NameField = "name"
	// OwnerField refers to the user who owns an object, where names are per owner.
	OwnerField = "owner"
	// AddressField is what addressOf gives for a kind that has no Guest. It is Text, at the top or in the Parts called "addresses".
	AddressField = "address"
	// ManagedByField is ReadOnly Text in a part. Where it is set, it names the system that manages the part, as Kubernetes
	// does a volume. Such a part is never exported, changed or removed, and a backend detaches it before a delete.
	ManagedByField = "managedBy"
)

// Schema describes one platform.
type Schema struct {
	Name  string  // as in apiVersion, before "/v1"
	Kinds []*Kind // in the order that export lists them
	Site  []Field // what an entry of the Inventory's sites may say, besides backend
	// Lease says what a lock across machines is made of. Without a Kind, the platform has none.
	Lease Lease
}

// Lease names a kind of which the platform refuses a second object with one name, and which is cheap to make and delete.
// The engine keeps a lease in the names of such objects, which start with LeasePrefix.
type Lease struct {
	Kind   string
	Values Values // what a create needs besides the name and the defaults
}

// LeasePrefix starts the name of each object of a lease. The rest has only letters, digits and dashes, and the whole at most 80.
const LeasePrefix = "invctl-lock-"

// Kind returns the kind of that name, or nil.
func (s *Schema) Kind(name string) *Kind {
	for _, kind := range s.Kinds {
		if kind.Name == name {
			return kind
		}
	}
	return nil
}

// Kind describes one kind of object. It drives decoding, comparison, ordering, export and the reference docs.
type Kind struct {
	Name       string
	Doc        string
	ShortNames []string // for the command line, such as "vm"; plurals are derived
	Fields     []Field

	// Scope lists the fields that narrow a name, outermost first: datacenter, type, parent.
	// A document is matched by name within those that it states.
	Scope []string
	// Parent is the reference, among Scope, that paths follow; nil is the root.
	// Where it refers to the kind itself, a document that omits it is sought only in the root.
	Parent string
	// Unique says that the platform refuses a second object with the same name and Scope.
	Unique bool
	// Distinct lists other sets of fields that no two objects may share, such as pool, address and port.
	// A kind without a name is matched by them. A set may instead lie within one field's parts: "nics.port".
	Distinct [][]string
	// Claims are what else one object at a time can hold. One with the fields of a Distinct set stands in for that set.
	Claims []Claim

	// MarkerLimit is the number of bytes that the platform has for a marker; 0 means that it has no room.
	MarkerLimit int
	// KeepsVersions says that a kind with no room for a marker has some for the versions of its secrets.
	KeepsVersions bool
	// HoldsData makes deleting an object data-loss.
	HoldsData bool
	// ReferenceOnly kinds can be referred to and listed, but not declared or exported.
	ReferenceOnly bool
	// OnDemand kinds cost another login, so they are not read merely to report orphans.
	OnDemand bool

	// Guest is set for a kind that runs a guest.
	Guest *Guest

	// Lock lists references that lead to the object that the platform locks during a write.
	// The first that is set is followed, to the top: member, pool, load balancer.
	Lock []string
	// Needs lists neighbours that must be in place first, and stay until this object has gone.
	Needs []Need

	// Expand rewrites shorthand in a decoded spec, such as a path into a parent and a name, and refuses
	// fields that do not go together. References are unresolved, and the name has no default yet.
	// A *FieldError gives the error its position.
	Expand func(declared Values) (Values, error)
	// CheckCreate refuses, at plan time, a document that says too little to create an object.
	CheckCreate func(want Values) error
	// Inherit returns, by field, the Parts that a new object gets from what it is made of, as a VM does from its template.
	// Each has its Key. read gives the fields of an object that a CreateOnly reference names. The plan shows these parts,
	// and the create is told which of them to leave out. It may also return Maps: a key that is to be left out is nil in the create.
	Inherit func(want Values, read func(Ref) Values) Values
	// Check refuses, at plan time, what the platform would refuse or alter. It is asked about each object that
	// the plan creates, updates, marks, or writes a link on, and never about one that is left as it is.
	Check func(Proposal) []FieldError
	// Warn says, at plan time, what a document's author should know. It is asked about every document.
	Warn func(Proposal) []FieldError
	// WarnOfDelete is Warn for an object that the plan deletes. Want is the object just before that.
	WarnOfDelete func(Proposal) []FieldError
	// Implied returns the top-level values that a write must end with, whether or not a document states them.
	// For an update they are those that it disturbs on its way and must bring back, such as the power state in a restart.
	// The same goes for a member's move to another group, where want has the new group in its Link field.
	// For a create, live is nil, and they are those that the platform gives a finished object.
	// The engine writes them again if they do not hold, even after a failure.
	Implied func(live, want Values, restart bool) Values
	// Unexported names the fields to leave out of one object's export, such as a host that a scheduler chose.
	// "disks.mode" names that field of every part.
	Unexported func(live Values) []string
	// Terraform maps each of the provider's resource types for this kind to the attribute that holds the live ID.
	Terraform map[string]string
}

// Need is an order that no reference states. An object needs those of Kind whose Field refers to the same
// object as its own Via: a server (Via "nics.network") needs each Subnet with that network.
type Need struct {
	Via   string
	Kind  string
	Field string
}

// Field returns the field of that name, or nil.
func (k *Kind) Field(name string) *Field { return findField(k.Fields, name) }

// FieldError is an error in one field of a spec.
type FieldError struct {
	Field   string
	Message string
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Message }
