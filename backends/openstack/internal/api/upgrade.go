package api

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
)

// checkSameDestination refuses settings that led the first release to another project or region. It ignored some that
// the openstack client obeys, and an inventory that moved in silence would be made a second time, or pruned.
func (c *Client) checkSameDestination(ctx context.Context, config settings, site backends.Site) error {
	before, err := c.earlierDestination(ctx, config, site)
	if err != nil || before.ID == "" || before.ID == c.endpoint.ID {
		return err
	}
	return fmt.Errorf("these settings lead the openstack client to %s, but led invctl's first release to %s: "+
		"state the project and the region that you mean in the site, or in the cloud's entry in clouds.yaml", c.endpoint.Address, before.Address)
}

// earlierDestination returns where the first release went, or nothing if it refused the settings.
func (c *Client) earlierDestination(ctx context.Context, config settings, site backends.Site) (backends.Endpoint, error) {
	var none backends.Endpoint
	earlier, err := sources{options: site.Options, getenv: site.Getenv, firstRelease: true}.settings()
	if err != nil || strings.Contains(earlier["auth_url"], "{") {
		return none, nil
	}
	if sameLogin(config, earlier) {
		region, err := chooseRegion(c.catalog, earlier.access(), earlier["region_name"])
		if err != nil {
			return none, nil
		}
		return backends.Endpoint{ID: c.Project + "@" + region, Address: "the region " + region}, nil
	}
	// Only Keystone knows a user's default project.
	other, err := logIn(ctx, earlier.withoutServices(), site)
	switch {
	case kit.IsTransient(err):
		return none, err
	case err != nil:
		return none, nil
	default:
		return other.endpoint, other.Close(ctx)
	}
}

func sameLogin(a, b settings) bool {
	first, _ := a.authOptions() // incomplete options compare too
	second, _ := b.authOptions()
	return a["auth_url"] == b["auth_url"] && reflect.DeepEqual(first, second)
}

// withoutServices drops the settings of single services.
func (s settings) withoutServices() settings {
	for _, service := range allServices {
		for _, setting := range []string{"region_name", "endpoint_override", "endpoint"} {
			for _, key := range service.keys(setting) {
				delete(s, key)
			}
		}
	}
	return s
}
