package tree

import "fmt"

// MapBuilder gathers the entries of a Map, each key once.
type MapBuilder struct {
	items []*Node
	keys  map[string]*Node // once the map is large
}

// NewMapBuilder returns one with room for that many entries.
func NewMapBuilder(entries int) MapBuilder { return MapBuilder{items: make([]*Node, 0, 2*entries)} }

// Map returns the Map of the entries.
func (s *MapBuilder) Map(at Position) *Node { return newCollection(at, Map, s.items) }

// Has reports whether the key has been added.
func (s *MapBuilder) Has(name string) bool { return s.find(name) != nil }

func (s *MapBuilder) find(name string) *Node {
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

// Add adds an entry, or reports a key that is repeated or is not text.
func (s *MapBuilder) Add(key, value *Node, report Report) {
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
