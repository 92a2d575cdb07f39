package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The selectors of an ACL rule, above an ID of 32 bits, and its rights.
const (
	aclOne     = 0x100000000
	aclGroup   = 0x200000000
	aclAll     = 0x400000000
	aclCluster = 0x800000000
	aclID      = aclOne - 1

	aclUse    = 0x1
	aclManage = 0x2
	aclCreate = 0x8
)

var (
	// aclKinds have a bit each, from the one above aclCluster.
	aclKinds = strings.Fields(`VM HOST NET IMAGE USER TEMPLATE GROUP ACL DATASTORE CLUSTER DOCUMENT ZONE SECGROUP VDC VROUTER
		MARKETPLACE MARKETPLACEAPP VMGROUP VNTEMPLATE HOOK BACKUPJOB`)
	aclRights = []string{"USE", "MANAGE", "ADMIN", "CREATE"}
	// vdcGrants are the rights that a stock oned.conf gives a VDC's groups.
	vdcGrants = vector{"HOST": "MANAGE", "NET": "USE", "DATASTORE": "USE"}
)

type rule struct{ user, resource, rights, zone int64 }

func kindBits(names string) (bits int64) {
	for name := range strings.FieldsSeq(names) {
		bits |= aclCluster << (1 + slices.Index(aclKinds, name))
	}
	return bits
}

// installRules adds the calls, and the rules of a new database. Only rules that allow CREATE have an effect here.
func (inv *inventory) installRules() {
	inv.rules = map[int]rule{}
	inv.grant(
		rule{aclGroup | usersGroup, aclAll | kindBits("VM IMAGE TEMPLATE DOCUMENT SECGROUP VMGROUP BACKUPJOB"), aclCreate, aclAll},
		rule{aclAll, aclAll | kindBits("ZONE"), aclUse, aclAll},
		rule{aclAll, aclAll | kindBits("MARKETPLACE MARKETPLACEAPP"), aclUse, aclAll},
	)
	forAdmin := func(run handler) handler {
		return func(c *call) (any, error) {
			if !c.user.isAdmin() {
				return nil, forbid(c.user, "Not authorized to perform MANAGE ACL.")
			}
			return run(c)
		}
	}
	inv.reader("acl.info", "", forAdmin(inv.listRules))
	inv.creator("acl.addrule", "sss?s", &inv.nextRule, forAdmin(inv.addRule))
	inv.writer("acl.delrule", "#", forAdmin(func(c *call) (any, error) {
		if _, found := inv.rules[c.number(0)]; !found {
			return nil, invalid("Rule %d does not exist", c.number(0))
		}
		delete(inv.rules, c.number(0))
		return c.number(0), nil
	}))
}

func (inv *inventory) hasRule(wanted rule) bool {
	for _, r := range inv.rules {
		if r == wanted {
			return true
		}
	}
	return false
}

func (inv *inventory) grant(rules ...rule) {
	for _, r := range rules {
		if !inv.hasRule(r) {
			inv.rules[inv.nextRule] = r
			inv.nextRule++
		}
	}
}

// setRules grants or revokes. oned does not count who else needs a rule.
func (inv *inventory) setRules(granted bool, rules ...rule) {
	if granted {
		inv.grant(rules...)
	} else {
		inv.dropRules(func(r rule) bool { return slices.Contains(rules, r) })
	}
}

func (inv *inventory) dropRules(gone func(rule) bool) {
	maps.DeleteFunc(inv.rules, func(_ int, r rule) bool { return gone(r) })
}

// dropRulesOf follows the deletion of an object.
func (inv *inventory) dropRulesOf(kind string, id int) {
	as := func(bits, selector int64) bool { return bits&(selector|aclID) == selector|int64(id) }
	inv.dropRules(func(r rule) bool {
		return r.resource == kindBits(kind)|aclOne|int64(id) || kind == "USER" && as(r.user, aclOne) ||
			kind == "GROUP" && (as(r.user, aclGroup) || as(r.resource, aclGroup)) || kind == "CLUSTER" && as(r.resource, aclCluster)
	})
}

