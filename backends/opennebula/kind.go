package opennebula

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

const (
	markerLimit  = 4096
	adminGroupID = "0"
	defaultID    = "0" // of the default cluster, security group and VDC
)

// kind does once what oned does alike for every kind: listing, names, ownership, attributes, the marker and delete.
// Kind.Fields starts with the kind's own fields only; complete adds the common ones.
type kind struct {
	spec.Kind
	*pool
	template string // the element that holds its attributes, if that is not TEMPLATE
	builtin  []string

	owned      bool // has an owner, a group and permissions
	fixedName  bool // cannot be renamed
	bare       bool // allocate takes no attributes
	privileged bool // an ordinary user gets an empty pool, and no error
	federated  bool // is the same in every zone of a federation
	lockable   bool
	adminOnly  bool // an ordinary user is refused the pool
	unmarked   bool // has no room for a marker
	unnamed    bool // has neither a name nor attributes

	hasVectors      bool // has vectorsField
	mergeKeeps      bool // a merge removes none of its attributes
	setsPermissions bool // its own update does, and not as the last step

	restrictedAs string // as in VM_RESTRICTED_ATTR

	lifecycle *lifecycle // of a kind that a driver makes
	rollout   *rollout   // of a kind whose changes oned passes on to running VMs
	runsOn    *kind      // of a router: the kind of its VMs

	// A plain field is one of these two. Properties are set in their order.
	bound      bindings
	properties []property

	attributes attributeMap
	links      map[string]link

	// find takes the place of info(id).
	find func(ctx context.Context, h handle) (*node, error)
	// gone tells an object that oned still describes after its end.
	gone func(element *node) bool
	// read adds what bindings, properties and links do not cover.
	read func(c *conn, element *node, object *backends.Object)
	// lookUp adds what only other objects tell.
	lookUp func(r *reading, element *node, object *backends.Object) error
	// patch adds to the attribute document what bindings do not cover.
	patch func(p *patch, call backends.Call) error
	// allocate makes the object. The document has its name, attributes and marker.
	allocate func(ctx context.Context, h handle, values spec.Values, document *patch) (string, error)
	// create takes the place of allocate and finish, and gives the object its owner.
	create func(ctx context.Context, h handle, call backends.Call, document *patch) (objectID, error)
	// finish brings a new object to where it is ready.
	finish func(ctx context.Context, h handle, values spec.Values) error
	// tidy returns the attributes to rewrite with any update or new marker.
	tidy func(live *node) *node
	// update makes the changes that neither attributes nor properties do.
	update func(ctx context.Context, h handle, call backends.Call) error
	// remove starts the deletion, if that is not delete(id).
	remove func(ctx context.Context, h handle, live *node) error
	// removed, where deletion is asynchronous, fails if an object that is still there will stay.
	removed func(element *node) error
	// afterRemoval waits for what oned does only once the object has gone.
	afterRemoval func(ctx context.Context, h handle, live *node)
}

// link is the end of a membership that reads and writes it.
type link struct {
	read  func(c *conn, element *node) []string
	write func(ctx context.Context, h handle, live *node, other objectID, add bool) error
}

// listedLink is a list of IDs at path, changed by addNOUN(id, other) and delNOUN(id, other).
func listedLink(path, noun string) link {
	return link{
		read: func(_ *conn, element *node) []string { return element.texts(path) },
		write: func(ctx context.Context, h handle, _ *node, other objectID, add bool) error {
			return h.do(ctx, linkVerb(add, noun), other)
		},
	}
}

func linkVerb(add bool, noun string) string {
	if add {
		return "add" + noun
	}
	return "del" + noun
}

func terraform(resource string) map[string]string {
	return map[string]string{"opennebula_" + resource: "id"}
}

func (k *kind) complete() {
	if k.unnamed {
		return
	}
	if !k.unmarked {
		k.MarkerLimit = markerLimit
	}
	k.template = cmp.Or(k.template, "TEMPLATE")
	if k.lifecycle != nil {
		k.removed = k.lifecycle.removed
		if k.remove == nil {
			k.remove = k.lifecycle.remove
		}
	}
	k.bound = append(bindings{bind("DESCRIPTION", spec.Field{Name: "description", Doc: "Free text."})}, k.bound...)

	k.attributes.name = "attributes"
	k.attributes.doc = cmp.Or(k.attributes.doc, "Other attributes, by name; VECTOR/KEY is one key of a vector.")
	k.attributes.reserve("NAME", spec.NameField)
	k.attributes.leaveTo(k.bound)
	k.addChecks()

	name := spec.Field{Name: spec.NameField, Doc: "The name in OpenNebula.", Normalize: kit.Text(checkName)}
	if k.fixedName {
		name.Flags = spec.Immutable
	}
	plain := append([]spec.Field{name}, k.bound.fields()...)
	for _, p := range k.properties {
		plain = append(plain, p.Field)
	}
	k.Fields = append(plain, k.Fields...)
	if k.owned {
		k.Fields = append(k.Fields, ownershipFields...)
	}
	k.Fields = append(append(k.Fields, k.commonFacts()...), k.attributes.field())
	if k.hasVectors {
		k.Fields = append(k.Fields, vectorsFieldBeside(&k.attributes))
	}
}

