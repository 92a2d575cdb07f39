// Package expr evaluates HCL's template syntax, as Terraform's users know it, over trees. It is all that knows of HCL.
//
//	${cidrhost(var.subnet, 10 + each)}/24
//
// HCL parses and evaluates. This package reads names from trees, bounds the cost, and refuses to compare text with a number.
// An Invalid node is a value that is not known, and what depends on one is not known either.
package expr

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/invctl/invctl/spec/internal/tree"
)

// Names are what expressions can refer to, such as var.
type Names interface {
	List() []string
	// Get returns what one of them stands for. Only that key of it is needed or, for "", all of it.
	Get(name, key string) *tree.Node
}

// Error is an error at a byte of the text.
type Error struct {
	Offset  int
	Summary string // quotes no value
	Detail  string
}

func (e *Error) Error() string { return strings.TrimSuffix(e.Summary+": "+e.Detail, ": ") }

// Evaluator compiles and evaluates, within one limit on the work that all of it may take. It is not for concurrent use.
type Evaluator struct {
	// Suggest ends a message with the known word that is nearest to a mistyped one.
	Suggest func(word string, known []string) string
	// Declared, if set, tells the names whose keys are all declared, so that a missing one is a slip that try must not hide.
	Declared func(name string) bool

	work      int64
	compiled  map[string]compiled
	converted map[conversion]cty.Value
}

type compiled struct {
	program *Program
	err     error
}

// Program is a parsed text.
type Program struct {
	text string
	root hclsyntax.Expression
	uses []*lookup
}

// Compile parses a text, once however often it is asked. Its error is an *Error or ErrTooCostly.
func (e *Evaluator) Compile(text string) (*Program, error) {
	result, known := e.compiled[text]
	if !known {
		result.err = catch(func() { result.program = e.compile(text) })
		if e.compiled == nil {
			e.compiled = map[string]compiled{}
		}
		e.compiled[text] = result
	}
	return result.program, result.err
}

