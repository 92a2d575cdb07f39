package bind

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// notFoundError is a reference to nothing, as opposed to one that is ambiguous.
// Its message is made on demand: that takes a search, and most of these are expected and never shown.
type notFoundError struct{ message func() string }

func (e *notFoundError) Error() string { return e.message() }

func isNotFound(err error) bool {
	_, ok := errors.AsType[*notFoundError](err)
	return ok
}

// fieldError puts a field's name before an error, without asking for its message yet.
type fieldError struct {
	field string
	err   error
}

func (e fieldError) Error() string { return e.field + ": " + e.err.Error() }

// theOne returns the only object found, or says what is wrong with the reference.
func (r *resolver) theOne(found []*Object, kinds []string, written string) (spec.Ref, error) {
	switch len(found) {
	case 1:
		return found[0].Ref, nil
	case 0:
		return spec.Ref{}, &notFoundError{func() string {
			return fmt.Sprintf("there is no %s %q in the files or on the platform%s", strings.Join(kinds, " or "), written, r.hint(kinds, written))
		}}
	}
	advice := "id:VALUE"
	if len(kinds) > 1 {
		advice = "Kind/name or Kind/id:VALUE"
	} else if found[0].Kind.Parent != "" {
		advice = "a path such as " + r.finalPath(found[0]) + ", or id:VALUE"
	}
	return spec.Ref{}, fmt.Errorf("%q could be %s: write %s", written, r.b.Describe(found...), advice)
}

// hint says what a name that resolves to nothing may have meant.
func (r *resolver) hint(kinds []string, written string) string {
	const mostHints = 20 // the search is linear, and nobody reads more
	if r.hints++; r.hints > mostHints {
		return ""
	}
	for _, kind := range kinds {
		elsewhere := r.b.Named(kind, written)
		for _, o := range elsewhere {
			if o.Doc != nil && o.Doc.Spec.Text(spec.NameField) != written {
				return fmt.Sprintf(" once %s has been renamed: refer to it by its key, %s", o, o.Label())
			}
		}
		if len(elsewhere) > 0 {
			return " that fits here; there is " + r.b.Describe(elsewhere...)
		}
	}
	var known []string
	for _, d := range r.matcher.declarations {
		if slices.Contains(kinds, d.doc.Kind.Name) {
			known = append(known, d.doc.Name)
		}
	}
	for _, o := range r.b.Existing {
		if slices.Contains(kinds, o.Ref.Kind) && o.LiveName() != "" {
			known = append(known, o.LiveName())
		}
	}
	slices.Sort(known)
	if near := spec.Suggest(written, known); near != "" {
		return fmt.Sprintf(": did you mean %q?", near)
	}
	if len(known) == 0 {
		return ""
	}
	return "; there are " + values.Enumerate(slices.Compact(known))
}

// demands says what a field's Where and Within ask of the object referred to.
func demands(field *spec.Field) string {
	var demands []string
	for name, value := range field.Where {
		demands = append(demands, fmt.Sprintf("%s %v", name, value))
	}
	slices.Sort(demands)
	for _, name := range field.Within {
		demands = append(demands, "the same "+name)
	}
	return strings.Join(demands, " and ")
}