func (inv *inventory) addRule(c *call) (any, error) {
	var bits [4]int64
	for i := range bits {
		bits[i], _ = strconv.ParseInt(c.text(i), 16, 64) // what is no number is malformed
	}
	r := rule{bits[0], bits[1], bits[2], cmp.Or(bits[3], aclOne|localZone)}
	switch kinds := r.resource &^ (aclCluster<<1 - 1); {
	case inv.hasRule(r):
		return nil, invalid("Rule %s already exists", r)
	case kinds == 0, r.rights == 0, r.user <= aclID,
		r.resource&aclCluster != 0 && kinds&^kindBits("HOST NET DATASTORE") != 0,
		r.resource&aclGroup != 0 && kinds&kindBits("HOST GROUP CLUSTER ZONE VDC") != 0,
		r.resource&aclOne != 0 && r.zone == aclAll && kinds&^kindBits("USER GROUP ZONE VDC") != 0:
		return nil, invalid("Rule %s is malformed", r)
	}
	inv.grant(r)
	return inv.nextRule - 1, nil
}

func (r rule) String() string {
	selector := func(bits int64) string {
		sign := map[int64]string{aclOne: "#", aclGroup: "@", aclCluster: "%"}[bits&(aclOne|aclGroup|aclCluster)]
		return choose(sign == "", "*", fmt.Sprint(sign, bits&aclID))
	}
	names := func(all []string, bits int64) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(all), func(name string) bool { return bits>>slices.Index(all, name)&1 == 0 }), "+")
	}
	return fmt.Sprintf("%s %s/%s %s %s", selector(r.user), names(aclKinds, r.resource/kindBits("VM")), selector(r.resource), names(aclRights, r.rights), selector(r.zone))
}

func (inv *inventory) listRules(*call) (any, error) {
	var d document
	ids := slices.Sorted(maps.Keys(inv.rules))
	slices.SortStableFunc(ids, func(a, b int) int { return cmp.Compare(inv.rules[a].user, inv.rules[b].user) })
	d.element("ACL_POOL", func() {
		for _, id := range ids {
			r, hex := inv.rules[id], func(bits int64) string { return strconv.FormatInt(bits, 16) }
			d.record("ACL", "ID", id, "USER", hex(r.user), "RESOURCE", hex(r.resource), "RIGHTS", hex(r.rights), "ZONE", hex(r.zone), "STRING", r.String())
		}
	})
	return d.String(), nil
}

// rules returns those that a VDC's resource gives to one of its groups.
func (r resource) rules(group int) (rules []rule) {
	selector := choose(r.id == allResources, aclAll, choose[int64](r.kind == vdcClusters, aclCluster, aclOne)|int64(r.id))
	for _, kind := range []string{"HOST", "NET", "DATASTORE"} {
		if r.kind == vdcClusters || strings.TrimPrefix(r.kind, "V") == kind {
			rules = append(rules, rule{aclGroup | int64(group), kindBits(kind) | selector, 1 << slices.Index(aclRights, vdcGrants[kind]), aclOne | int64(r.zone)})
		}
	}
	return rules
}

func adminRules(group, user int) []rule {
	who, id := aclOne|int64(user), int64(group)
	return []rule{
		{who, kindBits("USER") | aclGroup | id, 0xf, aclAll},
		{who, kindBits("VM NET IMAGE TEMPLATE DOCUMENT SECGROUP VROUTER VMGROUP BACKUPJOB") | aclGroup | id, aclUse | aclManage, aclAll},
		{who, kindBits("VROUTER") | aclAll, aclCreate, aclAll},
		{who, kindBits("GROUP") | aclOne | id, aclManage, aclAll},
	}
}

func (p *pool[T]) mayCreate(u *user) error {
	if u.isAdmin() {
		return nil
	}
	for _, r := range p.inv.rules {
		applies := r.user == aclAll || r.user == aclOne|int64(u.id) || r.user&aclGroup != 0 && u.groups[int(r.user&aclID)]
		if wanted := aclAll | kindBits(p.aclName); applies && r.rights&aclCreate != 0 && r.resource&wanted == wanted {
			return nil
		}
	}
	return forbid(u, "Not authorized to perform CREATE "+p.aclName+".")
}
