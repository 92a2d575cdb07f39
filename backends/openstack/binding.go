package openstack

import (
	"strings"

	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

// field is a field of the schema, with the API's attribute that it is read from and written to.
//
//	bind("enable_dhcp", spec.Field{Name: "dhcp", Type: spec.Bool, Doc: "Whether DHCP serves it."})
//
// That line is all that a plain field needs. Its type says how to convert it: a reference is an ID, a size is in GiB,
// and a choice is in upper case for Octavia.
type field struct {
	spec.Field
	attr  string  // empty for a custom field
	inner []field // of a record, or of each element of a list
}

// bind declares a field that is one attribute as it stands.
func bind(attr string, described spec.Field, inner ...field) field {
	described.Fields = schemaOf(inner)
	return field{Field: described, attr: attr, inner: inner}
}

// custom declares a field that its kind's functions read and write, or that only the engine uses.
func custom(described spec.Field) field { return field{Field: described} }

func schemaOf(fields []field) []spec.Field {
	var described []spec.Field
	for _, f := range fields {
		described = append(described, f.Field)
	}
	return described
}

// element describes one element of a list.
func (f field) element() field {
	f.Field = f.Element()
	return f
}

// fromAPI turns the attributes of a record into values.
func fromAPI(fields []field, r record) spec.Values {
	values := spec.Values{}
	for _, f := range fields {
		if value := f.fromAPI(r[f.attr]); f.attr != "" && value != nil {
			values[f.Name] = value
		}
	}
	return values
}

func (f field) fromAPI(raw any) any {
	switch raw := raw.(type) {
	case []any:
		element, list := f.element(), make([]any, 0, len(raw))
		for _, item := range raw {
			if value := element.fromAPI(item); value != nil {
				list = append(list, value)
			}
		}
		return list
	case map[string]any:
		if f.Type != spec.Map {
			return fromAPI(f.inner, raw)
		}
		entries := spec.Values{}
		for key := range raw {
			entries[key] = record(raw).text(key)
		}
		return entries
	case float64:
		if f.Type == spec.Size {
			return spec.Bytes(raw) * spec.GiB
		}
		return int64(raw)
	case string:
		return f.textFromAPI(raw)
	default:
		return raw
	}
}

func (f field) textFromAPI(text string) any {
	switch {
	case len(f.To) > 0 && text == "":
		return nil
	case len(f.To) > 0:
		return spec.Ref{Kind: f.To[0], ID: text}
	case len(f.Enum) > 0:
		return strings.ToLower(text)
	default:
		return text
	}
}

// toAPI turns the values that are attributes into a record for a service.
func toAPI(s *api.Service, fields []field, values spec.Values) record {
	r := record{}
	for _, f := range fields {
		if f.attr != "" && values.Has(f.Name) {
			r[f.attr] = f.toAPI(s, values[f.Name])
		}
	}
	return r
}

func (f field) toAPI(s *api.Service, value any) any {
	switch value := value.(type) {
	case []any:
		element, list := f.element(), make([]any, len(value))
		for i, item := range value {
			list[i] = element.toAPI(s, item)
		}
		return list
	case spec.Values:
		if f.Type != spec.Map {
			return toAPI(s, f.inner, value)
		}
		entries := map[string]any{}
		for key, entry := range value {
			if entry != nil {
				entries[key] = entry
			}
		}
		return entries
	case spec.Ref:
		return value.ID
	case spec.Bytes:
		return int64(value / spec.GiB)
	case string:
		if value == "" {
			return f.emptyForAPI()
		}
		if len(f.Enum) > 0 && s == api.Octavia {
			return strings.ToUpper(value)
		}
		return value
	case nil:
		return f.emptyForAPI()
	default:
		return value
	}
}

// emptyForAPI is what clears a field. The APIs refuse null for names, descriptions, domains and collections.
func (f field) emptyForAPI() any {
	switch {
	case f.Name == "name", f.Name == "description", f.Name == "dnsDomain":
		return ""
	case f.Type == spec.Map:
		return map[string]any{}
	case f.Type == spec.List, f.Type == spec.Parts, f.Type == spec.Links:
		return []any{}
	default:
		return nil
	}
}
