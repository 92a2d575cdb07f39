// Package render prints plans, runs, live objects and errors. All text that it is given is made safe on the way out.
package render

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/cmd/invctl/internal/safe"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// manyFlags is how many patterns are spelled out before '*' is offered.
const manyFlags = 5

// Palette colours text, or leaves it plain.
type Palette struct{ Colour bool }

type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
	alarm  style = "1;31"
	notice style = "1;33"
)

// paint makes text safe, and colours it.
func (p Palette) paint(s style, text string) string {
	if text = safe.Line(text); !p.Colour || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// Count is a number with its noun: "1 file", "2 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Flags returns the consent as flags to paste, with '*' in place of a long list.
func Flags(consent engine.Consent) []string {
	shorten := func(patterns []string) []string {
		if len(patterns) > manyFlags {
			return []string{"*"}
		}
		patterns = slices.Clone(patterns)
		for i, pattern := range patterns {
			patterns[i] = safe.Glob(pattern)
		}
		return patterns
	}
	consent.Restart, consent.DataLoss = shorten(consent.Restart), shorten(consent.DataLoss)
	return consent.Flags()
}

// Operation says what an operation does and, in a plan of several sites, where.
func Operation(plan *engine.Plan, op *engine.Operation) string {
	return op.String() + onSite(plan, op.Site)
}

func onSite(plan *engine.Plan, site string) string {
	if len(plan.Sites) > 1 {
		return " on " + site
	}
	return ""
}

// counts is "2 to create, 1 to delete".
func counts(plan *engine.Plan) string {
	byAction := map[engine.Action]int{}
	for i := range plan.Operations {
		byAction[plan.Operations[i].Action]++
	}
	var parts []string
	for _, action := range []engine.Action{engine.Create, engine.Adopt, engine.Update, engine.Link, engine.Unlink, engine.Release, engine.Delete} {
		if n := byAction[action]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", n, action))
		}
	}
	return strings.Join(parts, ", ")
}

// asides counts what a plan reports besides its operations.
func asides(plan *engine.Plan) string {
	var parts []string
	if n := len(plan.Warnings); n > 0 {
		parts = append(parts, Count(n, "warning"))
	}
	if n := len(plan.Orphans); n > 0 {
		parts = append(parts, Count(n, "orphan"))
	}
	if len(parts) == 0 {
		return ""
	}
	return " " + strings.Join(parts, ", ") + "."
}

// costs counts the objects that need consent.
func costs(plan *engine.Plan) string {
	var parts []string
	if n := len(costing(plan, spec.Restart)); n > 0 {
		parts = append(parts, "restarts or stops "+Count(n, "object"))
	}
	if n := len(costing(plan, spec.DataLoss)); n > 0 {
		parts = append(parts, "erases data of "+Count(n, "object"))
	}
	if len(parts) == 0 {
		return ""
	}
	text := "It " + strings.Join(parts, " and ") + "."
	if plan.Restarts > 1 {
		text += fmt.Sprintf(" In all there are %d restarts, %d at a time.", plan.Restarts, min(plan.MaxUnavailable, plan.Restarts))
	}
	return text
}

// flow writes plain JSON data on one line, much as YAML would.
func flow(value any) string {
	var items []string
	switch v := value.(type) {
	case nil:
		return "null"
	case string:
		return quoteIfUnclear(v, false)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case []any:
		for _, item := range v {
			items = append(items, flowItem(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			items = append(items, flowItem(key)+": "+flowItem(v[key]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	return fmt.Sprint(value)
}

func flowItem(value any) string {
	if text, ok := value.(string); ok {
		return quoteIfUnclear(text, strings.ContainsAny(text, ",[]{}"))
	}
	return flow(value)
}

// quoteIfUnclear quotes text whose ends could not be seen, or that could pass for the plan's own marks.
func quoteIfUnclear(text string, unclear bool) string {
	if unclear || text == "" || text == "null" || text != strings.TrimSpace(text) || text != safe.Line(text) ||
		text[0] == '"' || strings.Contains(text, arrow) || strings.Contains(text, "  ") {
		return strconv.Quote(text)
	}
	return text
}
