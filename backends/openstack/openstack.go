// Package openstack manages one project of an OpenStack cloud: Neutron, Octavia, Nova and Cinder.
package openstack

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// New returns the OpenStack backend.
func New() backends.Backend { return backend{} }

type backend struct{}

var kinds = []*kind{
	&network, &subnet, &router, &securityGroup, &port, &floatingIP,
	&keyPair, &volume, &server,
	&loadBalancer, &listener, &pool, &poolMember, &healthMonitor,
	&image, &flavor,
}

var schema = sync.OnceValue(func() *spec.Schema {
	s := &spec.Schema{Name: "openstack", Site: siteFields}
	for _, k := range kinds {
		s.Kinds = append(s.Kinds, k.schema())
	}
	return s
})

func (backend) Schema() *spec.Schema { return schema() }

func (backend) Connect(ctx context.Context, site backends.Site) (backends.Conn, error) {
	config, err := siteSettings(site)
	if err != nil {
		return nil, err
	}
	c, err := logIn(ctx, config, site.Log)
	if err != nil {
		return nil, err
	}
	if err := c.checkSameDestination(ctx, config, site); err != nil {
		return nil, errors.Join(err, c.Close(ctx))
	}
	return c, nil
}

func kindNamed(name string) (*kind, error) {
	for _, k := range kinds {
		if k.Name == name {
			return k, nil
		}
	}
	return nil, fmt.Errorf("OpenStack has no kind %q", name)
}
