package vsphere_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
)

func hostDoc(name, fields string) string {
	return doc("Host", name, "datacenter: DC0, password: {env: SECRET}, thumbprint: "+thumbprint+", "+fields)
}

func (l *lab) grouped() []string {
	var names []string
	for _, ref := range l.clusterConfig("DC0_C0").Group[0].(*types.ClusterVmGroup).Vm {
		names = append(names, properties[mo.VirtualMachine](l, ref).Name)
	}
	slices.Sort(names)
	return names
}

func TestHostsStayInTheirCluster(t *testing.T) {
	t.Parallel()
	for name, sides := range map[string][2]string{
		"from the cluster": {"hosts: [a, b]", ""}, "from the hosts": {"", "cluster: compute"}, "from both": {"hosts: [a]", "cluster: compute"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			text := inventory("lab", doc("Cluster", "compute", "datacenter: DC0, "+sides[0]), hostDoc("a", sides[1]), hostDoc("b", sides[1]))
			_, writes := l.apply(text)
			l.equal(methods(writes, "AddHost_Task", "AddStandaloneHost_Task", "MoveInto_Task"), []string{"AddHost_Task", "AddHost_Task"})
			for range 2 {
				_, writes = l.apply(text)
				l.equal(methods(writes), nil)
			}
		})
	}
	l := newLab(t)
	l.fails(inventory("lab", doc("Cluster", "compute", "datacenter: DC0, hosts: [a]"), hostDoc("a", "cluster: DC0_C0")), engine.Options{}, "<stdin>:8", "<stdin>:14")
	l.wantWrites()
}

func TestHostMovesThroughMaintenanceMode(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	in := func(cluster string) string {
		return inventory("lab", doc("Cluster", "compute", "datacenter: DC0"), hostDoc("esx", "cluster: "+cluster))
	}
	l.apply(in("null"))
	id := l.find("HostSystem", "esx")
	for _, step := range []struct {
		cluster string
		calls   []string
	}{
		{"compute", []string{"MoveInto_Task"}},
		{"DC0_C0", []string{"SetField", "EnterMaintenanceMode_Task", "MoveInto_Task", "ExitMaintenanceMode_Task", "SetField"}}, // the marker notes the mode
		{"null", []string{"SetField", "EnterMaintenanceMode_Task", "MoveIntoFolder_Task", "ExitMaintenanceMode_Task", "SetField"}},
	} {
		_, writes := l.apply(in(step.cluster))
		l.equal(methods(writes), step.calls)
	}
	l.equal(l.find("HostSystem", "esx"), id)

	l.apply(vmDoc("web", "host: DC0_C0_H1"))
	l.fails(doc("Host", "DC0_C0_H1", "cluster: compute"), engine.Options{}, "maintenance: true")
	l.wantWrites()
}

func TestGroupOwnership(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vmDoc("A", "") + vmDoc("B", "") + doc("VMGroup", "group", "cluster: DC0_C0, vms: [A, B]"))
	with := func(vms string, lines ...string) string {
		return inventory("lab", vmDoc("C", ""), doc("VMGroup", "group", "cluster: DC0_C0, vms: "+vms, lines...))
	}
	l.apply(with("[C]", "ownership: {vms: shared}"))
	l.equal(l.grouped(), []string{"A", "B", "C"})
	l.apply(with("[]", "ownership: {vms: shared}")) // a group has no marker, so nobody owns it
	l.equal(l.grouped(), []string{"A", "B", "C"})
	l.apply(with("[]", "ownership: {vms: shared}", "absent: {vms: [C]}"))
	l.equal(l.grouped(), []string{"A", "B"})
	plan, _ := l.apply(with("[B]", "ownership: {vms: exclusive}"))
	l.equal(operations(plan), []string{"unlink VirtualMachine/A from VMGroup/group"})
	l.equal(l.grouped(), []string{"B"})
}

func TestOwnedMemberLeavesOwnedTag(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vmDoc("A", ""))
	with := func(members string) string {
		return inventory("lab", vmDoc("C", ""), doc("TagCategory", "env", ""), doc("Tag", "prod", "category: env, members: "+members, "ownership: {members: shared}"))
	}
	l.apply(with("[A, C]"))
	l.apply(with("[]"))
	l.equal(l.tagged("env", "prod"), []string{"A"})
}

