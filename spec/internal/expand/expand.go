// Package expand turns a document as it was written into the documents that it stands for.
// It takes trees and gives trees, and knows no schema. With the variable env set to prod,
//
//	forEach: 1..3
//	let: {name: "web-${var.env}-${each * 10}"}
//	when: ${each != 2}
//	metadata: {name: "${let.name}"}
//
// becomes two trees, whose names are web-prod-10 and web-prod-30. A Use becomes the documents of its Component.
// One Budget, with the limit on the work of expressions, bounds what a whole run may make.
package expand

import (
	"cmp"
	"fmt"

	"github.com/invctl/invctl/spec/internal/expr"
	"github.com/invctl/invctl/spec/internal/tree"
)

// Reporter takes what goes wrong. It adds the Expander's Where to each error.
type Reporter interface {
	Error(at tree.Position, message string)
	// Refuse is Error about a value, which may have been set elsewhere. A %s in the message stands for that value.
	Refuse(n *tree.Node, message string)
	Warn(at tree.Position, message string)
	// Stop refuses the input for passing a limit.
	Stop(at tree.Position, err error)
	// GivesUp reports whether to make no more copies of this document.
	GivesUp() bool
	// Suggest ends a message with the known word that is nearest to a mistyped one.
	Suggest(word string, known []string) string
}

// Source is a tree, with the text that it was read from.
type Source struct {
	Root *tree.Node
	Text tree.Chunk
}

// Expander holds what the documents of one run share.
type Expander struct {
	Reporter
	Budget    Budget
	Evaluator expr.Evaluator

	vars       *tree.Node
	lets       *lets // the Inventory's
	components map[string]*component
	trail      []step
	computing  []entry
}

// New returns an Expander with no variables.
func New(reporter Reporter) *Expander {
	return &Expander{Reporter: reporter, Evaluator: NewEvaluator(reporter.Suggest), vars: tree.NewMap(tree.Position{})}
}

// NewEvaluator returns one for which a variable, a parameter or an entry of let that is not declared is always an error.
func NewEvaluator(suggest func(word string, known []string) string) expr.Evaluator {
	return expr.Evaluator{Suggest: suggest, Declared: func(name string) bool { return name != eachName && IsScopeName(name) }}
}

// Copy is one of the documents that another stands for.
type Copy struct {
	Written *tree.Node // in the files, perhaps in a Component
	Tree    *tree.Node
	Scope   Scope
	// Exists is false for the one copy of a document that has none, as with an empty forEach or a false when.
	// Its values are unknown. It is there so that a mistake is found now, and not on the day that the document is needed.
	Exists bool
	// Doubtful says that it is not known whether it exists, for which an error must have been reported.
	Doubtful bool
}

// Charge takes from the Budget what a document stands for. Nothing is kept, so that all input can be counted first.
func (e *Expander) Charge(doc Source) { (&walk{Expander: e}).document(doc, e.Scope(), nil) }

// Expand visits the documents that one stands for.
func (e *Expander) Expand(doc Source, visit func(Copy)) {
	(&walk{Expander: e, visit: visit}).document(doc, e.Scope(), nil)
}

// walk is one pass over a document, and the components that it uses.
type walk struct {
	*Expander
	visit func(Copy) // nil to charge instead
}

func (w *walk) spend(at *tree.Node, objects int, weight int64) {
	if w.visit != nil {
		return
	}
	if err := w.Budget.Spend(objects, weight); err != nil {
		w.Stop(at.Position, err)
	}
}

func (w *walk) document(doc Source, outer Scope, passed *inheritance) {
	root, isUse := doc.Root, IsUse(doc.Root)
	outer.text = doc.Text
	over, when, let := root.Get("forEach"), root.Get("when"), root.Get("let")
	at, body, hasLogic := cmp.Or(over, root), root, when != nil || let != nil || isUse || passed != nil
	for _, name := range [...]string{"forEach", "when", "let"} {
		if root.Get(name) != nil {
			body = body.With(name, nil)
		}
	}
	items := outer.withLets(let).items(over)
	if outer.blind {
		items.count = 0
	}
	if w.spend(at, items.count, 0); isUse && items.count == 0 {
		w.spend(at, 1, 0)
	}

	emit := func(s Scope, made Copy) {
		s.computeLets(let)
		made.Written, made.Scope, made.Tree = root, s, passed.addTo(s.Apply(body))
		switch {
		case over != nil && !made.Exists:
			w.spend(at, 0, made.Tree.Weight+items.over.Weight)
		case over != nil || hasLogic:
			w.spend(at, 0, max(made.Tree.Weight, root.Weight)) // making it takes time even if it comes out small
		case root.HasAlias || root.HasVariable: // the limits on its text bound any other
			w.spend(at, 0, made.Tree.Weight)
		}
		if isUse {
			w.use(made)
		} else if w.visit != nil {
			w.visit(made)
		}
	}

	none := Copy{Doubtful: items.unknown && !outer.blind}
	exists := false
	for i := 0; i < items.count && !w.GivesUp(); i++ {
		s := outer
		if over != nil {
			s.each, s.overMap = items.get(i), items.over.Kind == tree.Map
			w.trail = append(w.trail, step{item: s.each, index: i, overMap: s.overMap})
		}
		s = s.withLets(let)
		if holds, known := s.holds(when); holds {
			exists = true
			emit(s, Copy{Exists: true})
		} else {
			none.Doubtful = none.Doubtful || !known
			w.spend(at, 0, root.Weight)
		}
		if over != nil {
			w.trail = w.trail[:len(w.trail)-1]
		}
	}
	if (!exists || none.Doubtful) && !w.GivesUp() {
		s := outer
		if s.blind = s.blind || hasLogic; over != nil {
			s.each, s.overMap = tree.Unknown(), items.over.Kind == tree.Map
		}
		s = s.withLets(let)
		s.holds(when)
		emit(s, none)
	}
}

// step is one of the forEach items and Uses that lead to a document.
type step struct {
	item    *tree.Node
	index   int
	overMap bool

	use       *tree.Node
	component *component
}

// Where says what has led to the copy that is being made, innermost first, or is "".
// describe names a forEach item, or gives "" for one that is not to be quoted.
func (e *Expander) Where(describe func(*tree.Node) string) (where string) {
	for _, s := range e.trail {
		var text string
		switch item := s.item; {
		case s.use != nil:
			at := s.use.Position
			text = fmt.Sprintf("in Use %.80s at %s:%d:%d", cmp.Or(textAt(s.use, "metadata", "name"), "of "+s.component.name), at.File, at.Line, at.Column)
		case s.overMap:
			item = item.Get("key")
			fallthrough
		default:
			text = "for the item " + cmp.Or(describe(item), fmt.Sprintf("at index %d", s.index))
		}
		if where != "" {
			text += ", "
		}
		where = text + where
	}
	return where
}

// InUse reports whether the copy that is being made comes from a component.
func (e *Expander) InUse() bool {
	return len(e.trail) > 1 || len(e.trail) == 1 && e.trail[0].use != nil
}

func textAt(n *tree.Node, path ...string) string {
	for _, key := range path {
		n = n.Get(key)
	}
	if n == nil {
		return ""
	}
	return n.Text
}
