package planner

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/spec"
)

// Sources lists the new objects whose documents pass a test. Their intents have the create-only fields.
func Sources(files *spec.Files, inventory *live.Site, options Options, hasSource func(kind string, declared spec.Values) bool) []*bind.Object {
	wanted := func(doc *spec.Document) bool { return doc.Site == inventory.Name && hasSource(doc.Kind.Name, doc.Spec) }
	if !jobFor(options).compares || !slices.ContainsFunc(files.Documents, wanted) {
		return nil
	}
	return slices.DeleteFunc(bind.Preview(files, inventory, options.Replace, options.created).Declared, func(o *bind.Object) bool { return !o.IsNew() || !wanted(o.Doc) })
}
