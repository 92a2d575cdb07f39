package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const arrow = " -> "

// row is one line of a plan, before it is made safe and dressed as text or as Markdown.
type row struct {
	depth  int
	sign   string
	text   string
	effect spec.Effect
	reason string
	detail string
}

var signs = map[engine.Action]string{
	engine.Create: "+", engine.Link: "+", engine.Delete: "-", engine.Unlink: "-",
	engine.Update: "~", engine.Adopt: "~", engine.Release: "~",
}

// byObject gathers each object's operations as far as their order allows: an operation joins its object's latest group
// only if all that it waits for is listed by then. So the groups, read from the top, are an order that is safe to run.
// A delete keeps its place, since deletes wait for the other work without depending on it.
func byObject(plan *engine.Plan) [][]*engine.Operation {
	type object struct{ site, kind, name, id string }
	var groups [][]*engine.Operation
	latest, groupOf := map[object]int{}, map[int]int{}
	for i := range plan.Operations {
		op := &plan.Operations[i]
		subject := object{op.Site, op.Kind, op.Name, op.LiveID}
		group, joins := latest[subject]
		for _, id := range op.DependsOn {
			joins = joins && groupOf[id] <= group
		}
		if !joins || op.Action == engine.Delete {
			group, groups = len(groups), append(groups, nil)
		}
		groups[group] = append(groups[group], op)
		latest[subject], groupOf[op.ID] = group, group
	}
	return groups
}

// outline returns the rows of one object's operations, under a heading.
func outline(plan *engine.Plan, group []*engine.Operation) []row {
	first := group[0]
	heading := row{sign: "~", text: "links of " + first.Subject() + onSite(plan, first.Site), detail: details(first)}
	rows := []row{heading}
	if first.Group == nil {
		heading.sign, heading.text, heading.effect, heading.reason = signs[first.Action], Operation(plan, first), first.Effect, first.Reason
		rows, group = append([]row{heading}, body(first, 1)...), group[1:]
	}
	for _, op := range group {
		rows = append(rows, row{depth: 1, sign: signs[op.Action], text: predicate(op), effect: op.Effect, reason: op.Reason, detail: groupDetail(op, group)})
		rows = append(rows, body(op, 2)...)
	}
	return rows
}

// predicate is an operation without its subject.
func predicate(op *engine.Operation) string {
	switch op.Action {
	case engine.Link:
		return "link to " + op.Group.String()
	case engine.Unlink:
		return "unlink from " + op.Group.String()
	}
	return "then " + string(op.Action)
}

// groupDetail is the ID of a link's group, if another of the object's links leads to a group of the same name.
func groupDetail(op *engine.Operation, others []*engine.Operation) string {
	if op.Group != nil && op.Group.LiveID != "" && slices.ContainsFunc(others, func(other *engine.Operation) bool {
		return other.Group != nil && other.Group.Kind == op.Group.Kind && other.Group.Name == op.Group.Name && other.Group.LiveID != op.Group.LiveID
	}) {
		return "id " + op.Group.LiveID
	}
	return ""
}

func details(op *engine.Operation) string {
	var parts []string
	if op.Unowned && op.Action != engine.Adopt {
		parts = append(parts, "unowned")
	}
	if op.Owner != "" {
		parts = append(parts, "of user "+op.Owner)
	}
	if op.LiveID != "" {
		parts = append(parts, "id "+op.LiveID)
	}
	if op.Source != "" {
		parts = append(parts, op.Source)
	}
	return strings.Join(parts, ", ")
}

func body(op *engine.Operation, depth int) []row {
	var rows []row
	for _, change := range op.Changes {
		if op.Action != engine.Create || change.Field != spec.NameField || change.After != op.Name { // the heading has that name
			rows = append(rows, changeRows(change, depth)...)
		}
	}
	if op.WaitFor != "" {
		rows = append(rows, row{depth: depth, sign: "~", text: "waits for " + op.WaitFor})
	}
	for _, loss := range op.Losses {
		rows = append(rows, row{depth: depth, sign: "-", text: "erases " + loss})
	}
	return rows
}

