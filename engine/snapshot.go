package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/exporter"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/planner"
	"github.com/invctl/invctl/engine/internal/retry"
	"github.com/invctl/invctl/spec"
)

// Snapshot is what was read from every site of a session.
type Snapshot struct{ sites []*live.Site }

// Read reads all that NewPlan needs for the files and options, from all sites in parallel. It never writes.
func (s *Session) Read(ctx context.Context, files *spec.Files, options Options) (*Snapshot, error) {
	return s.snapshot(func(c *connection, site *live.Site) error {
		rounds := [][]backends.Selection{planner.Survey(files, site.Name, site.Schema, options)}
		// An object that vanishes between two reads can change what matches, so ask until nothing new is wanted.
		for done := map[spec.Ref]bool{}; len(rounds) > 0; rounds = planner.Details(files, site, options, done) {
			for _, selections := range rounds {
				if err := c.read(ctx, site, selections); err != nil {
					return err
				}
			}
		}
		return c.readSources(ctx, files, site, options)
	})
}

func (c *connection) readSources(ctx context.Context, files *spec.Files, site *live.Site, options Options) error {
	reader, canRead := c.conn.(backends.SourceReader)
	if !canRead {
		return nil
	}
	site.Sources = map[spec.Ref]spec.Values{}
	for _, o := range planner.Sources(files, site, options, reader.HasSource) {
		source, err := retry.Safely(ctx, func() (spec.Values, error) { return reader.ReadSource(ctx, o.Ref.Kind, o.Intent.Values) })
		if err != nil {
			return err
		}
		site.Sources[o.Ref] = source
	}
	return nil
}

// Query reads all that Export and List need for a query. It never writes.
func (s *Session) Query(ctx context.Context, query Query) (*Snapshot, error) {
	return s.snapshot(func(c *connection, site *live.Site) error {
		if err := c.read(ctx, site, exporter.Selections(site.Schema, query)); err != nil {
			return err
		}
		return c.readGuests(ctx, site, exporter.GuestsWanted(site, query))
	})
}

func (c *connection) readGuests(ctx context.Context, site *live.Site, idsByKind map[string][]string) error {
	reader, canRead := c.conn.(backends.GuestReader)
	if !canRead {
		return nil
	}
	site.Guests = map[spec.Ref]backends.GuestStatus{}
	for kind, ids := range idsByKind {
		statuses, err := retry.Safely(ctx, func() (map[string]backends.GuestStatus, error) { return reader.Guests(ctx, kind, ids) })
		if err != nil {
			return err
		}
		for id, status := range statuses {
			site.Guests[spec.Ref{Kind: kind, ID: id}] = live.NormalizeStatus(status)
		}
	}
	return nil
}

func (s *Session) snapshot(fill func(*connection, *live.Site) error) (*Snapshot, error) {
	sites := make([]*live.Site, len(s.connections))
	err := s.each(func(i int, c *connection) error {
		sites[i] = &live.Site{Name: c.site.Name, Schema: c.schema, Endpoint: c.conn.Endpoint()}
		return fill(c, sites[i])
	})
	if err != nil {
		return nil, err
	}
	return &Snapshot{sites}, nil
}

func (c *connection) read(ctx context.Context, site *live.Site, selections []backends.Selection) error {
	if len(selections) == 0 {
		return nil
	}
	objects, err := retry.Read(ctx, c.conn, selections)
	if skipped, ok := errors.AsType[*backends.SkippedError](err); ok && areOptional(selections, skipped) {
		site.Unread, err = skipped.Reasons, nil
	}
	if err == nil {
		site.Add(selections, objects)
	}
	return err
}

func areOptional(selections []backends.Selection, skipped *backends.SkippedError) bool {
	return !slices.ContainsFunc(selections, func(s backends.Selection) bool {
		_, unread := skipped.Reasons[s.Kind]
		return unread && !s.Optional
	})
}
