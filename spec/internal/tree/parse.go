package tree

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"gopkg.in/yaml.v3"
)

// maxMerged bounds the entries that "<<" may copy in one document.
const maxMerged = 1_000_000

// Parse reads the chunk. It returns an Invalid node for one that cannot be read at all.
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
			report(c.at(rest.Line, rest.Column), "put --- on a line of its own")
			return newEmpty(c.Start, Invalid)
		}
	}
	if !errors.Is(err, io.EOF) {
		report(c.explain(decoder, err))
		return newEmpty(c.Start, Invalid)
	}
	if len(document.Content) == 0 {
		return newEmpty(c.Start, Null)
	}
	b := builder{chunk: c, report: report}
	if root := b.build(document.Content[0], 0); !b.refused {
		return root
	}
	return oversized(c.Start)
}

// at turns a line and column of the chunk, counted from 1, into a place in its file.
func (c Chunk) at(line, column int) Position {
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
}

func (b *builder) fail(at Position, message string) *Node {
	b.report(at, message)
	return newEmpty(at, Invalid)
}

func (b *builder) refuse(at Position, message string) *Node {
	if !b.refused {
		b.refused = true
		b.report(at, message)
	}
	return newEmpty(at, Invalid)
}

func (b *builder) build(source *yaml.Node, depth int) *Node {
	at := b.chunk.at(source.Line, source.Column)
	var n *Node
	switch {
	case b.refused || depth > MaxDepth:
		n = newEmpty(at, Invalid)
	case source.Kind == yaml.AliasNode:
		if n = b.anchors[source.Alias]; n == nil {
			n = b.fail(at, "this alias refers to a value that contains it, or that could not be read")
		}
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
		return b.refuse(at, fmt.Sprintf("values are nested more than %d deep", MaxDepth))
	}
	if n.Weight > MaxWeight {
		return b.refuse(at, tooHeavy)
	}
	if source.Anchor != "" {
		if b.anchors == nil {
			b.anchors = map[*yaml.Node]*Node{}
		}
		b.anchors[source], n.anchored = n, true
	}
	source.Content = nil // lets the parser's nodes go while a large document is still being copied
	return n
}

const tooHeavy = "with its aliases and variables expanded, this document is larger than the limit of 128 MiB"

func (b *builder) scalar(source *yaml.Node, at Position) *Node {
	text := source.Value
	switch source.Tag {
	case "!!null":
		return newEmpty(at, Null)
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return b.fail(at, "!!binary needs base64")
		}
		text = string(data)
	}
	n := NewScalar(at, text)
	n.dynamic = strings.Contains(text, "${")
	return n
}

func (b *builder) mapping(source *yaml.Node, at Position, depth int) *Node {
	entries := entrySet{items: make([]*Node, 0, len(source.Content))}
	var merges []*Node
	for i := 0; i < len(source.Content); i += 2 {
		rawKey := source.Content[i]
		if rawKey.Tag == "!!null" && rawKey.Value != "" {
			rawKey.Tag = "!!str" // a key called null is text
		}
		key, value := b.build(rawKey, depth+1), b.build(source.Content[i+1], depth+1)
		switch {
		case rawKey.Tag != "!!merge":
			entries.add(key, value, b.report)
		case merges != nil:
			b.report(key.Position, "<< is repeated; merge several maps with <<: [*a, *b]")
		case value.Kind == List:
			merges = value.Items
		default:
			merges = []*Node{value}
		}
	}
	for _, merge := range merges {
		if merge.Kind != Map && merge.Kind != Invalid {
			b.report(merge.Position, "<< takes an alias of a map, or a list of them, and no variable")
		}
		if b.merged += 1 + len(merge.Items)/2; b.merged > maxMerged {
			return b.refuse(at, fmt.Sprintf("<< copies more than %d keys in this document", maxMerged))
		}
		for key, value := range merge.Entries() {
			if entries.find(key.Text) == nil {
				entries.add(key, value, b.report)
			}
		}
	}
	return newCollection(at, Map, entries.items)
}

// entrySet gathers the entries of a Map, each key once.
type entrySet struct {
	items []*Node
	keys  map[string]*Node // once the map is large
}

func (s *entrySet) find(name string) *Node {
	if s.keys != nil {
		return s.keys[name]
	}
	for i := 0; i < len(s.items); i += 2 {
		if s.items[i].Text == name {
			return s.items[i]
		}
	}
	return nil
}

func (s *entrySet) add(key, value *Node, report Report) {
	if key.Kind != Scalar {
		if key.Kind != Invalid {
			report(key.Position, fmt.Sprintf("a key must be text, not %s", key.Kind))
		}
		return
	}
	if first := s.find(key.Text); first != nil {
		report(key.Position, fmt.Sprintf("key %.80q is repeated (first on line %d)", key.Text, first.Position.Line))
		return
	}
	s.items = append(s.items, key, value)
	if s.keys != nil {
		s.keys[key.Text] = key
	} else if len(s.items) > smallMap {
		s.keys = map[string]*Node{}
		for i := 0; i < len(s.items); i += 2 {
			s.keys[s.items[i].Text] = s.items[i]
		}
	}
}
