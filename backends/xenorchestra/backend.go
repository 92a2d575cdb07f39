// Package xenorchestra is the backend for Xen Orchestra, over its JSON-RPC API.
package xenorchestra

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/internal/transport"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

// The names of the kinds.
const (
	kindPool        = "Pool"
	kindHost        = "Host"
	kindStorage     = "StorageRepository"
	kindTemplate    = "Template"
	kindISO         = "ISO"
	kindNetwork     = "Network"
	kindUser        = "User"
	kindGroup       = "Group"
	kindResourceSet = "ResourceSet"
	kindCloudConfig = "CloudConfig"
	kindVM          = "VirtualMachine"
	kindACL         = "ACL"
)

var kinds = []*kind{
	&poolKind, &hostKind, &storageKind, &templateKind, &isoKind, &networkKind,
	&userKind, &groupKind, &resourceSetKind, &cloudConfigKind, &vmKind, &aclKind,
}

var schema = func() *spec.Schema {
	s := &spec.Schema{Name: "xenorchestra", Site: append(slices.Clone(api.SiteFields), ignoreServersField), Lease: spec.Lease{Kind: kindGroup}}
	for _, k := range kinds {
		k.Fields = k.fields.schema()
		k.notePlainKeys()
		s.Kinds = append(s.Kinds, &k.Kind)
	}
	return s
}()

// patience bounds the waits for things that Xen Orchestra does not report the end of.
type patience struct {
	cache time.Duration // for a write to show in the server's cache
	boot  time.Duration // for a guest's drivers to appear after it has started
}

// pollFor is how often the server is asked during a wait.
func pollFor(limit time.Duration) kit.Poll { return kit.Poll{Longest: time.Second, Limit: limit} }

type backend struct {
	patience patience
	socket   api.Times
}

// New returns the Xen Orchestra backend.
func New() backends.Backend {
	return backend{patience{cache: 20 * time.Second, boot: 90 * time.Second}, api.Times{Handshake: 10 * time.Second, Ping: 20 * time.Second}}
}

func (backend) Schema() *spec.Schema { return schema }

func (b backend) Connect(ctx context.Context, site backends.Site) (backends.Conn, error) {
	config, err := api.Configure(site)
	if err != nil {
		return nil, err
	}
	times := b.socket
	times.Request = transport.Timeout(site)
	c := &conn{config: config, ignoreServers: ignoredServers(site), patience: b.patience, kinds: map[string]*kind{}}
	if c.api, c.self, err = api.SignIn(ctx, config, times, site.Log, c.startMirror); err != nil {
		return nil, err
	}
	for _, k := range kinds {
		c.kinds[k.Name] = k
	}
	return c, nil
}

// conn is a login to one Xen Orchestra.
type conn struct {
	api           *api.Client
	config        api.Config
	ignoreServers []string
	self          api.Account
	patience      patience
	kinds         map[string]*kind
	// detached has the IDs of the shared disks that this run has taken from a VM. They still count as shared,
	// so that the last VM to lose one does as the plan said, and does not erase it.
	detached sync.Map
	// seenPools has a server by each pool's ID, for an account that cannot list them.
	seenPools sync.Map

	mirror     atomic.Pointer[mirror] // the newest socket's
	listings   sync.Map               // by method
	justMarked sync.Map               // the IDs of the objects whose Mark has not been read back yet
	// written has, by ID, the VMs that this connection has written to, with the time of that or of the last scan for their guests.
	written sync.Map
}

func (c *conn) startMirror() api.Listener {
	m := newMirror()
	c.mirror.Store(m)
	return m
}

func (c *conn) Endpoint() backends.Endpoint {
	return backends.Endpoint{Address: c.config.Address(), ID: c.config.Identity(), ByAddress: true}
}

func (c *conn) Close(context.Context) error {
	c.api.Close()
	return nil
}

func (c *conn) Do(ctx context.Context, call backends.Call) (string, error) {
	k, err := c.kind(call.Live.Kind)
	if err != nil {
		return "", err
	}
	if k.ReferenceOnly {
		return "", fmt.Errorf("a %s can only be referred to", k.Name)
	}
	if c.isSelfService() && k.Name != kindVM {
		return "", fmt.Errorf(needsAdmin, "make or change a "+k.Name)
	}
	id := call.Live.ID
	if call.Action == backends.Create {
		id, err = k.create(ctx, c, call)
	} else {
		err = k.change(ctx, c, call)
	}
	if err == nil && call.Action == backends.Mark {
		c.justMarked.Store(id, true)
	}
	if err == nil && k.Guest != nil {
		c.written.Store(id, time.Now())
	}
	return id, err
}

func (c *conn) kind(name string) (*kind, error) {
	k, ok := c.kinds[name]
	if !ok {
		return nil, fmt.Errorf("the xenorchestra backend has no kind %q", name)
	}
	return k, nil
}
