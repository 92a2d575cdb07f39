package tree

import (
	"strconv"
	"strings"
)

// Descend follows a dotted path. It returns the last node that it reached and the part of the path that is missing:
// for vms.web.ip in {vms: {db: {}}}, the map of vms and "web.ip".
func Descend(n *Node, path string) (last *Node, missing string) {
	for path != "" && (n == nil || n.Kind != Invalid) {
		_, next, rest := n.Step(path)
		if next == nil {
			return n, path
		}
		n, path = next, rest
	}
	return n, ""
}

// Step follows the start of a dotted path: an index of a List, or a key of a Map, which may itself hold dots.
func (n *Node) Step(path string) (name string, next *Node, rest string) {
	name, rest, _ = strings.Cut(path, ".")
	if n != nil && n.Kind == List {
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(n.Items) {
			return name, n.Items[i], rest
		}
		return name, nil, rest
	}
	for range MaxDepth {
		if next = n.Get(name); next != nil || rest == "" {
			break
		}
		segment, after, _ := strings.Cut(rest, ".")
		name, rest = path[:len(name)+1+len(segment)], after
	}
	return name, next, rest
}
