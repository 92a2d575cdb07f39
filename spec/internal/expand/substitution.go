package expand

import (
	"fmt"

	"github.com/invctl/invctl/spec/internal/tree"
)

// substitution rebuilds one tree. A nil result is a value that is left out.
type substitution struct {
	Scope
	computes bool
	done     map[*tree.Node]*tree.Node // the results for anchored nodes, which aliases may repeat many times
	made     int                       // bytes of new text, and the weight of merged entries
}

func (s *substitution) apply(n *tree.Node) *tree.Node {
	if !n.HasVariable {
		return n
	}
	if !n.Anchored {
		return s.rebuild(n)
	}
	if s.done == nil {
		s.done = map[*tree.Node]*tree.Node{}
	}
	result, known := s.done[n]
	if !known {
		result = s.rebuild(n)
		s.done[n] = result
	}
	return result
}

func (s *substitution) rebuild(n *tree.Node) *tree.Node {
	switch {
	case n.Kind == tree.Map:
		return s.rebuildMap(n)
	case n.Kind == tree.List:
		items := make([]*tree.Node, 0, len(n.Items))
		for _, item := range n.Items {
			if item = s.apply(item); item != nil {
				items = append(items, item)
			}
		}
		return tree.NewList(n.Position, items...)
	case s.computes:
		return s.expression(n)
	}
	result := s.substituteText(n.Text, n.Position, 0) // always a node of its own
	if result != nil {
		result.Weight += tree.ItemWeight
	}
	return result
}

func (s *substitution) rebuildMap(n *tree.Node) *tree.Node {
	entries := tree.NewMapBuilder(len(n.Items) / 2)
	for key, value := range n.Entries() {
		switch {
		case key.Merges: // it comes last
			for _, merged := range value.Items {
				if !s.merge(&entries, s.apply(merged), key.Position, true) {
					return tree.NewEmpty(n.Position, tree.Invalid)
				}
			}
		case key.HasVariable && isCutShort(key.Text):
			return s.fail(key.Position, "${ has no closing }; %s", tree.NeedsQuotes)
		default:
			if key, value = s.apply(key), s.apply(value); key != nil && value != nil {
				entries.Add(key, value, s.Error)
			}
		}
	}
	return entries.Map(n.Position)
}

// merge adds the entries whose keys are new, and reports whether it is known which those are.
func (s *substitution) merge(entries *tree.MapBuilder, merged *tree.Node, at tree.Position, mayBeList bool) bool {
	switch {
	case merged == nil:
		return true
	case merged.Kind == tree.List && mayBeList:
		for _, item := range merged.Items {
			if !s.merge(entries, item, at, false) {
				return false
			}
		}
		return true
	case merged.Kind == tree.Null:
		s.Refuse(merged, tree.NotMergeable+", and this is null; write ${PATH?} for one that may be")
		return false
	case merged.Kind != tree.Map:
		s.Refuse(merged, tree.NotMergeable+", not "+merged.Kind.String())
		return false
	}
	if s.made += tree.ItemWeight * (1 + len(merged.Items)); s.made > tree.MaxWeight {
		return false
	}
	for key, value := range merged.Entries() {
		if !entries.Has(key.Text) {
			entries.Add(place(key, at), place(value, at), s.Error)
		}
	}
	return true
}

func (s *substitution) fail(at tree.Position, format string, args ...any) *tree.Node {
	s.Error(at, fmt.Sprintf(format, args...))
	return tree.NewEmpty(at, tree.Invalid)
}

// place returns a value as it stands in another place, and remembers where it was written.
func place(value *tree.Node, at tree.Position) *tree.Node {
	placed := *value
	placed.Position, placed.HasVariable, placed.Anchored = at, false, false
	if value.Origin == nil && value.Position.File != "" && value.Position != at {
		placed.Origin = &value.Position
	}
	return &placed
}
