package planner

import (
	"cmp"
	"iter"
	"slices"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

func (s *site) planAdditions() {
	set := &s.links
	for _, link := range set.declared {
		at, member, group := set.stated[link], s.at(link.Member()), s.at(link.Group())
		switch {
		case member.isDoomed() || group.isDoomed():
			doomed := s.at(link.Opposite(at.by.ref))
			s.refuse(at.by, at.field, "%s names %s, which would be deleted (%s): remove it here, or declare it again", at.field, doomed, doomed.doom)
		case set.isLive[link]:
		case s.offLimitsEnd(link) != nil:
			end := s.offLimitsEnd(link)
			s.warn(at.by, at.field, "%s is not put in %s, since %s %s: remove it here", member, group, end, end.offLimits())
		case member.standing == marker.Foreign:
			s.fail(at.position(), "%s cannot be put in %s: it belongs to inventory %s, which decides its memberships", member, group, member.marker.Inventory)
		default:
			s.planAddition(link, at)
		}
	}
}

// offLimitsEnd returns the end that keeps a link from being made or removed, or nil.
func (s *site) offLimitsEnd(link live.Link) *object {
	for _, ref := range []spec.Ref{link.Member(), link.Writer} {
		if o := s.at(ref); o.offLimits() != "" {
			return o
		}
	}
	return nil
}

func (s *site) planAddition(link live.Link, at statement) {
	st := s.newLinkStep(plan.Link, link, at)
	s.links.additions[link] = st
	var before any
	if field := link.FieldAt(s.schema, link.Member()); s.hasOneGroup(link) {
		for _, old := range s.links.liveAt[end{link.Member(), field}] {
			if s.leavesSeparately(old, st, field) {
				continue
			}
			s.checkRemovable(old, at, "it would move to "+st.group.String())
			s.links.removals[old], st.work.MovesFrom, before = st, &old, old.Group()
			st.Changes = []plan.Change{{Field: field.Name, Before: s.label(old.Group()), After: st.group.label()}}
		}
	}
	s.judgeLink(st, at, before, link.Group())
	s.passToCreate(link)
}

// leavesSeparately splits the move out of a group that is deleted into one that is created. The new group may need
// what the old one holds, as a server needs its port, and then the old one cannot wait for the move.
func (s *site) leavesSeparately(old live.Link, joins *step, field *spec.Field) bool {
	origin := s.at(old.Group())
	if !origin.isDoomed() || !joins.group.isNew() || !field.Has(spec.Nullable) || !old.Field.Has(spec.UnlinkFirst) {
		return false
	}
	leaves := s.planRemoval(old, statement{origin, ""}, origin.String()+" is deleted")
	leaves.waitFor(joins.group.ready, preferred)
	joins.waitFor(leaves, needed)
	return true
}

// passToCreate hands a link to the create of one of its ends, the member's if it can take it.
func (s *site) passToCreate(link live.Link) {
	for _, ref := range []spec.Ref{link.Member(), link.Group()} {
		o, field := s.at(ref), link.FieldAt(s.schema, ref)
		if !o.isNew() || field == nil || !field.Has(spec.AtCreate) {
			continue
		}
		given := o.ready.work.Values
		if field.Type == spec.Link {
			given[field.Name] = link.Opposite(ref)
		} else {
			given[field.Name] = append(given.List(field.Name), link.Opposite(ref))
		}
		return
	}
}

// planStatedRemovals applies each document's ownership and absent to the live links that nobody declares.
func (s *site) planStatedRemovals() {
	type leftover struct {
		end  end
		link live.Link
	}
	var left []leftover
	for _, d := range s.declarations {
		eachLinkField(d.doc.Kind, func(field *spec.Field) {
			here := end{d.object.ref, field}
			for _, link := range s.links.liveAt[here] {
				if at, absent := s.links.absent[link]; absent && at.by == d.object && s.offLimitsEnd(link) != nil {
					end := s.offLimitsEnd(link)
					s.warn(at.by, at.field, "%s stays in %s, since %s %s", s.at(link.Member()), s.at(link.Group()), end, end.offLimits())
				}
				if !s.isOpenToRules(link) {
					continue
				}
				if reason, at := s.removalRule(d, field, link); reason != "" {
					s.planRemoval(link, at, reason)
				} else if d.want.Has(field.Name) && d.doc.Ownership[field.Name] == "" {
					left = append(left, leftover{here, link})
				}
			}
		})
	}
	// Only now is it known which of them the rule at the other end removes.
	var ends []end
	names := map[end][]string{}
	for _, l := range left {
		if s.links.removals[l.link] == nil {
			if names[l.end] == nil {
				ends = append(ends, l.end)
			}
			names[l.end] = append(names[l.end], s.label(l.link.Opposite(l.end.object)))
		}
	}
	for _, e := range ends {
		s.warnOfLeftovers(s.at(e.object), e.field.Name, names[e])
	}
}

// isOpenToRules reports whether nothing else has decided a live link's fate.
func (s *site) isOpenToRules(link live.Link) bool {
	if _, declared := s.links.stated[link]; declared || s.links.shared[link] || s.links.removals[link] != nil || s.offLimitsEnd(link) != nil {
		return false
	}
	if _, absent := s.links.absent[link]; !absent && (s.links.initial[link] || s.includes(link, s.at(link.Member()).values())) {
		return false
	}
	return !slices.ContainsFunc([]*object{s.at(link.Writer), s.at(link.Other)}, func(o *object) bool {
		return o.isDoomed() || o.declaredElsewhere || o.isOrphan() && (!s.options.Prune || o.live.PrunedBy != "")
	})
}

// removalRule is the ownership table: it says why one end removes an undeclared link, or "" if it does not.
func (s *site) removalRule(d *declaration, field *spec.Field, link live.Link) (string, statement) {
	here := statement{d.object, field.Name}
	if at, ok := s.links.absent[link]; ok {
		return "listed in " + at.field + " of " + at.by.String(), at
	}
	switch {
	case !d.want.Has(field.Name):
		return "", here
	case field.Type == spec.Link:
		return field.Name + " is null", here
	case d.doc.Ownership[field.Name] == spec.Exclusive:
		return field.Name + " is exclusive", here
	case s.at(link.Writer).isOurs() && s.at(link.Other).isOurs():
		return "not declared, and this inventory owns both ends", here
	}
	return "", here
}

// planRemovalsForDeletes unlinks the members of a group that is deleted, so that each is shown.
func (s *site) planRemovalsForDeletes() {
	for _, link := range s.links.live {
		member, group := s.at(link.Member()), s.at(link.Group())
		switch {
		case s.links.removals[link] != nil:
		case member.isDoomed() && link.Field.Has(spec.UnlinkFirst):
			st := s.planRemoval(link, statement{member, ""}, member.String()+" is deleted")
			st.work.NoCall = group.isDoomed() && link.Field.Has(spec.Dissolves)
		case member.isDoomed():
			s.checkLinkOwner(link, statement{member, ""}, "it would be deleted")
		case group.isDoomed():
			st := s.planRemoval(link, statement{group, ""}, group.String()+" is deleted")
			st.work.NoCall = link.Field.Has(spec.Dissolves)
		}
	}
}

func (s *site) planRemoval(link live.Link, at statement, reason string) *step {
	st := s.newLinkStep(plan.Unlink, link, at)
	st.Reason, s.links.removals[link] = reason, st
	s.checkRemovable(link, at, reason)
	s.awaitIncluded(st, at)
	if field := link.FieldAt(s.schema, link.Member()); s.hasOneGroup(link) && !st.subject.isDoomed() {
		switch fallback := s.defaultGroup(field); {
		case fallback != nil && fallback != st.group:
			st.Changes = []plan.Change{{Field: field.Name, Before: st.group.label(), After: fallback.label()}}
		case !field.Has(spec.Nullable):
			s.fail(at.position(), "%s cannot leave %s (%s), since it must be in one: declare its %s", st.subject, st.group, reason, field.Name)
		}
	}
	s.judgeLink(st, at, link.Group(), nil)
	return st
}

func (s *site) checkRemovable(link live.Link, at statement, reason string) {
	if end := s.offLimitsEnd(link); end != nil {
		s.fail(at.position(), "%s cannot leave %s (%s), since %s %s", s.at(link.Member()).withID(), s.at(link.Group()), reason, end, end.offLimits())
	}
	s.checkLinkOwner(link, at, reason)
}

// checkLinkOwner refuses to remove another inventory's link. A link is its member's or, if that is unowned, its group's.
func (s *site) checkLinkOwner(link live.Link, at statement, reason string) {
	member, group := s.at(link.Member()), s.at(link.Group())
	owner := member
	if member.standing != marker.Foreign && !member.isOurs() {
		owner = group
	}
	if owner.standing == marker.Foreign && !member.isNew() {
		s.fail(at.position(), "%s cannot leave %s (%s): that link belongs to inventory %s. Remove it there, or let it stay",
			member.withID(), group, reason, owner.marker.Inventory)
	}
}

func (s *site) newLinkStep(action plan.Action, link live.Link, at statement) *step {
	member, group := s.at(link.Member()), s.at(link.Group())
	st := s.newStep(action, member)
	st.group, st.work.Link, st.Source = group, link, source(at.position())
	st.Group = &plan.Group{Kind: group.ref.Kind, Name: group.label(), LiveID: group.ref.ID}
	if link.Writer == group.ref && !group.isNew() && group.live.External && !member.isDoomed() {
		s.fail(at.position(), "cannot %s: that group lies outside this site or is the platform's own, so it can only be referred to", &st.Operation)
	}
	st.waitFor(member.ready, needed)
	st.waitFor(group.ready, needed)
	member.noteLinkStep(st, group.kind)
	group.noteLinkStep(st, member.kind)
	return st
}

func (o *object) noteLinkStep(st *step, other *spec.Kind) {
	i := slices.IndexFunc(o.linkSteps, func(with linkStepsWith) bool { return with.kind == other })
	if i < 0 {
		i, o.linkSteps = len(o.linkSteps), append(o.linkSteps, linkStepsWith{kind: other})
	}
	o.linkSteps[i].steps = append(o.linkSteps[i].steps, st)
}

// linkStepsBesides leaves out the links with one kind. A user needs nothing of its group's other users,
// and ordering each against all would take time and room for every pair.
func (o *object) linkStepsBesides(peers *spec.Kind) iter.Seq[*step] {
	return func(yield func(*step) bool) {
		for _, with := range o.linkSteps {
			for i := 0; with.kind != peers && i < len(with.steps); i++ {
				if !yield(with.steps[i]) {
					return
				}
			}
		}
	}
}

// judgeLink asks either end's field what the change costs a member that exists.
func (s *site) judgeLink(st *step, at statement, before, after any) {
	link, member := st.work.Link, st.subject
	field := cmp.Or(link.FieldAt(s.schema, member.ref), link.Field)
	if field.Effect == nil {
		field = link.Field
	}
	if member.isNew() || member.isDoomed() || field.Effect == nil {
		return
	}
	effect, err := field.Effect(spec.Edit{Before: before, After: after, Live: member.live.Values, Want: member.values()})
	if err != nil {
		s.fail(at.position(), "cannot %s: %v", &st.Operation, err)
	}
	st.cost(effect)
}

// checkRivals has a member leave a group before it joins that group's rival, and refuses to put it in both.
func (s *site) checkRivals() {
	type seat struct {
		membership
		among spec.Ref
	}
	seatOf := func(link live.Link) (seat, bool) {
		if link.Field.Rivalry == nil {
			return seat{}, false
		}
		among := s.at(link.Group()).values().Ref(link.Field.Rivalry.Via)
		return seat{membership{link.Member(), link.Field}, among},
			among != spec.Ref{} && live.Fits(&spec.Field{Where: link.Field.Rivalry.Where}, s.fieldOf(s.at(among)), nil)
	}
	holders := map[seat][]live.Link{}
	for _, link := range s.links.live {
		if place, rivalled := seatOf(link); rivalled {
			holders[place] = append(holders[place], link)
		}
	}
	for _, link := range s.links.declared {
		joins := s.links.additions[link]
		place, rivalled := seatOf(link)
		if joins == nil || !rivalled {
			continue
		}
		for _, held := range holders[place] {
			if leaves := s.links.removals[held]; leaves != nil {
				joins.waitFor(leaves, needed)
			} else {
				s.fail(s.links.stated[link].position(), "%s cannot be in both %s and %s, since %s allows only one: list the other under absent",
					joins.subject, joins.group, s.at(held.Group()), s.at(place.among))
			}
		}
		holders[place] = append(holders[place], link)
	}
}
