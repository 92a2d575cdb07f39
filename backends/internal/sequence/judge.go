package sequence

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// verdicts are the faults found in a step. Each starts with the name of its judge.
type verdicts []string

func (v *verdicts) add(judge, format string, args ...any) {
	*v = append(*v, judge+": "+fmt.Sprintf(format, args...))
}

// judge compares the server before and after a step.
type judge struct {
	*verdicts
	before, after view
	options       engine.Options
	sideEffect    func(Change) bool
	// unfinished says that the run failed or was killed. Then told reports whether the user hears of an object's state.
	unfinished bool
	told       func(*Object) bool
	// mended says that the step took a second run, and killed that its first was killed.
	mended, killed bool
}

// doomed reports whether the command line asks for an object to be deleted.
func (j judge) doomed(was *Object) bool {
	if was.key() == "" {
		return false
	}
	if d := j.before.document(was); d != nil {
		return slices.Contains(j.options.Replace, engine.Pattern{Kind: was.Kind, Name: d.key})
	}
	return j.options.Prune
}

// goal checks that all that the documents state holds, and that new VMs are as the plan showed them.
func (j judge) goal(plan *engine.Plan) {
	for _, d := range j.after.docs {
		if o := j.after.object(d); o == nil {
			j.add("goal", "%s does not exist", d)
		} else {
			j.values(d, o, plan)
			j.shownPower(d, o, plan)
		}
	}
	stated := j.after.statedLinks()
	for l := range stated {
		if !j.after.links[l] {
			j.add("goal", "%s lacks %s in %s", j.after.show(l.from), j.after.show(l.to), l.field)
		}
	}
	for l := range j.after.links {
		if !stated[l] && j.after.unwanted(l) && !j.spared(l) {
			j.add("goal", "%s still has %s in %s", j.after.show(l.from), j.after.show(l.to), l.field)
		}
	}
	for _, was := range j.before.objects {
		if j.doomed(was) {
			j.fate(was, j.after.byRef[was.ref()])
		}
	}
}

// fate checks that an object which was pruned or replaced has gone, or is kept as the command line asks.
func (j judge) fate(was, is *Object) {
	kept := j.options.KeepReplaced && j.before.document(was) != nil
	switch {
	case j.mended && is == nil, j.mended && is.retired() && (kept || !j.options.Prune): // an orphan after the first run
	case !kept && is != nil:
		j.add("goal", "%s was not deleted", was)
	case kept && (is == nil || !is.retired() || is.running()):
		j.add("goal", "%s was not kept as a stopped orphan", was)
	}
}

// spared reports whether a link is one that a rule does not remove: an orphan's, or a member's last resort.
func (j judge) spared(l link) bool {
	from, to := j.after.byRef[l.from], j.after.byRef[l.to]
	orphan := func(o *Object) bool { return o.key() != "" && j.after.document(o) == nil }
	return orphan(from) || orphan(to) || j.excused(nil, from, path{field: l.field, key: l.to}, Present, Present)
}

// disclaims reports whether a plan warns that it cannot change one value of a document.
func disclaims(plan *engine.Plan, d *document, p path) bool {
	return slices.ContainsFunc(plan.Warnings, func(w engine.Warning) bool {
		return w.Kind == d.kind.Name && w.Name == d.key && strings.Contains(w.Message, fmt.Sprintf("does not report %s,", p))
	})
}

func (j judge) values(d *document, o *Object, plan *engine.Plan) {
	stated, isNew := j.after.stated(d), j.before.byRef[o.ref()] == nil
	for _, p := range sortedPaths(stated) {
		got, reported := o.facts[p]
		if p.key != "" && p.inner == "" && stated[p] == Present && hasItem(o.facts, p) || disclaims(plan, d, p) {
			continue
		}
		if got != stated[p] && (isNew && reported || !d.kind.Field(p.field).Has(spec.CreateOnly)) && !j.excused(nil, o, p, stated[p], got) {
			j.add("goal", "%s has %s for %s, and its document says %s", o, j.after.show(got), p, j.after.show(stated[p]))
		}
	}
	for _, p := range sortedPaths(o.facts) {
		if p.key != "" && !hasItem(stated, p.item()) && j.after.removes(d, p.item()) {
			j.add("goal", "%s still has %s", o, p)
		}
	}
}

