package vsphere

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// editsCluster is the privilege that changes groups and rules.
const editsCluster = "Host.Inventory.EditCluster"

// memberFields names the field that lists the members of each kind of group.
var memberFields = map[string]string{kindVMGroup: "vms", kindHostGroup: "hosts"}

func vmGroupKind() *kind {
	return groupKind(kindVMGroup, kindVM, "VMs", "vsphere_compute_cluster_vm_group")
}

func hostGroupKind() *kind {
	return groupKind(kindHostGroup, kindHost, "hosts", "vsphere_compute_cluster_host_group")
}

func groupKind(name, memberKind, members, terraform string) *kind {
	groupName := nameField("The group's name. It is all that vCenter knows a group by, so it cannot change.")
	groupName.Flags = spec.Immutable
	schema := clusterPart(name, "A group of a cluster's "+members+", for rules to refer to. It has no room for a marker.", terraform)
	schema.Claims = []spec.Claim{{Name: "group name", Field: spec.NameField, Within: []string{"cluster"}}} // across both kinds
	listed := clusterMembers(memberFields[name], memberKind, "Its "+members+".")
	listed.Flags |= spec.InBulk
	return &kind{
		Kind:       schema,
		fields:     clusterPartFields(groupName, listed),
		privileges: []string{editsCluster},
		checks:     []check{checkMembersInCluster(memberFields[name])},
		list:       listClusterParts(groupsOf),
		create: func(ctx context.Context, op *operation) (string, error) {
			if err := op.writeGroup(ctx, types.ArrayUpdateOperationAdd, op.Values.Refs(memberFields[name])); err != nil {
				return "", err
			}
			return partID(op.Values.Ref("cluster").ID, op.Values.Text(spec.NameField)), nil
		},
		link: func(ctx context.Context, op *operation, join bool) error {
			return op.writeGroup(ctx, types.ArrayUpdateOperationEdit, op.membersAfter(join))
		},
		remove: func(ctx context.Context, op *operation) error {
			removal := types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationRemove, RemoveKey: op.Live.Values.Text(spec.NameField)}
			return op.writeClusterPart(ctx, &types.ClusterConfigSpecEx{GroupSpec: []types.ClusterGroupSpec{{ArrayUpdateSpec: removal}}})
		},
	}
}

// clusterPart is the schema of a group or a rule, which lives in the configuration of a cluster.
func clusterPart(name, doc string, terraform ...string) spec.Kind {
	k := spec.Kind{
		Name: name, Doc: doc, Scope: []string{"datacenter", "cluster"}, Parent: "cluster", Unique: true, Lock: []string{"cluster"},
		Terraform: map[string]string{},
	}
	for _, resource := range terraform {
		k.Terraform[resource] = "id"
	}
	return k
}

func clusterPartFields(name spec.Field, own ...spec.Field) []field {
	return unread(append([]spec.Field{
		name, datacenterField().Field, reference("cluster", kindCluster, spec.Immutable|spec.NeededToCreate, "The cluster it belongs to."),
	}, own...)...)
}

// clusterMembers is the field that lists the VMs or hosts of a group or rule.
func clusterMembers(name, kind, doc string) spec.Field {
	f := links(name, kind, spec.Members|spec.AtCreate|spec.Dissolves, doc)
	if kind == kindVM {
		f.Facts = []string{"isTemplate", "isInVApp"} // the second is for nameClaims, which need it of every VM
	}
	return f
}

func partID(cluster, key string) string { return cluster + ":" + key }

func newClusterPart(kind, cluster, key, name string) backends.Object {
	return backends.Object{
		Kind: kind, ID: partID(cluster, key), Values: spec.Values{spec.NameField: name, "cluster": spec.Ref{Kind: kindCluster, ID: cluster}},
	}
}

func memberValues(kind string, members []moRef) []any {
	list := make([]any, len(members))
	for i, member := range members {
		list[i] = spec.Ref{Kind: kind, ID: member.Value}
	}
	return list
}

