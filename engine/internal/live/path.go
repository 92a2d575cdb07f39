package live

import (
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// MaxDepth bounds a walk through parents, which a faulty platform may report in a circle.
const MaxDepth = 256

// Path returns an object's path from the root, such as /app/web. valuesOf gives nil for an unknown object.
func Path(schema *spec.Schema, ref spec.Ref, valuesOf func(spec.Ref, string) any) string {
	var segments []string
	for range MaxDepth {
		name, _ := valuesOf(ref, spec.NameField).(string)
		segments = append(segments, EscapeSegment(name))
		kind := schema.Kind(ref.Kind)
		if kind == nil || kind.Parent == "" {
			break
		}
		parent, ok := valuesOf(ref, kind.Parent).(spec.Ref)
		if !ok {
			break
		}
		ref = parent
	}
	slices.Reverse(segments)
	return "/" + strings.Join(segments, "/")
}

// Path returns a live object's path from the root.
func (s *Site) Path(ref spec.Ref) string { return Path(s.Schema, ref, s.Value) }

// Value returns one field of a live object, or nil.
func (s *Site) Value(ref spec.Ref, field string) any {
	if object := s.objects[ref]; object != nil {
		return object.Values[field]
	}
	return nil
}

// EscapeSegment writes a name as one segment of a path.
func EscapeSegment(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(name, "%", "%25"), "/", "%2f")
}

// CleanPath gives a path its one spelling, and returns the name at its end.
func CleanPath(path string) (clean, name string) {
	for segment := range strings.SplitSeq(strings.Trim(path, "/"), "/") {
		name = strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(segment, "%2f", "/"), "%2F", "/"), "%25", "%")
		clean += "/" + EscapeSegment(name)
	}
	return clean, name
}

// Fits reports whether a reference in the field may name an object, going by Where and Within.
// target and referrer give a field of either object.
func Fits(field *spec.Field, target, referrer func(string) any) bool {
	for name, want := range field.Where {
		have := target(name)
		if have != want && (have != nil || want != false) {
			return false
		}
	}
	for _, name := range field.Within {
		ours := referrer(name)
		if values.Empty(ours) {
			continue
		}
		if theirs := target(name); !values.Empty(theirs) && theirs != ours {
			return false
		}
	}
	return true
}