// addChecks puts the checks of every kind before the kind's own.
func (k *kind) addChecks() {
	expand, checkCreate, check := k.Expand, k.CheckCreate, k.Check
	k.Check = func(p spec.Proposal) []spec.FieldError {
		if found := k.checkCommon(p); len(found) > 0 || check == nil {
			return found
		}
		return check(p)
	}
	k.Expand = func(declared spec.Values) (spec.Values, error) {
		if err := k.attributes.checkStatedOnce(declared); err != nil || expand == nil {
			return declared, err
		}
		return expand(declared)
	}
	k.CheckCreate = func(want spec.Values) error {
		if err := checkUnsigned(k.Name, want); err != nil || checkCreate == nil {
			return err
		}
		return checkCreate(want)
	}
}

const forbiddenInNames = `&|:\";/'#{}$<>`

func checkName(name string) (string, error) {
	stored, err := storable(name)
	switch {
	case err != nil:
		return "", err
	case len(name) > 128:
		return "", fmt.Errorf("is %d bytes long, and OpenNebula allows 128", len(name))
	case stored != name:
		return "", errors.New("must not start or end with a space")
	case strings.ContainsAny(name, forbiddenInNames+"\t\n"):
		return "", fmt.Errorf("%q cannot be a name: OpenNebula allows no tab, line break or any of %s", name, forbiddenInNames)
	}
	return name, nil
}

var ownershipFields = []spec.Field{
	{Name: "owner", Type: spec.Reference, To: []string{"User"}, Doc: "The user who owns it; at first, the one who creates it."},
	{Name: "group", Type: spec.Reference, To: []string{"Group"}, Doc: "The group that it belongs to."},
	{
		Name: "permissions", Normalize: kit.Text(normalizePermissions),
		Doc: "Three octal digits for owner, group and others, such as 640: use is 4, manage 2 and admin 1.",
	},
}

var (
	permissionsPattern = regexp.MustCompile(`^0?[0-7]{3}$`)
	permissionBits     = strings.Fields("OWNER_U OWNER_M OWNER_A GROUP_U GROUP_M GROUP_A OTHER_U OTHER_M OTHER_A")
)

func normalizePermissions(text string) (string, error) {
	if !permissionsPattern.MatchString(text) {
		return "", fmt.Errorf("%q is not three octal digits, such as 640", text)
	}
	return text[len(text)-3:], nil
}

func readPermissions(permissions *node) string {
	mode := 0
	for _, bit := range permissionBits {
		mode <<= 1
		if permissions.get(bit) == "1" {
			mode++
		}
	}
	return fmt.Sprintf("%03o", mode)
}

func (h handle) chmod(ctx context.Context, permissions string) error {
	mode, err := strconv.ParseInt(permissions, 8, 0)
	if err != nil {
		return errors.New("permissions cannot be cleared: give three octal digits, such as 600")
	}
	var bits []any
	for shift := len(permissionBits) - 1; shift >= 0; shift-- {
		bits = append(bits, mode>>shift&1)
	}
	return h.do(ctx, "chmod", bits...)
}

// decode turns oned's description into an object.
func (k *kind) decode(c *conn, element *node) backends.Object {
	if k.unnamed {
		object := backends.Object{Kind: k.Name, ID: element.get("ID")}
		k.read(c, element, &object)
		return object
	}
	attributes := element.first(k.template)
	values := k.bound.read(attributes, spec.Values{spec.NameField: element.get("NAME"), "attributes": k.attributes.read(attributes)})
	if k.hasVectors {
		values[vectorsField] = k.attributes.readVectors(attributes)
	}
	if k.owned {
		values["owner"] = spec.Ref{Kind: "User", ID: element.get("UID")}
		values["group"] = spec.Ref{Kind: "Group", ID: element.get("GID")}
		values["permissions"] = readPermissions(element.first("PERMISSIONS"))
	}
	for _, p := range k.properties {
		values[p.Name] = p.read(c, element)
	}
	for name, l := range k.links {
		values[name] = refs(k.Field(name).To[0], l.read(c, element))
	}
	id := element.get("ID")
	object := backends.Object{
		Kind: k.Name, ID: id, Marker: attributes.get(markerKey), Values: values, Builtin: slices.Contains(k.builtin, id),
		ManagedBy: managerOf(k.Name, attributes.get), Undeclarable: k.attributes.undeclarable(attributes),
	}
	if k.hasVectors {
		object.Undeclarable = slices.DeleteFunc(object.Undeclarable, func(name string) bool { return k.attributes.holdsRepeated(attributes, name) })
	}
	if k.owned {
		c.caller.describeOwner(k, element, &object)
	}
	k.readCommonFacts(c, element, &object)
	if isLocked(values) {
		object.Undeletable = "it is locked: unlock it in OpenNebula first"
		// It cannot take a marker. One that has a marker belongs in its inventory's export, or it would be an orphan.
		object.NoRights = object.NoRights || object.Marker == ""
	}
	// The reason is not quoted, since a driver's message may hold the password in an image's URL.
	if values.Bool("failed") {
		object.Failure = "it is in the state error, and its attribute ERROR says why"
	} else if k.rollout != nil {
		object.Failure = k.rollout.failure(element)
	}
	if k.read != nil {
		k.read(c, element, &object)
	}
	if k.federated {
		c.zone.describeShared(&object)
	}
	return object
}

// word returns the name of a state or type that oned gives as a number.
func word(words []string, number string) string {
	if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(words) {
		return words[i]
	}
	return number
}
