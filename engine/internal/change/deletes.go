package change

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// A delete waits for whatever uses its object. Say that a folder is deleted, and holds three VMs. It waits for the
// delete of the first and for the update that moves the second out. If the third stays, the plan fails.

// deletePlanner works out what stands between each object and its delete.
type deletePlanner struct {
	set      *Set
	blockers map[*Object][]string
	decided  map[[2]spec.Ref]bool // target and user, where a reference or link has settled the matter
}

func planDeletes(s *Set, report *diag.Report, links *linkPlanner) {
	deleted := slices.DeleteFunc(slices.Clone(s.Existing), func(o *Object) bool { return !o.IsDeleted() })
	if len(deleted) == 0 {
		return
	}
	p := &deletePlanner{set: s, blockers: map[*Object][]string{}, decided: map[[2]spec.Ref]bool{}}
	for _, o := range deleted {
		p.addStep(o)
		checkUsersRead(s.Bindings, o.Object, report)
		refuseErasingWhatIsSpared(o, s.Bindings.Label, report)
		if o.Live.Undeletable != "" {
			report.Refuse(o, "", "it cannot be deleted: %s", o.Live.Undeletable)
		}
	}
	for _, user := range s.Existing {
		if !user.Live.External {
			p.awaitReferrer(user)
			p.showCascades(user)
		}
	}
	for _, user := range s.Declared {
		p.blockByNewReferences(user)
	}
	p.awaitMembers(links)
	for _, o := range deleted {
		p.awaitContents(o)
		if blockers := p.blockers[o]; len(blockers) > 0 {
			report.Refuse(o, "", "it cannot be deleted (%s) while it holds or is used by %s. Move or delete that first, or keep this object",
				o.DeleteReason, values.Enumerate(blockers))
		}
	}
}

func (p *deletePlanner) addStep(o *Object) {
	st := p.set.add(o, &plan.DeleteTask{Pruned: o.IsPruned()})
	st.Reason, st.Losses, o.Delete = o.DeleteReason, o.Live.Losses, st
	if o.Kind.HoldsData || len(o.Live.Losses) > 0 {
		st.Effect = spec.DataLoss
	}
	for _, part := range diff.ManagedParts(o.Kind, o.Live.Values, p.set.Bindings.Label) {
		st.Changes = append(st.Changes, plan.Change{Field: part.Path, Before: "attached", After: "detached", Reason: "managed by " + part.Manager + ", and kept"})
	}
	st.waitFor(o.Ready(), Needed)
}

func deleteTask(o *Object) *plan.DeleteTask { return o.Delete.Work.Task.(*plan.DeleteTask) }

func (p *deletePlanner) block(target, user *Object) {
	text := user.WithID()
	switch {
	case user.IsNew():
	case user.Status == marker.Foreign:
		text += ", of inventory " + user.Marker.Inventory
	case user.Live.ManagedBy != "":
		text += ", managed by " + user.Live.ManagedBy
	case user.Live.Owner != "":
		text += ", of user " + user.Live.Owner
	}
	if known := p.blockers[target]; len(known) == 0 || known[len(known)-1] != text {
		p.blockers[target] = append(known, text)
	}
}

// awaitReferrer has the deletes of all that an object refers to wait until it has gone or refers elsewhere.
func (p *deletePlanner) awaitReferrer(user *Object) {
	values.EachReference(user.Kind, user.Live.Values, func(top, field *spec.Field, ref spec.Ref) {
		target := p.set.At(ref)
		if !target.IsDeleted() || target == user || field.Has(spec.Weak) {
			return
		}
		p.decided[[2]spec.Ref{target.Ref, user.Ref}] = true
		task := deleteTask(target)
		switch {
		case user.IsDeleted() && top.Has(spec.Deferrable):
			task.MayRemain = append(task.MayRemain, user.Ref)
		case user.IsDeleted():
			target.Delete.waitFor(user.Delete, Needed)
		case !values.Holds(top, user.Values(), ref):
			target.Delete.waitFor(user.Update, Needed)
		default:
			p.block(target, user)
		}
		task.Leaving = append(task.Leaving, user.Ref)
	})
}

