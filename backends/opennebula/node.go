package opennebula

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// node is an XML element: an object as oned describes it, or an attribute document to send.
// The reading methods accept a nil node, so that a missing element reads as empty.
type node struct {
	name     string
	text     string
	children []*node
}

func parseXML(document string) (*node, error) {
	decoder := xml.NewDecoder(strings.NewReader(document))
	open := []*node{{}}
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) && len(open) == 1 && len(open[0].children) == 1 {
			return open[0].children[0], nil
		}
		if err != nil {
			return nil, fmt.Errorf("incomplete XML: %w", err)
		}
		current := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			child := &node{name: token.Name.Local}
			current.children = append(current.children, child)
			open = append(open, child)
		case xml.EndElement:
			if current.name != token.Name.Local {
				return nil, fmt.Errorf("malformed XML: unexpected </%s>", token.Name.Local)
			}
			open = open[:len(open)-1]
		case xml.CharData:
			current.text += string(token)
		}
	}
}

// all returns the elements at a path such as "HOSTS/ID".
func (n *node) all(path string) []*node {
	if n == nil {
		return nil
	}
	name, rest, deeper := strings.Cut(path, "/")
	var found []*node
	for _, child := range n.children {
		switch {
		case child.name != name:
		case deeper:
			found = append(found, child.all(rest)...)
		default:
			found = append(found, child)
		}
	}
	return found
}

func (n *node) first(path string) *node {
	if found := n.all(path); len(found) > 0 {
		return found[0]
	}
	return nil
}

// get returns the text at a path, trimmed as oned 7 does and 6.10 does not.
func (n *node) get(path string) string {
	if found := n.first(path); found != nil {
		return trim(found.text)
	}
	return ""
}

func (n *node) texts(path string) []string {
	var texts []string
	for _, found := range n.all(path) {
		texts = append(texts, trim(found.text))
	}
	return texts
}

func (n *node) empty() bool { return n.text == "" && len(n.children) == 0 }

// clone copies an element deeply enough for set and put to leave the original alone.
func (n *node) clone() *node {
	return &node{name: n.name, text: n.text, children: slices.Clone(n.children)}
}

// put replaces the children of that name.
func (n *node) put(name string, children ...*node) {
	n.children = slices.DeleteFunc(n.children, func(child *node) bool { return child.name == name })
	n.children = append(n.children, children...)
}

// set gives a child its text; "" takes the child away.
func (n *node) set(name, text string) {
	if text == "" {
		n.put(name)
	} else {
		n.put(name, &node{name: name, text: text})
	}
}

func newDocument(attributes ...*node) *node { return &node{name: "TEMPLATE", children: attributes} }

// Encode writes an attribute document. It uses oned's XML syntax, since the text syntax
// cannot hold a value that ends in a backslash. In a merge, an empty attribute removes the live one.
func (n *node) Encode() (string, error) {
	var out strings.Builder
	err := n.write(&out, 0)
	return out.String(), err
}

func (n *node) write(out *strings.Builder, depth int) error {
	out.WriteString("<" + n.name + ">")
	switch {
	case depth == 0 || len(n.children) > 0:
		for _, child := range n.children {
			if err := child.write(out, depth+1); err != nil {
				return err
			}
		}
	case depth == 1 && n.text == "":
		out.WriteString("<NONE/>") // oned ignores an empty element, but reads this as the empty vector that removes a key
	default:
		// Secrets have not been through validation.
		text, err := storable(n.text)
		if err != nil {
			return fmt.Errorf("the value of %s %w", n.name, err)
		}
		out.WriteString("<![CDATA[" + text + "]]>")
	}
	out.WriteString("</" + n.name + ">")
	return nil
}

func trim(text string) string { return strings.Trim(text, " \t\r\n") }

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// storable returns text as oned would give it back, or says why it cannot. The error never quotes the text.
func storable(text string) (string, error) {
	if !utf8.ValidString(text) {
		return "", errors.New("is not UTF-8, which OpenNebula needs")
	}
	if strings.Contains(text, "]]>") {
		return "", errors.New(`holds "]]>", which OpenNebula cannot store: encode the text, for example as base64`)
	}
	for _, r := range text {
		if r >= 0xFFFE || r < ' ' && r != '\t' && r != '\n' && r != '\r' {
			return "", fmt.Errorf("holds the character %U, which OpenNebula cannot store: remove it, or encode the text as base64", r)
		}
	}
	return trim(lineEndings.Replace(text)), nil
}
