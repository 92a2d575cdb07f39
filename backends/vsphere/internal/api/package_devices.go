package api

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/ovf"
)

type hardwareItem = ovf.ResourceAllocationSettingData

// hardware lists the devices of a deployment option or, without one, of the default.
func (p *Package) hardware(configuration string) []hardwareItem {
	if options := p.envelope.DeploymentOption; configuration == "" && options != nil && len(options.Configuration) > 0 {
		isDefault := func(option ovf.DeploymentOptionConfiguration) bool { return option.Default != nil && *option.Default }
		configuration = options.Configuration[max(slices.IndexFunc(options.Configuration, isDefault), 0)].ID
	}
	if len(p.envelope.VirtualSystem.VirtualHardware) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.envelope.VirtualSystem.VirtualHardware[0].Item), func(item hardwareItem) bool {
		return item.ResourceType == nil || item.Configuration != nil && !slices.Contains(strings.Fields(*item.Configuration), configuration)
	})
}

// Platform gives its firmware and its hardware version, such as vmx-15. The version is "" where vCenter has a choice.
func (p *Package) Platform() (firmware, version string) {
	if len(p.envelope.VirtualSystem.VirtualHardware) == 0 {
		return "", ""
	}
	section, firmware := p.envelope.VirtualSystem.VirtualHardware[0], "bios"
	for _, setting := range slices.Concat(section.Config, section.ExtraConfig) {
		if setting.Key == "firmware" {
			firmware = strings.ToLower(setting.Value)
		}
	}
	if section.System != nil && section.System.VirtualSystemType != nil && strings.Count(*section.System.VirtualSystemType, "vmx-") == 1 {
		version = strings.TrimSpace(*section.System.VirtualSystemType)
	}
	return firmware, version
}

// NICs counts the network cards of a deployment option.
func (p *Package) NICs(configuration string) (count int) {
	for _, item := range p.hardware(configuration) {
		if *item.ResourceType == ovf.EthernetAdapter {
			count++
		}
	}
	return count
}

// Disks has the size in bytes of each disk of a deployment option, by a slot such as scsi0:0. The size is 0 where a
// property decides it. The result is nil if the descriptor leaves the place of any disk to vCenter.
func (p *Package) Disks(configuration string) map[string]int64 {
	if sections := p.envelope.VirtualSystem.VirtualHardware; len(sections) == 0 || len(sections[0].StorageItem) > 0 { // as in OVF 2
		return nil
	}
	items, sizes := p.hardware(configuration), map[string]int64{}
	for _, item := range items {
		if *item.ResourceType != ovf.DiskDrive {
			continue
		}
		at := slices.IndexFunc(items, func(controller hardwareItem) bool { return item.Parent != nil && controller.InstanceID == *item.Parent })
		if at < 0 || busOf(items[at]) == "" || items[at].Address == nil || item.AddressOnParent == nil || len(item.HostResource) == 0 {
			return nil
		}
		sizes[busOf(items[at])+*items[at].Address+":"+*item.AddressOnParent] = p.capacity(path.Base(item.HostResource[0]))
	}
	return sizes
}

func busOf(controller hardwareItem) string {
	switch model := controller.ResourceSubType; {
	case *controller.ResourceType == ovf.ParallelScsiHba:
		return "scsi"
	case *controller.ResourceType == ovf.IdeController:
		return "ide"
	case model != nil && strings.Contains(strings.ToLower(*model), "ahci"):
		return "sata"
	case model != nil && strings.Contains(strings.ToLower(*model), "nvme"):
		return "nvme"
	}
	return ""
}

func (p *Package) capacity(diskID string) int64 {
	if p.envelope.Disk == nil {
		return 0
	}
	for _, disk := range p.envelope.Disk.Disks {
		if size, err := strconv.ParseInt(disk.Capacity, 10, 64); err == nil && disk.DiskID == diskID {
			if disk.CapacityAllocationUnits != nil {
				size *= ovf.ParseCapacityAllocationUnits(*disk.CapacityAllocationUnits)
			}
			return size
		}
	}
	return 0
}
