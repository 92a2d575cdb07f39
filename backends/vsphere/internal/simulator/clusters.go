package simulator

import (
	"cmp"
	"slices"

	"github.com/google/uuid"
	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) handleClusters() {
	returning(v, func(c *call, folder *mo.Folder, request *types.CreateClusterEx) (reference, error) {
		return c.createCluster(folder, request.Name, &request.Spec)
	})
	handle(v, (*call).reconfigureCluster)
}

func defaultClusterConfig() *types.ClusterConfigInfoEx {
	return &types.ClusterConfigInfoEx{
		ComputeResourceConfigInfo: types.ComputeResourceConfigInfo{VmSwapPlacement: "vmDirectory"},
		DrsConfig: types.ClusterDrsConfigInfo{
			Enabled: new(false), EnableVmBehaviorOverrides: new(true), DefaultVmBehavior: types.DrsBehaviorFullyAutomated, VmotionRate: 3,
		},
		DasConfig: types.ClusterDasConfigInfo{
			Enabled: new(false), HostMonitoring: "enabled", VmMonitoring: "vmMonitoringDisabled", AdmissionControlEnabled: new(true),
		},
	}
}

// clusterConfig is nil for a standalone host's compute resource.
func (v *vcenter) clusterConfig(compute reference) *types.ClusterConfigInfoEx {
	config, _ := get[mo.ComputeResource](v, compute).ConfigurationEx.(*types.ClusterConfigInfoEx)
	return config
}

func (v *vcenter) lacksDRS(compute reference) bool {
	config := v.clusterConfig(compute)
	return config != nil && !isTrue(config.DrsConfig.Enabled)
}

func (v *vcenter) createCluster(folder *mo.Folder, sent string, spec *types.ClusterConfigSpecEx) (reference, error) {
	name, err := v.nameInFolder(folder, "ClusterComputeResource", sent)
	if err != nil {
		return reference{}, err
	}
	config := defaultClusterConfig()
	if err := (clusterDraft{v, reference{}, config}).apply(spec); err != nil {
		return reference{}, err
	}
	cluster := &vcsim.ClusterComputeResource{}
	cluster.ConfigurationEx, cluster.Summary = config, &types.ClusterComputeResourceSummary{}
	v.add(folder.Self, cluster, name)
	v.equip(&cluster.ComputeResource)
	return cluster.Self, nil
}

func (c *call) reconfigureCluster(cluster *mo.ClusterComputeResource, request *types.ReconfigureComputeResource_Task) error {
	spec, ok := request.Spec.(*types.ClusterConfigSpecEx)
	if !ok {
		return invalidArgument("spec")
	}
	config := defaultClusterConfig()
	if request.Modify {
		config = deepCopy(c.clusterConfig(cluster.Self))
	}
	if err := (clusterDraft{c.vcenter, cluster.Self, config}).apply(spec); err != nil {
		return err
	}
	cluster.ConfigurationEx = config
	if c.lacksDRS(cluster.Self) {
		c.removeChildPools(get[mo.ResourcePool](c.vcenter, *cluster.ResourcePool))
	}
	return nil
}

// clusterDraft is a copy of a cluster's configuration, which replaces it if the whole spec is valid.
type clusterDraft struct {
	*vcenter
	cluster reference
	config  *types.ClusterConfigInfoEx
}

