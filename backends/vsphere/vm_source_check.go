package vsphere

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/spec"
)

// contents is nil unless the plan has looked into a new VM's OVF or library item.
func (r *review) contents() *sourceContents {
	if found, ok := r.Source[contentsKey].(*sourceContents); ok && found.problem == "" && found.unread == "" {
		return found
	}
	return nil
}

func (r *review) sourceField() string {
	if r.Want["libraryItem"] != nil {
		return "libraryItem"
	}
	return "ovf"
}

func checkContents(r *review) {
	if found, ok := r.Source[contentsKey].(*sourceContents); ok && found.problem != "" {
		r.report(r.sourceField(), "%s", found.problem)
	}
	found := r.contents()
	if found == nil {
		return
	}
	source, configuration := "template", r.Want.Record("ovf").Text("configuration")
	if found.isOVF {
		source = "OVF"
		for _, err := range []error{checkNetworks(r.Want, found.networks), checkConfiguration(r.Want, found.configurations)} {
			if err != nil {
				r.report(r.sourceField(), "%v", err)
			}
		}
	}
	if err := checkProperties(r.Want, found.properties); err != nil {
		r.report("vAppProperties", "%v", err)
	}
	if found.disks != nil && found.disks(configuration) != nil {
		r.checkDisksAgainst(source, found.disks(configuration))
	}
	slots, known := r.nicsAtCreation()
	if !known {
		return
	}
	for _, nic := range r.Want.Records("nics") {
		if err := checkNewNIC(nic); err != nil && !slices.Contains(found.nics(configuration), nic.Int("slot")) {
			r.report("nics", "%v", err)
		}
	}
	for _, nic := range r.Want.Record("customization").Records("nics") {
		if !slices.Contains(slots, nic.Int("slot")) {
			r.report("customization", "%v", errNoSuchNIC(nic))
		}
	}
}

// checkNetworks wants each of an OVF's networks mapped, since vCenter would pick any.
func checkNetworks(vm spec.Values, names []string) error {
	for _, name := range slices.Sorted(maps.Keys(vm.Record("ovf").Record("networks"))) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("ovf.networks has %q, but the OVF's networks are %q", name, names)
		}
	}
	for _, name := range names {
		if mappedNetwork(vm, name) == (spec.Ref{}) {
			return fmt.Errorf("the OVF has a network %q: say under ovf.networks which of yours that is", name)
		}
	}
	return nil
}

func checkConfiguration(vm spec.Values, names []string) error {
	if chosen := vm.Record("ovf").Text("configuration"); chosen != "" && !slices.Contains(names, chosen) {
		return fmt.Errorf("ovf.configuration is %q, but the OVF's are %q", chosen, names)
	}
	return nil
}

// checkProperties holds a new VM's vApp properties against the types that its source gives them. It quotes no value.
func checkProperties(vm spec.Values, typesByKey map[string]string) error {
	properties := vm.Record("vAppProperties")
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		kind, defined := typesByKey[key]
		text := properties.Text(key) // empty for a secret
		_, notNumber := strconv.ParseInt(text, 10, 64)
		switch {
		case properties[key] == nil || properties[key] == "":
		case !defined:
			return errNoSuchProperty(key, slices.Sorted(maps.Keys(typesByKey)))
		case text == "":
		case kind == "boolean" && !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false"):
			return fmt.Errorf("the vApp property %s takes true or false", key)
		case strings.HasPrefix(strings.TrimLeft(kind, "us"), "int") && notNumber != nil:
			return fmt.Errorf("the vApp property %s takes a whole number", key)
		}
	}
	return nil
}

// nicsAtCreation lists the slots of the NICs that a new VM has when it is customized.
func (r *review) nicsAtCreation() (slots []int64, known bool) {
	parts := r.devices("nics")
	switch found, template := r.contents(), r.Want.Ref("template"); {
	case found != nil && found.nics != nil:
		slots = slices.Clone(found.nics(r.Want.Record("ovf").Text("configuration")))
	case template.ID == "" || r.Want.Bool("linkedClone"): // it has the devices of what was not read
		return nil, false
	}
	for _, nic := range parts {
		slots = append(slots, nic.Int("slot"))
	}
	slices.Sort(slots)
	return slices.Compact(slots), true
}

func checkStoredCustomization(r *review) {
	stored, ok := r.Source[customizationKey].(*storedCustomization)
	if !ok || stored.unread != "" {
		return
	}
	if stored.problem != "" {
		r.report("customization", "%s", stored.problem)
		return
	}
	custom := r.Want.Record("customization")
	name := custom.Text("stored")
	if asksForName(stored.Identity) {
		r.report("customization", "the customization specification %q asks for the guest's name at each deployment: have it use the VM's name", name)
	}
	slots, known := r.nicsAtCreation()
	if !known {
		return
	}
	if len(stored.NicSettingMap) != len(slots) {
		r.report("customization", "%v", errOtherNICCount(name, len(stored.NicSettingMap), len(slots)))
		return
	}
	for i, slot := range slots {
		isIPv4 := func(nic spec.Values) bool { return !strings.Contains(nic.Text("address"), ":") }
		_, asks := stored.NicSettingMap[i].Adapter.Ip.(*types.CustomizationUnknownIpGenerator)
		if asks && !slices.ContainsFunc(partsWith(custom.Records("nics"), "slot", slot), isIPv4) {
			r.report("customization", "the customization specification %q asks for the address of NIC %d: state it under customization.nics", name, slot)
		}
	}
}

func asksForName(identity types.BaseCustomizationIdentitySettings) bool {
	var name types.BaseCustomizationName
	switch guest := identity.(type) {
	case *types.CustomizationLinuxPrep:
		name = guest.HostName
	case *types.CustomizationSysprep:
		name = guest.UserData.ComputerName
	}
	_, asks := name.(*types.CustomizationUnknownName)
	return asks
}

func warnOfUnreadSource(r *review) {
	const message = "the plan could not look into it, so a mistake will show only when the VM is made: %s"
	if found, ok := r.Source[contentsKey].(*sourceContents); ok && found.unread != "" {
		r.report(r.sourceField(), message, found.unread)
	}
	if stored, ok := r.Source[customizationKey].(*storedCustomization); ok && stored.unread != "" {
		r.report("customization", message, stored.unread)
	}
}
