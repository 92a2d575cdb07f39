// Package planner computes a plan from documents and a live inventory. It has no context, clock or I/O.
//
// It runs three stages, each a package: bind finds the documents' objects, change lists the steps, and order sorts them.
// A stage reports all of its errors together, and the next one runs only on a sound result.
package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/order"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// New plans. Its error lists every fault that a stage found.
func New(files *spec.Files, sites []*live.Site, options Options) (*plan.Plan, error) {
	if err := CheckOptions(files, options); err != nil {
		return nil, err
	}
	job := jobFor(options)

	bindings, report := job.bind(files, sites)
	checkArguments(bindings, options, report)
	after, addresses := resolveAfter(files, bindings, true, report)
	if err := report.Err(); err != nil {
		return nil, err
	}

	sets := make([]*change.Set, len(bindings))
	for i, b := range bindings {
		var found *diag.Report
		sets[i], found = job.change(b)
		report.Add(found)
	}
	checkSites(sets, report)
	needs := planAddresses(addresses, sets, report)
	if err := report.Err(); err != nil {
		return nil, err
	}

	warnOfBlankFiles(files, sets, report)
	focus, atATime := newFocus(bindings, options), max(options.MaxUnavailable, 1)
	operations, found := order.Sort(sets, order.Options{After: after, Needs: needs, Wanted: focus.steps(), MaxUnavailable: atATime})
	if err := found.Err(); err != nil {
		return nil, err
	}

	p := newPlan(files.Inventory, sets, operations, report.Warnings)
	if p.Restarts = countRestarts(operations); p.Restarts > 0 {
		p.MaxUnavailable = atATime
	}
	focus.narrow(p)
	plan.SetSitesRead(p, sites)
	plan.HideSecrets(p, files.Documents)
	slices.SortStableFunc(p.Warnings, func(a, b plan.Warning) int {
		return cmp.Or(strings.Compare(a.Site, b.Site), strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
	})
	return p, nil
}

func countRestarts(operations []plan.Operation) (vms int) {
	counted := map[*plan.Outage]bool{nil: true}
	for i := range operations {
		if outage := plan.WorkOf(&operations[i]).Outage; !counted[outage] {
			counted[outage], vms = true, vms+outage.VMs
		}
	}
	return vms
}

// warnOfBlankFiles points to the likely cause of a prune that nobody meant.
func warnOfBlankFiles(files *spec.Files, sets []*change.Set, report *diag.Report) {
	for _, set := range sets {
		if len(files.BlankFiles) > 0 && slices.ContainsFunc(set.Existing, func(o *change.Object) bool { return o.IsPruned() }) {
			report.WarnOfSite(set.Bindings.Site.Name, "there is nothing in %s, so whatever it declared is pruned", values.Enumerate(files.BlankFiles))
			return
		}
	}
}

func newPlan(inventory string, sets []*change.Set, operations []plan.Operation, warnings []plan.Warning) *plan.Plan {
	p := &plan.Plan{FormatVersion: plan.FormatVersion, Inventory: inventory, Operations: operations, // its JSON has no null lists
		Sites: []plan.Site{}, Warnings: append([]plan.Warning{}, warnings...), Orphans: []plan.Object{}, Copies: []plan.Object{}}
	deleted := sharedDeletes(sets...)
	for _, set := range sets {
		site := set.Bindings.Site
		orphans, copies := set.LeftAlone()
		orphans = slices.DeleteFunc(orphans, func(o plan.Object) bool { // another site deletes it
			return deleted[[2]string{o.Kind, site.Object(spec.Ref{Kind: o.Kind, ID: o.LiveID}).SharedID}] != nil
		})
		p.Orphans, p.Copies = append(p.Orphans, orphans...), append(p.Copies, copies...)
		p.Sites = append(p.Sites, plan.Site{Name: site.Name, Backend: site.Schema.Name, Endpoint: site.Endpoint.Address, EndpointID: site.Endpoint.ID})
	}
	return p
}

// Validate finds the faults between documents that need no platform: parents or "after" in a circle, statements about links
// that contradict each other, and keys too long for a marker.
func Validate(files *spec.Files, schemas []*spec.Schema) error {
	report := &diag.Report{}
	var sites []*bind.Bindings
	for _, site := range files.Sites {
		i := slices.IndexFunc(schemas, func(schema *spec.Schema) bool { return schema.Name == site.Backend })
		if i < 0 {
			report.Fail(site.Position, "site %s: unknown backend %q", site.Name, site.Backend)
			continue
		}
		b, found := bind.Offline(files, site.Name, schemas[i])
		report.Add(found)
		report.Add(change.Check(b))
		sites = append(sites, b)
	}
	resolveAfter(files, sites, false, report)
	return report.Err()
}
