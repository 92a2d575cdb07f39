package edit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/invctl/invctl/spec/internal/emit"
	"github.com/invctl/invctl/spec/internal/tree"
)

// Document is one YAML document of a file, which may be a list of ours.
type Document struct {
	chunk       tree.Chunk
	base        int // of its text, in the file's
	root        *yaml.Node
	values      []splice
	collections []*changes
}

// changes are the items or entries that go from a collection, and those that come at its end.
type changes struct {
	node, key *yaml.Node
	removed   map[int]bool
	added     []emit.Entry // a list's have no Key
}

func parse(chunk tree.Chunk, base int) (*Document, error) {
	var parsed yaml.Node
	if err := yaml.Unmarshal(chunk.Text, &parsed); err != nil || len(parsed.Content) == 0 {
		return nil, errNotFound
	}
	return &Document{chunk: chunk, base: base, root: parsed.Content[0]}, nil
}

func (d *Document) indexInList(at tree.Position) int {
	if d.root.Kind != yaml.SequenceNode {
		return -1
	}
	return slices.IndexFunc(d.root.Content, func(n *yaml.Node) bool { return d.chunk.At(n.Line, n.Column) == at })
}

// Step leads to an item of a list or, if it has a Key, to a value of a map.
type Step struct {
	Index int
	Key   string
	// Normalize, if set, gives a key as it was written the spelling of Key.
	Normalize func(string) (string, error)
}

// Place is a value in a document, or where a missing one would go.
type Place struct {
	*Document
	holder, holderKey *yaml.Node
	index             int // among the holder's items or entries
	key, node         *yaml.Node
	missing           []Step // below node
}

// Find follows a path from the document at a place. Its error says where the value comes from instead.
func (d *Document) Find(at tree.Position, path []Step) (*Place, error) {
	p := &Place{Document: d, node: d.root}
	if i := d.indexInList(at); i >= 0 {
		p.node = d.root.Content[i]
	}
	if entryOf(p.node, Step{Key: "forEach"}) >= 0 {
		return nil, errors.New("all the copies of its forEach share the value")
	}
	for i, step := range path {
		if err := d.checkLiteral(p.node); err != nil {
			return nil, err
		}
		next := &Place{Document: d, holder: p.node, holderKey: p.key, index: step.Index}
		switch entry := entryOf(p.node, step); {
		case step.Key == "" && p.node.Kind == yaml.SequenceNode && step.Index < len(p.node.Content):
			next.node = p.node.Content[step.Index]
		case step.Key == "":
			return nil, errNotFound
		case entry >= 0:
			next.index, next.key, next.node = entry, p.node.Content[2*entry], p.node.Content[2*entry+1]
		default:
			p.missing = path[i:]
			return p, d.checkNothingMerged(p.node)
		}
		p = next
	}
	return p, d.checkLiteral(p.node)
}

func entryOf(n *yaml.Node, step Step) int {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		key := strings.ReplaceAll(n.Content[i].Value, "$${", "${")
		if step.Normalize != nil {
			key, _ = step.Normalize(key)
		}
		if key == step.Key {
			return i / 2
		}
	}
	return -1
}

func (d *Document) line(n *yaml.Node) int { return d.chunk.At(n.Line, n.Column).Line }

func hasVariable(text string) bool {
	text = strings.ReplaceAll(text, "$${", "")
	return slices.ContainsFunc([]string{"${var.", "${let.", "${param.", "${each"}, func(start string) bool { return strings.Contains(text, start) })
}

// checkLiteral refuses a value that is not written just there, or not only for there.
func (d *Document) checkLiteral(n *yaml.Node) error {
	switch {
	case n.Kind == yaml.AliasNode:
		return fmt.Errorf("it comes from the anchor &%s on line %d", n.Value, d.line(n.Alias))
	case n.Anchor != "":
		return fmt.Errorf("it is shared through the anchor &%s on line %d", n.Anchor, d.line(n))
	case n.Kind == yaml.ScalarNode && hasVariable(n.Value):
		start := n.Value[strings.Index(n.Value, "${"):]
		path, _, _ := strings.Cut(strings.NewReplacer(":-", "}").Replace(start), "}")
		return fmt.Errorf("it comes from %.80s} on line %d", path, d.line(n))
	case n.Kind == yaml.SequenceNode: // an item that is left out moves the others
		for _, item := range n.Content {
			if hasVariable(item.Value) && strings.HasSuffix(item.Value, "?}") {
				return d.checkLiteral(item)
			}
		}
	}
	return nil
}

