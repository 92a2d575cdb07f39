package simulator

import (
	"cmp"
	"slices"

	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) content() *types.ServiceContent {
	return &get[mo.ServiceInstance](v, vim25.ServiceInstance).Content
}

func (v *vcenter) entity(ref reference) *mo.ManagedEntity { return get[mo.ManagedEntity](v, ref) }

// compareReferences orders by type and then by age: IDs end in a counter.
func compareReferences(a, b reference) int {
	return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(len(a.Value), len(b.Value)), cmp.Compare(a.Value, b.Value))
}

// children returns a fresh list of what is directly in an object. A VM is in its folder, its pool and its host.
func (v *vcenter) children(ref reference) []reference {
	object := v.lookup(ref)
	switch {
	case ref.Type == "VirtualMachine" || object == nil:
		return nil
	case isA(ref.Type, "Folder"):
		return slices.Clone(as[mo.Folder](object).ChildEntity)
	case ref.Type == "Datacenter":
		dc := as[mo.Datacenter](object)
		return []reference{dc.VmFolder, dc.HostFolder, dc.DatastoreFolder, dc.NetworkFolder}
	case isA(ref.Type, "ComputeResource"):
		compute := as[mo.ComputeResource](object)
		return append(slices.Clone(compute.Host), *compute.ResourcePool)
	case isA(ref.Type, "ResourcePool"):
		pool := as[mo.ResourcePool](object)
		return slices.Concat(pool.ResourcePool, pool.Vm)
	case ref.Type == "HostSystem":
		return slices.Clone(as[mo.HostSystem](object).Vm)
	}
	return nil
}

// descendants lists everything below an object once, parents first.
func (v *vcenter) descendants(root reference) []reference {
	var found []reference
	seen := map[reference]bool{}
	var walk func(reference)
	walk = func(parent reference) {
		for _, child := range v.children(parent) {
			if !seen[child] {
				seen[child], found = true, append(found, child)
				walk(child)
			}
		}
	}
	walk(root)
	return found
}

// ancestors lists an object and its parents, up to the root folder.
func (v *vcenter) ancestors(ref reference) []reference {
	parent := v.entity(ref).Parent
	if vm := get[mo.VirtualMachine](v, ref); vm != nil && parent == nil {
		parent = vm.ParentVApp
	}
	if parent == nil {
		return []reference{ref}
	}
	return append([]reference{ref}, v.ancestors(*parent)...)
}

// datacenterOf is nil for what is above the datacenters.
func (v *vcenter) datacenterOf(ref reference) *mo.Datacenter {
	if found := all[mo.Datacenter](v, v.ancestors(ref)); len(found) > 0 {
		return found[0]
	}
	return nil
}

// childList is the list in which a parent holds a child of some type, or nil if it has none.
func (v *vcenter) childList(parent reference, childType string) *[]reference {
	object := v.lookup(parent)
	if folder := as[mo.Folder](object); folder != nil {
		return &folder.ChildEntity
	}
	if pool := as[mo.ResourcePool](object); pool != nil {
		return &pool.ResourcePool
	}
	if compute := as[mo.ComputeResource](object); compute != nil && childType == "HostSystem" {
		return &compute.Host
	}
	return nil
}

// add puts a new, named object into the inventory.
func (v *vcenter) add(parent reference, object mo.Entity, name string) reference {
	v.registry.Put(object)
	entity := object.Entity()
	v.setName(entity, name)
	v.setParent(entity, &parent)
	for _, field := range v.registry.CustomFieldsManager().Field {
		if appliesTo(field, entity.Self) {
			entity.AvailableField = append(entity.AvailableField, field)
		}
	}
	return entity.Self
}

func (v *vcenter) setParent(entity *mo.ManagedEntity, parent *reference) {
	if entity.Parent != nil {
		if list := v.childList(*entity.Parent, entity.Self.Type); list != nil {
			*list = without(*list, entity.Self)
		}
	}
	if entity.Parent = parent; parent != nil {
		if list := v.childList(*parent, entity.Self.Type); list != nil {
			*list = append(*list, entity.Self)
		}
	}
}

