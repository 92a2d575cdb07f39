package spec

import (
	"github.com/invctl/invctl/spec/internal/emit"
	"github.com/invctl/invctl/spec/internal/expr"
	"github.com/invctl/invctl/spec/internal/tree"
)

// encodeSecret writes a reference. A template's has all that the template reads under with, so it needs no variables.
func encodeSecret(s Secret) emit.Value {
	key, value := s.source()
	reference := emit.Map{entry(key, emit.Text(value))}
	if t := s.Template; t != nil && len(t.with.Items) > 0 {
		holes := make(map[*tree.Node]hole, len(t.holes))
		for _, hole := range t.holes {
			holes[hole.node] = hole
		}
		reference = append(reference, entry("with", encodeNode(t.with, holes)))
	}
	if s.Encoding != "" {
		reference = append(reference, entry("encode", emit.Text(s.Encoding)))
	}
	if s.Version != "" {
		reference = append(reference, entry(versionKey.Name, emit.Text(s.Version)))
	}
	return reference
}

func encodeNode(n *tree.Node, holes map[*tree.Node]hole) emit.Value {
	switch n.Kind {
	case tree.Invalid:
		if object := holes[n].addressOf; object != "" {
			return emit.Map{entry(addressOfKey, emit.Text(object))}
		}
		return encodeSecret(holes[n].secret)
	case tree.Scalar:
		if expr.IsLiteral(n) {
			return emit.Plain(n.Text)
		}
		return emit.Text(n.Text)
	case tree.List:
		list := make(emit.List, len(n.Items))
		for i, item := range n.Items {
			list[i] = encodeNode(item, holes)
		}
		return list
	case tree.Map:
		entries := emit.Map{}
		for key, value := range n.Entries() {
			entries = append(entries, entry(key.Text, encodeNode(value, holes)))
		}
		return entries
	}
	return emit.Plain("null")
}
