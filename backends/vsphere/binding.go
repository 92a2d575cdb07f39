package vsphere

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// bind declares a plain field, with its read and its write, by the names in the API reference:
//
//	bind("config.annotation", "annotation", spec.Field{Name: "note", Doc: "Free text."})
//
// reads a VM's property config.annotation, and writes the member annotation of the spec that the kind sends, here a
// VirtualMachineConfigSpec. vCenter serves no path into a subtype, so "config/maxMtu" fetches config and looks inside it.
//
// The field's Type says how a value is converted; a Size is a number of MiB. A property that is unset reads as
// that type's zero, and a spelt choice as nil.
func bind(source, target string, f spec.Field, options ...option) field {
	b := &binding{Field: f, decode: plainDecoder(f.Type), encode: encodePlain, unset: zeroValues[f.Type]}
	if f.Type == spec.Size && f.Normalize == nil {
		b.Normalize = kit.MultipleOf(spec.MiB)
	}
	for _, apply := range options {
		apply(b)
	}
	property, within, _ := strings.Cut(source, "/")
	read := func(r *record) any {
		if value := memberOf(reflect.ValueOf(api.Prop[any](r.entity, property)), within); !b.isUnset(value) {
			return b.decode(value)
		}
		return b.unset
	}
	write := func(request, value any) { setMember(reflect.ValueOf(request), target, b.encode(value)) }
	return field{Field: b.Field, paths: []string{property}, read: read, write: write}
}

// bindRecord declares a record of plain fields.
func bindRecord(f spec.Field, members ...field) field {
	f.Type = spec.Record
	bound := field{
		read: func(r *record) any { return readFields(members, r) },
		write: func(request, value any) {
			values, _ := value.(spec.Values)
			fill(request, members, values)
		},
	}
	for _, member := range members {
		f.Fields, bound.paths = append(f.Fields, member.Field), append(bound.paths, member.paths...)
	}
	bound.Field = f
	return bound
}

func readFields(fields []field, r *record) spec.Values {
	values := make(spec.Values, len(fields))
	for _, f := range fields {
		if value := f.read(r); value != nil {
			values[f.Name] = value
		}
	}
	return values
}

// fill writes into a request, which is a pointer, those of the values that are of plain fields. It reports whether there were any.
func fill(request any, fields []field, values spec.Values) (filled bool) {
	for _, f := range fields {
		if f.write != nil && values.Has(f.Name) {
			f.write(request, values[f.Name])
			filled = true
		}
	}
	return filled
}

// fill writes the plain fields of the call. A new object has nothing to clear.
func (op *operation) fill(request any) bool {
	values := spec.Values{}
	for name, value := range op.Values {
		if op.Action != backends.Create || value != nil && value != "" {
			values[name] = value
		}
	}
	return fill(request, op.kind.fields, values)
}

// binding is how a field's values correspond to the API's.
type binding struct {
	spec.Field
	decode func(reflect.Value) any
	encode func(any) any
	unset  any
}

// An option is for a field whose values are not simply the API's.
type option func(*binding)

// unsetIs gives the value of a property that is missing, empty or the number 0.
func unsetIs(value any) option { return func(b *binding) { b.unset = value } }

// nullIs gives the number that the API has in place of null.
func nullIs(number int64) option {
	return func(b *binding) {
		decode, encode := b.decode, b.encode
		b.unset = nil
		b.decode = func(value reflect.Value) any {
			if value.Int() == number {
				return nil
			}
			return decode(value)
		}
		b.encode = func(value any) any {
			if value == nil {
				return number
			}
			return encode(value)
		}
	}
}

// spelt gives the API's words for the field's choices.
func spelt[T ~string](words vocabulary[T]) option {
	return func(b *binding) {
		b.Enum, b.unset = words.words(), nil
		b.decode = func(value reflect.Value) any { return words.word(T(value.String())) }
		b.encode = func(word any) any { return words.value(word) }
	}
}

// converted gives the two ways between a value of the API's and one of the field's.
func converted[API, Value any](decode func(API) Value, encode func(Value) API) option {
	return func(b *binding) {
		b.decode = func(value reflect.Value) any {
			typed, _ := reflect.TypeAssert[API](value)
			return decode(typed)
		}
		b.encode = func(value any) any {
			typed, _ := value.(Value) // null gives the zero value
			return encode(typed)
		}
	}
}

// isUnset takes empty text and 0 for unset, as govmomi does, unless the field tells 0 from null.
func (b *binding) isUnset(value reflect.Value) bool {
	return !value.IsValid() || value.IsZero() && value.Kind() != reflect.Bool && !b.Has(spec.Nullable)
}

var zeroValues = map[spec.Type]any{spec.Text: "", spec.Bool: false, spec.Int: int64(0), spec.Size: spec.Bytes(0)}

func plainDecoder(t spec.Type) func(reflect.Value) any {
	switch t {
	case spec.Bool:
		return func(value reflect.Value) any { return value.Bool() }
	case spec.Int:
		return func(value reflect.Value) any { return value.Int() }
	case spec.Size:
		return func(value reflect.Value) any { return spec.Bytes(value.Int()) * spec.MiB }
	default:
		return func(value reflect.Value) any { return value.String() }
	}
}

// encodePlain takes null for empty text, as no other plain field can be null.
func encodePlain(value any) any {
	switch v := value.(type) {
	case spec.Bytes:
		return int64(v / spec.MiB)
	case bool, int64:
		return v
	default:
		text, _ := v.(string)
		return api.TextToSend(text)
	}
}

// memberOf follows a path of the API's names, which may be empty. The result is invalid if anything on the way is unset.
func memberOf(value reflect.Value, path string) reflect.Value {
	for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	if path == "" || !value.IsValid() {
		return value
	}
	name, rest, _ := strings.Cut(path, ".")
	return memberOf(value.FieldByName(goName(name)), rest)
}

// setMember follows such a path too, and makes what is unset on the way.
func setMember(into reflect.Value, path string, value any) {
	if into.Kind() == reflect.Pointer {
		if into.IsNil() {
			into.Set(reflect.New(into.Type().Elem()))
		}
		into = into.Elem()
	}
	if path == "" {
		into.Set(reflect.ValueOf(value).Convert(into.Type()))
		return
	}
	name, rest, _ := strings.Cut(path, ".")
	member := into.FieldByName(goName(name))
	if !member.IsValid() {
		panic(fmt.Sprintf("bind: %s has no member %s", into.Type(), name))
	}
	setMember(member, rest, value)
}

func goName(name string) string { return strings.ToUpper(name[:1]) + name[1:] }
