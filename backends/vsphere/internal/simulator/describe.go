package simulator

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/tap"
)

// readPrefixes start the names of the methods that change no inventory. An unknown method counts as a write.
var readPrefixes = []string{
	"Retrieve", "ContinueRetrieve", "CancelRetrieve", "WaitFor", "CancelWaitFor", "CheckForUpdates", "Query", "Find",
	"Fetch", "Has", "Read", "Get", "Search", "PlaceVm", "CurrentTime", "Login", "Logout", "SessionIsActive",
	"CreateContainerView", "CreateListView", "ModifyListView", "ResetListView", "DestroyView", "CreateFilter",
	"DestroyPropertyFilter", "CreatePropertyCollector", "DestroyPropertyCollector", "CreateCollectorFor",
	"DestroyCollector", "SetCollectorPageSize", "ResetCollector", "RewindCollector", "DVSManagerLookup",
	"CreateImportSpec", "RecommendDatastores",
}

// describe is a SOAP call as the tap sees it. A manager's call about one entity has that entity as its target.
func describe(method *vcsim.Method) tap.Call {
	target := method.This
	if field := reflect.ValueOf(method.Body).Elem().FieldByName("Entity"); field.IsValid() {
		if entity, ok := field.Interface().(reference); ok {
			target = entity
		}
	}
	return tap.Call{
		Method: method.Name,
		Target: target.Value,
		Detail: detail(method.Body),
		Write:  !slices.ContainsFunc(readPrefixes, func(prefix string) bool { return strings.HasPrefix(method.Name, prefix) }),
	}
}

// detail is the objects that a call moves, the name it gives, or the fields it sets: never a field's value.
func detail(body any) string {
	switch request := body.(type) {
	case *types.MoveIntoFolder_Task:
		return joinValues(request.List...)
	case *types.MoveIntoResourcePool:
		return joinValues(request.List...)
	case *types.MoveInto_Task:
		return joinValues(request.Host...)
	case *types.MoveHostInto_Task:
		return request.Host.Value
	case *types.RemoveDatastore:
		return request.Datastore.Value
	case *types.PowerOnMultiVM_Task:
		return joinValues(request.Vm...)
	case *types.SetField:
		return strconv.Itoa(int(request.Key))
	case *types.RemoveAuthorizationRole:
		return strconv.Itoa(int(request.RoleId))
	case *types.SetEntityPermissions:
		return join(request.Permission, func(p types.Permission) string { return p.Principal })
	case *types.AddDVPortgroup_Task:
		return join(request.Spec, func(spec types.DVPortgroupConfigSpec) string { return spec.Name })
	case *types.ReconfigVM_Task:
		return strings.Join(setFields(request.Spec), ",")
	case *types.RelocateVM_Task:
		return strings.Join(setFields(request.Spec), ",")
	case *types.ReconfigureComputeResource_Task:
		return strings.Join(setFields(request.Spec), ",")
	}
	for _, path := range []string{"name", "newName", "user", "config.name", "spec.name", "spec.hostName", "spec.localPath", "spec.configSpec.name"} {
		if name := fieldAt(reflect.ValueOf(body), path); name.Kind() == reflect.String {
			return name.String()
		}
	}
	return ""
}

func joinValues(refs ...reference) string {
	return join(refs, func(ref reference) string { return ref.Value })
}

func join[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ",")
}
