package opennebula

import (
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const everyOwner = "*"

var ownersOption = spec.Field{
	Name: "owners", Type: spec.List, Of: spec.Text,
	Doc: `The users whose objects export takes and --prune deletes, by name; "*" is everybody. Without it, the user who logs in.`,
}

// caller is the user who has logged in.
type caller struct {
	id, name string
	groups   []string
	// owners are the users whose objects the site looks after.
	owners []string
}

func newCaller(account *node, options spec.Values) caller {
	u := caller{id: account.get("ID"), name: account.get("NAME"), groups: account.texts("GROUPS/ID"), owners: options.Texts("owners")}
	if len(u.owners) == 0 {
		u.owners = []string{u.name}
	}
	return u
}

func (u caller) isAdmin() bool { return slices.Contains(u.groups, adminGroupID) }

func (u caller) looksAfter(owner string) bool {
	return slices.Contains(u.owners, owner) || slices.Contains(u.owners, everyOwner)
}

// describeOwner says whose an object of an owned kind is.
func (u caller) describeOwner(k *kind, element *node, object *backends.Object) {
	owner := element.get("UNAME")
	perOwner := len(k.Scope) > 0 && !object.Builtin
	if perOwner && element.get("UID") != u.id {
		object.Owner = owner
	}
	// An ACL rule may give rights that the permissions do not show, and only an administrator can read the rules.
	// To list a user under owners is to say that there is one.
	if u.looksAfter(owner) {
		return
	}
	object.PrunedBy, object.NoRights = "user "+owner, !u.mayManage(element)
	if perOwner {
		object.OnRequest = "of other users"
	}
}

func (u caller) mayManage(element *node) bool {
	permits := func(bit string) bool { return element.get("PERMISSIONS/"+bit) == "1" }
	return u.isAdmin() || permits("OTHER_M") ||
		permits("GROUP_M") && slices.Contains(u.groups, element.get("GID")) ||
		permits("OWNER_M") && element.get("UID") == u.id
}

// describeOwnAccount covers the caller's own user and groups, which it sees without any right to delete them.
// Were a tenant to mark them, the administrator's inventory of the same name would take them for its orphans.
func (u caller) describeOwnAccount(object *backends.Object) {
	if !u.isAdmin() && !slices.Contains(u.owners, everyOwner) {
		object.NoRights, object.PrunedBy = true, "an administrator"
	}
}
