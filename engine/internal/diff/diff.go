// Package diff compares what a document declares with one live object. It is pure: the planner shows its
// result, and the executor asks again, with a fresh read, for what to send.
package diff

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Goal is the state that an object should be in. It holds no links and no top-level create-only fields but for a rotation.
type Goal struct {
	Kind      *spec.Kind
	Values    spec.Values
	Ownership map[string]spec.Ownership
	Absent    map[string][]any
	// Rotated has, by path, the new version of each secret that is written again though it cannot be compared.
	Rotated map[string]string
}

// Change is one difference.
type Change struct {
	Top    string      // the top-level field
	Path   string      // such as disks[scsi0:1].size
	Field  *spec.Field // describes Before and After
	Before any
	After  any
	Secret bool // neither side may be shown
	Guest  bool // Before is guest data
	Effect spec.Effect
	Reason string // why something is removed, or written again
}

// Problem is a difference that must not be applied.
type Problem struct {
	Top       string
	Message   string
	Immutable bool // replacing the object would resolve it
}

// Leftover lists the undeclared parts of a field whose ownership is not stated.
type Leftover struct {
	Field string
	Names []string
}

// ManagedPart is a live part that another system manages.
type ManagedPart struct {
	Top, Path, Manager string
}

// Result is the difference, both to show and to send.
type Result struct {
	Changes    []Change
	Problems   []Problem
	Leftovers  []Leftover
	Unreadable []string      // declared, but not reported by the platform
	Managed    []ManagedPart // named by the document, and left as they are
	Undeclared spec.Values   // by field, the live parts that the goal does not state, and that stay

	// These three are as in backends.Call.
	Values spec.Values
	Parts  map[string][]backends.PartChange
	Want   spec.Values
}

// Touches reports whether a top-level field changes.
func (r *Result) Touches(field string) bool { return r.Values.Has(field) || len(r.Parts[field]) > 0 }

// Costs reports whether any change has the effect.
func (r *Result) Costs(effect spec.Effect) bool {
	return slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Effect == effect })
}

// edit ties a run of changes to the field whose Effect judges them.
type edit struct {
	field         *spec.Field
	before, after any
	from, to      int
}

type comparison struct {
	Result
	goal  Goal
	live  spec.Values
	name  values.Namer
	top   *spec.Field
	edits []edit
}

// Compare finds what must change for live to meet the goal.
func Compare(goal Goal, live spec.Values, name values.Namer) *Result {
	c := &comparison{goal: goal, live: live, name: name}
	c.Want = live
	for i := range goal.Kind.Fields {
		c.top = &goal.Kind.Fields[i]
		if !goal.Values.Has(c.top.Name) && len(goal.Absent[c.top.Name]) == 0 {
			continue
		}
		switch {
		case goal.Rotated[c.top.Name] != "":
			c.rotateWhole()
		case values.IsUnknown(live[c.top.Name]):
			c.Unreadable = append(c.Unreadable, c.top.Name)
		case c.top.Type == spec.Parts:
			c.compareParts()
		case c.top.Type == spec.Map:
			c.compareMap()
		default:
			c.compareWhole()
		}
	}
	c.judgeEffects()
	return new(c.Result) // a copy, so that a plan does not keep the edits too
}

func (c *comparison) compareWhole() {
	from, before := len(c.Changes), c.live[c.top.Name]
	if patch, after, changed := c.compare(c.top, c.top.Name, before, c.goal.Values[c.top.Name]); changed {
		c.write(patch, after)
		c.noteEdit(from, before, after)
	}
}

func (c *comparison) rotateWhole() {
	from, secret := len(c.Changes), c.goal.Values[c.top.Name]
	c.recordRotation(c.top, c.top.Name, secret)
	c.write(secret, secret)
	c.noteEdit(from, spec.Unknown{}, secret)
}

func (c *comparison) recordRotation(field *spec.Field, path string, secret any) {
	c.record(Change{Path: path, Field: field, Before: spec.Unknown{}, After: secret, Secret: true, Reason: "version " + c.goal.Rotated[path] + " is new"})
}

// compare records the changes in one value, and returns what to send and what the whole value becomes.
func (c *comparison) compare(field *spec.Field, path string, live, want any) (patch, after any, changed bool) {
	declared, isRecord := want.(spec.Values)
	switch {
	case field.Has(spec.CreateOnly | spec.ReadOnly):
		return nil, live, false
	case values.IsUnknown(live):
		c.Unreadable = append(c.Unreadable, path)
		return nil, live, false
	case isRecord:
		current, _ := live.(spec.Values)
		return c.compareRecord(field, path, current, declared)
	case same(field, live, want):
		return nil, live, false
	}
	c.record(Change{Path: path, Field: field, Before: live, After: want})
	return want, want, true
}