func changeRows(change engine.Change, depth int) []row {
	r := row{depth: depth, sign: "~", effect: change.Effect, reason: change.Reason}
	value := flow(change.Before) + arrow + flow(change.After)
	switch {
	case change.Before == nil && change.After != nil:
		r.sign, value = "+", flow(change.After)
	case change.After == nil:
		r.sign, value = "-", flow(change.Before)
	}
	before, _ := change.Before.(string)
	after, _ := change.After.(string)
	if !strings.Contains(strings.TrimSpace(before)+strings.TrimSpace(after), "\n") || strings.TrimSpace(before) == strings.TrimSpace(after) {
		r.text = change.Field + ": " + value
		return []row{r}
	}
	r.text = change.Field + ":"
	return append(append([]row{r}, textRows("-", before, depth+1)...), textRows("+", after, depth+1)...)
}

// textRows shows long text a line at a time, behind a bar that keeps it from passing for part of the plan.
func textRows(sign, text string, depth int) []row {
	var rows []row
	for line := range strings.Lines(text) {
		rows = append(rows, row{depth: depth, sign: sign, text: strings.TrimSuffix("| "+strings.TrimSuffix(line, "\n"), " ")})
	}
	return rows
}

// tail is what follows a row's text: its effect, its reason and where it comes from.
func (r row) tail(p Palette) string {
	var out string
	switch r.effect {
	case spec.Restart:
		out = "  " + p.paint(notice, "[restart]")
	case spec.DataLoss:
		out = "  " + p.paint(alarm, "[data-loss]")
	}
	if r.reason != "" {
		out += "  " + p.paint(cyan, "# "+r.reason)
	}
	if r.detail != "" {
		out += "  " + p.paint(faint, "("+r.detail+")")
	}
	return out
}

// section is a list of what a plan reports and leaves alone.
type section struct {
	title, advice string
	lines         []string
}

func sections(plan *engine.Plan) []section {
	var warnings []string
	for _, warning := range plan.Warnings {
		line := warning.Message
		if warning.Kind != "" {
			line = strings.TrimSuffix(warning.Kind+"/"+warning.Name, "/") + onSite(plan, warning.Site) + ": " + line
		}
		if warning.Source != "" {
			line += " (" + warning.Source + ")"
		}
		warnings = append(warnings, line)
	}
	isOthers := func(o engine.Object) bool { return o.PrunedBy != "" }
	ours := slices.DeleteFunc(slices.Clone(plan.Orphans), isOthers)
	others := slices.DeleteFunc(slices.Clone(plan.Orphans), func(o engine.Object) bool { return !isOthers(o) })
	var filled []section
	for _, s := range []section{
		{title: "Warnings", lines: warnings},
		{"Orphans", "this inventory owns these, but no document declares them; --prune deletes those that are not protected", objectLines(plan, ours)},
		{"Orphans of others", "no document declares these; your --prune leaves them, but that of the user or site named would delete them", objectLines(plan, others)},
		{"Copies", "these carry another object's marker, as a clone does, so they count as unowned and are left alone", objectLines(plan, plan.Copies)},
	} {
		if len(s.lines) > 0 {
			filled = append(filled, s)
		}
	}
	return filled
}

func objectLines(plan *engine.Plan, objects []engine.Object) []string {
	var lines []string
	for _, object := range objects {
		detail := "id " + object.LiveID
		if cmp.Or(object.LiveName, object.Name) != object.Name {
			detail += ", named " + flowItem(object.LiveName)
		}
		if object.Owner != "" {
			detail += ", of user " + object.Owner
		}
		if object.Protected {
			detail += ", protected"
		} else if object.PrunedBy != "" {
			detail += "; " + object.PrunedBy + " would delete it"
		}
		lines = append(lines, object.Kind+"/"+object.Name+onSite(plan, object.Site)+" ("+detail+")")
	}
	return lines
}

// siteTitle names a site, and its platform where that differs.
func siteTitle(site engine.Site) string {
	if site.Name == site.Backend {
		return site.Name
	}
	return site.Name + " (" + site.Backend + ")"
}
