package simulator

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// router keeps its NICs among its attributes. It holds the lease of each floating address.
type router struct {
	object
	vms idSet
}

func (inv *inventory) installRouters() {
	p := install(inv, &pool[*router]{
		kind: kind{api: "vrouter", tag: "VROUTER", noun: "virtual router", aclName: "VROUTER", unique: never, owned: true, lockable: true, filtered: true},
		render: func(d *document, r *router) {
			d.ownership(&r.object)
			d.fields("VMS", r.vms)
			d.template("TEMPLATE", r.tpl)
		},
		destroy: inv.deleteRouter,
	})
	inv.routers = p
	p.method("update", "t?m", manage, inv.updateRouter)
	p.allocator("t", inv.allocateRouter)
	p.method("instantiate", "iinbt", manage, inv.instantiateRouter)
	p.method("attachnic", "t", manage, inv.attachToRouter)
	p.method("detachnic", "i", manage, inv.detachFromRouter)
	p.method("chown", "ii", manage, func(c *call, r *router) error {
		err := p.chown(c, r)
		for _, id := range r.vms.sorted() {
			if err == nil {
				err = inv.vms.chown(c, inv.vms.items[id])
			}
		}
		return err
	})
	p.method("chmod", "iiiiiiiii", manage, inv.chmodRouter)
}

// updateRouter loses the empty vectors that would remove a key, since oned writes the text out again without its NICs.
func (inv *inventory) updateRouter(c *call, r *router) error {
	changes, err := inv.parse(c.text(1))
	if err != nil {
		return err
	}
	changes.pruned().drop("NIC")
	r.tpl = choose(c.number(2) == modeMerge, r.tpl, template{"NIC": r.tpl["NIC"]}).merged(changes)
	return nil
}

// chmodRouter has a fault of 7.4, which takes the IDs of the router's VMs for those of routers.
func (inv *inventory) chmodRouter(c *call, r *router) error {
	err := inv.routers.chmod(c, r)
	for _, id := range r.vms.sorted() {
		if inv.Version610 {
			err = cmp.Or(err, inv.vms.chmod(c, inv.vms.items[id]))
		} else if other, missing := inv.routers.open(c, id, manage); missing != nil {
			err = missing
		} else {
			err = cmp.Or(err, inv.routers.chmod(c, other))
		}
	}
	return err
}

func (inv *inventory) allocateRouter(c *call) (any, error) {
	o, err := inv.routers.admitTemplate(c)
	if err != nil {
		return nil, err
	}
	r := &router{o, idSet{}}
	r.id = inv.routers.nextID
	for i, nic := range r.tpl.vectors("NIC") {
		nic["NIC_ID"] = strconv.Itoa(i)
		if err := inv.connectRouter(c, r, nic); err != nil {
			inv.releaseFloating(r, r.tpl.vectors("NIC")[:i]...)
			inv.routers.abandon()
			return nil, err
		}
	}
	return inv.routers.add(r), nil
}

func (inv *inventory) connectRouter(c *call, r *router, nic vector) error {
	n, err := resolve(inv.networks, nic, "NETWORK", r.uid)
	if err != nil {
		return err
	}
	if err := inv.networks.authorize(c.user, &n.object, use); err != nil {
		return err
	}
	nic["NETWORK"], nic["NETWORK_ID"] = n.name, strconv.Itoa(n.id)
	if !isYes(nic["FLOATING_IP"]) {
		return nil
	}
	addresses, err := inv.lease(n, nic, lease{"VROUTER", r.id})
	if err != nil {
		return err
	}
	nic["AR_ID"] = strconv.Itoa(addresses.id)
	for _, key := range []string{"MAC", "IP", "IP6_LINK", "IP6_ULA", "IP6_GLOBAL"} {
		if address := nic[key]; address != "" {
			nic["VROUTER_"+key] = address
			delete(nic, key)
		}
	}
	return nil
}

func (inv *inventory) releaseFloating(r *router, nics ...vector) {
	for _, nic := range nics {
		if n := inv.networkOf(nic); n != nil && nic["VROUTER_MAC"] != "" {
			n.endLease(vector{"MAC": nic["VROUTER_MAC"]}, lease{"VROUTER", r.id})
		}
	}
}

