// Package api logs in to an OpenStack cloud and sends requests to its services. It knows no kind.
//
//	client, err := api.Connect(ctx, site)
//	body, err := client.Send(ctx, api.Request{Service: api.Neutron, Method: http.MethodGet, Path: "networks"})
package api

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/invctl/invctl/backends"
)

// Client is a login to one project in one region. It is safe for concurrent use, and renews a login that has lapsed.
type Client struct {
	Project, User string // IDs

	provider  *gophercloud.ProviderClient
	transport *http.Transport
	catalog   *tokens.ServiceCatalog
	services  map[*Service]*gophercloud.ServiceClient // those that the cloud has
	region    string
	endpoint  backends.Endpoint
	// keepToken is set if the token is the user's own, or if work that runs under it may still be going on.
	keepToken atomic.Bool
}

// Connect finds the site's settings and logs in.
func Connect(ctx context.Context, site backends.Site) (*Client, error) {
	config, err := siteSettings(site)
	if err != nil {
		return nil, err
	}
	c, err := logIn(ctx, config, site)
	if err != nil {
		return nil, err
	}
	if err := c.checkSameDestination(ctx, config, site); err != nil {
		return nil, errors.Join(err, c.Close(ctx))
	}
	return c, nil
}

// Endpoint says where the login leads.
func (c *Client) Endpoint() backends.Endpoint { return c.endpoint }

// Root returns the address that a service's paths follow, or "" if the site does not have the service.
func (c *Client) Root(s *Service) string {
	if client := c.services[s]; client != nil {
		return client.Endpoint
	}
	return ""
}

// Token returns the token that requests carry now.
func (c *Client) Token() string { return c.provider.Token() }

// KeepToken stops Close from revoking the token.
func (c *Client) KeepToken() { c.keepToken.Store(true) }
