package expand

import (
	"cmp"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

// These check the shape of a Component or a Use, and report what is wrong.

func isStated(n *tree.Node) bool { return n != nil && n.Kind != tree.Null }

func (e *Expander) isMap(n *tree.Node, name string) bool {
	if n.Kind != tree.Map {
		e.Refuse(n, name+" takes a map, not "+n.Kind.String())
	}
	return n.Kind == tree.Map
}

// section reports whether a document has a map there, which may have only the known keys.
func (e *Expander) section(root, n *tree.Node, name string, known ...string) bool {
	if !isStated(n) {
		e.Refuse(root, name+" is required")
		return false
	}
	for key := range n.Entries() {
		if !slices.Contains(known, key.Text) {
			e.Refuse(key, name+" has no field %s"+cmp.Or(e.Suggest(key.Text, known), "; expected one of "+strings.Join(known, ", ")))
		}
	}
	return e.isMap(n, name)
}

func (e *Expander) list(n *tree.Node, name string) []*tree.Node {
	if n == nil {
		return nil
	}
	if n.Kind != tree.List {
		e.Refuse(n, name+" takes a list, not "+n.Kind.String())
		return nil
	}
	return n.Items
}

func (e *Expander) requiredText(holder *tree.Node, name string) string {
	text := textAt(holder, name)
	if text == "" {
		e.Refuse(cmp.Or(holder.Get(name), holder), name+" is required, and takes text")
	}
	return text
}
