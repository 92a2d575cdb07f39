package bind

import (
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Lenient is Bind for one site, with no errors: a reference that leads nowhere equals nothing.
func Lenient(files *spec.Files, site *live.Site) *Draft {
	m := newMatcher(files, site)
	m.matchAll(nil)
	m.resolver.resolveIntents()
	return &Draft{m.b, m}
}

// IsSound reports whether Bind would have had no fault so far.
func (d *Draft) IsSound() bool { return len(d.matcher.faults) == 0 }

// Lookup resolves the references in a value as one of an object's document.
func (d *Draft) Lookup(o *Object, field *spec.Field, value any) any {
	return values.MapRefs(field, value, func(inner *spec.Field, ref spec.Ref) any {
		if resolved, err := d.matcher.resolver.resolve(o.declaration, inner, ref); err == nil {
			return resolved
		}
		return nowhere
	})
}

// Spell is the reverse of Lookup. It writes each reference in the plainest way that leads to the same object.
func (d *Draft) Spell(o *Object, field *spec.Field, value any) any {
	return values.MapRefs(field, value, func(inner *spec.Field, ref spec.Ref) any {
		target, kinds := d.At(ref), []string{""}
		if len(inner.To) > 1 {
			kinds = append(kinds, ref.Kind)
		}
		names := []string{target.LiveName(), d.Site.Path(ref)}
		if target.Doc != nil {
			names = []string{target.Doc.Name}
		}
		for _, name := range names {
			for _, kind := range kinds {
				if written := (spec.Ref{Kind: kind, Name: name}); name != "" && d.Lookup(o, inner, written) == ref {
					return written
				}
			}
		}
		return spec.Ref{Kind: kinds[len(kinds)-1], ID: ref.ID}
	})
}
