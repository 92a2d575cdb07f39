package xmlmemo_test

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/xml"

	"github.com/invctl/invctl/backends/vsphere/internal/xmlmemo"
)

func tokens(decoder *xml.Decoder) (all []xml.Token, wellFormed bool) {
	for {
		token, err := decoder.Token()
		if err != nil {
			return all, errors.Is(err, io.EOF)
		}
		all = append(all, xml.CopyToken(token))
	}
}

func dropNone(xml.Attr) bool { return false }

func FuzzAgreesWithGovmomi(f *testing.F) {
	for _, document := range []string{
		xml.Header + `<e:Body xmlns:e="urn:e" xmlns="urn:vim25"><val e:type="a">1</val>` + "\n" + `<val e:type="a">2</val></e:Body>`,
		`<a xmlns:p="one"><b p:x="1"/><b p:x="1"/><c xmlns:p="two"><b p:x="1"/></c><b p:x="1"></b></a>`,
		`<a><b x="1>2"/><b x="1>3"/><b x='/>'></b><b x='/>'/><b /><b ></b ></a>`,
		"<a>1 &lt; 2 &amp;&#10;3</a><a>é\r\n\t</a><a>a > b</a><a>[ds] vm.vmdk</a>",
		`<a><![CDATA[<a>]]><![CDATA[]]><!-- <a> --><?a b?><!DOCTYPE a></a> after`,
		`<a>]]></a>`, "<a>\x00</a>", "<a>\xff</a>", `<a>&unknown;</a>`, `<a><b></a></b>`, `</a>`, `<a b></a>`,
		`<?xml version="1.0" encoding="latin1"?><a/>`,
	} {
		for end := range len(document) + 1 { // a response may be cut anywhere
			f.Add([]byte(document[:end]))
		}
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		want, wantWellFormed := tokens(xml.NewDecoder(bytes.NewReader(document)))
		got, wellFormed := tokens(xmlmemo.NewDecoder(document, dropNone))
		if wellFormed != wantWellFormed || !reflect.DeepEqual(got, want) {
			t.Errorf("%q:\n got %q, well formed: %t\nwant %q, well formed: %t", document, got, wellFormed, want, wantWellFormed)
		}
	})
}

func TestRepeatedTagsCostFewerAllocations(t *testing.T) {
	document := []byte("<page>" + strings.Repeat("<device><key>2000</key></device>", 1000) + "</page>")
	cost := func(open func() *xml.Decoder) float64 {
		return testing.AllocsPerRun(1, func() {
			if err := open().Decode(&struct{}{}); err != nil {
				t.Error(err)
			}
		})
	}
	plain := cost(func() *xml.Decoder { return xml.NewDecoder(bytes.NewReader(document)) })
	if got := cost(func() *xml.Decoder { return xmlmemo.NewDecoder(document, dropNone) }); got > plain/2 {
		t.Errorf("%.0f allocations, and govmomi alone makes %.0f", got, plain)
	}
}
