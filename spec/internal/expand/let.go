package expand

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec/internal/expr"
	"github.com/invctl/invctl/spec/internal/tree"
)

// maxChain bounds the entries of let that wait for each other, since each takes stack.
const maxChain = 500

// lets is one let, for one copy of its document. An entry is computed when it is first needed, so order does not matter.
type lets struct {
	written *tree.Node
	scope   Scope
	outer   *lets
	values  map[string]*tree.Node
	weight  int64 // of those
}

// entry is one that is being computed.
type entry struct {
	in   *lets
	name string
}

// withLets returns the scope with a document's let, which may be nil, in front of the others.
func (s Scope) withLets(let *tree.Node) Scope {
	if let != nil {
		s.lets = &lets{written: let, outer: s.lets}
		s.lets.scope = s
	}
	return s
}

// identifier matches the names that a path and an expression can both spell.
var identifier = regexp.MustCompile(`^[\pL_][\pL\d_-]*$`)

// IsName reports whether a key can name an entry of let, a parameter or a value for a template, and reports it if not.
func (e *Expander) IsName(key *tree.Node) bool {
	valid := key.Kind == tree.Scalar && identifier.MatchString(key.Text)
	if !valid {
		e.Refuse(key, "a name here starts with a letter, and has only letters, digits, _ and -")
	}
	return valid
}

// computeLets computes the entries that nothing has asked for, so that a mistake in one is found.
func (s Scope) computeLets(let *tree.Node) {
	if let != nil && let.Kind != tree.Map && let.Kind != tree.Null {
		s.Refuse(let, "let takes a map of names and values, not "+let.Kind.String())
	}
	for key := range let.Entries() {
		if s.IsName(key) {
			s.lets.value(key.Text)
		}
	}
}

// get is Scope.Get for let.
func (l *lets) get(key string, blind bool) *tree.Node {
	for in := l; in != nil; in = in.outer {
		switch {
		case in.written.Kind != tree.Map && in.written.Kind != tree.Null, blind && (key == "" || in.written.Get(key) != nil):
			return tree.Unknown()
		case key != "" && in.written.Get(key) != nil:
			return tree.NewMap(tree.Position{}, tree.NewScalar(tree.Position{}, key), in.value(key))
		}
	}
	all := tree.NewMapBuilder(0)
	for in := l; in != nil; in = in.outer {
		for name, value := range in.written.Entries() {
			if all.Has(name.Text) {
				continue
			}
			if key == "" { // otherwise the key is missing, and only the names are of use
				value = in.value(name.Text)
			}
			all.Add(name, value, l.scope.Error)
		}
	}
	return all.Map(tree.Position{})
}

func (l *lets) value(name string) *tree.Node {
	if value, known := l.values[name]; known {
		return value
	}
	e, written := l.scope.Expander, l.written.Get(name)
	if start := slices.Index(e.computing, entry{l, name}); start >= 0 {
		var circle []string
		for _, waiting := range e.computing[start:] {
			circle = append(circle, waiting.name)
		}
		e.Error(written.Position, fmt.Sprintf("let goes in a circle: %.300s uses %.80s", strings.Join(circle, " uses "), name))
		return tree.Unknown()
	}
	if len(e.computing) == maxChain {
		e.Stop(written.Position, fmt.Errorf("more than %d entries of let wait for each other; put each after those that it uses", maxChain))
		return tree.Unknown()
	}
	e.computing = append(e.computing, entry{l, name})
	value := l.scope.compute(written)
	e.computing = e.computing[:len(e.computing)-1]
	if l.values == nil {
		l.values = make(map[string]*tree.Node, len(l.written.Items)/2)
	}
	if l.weight += value.Weight; l.weight > tree.MaxWeight {
		e.Stop(written.Position, errTooLarge)
	}
	l.values[name] = value
	return value
}

// expression computes one scalar.
func (s *substitution) expression(n *tree.Node) *tree.Node {
	if s.GivesUp() {
		return tree.Unknown()
	}
	program, err := s.Evaluator.Compile(n.Text)
	var value *tree.Node
	if err == nil {
		value, err = s.Evaluator.Value(program, s.Scope, n.Position)
	}
	if located, ok := errors.AsType[*expr.Error](err); ok {
		return s.fail(s.text.Locate(n, located.Offset), "%v", err)
	} else if err != nil {
		s.Stop(n.Position, err)
		return tree.Unknown()
	}
	return place(value, n.Position)
}

// holds computes a when, which may be nil. Only a boolean counts, since a document that is wrongly left out is pruned.
func (s Scope) holds(when *tree.Node) (holds, known bool) {
	if when == nil {
		return true, true
	}
	value := s.compute(when)
	if holds, known = tree.Boolean(value.Text); known {
		return holds, true
	}
	s.Refuse(value, `when must be true or false, not %s; a condition stands wholly inside ${…}, as in ${var.env == "prod"}`)
	return false, false
}
