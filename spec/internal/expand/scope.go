package expand

import (
	"errors"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

// The names that a path or an expression can start with.
const (
	varName   = "var"
	letName   = "let"
	eachName  = "each"
	paramName = "param"
)

// IsScopeName reports whether a name is one of var, let, each and param.
func IsScopeName(name string) bool {
	return slices.Contains([]string{varName, letName, eachName, paramName}, name)
}

// Scope holds what the names stand for in one copy of a document. Below a value that is Invalid, every path is Invalid
// and no error is reported, since the value's own error has been.
type Scope struct {
	*Expander
	text    tree.Chunk
	lets    *lets      // nil where no let is in scope
	each    *tree.Node // nil outside forEach
	overMap bool       // each is the key and value of a map's entry
	params  *tree.Node // nil outside a Component
	// blind makes every value unknown, so that only the names are checked.
	blind bool
}

// SetVars gives the variables, as a Map or an Invalid node.
func (e *Expander) SetVars(vars *tree.Node) {
	e.vars = vars
	vars.Walk(func(n *tree.Node) bool {
		switch {
		case n.InVars:
			return false // an alias has led here before
		case n.Merges:
			e.Error(n.Position, "in vars, << takes only aliases, since one variable cannot be built from another; use let")
		case n.Kind == tree.Scalar && HasPath(n.Text):
			e.Warn(n.Position, "${var.…} inside a variable stays as text; to build one value from another, use the Inventory's let")
		}
		n.InVars = true
		return true
	})
}

// HasPath reports whether a text has what would be a variable in a document.
func HasPath(text string) bool { return strings.Count(text, "${var.") > strings.Count(text, "$${var.") }

// SetLets computes the Inventory's let, which may be nil.
func (e *Expander) SetLets(let *tree.Node, text tree.Chunk) {
	s := Scope{Expander: e, text: text}.withLets(let)
	s.computeLets(let)
	e.lets = s.lets
}

// Scope returns what all documents see.
func (e *Expander) Scope() Scope { return Scope{Expander: e, lets: e.lets} }

// List returns the names that are in scope.
func (s Scope) List() []string {
	names := append(make([]string, 0, 4), varName)
	if s.lets != nil {
		names = append(names, letName)
	}
	if s.each != nil {
		names = append(names, eachName)
	}
	if s.params != nil {
		names = append(names, paramName)
	}
	return names
}

// Get returns what one of those stands for, with at least that key if it has it. An empty key asks for all of it.
func (s Scope) Get(name, key string) *tree.Node {
	holder := s.vars
	switch name {
	case letName:
		return s.lets.get(key, s.blind)
	case eachName:
		holder = s.each
	case paramName:
		holder = s.params
	}
	if s.blind && (key == "" || holder.Get(key) != nil) {
		return tree.Unknown()
	}
	return holder
}

var errTooLarge = errors.New(tree.TooLarge)

// Apply returns the node with its paths substituted, or nil if it is left out. Their values are not searched for paths in turn.
func (s Scope) Apply(n *tree.Node) *tree.Node { return s.substitute(n, false) }

// compute is Apply for let and when, where ${…} is an expression.
func (s Scope) compute(n *tree.Node) *tree.Node { return s.substitute(n, true) }

func (s Scope) substitute(n *tree.Node, computes bool) *tree.Node {
	if n == nil || !n.HasVariable {
		return n
	}
	run := substitution{Scope: s, computes: computes}
	result := run.apply(n)
	switch {
	case run.made > tree.MaxWeight || result != nil && result.Weight > tree.MaxWeight:
		s.Stop(n.Position, errTooLarge)
	case computes && result.TooDeep():
		s.Error(n.Position, tree.TooDeep)
	default:
		return result
	}
	return tree.NewEmpty(n.Position, tree.Invalid)
}