func (e *Evaluator) compile(text string) *Program {
	if len(text) > MaxText {
		panic(abort{&Error{Summary: fmt.Sprintf("the text is larger than the limit of %d MiB", MaxText>>20)}})
	}
	e.spend(int64(len(text)) * workToParse)
	tokens, _ := hclsyntax.LexTemplate([]byte(text), "", hcl.InitialPos)
	signs := 0
	for _, token := range tokens {
		if token.Type != hclsyntax.TokenStringLit {
			signs++
		}
		if signs > maxTokens {
			refuse(token.Range, fmt.Sprintf("its expressions have more than the limit of %d words and signs", maxTokens), "")
		}
	}
	e.spend(int64(len(tokens)) * (workOfCall + int64(len(text)/8))) // the parser joins lines one by one
	root, diags := hclsyntax.ParseTemplate([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		panic(abort{withAdvice(errorOf(diags), text)})
	}
	w := rewriter{program: &Program{text: text}, suggest: e.Suggest}
	w.program.root = w.rewriteBelow(root, true)
	return w.program
}

// withAdvice helps those who write in an expression what they would in a path.
func withAdvice(err *Error, text string) *Error {
	switch rest := text[min(err.Offset, len(text)):]; {
	case strings.HasPrefix(rest, ":-"):
		err.Detail = "an expression has no :- for a fallback; write try(VALUE, FALLBACK) or, if this is for a shell, $${"
	case strings.Contains(err.Summary, "control keyword"):
		err.Detail += "; write %%{ for a literal %{"
	case strings.HasPrefix(rest, "}") && strings.HasSuffix(text[:err.Offset], "?"):
		err.Detail = "an expression has no ? for a value that may be missing; write try(VALUE, null)"
	}
	return err
}

// Uses lists what the text may read, each as a name and the keys that are spelt out below it.
func (p *Program) Uses() (paths [][]string) {
	for _, use := range p.uses {
		paths = append(paths, use.fixedPath())
	}
	return paths
}

// Value returns what the text stands for. A text that is one ${…} has the type of that expression.
// Its error is an *Error or ErrTooCostly.
func (e *Evaluator) Value(p *Program, names Names, at tree.Position) (result *tree.Node, err error) {
	r := &run{Evaluator: e, program: p, names: names}
	err = catch(func() {
		if whole, ok := p.root.(*hclsyntax.TemplateWrapExpr); ok {
			if path, ok := whole.Wrapped.(*lookup); ok { // the node itself keeps its spelling and its place
				result = must(path.find(r.context()))
				return
			}
		}
		value := must(p.root.Value(r.context()))
		r.weigh(value, p.root.Range())
		result = toNode(value, at)
	})
	return result, err
}

// Render returns the text of a template. In place of what is not known it has the Text of the Invalid node or else the
// expression, with all that was read. So the result changes whenever the finished text might. Its errors are as Value's.
func (e *Evaluator) Render(p *Program, names Names) (text string, err error) {
	r := &run{Evaluator: e, program: p, names: names, outlines: true}
	err = catch(func() {
		root := p.root
		if whole, ok := root.(*hclsyntax.TemplateWrapExpr); ok {
			root = &part{Expression: whole.Wrapped, outer: true}
		}
		var out strings.Builder
		out.WriteString(must(root.Value(r.context())).AsString())
		for i := 0; r.inexact && i < len(r.read); i++ {
			r.spendBytes(r.read[i].Weight)
			spell(&out, r.read[i])
		}
		text = out.String()
	})
	return text, err
}

// run is one evaluation. The nodes of a Program find it in their context.
type run struct {
	*Evaluator
	program *Program
	names   Names
	found   *tree.Node // what the last path led to
	bytes   int64      // of all the text that has passed through it

	outlines bool
	read     []*tree.Node // what paths have led to, if it outlines
	inexact  bool         // the outline lacks something that is known
}

const runVariable = " run" // no expression can spell it

var runType = cty.Capsule("run", reflect.TypeFor[run]())

// context refuses an unknown name even in a branch that is not taken, as Terraform does.
func (r *run) context() *hcl.EvalContext {
	known := r.names.List()
	r.spend(workOfNode + int64(len(r.program.uses)*len(known)))
	for _, use := range r.program.uses {
		if !slices.Contains(known, use.name) {
			refuse(use.Range(), fmt.Sprintf("there is no %.80q here", use.name),
				"the names are "+strings.Join(known, ", ")+cmp.Or(r.Suggest(use.name, known), "; write $${ for a literal ${"))
		}
	}
	return &hcl.EvalContext{Variables: map[string]cty.Value{runVariable: cty.CapsuleVal(runType, r)}, Functions: functions()}
}

func runOf(ctx *hcl.EvalContext) *run {
	for ctx.Parent() != nil {
		ctx = ctx.Parent()
	}
	return ctx.Variables[runVariable].EncapsulatedValue().(*run)
}

func must[T any](result T, diags hcl.Diagnostics) T {
	if diags.HasErrors() {
		panic(abort{errorOf(diags)})
	}
	return result
}

func refuse(at hcl.Range, summary, detail string) {
	panic(abort{&Error{Offset: at.Start.Byte, Summary: summary, Detail: detail}})
}

// abort is what a run panics with to end at once. Unlike a diagnostic, try cannot catch it.
type abort struct{ err error }

func catch(do func()) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			stop, ours := recovered.(abort)
			if !ours {
				panic(recovered)
			}
			err = stop.err
		}
	}()
	do()
	return nil
}

func failure(at hcl.Range, summary, detail string) (cty.Value, hcl.Diagnostics) {
	return cty.DynamicVal, hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: detail, Subject: &at}}
}

func errorOf(diags hcl.Diagnostics) *Error {
	first, _ := errors.AsType[*hcl.Diagnostic](diags.Errs()[0])
	detail, _, _ := strings.Cut(first.Detail, "\n")
	if strings.Contains(detail, "@") { // it may quote a URL with its password
		detail = ""
	}
	if call, _, panicked := strings.Cut(detail, "panic in function"); panicked {
		detail = call + "it cannot work with these arguments"
	}
	err := &Error{Summary: sentenceToClause(first.Summary), Detail: sentenceToClause(detail)}
	if first.Subject != nil {
		err.Offset = first.Subject.Start.Byte
	}
	return err
}

func sentenceToClause(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToLower(text[:1]) + strings.TrimSuffix(text[1:], ".")
}
