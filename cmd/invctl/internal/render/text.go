package render

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// Options say how a plan is shown.
type Options struct {
	Palette
	Command string         // the one that would run the plan
	Missing engine.Consent // what that command still needs
	Lost    int            // how many of an undo's warnings say what does not come back
}

var signStyles = map[string]style{"+": green, "-": red, "~": yellow}

// Text prints a plan for people.
func Text(w io.Writer, plan *engine.Plan, o Options) error {
	out := bufio.NewWriter(w)
	if plan.Inventory != "" {
		fmt.Fprintln(out, "Inventory", o.paint(bold, plan.Inventory))
	}
	for _, site := range plan.Sites {
		fmt.Fprintln(out, "Site", o.paint(bold, siteTitle(site)), "at", o.paint(plain, site.Endpoint))
	}
	spaced := true // objects that take one line each stay together
	for _, group := range byObject(plan) {
		rows := outline(plan, group)
		if spaced || len(rows) > 1 {
			fmt.Fprintln(out)
		}
		for _, r := range rows {
			fmt.Fprintln(out, r.line(o.Palette))
		}
		spaced = len(rows) > 1
	}
	for _, s := range sections(plan) {
		fmt.Fprintln(out, "\n"+o.paint(notice, s.title+":")+strings.TrimSuffix(" "+s.advice, " "))
		for _, line := range s.lines {
			fmt.Fprintln(out, "  "+o.paint(plain, line))
		}
	}
	fmt.Fprintln(out)
	summary(out, plan, o)
	return out.Flush()
}

func (r row) line(p Palette) string {
	textStyle := plain
	if r.depth == 0 {
		textStyle = bold
	}
	return strings.Repeat("    ", r.depth) + p.paint(signStyles[r.sign], r.sign) + " " + p.paint(textStyle, r.text) + r.tail(p)
}

func summary(out io.Writer, plan *engine.Plan, o Options) {
	if len(plan.Operations) == 0 {
		fmt.Fprintln(out, o.paint(green, "No changes.")+asides(plan))
		return
	}
	fmt.Fprintln(out, o.paint(bold, "Plan: "+counts(plan)+".")+asides(plan))
	if text := costs(plan); text != "" {
		fmt.Fprintln(out, o.paint(notice, text))
	}
	if flags := Flags(o.Missing); len(flags) > 0 {
		fmt.Fprintln(out, o.Command, "will need:", o.paint(bold, strings.Join(flags, " ")))
	}
}

// Question names every restart and loss of data in a plan, and asks for a yes.
func Question(w io.Writer, plan *engine.Plan, p Palette) {
	fmt.Fprintln(w)
	for _, cost := range []struct {
		effect spec.Effect
		style  style
		title  string
	}{{spec.Restart, notice, "This restarts or stops:"}, {spec.DataLoss, alarm, "This erases data of:"}} {
		if subjects := costing(plan, cost.effect); len(subjects) > 0 {
			fmt.Fprintln(w, p.paint(cost.style, cost.title), p.paint(plain, strings.Join(subjects, ", ")))
		}
	}
	var endpoints []string
	for _, site := range plan.Sites {
		if slices.ContainsFunc(plan.Operations, func(op engine.Operation) bool { return op.Site == site.Name }) {
			endpoints = append(endpoints, site.Endpoint)
		}
	}
	fmt.Fprintf(w, "Run %s on %s? Type yes to go ahead: ", Count(len(plan.Operations), "operation"), p.paint(bold, strings.Join(endpoints, " and ")))
}

// costing names each object that pays the effect, with its ID where its key is not enough, and any owner but the caller.
func costing(plan *engine.Plan, effect spec.Effect) []string {
	type object struct{ subject, id, owner string }
	objects, sharing := map[object]bool{}, map[string]int{}
	for _, op := range plan.Operations {
		costs := op.Effect == effect || slices.ContainsFunc(op.Changes, func(c engine.Change) bool { return c.Effect == effect })
		if o := (object{op.Subject() + onSite(plan, op.Site), op.LiveID, op.Owner}); costs && !objects[o] {
			objects[o] = true
			sharing[o.subject]++
		}
	}
	var names []string
	for o := range objects {
		name := o.subject
		if sharing[name] > 1 {
			name += " (id " + o.id + ")"
		}
		if o.owner != "" {
			name += " of user " + o.owner
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
