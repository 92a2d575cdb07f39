package simulator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// document builds the XML that info calls return.
type document struct {
	strings.Builder
	call *call
	// listing is set in pools, which leave some fields out, and extended where a call asks for more.
	listing, extended bool
	// show is how stored attributes are shown: it may decrypt them.
	show func(template) template
}

func (d *document) element(name string, content func()) {
	d.WriteString("<" + name + ">")
	content()
	d.WriteString("</" + name + ">")
}

// fields writes names and values, which alternate.
func (d *document) fields(pairs ...any) {
	for pair := range slices.Chunk(pairs, 2) {
		d.element(pair[0].(string), func() {
			switch v := pair[1].(type) {
			case string:
				d.WriteString(escapeXML(v))
			case bool:
				fmt.Fprint(d, bit(v))
			case idSet:
				for _, id := range v.sorted() {
					d.fields("ID", id)
				}
			default:
				fmt.Fprint(d, v)
			}
		})
	}
}

func (d *document) record(name string, pairs ...any) {
	d.element(name, func() { d.fields(pairs...) })
}

func (d *document) empty(names ...string) {
	for _, name := range names {
		d.WriteString("<" + name + "/>")
	}
}

func (d *document) cdata(name, text string) {
	d.element(name, func() { d.WriteString("<![CDATA[" + text + cdataEnd) })
}

func (d *document) vectorFields(fields vector) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		d.cdata(key, fields[key])
	}
}

func (d *document) template(name string, tpl template) {
	if d.show != nil {
		tpl = d.show(tpl)
	}
	d.element(name, func() {
		for _, key := range slices.Sorted(maps.Keys(tpl)) {
			for _, v := range tpl[key] {
				if v.fields == nil {
					d.cdata(key, v.text)
				} else {
					d.element(key, func() { d.vectorFields(v.fields) })
				}
			}
		}
	})
}

func (d *document) identity(o *object) {
	d.fields("ID", o.id, "UID", o.uid, "GID", o.gid, "UNAME", o.userName, "GNAME", o.groupName, "NAME", o.name)
}

// ownership starts the document of a kind that has an owner.
func (d *document) ownership(o *object) {
	d.identity(o)
	if o.lock != nil {
		d.record("LOCK", "LOCKED", int(o.lock.level), "OWNER", o.lock.owner, "TIME", o.lock.time, "REQ_ID", 0)
	}
	d.element("PERMISSIONS", func() {
		for i, name := range permissionNames {
			d.fields(name, o.permissions[i])
		}
	})
}
