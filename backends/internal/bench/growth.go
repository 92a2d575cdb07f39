package bench

import (
	"errors"
	"fmt"
	"strings"
)

// mostGrowth is how many times the cost ten times the work may have.
const mostGrowth = 12

const inventory = "{apiVersion: invctl/v1, kind: Inventory, metadata: {name: bench}}"

// Apply is a run of invctl apply whose cost should grow no faster than its size.
type Apply struct {
	// Work has a %s for the size, as in "Adding %s users to one group".
	Work string
	// Documents need no Inventory. They may refer to what earlier applies have made.
	Documents func(size int) []string
}

// Growth runs the applies in turn on a new simulator, and again at ten times the size on another.
// It reports how their CPU and requests grow. The simulator should add no delay.
func (b *Bench) Growth(start Estate, applies ...Apply) error {
	smallApply, largeApply := b.Size(200), b.Size(2_000)
	small, err := b.applyInTurn(start, smallApply, applies)
	if err != nil {
		return err
	}
	large, err := b.applyInTurn(start, largeApply, applies)
	if err != nil {
		return err
	}
	for i, apply := range applies {
		b.Row(fmt.Sprintf(apply.Work, Count(smallApply)), small[i])
		b.Row(fmt.Sprintf(apply.Work, Count(largeApply)), large[i])
		title := fmt.Sprintf(apply.Work, "ten times the")
		b.Target(title+": CPU", Ratio(large[i].CPU, small[i].CPU), mostGrowth, "%.1f×")
		b.Target(title+": requests", Ratio(large[i].Requests, small[i].Requests), mostGrowth, "%.1f×")
	}
	return nil
}

// applyInTurn starts with an estate of no objects.
func (b *Bench) applyInTurn(start Estate, size int, applies []Apply) ([]Sample, error) {
	site, stop, err := start(0)
	if err != nil {
		return nil, err
	}
	defer stop()
	samples := make([]Sample, len(applies))
	for i, apply := range applies {
		if samples[i], err = b.ApplyAll(site, apply.Documents(size)); err != nil {
			return nil, fmt.Errorf("%s: %w", fmt.Sprintf(apply.Work, Count(size)), err)
		}
	}
	return samples, nil
}

// ApplyAll applies documents under an Inventory. It fails if there was nothing to do, or if anything is left to do.
func (b *Bench) ApplyAll(site Site, documents []string) (Sample, error) {
	file, err := b.File("apply.yaml", append([]string{inventory}, documents...)...)
	if err != nil {
		return Sample{}, err
	}
	_, sample, err := b.Run(site, "invctl", "apply", "--yes", "-f", file)
	if err != nil {
		return Sample{}, err
	}
	if len(site.Tap.Writes()) == 0 {
		return Sample{}, errors.New("the apply wrote nothing")
	}
	_, err = b.EmptyPlan(site, file)()
	return sample, err
}

// Names is a YAML list of so many names, which are the prefix and a number that counts up from first.
func Names(prefix string, first, count int) string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint(prefix, first+i)
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// SmallGroups shares the names from 1 to size among groups of five, and returns the document of each.
// The format has a %d for the group's number, and a %s for the list of its members.
func SmallGroups(format, prefix string, size int) []string {
	const members = 5
	documents := make([]string, size/members)
	for i := range documents {
		documents[i] = fmt.Sprintf(format, i, Names(prefix, 1+i*members, members))
	}
	return documents
}
