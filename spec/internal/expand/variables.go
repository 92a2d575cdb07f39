// Package expand turns a document as it was written into the documents that it stands for.
// It takes trees and gives trees, and knows no schema. With the variable env set to prod,
//
//	forEach: 1..2
//	metadata: {name: "web-${var.env}-${each}"}
//
// becomes two trees, whose names are web-prod-1 and web-prod-2. A Budget bounds what a whole run may make.
package expand

import (
	"fmt"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

// Scope holds what ${var.…} and ${each…} stand for. Below a value that is Invalid, every path is Invalid
// and no error is reported, since the value's own error has been.
type Scope struct {
	Vars   *tree.Node // a Map, or nil
	Report tree.Report
	Hint   func(word string, holder *tree.Node) string // ends a message with the holder's nearest key

	each    *tree.Node // nil outside forEach
	overMap bool       // each is the key and value of a map's entry
}

// Apply returns the node with its variables substituted. Their values are not searched for variables in turn.
// If the result would be too large, it reports that and returns a node that is Oversized.
func (s Scope) Apply(n *tree.Node) *tree.Node {
	if n == nil || !n.HasVariable {
		return n
	}
	run := substitution{Scope: s}
	result := run.apply(n)
	if result.Weight > tree.MaxWeight || run.made > tree.MaxWeight {
		s.Report(n.Position, tree.TooLarge)
		return tree.NewOversized(n.Position)
	}
	return result
}

type substitution struct {
	Scope
	done map[*tree.Node]*tree.Node // the results for anchored nodes, which aliases may repeat many times
	made int                       // bytes of new text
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
	if s.done[n] == nil {
		s.done[n] = s.rebuild(n)
	}
	return s.done[n]
}

func (s *substitution) rebuild(n *tree.Node) *tree.Node {
	switch n.Kind {
	case tree.Scalar:
		result := s.text(n.Text, n.Position, 0) // always a node of its own
		result.Weight += tree.ItemWeight
		return result
	case tree.Map:
		entries := tree.NewMapBuilder(len(n.Items) / 2)
		for key, value := range n.Entries() {
			entries.Add(s.apply(key), s.apply(value), s.Report)
		}
		return entries.Map(n.Position)
	default:
		items := make([]*tree.Node, len(n.Items))
		for i, item := range n.Items {
			items[i] = s.apply(item)
		}
		return tree.NewList(n.Position, items...)
	}
}

func (s *substitution) fail(at tree.Position, format string, args ...any) *tree.Node {
	s.Report(at, fmt.Sprintf(format, args...))
	return tree.NewEmpty(at, tree.Invalid)
}

// text substitutes in one scalar. With n set to 2 and hosts to [a, b]:
//
//	web-${var.n}     web-2
//	${var.hosts}     the list itself, since the variable is the whole value
//	${var.none:-4}   4
//	$${var.n}        ${var.n}
//	${HOME}          ${HOME}
//
// depth counts the fallbacks that enclose the text.
func (s *substitution) text(text string, at tree.Position, depth int) *tree.Node {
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
		if value.Kind != tree.Scalar && value.Kind != tree.Invalid {
			path, _, _ := strings.Cut(after[:end], ":-")
			s.fail(at, "${%.80s} is %s, which cannot be part of a text", path, value.Kind)
		}
		valid = valid && value.Kind == tree.Scalar
		add(before)
		add(value.Text)
		rest = after[end+1:]
	}
	if s.made += size; !valid || s.made > tree.MaxWeight {
		return tree.NewEmpty(at, tree.Invalid)
	}
	return tree.NewScalar(at, strings.Join(pieces, ""))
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
func (s *substitution) evaluate(expression string, at tree.Position, depth int) *tree.Node {
	path, fallback, hasFallback := strings.Cut(expression, ":-")
	root, below, dotted := strings.Cut(path, ".")
	start := s.Vars
	switch {
	case depth > maxFallbacks:
		return s.fail(at, "fallbacks are nested more than %d deep", maxFallbacks)
	case dotted && (below == "" || strings.Contains(below, "${") || strings.TrimSpace(below) != below):
		return s.fail(at, "this is not a variable's path; write ${var.name}, ${var.name.key} or ${var.name:-fallback}")
	case root == "each" && s.each == nil:
		return s.fail(at, "${%.80s} can be used only in a document with forEach, and not in forEach itself", path)
	case root == "each" && s.overMap && !isEntryPath(below):
		return s.fail(at, "forEach is over a map here: write ${each.key} or ${each.value}, not ${%.80s}", path)
	case root == "each":
		start = s.each
	}
	value, missing := tree.Descend(start, below)
	if hasFallback && (missing != "" || value.Kind == tree.Null) {
		return s.fallback(fallback, at, depth)
	}
	if missing != "" {
		return s.missing(path, missing, value, at)
	}
	placed := *value
	placed.Position, placed.HasVariable, placed.Anchored = at, false, false
	if value.Origin == nil && value.Position.File != "" {
		placed.Origin = &value.Position
	}
	return &placed
}

const maxFallbacks = 8

func isEntryPath(path string) bool {
	return path == "key" || path == "value" || strings.HasPrefix(path, "value.")
}

func (s *substitution) fallback(text string, at tree.Position, depth int) *tree.Node {
	switch text {
	case "null":
		return tree.NewEmpty(at, tree.Null)
	case "[]":
		return tree.NewList(at)
	case "{}":
		return tree.NewMap(at)
	}
	return s.text(text, at, depth+1)
}

func (s *substitution) missing(path, missing string, holder *tree.Node, at tree.Position) *tree.Node {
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
