package expand

import (
	"errors"
	"slices"
	"testing"

	"github.com/invctl/invctl/spec/internal/tree"
)

// strict is a Reporter that takes anything for a failure.
type strict struct{ *testing.T }

func (s strict) Error(_ tree.Position, message string) { s.T.Error(message) }
func (s strict) Warn(_ tree.Position, message string)  { s.T.Error(message) }
func (s strict) Refuse(n *tree.Node, message string) {
	if n.Kind != tree.Invalid {
		s.T.Error(message)
	}
}
func (s strict) Stop(_ tree.Position, err error) { s.T.Error(err) }
func (strict) GivesUp() bool                     { return false }
func (strict) Suggest(string, []string) string   { return "" }

func TestCopiesAreChargedFor(t *testing.T) {
	parse := func(text string) *tree.Node { return tree.Chunk{Text: []byte(text)}.Parse(strict{t}.Error) }
	for _, test := range []struct {
		document string
		names    []string
		free     bool
	}{
		{document: "{name: web, note: 'a * costs $1'}", names: []string{"web"}, free: true},
		{document: "{name: 'web-${var.env}'}", names: []string{"web-prod"}},
		{document: "{a: &a web, name: *a}", names: []string{"web"}},
		{document: "{a: &a {name: web}, <<: *a}", names: []string{"web"}},
		{document: "{forEach: 09..10, name: 'web-${var.env}-${each}'}", names: []string{"web-prod-09", "web-prod-10"}},
		{document: "{forEach: {a: 1}, name: '${each.key}=${each.value}'}", names: []string{"a=1"}},
		{document: "{forEach: '${var.none}', name: '${each.name}'}"},
		{document: "{forEach: 1..3, when: '${each != 2}', let: {n: '${each * 10}'}, name: '${let.n}'}", names: []string{"10", "30"}},
		{document: "{when: no, name: web}"},
	} {
		e := New(strict{t})
		e.SetVars(parse("{env: prod, none: []}"))
		source := Source{Root: parse(test.document)}
		e.Charge(source)
		var names []string
		var weight int64
		e.Expand(source, func(made Copy) {
			if weight += made.Tree.Weight; made.Exists {
				names = append(names, made.Tree.Get("name").Text)
			}
		})
		if cost := e.Budget.Weight; !slices.Equal(names, test.names) || test.free != (cost == 0) || !test.free && cost < weight {
			t.Errorf("%s: got %q, which weigh %d and cost %d", test.document, names, weight, cost)
		}
	}
}

func TestBudget(t *testing.T) {
	for want, more := range map[error]Budget{nil: {}, ErrTooMany: {Objects: 1}, errTooHeavy: {Weight: 1}} {
		var budget Budget
		if err := errors.Join(budget.Spend(MaxObjects, 0), budget.Spend(0, maxWeight), budget.Spend(more.Objects, more.Weight)); !errors.Is(err, want) {
			t.Errorf("a full budget and %+v more: got %v, want %v", more, err, want)
		}
	}
}
