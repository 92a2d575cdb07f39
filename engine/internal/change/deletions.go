package change

import (
	"fmt"
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// This file is the only place that decides to delete an object. There are five ways: --prune, --replace,
// invctl delete, invctl undo, and a parent whose children are exclusive or absent. Each has its guard in guards.go.

const orphanReason = "orphan"

// Deletion says why an object is deleted. Its zero value says that it stays.
type Deletion struct {
	DeleteReason string
	// DeletedBy is the parent whose ownership or absent deletes it, if that is the reason.
	DeletedBy *bind.Object
}

// IsDeleted reports whether the object is deleted.
func (d Deletion) IsDeleted() bool { return d.DeleteReason != "" }

// IsPruned reports whether --prune deletes it.
func (d Deletion) IsPruned() bool { return d.DeleteReason == orphanReason }

// Deletions are the objects that a run deletes.
type Deletions map[*bind.Object]Deletion

// Unwanted returns what an apply deletes: replaced objects, undeclared children and, if it prunes, orphans.
// created names, by ID, what the run that is being undone has created.
func Unwanted(b *bind.Bindings, prune bool, created ...plan.Pattern) (Deletions, *diag.Report) {
	deletions, report := Deletions{}, &diag.Report{}
	for o := range b.NamedByID(created) {
		if deleteGuard(o, true).allows(o, report) {
			deletions[o] = Deletion{DeleteReason: "the run created it"}
		}
	}
	for _, o := range b.Existing {
		switch {
		case o.Successor != nil && replaceGuard(o).allows(o, report):
			deletions[o] = Deletion{DeleteReason: "replaced"}
		case prune && o.IsOrphan() && pruneGuard(o).allows(o, report):
			deletions[o] = Deletion{DeleteReason: orphanReason}
			warnIfSuccessorIsUntried(b, o, report)
		}
	}
	for _, parent := range b.Declared {
		deletions.addChildren(b, parent, report)
	}
	return deletions, report
}

// Selection is what delete or release was asked to take.
type Selection struct {
	// Only narrows it from all that is declared, and may name orphans.
	Only []plan.Pattern
	// Unowned lets a delete take objects that have no marker.
	Unowned bool
}

// Takes reports whether the selection takes a live object.
func (s Selection) Takes(b *bind.Bindings, o *bind.Object) bool {
	if len(s.Only) == 0 {
		return o.Doc != nil
	}
	return slices.ContainsFunc(s.Only, func(pattern plan.Pattern) bool { return Names(pattern, b, o) })
}

// Names reports whether an argument of delete or release names a live object. A wildcard takes no more orphans than --prune would.
func Names(pattern plan.Pattern, b *bind.Bindings, o *bind.Object) bool {
	inReach := o.Doc != nil || o.IsOrphan() && (o.Live.PrunedBy == "" || plan.NamesOne(pattern))
	return inReach && pattern.MatchesObject(o.Site, b.Schema.Name, o.Ref.Kind, o.Label(), o.Ref.ID)
}

// Selected returns what invctl delete deletes: the selection, and the undeclared children of those.
func Selected(b *bind.Bindings, selection Selection) (Deletions, *diag.Report) {
	deletions, report := Deletions{}, &diag.Report{}
	for _, o := range b.Existing {
		if !selection.Takes(b, o) {
			continue
		}
		objection := deleteGuard(o, selection.Unowned)
		if len(selection.Only) > 0 && objection.severity == warning {
			objection.severity = refusal // it was asked for by name
		}
		switch {
		case !objection.allows(o, report):
		case o.IsOrphan() && o.LiveName() != "" && o.LiveName() != o.Label():
			deletions[o] = Deletion{DeleteReason: fmt.Sprintf("%s called %q, named for deletion", orphanReason, o.LiveName())}
		case o.IsOrphan():
			deletions[o] = Deletion{DeleteReason: orphanReason + ", named for deletion"}
		default:
			deletions[o] = Deletion{DeleteReason: "delete was asked for"}
		}
	}
	for _, parent := range b.Declared {
		if deletions[parent].IsDeleted() {
			deletions.addChildren(b, parent, report)
		}
	}
	return deletions, report
}

// addChildren adds the undeclared objects that a parent's ownership or absent removes.
func (d Deletions) addChildren(b *bind.Bindings, parent *bind.Object, report *diag.Report) {
	if parent.IsNew() || parent.OffLimits() != "" {
		return
	}
	for i := range parent.Kind.Fields {
		field := &parent.Kind.Fields[i]
		if field.Type != spec.Children {
			continue
		}
		for _, child := range children(b, parent, field) {
			reason, absent := field.Name+" is exclusive", slices.Contains(parent.Intent.Absent[field.Name], any(child.Ref))
			if absent {
				reason = "listed in absent." + field.Name
			} else if parent.Doc.Ownership[field.Name] != spec.Exclusive {
				continue
			}
			switch {
			case child.Intent != nil && absent:
				report.Refuse(parent, "absent."+field.Name, "%s is absent here, but declared at %s", child, child.Position(""))
			case !isStrayChild(child):
			case child.Status == marker.Foreign:
				report.Refuse(parent, "ownership."+field.Name, "%s, but %s belongs to inventory %s", reason, child.WithID(), child.Marker.Inventory)
			case parent.Status == marker.Foreign:
				report.Refuse(parent, "ownership."+field.Name, "%s would go, but this object belongs to inventory %s", child.WithID(), parent.Marker.Inventory)
			default:
				d[child] = Deletion{DeleteReason: reason + " on " + parent.String(), DeletedBy: parent}
			}
		}
	}
}

func children(b *bind.Bindings, parent *bind.Object, field *spec.Field) (found []*bind.Object) {
	for _, kind := range field.To {
		found = append(found, b.Like(b.Schema.Kind(kind), spec.Values{field.Mirror: parent.Ref}, []string{field.Mirror})...)
	}
	return found
}
