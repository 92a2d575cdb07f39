package simulator

import (
	"slices"
	"strconv"
)

// The bits of an ACL rule.
const (
	aclGroup  = 0x200000000
	aclAll    = 0x400000000
	aclCreate = 0x8
)

var aclResources = map[string]int64{"VM": 0x1000000000, "TEMPLATE": 0x20000000000}

// creationRule lets a group create some kinds.
type creationRule struct {
	group     int
	resources int64
}

// addRule takes only rules of the form "@GROUP KINDS/* CREATE".
func (inv *inventory) addRule(c *call) (any, error) {
	var fields [3]int64
	for i := range fields {
		fields[i], _ = strconv.ParseInt(c.text(i), 16, 64) // what is no number fails the check below
	}
	if fields[0]&aclGroup == 0 || fields[1]&aclAll == 0 || fields[2] != aclCreate {
		return nil, refuse("The simulator knows only rules that let a group create.")
	}
	inv.rules = append(inv.rules, creationRule{int(fields[0] &^ aclGroup), fields[1]})
	inv.nextRule++
	return inv.nextRule - 1, nil
}

func (p *pool[T]) mayCreate(u *user) error {
	granted := slices.ContainsFunc(p.inv.rules, func(rule creationRule) bool {
		return u.groups[rule.group] && rule.resources&aclResources[p.aclName] != 0
	})
	if u.isAdmin() || granted || p.creatableByUsers && u.groups[usersGroup] {
		return nil
	}
	return forbid(u, "Not authorized to perform CREATE "+p.aclName+".")
}
