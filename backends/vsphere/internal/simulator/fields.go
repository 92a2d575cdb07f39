package simulator

import (
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) handleFields() {
	handle(v, func(c *call, _ *mo.CustomFieldsManager, request *types.SetField) error {
		entity, err := need[mo.ManagedEntity](v, request.Entity)
		if err != nil {
			return err
		}
		return c.setField(entity, request.Value, func(field types.CustomFieldDef) bool { return field.Key == request.Key })
	})
	handle(v, func(c *call, entity *mo.ManagedEntity, request *types.SetCustomValue) error {
		return c.setField(entity, request.Value, func(field types.CustomFieldDef) bool { return field.Name == request.Key })
	})
}

func appliesTo(field types.CustomFieldDef, ref reference) bool {
	return field.ManagedObjectType == "" || isA(ref.Type, field.ManagedObjectType)
}

// setField sets the custom attribute that matches. An empty value removes it from the object.
func (v *vcenter) setField(entity *mo.ManagedEntity, value string, matches func(types.CustomFieldDef) bool) error {
	fields := v.registry.CustomFieldsManager().Field
	index := slices.IndexFunc(fields, func(field types.CustomFieldDef) bool { return matches(field) && appliesTo(field, entity.Self) })
	if index < 0 {
		return invalidArgument("key")
	}
	key := fields[index].Key
	entity.CustomValue = slices.DeleteFunc(entity.CustomValue, func(old types.BaseCustomFieldValue) bool { return old.GetCustomFieldValue().Key == key })
	if value != "" {
		entity.CustomValue = append(entity.CustomValue, &types.CustomFieldStringValue{CustomFieldValue: types.CustomFieldValue{Key: key}, Value: value})
	}
	entity.Value = slices.Clone(entity.CustomValue)
	return nil
}
