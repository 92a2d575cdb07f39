package planner

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/spec"
)

// checkSites refuses the deletes that come from a slip in the list of sites.
func checkSites(sets []*change.Set, report *diag.Report) {
	for i, a := range sets {
		for _, b := range sets[:i] {
			if a.Bindings.Schema == b.Bindings.Schema {
				checkSameServer(a, b, report)
				checkSameServer(b, a, report)
				checkExchanged(a, b, report)
			}
		}
	}
}

// checkSameServer catches one server under two addresses, where a site would prune what the other declares.
func checkSameServer(deleting, declaring *change.Set, report *diag.Report) {
	here, there := deleting.Bindings.Site, declaring.Bindings.Site
	if !here.Endpoint.ByAddress {
		return
	}
	i := slices.IndexFunc(deleting.Existing, func(o *change.Object) bool {
		return o.IsDeleted() && o.Status == marker.Owned && declaring.At(o.Ref).Intent != nil && !declaring.At(o.Ref).IsDeleted()
	})
	differs := func(o *change.Object) bool {
		other := there.Object(o.Ref)
		return other != nil && (other.Marker != o.Live.Marker || other.Values.Text(spec.NameField) != o.LiveName())
	}
	if i >= 0 && !slices.ContainsFunc(deleting.Existing, differs) {
		report.Refuse(declaring.At(deleting.Existing[i].Ref), "", "site %s would delete this object as its own: sites %s and %s look like one server, "+
			"with the same IDs, names and markers. Make them one site or, if they are two, delete it with files that name only site %s",
			here.Name, here.Name, there.Name, here.Name)
	}
}

// checkExchanged stops a prune where each of two sites would create what the other deletes.
func checkExchanged(a, b *change.Set, report *diag.Report) {
	if toA, toB := remade(b, a), remade(a, b); toA != nil && toB != nil {
		report.Refuse(toA, "", "would be created on site %s and pruned on site %s, and %s the other way round, as if their URLs were exchanged. "+
			"Check the sites or, if you mean to move these objects, apply without --prune first", toA.Site, toB.Site, toB)
	}
}

// remade returns an object that one site creates while the other prunes one of the same key, or nil.
func remade(pruning, creating *change.Set) *bind.Object {
	for _, o := range pruning.Existing {
		if successor := creating.Bindings.WithKey(o.Ref.Kind, o.Marker.Key); o.IsPruned() && successor != nil && successor.IsNew() {
			return successor
		}
	}
	return nil
}
