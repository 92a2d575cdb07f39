package simulator

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

type reference = types.ManagedObjectReference

// as finds the managed object type T in an object that is or extends it, or returns nil. Both govmomi's simulator and
// its managed object types extend by embedding in the first field.
func as[T any](object any) *T {
	value := reflect.Indirect(reflect.ValueOf(object))
	for value.Kind() == reflect.Struct {
		if value.Type() == reflect.TypeFor[T]() {
			return value.Addr().Interface().(*T)
		}
		if value.NumField() == 0 {
			break
		}
		value = value.Field(0)
	}
	return nil
}

var managedTypes sync.Map

// managedType is the struct that declares a managed object type's properties, or nil if there is no such type.
func managedType(name string) reflect.Type {
	if known, ok := managedTypes.Load(name); ok {
		return known.(reflect.Type)
	}
	if !mo.IsManagedObjectType(name) {
		return nil
	}
	object, _ := mo.ObjectContentToType(types.ObjectContent{Obj: reference{Type: name}}) // without properties it cannot fail
	kind := reflect.TypeOf(object)
	managedTypes.Store(name, kind)
	return kind
}

// isA says whether a managed object type is base or extends it.
func isA(name, base string) bool {
	for kind := managedType(name); kind != nil && kind.Kind() == reflect.Struct; kind = kind.Field(0).Type {
		if kind.Name() == base {
			return true
		}
	}
	return false
}

// fieldAt follows a path of API field names. The result is invalid if a step is unset or unknown.
func fieldAt(value reflect.Value, path string) reflect.Value {
	for name := range strings.SplitSeq(path, ".") {
		if value = concrete(value); value.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		value = value.FieldByName(goName(name))
	}
	return concrete(value)
}

func concrete(value reflect.Value) reflect.Value {
	for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	return value
}

func goName(name string) string {
	if name == "" {
		return ""
	}
	return strings.ToUpper(name[:1]) + name[1:]
}

func apiName(name string) string { return strings.ToLower(name[:1]) + name[1:] }

// eachSetField visits the fields of a spec that are not zero, inherited ones too.
func eachSetField(spec any, visit func(name string, value reflect.Value)) {
	value := concrete(reflect.ValueOf(spec))
	if !value.IsValid() {
		return
	}
	for i := range value.NumField() {
		switch field := value.Field(i); {
		case field.IsZero():
		case value.Type().Field(i).Anonymous:
			eachSetField(field.Interface(), visit)
		default:
			visit(value.Type().Field(i).Name, field)
		}
	}
}

func setFields(spec any) []string {
	var names []string
	eachSetField(spec, func(name string, _ reflect.Value) { names = append(names, apiName(name)) })
	return names
}

// overlay copies what a spec sets to the fields of the same name and type in *target. Unset means unchanged.
func overlay(target, spec any, except ...string) {
	eachSetField(spec, func(name string, value reflect.Value) {
		field := reflect.ValueOf(target).Elem().FieldByName(name)
		if field.IsValid() && field.Type() == value.Type() && !slices.Contains(except, name) {
			field.Set(value)
		}
	})
}

// deepCopy shares no memory with its argument, so a change can be tried on it and dropped.
func deepCopy[T any](value T) T {
	unshare(reflect.ValueOf(&value).Elem())
	return value
}

func unshare(value reflect.Value) {
	if !value.CanSet() || value.IsZero() {
		return
	}
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		fresh := reflect.New(value.Elem().Type())
		fresh.Elem().Set(value.Elem())
		unshare(fresh.Elem())
		if value.Kind() == reflect.Interface {
			fresh = fresh.Elem()
		}
		value.Set(fresh)
	case reflect.Slice:
		value.Set(reflect.AppendSlice(reflect.Zero(value.Type()), value))
		for i := range value.Len() {
			unshare(value.Index(i))
		}
	case reflect.Struct:
		for i := range value.NumField() {
			unshare(value.Field(i))
		}
	}
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func without[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(items, func(other T) bool { return other == item })
}

func with[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}
