package undo

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/claim"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/spec"
)

// A part that is made with a create-only value which it claims, as a disk is with a file, attaches something that was
// there before the run. An undo may detach that, and never erases it.

// noteAttached records whether a part that the run adds is such a one.
func (o *Object) noteAttached(kind *spec.Kind, field *spec.Field, part any) {
	record, _ := part.(spec.Values)
	for _, rule := range claim.RulesOf(kind) {
		if rule.Top == field && rule.InParts() && rule.Leaf.Has(spec.CreateOnly) && rule.Leaf.Type == spec.Text && record.Text(rule.Leaf.Name) != "" {
			key := only(record, field.Key)
			o.Attached = append(o.Attached, Change{Field: field.Name, Path: diff.PartPath(field, key, label), Before: &Side{Value: toJSON([]any{key}), Absent: true}})
		}
	}
}

// wouldErase lists the paths of the attached parts that cannot be removed without their data.
func (t *tracer) wouldErase(o *Object, current *backends.Object) (paths []string) {
	kind, idle := t.site.Schema.Kind(current.Kind), maps.Clone(current.Values)
	if kind.Guest != nil { // what a running guest forbids must not hide the cost
		idle[kind.Guest.Power] = kind.Guest.Stopped
	}
	for _, c := range o.Attached {
		goal, _ := t.goal(kind, before, c)
		if result := diff.Compare(goal, idle, byID); (result.Costs(spec.DataLoss) || len(result.Problems) > 0) && !slices.Contains(paths, c.Path) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}
