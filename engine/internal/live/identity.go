package live

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// IdentityFields lists the fields by which a document without ID or marker finds its object; nil if there are none.
func IdentityFields(kind *spec.Kind, declared spec.Values) []string {
	if kind.Field(spec.NameField) == nil {
		for _, fields := range kind.Distinct {
			unstated := func(name string) bool { return values.Empty(declared[name]) && Giver(kind, declared, name) == nil }
			if !slices.ContainsFunc(fields, unstated) {
				return fields
			}
		}
		return nil
	}
	fields := []string{spec.NameField}
	for _, name := range kind.Scope {
		if declared.Has(name) || name == kind.Parent && slices.Contains(kind.Field(name).To, kind.Name) {
			fields = append(fields, name)
		}
	}
	return fields
}

// Giver returns the declared reference that gives a field its value, by spec.Take, or nil.
func Giver(kind *spec.Kind, declared spec.Values, name string) *spec.Field {
	for i := range kind.Fields {
		if field := &kind.Fields[i]; field.Take != nil && field.Take.Into == name && declared[field.Name] != nil {
			return field
		}
	}
	return nil
}