func (d clusterDraft) apply(spec *types.ClusterConfigSpecEx) error {
	if len(spec.DasVmConfigSpec)+len(spec.DrsVmConfigSpec)+len(spec.VmOrchestrationSpec) > 0 || spec.VsanConfig != nil {
		return refuse(&types.NotImplemented{}, "The simulator implements neither VM overrides nor vSAN.")
	}
	drs, das := &d.config.DrsConfig, &d.config.DasConfig
	overlay(drs, spec.DrsConfig)
	overlay(das, spec.DasConfig)
	switch {
	case drs.VmotionRate < 1 || drs.VmotionRate > 5 || !slices.Contains(drs.DefaultVmBehavior.Values(), drs.DefaultVmBehavior):
		return invalidArgument("spec.drsConfig")
	case !slices.Contains(types.ClusterDasConfigInfoServiceState("").Strings(), das.HostMonitoring),
		!slices.Contains(types.ClusterDasConfigInfoVmMonitoringState("").Strings(), das.VmMonitoring):
		return invalidArgument("spec.dasConfig")
	}
	for _, change := range spec.GroupSpec {
		if err := d.changeGroup(change); err != nil {
			return err
		}
	}
	for _, change := range spec.RulesSpec {
		if err := d.changeRule(change); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(d.config.Rule, d.lacksGroup) {
		return nil
	}
	return invalidArgument("spec.rulesSpec: a rule names a group that does not exist")
}

// updateArray adds an item, or edits or removes the one at index, which is -1 if there is none.
func updateArray[T any](items []T, operation types.ArrayUpdateOperation, index int, item T) ([]T, bool) {
	switch {
	case operation == types.ArrayUpdateOperationAdd && index < 0:
		return append(items, item), true
	case operation == types.ArrayUpdateOperationEdit && index >= 0:
		return slices.Replace(items, index, index+1, item), true
	case operation == types.ArrayUpdateOperationRemove && index >= 0:
		return slices.Delete(items, index, index+1), true
	}
	return items, false
}

func (d clusterDraft) groupIndex(name any) int {
	return slices.IndexFunc(d.config.Group, func(group types.BaseClusterGroupInfo) bool { return group.GetClusterGroupInfo().Name == name })
}

func (d clusterDraft) changeGroup(change types.ClusterGroupSpec) error {
	name := change.RemoveKey
	if change.Operation != types.ArrayUpdateOperationRemove {
		members := membersOf(change.Info)
		if members == nil || change.Info.GetClusterGroupInfo().Name == "" || !d.holdsAll(*members) {
			return invalidArgument("spec.groupSpec.info")
		}
		name = change.Info.GetClusterGroupInfo().Name
	}
	var ok bool
	if d.config.Group, ok = updateArray(d.config.Group, change.Operation, d.groupIndex(name), change.Info); !ok {
		return invalidArgument("spec.groupSpec")
	}
	return nil
}

func (d clusterDraft) changeRule(change types.ClusterRuleSpec) error {
	key := change.RemoveKey
	if change.Operation != types.ArrayUpdateOperationRemove {
		if change.Info == nil {
			return invalidArgument("spec.rulesSpec.info")
		}
		info := change.Info.GetClusterRuleInfo()
		if change.Operation == types.ArrayUpdateOperationAdd {
			info.Key, info.RuleUuid = int32(d.next()), uuid.NewString()
		}
		if err := d.completeRule(change.Info); err != nil {
			return err
		}
		key = info.Key
	}
	index := slices.IndexFunc(d.config.Rule, func(rule types.BaseClusterRuleInfo) bool { return rule.GetClusterRuleInfo().Key == key })
	var ok bool
	if d.config.Rule, ok = updateArray(d.config.Rule, change.Operation, index, change.Info); !ok {
		return invalidArgument("spec.rulesSpec")
	}
	return nil
}

// completeRule checks a new or edited rule, and fills in what the server owns.
func (d clusterDraft) completeRule(rule types.BaseClusterRuleInfo) error {
	info := rule.GetClusterRuleInfo()
	for _, other := range d.config.Rule {
		if other := other.GetClusterRuleInfo(); other.Key == info.Key {
			info.RuleUuid = other.RuleUuid
		} else if other.Name == info.Name {
			return invalidArgument("spec.rulesSpec.info.name")
		}
	}
	if members := membersOf(rule); members != nil && (len(*members) < 2 || !d.holdsAll(*members)) {
		return invalidArgument("spec.rulesSpec.info.vm")
	}
	info.Enabled, info.UserCreated = new(isTrue(info.Enabled)), new(true)
	return nil
}

func (d clusterDraft) lacksGroup(rule types.BaseClusterRuleInfo) bool {
	switch rule := rule.(type) {
	case *types.ClusterVmHostRuleInfo:
		return !hasGroup[*types.ClusterVmGroup](d, rule.VmGroupName) ||
			!hasGroup[*types.ClusterHostGroup](d, cmp.Or(rule.AffineHostGroupName, rule.AntiAffineHostGroupName))
	case *types.ClusterDependencyRuleInfo:
		return !hasGroup[*types.ClusterVmGroup](d, rule.VmGroup) || !hasGroup[*types.ClusterVmGroup](d, rule.DependsOnVmGroup)
	}
	return false
}

func hasGroup[T any](d clusterDraft, name string) bool {
	index := d.groupIndex(name)
	if index < 0 {
		return false
	}
	_, ok := d.config.Group[index].(T)
	return ok
}

// holdsAll says whether each of the hosts or VMs is in the cluster, and is listed once.
func (d clusterDraft) holdsAll(members []reference) bool {
	for _, ref := range members {
		if vm := get[mo.VirtualMachine](d.vcenter, ref); vm != nil && !vm.Config.Template {
			ref = *vm.Runtime.Host
		}
		if host := get[mo.HostSystem](d.vcenter, ref); host == nil || *host.Parent != d.cluster {
			return false
		}
	}
	return len(union(members, nil)) == len(members)
}

// membersOf is the list of VMs or hosts in a group or rule, or nil if it has none.
func membersOf(groupOrRule any) *[]reference {
	switch holder := groupOrRule.(type) {
	case *types.ClusterVmGroup:
		return &holder.Vm
	case *types.ClusterHostGroup:
		return &holder.Host
	case *types.ClusterAffinityRuleSpec:
		return &holder.Vm
	case *types.ClusterAntiAffinityRuleSpec:
		return &holder.Vm
	}
	return nil
}

// leaveGroups drops a VM or host from the groups and rules of the compute resource that it is leaving.
func (v *vcenter) leaveGroups(compute, member reference) {
	config := v.clusterConfig(compute)
	if config == nil {
		return
	}
	drop := func(holder any) {
		if members := membersOf(holder); members != nil {
			*members = without(*members, member)
		}
	}
	for _, group := range config.Group {
		drop(group)
	}
	for _, rule := range config.Rule {
		drop(rule)
	}
}
