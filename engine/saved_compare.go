package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/diff"
)

// savedStep is an operation without what may differ harmlessly: its place, what it waits for, its source and reason.
type savedStep struct {
	title string
	facts []string
}

// namesRoles reports whether the plan says of any link which sort it is, which the first release never did.
func (s *SavedPlan) namesRoles() bool {
	return slices.ContainsFunc(s.Plan.Operations, func(op Operation) bool { return op.Group != nil && op.Group.Role != "" })
}

func (s *SavedPlan) steps(digests *guestDigests, withRoles bool) []savedStep {
	referents := s.allReferents()
	steps := make([]savedStep, len(s.Plan.Operations))
	for i, op := range s.Plan.Operations {
		facts := []string{"effect " + string(op.Effect)}
		add := func(prefix string, texts ...string) {
			for _, text := range texts {
				if text != "" {
					facts = append(facts, prefix+text)
				}
			}
		}
		add("id:", op.LiveID)
		if op.Group != nil {
			add("group id:", op.Group.LiveID)
			if !withRoles {
				op.Group = &Group{Kind: op.Group.Kind, Name: op.Group.Name}
			}
		}
		if op.Unowned {
			add("", "unowned")
		}
		for _, change := range op.Changes {
			if strings.HasPrefix(change.Reason, diff.FromTemplate) { // the template's ID stands for it, and the first release did not show it
				continue
			}
			add("", strings.TrimSpace(fmt.Sprintf("%s: %s -> %s %s", change.Field, exactly(change.Before), exactly(change.After), change.Effect)))
		}
		add("guest data in ", digests.ByOperation[op.ID]...)
		add("erases ", op.Losses...)
		add("refers to ", referents[op.ID]...)
		slices.Sort(facts)
		steps[i] = savedStep{fmt.Sprintf("%s on %s", &op, op.Site), facts}
	}
	return steps
}

// exactly writes a change's value the same way before and after a trip through a file.
func exactly(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSpace(text.String())
}

func compareOperations(saved, fresh []savedStep) (differences []error) {
	whole := func(step savedStep) string { return fmt.Sprintf("%q %q", step.title, step.facts) }
	gone, added := without(saved, fresh, whole), without(fresh, saved, whole)
	successors := map[string][]savedStep{}
	for _, step := range added {
		successors[step.title] = append(successors[step.title], step)
	}
	for _, step := range gone {
		next := successors[step.title]
		if len(next) == 0 {
			differences = append(differences, fmt.Errorf("no longer planned: %s", step.title))
			continue
		}
		successors[step.title] = next[1:]
		differences = append(differences, fmt.Errorf("different: %s: saved %s, now %s", step.title, step.beyond(next[0]), next[0].beyond(step)))
	}
	for _, step := range without(added, gone, func(step savedStep) string { return step.title }) {
		differences = append(differences, fmt.Errorf("newly planned: %s [%s]", step.title, strings.Join(step.facts, "; ")))
	}
	return differences
}

// beyond lists the facts that the other step lacks.
func (s savedStep) beyond(other savedStep) string {
	return "[" + strings.Join(without(s.facts, other.facts, func(fact string) string { return fact }), "; ") + "]"
}

// without subtracts one list from another, counting repeats.
func without[T any](items, others []T, key func(T) string) (rest []T) {
	counts := map[string]int{}
	for _, other := range others {
		counts[key(other)]++
	}
	for _, item := range items {
		k := key(item)
		if counts[k]--; counts[k] < 0 {
			rest = append(rest, item)
		}
	}
	return rest
}
