package spec

import (
	"maps"
	"slices"
)

// relation checks the names in a field that refers to objects.
func (c *checker) relation(where string, kind *Kind, field *Field) {
	for _, name := range field.To {
		c.assert(c.schema.Kind(name) != nil, where, "To names %q, which is not a kind", name)
	}
	c.exist(where, "Within", kind.Fields, field.Within...)
	c.exist(where, "Facts", c.targetFields(field), field.Facts...)
	c.conditions(where, "Where", field, field.Where)
	if field.While != "" {
		c.typed(where, "While", kind.Fields, field.While, Bool, "a Bool")
	}
	if take := field.Take; take != nil {
		if into := kind.Field(take.Into); c.assert(into != nil && into != field && into.declarable(), where, "Take.Into names %q, which is not another field that can be declared", take.Into) {
			c.typed(where, "Take.From", c.targetFields(field), take.From, into.Type, "a field of the same type as "+into.Name)
		}
	}
	if field.SharedWith != "" {
		if via := c.reference(where, "SharedWith", kind.Fields, field.SharedWith); via != nil {
			c.typed(where, "SharedWith", c.targetFields(via), field.Name, Links, "Links of what "+field.SharedWith+" refers to")
		}
	}
	if field.Includes != "" {
		if group := c.typed(where, "Includes", kind.Fields, field.Includes, Reference, "a Reference"); group != nil {
			c.assert(!slices.ContainsFunc(group.To, func(to string) bool { return !slices.Contains(field.To, to) }), where,
				"Includes names %q, which refers to other kinds", group.Name)
		}
	}
	if field.Mirror != "" {
		for _, target := range c.targets(field) {
			c.mirror(where, kind, field, target)
		}
	}
	if field.Rivalry != nil {
		c.rivalry(where, kind, field)
	}
}

// targets returns the kinds in the field's To that exist.
func (c *checker) targets(field *Field) []*Kind {
	return slices.DeleteFunc(slices.Clone(c.schema.Kinds), func(kind *Kind) bool { return !slices.Contains(field.To, kind.Name) })
}

// targetFields returns the fields of all the kinds that the field can refer to.
func (c *checker) targetFields(field *Field) (fields []Field) {
	for _, target := range c.targets(field) {
		fields = append(fields, target.Fields...)
	}
	return fields
}

// conditions checks that an object which the field refers to can have each of the values.
func (c *checker) conditions(where, property string, field *Field, values Values) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		c.assert(slices.ContainsFunc(c.targetFields(field), func(f Field) bool {
			return f.Name == name && (f.Type == Text || f.Type == Bool) && f.accepts(values[name])
		}), where, "%s names %q, which is not Text or a Bool that can be %#v", property, name, values[name])
	}
}

func (c *checker) mirror(where string, kind *Kind, field *Field, target *Kind) {
	other := target.Field(field.Mirror)
	if !c.assert(other != nil && slices.Contains(other.To, kind.Name), where, "Mirror names %q, which is not a field of %s that refers to %s", field.Mirror, target.Name, kind.Name) {
		return
	}
	if field.Type == Children {
		c.assert(other.Type == Reference, where, "%s.%s must be a Reference", target.Name, other.Name)
		return
	}
	c.assert(other.Mirror == "", where, "%s.%s may not have a Mirror too", target.Name, other.Name)
	c.assert(other.IsLink() && field.Has(Members) != other.Has(Members), where,
		"it and %s.%s must be links, and just one of them Members", target.Name, other.Name)
}

func (c *checker) rivalry(where string, kind *Kind, field *Field) {
	groups := c.targets(field)
	if field.Has(Members) {
		groups = []*Kind{kind}
	}
	for _, group := range groups {
		if via := c.typed(where, "Rivalry.Via", group.Fields, field.Rivalry.Via, Reference, "a Reference of "+group.Name); via != nil {
			c.conditions(where, "Rivalry.Where", via, field.Rivalry.Where)
		}
	}
}
