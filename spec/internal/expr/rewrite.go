package expr

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// rewriter puts our nodes in place of some of HCL's, and around all the others, since HCL has no hook for counting.
type rewriter struct {
	program *Program
	suggest func(word string, known []string) string
	locals  []string // the variables of the enclosing for loops
}

// rewrite takes any expression or nil. outer says that its value goes straight into the text.
func (w *rewriter) rewrite(e hclsyntax.Expression, outer bool) hclsyntax.Expression {
	if e == nil {
		return nil
	}
	inner := w.rewriteBelow(e, outer)
	if _, counts := inner.(*lookup); counts {
		return inner
	}
	return &counted{inner}
}

func (w *rewriter) inPlace(places ...*hclsyntax.Expression) {
	for _, place := range places {
		*place = w.rewrite(*place, false)
	}
}

func (w *rewriter) rewriteBelow(e hclsyntax.Expression, outer bool) hclsyntax.Expression {
	switch e := e.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		if name := e.Traversal.RootName(); !slices.Contains(w.locals, name) {
			w.program.uses = append(w.program.uses, &lookup{Expression: e, name: name, keys: keysOf(e.Traversal[1:])})
			return w.program.uses[len(w.program.uses)-1]
		}
	case *hclsyntax.RelativeTraversalExpr:
		w.inPlace(&e.Source)
		if path, ok := e.Source.(*lookup); ok {
			path.keys = append(path.keys, keysOf(e.Traversal)...)
			return path
		}
	case *hclsyntax.IndexExpr:
		w.inPlace(&e.Collection, &e.Key)
		if path, ok := e.Collection.(*lookup); ok {
			path.keys = append(path.keys, e.Key)
			return path
		}
	case *hclsyntax.FunctionCallExpr:
		return w.rewriteCall(e)
	case *hclsyntax.BinaryOpExpr:
		w.inPlace(&e.LHS, &e.RHS)
		if e.Op == hclsyntax.OpEqual || e.Op == hclsyntax.OpNotEqual {
			return &comparison{e}
		}
		e.LHS, e.RHS = &operand{e.LHS}, &operand{e.RHS}
	case *hclsyntax.ConditionalExpr:
		e.Condition, e.TrueResult, e.FalseResult = w.rewrite(e.Condition, false), w.rewrite(e.TrueResult, outer), w.rewrite(e.FalseResult, outer)
		return &conditional{e}
	case *hclsyntax.TemplateExpr:
		for i, piece := range e.Parts {
			e.Parts[i] = &part{Expression: w.rewriteBelow(piece, outer), outer: outer}
		}
	case *hclsyntax.TemplateWrapExpr:
		e.Wrapped = w.rewrite(e.Wrapped, false)
	case *hclsyntax.TemplateJoinExpr:
		w.rewriteFor(e.Tuple.(*hclsyntax.ForExpr), outer)
	case *hclsyntax.ForExpr:
		w.rewriteFor(e, false)
	case *hclsyntax.UnaryOpExpr:
		e.Val = &operand{w.rewrite(e.Val, false)}
	case *hclsyntax.ParenthesesExpr:
		w.inPlace(&e.Expression)
	case *hclsyntax.SplatExpr:
		w.inPlace(&e.Source, &e.Each)
	case *hclsyntax.TupleConsExpr:
		for i := range e.Exprs {
			w.inPlace(&e.Exprs[i])
		}
	case *hclsyntax.ObjectConsExpr:
		for i := range e.Items {
			w.inPlace(&e.Items[i].KeyExpr, &e.Items[i].ValueExpr)
		}
	case *hclsyntax.ObjectConsKeyExpr:
		if _, bare := e.Wrapped.(*hclsyntax.ScopeTraversalExpr); e.ForceNonLiteral || !bare && hcl.ExprAsKeyword(e.Wrapped) == "" {
			w.inPlace(&e.Wrapped)
		}
	}
	return e
}

func (w *rewriter) rewriteFor(e *hclsyntax.ForExpr, outer bool) {
	w.inPlace(&e.CollExpr)
	w.locals = append(w.locals, e.KeyVar, e.ValVar)
	w.inPlace(&e.KeyExpr, &e.CondExpr)
	e.ValExpr, w.locals = w.rewrite(e.ValExpr, outer), w.locals[:len(w.locals)-2]
	e.CollExpr = &loop{e.CollExpr}
}

func (w *rewriter) rewriteCall(e *hclsyntax.FunctionCallExpr) hclsyntax.Expression {
	for i := range e.Args {
		w.inPlace(&e.Args[i])
	}
	switch _, known := functions()[e.Name]; {
	case e.Name == "try" && len(e.Args) > 0 && !e.ExpandFinal, e.Name == "can" && len(e.Args) == 1 && !e.ExpandFinal:
		return &attempt{e}
	case e.Name == "try" || e.Name == "can":
		refuse(e.NameRange, "write try(VALUE, FALLBACK) or can(VALUE)", "")
	case leftOut[e.Name] != "":
		refuse(e.NameRange, fmt.Sprintf("there is no function %s", e.Name), leftOut[e.Name])
	case !known:
		names := append(slices.Sorted(maps.Keys(functions())), "try", "can")
		refuse(e.NameRange, fmt.Sprintf("there is no function %.80q%s", e.Name, w.suggest(e.Name, names)), "")
	}
	return &call{e}
}
