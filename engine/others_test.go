package engine_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/spec"
)

// livedIn gives the in-memory platform managed disks, guest data, and networks whose names are per owner.
func livedIn(schema *spec.Schema) {
	vm, network := schema.Kind("VM"), schema.Kind("Network")
	disks := vm.Field("disks")
	disks.Fields = append(disks.Fields, spec.Field{Name: spec.ManagedByField, Flags: spec.ReadOnly})
	vm.Field("extra").GuestKey = func(key string) bool { return strings.HasPrefix(key, "guest.") }
	network.Scope = []string{spec.OwnerField}
	network.Fields = append(network.Fields, spec.Field{Name: spec.OwnerField, Type: spec.Reference, To: []string{"User"}})
}

func managedBy(manager string) func(*backends.Object) {
	return func(object *backends.Object) { object.ManagedBy = manager }
}

// omissions returns an export and, a line each, what it left out.
func (h *harness) omissions(query engine.Query, options engine.ExportOptions) (export, omitted string) {
	h.t.Helper()
	err := h.session(nil, func(session *engine.Session) error {
		snapshot, err := session.Query(h.ctx, query)
		if err != nil {
			return err
		}
		_, all, err := engine.ExportWithOmissions(snapshot, query, options)
		for _, omission := range all {
			omitted += omission.What + "\n"
		}
		return err
	})
	if err != nil {
		h.t.Fatalf("export: %v", err)
	}
	return h.export(query, options), omitted
}

func (h *harness) expectText(text string, with []string, without ...string) {
	h.t.Helper()
	for _, want := range with {
		if !strings.Contains(text, want) {
			h.t.Fatalf("want %q in:\n%s", want, text)
		}
	}
	for _, unwanted := range without {
		if strings.Contains(text, unwanted) {
			h.t.Fatalf("want no %q in:\n%s", unwanted, text)
		}
	}
}

// Case 40.
func TestWhatIsManagedElsewhereGetsNoWrite(t *testing.T) {
	for _, inventory := range []string{"", "ours"} { // the first release may have adopted it
		h := newHarness(t)
		folder, category := h.Add("Folder", "library", nil), h.Add("Category", "os", nil)
		vm := h.Add("VM", "golden", spec.Values{"folder": folder, "note": "theirs"})
		h.Add("Tag", "linux", spec.Values{"category": category, "vms": []any{vm}})
		h.Add("Tag", "new", spec.Values{"category": category})
		h.mark("VM", "golden", inventory)
		h.Change(vm, managedBy("the library"))

		old := manifest("ours", "VM golden,id:'"+vm.ID+"',protect:true {note: ours, tags: [new]}, ownership: {tags: exclusive}")
		h.expectWarnings(h.expectSteps(old, adopting), "is managed by the library")
		h.expectWarnings(h.expectSteps(old, engine.Options{Mode: engine.ReleaseMode}), "is not released")
		h.expectWarnings(h.expectSteps(old, engine.Options{Mode: engine.DeleteMode, Unowned: true}), "is not deleted")
		h.expectRefusal(old, engine.Options{Mode: engine.DeleteMode, Unowned: true, Only: h.patterns("VM/golden")}, "managed by the library")
		h.expectRefusal(manifest("ours", "VM golden"), engine.Options{Replace: h.patterns("VM/golden")}, "managed by the library")
		h.expectWarnings(h.expectSteps(manifest("ours", "Tag new {category: os, vms: [golden]}"), plainly), "is not put in Tag/new")
		h.expectWarnings(h.expectSteps(manifest("ours", "Tag linux {category: os}, absent: {vms: [golden]}"), plainly), "stays in Tag/linux")
		if p := h.expectSteps(manifest("ours", "Tag linux {category: os, vms: []}, ownership: {vms: exclusive}"), pruning); len(p.Orphans) > 0 {
			t.Errorf("orphans: %v", p.Orphans)
		}
		unowned := engine.Options{Mode: engine.DeleteMode, Unowned: true}
		h.expectRefusal(manifest("ours", "Folder library"), unowned, "VM/golden", "managed by the library")
		h.expectRefusal(manifest("ours", "Tag linux {category: os}"), unowned, "cannot leave Tag/linux")

		export, omitted := h.omissions(engine.Query{}, engine.ExportOptions{Ownership: spec.Exclusive})
		h.expectText(export, []string{"library"}, "golden")
		h.expectText(omitted, []string{"1 VM managed by the library: golden"})
		h.expectWarnings(h.expectSteps(export, plainly))
	}
}

