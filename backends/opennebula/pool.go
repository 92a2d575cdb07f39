package opennebula

import (
	"context"
	"strconv"
	"sync"

	"github.com/invctl/invctl/backends/opennebula/internal/api"
)

// pool is oned's listing of one kind, which need not be a kind of the schema.
type pool struct {
	kind    string // as messages name it
	api     string // as in one.API.info
	element string // the XML element of one object
	listing string // the pool's method
	filter  []any  // its arguments
}

// everything asks a pool for all that the user may see. Filter -1 would be only the user's own and their groups'.
func everything(more ...any) []any { return append([]any{-2, -1, -1}, more...) }

var (
	clusterPool       = &pool{"Cluster", "cluster", "CLUSTER", "info", nil}
	hostPool          = &pool{"Host", "host", "HOST", "info", nil}
	datastorePool     = &pool{"Datastore", "datastore", "DATASTORE", "info", nil}
	networkPool       = &pool{"VirtualNetwork", "vn", "VNET", "info", everything()}
	securityGroupPool = &pool{"SecurityGroup", "secgroup", "SECURITY_GROUP", "info", everything()}
	imagePool         = &pool{"Image", "image", "IMAGE", "info", everything()}
	templatePool      = &pool{"Template", "template", "VMTEMPLATE", "info", everything()}
	routerPool        = &pool{"VirtualRouter", "vrouter", "VROUTER", "info", everything()}
	groupPool         = &pool{"Group", "group", "GROUP", "info", nil}
	userPool          = &pool{"User", "user", "USER", "info", nil}
	vdcPool           = &pool{"VDC", "vdc", "VDC", "info", nil}
	aclPool           = &pool{"ACL", "acl", "ACL", "info", nil}
	// The plain listing leaves out the marker. State -1 leaves out terminated VMs.
	vmPool = &pool{"VirtualMachine", "vm", "VM", "infoextended", everything(-1)}

	vmGroupPool         = &pool{"VMGroup", "vmgroup", "VM_GROUP", "info", everything()}
	networkTemplatePool = &pool{"NetworkTemplate", "vntemplate", "VNTEMPLATE", "info", everything()}
	backupJobPool       = &pool{"BackupJob", "backupjob", "BACKUPJOB", "info", everything()}
	marketplacePool     = &pool{"Marketplace", "market", "MARKETPLACE", "info", nil}
	appliancePool       = &pool{"MarketplaceApp", "marketapp", "MARKETPLACEAPP", "info", everything()}
	servicePool         = documentPool("Service", 100)
	serviceTemplatePool = documentPool("ServiceTemplate", 101)
)

// documentPool lists the records of one type that OneFlow and its like keep in oned.
func documentPool(kind string, documentType int) *pool {
	return &pool{kind, "document", "DOCUMENT", "info", everything(documentType)}
}

// reading is one Read. It fetches each pool at most once.
type reading struct {
	*conn
	ctx context.Context
	// listsPools says that the read lists whole pools, so that one more costs less than a call for each object.
	listsPools bool
	// hasVMGroups says that the files have to do with those.
	hasVMGroups bool
	// version gives oned's. It is nil unless the read has VM groups.
	version func() (string, error)
	fetched sync.Map // of *pool to func() (*listed, error)
}

// listed is the content of a pool.
type listed struct {
	elements []*node
	byID     map[string]*node
}

func (r *reading) list(p *pool) (*listed, error) {
	once, _ := r.fetched.LoadOrStore(p, sync.OnceValues(func() (*listed, error) { return r.fetchPool(p) }))
	return once.(func() (*listed, error))()
}

func (r *reading) fetchPool(p *pool) (*listed, error) {
	method := "one." + p.api + "pool." + p.listing
	if p == aclPool {
		method = "one.acl.info"
	}
	root, err := r.fetch(r.ctx, p.element+"_POOL", method, p.filter...)
	if err != nil {
		return nil, err
	}
	l := &listed{elements: root.all(p.element), byID: map[string]*node{}}
	for _, element := range l.elements {
		l.byID[element.get("ID")] = element
	}
	// The pools of users and groups list quotas beside their objects, where info has them inside.
	for _, quotas := range root.all("QUOTAS") {
		if element := l.byID[quotas.get("ID")]; element != nil {
			element.children = append(element.children, quotas.children...)
		}
	}
	return l, nil
}

// find returns nil for an object that is gone, or hidden from the caller.
func (r *reading) find(p *pool, id string) (*node, error) {
	if r.listsPools {
		l, err := r.list(p)
		if err != nil {
			return nil, err
		}
		return l.byID[id], nil
	}
	element, err := r.fetch(r.ctx, p.element, "one."+p.api+".info", objectID(id))
	if api.Refused(err, api.NoSuchObject) || api.Refused(err, api.NotAuthorized) {
		return nil, nil
	}
	return element, err
}

// isID is strict, since to oned -1 is the caller's own user or group.
func isID(text string) bool {
	number, err := strconv.ParseUint(text, 10, 31)
	return err == nil && strconv.FormatUint(number, 10) == text
}
