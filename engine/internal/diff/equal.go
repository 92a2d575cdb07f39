package diff

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// same reports whether a live value meets a declared one. Of a record, only what is declared counts.
func same(field *spec.Field, live, want any) bool {
	if field.Has(spec.CreateOnly) || values.IsUnknown(live) {
		return true
	}
	switch declared := values.Reveal(want).(type) {
	case spec.Values:
		current, _ := live.(spec.Values)
		return sameRecord(field, current, declared)
	case []any:
		current, _ := live.([]any)
		return sameList(field, current, declared)
	default:
		if values.Empty(live) || values.Empty(declared) {
			return values.Empty(live) && values.Empty(declared)
		}
		if field.Equal != nil && !values.IsUnknown(declared) {
			return field.Equal(live, declared)
		}
		return live == declared
	}
}

func sameRecord(field *spec.Field, live, want spec.Values) bool {
	for key, value := range want {
		inner := field.Field(key)
		if inner == nil {
			inner = field
		}
		if !same(inner, live[key], value) {
			return false
		}
	}
	return true
}

func sameList(field *spec.Field, live, want []any) bool {
	meets := func(current, declared any) bool { return same(field, current, declared) }
	if !field.Has(spec.Unordered) || len(live) != len(want) {
		return slices.EqualFunc(live, want, meets)
	}
	unmatched := slices.Clone(live)
	for _, declared := range mostSpecificFirst(want) {
		i := slices.IndexFunc(unmatched, func(current any) bool { return meets(current, declared) })
		if i < 0 {
			return false
		}
		unmatched = slices.Delete(unmatched, i, i+1)
	}
	return true
}

// mostSpecificFirst keeps a record that says little from taking the match of one that says more.
func mostSpecificFirst(list []any) []any {
	size := func(item any) int {
		record, _ := item.(spec.Values)
		return len(record)
	}
	return slices.SortedStableFunc(slices.Values(list), func(a, b any) int { return size(b) - size(a) })
}

// Meets reports whether a live value is known, and is the declared one, even in a field that is never compared.
func Meets(field *spec.Field, live, want any) bool {
	compared := *field
	compared.Flags &^= spec.CreateOnly
	return live != nil && !values.IsUnknown(live) && same(&compared, live, want)
}

// Same reports whether a plan would find nothing to change in a value.
func Same(field *spec.Field, live, want any) bool { return same(field, live, want) }
