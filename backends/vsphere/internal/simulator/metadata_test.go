package simulator

import (
	"net/http"
	"strings"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (f *fixture) failsWith(text string, err error) {
	f.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		f.t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func TestTagAttachments(t *testing.T) {
	f := setUp(t)
	manager, vm := f.tagManager(), f.vm("web")
	category := must(manager.CreateCategory(f.ctx, &tags.Category{Name: "env", Cardinality: "SINGLE", AssociableTypes: []string{"VirtualMachine"}}))
	dev := must(manager.CreateTag(f.ctx, &tags.Tag{Name: "dev", CategoryID: category}))
	prod := must(manager.CreateTag(f.ctx, &tags.Tag{Name: "prod", CategoryID: category}))
	f.ok(manager.AttachTag(f.ctx, dev, vm))
	f.ok(manager.AttachTag(f.ctx, dev, vm))
	f.failsWith("cardinality", manager.AttachTag(f.ctx, prod, vm))
	f.failsWith("cardinality", manager.AttachMultipleTagsToObject(f.ctx, []string{prod}, vm))
	f.failsWith("cannot be attached", manager.AttachTag(f.ctx, prod, f.cluster))
	f.failsWith("404", manager.AttachTag(f.ctx, prod, reference{Type: "VirtualMachine", Value: "vm-0"}))

	attached := func(tag string) []reference {
		return refs(must(manager.ListAttachedObjectsOnTags(f.ctx, []string{tag}))[0].ObjectIDs...)
	}
	f.ok(manager.DetachMultipleTagsFromObject(f.ctx, []string{dev}, vm))
	f.ok(manager.AttachTagToMultipleObjects(f.ctx, prod, []mo.Reference{vm}))
	f.equal([][]reference{attached(dev), attached(prod)}, [][]reference{nil, refs(vm)})
	f.ok(f.destroy(vm))
	f.equal(attached(prod), refs())
}

func TestTagDefinitions(t *testing.T) {
	f := setUp(t)
	manager := f.tagManager()
	f.failsWith("invalid_argument", errorOf(manager.CreateCategory(f.ctx, &tags.Category{Name: "env", Cardinality: "single"})))
	f.failsWith("404", errorOf(manager.CreateTag(f.ctx, &tags.Tag{Name: "dev", CategoryID: "urn:none"})))
	id := must(manager.CreateCategory(f.ctx, &tags.Category{Name: "env", Cardinality: "SINGLE", AssociableTypes: []string{"Folder"}}))
	must(manager.CreateCategory(f.ctx, &tags.Category{Name: "taken", Cardinality: "SINGLE"}))
	f.ok(manager.UpdateCategory(f.ctx, &tags.Category{ID: id, Cardinality: "MULTIPLE", AssociableTypes: []string{"Datastore", "Folder"}}))
	f.failsWith("invalid_argument", manager.UpdateCategory(f.ctx, &tags.Category{ID: id, Cardinality: "SINGLE"}))
	f.failsWith("invalid_argument", manager.UpdateCategory(f.ctx, &tags.Category{ID: id, AssociableTypes: []string{"Folder"}}))
	f.failsWith("already_exists", manager.UpdateCategory(f.ctx, &tags.Category{ID: id, Name: "taken"}))
	f.equal(must(manager.GetCategory(f.ctx, id)), &tags.Category{ID: id, Name: "env", Cardinality: "MULTIPLE", AssociableTypes: []string{"Datastore", "Folder"}})

	tag := must(manager.CreateTag(f.ctx, &tags.Tag{Name: "dev", Description: "first", CategoryID: id}))
	must(manager.CreateTag(f.ctx, &tags.Tag{Name: "taken", CategoryID: id}))
	f.failsWith("already_exists", manager.UpdateTag(f.ctx, &tags.Tag{ID: tag, Name: "taken"}))
	cleared := map[string]map[string]string{"update_spec": {"description": ""}}
	f.ok(manager.Do(f.ctx, manager.Resource("/com/vmware/cis/tagging/tag").WithID(tag).Request(http.MethodPatch, cleared), nil))
	f.equal(must(manager.GetTag(f.ctx, tag)), &tags.Tag{ID: tag, Name: "dev", CategoryID: id})
}

func TestPermissionsMergePerPrincipal(t *testing.T) {
	f := setUp(t, Options{Principals: []string{"ann", "bob"}})
	manager, folder := object.NewAuthorizationManager(f.client), f.folder(f.folders.VmFolder, "team").Reference()
	grant := func(principal string, role int32) error {
		return manager.SetEntityPermissions(f.ctx, folder, []types.Permission{{Principal: principal, RoleId: role}})
	}
	f.ok(grant("ann", -1))
	f.ok(grant("bob", -1))
	f.ok(grant("ann", -2))
	f.fails(&types.NotFound{}, grant("ann", 12345))
	f.fails(&types.UserNotFound{}, grant("eve", -1))
	want := []types.Permission{{Entity: &folder, Principal: "bob", RoleId: -1}, {Entity: &folder, Principal: "ann", RoleId: -2}}
	f.equal(must(manager.RetrieveEntityPermissions(f.ctx, folder, false)), want)
	f.equal(read[mo.Folder](f, folder).Permission, want)
	f.equal(len(must(manager.RetrieveEntityPermissions(f.ctx, folder, true))), 4) // with the root folder's two
	f.equal(len(must(manager.RetrieveAllPermissions(f.ctx))), 4)

	f.ok(manager.RemoveEntityPermission(f.ctx, folder, "bob", false))
	f.fails(&types.NotFound{}, manager.RemoveEntityPermission(f.ctx, folder, "bob", false))
	f.ok(f.destroy(folder))
	f.equal(len(must(manager.RetrieveAllPermissions(f.ctx))), 2)
}

func TestRoles(t *testing.T) {
	f := setUp(t)
	manager, cluster := object.NewAuthorizationManager(f.client), f.cluster.Reference()
	must(manager.AddRole(f.ctx, "first", nil))
	id := must(manager.AddRole(f.ctx, "second", nil))
	f.fails(&types.AlreadyExists{}, manager.UpdateRole(f.ctx, id, "first", nil))
	f.fails(&types.InvalidArgument{}, manager.UpdateRole(f.ctx, id, "second", []string{"No.Such"}))
	f.fails(&types.InvalidArgument{}, manager.RemoveRole(f.ctx, -2, false))
	f.ok(manager.UpdateRole(f.ctx, id, "operator", []string{"Folder.Create"}))
	f.equal(must(manager.RoleList(f.ctx)).ByName("operator").Privilege, []string{"Folder.Create", "System.Anonymous", "System.Read", "System.View"})

	f.ok(manager.SetEntityPermissions(f.ctx, cluster, []types.Permission{{Principal: "ann", RoleId: id}}))
	f.fails(&types.RemoveFailed{}, manager.RemoveRole(f.ctx, id, true))
	f.equal(len(must(manager.RetrieveRolePermissions(f.ctx, id))), 1)
	f.ok(manager.RemoveRole(f.ctx, id, false))
	f.equal(must(manager.RetrieveEntityPermissions(f.ctx, cluster, false)), []types.Permission{})
}

func TestCustomAttributes(t *testing.T) {
	f := setUp(t)
	manager := must(object.GetCustomFieldsManager(f.client))
	everywhere, onVMs := must(manager.Add(f.ctx, "owner", "", nil, nil)), must(manager.Add(f.ctx, "role", "VirtualMachine", nil, nil))
	f.fails(&types.InvalidArgument{}, manager.Set(f.ctx, f.cluster.Reference(), onVMs.Key, "web"))
	f.fails(&types.ManagedObjectNotFound{}, manager.Set(f.ctx, reference{Type: "Folder", Value: "group-0"}, everywhere.Key, "ann"))
	f.ok(f.cluster.SetCustomValue(f.ctx, "owner", "ann"))
	f.equal(len(read[mo.ClusterComputeResource](f, f.cluster).CustomValue), 1)
	f.ok(manager.Set(f.ctx, f.cluster.Reference(), everywhere.Key, ""))
	f.equal(len(read[mo.ClusterComputeResource](f, f.cluster).CustomValue), 0)
}
