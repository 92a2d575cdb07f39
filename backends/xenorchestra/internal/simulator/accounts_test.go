package simulator_test

import (
	"testing"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

var ann = params{"email": "ann", "password": "first"}

func TestUsers(t *testing.T) {
	f := start(t, simulator.Timing{})
	id := f.id("user.create", ann)
	f.has(id, params{"permission": "none", "password": nil})
	f.fails(-32000, "user.create", ann)
	f.fails(16, "user.set", params{"id": id, "email": simulator.AdminEmail})
	f.fails(10, "user.set", params{"id": f.AdminID, "permission": "admin"})
	f.fails(10, "user.delete", params{"id": f.AdminID})
	f.ok("user.set", params{"id": id, "password": "second"})
	c := dial(t, f.Server)
	c.fails(3, "session.signIn", ann)
	c.ok("session.signIn", with(ann, params{"password": "second"}))
	c.fails(2, "user.getAll", nil)
	c.fails(2, "vm.create", f.vmParams(nil))

	f.patch(id, params{"authProviders": params{"ldap": params{"id": "1"}}})
	f.fails(5, "user.set", params{"id": id, "password": "third"})
	f.ok("user.delete", params{"id": id})
	f.fails(1, "user.delete", params{"id": id})
	c.loses("xo.getAllObjects", nil)
}

func TestGroupsAndACLs(t *testing.T) {
	f := start(t, simulator.Timing{Cache: simulator.Manual})
	userID, id := f.id("user.create", ann), f.id("group.create", params{"name": "ops"})
	f.fails(16, "group.create", params{"name": "ops"})
	f.fails(16, "group.set", params{"id": f.id("group.create", params{"name": "dev"}), "name": "ops"})
	f.fails(1, "group.addUser", params{"id": id, "userId": "nobody"})
	f.ok("group.setUsers", params{"id": id, "userIds": list{f.AdminID}})
	f.ok("group.addUser", params{"id": id, "userId": userID})
	f.ok("group.removeUser", params{"id": id, "userId": f.AdminID})
	f.has(userID, params{"groups": list{id}})
	f.has(f.AdminID, params{"groups": list{}})

	rule := params{"subject": userID, "object": "unchecked", "action": "unchecked"}
	f.ok("acl.add", rule)
	f.ok("acl.add", rule)
	f.ok("acl.add", with(rule, params{"action": "viewer"}))
	f.ok("acl.remove", with(rule, params{"action": "viewer"}))
	f.ok("user.delete", params{"id": userID})
	f.has(id, params{"users": list{userID}})
	equal(t, len(f.ok("acl.get", nil).(list)), 1)
	f.SyncCache()
	f.has(id, params{"users": list{}})
	equal(t, f.ok("acl.get", nil), list{})

	f.patch(id, params{"provider": "ldap"})
	f.fails(5, "group.addUser", params{"id": id, "userId": f.AdminID})
	f.fails(5, "group.set", params{"id": id, "name": "other"})
	f.ok("group.delete", params{"id": id})
	f.gone(id)
}

func TestCloudConfigs(t *testing.T) {
	f := start(t, simulator.Timing{})
	config := params{"name": "base", "template": "a"}
	id := f.id("cloudConfig.create", config)
	networkID, err := f.Create("cloudConfig.createNetworkConfig", config)
	if err != nil {
		t.Fatal(err)
	}
	f.ok("cloudConfig.update", params{"id": id, "template": "b"})
	equal(t, f.ok("cloudConfig.getAll", nil), list{params{"id": id, "name": "base", "template": "b"}})
	equal(t, f.ok("cloudConfig.getAllNetworkConfigs", nil), list{with(config, params{"id": networkID, "type": "network"})})
	f.ok("cloudConfig.delete", params{"id": id})
	f.ok("cloudConfig.delete", params{"id": id})
	f.fails(1, "cloudConfig.update", params{"id": id, "name": "x"})
}

func TestResourceSets(t *testing.T) {
	f := start(t, simulator.Timing{})
	userID := f.id("user.create", ann)
	set := f.id("resourceSet.create", params{
		"name": "dev", "subjects": list{userID}, "objects": list{f.Lab.Template}, "tags": list{"dev"}, "limits": params{"vms": 1},
	})
	subjects := func(vmID string) (found []any) {
		for _, rule := range f.ok("acl.get", nil).(list) {
			if at(rule, "object") == vmID {
				found = append(found, at(rule, "subject"))
			}
		}
		return found
	}
	inSet := params{"resourceSet": set, "tags": list{"own"}}
	f.fails(2, "vm.create", f.vmParams(inSet)) // the network is not in the set
	f.ok("resourceSet.addObject", params{"id": set, "object": f.Lab.Network})
	f.ok("resourceSet.addObject", params{"id": set, "object": f.Lab.Network})
	f.has(set, params{"objects": list{f.Lab.Template, f.Lab.Network, f.Lab.Network}})

	first := f.newVM(inSet)
	f.has(first, params{"resourceSet": set, "tags": list{"own", "dev"}})
	equal(t, subjects(first), list{f.AdminID})
	f.fails(2, "disk.create", params{"vm": first, "name": "d", "size": gib, "sr": f.Lab.SharedSR})
	f.fails(2, "vm.createInterface", params{"vm": first, "network": f.Lab.TrunkNetwork})

	member := dial(t, f.Server)
	member.ok("session.signIn", ann)
	member.fails(24, "vm.create", f.vmParams(inSet))
	second := f.newVM(nil)
	f.ok("vm.set", params{"id": second, "resourceSet": set}) // an admin passes the quota
	equal(t, subjects(second), list{userID})
	f.has(set, params{"limits.vms": params{"total": 1, "usage": 2}, "limits.memory": params{"usage": 2 * gib}})

	f.ok("resourceSet.set", params{"id": set, "subjects": list{}, "limits": params{"cpus": 8}})
	equal(t, subjects(second), nil)
	f.has(set, params{"limits.vms": params{"usage": 2}, "limits.cpus": params{"total": 8, "usage": 2}})
	f.ok("acl.add", params{"subject": "other", "object": second, "action": "viewer"})
	f.ok("vm.set", params{"id": second, "resourceSet": nil})
	equal(t, subjects(second), nil)
	f.has(set, params{"limits.vms.usage": 1})

	f.ok("resourceSet.delete", params{"id": set})
	f.has(first, params{"resourceSet": nil})
	equal(t, subjects(first), nil)
}
