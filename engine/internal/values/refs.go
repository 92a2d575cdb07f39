package values

import (
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// EachRef visits the references in a field's value, in a stable order, each with the field that describes it.
func EachRef(field *spec.Field, value any, visit func(*spec.Field, spec.Ref)) {
	switch v := value.(type) {
	case spec.Ref:
		visit(field, v)
	case []any:
		for _, item := range v {
			EachRef(field, item, visit)
		}
	case spec.Values:
		for i := range field.Fields {
			EachRef(&field.Fields[i], v[field.Fields[i].Name], visit)
		}
		if field.Type == spec.Map && len(field.To) > 0 {
			for _, key := range slices.Sorted(maps.Keys(v)) {
				EachRef(field, v[key], visit)
			}
		}
	}
}

// MapRefs returns a field's value with each reference replaced. A field without references is not copied.
func MapRefs(field *spec.Field, value any, replace func(*spec.Field, spec.Ref) any) any {
	if !Refers(field) {
		return value
	}
	switch v := value.(type) {
	case spec.Ref:
		return replace(field, v)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = MapRefs(field, item, replace)
		}
		return out
	case spec.Values:
		out := make(spec.Values, len(v))
		for name, item := range v {
			inner := field.Field(name)
			if inner == nil {
				inner = field
			}
			out[name] = MapRefs(inner, item, replace)
		}
		return out
	}
	return value
}

// Refers reports whether a field can hold a reference at any depth.
func Refers(field *spec.Field) bool {
	for i := range field.Fields {
		if Refers(&field.Fields[i]) {
			return true
		}
	}
	return len(field.To) > 0
}

// EachField visits a field and those inside it.
func EachField(field *spec.Field, visit func(*spec.Field)) {
	visit(field)
	for i := range field.Fields {
		EachField(&field.Fields[i], visit)
	}
}

// RefsAt returns the references at a dotted path, such as "nics.network", through any lists on the way.
func RefsAt(value any, path string) []spec.Ref {
	switch v := value.(type) {
	case spec.Ref:
		if path == "" {
			return []spec.Ref{v}
		}
	case []any:
		var refs []spec.Ref
		for _, item := range v {
			refs = append(refs, RefsAt(item, path)...)
		}
		return refs
	case spec.Values:
		name, rest, _ := strings.Cut(path, ".")
		return RefsAt(v[name], rest)
	}
	return nil
}

// Pending reports whether a resolved reference names an object that is yet to be created.
func Pending(ref spec.Ref) bool { return ref.ID == "" }

// EachReference visits the references that an object's fields hold, links apart.
func EachReference(kind *spec.Kind, record spec.Values, visit func(top, field *spec.Field, ref spec.Ref)) {
	for i := range kind.Fields {
		if top := &kind.Fields[i]; !top.IsLink() {
			EachRef(top, record[top.Name], func(field *spec.Field, ref spec.Ref) { visit(top, field, ref) })
		}
	}
}

// Holds reports whether a top-level field of a record refers to the target.
func Holds(top *spec.Field, record spec.Values, target spec.Ref) bool {
	held := false
	EachRef(top, record[top.Name], func(_ *spec.Field, ref spec.Ref) { held = held || ref == target })
	return held
}
