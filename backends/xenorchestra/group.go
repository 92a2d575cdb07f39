package xenorchestra

import (
	"context"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

type group struct {
	identity
	Name     string   `json:"name"`
	Users    []string `json:"users"`
	Provider string   `json:"provider"`
}

var groupKind = kind{
	Kind: spec.Kind{
		Name: kindGroup, Unique: true,
		Doc: "A group of users. One that is synchronised from a directory can only be referred to.",
		Fields: []spec.Field{
			nameField("The group's name."),
			{Name: "users", Type: spec.Links, To: []string{kindUser}, Flags: spec.Members, Doc: "Its members."},
		},
	},
	api:      "group",
	settings: settings{"name": "name"},
	list: func(v *view, ids []string) (objects []backends.Object) {
		for _, g := range selected(v.allGroups(), ids) {
			values := spec.Values{"name": g.Name, "users": refsTo(g.Users, v.user)}
			objects = append(objects, backends.Object{ID: g.ID, Values: values, External: g.Provider != ""})
		}
		return objects
	},
	create: func(ctx context.Context, c *conn, call backends.Call) (id string, err error) {
		err = c.api.write(ctx, "group.create", params{"name": call.Values.Text("name")}, &id)
		return id, err
	},
	link: func(ctx context.Context, c *conn, call backends.Call) error {
		method := "group.addUser"
		if call.Action == backends.Unlink {
			method = "group.removeUser"
		}
		return c.api.write(ctx, method, params{"id": call.Live.ID, "userId": call.Other.ID}, nil)
	},
}

func (v *view) allGroups() map[string]group { return v.groups.all(v, "group.getAll") }
