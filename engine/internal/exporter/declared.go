package exporter

import (
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

func (q Query) declaredOnly() bool { return q.Declared || q.Selector != "" }

// matchDocuments gives each object its document, as a plan would. A document that could be several objects is an error
// only if the documents choose what is listed.
func (v *view) matchDocuments(query Query) error {
	if len(query.Documents) == 0 {
		return nil
	}
	files := &spec.Files{Inventory: query.Inventory, Documents: query.Documents}
	bindings, report := bind.Find(files, []*live.Site{v.site}, bind.FindOptions{})
	for _, o := range bindings[0].Declared {
		if !o.IsNew() {
			v.byRef[o.Ref].doc = o.Doc
		}
	}
	if query.declaredOnly() {
		return report.Err()
	}
	return nil
}

func (e *entry) hasGuest() bool {
	return e.kind.Guest != nil && !e.Values.Bool(e.kind.Guest.Template)
}

// GuestsWanted returns, by kind, the IDs of the objects whose status a query lists.
func GuestsWanted(site *live.Site, query Query) map[string][]string {
	if !query.Status {
		return nil
	}
	v := newView(site, query.Inventory)
	selector, _ := plan.ParseSelector(query.Selector) // List reports both errors
	_ = v.matchDocuments(query)
	v.choose(query, selector, v.findRoots(query.Under))
	ids := map[string][]string{}
	for _, e := range v.entries {
		if e.chosen && e.hasGuest() {
			ids[e.Kind] = append(ids[e.Kind], e.ID)
		}
	}
	return ids
}

// Status is what is known of an object's guest.
type Status struct {
	Addresses []string            `json:"addresses"` // a floating one first, and no link-local one
	Hostname  string              `json:"hostname"`
	MACs      []string            `json:"macs"`
	UUID      string              `json:"uuid"`
	Guest     backends.GuestState `json:"guest"`
}

func (v *view) status(e *entry) *Status {
	found, read := v.site.Guests[e.ref()]
	if !read {
		return nil
	}
	return &Status{Addresses: append([]string{}, found.Addresses...), Hostname: found.Hostname, MACs: append([]string{}, found.MACs...), UUID: found.UUID, Guest: found.State}
}

// Missing returns the documents that a query for declared objects would list, and that have no object.
func Missing(sites []*live.Site, query Query) (missing []*spec.Document) {
	if !query.declaredOnly() {
		return nil
	}
	views, _ := newViews(sites, query)
	selector, _ := plan.ParseSelector(query.Selector)
	found := map[*spec.Document]bool{}
	for _, v := range views {
		for _, e := range v.entries {
			found[e.doc] = true
		}
	}
	for _, doc := range query.Documents {
		named := len(query.Patterns) == 0 || slices.ContainsFunc(query.Patterns, func(p plan.Pattern) bool {
			return p.MatchesObject(doc.Site, doc.Backend, doc.Kind.Name, doc.Name, doc.ID)
		})
		read := slices.ContainsFunc(sites, func(site *live.Site) bool { return site.Name == doc.Site })
		if read && named && !found[doc] && selector.Matches(doc.Labels) && (!query.Guests || doc.Kind.Guest != nil) {
			missing = append(missing, doc)
		}
	}
	return missing
}
