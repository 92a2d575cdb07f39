package tree

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// maxMerged bounds the entries that "<<" may copy in one document.
const maxMerged = 1_000_000

// Parse reads the chunk, and resolves its aliases and merges:
//
//	{base: &b {cpus: 2, os: linux}, vm: {<<: *b, cpus: 4}, same: *b}
//
// gives vm the entries cpus: 4 and os: linux, and gives same the very node that base has.
// It returns an Invalid node for a chunk that cannot be read at all.
func (c Chunk) Parse(report Report) *Node {
	if c.json {
		c.Text = jsonToYAML(c.Text)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(c.Text))
	var document, rest yaml.Node
	err := decoder.Decode(&document)
	if err == nil {
		// Only reading on reveals text after the value, such as a line that is indented less than the first.
		if err = decoder.Decode(&rest); err == nil {
			report(c.At(rest.Line, rest.Column), "put --- on a line of its own")
			return NewEmpty(c.Start, Invalid)
		}
	}
	if !errors.Is(err, io.EOF) {
		report(c.explain(decoder, err))
		return NewEmpty(c.Start, Invalid)
	}
	if len(document.Content) == 0 {
		return NewEmpty(c.Start, Null)
	}
	b := builder{chunk: c, report: report, cursor: cursor{line: 1, column: 1}}
	if root := b.build(document.Content[0], 0); !b.refused {
		return root
	}
	return NewOversized(c.Start)
}

// At turns a line and column of the chunk, counted from 1, into a place in its file.
func (c Chunk) At(line, column int) Position {
	if c.Start.Line == 0 {
		return c.Start
	}
	if line == 1 {
		column += c.Start.Column - 1
	}
	return Position{File: c.Start.File, Line: c.Start.Line + line - 1, Column: column}
}

// builder copies the parser's nodes into ours.
type builder struct {
	chunk   Chunk
	report  Report
	anchors map[*yaml.Node]*Node
	merged  int
	refused bool // a limit was passed
	cursor  cursor
}

func (b *builder) fail(at Position, message string) *Node {
	b.report(at, message)
	return NewEmpty(at, Invalid)
}

func (b *builder) refuse(at Position, message string) *Node {
	if !b.refused {
		b.refused = true
		b.report(at, message)
	}
	return NewEmpty(at, Invalid)
}

func (b *builder) build(source *yaml.Node, depth int) *Node {
	at := b.chunk.At(source.Line, source.Column)
	var n *Node
	switch {
	case b.refused || depth > MaxDepth:
		n = NewEmpty(at, Invalid)
	case source.Kind == yaml.AliasNode:
		if n = b.anchors[source.Alias]; n == nil {
			n = b.fail(at, "this alias refers to a value that contains it, or that could not be read")
		}
		n.HasAlias = true
	case source.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(source.Tag, "!!"):
		n = b.fail(at, "YAML tags are not supported; put text that starts with ! in quotes")
	case source.Kind == yaml.ScalarNode:
		n = b.scalar(source, at)
	case source.Kind == yaml.MappingNode:
		n = b.mapping(source, at, depth)
	default:
		items := make([]*Node, len(source.Content))
		for i, item := range source.Content {
			items[i] = b.build(item, depth+1)
		}
		n = newCollection(at, List, items)
	}
	if depth+int(n.depth) > MaxDepth {
		return b.refuse(at, TooDeep)
	}
	if n.Weight > MaxWeight {
		return b.refuse(at, TooLarge)
	}
	if source.Anchor != "" {
		if b.anchors == nil {
			b.anchors = map[*yaml.Node]*Node{}
		}
		b.anchors[source], n.Anchored = n, true
	}
	source.Content = nil // lets the parser's nodes go while a large document is still being copied
	return n
}

// TooDeep is the message for values that nest more than MaxDepth.
const TooDeep = "values are nested more than 64 deep"

// TooLarge is the message for a document that weighs more than MaxWeight.
const TooLarge = "with its aliases and variables expanded, this document is larger than the limit of 128 MiB"