// forget takes one object out of the inventory, with its tags and permissions.
func (v *vcenter) forget(ref reference) {
	v.setParent(v.entity(ref), nil)
	v.tagging.detachAll(ref)
	v.registry.Remove(v.service.Context, ref)
}

// reindex derives a datacenter's lists of datastores and networks from who mounts and joins what. A datastore or a
// standard network that no host has any more leaves the inventory.
func (v *vcenter) reindex(dc *mo.Datacenter) {
	computeTree := v.descendants(dc.HostFolder)
	hosts := all[mo.HostSystem](v, computeTree)
	for _, host := range hosts {
		host.Datastore, host.Network, host.Config.Network.ProxySwitch = nil, nil, nil
	}
	v.reindexDatastores(dc)
	v.reindexNetworks(dc)
	for _, host := range hosts {
		get[mo.HostDatastoreSystem](v, *host.ConfigManager.DatastoreSystem).Datastore = slices.Clone(host.Datastore)
	}
	for _, compute := range all[mo.ComputeResource](v, computeTree) {
		compute.Datastore, compute.Network = nil, nil
		for _, host := range all[mo.HostSystem](v, compute.Host) {
			compute.Datastore = union(compute.Datastore, host.Datastore)
			compute.Network = union(compute.Network, host.Network)
		}
		summary := compute.Summary.GetComputeResourceSummary()
		summary.NumHosts, summary.NumEffectiveHosts = int32(len(compute.Host)), int32(len(compute.Host))
	}
}

func (v *vcenter) reindexDatastores(dc *mo.Datacenter) {
	dc.Datastore = nil
	for _, datastore := range all[mo.Datastore](v, v.descendants(dc.DatastoreFolder)) {
		datastore.Host = slices.DeleteFunc(datastore.Host, func(mount types.DatastoreHostMount) bool { return v.lookup(mount.Key) == nil })
		if len(datastore.Host) == 0 {
			v.forget(datastore.Self)
			continue
		}
		dc.Datastore = append(dc.Datastore, datastore.Self)
		datastore.Summary.MultipleHostAccess = new(len(datastore.Host) > 1)
		for _, mount := range datastore.Host {
			host := get[mo.HostSystem](v, mount.Key)
			host.Datastore = append(host.Datastore, datastore.Self)
		}
	}
}

func (v *vcenter) reindexNetworks(dc *mo.Datacenter) {
	gone := func(ref reference) bool { return v.lookup(ref) == nil }
	tree := v.descendants(dc.NetworkFolder)
	for _, dvs := range all[mo.DistributedVirtualSwitch](v, tree) {
		config := dvs.Config.GetDVSConfigInfo()
		config.Host = slices.DeleteFunc(config.Host, func(member types.DistributedVirtualSwitchHostMember) bool { return gone(*member.Config.Host) })
		dvs.Portgroup = slices.DeleteFunc(dvs.Portgroup, gone)
		dvs.Summary.HostMember, dvs.Summary.PortgroupName = nil, nil
		for _, member := range config.Host {
			dvs.Summary.HostMember = append(dvs.Summary.HostMember, *member.Config.Host)
			network := get[mo.HostSystem](v, *member.Config.Host).Config.Network
			network.ProxySwitch = append(network.ProxySwitch, proxySwitch(config, member))
		}
		for _, group := range all[mo.Network](v, dvs.Portgroup) {
			group.Host = slices.Clone(dvs.Summary.HostMember)
			dvs.Summary.PortgroupName = append(dvs.Summary.PortgroupName, group.Name)
		}
	}
	dc.Network = nil
	for _, network := range all[mo.Network](v, tree) {
		if network.Host = slices.DeleteFunc(network.Host, gone); len(network.Host) == 0 && network.Self.Type == "Network" {
			v.forget(network.Self)
			continue
		}
		dc.Network = append(dc.Network, network.Self)
		for _, host := range all[mo.HostSystem](v, network.Host) {
			host.Network = append(host.Network, network.Self)
		}
	}
}

func union(a, b []reference) []reference {
	both := slices.Concat(a, b)
	slices.SortFunc(both, compareReferences)
	return slices.Compact(both)
}
