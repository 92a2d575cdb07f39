package simulator

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// checkPath refuses a path that the declared types lack, even if this object's subtype has it. vCenter does the same.
func (v *vcenter) checkPath(kind, path string) error {
	declared := managedType(kind)
	if declared == nil {
		return refuse(&types.InvalidType{Argument: kind}, "The type %q is unknown.", kind)
	}
	var field mo.Field
	if field.FromString(path) {
		declared = v.declaredAt(declared, field.Path)
		if declared != nil && (field.Key == nil || declared.Kind() == reflect.Slice) {
			return nil
		}
	}
	return refuse(&types.InvalidProperty{Name: path}, "%s has no property %q.", kind, path)
}

func (v *vcenter) declaredAt(kind reflect.Type, path string) reflect.Type {
	for name := range strings.SplitSeq(path, ".") {
		switch kind.Kind() {
		case reflect.Pointer:
			kind = kind.Elem()
		case reflect.Interface:
			kind, _ = types.TypeFunc()(strings.TrimPrefix(kind.Name(), "Base"))
		}
		if kind == nil || kind.Kind() != reflect.Struct || kind == reflect.TypeFor[reference]() {
			return nil
		}
		field, found := kind.FieldByName(goName(name))
		if !found || apiName(name) != name || field.Tag.Get("vim") > v.options.APIVersion { // no part of a version has two digits
			return nil
		}
		kind = field.Type
	}
	return kind
}

func allProperties(kind string) []string {
	var names []string
	for _, field := range reflect.VisibleFields(managedType(kind)) {
		if !field.Anonymous && field.Name != "Self" {
			names = append(names, apiName(field.Name))
		}
	}
	return names
}

// properties is the managed object within one of the simulator's objects.
func (c *call) properties(object mo.Reference) reflect.Value {
	if view, ok := object.(*mo.ContainerView); ok {
		view.View = c.contained(view)
	}
	if vm, ok := object.(*vcsim.VirtualMachine); ok {
		vm.DisabledMethod = c.disabledMethods(&vm.VirtualMachine)
	}
	if dvs, ok := object.(*mo.VmwareDistributedVirtualSwitch); ok {
		dvs.Summary.Vm = nil
		for _, group := range all[mo.Network](c.vcenter, dvs.Portgroup) {
			dvs.Summary.Vm = append(dvs.Summary.Vm, group.Vm...)
		}
	}
	if cluster, ok := object.(*vcsim.ClusterComputeResource); ok {
		cluster.Configuration.DrsConfig = c.clusterConfig(cluster.Self).DrsConfig
	}
	value := reflect.ValueOf(object).Elem()
	for value.Type().PkgPath() != reflect.TypeFor[mo.Folder]().PkgPath() {
		value = value.Field(0)
	}
	return value
}

// readProperty returns the value at a path such as config.extraConfig["key"], or nil if it is unset.
func readProperty(object reflect.Value, path string) any {
	var field mo.Field
	field.FromString(path)
	value := fieldAt(object, field.Path)
	if field.Key != nil {
		if value = itemWithKey(value, field.Key); field.Item != "" {
			value = fieldAt(value, field.Item)
		}
	}
	switch {
	case !value.IsValid():
		return nil
	case value.Kind() == reflect.Slice:
		return asArray(value)
	case value.IsZero() && (value.Kind() == reflect.String || value.Type() == reflect.TypeFor[reference]()):
		return nil
	}
	return value.Interface()
}

func itemWithKey(list reflect.Value, key any) reflect.Value {
	for i := 0; list.IsValid() && i < list.Len(); i++ {
		if own := fieldAt(list.Index(i), "key"); own.IsValid() && own.Interface() == key {
			return concrete(list.Index(i))
		}
	}
	return reflect.Value{}
}

// asArray wraps a list in the ArrayOf type that carries it on the wire.
func asArray(list reflect.Value) any {
	element := strings.TrimPrefix(list.Type().Elem().Name(), "Base")
	switch element {
	case "string":
		element = "String"
	case "int32":
		element = "Int"
	case "int64":
		element = "Long"
	case "uint8":
		element = "Byte"
	}
	kind, known := types.TypeFunc()("ArrayOf" + element)
	if !known {
		return nil
	}
	array := reflect.New(kind).Elem()
	array.Field(0).Set(list)
	return array.Interface()
}

// denial is a property that the user lacks the privilege to read.
type denial struct {
	object, path string
	fault        error // in place of NoPermission
}

func (d *denial) covers(ref reference, path string) bool {
	below := func(path, parent string) bool {
		return strings.HasPrefix(path, parent+".") || strings.HasPrefix(path, parent+"[")
	}
	return (d.object == ref.Value || isA(ref.Type, d.object)) && (path == d.path || below(path, d.path) || below(d.path, path))
}

// unreadable returns the fault, if any, that takes a property's place.
func (c *call) unreadable(ref reference, path string) error {
	if c.session == nil {
		return notAuthenticated(ref)
	}
	if at := slices.IndexFunc(c.denials, func(d *denial) bool { return d.covers(ref, path) }); at >= 0 && !c.private {
		return cmp.Or(c.denials[at].fault, refuse(&types.NoPermission{Object: new(ref), PrivilegeId: "System.Read"}, "Permission to perform this operation was denied."))
	}
	return nil
}

// read collects properties of one object. The values are the inventory's own: encode them before the next call.
func (c *call) read(object mo.Reference, paths []string) types.ObjectContent {
	content := types.ObjectContent{Obj: object.Reference()}
	properties := c.properties(object)
	for _, path := range paths {
		if err := c.unreadable(content.Obj, path); err != nil {
			content.MissingSet = append(content.MissingSet, types.MissingProperty{Path: path, Fault: localize(err)})
		} else if value := readProperty(properties, path); value != nil {
			content.PropSet = append(content.PropSet, types.DynamicProperty{Name: path, Val: value})
		}
	}
	return content
}
