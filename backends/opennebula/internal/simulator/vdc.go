package simulator

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	defaultVDC = 0
	localZone  = 0
	// allResources stands for every resource of a kind in a zone.
	allResources = -10
)

// The kinds of resource in a VDC, by their element names.
const (
	vdcClusters   = "CLUSTER"
	vdcHosts      = "HOST"
	vdcDatastores = "DATASTORE"
	vdcNetworks   = "VNET"
)

var vdcResourceKinds = []string{vdcClusters, vdcHosts, vdcDatastores, vdcNetworks}

type vdc struct {
	object
	groups    idSet
	resources map[resource]bool
}

type resource struct {
	kind     string
	zone, id int
}

func (inv *inventory) installVDCs() {
	p := install(inv, &pool[*vdc]{
		kind:   kind{api: "vdc", tag: "VDC", noun: "VDC", aclName: "VDC", takenBy: "Vdc"},
		render: renderVDC,
		destroy: func(_ *call, v *vdc) error {
			if v.id < firstFreeID {
				return inv.vdcs.notDeleted("System VDCs (ID < 100) cannot be deleted.")
			}
			for id := range v.groups {
				inv.holdGroup(v, id, false)
			}
			inv.vdcs.remove(v)
			return nil
		},
	})
	inv.vdcs = p
	p.allocator("t", func(c *call) (any, error) {
		o, err := p.admitTemplate(c)
		if err != nil {
			return nil, err
		}
		return p.add(&vdc{o, idSet{}, map[resource]bool{}}), nil
	})
	for verb, member := range map[string]bool{"add": true, "del": false} {
		p.method(verb+"group", "i", administer, func(c *call, v *vdc) error { return inv.assignGroup(v, c.number(1), member) })
		for _, kind := range vdcResourceKinds {
			p.method(verb+strings.ToLower(kind), "ii", administer, func(c *call, v *vdc) error {
				return inv.assignResource(v, resource{kind, c.number(1), c.number(2)}, member)
			})
		}
	}
	tpl := template{}
	tpl.set("DESCRIPTION", "Every new group is added to this VDC. Use it to store default access rules for your groups. "+
		"NOTE: You may need to remove a group from the default VDC before assigning it to other VDC.")
	p.add(&vdc{object{name: "default", tpl: tpl}, idSet{}, map[resource]bool{{vdcClusters, localZone, allResources}: true}})
	p.nextID = firstFreeID
}

func (inv *inventory) assignGroup(v *vdc, id int, member bool) error {
	if _, err := inv.groups.get(id); err != nil && member {
		return err
	}
	if v.groups[id] == member {
		return invalid("Group %d is %s assigned to the VDC %d", id, choose(member, "already", "not"), v.id)
	}
	inv.holdGroup(v, id, member)
	return nil
}

func (inv *inventory) holdGroup(v *vdc, id int, member bool) {
	v.groups.put(id, member)
	for _, kind := range vdcResourceKinds {
		for _, r := range v.sortedResources() {
			if r.kind == kind {
				inv.setRules(member, r.rules(id)...)
			}
		}
	}
}

func (inv *inventory) holdResource(v *vdc, r resource, member bool) {
	if v.resources[r] = true; !member {
		delete(v.resources, r)
	}
	for _, id := range v.groups.sorted() {
		inv.setRules(member, r.rules(id)...)
	}
}

func (v *vdc) sortedResources() []resource {
	return slices.SortedFunc(maps.Keys(v.resources), func(a, b resource) int { return cmp.Compare(a.id, b.id) })
}

func (inv *inventory) checkResource(r resource) (err error) {
	switch r.kind {
	case vdcClusters:
		_, err = inv.clusters.get(r.id)
	case vdcHosts:
		_, err = inv.hosts.get(r.id)
	case vdcDatastores:
		_, err = inv.datastores.get(r.id)
	case vdcNetworks:
		_, err = inv.networks.get(r.id)
	}
	return err
}

func (inv *inventory) assignResource(v *vdc, r resource, member bool) error {
	if member && r.zone != localZone && (inv.federation.mode == "" || r.zone != SlaveZone) {
		return &failure{codeMissing, r.zone, "Error getting zone."}
	}
	if err := inv.checkResource(r); err != nil && member && r.id != allResources && r.zone == localZone {
		return err
	}
	if member == v.resources[r] {
		return invalid("%s %d from Zone %d is %s assigned to the VDC",
			strings.TrimPrefix(r.kind, "V"), r.id, r.zone, choose(member, "already", "not"))
	}
	inv.holdResource(v, r, member)
	for other := range v.resources {
		if member && r.id == allResources && other.kind == r.kind && other != r {
			inv.holdResource(v, other, false)
		}
	}
	return nil
}

func (inv *inventory) dropFromVDCs(kind string, id int) {
	for _, v := range inv.vdcs.items {
		delete(v.resources, resource{kind, localZone, id})
	}
}

// grantedByVDC is use if one of a user's VDCs has the resource, or one of its clusters.
func (inv *inventory) grantedByVDC(u *user, kind string, id int, clusters idSet) right {
	wanted := []resource{{kind, localZone, id}, {kind, localZone, allResources}, {vdcClusters, localZone, allResources}}
	for id := range clusters {
		wanted = append(wanted, resource{vdcClusters, localZone, id})
	}
	for _, v := range inv.vdcs.items {
		if slices.ContainsFunc(u.groups.sorted(), func(id int) bool { return v.groups[id] }) &&
			slices.ContainsFunc(wanted, func(r resource) bool { return v.resources[r] }) {
			return use
		}
	}
	return noRight
}

func renderVDC(d *document, v *vdc) {
	d.fields("ID", v.id, "NAME", v.name, "GROUPS", v.groups)
	resources := v.sortedResources()
	for _, kind := range vdcResourceKinds {
		d.element(kind+"S", func() {
			for _, r := range resources {
				if r.kind == kind {
					d.record(kind, "ZONE_ID", r.zone, kind+"_ID", r.id)
				}
			}
		})
	}
	d.template("TEMPLATE", v.tpl)
}