func (b *builder) scalar(source *yaml.Node, at Position) *Node {
	text := source.Value
	switch source.Tag {
	case "!!null":
		return NewEmpty(at, Null)
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return b.fail(at, "!!binary needs base64")
		}
		text = string(data)
	}
	n := NewScalar(at, text)
	n.HasVariable = strings.Contains(text, "${") || strings.Contains(text, "%{")
	if source.Style&^yaml.TaggedStyle != 0 || source.Style != 0 && (source.Tag == "!!str" || source.Tag == "!!binary") {
		n.Typing = AsText
	}
	return n
}

func (b *builder) mapping(source *yaml.Node, at Position, depth int) *Node {
	entries := NewMapBuilder(len(source.Content) / 2)
	var merges []*Node
	var mergeAt Position
	for i := 0; i < len(source.Content); i += 2 {
		rawKey := source.Content[i]
		if rawKey.Tag == "!!null" && rawKey.Value != "" {
			rawKey.Tag = "!!str" // a key called null is text
		}
		key, rawValue := b.build(rawKey, depth+1), source.Content[i+1]
		value := b.build(rawValue, depth+1)
		if source.Style&yaml.FlowStyle != 0 && rawValue.Tag == "!!null" && rawValue.Value == "" {
			value.Bare = !b.hasColon(rawKey, rawValue)
		}
		switch {
		case rawKey.Tag != "!!merge":
			entries.Add(key, value, b.report)
		case merges != nil:
			b.report(key.Position, "<< is repeated; merge several maps with <<: [*a, *b]")
		case value.Kind == List:
			merges, mergeAt = value.Items, key.Position
		default:
			merges, mergeAt = []*Node{value}, key.Position
		}
	}
	if slices.ContainsFunc(merges, mergesLater) {
		key := NewScalar(mergeAt, "<<")
		key.Merges = true
		entries.Add(key, NewList(mergeAt, merges...), b.report)
		merges = nil
	}
	for _, merge := range merges {
		if merge.Kind != Map && merge.Kind != Invalid {
			b.report(merge.Position, NotMergeable)
		}
		if b.merged += 1 + len(merge.Items)/2; b.merged > maxMerged {
			return b.refuse(at, fmt.Sprintf("<< copies more than %d keys in this document", maxMerged))
		}
		for key, value := range merge.Entries() {
			if !entries.Has(key.Text) {
				entries.Add(key, value, b.report)
			}
		}
	}
	n := entries.Map(at)
	n.HasAlias = n.HasAlias || slices.ContainsFunc(merges, func(merge *Node) bool { return merge.HasAlias })
	return n
}

// NotMergeable is the message for a value of "<<" that is no map.
const NotMergeable = "<< takes a map or a list of maps"

// mergesLater reports whether the keys of something to merge are known only once it has been substituted.
func mergesLater(n *Node) bool {
	key := len(n.Items) - 2
	return n.Kind == Scalar && n.HasVariable || n.Kind == Map && key >= 0 && n.Items[key].Merges
}

// hasColon tells {a: } from {a}, which the parser reads alike.
func (b *builder) hasColon(key, value *yaml.Node) bool {
	from := b.cursor.advance(b.chunk.Text, key.Line, key.Column)
	between := b.chunk.Text[from:b.cursor.advance(b.chunk.Text, value.Line, value.Column)]
	return bytes.Count(between, []byte(":")) > strings.Count(key.Value, ":")
}

// cursor finds the offsets of places in a text, which it is asked for in order.
type cursor struct{ offset, line, column int }

func (c *cursor) advance(text []byte, line, column int) int {
	for c.offset < len(text) && (c.line < line || c.line == line && c.column < column) {
		r, size := utf8.DecodeRune(text[c.offset:])
		if c.offset, c.column = c.offset+size, c.column+1; strings.ContainsRune("\n\u0085\u2028\u2029", r) {
			c.line, c.column = c.line+1, 1
		}
	}
	return c.offset
}
