// Package change is the second stage of planning. It compares bound documents with their objects, and lists the steps
// that close the gap: first the objects to delete, then creates and updates, then links, then the deletes themselves.
//
// A step records what it cannot do without, as a link waits for its two ends to exist. Package order adds the rest.
package change

import (
	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/relation"
)

// ConvergeOptions are the flags of plan and apply.
type ConvergeOptions struct {
	Prune, Adopt, KeepReplaced bool
	// Created names, by ID, the objects that an undo deletes.
	Created []plan.Pattern
}

// Converge makes the platform agree with the documents.
func Converge(b *bind.Bindings, options ConvergeOptions) (*Set, *diag.Report) {
	deletions, report := Unwanted(b, options.Prune, options.Created...)
	if options.KeepReplaced {
		deletions.keepReplaced()
	}
	s := newSet(b, deletions)
	planObjects(s, report, options.Adopt)
	links := newLinkPlanner(s, report)
	links.planDeclared(options.Prune)
	links.planForDeletes()
	links.checkRivals()
	planDeletes(s, report, links)
	noteFollowers(s)
	planKept(s, report)
	planGuests(s, report)
	review(s, report)
	warnOfUnread(b, report)
	return s, report
}

// Delete deletes the selected objects.
func Delete(b *bind.Bindings, selection Selection) (*Set, *diag.Report) {
	deletions, report := Selected(b, selection)
	s := newSet(b, deletions)
	links := newLinkPlanner(s, report)
	links.planForDeletes()
	planDeletes(s, report, links)
	warnOfDeletes(s, report)
	checkWritten(s, report)
	warnOfUnread(b, report)
	return s, report
}

// Release removes the inventory's marker from the selected objects.
func Release(b *bind.Bindings, selection Selection) (*Set, *diag.Report) {
	s, report := newSet(b, nil), &diag.Report{}
	for _, o := range s.Existing {
		switch {
		case !selection.Takes(b, o.Object):
		case o.OffLimits() != "":
			report.Warn(o, "", "it %s, and is not released", o.OffLimits())
		case o.OwnerInDoubt:
			report.Warn(o, "", "it is not released, since it %s", ownerDoubt(o.Object))
		case o.Status == marker.Owned:
			o.Release = s.add(o, &plan.MarkTask{})
			o.Release.Reason = "its marker is removed; the object stays"
			warnOfWhatTheMarkerHeld(o, report)
		case o.Status == marker.Foreign:
			report.Warn(o, "", "it belongs to inventory %s, and is not released", o.Marker.Inventory)
		}
	}
	checkWritten(s, report)
	warnOfUnread(b, report)
	return s, report
}

// Check finds the faults that need no platform: statements about links that contradict each other,
// and keys too long for a marker.
func Check(b *bind.Bindings) *diag.Report {
	report := &diag.Report{}
	for _, o := range b.Declared {
		if b.CanMark(o.Kind) {
			newMarker(b.Inventory, o.Doc, report)
		}
	}
	collectStatements(b, relation.NewTable(b.Schema)).check(b, report)
	return report
}
