package xenorchestra

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// This file has what differs for an account that is no administrator. The server shows it every object of the pools,
// and only its own resource sets. It lets it change the VMs on which it has the admin role, and no other kind.

const needsAdmin = "only an administrator of Xen Orchestra can %s, and this account is none"

// unlistedKinds are those that the server lists only to an administrator.
var unlistedKinds = []string{kindUser, kindGroup, kindACL}

var selfServiceFact = fact("selfService", spec.Bool, "Whether invctl is signed in with an account that is no administrator.")

func (c *conn) isSelfService() bool { return c.self.Permission != permissionAdmin }

// checkMayList fails for a kind that the files need. One that is read only in case it has objects counts as empty.
func (c *conn) checkMayList(selection backends.Selection) error {
	if c.isSelfService() && !selection.Optional && slices.Contains(unlistedKinds, selection.Kind) {
		return fmt.Errorf(needsAdmin+": leave out that kind, what refers to it and lock: platform, or use another account", "list the kind "+selection.Kind)
	}
	return nil
}

// restrict marks what the account may not do with an object. For a VM, withhold does that.
func (k *kind) restrict(object *backends.Object) {
	if k.Field(selfServiceFact.Name) != nil {
		object.Values[selfServiceFact.Name] = true
	}
	if k.Name != kindVM && !k.ReferenceOnly {
		object.NoRights, object.Undeletable = true, fmt.Sprintf(needsAdmin, "delete it")
	}
}

// checkMayWrite is for the kinds that restrict marks. Only an object in a pool can tell before it exists.
func checkMayWrite(p spec.Proposal) (found findings) {
	if p.Live.Bool(selfServiceFact.Name) || p.Read(p.Want.Ref("pool")).Bool(selfServiceFact.Name) {
		found.add("", needsAdmin, "make or change it")
	}
	return found
}

// rights are an account's permissions, such as "administrate", by the ID of the object that an ACL is on.
type rights map[string]map[string]int

// mayAdminister goes by the server's rule: a role on a VM's host or pool counts too.
func (v *view) mayAdminister(vm *record) bool {
	if !v.conn.isSelfService() {
		return true
	}
	if v.rights == nil {
		const method = "acl.getCurrentPermissions"
		v.misses++
		v.wantedLists[method] = func(ctx context.Context) error {
			v.rights = rights{}
			return v.conn.api.Read(ctx, method, nil, &v.rights)
		}
	}
	return slices.ContainsFunc([]string{vm.ID, vm.Container, vm.Pool}, func(id string) bool { return v.rights[id]["administrate"] != 0 })
}

// withhold keeps the account from a VM that it may not change. Another's is no candidate, whatever its name and marker.
// One that it has made itself stays its document's, or that would make a second.
func (v *view) withhold(vm *record, object *backends.Object) {
	if vm.Creation != nil && vm.Creation.User == v.conn.self.ID && !object.Copied {
		object.ManagedBy = "the administrators, as this account has lost its admin role on it"
	} else {
		object.External = true
	}
}

// inferServers stands in for the list of servers. Every pool that this run has seen must stay, and each of the
// account's resource sets must show one of its objects: not all, since a set keeps the IDs of deleted ones.
func (v *view) inferServers(ctx context.Context) error {
	sets, err := list[resourceSet](ctx, v.conn, "resourceSet.getAll")
	if err != nil {
		return err
	}
	var ids []string
	for _, set := range sets {
		ids = append(ids, set.Objects...)
	}
	found, err := v.query(ctx, "|("+anyOf("id", sortedSet(ids))+" "+anyOf("type", []string{typePool})+")")
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(sets)) {
		name, objects := sets[id].Name, sets[id].Objects
		if len(objects) > 0 && len(selected(found, objects)) == 0 && !slices.Contains(v.conn.ignoreServers, name) {
			return fmt.Errorf("%w: Xen Orchestra shows none of the objects of the resource set %q, so its pool may be disconnected; ask an administrator or, "+
				"if nothing that you manage is there, list the set in the site's ignoreServers or in INVCTL_XOA_IGNORE_SERVERS", errIncomplete, name)
		}
	}
	for _, pool := range found {
		if pool.Type == typePool {
			v.conn.seenPools.Store(pool.ID, server{Label: pool.Name, PoolID: pool.ID})
		}
	}
	v.servers = []server{}
	for _, seen := range v.conn.seenPools.Range {
		v.servers = append(v.servers, seen.(server))
	}
	return nil
}
