package planner

import (
	"iter"
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// checkSites catches the creates and deletes that come from a slip in the list of sites.
func checkSites(sets []*change.Set, report *diag.Report) {
	for i, a := range sets {
		for _, b := range sets[:i] {
			if a.Bindings.Schema == b.Bindings.Schema {
				checkSameServer(a, b, report)
				checkSameServer(b, a, report)
				checkSharedUnused(a, b, report)
				checkSharedUnused(b, a, report)
				checkExchanged(a, b, report)
				warnOfRemade(a, b, report)
				warnOfRemade(b, a, report)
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

// sharedDeletes returns, by kind and SharedID, the objects that several sites see and that these delete.
func sharedDeletes(sets ...*change.Set) map[[2]string]*change.Object {
	deleted := map[[2]string]*change.Object{}
	for _, set := range sets {
		for _, o := range set.Existing {
			if o.IsDeleted() && o.Live.SharedID != "" {
				deleted[[2]string{o.Ref.Kind, o.Live.SharedID}] = o
			}
		}
	}
	return deleted
}

// checkSharedUnused refuses to delete a shared object, such as a federation's user, that something on another site still uses.
func checkSharedUnused(deleting, other *change.Set, report *diag.Report) {
	deleted := sharedDeletes(deleting)
	for _, there := range other.Existing {
		here := deleted[[2]string{there.Ref.Kind, there.Live.SharedID}]
		if here == nil || there.IsDeleted() {
			continue
		}
		users := slices.Clone(there.Live.Contents)
		for field := range relation.Fields(there.Kind) {
			if field.Has(spec.Members) {
				users = append(users, relation.Linked(there.Live.Values, field.Name)...)
			}
		}
		var staying []string
		for _, ref := range users {
			// A user that is shared too is the deleting site's to account for.
			if user := other.At(spec.Ref{Kind: ref.Kind, ID: ref.ID}); !user.IsDeleted() && user.Live.SharedID == "" {
				staying = append(staying, user.WithID())
			}
		}
		if len(staying) > 0 {
			report.Refuse(here, "", "it cannot be deleted (%s) while it holds or is used by %s on site %s. Move or delete that first, or keep this object",
				here.DeleteReason, values.Enumerate(staying), there.Site)
		}
	}
}

// checkExchanged stops a prune where each of two sites would create what the other deletes.
func checkExchanged(a, b *change.Set, report *diag.Report) {
	firstPruned := func(from, to *change.Set) *bind.Object {
		for orphan, created := range remade(from, to) {
			if orphan.IsPruned() {
				return created
			}
		}
		return nil
	}
	if toA, toB := firstPruned(b, a), firstPruned(a, b); toA != nil && toB != nil {
		report.Refuse(toA, "", "it would be created on site %s and pruned on site %s, and %s the other way round, as if their URLs were exchanged. "+
			"Check the sites or, if you mean to move these objects, apply without --prune first", toA.Site, toB.Site, toB)
	}
}

func warnOfRemade(from, to *change.Set, report *diag.Report) {
	for orphan, created := range remade(from, to) {
		report.Warn(created, "", "it will be created anew on site %s, while its key is an orphan on site %s (id %s). Nothing is copied between sites. "+
			"If you do not mean to move it, check metadata.site, and that the sites' URLs are not exchanged", created.Site, orphan.Site, orphan.Ref.ID)
	}
}

// remade yields each orphan of one site whose key is created on another, with the new object.
func remade(from, to *change.Set) iter.Seq2[*change.Object, *bind.Object] {
	return func(yield func(*change.Object, *bind.Object) bool) {
		for _, o := range from.Existing {
			created := to.Bindings.WithKey(o.Ref.Kind, o.Marker.Key)
			if o.IsOrphan() && !o.IsAnotherUsers() && created != nil && to.Of(created).Create != nil && created.Predecessor == nil && !yield(o, created) {
				return
			}
		}
	}
}
