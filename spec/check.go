package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Check reports every way in which the schema contradicts itself. It is meant for a backend's tests.
func (s *Schema) Check() error {
	c := checker{schema: s}
	c.assert(s.Name != "" && !strings.Contains(s.Name, "/"), "schema", "needs a Name without a slash")
	c.assert(findField(s.Site, "backend") == nil, "Site", "may not have a field called backend")
	c.fields("Site", nil, s.Site, false)
	taken := map[string]bool{}
	for _, kind := range s.Kinds {
		c.assert(kind.Name != "" && kind.Name != inventoryKind, kind.Name, "needs a Name other than Inventory")
		own := map[string]bool{}
		for _, name := range append([]string{kind.Name}, kind.ShortNames...) {
			c.assert(!taken[strings.ToLower(name)], kind.Name, "the name %q is used by another kind", name)
			own[strings.ToLower(name)] = true
		}
		maps.Copy(taken, own)
		c.kind(kind)
	}
	return errors.Join(c.errs...)
}

type checker struct {
	schema *Schema
	errs   []error
}

func (c *checker) assert(ok bool, where, format string, args ...any) bool {
	if !ok {
		c.errs = append(c.errs, fmt.Errorf("%s/%s: %s", c.schema.Name, where, fmt.Sprintf(format, args...)))
	}
	return ok
}

// exist checks that a property names only fields that there are.
func (c *checker) exist(where, property string, fields []Field, names ...string) {
	for _, name := range names {
		c.assert(findField(fields, name) != nil, where, "%s names %q, which is not a field", property, name)
	}
}

// reference checks that a dotted path leads to a field that refers to objects, and returns that or nil.
func (c *checker) reference(where, property string, fields []Field, path string) *Field {
	field := &Field{Fields: fields}
	for name := range strings.SplitSeq(path, ".") {
		if field = field.Field(name); field == nil {
			break
		}
	}
	if !c.assert(field != nil && field.refers(), where, "%s names %q, which is not a reference", property, path) {
		return nil
	}
	return field
}

func (f *Field) isCollection() bool { return f.Type == List || f.Type == Map || f.Type == Parts }

func (f *Field) refers() bool {
	return f.Type == Reference || f.IsLink() || f.Type == Children || f.isCollection() && f.Of == Reference
}

// targets returns those of the field's To that exist.
func (c *checker) targets(field *Field) []*Kind {
	if field == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.schema.Kinds), func(kind *Kind) bool { return !slices.Contains(field.To, kind.Name) })
}

// someTargetHas checks that a property names fields of a kind that the reference can lead to.
func (c *checker) someTargetHas(where, property string, field *Field, names ...string) {
	var fields []Field
	for _, target := range c.targets(field) {
		fields = append(fields, target.Fields...)
	}
	c.exist(where, property, fields, names...)
}

func (c *checker) kind(kind *Kind) {
	where := kind.Name
	c.assert(kind.Doc != "", where, "has no Doc")
	if name := kind.Field(NameField); name != nil {
		c.assert(name.Type == Text, where, "name must be Text")
	}
	c.exist(where, "Scope", kind.Fields, kind.Scope...)
	if kind.Parent != "" {
		c.reference(where, "Parent", kind.Fields, kind.Parent)
		c.assert(slices.Contains(kind.Scope, kind.Parent), where, "Parent %q is not in Scope", kind.Parent)
	}
	for _, names := range kind.Distinct {
		c.distinct(kind, names)
	}
	for _, path := range kind.Lock {
		c.reference(where, "Lock", kind.Fields, path)
	}
	for _, need := range kind.Needs {
		c.reference(where, "Needs.Via", kind.Fields, need.Via)
		if other := c.schema.Kind(need.Kind); c.assert(other != nil, where, "Needs names %q, which is not a kind", need.Kind) {
			c.reference(where, "Needs.Field", other.Fields, need.Field)
		}
	}
	c.fields(where, kind, kind.Fields, true)
}

func (c *checker) distinct(kind *Kind, names []string) {
	if !c.assert(len(names) > 0, kind.Name, "Distinct has an empty set") {
		return
	}
	top, _, nested := strings.Cut(names[0], ".")
	if !nested {
		c.exist(kind.Name, "Distinct", kind.Fields, names...)
		return
	}
	parts := kind.Field(top)
	for _, name := range names {
		inner, within := strings.CutPrefix(name, top+".")
		c.assert(within && parts != nil && parts.Type == Parts && parts.Field(inner) != nil,
			kind.Name, "Distinct names %q, which is not a field of the parts in %s", name, top)
	}
}

