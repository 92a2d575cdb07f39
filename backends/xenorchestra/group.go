package xenorchestra

import (
	"context"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

type group struct {
	source
	Users    []string `json:"users"`
	Provider string   `json:"provider"`
}

var groupFields = fields{
	nameField("name", "The group's name."),
	custom(spec.Field{Name: "users", Type: spec.Links, To: []string{kindUser}, Flags: spec.Members | spec.InBulk, Doc: "Its members."}),
}

var groupKind = kind{
	Kind: spec.Kind{
		Name: kindGroup, Unique: true, Check: checkNameInAnyCase,
		Doc: "A group of users. One that is synchronised from a directory can only be referred to.",
	},
	fields: groupFields,
	api:    "group",
	list: func(v *view, ids []string) (objects []backends.Object) {
		for _, g := range selected(v.allGroups(), ids) {
			object := groupFields.object(g.source)
			object.Values["users"], object.External = refsTo(g.Users, v.user), g.Provider != ""
			objects = append(objects, object)
		}
		return objects
	},
	create: func(ctx context.Context, c *conn, call backends.Call) (id string, err error) {
		err = c.api.Write(ctx, "group.create", groupFields.params(call.Values), &id)
		return id, err
	},
	link: func(ctx context.Context, c *conn, call backends.Call) error {
		method := "group.addUser"
		if call.Action == backends.Unlink {
			method = "group.removeUser"
		}
		// group.setUsers would take one request, and drop a member that somebody else has just added.
		for _, user := range call.Others() {
			if err := c.api.Write(ctx, method, api.Params{"id": call.Live.ID, "userId": user.ID}, nil); err != nil {
				return err
			}
		}
		return nil
	},
}

func (v *view) allGroups() map[string]*group { return stored(v, &v.groups, "group.getAll") }
