package soapxml

import (
	"bytes"
	"reflect"
	"strconv"
	"time"
)

// deepest is far beyond what vCenter nests.
const deepest = 500

// direct fills values as govmomi does, or fails.
type direct struct {
	scanner
	depth int
}

func decodeDirectly(document []byte, body any) error {
	reflect.ValueOf(body).Elem().SetZero()
	d := &direct{scanner: scanner{rest: document, tags: map[string]*tag{}}}
	if err := d.skipHeader(); err != nil {
		return err
	}
	envelope, err := d.start()
	if err != nil || envelope.name != "Envelope" {
		return errUnusual
	}
	return d.children(envelope, func(child *tag) error {
		if child.name != "Body" {
			return d.skip(child)
		}
		return d.element(child, reflect.ValueOf(body))
	})
}

// children reads the rest of an element, and has read take each element inside it.
func (d *direct) children(parent *tag, read func(*tag) error) error {
	if d.depth++; d.depth > deepest {
		return errUnusual
	}
	for {
		child, err := d.child(parent)
		if child == nil {
			d.depth--
			return err
		}
		if err := read(child); err != nil {
			return err
		}
	}
}

func (d *direct) skip(t *tag) error { return d.children(t, d.skip) }

// element reads the rest of an element into a value. A list gets one more item.
func (d *direct) element(t *tag, into reflect.Value) error {
	switch kind := into.Kind(); {
	case kind == reflect.Interface:
		return d.ofNamedType(t, into)
	case kind == reflect.Pointer:
		if into.IsNil() {
			into.Set(reflect.New(into.Type().Elem()))
		}
		return d.element(t, into.Elem())
	case kind == reflect.Slice && into.Type().Elem().Kind() != reflect.Uint8:
		last := into.Len()
		into.Grow(1)
		into.SetLen(last + 1)
		return d.element(t, into.Index(last))
	case kind == reflect.Struct && into.Type() != reflect.TypeFor[time.Time]():
		return d.record(t, into)
	}
	return d.scalar(t, into)
}

// ofNamedType fills an interface with the type that the element names, or else with the interface's base type.
func (d *direct) ofNamedType(t *tag, into reflect.Value) error {
	goType := t.goType
	if !t.typed {
		if goType = typeNamed(into.Type().Name()); goType == nil {
			return d.skip(t)
		}
	}
	if goType == nil || goType.Kind() == reflect.Interface || !into.IsNil() {
		return errUnusual
	}
	value := reflect.New(goType)
	if err := d.element(t, value.Elem()); err != nil {
		return err
	}
	if goType.Implements(into.Type()) {
		value = value.Elem()
	} else if !value.Type().Implements(into.Type()) {
		return errUnusual
	}
	into.Set(value)
	return nil
}

func (d *direct) record(t *tag, into reflect.Value) error {
	l := layoutOf(into.Type())
	if l.unusual {
		return errUnusual
	}
	for _, attribute := range t.attributes {
		if member := l.attributes[attribute.Name.Local]; member != nil {
			if into.FieldByIndex(member).Kind() != reflect.String {
				return errUnusual
			}
			into.FieldByIndex(member).SetString(attribute.Value)
		}
	}
	if l.text != nil {
		return d.scalar(t, into.FieldByIndex(l.text))
	}
	return d.children(t, func(child *tag) error {
		if member := l.elements[child.name]; member != nil {
			return d.element(child, into.FieldByIndex(member))
		}
		if l.foreign[child.name] {
			return errUnusual
		}
		return d.skip(child)
	})
}

func (d *direct) scalar(t *tag, into reflect.Value) error {
	text, err := d.content(t)
	if err != nil {
		return err
	}
	switch {
	case into.Kind() == reflect.String:
		into.SetString(string(text))
	case into.Kind() == reflect.Bool:
		var flag bool
		flag, err = strconv.ParseBool(string(text))
		into.SetBool(flag)
	case into.CanInt():
		var number int64
		number, err = strconv.ParseInt(string(text), 10, into.Type().Bits())
		into.SetInt(number)
	case into.CanUint():
		var number uint64
		number, err = strconv.ParseUint(string(text), 10, into.Type().Bits())
		into.SetUint(number)
	case into.CanFloat():
		var number float64
		number, err = strconv.ParseFloat(string(text), into.Type().Bits())
		into.SetFloat(number)
	case into.Type() == reflect.TypeFor[time.Time]():
		err = into.Addr().Interface().(*time.Time).UnmarshalText(text)
	case into.Type() == reflect.TypeFor[[]byte]() && len(text) > 0:
		into.SetBytes(bytes.Clone(text))
	default:
		err = errUnusual
	}
	return err
}
