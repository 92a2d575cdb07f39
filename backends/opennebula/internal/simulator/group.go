package simulator

import "cmp"

const (
	adminGroup = 0
	usersGroup = 1
)

type group struct {
	object
	users, admins idSet
	limits        usage
}

func (inv *inventory) installGroups() {
	p := install(inv, &pool[*group]{
		kind: kind{
			api: "group", tag: "GROUP", noun: "group", aclName: "GROUP", fixedName: true,
			grant: func(u *user, o *object) right { return choose(u.groups[o.id], use, noRight) },
		},
		render: inv.renderGroup, destroy: inv.deleteGroup,
		sibling: func(d *document, g *group) {
			inv.renderListedQuotas(d, account{g.id, true}, g.limits)
			d.fields(inv.on7("VLAN_RULES", idSet{g.id: true})...)
		},
		trailer: func(d *document) { renderDefaultQuotas(d, "GROUP") },
	})
	inv.groups = p
	inv.reader("group.info", "#?b", func(c *call) (any, error) {
		return p.info(c, choose(c.number(0) == -1, c.user.gid, c.number(0)), false, c.flag(1))
	})
	p.allocator("n", func(c *call) (any, error) {
		if err := cmp.Or(p.admit(c, c.text(0)), checkName(c.text(0), choose(inv.Version610, "", " "))); err != nil {
			return nil, err
		}
		return inv.addGroup(c.text(0)).id, nil
	})
	p.method("addadmin", "i", administer, func(c *call, g *group) error { return inv.appoint(g, c.number(1), true) })
	p.method("deladmin", "i", administer, func(c *call, g *group) error { return inv.appoint(g, c.number(1), false) })
	p.method("quota", "t", administer, func(c *call, g *group) error {
		if g.id == adminGroup {
			return refuse("Cannot set quotas for oneadmin group")
		}
		return inv.setLimits(g.limits, c.text(1))
	})
	inv.addGroup(adminName)
	inv.addGroup("users").tpl.add("SUNSTONE", vector{
		"DEFAULT_VIEW": "cloud", "VIEWS": "cloud", "GROUP_ADMIN_DEFAULT_VIEW": "groupadmin", "GROUP_ADMIN_VIEWS": "groupadmin,cloud",
	})
	p.nextID = firstFreeID
}

func (inv *inventory) addGroup(name string) *group {
	g := &group{object{name: name, tpl: template{}}, idSet{}, idSet{}, usage{}}
	inv.groups.add(g)
	if g.id != adminGroup {
		inv.holdGroup(inv.vdcs.items[defaultVDC], g.id, true)
	}
	return g
}

// holdUser adds or removes a member. Leaving ends the role of admin.
func (inv *inventory) holdUser(g *group, u *user, member bool) {
	if g.admins[u.id] && !member {
		inv.setRules(false, adminRules(g.id, u.id)...)
	}
	g.users.put(u.id, member)
	g.admins.put(u.id, member && g.admins[u.id])
	u.groups.put(g.id, member)
}

func (inv *inventory) appoint(g *group, uid int, admin bool) error {
	if _, err := inv.users.get(uid); err != nil {
		return err
	}
	if admin && !g.users[uid] {
		return invalid("Cannot edit group. User %d is not part of Group %d.", uid, g.id)
	}
	if g.admins[uid] == admin {
		return invalid("Cannot edit group. User %d is %s an administrator of Group %d.", uid, choose(admin, "already", "not"), g.id)
	}
	g.admins.put(uid, admin)
	inv.setRules(admin, adminRules(g.id, uid)...)
	return nil
}

func (inv *inventory) deleteGroup(_ *call, g *group) error {
	if g.id < firstFreeID {
		return inv.groups.notDeleted("System Groups (ID < 100) cannot be deleted.")
	}
	if len(g.users) > 0 {
		return inv.groups.notDeleted("Group %d is not empty.", g.id)
	}
	inv.groups.remove(g)
	for _, v := range inv.vdcs.items {
		delete(v.groups, g.id)
	}
	return nil
}

func (inv *inventory) renderGroup(d *document, g *group) {
	d.fields("ID", g.id, "NAME", g.name)
	d.template("TEMPLATE", g.tpl)
	d.fields("USERS", g.users, "ADMINS", g.admins)
	if !d.listing {
		inv.renderQuotas(d, account{g.id, true}, g.limits)
		d.fields(inv.on7("VLAN_RULES", idSet{g.id: true})...)
		renderDefaultQuotas(d, "GROUP")
	}
}
