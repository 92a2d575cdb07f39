package vsphere_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
)

// from and facts write a case's facts as a table. See lab.look for their paths.
var (
	from  = conformance.From
	facts = slices.Concat[[]conformance.Fact]
)

func TestConformance(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.env["ADMIN_PASSWORD"], l.env["JOIN_PASSWORD"] = "admin-secret", "join-secret"
	l.ExpectHost("esx.example.com", simulator.HostLogin{Username: "admin", Password: "canary-secret", Thumbprint: thumbprint})
	url := l.addSources()
	l.addDatastoreClusters()
	l.addLooseDisk()
	l.storeCustomization()
	const byID = "without a marker it is renamed by metadata.id, as TestRenameWithoutAMarker does"
	conformance.Run(t, conformance.Platform{
		Backend: backend, Env: l.env, Writes: func() int { return len(l.Writes()) }, Look: l.look,
		Cases: slices.Concat(folderCases(), computeCases(), storageCases(), networkCases(), uplinkCases(), standardCases(), vmCases(), cloneCases(), ruleCases(), metadataCases(),
			sourceCases(url), storageClusterCases(), hardwareCases(), customizationCases()),
		Untested: map[string]string{
			"Folder.path":       "it is name and parent by the time it is loaded; the case Folder by path states it",
			"Rule.name changes": byID, "Role.name changes": byID,
		},
	})
}

// entityCase adds to a case the steps and facts for the fields that all entities have.
func entityCase(c conformance.Case) conformance.Case {
	c.Given = doc("TagCategory", "class", "") + doc("Tag", "gold", "category: class") + doc("Tag", "silver", "category: class") + c.Given
	c.Facts = facts(c.Facts,
		from(len(c.Steps), "customAttributes", "customAttributes.owner", "ann", "bob"),
		from(len(c.Steps), "customAttributes", "customAttributes.cost centre", "007", ""),
		from(len(c.Steps), "tags", "tags.name", "gold", "silver"))
	c.Steps = append(c.Steps,
		`spec: {customAttributes: {owner: ann, "cost centre": "007"}, tags: [gold]}`,
		`{spec: {customAttributes: {owner: bob}, tags: [silver]}, ownership: {customAttributes: exclusive, tags: exclusive}}`)
	if c.Kind == "DistributedSwitch" {
		return c
	}
	c.Facts = facts(c.Facts,
		from(len(c.Steps), "permissions.principal", "permissions[group=false].principal", `EXAMPLE\ann`, ""),
		from(len(c.Steps), "permissions.principal", "permissions[group=true].principal", `EXAMPLE\ops`, `EXAMPLE\ops`),
		from(len(c.Steps), "permissions.role", "permissions[group=true].role.name", "Admin", "ReadOnly"),
		from(len(c.Steps), "permissions.propagate", "permissions[group=true].propagate", "false", "true"))
	c.Steps = append(c.Steps,
		`spec: {permissions: [{principal: 'example\ann', role: ReadOnly}, {principal: 'group:EXAMPLE\ops', role: Admin, propagate: false}]}`,
		`{spec: {permissions: [{principal: 'group:EXAMPLE\ops', role: ReadOnly, propagate: true}]}, ownership: {permissions: exclusive}}`)
	return c
}

func metadataCases() []conformance.Case {
	const system = "System.Anonymous System.Read System.View"
	return []conformance.Case{
		{Kind: "TagCategory", Steps: []string{
			`spec: {name: env, description: "Two\nlines. ", cardinality: single, associableTypes: [VirtualMachine]}`,
			"spec: {name: stage, description: null, cardinality: multiple, associableTypes: [Folder, VirtualMachine]}",
		}, Facts: facts(
			from(0, "name", "name", "env", "stage"),
			from(0, "description", "description:unmarked", "Two\nlines. ", ""),
			from(0, "cardinality", "cardinality", "SINGLE", "MULTIPLE"),
			from(0, "associableTypes", "associableTypes", "urn:vim25:VirtualMachine", "urn:vim25:VirtualMachine urn:vim25:Folder"),
		)},
		{Kind: "Tag", Given: doc("TagCategory", "env", ""), Steps: []string{
			"spec: {category: env, name: prod, members: [base, Network/VM Network, DVS0]}",
			"{spec: {name: live, description: For customers., members: [DC0_C0, DVS0]}, ownership: {members: exclusive}}",
		}, Facts: facts(
			from(0, "name", "name", "prod", "live"),
			from(0, "category", "category.name", "env"),
			from(1, "description", "description:unmarked", "For customers."),
			from(0, "members", "attached.name", "DVS0 VM Network base", "DC0_C0 DVS0"),
		)},
		{Kind: "Role", Steps: []string{
			"spec: {name: operator, privileges: [VirtualMachine.Interact.PowerOn]}",
			"spec: {privileges: [VirtualMachine.Interact.PowerOff]}",
			"{spec: {privileges: []}, ownership: {privileges: exclusive}}",
		}, Facts: facts(
			from(0, "name", "name", "operator"),
			from(0, "privileges", "privilege", system+" VirtualMachine.Interact.PowerOn",
				system+" VirtualMachine.Interact.PowerOff VirtualMachine.Interact.PowerOn", system),
		)},
	}
}

func TestRenameWithoutAMarker(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vmDoc("a", "") + vmDoc("b", ""))
	for kind, fields := range map[string]string{"Role": "privileges: [Folder.Create]", "Rule": "cluster: DC0_C0, type: affinity, vms: [a, b]"} {
		l.apply(doc(kind, "old", fields))
		id := l.plan(doc(kind, "old", fields), deleting).Operations
		pinned := "{name: new, id: '" + id[len(id)-1].LiveID + "'}"
		plan, _ := l.apply(strings.Replace(doc(kind, "new", fields), `{name: "new"}`, pinned, 1))
		l.equal(operations(plan), []string{"update " + kind + "/new"})
		l.equal(operations(l.plan(doc(kind, "new", fields))), nil)
	}
}
