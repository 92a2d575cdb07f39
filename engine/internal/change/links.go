package change

import (
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/spec"
)

// Links are planned as two sets, whichever end states them. If the platform has the hosts a and b in cluster east,
// and the documents put b and c there, then c is linked, b needs nothing, and the rules in unlinks.go decide about a.

// linkPlanner plans the links and unlinks.
type linkPlanner struct {
	set       *Set
	report    *diag.Report
	relations *relation.Table
	live      linkSet // with those that the platform will make unasked for new objects
	documents statements
	// shared links are not declared themselves, but are the same membership as one that is.
	shared map[relation.Link]bool
	prune  bool

	unasked   []UnaskedLink
	additions map[relation.Link]*Step
	removals  map[relation.Link]*Step // an unlink, or the link that moves the member away
}

// linkSet holds links in a stable order, and by either end.
type linkSet struct {
	all []relation.Link
	has map[relation.Link]bool
	at  map[relation.End][]relation.Link
}

func (s *linkSet) add(link relation.Link) {
	if s.has[link] {
		return
	}
	s.all, s.has[link] = append(s.all, link), true
	for _, end := range link.Ends() {
		s.at[end] = append(s.at[end], link)
	}
}

func newLinkPlanner(s *Set, report *diag.Report) *linkPlanner {
	p := &linkPlanner{set: s, report: report, relations: relation.NewTable(s.Bindings.Schema),
		shared: map[relation.Link]bool{}, additions: map[relation.Link]*Step{}, removals: map[relation.Link]*Step{}}
	objects := make([]*backends.Object, len(s.Existing))
	for i, o := range s.Existing {
		objects[i] = o.Live
	}
	links := p.relations.Live(objects)
	p.live = linkSet{all: make([]relation.Link, 0, len(links)), has: make(map[relation.Link]bool, len(links)), at: make(map[relation.End][]relation.Link, len(links))}
	for _, link := range links {
		p.live.add(link)
	}
	return p
}

// planDeclared makes the links agree with the documents.
func (p *linkPlanner) planDeclared(prune bool) {
	p.prune, p.documents = prune, collectStatements(p.set.Bindings, p.relations)
	p.documents.check(p.set.Bindings, p.report)
	p.eachField(p.expectDefault)
	p.eachField(p.shareLinks)
	for _, link := range p.documents.declared {
		p.planIfMissing(link)
	}
	p.pairFirstMembers()
	p.eachField(p.planImpliedRemovals)
	p.planUndeclared()
}

// eachField visits the link fields of the declared objects.
func (p *linkPlanner) eachField(visit func(*Object, *spec.Field)) {
	for _, o := range p.set.Declared {
		for field := range relation.Fields(o.Kind) {
			visit(o, field)
		}
	}
}

func (p *linkPlanner) planIfMissing(link relation.Link) {
	at, member, group := p.documents.stated[link], p.set.At(link.Member), p.set.At(link.Group)
	switch untouchable := p.offLimitsEnd(link); {
	case member.IsDeleted() || group.IsDeleted():
		deleted := p.set.At(link.Opposite(at.by.Ref))
		p.report.Refuse(at.by, at.field, "%s names %s, which would be deleted (%s): remove it here, or declare it again", at.field, deleted, deleted.DeleteReason)
	case p.live.has[link]:
	case untouchable != nil:
		p.report.Warn(at.by, at.field, "%s is not put in %s, since %s %s: remove it here", member, group, untouchable, untouchable.OffLimits())
	case member.Status == marker.Foreign:
		p.report.Fail(at.position(), "%s cannot be put in %s: it belongs to inventory %s, which decides its memberships", member, group, member.Marker.Inventory)
	default:
		p.planAddition(link, at)
	}
}

// pairFirstMembers has an empty group that cannot have one member alone get two at once, and the rest after them.
func (p *linkPlanner) pairFirstMembers() {
	joins := map[relation.End][]*Step{}
	for _, link := range p.documents.declared {
		end := relation.End{Object: link.Group, Field: link.Field}
		if st := p.additions[link]; st != nil && link.Field.Has(spec.Together) && !st.GroupObject.IsNew() && len(p.live.at[end]) == 0 {
			joins[end] = append(joins[end], st)
		}
	}
	for _, steps := range joins {
		if len(steps) < 2 {
			continue
		}
		slices.SortFunc(steps, func(a, b *Step) int { return strings.Compare(a.Name, b.Name) })
		first, second := steps[0], steps[1]
		first.Work.Task.(*plan.LinkTask).With, second.NeededBy = second.Object.Ref, steps
		first.waitFor(second.Object.Ready(), Needed)
		first.waitFor(second.Object.Update, Needed) // which may be what makes it fit for the group
		for _, st := range steps {
			st.waitFor(first, Needed)
		}
	}
}

// offLimitsEnd returns the end that keeps a link from being made or removed, or nil.
func (p *linkPlanner) offLimitsEnd(link relation.Link) *Object {
	for _, ref := range [...]spec.Ref{link.Member, link.Writer()} {
		if o := p.set.At(ref); o.OffLimits() != "" {
			return o
		}
	}
	return nil
}

