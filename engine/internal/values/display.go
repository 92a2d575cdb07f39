package values

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// What a plan shows in place of a value.
const (
	Hidden     = "(secret)"
	GuestData  = "(guest data)"
	AfterApply = "(known after apply)"
)

// Namer says what people call the object that a reference names.
type Namer func(spec.Ref) string

// Display turns a value into plain JSON data without secrets and without the facts that cannot be declared.
func (name Namer) Display(field *spec.Field, value any) any {
	if value != nil && (field.Has(spec.Sensitive) || field.Type == spec.Password) {
		return Hidden
	}
	switch v := value.(type) {
	case spec.Secret:
		return Hidden
	case spec.Unknown:
		return AfterApply
	case spec.Bytes:
		return v.String()
	case spec.Ref:
		return name(v)
	case []any:
		if field.Type != spec.List || field.Has(spec.Unordered) {
			v = Sorted(v)
		}
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = name.Display(field, item)
		}
		return out
	case spec.Values:
		return name.displayRecord(field, v)
	}
	return value
}

func (name Namer) displayRecord(field *spec.Field, record spec.Values) map[string]any {
	out := make(map[string]any, len(record))
	for key, value := range record {
		inner := field.Field(key)
		switch {
		case field.Type == spec.Map && IsSecretKey(field, key):
			out[key] = Hidden
		case field.Type == spec.Map:
			out[key] = name.Display(field, value)
		case inner != nil && (!inner.Has(spec.ReadOnly) || key == spec.ManagedByField) && !Empty(value):
			out[key] = name.Display(inner, value)
		}
	}
	return out
}

// Text is Display on one line, for messages.
func (name Namer) Text(field *spec.Field, value any) string { return Flow(name.Display(field, value)) }

// Flow writes what Display returns on one line.
func Flow(value any) string {
	var items []string
	switch v := value.(type) {
	case nil:
		return "null"
	case []any:
		for _, item := range v {
			items = append(items, Flow(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			items = append(items, key+": "+Flow(v[key]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	return fmt.Sprint(value)
}

// IsSecretKey reports whether a key of a map holds a secret.
func IsSecretKey(field *spec.Field, key string) bool {
	return field.SecretKey != nil && field.SecretKey(key)
}

// IsGuestKey reports whether a key of a map holds guest data.
func IsGuestKey(field *spec.Field, key string) bool {
	return field.GuestKey != nil && field.GuestKey(key)
}

// Manager names the system that manages a live part, or is "".
func Manager(part any) string {
	record, _ := part.(spec.Values)
	return record.Text(spec.ManagedByField)
}

// IsInvisibleKey reports whether a key of a map is neither removed, warned of nor exported unless it is named.
func IsInvisibleKey(field *spec.Field, key string) bool {
	return IsSecretKey(field, key) || field.PlatformKey != nil && field.PlatformKey(key)
}

// Enumerate joins names for a message, and counts those past the first few.
func Enumerate(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