func (j judge) shownPower(d *document, o *Object, plan *engine.Plan) {
	for _, op := range plan.Operations {
		for _, change := range op.Changes {
			if op.Action == engine.Create && op.Subject() == d.String() && change.Field == powerPath.field && change.After != o.facts[powerPath] {
				j.add("goal", "%s is %s, and the plan showed it %v", o, o.facts[powerPath], change.After)
			}
		}
	}
}

// duplicates checks that each document has at most one object, and each new object a document.
func (j judge) duplicates() {
	declared := map[*Object]bool{}
	for _, d := range j.after.docs {
		found := j.after.candidates(d)
		for _, o := range found {
			declared[o] = true
		}
		if len(found) > 1 && slices.ContainsFunc(found, func(o *Object) bool { return j.before.byRef[o.ref()] == nil }) {
			j.add("duplicate", "%s has the objects %v", d, found)
		}
	}
	for _, o := range j.after.objects {
		if j.before.byRef[o.ref()] == nil && !declared[o] && !j.excused(nil, o, path{}, "", "") {
			j.add("duplicate", "%s is new, and in no document", o)
		}
	}
}

// undeclared checks that nothing has changed but what the documents and the command line ask for.
func (j judge) undeclared() {
	for _, was := range j.before.objects {
		switch is := j.after.byRef[was.ref()]; {
		case j.doomed(was):
		case is != nil:
			j.undeclaredFacts(was, is)
		case !j.excused(was, nil, path{}, "", ""):
			j.add("undeclared", "%s was deleted", was)
		}
	}
	j.undeclaredLinks()
}

func (j judge) undeclaredFacts(was, is *Object) {
	d, stated := j.before.document(was), map[path]string{}
	if d != nil {
		stated = j.after.stated(d)
	} else if is.Marker != was.Marker {
		j.add("undeclared", "the marker of %s went from %q to %q", was, was.Marker, is.Marker)
	}
	all := maps.Clone(was.facts)
	maps.Copy(all, is.facts)
	for _, p := range sortedPaths(all) {
		before, after := was.facts[p], is.facts[p]
		_, isStated := stated[p]
		itemStated := p.key != "" && hasItem(stated, p.item())
		switch {
		case before == after, isStated && !d.kind.Field(p.field).Has(spec.CreateOnly):
		case itemStated && (!hasItem(was.facts, p.item()) || j.unfinished && !hasItem(is.facts, p.item())):
		case d != nil && p.key != "" && !itemStated && j.before.removes(d, p.item()) && !hasItem(is.facts, p.item()):
		case d != nil && p.key != "" && d.kind.Field(p.field).Type == spec.List && d.exclusive[p.field]:
		case after == "" && j.going(p.key):
		case j.unfinished && (p == powerPath && was.running() || j.told(is)): // see leftOff
		case !j.excused(was, is, p, before, after):
			j.add("undeclared", "%s of %s went from %s to %s", p, was, j.before.show(before), j.after.show(after))
		}
	}
}

// going reports whether a fact refers to an object that is to be deleted.
func (j judge) going(ref string) bool {
	was := j.before.byRef[ref]
	return was != nil && j.doomed(was)
}

