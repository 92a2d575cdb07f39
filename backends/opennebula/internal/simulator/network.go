package simulator

import (
	"cmp"
	"slices"
	"strconv"
)

const (
	networkReady    = 1
	networkCreating = 2
	networkDeleting = 3
	networkError    = 5
)

var networkStateNames = map[int]string{networkCreating: "LOCK_CREATE", networkDeleting: "LOCK_DELETE", networkError: "ERROR"}

// bridgeTypes holds the default BRIDGE_TYPE of each VN_MAD.
var bridgeTypes = map[string]string{
	"dummy": "linux", "802.1Q": "linux", "fw": "linux", "vxlan": "linux", "bridge": "linux", "elastic": "linux", "nodeport": "linux",
	"ovswitch": "openvswitch", "ovswitch_vxlan": "openvswitch",
}

type network struct {
	object
	link
	state    int
	parent   *network // of a reservation
	clusters idSet
	ranges   []*addressRange
	rollout  rollout
}

// link is the part of a network that follows from its template.
type link struct {
	driver, bridge, bridgeType, device string
	vlan, outerVLAN                    vlanID
}

type vlanID struct {
	id        string
	automatic bool
}

func (inv *inventory) installNetworks() {
	p := install(inv, &pool[*network]{
		kind: kind{
			api: "vn", tag: "VNET", noun: "virtual network", aclName: "NET", unique: perOwner, owned: true, lockable: true, filtered: true,
			restricted: []string{"VN_MAD", "PHYDEV", "BRIDGE", "CONF", "FILTER", "FILTER_IP_SPOOFING", "FILTER_MAC_SPOOFING", "EXTERNAL"},
			grant: func(u *user, o *object) right {
				n := inv.networks.items[o.id]
				return choose(n.parent == nil, inv.grantedByVDC(u, vdcNetworks, n.id, n.clusters), noRight)
			},
		},
		render: inv.renderNetwork, accept: inv.acceptNetwork, destroy: inv.deleteNetwork,
	})
	inv.networks = p
	p.allocator("ti", inv.allocateNetwork)
	p.deriver("reserve", "t", &p.nextID, inv.reserve)
	p.method("rm_ar", "i?b", administer, whenReady("rm_ar", inv.removeRange))
	for verb, change := range map[string]func(*network, vector) error{"add_ar": inv.addRange, "update_ar": (*network).updateRange} {
		p.method(verb, "t", manage, whenReady(verb, inv.withVector("AR", change)))
	}
	for verb, change := range map[string]func(*network, vector) error{"hold": (*network).hold, "release": (*network).release} {
		p.method(verb, "t", manage, whenReady(verb, inv.withVector("LEASES", change)))
	}
}

func whenReady(verb string, change func(*call, *network) error) func(*call, *network) error {
	return func(c *call, n *network) error {
		if n.state != networkReady {
			return refuse("Could not execute one.vn.%sVirtual Network is in wrong state: %s", verb, networkStateNames[n.state])
		}
		return change(c, n)
	}
}

func (inv *inventory) withVector(key string, change func(*network, vector) error) func(*call, *network) error {
	return func(c *call, n *network) error {
		fields, err := inv.parseVector(c.text(1), key)
		if err != nil {
			return err
		}
		return change(n, fields)
	}
}

func (l *link) useDriver(tpl template) error {
	previous := l.driver
	if l.driver = tpl.get("VN_MAD"); l.driver == "" {
		return invalid("No VN_MAD in template for Virtual Network.")
	}
	standard, known := bridgeTypes[l.driver]
	if !known {
		return unknownDriver("VN_MAD", l.driver)
	}
	asked := tpl.get("BRIDGE_TYPE")
	if l.driver != previous && asked == l.bridgeType {
		asked = ""
	}
	l.bridgeType, l.device, l.bridge = cmp.Or(asked, standard), tpl.get("PHYDEV"), cmp.Or(tpl.get("BRIDGE"), l.bridge)
	return nil
}