// Case 41.
func TestAManagedPartIsLeftAlone(t *testing.T) {
	h := newHarness(t, livedIn)
	h.Add("VM", "node", spec.Values{"disks": []any{
		spec.Values{"slot": int64(0), "size": spec.GiB}, spec.Values{"slot": int64(1), "size": 7 * spec.GiB, spec.ManagedByField: "Kubernetes"}}})
	export, omitted := h.omissions(engine.Query{}, engine.ExportOptions{Ownership: spec.Exclusive})
	h.expectText(export, []string{"1GiB"}, "7GiB")
	h.expectText(omitted, []string{"node disks[1] (Kubernetes)"})
	h.expectWarnings(h.expectSteps(export, plainly))
	h.expectWarnings(h.expectSteps(manifest("", "VM node {disks: [{slot: 0}]}"), plainly))
	h.expectWarnings(h.expectSteps(manifest("", "VM node {disks: [{slot: 0}, {slot: 1, size: 9GiB}]}"), plainly), "disks[1] is managed by Kubernetes")
	h.expectWarnings(h.expectSteps(manifest("", "VM node {}, absent: {disks: [1]}"), plainly), "disks[1] is managed by Kubernetes")
	h.mark("VM", "node", "ours")
	h.expectWarnings(h.mustPlan(manifest("ours", "VM node {disks: [{slot: 1, size: 7GiB}]}"), engine.Options{Replace: h.patterns("VM/node")}), "would get an empty one")
	h.expectText(describe(h.mustPlan(manifest("ours", "VM node"), engine.Options{Mode: engine.DeleteMode, Unowned: true})), []string{"disks[1]: attached -> detached"})
}

func TestWhatIsTakenOverAfterThePlanGetsNoWrite(t *testing.T) {
	for name, takeOver := range map[string]func(*backends.Object){
		"the object": managedBy("Kubernetes"),
		"the part":   func(vm *backends.Object) { vm.Values.Records("disks")[0][spec.ManagedByField] = "Kubernetes" },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, livedIn)
			vm := h.Add("VM", "node", spec.Values{"disks": []any{spec.Values{"slot": int64(0), "size": spec.GiB}}})
			_, err := h.apply(manifest("", "VM node {disks: [{slot: 0, size: 2GiB}]}"), plainly, func(*engine.Plan) { h.Change(vm, takeOver) })
			h.expectError(err, "managed by Kubernetes")
			h.expectCalls()
		})
	}
}

// Case 42.
func TestRightsAffectOnlyExportAndAdoption(t *testing.T) {
	h := newHarness(t)
	h.Change(h.Add("VM", "provider", nil), func(vm *backends.Object) { vm.NoRights = true })
	h.Change(h.Add("Group", "vendor", nil), func(group *backends.Object) { group.OnRequest = "shipped with the platform" })
	export, omitted := h.omissions(engine.Query{}, engine.ExportOptions{})
	h.expectText(export, nil, "provider", "vendor")
	h.expectText(omitted, []string{"1 VM that this account may not change: provider", "1 Group shipped with the platform"})
	h.expectText(h.export(engine.Query{Patterns: h.patterns("groups", "vms")}, engine.ExportOptions{}), []string{"vendor"}, "provider")
	h.expectWarnings(h.expectSteps(manifest("ours", "VM provider"), adopting), "may not change it")
	h.expectSteps(manifest("ours", "VM provider {note: x}"), plainly, "update VM/provider")
}

// ofAlice adds a network of a user whom the site's owners leave out.
func (h *harness) ofAlice(name, inventory string) spec.Ref {
	if len(h.Named("User", "alice")) == 0 {
		h.Add("User", "alice", nil)
		h.Add("User", "admin", nil)
	}
	ref := h.Add("Network", name, spec.Values{spec.OwnerField: h.ref("User", "alice"), "mtu": int64(9000)})
	h.Change(ref, func(object *backends.Object) {
		if object.Owner, object.PrunedBy = "alice", "user alice"; inventory != "" {
			object.Marker = "invctl:1:" + inventory + ":Network:" + name + ":::" + ref.ID
		}
	})
	return ref
}

