package edit

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// The parser says where a node starts. These find where it ends. All offsets are within the document's text.

func (d *Document) start(n *yaml.Node) int { return d.chunk.Offset(n.Line, n.Column) }

func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

func isBlockText(n *yaml.Node) bool { return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

func (d *Document) end(n *yaml.Node) int {
	text, at := d.chunk.Text, d.start(n)
	for n.Kind != yaml.AliasNode && at < len(text) && (text[at] == '&' || text[at] == '!') && (n.Anchor != "" || n.Style&yaml.TaggedStyle != 0) {
		at = d.skipSpace(at + max(0, bytes.IndexAny(text[at:], " \n")))
	}
	switch {
	case n.Kind == yaml.AliasNode:
		return at + len("*") + len(n.Value)
	case n.Kind == yaml.ScalarNode:
		return d.endOfScalar(n, at)
	case !isFlow(n):
		return d.end(n.Content[len(n.Content)-1])
	}
	if at++; len(n.Content) > 0 {
		at = d.end(n.Content[len(n.Content)-1])
	}
	for at = d.skipSpace(at); at < len(text) && text[at] == ','; {
		at = d.skipSpace(at + 1)
	}
	return min(at+1, len(text))
}

func (d *Document) endOfScalar(n *yaml.Node, at int) int {
	text := d.chunk.Text
	if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 && at < len(text) {
		quote := text[at]
		for at++; at < len(text); at++ {
			if quote == '"' && text[at] == '\\' || quote == '\'' && bytes.HasPrefix(text[at:], []byte("''")) {
				at++
			} else if text[at] == quote {
				break
			}
		}
		return min(at+1, len(text))
	}
	if isBlockText(n) {
		at = d.endOfLine(at) - 1
	}
	for _, r := range n.Value { // these styles have no escapes, and change only white space
		if found := bytes.IndexRune(text[at:], r); found >= 0 && !unicode.IsSpace(r) {
			at += found + utf8.RuneLen(r)
		}
	}
	return at
}

// skipSpace passes over white space and comments.
func (d *Document) skipSpace(at int) int {
	for text := d.chunk.Text; at < len(text); {
		switch text[at] {
		case ' ', '\t', '\n':
			at++
		case '#':
			at = d.endOfLine(at)
		default:
			return at
		}
	}
	return at
}

func (d *Document) startOfLine(at int) int { return bytes.LastIndexByte(d.chunk.Text[:at], '\n') + 1 }

// endOfLine returns where the next line starts.
func (d *Document) endOfLine(at int) int {
	if next := bytes.IndexByte(d.chunk.Text[at:], '\n'); next >= 0 {
		return at + next + 1
	}
	return len(d.chunk.Text)
}

// leadsLine reports whether only indentation comes before a place.
func (d *Document) leadsLine(at int) bool {
	return len(bytes.TrimLeft(d.chunk.Text[d.startOfLine(at):at], " \t")) == 0
}
