package opennebula

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/engine"
)

const heldVM = "cpu: 0.1, memory: 64MiB, powerState: hold"

func TestUndoOfARole(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		if c.isVersion6() {
			t.Skip("it cannot change a role")
		}
		in := func(role string) string {
			return inventory(rolesDoc, doc("VirtualMachine", "test-vm", "vmGroup: {group: test-roles, role: "+role+"}"))
		}
		c.make("vmgroup", "NAME=test-roles ROLE=[NAME=web,POLICY=ANTI_AFFINED] ROLE=[NAME=db]")
		c.apply(rolesDoc, doc("VirtualMachine", "test-vm", heldVM))
		cli, vm := clitest.New(t, c.env), c.id("vm", "test-vm")
		joined := cli.Record(in("web"))
		cli.Record(in("db")).Undo()
		c.expect("vm", vm, "TEMPLATE/VMGROUP/ROLE", "web")
		joined.Undo()
		c.expect("vm", vm, "TEMPLATE/VMGROUP/ROLE", "")
	})
}

func TestAnAddressIsHeldOnceItsVMHasGone(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		const fields = "driver: dummy, bridge: br0, addressRanges: [{ip: 192.0.2.10, size: 20}]"
		held := doc("VirtualNetwork", "test-net", fields+", heldAddresses: [192.0.2.19]")
		vm := doc("VirtualMachine", "test-vm", heldVM+", nics: [{name: front, network: test-net, ip: 192.0.2.19}]")
		c.apply(held)
		run := clitest.New(t, c.env).Record(inventory(doc("VirtualNetwork", "test-net", fields, "absent: {heldAddresses: [192.0.2.19]}"), vm))
		c.refuses(engine.Options{}, "heldAddresses would withhold the address 192.0.2.19", held, vm)
		run.Undo()
		c.expect("vn", c.id("vn", "test-net"), "AR_POOL/AR/LEASES/LEASE/VM", "-1")
	})
}

func TestRulesGoAndComeBackWithTheirGroup(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		other := doc("Template", "test-template", "cpu: 1")
		before := []string{other, doc("Group", "test-team", ""), doc("Cluster", "test-east", ""),
			allow("make", "resources: [template], rights: [create]"), allow("see", "resources: [host], rights: [use], cluster: test-east")}
		c.apply(before...)
		run := clitest.New(t, c.env).Record(inventory(other), "--prune")
		if got := strings.Count(run.Output, "the platform deletes it too"); got != 3 {
			t.Errorf("want one rule under the cluster and two under the group, got\n%s", run.Output)
		}
		run.Undo("Group/test-team: it was deleted, and is made anew", "Cluster/test-east", "ACL/", "ACL/")
		c.MustPlanEmpty(c.Load(inventory(before...)), engine.Options{})
		c.tenant("test-alice", c.id("group", "test-team")).apply(doc("Template", "test-hers", "cpu: 1"))
	})
}

func TestUndoGivesDevicesTheirSettingsBack(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		documents := groundDocs + doc("Image", "test-data", "datastore: test-images, size: 64MiB, persistent: true") +
			vmDoc(`disks: [{name: data, image: test-data, attributes: {CACHE: none, READONLY: "YES"}}],
  nics: [{name: front, network: test-net, ip: 192.0.2.19, attributes: {INBOUND_AVG_BW: "100", PIN: {env: FIRST_SECRET}}}]`)
		c.apply(documents)
		vm := c.id("vm", "test-vm")
		run := clitest.New(t, c.env).Record(inventory(documents), "--replace", "vm/test-vm", "--keep-replaced")
		run.Undo("nics[front] comes back without its own PIN")
		c.expect("vm", vm, "TEMPLATE/DISK/READONLY", "YES")
		c.expect("vm", vm, "TEMPLATE/DISK/CACHE", "none")
		c.expect("vm", vm, "TEMPLATE/NIC/INBOUND_AVG_BW", "100")
		c.expect("vm", vm, "TEMPLATE/NIC/PIN", "")
	})
}
