package undo

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// Only the planner knows all that a platform refuses. What it refuses of a way back is given up and listed, and the way is
// traced again. An error says what it is about by its position, so each statement has one: a column with no file or line, which is never shown.

// statement is a field of one document or, without a field, all of it.
type statement struct {
	site   string
	object spec.Ref
	field  string
}

// Refusals has the planner's reason for each statement that is given up.
type Refusals map[statement]string

// Add takes in the planner's errors about a way, and reports whether there is anything new to give up.
func (r Refusals) Add(way *Way, err error) bool {
	known := len(r)
	if all, ok := errors.AsType[*multierror.Error](err); ok {
		for _, err := range all.Errors {
			if refusal, ok := errors.AsType[*spec.Error](err); ok && refusal.Position.Column > 0 {
				s := way.statements[refusal.Position.Column-1]
				r[s.statement] = strings.TrimPrefix(strings.TrimPrefix(refusal.Message, s.prefix), s.field+": ")
			}
		}
	}
	return len(r) > known
}

// AddTaken gives up each deleted object whose document has found another object, which lacks its marker or which a plan would change.
// It reports whether there is any. What an earlier undo has made again needs no change, or only its completion.
func (r Refusals) AddTaken(way *Way, p *plan.Plan) bool {
	known, remade, created := len(r), map[statement]bool{}, map[statement]bool{}
	for _, s := range way.statements {
		remade[s.statement] = s.object.ID == ""
	}
	for i := range p.Operations {
		op := &p.Operations[i]
		s := statement{site: op.Site, object: spec.Ref{Kind: op.Kind, Name: op.Name}}
		if task, updates := plan.WorkOf(op).Task.(*plan.UpdateTask); updates && !task.Completes && op.LiveID != "" && remade[s] {
			r[s] = "id " + op.LiveID + " has taken its place, and differs from it"
		}
		created[s] = created[s] || op.Action == plan.Create
	}
	for _, s := range way.toCreate {
		if !created[s] && r[s] == "" {
			r[s] = "another object has its name"
		}
	}
	return len(r) > known
}

// placed is a statement of a way, with the words that start an error about it.
type placed struct {
	statement
	prefix string
}

// place gives positions to the documents. One that brings back a replaced object gets none, and so is never given up:
// its successor must not be deleted for an object that only half returns.
func (t *tracer) place() {
	for _, ref := range slices.SortedFunc(maps.Keys(t.docs), live.CompareRefs) {
		if _, replaced := t.successors[ref]; replaced {
			continue
		}
		doc := t.docs[ref]
		next := func(field string) int {
			t.statements = append(t.statements, placed{statement{t.site.Name, ref, field}, ref.Kind + "/" + doc.Name + ": "})
			return len(t.statements)
		}
		doc.Position.Column = next("")
		for _, field := range doc.Kind.Fields {
			if !doc.Spec.Has(field.Name) && len(doc.Absent[field.Name]) == 0 || doc.ID == "" && !field.IsLink() { // an object is made again whole, or not at all
				continue
			}
			column := int32(next(field.Name))
			doc.Positions = append(doc.Positions, spec.FieldPosition{Field: field.Name, Column: column}, spec.FieldPosition{Field: "absent." + field.Name, Column: column})
		}
	}
}

// refusal says why a field of an object is given up, or "" if it is not.
func (t *tracer) refusal(object spec.Ref, field string) string {
	if why := t.refusals[statement{t.site.Name, object, field}]; why != "" {
		return why
	}
	return t.refusals[statement{t.site.Name, object, ""}]
}