func (p *linkPlanner) planAddition(link relation.Link, at statement) {
	task := &plan.LinkTask{Link: link}
	st := p.addStep(link, task, at)
	p.additions[link] = st
	var before any
	if link.OneGroup {
		for _, old := range p.live.at[relation.End{Object: link.Member, Field: link.AtMember}] {
			if p.leavesSeparately(old, st) {
				continue
			}
			p.checkRemovable(old, at, "it would move to "+st.GroupObject.String())
			p.removals[old], task.MovesFrom, before = st, &old, old.Group
			st.Changes = []plan.Change{{Field: link.AtMember.Name, Before: p.set.At(old.Group).Label(), After: st.GroupObject.Label()}}
			if move, name := &st.Changes[0], withIDs(p.set.Bindings.Label); move.Before == move.After {
				move.Reason = namesakes(name(old.Group), name(link.Group))
			}
		}
	}
	p.judgeEffect(st, link, at, before, link.Group)
	p.passToCreate(link)
}

// leavesSeparately splits the move out of a group that is deleted into one that is created. The new group may need
// what the old one holds, as a server needs its port, and then the old one cannot wait for the move.
func (p *linkPlanner) leavesSeparately(old relation.Link, joins *Step) bool {
	origin := p.set.At(old.Group)
	if !origin.IsDeleted() || !joins.GroupObject.IsNew() || !old.MayBeInNone || !old.UnlinkFirst {
		return false
	}
	leaves := p.planRemoval(&plan.UnlinkTask{Link: old}, statement{origin.Object, ""}, origin.String()+" is deleted")
	leaves.waitFor(joins.GroupObject.Ready(), Preferred)
	joins.waitFor(leaves, Needed)
	return true
}

// passToCreate hands a link to the create of one of its ends, the member's if it can take it.
func (p *linkPlanner) passToCreate(link relation.Link) {
	for _, end := range link.Ends() {
		o, name := p.set.At(end.Object), end.Field.Name
		if !o.IsNew() || !end.Field.Has(spec.AtCreate) {
			continue
		}
		if given := o.Create.Work.Task.(*plan.CreateTask).Values; end.Field.Type == spec.Link {
			given[name] = link.Opposite(o.Ref)
		} else {
			given[name] = withLinked(o, end.Field, given.List(name), link.Opposite(o.Ref))
		}
		return
	}
}

// withLinked adds an object to those that a create is given, in the document's order where that counts.
func withLinked(o *Object, field *spec.Field, given []any, other spec.Ref) []any {
	if given = append(given, other); field.Has(spec.InOrder) {
		order := slices.Concat(o.Intent.Values.List(field.Name), given)
		slices.SortFunc(given, func(a, b any) int { return slices.Index(order, a) - slices.Index(order, b) })
	}
	return given
}

func (p *linkPlanner) addStep(link relation.Link, task plan.Task, at statement) *Step {
	member, group := p.set.At(link.Member), p.set.At(link.Group)
	st := p.set.add(member, task)
	st.GroupObject, st.Source = group, diag.Source(at.position())
	st.Group = &plan.Group{Kind: group.Ref.Kind, Name: group.Label(), LiveID: group.Ref.ID, Role: link.Role}
	if link.Writer() == group.Ref && !group.IsNew() && group.Live.External && !member.IsDeleted() {
		p.report.Fail(at.position(), "cannot %s: that group lies outside this site or is the platform's own, so it can only be referred to", &st.Operation)
	}
	st.waitFor(member.Ready(), Needed)
	st.waitFor(group.Ready(), Needed)
	member.noteLinkStep(st, group.Kind)
	group.noteLinkStep(st, member.Kind)
	return st
}

// judgeEffect asks what the change costs a member that exists.
func (p *linkPlanner) judgeEffect(st *Step, link relation.Link, at statement, before, after any) {
	member := st.Object
	if member.IsNew() || member.IsDeleted() || link.Effect == nil {
		return
	}
	effect, err := link.Effect(spec.Edit{Before: before, After: after, Live: member.Live.Values, Want: member.Values()})
	if err != nil {
		p.report.Fail(at.position(), "cannot %s: %v", &st.Operation, err)
	}
	st.cost(effect)
}

// checkRivals has a member leave a group before it joins that group's rival, and refuses to put it in both.
// Two tags are rivals if their category allows an object only one.
func (p *linkPlanner) checkRivals() {
	type slot struct {
		relation.Membership
		category spec.Ref
	}
	slotOf := func(link relation.Link) (slot, bool) {
		if link.Rivalry == nil {
			return slot{}, false
		}
		category := p.set.At(link.Group).Values().Ref(link.Rivalry.Via)
		return slot{link.Membership(), category},
			category != spec.Ref{} && live.Fits(&spec.Field{Where: link.Rivalry.Where}, p.set.At(category).Setting, nil)
	}
	holders := map[slot][]relation.Link{}
	for _, link := range p.live.all {
		if taken, single := slotOf(link); single {
			holders[taken] = append(holders[taken], link)
		}
	}
	for _, link := range slices.DeleteFunc(slices.Clone(p.documents.declared), func(link relation.Link) bool { return p.additions[link] == nil }) {
		wanted, single := slotOf(link)
		joins := p.additions[link]
		if wanted.category != (spec.Ref{}) { // its update may be what allows the link
			joins.waitFor(p.set.At(wanted.category).Update, Needed)
		}
		if !single {
			continue
		}
		for _, held := range holders[wanted] {
			if leaves := p.removals[held]; leaves != nil {
				joins.waitFor(leaves, Needed)
				if task, unlinks := leaves.Work.Task.(*plan.UnlinkTask); unlinks {
					task.NoCall = false // the delete of the group would come too late
				}
			} else {
				p.report.Fail(p.documents.stated[link].position(), "%s cannot be in both %s and %s, since %s allows only one: list the other under absent",
					joins.Object, joins.GroupObject, p.set.At(held.Group), p.set.At(wanted.category))
			}
		}
		holders[wanted] = append(holders[wanted], link)
	}
}
