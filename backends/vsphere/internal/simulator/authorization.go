package simulator

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) handleAuthorization() {
	returning(v, (*call).addRole)
	handle(v, (*call).updateRole)
	handle(v, (*call).removeRole)
	handle(v, (*call).setPermissions)
	handle(v, (*call).removePermission)
	returning(v, (*call).entityPermissions)
	returning(v, func(c *call, _ *mo.AuthorizationManager, _ *types.RetrieveAllPermissions) ([]types.Permission, error) {
		return c.allPermissions(), nil
	})
	returning(v, func(c *call, _ *mo.AuthorizationManager, request *types.RetrieveRolePermissions) ([]types.Permission, error) {
		return slices.DeleteFunc(c.allPermissions(), func(p types.Permission) bool { return p.RoleId != request.RoleId }), nil
	})
}

// newRole checks a role's name and privileges, and adds the three that every role has.
func newRole(manager *mo.AuthorizationManager, id int32, name string, privileges []string) (types.AuthorizationRole, error) {
	roles := object.AuthorizationRoleList(manager.RoleList)
	role := types.AuthorizationRole{RoleId: id, Name: name, Info: &types.Description{Label: name, Summary: name}}
	if name == "" {
		return role, refuse(&types.InvalidName{}, "A role needs a name.")
	}
	if other := roles.ByName(name); other != nil && other.RoleId != id {
		return role, refuse(&types.AlreadyExists{Name: name}, "The specified key, name, or identifier '%s' already exists.", name)
	}
	for _, privilege := range privileges {
		if !slices.Contains(roles.ByName("Admin").Privilege, privilege) {
			return role, invalidArgument("privIds: " + privilege)
		}
	}
	role.Privilege = slices.Concat(privileges, roles.ByName("ReadOnly").Privilege)
	slices.Sort(role.Privilege)
	role.Privilege = slices.Compact(role.Privilege)
	return role, nil
}

func (c *call) addRole(manager *mo.AuthorizationManager, request *types.AddAuthorizationRole) (int32, error) {
	role, err := newRole(manager, int32(c.next()), request.Name, request.PrivIds)
	if err == nil {
		manager.RoleList = append(manager.RoleList, role)
	}
	return role.RoleId, err
}

// customRole returns the index of a role that may be changed.
func customRole(manager *mo.AuthorizationManager, id int32) (int, error) {
	index := slices.IndexFunc(manager.RoleList, func(role types.AuthorizationRole) bool { return role.RoleId == id })
	if index < 0 {
		return 0, notFound("the role")
	}
	if manager.RoleList[index].System {
		return 0, invalidArgument("roleId: a system role cannot change")
	}
	return index, nil
}

// updateRole keeps the privileges if it is sent none: on the wire, an empty list is an absent one.
func (c *call) updateRole(manager *mo.AuthorizationManager, request *types.UpdateAuthorizationRole) error {
	index, err := customRole(manager, request.RoleId)
	if err != nil {
		return err
	}
	if len(request.PrivIds) == 0 {
		request.PrivIds = manager.RoleList[index].Privilege
	}
	role, err := newRole(manager, request.RoleId, request.NewName, request.PrivIds)
	if err == nil {
		manager.RoleList[index] = role
	}
	return err
}

// removeRole takes the role's permissions along, unless it is told to fail if there are any.
func (c *call) removeRole(manager *mo.AuthorizationManager, request *types.RemoveAuthorizationRole) error {
	index, err := customRole(manager, request.RoleId)
	if err != nil {
		return err
	}
	grantsRole := func(p types.Permission) bool { return p.RoleId == request.RoleId }
	if request.FailIfUsed && slices.ContainsFunc(c.allPermissions(), grantsRole) {
		return refuse(&types.RemoveFailed{}, "The role %s is in use.", manager.RoleList[index].Name)
	}
	for _, entity := range c.registry.All("") {
		entity.Entity().Permission = slices.DeleteFunc(entity.Entity().Permission, grantsRole)
	}
	manager.RoleList = slices.Delete(manager.RoleList, index, index+1)
	return nil
}

func (v *vcenter) allPermissions() []types.Permission {
	var permissions []types.Permission
	for _, entity := range v.registry.All("") {
		permissions = append(permissions, entity.Entity().Permission...)
	}
	slices.SortStableFunc(permissions, func(a, b types.Permission) int { return compareReferences(*a.Entity, *b.Entity) })
	return permissions
}

func (c *call) entityPermissions(_ *mo.AuthorizationManager, request *types.RetrieveEntityPermissions) ([]types.Permission, error) {
	entity, err := need[mo.ManagedEntity](c.vcenter, request.Entity)
	if err != nil {
		return nil, err
	}
	permissions := slices.Clone(entity.Permission)
	for _, ancestor := range all[mo.ManagedEntity](c.vcenter, c.ancestors(entity.Self)[1:]) {
		for _, permission := range ancestor.Permission {
			if request.Inherited && permission.Propagate {
				permissions = append(permissions, permission)
			}
		}
	}
	return permissions, nil
}

func grantedTo(principal string, group bool) func(types.Permission) bool {
	return func(p types.Permission) bool { return p.Group == group && strings.EqualFold(p.Principal, principal) }
}

// setPermissions replaces each principal's permission in turn, and leaves those of the others.
func (c *call) setPermissions(manager *mo.AuthorizationManager, request *types.SetEntityPermissions) error {
	entity, err := need[mo.ManagedEntity](c.vcenter, request.Entity)
	if err != nil {
		return err
	}
	for _, permission := range request.Permission {
		known := func(name string) bool { return strings.EqualFold(name, permission.Principal) }
		switch role := object.AuthorizationRoleList(manager.RoleList).ById(permission.RoleId); {
		case role == nil:
			return notFound("the role")
		case role.Name == "View" || role.Name == "Anonymous":
			return invalidArgument("permission.roleId")
		case permission.Principal == "" || len(c.options.Principals) > 0 && !slices.ContainsFunc(c.options.Principals, known):
			return refuse(&types.UserNotFound{Principal: permission.Principal}, "The user or group named '%s' does not exist.", permission.Principal)
		}
		permission.Entity = &entity.Self
		entity.Permission = append(slices.DeleteFunc(entity.Permission, grantedTo(permission.Principal, permission.Group)), permission)
	}
	return nil
}

func (c *call) removePermission(_ *mo.AuthorizationManager, request *types.RemoveEntityPermission) error {
	entity, err := need[mo.ManagedEntity](c.vcenter, request.Entity)
	if err != nil {
		return err
	}
	index := slices.IndexFunc(entity.Permission, grantedTo(request.User, request.IsGroup))
	if index < 0 {
		return notFound("the permission of " + request.User)
	}
	entity.Permission = slices.Delete(entity.Permission, index, index+1)
	return nil
}
