// Package values walks, compares and displays the dynamic values of documents and live objects.
//
// Inside the engine a Ref is resolved: it has Kind and either the ID of a live object or, for one that
// is yet to be created, its key as Name. Two such Refs name the same object exactly if they are equal.
package values

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec"
)

// Empty reports whether a value means "unset".
func Empty(value any) bool {
	switch v := value.(type) {
	case nil:
		return true
	case string:
		return v == ""
	case []any:
		return len(v) == 0
	case spec.Values:
		return len(v) == 0
	}
	return false
}

// IsUnknown reports whether a value cannot be read.
func IsUnknown(value any) bool {
	_, unknown := value.(spec.Unknown)
	return unknown
}

// Transform returns a copy of a value in which leaf has replaced everything but lists and records.
func Transform(value any, leaf func(any) any) any {
	switch v := value.(type) {
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = Transform(item, leaf)
		}
		return out
	case spec.Values:
		return TransformAll(v, leaf)
	}
	return leaf(value)
}

// TransformAll is Transform for a whole record.
func TransformAll(record spec.Values, leaf func(any) any) spec.Values {
	out := make(spec.Values, len(record))
	for name, value := range record {
		out[name] = Transform(value, leaf)
	}
	return out
}

// Reveal is a leaf for Transform that turns a secret into its text.
func Reveal(value any) any {
	if secret, ok := value.(spec.Secret); ok {
		return secret.Reveal()
	}
	return value
}

// Fingerprint is text that is equal for equal values, and holds no secret. Unset fields do not count.
// Markers store hashes of it, so it must stay the same from release to release.
func Fingerprint(value any) string { return string(appendFingerprint(nil, value)) }

func appendFingerprint(out []byte, value any) []byte {
	if Empty(value) {
		return append(out, '~')
	}
	switch v := value.(type) {
	case string:
		return appendText(out, v)
	case int64:
		return strconv.AppendInt(out, v, 10)
	case spec.Bytes:
		return strconv.AppendInt(out, int64(v), 10)
	case float64:
		return strconv.AppendFloat(out, v, 'g', -1, 64)
	case bool:
		return strconv.AppendBool(out, v)
	case spec.Ref:
		return appendText(appendText(appendText(append(out, '&'), v.Kind), v.Name), v.ID)
	case []any:
		out = append(out, '[')
		for _, item := range v {
			out = append(appendFingerprint(out, item), ',')
		}
		return append(out, ']')
	case spec.Values:
		out = append(out, '{')
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if !Empty(v[name]) {
				out = append(appendFingerprint(appendText(out, name), v[name]), ',')
			}
		}
		return append(out, '}')
	}
	return append(out, '?')
}

// appendText doubles quotes rather than use strconv.Quote, whose output depends on Go's Unicode tables.
func appendText(out []byte, text string) []byte {
	return append(append(append(out, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

// Tuple is the fingerprint of some fields of a record, in the order given.
func Tuple(record spec.Values, fields []string) string {
	var out []byte
	for _, name := range fields {
		out = append(appendFingerprint(out, record[name]), ',')
	}
	return string(out)
}

// Sorted returns a list in the order of its fingerprints.
func Sorted(list []any) []any {
	return slices.SortedStableFunc(slices.Values(list), func(a, b any) int {
		return strings.Compare(Fingerprint(a), Fingerprint(b))
	})
}

// WithDefaults returns a new object's or part's values with the defaults of its fields filled in.
func WithDefaults(fields []spec.Field, record spec.Values) spec.Values {
	out := make(spec.Values, len(record))
	maps.Copy(out, record)
	for i := range fields {
		field := &fields[i]
		switch value := record[field.Name].(type) {
		case spec.Values:
			if field.Type == spec.Record {
				out[field.Name] = WithDefaults(field.Fields, value)
			}
		case []any:
			list := slices.Clone(value)
			for j, item := range list {
				if part, ok := item.(spec.Values); ok {
					list[j] = WithDefaults(field.Fields, part)
				}
			}
			out[field.Name] = list
		case nil:
			if field.Default != nil && !field.IsLink() && !record.Has(field.Name) {
				out[field.Name] = field.Default
			}
		}
	}
	return out
}

// AllKnown reports whether each of the fields has a value, and one that is known before apply.
func AllKnown(record spec.Values, fields []string) bool {
	return !slices.ContainsFunc(fields, func(name string) bool { return Empty(record[name]) || IsUnknown(record[name]) })
}
