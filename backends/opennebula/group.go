package opennebula

import (
	"context"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

func group() *kind {
	users := listedLink("USERS/ID", "group")
	users.write = func(ctx context.Context, h handle, _ *node, user objectID, add bool) error {
		return h.send(ctx, "one.user."+linkVerb(add, "group"), user, h.id)
	}
	listedUsers := members("users", "User", "Its users. Those whose primary group it is need not be listed.")
	listedUsers.Facts = []string{"groupDriver", "authDriver"}
	admins := members("admins", "User", "Those of its users who manage it.")
	admins.Flags |= spec.Dissolves
	admins.Facts = []string{"group"}
	return &kind{
		Kind: spec.Kind{
			Name: "Group", Doc: "Users who share resources and quotas. OpenNebula cannot rename one, and a new one may create nothing until an ACL allows it.",
			Unique: true, Terraform: terraform("group"), CheckCreate: checkNewAccount, Check: checkGroup,
			Fields: append([]spec.Field{
				// An administrator must be a user first, and links are made in this order.
				listedUsers, admins,
				{
					Name: "vdcs", Type: spec.Links, Flags: spec.AtCreate | spec.DefaultAnyway, To: []string{"VDC"}, Mirror: "groups",
					Default: spec.Ref{Kind: "VDC", ID: defaultID},
					Doc:     "The VDCs whose resources it can use. A new group that is given none joins VDC 0, which has every cluster.",
				},
			}, quotaFields()...),
		},
		pool: groupPool, federated: true, builtin: []string{adminGroupID, "1"}, bare: true, fixedName: true,
		links:    map[string]link{"users": users, "admins": listedLink("ADMINS/ID", "admin")},
		read:     readGroup,
		allocate: allocateByName, finish: leaveDefaultVDC, update: updateQuotas,
	}
}

func checkGroup(p spec.Proposal) []spec.FieldError {
	f := checkQuotas(p)
	for _, ref := range changedLinks(p, "users") {
		if user := p.Read(ref); user["groupDriver"] != nil && user["groupDriver"] == user["authDriver"] {
			f.add("users", "the driver %s decides the groups of %s, and oned.conf allows no other change to them", user.Text("authDriver"), user.Text(spec.NameField))
		}
	}
	for _, admin := range p.Want.Refs("admins") {
		if slices.Contains(p.Live.Refs("admins"), admin) || slices.Contains(p.Want.Refs("users"), admin) {
			continue
		}
		// A new user that names no primary group gets one that the plan does not show.
		user := p.Read(admin)
		if primary := p.Read(user.Ref("group")); primary != nil && primary.Text(spec.NameField) != p.Want.Text(spec.NameField) {
			f.add("admins", "%s is not in the group: list that user under users too", user.Text(spec.NameField))
		}
	}
	return f
}

func readGroup(c *conn, element *node, object *backends.Object) {
	readQuotas(element, object)
	if slices.Contains(c.caller.groups, object.ID) {
		c.caller.describeOwnAccount(object)
	}
}

// leaveDefaultVDC undoes what allocate does unasked.
func leaveDefaultVDC(ctx context.Context, h handle, values spec.Values) error {
	vdcs := idsOf(values.Refs("vdcs"))
	if len(vdcs) == 0 || slices.Contains(vdcs, defaultID) {
		return nil
	}
	return h.send(ctx, "one.vdc.delgroup", objectID(defaultID), h.id)
}
