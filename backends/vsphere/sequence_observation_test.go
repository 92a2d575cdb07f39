package vsphere_test

import (
	"fmt"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/sequence"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
)

const (
	markerName   = "invctl.marker"
	firstNICUnit = 7
)

var kindOfType = map[string]string{
	"Datacenter": "Datacenter", "Folder": "Folder", "ClusterComputeResource": "Cluster", "HostSystem": "Host", "ResourcePool": "ResourcePool",
	"Datastore": "Datastore", "Network": "Network", "VmwareDistributedVirtualSwitch": "DistributedSwitch",
	"DistributedVirtualPortgroup": "PortGroup", "VirtualMachine": "VirtualMachine",
}

// observation puts the simulator's records in the words of documents.
type observation struct{ simulator.Inspection }

func (i observation) entity(ref types.ManagedObjectReference) *mo.ManagedEntity {
	return simulator.Inspected[mo.ManagedEntity](i.Inspection, ref)
}

// kind is "" for what comes with another object: a built-in folder, a root pool, a switch's uplinks.
func (i observation) kind(ref types.ManagedObjectReference) string {
	entity := i.entity(ref)
	switch {
	case entity == nil || entity.Parent == nil,
		ref.Type == "Folder" && entity.Parent.Type == "Datacenter",
		ref.Type == "ResourcePool" && entity.Parent.Type != "ResourcePool",
		strings.Contains(entity.Name, "DVUplinks"):
		return ""
	}
	return kindOfType[ref.Type]
}

func (i observation) ref(ref *types.ManagedObjectReference) string {
	if ref == nil || i.kind(*ref) == "" {
		return ""
	}
	return sequence.Ref(i.kind(*ref), ref.Value)
}

// above refers to the nearest object of a type that holds another.
func (i observation) above(ref *types.ManagedObjectReference, moType string) string {
	for ref != nil && ref.Type != moType {
		ref = i.entity(*ref).Parent
	}
	return i.ref(ref)
}

func (i observation) link(o *sequence.Object, field string, refs []types.ManagedObjectReference) {
	for _, ref := range refs {
		o.Add(field, sequence.Ref(kindOfType[ref.Type], ref.Value))
	}
}

func (i observation) objects() (objects []*sequence.Object) {
	for _, ref := range i.Entities {
		if i.kind(ref) != "" {
			objects = append(objects, i.object(ref))
		}
		if ref.Type == "ClusterComputeResource" {
			objects = append(objects, i.groupsAndRules(ref)...)
		}
		if ref.Type == "HostSystem" {
			objects = append(objects, i.standardNetworks(ref)...)
		}
	}
	for _, role := range i.Roles {
		o := sequence.NewObject("Role", fmt.Sprint(role.RoleId), role.Name)
		for _, privilege := range role.Privilege {
			if strings.HasPrefix(privilege, "Folder.") { // the others are many, and no recipe has them
				o.Add("privileges", privilege)
			}
		}
		objects = append(objects, o)
	}
	described := func(kind, id, name, description string) *sequence.Object {
		o := sequence.NewObject(kind, id, name)
		if text, marker, marked := strings.Cut(description, "invctl:"); marked {
			description, o.Marker = strings.TrimSuffix(text, "\n"), "invctl:"+marker
		}
		o.Set("description", description)
		objects = append(objects, o)
		return o
	}
	for id, category := range i.Categories {
		described("TagCategory", id, category.Name, category.Description).Set("cardinality", strings.ToLower(category.Cardinality))
	}
	for id, tag := range i.Tags {
		described("Tag", id, tag.Name, tag.Description).Set("category", sequence.Ref("TagCategory", tag.CategoryID))
	}
	return objects
}

func (i observation) object(ref types.ManagedObjectReference) *sequence.Object {
	entity := i.entity(ref)
	o := sequence.NewObject(i.kind(ref), ref.Value, entity.Name)
	for _, custom := range entity.CustomValue {
		value := custom.(*types.CustomFieldStringValue)
		if name := object.CustomFieldDefList(i.Fields).ByKey(value.Key).Name; name == markerName {
			o.Marker = value.Value
		} else {
			o.Set("customAttributes["+name+"]", value.Value)
		}
	}
	for _, permission := range entity.Permission {
		o.Set("permissions["+permission.Principal+"].role", sequence.Ref("Role", fmt.Sprint(permission.RoleId)))
		o.Set("permissions["+permission.Principal+"].propagate", permission.Propagate)
	}
	for _, tag := range i.Attached(ref) {
		o.Add("tags", sequence.Ref("Tag", tag))
	}
	o.Set("datacenter", i.above(entity.Parent, "Datacenter"))
	switch o.Kind {
	case "Folder", "ResourcePool":
		o.Set("parent", i.ref(entity.Parent))
	case "Host":
	default:
		o.Set("folder", i.ref(entity.Parent))
	}
	i.describe(o, ref)
	return o
}

