package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// lookup is what export and get ask, and of which sites.
type lookup struct {
	query engine.Query
	sites []spec.Site
}

func lookupFlags() []cli.Flag {
	return slices.Concat([]cli.Flag{
		newChoiceFlag(flagBackend, "read only the platform `NAME`", platformNames()),
	}, fileFlags(), []cli.Flag{
		textFlag(flagUnder, "take only the folder or other container at `PATH`, and all that is in it"),
		requestTimeoutFlag(),
		verboseFlag(),
	})
}

// newLookup chooses the sites: those of -f or --backend, else the likely platforms, else the only one whose
// variables are set, else the one that has the kinds named.
func newLookup(c *cli.Context, likely []string) (*lookup, error) {
	l := &lookup{query: engine.Query{Under: c.String(flagUnder), Inventory: c.String(flagInventory)}}
	backend := c.String(flagBackend)
	var err error
	switch {
	case c.IsSet(flagFilename):
		err = l.useFiles(c, backend)
	case c.IsSet(flagVar) || c.IsSet(flagVarFile):
		err = errors.New("--var and --var-file need your files: name them with -f")
	case c.IsSet(flagExclude):
		err = errors.New("--exclude needs a directory to read: name it with -f")
	case backend != "":
		l.sites = impliedSites(backend)
	case len(likely) > 0:
		l.sites = impliedSites(likely...)
	default:
		l.sites = configuredSite(c.Args().Slice())
	}
	if err != nil {
		return nil, err
	}
	if l.query.Patterns, err = parsePatterns(c.Args().Slice(), l.sites); err != nil {
		return nil, err
	}
	if len(l.sites) == 0 {
		l.sites, err = siteOfKinds(l.query.Patterns)
	}
	return l, err
}

func (l *lookup) useFiles(c *cli.Context, backend string) error {
	files, err := loadFiles(c)
	if err != nil {
		return err
	}
	l.query.Inventory = cmp.Or(l.query.Inventory, files.Inventory)
	l.sites = slices.DeleteFunc(files.Sites, func(site spec.Site) bool { return backend != "" && site.Backend != backend })
	if len(l.sites) == 0 && backend != "" {
		l.sites = impliedSites(backend)
	}
	// The documents' own secrets are not needed. Those that are at hand are sought in live values, to hide them.
	l.query.Documents = files.Documents
	_ = (&spec.Files{Documents: files.Documents}).ReadSecrets(os.Getenv)
	return (&spec.Files{Sites: l.sites}).ReadSecrets(os.Getenv)
}

func (l *lookup) noteOmissions(omissions []engine.Omission) {
	for _, omission := range omissions {
		if len(l.sites) > 1 {
			note("Left out, on %s, %s", omission.Site, omission.What)
		} else {
			note("Left out %s", omission.What)
		}
	}
}

// impliedSites are those that each platform's environment variables describe.
func impliedSites(backends ...string) []spec.Site {
	var sites []spec.Site
	for _, name := range backends {
		sites = append(sites, spec.Site{Name: name, Backend: name})
	}
	return sites
}

// configuredSite is the site of the only platform that has variables in the environment, if it has the kinds named.
func configuredSite(args []string) []spec.Site {
	configured := slices.DeleteFunc(slices.Clone(platforms), func(p platform) bool {
		return !slices.ContainsFunc(os.Environ(), func(entry string) bool { return isVariableOf([]platform{p}, entry) })
	})
	if len(configured) != 1 {
		return nil
	}
	sites := impliedSites(configured[0].name())
	patterns, err := parsePatterns(args, sites)
	if err != nil || slices.ContainsFunc(patterns, func(p engine.Pattern) bool { return !belongsTo(configured[0].Schema(), p) }) {
		return nil
	}
	return sites
}

func siteOfKinds(patterns []engine.Pattern) ([]spec.Site, error) {
	var candidates []string
	for _, schema := range allSchemas() {
		if !slices.ContainsFunc(patterns, func(p engine.Pattern) bool { return !belongsTo(schema, p) }) {
			candidates = append(candidates, schema.Name)
		}
	}
	switch len(candidates) {
	case 0:
		return nil, errors.New("no one platform has all of those kinds: ask for each platform's in turn, or give -f with their sites")
	case 1:
		return impliedSites(candidates...), nil
	}
	return nil, fmt.Errorf("say which platform: give --backend with one of %s, or -f to use the sites of your files", strings.Join(candidates, ", "))
}

func belongsTo(schema *spec.Schema, pattern engine.Pattern) bool {
	return schema.Kind(pattern.Kind) != nil && (pattern.Backend == "" || pattern.Backend == schema.Name)
}

func (l *lookup) read(c *cli.Context) (snapshot *engine.Snapshot, err error) {
	err = withSession(c, l.sites, func(ctx context.Context, session *engine.Session) (err error) {
		snapshot, err = session.Query(ctx, l.query)
		return unlessInterrupted(ctx, err)
	})
	return snapshot, err
}
