package change

import (
	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/spec"
)

// UnaskedLink is a live link that the document at one end would have removed, or would be warned of.
type UnaskedLink struct {
	At relation.End
	relation.Link
}

// UnaskedLinks lists them.
func UnaskedLinks(b *bind.Bindings) []UnaskedLink {
	s, report := newSet(b, nil), &diag.Report{}
	planObjects(s, report, false)
	links := newLinkPlanner(s, report)
	links.planDeclared(false)
	return links.unasked
}

// planUndeclared applies each document's ownership and absent to the live links that nobody declares.
func (p *linkPlanner) planUndeclared() {
	var ends []relation.End
	left := map[relation.End][]relation.Link{}
	p.eachField(func(o *Object, field *spec.Field) {
		end := relation.End{Object: o.Ref, Field: field}
		for _, link := range p.live.at[end] {
			p.warnIfAbsentStays(o, link)
			if !p.isUndecided(link) {
				continue
			}
			if reason, at := p.removalRule(o, field, link); reason != "" {
				p.planRemoval(&plan.UnlinkTask{Link: link}, at, reason)
				p.unasked = append(p.unasked, UnaskedLink{end, link})
			} else if o.Intent.Values.Has(field.Name) && o.Doc.Ownership[field.Name] == "" {
				left[end], p.unasked = append(left[end], link), append(p.unasked, UnaskedLink{end, link})
			}
		}
		if left[end] != nil {
			ends = append(ends, end)
		}
	})
	for _, end := range ends { // only now is it known which of them the rule at the other end removes
		var names []string
		for _, link := range left[end] {
			if p.removals[link] == nil {
				names = append(names, p.set.At(link.Opposite(end.Object)).Label())
			}
		}
		if len(names) > 0 {
			warnOfLeftovers(p.set.At(end.Object), end.Field.Name, names, p.report)
		}
	}
}

func (p *linkPlanner) warnIfAbsentStays(o *Object, link relation.Link) {
	if at, absent := p.documents.absent[link]; absent && at.by == o.Object {
		if end := p.offLimitsEnd(link); end != nil {
			p.report.Warn(o, at.field, "%s stays in %s, since %s %s", p.set.At(link.Member), p.set.At(link.Group), end, end.OffLimits())
		}
	}
}

// isUndecided reports whether it is up to ownership and absent if a live link stays.
func (p *linkPlanner) isUndecided(link relation.Link) bool {
	if p.documents.declares(link) || p.shared[link] || p.removals[link] != nil || p.offLimitsEnd(link) != nil {
		return false
	}
	member, group := p.set.At(link.Member), p.set.At(link.Group)
	// Another system's group, such as the one that Kubernetes puts on its nodes, is left only on request.
	if _, absent := p.documents.absent[link]; !absent && (p.documents.initial[link] || isIncluded(link, member.Values()) || group.OffLimits() != "") {
		return false
	}
	keepsItsLinks := func(o *Object) bool {
		return o.DeclaredElsewhere || o.IsOrphan() && (!p.prune || o.Live.PrunedBy != "")
	}
	return !member.IsDeleted() && !group.IsDeleted() && !keepsItsLinks(member) && !keepsItsLinks(group)
}

// removalRule is the ownership table: it says why one end removes an undeclared link, or "" if it does not.
func (p *linkPlanner) removalRule(o *Object, field *spec.Field, link relation.Link) (string, statement) {
	if at, ok := p.documents.absent[link]; ok {
		return "listed in " + at.field + " of " + at.by.String(), at
	}
	switch here := (statement{o.Object, field.Name}); {
	case !o.Intent.Values.Has(field.Name):
	case o.Doc.Ownership[field.Name] == bind.Additive:
	case field.Type == spec.Link:
		return field.Name + " is null", here
	case o.Doc.Ownership[field.Name] == spec.Exclusive:
		return field.Name + " is exclusive", here
	case p.set.At(link.Member).isOurs() && p.set.At(link.Group).isOurs():
		return "not declared, and this inventory owns both ends", here
	}
	return "", statement{}
}

// planForDeletes unlinks the members of a group that is deleted, so that each is shown.
func (p *linkPlanner) planForDeletes() {
	for _, link := range p.live.all {
		member, group := p.set.At(link.Member), p.set.At(link.Group)
		because := func(deleted *Object) {
			task := &plan.UnlinkTask{Link: link, NoCall: group.IsDeleted() && link.Dissolves}
			p.planRemoval(task, statement{deleted.Object, ""}, deleted.String()+" is deleted")
		}
		switch {
		case p.removals[link] != nil:
		case member.IsDeleted() && link.UnlinkFirst:
			because(member)
		case member.IsDeleted():
			p.checkLinkOwner(link, statement{member.Object, ""}, "it would be deleted")
		case group.IsDeleted():
			because(group)
		}
	}
}

func (p *linkPlanner) planRemoval(task *plan.UnlinkTask, at statement, reason string) *Step {
	link := task.Link
	st := p.addStep(link, task, at)
	st.Reason, p.removals[link] = reason, st
	p.checkRemovable(link, at, reason)
	p.awaitIncluded(st, link, at)
	if link.OneGroup && !st.Object.IsDeleted() {
		switch fallback := defaultGroup(p.set, link.AtMember); {
		case fallback != nil && fallback != st.GroupObject:
			st.Changes = []plan.Change{{Field: link.AtMember.Name, Before: st.GroupObject.Label(), After: fallback.Label()}}
		case !link.MayBeInNone:
			p.report.Fail(at.position(), "%s cannot leave %s (%s), since it must be in one: declare its %s", st.Object, st.GroupObject, reason, link.AtMember.Name)
		}
	}
	p.judgeEffect(st, link, at, link.Group, nil)
	return st
}

func (p *linkPlanner) checkRemovable(link relation.Link, at statement, reason string) {
	// A member that is attached to its group, as a volume is to a server, is detached and kept when that is deleted.
	detaches := link.UnlinkFirst && link.Dissolves && p.set.At(link.Group).IsDeleted()
	if end := p.offLimitsEnd(link); end != nil && !detaches {
		p.report.Fail(at.position(), "%s cannot leave %s (%s), since %s %s", p.set.At(link.Member).WithID(), p.set.At(link.Group), reason, end, end.OffLimits())
	}
	p.checkLinkOwner(link, at, reason)
}

// checkLinkOwner refuses to remove another inventory's link. A link is its member's or, if that is unowned, its group's.
func (p *linkPlanner) checkLinkOwner(link relation.Link, at statement, reason string) {
	member, group := p.set.At(link.Member), p.set.At(link.Group)
	owner := member
	if member.Status != marker.Foreign && !member.isOurs() {
		owner = group
	}
	if owner.Status == marker.Foreign && !member.IsNew() {
		p.report.Fail(at.position(), "%s cannot leave %s (%s): that link belongs to inventory %s. Remove it there, or let it stay",
			member.WithID(), group, reason, owner.Marker.Inventory)
	}
}
