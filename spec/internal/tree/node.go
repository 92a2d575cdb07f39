// Package tree reads YAML and JSON into small trees with positions. It knows no schema, so a scalar is its source text:
//
//	{mode: 0640, tags: [a]}
//
// is a Map whose Items are the Scalar "mode", the Scalar "0640", the Scalar "tags" and a List.
package tree

import (
	"iter"
	"slices"
	"strings"
)

// Position is a place in a file.
type Position struct {
	File   string
	Line   int
	Column int
}

// Report receives each error. A message never quotes a value, which may be a secret.
type Report func(at Position, message string)

// Kind is the shape of a node.
type Kind uint8

// The shapes of nodes.
const (
	Invalid Kind = iota // stands in for something whose error has been reported
	Null
	Scalar
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"an invalid value", "null", "a single value", "a list", "a map"}[k]
}

// A node's Weight estimates the bytes that it takes once it is decoded, with every alias copied out.
// Nodes are shared, so the weight of a billion copies is known without making them.
const (
	nodeWeight   = 16
	mapWeight    = 320 // has room for smallEntries
	smallEntries = 8
	// ItemWeight is added for a list's item, a further entry of a map, or a substitution.
	ItemWeight = 64
	// MaxWeight is the most that one document may weigh.
	MaxWeight = 128 << 20
	// MaxDepth is the deepest that a document may nest.
	MaxDepth = 64
)

// Node is a value, with aliases and merges resolved. Nodes are shared, so they are not changed once made.
type Node struct {
	Position Position
	Origin   *Position // where the variable that stands here got its value
	Text     string
	Items    []*Node // of a Map: key, value, key, value
	Weight   int64
	Kind     Kind

	HasVariable bool // "${" or "%{" occurs at or below this node
	HasAlias    bool // an alias occurs at or below this node
	Anchored    bool // aliases may refer to this node
	// Bare marks the Null of a key with no colon, such as backup in {labels: web,backup}.
	Bare bool
	// Typing says what a Scalar is to an expression.
	Typing Typing
	// Merges marks the key "<<" where its value, a List of what to merge, has yet to be substituted.
	Merges bool
	// InVars marks what was written as the value of a variable.
	InVars bool

	depth int32
	index map[string]*Node // of a large Map, made at the first Get
}

// Typing is how the type of a Scalar is decided.
type Typing uint8

// The ways to type a Scalar.
const (
	BySpelling Typing = iota // it was not quoted, so 2 and true are a number and a boolean, and 02 and True are text
	AsText                   // it was quoted, or put together from pieces
	AsNumber                 // it comes from a range, and may have leading zeros
)

// NewText returns a Scalar that is text, whatever it spells.
func NewText(at Position, text string) *Node {
	n := NewScalar(at, text)
	n.Typing = AsText
	return n
}

// NewScalar returns a node of literal text.
func NewScalar(at Position, text string) *Node {
	return &Node{Position: at, Kind: Scalar, Text: text, Weight: nodeWeight + int64(len(text))}
}

// NewEmpty returns a node that is Null or Invalid.
func NewEmpty(at Position, kind Kind) *Node {
	return &Node{Position: at, Kind: kind, Weight: nodeWeight}
}

// Unknown stands in for a value that is not known, and about which no error is to be reported.
func Unknown() *Node { return NewEmpty(Position{}, Invalid) }

// NewOversized stands in for a document that passed a limit.
func NewOversized(at Position) *Node { return &Node{Position: at, Weight: MaxWeight} }

// Oversized reports whether the node stands in for a document that passed a limit, which has been reported.
func (n *Node) Oversized() bool { return n.Kind == Invalid && n.Weight == MaxWeight }

func newCollection(at Position, kind Kind, items []*Node) *Node {
	n := &Node{Position: at, Kind: kind, Items: items, Weight: nodeWeight + ItemWeight*int64(len(items))}
	if kind == Map {
		n.Weight = mapWeight + ItemWeight*int64(max(0, len(items)/2-smallEntries))
	}
	for _, item := range items {
		n.Weight += item.Weight
		n.depth = max(n.depth, item.depth+1)
		n.HasVariable = n.HasVariable || item.HasVariable
		n.HasAlias = n.HasAlias || item.HasAlias
	}
	return n
}

// Entries yields the keys and values of a Map, and nothing for any other node or for nil.
func (n *Node) Entries() iter.Seq2[*Node, *Node] {
	return func(yield func(key, value *Node) bool) {
		if n == nil || n.Kind != Map {
			return
		}
		for i := 0; i < len(n.Items); i += 2 {
			if !yield(n.Items[i], n.Items[i+1]) {
				return
			}
		}
	}
}

// Keys returns the keys of a Map.
func (n *Node) Keys() []string {
	var keys []string
	for key := range n.Entries() {
		keys = append(keys, key.Text)
	}
	return keys
}

// smallMap is the number of items up to which searching beats hashing.
const smallMap = 64

// Get returns the value of a key in a Map, or nil.
func (n *Node) Get(name string) *Node {
	if n != nil && len(n.Items) > smallMap {
		if n.index == nil {
			n.index = map[string]*Node{}
			for key, value := range n.Entries() {
				n.index[key.Text] = value
			}
		}
		return n.index[name]
	}
	for key, value := range n.Entries() {
		if key.Text == name {
			return value
		}
	}
	return nil
}

// With returns a copy of a Map in which the key has that value or, for nil, is left out.
func (n *Node) With(name string, value *Node) *Node {
	items := slices.Clone(n.Items)
	for i := 0; i < len(items); i += 2 {
		if items[i].Text != name {
			continue
		}
		if value == nil {
			return newCollection(n.Position, Map, slices.Delete(items, i, i+2))
		}
		items[i+1] = value
		return newCollection(n.Position, Map, items)
	}
	if value != nil {
		items = append(items, NewScalar(value.Position, name), value)
	}
	return newCollection(n.Position, Map, items)
}

// NewMap returns a Map of alternating keys and values.
func NewMap(at Position, items ...*Node) *Node { return newCollection(at, Map, items) }

// NewList returns a List of the items.
func NewList(at Position, items ...*Node) *Node { return newCollection(at, List, items) }

// Walk visits the node and all below it, but not what lies below one for which visit returns false.
func (n *Node) Walk(visit func(*Node) bool) {
	if n != nil && visit(n) {
		for _, item := range n.Items {
			item.Walk(visit)
		}
	}
}

// TooDeep reports whether the node nests more than MaxDepth.
func (n *Node) TooDeep() bool { return n.depth > MaxDepth }

// Boolean reads the words that stand for a boolean, in any case.
func Boolean(text string) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}
