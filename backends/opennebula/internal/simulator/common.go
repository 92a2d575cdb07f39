package simulator

import "slices"

const (
	modeReplace = 0
	modeMerge   = 1
)

// Pool filters. Zero or more is a user's ID.
const (
	filterPrimaryGroup = -4
	filterMine         = -3
	filterAll          = -2
	filterMyGroups     = -1
)

// install registers the methods that kinds have in common.
func install[T entity](inv *inventory, p *pool[T]) *pool[T] {
	p.inv, p.items, p.names = inv, map[int]T{}, map[nameKey]int{}
	inv.reader(p.api+".info", "#?b", func(c *call) (any, error) { return p.info(c, c.number(0), false, c.flag(1)) })
	inv.reader(p.api+"pool.info", choose(p.filtered, "iii", ""), func(c *call) (any, error) { return p.list(c, false, nil) })
	p.method("update", "t?m", manage, p.update)
	if p.destroy != nil {
		p.method("delete", "?b", choose(p.owned, manage, administer), p.destroy)
	}
	if !p.fixedName {
		p.method("rename", "n", manage, p.rename)
	}
	if p.owned {
		p.method("chown", "ii", manage, p.chown)
		p.method("chmod", "iiiiiiiii", manage, p.chmod)
	}
	if p.lockable {
		inv.writer(p.api+".lock", "#i?b", p.lock)
		inv.writer(p.api+".unlock", "#", p.unlock)
	}
	return p
}

// method registers a write whose first parameter and result are an object's ID.
func (p *pool[T]) method(verb, signature string, wanted right, change func(*call, T) error) {
	p.inv.writer(p.api+"."+verb, "#"+signature, func(c *call) (any, error) {
		item, err := p.open(c, c.number(0), wanted)
		if err != nil {
			return nil, err
		}
		return c.number(0), change(c, item)
	})
}

// allocator registers the kind's allocate.
func (p *pool[T]) allocator(signature string, allocate handler) {
	p.inv.creator(p.api+".allocate", signature, &p.nextID, allocate)
}

// deriver registers a write that makes an object from the one in its first parameter.
func (p *pool[T]) deriver(verb, signature string, nextID *int, derive func(*call, T) (any, error)) {
	p.inv.creator(p.api+"."+verb, "#"+signature, nextID, func(c *call) (any, error) {
		item, err := p.open(c, c.number(0), use)
		if err != nil {
			return nil, err
		}
		return derive(c, item)
	})
}

func (p *pool[T]) info(c *call, id int, extended, decrypt bool) (any, error) {
	item, err := p.openLocked(c, id, use)
	if err != nil {
		return nil, err
	}
	d := &document{call: c, extended: extended}
	if decrypt && c.user.isAdmin() {
		d.show = p.unsealed
	}
	d.element(p.tag, func() { p.render(d, item) })
	return d.String(), nil
}

// list serves a pool call. keep may be nil.
func (p *pool[T]) list(c *call, extended bool, keep func(T) bool) (any, error) {
	filter, start, end := filterAll, -1, -1
	if p.filtered {
		filter, start, end = c.number(0), c.number(1), c.number(2)
	}
	if filter < filterPrimaryGroup {
		return nil, fail(codeArgument, "Incorrect filter_flag")
	}
	paged := end < -1
	items := p.visible(c, func(item T) bool {
		o := item.base()
		inRange := paged || start == -1 || o.id >= start && (end == -1 || o.id <= end)
		return inRange && passes(filter, c.user, o) && (keep == nil || keep(item))
	})
	if paged {
		items = items[min(max(start, 0), len(items)):]
		items = items[:min(-end, len(items))]
	}
	return p.listing(c, extended, items), nil
}

func passes(filter int, u *user, o *object) bool {
	switch filter {
	case filterAll:
		return true
	case filterMine:
		return o.uid == u.id
	case filterMyGroups:
		return o.uid == u.id || u.groups[o.gid]
	case filterPrimaryGroup:
		return o.gid == u.gid
	}
	return o.uid == filter
}

// visible returns those of the wanted objects that the caller may see, in the caller's order.
func (p *pool[T]) visible(c *call, wanted func(T) bool) []T {
	items := slices.DeleteFunc(p.sorted(), func(item T) bool { return !wanted(item) || !p.allows(c.user, item.base(), use) })
	if c.user.tpl.vector("OPENNEBULA")["API_LIST_ORDER"] != "ASC" {
		slices.Reverse(items)
	}
	return items
}

func (p *pool[T]) listing(c *call, extended bool, items []T) string {
	d := &document{call: c, listing: true, extended: extended}
	d.element(p.tag+"_POOL", func() {
		for _, item := range items {
			d.element(p.tag, func() { p.render(d, item) })
			if p.sibling != nil {
				p.sibling(d, item)
			}
		}
		if p.trailer != nil {
			p.trailer(d)
		}
	})
	return d.String()
}

func (p *pool[T]) update(c *call, item T) error {
	mode := c.number(2)
	if mode != modeReplace && mode != modeMerge {
		return fail(codeArgument, "Wrong update type")
	}
	if err := p.store(c, item, mode); err != nil {
		return invalid("Cannot update template. %s", err)
	}
	return nil
}

func (p *pool[T]) store(c *call, item T, mode int) error {
	changes, err := p.inv.parse(c.text(1))
	if err != nil {
		return err
	}
	if !changes.storable() {
		return nil // oned reports success, and stores none of the keys
	}
	o := item.base()
	updated := choose(mode == modeMerge, o.tpl, template{}).merged(changes)
	if err := p.keepRestricted(c.user, o.tpl, updated); err != nil {
		return err
	}
	if p.accept != nil {
		if err := p.accept(item, updated); err != nil {
			return err
		}
	}
	p.seal(updated)
	o.tpl = updated
	return nil
}

func (p *pool[T]) rename(c *call, item T) error {
	o, name := item.base(), c.text(1)
	if other, taken := p.named(name, o.uid); taken && other.base() != o {
		return refuse("%s cannot be renamed to %s because it collides with %[1]s %[3]d", p.noun, name, other.base().id)
	}
	if err := checkName(name, ""); err != nil {
		return refuse("%s", err)
	}
	p.unindex(o)
	o.name = name
	p.index(o)
	return nil
}
