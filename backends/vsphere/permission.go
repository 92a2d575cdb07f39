package vsphere

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const groupPrefix = "group:"

func permissionsField() field {
	return from(spec.Field{
		Name: "permissions", Type: spec.Parts, Key: []string{"principal"},
		Doc: "The permissions set on this object itself, not those it inherits.",
		Fields: []spec.Field{
			{Name: "principal", Flags: spec.Required, Normalize: kit.Typed(normalizePrincipal), Equal: samePrincipal,
				Doc: `A user as DOMAIN\name, or a group as group:DOMAIN\name.`},
			{Name: "role", Type: spec.Reference, To: []string{kindRole}, Flags: spec.NeededToCreate, Facts: []string{"privileges"}, Doc: "The role it has here."},
			{Name: "propagate", Type: spec.Bool, Default: true, Doc: "Whether what is below inherits it."},
			managedByField(),
		},
	}, readPermissions, "permission")
}

// normalizePrincipal writes the domain in capitals, as vCenter reports it.
func normalizePrincipal(principal string) (string, error) {
	name, isGroup := strings.CutPrefix(principal, groupPrefix)
	if domain, account, ok := strings.Cut(name, `\`); ok {
		name = strings.ToUpper(domain) + `\` + account
	} else if account, domain, ok := strings.Cut(name, "@"); ok {
		return "", fmt.Errorf(`write %s as vCenter reports it, such as %s\%s`, name, strings.ToUpper(domain), account)
	}
	if isGroup {
		name = groupPrefix + name
	}
	return name, nil
}

// samePrincipal ignores case, as vCenter does: granting to one spelling and revoking from another would leave nothing.
func samePrincipal(live, want any) bool { return strings.EqualFold(fmt.Sprint(live), fmt.Sprint(want)) }

func readPermissions(r *record) any {
	var parts []any
	for _, permission := range api.Prop[types.ArrayOfPermission](r.entity, "permission").Permission {
		if permission.Entity != nil && permission.Entity.Value != r.Ref.Value {
			continue
		}
		principal := permission.Principal
		if permission.Group {
			principal = groupPrefix + principal
		}
		part := spec.Values{
			"principal": principal, "role": spec.Ref{Kind: kindRole, ID: formatID(permission.RoleId)}, "propagate": permission.Propagate,
		}
		parts = append(parts, withManager(part, permissionManager(permission)))
	}
	return parts
}

func checkPermissions(r *review) {
	for _, permission := range r.Want.Records("permissions") {
		if role := permission.Ref("role"); r.sets("permissions") && (role.ID == viewRole || role.ID == anonymousRole) {
			r.report("permissions", "vCenter lets nobody be granted %s: use ReadOnly", r.named(role))
		}
	}
}

// warnOfWiderPermissions tells of a permission that stays beside a declared one which may have been meant to narrow it.
// Who is in a group cannot be seen, so any group may hold a declared principal, and a declared group any user.
func warnOfWiderPermissions(r *review) {
	isGroup := func(permission spec.Values) bool { return strings.HasPrefix(permission.Text("principal"), groupPrefix) }
	privileges := func(permission spec.Values) []string { return r.Read(permission.Ref("role")).Texts("privileges") }
	for _, other := range r.undeclared("permissions") {
		if other[spec.ManagedByField] != nil || other.Ref("role").ID == noAccessRole {
			continue
		}
		theirs := privileges(other)
		for _, own := range r.Stated.Records("permissions") {
			ours := privileges(own)
			covers := own["role"] != nil && !slices.ContainsFunc(ours, func(privilege string) bool { return !slices.Contains(theirs, privilege) })
			if covers && (isGroup(other) || isGroup(own) && len(theirs) > len(ours)) {
				r.report("permissions", "%s keeps %s here, which gives all that is declared for %s, and may reach further. Declare it, or list it under absent",
					other.Text("principal"), r.named(other.Ref("role")), own.Text("principal"))
				break
			}
		}
	}
}

// setPermissions grants before it revokes, so that nobody is locked out in between.
func (op *operation) setPermissions(ctx context.Context, changes []backends.PartChange) error {
	manager := *op.Content.AuthorizationManager
	grant := &types.SetEntityPermissions{This: manager, Entity: op.self}
	var revocations []*types.RemoveEntityPermission
	for _, change := range changes {
		before, after := records(change.Before, change.After)
		if manager := before.Text(spec.ManagedByField); manager != "" {
			return fmt.Errorf("the permission of %s is managed by %s, so it was not changed", before.Text("principal"), manager)
		}
		if after == nil {
			name, isGroup := strings.CutPrefix(before.Text("principal"), groupPrefix)
			revocations = append(revocations, &types.RemoveEntityPermission{This: manager, Entity: op.self, User: name, IsGroup: isGroup})
			continue
		}
		role, err := parseID(after.Ref("role").ID)
		if err != nil {
			return err
		}
		name, isGroup := strings.CutPrefix(after.Text("principal"), groupPrefix)
		grant.Permission = append(grant.Permission, types.Permission{Principal: name, Group: isGroup, RoleId: role, Propagate: after.Bool("propagate")})
	}
	if len(grant.Permission) > 0 {
		if _, err := send(ctx, op, methods.SetEntityPermissions, grant); err != nil {
			return err
		}
	}
	for _, revoke := range revocations {
		if _, err := send(ctx, op, methods.RemoveEntityPermission, revoke); err != nil {
			return err
		}
	}
	return nil
}

func formatID(id int32) string { return strconv.Itoa(int(id)) }

func parseID(id string) (int32, error) {
	number, err := strconv.ParseInt(id, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not a numeric ID", id)
	}
	return int32(number), nil
}
