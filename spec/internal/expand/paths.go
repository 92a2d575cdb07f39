package expand

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

const (
	maxFallbacks = 8
	moveToLet    = "only let, when and template files have expressions, so compute it in let and write ${let.NAME} here"
)

// These match what follows "${" in a text that is no path, and was probably meant as an expression.
var (
	computesWithName = regexp.MustCompile(`^([^}$]{0,200}[\s(\[!,+*-])?(var|let|param)\.\w`)
	computesWithEach = regexp.MustCompile(`^(each\s*[-+*=<>]|each\s+[/%]|[^}$]{0,200}[\s(\[!,+*-]each\b)`)
)

// looksComputed passes over a plain ${let.x} or ${param.x} outside a component, which may be meant as text.
func (s *substitution) looksComputed(text string) bool {
	text = text[:min(len(text), 250)]
	if s.params == nil && (strings.HasPrefix(text, "let.") || strings.HasPrefix(text, "param.")) {
		return false
	}
	return computesWithName.MatchString(text) || s.each != nil && computesWithEach.MatchString(text)
}

// hasOperator matches the rest of a path that was probably meant as an expression.
var hasOperator = regexp.MustCompile(`\w[(\[]|\s[-+*/%<>?]\s|[+*]\d|[=!<>]=|&&|\|\|`)

// substituteText substitutes in one scalar. With n set to 2 and hosts to [a, b]:
//
//	web-${var.n}     web-2
//	${var.hosts}     the list itself, since the variable is the whole value
//	${var.none:-4}   4
//	${var.none?}     nil, which leaves the value out
//	$${var.n}        ${var.n}
//	${HOME}          ${HOME}
//
// depth counts the fallbacks that enclose the text.
func (s *substitution) substituteText(text string, at tree.Position, depth int) *tree.Node {
	pieces := make([]string, 0, 8)
	size, valid := 0, true
	add := func(piece string) { pieces, size = append(pieces, piece), size+len(piece) }
	for rest := text; ; {
		before, after, found := strings.Cut(rest, "${")
		if !found {
			add(rest)
			break
		}
		if literal, escaped := strings.CutSuffix(before, "$"); escaped || !s.isPath(after) {
			if !escaped && s.params != nil && strings.HasPrefix(after, "let.") {
				s.Warn(at, "this ${let.…} stays as text, since no let is in scope; a Use passes its own values as params")
			} else if !escaped && s.looksComputed(after) {
				s.Warn(at, "this ${…} stays as text: "+moveToLet+", or write $${ if text is meant")
			}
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
		if rest = after[end+1:]; value == nil {
			value = s.fail(at, "${%.80s} has no value, and only a whole value can be left out; inside a text, give it a fallback: ${PATH:-}", after[:end])
		}
		if value.Kind != tree.Scalar && value.Kind != tree.Invalid {
			path, _, _ := strings.Cut(after[:end], ":-")
			s.fail(at, "${%.80s} is %s, which cannot be part of a text", path, value.Kind)
		}
		valid = valid && value.Kind == tree.Scalar
		add(before)
		add(value.Text)
	}
	switch s.made += size; {
	case !valid || s.made > tree.MaxWeight:
		return tree.NewEmpty(at, tree.Invalid)
	case depth > 0 && len(pieces) == 1: // a fallback counts as unquoted
		return tree.NewScalar(at, pieces[0])
	}
	return tree.NewText(at, strings.Join(pieces, ""))
}

// isPath takes what follows "${". Files that have no let or component may have ${let.x} and ${param.x} as plain text.
func (s *substitution) isPath(text string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	return starts("var.") || starts("each.") || starts("each}") || starts("each:-") ||
		s.lets != nil && starts("let.") || s.params != nil && starts("param.")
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

var startOfCondition = regexp.MustCompile(`\$\{(.*\W)?(var\.|let\.|param\.|each\b)[^}]*\s\?\s[^}]*$`)

// isCutShort reports whether a key is the start of ${a ? b : c}, which YAML has taken for an entry of a map.
func isCutShort(key string) bool {
	return !strings.Contains(key, "$${") && startOfCondition.MatchString(key)
}

// evaluate gives the value of what stands between "${" and "}".
func (s *substitution) evaluate(expression string, at tree.Position, depth int) *tree.Node {
	path, fallback, hasFallback := strings.Cut(expression, ":-")
	root, below, dotted := strings.Cut(path, ".")
	switch {
	case depth > maxFallbacks:
		return s.fail(at, "fallbacks are nested more than %d deep", maxFallbacks)
	case dotted && (below == "" || strings.Contains(below, "${") || strings.TrimSpace(below) != below):
		return s.fail(at, "this is not a variable's path; write ${var.name}, ${var.name.key} or ${var.name:-fallback}")
	case root == eachName && s.each == nil:
		return s.fail(at, "${%.80s} can be used only in a document with forEach, and not in forEach itself", path)
	case root == eachName && s.overMap && !isEntryPath(strings.TrimSuffix(below, "?")):
		return s.fail(at, "forEach is over a map here: write ${each.key} or ${each.value}, not ${%.80s}", path)
	}
	value, missing := s.follow(root, below)
	optional := missing != "" && !hasFallback && len(below) > 1 && strings.HasSuffix(below, "?") // a key that ends in ? wins
	if optional {
		path, below = path[:len(path)-1], below[:len(below)-1]
		value, missing = s.follow(root, below)
	}
	computed := hasOperator.MatchString(missing)
	switch unset := missing != "" || value.Kind == tree.Null; {
	case computed && !hasFallback:
		return s.fail(at, "${%.80s} is not a path to a value: %s", path, moveToLet)
	case hasFallback && unset:
		if computed {
			s.Warn(at, "this ${…} always gives its fallback: "+moveToLet)
		}
		return s.fallback(fallback, at, depth)
	case optional && unset:
		if missing == below && root != eachName {
			s.Warn(at, fmt.Sprintf("${%.80s} is not declared, so this is always left out%s", path, cmp.Or(s.hint(missing, value), "; declare it, if only as null")))
		}
		return nil
	case missing != "":
		return s.missing(path, missing, value, at)
	}
	return place(value, at)
}

func (s *substitution) follow(root, below string) (last *tree.Node, missing string) {
	first, _, _ := strings.Cut(below, ".")
	return tree.Descend(s.Get(root, first), below)
}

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
	return s.substituteText(text, at, depth+1)
}

// hint suggests a key of the map for the start of a path, unless looking for one would take long.
func (e *Expander) hint(path string, holder *tree.Node) string {
	if path == "" || holder == nil || len(holder.Items) > 2000 {
		return ""
	}
	name, _, _ := strings.Cut(path, ".")
	return e.Suggest(name, holder.Keys())
}

func (s *substitution) missing(path, missing string, holder *tree.Node, at tree.Position) *tree.Node {
	name, _, _ := strings.Cut(missing, ".")
	hint := s.hint(name, holder)
	switch strings.TrimSuffix(path, "."+missing) {
	case varName:
		return s.fail(at, "variable %.80q is not declared in the Inventory's spec.vars%s", name, hint)
	case letName:
		return s.fail(at, "no let in scope has %.80q%s", name, hint)
	case paramName:
		return s.fail(at, "the component has no parameter %.80q%s", name, hint)
	}
	if hint == "" {
		hint = fmt.Sprintf("; set it, or give a fallback: ${%.80s:-…}", path)
	}
	return s.fail(at, "${%.80s} is not set: %.80s has no %.80q%s", path, strings.TrimSuffix(path, "."+missing), name, hint)
}