func (i observation) describe(o *sequence.Object, ref types.ManagedObjectReference) {
	switch o.Kind {
	case "Folder":
		holds := simulator.Inspected[mo.Folder](i.Inspection, ref).ChildType[1]
		o.Set("type", map[string]string{"VirtualMachine": "vm", "ComputeResource": "host"}[holds])
	case "Cluster":
		cluster := simulator.Inspected[mo.ClusterComputeResource](i.Inspection, ref)
		config := cluster.ConfigurationEx.(*types.ClusterConfigInfoEx)
		o.Set("drs.enabled", isSet(config.DrsConfig.Enabled))
		o.Set("drs.vmotionRate", config.DrsConfig.VmotionRate)
		o.Set("ha.enabled", isSet(config.DasConfig.Enabled))
		i.link(o, "hosts", cluster.Host)
	case "Host":
		o.Set("maintenance", simulator.Inspected[mo.HostSystem](i.Inspection, ref).Runtime.InMaintenanceMode)
	case "ResourcePool":
		o.Set("cluster", i.above(&ref, "ClusterComputeResource"))
		if limit := *simulator.Inspected[mo.ResourcePool](i.Inspection, ref).Config.CpuAllocation.Limit; limit >= 0 {
			o.Set("cpu.limit", limit)
		}
	case "Datastore":
		datastore := simulator.Inspected[mo.Datastore](i.Inspection, ref)
		if info, ok := datastore.Info.(*types.NasDatastoreInfo); ok {
			o.Set("nfs.server", info.Nas.RemoteHost)
			o.Set("nfs.path", info.Nas.RemotePath)
		}
		for _, mount := range datastore.Host {
			o.Add("hosts", i.ref(&mount.Key))
		}
	case "DistributedSwitch":
		dvs := simulator.Inspected[mo.DistributedVirtualSwitch](i.Inspection, ref)
		o.Set("mtu", dvs.Config.(*types.VMwareDVSConfigInfo).MaxMtu)
		o.Set("description", dvs.Config.GetDVSConfigInfo().Description)
		i.link(o, "hosts", dvs.Summary.HostMember)
		i.describeUplinks(o, dvs)
	case "PortGroup":
		config := simulator.Inspected[mo.DistributedVirtualPortgroup](i.Inspection, ref).Config
		o.Set("switch", i.ref(config.DistributedVirtualSwitch))
		o.Set("description", config.Description)
		if ports, ok := config.DefaultPortConfig.(*types.VMwareDVSPortSetting); ok {
			if vlan, ok := ports.Vlan.(*types.VmwareDistributedVirtualSwitchVlanIdSpec); ok {
				o.Set("vlan", vlan.VlanId)
			}
			describePolicies(o, ports)
		}
	case "VirtualMachine":
		i.describeVM(o, simulator.Inspected[mo.VirtualMachine](i.Inspection, ref))
	}
}

func isSet(flag *bool) bool { return flag != nil && *flag }

func (i observation) describeVM(o *sequence.Object, vm *mo.VirtualMachine) {
	config := vm.Config
	o.Set("powerState", map[types.VirtualMachinePowerState]string{"poweredOn": "running", "poweredOff": "stopped", "suspended": "suspended"}[vm.Runtime.PowerState])
	o.Set("isTemplate", config.Template)
	o.Set("host", i.ref(vm.Runtime.Host))
	o.Set("cluster", i.above(vm.Runtime.Host, "ClusterComputeResource"))
	o.Set("resourcePool", i.ref(vm.ResourcePool))
	o.Set("cpus", config.Hardware.NumCPU)
	if cores := config.Hardware.NumCoresPerSocket; cores != nil {
		o.Set("coresPerSocket", *cores)
	}
	o.Set("memory", sequence.MiB(config.Hardware.MemoryMB))
	o.Set("cpuHotAdd", isSet(config.CpuHotAddEnabled))
	o.Set("memoryHotAdd", isSet(config.MemoryHotAddEnabled))
	o.Set("firmware", config.Firmware)
	o.Set("guestId", config.GuestId)
	o.Set("note", config.Annotation)
	o.Set("snapshots", vm.Snapshot != nil)
	for _, ref := range vm.Datastore {
		if strings.HasPrefix(config.Files.VmPathName, "["+i.entity(ref).Name+"]") {
			o.Set("datastore", i.ref(&ref))
		}
	}
	for _, base := range config.ExtraConfig {
		if option := base.GetOptionValue(); option.Key == markerName {
			o.Marker = option.Value.(string)
		} else {
			o.Set("extraConfig["+option.Key+"]", option.Value)
		}
	}
	for _, device := range config.Hardware.Device {
		i.describeDevice(o, vm, device)
	}
}

