package expand

import (
	"slices"

	"github.com/invctl/invctl/spec/internal/tree"
)

// Pick returns a Map of no more of the scope than the paths lead to, each under its name. Paths from other names are passed over.
func (s Scope) Pick(paths [][]string) *tree.Node {
	names := s.List()
	return pick(paths, func(name string, below [][]string) *tree.Node {
		if !slices.Contains(names, name) {
			return nil
		}
		if takesAll(below) || name != letName {
			return narrow(s.Get(name, ""), below)
		}
		return pick(below, func(key string, below [][]string) *tree.Node { return narrow(s.Get(name, key).Get(key), below) })
	})
}

func takesAll(paths [][]string) bool {
	return slices.ContainsFunc(paths, func(path []string) bool { return len(path) == 0 })
}

func narrow(n *tree.Node, paths [][]string) *tree.Node {
	if n == nil || n.Kind != tree.Map || takesAll(paths) {
		return n
	}
	return pick(paths, func(key string, below [][]string) *tree.Node { return narrow(n.Get(key), below) })
}

// pick makes a Map with an entry for each key that a path starts with, unless value gives nil for it.
func pick(paths [][]string, value func(key string, below [][]string) *tree.Node) *tree.Node {
	var keys []string
	below := map[string][][]string{}
	for _, path := range paths {
		if below[path[0]] == nil {
			keys = append(keys, path[0])
		}
		below[path[0]] = append(below[path[0]], path[1:])
	}
	var items []*tree.Node
	for _, key := range keys {
		if n := value(key, below[key]); n != nil {
			items = append(items, tree.NewScalar(n.Position, key), n)
		}
	}
	return tree.NewMap(tree.Position{}, items...)
}
