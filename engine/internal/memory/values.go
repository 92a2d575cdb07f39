package memory

import (
	"reflect"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

func copyOf(object *backends.Object) backends.Object {
	copied := *object
	copied.Values = clone(object.Values)
	copied.Aliases, copied.Contents, copied.Losses = slices.Clone(object.Aliases), slices.Clone(object.Contents), slices.Clone(object.Losses)
	return copied
}

func clone(record spec.Values) spec.Values {
	copied := make(spec.Values, len(record))
	for name, value := range record {
		copied[name] = cloneValue(value)
	}
	return copied
}

func cloneValue(value any) any {
	switch v := value.(type) {
	case spec.Values:
		return clone(v)
	case []any:
		copied := make([]any, len(v))
		for i, item := range v {
			copied[i] = cloneValue(item)
		}
		return copied
	}
	return value
}

// tidy returns a value without what is unset, as a platform stores it.
func tidy(value any) any {
	switch v := value.(type) {
	case string:
		if v == "" {
			return nil
		}
	case spec.Values:
		if record := tidyAll(v); len(record) > 0 {
			return record
		}
		return nil
	case []any:
		if len(v) == 0 {
			return nil
		}
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = tidy(item)
		}
		return list
	}
	return value
}

func tidyAll(record spec.Values) spec.Values {
	kept := make(spec.Values, len(record))
	for name, value := range record {
		if value = tidy(value); value != nil {
			kept[name] = value
		}
	}
	return kept
}

// Equal reports whether two values are the same, but for what is unset.
func Equal(a, b any) bool { return reflect.DeepEqual(tidy(a), tidy(b)) }

// eachLeaf visits the scalars and references in a value, each with the field that describes it.
func eachLeaf(field *spec.Field, value any, visit func(*spec.Field, any)) {
	switch v := value.(type) {
	case nil:
	case []any:
		for _, item := range v {
			eachLeaf(field, item, visit)
		}
	case spec.Values:
		for name, item := range v {
			if inner := field.Field(name); inner != nil {
				eachLeaf(inner, item, visit)
			} else {
				eachLeaf(field, item, visit)
			}
		}
	default:
		visit(field, value)
	}
}

// Refs returns the references in a value, at any depth.
func Refs(value any) []spec.Ref {
	var refs []spec.Ref
	eachLeaf(&spec.Field{}, value, func(_ *spec.Field, leaf any) {
		if ref, ok := leaf.(spec.Ref); ok {
			refs = append(refs, ref)
		}
	})
	return refs
}

// refsAlong returns the references at a dotted path.
func refsAlong(value any, path string) []spec.Ref {
	if path == "" {
		return Refs(value)
	}
	name, rest, _ := strings.Cut(path, ".")
	switch v := value.(type) {
	case spec.Values:
		return refsAlong(v[name], rest)
	case []any:
		var refs []spec.Ref
		for _, item := range v {
			refs = append(refs, refsAlong(item, path)...)
		}
		return refs
	}
	return nil
}

// merge applies a patch of a record or map, in which nil clears.
func merge(current, patch any) any {
	changes, isRecord := patch.(spec.Values)
	if !isRecord {
		return cloneValue(patch)
	}
	record, _ := current.(spec.Values)
	record = clone(record)
	for name, value := range changes {
		record[name] = merge(record[name], value)
	}
	return record
}
