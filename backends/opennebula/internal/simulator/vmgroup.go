package simulator

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

type vmGroup struct {
	object
	roles []vector
}

func (inv *inventory) installVMGroups() {
	p := install(inv, &pool[*vmGroup]{
		kind: kind{api: "vmgroup", tag: "VM_GROUP", noun: "vm group", aclName: "VMGROUP", unique: perOwner, owned: true, lockable: true, filtered: true},
		render: func(d *document, g *vmGroup) {
			d.ownership(&g.object)
			d.element("ROLES", func() {
				for _, role := range g.roles {
					d.element("ROLE", func() { d.vectorFields(role) })
				}
			})
			d.template("TEMPLATE", g.tpl)
		},
		accept: func(g *vmGroup, tpl template) error {
			if slices.ContainsFunc(g.roles, func(role vector) bool { return role["VMS"] != "" }) {
				return invalid("The VM group has VMs.")
			}
			tpl.drop("ROLE")
			return checkAffinityRules(g.roles, tpl)
		},
		destroy: func(_ *call, g *vmGroup) error {
			inv.vmGroups.remove(g)
			return nil
		},
	})
	inv.vmGroups = p
	p.allocator("t", inv.allocateVMGroup)
	p.method("roleadd", "t", manage, func(c *call, g *vmGroup) error {
		role, err := inv.parseVector(c.text(1), "ROLE")
		return cmp.Or(err, g.addRole(role))
	})
	p.method("roledelete", "i", manage, func(c *call, g *vmGroup) error { return g.changeRole(c.number(1), nil) })
	p.method("roleupdate", "it", manage, func(c *call, g *vmGroup) error {
		changes, err := inv.parseVector(c.text(2), "ROLE")
		if err != nil {
			return err
		}
		return g.changeRole(c.number(1), changes)
	})
	if !inv.Version610 {
		inv.vms.method("vmgroupadd", "is", manage, func(c *call, v *vm) error {
			return inv.joinRole(c, v, vector{"VMGROUP_ID": strconv.Itoa(c.number(1)), "ROLE": c.text(2)})
		})
		inv.vms.method("vmgroupdel", "", manage, func(_ *call, v *vm) error {
			inv.leaveRole(v)
			v.hardware.drop("VMGROUP")
			return nil
		})
	}
}

func (inv *inventory) allocateVMGroup(c *call) (any, error) {
	o, err := inv.vmGroups.admitTemplate(c)
	if err != nil {
		return nil, err
	}
	g := &vmGroup{object: o}
	for _, role := range o.tpl.vectors("ROLE") {
		role["ID"] = strconv.Itoa(len(g.roles))
		g.roles = append(g.roles, role)
	}
	o.tpl.drop("ROLE")
	if err := checkAffinityRules(g.roles, o.tpl); err != nil {
		inv.vmGroups.abandon()
		return nil, invalid("%s", err)
	}
	return inv.vmGroups.add(g), nil
}

func roleWith(roles []vector, key, text string) int {
	return slices.IndexFunc(roles, func(role vector) bool { return role[key] == text })
}

func checkAffinityRules(roles []vector, tpl template) error {
	policies := map[int]string{} // by role
	for _, policy := range []string{"AFFINED", "ANTI_AFFINED"} {
		for name := range strings.FieldsFuncSeq(strings.Join(tpl.texts(policy), ","), func(r rune) bool { return r == ',' }) {
			at := roleWith(roles, "NAME", strings.TrimSpace(name))
			if at < 0 || policy == "AFFINED" && roles[at]["POLICY"] == "ANTI_AFFINED" || cmp.Or(policies[at], policy) != policy {
				return refuse("The role %s cannot be in an %s rule.", name, policy)
			}
			policies[at] = policy
		}
	}
	return nil
}

func (g *vmGroup) addRole(role vector) error {
	if role["NAME"] == "" || roleWith(g.roles, "NAME", role["NAME"]) >= 0 {
		return refuse("A role needs a name of its own.")
	}
	role["ID"] = nextDeviceID(g.roles, "ID")
	g.roles = append(g.roles, role)
	return nil
}

// changeRole merges changes into a role or, if they are nil, deletes it.
func (g *vmGroup) changeRole(id int, changes vector) error {
	at, roles := roleWith(g.roles, "ID", strconv.Itoa(id)), slices.Clone(g.roles)
	switch {
	case at < 0 || roles[at]["VMS"] != "":
		return refuse("Role %d does not exist, or has VMs.", id)
	case changes == nil:
		roles = slices.Delete(roles, at, at+1)
	default:
		roles[at] = maps.Clone(roles[at])
		maps.Copy(roles[at], changes)
	}
	if err := checkAffinityRules(roles, g.tpl); err != nil {
		return err
	}
	g.roles = roles
	return nil
}

func setRoleMember(role vector, id int, member bool) {
	vms := parseIDs(role["VMS"])
	vms.put(id, member)
	if role["VMS"] = vms.String(); len(vms) == 0 {
		delete(role, "VMS")
	}
}

// joinRole checks an active VM against the policy of the role itself, and not against the rules between roles.
func (inv *inventory) joinRole(c *call, v *vm, asked vector) error {
	if named, found := inv.vmGroups.named(asked["VMGROUP_NAME"], v.uid); found {
		asked["VMGROUP_ID"] = strconv.Itoa(named.id)
	}
	g, err := inv.vmGroups.open(c, number(cmp.Or(asked["VMGROUP_ID"], "-1")), use)
	if err != nil {
		return err
	}
	at := roleWith(g.roles, "NAME", asked["ROLE"])
	if at < 0 {
		return refuse("Role does not exist in VM Group")
	}
	for id := range parseIDs(g.roles[at]["VMS"]) {
		if other := inv.vms.items[id]; other != v && v.state.state == vmActive && other.state.state == vmActive &&
			g.roles[at]["POLICY"] == choose(other.placement().host == v.placement().host, "ANTI_AFFINED", "AFFINED") {
			return refuse("The host of VM %d goes against the role's policy.", v.id)
		}
	}
	setRoleMember(g.roles[at], v.id, true)
	v.hardware.add("VMGROUP", asked)
	return nil
}

// roleOf returns nil for a VM that has none.
func (inv *inventory) roleOf(v *vm) vector {
	membership := v.hardware.vector("VMGROUP")
	if g, found := inv.vmGroups.items[number(membership["VMGROUP_ID"])]; found && membership != nil {
		if at := roleWith(g.roles, "NAME", membership["ROLE"]); at >= 0 {
			return g.roles[at]
		}
	}
	return nil
}

func (inv *inventory) leaveRole(v *vm) {
	if role := inv.roleOf(v); role != nil {
		setRoleMember(role, v.id, false)
	}
}

// avoids reports whether the scheduler keeps a VM off a host for the sake of an anti-affined role.
func (inv *inventory) avoids(v *vm, h *host) bool {
	role := inv.roleOf(v)
	return role["POLICY"] == "ANTI_AFFINED" && slices.ContainsFunc(parseIDs(role["VMS"]).sorted(), func(id int) bool { return h.vms[id] })
}
