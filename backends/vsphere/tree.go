package vsphere

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// The types of managed objects.
const (
	moFolder     = "Folder"
	moDatacenter = "Datacenter"
	moCompute    = "ComputeResource" // wraps a standalone host
	moCluster    = "ClusterComputeResource"
	moHost       = "HostSystem"
	moPool       = "ResourcePool"
	moDatastore  = "Datastore"
	moNetwork    = "Network"
	moOpaque     = "OpaqueNetwork"
	moSwitch     = "DistributedVirtualSwitch"
	moPortGroup  = "DistributedVirtualPortgroup"
	moVM         = "VirtualMachine"
	moVApp       = "VirtualApp"
	moFields     = "CustomFieldsManager"
	moRoles      = "AuthorizationManager"
)

// kindOfType maps each type of managed object that has a kind to it.
var kindOfType = map[string]string{
	moFolder: kindFolder, moPod: kindFolder, moDatacenter: kindDatacenter, moCluster: kindCluster, moHost: kindHost,
	moPool: kindPool, moVApp: kindPool, moDatastore: kindDatastore, moNetwork: kindNetwork, moOpaque: kindNetwork,
	moSwitch: kindSwitch, "VmwareDistributedVirtualSwitch": kindSwitch, moPortGroup: kindPortGroup, moVM: kindVM,
}

// treeProps is what the tree knows of each type.
var treeProps = []types.PropertySpec{
	{Type: moFolder, PathSet: []string{"name", "parent", namespacePath, externalFolderPath}},
	{Type: moDatacenter, PathSet: []string{"name", "parent", "vmFolder", "hostFolder", "datastoreFolder", "networkFolder"}},
	{Type: moCompute, PathSet: []string{"name", "parent", "resourcePool"}},
	{Type: moHost, PathSet: []string{"name", "parent"}},
	{Type: moPool, PathSet: []string{"name", "parent", namespacePath}},
	{Type: moVApp, PathSet: []string{vAppManagerPath}},
	{Type: moDatastore, PathSet: []string{"name", "parent"}},
	{Type: moNetwork, PathSet: []string{"name", "parent"}},
	{Type: moOpaque, PathSet: []string{"summary"}},
	{Type: moSwitch, PathSet: []string{"name", "parent", "uuid", switchManagerPath}},
	{Type: moPortGroup, PathSet: []string{"key", "config.distributedVirtualSwitch", "config.uplink"}},
	{Type: moFields, PathSet: []string{"field"}},
	{Type: moRoles, PathSet: []string{"roleList"}},
}

// maxDepth bounds a walk towards the root.
const maxDepth = 256

// node is an inventory object other than a VM.
type node struct {
	ref     moRef
	name    string // as the user writes it
	parent  string
	manager string // the other system whose it is, with all that is in it

	roots      [len(rootTypes)]string // of a datacenter: its built-in folders
	rootPool   string                 // of a compute resource
	key        string                 // what a NIC's backing calls a switch, port group or opaque network
	opaqueType string
	switchID   string // of a port group
	uplink     bool
}

// tree is the frame of the inventory, in which objects are placed. It never changes once it is shared.
type tree struct {
	root       string
	nodes      map[string]node
	datastores map[string][]string // IDs by name
	networks   map[string]string   // the IDs of switches, port groups and opaque networks, by key
	supervised map[string]bool     // the IDs of the Supervisor's top folders and pools
	attributes map[int32]types.CustomFieldDef
	roles      []types.AuthorizationRole
	// hasSupervisor says that a change to any node may change what is supervised.
	hasSupervisor bool
}

