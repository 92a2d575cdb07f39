package simulator

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// right is a level of access. It is also the level of a lock, which blocks that right and those above it.
type right int

const (
	noRight right = iota
	use
	manage
	administer
)

var (
	rightNames      = [...]string{use: "USE", manage: "MANAGE", administer: "ADMIN"}
	permissionNames = [9]string{"OWNER_U", "OWNER_M", "OWNER_A", "GROUP_U", "GROUP_M", "GROUP_A", "OTHER_U", "OTHER_M", "OTHER_A"}
)

type lock struct {
	level right
	owner int
	time  int64
}

func (inv *inventory) authenticate(session string) (*user, error) {
	name, secret, _ := strings.Cut(session, ":")
	u, known := inv.users.named(name, 0)
	if !known || !u.enabled || !u.knows(secret) {
		return nil, fail(codeAuthentication, "User couldn't be authenticated, aborting call.")
	}
	return u, nil
}

func forbid(u *user, message string) error {
	return fail(codeAuthorization, "User [%d] : %s", u.id, message)
}

func isForbidden(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.code == codeAuthorization
}

// allows ignores locks.
func (k *kind) allows(u *user, o *object, wanted right) bool {
	if u.isAdmin() {
		return true
	}
	if k.grant != nil && k.grant(u, o) >= wanted {
		return true
	}
	bits := o.permissions[wanted-use:]
	return k.owned && (bits[0] && o.uid == u.id || bits[3] && u.groups[o.gid] || bits[6])
}

func (k *kind) denied(u *user, o *object, wanted right) error {
	return forbid(u, "Not authorized to perform "+rightNames[wanted]+" "+k.aclName+" ["+strconv.Itoa(o.id)+"].")
}

func (k *kind) authorize(u *user, o *object, wanted right) error {
	locked := o.lock != nil && wanted >= o.lock.level
	switch {
	case locked && u.isAdmin():
		return forbid(u, k.aclName+" is locked. ["+strconv.Itoa(o.id)+"].")
	case locked || !k.allows(u, o, wanted):
		return k.denied(u, o, wanted)
	}
	return nil
}

// open returns an object on which the caller has a right.
func (p *pool[T]) open(c *call, id int, wanted right) (T, error) {
	item, err := p.get(id)
	if err == nil {
		err = p.authorize(c.user, item.base(), wanted)
	}
	return item, err
}

// openLocked is open for the calls that a lock does not stop.
func (p *pool[T]) openLocked(c *call, id int, wanted right) (T, error) {
	item, err := p.get(id)
	if err == nil && !p.allows(c.user, item.base(), wanted) {
		err = p.denied(c.user, item.base(), wanted)
	}
	return item, err
}

func (k *kind) checkRestricted(u *user, tpl template) error {
	for _, path := range k.restricted {
		if !u.isAdmin() && len(tpl.texts(path)) > 0 {
			return forbid(u, k.aclName+" Template includes a restricted attribute "+path+".")
		}
	}
	return nil
}

// checkRestrictedKept is for attributes that are laid over others. A vector that is sent must repeat its restricted keys.
func (k *kind) checkRestrictedKept(u *user, base, sent template) error {
	for _, path := range k.restricted {
		key, _, _ := strings.Cut(path, "/")
		if !u.isAdmin() && len(sent[key]) > 0 && !slices.Equal(slices.Sorted(slices.Values(sent.texts(path))), slices.Sorted(slices.Values(base.texts(path)))) {
			return forbid(u, "Template includes a restricted attribute "+key)
		}
	}
	return nil
}

// keepRestricted refuses an ordinary user's change to a restricted attribute, and puts back those left out.
func (k *kind) keepRestricted(u *user, old, updated template) error {
	if u.isAdmin() {
		return nil
	}
	for _, path := range k.restricted {
		texts := updated.texts(path)
		if len(texts) > 0 && !slices.Equal(texts, old.texts(path)) {
			return invalid("User Template includes a restricted attribute %s", path)
		}
		if values, present := old[path]; present {
			updated[path] = values
		}
	}
	return nil
}

func (p *pool[T]) lock(c *call) (any, error) {
	item, err := p.openLocked(c, c.number(0), manage)
	if err != nil {
		return nil, err
	}
	const all = 4
	o, level := item.base(), right(c.number(1))
	switch {
	case level < use || level > all:
		return nil, refuse("Wrong lock level specified")
	case o.lock != nil && c.flag(2):
		return nil, refuse("%d", o.lock.time)
	}
	o.lock = &lock{choose(level == all, use, level), c.user.id, time.Now().Unix()}
	return o.id, nil
}

func (p *pool[T]) unlock(c *call) (any, error) {
	item, err := p.openLocked(c, c.number(0), manage)
	if err != nil {
		return nil, err
	}
	o := item.base()
	if o.lock != nil && o.lock.owner != c.user.id && !c.user.isAdmin() {
		return nil, refuse("Cannot unlock: Lock is owned by another user")
	}
	o.lock = nil
	return o.id, nil
}

func (p *pool[T]) chmod(c *call, item T) error {
	o := item.base()
	bits := o.permissions
	for i := range bits {
		switch given := c.number(i + 1); given {
		case 0, 1:
			bits[i] = given == 1
		case -1:
		default:
			return invalid("New permission values must be -1, 0 or 1")
		}
	}
	o.permissions = bits
	return nil
}

func (p *pool[T]) chown(c *call, item T) error {
	o := item.base()
	changed := *o
	if uid := c.number(1); uid >= 0 {
		owner, err := p.inv.users.open(c, uid, manage)
		if err != nil {
			return err
		}
		if other, taken := p.named(o.name, uid); taken && other.base() != o {
			return invalid("user [%d] already owns %s [%d] with NAME %s", uid, p.noun, other.base().id, o.name)
		}
		changed.uid, changed.userName = uid, owner.name
	}
	if gid := c.number(2); gid >= 0 {
		owner, err := p.inv.groups.open(c, gid, use)
		if err != nil {
			return err
		}
		changed.gid, changed.groupName = gid, owner.name
	}
	if counted, ok := any(item).(interface{ usage() usage }); ok {
		gaining := slices.DeleteFunc(changed.accounts(), func(a account) bool { return slices.Contains(o.accounts(), a) })
		if err := p.inv.checkAccounts(c.user, gaining, counted.usage()); err != nil {
			return err
		}
	}
	p.unindex(o)
	*o = changed
	p.index(o)
	return nil
}
