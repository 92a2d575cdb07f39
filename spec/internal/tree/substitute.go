package tree

import (
	"fmt"
	"strconv"
	"strings"
)

// Scope holds what ${var.…} and ${each…} stand for. An Invalid value makes every path below it Invalid, silently.
type Scope struct {
	Vars   *Node // a Map, or nil
	Each   *Node // nil outside forEach
	Keyed  bool  // Each is the key and value of a map's entry
	Report Report
	Hint   func(word string, holder *Node) string // ends a message with the holder's nearest key
}

// Unknown returns a value for a Scope that is not known.
func Unknown() *Node { return newEmpty(Position{}, Invalid) }

// Apply returns the node with its variables substituted. What they bring is not looked into again.
// Past MaxWeight it reports that, stops, and returns an Invalid node of that weight.
func (s Scope) Apply(n *Node) *Node {
	if n == nil || !n.dynamic {
		return n
	}
	run := substitution{Scope: s}
	result := run.apply(n)
	if result.Weight > MaxWeight || run.made > MaxWeight {
		s.Report(n.Position, tooHeavy)
		return oversized(n.Position)
	}
	return result
}

type substitution struct {
	Scope
	done map[*Node]*Node // anchored nodes, which may be met many times
	made int             // bytes of new text
}

func (s *substitution) apply(n *Node) *Node {
	if !n.dynamic {
		return n
	}
	if !n.anchored {
		return s.rebuild(n)
	}
	if s.done == nil {
		s.done = map[*Node]*Node{}
	}
	if s.done[n] == nil {
		s.done[n] = s.rebuild(n)
	}
	return s.done[n]
}

func (s *substitution) rebuild(n *Node) *Node {
	switch n.Kind {
	case Scalar:
		result := s.text(n.Text, n.Position, 0) // always a node of its own
		result.Weight += itemWeight
		return result
	case Map:
		entries := entrySet{items: make([]*Node, 0, len(n.Items))}
		for key, value := range n.Entries() {
			entries.add(s.apply(key), s.apply(value), s.Report)
		}
		return newCollection(n.Position, Map, entries.items)
	default:
		items := make([]*Node, len(n.Items))
		for i, item := range n.Items {
			items[i] = s.apply(item)
		}
		return newCollection(n.Position, List, items)
	}
}

func (s *substitution) fail(at Position, format string, args ...any) *Node {
	s.Report(at, fmt.Sprintf(format, args...))
	return newEmpty(at, Invalid)
}

// text substitutes in one scalar. depth counts the fallbacks that enclose it.
func (s *substitution) text(text string, at Position, depth int) *Node {
	pieces := make([]string, 0, 8)
	size, valid := 0, true
	add := func(piece string) { pieces, size = append(pieces, piece), size+len(piece) }
	for rest := text; ; {
		before, after, found := strings.Cut(rest, "${")
		if !found {
			add(rest)
			break
		}
		if literal, escaped := strings.CutSuffix(before, "$"); escaped || !isVariable(after) {
			add(literal)
			add("${")
			rest = after
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			return s.fail(at, "${ has no closing }; write $${ for a literal ${")
		}
		value := s.evaluate(after[:end], at, depth)
		if end+len("${}") == len(text) {
			return value
		}
		if value.Kind != Scalar && value.Kind != Invalid {
			path, _, _ := strings.Cut(after[:end], ":-")
			s.fail(at, "${%.80s} is %s, which cannot be part of a text", path, value.Kind)
		}
		valid = valid && value.Kind == Scalar
		add(before)
		add(value.Text)
		rest = after[end+1:]
	}
	if s.made += size; !valid || s.made > MaxWeight {
		return newEmpty(at, Invalid)
	}
	return NewScalar(at, strings.Join(pieces, ""))
}

func isVariable(text string) bool {
	return strings.HasPrefix(text, "var.") || strings.HasPrefix(text, "each.") ||
		strings.HasPrefix(text, "each}") || strings.HasPrefix(text, "each:-")
}

func closingBrace(text string) int {
	open := 0
	for i := range len(text) {
		switch text[i] {
		case '{':
			open++
		case '}':
			if open--; open < 0 {
				return i
			}
		}
	}
	return -1
}

// evaluate gives the value of what stands between "${" and "}".
func (s *substitution) evaluate(expression string, at Position, depth int) *Node {
	path, fallback, hasFallback := strings.Cut(expression, ":-")
	root, below, dotted := strings.Cut(path, ".")
	start := s.Vars
	switch {
	case depth > maxFallbacks:
		return s.fail(at, "fallbacks are nested more than %d deep", maxFallbacks)
	case dotted && (below == "" || strings.Contains(below, "${") || strings.TrimSpace(below) != below):
		return s.fail(at, "this is not a variable's path; write ${var.name}, ${var.name.key} or ${var.name:-fallback}")
	case root == "each" && s.Each == nil:
		return s.fail(at, "${%.80s} can be used only in a document with forEach, and not in forEach itself", path)
	case root == "each" && s.Keyed && !isEntryPath(below):
		return s.fail(at, "forEach is over a map here: write ${each.key} or ${each.value}, not ${%.80s}", path)
	case root == "each":
		start = s.Each
	}
	value, missing := Descend(start, below)
	if hasFallback && (missing != "" || value.Kind == Null) {
		return s.fallback(fallback, at, depth)
	}
	if missing != "" {
		return s.missing(path, missing, value, at)
	}
	placed := *value
	placed.Position, placed.dynamic, placed.anchored = at, false, false
	if value.Origin == nil && value.Position.File != "" {
		placed.Origin = &value.Position
	}
	return &placed
}

const maxFallbacks = 8

func isEntryPath(path string) bool {
	return path == "key" || path == "value" || strings.HasPrefix(path, "value.")
}

func (s *substitution) fallback(text string, at Position, depth int) *Node {
	switch text {
	case "null":
		return newEmpty(at, Null)
	case "[]":
		return newCollection(at, List, nil)
	case "{}":
		return newCollection(at, Map, nil)
	}
	return s.text(text, at, depth+1)
}

func (s *substitution) missing(path, missing string, holder *Node, at Position) *Node {
	name, _, _ := strings.Cut(missing, ".")
	hint := s.Hint(name, holder)
	if path == "var."+missing {
		return s.fail(at, "variable %.80q is not declared in the Inventory's spec.vars%s", name, hint)
	}
	if hint == "" {
		hint = fmt.Sprintf("; set it, or give a fallback: ${%.80s:-…}", path)
	}
	return s.fail(at, "${%.80s} is not set: %.80s has no %.80q%s", path, strings.TrimSuffix(path, "."+missing), name, hint)
}

// Descend follows a dotted path. It returns the last node that it reached and the part of the path that is missing.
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