// with returns a tree that also has what was just read of these entities.
func (t *tree) with(entities []entity) *tree {
	next := *t
	changed, outdated := false, false
	put := func(n node) {
		old := next.nodes[n.ref.Value]
		if old == n {
			return
		}
		outdated = outdated || t.hasSupervisor || old.isIndexed() || n.isIndexed()
		if !changed {
			next.nodes, changed = maps.Clone(t.nodes), true
		}
		next.nodes[n.ref.Value] = n
	}
	for _, e := range entities {
		switch e.Ref.Type {
		case moVM:
		case moRoles:
			next.roles = rolesOf(e)
		case moFields:
			next.attributes = map[int32]types.CustomFieldDef{}
			for _, def := range api.Prop[types.ArrayOfCustomFieldDef](e, "field").CustomFieldDef {
				next.attributes[def.Key] = def
			}
		default:
			n := nodeOf(e)
			put(n)
			for _, child := range n.builtins() {
				if _, ok := next.nodes[child.ref.Value]; !ok {
					put(child)
				}
			}
		}
	}
	if outdated {
		next.index()
	}
	return &next
}

func (n node) isIndexed() bool {
	return n.ref.Type == moDatastore || n.key != "" || n.manager == bySupervisor
}

func (t *tree) index() {
	t.supervised = t.supervisorRoots()
	t.datastores, t.networks, t.hasSupervisor = map[string][]string{}, map[string]string{}, false
	for id, n := range t.nodes {
		t.hasSupervisor = t.hasSupervisor || n.manager == bySupervisor
		switch n.ref.Type {
		case moDatastore:
			t.datastores[n.name] = append(t.datastores[n.name], id)
		default:
			if n.key != "" {
				t.networks[n.key] = id
			}
		}
	}
}

func nodeOf(e entity) node {
	n := node{ref: e.Ref, name: unescapeName(api.Prop[string](e, "name")), parent: api.Prop[moRef](e, "parent").Value, manager: containerManager(e)}
	switch e.Ref.Type {
	case moDatacenter:
		for i, folderType := range rootTypes {
			n.roots[i] = api.Prop[moRef](e, folderType+"Folder").Value
		}
	case moCompute, moCluster:
		n.rootPool = api.Prop[moRef](e, "resourcePool").Value
	case moPortGroup:
		n.key, n.uplink = api.Prop[string](e, "key"), api.Prop[bool](e, "config.uplink")
		n.switchID = api.Prop[moRef](e, "config.distributedVirtualSwitch").Value
	case moOpaque:
		summary := api.Prop[types.OpaqueNetworkSummary](e, "summary")
		n.key, n.opaqueType = summary.OpaqueNetworkId, summary.OpaqueNetworkType
	default:
		n.key = api.Prop[string](e, "uuid")
	}
	return n
}

// root is the ID of a datacenter's built-in folder of that type.
func (n node) root(folderType string) string { return n.roots[slices.Index(rootTypes[:], folderType)] }

// builtins are the children that vCenter makes together with a datacenter or a compute resource.
func (n node) builtins() []node {
	var children []node
	for i, id := range n.roots {
		if id != "" {
			children = append(children, node{ref: moRef{Type: moFolder, Value: id}, name: rootTypes[i], parent: n.ref.Value})
		}
	}
	if n.rootPool != "" {
		children = append(children, node{ref: moRef{Type: moPool, Value: n.rootPool}, name: "Resources", parent: n.ref.Value})
	}
	return children
}

// isFrame tells the root folders and root pools, which are not objects: a reference to one is null.
func (t *tree) isFrame(id string) bool {
	parent := t.nodes[t.nodes[id].parent]
	return id == t.root || parent.rootPool == id || slices.Contains(parent.roots[:], id)
}

// lineage yields a node and then those above it, as far as they are known.
func (t *tree) lineage(id string) iter.Seq[node] {
	return func(yield func(node) bool) {
		n, known := t.nodes[id]
		for depth := 0; known && depth < maxDepth && yield(n); depth++ {
			n, known = t.nodes[n.parent]
		}
	}
}

// above returns the nearest node of one of the types, starting with id itself; the zero node if there is none.
func (t *tree) above(id string, moTypes ...string) node {
	for n := range t.lineage(id) {
		if slices.Contains(moTypes, n.ref.Type) {
			return n
		}
	}
	return node{}
}

func (t *tree) datacenter(id string) node { return t.above(id, moDatacenter) }
func (t *tree) compute(id string) node    { return t.above(id, moCompute, moCluster) }

