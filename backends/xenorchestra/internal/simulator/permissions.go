package simulator

import "slices"

var rolePermissions = map[string][]string{"viewer": {"view"}, "operator": {"view", "operate"}, "admin": {"view", "operate", "administrate"}}

func (w *world) currentPermissions(r request) (any, error) { return w.permissionsOf(r.user), nil }

func (w *world) permissionsOf(account *user) map[string]map[string]int {
	byObject := map[string]map[string]int{}
	for _, granted := range all[*acl](w.stored) {
		if granted.Subject != account.ID && !slices.Contains(account.Groups, granted.Subject) {
			continue
		}
		if byObject[granted.Object] == nil {
			byObject[granted.Object] = map[string]int{}
		}
		for _, permission := range rolePermissions[granted.Action] {
			byObject[granted.Object][permission] = 1
		}
	}
	return byObject
}

// permits is narrower than a real server: only the admin role on a VM itself counts, for that VM and its devices.
func (w *world) permits(method string, r request) bool {
	switch {
	case method == "vm.set" && r.has("resourceSet"), method == "vif.set" && (r.has("mac") || r.has("lockingMode")):
		return false
	case method == "vif.set" && r.has("network") && w.checkSet(r.text("resourceSet"), r.user, r.text("network")) != nil:
		return false
	}
	id := valueOr(r.args, "vm", r.text("id"))
	if disk := find[*vdi](w.live, id); disk != nil && len(disk.VBDs) > 0 {
		id = disk.VBDs[0]
	}
	switch device := w.live[id].(type) {
	case *vbd:
		id = device.VM
	case *vif:
		id = device.VM
	}
	return find[*vm](w.live, id) != nil && w.permissionsOf(r.user)[id]["administrate"] == 1
}
