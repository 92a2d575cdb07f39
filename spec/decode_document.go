package spec

import (
	"errors"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

// decodeDocument returns nil if the document's name or site is not valid. After any other error it still returns
// the document, so that a second one with the same name is reported too.
func (l *loader) decodeDocument(root *tree.Node, schema *Schema, kind *Kind) *Document {
	if root.Kind != tree.Map {
		return nil
	}
	d := &l.decoder
	doc := &Document{Backend: schema.Name, Kind: kind, Position: Position(root.Position)}
	if l.expander.InUse() {
		doc.Via = l.where()
	}
	metadata, spec, ownership, absent := root.Get("metadata"), root.Get("spec"), root.Get("ownership"), root.Get("absent")
	doc.Positions = fieldPositions(kind, root, metadata, spec, ownership, absent)

	doc.Name = d.metadataName(root, metadata)
	var stated *tree.Node
	before := l.count
	d.inField("metadata", func() {
		stated = d.optionalText(metadata, "site")
		l.decodeMetadata(doc, metadata)
	})
	placed := false
	if stated != nil || l.count == before {
		doc.Site, placed = l.siteOf(root, stated, schema.Name)
	}
	d.spreads = nil
	d.inField("spec", func() { d.spec(doc, root, spec) })
	d.inField("ownership", func() { d.ownership(doc, ownership) })
	d.inField("absent", func() { d.absent(doc, absent) })
	if l.spreads != nil && d.spreads != nil {
		l.spreads[doc] = d.spreads
	}
	d.checkAddresses(doc)
	d.inField("waitFor", func() { d.waitFor(doc, root.Get("waitFor")) })
	d.inField("after", func() { d.after(doc, root.Get("after")) })
	if doc.Name == "" || !placed {
		return nil
	}
	return doc
}

func fieldPositions(kind *Kind, root, metadata, spec, ownership, absent *tree.Node) []FieldPosition {
	var buffer [32]FieldPosition
	positions := buffer[:0]
	note := func(section *tree.Node, name func(string) string) {
		for key := range section.Entries() {
			at := key.Position
			if section.Origin != nil { // the key is in a variable, perhaps in another file
				at = section.Position
			}
			positions = append(positions, FieldPosition{Field: name(key.Text), Line: int32(at.Line), Column: int32(at.Column)})
		}
	}
	note(metadata, func(name string) string {
		switch name { // most documents have these, and share the text
		case "name":
			return "metadata.name"
		case "id":
			return "metadata.id"
		}
		return "metadata." + name
	})
	note(spec, func(name string) string {
		if field := kind.Field(name); field != nil {
			return field.Name
		}
		return name
	})
	note(ownership, func(name string) string { return "ownership." + name })
	note(absent, func(name string) string { return "absent." + name })
	for key := range root.Entries() {
		if key.Text == "waitFor" || key.Text == "after" {
			positions = append(positions, FieldPosition{Field: key.Text, Line: int32(key.Position.Line), Column: int32(key.Position.Column)})
		}
	}
	return slices.Clone(positions)
}

func (l *loader) decodeMetadata(doc *Document, n *tree.Node) {
	d := &l.decoder
	d.allowKeys(n, "name", "site", "id", "renamedFrom", "protect", "labels")
	if id := d.optionalText(n, "id"); id != nil {
		doc.ID = id.Text
	}
	if former := d.optionalText(n, "renamedFrom"); former != nil {
		d.inField("renamedFrom", func() {
			doc.RenamedFrom = d.key(former)
			l.needMarker(former, doc.Kind)
		})
	}
	if protect := n.Get("protect"); protect != nil && protect.Kind != tree.Null {
		d.inField("protect", func() {
			if value, ok := d.scalar(protect, &Field{Type: Bool}).(bool); ok {
				if doc.Protect = &value; value {
					l.needMarker(protect, doc.Kind)
				}
			}
		})
	}
	d.inField("labels", func() {
		if labels := n.Get("labels"); d.optionalMap(labels) && len(labels.Items) > 0 {
			doc.Labels = make(map[string]string, len(labels.Items)/2)
			for key, value := range labels.Entries() {
				d.inField(key.Text, func() { d.expect(value, tree.Scalar, "text") })
				doc.Labels[key.Text] = value.Text
			}
		}
	})
}

func (l *loader) needMarker(n *tree.Node, kind *Kind) {
	switch {
	case kind.MarkerLimit == 0:
		l.decoder.fail(n, "this needs a marker on the object, and a %s has no room for one", kind.Name)
	case l.inventoryAt == nil && !l.inventoryUnknown:
		l.decoder.fail(n, "this needs a marker on the object, and none is written without an Inventory document; add one")
	}
}

func (d *decoder) spec(doc *Document, root, n *tree.Node) {
	kind, before := doc.Kind, d.count
	if n == nil || n.Kind == tree.Null {
		n = tree.NewMap(root.Position)
	}
	if !d.expect(n, tree.Map, "a map") {
		return
	}
	doc.Spec = d.record(n, kind.Fields, false)
	named := kind.Field(NameField)
	for i := range kind.Fields {
		if field := &kind.Fields[i]; field != named {
			d.require(n, doc.Spec, field)
		}
	}
	if name := n.Get(NameField); named != nil && name != nil && name.Kind == tree.Null {
		d.inField(NameField, func() { d.fail(name, "may not be null; leave it out to use metadata.name") })
	}
	if d.count > before {
		return
	}
	if kind.Expand != nil && !d.expand(doc, n) {
		return
	}
	if named != nil && !doc.Spec.Has(NameField) && doc.Name != "" {
		d.inField(NameField, func() { doc.Spec[NameField] = d.normalize(root.Get("metadata").Get("name"), named, doc.Name) })
	}
}

func (d *decoder) expand(doc *Document, n *tree.Node) bool {
	expanded, err := doc.Kind.Expand(doc.Spec)
	if fieldErr, ok := errors.AsType[*FieldError](err); ok {
		top, _, _ := strings.Cut(strings.ReplaceAll(fieldErr.Field, "[", "."), ".")
		d.addf(doc.At(top), "spec.%v", fieldErr)
	} else if err != nil {
		d.fail(n, "%v", err)
	} else if doc.Spec = expanded; expanded == nil {
		doc.Spec = Values{}
	}
	return err == nil
}

// eachField visits the entries of ownership or absent, which are keyed by the kind's fields.
func (d *decoder) eachField(n *tree.Node, kind *Kind, visit func(field *Field, key, value *tree.Node)) {
	if !d.optionalMap(n) {
		return
	}
	for key, value := range n.Entries() {
		if field := kind.Field(key.Text); field == nil || field.Has(ReadOnly) {
			d.unknownField(key, fieldNames(kind.Fields, func(f *Field) bool { return !f.Has(ReadOnly) }))
		} else {
			d.inField(field.Name, func() { visit(field, key, value) })
		}
	}
}

// ownerships returns what a field's ownership may be.
func (f *Field) ownerships() []string {
	var allowed []string
	if f.HasOwnership() {
		allowed = append(allowed, string(Shared))
		if !f.Has(AlwaysShared) {
			allowed = append(allowed, string(Exclusive))
		}
	}
	if f.declarable() && f.Name != NameField {
		allowed = append(allowed, string(Initial))
	}
	return allowed
}

func (d *decoder) ownership(doc *Document, n *tree.Node) {
	d.eachField(n, doc.Kind, func(field *Field, _, value *tree.Node) {
		allowed := field.ownerships()
		if !d.expect(value, tree.Scalar, "shared, exclusive or initial") {
			return
		}
		switch stated := Ownership(strings.ToLower(value.Text)); {
		case slices.Contains(allowed, string(stated)):
			if doc.Ownership == nil {
				doc.Ownership = map[string]Ownership{}
			}
			doc.Ownership[field.Name] = stated
		case len(allowed) == 0:
			d.fail(value, "the name is always managed, and takes no ownership")
		case stated == Exclusive && field.HasOwnership():
			d.fail(value, "cannot be exclusive, since the platform keeps keys of its own here; remove keys with absent or null")
		case stated == Shared || stated == Exclusive:
			d.fail(value, "%s is for maps, parts and memberships; this field is written whole, and can only be initial", stated)
		default:
			d.fail(value, "cannot be %s%s", d.describe(value), choices(value.Text, allowed))
		}
	})
}
