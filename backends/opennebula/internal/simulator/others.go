package simulator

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
