package spec

import (
	"errors"
	"slices"

	"github.com/invctl/invctl/spec/internal/expand"
	"github.com/invctl/invctl/spec/internal/expr"
	"github.com/invctl/invctl/spec/internal/tree"
)

// Template is a template file, with all the values that it reads.
type Template struct {
	Path string

	source  *string
	with    *tree.Node // a Map, with the parts of var, let, each and param that it uses
	holes   []hole
	outline *string // the text, as far as it is known without the holes
}

// hole is a secret or an address under with. An Invalid node stands in its place.
type hole struct {
	node      *tree.Node
	secret    Secret
	addressOf string
}

func (t *Template) allHoles() []hole {
	if t == nil {
		return nil
	}
	return t.holes
}

func newEvaluator() *expr.Evaluator { return new(expand.NewEvaluator(didYouMean)) }

// rendered returns a template's Secret with its text. The secrets under its with must have been read.
func (s Secret) rendered(evaluator *expr.Evaluator, address func(object string) string) (Secret, error) {
	t := s.Template
	if len(t.holes) == 0 {
		return s.WithText(*t.outline), nil
	}
	filled := make(map[*tree.Node]*tree.Node, len(t.holes))
	for _, hole := range t.holes {
		text := hole.secret.Reveal()
		if hole.addressOf != "" {
			text = address(hole.addressOf)
		} else if hole.secret.Template != nil {
			inner, err := hole.secret.rendered(evaluator, address)
			if err != nil {
				return s, err
			}
			text = inner.Reveal()
		}
		filled[hole.node] = tree.NewText(hole.node.Position, text)
	}
	with := replaceNodes(t.with, func(n *tree.Node) *tree.Node { return filled[n] })
	program, err := evaluator.Compile(*t.source)
	text := ""
	if err == nil {
		text, err = evaluator.Render(program, templateNames{with: with})
	}
	if located, ok := errors.AsType[*expr.Error](err); ok {
		// It passed without the holes, so one of those is at fault, and the detail may quote it.
		return s, &Error{Position: t.at(located), Message: located.Summary + ": the cause is a secret or an address under with, so the details are not shown"}
	}
	return s.WithText(text), err
}

func (t *Template) at(err *expr.Error) Position {
	source := *t.source
	return Position(tree.Position{File: t.Path, Line: 1, Column: 1}.After([]byte(source[:min(err.Offset, len(source))])))
}

// replaceNodes returns the values of with after replace, which gives nil for a node that stays.
// It does not look into var, let, each and param, which are plain data.
func replaceNodes(with *tree.Node, replace func(*tree.Node) *tree.Node) *tree.Node {
	var rebuild func(n *tree.Node) *tree.Node
	rebuild = func(n *tree.Node) *tree.Node {
		var items []*tree.Node // a copy, once one has changed
		for i, item := range n.Items {
			if n.Kind == tree.Map && (i%2 == 0 || n == with && expand.IsScopeName(n.Items[i-1].Text)) {
				continue
			}
			replaced := replace(item)
			if replaced == nil {
				replaced = rebuild(item)
			}
			if replaced != item {
				if items == nil {
					items = slices.Clone(n.Items)
				}
				items[i] = replaced
			}
		}
		switch {
		case items == nil:
			return n
		case n.Kind == tree.Map:
			return tree.NewMap(n.Position, items...)
		}
		return tree.NewList(n.Position, items...)
	}
	return rebuild(with)
}

// templateNames are the names of with and, behind them, those of a document's scope.
type templateNames struct {
	with  *tree.Node
	scope expr.Names // may be nil
}

func (t templateNames) List() []string {
	names := t.with.Keys()
	if t.scope != nil {
		names = append(names, t.scope.List()...)
	}
	return names
}

func (t templateNames) Get(name, key string) *tree.Node {
	if value := t.with.Get(name); value != nil {
		return value
	}
	return t.scope.Get(name, key)
}
