package vsphere

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// markerKey names the custom attribute, and on a VM the key of extraConfig, that holds the marker.
const markerKey = "invctl.marker"

func attributesField() field {
	return from(spec.Field{
		Name: "customAttributes", Type: spec.Map, NormalizeKey: refuseMarkerKey,
		PlatformKey: func(key string) bool { return startsWithAny(key, "com.vmware.", "AutoDeploy.") },
		Doc:         "Custom attributes by name. One that vCenter lacks is defined for this type of object, and the definition stays.",
	}, func(r *record) any {
		values := spec.Values{}
		for name, value := range r.attributes() {
			if name != markerKey {
				values[name] = value
			}
		}
		return values
	}, "customValue")
}

func refuseMarkerKey(key string) (string, error) {
	if strings.EqualFold(key, markerKey) {
		return "", fmt.Errorf("%s is where invctl keeps its marker: choose another key", markerKey)
	}
	return key, nil
}

// attributes returns the custom attributes that have a value.
func (r *record) attributes() map[string]string {
	values := map[string]string{}
	for _, base := range api.Prop[types.ArrayOfCustomFieldValue](r.entity, "customValue").CustomFieldValue {
		value, ok := base.(*types.CustomFieldStringValue)
		if !ok || value.Value == "" {
			continue
		}
		if def, known := r.tree.attributes[value.Key]; known {
			values[def.Name] = value.Value
		} else {
			r.stale = true
		}
	}
	return values
}

func (op *operation) setAttributes(ctx context.Context) error {
	attributes := op.Values.Record("customAttributes")
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if err := op.setAttribute(ctx, name, op.self.Type, attributes.Text(name)); err != nil {
			return err
		}
	}
	return nil
}

// setAttribute writes a value. An attribute that has to be defined first is for moType, or for all types if that is "".
func (op *operation) setAttribute(ctx context.Context, name, moType, value string) error {
	key, defined := op.attributeKey(name)
	if !defined && value == "" {
		return nil
	}
	if !defined {
		var err error
		if key, err = op.defineAttribute(ctx, name, moType); err != nil {
			return err
		}
	}
	_, err := send(ctx, op, methods.SetField, &types.SetField{This: *op.Content.CustomFieldsManager, Entity: op.self, Key: key, Value: value})
	return err
}

func (op *operation) attributeKey(name string) (int32, bool) {
	for key, def := range op.conn.tree().attributes {
		if def.Name == name && slices.Contains([]string{"", op.self.Type, op.kind.moType}, def.ManagedObjectType) {
			return key, true
		}
	}
	return 0, false
}

func (op *operation) defineAttribute(ctx context.Context, name, moType string) (int32, error) {
	op.defining.Lock()
	defer op.defining.Unlock()
	if key, defined := op.attributeKey(name); defined {
		return key, nil
	}
	manager := *op.Content.CustomFieldsManager
	_, err := send(ctx, op, methods.AddCustomFieldDef, &types.AddCustomFieldDef{This: manager, Name: name, MoType: moType})
	if err != nil && !fault.Is(err, &types.DuplicateName{}) {
		return 0, err
	}
	definitions, err := op.FetchOne(ctx, manager, "field")
	if err != nil {
		return 0, err
	}
	op.learn(definitions)
	if key, defined := op.attributeKey(name); defined {
		return key, nil
	}
	return 0, fmt.Errorf("vCenter does not list the custom attribute %q for a %s after defining it", name, op.kind.Name)
}