func (c *comparison) compareRecord(field *spec.Field, path string, live, want spec.Values) (spec.Values, spec.Values, bool) {
	var patch spec.Values
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if field.Type == spec.Map {
			if c.compareKey(field, path, key, live, want[key], "") {
				patch = with(patch, key, want[key])
			}
		} else if inner, after, changed := c.compare(field.Field(key), path+"."+key, live[key], want[key]); changed {
			patch = with(patch, key, inner)
			live = with(maps.Clone(live), key, after)
		}
	}
	if field.Type == spec.Map && patch != nil {
		live = patchMap(live, patch)
	}
	return patch, live, patch != nil
}

func (c *comparison) record(change Change) {
	change.Top, change.Effect = c.top.Name, spec.Live
	_, isSecret := change.After.(spec.Secret)
	change.Secret = change.Secret || isSecret || c.top.Has(spec.Sensitive)
	c.Changes = append(c.Changes, change)
	if change.Field.Has(spec.Immutable) || c.top.Has(spec.Immutable) {
		before, after := change.Show(c.name)
		from, to := values.Flow(before), values.Flow(after)
		if _, refers := change.After.(spec.Ref); refers && from == to {
			to = "another object of that name"
		}
		c.Problems = append(c.Problems, Problem{Top: c.top.Name, Immutable: true, Message: fmt.Sprintf("%s cannot change in place (%s to %s)", change.Path, from, to)})
	}
}

// Show returns both sides as plain data without secrets.
func (c Change) Show(name values.Namer) (before, after any) {
	show := func(value any) any {
		if c.Secret && value != nil {
			return values.Hidden
		}
		return name.Display(c.Field, value)
	}
	plain := map[string]bool{}
	values.Transform(c.After, func(leaf any) any {
		if text, ok := leaf.(string); ok {
			plain[text] = true
		}
		return leaf
	})
	if c.Guest && !values.Empty(c.Before) {
		return show(values.GuestData), show(c.After)
	}
	return show(withoutFormerSecrets(c.Field, c.Before, plain)), show(c.After)
}

// withoutFormerSecrets hides what the records in a live value hold in fields that may have been given a secret,
// since nothing remembers that. Text that the document states plainly is no secret.
func withoutFormerSecrets(field *spec.Field, live any, plain map[string]bool) any {
	switch v := live.(type) {
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = withoutFormerSecrets(field, item, plain)
		}
		return list
	case spec.Values:
		record := maps.Clone(v)
		for name, value := range v {
			if values.IsGuestKey(field, name) {
				record[name] = values.GuestData
			} else if inner := field.Field(name); inner != nil && inner.Has(spec.MayBeSecret) {
				record[name] = values.Transform(value, func(leaf any) any {
					if text, ok := leaf.(string); ok && text != "" && !plain[text] {
						return values.Hidden
					}
					return leaf
				})
			} else if inner != nil {
				record[name] = withoutFormerSecrets(inner, value, plain)
			}
		}
		return record
	}
	return live
}

func (c *comparison) write(patch, after any) {
	c.Values = with(c.Values, c.top.Name, patch)
	c.become(after)
}

func (c *comparison) become(after any) { c.Want = with(maps.Clone(c.Want), c.top.Name, after) }

func (c *comparison) noteEdit(from int, before, after any) {
	c.edits = append(c.edits, edit{field: c.top, before: before, after: after, from: from, to: len(c.Changes)})
}

func (c *comparison) refuse(format string, args ...any) {
	c.Problems = append(c.Problems, Problem{Top: c.top.Name, Message: fmt.Sprintf(format, args...)})
}

// judgeEffects runs last, because an effect may depend on every other change.
func (c *comparison) judgeEffects() {
	for _, e := range c.edits {
		if e.field.Effect == nil || e.field.Has(spec.Immutable) {
			continue
		}
		effect, err := e.field.Effect(spec.Edit{Before: e.before, After: e.after, Live: c.live, Want: c.Want})
		if err != nil {
			c.top = e.field
			c.refuse("%s: %v", c.Changes[e.from].Path, err)
		} else if effect != "" {
			for i := e.from; i < e.to; i++ {
				c.Changes[i].Effect = effect
			}
		}
	}
}

// removal says why an undeclared part goes, or "" if it stays. One that stays unasked is noted as left over.
func (c *comparison) removal(absent bool, label string) string {
	name := c.top.Name
	switch {
	case absent:
		return "listed in absent." + name
	case !c.goal.Values.Has(name), c.top.Has(spec.AlwaysShared):
	case c.goal.Ownership[name] == spec.Exclusive:
		return name + " is exclusive"
	case c.goal.Ownership[name] == "":
		if last := len(c.Leftovers) - 1; last < 0 || c.Leftovers[last].Field != name {
			c.Leftovers = append(c.Leftovers, Leftover{Field: name})
		}
		left := &c.Leftovers[len(c.Leftovers)-1]
		if strings.Contains(label, ", ") { // or it would run into its neighbours in a list
			label = "[" + label + "]"
		}
		left.Names = append(left.Names, label)
	}
	return ""
}

func with(record spec.Values, key string, value any) spec.Values {
	if record == nil {
		record = spec.Values{}
	}
	record[key] = value
	return record
}
