// Package openstack manages one project of an OpenStack cloud: Neutron, Octavia, Nova and Cinder.
package openstack

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

// New returns the OpenStack backend.
func New() backends.Backend { return backend{} }

type backend struct{}

var kinds = []*kind{
	&network, &subnet, &router, &securityGroup, &port, &floatingIP,
	&keyPair, &serverGroup, &volume, &server,
	&loadBalancer, &listener, &pool, &poolMember, &healthMonitor,
	&image, &flavor, &snapshot,
}

var schema = sync.OnceValue(func() *spec.Schema {
	s := &spec.Schema{Name: "openstack", Site: api.SiteFields, Lease: lease}
	for _, k := range kinds {
		s.Kinds = append(s.Kinds, k.schema())
	}
	return s
})

func (backend) Schema() *spec.Schema { return schema() }

// conn is a login, with what its reads have learned.
type conn struct {
	*api.Client
	// memberPools remembers the pool of each member's ID, since a member can be addressed only through its pool.
	memberPools sync.Map
	// unavailable holds, for each service or kind that reads do without, the reason.
	unavailable sync.Map
	// softDeleted holds, by ID, the *remains of each server that this run deleted and Nova only soft-deleted.
	softDeleted sync.Map
	// holders holds the same by each thing that they still hold.
	holders holderIndex
	// unsettled holds the ID of each object whose write got no clear answer or, for a create, its kind and name.
	unsettled sync.Map
	// handovers holds, by handoverKey, what the servers that this run retired have given up.
	handovers sync.Map
	// ungrouped holds, by name, the new servers whose ports have yet to get their groups.
	ungrouped sync.Map
	// sharedGroups holds, by server, the groups that its NICs shared before they were changed.
	sharedGroups sync.Map
	// healthyMembers holds, by memberKey, the IDs of the pool members that this run retired while they passed their health checks.
	healthyMembers sync.Map
	// attachedVolumes holds, by attachmentKey, the records of volumes that have been seen on a server.
	attachedVolumes sync.Map
	// serverCount is the number of the project's servers when they were last listed for their guests.
	serverCount atomic.Int64
	// lacksForwarding says that Neutron has shown a floating IP with no list of port forwardings.
	lacksForwarding atomic.Bool
	// lacksHostnames says that Nova has refused the microversion of serversWithHostnames.
	lacksHostnames atomic.Bool
	// lastStacks is what Heat said at the last read of a whole kind.
	lastStacks atomic.Pointer[stackIndex]
}

func (backend) Connect(ctx context.Context, site backends.Site) (backends.Conn, error) {
	client, err := api.Connect(ctx, site)
	if err != nil {
		return nil, err
	}
	return &conn{Client: client}, nil
}

func kindNamed(name string) (*kind, error) {
	for _, k := range kinds {
		if k.Name == name {
			return k, nil
		}
	}
	return nil, fmt.Errorf("OpenStack has no kind %q", name)
}