func TestTwoInventoriesShareATagAndAGroup(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	group := func(vm string) string {
		return doc("VMGroup", "group", "cluster: DC0_C0, vms: ["+vm+"]", "ownership: {vms: shared}")
	}
	inventories := []string{
		inventory("red", doc("TagCategory", "env", ""), doc("Tag", "prod", "category: env, members: [a]", "ownership: {members: shared}"), vmDoc("a", ""), group("a")),
		inventory("blue", vmDoc("b", "tags: [prod]"), group("b")),
	}
	for round := range 3 {
		for _, text := range inventories {
			_, writes := l.apply(text, pruning)
			l.equal(len(writes) == 0, round > 0)
		}
	}
	l.equal(l.tagged("env", "prod"), []string{"a", "b"})
	l.equal(l.grouped(), []string{"a", "b"})
}

func TestCardinalityChangesInPlaceOrIsRefused(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	ctx := t.Context()
	with := func(cardinality, tag string) string {
		return inventory("lab", doc("TagCategory", "env", "description: Ours., cardinality: "+cardinality),
			doc("Tag", "prod", "category: env"), doc("Tag", "test", "category: env"), vmDoc("web", "tags: [/env/"+tag+"]"))
	}
	l.apply(with("single", "test"))
	_, writes := l.apply(with("single", "prod"))
	l.equal(methods(writes), []string{"tag-association.detach", "tag-association.attach"})

	id := must(l.Tags.GetTag(ctx, "prod")).ID
	l.check(l.Tags.AttachTag(ctx, id, l.find("VirtualMachine", "base")))
	_, writes = l.apply(with("multiple", "prod"))
	l.equal(methods(writes), []string{"category.update"})
	l.fails(with("single", "prod"), engine.Options{}, "cannot narrow")
	l.wantWrites()
	l.equal(must(l.Tags.GetTag(ctx, "prod")).ID, id)
	l.equal(l.tagged("env", "prod"), []string{"base", "web"})
}

// Each of these deletes would take along something that the files do not have.
func TestHiddenDeletionsAreRefused(t *testing.T) {
	t.Parallel()
	datacenter, cluster := doc("Datacenter", "north", ""), doc("Cluster", "compute", "datacenter: DC0, drs: {enabled: true}")
	host := hostDoc("esx", "cluster: compute")
	for name, test := range map[string]struct{ ours, theirs string }{
		"datacenter":          {datacenter, doc("Folder", "theirs", "datacenter: north, type: network")},
		"folder of hosts":     {doc("Folder", "racks", "datacenter: DC0, type: host"), hostDoc("theirs", "folder: racks")},
		"cluster with pool":   {cluster + host, doc("ResourcePool", "theirs", "cluster: compute")},
		"cluster with group":  {cluster, doc("VMGroup", "theirs", "cluster: compute")},
		"standalone host":     {hostDoc("esx", ""), doc("ResourcePool", "theirs", "host: esx")},
		"pool":                {doc("ResourcePool", "gold", "cluster: DC0_C0"), vmDoc("theirs", "resourcePool: gold")},
		"switch":              {doc("DistributedSwitch", "dvs", "datacenter: DC0"), doc("PortGroup", "theirs", "switch: dvs")},
		"port group":          {doc("PortGroup", "lan", "switch: DVS0"), vmDoc("theirs", "nics: [{slot: 0, network: lan}]")},
		"category":            {doc("TagCategory", "env", ""), doc("Tag", "theirs", "category: env")},
		"role":                {doc("Role", "operator", ""), vmDoc("theirs", `permissions: [{principal: 'EXAMPLE\ann', role: operator}]`)},
		"datastore with disk": {doc("Datastore", "filer", "nfs: {server: nfs, path: /a}, hosts: [DC0_C0_H0]"), vmDoc("theirs", `host: DC0_C0_H0, disks: [{slot: "scsi0:0", size: 1GiB, datastore: filer}]`)},
		"group of a rule": {doc("VMGroup", "vms", "cluster: DC0_C0"),
			doc("HostGroup", "hosts", "cluster: DC0_C0") + doc("Rule", "theirs", "cluster: DC0_C0, type: hostAffinity, vmGroup: vms, hostGroup: hosts")},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.apply(inventory("lab", test.ours))
			l.apply(test.theirs)
			l.fails(inventory("lab", test.ours), deleting, "theirs")
			l.wantWrites()
			l.apply(test.theirs, deleting)
			l.apply(inventory("lab", test.ours), deleting)
		})
	}
}

func TestDRSStaysOnForItsPools(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	pool, off := doc("ResourcePool", "gold", "cluster: DC0_C0"), doc("Cluster", "DC0_C0", "drs: {enabled: false}")
	l.apply(pool)
	l.fails(off, engine.Options{}, "would remove the cluster's resource pools")
	l.wantWrites()
	l.apply(pool, deleting)
	l.apply(off)
}

