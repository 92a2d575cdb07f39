// Package diag collects the errors and warnings of a stage of planning, so that a person sees all of them at once.
package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// Subject is the object that a message is about.
type Subject interface {
	// Identity returns its site, its kind and its name in a plan.
	Identity() (site, kind, name string)
	// Position returns where its document states a field, or nothing if it has no document.
	Position(field string) spec.Position
}

// Report is what a stage has to say. A stage's output is sound only if its report has no error.
type Report struct {
	Errors   []*spec.Error
	Warnings []plan.Warning
}

// Fail adds an error at a place in a file.
func (r *Report) Fail(at spec.Position, format string, args ...any) {
	r.Errors = append(r.Errors, &spec.Error{Position: at, Message: fmt.Sprintf(format, args...)})
}

// Refuse adds an error about one object, at a field of its document if it has one.
func (r *Report) Refuse(subject Subject, field, format string, args ...any) {
	_, kind, name := subject.Identity()
	message := fmt.Sprintf(format, args...)
	if made, ok := subject.(interface{ Via() string }); ok {
		message += Via(made.Via())
	}
	r.Fail(subject.Position(field), "%s/%s: %s", kind, name, message)
}

// Warn adds a warning about one object.
func (r *Report) Warn(subject Subject, field, format string, args ...any) {
	site, kind, name := subject.Identity()
	r.Warnings = append(r.Warnings, plan.Warning{Site: site, Kind: kind, Name: name,
		Message: fmt.Sprintf(format, args...), Source: Source(subject.Position(field))})
}

// WarnOfSite adds a warning about no object in particular.
func (r *Report) WarnOfSite(site, format string, args ...any) {
	r.Warnings = append(r.Warnings, plan.Warning{Site: site, Message: fmt.Sprintf(format, args...)})
}

// Add takes in another report.
func (r *Report) Add(other *Report) {
	r.Errors, r.Warnings = append(r.Errors, other.Errors...), append(r.Warnings, other.Warnings...)
}

// Err returns each error once, a line each and in the order of the files, or nil.
func (r *Report) Err() error {
	sorted := slices.SortedStableFunc(slices.Values(r.Errors), func(a, b *spec.Error) int {
		return cmp.Or(strings.Compare(a.Position.File, b.Position.File), a.Position.Line-b.Position.Line, a.Position.Column-b.Position.Column)
	})
	all := &multierror.Error{ErrorFormat: plan.OnePerLine}
	seen := map[spec.Error]bool{}
	for _, err := range sorted {
		if !seen[*err] {
			seen[*err] = true
			all = multierror.Append(all, err)
		}
	}
	return all.ErrorOrNil()
}

// Source writes a position as a plan does: file and line.
func Source(at spec.Position) string {
	if at.Line == 0 {
		return at.File
	}
	return fmt.Sprintf("%s:%d", at.File, at.Line)
}

// Via ends a message about a document of a component with the Uses that led to it.
func Via(uses string) string {
	if uses == "" {
		return ""
	}
	return " (" + uses + ")"
}
