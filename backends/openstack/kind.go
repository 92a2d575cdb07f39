package openstack

import (
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// kind ties a schema to an API. Listing, the plain fields, the marker, waiting and deleting are the same for all;
// the optional functions cover the rest.
type kind struct {
	spec.Kind
	api *resource
	// attrs names the API's attribute for each field that is one as it stands, with "field.part" inside a record.
	attrs   map[string]string
	markers markerStore // nil where there is no room
	life    *lifecycle  // nil where a change is complete when its call returns
	// undeclarable lists the API's attributes that matter when they are set, and that no field states.
	undeclarable []string

	list   func(*reader) ([]record, error)               // in place of the project's own records
	get    func(r *reader, id string) (record, error)    // in place of a GET
	read   func(*reader, record, *backends.Object) error // adds what attrs cannot
	locate func(*writer) *resource                       // in place of api, for a write

	// balancer returns the ID of the load balancer that a write keeps busy.
	balancer func(*writer) (string, error)
	prepare  func(w *writer, body record) error // amends the body of a create or an update
	created  func(*writer) error                // finishes a create, once the object is ready
	update   func(*writer) error                // writes what attrs cannot
	remove   func(*writer) error                // in place of a plain delete
	links    map[string]func(w *writer, join bool) error
}

// commonAttrs hold for every kind that has such a field.
var commonAttrs = map[string]string{
	"name": "name", "description": "description", "enabled": "admin_state_up", "tags": "tags", "metadata": "metadata",
}

func (k *kind) attr(path string) string {
	if attr, found := k.attrs[path]; found {
		return attr
	}
	return commonAttrs[path]
}

// fromAPI turns the attributes of a record into values. prefix is the path of the enclosing field.
func (k *kind) fromAPI(prefix string, fields []spec.Field, r record) spec.Values {
	values := spec.Values{}
	for i := range fields {
		path := prefix + fields[i].Name
		if attr := k.attr(path); attr != "" {
			if value := k.valueFromAPI(path, &fields[i], r[attr]); value != nil {
				values[fields[i].Name] = value
			}
		}
	}
	return values
}

func (k *kind) valueFromAPI(path string, field *spec.Field, raw any) any {
	switch raw := raw.(type) {
	case []any:
		element, list := field.Element(), make([]any, 0, len(raw))
		for _, item := range raw {
			if value := k.valueFromAPI(path, &element, item); value != nil {
				list = append(list, value)
			}
		}
		return list
	case map[string]any:
		if field.Type != spec.Map {
			return k.fromAPI(path+".", field.Fields, raw)
		}
		entries := spec.Values{}
		for key := range raw {
			entries[key] = record(raw).text(key)
		}
		return entries
	case float64:
		if field.Type == spec.Size {
			return spec.Bytes(raw) * spec.GiB
		}
		return int64(raw)
	case string:
		return textFromAPI(field, raw)
	default:
		return raw
	}
}

func textFromAPI(field *spec.Field, text string) any {
	switch {
	case len(field.To) > 0 && text == "":
		return nil
	case len(field.To) > 0:
		return spec.Ref{Kind: field.To[0], ID: text}
	case len(field.Enum) > 0:
		return strings.ToLower(text)
	default:
		return text
	}
}

// toAPI turns the values that are attributes into a record.
func (k *kind) toAPI(prefix string, fields []spec.Field, values spec.Values) record {
	r := record{}
	for i := range fields {
		path := prefix + fields[i].Name
		if attr := k.attr(path); attr != "" && values.Has(fields[i].Name) {
			r[attr] = k.valueToAPI(path, &fields[i], values[fields[i].Name])
		}
	}
	return r
}

func (k *kind) valueToAPI(path string, field *spec.Field, value any) any {
	switch value := value.(type) {
	case []any:
		element, list := field.Element(), make([]any, len(value))
		for i, item := range value {
			list[i] = k.valueToAPI(path, &element, item)
		}
		return list
	case spec.Values:
		if field.Type != spec.Map {
			return k.toAPI(path+".", field.Fields, value)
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
			return emptyForAPI(field)
		}
		if len(field.Enum) > 0 && k.api.service == octavia {
			return strings.ToUpper(value)
		}
		return value
	case nil:
		return emptyForAPI(field)
	default:
		return value
	}
}

// emptyForAPI is what clears a field. The APIs refuse null for names, descriptions and collections.
func emptyForAPI(field *spec.Field) any {
	switch {
	case field.Name == "name", field.Name == "description":
		return ""
	case field.Type == spec.Map:
		return map[string]any{}
	case field.Type == spec.List, field.Type == spec.Parts, field.Type == spec.Links:
		return []any{}
	default:
		return nil
	}
}
