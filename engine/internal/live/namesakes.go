package live

import (
	"iter"
	"slices"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Namesakes are objects that share a name. Thousands may, each in a scope of its own.
type Namesakes[T any] struct {
	All []T
	// ValuesOf gives the fields of one of them.
	ValuesOf func(T) func(string) any

	places map[string]map[any][]int // by field, then by value; nil holds those that have none
}

// Near returns, in their order, the few that could fit a reference by its Within. Fits has the last word.
func (n *Namesakes[T]) Near(field *spec.Field, referrer func(string) any) iter.Seq[T] {
	var best [2][]int
	fewest := len(n.All)
	for _, name := range field.Within {
		if ours := referrer(name); fewest > 1 && !values.Empty(ours) {
			places := n.placesBy(name)
			if count := len(places[ours]) + len(places[nil]); count < fewest {
				best, fewest = [2][]int{places[ours], places[nil]}, count
			}
		}
	}
	if fewest == len(n.All) {
		return slices.Values(n.All)
	}
	near := make([]T, 0, fewest)
	for _, i := range slices.Sorted(slices.Values(slices.Concat(best[:]...))) {
		near = append(near, n.All[i])
	}
	return slices.Values(near)
}

func (n *Namesakes[T]) placesBy(field string) map[any][]int {
	if n.places[field] == nil {
		places := map[any][]int{}
		for i, item := range n.All {
			value := n.ValuesOf(item)(field)
			if values.Empty(value) {
				value = nil
			}
			places[value] = append(places[value], i)
		}
		if n.places == nil {
			n.places = map[string]map[any][]int{}
		}
		n.places[field] = places
	}
	return n.places[field]
}
