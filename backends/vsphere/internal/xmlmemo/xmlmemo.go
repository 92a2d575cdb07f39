// Package xmlmemo speeds up govmomi's XML decoder, which spends most of its time on the names in tags.
//
// A page of VMs repeats a few hundred tags tens of thousands of times. Here govmomi parses each distinct tag once,
// as it does all text that is not plain ASCII, and still checks the nesting and resolves the name spaces.
package xmlmemo

import (
	"bytes"
	"slices"

	"github.com/vmware/govmomi/vim25/xml"
)

// NewDecoder returns a decoder of the document. It does not see the attributes that drop tells, by their unresolved names.
func NewDecoder(document []byte, drop func(xml.Attr) bool) *xml.Decoder {
	return xml.NewTokenDecoder(&reader{rest: document, drop: drop, tags: map[string]parsed{}})
}

type reader struct {
	rest []byte
	drop func(xml.Attr) bool
	tags map[string]parsed // by their source text
	end  xml.Token         // the second half of an empty element
}

// parsed is a token and, for an empty element such as <a/>, its end.
type parsed struct{ token, end xml.Token }

func (r *reader) Token() (xml.Token, error) {
	if end := r.end; end != nil {
		r.end = nil
		return end, nil
	}
	if size := plainText(r.rest); size > 0 {
		return xml.CharData(r.take(size)), nil
	}
	next, err := r.next()
	r.end = next.end
	if start, ok := next.token.(xml.StartElement); ok && len(start.Attr) > 0 {
		start.Attr = slices.Clone(start.Attr) // the decoder rewrites their prefixes
		return start, nil
	}
	return next.token, err
}

func (r *reader) take(size int) (source []byte) {
	source, r.rest = r.rest[:size:size], r.rest[size:]
	return source
}

// plainText returns the length of the text before the next tag, or 0 if anything in it needs decoding or checking.
func plainText(document []byte) int {
	for i, c := range document {
		switch {
		case c == '<':
			return i
		case c == '&', c == '>', c > '~', c < ' ' && c != '\n':
			return 0
		}
	}
	return 0
}

func (r *reader) next() (parsed, error) {
	size := bytes.IndexByte(r.rest, '>') + 1
	if known, ok := r.tags[string(r.rest[:size])]; ok {
		r.take(size)
		return known, nil
	}
	decoder := xml.NewDecoder(bytes.NewReader(r.rest))
	token, err := decoder.RawToken()
	if err != nil {
		return parsed{}, err
	}
	next, source := parsed{token: token}, r.take(int(decoder.InputOffset()))
	switch tag := token.(type) {
	case xml.StartElement:
		tag.Attr = slices.DeleteFunc(tag.Attr, r.drop)
		next.token = tag
		if bytes.HasSuffix(source, []byte("/>")) {
			next.end = tag.End()
		}
		r.tags[string(source)] = next
	case xml.EndElement:
		r.tags[string(source)] = next
	}
	return next, nil
}
