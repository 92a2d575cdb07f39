package spec

import "strconv"

// Values holds an object's fields. In a document a missing field is not managed and nil clears it.
// In a live object both mean unset. Type lists the Go type of each value.
type Values map[string]any

// Has reports whether the field is present, even as nil.
func (v Values) Has(field string) bool { _, ok := v[field]; return ok }

// Text returns a Text field, or "".
func (v Values) Text(field string) string { return as[string](v[field]) }

// Int returns an Int field, or 0.
func (v Values) Int(field string) int64 { return as[int64](v[field]) }

// Decimal returns a Decimal field, or 0.
func (v Values) Decimal(field string) float64 { return as[float64](v[field]) }

// Bool returns a Bool field, or false.
func (v Values) Bool(field string) bool { return as[bool](v[field]) }

// Size returns a Size field, or 0.
func (v Values) Size(field string) Bytes { return as[Bytes](v[field]) }

// Ref returns a Reference or Link field, or the zero Ref.
func (v Values) Ref(field string) Ref { return as[Ref](v[field]) }

// Record returns a Record or Map field, or nil.
func (v Values) Record(field string) Values { return as[Values](v[field]) }

// List returns a List, Parts or Links field, or nil.
func (v Values) List(field string) []any { return as[[]any](v[field]) }

// Texts returns the text in a list.
func (v Values) Texts(field string) []string { return elements[string](v.List(field)) }

// Refs returns the references in a list.
func (v Values) Refs(field string) []Ref { return elements[Ref](v.List(field)) }

// Records returns the records in a list.
func (v Values) Records(field string) []Values { return elements[Values](v.List(field)) }

// ListOf turns a typed slice into the value of a List, Parts or Links field.
func ListOf[T any](items []T) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item
	}
	return list
}

func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

func elements[T any](list []any) []T {
	typed := make([]T, 0, len(list))
	for _, item := range list {
		if element, ok := item.(T); ok {
			typed = append(typed, element)
		}
	}
	return typed
}

// Ref names another object.
//
// In a document it has the Name as written or, for id:VALUE, the ID; Kind is set only by a Kind/ prefix on a
// field with several kinds. A Name that starts with "/" is a path from the root, with "/" and "%" in a segment
// written as %2f and %25. To and from a backend, a Ref has Kind and ID.
type Ref struct {
	Kind string
	Name string
	ID   string
}

// Unknown is a value that cannot be read: one that a platform does not echo, or one known only after apply.
type Unknown struct{}

// Bytes is a size.
type Bytes int64

// The units of sizes.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// String writes the size in the largest unit that holds it exactly.
func (b Bytes) String() string {
	for i, unit := range []Bytes{TiB, GiB, MiB, KiB} {
		if b != 0 && b%unit == 0 {
			return strconv.FormatInt(int64(b/unit), 10) + "TGMK"[i:i+1] + "iB"
		}
	}
	return strconv.FormatInt(int64(b), 10) + "B"
}