// fields checks those of a kind, a record, a part or, with no kind, a site.
func (c *checker) fields(holder string, kind *Kind, fields []Field, top bool) {
	for i := range fields {
		field := &fields[i]
		where := holder + "." + field.Name
		c.assert(field.Name != "" && findField(fields, field.Name) == field, where, "needs a name of its own")
		c.assert(field.Doc != "" || field.Has(ReadOnly), where, "has no Doc")
		c.assert(top || !field.IsLink() && field.Type != Parts && field.Type != Children && field.Take == nil && field.Effect == nil,
			where, "links, parts, children, Take and Effect belong at the top level")
		c.shape(where, field)
		if c.assert(field.refers() == (len(field.To) > 0), where, "references and links need To, and nothing else takes it") &&
			field.refers() && c.assert(kind != nil, where, "a site cannot refer to objects") {
			c.relation(where, kind, field)
		}
		c.fields(where, kind, field.Fields, false)
	}
}

func (c *checker) shape(where string, field *Field) {
	c.assert(field.Type != Record || len(field.Fields) > 0, where, "a Record needs Fields")
	c.assert(len(field.Fields) == 0 || field.Type == Record || field.isCollection(), where, "only records and collections take Fields")
	c.assert(!field.isCollection() || len(field.Fields) > 0 || field.Of < Record, where, "Of must be a scalar type")
	c.assert(len(field.Key) == 0 || field.Type == Parts, where, "only Parts take a Key")
	c.exist(where, "Key", field.Fields, field.Key...)
	c.assert(len(field.Enum) == 0 || field.Type == Text || field.isCollection() && field.Element().Type == Text, where, "only Text takes an Enum")
	c.assert(!field.Has(Required) || field.declarable(), where, "is Required, but cannot be declared")
}

func (c *checker) relation(where string, kind *Kind, field *Field) {
	for _, name := range field.To {
		c.assert(c.schema.Kind(name) != nil, where, "To names %q, which is not a kind", name)
	}
	c.exist(where, "Within", kind.Fields, field.Within...)
	if field.While != "" {
		c.exist(where, "While", kind.Fields, field.While)
	}
	c.someTargetHas(where, "Where", field, slices.Sorted(maps.Keys(field.Where))...)
	if field.Take != nil {
		c.someTargetHas(where, "Take.From", field, field.Take.From)
		c.exist(where, "Take.Into", kind.Fields, field.Take.Into)
	}
	if field.SharedWith != "" {
		if via := c.reference(where, "SharedWith", kind.Fields, field.SharedWith); via != nil {
			c.someTargetHas(where, "SharedWith", via, field.Name)
		}
	}
	if field.Includes != "" {
		c.reference(where, "Includes", kind.Fields, field.Includes)
	}
	c.assert(field.Type != Children || field.Mirror != "", where, "Children need a Mirror")
	for _, target := range c.targets(field) {
		if field.Mirror != "" {
			c.mirror(where, kind, field, target)
		}
	}
	if field.Rivalry != nil {
		groups := c.targets(field)
		if field.Has(Members) {
			groups = []*Kind{kind}
		}
		for _, group := range groups {
			if via := c.reference(where, "Rivalry.Via", group.Fields, field.Rivalry.Via); via != nil {
				c.someTargetHas(where, "Rivalry.Where", via, slices.Sorted(maps.Keys(field.Rivalry.Where))...)
			}
		}
	}
}

func (c *checker) mirror(where string, kind *Kind, field *Field, target *Kind) {
	other := c.reference(where, "Mirror", target.Fields, field.Mirror)
	if other == nil {
		return
	}
	c.assert(slices.Contains(other.To, kind.Name) && other.Mirror == "", where,
		"%s.%s must refer to %s, and have no Mirror itself", target.Name, other.Name, kind.Name)
	if field.Type != Children {
		c.assert(field.IsLink() && other.IsLink() && field.Has(Members) != other.Has(Members), where,
			"it and %s.%s must be links, and just one of them Members", target.Name, other.Name)
	}
}
