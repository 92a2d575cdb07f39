package live

import (
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// Link is one membership. Field belongs to Writer, the end that reads and writes it.
type Link struct {
	Field  *spec.Field
	Writer spec.Ref
	Other  spec.Ref
}

// LinkFrom returns the link that one end states, whichever end that is.
func LinkFrom(schema *spec.Schema, self spec.Ref, field *spec.Field, other spec.Ref) Link {
	if field.Mirror == "" {
		return Link{Field: field, Writer: self, Other: other}
	}
	return Link{Field: schema.Kind(other.Kind).Field(field.Mirror), Writer: other, Other: self}
}

// Member returns the end that is the member.
func (l Link) Member() spec.Ref {
	if l.Field.Has(spec.Members) {
		return l.Other
	}
	return l.Writer
}

// Group returns the end that is the group.
func (l Link) Group() spec.Ref { return l.Opposite(l.Member()) }

// Opposite returns the other end.
func (l Link) Opposite(end spec.Ref) spec.Ref {
	if end == l.Writer {
		return l.Other
	}
	return l.Writer
}

// FieldAt returns the field through which one end can state the link, or nil.
func (l Link) FieldAt(schema *spec.Schema, end spec.Ref) *spec.Field {
	if end == l.Writer {
		return l.Field
	}
	if kind := schema.Kind(end.Kind); kind != nil {
		for i := range kind.Fields {
			if field := &kind.Fields[i]; field.IsLink() && field.Mirror == l.Field.Name && slices.Contains(field.To, l.Writer.Kind) {
				return field
			}
		}
	}
	return nil
}

// Linked returns the other ends that a Link or Links field holds.
func Linked(record spec.Values, field string) []spec.Ref {
	if ref, ok := record[field].(spec.Ref); ok {
		return []spec.Ref{ref}
	}
	return record.Refs(field)
}

// Links returns every live link once, in a stable order.
func Links(schema *spec.Schema, objects []*backends.Object) []Link {
	var links []Link
	for _, object := range objects {
		kind := schema.Kind(object.Kind)
		for i := range kind.Fields {
			field := &kind.Fields[i]
			if !field.IsLink() || field.Mirror != "" || object.Values[field.Name] == nil {
				continue
			}
			others := Linked(object.Values, field.Name)
			slices.SortFunc(others, CompareRefs)
			for _, other := range slices.Compact(others) {
				links = append(links, Link{Field: field, Writer: RefTo(object), Other: other})
			}
		}
	}
	return links
}
