package engine_test

import (
	"slices"

	"github.com/invctl/invctl/spec"
)

// stateTies writes the memberships, each from one end or both, by the ownership table of the design.
func (a *author) stateTies() {
	for _, d := range a.drafts {
		for _, field := range fieldsOf(d.Kind, func(field *spec.Field) bool { return field.Type == spec.Links }) {
			if a.flip() {
				a.open(d, field)
			}
		}
	}
	listed := map[tie]bool{}
	for _, t := range a.goal.ties {
		if a.mustBeListed(t) {
			listed[t] = a.list(t)
		}
	}
	// Listing one membership opens a field, whose rule may then threaten others.
	for more := true; more; {
		more = false
		for _, t := range a.goal.ties {
			if !listed[t] && (a.isThreatened(t) || a.oneIn(4)) {
				listed[t] = a.list(t)
				more = more || listed[t]
			}
		}
	}
	for _, t := range slices.Concat(a.before.ties, a.unaskedTies()) {
		movesOn := t.field.Type == spec.Link && slices.ContainsFunc(a.goal.ties, func(next tie) bool {
			return next.field == t.field && next.member == t.member && listed[next]
		})
		if !a.goal.holds(t) && a.goal.has(t.member) && a.goal.has(t.group) && !movesOn && !a.isThreatened(t) {
			a.listAsAbsent(t)
		}
	}
}

// unaskedTies are those that the platform makes for a new member that is to be in no group.
func (a *author) unaskedTies() []tie {
	var ties []tie
	for _, d := range a.drafts {
		for _, field := range fieldsOf(d.Kind, func(field *spec.Field) bool { return field.Type == spec.Links && field.Default != nil }) {
			t := tie{field, d.ref, a.goal.refs(field.To...)[0]}
			if field.Mirror != "" {
				t.field = worldSchema.Kind(t.group.Kind).Field(field.Mirror)
			}
			if !a.before.has(d.ref) && !slices.ContainsFunc(a.goal.ties, func(held tie) bool { return held.field == t.field && held.member == d.ref }) {
				ties = append(ties, t)
			}
		}
	}
	return ties
}

func (a *author) open(d *draft, field *spec.Field) {
	if !d.states(field.Name) {
		d.Spec[field.Name] = unordered{}
		a.chooseOwnership(d, field.Name)
	}
}

func (a *author) declaredEnds(t tie) []spec.Ref {
	return slices.DeleteFunc(t.ends(), func(end spec.Ref) bool { return a.draftOf[end] == nil || t.fieldAt(end) == nil })
}

// mustBeListed reports whether a membership of the goal comes about, or stays, only if a document says so.
func (a *author) mustBeListed(t tie) bool {
	if primary := t.field.Includes; primary != "" && a.before.has(t.member) {
		if a.before.byRef[t.member].Values.Ref(primary) == t.group && a.goal.byRef[t.member].Values.Ref(primary) != t.group {
			return true
		}
	}
	if t.field.Has(spec.DefaultAnyway) && a.before.has(t.member) && a.owned(t.member) && stampOf(a.before.byRef[t.member]).id == "" {
		return true // its create was interrupted, perhaps before it could leave the default group
	}
	byDefault := t.field.Type == spec.Link && a.goal.byRef[t.group].Builtin
	return !a.before.holds(t) && !byDefault
}

// isThreatened reports whether the rule at either end removes the membership unless it is declared.
func (a *author) isThreatened(t tie) bool {
	bothOwned := !slices.ContainsFunc(t.ends(), func(end spec.Ref) bool { return !a.owned(end) && (a.draftOf[end] == nil || !a.willOwn(end)) })
	return slices.ContainsFunc(a.declaredEnds(t), func(end spec.Ref) bool {
		d, field := a.draftOf[end], t.fieldAt(end)
		return field.Type == spec.Links && d.states(field.Name) && (bothOwned || d.Ownership[field.Name] == spec.Exclusive)
	})
}

// list declares a membership, and reports whether either end has a document to do that in.
func (a *author) list(t tie) bool {
	ends := shuffled(a.dice, a.declaredEnds(t))
	for i, end := range ends {
		d, field := a.draftOf[end], t.fieldAt(end)
		switch {
		case i > 0 && a.flip():
		case field.Type == spec.Link:
			d.Spec[field.Name] = a.refer(t.opposite(end))
		default:
			a.open(d, field)
			d.Spec[field.Name] = append(d.Spec[field.Name].(unordered), a.refer(t.opposite(end)))
		}
	}
	return len(ends) > 0
}

func (a *author) listAsAbsent(t tie) {
	end := pick(a.dice, slices.DeleteFunc(a.declaredEnds(t), func(end spec.Ref) bool { return t.fieldAt(end).Type == spec.Link })...)
	if d := a.draftOf[end]; d != nil {
		field := t.fieldAt(end).Name
		d.Absent[field], a.traits["absent"] = append(d.Absent[field], a.refer(t.opposite(end))), true
	} else {
		a.exact = false
	}
}