func groupsOf(cluster string, config *types.ClusterConfigInfoEx) []backends.Object {
	var groups []backends.Object
	rules := rulesOf(cluster, config)
	for _, info := range config.Group {
		var group backends.Object
		switch g := info.(type) {
		case *types.ClusterVmGroup:
			group = newClusterPart(kindVMGroup, cluster, g.Name, g.Name)
			group.Values["vms"] = memberValues(kindVM, g.Vm)
		case *types.ClusterHostGroup:
			group = newClusterPart(kindHostGroup, cluster, g.Name, g.Name)
			group.Values["hosts"] = memberValues(kindHost, g.Host)
		default:
			continue
		}
		group.ManagedBy = clusterPartManager(info.GetClusterGroupInfo().UserCreated)
		for i, rule := range config.Rule {
			if slices.Contains(groupNames(rule), info.GetClusterGroupInfo().Name) {
				group.Contents = append(group.Contents, refTo(rules[i]))
			}
		}
		groups = append(groups, group)
	}
	return groups
}

func listClusterParts(partsOf func(string, *types.ClusterConfigInfoEx) []backends.Object) func(context.Context, *reading, backends.Selection) ([]backends.Object, error) {
	return func(ctx context.Context, r *reading, selection backends.Selection) ([]backends.Object, error) {
		clusters, err := r.readClusters(ctx, selection.IDs)
		if err != nil {
			return nil, err
		}
		var objects []backends.Object
		for _, cluster := range clusters {
			read := r.clustersRead[cluster] // it has no parts if it is gone
			for _, object := range partsOf(cluster, clusterConfig(read)) {
				if object.Kind == selection.Kind {
					object.Values["datacenter"] = r.tree.value(r.tree.datacenter(cluster).ref)
					object.NoRights = r.lacksRights(r.kinds[object.Kind], read)
					objects = append(objects, object)
				}
			}
		}
		return selected(objects, selection), nil
	}
}

// readClusters reads the configuration of the clusters that hold the parts with these IDs, or of all, once in a read.
func (r *reading) readClusters(ctx context.Context, partIDs []string) ([]string, error) {
	clusters, err := r.holders(ctx, partIDs, moCluster)
	if err != nil {
		return nil, err
	}
	var unread []moRef
	for _, id := range clusters {
		if _, read := r.clustersRead[id]; !read {
			unread = append(unread, moRef{Type: moCluster, Value: id})
		}
	}
	found, err := r.Fetch(ctx, unread, moCluster, clusterConfigPath, rolesPath)
	for _, cluster := range found {
		r.clustersRead[cluster.Ref.Value] = cluster
	}
	return clusters, err
}

// membersAfter is the whole list of members once the call's have joined or left.
func (op *operation) membersAfter(join bool) []spec.Ref {
	others := op.Others()
	members := slices.DeleteFunc(op.Live.Values.Refs(op.Field), func(member spec.Ref) bool {
		return slices.ContainsFunc(others, func(other spec.Ref) bool { return other.ID == member.ID })
	})
	if join {
		members = append(members, others...)
	}
	if op.With.ID != "" && !slices.Contains(members, op.With) {
		members = append(members, op.With)
	}
	return members
}

func (op *operation) writeGroup(ctx context.Context, how types.ArrayUpdateOperation, members []spec.Ref) error {
	info := types.ClusterGroupInfo{Name: op.after().Text(spec.NameField), UserCreated: new(true)}
	change := types.ClusterGroupSpec{ArrayUpdateSpec: types.ArrayUpdateSpec{Operation: how}}
	if op.kind.Name == kindVMGroup {
		change.Info = &types.ClusterVmGroup{ClusterGroupInfo: info, Vm: op.moRefs(members)}
	} else {
		change.Info = &types.ClusterHostGroup{ClusterGroupInfo: info, Host: op.moRefs(members)}
	}
	return op.writeClusterPart(ctx, &types.ClusterConfigSpecEx{GroupSpec: []types.ClusterGroupSpec{change}})
}

func (op *operation) writeClusterPart(ctx context.Context, change *types.ClusterConfigSpecEx) error {
	return op.reconfigureCluster(ctx, op.moRef(op.after().Ref("cluster")), change)
}
