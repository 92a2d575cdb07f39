package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// orderNames has a name, or any other unique value, freed before it is taken, and refuses one that stays taken.
func (s *site) orderNames() {
	takers := map[*spec.Kind][]*object{}
	for _, d := range s.declarations {
		if o := d.object; s.options.Mode == Converge && (o.isNew() || o.update != nil) {
			takers[o.kind] = append(takers[o.kind], o)
		}
	}
	for _, kind := range s.schema.Kinds {
		if len(takers[kind]) == 0 {
			continue
		}
		if kind.Unique && kind.Field(spec.NameField) != nil {
			s.orderClaims(kind, append([]string{spec.NameField}, kind.Scope...), freesName, takers[kind])
		}
		for _, fields := range kind.Distinct {
			if strings.Contains(fields[0], ".") {
				s.orderPartClaims(kind, fields, takers[kind])
			} else {
				s.orderClaims(kind, fields, needed, takers[kind])
			}
		}
	}
}

func (s *site) orderClaims(kind *spec.Kind, fields []string, how nature, takers []*object) {
	holders := s.index(kind, fields)
	taken := map[string]*object{}
	for _, o := range takers {
		claim := values.Tuple(o.final, fields)
		if !o.isNew() && claim == values.Tuple(o.live.Values, fields) || how != freesName && !isKnown(o.final, fields) {
			continue
		}
		takes := o.update
		if o.isNew() {
			takes = o.ready
		}
		if rival := taken[claim]; rival != nil {
			s.refuse(o, fields[0], "it would have the same %s as %s at %s", strings.Join(fields, ", "), rival, rival.position(""))
		}
		taken[claim] = o
		for _, holder := range holders[claim] {
			if frees := freeing(holder, fields); frees != nil {
				takes.waitFor(frees, how)
			} else {
				s.refuse(o, fields[0], "%s already has that %s, and stays: choose another, or remove that object first%s",
					s.place(holder), strings.Join(fields, ", "), pruneAdvice(holder))
			}
		}
		if how == freesName && o.isNew() {
			s.orderLikelyClaims(o, fields)
		}
	}
}

// orderPartClaims is orderClaims for what a part holds, such as the port of a NIC.
func (s *site) orderPartClaims(kind *spec.Kind, paths []string, takers []*object) {
	top, _, _ := strings.Cut(paths[0], ".")
	fields := make([]string, len(paths))
	for i, path := range paths {
		fields[i] = strings.TrimPrefix(path, top+".")
	}
	claimsOf := func(record spec.Values) (claims []string) {
		for _, part := range record.Records(top) {
			if isKnown(part, fields) {
				claims = append(claims, values.Tuple(part, fields))
			}
		}
		return claims
	}
	holders := map[string]*object{}
	for _, o := range s.existing {
		if o.kind == kind {
			for _, claim := range claimsOf(o.live.Values) {
				holders[claim] = o
			}
		}
	}
	taken := map[string]bool{}
	for _, o := range takers {
		takes := o.update
		if o.isNew() {
			takes = o.ready
		}
		for _, claim := range claimsOf(o.final) {
			switch holder := holders[claim]; {
			case holder == nil, holder == o:
			case !taken[claim] && holder.isDoomed():
				takes.waitFor(holder.deletion, needed)
			case !taken[claim] && !slices.Contains(claimsOf(holder.values()), claim):
				takes.waitFor(holder.update, needed)
			default:
				s.refuse(o, top, "%s has that %s in its %s, or will: choose another, or remove it there%s",
					holder, strings.Join(fields, " and "), top, pruneAdvice(holder))
			}
			if taken[claim] = true; holders[claim] == nil {
				holders[claim] = o
			}
		}
	}
}

// orderLikelyClaims covers a create that leaves part of its scope to the platform, as with an owner.
func (s *site) orderLikelyClaims(o *object, fields []string) {
	stated := slices.DeleteFunc(slices.Clone(fields), func(name string) bool { return name != o.kind.Parent && !o.final.Has(name) })
	if len(stated) < len(fields) {
		for _, holder := range s.index(o.kind, stated)[values.Tuple(o.final, stated)] {
			o.ready.waitFor(freeing(holder, fields), freesName)
		}
	}
}

// freeing returns the step after which an object no longer has its present values in those fields, or nil.
func freeing(holder *object, fields []string) *step {
	if values.Tuple(holder.values(), fields) != values.Tuple(holder.live.Values, fields) {
		return holder.update
	}
	return holder.deletion
}

func isKnown(record spec.Values, fields []string) bool {
	return !slices.ContainsFunc(fields, func(name string) bool { return values.Empty(record[name]) || values.IsUnknown(record[name]) })
}

func pruneAdvice(holder *object) string {
	if holder.isOrphan() {
		return " (it is an orphan: see --prune)"
	}
	return ""
}

// stepAside renames an object out of the way, ahead of the step that would have freed its name.
func (s *site) stepAside(frees *step) *step {
	o := frees.subject
	temporary := "invctl-tmp-" + o.ref.ID
	aside := s.newStep(plan.Update, o)
	aside.Reason = "frees its name for another object"
	s.rename(aside, temporary)
	if o.ready != frees {
		aside.waitFor(o.ready, needed)
	}
	frees.waitFor(aside, needed)

	frees.work.Seen = maps.Clone(frees.work.Seen)
	frees.work.Seen[spec.NameField] = temporary
	if frees.Action == plan.Update {
		frees.Changes = slices.DeleteFunc(frees.Changes, func(c plan.Change) bool { return c.Field == spec.NameField })
		renames := plan.Change{Field: spec.NameField, Before: temporary, After: cmp.Or(o.values().Text(spec.NameField), o.liveName())}
		frees.Changes = append([]plan.Change{renames}, frees.Changes...)
	}
	return aside
}
