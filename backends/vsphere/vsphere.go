// Package vsphere is the backend for VMware vCenter.
package vsphere

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

type (
	moRef  = types.ManagedObjectReference
	entity = api.Entity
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

	kindStandardSwitch = "StandardSwitch"
	kindStandardGroup  = "StandardPortGroup"

	kindLibraryItem = "LibraryItem"
	kindPolicy      = "StoragePolicy"
)

// newerPaths has the version of the API that added each property that not every vCenter has.
// Asking a vCenter for a property that it lacks fails the whole read.
var newerPaths = map[string][]int{
	namespacePath:      {7},
	customizingPath:    {7, 0, 2},
	timeSyncGatePath:   {7, 0, 1},
	autoCoresPath:      {8, 0, 0, 1},
	externalFolderPath: {9},
}

// New returns the vSphere backend.
func New() backends.Backend {
	b := &backend{schema: &spec.Schema{Name: "vsphere", Site: siteFields(), Lease: spec.Lease{Kind: kindCategory}}, kinds: map[string]*kind{}}
	for _, k := range []*kind{
		datacenterKind(), folderKind(), clusterKind(), hostKind(), poolKind(), datastoreKind(),
		networkKind(), switchKind(), portGroupKind(), standardSwitchKind(), standardGroupKind(),
		vmKind(), vmGroupKind(), hostGroupKind(), ruleKind(),
		categoryKind(), tagKind(), roleKind(), libraryItemKind(), policyKind(),
	} {
		for _, f := range k.fields {
			k.Fields = append(k.Fields, f.Field)
		}
		if longest, limited := longestNames[k.Name]; limited {
			k.checks = append(k.checks, checkName(longest))
		}
		k.Claims = append(k.Claims, nameClaims(k)...)
		if k.Field("permissions") != nil {
			k.checks, k.warnings = append(k.checks, checkPermissions), append(k.warnings, warnOfWiderPermissions)
		}
		k.Check, k.Warn = combined(k.checks), combined(k.warnings)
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
	client, err := api.Dial(ctx, site, newerPaths)
	if err != nil {
		return nil, err
	}
	return &conn{Client: client, kinds: b.kinds, cutsPower: site.Options.Text("stop") == stopPowerOff, skipVMs: site.Options.Texts("skipVMs")}, nil
}

// conn is a login to one vCenter, with what it remembers during a run.
type conn struct {
	*api.Client
	kinds map[string]*kind

	cutsPower bool // the site says stop: powerOff
	skipVMs   []string

	treeMu sync.Mutex
	known  *tree

	defining  sync.Mutex // held while a custom attribute is defined
	clusters  memo[*candidates]
	diskUsers memo[diskUsers]
	// keptFiles has the files of the kept disks that this run has detached, which another VM that shares one must not erase.
	keptFiles sync.Map

	packages       memo[*sourceContents]
	specifications memo[*storedCustomization]

	policies atomic.Pointer[policyService]

	customized sync.Map // the IDs of the VMs that this run has seen get or await a customization

	changesVMs atomic.Bool // a read has shown that the account may change VMs somewhere
}

func (c *conn) Endpoint() backends.Endpoint {
	return backends.Endpoint{Address: c.Address(), ID: c.Content.About.InstanceUuid}
}

func (c *conn) kind(name string) (*kind, error) {
	if k := c.kinds[name]; k != nil {
		return k, nil
	}
	return nil, fmt.Errorf("vSphere has no kind %q", name)
}
