package simulator

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"github.com/google/uuid"
)

const permissionAdmin = "admin"

type user struct {
	ID            string   `json:"id"`
	Email         string   `json:"email"`
	Permission    string   `json:"permission"`
	Groups        []string `json:"groups"`
	Preferences   dict     `json:"preferences"`
	AuthProviders dict     `json:"authProviders,omitempty"`

	password string
}

type group struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Users    []string `json:"users"`
	Roles    []string `json:"aclRoleIds"`
	Provider string   `json:"provider,omitempty"`
}

type acl struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
	Object  string `json:"object"`
	Action  string `json:"action"`
}

var (
	membership = fields{"id": text, "userId": text}
	aclParams  = fields{"subject": text, "object": text, "action": text}
)

var accountMethods = map[string]method{
	"user.create": {
		run: (*world).createUser, detail: "email", invent: inventID,
		params: fields{"email": text, "password": text, "permission": opt(text)},
	},
	"user.set": {
		run: onStored("user", (*world).setUser), access: byACL,
		params: fields{"id": text, "email": opt(text), "password": opt(text), "permission": opt(text), "preferences": opt(anyObject)},
	},
	"user.delete":      {run: onStored("user", (*world).deleteUser), params: idOnly},
	"group.create":     {run: (*world).createGroup, params: fields{"name": text}, detail: "name", invent: inventID},
	"group.set":        {run: onStored("group", (*world).renameGroup), params: fields{"id": text, "name": opt(text)}},
	"group.delete":     {run: onStored("group", (*world).deleteGroup), params: idOnly},
	"group.addUser":    {run: onStored("group", changeMember(including)), params: membership, detail: "userId"},
	"group.removeUser": {run: onStored("group", changeMember(without)), params: membership, detail: "userId"},
	"group.setUsers":   {run: onStored("group", (*world).setMembers), params: fields{"id": text, "userIds": anything}},
	"acl.add":          {run: done((*world).addACL), params: aclParams, detail: "subject"},
	"acl.remove":       {run: done((*world).removeACL), params: aclParams, detail: "subject"},
}

// onStored adapts a handler that changes the stored record named by the id parameter.
func onStored[T any](name string, run func(*world, *T, request) error) func(*world, request) (any, error) {
	return done(func(w *world, r request) error {
		record := find[*T](w.stored, r.text("id"))
		if record == nil {
			return noSuchObject(r.text("id"), name)
		}
		return run(w, record, r)
	})
}

func (w *world) addUser(email, password, permission string) *user {
	account := &user{ID: uuid.NewString(), Email: email, Permission: permission, Groups: []string{}, Preferences: dict{}, password: password}
	w.stored[account.ID] = account
	return account
}

func (w *world) userByEmail(email string) *user {
	for _, record := range w.stored {
		if account, ok := record.(*user); ok && strings.EqualFold(account.Email, email) {
			return account
		}
	}
	return nil
}

func (w *world) createUser(r request) (any, error) {
	if w.userByEmail(r.text("email")) != nil {
		return nil, fmt.Errorf("the user %s already exists", r.text("email"))
	}
	return w.addUser(r.text("email"), r.text("password"), cmp.Or(r.text("permission"), "none")).ID, nil
}

func (w *world) setUser(account *user, r request) error {
	if account == r.user && r.has("permission") {
		return invalidParams("a user cannot change its own permission")
	}
	if len(account.AuthProviders) > 0 && (r.has("email") || r.has("password")) {
		return forbidden("set password", "the user is synchronized")
	}
	if other := w.userByEmail(r.text("email")); other != nil && other != account {
		return alreadyExists(other.ID, "user")
	}
	account.password = valueOr(r.args, "password", account.password)
	maps.Copy(account.Preferences, r.object("preferences"))
	maps.DeleteFunc(account.Preferences, func(_ string, value any) bool { return value == nil })
	return setFields(account, r.args, "email", "permission")
}

func (w *world) deleteUser(account *user, r request) error {
	if account == r.user {
		return invalidParams("a user cannot delete itself")
	}
	w.deleteSubject(account.ID)
	return nil
}

func (w *world) deleteGroup(g *group, _ request) error {
	w.deleteSubject(g.ID)
	return nil
}

// deleteSubject leaves ACLs and memberships behind for a moment, and resource sets' subjects for good.
func (w *world) deleteSubject(id string) {
	delete(w.stored, id)
	w.later(cleanUp, func() {
		w.revoke(func(a *acl) bool { return a.Subject == id })
		for _, g := range all[*group](w.stored) {
			g.Users = without(g.Users, id)
		}
		for _, account := range all[*user](w.stored) {
			account.Groups = without(account.Groups, id)
		}
	})
}

func (w *world) checkGroupName(name string, self *group) error {
	for _, other := range all[*group](w.stored) {
		if strings.EqualFold(other.Name, name) && other != self {
			return alreadyExists(other.ID, "group")
		}
	}
	return nil
}

func (w *world) createGroup(r request) (any, error) {
	g := &group{ID: uuid.NewString(), Name: r.text("name"), Users: []string{}, Roles: []string{}}
	if err := w.checkGroupName(g.Name, g); err != nil {
		return nil, err
	}
	w.stored[g.ID] = g
	return g.ID, nil
}

func (w *world) renameGroup(g *group, r request) error {
	if g.Provider != "" && r.has("name") {
		return forbidden("set group name", "the group is synchronized")
	}
	if err := w.checkGroupName(r.text("name"), g); err != nil {
		return err
	}
	return setFields(g, r.args, "name")
}

func changeMember(change func([]string, string) []string) func(*world, *group, request) error {
	return func(w *world, g *group, r request) error {
		if g.Provider != "" {
			return forbidden("change members", "the group is synchronized")
		}
		account := find[*user](w.stored, r.text("userId"))
		if account == nil {
			return noSuchObject(r.text("userId"), "user")
		}
		g.Users, account.Groups = change(g.Users, account.ID), change(account.Groups, g.ID)
		return nil
	}
}

// setMembers does not spare a synchronized group: the real server checks that only for single members.
func (w *world) setMembers(g *group, r request) error {
	members := r.texts("userIds")
	for _, id := range members {
		if find[*user](w.stored, id) == nil {
			return noSuchObject(id, "user")
		}
	}
	for _, account := range all[*user](w.stored) {
		account.Groups = without(account.Groups, g.ID)
	}
	for _, id := range members {
		account := find[*user](w.stored, id)
		account.Groups = including(account.Groups, g.ID)
	}
	g.Users = members
	return nil
}

func aclID(subject, object, action string) string {
	return fmt.Sprintf("%x", sha256.Sum256(encode([]string{subject, object, action})))
}

func (w *world) grant(subject, object, action string) {
	id := aclID(subject, object, action)
	w.stored[id] = &acl{ID: id, Subject: subject, Object: object, Action: action}
}

func (w *world) revoke(matches func(*acl) bool) {
	maps.DeleteFunc(w.stored, func(_ string, record any) bool {
		a, isACL := record.(*acl)
		return isACL && matches(a)
	})
}

func (w *world) addACL(r request) error {
	w.grant(r.text("subject"), r.text("object"), r.text("action"))
	return nil
}

func (w *world) removeACL(r request) error {
	delete(w.stored, aclID(r.text("subject"), r.text("object"), r.text("action")))
	return nil
}
