package vsphere

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
)

// rolesPath lists the roles that the account has on an entity, whether granted there or inherited.
const rolesPath = "effectiveRole"

// The starts of privileges that several kinds share.
const (
	changesVMs = "VirtualMachine.Config."
	setsMarker = "Global.SetCustomField"
)

// grants reports whether the account has, on the entity, a privilege that starts with one of the prefixes.
// known is false if vCenter names no role there, or one that is newer than the tree.
func (t *tree) grants(e entity, prefixes ...string) (granted, known bool) {
	ids := api.Prop[types.ArrayOfInt](e, rolesPath).Int
	for _, id := range ids {
		at := slices.IndexFunc(t.roles, func(role types.AuthorizationRole) bool { return role.RoleId == id })
		if at < 0 {
			return false, false
		}
		for _, prefix := range prefixes {
			if slices.ContainsFunc(t.roles[at].Privilege, func(privilege string) bool { return strings.HasPrefix(privilege, prefix) }) {
				return true, true
			}
		}
	}
	return false, len(ids) > 0
}

// lacksRights reports whether the account is known to have none of the privileges that change an object of the kind.
func (r *reading) lacksRights(k *kind, e entity) bool {
	if !r.changesVMs.Load() {
		if granted, _ := r.tree.grants(e, changesVMs); granted {
			r.changesVMs.Store(true)
		}
	}
	granted, known := r.tree.grants(e, k.privileges...)
	return known && !granted && k.privileges != nil
}

// excuseReader leaves rights out of it for an account that can change no VM anywhere, so that a reviewer's
// export and plan show what a writer's would.
func (r *reading) excuseReader() {
	if !r.changesVMs.Load() {
		for i := range r.objects {
			r.objects[i].NoRights = false
		}
	}
}