func (d *Document) checkNothingMerged(n *yaml.Node) error {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if key := n.Content[i]; key.Tag == "!!merge" || hasVariable(key.Value) {
			return fmt.Errorf("it may come from %.80s on line %d", key.Value, d.line(key))
		}
	}
	return nil
}

func (d *Document) changesOf(n, key *yaml.Node) *changes {
	i := slices.IndexFunc(d.collections, func(c *changes) bool { return c.node == n })
	if i < 0 {
		i, d.collections = len(d.collections), append(d.collections, &changes{node: n, key: key, removed: map[int]bool{}})
	}
	return d.collections[i]
}

// Written returns the text of a scalar as it stands.
func (p *Place) Written() string {
	if p.missing != nil {
		return ""
	}
	return p.node.Value
}

// Set replaces a scalar, or adds a key that is missing.
func (p *Place) Set(value emit.Value) error {
	for i := len(p.missing) - 1; i > 0 || i == 0 && p.node.Kind != yaml.MappingNode; i-- {
		value = emit.Map{{Key: p.missing[i].Key, Value: value}}
	}
	switch {
	case p.missing != nil && p.node.Kind == yaml.MappingNode:
		c := p.changesOf(p.node, p.key)
		c.added = append(c.added, emit.Entry{Key: p.missing[0].Key, Value: value})
	case p.node.Kind != yaml.ScalarNode:
		return errors.New("it is written as a list or a map")
	default:
		p.values = append(p.values, p.replaceScalar(value)...)
	}
	return nil
}

// Remove takes out an item, or a key with its value.
func (p *Place) Remove() error {
	if p.missing != nil {
		return errors.New("it is not written in the document")
	}
	p.changesOf(p.holder, p.holderKey).removed[p.index] = true
	return nil
}

// Append adds an item to a list.
func (p *Place) Append(value emit.Value) error {
	if p.missing != nil || p.node.Kind != yaml.SequenceNode {
		return errors.New("it is not written as a list")
	}
	c := p.changesOf(p.node, p.key)
	c.added = append(c.added, emit.Entry{Value: value})
	return nil
}

func (d *Document) splices() []splice {
	all := slices.Clone(d.values)
	// What is added to an inner collection comes before what is added, at the same place, to an outer one.
	slices.SortStableFunc(d.collections, func(a, b *changes) int { return d.start(b.node) - d.start(a.node) })
	for _, c := range d.collections {
		if isFlow(c.node) {
			all = append(all, d.changeFlow(c)...)
		} else {
			all = append(all, d.changeBlock(c)...)
		}
	}
	for i := range all {
		all[i].from, all[i].to = all[i].from+d.base, all[i].to+d.base
	}
	return all
}

// write gives a value on one line, or with its key if it has one.
func (d *Document) write(entry emit.Entry) string {
	flow := emit.Flow
	if d.chunk.IsJSON() {
		flow = emit.FlowJSON
	}
	if entry.Key == "" {
		return flow(entry.Value)
	}
	return flow(emit.Text(entry.Key)) + ": " + flow(entry.Value)
}

// replaceScalar keeps the quoting, where the new value fits it.
func (p *Place) replaceScalar(value emit.Value) []splice {
	from, to := p.start(p.node), p.end(p.node)
	written := p.write(emit.Entry{Value: value})
	text, isText := value.(emit.Text)
	if plain, ok := value.(emit.Plain); ok && plain != "null" && p.node.Style != 0 {
		text, isText = emit.Text(plain), true
	}
	switch {
	case isBlockText(p.node):
		return p.replaceBlockText(from, to, text, written)
	case from == to: // nothing stands after the colon
		from = p.end(p.key)
		from += bytes.IndexByte(p.chunk.Text[from:], ':') + 1
		return []splice{{from, from, " " + written}}
	case isText && !p.chunk.IsJSON():
		written = text.InStyle(p.node.Style)
	case isText:
		written = emit.FlowJSON(text)
	}
	return []splice{{from, to, written}}
}

// replaceBlockText keeps a comment after the block's sign.
func (p *Place) replaceBlockText(from, to int, text emit.Text, oneLine string) []splice {
	signEnd, body := from+len(p.chunk.Text[from:])-len(bytes.TrimLeft(p.chunk.Text[from:], "|>+-0123456789")), p.endOfLine(from)
	indent := len(p.chunk.Text[body:]) - len(bytes.TrimLeft(p.chunk.Text[body:], " "))
	sign, lines, fits := text.Block(indent)
	if !fits || indent == 0 {
		sign, lines = oneLine, ""
	}
	return []splice{{from, signEnd, sign}, {body, max(body, p.endOfLine(to)), lines}}
}
