package values

import (
	"strings"

	"github.com/invctl/invctl/spec"
)

// NormalizeLive gives a live object's values the spelling that documents get when they are decoded.
// A value that the schema refuses stays as it is: the platform holds it all the same.
func NormalizeLive(fields []spec.Field, record spec.Values) {
	for i := range fields {
		if value := record[fields[i].Name]; value != nil {
			record[fields[i].Name] = normalize(&fields[i], value)
		}
	}
}

func normalize(field *spec.Field, value any) any {
	switch v := value.(type) {
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = normalizeOne(field, item)
		}
		return out
	case spec.Values:
		if field.Type == spec.Map {
			return normalizeMap(field, v)
		}
	}
	return normalizeOne(field, value)
}

func normalizeMap(field *spec.Field, entries spec.Values) spec.Values {
	out := make(spec.Values, len(entries))
	for key, value := range entries {
		if field.NormalizeKey != nil {
			// Of two keys with one spelling, the one already spelt so wins, whatever the map's order.
			if normal, err := field.NormalizeKey(key); err == nil && !entries.Has(normal) {
				key = normal
			}
		}
		out[key] = normalizeOne(field, value)
	}
	return out
}

func normalizeOne(field *spec.Field, value any) any {
	switch v := value.(type) {
	case nil, spec.Unknown:
		return value
	case spec.Ref:
		if v.ID == "" {
			return nil
		}
		if v.Name != "" {
			return spec.Ref{Kind: v.Kind, ID: v.ID}
		}
		return value
	case spec.Values:
		NormalizeLive(field.Fields, v)
	case string:
		for _, choice := range field.Enum {
			if strings.EqualFold(choice, v) {
				value = choice
			}
		}
	}
	if field.Normalize != nil {
		if normal, err := field.Normalize(value); err == nil {
			return normal
		}
	}
	return value
}
