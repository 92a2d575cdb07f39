package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const switchType = "VmwareDistributedVirtualSwitch"

func (v *vcenter) handleSwitches() {
	returning(v, func(c *call, folder *mo.Folder, request *types.CreateDVS_Task) (reference, error) {
		return c.createSwitch(folder, request.Spec)
	})
	handle(v, (*call).reconfigureSwitch)
	returning(v, func(c *call, dvs *mo.DistributedVirtualSwitch, request *types.CreateDVPortgroup_Task) (reference, error) {
		return c.createPortGroup(dvs, request.Spec)
	})
	handle(v, func(c *call, dvs *mo.DistributedVirtualSwitch, request *types.AddDVPortgroup_Task) error {
		for _, spec := range request.Spec {
			if _, err := c.createPortGroup(dvs, spec); err != nil {
				return err
			}
		}
		return nil
	})
	handle(v, (*call).reconfigurePortGroup)
}

func (v *vcenter) createSwitch(folder *mo.Folder, spec types.DVSCreateSpec) (reference, error) {
	if spec.ConfigSpec == nil {
		return reference{}, invalidArgument("spec.configSpec")
	}
	name, err := v.nameInFolder(folder, switchType, spec.ConfigSpec.GetDVSConfigSpec().Name)
	if err != nil {
		return reference{}, err
	}
	policy := spec.ConfigSpec.GetDVSConfigSpec().UplinkPortPolicy
	if policy == nil {
		policy = &types.DVSNameArrayUplinkPortPolicy{UplinkPortName: []string{"uplink1", "uplink2", "uplink3", "uplink4"}}
	}
	config := &types.VMwareDVSConfigInfo{MaxMtu: 1500, DVSConfigInfo: types.DVSConfigInfo{
		Uuid: uuid.NewString(), CreateTime: time.Now(), DefaultPortConfig: switchPortSetting(uplinkNames(policy)), UplinkPortPolicy: policy,
		ProductInfo: types.DistributedVirtualSwitchProductSpec{Name: "DVS", Vendor: "VMware, Inc.", Version: v.content().About.Version},
	}}
	overlay(&config.ProductInfo, spec.ProductInfo)
	dvs, dc := &mo.VmwareDistributedVirtualSwitch{}, v.datacenterOf(folder.Self)
	if err := v.configureSwitch(&dvs.DistributedVirtualSwitch, dc, config, spec.ConfigSpec); err != nil {
		return reference{}, err
	}
	v.add(folder.Self, dvs, name)
	uplinks := v.addPortGroup(&dvs.DistributedVirtualSwitch, fmt.Sprintf("%.60s-DVUplinks-%d", name, v.next()), types.DVPortgroupConfigInfo{
		Type: string(types.DistributedVirtualPortgroupPortgroupTypeEarlyBinding), Uplink: new(true),
		DefaultPortConfig: &types.VMwareDVSPortSetting{Vlan: &types.VmwareDistributedVirtualSwitchTrunkVlanSpec{VlanId: []types.NumericRange{{End: 4094}}}},
	})
	v.entity(uplinks).Tag = []types.Tag{{Key: "SYSTEM/DVS.UPLINKPG"}}
	config.UplinkPortgroup = []reference{uplinks}
	return dvs.Self, nil
}

// configureSwitch applies a spec, but for its name, to config. If all of it is valid, that becomes the switch's.
func (v *vcenter) configureSwitch(dvs *mo.DistributedVirtualSwitch, dc *mo.Datacenter, config *types.VMwareDVSConfigInfo, spec types.BaseDVSConfigSpec) error {
	overlay(config, spec, "Name", "ConfigVersion", "DefaultPortConfig")
	if config.MaxMtu < 1280 || config.MaxMtu > 9190 {
		return invalidArgument("spec.maxMtu")
	}
	if err := changePortSetting(config.DefaultPortConfig, spec.GetDVSConfigSpec().DefaultPortConfig); err != nil {
		return err
	}
	for _, change := range spec.GetDVSConfigSpec().Host {
		if err := v.changeSwitchMember(dvs, dc, config, change); err != nil {
			return err
		}
	}
	if err := v.checkUplinks(dvs, config); err != nil {
		return err
	}
	dvs.Config, dvs.Uuid = config, config.Uuid
	dvs.Summary.Uuid, dvs.Summary.Description, dvs.Summary.ProductInfo = config.Uuid, config.Description, &config.ProductInfo
	return nil
}

