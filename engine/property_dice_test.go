package engine_test

import (
	"math/bits"
	"slices"

	"pgregory.net/rapid"
)

// dice draws evenly, which rapid's own ranges do not.
type dice struct{ t *rapid.T }

var coinFlip = rapid.Bool()

func (d *dice) flip() bool { return coinFlip.Draw(d.t, "") }

func (d *dice) below(n int) int {
	drawn := 0
	for range bits.Len(uint(n)) + 1 {
		if drawn *= 2; d.flip() {
			drawn++
		}
	}
	return drawn * n >> (bits.Len(uint(n)) + 1)
}

func (d *dice) oneIn(n int) bool { return d.below(n) == n-1 }

// repeat does a step up to most times, in a way that lets rapid shrink a case by leaving steps out.
func (d *dice) repeat(most int, step func()) {
	outer := d.t
	defer func() { d.t = outer }()
	rapid.SliceOfN(rapid.Custom(func(t *rapid.T) bool {
		d.t = t
		step()
		return d.flip()
	}), 0, most).Draw(outer, "")
}

// pick returns one of the choices, or the zero value if there are none.
func pick[T any](d *dice, choices ...T) (chosen T) {
	if len(choices) > 0 {
		chosen = choices[d.below(len(choices))]
	}
	return chosen
}

func shuffled[T any](d *dice, items []T) []T {
	items = slices.Clone(items)
	for i := range items {
		j := i + d.below(len(items)-i)
		items[i], items[j] = items[j], items[i]
	}
	return items
}
