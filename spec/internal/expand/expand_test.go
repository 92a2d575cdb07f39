package expand

import (
	"errors"
	"slices"
	"testing"

	"github.com/invctl/invctl/spec/internal/tree"
)

func TestCopies(t *testing.T) {
	report := func(_ tree.Position, message string) { t.Error(message) }
	parse := func(text string) *tree.Node { return tree.Chunk{Text: []byte(text)}.Parse(report) }
	scope := Scope{Vars: parse("{env: prod, none: []}"), Report: report}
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
	} {
		copies, err := scope.Copies(parse(test.document))
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		var cost, weight int64
		for i := range max(copies.Count, 1) {
			made := copies.Make(i)
			cost, weight = cost+copies.Cost(made), weight+made.Weight
			if copies.Count > 0 {
				names = append(names, made.Get("name").Text)
			}
		}
		if !slices.Equal(names, test.names) || test.free != (cost == 0) || !test.free && cost < weight {
			t.Errorf("%s: got %q, which weigh %d and cost %d", test.document, names, weight, cost)
		}
	}
}

func TestBudget(t *testing.T) {
	for want, more := range map[error]Budget{nil: {}, ErrTooMany: {Objects: 1}, errTooLarge: {Weight: 1}} {
		var budget Budget
		if err := errors.Join(budget.Spend(MaxObjects, 0), budget.Spend(0, maxWeight), budget.Spend(more.Objects, more.Weight)); !errors.Is(err, want) {
			t.Errorf("a full budget and %+v more: got %v, want %v", more, err, want)
		}
	}
}
