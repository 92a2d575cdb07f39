package vsphere_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
)

// viewer reads the simulator with plain govmomi, and none of the backend's code.
type viewer struct {
	*simulator.Server
	ctx context.Context
}

// look reads a path of the API's own property names, as conformance.Dig writes them. A path leads through references,
// and "_type" is the name of a value's type. See viewer.entity for what the API does not serve as a property.
func (l *lab) look(t *testing.T, kind, id, path string) string {
	return conformance.Dig(viewer{l.Server, t.Context()}.root(kind, id), path)
}

func (v viewer) root(kind, id string) conformance.Object {
	switch kind {
	case "TagCategory":
		return v.record(must(v.Tags.GetCategory(v.ctx, id)))
	case "Tag":
		return v.tag(id)
	case "Role":
		return v.role(id)
	case "VMGroup", "HostGroup", "Rule": // these are reached through their cluster
		id, _, _ = strings.Cut(id, ":")
		kind = "Cluster"
	case "StandardSwitch", "StandardPortGroup": // and these through their host
		id, _, _ = strings.Cut(id, ":")
		kind = "Host"
	}
	moType, differs := map[string]string{
		"Cluster": "ClusterComputeResource", "Host": "HostSystem", "DistributedSwitch": "VmwareDistributedVirtualSwitch", "PortGroup": "DistributedVirtualPortgroup",
	}[kind]
	if !differs {
		moType = kind
	}
	return v.entity(types.ManagedObjectReference{Type: moType, Value: id})
}

func (v viewer) entity(ref types.ManagedObjectReference) conformance.Object {
	return func(name string) any {
		switch name {
		case "_type":
			return ref.Type
		case "tags":
			return each(must(v.Tags.ListAttachedTags(v.ctx, ref)), v.tag)
		case "permissions":
			return each(must(object.NewAuthorizationManager(v.Client.Client).RetrieveEntityPermissions(v.ctx, ref, false)), v.permission)
		case "customAttributes":
			return v.customAttributes(ref)
		case "storagePolicy":
			return v.Policy(ref, 0)
		case "customization":
			return v.value(reflect.ValueOf(v.Customization(ref)))
		}
		return v.value(reflect.ValueOf(v.property(ref, name)))
	}
}

func (v viewer) property(ref types.ManagedObjectReference, name string) types.AnyType {
	var found []types.ObjectContent
	if err := v.Client.Retrieve(v.ctx, []types.ManagedObjectReference{ref}, []string{name}, &found); err != nil {
		panic(fmt.Errorf("read %s of %s: %w", name, ref, err))
	}
	if len(found[0].PropSet) == 0 {
		return nil
	}
	return found[0].PropSet[0].Val
}

func (v viewer) customAttributes(ref types.ManagedObjectReference) conformance.Object {
	return func(name string) any {
		var values []any // each type of object has its own definition of the name
		for _, field := range must(object.NewCustomFieldsManager(v.Client.Client).Field(v.ctx)) {
			if value := conformance.Dig(v.entity(ref), fmt.Sprintf("customValue[key=%d].value", field.Key)); field.Name == name && value != "" {
				values = append(values, value)
			}
		}
		return values
	}
}

func (v viewer) permission(permission types.Permission) conformance.Object {
	return func(name string) any {
		if name == "role" {
			return v.role(fmt.Sprint(permission.RoleId))
		}
		return v.record(permission)(name)
	}
}

func (v viewer) role(id string) conformance.Object {
	for _, role := range must(object.NewAuthorizationManager(v.Client.Client).RoleList(v.ctx)) {
		if fmt.Sprint(role.RoleId) == id {
			return v.record(role)
		}
	}
	panic("there is no role " + id)
}

func (v viewer) tag(id string) conformance.Object {
	tag := must(v.Tags.GetTag(v.ctx, id))
	return func(name string) any {
		switch name {
		case "category":
			return v.record(must(v.Tags.GetCategory(v.ctx, tag.CategoryID)))
		case "attached":
			var entities []any
			for _, attached := range must(v.Tags.ListAttachedObjects(v.ctx, id)) {
				entities = append(entities, v.entity(attached.Reference()))
			}
			return entities
		}
		return v.record(tag)(name)
	}
}

func each[T any](items []T, view func(T) conformance.Object) (objects []any) {
	for _, item := range items {
		objects = append(objects, view(item))
	}
	return objects
}

// record shows the fields of one of govmomi's structs. Text has further forms: "NAME:base64" decodes it,
// "NAME:position" is the number that ends the key of an uplink's port, and "NAME:unmarked" ends before the line that holds invctl's marker.
func (v viewer) record(data any) conformance.Object {
	fields := reflect.Indirect(reflect.ValueOf(data))
	return func(attribute string) any {
		if attribute == "_type" {
			return fields.Type().Name()
		}
		name, form, _ := strings.Cut(attribute, ":")
		value := v.value(fields.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) }))
		switch text := fmt.Sprint(value); form {
		case "base64":
			return string(must(base64.StdEncoding.DecodeString(text)))
		case "position":
			return text[strings.LastIndex(text, "-")+1:]
		case "unmarked":
			return text[:max(strings.LastIndex(text, "\n"), 0)]
		}
		return value
	}
}

func (v viewer) value(value reflect.Value) any {
	switch value.Kind() {
	case reflect.Invalid:
		return nil
	case reflect.Pointer, reflect.Interface:
		return v.value(value.Elem())
	case reflect.Slice:
		items := make([]any, value.Len())
		for i := range items {
			items[i] = v.value(value.Index(i))
		}
		return items
	case reflect.Struct:
		if ref, ok := value.Interface().(types.ManagedObjectReference); ok {
			return v.entity(ref)
		}
		if strings.HasPrefix(value.Type().Name(), "ArrayOf") {
			return v.value(value.Field(0))
		}
		return v.record(value.Interface())
	default:
		return value.Interface()
	}
}
