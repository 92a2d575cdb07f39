package xenorchestra_test

import (
	"testing"

	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func network(fields string) string {
	return document("Network", "net", "pool: lab, interface: eth1, vlan: 7, "+fields)
}

var vmOnNetwork = vm("nics: [{slot: 0, network: net}]")

func TestOnlyAChangedMTUReplugsANetwork(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(network("mtu: 1500"))
	equal(t, "effect while unused", l.MustPlan(l.files(network("mtu: 1400")), converge).Operations[0].Effect, spec.Live)

	vif := l.nics(l.apply(network("mtu: 1500"), vmOnNetwork)["web"])["0"]["id"].(string)
	l.apply(network("mtu: 1500, name: renamed, description: new"), vmOnNetwork)
	equal(t, "replugs", l.Replugs(vif), 0)

	equal(t, "effect while in use", l.MustPlan(l.files(network("mtu: 1400")), converge).Operations[0].Effect, spec.Restart)
	l.apply(network("mtu: 1400"), vmOnNetwork)
	equal(t, "replugs", l.Replugs(vif), 1)
}

func TestNetworksThatAreRefused(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(network(""))
	l.refuses("--replace", converge, document("Network", "net", "vlan: 8"))
	l.refuses("both vlan and interface", converge, document("Network", "new", "pool: lab, vlan: 8"))
	l.MustPlanEmpty(l.files(document("Network", "Trunk", "")), deleting)
}

func TestANetworkGoesOnlyAfterItsNICs(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	ids := l.apply(network(""), vm("powerState: halted, nics: [{slot: 0, network: net}]"))
	l.refuses("VirtualMachine/web", prune, vm(""))

	_, err := l.Apply(l.files(vm("nics: [{slot: 0, network: Trunk}]")), prune, func() { l.Snapshot(ids["web"]) })
	wantError(t, err, "VM-snapshot/web")
	l.refuses("VM-snapshot/web", prune, vm(""))

	l.byHand("vm.delete", simulator.Params{"id": l.Records("VM-snapshot")[0]["id"]})
	l.MustApply(l.files(vm("")), prune)
	equal(t, "the network", l.Record(ids["net"]), nil)
}

// Case 75.
func TestANetworkThatASnapshotKeepsIsRefusedBeforeItsVMLeaves(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	ids := l.apply(network(""), vmOnNetwork)
	l.Snapshot(ids["web"])
	l.refuses("a snapshot of it has a NIC on the network with ID "+ids["net"], prune, vm("nics: [{slot: 0, network: Trunk}]"))

	l.MustApply(l.files(network(""), vmOnNetwork), deleting)
	equal(t, "the network, once it goes with the VM", l.Record(ids["net"]), nil)
}

func TestAnInterruptedNetworkIsFinished(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.failOnce("tag.add", tap.Refuse)
	_, err := l.Apply(l.files(network("description: first")), converge)
	wantError(t, err, "tag.add")
	id := l.apply(network("description: second"))["net"]
	equal(t, "networks, description and markers", []any{len(l.Records("network")), l.Record(id)["name_description"], len(l.markers(id))}, []any{3, "second", 1})
}

func TestAResourceSetKeepsWhatItsDocumentLeavesOut(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.byHand("resourceSet.create", simulator.Params{"name": "dev", "objects": []string{"a deleted template"}, "limits": simulator.Params{"ipPool:1": 5, "memory": gib}})
	l.apply(document("ResourceSet", "dev", "objects: [Trunk], limits: {cpus: 4}"))
	totals := map[string]any{}
	for name, limit := range l.Record(id)["limits"].(simulator.Record) {
		totals[name] = limit.(simulator.Record)["total"]
	}
	equal(t, "limits", totals, map[string]any{"ipPool:1": 5.0, "memory": gib, "cpus": 4.0})
	equal(t, "objects", texts(l.Record(id)["objects"]), []string{"a deleted template", l.Lab.TrunkNetwork})
}

func TestAResourceSetWithAVMIsNotDeleted(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	set := document("ResourceSet", "dev", "")
	id, vmID := l.apply(set)["dev"], l.SeedVMs(1)[0]
	_, err := l.Apply(l.files(set), deleting, func() { l.byHand("vm.set", simulator.Params{"id": vmID, "resourceSet": id}) })
	wantError(t, err, "vm-00000")
	l.refuses("vm-00000", deleting, set)
}

func TestDeletingEverythingLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	before := l.Export(engine.Query{}, engine.ExportOptions{})
	documents := append([]string{document("ACL", "admin-vlan", "subject: "+simulator.AdminEmail+", object: Network/vlan, action: viewer")}, everyKind...)
	l.apply(documents...)
	l.MustApply(l.files(documents...), deleting)
	equal(t, "export", l.Export(engine.Query{}, engine.ExportOptions{}), before)
	acls, err := l.Call("acl.get", nil)
	equal(t, "ACLs", []any{acls, err}, []any{[]any{}, nil})
}

func TestAccountsThatAreLeftAlone(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.refuses("invctl is signed in as this user", deleting, document("User", simulator.AdminEmail, ""))

	group := l.byHand("group.create", simulator.Params{"name": "directory"})
	l.patch(group, simulator.Params{"provider": "ldap"})
	l.apply(document("ACL", "view", "subject: directory, object: Pool/lab, action: viewer"))
	l.refuses("directory", converge, document("User", simulator.AdminEmail, "groups: [directory]"))
}

// Case 77.
func TestALoweredRoleWarnsOfTheOldOne(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	ops := document("Group", "ops", "")
	role := func(key, action string) string {
		return document("ACL", key, "subject: Group/ops, object: Pool/lab, action: "+action)
	}
	l.apply(ops, role("ops-lab", "operator"))
	l.isQuiet(ops, role("ops-lab", "admin"))

	const warning = "also has the wider role operator"
	l.plansWithWarning(warning, ops, role("ops-lab", "viewer"))
	l.apply(ops, role("ops-lab", "viewer"))
	l.plansWithWarning(warning, ops, role("ops-lab", "viewer"))
	l.isQuiet(ops, role("ops-lab", "viewer"), role("old", "operator"))
	l.MustApply(l.files(role("old", "operator")), deleting)
	l.isQuiet(ops, role("ops-lab", "viewer"))
}

// Case 78.
func TestAnACLThatItsVMWillLoseIsNamed(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	given := document("Group", "ops", "") + document("ResourceSet", "team", "") + document("ACL", "view", "subject: Group/ops, object: VirtualMachine/web, action: viewer")
	l.apply(given, vm("resourceSet: team"))
	l.isQuiet(given, vm("description: new"))
	l.plansWithWarning("removes every ACL on it", given, vm("resourceSet: null"))
}
