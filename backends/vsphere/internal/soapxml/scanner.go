package soapxml

import (
	"bytes"
	"errors"
	"reflect"

	"github.com/vmware/govmomi/vim25/xml"
)

// errUnusual says that the direct decoder leaves the answer to govmomi.
var errUnusual = errors.New("not for the direct decoder")

// scanner reads elements and text. A page of VMs repeats a few hundred tags tens of thousands of times, so govmomi
// parses each distinct tag once. It also parses all text that is not plain ASCII with common escapes.
type scanner struct {
	rest      []byte
	tags      map[string]*tag // by their source text
	unescaped []byte
}

// tag is the start of an element.
type tag struct {
	name       string // without its prefix
	end        string // the source text that closes it, or "" for one such as <a/>
	attributes []xml.Attr
	typed      bool         // it has an xsi:type
	goType     reflect.Type // of that, or nil
}

// skipHeader passes over <?xml ...?> and the space after it.
func (s *scanner) skipHeader() error {
	if bytes.HasPrefix(s.rest, []byte("<?")) {
		decoder := xml.NewDecoder(bytes.NewReader(s.rest))
		if _, err := decoder.RawToken(); err != nil {
			return err
		}
		s.rest = s.rest[decoder.InputOffset():]
	}
	_, err := s.text()
	return err
}

// text reads up to the next tag.
func (s *scanner) text() ([]byte, error) {
	size := bytes.IndexByte(s.rest, '<')
	if size < 0 {
		return nil, errUnusual
	}
	source := s.rest[:size]
	s.rest = s.rest[size:]
	if isPlain(source) {
		return source, nil
	}
	if text, ok := s.unescape(source); ok {
		return text, nil
	}
	token, err := xml.NewDecoder(bytes.NewReader(source)).RawToken()
	text, _ := token.(xml.CharData)
	return text, err
}

// escaped returns the character of a common escape, or 0. They fill the JSON that a guest's Tools keep in extraConfig.
func escaped(escape []byte) byte {
	switch string(escape) {
	case "&quot;", "&#34;":
		return '"'
	case "&apos;", "&#39;":
		return '\''
	case "&lt;":
		return '<'
	case "&gt;":
		return '>'
	case "&amp;":
		return '&'
	case "&#xA;", "&#10;":
		return '\n'
	}
	return 0
}

// unescape decodes a text that is plain but for common escapes. The result lasts until the next call.
func (s *scanner) unescape(source []byte) (text []byte, ok bool) {
	for s.unescaped = s.unescaped[:0]; ; {
		at := bytes.IndexByte(source, '&')
		if at < 0 {
			s.unescaped = append(s.unescaped, source...)
			return s.unescaped, isPlain(source)
		}
		end := at + bytes.IndexByte(source[at:], ';') + 1
		character := escaped(source[at:end])
		if character == 0 || !isPlain(source[:at]) {
			return nil, false
		}
		s.unescaped, source = append(append(s.unescaped, source[:at]...), character), source[end:]
	}
}

// isPlain reports whether nothing in a text needs decoding or checking.
func isPlain(text []byte) bool {
	for _, c := range text {
		if c == '&' || c == '>' || c > '~' || c < ' ' && c != '\n' {
			return false
		}
	}
	return true
}

// start reads the start of an element.
func (s *scanner) start() (*tag, error) {
	source := s.rest[:bytes.IndexByte(s.rest, '>')+1]
	s.rest = s.rest[len(source):]
	if known := s.tags[string(source)]; known != nil {
		return known, nil
	}
	token, _ := xml.NewDecoder(bytes.NewReader(source)).RawToken()
	start, ok := token.(xml.StartElement)
	if !ok {
		return nil, errUnusual
	}
	t := &tag{name: start.Name.Local}
	if !bytes.HasSuffix(source, []byte("/>")) {
		t.end = "</" + string(source[1:bytes.IndexAny(source, " \t\r\n>")]) + ">"
	}
	for _, attribute := range start.Attr {
		if attribute.Name.Space == "" {
			t.attributes = append(t.attributes, attribute)
		} else if isType(attribute) && !isUnknownType(attribute) {
			t.typed, t.goType = true, typeNamed(attribute.Value)
		}
	}
	s.tags[string(source)] = t
	return t, nil
}

// closes reads the end of an element, if that comes next.
func (s *scanner) closes(t *tag) bool {
	if len(s.rest) < len(t.end) || string(s.rest[:len(t.end)]) != t.end {
		return false
	}
	s.rest = s.rest[len(t.end):]
	return true
}

// child reads the start of the next element inside another, or else the end of that, and then returns nil.
func (s *scanner) child(parent *tag) (*tag, error) {
	if parent.end == "" {
		return nil, nil
	}
	if _, err := s.text(); err != nil || s.closes(parent) {
		return nil, err
	}
	return s.start()
}

// content reads the rest of an element that holds only text.
func (s *scanner) content(t *tag) ([]byte, error) {
	if t.end == "" {
		return nil, nil
	}
	text, err := s.text()
	if err == nil && !s.closes(t) {
		err = errUnusual
	}
	return text, err
}
