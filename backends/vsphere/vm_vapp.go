package vsphere

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const vAppPath = "config.vAppConfig"

func vAppFields() []field {
	return []field{
		from(spec.Field{
			Name: "vAppProperties", Type: spec.Map, Flags: spec.AlwaysShared | spec.MayBeSecret, Equal: sameOption, Effect: vAppEffect,
			Doc:       "Values for the properties that its OVF defines, which the guest reads as it starts; null goes back to the default.",
			SecretKey: func(key string) bool { return isSecretName(strings.NewReplacer("-", "", "_", "").Replace(key)) },
			GuestKey:  func(string) bool { return true },
		}, readVAppProperties, vAppPath).needing("vAppKeys"),
		fact("vAppKeys", spec.List, "The vApp properties that can be set.", func(r *record) any {
			return spec.ListOf(slices.Sorted(maps.Keys(vAppProperties(r.entity))))
		}, vAppPath),
	}
}

// vAppProperties has those that a user may set, by the names that the guest sees.
func vAppProperties(vm entity) map[string]types.VAppPropertyInfo {
	properties := map[string]types.VAppPropertyInfo{}
	for _, property := range api.Prop[types.VmConfigInfo](vm, vAppPath).Property {
		if orZero(property.UserConfigurable) && property.Type != "expression" {
			properties[propertyKey(property.ClassId, property.Id, property.InstanceId)] = property
		}
	}
	return properties
}

func propertyKey(class, id, instance string) string {
	return strings.Join(slices.DeleteFunc([]string{class, id, instance}, func(part string) bool { return part == "" }), ".")
}

func isPassword(property types.VAppPropertyInfo) bool {
	return strings.HasPrefix(property.Type, "password")
}

func readVAppProperties(r *record) any {
	values := spec.Values{}
	for key, property := range vAppProperties(r.entity) {
		if isPassword(property) { // vCenter never returns one
			values[key] = spec.Unknown{}
		} else if property.Value != "" {
			values[key] = property.Value
		}
	}
	return values
}

func vAppEffect(edit spec.Edit) (spec.Effect, error) {
	if edit.Before == (spec.Unknown{}) && edit.After == nil {
		return "", errors.New("vCenter does not show a password, so invctl cannot tell whether it has been cleared: leave it out")
	}
	return needsStop(edit)
}

// checkVAppProperties leaves a package to checkContents. It lets pass a template that is yet to be made, as that was not read.
func checkVAppProperties(r *review) {
	owner := r.Live
	switch {
	case !r.sets("vAppProperties"), r.isNew() && isDeployed(r.Want), r.isNew() && r.Want["template"] != nil && r.Want.Ref("template").ID == "":
		return
	case r.isNew():
		owner = r.template()
	}
	declared, known := r.Stated.Record("vAppProperties"), owner.Texts("vAppKeys")
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		if declared[key] != nil && !slices.Contains(known, key) {
			r.report("vAppProperties", "%v", errNoSuchProperty(key, known))
		}
	}
}

func errNoSuchProperty(key string, known []string) error {
	if len(known) == 0 {
		return fmt.Errorf("it has no vApp property %s, nor any other: only a VM that comes from an OVF has them", key)
	}
	return fmt.Errorf("it has no vApp property %s that can be set: choose among %s", key, strings.Join(known, ", "))
}

// vAppChanges sets the call's properties on a VM that has, or will inherit, those of vm. It is nil if there are none.
func (op *operation) vAppChanges(vm entity) (types.BaseVmConfigSpec, error) {
	values, properties := op.Values.Record("vAppProperties"), vAppProperties(vm)
	var changes []types.VAppPropertySpec
	for _, key := range slices.Sorted(maps.Keys(values)) {
		property, defined := properties[key]
		value := values.Text(key)
		switch {
		case !defined && value == "":
			continue
		case !defined:
			return nil, errNoSuchProperty(key, slices.Sorted(maps.Keys(properties)))
		case isPassword(property):
			value = oneLine(value)
		case property.Type == "boolean" && strings.EqualFold(value, "true"): // vCenter takes only these two spellings
			value = "True"
		case property.Type == "boolean" && strings.EqualFold(value, "false"):
			value = "False"
		}
		changes = append(changes, types.VAppPropertySpec{
			ArrayUpdateSpec: types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationEdit},
			Info:            &types.VAppPropertyInfo{Key: property.Key, Value: api.TextToSend(value)},
		})
	}
	if changes == nil {
		return nil, nil
	}
	return &types.VmConfigSpec{Property: changes}, nil
}
