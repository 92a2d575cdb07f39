// Package vsphere is the backend for VMware vCenter.
package vsphere

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// The names of the kinds.
const (
	kindDatacenter = "Datacenter"
	kindFolder     = "Folder"
	kindCluster    = "Cluster"
	kindHost       = "Host"
	kindPool       = "ResourcePool"
	kindDatastore  = "Datastore"
	kindNetwork    = "Network"
	kindSwitch     = "DistributedSwitch"
	kindPortGroup  = "PortGroup"
	kindVM         = "VirtualMachine"
	kindVMGroup    = "VMGroup"
	kindHostGroup  = "HostGroup"
	kindRule       = "Rule"
	kindCategory   = "TagCategory"
	kindTag        = "Tag"
	kindRole       = "Role"
)

// New returns the vSphere backend.
func New() backends.Backend {
	b := &backend{schema: &spec.Schema{Name: "vsphere", Site: siteFields()}, kinds: map[string]*kind{}}
	for _, k := range []*kind{
		datacenterKind(), folderKind(), clusterKind(), hostKind(), poolKind(), datastoreKind(),
		networkKind(), switchKind(), portGroupKind(), vmKind(), vmGroupKind(), hostGroupKind(), ruleKind(),
		categoryKind(), tagKind(), roleKind(),
	} {
		for _, f := range k.fields {
			k.Fields = append(k.Fields, f.Field)
		}
		b.kinds[k.Name] = k
		b.schema.Kinds = append(b.schema.Kinds, &k.Kind)
	}
	return b
}

type backend struct {
	schema *spec.Schema
	kinds  map[string]*kind
}

func (b *backend) Schema() *spec.Schema { return b.schema }

func (b *backend) Connect(ctx context.Context, site backends.Site) (backends.Conn, error) {
	settings, err := readSettings(site)
	if err != nil {
		return nil, err
	}
	client, err := dial(ctx, settings, site.Log)
	if err != nil {
		return nil, err
	}
	return &conn{
		client: client,
		kinds:  b.kinds,
		rest:   &restClient{settings: settings, http: &client.soap.Client, log: site.Log},
		tasks:  &taskWatcher{client: client, pending: map[string]*pendingTask{}, typical: map[string]time.Duration{}},
	}, nil
}

// conn is a login to one vCenter, with what it remembers during a run.
type conn struct {
	*client
	kinds map[string]*kind
	rest  *restClient
	tasks *taskWatcher

	treeMu sync.Mutex
	known  *tree

	defining  sync.Mutex // held while a custom attribute is defined
	clusters  memo[*candidates]
	diskUsers memo[diskUsers]

	changesVMs atomic.Bool // a read has shown that the account may change VMs somewhere
}

func (c *conn) Endpoint() backends.Endpoint {
	return backends.Endpoint{Address: c.settings.url.String(), ID: c.content.About.InstanceUuid}
}

func (c *conn) Close(ctx context.Context) error {
	defer c.settings.transport.CloseIdleConnections()
	return errors.Join(c.rest.logout(ctx), c.logout(ctx))
}

func (c *conn) kind(name string) (*kind, error) {
	if k := c.kinds[name]; k != nil {
		return k, nil
	}
	return nil, fmt.Errorf("vSphere has no kind %q", name)
}

// memoLife bounds how long a run relies on something that others may change.
const memoLife = time.Minute

// memo shares the answer of a read among the operations of a run.
type memo[T any] struct {
	mu      sync.Mutex
	entries map[string]T
	since   time.Time
}

func (m *memo[T]) get(key string, load func() (T, error)) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil || time.Since(m.since) > memoLife {
		m.entries, m.since = map[string]T{}, time.Now()
	}
	if value, ok := m.entries[key]; ok {
		return value, nil
	}
	value, err := load()
	if err == nil {
		m.entries[key] = value
	}
	return value, err
}

func (m *memo[T]) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries = nil
}
