package main

import (
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/cmd/invctl/internal/tfstate"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// readState reads --from-tfstate, without which the state is empty.
func readState(c *cli.Context) (tfstate.State, error) {
	if !c.IsSet(flagFromTFState) {
		return nil, nil
	}
	state, err := tfstate.Read(c.String(flagFromTFState), allSchemas())
	if err != nil {
		return nil, err
	}
	if len(state.Backends()) == 0 {
		reportState(state, &spec.Files{}, &lookup{})
		return nil, errors.New("the state has no resource that invctl can export")
	}
	for _, backend := range state.Backends() {
		if state.MaySpanEndpoints(backend) {
			warn("the state has several providers for %s: if their endpoints differ, an ID from one may name an unrelated object on another", backend)
		}
	}
	return state, nil
}

// confirmState narrows the query to the objects that are the ones which the state describes.
func confirmState(state tfstate.State, snapshot *engine.Snapshot, l *lookup) error {
	if len(state) == 0 {
		return nil
	}
	items, err := engine.List(snapshot, l.query)
	if err == nil {
		err = state.Match(items)
	}
	l.query.IDs = state.IDs()
	return err
}

// reportState names the resources that the export lacks, which must not be taken for moved, and what the others lose.
// It also carries over into their documents what only the state says.
func reportState(state tfstate.State, files *spec.Files, l *lookup) {
	type key struct{ site, kind, name string }
	exported := map[key]*spec.Document{}
	for _, doc := range files.Documents {
		exported[key{doc.Site, doc.Kind.Name, doc.Name}] = doc
	}
	for _, r := range state {
		var reason string
		switch {
		case r.Problem != "":
			reason = r.Problem
		case !slices.ContainsFunc(l.sites, func(site spec.Site) bool { return site.Backend == r.Backend }):
			reason = "no site of " + r.Backend + " was read"
		case r.Live == nil && (len(l.query.Patterns) > 0 || l.query.Under != ""):
			reason = "it was not found on the platform, or is not among the objects asked for"
		case r.Live == nil:
			reason = "it was not found on the platform"
		case r.Live.ManagedBy != "":
			reason = "it is managed by " + r.Live.ManagedBy
		case exported[key{r.Live.Site, r.Live.Kind, r.Live.Name}] == nil:
			reason = "it is on the platform, but invctl cannot manage it with this account"
		default:
			for _, warning := range append(r.CarryOver(exported[key{r.Live.Site, r.Live.Kind, r.Live.Name}]), r.Warnings...) {
				warn("%s: %s", r.Address, warning)
			}
			continue
		}
		warn("%s is not exported: %s", r.Address, reason)
	}
}
