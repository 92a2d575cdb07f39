package xenorchestra

import (
	"context"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const (
	permissionNone  = "none"
	permissionAdmin = "admin"
)

type user struct {
	source
}

var userFields = fields{
	nameField("email", "The name to sign in with, which Xen Orchestra calls email."),
	bind("password", spec.Field{Name: "password", Type: spec.Password, Flags: spec.NeededToCreate | spec.CreateOnly | spec.Sensitive,
		Doc: "The first password. It cannot be read back, so a later change is not applied."}),
	bind("permission", spec.Field{Name: "permission", Enum: []string{permissionNone, permissionAdmin}, Doc: "An admin may do everything; others only what ACLs and resource sets allow."}).
		orElse(permissionNone, permissionNone), // older values, such as read and write, grant nothing
	custom(spec.Field{Name: "groups", Type: spec.Links, To: []string{kindGroup}, Mirror: "users", Doc: "The groups that it is in."}),
}

var userKind = kind{
	Kind: spec.Kind{
		Name: kindUser, Doc: "An account in Xen Orchestra.", Unique: true,
	},
	fields: userFields,
	api:    "user",
	list: func(v *view, ids []string) (objects []backends.Object) {
		for _, u := range selected(v.allUsers(), ids) {
			object := userFields.object(u.source)
			if u.ID == v.conn.self {
				object.Undeletable = "invctl is signed in as this user; use another administrator"
			}
			objects = append(objects, object)
		}
		return objects
	},
	create: func(ctx context.Context, c *conn, call backends.Call) (id string, err error) {
		err = c.api.Write(ctx, "user.create", userFields.params(call.Values), &id)
		return id, err
	},
}

func (v *view) allUsers() map[string]*user { return stored(v, &v.users, "user.getAll") }

func (v *view) user(id string) (spec.Ref, bool) {
	_, exists := v.allUsers()[id]
	return spec.Ref{Kind: kindUser, ID: id}, exists
}

// subject resolves the ID of a user or a group.
func (v *view) subject(id string) (spec.Ref, bool) {
	if _, exists := v.allGroups()[id]; exists {
		return spec.Ref{Kind: kindGroup, ID: id}, true
	}
	return v.user(id)
}