func (l *link) checkNew() error {
	tagged := l.driver == "802.1Q" || l.driver == "vxlan"
	switch {
	case l.driver == "dummy" && l.bridge == "":
		return invalid("BRIDGE is mandatory for driver %s", l.driver)
	case tagged && l.device == "":
		return invalid("PHYDEV is mandatory for driver %s", l.driver)
	case tagged && l.vlan == vlanID{}:
		return invalid("VLAN_ID (or AUTOMATIC_VLAN_ID) is mandatory for driver %s", l.driver)
	case l.driver == "ovswitch_vxlan" && l.outerVLAN == vlanID{}:
		return invalid("OUTER_VLAN_ID (or AUTOMATIC) is mandatory for driver %s", l.driver)
	}
	return nil
}

func (l *link) writeTo(tpl template) {
	tpl.setAll(vector{"VN_MAD": l.driver, "BRIDGE": l.bridge, "BRIDGE_TYPE": l.bridgeType, "PHYDEV": l.device})
}

func newVLAN(tpl template, key string) vlanID {
	automatic := isYes(tpl.take("AUTOMATIC_" + key))
	return vlanID{tpl.get(key), automatic && tpl.get(key) == ""}
}

// follow keeps an automatic ID out of the template, and takes any other from it.
func (v *vlanID) follow(tpl template, key string) {
	tpl.drop("AUTOMATIC_" + key)
	if v.automatic {
		tpl.drop(key)
		return
	}
	v.id = tpl.get(key)
	tpl.set(key, v.id)
}

func (inv *inventory) acceptNetwork(n *network, tpl template) error {
	l := n.link
	if err := l.useDriver(tpl); err != nil {
		return err
	}
	l.vlan.follow(tpl, "VLAN_ID")
	l.outerVLAN.follow(tpl, "OUTER_VLAN_ID")
	l.writeTo(tpl)
	if l.device != n.device || l.vlan != n.vlan || tpl.get("MTU") != n.tpl.get("MTU") {
		inv.rollOut(&n.rollout, n.vms(), "UPDATENIC")
	}
	n.link = l
	return nil
}

func (n *network) vms() idSet {
	vms := idSet{}
	for _, r := range n.ranges {
		for _, l := range r.leases {
			if l.holder == "VM" && l != onHold {
				vms[l.id] = true
			}
		}
	}
	return vms
}

func (inv *inventory) allocateNetwork(c *call) (any, error) {
	cl, err := inv.clusterFor(c.number(1))
	if err != nil {
		return nil, err
	}
	o, err := inv.networks.admitTemplate(c)
	if err != nil {
		return nil, err
	}
	n := &network{object: o, state: networkCreating, clusters: idSet{}}
	n.vlan, n.outerVLAN = newVLAN(o.tpl, "VLAN_ID"), newVLAN(o.tpl, "OUTER_VLAN_ID")
	if err := cmp.Or(n.useDriver(o.tpl), n.checkNew()); err != nil {
		inv.networks.abandon()
		return nil, err
	}
	id := inv.networks.add(n)
	n.bridge = cmp.Or(n.bridge, "onebr"+choose(n.vlan.id == "", strconv.Itoa(id), "."+n.vlan.id))
	for _, vlan := range []*vlanID{&n.vlan, &n.outerVLAN} {
		if vlan.automatic {
			vlan.id = strconv.Itoa(2 + id)
		}
	}
	n.writeTo(n.tpl)
	n.tpl.set("SECURITY_GROUPS", parseIDs(n.tpl.get("SECURITY_GROUPS")+",0").String())
	cl.holdNetwork(n, true)
	inv.later(func(failed bool) { inv.finishNetwork(n, failed) })
	return id, nil
}

// finishNetwork takes the ranges from the template as it is now, so an update that came first may have lost them.
func (inv *inventory) finishNetwork(n *network, failed bool) {
	if failed {
		n.fail(driverFailure)
		return
	}
	n.state = networkReady
	n.vlan.follow(n.tpl, "VLAN_ID")
	n.outerVLAN.follow(n.tpl, "OUTER_VLAN_ID")
	for _, fields := range n.tpl.vectors("AR") {
		if err := inv.addRange(n, fields); err != nil {
			if n.fail(err.Error()); inv.Version610 {
				break
			}
		}
	}
	n.tpl.drop("AR")
}

func (n *network) fail(message string) {
	n.state = networkError
	n.recordError(message)
}