func (inv *inventory) routersOn(n *network) idSet {
	ids := idSet{}
	for _, r := range inv.routers.items {
		ids.put(r.id, r.tpl.find("NIC", "NETWORK_ID", n.id) != nil)
	}
	return ids
}

// deleteRouter takes its VMs along, whatever their locks and owners.
func (inv *inventory) deleteRouter(_ *call, r *router) error {
	for _, id := range r.vms.sorted() {
		inv.enter(inv.vms.items[id], vmDone)
	}
	inv.releaseFloating(r, r.tpl.vectors("NIC")...)
	inv.routers.remove(r)
	return nil
}

func (inv *inventory) instantiateRouter(c *call, r *router) error {
	id := c.number(2)
	if id == -1 && r.tpl.get("TEMPLATE_ID") == "" {
		return refuse("The virtual router has no template.")
	}
	t, err := inv.templates.open(c, choose(id == -1, number(r.tpl.get("TEMPLATE_ID")), id), use)
	if err != nil {
		return err
	}
	if !isYes(t.tpl.get("VROUTER")) {
		return refuse("The template is not a virtual router's.")
	}
	own := template{"NIC": r.tpl["NIC"]}.clone().pruned()
	own.setAll(vector{"VROUTER_ID": strconv.Itoa(r.id), "VROUTER_KEEPALIVED_ID": cmp.Or(r.tpl.get("KEEPALIVED_ID"), strconv.Itoa(r.id%255+1))})
	if password := r.tpl.get("KEEPALIVED_PASSWORD"); password != "" {
		own.set("VROUTER_KEEPALIVED_PASSWORD", password)
	}
	var made []*vm
	for i := range c.number(1) {
		id, err := inv.makeVM(c, t, strings.ReplaceAll(cmp.Or(c.text(3), "vr-"+r.name+"-%i"), "%i", strconv.Itoa(i)), true, c.text(5), own)
		if err != nil {
			for _, v := range made {
				inv.enter(v, vmDone)
			}
			return err
		}
		made = append(made, inv.vms.items[id.(int)])
	}
	for _, v := range made {
		r.vms[v.id] = true
		inv.enter(v, choose(c.flag(4), vmHold, vmPending))
	}
	r.tpl.set("TEMPLATE_ID", strconv.Itoa(t.id))
	return nil
}

// attachToRouter stops at the first VM that refuses, and takes nothing back. So does detachFromRouter.
func (inv *inventory) attachToRouter(c *call, r *router) error {
	nic, err := inv.parseVector(c.text(1), "NIC")
	if err != nil {
		return err
	}
	nic["NIC_ID"] = nextDeviceID(r.tpl.vectors("NIC"), "NIC_ID")
	if err := inv.connectRouter(c, r, nic); err != nil {
		return choose(isForbidden(err), err, refuse("%s", err))
	}
	r.tpl.add("NIC", nic)
	var d document
	d.template("TEMPLATE", template{"NIC": {{fields: maps.Clone(nic)}}})
	for _, id := range r.vms.sorted() {
		v, err := inv.vms.open(c, id, manage)
		if err == nil {
			err = inv.attachNIC(c, v, d.String())
		}
		if err != nil {
			return refuse("%s", err)
		}
	}
	return nil
}

func (inv *inventory) detachFromRouter(c *call, r *router) error {
	nic := r.tpl.find("NIC", "NIC_ID", c.number(1))
	if nic == nil {
		return refuse("The virtual router has no NIC %d.", c.number(1))
	}
	inv.releaseFloating(r, nic)
	r.tpl["NIC"] = slices.DeleteFunc(r.tpl["NIC"], func(other value) bool { return other.fields["NIC_ID"] == nic["NIC_ID"] })
	r.tpl.pruned()
	for _, id := range r.vms.sorted() {
		v, err := inv.vms.open(c, id, manage)
		if err == nil {
			err = inv.detachNIC(c, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unlessRouted refuses a change that a router's VM gets only through its router.
func unlessRouted(change func(*call, *vm) error) func(*call, *vm) error {
	return func(c *call, v *vm) error {
		if v.hardware.get("VROUTER_ID") != "" {
			return refuse("VM %d belongs to a virtual router.", v.id)
		}
		return change(c, v)
	}
}
