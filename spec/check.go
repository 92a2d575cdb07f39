package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Check reports every way in which the schema contradicts itself: a flag or member where it has no meaning,
// a name that leads to nothing or to the wrong type, a default that the field would not accept.
// It is meant for a backend's tests. Its errors read like this:
//
//	toy/Machine.cpus: Unordered belongs on a List
//	toy/Machine: Scope names "foldr", which is not a field
func (s *Schema) Check() error {
	c := checker{schema: s}
	c.assert(s.Name != "" && !strings.Contains(s.Name, "/"), "schema", "needs a Name without a slash")
	c.assert(findField(s.Site, "backend") == nil, "Site", "may not have a field called backend")
	c.fields("Site", nil, nil, s.Site)
	taken, resources := map[string]bool{}, map[string]bool{}
	for _, kind := range s.Kinds {
		c.assert(kind.Name != "" && kind.Name != inventoryKind, kind.Name, "needs a Name other than Inventory")
		own := map[string]bool{}
		for _, name := range append([]string{kind.Name}, kind.ShortNames...) {
			c.assert(!taken[strings.ToLower(name)], kind.Name, "the name %q is used by another kind", name)
			own[strings.ToLower(name)] = true
		}
		maps.Copy(taken, own)
		for _, resource := range slices.Sorted(maps.Keys(kind.Terraform)) {
			c.assert(kind.Terraform[resource] != "", kind.Name, "Terraform names no attribute for %q", resource)
			c.assert(!resources[resource], kind.Name, "the Terraform resource %q is used by another kind", resource)
			resources[resource] = true
		}
		c.kind(kind)
	}
	if s.Lease.Kind != "" {
		kind := s.Kind(s.Lease.Kind)
		if c.assert(kind != nil && kind.Unique, "Lease", "needs a Kind that is Unique") {
			c.exist("Lease", "Values", kind.Fields, slices.Collect(maps.Keys(s.Lease.Values))...)
		}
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

// typed checks that a property names a field of one type, and returns that or nil.
func (c *checker) typed(where, property string, fields []Field, name string, want Type, what string) *Field {
	i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == name && f.Type == want })
	if !c.assert(i >= 0, where, "%s names %q, which is not %s", property, name, what) {
		return nil
	}
	return &fields[i]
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

func (c *checker) kind(kind *Kind) {
	where := kind.Name
	c.assert(kind.Doc != "", where, "has no Doc")
	c.assert(kind.MarkerLimit >= 0, where, "MarkerLimit may not be negative")
	c.exist(where, "Scope", kind.Fields, kind.Scope...)
	if kind.Parent != "" {
		c.typed(where, "Parent", kind.Fields, kind.Parent, Reference, "a Reference")
		c.assert(slices.Contains(kind.Scope, kind.Parent), where, "Parent %q is not in Scope", kind.Parent)
	}
	for _, names := range kind.Distinct {
		c.distinct(kind, names)
	}
	if kind.Guest != nil {
		c.guest(kind)
	}
	for _, claim := range kind.Claims {
		c.claim(kind, claim)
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
	c.fields(where, kind, nil, kind.Fields)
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

// fields checks those of a kind, of a record or part in it or, with no kind, of a site.
func (c *checker) fields(path string, kind *Kind, holder *Field, fields []Field) {
	for i := range fields {
		field, where := placed{&fields[i], kind, holder}, path+"."+fields[i].Name
		c.assert(field.Name != "" && findField(fields, field.Name) == field.Field, where, "needs a name of its own")
		c.assert(field.Doc != "" || field.Has(ReadOnly), where, "has no Doc")
		before := len(c.errs)
		c.shape(where, field)
		for _, rule := range placements {
			c.assert(!rule.used(field.Field) || rule.allowed(field), where, "%s belongs on %s", rule.name, rule.belongs)
		}
		if len(c.errs) == before { // the rest would only repeat those errors in other words
			c.commonName(where, field)
			c.values(where, field.Field)
			if field.refers() {
				c.relation(where, kind, field.Field)
			}
		}
		c.fields(where, kind, field.Field, field.Fields)
	}
}

// shape checks that a field has what its type needs.
func (c *checker) shape(where string, field placed) {
	c.assert(field.Type >= Text && field.Type <= Children, where, "has an unknown Type")
	c.assert(field.Flags < Cascades<<1, where, "has an unknown flag")
	c.assert(field.topLevel() || !field.relates() && field.Type != Parts, where, "links, Parts and Children belong at the top level of a kind")
	c.assert(field.Type != Record || len(field.Fields) > 0, where, "a Record needs Fields")
	c.assert(field.Of >= Text && field.Of < Record, where, "Of must be a scalar type")
	c.assert(!field.refers() || len(field.To) > 0, where, "references and links need To")
	c.assert(!field.refers() || field.kind != nil, where, "a site cannot refer to objects")
	c.assert(field.Type != Children || field.Mirror != "", where, "Children need a Mirror")
}

// commonName checks the fields that mean the same on every platform.
func (c *checker) commonName(where string, field placed) {
	switch {
	case field.Name == NameField && field.topLevel():
		c.assert(field.Type == Text, where, "must be Text")
	case field.Name == OwnerField && field.topLevel():
		c.assert(field.Type == Reference, where, "must be a Reference")
	case field.Name == ManagedByField:
		c.assert(field.Type == Text && field.Has(ReadOnly) && field.inPart(), where, "must be ReadOnly Text in Parts")
	}
}

// values checks a field's Key, Enum and Default.
func (c *checker) values(where string, field *Field) {
	for _, name := range field.Key {
		key := field.Field(name)
		c.assert(key != nil && key.Type < Record && key.declarable(), where, "Key names %q, which is not a scalar that can be declared", name)
	}
	for i, choice := range field.Enum {
		c.assert(!slices.Contains(field.Enum[:i], choice), where, "Enum repeats %q", choice)
	}
	c.assert(field.Default == nil || field.accepts(field.Default), where, "Default is %#v, which is not a value of the field as it would be decoded", field.Default)
}

// accepts reports whether a value has the field's Go type, is among its choices, and is normalised.
func (f *Field) accepts(value any) bool {
	element, fits := f.Element(), false
	switch v := value.(type) {
	case string:
		fits = f.Type == Text && (len(f.Enum) == 0 || slices.Contains(f.Enum, v))
	case int64:
		fits = f.Type == Int
	case float64:
		fits = f.Type == Decimal
	case bool:
		fits = f.Type == Bool
	case Bytes:
		fits = f.Type == Size
	case Ref:
		return (f.Type == Reference || f.IsLink()) && v.ID+v.Name != "" && (v.Kind == "" || slices.Contains(f.To, v.Kind))
	case []any:
		return (f.Type == List || f.Type == Parts) && !slices.ContainsFunc(v, func(item any) bool { return !element.accepts(item) })
	case Values:
		for name, item := range v {
			if inner := f.Field(name); f.Type == Map && !element.accepts(item) || f.Type == Record && (inner == nil || !inner.accepts(item)) {
				return false
			}
		}
		return f.Type == Map || f.Type == Record
	}
	if !fits || f.Normalize == nil {
		return fits
	}
	normal, err := f.Normalize(value)
	return err == nil && normal == value
}
