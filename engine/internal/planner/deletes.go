package planner

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

const orphanReason = "orphan"

// chooseDeletes is the only place that dooms an object.
func (s *site) chooseDeletes() {
	for _, o := range s.existing {
		switch {
		case o.replacedBy != nil:
			s.chooseReplaced(o)
		case s.options.Mode == Delete:
			s.chooseNamed(o)
		case s.options.Prune && o.isOrphan():
			s.chooseOrphan(o)
		}
	}
	if s.options.Mode != Release {
		s.chooseChildren()
	}
}

func (o *object) isProtected() bool {
	if doc := o.document(); doc != nil && doc.Protect != nil {
		return *doc.Protect
	}
	return o.standing == marker.Owned && o.marker.Protect
}

func (s *site) chooseReplaced(o *object) {
	switch {
	case o.offLimits() != "":
		s.refuse(o, "", "--replace is refused, since the object %s", o.offLimits())
	case o.document().ID != "":
		s.refuse(o, "metadata.id", "--replace is refused, since metadata.id pins this object: remove metadata.id first")
	case o.standing == marker.Foreign:
		s.refuse(o, "", "--replace is refused, since the object belongs to inventory %s", o.marker.Inventory)
	case o.standing != marker.Owned || o.live.Builtin:
		s.refuse(o, "", "--replace is refused, since the object is unowned: apply with --adopt first")
	case o.isProtected():
		s.refuse(o, "metadata.protect", "--replace is refused, since the object is protected: set metadata.protect to false first")
	default:
		o.doom = "replaced"
	}
}

func (s *site) chooseOrphan(o *object) {
	switch {
	case o.isProtected(), o.live.Builtin, o.live.PrunedBy != "":
	case o.isInterrupted():
		s.warn(o, "", "its create was interrupted, so it is not pruned. To remove it, run invctl delete %s", o.byID())
	default:
		o.doom = orphanReason
	}
}

// chosen reports whether delete or release takes an object, and whether an argument named it.
func (s *site) chosen(o *object) (chosen, named bool) {
	if len(s.options.Only) == 0 {
		return o.declaration != nil, false
	}
	if o.declaration == nil && !o.isOrphan() {
		return false, false
	}
	patterns := s.options.Only
	if o.isOrphan() && o.live.PrunedBy != "" { // a wildcard takes no more orphans than --prune would
		patterns = slices.DeleteFunc(slices.Clone(patterns), func(p plan.Pattern) bool { return !plan.NamesOne(p) })
	}
	named = s.selects(patterns, s.schema.Name, o.ref.Kind, o.label(), o.ref.ID)
	return named, named
}

func (s *site) chooseNamed(o *object) {
	chosen, named := s.chosen(o)
	spare := s.warn
	if named {
		spare = s.refuse
	}
	switch {
	case !chosen:
	case o.live.Unreadable != "":
		s.refuse(o, "", "is not deleted, since it %s", o.offLimits())
	case o.offLimits() != "":
		spare(o, "", "%s, and is not deleted", o.offLimits())
	case o.live.Builtin:
		spare(o, "", "is built in, and is never deleted")
	case o.standing == marker.Foreign:
		spare(o, "", "belongs to inventory %s, and is not deleted", o.marker.Inventory)
	case o.standing != marker.Owned && !s.options.Unowned:
		spare(o, "", "is unowned, and is deleted only with --unowned")
	case o.isProtected():
		s.refuse(o, "metadata.protect", "is protected: declare it with metadata.protect: false first, or name the others to delete")
	case o.isOrphan():
		o.doom = orphanReason + ", named for deletion"
	default:
		o.doom = "delete was asked for"
	}
}

// chooseChildren dooms the undeclared objects that their parent's ownership or absent removes.
func (s *site) chooseChildren() {
	for _, d := range s.declarations {
		parent := d.object
		if parent.isNew() || parent.offLimits() != "" || s.options.Mode == Delete && !parent.isDoomed() {
			continue
		}
		for i := range parent.kind.Fields {
			if field := &parent.kind.Fields[i]; field.Type == spec.Children {
				s.chooseChildrenOf(d, field)
			}
		}
	}
}

func (s *site) chooseChildrenOf(d *declaration, field *spec.Field) {
	absent := s.absent(d, field)
	for _, child := range s.children(d.object, field) {
		reason := field.Name + " is exclusive"
		if slices.Contains(absent, any(child.ref)) {
			reason = "listed in absent." + field.Name
		} else if d.doc.Ownership[field.Name] != spec.Exclusive {
			continue
		}
		switch {
		case child.declaration != nil && slices.Contains(absent, any(child.ref)):
			s.refuse(d.object, "absent."+field.Name, "%s is absent here, but declared at %s", child, child.position(""))
		case child.document() != nil, child.isOrphan(), child.live.Builtin, child.live.External, child.offLimits() != "":
		case child.standing == marker.Foreign:
			s.refuse(d.object, "ownership."+field.Name, "%s, but %s belongs to inventory %s", reason, child.withID(), child.marker.Inventory)
		case d.object.standing == marker.Foreign:
			s.refuse(d.object, "ownership."+field.Name, "%s would go, but this object belongs to inventory %s", child.withID(), d.object.marker.Inventory)
		default:
			child.doom, child.removedBy = reason+" on "+d.object.String(), d.object
		}
	}
}

func (s *site) children(parent *object, field *spec.Field) []*object {
	var children []*object
	for _, kind := range field.To {
		children = append(children, s.pointingAt(s.schema.Kind(kind), field.Mirror, parent.ref)...)
	}
	return children
}

func (s *site) planDeletes() {
	doomed := false
	for _, o := range s.existing {
		if !o.isDoomed() {
			continue
		}
		doomed = true
		st := s.newStep(plan.Delete, o)
		st.Reason, st.Losses, st.work.Pruned = o.doom, o.live.Losses, o.doom == orphanReason
		if o.kind.HoldsData || len(o.live.Losses) > 0 {
			st.Effect = spec.DataLoss
		}
		for _, part := range diff.ManagedParts(o.kind, o.live.Values, s.label) {
			st.Changes = append(st.Changes, plan.Change{Field: part.Path, Before: "attached", After: "detached", Reason: "managed by " + part.Manager + ", and kept"})
		}
		s.checkUsersRead(o)
		st.waitFor(o.ready, needed)
		o.deletion = st
		if o.live.Undeletable != "" {
			s.refuse(o, "", "cannot be deleted: %s", o.live.Undeletable)
		}
	}
	if doomed {
		s.clearTheWay()
	}
}
