package vsphere

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// basePrivileges are those that vCenter gives to every role.
var basePrivileges = []string{"System.Anonymous", "System.Read", "System.View"}

// The IDs of system roles, which are the same on every vCenter.
const (
	adminRole     = "-1"
	viewRole      = "-3"
	anonymousRole = "-4"
	noAccessRole  = "-5"
)

func roleKind() *kind {
	return &kind{
		Kind: spec.Kind{
			Name: kindRole, Unique: true, Terraform: map[string]string{"vsphere_role": "id"},
			Doc: "A set of privileges, for permissions to grant. It has no room for a marker. System roles, such as Admin and ReadOnly, can only be referred to.",
		},
		fields: unread(
			nameField("The role's name."),
			spec.Field{Name: "privileges", Type: spec.Parts, Normalize: kit.Typed(refuseBasePrivilege),
				Doc: "Privilege IDs, such as VirtualMachine.Interact.PowerOn, without the three System ones that every role has."},
		),
		checks:   []check{checkPrivileges},
		warnings: []check{warnOfFurtherPrivileges},
		list:     listRoles,
		create:   createRole,
		update: func(ctx context.Context, op *operation) error {
			id, err := parseID(op.Live.ID)
			if err == nil {
				_, err = send(ctx, op, methods.UpdateAuthorizationRole, &types.UpdateAuthorizationRole{
					This: *op.Content.AuthorizationManager, RoleId: id, NewName: op.Want.Text(spec.NameField),
					PrivIds: slices.Concat(basePrivileges, op.Want.Texts("privileges")), // an empty list would change nothing
				})
			}
			return err
		},
		remove: func(ctx context.Context, op *operation) error {
			id, err := parseID(op.Live.ID)
			if err == nil {
				_, err = send(ctx, op, methods.RemoveAuthorizationRole, &types.RemoveAuthorizationRole{
					This: *op.Content.AuthorizationManager, RoleId: id, FailIfUsed: true,
				})
			}
			return err
		},
	}
}

func refuseBasePrivilege(privilege string) (string, error) {
	if slices.Contains(basePrivileges, privilege) {
		return "", fmt.Errorf("every role has %s: leave it out", privilege)
	}
	return privilege, nil
}

// checkPrivileges goes by the administrator's role, which has every privilege that this vCenter knows.
func checkPrivileges(r *review) {
	known := r.Read(spec.Ref{Kind: kindRole, ID: adminRole}).Texts("privileges")
	for _, privilege := range r.Want.Texts("privileges") {
		if len(known) > 0 && !slices.Contains(known, privilege) && !slices.Contains(r.Live.Texts("privileges"), privilege) {
			r.report("privileges", "this vCenter has no privilege %s: check its spelling and its case", privilege)
		}
	}
}

// warnOfFurtherPrivileges speaks under shared too, since a role that was narrowed in its document is as wide as before.
func warnOfFurtherPrivileges(r *review) {
	if further := (spec.Values{"privileges": r.Undeclared("privileges")}).Texts("privileges"); len(further) > 0 && r.Stated.Has("privileges") {
		r.report("privileges", "the role grants more than is declared: %s. Declare them, or list them under absent", strings.Join(further, ", "))
	}
}

func (c *conn) roles(ctx context.Context) ([]types.AuthorizationRole, error) {
	manager, err := c.FetchOne(ctx, *c.Content.AuthorizationManager, "roleList")
	return rolesOf(manager), err
}

func rolesOf(manager entity) []types.AuthorizationRole {
	return api.Prop[types.ArrayOfAuthorizationRole](manager, "roleList").AuthorizationRole
}

func listRoles(ctx context.Context, r *reading, selection backends.Selection) ([]backends.Object, error) {
	roles := r.tree.roles
	if !r.fresh {
		var err error
		if roles, err = r.roles(ctx); err != nil {
			return nil, err
		}
	}
	var objects []backends.Object
	for _, role := range roles {
		privileges := slices.DeleteFunc(slices.Clone(role.Privilege), func(id string) bool { return slices.Contains(basePrivileges, id) })
		slices.Sort(privileges)
		object := backends.Object{
			Kind: kindRole, ID: formatID(role.RoleId), Builtin: role.System, External: role.System,
			Values: spec.Values{spec.NameField: role.Name, "privileges": spec.ListOf(privileges)},
		}
		if isVendors(role) {
			object.OnRequest = "shipped with vCenter"
		}
		objects = append(objects, object)
	}
	return selected(objects, selection), nil
}

// selected keeps the objects whose IDs were asked for.
func selected(objects []backends.Object, selection backends.Selection) []backends.Object {
	if selection.IDs == nil {
		return objects
	}
	return slices.DeleteFunc(objects, func(object backends.Object) bool { return !slices.Contains(selection.IDs, object.ID) })
}

func createRole(ctx context.Context, op *operation) (string, error) {
	name := op.Values.Text(spec.NameField)
	_, err := send(ctx, op, methods.AddAuthorizationRole, &types.AddAuthorizationRole{
		This: *op.Content.AuthorizationManager, Name: name, PrivIds: op.Values.Texts("privileges"),
	})
	if err != nil {
		return "", err
	}
	// A role is readable only once the list has it.
	roles, err := op.roles(ctx)
	if err != nil {
		return "", err
	}
	if at := slices.IndexFunc(roles, func(role types.AuthorizationRole) bool { return role.Name == name }); at >= 0 {
		return formatID(roles[at].RoleId), nil
	}
	return "", errUnlisted
}
