package expand

import "fmt"

// The limits of a Budget, which docs/file-format.md states.
const (
	MaxObjects = 200_000
	maxWeight  = 512 << 20
)

// The errors of a Budget that is used up.
var (
	ErrTooMany  = fmt.Errorf("the input has more than the limit of %d objects", MaxObjects)
	errTooHeavy = fmt.Errorf("with aliases, variables, forEach and components expanded, the input is larger than the limit of %d MiB", maxWeight>>20)
)

// Budget is the running total of what all the input expands to.
type Budget struct {
	Objects int
	Weight  int64
}

// Spend adds to the total, and fails once that is past a limit.
func (b *Budget) Spend(objects int, weight int64) error {
	b.Objects += objects
	b.Weight += weight
	switch {
	case b.Objects > MaxObjects:
		return ErrTooMany
	case b.Weight > maxWeight:
		return errTooHeavy
	}
	return nil
}
