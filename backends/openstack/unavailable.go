package openstack

import (
	"cmp"
	"context"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
)

// A plan reads more than its files name: it looks for orphans, and for what would block a delete. If Cinder refuses
// a user who declares only networks, the read is made again without Cinder, and Volume is reported as skipped.

// has reports whether reads can count on a service.
func (c *conn) has(s *api.Service) bool { return c.Root(s) != "" && c.whyUnavailable(s) == "" }

func (c *conn) whyUnavailable(s *api.Service) string {
	reason, _ := c.unavailable.Load(s)
	text, _ := reason.(string)
	return text
}

// whyUnread says why a kind cannot be read, if a service that it needs has been given up.
func (c *conn) whyUnread(k *kind) string {
	if reason, refused := c.unavailable.Load(k); refused {
		return reason.(string)
	}
	if k.collection.service == api.Glance || k.collection.service == api.Cinder || k.collection.service == api.Nova && k.collection != servers {
		return c.whyUnavailable(k.collection.service)
	}
	return cmp.Or(c.whyUnavailable(k.collection.service), c.whyUnavailable(api.Neutron))
}

// skipped returns the error that names the optional kinds which were not read, or nil.
func (c *conn) skipped(selections []backends.Selection) error {
	reasons := map[string]string{}
	for _, selection := range selections {
		if k, err := kindNamed(selection.Kind); err == nil && selection.Optional && c.Root(k.collection.service) != "" && c.whyUnread(k) != "" {
			reasons[k.Name] = c.whyUnread(k)
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return &backends.SkippedError{Reasons: reasons}
}

// servicesOf returns the services of the kinds that are selected, as optional or as required.
func servicesOf(selections []backends.Selection, optional bool) []*api.Service {
	var found []*api.Service
	for _, selection := range selections {
		if k, err := kindNamed(selection.Kind); err == nil && selection.Optional == optional {
			found = append(found, k.collection.service)
		}
	}
	return found
}

// doWithout gives up the service that an error came from, if the read does not need it, and reports whether it did.
func (c *conn) doWithout(ctx context.Context, err error, selections []backends.Selection) bool {
	s := api.FailedService(err)
	if s == nil || ctx.Err() != nil || !c.has(s) || slices.Contains(servicesOf(selections, false), s) {
		return false
	}
	// An outage of a service that only a neighbour's fields come from would make those fields look empty.
	outage := kit.IsTransient(err) && slices.Contains(servicesOf(selections, true), s)
	if !api.IsRefusal(err) && !outage {
		return false
	}
	c.unavailable.Store(s, err.Error())
	return true
}

// persist repeats a read for a moment while its error may pass. It is for errors that the engine will not get to see.
func persist(ctx context.Context, read func() error) (err error) {
	_ = kit.Poll{First: polling.First, Outage: 2 * polling.First}.Until(ctx, func() (string, error) { // read's own error says more
		err = read()
		return "", err
	})
	return err
}