// Case 44.
func TestPruneLeavesAnotherUsersOrphans(t *testing.T) {
	h := newHarness(t, livedIn)
	h.mustApply(manifest("prod", "Network web", "Network old"), plainly)
	h.ofAlice("web", "prod")
	data := h.ofAlice("data", "prod")

	text := manifest("prod", "Network web {mtu: 1500}")
	p := h.expectSteps(text, pruning, "delete Network/old")
	if len(p.Orphans) != 2 || slices.ContainsFunc(p.Orphans, func(o engine.Object) bool { return o.Owner != "alice" || o.PrunedBy != "user alice" }) {
		t.Errorf("orphans: %+v", p.Orphans)
	}
	h.expectWarnings(h.mustPlan(manifest("prod", "Network data {mtu: 1500}"), plainly), "belongs to user alice")
	h.expectWarnings(h.mustPlan(manifest("prod", "Network data {owner: admin}"), plainly), "belongs to user alice")
	h.expectWarnings(h.expectSteps(manifest("prod", "Network data"), deleting), "is not deleted, since it carries this inventory's marker, but belongs to user alice")
	h.expectWarnings(h.expectSteps(manifest("prod", "Network data"), releasing), "is not released")
	h.expectRefusal(manifest("prod", "Network data"), engine.Options{Replace: h.patterns("Network/data")}, "state owner: alice")
	if got := steps(h.mustPlan(manifest("prod", "Network data {owner: alice}"), deleting)); len(got) != 1 {
		t.Errorf("with its owner stated, delete plans %q", got)
	}
	h.expectRefusal(text, engine.Options{Mode: engine.DeleteMode, Only: h.patterns("Network/web")}, "names 2 objects")
	h.expectSteps(text, engine.Options{Mode: engine.DeleteMode, Only: h.patterns("Network/*")}, "delete Network/web")
	p = h.mustPlan(manifest("prod", "Folder keep"), engine.Options{Mode: engine.DeleteMode, Only: h.patterns("Network/id:" + data.ID)})
	if len(p.Operations) != 1 || p.Operations[0].Owner != "alice" {
		t.Errorf("the delete does not name the owner: %+v", p.Operations)
	}
}

// Case 45.
func TestANameNeverTakesAnotherUsersObject(t *testing.T) {
	h := newHarness(t, livedIn)
	theirs := h.ofAlice("data", "")
	text := manifest("ours", "Network data {mtu: 1500}")
	h.expectRefusal(text, plainly, "belongs to user alice", "To make one of your own, state owner:", "state owner: alice", `metadata.id to "`+theirs.ID+`"`)
	h.expectRefusal(text, engine.Options{Mode: engine.DeleteMode, Unowned: true}, "belongs to user alice")
	h.expectSteps(text, deleting)
	h.expectSteps(manifest("ours", "Network data {owner: alice, mtu: 9000}"), plainly)
	h.expectSteps(manifest("ours", "Network data,id:'"+theirs.ID+"' {mtu: 9000}"), plainly)
	h.expectSteps(manifest("", "Network data {owner: admin}"), plainly, "create Network/data")
	h.expectSteps(text, plainly) // now the caller has one, and that is meant
}

// Case 46.
func TestAnObjectThatSitesShareIsAnOrphanOnlyIfNoneDeclaresIt(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Group a", "Group b", "User ann {groups: [b]}"), plainly)
	for _, object := range h.Objects("Group", "User") {
		object.SharedID = "federation " + object.ID
		h.Put(object)
	}
	sites := "- {apiVersion: invctl/v1, kind: Inventory, metadata: {name: ours}, spec: {sites: {master: {backend: memory, url: x}, slave: {backend: memory, url: y}}}}\n"
	text := sites + manifest("", "Group a,site:master", "Group b,site:slave {users: [ann]}", "User ann,site:master {groups: []}")
	if p := h.expectSteps(text, pruning); len(p.Orphans) > 0 {
		t.Errorf("orphans: %v", p.Orphans)
	}
	h.Change(h.ref("Group", "a"), func(group *backends.Object) { group.PrunedBy = "the master" })
	if p := h.expectSteps(manifest("ours", "Group b", "User ann"), pruning); len(p.Orphans) != 1 || p.Orphans[0].PrunedBy != "the master" {
		t.Errorf("orphans: %v", p.Orphans)
	}
}

func TestASharedObjectIsNotDeletedWhileAnotherSiteUsesIt(t *testing.T) {
	h := newHarness(t)
	slave := memory.New(h.Schema())
	h.backend = twoServers{"x": h.Platform, "y": slave}
	user := backends.Object{Kind: "User", ID: "7", Marker: "invctl:1:ours:User:ann:::7", SharedID: "7", Values: spec.Values{"name": "ann"}}
	h.Put(user)
	user.PrunedBy, user.Contents = "the master", []spec.Ref{slave.Add("VM", "hers", nil)}
	slave.Put(user)
	slave.OnRead = func(_ context.Context, selections []backends.Selection, proceed func() ([]backends.Object, error)) ([]backends.Object, error) {
		objects, err := proceed()
		for i := 0; selections[0].IDs == nil && i < len(objects); i++ {
			objects[i].Contents, objects[i].ContentsLeftOut = nil, true
		}
		return objects, err
	}
	h.mustApply(onTwoServers("x", "y"), plainly)
	h.expectRefusal(onTwoServers("x", "y"), pruning, "User/ann: it cannot be deleted (orphan) while it holds or is used by VM/hers (id 2) on site b")
	user.Contents = nil
	slave.Put(user)
	if p := h.expectSteps(onTwoServers("x", "y"), pruning, "delete User/ann"); len(p.Orphans) > 0 {
		t.Errorf("what is deleted is also listed as left: %v", p.Orphans)
	}
}

