package xenorchestra_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// everyKind declares objects of every kind, which refer to each other.
var everyKind = []string{
	vm(`cloudConfig: "#cloud-config\npassword: canary", resourceSet: dev, tags: [a], nics: [{slot: 0, network: vlan}]`),
	document("Network", "vlan", "pool: lab, interface: eth1, vlan: 7"),
	document("User", "ann", "password: {env: PASSWORD}, groups: [ops]"),
	document("Group", "ops", ""),
	document("ResourceSet", "dev", "subjects: [ops], objects: [Network/vlan, Template/Ubuntu 24.04], limits: {cpus: 4}"),
	document("CloudConfig", "base", `template: "#cloud-config\npassword: canary"`),
	document("ACL", "ann-web", "subject: ann, object: VirtualMachine/web, action: viewer"),
}

var outages = map[string]func(*simulator.Server, string){
	"disconnected":               (*simulator.Server).DisconnectPool,
	"gone while still connected": (*simulator.Server).HidePool,
}

func TestAVanishedPoolStopsThePlan(t *testing.T) {
	t.Parallel()
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.apply(everyKind...)
			outage(l.Server, l.Lab.ID)
			for _, options := range []engine.Options{converge, prune, deleting} {
				l.refuses("the inventory is incomplete", options, everyKind...)
			}
			l.refuses("the inventory is incomplete", converge, document("ResourceSet", "dev", "objects: []", "ownership: {objects: exclusive}"))
			l.ConnectPool(l.Lab.ID)
			l.MustPlanEmpty(l.files(everyKind...), prune)
		})
	}
}

func TestAVanishedPoolIsNotADeleteThatIsDone(t *testing.T) {
	t.Parallel()
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.apply(vm(""), document("ResourceSet", "dev", ""))
			l.Reset()
			for _, declared := range []string{vm(""), document("ResourceSet", "dev", "")} {
				_, err := l.Apply(l.files(declared), deleting, func() { outage(l.Server, l.Lab.ID) })
				wantError(t, err, "the inventory is incomplete")
				l.ConnectPool(l.Lab.ID)
			}
			equal(t, "writes", l.methods(), nil)
		})
	}
}

func TestOnlyANamedServerMayBeDisconnected(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.DisconnectPool(l.AddPool("retired").ID)
	l.refuses(`server "retired" is disconnected`, converge, vm(""))
	l.env["INVCTL_XOA_IGNORE_SERVERS"] = "other, retired"
	l.apply(vm(""))
}

func TestExportPlansEmpty(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	other := l.AddPool("other")
	ids := l.apply(document("VirtualMachine", "twin", "name: web, pool: other, template: Ubuntu 24.04"))
	l.apply(slices.Concat(everyKind[:4], everyKind[5:], []string{strings.Replace(everyKind[4], "Template/", "Template//lab/", 1)})...)
	imported := l.SeedVMs(1, "by hand")[0]
	l.patch(imported, simulator.Params{"creation": nil, "resourceSet": "of another server"})
	l.Snapshot(imported)
	l.Clone(ids["twin"], "web")
	l.byHand("acl.add", simulator.Params{"subject": "a deleted user", "object": imported, "action": "admin"})
	l.DeleteTemplate(l.Lab.Template)
	l.DeleteTemplate(other.Template)

	for _, options := range []engine.ExportOptions{{}, {WithInventory: true, Ownership: spec.Exclusive}} {
		text := l.Export(engine.Query{Inventory: "test"}, options)
		if !options.WithInventory {
			text = l.Export(engine.Query{}, options)
		}
		equal(t, "VMs", strings.Count(text, "kind: VirtualMachine"), 4)
		if strings.Contains(text, "canary") || strings.Contains(text, "template:") || strings.Contains(text, backends.MarkerPrefix) {
			t.Errorf("the export has a secret, a template or a marker:\n%s", text)
		}
		equal(t, "warnings", len(l.MustPlanEmpty(l.Load(text), converge).Warnings), 0)
	}
}

func TestAVMOutlivesItsTemplate(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm("description: old"))["web"]
	l.DeleteTemplate(l.Lab.Template)
	l.MustPlanEmpty(l.files(vm("description: old")), converge)
	equal(t, "ID", l.apply(vm("description: new"))["web"], id)
}

func TestRequestsDoNotGrowWithTheEstate(t *testing.T) {
	t.Parallel()
	for _, size := range []int{10, 1000} {
		t.Run(fmt.Sprint(size, " VMs"), func(t *testing.T) {
			l := newLab(t)
			l.apply(everyKind...)
			for _, id := range l.SeedVMs(size)[:size/10] {
				l.Snapshot(id)
				l.byHand("acl.add", simulator.Params{"subject": l.AdminID, "object": id, "action": "viewer"})
			}
			files := l.Load(l.Export(engine.Query{Inventory: "test"}, engine.ExportOptions{WithInventory: true}))
			if len(files.Documents) < size {
				t.Fatalf("the export has only %d documents", len(files.Documents))
			}
			l.Reset()
			l.MustPlanEmpty(files, converge)
			var methods []string
			for _, call := range l.Calls() {
				methods = append(methods, call.Method)
			}
			equal(t, "requests", sorted(methods...), sorted(
				simulator.Handshake, "session.signIn", "server.getAll", "xo.getAllObjects", "user.getAll", "group.getAll",
				"acl.get", "job.getAll", "resourceSet.getAll", "cloudConfig.getAll", "cloudConfig.getAllNetworkConfigs"))
		})
	}
}
