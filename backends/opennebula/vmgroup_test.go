package opennebula

import (
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
)

var rolesDoc = doc("VMGroup", "test-roles", "roles: [{name: web, policy: anti-affined}, {name: db}]")

// isVersion6 takes a real server to be new.
func (c *cloud) isVersion6() bool { return c.server != nil && c.call("system.version") == "6.10.5" }

func vmGroupCases(c *cloud) []conformance.Case {
	const roles = "ROLES/ROLE/"
	joins := []step{then(`spec: {cpu: 0.1, memory: 64MiB, powerState: hold, vmGroup: {group: test-roles, role: web}}`,
		fact{"vmGroup.group", "TEMPLATE/VMGROUP/VMGROUP_ID>vmgroup", "test-roles"}, fact{"vmGroup.role", "TEMPLATE/VMGROUP/ROLE", "web"})}
	if !c.isVersion6() {
		joins = append(joins,
			then(`spec: {vmGroup: {role: db}}`, fact{"vmGroup.role", "TEMPLATE/VMGROUP/ROLE", "db"},
				fact{"", "TEMPLATE/VMGROUP/VMGROUP_ID>vmgroup:" + roles + `VMS?\d+`, "true"}),
			then(`spec: {vmGroup: null}`, fact{"", "TEMPLATE/VMGROUP/ROLE", ""}))
	}
	return []conformance.Case{
		life("", "VMGroup", hostDoc+ownerDocs, []step{
			then(`spec: {roles: [{name: web, policy: anti-affined, hosts: [test-host]}, {name: db, policy: affined}, {name: old, policy: none, avoidHosts: [test-host]}, {name: log}],
  rules: [{policy: anti-affined, roles: [web, db]}, {policy: affined, roles: [log, old]}]}`,
				fact{"roles.name", roles + "NAME", "web,db,old,log"}, fact{"roles.policy", roles + "POLICY", "ANTI_AFFINED,AFFINED,NONE"},
				fact{"roles.hosts", roles + "HOST_AFFINED>host", "test-host"}, fact{"roles.avoidHosts", roles + "HOST_ANTI_AFFINED>host", "test-host"},
				fact{"rules.policy", "TEMPLATE/ANTI_AFFINED", "web,db"}, fact{"rules.roles", "TEMPLATE/AFFINED", "log,old"}),
			then(`spec: {roles: [{name: web, policy: none, hosts: []}, {name: db, policy: anti-affined}, {name: new}], rules: [{policy: affined, roles: [web, new]}]}
ownership: {roles: exclusive}`, fact{"roles.policy", roles + "POLICY", "NONE,ANTI_AFFINED"}, fact{"", roles + "HOST_AFFINED?,*", "true"},
				fact{"", "TEMPLATE/AFFINED", "web,new"}, fact{"", "TEMPLATE/ANTI_AFFINED", ""}),
			then(`spec: {rules: []}`, fact{"", "TEMPLATE/AFFINED", ""}),
		}, commonSteps, ownerSteps),
		life("Template in a VM group", "Template", rolesDoc, []step{
			then(`spec: {vmGroup: {group: test-roles, role: web}}`,
				fact{"vmGroup.group", "TEMPLATE/VMGROUP/VMGROUP_ID>vmgroup", "test-roles"}, fact{"vmGroup.role", "TEMPLATE/VMGROUP/ROLE", "web"}),
			then(`spec: {vmGroup: null}`, fact{"", "TEMPLATE/VMGROUP/ROLE", ""}),
		}),
		life("VirtualMachine in a VM group", "VirtualMachine", rolesDoc, joins),
	}
}

func TestWhatAVMGroupRefuses(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		vm := func(name, role string) string {
			return doc("VirtualMachine", name, "cpu: 0.1, memory: 64MiB, host: test-host, systemDatastore: test-system, vmGroup: {group: test-roles, role: "+role+"}")
		}
		group := c.make("vmgroup", "NAME=test-roles ROLE=[NAME=web,POLICY=ANTI_AFFINED] ROLE=[NAME=db]")
		ground := hostDoc + systemDoc + vm("test-a", "web")
		c.apply(ground, vm("test-b", "db"))
		for fields, message := range map[string]string{
			"roles: [{name: web, policy: none}]":                "a role that has VMs",
			"description: new":                                  "while the group has VMs",
			"rules: [{policy: anti-affined, roles: [web, db]}]": "while the group has VMs",
		} {
			c.refuses(engine.Options{}, message, ground, doc("VMGroup", "test-roles", fields))
		}
		for rules, message := range map[string]string{
			"{policy: affined, roles: [a, x]}":                                        "none of the roles",
			"{policy: affined, roles: [a, c]}":                                        "c is anti-affined",
			"{policy: affined, roles: [a, b]}, {policy: affined, roles: [b, a]}":      "twice",
			"{policy: affined, roles: [a, b]}, {policy: anti-affined, roles: [b, c]}": "in both an affined",
		} {
			c.refuses(engine.Options{}, message, doc("VMGroup", "test-new", "roles: [{name: a}, {name: b}, {name: c, policy: anti-affined}], rules: ["+rules+"]"))
		}
		c.refuses(engine.Options{}, "has no role cache", ground, vm("test-c", "cache"))
		c.refuses(engine.Options{Mode: engine.DeleteMode, Unowned: true}, "test-a", rolesDoc)
		if c.isVersion6() {
			c.refuses(engine.Options{}, "OpenNebula 6 cannot", ground, vm("test-b", "web"))
			return
		}
		c.refuses(engine.Options{}, "must avoid is on its host", ground, vm("test-b", "web"))
		// A new role is there before its first VM moves in.
		c.MustApply(c.Load(inventory(ground, vm("test-b", "cache"), doc("VMGroup", "test-roles", "roles: [{name: cache}]"))), engine.Options{})
		c.expect("vmgroup", group, "ROLES/ROLE/VMS", c.id("vm", "test-a")+","+c.id("vm", "test-b"))
	})
}

func TestAVMTakesItsTemplatesVMGroup(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	vm := func(name, fields string) string {
		return doc("VirtualMachine", name, "template: test-template, powerState: hold, "+fields)
	}
	c.apply(rolesDoc)
	c.apply(doc("Template", "test-template", "cpu: 1, memory: 64MiB, attributes: {VMGROUP/VMGROUP_NAME: test-roles, VMGROUP/ROLE: web}"),
		vm("same", ""), vm("other", "vmGroup: {role: db}"), vm("none", "vmGroup: null"))
	for name, role := range map[string]string{"same": "web", "other": "db", "none": ""} {
		c.expect("vm", c.id("vm", name), "TEMPLATE/VMGROUP/ROLE", role)
	}
}

func TestATenantWhoSeesNoHostsDeclaresAVMGroup(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		alice := c.tenant("test-alice", 1)
		alice.apply(rolesDoc)
		c.removeLater(c.handle("vmgroup", c.id("vmgroup", "test-roles"))) // it has no marker, so a delete leaves it
		c.expect("vmgroup", c.id("vmgroup", "test-roles"), "UNAME", "test-alice")
		alice.refuses(engine.Options{}, "hides objects of kind Host", hostDoc)
	})
}