// Case 50.
func TestGuestDataIsPrivate(t *testing.T) {
	h := newHarness(t, livedIn)
	h.Add("VM", "web", spec.Values{"extra": spec.Values{"guest.key": "CANARY-1", "token": "CANARY-2", "url": "https://x/CANARY-3", "secret.x": "CANARY-4", "plain": "shown"}})
	h.env["OTHER"] = "CANARY-3"
	h.env["TOKEN"] = "not yet applied"
	files, err := h.load(manifest("", "VM other {extra: {token: {env: TOKEN}, other: {env: OTHER}}}"))
	if err != nil {
		t.Fatal(err)
	}
	query := engine.Query{Documents: files.Documents}

	export, omitted := h.omissions(query, engine.ExportOptions{Ownership: spec.Exclusive})
	h.expectText(export+omitted, []string{"shown", "guest data of 1 VM (--include-guest-data exports it): extra[guest.key]", "extra[token], extra[url]"}, "CANARY")
	h.expectWarnings(h.expectSteps(export, plainly))
	h.expectText(h.export(query, engine.ExportOptions{IncludeGuestData: true}), []string{"CANARY-1"}, "CANARY-2", "CANARY-3", "CANARY-4")
	h.expectText(describe(h.mustPlan(manifest("", "VM web {extra: {guest.key: inline}}"), plainly)), []string{"(guest data) -> inline"}, "CANARY")
}

func TestAPlanHidesASecretThatHasSpread(t *testing.T) {
	h := newHarness(t, livedIn)
	h.env["KEY"] = "CANARY"
	h.Add("VM", "clone", spec.Values{"extra": spec.Values{"key": "an older CANARY", "url": "https://CANARY@x", "plain": "a"}})
	p := h.mustPlan(manifest("", "VM source {extra: {key: {env: KEY}}}", "VM clone {extra: {key: none, url: none, plain: b}}"), plainly)
	h.expectText(describe(p), []string{"extra[key]: (secret) -> none", "extra[plain]: a -> b"}, "CANARY")
}

// Case 53.
func TestAnExportKeepsTheCreateOnlyFieldsThatAreReported(t *testing.T) {
	h := newHarness(t)
	template := h.Add("Template", "base", nil)
	h.Change(h.Add("VM", "web", spec.Values{"template": template}), func(vm *backends.Object) { vm.Undeclarable = []string{"PCI"} })
	h.mark("VM", "web", "ours")
	export, omitted := h.omissions(engine.Query{Inventory: "ours"}, engine.ExportOptions{WithInventory: true})
	h.expectText(export, []string{"template: base"})
	h.expectText(omitted, []string{"no document can state: PCI", "does not keep them: cloudConfig\n"})
	h.expectWarnings(h.expectSteps(export, plainly))
	h.Add("Template", "other", nil)
	h.expectWarnings(h.expectSteps(manifest("ours", "VM web {template: other}"), plainly), "applies only at creation")
}

// Case 61.
func TestAnUnreadableObjectStopsOnlyWhatDependsOnIt(t *testing.T) {
	h := newHarness(t)
	for _, name := range []string{"lost", "gone"} {
		h.Change(h.Add("VM", name, nil), func(vm *backends.Object) { vm.Unreadable = "it is inaccessible" })
	}
	h.expectWarnings(h.expectSteps(manifest("ours", "Folder app", "VM lost {cpus: 4}"), adopting, "create Folder/app"), "VM/lost (id 2), VM/gone (id 3) cannot be read: it is inaccessible")
	h.expectRefusal(manifest("ours", "VM web"), plainly, "may exist already", "it is inaccessible")
	h.expectRefusal(manifest("ours", "VM lost"), engine.Options{Mode: engine.DeleteMode, Unowned: true}, "it is inaccessible")
}

