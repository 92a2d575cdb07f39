package order

import (
	"cmp"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// claimsFirst has a name, or any other value that only one object can hold, freed before it is taken. If "web" is
// renamed to "web-old" and a new "web" is made, the create waits for the rename. A value that stays taken is refused.
func claimsFirst(set *change.Set) (edges, *diag.Report) {
	c := &claims{set: set, report: &diag.Report{}}
	takers := map[*spec.Kind][]*change.Object{}
	for _, o := range set.Declared {
		if taking(o) != nil {
			takers[o.Kind] = append(takers[o.Kind], o)
		}
	}
	for _, kind := range set.Bindings.Schema.Kinds {
		if len(takers[kind]) == 0 {
			continue
		}
		if kind.Unique && kind.Field(spec.NameField) != nil {
			c.orderFields(append([]string{spec.NameField}, kind.Scope...), change.ForName, takers[kind])
		}
		for _, fields := range kind.Distinct {
			if strings.Contains(fields[0], ".") {
				c.orderParts(kind, fields, takers[kind])
			} else {
				c.orderFields(fields, change.Needed, takers[kind])
			}
		}
	}
	return c.edges, c.report
}

type claims struct {
	set    *change.Set
	edges  edges
	report *diag.Report
}

// taking returns the step that gives an object its new values, or nil.
func taking(o *change.Object) *change.Step { return cmp.Or(o.Create, o.Update) }

// freeing returns the step after which an object no longer has its present values in those fields, or nil.
func freeing(holder *change.Object, fields []string) *change.Step {
	if values.Tuple(holder.Values(), fields) != values.Tuple(holder.Live.Values, fields) {
		return holder.Update
	}
	return holder.Delete
}

func (c *claims) orderFields(fields []string, strength change.Strength, takers []*change.Object) {
	b, names := c.set.Bindings, strings.Join(fields, ", ")
	taken := map[string]*change.Object{}
	for _, o := range takers {
		claim := values.Tuple(o.Values(), fields)
		if !o.IsNew() && claim == values.Tuple(o.Live.Values, fields) || strength != change.ForName && !values.AllKnown(o.Values(), fields) {
			continue
		}
		if rival := taken[claim]; rival != nil {
			c.report.Refuse(o, fields[0], "it would have the same %s as %s at %s", names, rival, rival.Position(""))
		}
		taken[claim] = o
		for _, holder := range b.Like(o.Kind, o.Values(), fields) {
			if frees := freeing(c.set.Of(holder), fields); frees != nil {
				c.edges.add(taking(o), frees, strength)
			} else {
				c.report.Refuse(o, fields[0], "%s already has that %s, and stays: choose another, or remove that object first%s",
					b.Describe(holder), names, pruneAdvice(c.set.Of(holder)))
			}
		}
		if strength == change.ForName && o.IsNew() {
			c.orderPartlyStated(o, fields)
		}
	}
}

// orderPartlyStated covers a create that leaves part of its scope to the platform, as with an owner.
func (c *claims) orderPartlyStated(o *change.Object, fields []string) {
	stated := slices.DeleteFunc(slices.Clone(fields), func(name string) bool { return name != o.Kind.Parent && !o.Values().Has(name) })
	if len(stated) < len(fields) {
		for _, holder := range c.set.Bindings.Like(o.Kind, o.Values(), stated) {
			c.edges.add(o.Create, freeing(c.set.Of(holder), fields), change.ForName)
		}
	}
}

// orderParts is orderFields for what a part holds, such as the port of a NIC.
func (c *claims) orderParts(kind *spec.Kind, paths []string, takers []*change.Object) {
	top, _, _ := strings.Cut(paths[0], ".")
	fields := make([]string, len(paths))
	for i, path := range paths {
		fields[i] = strings.TrimPrefix(path, top+".")
	}
	claimsOf := func(record spec.Values) (claims []string) {
		for _, part := range record.Records(top) {
			if values.AllKnown(part, fields) {
				claims = append(claims, values.Tuple(part, fields))
			}
		}
		return claims
	}
	holders := map[string]*change.Object{}
	for _, o := range c.set.Existing {
		if o.Kind == kind {
			for _, claim := range claimsOf(o.Live.Values) {
				holders[claim] = o
			}
		}
	}
	taken := map[string]bool{}
	for _, o := range takers {
		for _, claim := range claimsOf(o.Values()) {
			switch holder := holders[claim]; {
			case holder == nil, holder == o:
			case !taken[claim] && holder.IsDeleted():
				c.edges.add(taking(o), holder.Delete, change.Needed)
			case !taken[claim] && !slices.Contains(claimsOf(holder.Values()), claim):
				c.edges.add(taking(o), holder.Update, change.Needed)
			default:
				c.report.Refuse(o, top, "%s has that %s in its %s, or will: choose another, or remove it there%s",
					holder, strings.Join(fields, " and "), top, pruneAdvice(holder))
			}
			if taken[claim] = true; holders[claim] == nil {
				holders[claim] = o
			}
		}
	}
}

func pruneAdvice(holder *change.Object) string {
	if holder.IsOrphan() {
		return " (it is an orphan: see --prune)"
	}
	return ""
}
