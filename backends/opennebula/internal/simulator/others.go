package simulator

import (
	"cmp"
	"strconv"
)

// record is an object of a kind that matters here only for whose it is and what it names.
type record struct {
	object
	documentType int
}

// installRecords adds the kinds that invctl reads before a delete. They store their attributes, and check none.
func (inv *inventory) installRecords() {
	for _, k := range []kind{
		{api: "vntemplate", tag: "VNTEMPLATE", noun: "virtual network template", aclName: "VNTEMPLATE", filtered: true},
		{api: "backupjob", tag: "BACKUPJOB", noun: "backup job", aclName: "BACKUPJOB", filtered: true},
		{api: "marketapp", tag: "MARKETPLACEAPP", noun: "marketplaceapp", aclName: "MARKETPLACEAPP", filtered: true},
		{api: "market", tag: "MARKETPLACE", noun: "marketplace", aclName: "MARKETPLACE"},
	} {
		inv.installRecord(k, "t")
	}

	documents := inv.installRecord(kind{api: "document", tag: "DOCUMENT", noun: "document", aclName: "DOCUMENT", filtered: true}, "ti")
	inv.reader("documentpool.info", "iiii", func(c *call) (any, error) {
		return documents.list(c, false, func(r *record) bool { return r.documentType == c.number(3) })
	})

	routers := inv.installRecord(kind{api: "vrouter", tag: "VROUTER", noun: "virtual router", aclName: "VROUTER", filtered: true}, "t")
	routers.method("instantiate", "iinbt", manage, inv.instantiateRouter)
	routers.destroy = func(_ *call, router *record) error {
		for _, v := range inv.vms.sorted() {
			if v.hardware.get("VROUTER_ID") == strconv.Itoa(router.id) && v.state != vmDone {
				inv.enter(v, vmDone)
			}
		}
		routers.remove(router)
		return nil
	}
}

func (inv *inventory) installRecord(k kind, allocateSignature string) *pool[*record] {
	k.owned, k.unique = true, perOwner
	p := &pool[*record]{kind: k, render: func(d *document, r *record) {
		d.ownership(&r.object)
		d.template("TEMPLATE", r.tpl)
	}}
	install(inv, p)
	p.destroy = func(_ *call, r *record) error {
		p.remove(r)
		return nil
	}
	p.method("delete", "", manage, func(c *call, r *record) error { return p.destroy(c, r) })
	p.allocator(allocateSignature, func(c *call) (any, error) {
		o, err := p.admitTemplate(c)
		if err != nil {
			return nil, err
		}
		return p.add(&record{o, c.number(1)}), nil
	})
	return p
}

// instantiateRouter makes one VM, however many are asked for.
func (inv *inventory) instantiateRouter(c *call, router *record) error {
	t, err := inv.templates.open(c, c.number(2), use)
	if err != nil {
		return err
	}
	tpl := t.tpl.merged(template{"NIC": router.tpl["NIC"]})
	tpl.setAll(vector{"NAME": cmp.Or(c.text(3), "vr-"+router.name), "TEMPLATE_ID": strconv.Itoa(t.id), "VROUTER_ID": strconv.Itoa(router.id)})
	if _, err := inv.createVM(c, tpl, c.flag(4), inv.vms.notAllocated); err != nil {
		return err
	}
	router.tpl.set("TEMPLATE_ID", strconv.Itoa(t.id))
	return nil
}