func (j judge) undeclaredLinks() {
	stated := j.after.statedLinks()
	// A member with one group leaves it for the one that is stated, and falls back on a default.
	moves := func(l link, among func(link) bool, links map[link]bool) bool {
		member := j.after.soleMember(l)
		for other := range links {
			if member != "" && other != l && other.field == l.field && j.after.soleMember(other) == member && among(other) {
				return true
			}
		}
		return false
	}
	leaves := func(l link) bool {
		return j.going(l.from) || j.going(l.to) || !stated[l] && (j.before.unwanted(l) || j.after.unwanted(l)) || moves(l, func(link) bool { return true }, stated)
	}
	for l := range j.before.links {
		was, is := j.before.byRef[l.from], j.after.byRef[l.from]
		if !j.after.links[l] && !leaves(l) && (!j.unfinished || !stated[l]) && !j.excused(was, is, path{field: l.field, key: l.to}, Present, "") {
			j.add("undeclared", "%s lost %s from %s", was, j.before.show(l.to), l.field)
		}
	}
	for l := range j.after.links {
		was, is := j.before.byRef[l.from], j.after.byRef[l.from]
		if j.before.links[l] || stated[l] || was == nil || j.before.byRef[l.to] == nil || moves(l, leaves, j.before.links) {
			continue
		}
		if !j.excused(was, is, path{field: l.field, key: l.to}, "", Present) {
			j.add("undeclared", "%s gained %s in %s", was, j.after.show(l.to), l.field)
		}
	}
}

func (j judge) excused(was, is *Object, p path, before, after string) bool {
	states := func(o *Object, at string) string {
		if o == nil || j.after.document(o) == nil {
			return ""
		}
		return j.after.resolve(j.after.document(o).values[parsePath(at)])
	}
	find := func(ref string) (was, is *Object) { return j.before.byRef[ref], j.after.byRef[ref] }
	return j.sideEffect(Change{
		Was: was, Is: is, Field: p.field, Key: p.key, Inner: p.inner, Before: before, After: after, Killed: j.killed, States: states, Find: find,
	})
}

// leftOff checks that an unfinished run has left no VM off unasked and in silence.
func (j judge) leftOff() {
	for _, was := range j.before.objects {
		is := j.after.byRef[was.ref()]
		if is == nil || !was.running() || is.running() || j.doomed(was) && j.before.document(was) == nil {
			continue
		}
		if d := j.before.document(was); d != nil && d.values[powerPath] != "" && d.values[powerPath] != "running" {
			continue
		}
		if !j.told(is) && !j.excused(was, is, powerPath, "running", is.facts[powerPath]) {
			j.add("left off", "%s ran, is %s, and is not named", was, is.facts[powerPath])
		}
	}
}

// inError reports whether an error names an object, by its key before or after the run or by its ID.
func (j judge) inError(err error) func(*Object) bool {
	return func(o *Object) bool {
		for line := range strings.Lines(err.Error()) {
			if j.names(line, o) && j.explains(line, o) {
				return true
			}
		}
		return false
	}
}

func (j judge) names(text string, o *Object) bool {
	d := j.before.document(j.before.byRef[o.ref()])
	return d != nil && strings.Contains(text, d.key) || o.key() != "" && strings.Contains(text, o.key())
}

// explains reports whether a text about a VM that has stopped running says so.
func (j judge) explains(text string, o *Object) bool {
	if !j.before.byRef[o.ref()].running() || o.running() || j.doomed(j.before.byRef[o.ref()]) {
		return true
	}
	return strings.Contains(text, o.facts[powerPath]) || strings.Contains(text, powerPath.field)
}

// inPlan reports whether a plan names an object.
func (j judge) inPlan(plan *engine.Plan) func(*Object) bool {
	return func(o *Object) bool {
		return slices.ContainsFunc(plan.Operations, func(op engine.Operation) bool {
			return op.Kind == o.Kind && op.LiveID == o.ID && j.explains(fmt.Sprint(op.Reason, op.Changes), o)
		}) || slices.ContainsFunc(plan.Warnings, func(w engine.Warning) bool {
			return j.names(w.Name+" "+w.Message, o) && j.explains(w.Message, o)
		}) || o.retired() && slices.ContainsFunc(plan.Orphans, func(orphan engine.Object) bool { return orphan.LiveID == o.ID })
	}
}