func (v *vcenter) changeSwitchMember(dvs *mo.DistributedVirtualSwitch, dc *mo.Datacenter, config *types.VMwareDVSConfigInfo, change types.DistributedVirtualSwitchHostMemberConfigSpec) error {
	host, err := need[mo.HostSystem](v, change.Host)
	if err != nil {
		return err
	}
	operation := types.ArrayUpdateOperation(change.Operation)
	for _, group := range all[mo.Network](v, dvs.Portgroup) {
		if operation == types.ArrayUpdateOperationRemove && v.anyOnHost(group.Vm, host.Self) {
			return inUse(group.Self, group.Name)
		}
	}
	if operation == types.ArrayUpdateOperationRemove && slices.ContainsFunc(host.Config.Network.Vnic, func(nic types.HostVirtualNic) bool {
		return nic.Spec.DistributedVirtualPort != nil && nic.Spec.DistributedVirtualPort.SwitchUuid == config.Uuid
	}) {
		return inUse(host.Self, host.Name)
	}
	if err := checkFreeNICs(host, config.Uuid, backingDevices(change.Backing)); err != nil {
		return err
	}
	member := types.DistributedVirtualSwitchHostMember{Status: "up", Config: types.DistributedVirtualSwitchHostMemberConfigInfo{
		Host: &host.Self, Backing: change.Backing,
	}}
	if change.Backing == nil {
		member.Config.Backing = &types.DistributedVirtualSwitchHostMemberPnicBacking{}
	}
	index := slices.IndexFunc(config.Host, func(other types.DistributedVirtualSwitchHostMember) bool { return *other.Config.Host == host.Self })
	var ok bool
	if config.Host, ok = updateArray(config.Host, operation, index, member); !ok || v.datacenterOf(host.Self) != dc {
		return invalidArgument("spec.host")
	}
	return nil
}

// nameAfterReconfigure checks what switches and port groups share: the required version, and a new name if any.
func (v *vcenter) nameAfterReconfigure(entity *mo.ManagedEntity, version, sentVersion, sentName string) (string, error) {
	if sentVersion != version {
		return "", concurrentAccess()
	}
	return v.freeName(entity.Self, entity.Parent, cmp.Or(sentName, entity.Name))
}

func (c *call) reconfigureSwitch(dvs *mo.DistributedVirtualSwitch, request *types.ReconfigureDvs_Task) error {
	if request.Spec == nil {
		return invalidArgument("spec")
	}
	spec, config, dc := request.Spec.GetDVSConfigSpec(), deepCopy(dvs.Config.(*types.VMwareDVSConfigInfo)), c.datacenterOf(dvs.Self)
	name, err := c.nameAfterReconfigure(&dvs.ManagedEntity, config.ConfigVersion, spec.ConfigVersion, spec.Name)
	if err != nil {
		return err
	}
	if c.sent("spec", "description") {
		config.Description = spec.Description
	}
	if err := c.configureSwitch(dvs, dc, config, request.Spec); err != nil {
		return err
	}
	for _, group := range all[mo.DistributedVirtualPortgroup](c.vcenter, dvs.Portgroup) {
		inherit(group.Config.DefaultPortConfig, config.DefaultPortConfig)
	}
	c.setName(&dvs.ManagedEntity, name)
	c.reindex(dc)
	return nil
}