func (inv *inventory) deleteNetwork(_ *call, n *network) error {
	if n.usedLeases() > 0 {
		return inv.networks.notDeleted("Can not remove a virtual network with leases in use")
	}
	if n.state != networkReady && n.state != networkError {
		return inv.networks.notDeleted("Can not remove a Virtual Network, wrong state %s", networkStateNames[n.state])
	}
	ranges := n.ranges
	n.state, n.ranges = networkDeleting, nil
	inv.later(func(failed bool) {
		if failed {
			n.fail(driverFailure)
			return
		}
		for id := range n.clusters {
			inv.clusters.items[id].holdNetwork(n, false)
		}
		inv.networks.remove(n)
		inv.dropFromVDCs(vdcNetworks, n.id)
		inv.later(func(bool) {
			for _, r := range ranges {
				r.returnToParent()
			}
		})
	})
	return nil
}

// reserve makes a network of consecutive free addresses, with a copy of the parent's attributes.
func (inv *inventory) reserve(c *call, parent *network) (any, error) {
	tpl, err := inv.parseNew(c.text(1))
	if err != nil {
		return nil, err
	}
	size := number(tpl.get("SIZE"))
	if size <= 0 || parent.parent != nil {
		return nil, refuse("A reservation needs a SIZE, and a network that is not itself a reservation.")
	}
	n, extends := inv.networks.items[number(cmp.Or(tpl.get("NETWORK_ID"), "-1"))]
	if extends && n.parent != parent {
		return nil, refuse("Network %d is no reservation from this one.", n.id)
	} else if err := inv.networks.admit(c, tpl.get("NAME")); err != nil && !extends {
		return nil, err
	}
	asked := vector{}
	asked.inherit(tpl.get, "IP", "IP6", "MAC")
	for _, r := range parent.ranges {
		first, found := r.freeRun(0, size)
		if len(asked) > 0 {
			offset, within := r.offsetOf(asked)
			first, found = r.freeRun(offset, size)
			found = found && within && first == offset && tpl.get("AR_ID") != ""
		}
		if !found || tpl.get("AR_ID") != "" && number(tpl.get("AR_ID")) != r.id {
			continue
		}
		if !extends {
			n = &network{
				object: newObject(c.user, tpl.get("NAME"), parent.tpl.clone()),
				link:   parent.link, state: networkReady, parent: parent, clusters: idSet{},
			}
			inv.networks.add(n)
			for id := range parent.clusters {
				inv.clusters.items[id].holdNetwork(n, true)
			}
		}
		carved := r.carve(first, size, n.id)
		if len(asked) == 0 {
			r.next = (first + size) % r.size()
		}
		for _, other := range n.ranges {
			carved.id = max(carved.id, other.id+1)
		}
		n.ranges = append(n.ranges, carved)
		return n.id, nil
	}
	return nil, refuse("No address range has %d free addresses in a row.", size)
}

func (n *network) usedLeases() (count int) {
	for _, r := range n.ranges {
		count += len(r.leases)
	}
	return count
}

func (n *network) findRange(id int) (*addressRange, int) {
	i := slices.IndexFunc(n.ranges, func(r *addressRange) bool { return r.id == id })
	if i < 0 {
		return nil, i
	}
	return n.ranges[i], i
}

func (inv *inventory) renderNetwork(d *document, n *network) {
	parent := ""
	if n.parent != nil {
		parent = strconv.Itoa(n.parent.id)
	}
	d.ownership(&n.object)
	d.fields("CLUSTERS", n.clusters, "BRIDGE", n.bridge, "BRIDGE_TYPE", n.bridgeType, "STATE", n.state,
		"PREV_STATE", choose(n.state == networkCreating, 0, n.state), "PARENT_NETWORK_ID", parent)
	d.fields(inv.on7("TEMPLATE_ID", "")...)
	d.fields("VN_MAD", n.driver, "PHYDEV", n.device, "VLAN_ID", n.vlan.id, "OUTER_VLAN_ID", n.outerVLAN.id,
		"VLAN_ID_AUTOMATIC", n.vlan.automatic, "OUTER_VLAN_ID_AUTOMATIC", n.outerVLAN.automatic,
		"USED_LEASES", n.usedLeases(), "VROUTERS", inv.routersOn(n))
	n.rollout.render(d, n.vms())
	d.template("TEMPLATE", n.tpl)
	d.element("AR_POOL", func() {
		for _, r := range n.ranges {
			d.element("AR", func() { inv.renderRange(d, r) })
		}
	})
}
