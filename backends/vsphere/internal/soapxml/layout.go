package soapxml

import (
	"cmp"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/vmware/govmomi/vim25/types"
	"github.com/vmware/govmomi/vim25/xml"
)

var schemaTypes = map[string]reflect.Type{
	"string": reflect.TypeFor[string](), "boolean": reflect.TypeFor[bool](), "dateTime": reflect.TypeFor[time.Time](),
	"short": reflect.TypeFor[int16](), "int": reflect.TypeFor[int32](), "long": reflect.TypeFor[int64](),
}

// typeNamed returns the type of an xsi:type, or nil.
func typeNamed(name string) reflect.Type {
	if found := schemaTypes[strings.TrimPrefix(name, "xsd:")]; found != nil {
		return found
	}
	found, _ := types.TypeFunc()(name)
	return found
}

// layout says which member of a struct takes each part of an element. Members are given as reflect's indexes.
type layout struct {
	elements, attributes map[string][]int
	text                 []int
	// foreign names the elements that must be in a certain name space, as a fault must.
	foreign map[string]bool
	unusual bool
}

var layouts sync.Map // by reflect.Type

func layoutOf(t reflect.Type) *layout {
	known, ok := layouts.Load(t)
	if !ok {
		known, _ = layouts.LoadOrStore(t, newLayout(t))
	}
	return known.(*layout)
}

func newLayout(t reflect.Type) *layout {
	l := &layout{elements: map[string][]int{}, attributes: map[string][]int{}, foreign: map[string]bool{}}
	l.unusual = reflect.PointerTo(t).Implements(reflect.TypeFor[xml.Unmarshaler]())
	for _, member := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(member.Tag.Get("xml"), ",")
		name = cmp.Or(name, member.Name)
		switch _, local, spaced := strings.Cut(name, " "); {
		case member.Anonymous && member.Type.Kind() == reflect.Struct, !member.IsExported(), name == "-":
		case member.Anonymous, member.Name == "XMLName", strings.Contains(name, ">"), l.elements[name] != nil:
			l.unusual = true
		case spaced:
			l.foreign[local] = true
		default:
			l.add(name, strings.Trim(strings.NewReplacer("omitempty", "", "typeattr", "").Replace(options), ","), member.Index)
		}
	}
	return l
}

func (l *layout) add(name, option string, member []int) {
	switch option {
	case "":
		l.elements[name] = member
	case "attr":
		l.attributes[name] = member
	case "chardata":
		l.text = member
	default:
		l.unusual = true
	}
}
