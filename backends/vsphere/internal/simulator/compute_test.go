package simulator

import (
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

type clusterChange = types.ClusterConfigSpecEx

func drs(enabled bool) clusterChange {
	return clusterChange{DrsConfig: &types.ClusterDrsConfigInfo{Enabled: &enabled}}
}

func (f *fixture) reconfigureCluster(spec clusterChange) error {
	return f.wait(f.cluster.Reconfigure(f.ctx, &spec, true))
}

func groupChange(operation types.ArrayUpdateOperation, group types.BaseClusterGroupInfo) clusterChange {
	update := types.ArrayUpdateSpec{Operation: operation, RemoveKey: group.GetClusterGroupInfo().Name}
	return clusterChange{GroupSpec: []types.ClusterGroupSpec{{ArrayUpdateSpec: update, Info: group}}}
}

func ruleChange(operation types.ArrayUpdateOperation, rule types.BaseClusterRuleInfo) clusterChange {
	update := types.ArrayUpdateSpec{Operation: operation, RemoveKey: rule.GetClusterRuleInfo().Key}
	return clusterChange{RulesSpec: []types.ClusterRuleSpec{{ArrayUpdateSpec: update, Info: rule}}}
}

func vmGroup(vms ...mo.Reference) *types.ClusterVmGroup {
	return &types.ClusterVmGroup{ClusterGroupInfo: types.ClusterGroupInfo{Name: "vms"}, Vm: refs(vms...)}
}

func hostSpec(name string) types.HostConnectSpec {
	return types.HostConnectSpec{HostName: name, UserName: "root", Password: "secret", SslThumbprint: "AA:BB"}
}

func TestClusterSettings(t *testing.T) {
	f := setUp(t)
	f.cluster = must(f.folders.HostFolder.CreateCluster(f.ctx, "new", clusterChange{
		DasConfig: &types.ClusterDasConfigInfo{Enabled: new(true), VmMonitoring: "vmMonitoringOnly"},
	}))
	f.ok(f.reconfigureCluster(clusterChange{DrsConfig: &types.ClusterDrsConfigInfo{VmotionRate: 2}}))
	f.fails(&types.InvalidArgument{}, f.reconfigureCluster(clusterChange{DrsConfig: &types.ClusterDrsConfigInfo{VmotionRate: 6}}))
	want := defaultClusterConfig()
	want.DasConfig.Enabled, want.DasConfig.VmMonitoring, want.DrsConfig.VmotionRate = new(true), "vmMonitoringOnly", 2
	f.equal(must(f.cluster.Configuration(f.ctx)), want)

	byBaseType := object.NewComputeResource(f.client, reference{Type: "ComputeResource", Value: f.cluster.Reference().Value})
	f.done(byBaseType.Reconfigure(f.ctx, &clusterChange{}, false))
	f.equal(must(f.cluster.Configuration(f.ctx)), defaultClusterConfig())
}

func TestTurningDRSOffRemovesPools(t *testing.T) {
	f := setUp(t)
	pool, vm := must(f.pool.Create(f.ctx, "pool", types.DefaultResourceConfigSpec())), f.vm("web")
	f.ok(f.moveIntoPool(pool, vm))
	f.ok(f.reconfigureCluster(drs(false)))
	f.equal(f.exists(pool), false)
	f.equal(*read[mo.VirtualMachine](f, vm).ResourcePool, f.pool.Reference())
	f.fails(&types.NotSupported{}, errorOf(f.pool.Create(f.ctx, "pool", types.DefaultResourceConfigSpec())))
}

func TestGroupsAndRules(t *testing.T) {
	f := setUp(t)
	a, b, invalid := f.vm("a"), f.vm("b"), &types.InvalidArgument{}
	hosts := &types.ClusterHostGroup{ClusterGroupInfo: types.ClusterGroupInfo{Name: "hosts"}, Host: refs(f.host("DC0_C0_H0"))}
	pin := &types.ClusterVmHostRuleInfo{ClusterRuleInfo: types.ClusterRuleInfo{Name: "pin"}, VmGroupName: "vms", AffineHostGroupName: "hosts"}
	apart := &types.ClusterAntiAffinityRuleSpec{ClusterRuleInfo: types.ClusterRuleInfo{Name: "apart"}, Vm: refs(a)}
	f.fails(invalid, f.reconfigureCluster(ruleChange("add", pin)))
	f.fails(invalid, f.reconfigureCluster(ruleChange("add", apart)))
	f.fails(invalid, f.reconfigureCluster(groupChange("add", vmGroup(f.find("VirtualMachine", "base")))))
	f.fails(invalid, f.reconfigureCluster(groupChange("edit", hosts)))
	apart.Vm = refs(a, b)
	for _, change := range []clusterChange{
		groupChange("add", vmGroup(a)), groupChange("edit", vmGroup(a, b)), groupChange("add", hosts), ruleChange("add", pin), ruleChange("add", apart),
	} {
		f.ok(f.reconfigureCluster(change))
	}
	f.fails(invalid, f.reconfigureCluster(groupChange("remove", hosts)))

	rule := must(f.cluster.Configuration(f.ctx)).Rule[0]
	rule.GetClusterRuleInfo().Name = "renamed"
	f.ok(f.reconfigureCluster(ruleChange("edit", rule)))
	f.equal(must(f.cluster.Configuration(f.ctx)).Rule[0], rule)
	f.ok(f.reconfigureCluster(ruleChange("remove", rule)))
	f.ok(f.reconfigureCluster(groupChange("remove", hosts)))

	f.ok(f.destroy(a))
	config := must(f.cluster.Configuration(f.ctx))
	f.equal(config.Group, []types.BaseClusterGroupInfo{vmGroup(b)})
	f.equal(*membersOf(config.Rule[0]), refs(b))
}

func TestAddingAHostNeedsItsLoginAndThumbprint(t *testing.T) {
	f := setUp(t)
	add := func(spec types.HostConnectSpec) error { return f.wait(f.cluster.AddHost(f.ctx, spec, true, nil, nil)) }
	f.fails(&types.SSLVerifyFault{}, add(types.HostConnectSpec{HostName: "esx", UserName: "root", Password: "secret"}))
	f.ExpectHost("esx", HostLogin{"root", "secret", "CC:DD"})
	f.fails(&types.SSLVerifyFault{}, add(hostSpec("esx")))
	f.ExpectHost("esx", HostLogin{"root", "other", "AA:BB"})
	f.fails(&types.InvalidLogin{}, add(hostSpec("esx")))
	f.ok(add(hostSpec("another")))
	f.fails(&types.DuplicateName{}, add(hostSpec("another")))
	f.equal(read[mo.HostSystem](f, f.host("another")).Network, refs(f.find("Network", "VM Network")))
}

func TestMaintenanceWaitsForRunningVMs(t *testing.T) {
	f := setUp(t)
	vm, first := f.runningVM("web"), f.host("DC0_C0_H0")
	f.done(first.EnterMaintenanceMode(f.ctx, 0, false, nil))
	f.fails(&types.InvalidState{}, f.wait(first.EnterMaintenanceMode(f.ctx, 0, false, nil)))
	second := must(vm.HostSystem(f.ctx))
	f.equal(f.name(second), "DC0_C0_H1")

	f.ok(f.reconfigureCluster(drs(false)))
	f.fails(&types.Timedout{}, f.wait(second.EnterMaintenanceMode(f.ctx, 60, false, nil)))
	task := must(second.EnterMaintenanceMode(f.ctx, 0, false, nil))
	f.equal(read[mo.Task](f, task).Info.State, types.TaskInfoStateRunning)
	f.done(vm.PowerOff(f.ctx))
	f.ok(task.Wait(f.ctx))
	f.fails(&types.InvalidState{}, f.wait(vm.PowerOn(f.ctx)))
	f.done(second.ExitMaintenanceMode(f.ctx, 0))
	f.done(vm.PowerOn(f.ctx))
}

func TestHostsMoveWithTheirVMs(t *testing.T) {
	f := setUp(t)
	vm, host := f.vm("web"), f.host("DC0_C0_H0")
	other := must(f.folders.HostFolder.CreateCluster(f.ctx, "other", drs(true)))
	f.ok(f.reconfigureCluster(groupChange("add", vmGroup(vm))))
	f.fails(&types.InvalidState{}, f.wait(other.MoveInto(f.ctx, host)))
	f.fails(&types.InvalidState{}, f.move(f.folders.HostFolder, host))
	f.done(host.EnterMaintenanceMode(f.ctx, 0, false, nil))
	f.ok(f.move(f.folders.HostFolder, host))
	standalone := f.find("ComputeResource", "DC0_C0_H0")
	f.equal(must(f.cluster.Configuration(f.ctx)).Group, []types.BaseClusterGroupInfo{vmGroup()})
	f.fails(&types.NotSupported{}, f.destroy(host))

	f.done(host.ExitMaintenanceMode(f.ctx, 0))
	f.done(other.MoveInto(f.ctx, host))
	f.equal(f.exists(standalone), false)
	f.equal(read[mo.VirtualMachine](f, vm).ResourcePool, read[mo.ClusterComputeResource](f, other).ResourcePool)
	f.equal(read[mo.ClusterComputeResource](f, other).Datastore, refs(f.find("Datastore", "LocalDS_0")))
}

func TestDestroyingHosts(t *testing.T) {
	f := setUp(t)
	vm, host := f.runningVM("web"), f.host("DC0_C0_H0")
	f.fails(&types.InvalidState{}, f.destroy(host))
	f.done(host.Disconnect(f.ctx))
	f.ok(f.destroy(host))
	f.equal([]bool{f.exists(vm), f.DiskExists("[LocalDS_0] web/web.vmdk")}, []bool{false, true})

	standalone := f.result(f.folders.HostFolder.AddStandaloneHost(f.ctx, hostSpec("esx"), true, nil, nil))
	f.equal(standalone.Type, "ComputeResource")
	host = f.host("esx")
	f.ok(f.destroy(standalone))
	f.equal(f.exists(host), false)
}

func (f *fixture) moveIntoPool(pool mo.Reference, objects ...mo.Reference) error {
	return errorOf(methods.MoveIntoResourcePool(f.ctx, f.client, &types.MoveIntoResourcePool{This: pool.Reference(), List: refs(objects...)}))
}

func TestResourcePools(t *testing.T) {
	f := setUp(t)
	outer, inner := must(f.pool.Create(f.ctx, "outer", types.DefaultResourceConfigSpec())), must(f.pool.Create(f.ctx, "b", types.DefaultResourceConfigSpec()))
	f.fails(&types.DuplicateName{}, inner.UpdateConfig(f.ctx, "outer", nil))
	f.ok(f.rename(inner, "inner"))
	change := &types.ResourceConfigSpec{ChangeVersion: read[mo.ResourcePool](f, inner).Config.ChangeVersion}
	change.CpuAllocation = types.ResourceAllocationInfo{ExpandableReservation: new(false), Shares: &types.SharesInfo{Level: "high"}}
	f.ok(inner.UpdateConfig(f.ctx, "", change))
	f.fails(&types.ConcurrentAccess{}, inner.UpdateConfig(f.ctx, "", change))
	cpu := read[mo.ResourcePool](f, inner).Config.CpuAllocation
	f.equal([]any{f.name(inner), *cpu.ExpandableReservation, cpu.Shares.Shares, *cpu.Limit}, []any{"inner", false, int32(8000), int64(-1)})

	vm := f.vm("web")
	f.ok(f.moveIntoPool(outer, inner))
	f.ok(f.moveIntoPool(inner, vm))
	f.fails(&types.InvalidArgument{}, f.moveIntoPool(inner, outer))
	f.fails(&types.NotSupported{}, f.destroy(f.pool))
	f.ok(f.destroy(outer))
	f.equal(f.exists(inner), false)
	f.equal(read[mo.ResourcePool](f, f.pool).Vm, refs(vm))
}
