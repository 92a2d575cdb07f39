package simulator

import (
	"maps"
	"slices"
)

// What the short VM listing keeps of each section; nil keeps all of it.
var (
	listedSections = map[string][]string{
		"DISK":     {"DISK_ID", "DATASTORE", "DATASTORE_ID", "IMAGE", "IMAGE_ID", "SIZE", "TYPE", "CLONE", "CLONE_TARGET", "LN_TARGET", "DISK_SNAPSHOT_TOTAL_SIZE"},
		"NIC":      {"IP", "IP6", "IP6_ULA", "IP6_GLOBAL", "MAC", "NETWORK", "NETWORK_ID", "NIC_ID", "SECURITY_GROUPS"},
		"GRAPHICS": nil,
	}
	listedAttributes = []string{"LABELS", "ERROR", "SCHED_MESSAGE", "SCHED_RANK", "SCHED_DS_RANK", "SCHED_REQUIREMENTS", "SCHED_DS_REQUIREMENTS"}
)

func renderVM(d *document, v *vm) {
	if d.listing && !d.extended {
		renderShortVM(d, v)
		return
	}
	d.ownership(&v.object)
	renderStatus(d, v)
	d.fields("PREV_STATE", v.state.state, "PREV_LCM_STATE", v.state.lcm)
	hardware, actions := maps.Clone(v.hardware), idSet{}
	for _, id := range slices.Sorted(maps.Keys(v.actions)) {
		if actions[id] = true; !d.listing {
			hardware.add("SCHED_ACTION", v.actions[id])
		}
	}
	d.fields("SCHED_ACTIONS", actions)
	d.template("TEMPLATE", hardware)
	d.template("USER_TEMPLATE", v.tpl)
	renderHistory(d, v)
	d.element("BACKUPS", func() {
		d.element("BACKUP_CONFIG", func() { d.vectorFields(v.backup) })
		d.empty("BACKUP_IDS")
	})
}

func renderShortVM(d *document, v *vm) {
	d.identity(&v.object)
	renderStatus(d, v)
	if v.lock != nil {
		d.record("LOCK", "LOCKED", int(v.lock.level))
	}
	hardware, attributes := template{}, vector{}
	for _, key := range []string{"CPU", "MEMORY", "VCPU"} {
		hardware.set(key, v.hardware.get(key))
	}
	for key, kept := range listedSections {
		for _, fields := range v.hardware.vectors(key) {
			short := vector{}
			short.inherit(fields.get, kept...)
			hardware.add(key, choose(kept == nil, fields, short))
		}
	}
	d.template("TEMPLATE", hardware)
	attributes.inherit(v.tpl.get, listedAttributes...)
	d.element("USER_TEMPLATE", func() { d.vectorFields(attributes) })
	renderHistory(d, v)
}

func renderStatus(d *document, v *vm) {
	d.fields("LAST_POLL", 0, "STATE", v.state.state, "LCM_STATE", v.state.lcm, "RESCHED", 0,
		"STIME", v.created, "ETIME", v.ended, "DEPLOY_ID", v.deployID, "MONITORING", "")
}

func renderHistory(d *document, v *vm) {
	d.element("HISTORY_RECORDS", func() {
		for i, at := range v.history {
			if !d.listing || i == len(v.history)-1 {
				d.record("HISTORY", "OID", v.id, "SEQ", i, "HOSTNAME", at.host.name, "HID", at.host.id, "CID", at.cluster,
					"VM_MAD", at.host.vmDriver, "TM_MAD", at.datastore.tmDriver, "DS_ID", at.datastore.id, "RSTIME", v.guest.started)
			}
		}
	})
}
