package simulator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// object is what all kinds have. Ownership means nothing to the kinds that are not owned.
type object struct {
	id                  int
	name                string
	uid, gid            int
	userName, groupName string // they outlive the user and the group
	permissions         [9]bool
	lock                *lock
	created             int64
	tpl                 template
}

func (o *object) base() *object { return o }

type entity interface{ base() *object }

func newObject(owner *user, name string, tpl template) object {
	return object{
		name: name, uid: owner.id, gid: owner.gid, userName: owner.name, groupName: owner.groupName,
		permissions: [9]bool{true, true}, created: time.Now().Unix(), tpl: tpl,
	}
}

// uniqueness is the scope in which a name is unique.
type uniqueness int

const (
	globally uniqueness = iota
	perOwner
	never
)

// kind is how oned names and treats one kind of object.
type kind struct {
	api     string // in method names
	tag     string // in documents
	noun    string // in most messages
	aclName string // in messages about rights
	takenBy string // in the message about a duplicate name, if not aclName

	unique                uniqueness
	owned, lockable       bool
	fixedName             bool
	filtered              bool     // the pool takes a filter and a range
	allocateCode          int      // for a refused name, if not codeInternal
	encrypted, restricted []string // attribute paths
	grant                 func(u *user, o *object) right
}

type nameKey struct {
	name  string
	owner int
}

// pool holds the objects of a kind.
type pool[T entity] struct {
	kind
	inv    *inventory
	items  map[int]T
	names  map[nameKey]int
	nextID int

	render func(*document, T)
	// sibling and trailer add to a listing, after each object and after all of them.
	sibling func(*document, T)
	trailer func(*document)
	// accept checks an updated template, which it may amend, and takes the object's fields from it.
	accept func(T, template) error
	// destroy serves delete, for the kinds that have it.
	destroy func(*call, T) error
}

func (p *pool[T]) get(id int) (T, error) {
	item, ok := p.items[id]
	if !ok {
		return item, &failure{codeMissing, id, "Error getting " + p.noun + choose(id == -1, " Pool.", fmt.Sprintf(" [%d].", id))}
	}
	return item, nil
}

func (p *pool[T]) key(name string, owner int) nameKey {
	return nameKey{name, choose(p.unique == perOwner, owner, 0)}
}

func (p *pool[T]) named(name string, owner int) (item T, found bool) {
	id, found := p.names[p.key(name, owner)]
	if found {
		item = p.items[id]
	}
	return item, found
}

func (p *pool[T]) index(o *object) {
	if p.unique != never {
		p.names[p.key(o.name, o.uid)] = o.id
	}
}

func (p *pool[T]) unindex(o *object) { delete(p.names, p.key(o.name, o.uid)) }

func (p *pool[T]) add(item T) int {
	o := item.base()
	o.id = p.nextID
	p.nextID++
	p.items[o.id] = item
	p.index(o)
	p.seal(o.tpl)
	return o.id
}

func (p *pool[T]) remove(item T) {
	p.unindex(item.base())
	delete(p.items, item.base().id)
	p.inv.dropRulesOf(p.aclName, item.base().id)
}

// abandon notes an insert that failed. oned gives the ID back, unless it was 0.
func (p *pool[T]) abandon() { p.nextID = max(p.nextID, 1) }

func (p *pool[T]) sorted() []T {
	items := make([]T, 0, len(p.items))
	for _, id := range slices.Sorted(maps.Keys(p.items)) {
		items = append(items, p.items[id])
	}
	return items
}

func (p *pool[T]) seal(tpl template) {
	for _, path := range p.encrypted {
		tpl.rewrite(path, p.inv.encrypt)
	}
}

func (p *pool[T]) unsealed(tpl template) template {
	tpl = tpl.clone()
	for _, path := range p.encrypted {
		tpl.rewrite(path, p.inv.decrypt)
	}
	return tpl
}

// checkName applies the rules of every kind, and forbids more characters if asked to.
func checkName(name, forbidden string) error {
	if name == "" {
		return invalid("Invalid NAME, it cannot be empty")
	}
	if i := strings.IndexAny(name, "&|:\\\";/'#{}$<>\t\n\v\f\r"+forbidden); i >= 0 {
		return invalid("Invalid NAME, char '%c' is not allowed", name[i])
	}
	if len(name) > 128 {
		return invalid("Invalid NAME, max length is 128 chars")
	}
	return nil
}

// admit checks that the caller may make an object of this name.
func (p *pool[T]) admit(c *call, name string) error {
	if err := p.mayCreate(c.user); err != nil {
		return err
	}
	if err := checkName(name, ""); err != nil {
		return p.notAllocated(err)
	}
	if other, taken := p.named(name, c.user.id); taken {
		by := choose(p.takenBy == "", p.aclName, p.takenBy)
		return p.notAllocated(invalid("NAME is already taken by %s %d.", by, other.base().id))
	}
	return nil
}

// admitTemplate reads the first parameter as a new object, and takes its name out.
func (p *pool[T]) admitTemplate(c *call) (object, error) {
	tpl, err := p.inv.parseNew(c.text(0))
	if err != nil {
		return object{}, err
	}
	if err := p.checkRestricted(c.user, tpl); err != nil {
		return object{}, err
	}
	name := tpl.take("NAME")
	return newObject(c.user, name, tpl), p.admit(c, name)
}

func (k *kind) notAllocated(cause error) error {
	if k.allocateCode == 0 {
		return cause
	}
	return fail(k.allocateCode, "Error allocating a new %s. %s", k.noun, cause)
}

func (k *kind) notDeleted(format string, args ...any) error {
	return refuse("Cannot delete %s. %s", k.noun, fmt.Sprintf(format, args...))
}
