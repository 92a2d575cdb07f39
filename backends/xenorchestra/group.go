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
		Name: kindGroup, Unique: true, Claims: nameInAnyCase("group"),
		Doc: "A group of users. One that is synchronised from a directory can only be referred to.",
	},
	fields: groupFields,
	api:    "group",
	list: func(v *view, ids []string) (objects []backends.Object) {
		for _, g := range selected(v.allGroups(), ids) {
			object := groupFields.object(g.source)
			object.Values["users"], object.External = refsTo(g.Users, v.member), g.Provider != ""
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

// member resolves a group's member. The server takes a deleted user out of its groups, though not always. So for a link,
// which reads its group twice, the users are listed again only if a member was not among them the last time.
func (v *view) member(id string) (spec.Ref, bool) {
	if v.noContents && wasListed[user](v.conn, "user.getAll", id) {
		return spec.Ref{Kind: kindUser, ID: id}, true
	}
	return v.user(id)
}

func (v *view) allGroups() map[string]*group { return stored(v, &v.groups, "group.getAll") }
