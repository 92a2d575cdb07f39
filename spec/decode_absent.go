package spec

import (
	"slices"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

// absent decodes what a document wants removed. For disks whose Key is slot,
//
//	absent: {disks: [1, {slot: 2}], attributes: [arch]}
//
// gives the parts {slot: 1} and {slot: 2}, and the map key "arch". Naming something that spec also declares is an error.
func (d *decoder) absent(doc *Document, n *tree.Node) {
	d.eachField(n, doc.Kind, func(field *Field, key, list *tree.Node) {
		if !field.HasOwnership() {
			d.fail(key, "absent is for maps, parts and memberships; clear any other field with null in spec")
			return
		}
		if !d.expect(list, tree.List, "a list of what to remove") || len(list.Items) == 0 {
			return
		}
		declared := declaredIn(field, doc.Spec[field.Name])
		items := make([]any, 0, len(list.Items))
		d.secret = field.Has(Sensitive) && field.Type != Map
		for i, written := range list.Items {
			d.at(step{index: i + 1}, func() {
				before := d.count
				for _, item := range d.spread(written, field) {
					value := d.absentItem(item, field)
					if items = append(items, value); d.count == before && declared(value) {
						d.fail(item, "this is also declared in spec.%s; remove it from one of the two", field.Name)
					}
				}
			})
		}
		d.secret = false
		if doc.Absent == nil {
			doc.Absent = map[string][]any{}
		}
		doc.Absent[field.Name] = items
	})
}

func (d *decoder) absentItem(n *tree.Node, field *Field) any {
	element := field.Element()
	switch {
	case field.Type == Map:
		if !d.expect(n, tree.Scalar, "a key") {
			return nil
		}
		return d.mapKey(n, field)
	case field.Type != Parts || len(field.Key) == 0:
		return d.element(n, &element)
	case n.Kind == tree.Scalar:
		n = tree.NewMap(n.Position, tree.NewScalar(n.Position, field.Key[0]), n)
	case !d.expect(n, tree.Map, "a part or its "+field.Key[0]):
		return nil
	}
	before := d.count
	part := d.record(n, field.Fields, false)
	if d.count > before || !d.hasKey(n, field, part) || field.Normalize == nil {
		return part
	}
	// A key alone may be too little for Normalize, which is written for whole parts.
	if normal, err := field.Normalize(part); err == nil {
		return normal
	}
	return part
}

// declaredIn returns a test of whether an item of absent names something in the field's declared value.
func declaredIn(field *Field, declared any) func(item any) bool {
	if field.Type == Map {
		return func(key any) bool { return as[Values](declared)[as[string](key)] != nil }
	}
	known := map[string]map[string]bool{} // by the key fields that the item states
	return func(item any) bool {
		stated := slices.DeleteFunc(slices.Clone(field.Key), func(name string) bool { return as[Values](item)[name] == nil })
		shape := strings.Join(stated, " ")
		if known[shape] == nil {
			known[shape] = map[string]bool{}
			for _, part := range as[[]any](declared) {
				known[shape][partIdentity(part, stated)] = true
			}
		}
		return known[shape][partIdentity(item, stated)]
	}
}
