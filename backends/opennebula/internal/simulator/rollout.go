package simulator

import "maps"

// rollout is how far a change to a security group or network has got on its VMs.
type rollout struct {
	updating, failed idSet
	// moving hides the VMs that are being updated from the next read, as when oned is between two of its lists.
	moving bool
}

// rollOut passes a change on to VMs after the call has been answered. It gives up on one that is booting.
func (inv *inventory) rollOut(r *rollout, vms idSet, action string) {
	if r.updating == nil {
		r.updating, r.failed = idSet{}, idSet{}
	}
	r.moving = inv.Lag > 0
	for _, id := range vms.sorted() {
		v := inv.vms.items[id]
		booting := v.in(vmBootFailed, vmState{vmActive, lcmBootPoweroff}, vmState{vmActive, lcmHotplugNIC})
		r.failed.put(id, booting)
		r.updating.put(id, !booting)
		inv.later(func(failed bool) {
			delete(r.updating, id)
			if failed && v.state == vmRunning {
				r.failed[id] = true
				v.recordError(action + ": " + driverFailure)
			} else if !booting && v.state != vmDone {
				inv.applySecgroups(v)
			}
		})
	}
}

func (r *rollout) render(d *document, vms idSet) {
	among := func(keep func(id int) bool) idSet {
		ids := maps.Clone(vms)
		maps.DeleteFunc(ids, func(id int, _ bool) bool { return !keep(id) })
		return ids
	}
	d.fields("UPDATED_VMS", among(func(id int) bool { return !r.updating[id] && !r.failed[id] }), "OUTDATED_VMS", idSet{},
		"UPDATING_VMS", among(func(id int) bool { return r.updating[id] && !r.moving }), "ERROR_VMS", among(func(id int) bool { return r.failed[id] }))
	r.moving = false
}
