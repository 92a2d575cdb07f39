package simulator

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"
)

const (
	adminUser  = 0
	coreDriver = "core"
)

// user keeps its primary group in gid and groupName.
type user struct {
	object
	groups           idSet
	password, driver string
	enabled          bool
	tokens           []token
	limits           usage
}

type token struct {
	secret  string
	expires int64 // -1 for never
}

func (u *user) isAdmin() bool { return u.groups[adminGroup] }

func (u *user) knows(secret string) bool {
	return u.driver == coreDriver && u.password == digest(secret) ||
		slices.ContainsFunc(u.tokens, func(t token) bool { return t.secret == secret && (t.expires == -1 || t.expires > time.Now().Unix()) })
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func randomHex() string { return digest(rand.Text()) }

func (inv *inventory) installUsers() {
	p := install(inv, &pool[*user]{
		kind: kind{
			api: "user", tag: "USER", noun: "user", aclName: "USER", fixedName: true, encrypted: []string{"SSH_PRIVATE_KEY", "SSH_PASSPHRASE"},
			grant: func(u *user, o *object) right { return choose(u.id == o.id, manage, noRight) },
		},
		render: inv.renderUser, destroy: inv.deleteUser,
		sibling: func(d *document, u *user) { inv.renderListedQuotas(d, account{id: u.id}, u.limits) },
		trailer: func(d *document) { renderDefaultQuotas(d, "USER") },
	})
	inv.users = p
	inv.reader("user.info", "#?b", func(c *call) (any, error) {
		return p.info(c, choose(c.number(0) == -1, c.user.id, c.number(0)), false, c.flag(1))
	})
	inv.reader("user.login", "ssi?i", inv.login)
	inv.reader("userquota.info", "", func(*call) (any, error) {
		var d document
		renderDefaultQuotas(&d, "USER")
		return d.String(), nil
	})
	p.allocator("nss?a", inv.allocateUser)
	p.method("passwd", "s", manage, func(c *call, u *user) error {
		if err := checkPassword(c.text(1)); err != nil {
			return refuse("%s", err)
		}
		u.setPassword(c.text(1))
		return nil
	})
	p.method("chauth", "ss", administer, func(c *call, u *user) error {
		if u.driver = c.text(1); c.text(2) != "" {
			u.setPassword(c.text(2))
		}
		return nil
	})
	p.method("enable", "b", administer, func(c *call, u *user) error {
		if u.id == adminUser {
			return refuse("oneadmin cannot be enabled or disabled.")
		}
		u.enabled = c.flag(1)
		return nil
	})
	p.method("quota", "t", administer, func(c *call, u *user) error {
		if u.id == adminUser {
			return refuse("Cannot set quotas for oneadmin user")
		}
		return inv.setLimits(u.limits, c.text(1))
	})
	for verb, change := range map[string]func(*user, *group) error{"chgrp": inv.changeGroup, "addgroup": inv.joinGroup, "delgroup": inv.leaveGroup} {
		p.method(verb, "i", administer, func(c *call, u *user) error {
			g, err := inv.groups.get(c.number(1))
			if err != nil {
				return err
			}
			if u.driver == groupDriver && (verb != "chgrp" || !u.groups[g.id]) {
				return refuse("Groups cannot be manually managed for auth driver %s", u.driver)
			}
			return change(u, g)
		})
	}
	inv.addUser(adminName, adminPassword, coreDriver, inv.groups.items[adminGroup])
	inv.addUser("serveradmin", randomHex(), "server_cipher", inv.groups.items[adminGroup])
}

func checkPassword(password string) error {
	if password == "" {
		return invalid("Invalid password, it cannot be empty.")
	}
	if i := strings.IndexAny(password, " \t\n\v\f\r"); i >= 0 {
		return invalid("Invalid password, character '%c' is not allowed.", password[i])
	}
	return nil
}

func (u *user) setPassword(password string) {
	u.password, u.tokens = choose(u.driver == coreDriver, digest(password), password), nil
}

func (inv *inventory) allocateUser(c *call) (any, error) {
	ids, _ := integers(param[any](c, 3, nil))
	var groups []*group
	for _, id := range choose(len(ids) > 0, ids, []int{usersGroup}) {
		g, err := inv.groups.get(id)
		if err != nil {
			return nil, err
		}
		groups = append(groups, g)
	}
	name, password := c.text(0), c.text(1)
	external := !inv.Version610 && (c.text(2) == "ldap" || c.text(2) == "saml")
	if err := cmp.Or(inv.users.admit(c, name), checkName(name, " "), choose(external, nil, checkPassword(password))); err != nil {
		return nil, err
	}
	return inv.addUser(name, password, cmp.Or(c.text(2), coreDriver), groups...), nil
}

func (inv *inventory) addUser(name, password, driver string, groups ...*group) int {
	u := &user{
		object: object{name: name, gid: groups[0].id, groupName: groups[0].name, tpl: template{"TOKEN_PASSWORD": {{text: randomHex()}}}},
		groups: idSet{}, driver: driver, enabled: true, limits: usage{},
	}
	u.setPassword(password)
	inv.users.add(u)
	for _, g := range groups {
		inv.holdUser(g, u, true)
	}
	return u.id
}

func (inv *inventory) login(c *call) (any, error) {
	u, found := inv.users.named(c.text(0), 0)
	if !found || !inv.users.allows(c.user, &u.object, manage) {
		return nil, forbid(c.user, "Not authorized to perform MANAGE USER.")
	}
	t := token{cmp.Or(c.text(1), randomHex()), choose(c.number(2) == -1, -1, time.Now().Unix()+int64(c.number(2)))}
	u.tokens = append(slices.DeleteFunc(u.tokens, func(old token) bool { return old.secret == t.secret }), t)
	return t.secret, nil
}

// changeGroup keeps the old primary group only if the user was already in the new one.
func (inv *inventory) changeGroup(u *user, g *group) error {
	if u.id == adminUser && g.id != adminGroup {
		return invalid("user [0] oneadmin cannot be moved outside of the group [0] oneadmin")
	}
	if !u.groups[g.id] {
		inv.holdUser(inv.groups.items[u.gid], u, false)
		inv.holdUser(g, u, true)
	}
	u.gid, u.groupName = g.id, g.name
	return nil
}

func (inv *inventory) joinGroup(u *user, g *group) error {
	if u.groups[g.id] {
		return refuse("User is already in this group")
	}
	inv.holdUser(g, u, true)
	return nil
}

func (inv *inventory) leaveGroup(u *user, g *group) error {
	if u.gid == g.id {
		return refuse("Cannot remove user from the primary group")
	}
	if !u.groups[g.id] {
		return refuse("User is not part of this group")
	}
	inv.holdUser(g, u, false)
	return nil
}

func (inv *inventory) deleteUser(_ *call, u *user) error {
	if u.id == adminUser {
		return inv.users.notDeleted("oneadmin cannot be deleted.")
	}
	for id := range u.groups {
		inv.holdUser(inv.groups.items[id], u, false)
	}
	inv.users.remove(u)
	return nil
}

func (inv *inventory) renderUser(d *document, u *user) {
	d.fields("ID", u.id, "GID", u.gid, "GROUPS", u.groups, "GNAME", u.groupName, "NAME", u.name,
		"PASSWORD", u.password, "AUTH_DRIVER", u.driver, "ENABLED", u.enabled)
	for _, t := range u.tokens {
		d.record("LOGIN_TOKEN", "TOKEN", t.secret, "EXPIRATION_TIME", t.expires, "EGID", -1)
	}
	d.template("TEMPLATE", u.tpl)
	if !d.listing {
		inv.renderQuotas(d, account{id: u.id}, u.limits)
		renderDefaultQuotas(d, "USER")
	}
}
