package expand

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

// items are what ${each} stands for in turn. They are made one at a time, so that they can be counted before any exists.
type items struct {
	over    *tree.Node // the value of forEach, substituted
	count   int
	get     func(int) *tree.Node
	unknown bool
}

// items reads a forEach. Without one there is one copy.
func (s Scope) items(forEach *tree.Node) items {
	if forEach == nil {
		return items{count: 1}
	}
	over := s.Apply(forEach)
	if over == nil {
		s.Error(forEach.Position, "forEach cannot be left out with ?; for no copies, give it the fallback :-[]")
		over = tree.Unknown()
	}
	switch over.Kind {
	case tree.Invalid:
		return items{over: over, unknown: true}
	case tree.List:
		return items{over: over, count: len(over.Items), get: func(i int) *tree.Node { return over.Items[i] }}
	case tree.Map:
		key, value := tree.NewScalar(over.Position, "key"), tree.NewScalar(over.Position, "value")
		return items{over: over, count: len(over.Items) / 2, get: func(i int) *tree.Node {
			return tree.NewMap(over.Position, key, over.Items[2*i], value, over.Items[2*i+1])
		}}
	}
	return s.numbers(over)
}

func (s Scope) numbers(over *tree.Node) items {
	from, to, _ := strings.Cut(over.Text, "..")
	from, to = strings.TrimSpace(from), strings.TrimSpace(to)
	first, firstErr := strconv.ParseUint(from, 10, 62)
	last, lastErr := strconv.ParseUint(to, 10, 62)
	switch {
	case firstErr != nil || lastErr != nil:
		s.Refuse(over, "forEach takes a list, a map or a range of whole numbers such as 1..3, not %s")
		return items{over: over, unknown: true}
	case last+1 < first:
		s.Refuse(over, fmt.Sprintf("forEach: the range %d..%d runs backwards; an empty one is %d..%d", first, last, first, first-1))
		return items{over: over, unknown: true}
	}
	return items{over: over, count: int(min(last+1-first, MaxObjects+1)), get: func(i int) *tree.Node {
		n := tree.NewScalar(tree.Position{}, fmt.Sprintf("%0*d", min(len(from), 20), first+uint64(i)))
		n.Typing = tree.AsNumber
		return n
	}}
}
