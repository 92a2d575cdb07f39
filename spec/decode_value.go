package spec

import (
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

func (f *Field) declarable() bool { return f.Type != Children && !f.Has(ReadOnly) }

func (f *Field) nullable() bool {
	return !f.HasOwnership() && (f.Type == Text || f.Type == List || f.Has(Nullable))
}

func fieldNames(fields []Field, keep func(*Field) bool) []string {
	var names []string
	for i := range fields {
		if keep(&fields[i]) {
			names = append(names, fields[i].Name)
		}
	}
	return names
}

// record decodes a map by its fields. With checkRequired, it reports those that are Required and missing.
func (d *decoder) record(n *tree.Node, fields []Field, checkRequired bool) Values {
	values := make(Values, len(n.Items)/2)
	for key, value := range n.Entries() {
		switch field := findField(fields, key.Text); {
		case field == nil:
			d.unknownField(key, fieldNames(fields, (*Field).declarable))
		case field.Type == Children:
			d.fail(key, "%s cannot be listed here: declare each %s in a document of its own; ownership and absent can name this field",
				field.Name, strings.Join(field.To, " or "))
		case field.Has(ReadOnly):
			d.fail(key, "%s is reported by the platform, and cannot be declared", field.Name)
		default:
			d.inField(field.Name, func() { values[field.Name] = d.value(value, field) })
		}
	}
	for i := 0; checkRequired && i < len(fields); i++ {
		d.require(n, values, &fields[i])
	}
	return values
}

func (d *decoder) require(n *tree.Node, values Values, field *Field) {
	if !field.Has(Required) {
		return
	}
	if value := n.Get(field.Name); value == nil {
		d.fail(n, "%s is required", field.Name)
	} else if value.Kind == tree.Null && field.nullable() || values[field.Name] == "" {
		d.fail(value, "%s is required, and may not be empty", field.Name)
	}
}

func (d *decoder) value(n *tree.Node, field *Field) any {
	if n.Kind == tree.Null {
		d.null(n, field)
		return nil
	}
	defer func(secret bool) { d.secret = secret }(d.secret)
	d.secret = d.secret || field.Has(Sensitive) || mayHoldPassword(n.Text)
	switch field.Type {
	case List, Parts, Links:
		return d.list(n, field)
	case Map:
		return d.entries(n, field)
	default:
		return d.element(n, field)
	}
}

// bareKey is the message for what is usually the end of a text, cut off at a comma. It would clear that field or key.
const bareKey = "this key has no colon: inside {…} a comma ends a value, so put text that has one in quotes. To clear a key, write KEY: null"

// null refuses an empty field that cannot be cleared, so that a stray `disks:` never removes a disk.
func (d *decoder) null(n *tree.Node, field *Field) {
	switch {
	case n.Bare:
		d.fail(n, bareKey)
	case field.nullable():
	case field.Has(AlwaysShared):
		d.fail(n, "has no value; leave the field out, or remove keys by naming them in absent")
	case field.Type == Map:
		d.fail(n, "has no value; to remove every key write {} with ownership exclusive, or name some in absent")
	case field.HasOwnership():
		d.fail(n, "has no value; to remove everything write [] with ownership exclusive, or name some in absent")
	default:
		d.fail(n, "has no value, and cannot be cleared; give it one, or leave the field out")
	}
}

// element decodes and normalises anything but a collection.
func (d *decoder) element(n *tree.Node, field *Field) any {
	before := d.count
	var value any
	switch {
	case field.Type == Password || field.Type == Text && field.Has(MayBeSecret) && n.Kind == tree.Map:
		return d.secretSource(n)
	case field.Type != Record:
		value = d.scalar(n, field)
	case d.expect(n, tree.Map, "a map of fields"):
		value = d.record(n, field.Fields, true)
	}
	if d.count > before {
		return nil
	}
	return d.normalize(n, field, value)
}

func (d *decoder) normalize(n *tree.Node, field *Field, value any) any {
	if field.Normalize == nil {
		return value
	}
	normal, err := field.Normalize(value)
	switch {
	case err == nil:
		return normal
	case d.secret:
		d.fail(n, "the value given is not valid; see `invctl explain` for this field")
	default:
		d.fail(n, "%v", err)
	}
	return nil
}

func (d *decoder) list(n *tree.Node, field *Field) any {
	if !d.expect(n, tree.List, "a list") {
		return nil
	}
	element := field.Element()
	items := make([]any, 0, len(n.Items))
	seen := map[string]int{}
	for i, written := range n.Items {
		d.at(step{index: i + 1}, func() {
			before := d.count
			parts := d.spread(written, field)
			if len(parts) > 1 {
				d.noteSpread(field, len(items), len(parts))
			}
			for _, item := range parts {
				value := d.element(item, &element)
				items = append(items, value)
				if d.count > before || field.Type == List || !d.hasKey(item, field, value) {
					return
				}
				if item == written && len(n.Items) == 1 {
					return
				}
				id := partIdentity(value, field.Key)
				if first, repeated := seen[id]; !repeated {
					seen[id] = i
				} else if first == i {
					d.fail(item, "two items of one of its lists mean the same: remove one")
				} else if len(field.Key) > 0 {
					d.fail(item, "has the same %s as %s[%d]", strings.Join(field.Key, " and "), field.Name, first)
				} else {
					d.fail(item, "repeats %s[%d]", field.Name, first)
				}
			}
		})
	}
	return items
}

func (d *decoder) hasKey(n *tree.Node, field *Field, part any) bool {
	for _, name := range field.Key {
		if value := as[Values](part)[name]; value != nil && value != "" {
			return true
		}
	}
	if len(field.Key) > 0 {
		d.fail(n, "needs %s, which identifies it among the others", strings.Join(field.Key, " or "))
	}
	return len(field.Key) == 0
}

// partIdentity is the identity of a part's key fields or, with none, of its content.
func partIdentity(part any, key []string) string {
	switch len(key) {
	case 0:
		return identity(part)
	case 1:
		return identity(as[Values](part)[key[0]])
	}
	values := make([]any, len(key))
	for i, name := range key {
		values[i] = as[Values](part)[name]
	}
	return identity(values)
}

func (d *decoder) entries(n *tree.Node, field *Field) any {
	if !d.expect(n, tree.Map, "a map") {
		return nil
	}
	element, secret := field.Element(), d.secret
	values := make(Values, len(n.Items)/2)
	for key, value := range n.Entries() {
		name := d.mapKey(key, field)
		if name == "" {
			continue
		}
		if values.Has(name) {
			d.fail(key, "key %.80q is repeated: the platform reads it as %.80q", key.Text, name)
		}
		values[name] = nil
		if value.Bare {
			d.fail(value, bareKey) // without the key, which may be the end of a password
		} else if value.Kind != tree.Null {
			d.secret = secret || field.SecretKey != nil && (field.SecretKey(name) || field.SecretKey(key.Text))
			d.inField(key.Text, func() { values[name] = d.element(value, &element) })
			d.secret = secret
		}
	}
	return values
}

// mapKey returns the normalised key, or "" after reporting why not.
func (d *decoder) mapKey(n *tree.Node, field *Field) string {
	key := n.Text
	if key != "" && field.NormalizeKey != nil {
		var err error
		if key, err = field.NormalizeKey(key); err != nil {
			d.fail(n, "%v", err)
			return ""
		}
	}
	if key == "" {
		d.fail(n, "a key may not be empty")
	}
	return key
}