// Case 66.
func TestAServiceThatRefusesStopsOnlyWhatDependsOnIt(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Folder app", "Folder old", "Network net"), plainly)
	h.OnRead = func(_ context.Context, selections []backends.Selection, proceed func() ([]backends.Object, error)) ([]backends.Object, error) {
		objects, err := proceed()
		if err == nil && slices.ContainsFunc(selections, func(s backends.Selection) bool { return s.Kind == "Port" }) {
			err = &backends.SkippedError{Reasons: map[string]string{"Port": "403"}}
		}
		return objects, err
	}
	h.expectWarnings(h.expectSteps(manifest("ours", "Folder app", "Network net"), pruning, "delete Folder/old"), "kinds Port: 403")
	h.expectRefusal(manifest("ours", "Folder app"), pruning, "Network/net: it cannot be deleted, since a Port could be using it")
	h.expectRefusal(manifest("ours", "Port p {network: net}"), plainly, "cannot read Port: 403")
}

func TestAKindsWarningsReachThePlan(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) {
		schema.Kind("Folder").Warn = func(p spec.Proposal) []spec.FieldError {
			want, live := p.Stated, p.Live
			return []spec.FieldError{{Field: "note", Message: live.Text("note") + " to " + want.Text("note")}}
		}
	})
	h.expectWarnings(h.mustApply(manifest("", "Folder app {note: a}"), plainly), "note:  to a")
	h.expectWarnings(h.mustApply(manifest("", "Folder app {note: b}"), plainly), "note: a to b")
}

func TestAMemberLeavesAManagedGroupOnlyOnRequest(t *testing.T) {
	h := newHarness(t)
	group := h.Add("SecurityGroup", "lb-sg", nil)
	h.Change(group, managedBy("Kubernetes"))
	h.Add("VM", "node", spec.Values{"securityGroups": []any{group}})
	h.expectText(h.export(engine.Query{}, engine.ExportOptions{}), []string{"node"}, "lb-sg")
	h.expectWarnings(h.expectSteps(manifest("", "VM node {securityGroups: []}"), plainly))
	h.expectSteps(manifest("", "VM node {securityGroups: []}, ownership: {securityGroups: exclusive}"), plainly)
	h.expectSteps(manifest("", "VM node {}, absent: {securityGroups: [lb-sg]}"), plainly, "unlink VM/node from SecurityGroup/lb-sg")
}

func TestAManagedMemberIsDetachedFromAGroupThatIsDeleted(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) { schema.Kind("Cluster").Field("datastores").Flags |= spec.Dissolves })
	volume := h.Add("Datastore", "pvc", nil)
	h.Change(volume, managedBy("Kubernetes"))
	h.Add("Cluster", "node", spec.Values{"datastores": []any{volume}})
	h.expectSteps(manifest("", "Cluster node"), engine.Options{Mode: engine.DeleteMode, Unowned: true}, "unlink Datastore/pvc from Cluster/node", "delete Cluster/node")
	h.expectCalls("delete Cluster node")
}

func TestContentsThatAListingLeavesOutAreReadForADelete(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Folder keep", "Folder old"), plainly)
	h.Change(h.ref("Folder", "old"), func(folder *backends.Object) { folder.Contents = []spec.Ref{{Kind: "Router", ID: "9", Name: "edge"}} })
	var byID []string
	h.OnRead = func(_ context.Context, selections []backends.Selection, proceed func() ([]backends.Object, error)) ([]backends.Object, error) {
		objects, err := proceed()
		byID = append(byID, selections[0].IDs...)
		for i := 0; selections[0].IDs == nil && i < len(objects); i++ {
			objects[i].Contents, objects[i].ContentsLeftOut = nil, true
		}
		return objects, err
	}
	_, err := h.plan(manifest("ours", "Folder keep"), pruning)
	h.expectError(err, "Router/edge")
	if want := []string{h.ref("Folder", "old").ID}; !slices.Equal(byID, want) {
		t.Errorf("it read %q again, want %q", byID, want)
	}
}

func TestAWriteThatMakesAnObjectAnothersIsNoSuccess(t *testing.T) {
	for _, exists := range []bool{false, true} {
		h := newHarness(t)
		if exists {
			h.mustApply(manifest("ours", "VM web"), plainly)
		}
		h.OnCall = func(_ context.Context, _ backends.Call, proceed func() (string, error)) (string, error) {
			defer func() { h.Change(h.ref("VM", "web"), managedBy("Kubernetes")) }()
			return proceed()
		}
		_, err := h.apply(manifest("ours", "VM web {note: their sign}"), plainly)
		h.expectError(err, "now counts as managed by Kubernetes")
	}
}
