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
	identity
	Email      string `json:"email"`
	Permission string `json:"permission"`
}

var userSettings = settings{"name": "email", "password": "password", "permission": "permission"}

var userKind = kind{
	Kind: spec.Kind{
		Name: kindUser, Doc: "An account in Xen Orchestra.", Unique: true,
		Fields: []spec.Field{
			nameField("The name to sign in with, which Xen Orchestra calls email."),
			{Name: "password", Type: spec.Password, Flags: spec.NeededToCreate | spec.CreateOnly | spec.Sensitive,
				Doc: "The first password. It cannot be read back, so a later change is not applied."},
			{Name: "permission", Enum: []string{permissionNone, permissionAdmin}, Doc: "An admin may do everything; others only what ACLs and resource sets allow."},
			{Name: "groups", Type: spec.Links, To: []string{kindGroup}, Mirror: "users", Doc: "The groups that it is in."},
		},
	},
	api:      "user",
	settings: userSettings,
	list: func(v *view, ids []string) (objects []backends.Object) {
		for _, u := range selected(v.allUsers(), ids) {
			object := backends.Object{ID: u.ID, Values: spec.Values{"name": u.Email, "permission": permissionNone}}
			if u.Permission == permissionAdmin { // older values, such as read and write, grant nothing
				object.Values["permission"] = permissionAdmin
			}
			if u.ID == v.conn.self {
				object.Undeletable = "invctl is signed in as this user; use another administrator"
			}
			objects = append(objects, object)
		}
		return objects
	},
	create: func(ctx context.Context, c *conn, call backends.Call) (id string, err error) {
		err = c.api.write(ctx, "user.create", userSettings.params(call.Values), &id)
		return id, err
	},
}

func (v *view) allUsers() map[string]user { return v.users.all(v, "user.getAll") }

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