func TestDeletedClusterLeavesItsHosts(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	cluster := inventory("lab", doc("Cluster", "compute", "datacenter: DC0"))
	l.apply(cluster)
	l.apply(hostDoc("esx", "cluster: compute"))
	plan, _ := l.apply(cluster, deleting)
	l.equal(operations(plan), []string{"unlink Host/esx from Cluster/compute", "delete Cluster/compute"})
	l.equal(properties[mo.HostSystem](l, l.find("HostSystem", "esx")).Parent.Type, "ComputeResource")
}

// Nothing that the VM refers to names the host that it needs.
func TestVMWaitsForTheHostsOfItsCluster(t *testing.T) {
	t.Parallel()
	for name, sides := range map[string][2]string{"from the cluster": {"hosts: [esx]", ""}, "from the host": {"", "cluster: compute"}} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.apply(hostDoc("first", "") + doc("Datastore", "filer", "nfs: {server: nfs, path: /a}, hosts: [first]"))
			text := inventory("lab",
				doc("VirtualMachine", "web", "cluster: compute, datastore: filer, nics: [{slot: 0, network: lan}], powerState: running"),
				doc("Datastore", "filer", "hosts: [esx]", "ownership: {hosts: shared}"),
				doc("PortGroup", "lan", "switch: dvs"), doc("DistributedSwitch", "dvs", "datacenter: DC0, hosts: [esx]"),
				doc("Cluster", "compute", "datacenter: DC0, "+sides[0]), hostDoc("esx", sides[1]))
			plan := l.plan(text)
			for _, first := range []string{"create Host/esx", "link Host/esx to Datastore/filer"} {
				l.equal([]any{first, waitsFor(plan, "create VirtualMachine/web", first)}, []any{first, true})
			}
			l.apply(text)
		})
	}
}

func waitsFor(plan *engine.Plan, later, earlier string) bool {
	names := operations(plan)
	return slices.ContainsFunc(plan.Operations[slices.Index(names, later)].DependsOn, func(id int) bool {
		return names[id-1] == earlier || waitsFor(plan, names[id-1], earlier)
	})
}

func TestUntrustedHostShowsItsThumbprint(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.ExpectHost("esx", simulator.HostLogin{Username: "root", Password: l.env["SECRET"], Thumbprint: thumbprint})
	with := func(fields string) string {
		return doc("Host", "esx", "cluster: DC0_C0, password: {env: SECRET}, "+fields)
	}
	l.fails(with(""), engine.Options{}, thumbprint, "state it as thumbprint")
	l.apply(with("thumbprint: " + strings.ToLower(thumbprint)))
}

func TestAStandaloneHostDoesNotLoseItsPoolsToACluster(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(hostDoc("esx", "cluster: null") + doc("ResourcePool", "batch", "host: esx"))
	l.fails(hostDoc("esx", "cluster: DC0_C0"), engine.Options{}, "resource pools")
	l.wantWrites()
}

func TestAPrincipalIsTheSameInAnyCase(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	granted := func(principal, role string) string {
		return doc("Folder", "apps", "datacenter: DC0, type: vm, permissions: [{principal: '"+principal+"', role: "+role+"}]", "ownership: {permissions: exclusive}")
	}
	l.apply(granted(`EXAMPLE\Ann`, "ReadOnly"))
	l.equal(operations(l.plan(granted(`example\ann`, "ReadOnly"))), nil)
	_, writes := l.apply(granted(`example\ann`, "Admin"))
	l.equal(methods(writes), []string{"SetEntityPermissions"})
}

func TestStartingATemplateIsRefusedInThePlan(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vmDoc("golden", "isTemplate: true"))
	_, err := l.run(t.Context(), doc("VirtualMachine", "golden", "powerState: running"), engine.Options{}, false)
	wantError(t, err, "a template cannot run")
}

// Case 62.
func TestACategorysTypesAreSpeltAsStoragePoliciesNeed(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	stored := func() []string {
		return slices.Sorted(slices.Values(must(l.Tags.GetCategory(t.Context(), "tier")).AssociableTypes))
	}
	l.apply(doc("TagCategory", "tier", "associableTypes: [Datastore]"))
	l.equal(stored(), []string{"urn:vim25:Datastore"})
	l.apply(doc("TagCategory", "tier", "associableTypes: [Datastore, 'urn:vim25:StoragePod', com.vmware.content.Library]"))
	l.equal(stored(), []string{"com.vmware.content.Library", "urn:vim25:Datastore", "urn:vim25:StoragePod"})
}
