package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/invctl/invctl/spec"
)

// Fact is what the server itself must say after a step. An empty plan shows only that a backend reads what it wrote:
// it would stay empty with two fields, or two choices, swapped both ways.
type Fact struct {
	step       int
	field      string
	path, want string
}

// After returns the fact that shows a field, such as "drs.mode", to have reached the server: after that step,
// Platform.Look gives want for the path. The step's document must state the field, and the fact covers the choices
// that it has there. A fact with no field covers nothing.
func After(step int, field, path, want string) Fact { return Fact{step, field, path, want} }

func (c Case) checkFacts(t *testing.T, platform Platform, step int, id string) {
	t.Helper()
	for _, fact := range c.Facts {
		if fact.step != step {
			continue
		}
		if got := platform.Look(t, c.Kind, id, fact.path); got != fact.want {
			t.Errorf("after step %d, the server has %s = %q, want %q (field %s)", step, fact.path, got, fact.want, fact.field)
		}
	}
}

// noteFacts records the fields and choices that the case's facts cover, given the document of each step.
func (c Case) noteFacts(t *testing.T, covered map[string]bool, docs []*spec.Document) {
	t.Helper()
	for _, fact := range c.Facts {
		if fact.step < 0 || fact.step >= len(docs) {
			t.Errorf("case %s has a fact about step %d, and no such step", c.name(), fact.step)
			continue
		}
		if fact.field == "" {
			continue
		}
		stated := statedAt(docs[fact.step].Spec, strings.Split(fact.field, "."))
		if len(stated) == 0 {
			t.Errorf("case %s has a fact about %s, which step %d does not state", c.name(), fact.field, fact.step)
		}
		path := c.Kind + "." + fact.field
		for _, value := range stated {
			// An empty answer is also what a wrong path gives, so it shows nothing of a field by itself.
			covered[path+" fact"] = covered[path+" fact"] || fact.want != ""
			for _, choice := range elements(value) {
				covered[fmt.Sprintf("%s=%v", path, choice)] = true
			}
		}
	}
}

// statedAt returns the values at a path of fields, through any lists on the way.
func statedAt(value any, path []string) (found []any) {
	if len(path) == 0 {
		return []any{value}
	}
	for _, item := range elements(value) {
		if record, ok := item.(spec.Values); ok && record.Has(path[0]) {
			found = append(found, statedAt(record[path[0]], path[1:])...)
		}
	}
	return found
}

func elements(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

func choices(field *spec.Field) []string {
	if field.Type == spec.Bool {
		return []string{"true", "false"}
	}
	return field.Enum
}
