package simulator

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// changeVApp adds properties, and edits their values. That of a password is never shown again.
func (d *draft) changeVApp(base types.BaseVmConfigSpec) error {
	if base == nil {
		return nil
	}
	if d.power != poweredOff {
		return wrongPowerState(d.power, poweredOff)
	}
	if d.config.VAppConfig == nil {
		d.config.VAppConfig = &types.VmConfigInfo{}
	}
	info := d.config.VAppConfig.GetVmConfigInfo()
	d.passwords = map[string]string{}
	for _, change := range base.GetVmConfigSpec().Property {
		if change.Operation == types.ArrayUpdateOperationAdd {
			info.Property = append(info.Property, *change.Info)
			continue
		}
		at := slices.IndexFunc(info.Property, func(property types.VAppPropertyInfo) bool { return property.Key == change.Info.Key })
		if at < 0 {
			return invalidArgument("vAppConfig.property.key")
		}
		switch property, value := &info.Property[at], change.Info.Value; {
		case property.Type == "boolean" && !slices.Contains([]string{"", "True", "False"}, value):
			return refuse(&types.InvalidPropertyValue{}, "Invalid value '%s' specified for property '%s'.", value, property.Id)
		case strings.HasPrefix(property.Type, "password"):
			d.passwords[property.Id] = value
		default:
			property.Value = value
		}
	}
	return nil
}

// VAppPassword returns what a VM's property of the type password was last set to.
func (s *Server) VAppPassword(vm types.ManagedObjectReference, id string) (password string) {
	s.control(func(v *vcenter) { password = v.guests[vm].passwords[id] })
	return password
}
