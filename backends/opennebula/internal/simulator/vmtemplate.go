package simulator

import (
	"cmp"
	"fmt"
	"strconv"
)

type vmTemplate struct{ object }

func (inv *inventory) installTemplates() {
	p := install(inv, &pool[*vmTemplate]{
		kind: kind{
			api: "template", tag: "VMTEMPLATE", noun: "virtual machine template", aclName: "TEMPLATE", unique: perOwner,
			owned: true, lockable: true, filtered: true, encrypted: vmEncrypted, restricted: vmRestricted,
		},
		render: inv.renderTemplate, destroy: inv.deleteTemplate,
	})
	inv.templates = p
	inv.reader("template.info", "#?bb", func(c *call) (any, error) { return p.info(c, c.number(0), c.flag(1), c.flag(2)) })
	p.allocator("t", func(c *call) (any, error) {
		o, err := p.admitTemplate(c)
		if err != nil {
			return nil, err
		}
		return p.add(&vmTemplate{o}), nil
	})
	p.deriver("clone", "n?b", &p.nextID, func(c *call, t *vmTemplate) (any, error) {
		copied, err := inv.cloneTemplate(c, t, c.text(1), c.flag(2))
		if err != nil {
			return nil, err
		}
		return copied.id, nil
	})
	p.deriver("instantiate", "n?btb", &inv.vms.nextID, inv.instantiate)
}

// eachImage visits the disks whose image can be found.
func (inv *inventory) eachImage(tpl template, owner int, visit func(index int, disk vector, img *image) error) error {
	for i, disk := range tpl.vectors("DISK") {
		if img, err := inv.findImage(disk, owner); err == nil {
			if err := visit(i, disk, img); err != nil {
				return err
			}
		}
	}
	return nil
}

func (inv *inventory) cloneTemplate(c *call, t *vmTemplate, name string, withImages bool) (*vmTemplate, error) {
	if err := inv.templates.admit(c, name); err != nil {
		return nil, err
	}
	copied := &vmTemplate{newObject(c.user, name, t.tpl.clone())}
	if withImages {
		err := inv.eachImage(copied.tpl, t.uid, func(i int, disk vector, img *image) error {
			id, err := inv.cloneImage(c, img, fmt.Sprintf("%s-disk-%d", name, i), img.datastore)
			delete(disk, "IMAGE")
			disk["IMAGE_ID"] = fmt.Sprint(id)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	inv.templates.add(copied)
	return copied, nil
}

func (inv *inventory) instantiate(c *call, t *vmTemplate) (any, error) {
	if c.flag(4) {
		return nil, refuse("The simulator does not instantiate to persistent.")
	}
	if isYes(t.tpl.get("VROUTER")) {
		return nil, refuse("A virtual router's template makes no other VMs.")
	}
	return inv.makeVM(c, t, c.text(1), c.flag(2), c.text(3), nil)
}

// makeVM lays the caller's text over a template, and then oned's own attributes, which are not checked.
func (inv *inventory) makeVM(c *call, t *vmTemplate, name string, hold bool, text string, own template) (any, error) {
	extra, err := inv.parse(text)
	if err != nil {
		return nil, err
	}
	if err := inv.vms.checkRestrictedKept(c.user, t.tpl, extra); err != nil {
		return nil, err
	}
	tpl := t.tpl.merged(extra).merged(own)
	if c, err = inv.actingAs(c, tpl); err != nil {
		return nil, err
	}
	if err := inv.templates.authorize(c.user, &t.object, use); err != nil {
		return nil, err
	}
	// It takes no right to create VMs, but laying anything over the template counts as creating one.
	if err := inv.templates.mayCreate(c.user); err != nil && text != "" {
		return nil, err
	}
	tpl.set("TEMPLATE_ID", strconv.Itoa(t.id))
	tpl.set("NAME", cmp.Or(name, extra.get("NAME"), fmt.Sprintf("%s-%d", t.name, inv.vms.nextID)))
	return inv.createVM(c, tpl, hold, func(cause error) error {
		return fail(codeAllocate, "Error allocating a new %s. %s", inv.templates.noun, cause)
	})
}

// actingAs applies AS_UID and AS_GID. Only AS_GID takes the caller's groups, and with them its rights, away.
func (inv *inventory) actingAs(c *call, tpl template) (*call, error) {
	actor := *c.user
	if uid := number(tpl.take("AS_UID")); uid > 0 {
		u, err := inv.users.open(c, uid, manage)
		if err != nil {
			return nil, err
		}
		actor.id, actor.name = u.id, u.name
	}
	if gid := number(tpl.take("AS_GID")); gid > 0 {
		g, err := inv.groups.open(c, gid, manage)
		if err != nil {
			return nil, err
		}
		actor.gid, actor.groupName, actor.groups = g.id, g.name, idSet{gid: true}
	}
	return &call{user: &actor, params: c.params}, nil
}

func (inv *inventory) deleteTemplate(c *call, t *vmTemplate) error {
	inv.templates.remove(t)
	if !c.flag(1) {
		return nil
	}
	return inv.eachImage(t.tpl, t.uid, func(_ int, _ vector, img *image) error {
		if err := inv.images.authorize(c.user, &img.object, manage); err != nil {
			return err
		}
		return inv.deleteImage(img, false)
	})
}

func (inv *inventory) renderTemplate(d *document, t *vmTemplate) {
	d.ownership(&t.object)
	d.fields("REGTIME", t.created)
	tpl := t.tpl
	if d.extended {
		tpl = tpl.clone()
		for i, disk := range tpl.vectors("DISK") {
			if img, err := inv.findImage(disk, d.call.user.id); err == nil {
				img.describe(disk)
				disk["DISK_ID"] = strconv.Itoa(i)
			}
		}
	}
	d.template("TEMPLATE", tpl)
}
