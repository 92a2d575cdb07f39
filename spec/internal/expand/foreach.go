package expand

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

// ErrNotIterable is the error for a forEach of any other shape.
var ErrNotIterable = errors.New("forEach takes a list, a map or a range of whole numbers such as 1..3")

// Copies are the documents that one stands for: one for each item of its forEach or, without that, itself.
// They are made one at a time, so that they can be counted before any exists.
type Copies struct {
	Over  *tree.Node // the value of forEach, substituted, or nil
	Count int

	scope    Scope
	template *tree.Node
	item     func(int) *tree.Node
}

// Copies reads a document's forEach. With an error, which is about Over, the Count is 0.
func (s Scope) Copies(root *tree.Node) (c Copies, err error) {
	c = Copies{Over: s.Apply(root.Get("forEach")), Count: 1, scope: s, template: root}
	if c.Over != nil {
		c.template, c.scope.overMap = root.With("forEach", nil), c.Over.Kind == tree.Map
		c.Count, c.item, err = items(c.Over)
	}
	return c, err
}

// Make returns the copy with that index. If Count is 0, it returns one in which ${each} is unknown.
func (c Copies) Make(index int) *tree.Node {
	if c.Count == 0 {
		c.scope.each = tree.Unknown()
	} else if c.Over != nil {
		c.scope.each = c.item(index)
	}
	return c.scope.Apply(c.template)
}

// Cost is the weight that a copy takes from a Budget.
func (c Copies) Cost(made *tree.Node) int64 {
	switch {
	case c.Count == 0:
		return made.Weight + c.Over.Weight
	case c.Over != nil:
		return max(made.Weight, c.template.Weight) // making it takes time even if it comes out small
	case c.template.HasAlias || c.template.HasVariable:
		return made.Weight
	}
	return 0 // the limits on its text bound it
}

// items returns the number of items in a forEach, and what ${each} is for each.
func items(over *tree.Node) (int, func(int) *tree.Node, error) {
	switch over.Kind {
	case tree.Invalid:
		return 0, nil, nil
	case tree.List:
		return len(over.Items), func(i int) *tree.Node { return over.Items[i] }, nil
	case tree.Map:
		key, value := tree.NewScalar(over.Position, "key"), tree.NewScalar(over.Position, "value")
		return len(over.Items) / 2, func(i int) *tree.Node {
			return tree.NewMap(over.Position, key, over.Items[2*i], value, over.Items[2*i+1])
		}, nil
	}
	from, to, _ := strings.Cut(over.Text, "..")
	from, to = strings.TrimSpace(from), strings.TrimSpace(to)
	first, firstErr := strconv.ParseUint(from, 10, 62)
	last, lastErr := strconv.ParseUint(to, 10, 62)
	switch {
	case firstErr != nil || lastErr != nil:
		return 0, nil, ErrNotIterable
	case last+1 < first:
		return 0, nil, fmt.Errorf("forEach: the range %d..%d runs backwards; an empty one is %d..%d", first, last, first, first-1)
	}
	return int(min(last+1-first, MaxObjects+1)), func(i int) *tree.Node {
		return tree.NewScalar(tree.Position{}, fmt.Sprintf("%0*d", min(len(from), 20), first+uint64(i)))
	}, nil
}
