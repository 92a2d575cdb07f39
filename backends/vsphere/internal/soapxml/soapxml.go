// Package soapxml decodes vCenter's answers into govmomi's types.
//
// Decoding is most of what a plan costs, and govmomi's decoder handles all of XML. The direct decoder here handles only
// what a page of objects is made of, several times faster. It gives up on anything else, faults and errors included,
// and govmomi then decodes the whole answer.
package soapxml

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"github.com/vmware/govmomi/vim25/xml"
)

// onlyGovmomi is set by the linker in one build of the benchmark, to show what the direct decoder saves.
var onlyGovmomi string

// Decode sets what body points to from a SOAP envelope. It keeps no part of the document.
func Decode(document []byte, body any) error {
	if onlyGovmomi == "" && decodeDirectly(document, body) == nil {
		return nil
	}
	return decodeWithGovmomi(document, body)
}

func decodeWithGovmomi(document []byte, body any) error {
	reflect.ValueOf(body).Elem().SetZero()
	decoder := xml.NewTokenDecoder(knownTypes{xml.NewDecoder(bytes.NewReader(document))})
	decoder.TypeFunc = types.TypeFunc()
	return decoder.Decode(&soap.Envelope{Body: body})
}

// knownTypes reads tokens without the attributes that name an unknown type.
type knownTypes struct{ decoder *xml.Decoder }

func (r knownTypes) Token() (xml.Token, error) {
	token, err := r.decoder.RawToken()
	if start, ok := token.(xml.StartElement); ok && slices.ContainsFunc(start.Attr, isUnknownType) {
		start.Attr = slices.DeleteFunc(start.Attr, isUnknownType)
		return start, err
	}
	return token, err
}

// isType tells an xsi:type, under any prefix.
func isType(attribute xml.Attr) bool {
	return attribute.Name.Space != "" && attribute.Name.Local == "type"
}

// isUnknownType tells an xsi:type that is newer than govmomi, or private to VMware. With that attribute the element
// would be decoded as nil; without it, it is decoded as its base type.
func isUnknownType(attribute xml.Attr) bool {
	if !isType(attribute) {
		return false
	}
	name := attribute.Value[strings.LastIndexByte(attribute.Value, ':')+1:]
	_, known := types.TypeFunc()(name)
	return !known && strings.IndexFunc(name, unicode.IsUpper) == 0 // XML Schema's own types start in lower case
}