func (i observation) describeDevice(o *sequence.Object, vm *mo.VirtualMachine, device types.BaseVirtualDevice) {
	devices := object.VirtualDeviceList(vm.Config.Hardware.Device)
	slot := func() string {
		controller, bus := devices.FindByKey(device.GetVirtualDevice().ControllerKey), "ide"
		switch controller.(type) {
		case types.BaseVirtualSCSIController:
			bus = "scsi"
		case types.BaseVirtualSATAController:
			bus = "sata"
		}
		return fmt.Sprintf("[%s%d:%d]", bus, controller.(types.BaseVirtualController).GetVirtualController().BusNumber, *device.GetVirtualDevice().UnitNumber)
	}
	switch device := device.(type) {
	case *types.VirtualDisk:
		o.Set("disks"+slot()+".size", sequence.MiB(device.CapacityInBytes>>20))
		o.Set("disks"+slot()+".datastore", i.ref(device.Backing.(*types.VirtualDiskFlatVer2BackingInfo).Datastore))
	case *types.VirtualCdrom:
		o.Set("cdroms"+slot(), sequence.Present)
		if image, ok := device.Backing.(*types.VirtualCdromIsoBackingInfo); ok {
			o.Set("cdroms"+slot()+".iso", image.FileName)
		}
	case types.BaseVirtualEthernetCard:
		card := device.GetVirtualEthernetCard()
		at := fmt.Sprintf("nics[%d].", *card.UnitNumber-firstNICUnit)
		o.Set(at+"mac", card.MacAddress)
		o.Set(at+"connected", card.Connectable.StartConnected || i.Reconnects(vm, card.Key))
		switch backing := card.Backing.(type) {
		case *types.VirtualEthernetCardNetworkBackingInfo:
			o.Set(at+"network", i.ref(backing.Network))
		case *types.VirtualEthernetCardDistributedVirtualPortBackingInfo:
			o.Set(at+"network", sequence.Ref("PortGroup", backing.Port.PortgroupKey))
		}
	}
}

func (i observation) groupsAndRules(cluster types.ManagedObjectReference) (objects []*sequence.Object) {
	group := func(kind, name string) string { return sequence.Ref(kind, cluster.Value+":"+name) }
	add := func(kind, key, name string) *sequence.Object {
		o := sequence.NewObject(kind, cluster.Value+":"+key, name)
		o.Set("cluster", i.ref(&cluster))
		objects = append(objects, o)
		return o
	}
	config := simulator.Inspected[mo.ClusterComputeResource](i.Inspection, cluster).ConfigurationEx.(*types.ClusterConfigInfoEx)
	for _, g := range config.Group {
		switch g := g.(type) {
		case *types.ClusterVmGroup:
			i.link(add("VMGroup", g.Name, g.Name), "vms", g.Vm)
		case *types.ClusterHostGroup:
			i.link(add("HostGroup", g.Name, g.Name), "hosts", g.Host)
		}
	}
	for _, rule := range config.Rule {
		info := rule.GetClusterRuleInfo()
		o := add("Rule", fmt.Sprint(info.Key), info.Name)
		o.Set("enabled", isSet(info.Enabled))
		switch rule := rule.(type) {
		case *types.ClusterAffinityRuleSpec:
			o.Set("type", "affinity")
			i.link(o, "vms", rule.Vm)
		case *types.ClusterAntiAffinityRuleSpec:
			o.Set("type", "antiAffinity")
			i.link(o, "vms", rule.Vm)
		case *types.ClusterVmHostRuleInfo:
			o.Set("type", "hostAffinity")
			o.Set("vmGroup", group("VMGroup", rule.VmGroupName))
			o.Set("hostGroup", group("HostGroup", rule.AffineHostGroupName))
		}
	}
	return objects
}