// showCascades lists an object under each delete that takes it along. What the platform keeps for itself is left out.
func (p *deletePlanner) showCascades(user *Object) {
	if user.IsDeleted() || user.OffLimits() != "" {
		return
	}
	for i := range user.Kind.Fields {
		field := &user.Kind.Fields[i]
		if ref := user.Live.Values.Ref(field.Name); field.Has(spec.Cascades) && ref.ID != "" && p.set.At(ref).IsDeleted() {
			target := p.set.At(ref)
			if task := deleteTask(target); !slices.Contains(task.Cascades, user.Ref) {
				task.Cascades = append(task.Cascades, user.Ref)
				target.Delete.Changes = append(target.Delete.Changes, plan.Change{Field: user.String(), Before: p.display(user), Reason: "the platform deletes it too"})
			}
		}
	}
}

// display returns what a document could say of an object.
func (p *deletePlanner) display(o *Object) any {
	stated := maps.Clone(o.Live.Values)
	maps.DeleteFunc(stated, func(name string, value any) bool {
		return values.Empty(value) || o.Kind.Field(name) == nil || o.Kind.Field(name).Has(spec.ReadOnly)
	})
	return values.Namer(p.set.Bindings.Label).Display(&spec.Field{Type: spec.Record, Fields: o.Kind.Fields}, stated)
}

// blockByNewReferences blocks the delete of what a document is about to refer to.
func (p *deletePlanner) blockByNewReferences(user *Object) {
	values.EachReference(user.Kind, user.Intent.Values, func(top, field *spec.Field, ref spec.Ref) {
		target := p.set.At(ref)
		if !target.IsDeleted() {
			return
		}
		if user.IsNew() || !field.Has(spec.CreateOnly) && (field.Has(spec.Weak) || !values.Holds(top, user.Live.Values, ref)) {
			p.block(target, user)
		}
	})
}

// awaitMembers has the delete of a group wait until its members have left or gone.
func (p *deletePlanner) awaitMembers(links *linkPlanner) {
	for _, link := range links.live.all {
		member, group, leaves := p.set.At(link.Member), p.set.At(link.Group), links.removals[link]
		member.Delete.waitFor(leaves, Needed)
		if !group.IsDeleted() {
			continue
		}
		p.decided[[2]spec.Ref{group.Ref, member.Ref}] = true
		group.Delete.waitFor(cmp.Or(leaves, member.Delete), Needed)
		task := deleteTask(group)
		if goesWithGroup(leaves) {
			task.MayRemain = append(task.MayRemain, member.Ref)
			if link.UnlinkFirst {
				member.Delete.waitFor(group.Delete, Needed) // only that removes the link
			}
		}
		task.Leaving = append(task.Leaving, member.Ref)
	}
}

func goesWithGroup(leaves *Step) bool {
	if leaves == nil {
		return false
	}
	task, unlinks := leaves.Work.Task.(*plan.UnlinkTask)
	return unlinks && task.NoCall
}

// awaitContents does the same for what the backend lists, and no field states.
func (p *deletePlanner) awaitContents(target *Object) {
	for _, content := range target.Live.Contents {
		ref := spec.Ref{Kind: content.Kind, ID: content.ID}
		switch user := p.set.At(ref); {
		case p.decided[[2]spec.Ref{target.Ref, ref}] || user == target:
		case p.set.Bindings.Site.Object(ref) == nil:
			p.blockers[target] = append(p.blockers[target], fmt.Sprintf("%s/%s (id %s)", content.Kind, content.Name, content.ID))
		case user.IsDeleted(), movesAway(user, target.Ref):
			target.Delete.waitFor(cmp.Or(user.Delete, user.Update), Needed)
			deleteTask(target).Leaving = append(deleteTask(target).Leaving, ref)
		default:
			p.block(target, user)
		}
	}
}

// movesAway reports whether an update takes away an object's reference to a target. Only a weak one is undecided by now.
func movesAway(user *Object, target spec.Ref) (moves bool) {
	values.EachReference(user.Kind, user.Live.Values, func(top, _ *spec.Field, ref spec.Ref) {
		moves = moves || ref == target && !values.Holds(top, user.Values(), ref)
	})
	return moves && user.Update != nil
}