// path returns the full inventory path of a node, and whether all its ancestors are known.
func (t *tree) path(id string) (string, bool) {
	var segments []string
	for range maxDepth {
		if id == t.root {
			slices.Reverse(segments)
			return strings.Join(segments, ""), true
		}
		n, ok := t.nodes[id]
		if !ok {
			break
		}
		segments, id = append(segments, pathSegment(n.name)), n.parent
	}
	return "", false
}

// children lists the nodes of one type below a parent, in order of ID.
func (t *tree) children(parent, moType string) []node {
	var found []node
	for _, n := range t.nodes {
		if n.parent == parent && n.ref.Type == moType {
			found = append(found, n)
		}
	}
	slices.SortFunc(found, func(a, b node) int { return strings.Compare(a.ref.Value, b.ref.Value) })
	return found
}

// value is the reference to a managed object as a field has it: nil for none, or for a part of the frame.
func (t *tree) value(ref moRef) any {
	if name := kindOfType[ref.Type]; name != "" && (name == kindVM || !t.isFrame(ref.Value)) {
		return spec.Ref{Kind: name, ID: ref.Value}
	}
	return nil
}

// values does that for a list.
func (t *tree) values(refs []moRef) []any {
	list := make([]any, 0, len(refs))
	for _, ref := range refs {
		if value := t.value(ref); value != nil {
			list = append(list, value)
		}
	}
	return list
}

// tree returns what the connection knows, which is nil before the first read.
func (c *conn) tree() *tree {
	c.treeMu.Lock()
	defer c.treeMu.Unlock()
	return c.known
}

func (c *conn) changeTree(change func(*tree) *tree) *tree {
	c.treeMu.Lock()
	defer c.treeMu.Unlock()
	c.known = change(c.known)
	return c.known
}

// learn adds to the tree what was just read.
func (c *conn) learn(entities ...entity) *tree {
	return c.changeTree(func(t *tree) *tree { return t.with(entities) })
}

// forget drops an object that was deleted, so that its name does not stand for it any more.
func (c *conn) forget(id string) {
	c.changeTree(func(t *tree) *tree {
		if _, ok := t.nodes[id]; !ok {
			return t
		}
		next := *t
		next.nodes = maps.Clone(t.nodes)
		delete(next.nodes, id)
		next.index()
		return &next
	})
}

// loadTree reads the tree anew, and with it further properties of its objects.
func (c *conn) loadTree(ctx context.Context, view moRef, further []types.PropertySpec) (*tree, []entity, error) {
	filter := api.FilterVia(view, "view", slices.Concat(treeProps, further)...)
	filter.ObjectSet = append(filter.ObjectSet, types.ObjectSpec{Obj: *c.Content.CustomFieldsManager}, types.ObjectSpec{Obj: *c.Content.AuthorizationManager})
	entities, err := c.RetrieveAll(ctx, filter)
	if err != nil {
		return nil, nil, err
	}
	root := c.Content.RootFolder
	bare := &tree{root: root.Value, nodes: map[string]node{root.Value: {ref: root}}}
	return c.changeTree(func(*tree) *tree { return bare.with(entities) }), entities, nil
}

func (c *conn) reloadTree(ctx context.Context) (t *tree, err error) {
	err = c.WithView(ctx, func(view moRef) error {
		t, _, err = c.loadTree(ctx, view, nil)
		return err
	})
	return t, err
}

var (
	nameEscaper    = strings.NewReplacer("%", "%25", "/", "%2f", `\`, "%5c")
	nameUnescaper  = strings.NewReplacer("%25", "%", "%2f", "/", "%2F", "/", "%5c", `\`, "%5C", `\`)
	segmentEscaper = strings.NewReplacer("%", "%25", "/", "%2f")
)

func escapeName(name string) string { return nameEscaper.Replace(name) }

func unescapeName(name string) string {
	if !strings.Contains(name, "%") {
		return name
	}
	return nameUnescaper.Replace(name)
}

func pathSegment(name string) string { return "/" + segmentEscaper.Replace(name) }
