package simulator

import (
	"context"
	"errors"
	"net/url"
	"testing"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/tap"
)

func inBothModes(t *testing.T, test func(*fixture)) {
	t.Run("corrected", func(t *testing.T) { test(setUp(t)) })
	t.Run("stock", func(t *testing.T) { test(setUp(t, Options{Stock: true})) })
}

func TestTapSeesWritesWithTheirTargets(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		root, manager := f.folders.VmFolder, f.tagManager()
		outer, inner := f.folder(root, "outer"), f.folder(root, "inner")
		f.ok(f.move(outer, inner))
		f.ok(object.NewAuthorizationManager(f.client).SetEntityPermissions(f.ctx, inner.Reference(), []types.Permission{{Principal: "ann", RoleId: -1}}))
		category := must(manager.CreateCategory(f.ctx, &tags.Category{Name: "env", Cardinality: "SINGLE"}))
		tag := must(f.Tags.CreateTag(f.ctx, &tags.Tag{Name: "unseen", CategoryID: category}))
		must(object.NewFolder(f.Client.Client, root.Reference()).CreateFolder(f.ctx, "unseen"))
		f.ok(manager.AttachTag(f.ctx, tag, outer))
		must(manager.GetAttachedTags(f.ctx, outer))
		f.allVMs("name")
		f.equal(f.Writes(), []tap.Call{
			{Method: "CreateFolder", Target: root.Reference().Value, Detail: "outer", Write: true},
			{Method: "CreateFolder", Target: root.Reference().Value, Detail: "inner", Write: true},
			{Method: "MoveIntoFolder_Task", Target: outer.Reference().Value, Detail: inner.Reference().Value, Write: true},
			{Method: "SetEntityPermissions", Target: inner.Reference().Value, Detail: "ann", Write: true},
			{Method: "category.create", Detail: "env", Write: true},
			{Method: "tag-association.attach", Target: tag, Detail: outer.Reference().Value, Write: true},
		})
	})
}

func TestFaults(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		manager := f.tagManager()
		for name, test := range map[string]struct {
			fault   tap.Fault
			error   string
			changes bool
		}{
			"none": {tap.None, "", true}, "refuse": {tap.Refuse, "was refused", false}, "busy": {tap.Busy, "503", false},
			"lose": {tap.LoseReply, "EOF", true}, "ignore": {tap.Ignore, "", false},
		} {
			f.Intercept(func(call tap.Call) tap.Fault { return map[bool]tap.Fault{true: test.fault}[call.Write] })
			for _, err := range []error{
				errorOf(f.folders.VmFolder.CreateFolder(f.ctx, name)),
				f.rename(f.cluster, name),
				errorOf(manager.CreateCategory(f.ctx, &tags.Category{Name: name, Cardinality: "SINGLE"})),
			} {
				if test.error == "" {
					f.ok(err)
				} else {
					f.failsWith(test.error, err)
				}
			}
			changed := []bool{errorOf(f.Find("Folder", name)) == nil, f.name(f.cluster) == name, errorOf(manager.GetCategory(f.ctx, name)) == nil}
			f.equal(changed, []bool{test.changes, test.changes, test.changes})
		}
	})
}

func TestSessions(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		counts := func() []int {
			overSOAP, overREST := f.Sessions()
			return []int{overSOAP, overREST}
		}
		wrong := url.UserPassword(f.Username, "wrong")
		f.fails(&types.InvalidLogin{}, session.NewManager(f.dial()).Login(f.ctx, wrong))
		f.failsWith("401", rest.NewClient(f.client).Login(f.ctx, wrong))
		manager, second := f.tagManager(), session.NewManager(f.dial())
		f.ok(second.Login(f.ctx, url.UserPassword(f.Username, f.Password)))
		f.equal(must(second.UserSession(f.ctx)).UserName, f.Username)
		f.equal(counts(), []int{2, 1})
		f.ok(second.Logout(f.ctx))
		f.equal(must(second.UserSession(f.ctx)), (*types.UserSession)(nil))
		f.equal(counts(), []int{1, 1})

		f.ExpireSessions()
		f.equal(counts(), []int{0, 0})
		f.fails(&types.NotAuthenticated{}, f.rename(f.cluster, "renamed"))
		f.equal(typeName(must(f.retrieve(f.cluster, "name")).MissingSet[0].Fault.Fault), "NotAuthenticated")
		f.failsWith("401", errorOf(manager.ListTags(f.ctx)))
		must(f.Tags.ListTags(f.ctx))
		must(object.NewRootFolder(f.Client.Client).CreateFolder(f.ctx, "still logged in"))
	})
}

func TestServersAreIndependent(t *testing.T) {
	first, second := setUp(t), setUp(t)
	root := first.client.ServiceContent.RootFolder
	first.ok(first.destroy(first.find("Datacenter", "DC0")))
	first.ok(object.NewAuthorizationManager(first.client).RemoveEntityPermission(first.ctx, root, `VSPHERE.LOCAL\Administrator`, false))
	second.equal(len(second.allVMs("name")), 1)
	second.equal(must(object.NewAuthorizationManager(second.client).RetrieveAllPermissions(second.ctx))[0].Principal, `VSPHERE.LOCAL\Administrator`)
}

func TestDelayHoldsOnlyPublicRequests(t *testing.T) {
	server := must(Start(t.Context(), Options{Delay: time.Hour})) // which logs in on the private port
	defer server.Close()
	transport := soap.NewClient(must(url.Parse(server.URL)), true)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := vim25.NewClient(ctx, transport); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the deadline to pass", err)
	}
}

func TestOtherCallsFallThroughToGovmomi(t *testing.T) {
	f := setUp(t)
	vm, index := f.vm("web"), object.NewSearchIndex(f.client)
	f.equal(must(index.FindByInventoryPath(f.ctx, "DC0/vm/web")).Reference(), vm.Reference())
	f.equal(must(index.FindByUuid(f.ctx, nil, f.config(vm).InstanceUuid, true, new(true))).Reference(), vm.Reference())
	f.equal(must(must(f.cluster.EnvironmentBrowser(f.ctx)).QueryConfigOption(f.ctx, nil)).Version, f.config(vm).Version)
	pod, datastore := must(f.folders.DatastoreFolder.CreateStoragePod(f.ctx, "pod")), f.find("Datastore", "LocalDS_0")
	f.ok(f.move(pod.Folder, datastore))
	f.fails(&types.ResourceInUse{}, f.destroy(pod))
	f.fails(&types.NotImplemented{}, f.wait(f.folders.VmFolder.RegisterVM(f.ctx, "[LocalDS_0] a/a.vmx", "a", false, f.pool, nil)))
}