func changePortSetting(setting, spec types.BaseDVPortSetting) error {
	overlay(setting, spec, "UplinkTeamingPolicy")
	changeTeaming(setting, spec)
	valid := func(id int32) bool { return id >= 0 && id <= 4094 }
	switch vlan := setting.(*types.VMwareDVSPortSetting).Vlan.(type) {
	case *types.VmwareDistributedVirtualSwitchVlanIdSpec:
		if !valid(vlan.VlanId) {
			return invalidArgument("spec.defaultPortConfig.vlan.vlanId")
		}
	case *types.VmwareDistributedVirtualSwitchTrunkVlanSpec:
		if slices.ContainsFunc(vlan.VlanId, func(r types.NumericRange) bool { return !valid(r.Start) || !valid(r.End) || r.Start > r.End }) {
			return invalidArgument("spec.defaultPortConfig.vlan.vlanId")
		}
	}
	return nil
}

func configurePortGroup(dvs *mo.DistributedVirtualSwitch, config *types.DVPortgroupConfigInfo, spec types.DVPortgroupConfigSpec) error {
	overlay(config, spec, "Name", "ConfigVersion", "DefaultPortConfig")
	if !slices.Contains(types.DistributedVirtualPortgroupPortgroupType("").Strings(), config.Type) {
		return invalidArgument("spec.type")
	}
	err := changePortSetting(config.DefaultPortConfig, spec.DefaultPortConfig)
	inherit(config.DefaultPortConfig, dvs.Config.GetDVSConfigInfo().DefaultPortConfig)
	return cmp.Or(err, checkOrder(config.DefaultPortConfig, dvs.Config.(*types.VMwareDVSConfigInfo)))
}

func (v *vcenter) addPortGroup(dvs *mo.DistributedVirtualSwitch, name string, config types.DVPortgroupConfigInfo) reference {
	group := &vcsim.DistributedVirtualPortgroup{}
	group.Config = config
	dvs.Portgroup = append(dvs.Portgroup, v.add(*dvs.Parent, group, name))
	group.Key, group.Config.Key, group.Config.DistributedVirtualSwitch = group.Self.Value, group.Self.Value, &dvs.Self
	v.reindex(v.datacenterOf(dvs.Self))
	return group.Self
}

func (v *vcenter) createPortGroup(dvs *mo.DistributedVirtualSwitch, spec types.DVPortgroupConfigSpec) (reference, error) {
	name, err := v.freeName(reference{Type: "DistributedVirtualPortgroup"}, dvs.Parent, spec.Name)
	config := types.DVPortgroupConfigInfo{DefaultPortConfig: &types.VMwareDVSPortSetting{Vlan: &types.VmwareDistributedVirtualSwitchVlanIdSpec{}}, Uplink: new(false), AutoExpand: new(true)}
	if err = cmp.Or(err, configurePortGroup(dvs, &config, spec)); err != nil {
		return reference{}, err
	}
	return v.addPortGroup(dvs, name, config), nil
}

func (c *call) reconfigurePortGroup(group *mo.DistributedVirtualPortgroup, request *types.ReconfigureDVPortgroup_Task) error {
	spec, config := request.Spec, deepCopy(group.Config)
	name, err := c.nameAfterReconfigure(&group.ManagedEntity, config.ConfigVersion, spec.ConfigVersion, spec.Name)
	if err = cmp.Or(err, configurePortGroup(get[mo.DistributedVirtualSwitch](c.vcenter, *config.DistributedVirtualSwitch), &config, spec)); err != nil {
		return err
	}
	if config.Type != group.Config.Type && len(group.Vm) > 0 {
		return inUse(group.Self, group.Name)
	}
	if c.sent("spec", "description") {
		config.Description = spec.Description
	}
	group.Config = config
	c.setName(&group.ManagedEntity, name)
	c.reindex(c.datacenterOf(group.Self))
	return nil
}
