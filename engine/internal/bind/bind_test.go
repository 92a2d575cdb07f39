package bind_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/stagetest"
	"github.com/invctl/invctl/spec"
)

// folders has /app, which the inventory owns, /shop, /shop/web and /blog/web.
func folders() []backends.Object {
	return []backends.Object{
		stagetest.Owned("Folder", "1", "app"), stagetest.Unowned("Folder", "2", "shop"), stagetest.Unowned("Folder", "3", "blog"),
		stagetest.Unowned("Folder", "4", "web", "parent", stagetest.Ref("Folder", "2")),
		stagetest.Unowned("Folder", "5", "web", "parent", stagetest.Ref("Folder", "3")),
	}
}

func mustBind(t *testing.T, documents string, replace ...plan.Pattern) *bind.Bindings {
	t.Helper()
	files, sites := stagetest.Input(t, documents, folders()...)
	all, report := bind.Bind(files, sites, replace)
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	return all[0]
}

func TestADocumentFindsItsObject(t *testing.T) {
	for name, c := range map[string]struct{ documents, id string }{
		"by ID":                   {"kind: Folder, metadata: {name: x, id: '3'}", "3"},
		"by its former key":       {"kind: Folder, metadata: {name: x, renamedFrom: app}, spec: {name: shop}", "1"},
		"by name":                 {"kind: Folder, metadata: {name: x}, spec: {name: shop}", "2"},
		"within its scope":        {"kind: Folder, metadata: {name: x}, spec: {name: web, parent: blog}", "5"},
		"and only in the root":    {"kind: Folder, metadata: {name: x}, spec: {name: web}", ""},
		"a marker goes before it": {"kind: Folder, metadata: {name: x}, spec: {name: app}\nkind: Folder, metadata: {name: z, renamedFrom: app}", ""},
	} {
		if got := mustBind(t, c.documents).WithKey("Folder", "x").Ref.ID; got != c.id {
			t.Errorf("%s: it finds id %q, want %q", name, got, c.id)
		}
	}
}

func TestAReferenceNamesOneObject(t *testing.T) {
	const renames = "\nkind: Folder, metadata: {name: store, id: '2'}, spec: {name: market}"
	for written, c := range map[string]struct {
		others string
		want   spec.Ref
	}{
		"id:4":        {want: stagetest.Ref("Folder", "4")},
		"app":         {want: stagetest.Ref("Folder", "1")},
		"/blog/web":   {want: stagetest.Ref("Folder", "5")},
		"store":       {renames, stagetest.Ref("Folder", "2")},
		"/market/web": {renames, stagetest.Ref("Folder", "4")},
		"blog":        {"\nkind: Folder, metadata: {name: blog}, spec: {name: new}", spec.Ref{Kind: "Folder", Name: "blog"}},
	} {
		b := mustBind(t, "kind: VM, metadata: {name: vm}, spec: {folder: '"+written+"'}"+c.others)
		if got := b.WithKey("VM", "vm").Intent.Values.Ref("folder"); got != c.want {
			t.Errorf("%s names %v, want %v", written, got, c.want)
		}
	}
}

func TestAReplacedObjectGivesItsDocumentToANewOne(t *testing.T) {
	b := mustBind(t, "kind: Folder, metadata: {name: app}", plan.Pattern{Kind: "Folder", Name: "id:1"})
	old, successor := b.At(stagetest.Ref("Folder", "1")), b.WithKey("Folder", "app")
	if !successor.IsNew() || successor.Predecessor != old || old.Successor != successor || old.Intent != nil || old.IsOrphan() {
		t.Errorf("the old one is %+v, and the new %+v", old, successor)
	}
}

func TestAFaultStopsOnlyTheRunsThatItMattersTo(t *testing.T) {
	for document, want := range map[string]struct {
		message    string
		find, byID bool
	}{
		"kind: Folder, metadata: {name: x, id: '99'}":          {message: "no Folder with id 99"},
		"kind: VM, metadata: {name: x}, spec: {folder: gone}":  {message: `no Folder "gone"`},
		"kind: Folder, metadata: {name: x, id: '1'}":           {message: "is marked as Folder/app", find: true},
		"kind: VM, metadata: {name: x}, spec: {folder: web}":   {message: "could be id:4", find: true, byID: true},
		"kind: Folder, metadata: {name: x}, spec: {parent: x}": {message: "inside itself", find: true, byID: true},
	} {
		files, sites := stagetest.Input(t, document, folders()...)
		if _, report := bind.Bind(files, sites, nil); !strings.Contains(fmt.Sprint(report.Err()), want.message) {
			t.Errorf("%s: Bind gives %v, want %q", document, report.Err(), want.message)
		}
		for options, fails := range map[bind.FindOptions]bool{{}: want.find, {ByID: true}: want.byID} {
			if _, report := bind.Find(files, sites, options); (report.Err() != nil) != fails {
				t.Errorf("%s: Find with %+v gives %v", document, options, report.Err())
			}
		}
	}
}

func TestOfflineResolvesOnlyKeys(t *testing.T) {
	files, sites := stagetest.Input(t, "kind: Host, metadata: {name: a}\nkind: Cluster, metadata: {name: c}, spec: {hosts: [a, elsewhere, 'id:7']}")
	b, report := bind.Offline(files, sites[0].Name, sites[0].Schema)
	if hosts := b.WithKey("Cluster", "c").Intent.Values.Refs("hosts"); report.Err() != nil || len(hosts) != 1 || hosts[0].Name != "a" {
		t.Errorf("got the hosts %v and the error %v", hosts, report.Err())
	}
}
