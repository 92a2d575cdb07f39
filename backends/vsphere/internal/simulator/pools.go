package simulator

import (
	"cmp"
	"slices"

	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// The shares of a pool at the level "normal".
const normalCPUShares, normalMemoryShares = 4000, 163840

func (v *vcenter) handlePools() {
	returning(v, (*call).createPool)
	handle(v, (*call).updatePool)
	handle(v, func(c *call, pool *mo.ResourcePool, request *types.MoveIntoResourcePool) error {
		return eachInTurn(v, request.List, func(entity *mo.ManagedEntity) error { return c.moveIntoPool(entity, pool) })
	})
}

func (v *vcenter) addPool(parent, owner reference, name string, config types.ResourceConfigSpec) reference {
	pool := &vcsim.ResourcePool{ResourcePool: mo.ResourcePool{Owner: owner, Summary: &types.ResourcePoolSummary{}}}
	v.add(parent, pool, name)
	v.setPoolConfig(&pool.ResourcePool, config)
	return pool.Self
}

// equip gives a new compute resource its root pool and its environment browser.
func (v *vcenter) equip(compute *mo.ComputeResource) {
	compute.EnvironmentBrowser = new(v.registry.Put(&vcsim.EnvironmentBrowser{}).Reference())
	compute.ResourcePool = new(v.addPool(compute.Self, compute.Self, "Resources", types.DefaultResourceConfigSpec()))
}

// setPoolConfig fills in the number of shares that each level but "custom" stands for.
func (v *vcenter) setPoolConfig(pool *mo.ResourcePool, config types.ResourceConfigSpec) {
	for shares, normal := range map[*types.SharesInfo]int32{config.CpuAllocation.Shares: normalCPUShares, config.MemoryAllocation.Shares: normalMemoryShares} {
		byLevel := map[types.SharesLevel]int32{types.SharesLevelLow: normal / 2, types.SharesLevelNormal: normal, types.SharesLevelHigh: normal * 2}
		shares.Shares = cmp.Or(byLevel[shares.Level], shares.Shares)
	}
	config.Entity, config.ChangeVersion = &pool.Self, v.nextVersion()
	pool.Config, pool.Summary.GetResourcePoolSummary().Config = config, config
}

func checkPoolConfig(config types.ResourceConfigSpec) error {
	valid := func(a types.ResourceAllocationInfo) bool {
		return a.Reservation != nil && a.Limit != nil && a.ExpandableReservation != nil && a.Shares != nil &&
			*a.Reservation >= 0 && (*a.Limit == -1 || *a.Limit >= *a.Reservation) &&
			a.Shares.Shares >= 0 && slices.Contains(a.Shares.Level.Values(), a.Shares.Level)
	}
	if !valid(config.CpuAllocation) {
		return invalidArgument("spec.cpuAllocation")
	}
	if !valid(config.MemoryAllocation) {
		return invalidArgument("spec.memoryAllocation")
	}
	return nil
}

func (c *call) createPool(parent *mo.ResourcePool, request *types.CreateResourcePool) (reference, error) {
	if c.lacksDRS(parent.Owner) {
		return reference{}, notSupported("a cluster has resource pools only with DRS")
	}
	name, err := c.freeName(reference{Type: "ResourcePool"}, &parent.Self, request.Name)
	if err = cmp.Or(err, checkPoolConfig(request.Spec)); err != nil {
		return reference{}, err
	}
	return c.addPool(parent.Self, parent.Owner, name, request.Spec), nil
}

func (c *call) updatePool(pool *mo.ResourcePool, request *types.UpdateConfig) error {
	config := deepCopy(pool.Config)
	if spec := request.Config; spec != nil {
		if spec.ChangeVersion != "" && spec.ChangeVersion != config.ChangeVersion {
			return concurrentAccess()
		}
		overlay(&config, spec, "CpuAllocation", "MemoryAllocation")
		overlay(&config.CpuAllocation, spec.CpuAllocation)
		overlay(&config.MemoryAllocation, spec.MemoryAllocation)
	}
	if err := checkPoolConfig(config); err != nil {
		return err
	}
	if request.Name != "" {
		if err := c.rename(&pool.ManagedEntity, request.Name); err != nil {
			return err
		}
	}
	c.setPoolConfig(pool, config)
	return nil
}

// moveIntoPool moves a VM or a pool within its compute resource.
func (v *vcenter) moveIntoPool(entity *mo.ManagedEntity, target *mo.ResourcePool) error {
	if vm := get[mo.VirtualMachine](v, entity.Self); vm != nil && !vm.Config.Template && v.computeOf(vm) == target.Owner {
		v.move(vm, target, nil)
		return nil
	}
	pool := get[mo.ResourcePool](v, entity.Self)
	if pool == nil || pool.Owner != target.Owner || slices.Contains(v.ancestors(target.Self), pool.Self) {
		return invalidArgument("list: " + entity.Name + " cannot move into " + target.Name)
	}
	err := v.checkUnique(pool.Name, target.ResourcePool, pool.Self)
	if err == nil {
		v.setParent(entity, &target.Self)
	}
	return err
}

// removePool takes the child pools along. VMs and vApps pass to the parent.
func (v *vcenter) removePool(pool *mo.ResourcePool) {
	v.removeChildPools(pool)
	parent := get[mo.ResourcePool](v, *pool.Parent)
	for _, vm := range all[mo.VirtualMachine](v, pool.Vm) {
		v.move(vm, parent, nil)
	}
	for _, app := range all[mo.ManagedEntity](v, pool.ResourcePool) {
		v.setParent(app, &parent.Self)
	}
	v.forget(pool.Self)
}

func (v *vcenter) removeChildPools(pool *mo.ResourcePool) {
	for _, child := range all[mo.ResourcePool](v, pool.ResourcePool) {
		if child.Self.Type == "ResourcePool" {
			v.removePool(child)
		}
	}
}
