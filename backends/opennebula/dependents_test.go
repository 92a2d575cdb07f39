package opennebula

import (
	"fmt"
	"testing"

	"github.com/invctl/invctl/engine"
)

// Case 47. oned would let most of these go, and break what uses it. The rest it refuses only when it is asked.
func TestDeleteStopsAtWhatUsesTheObject(t *testing.T) {
	t.Parallel()
	// using makes an object named by-hand, with the ID of the one under test in place of %s.
	using := func(api, attributes string, more ...any) func(*cloud, objectID) {
		return func(c *cloud, id objectID) {
			c.make(api, append([]any{`NAME="by-hand" ` + withID(attributes, id)}, more...)...)
		}
	}
	owning := func(api, attributes string, isGroup bool) func(*cloud, objectID) {
		return func(c *cloud, id objectID) {
			owners := map[bool][]any{false: {id, -1}, true: {-1, id}}[isGroup]
			c.call(api+".chown", append([]any{c.make(api, `NAME="by-hand" `+attributes)}, owners...)...)
		}
	}
	service := func(documentType int, body string) func(*cloud, objectID) {
		return func(c *cloud, id objectID) { c.make("document", serviceDocument("by-hand", body, id), documentType) }
	}
	const vm = "CPU=1 MEMORY=64 "
	var (
		image    = storeDoc + imageDoc
		script   = filesDoc + doc("Image", "test-image", "datastore: test-files, type: context, path: /var/tmp/init.sh")
		kernel   = filesDoc + doc("Image", "test-image", "datastore: test-files, type: kernel, path: /var/tmp/vmlinuz")
		firewall = doc("SecurityGroup", "test-web", "")
		source   = doc("Template", "test-template", `cpu: 1, memory: 64MiB, attributes: {VROUTER: "YES"}`)
		names    = map[string]string{
			"datastore": "test-system", "secgroup": "test-web", "vn": "test-net", "image": "test-image", "template": "test-template", "user": "test-owner",
			"host": "test-host", "group": "test-team",
		}
	)
	for _, test := range []struct {
		name, api, document string
		use                 func(c *cloud, id objectID)
	}{
		{"a running VM's datastore", "datastore", systemDoc, func(c *cloud, id objectID) {
			hostID := c.make("host", "by-hand", "dummy", "dummy", -1)
			c.call("vm.deploy", c.make("vm", vm+`NAME="by-hand"`, true), hostID, false, id, "")
		}},
		{"a backup job's datastore", "datastore", systemDoc, using("backupjob", "DATASTORE_ID=%s")},
		{"a VM group's host", "host", hostDoc, using("vmgroup", `ROLE=[NAME=a,HOST_AFFINED="%s"]`)},
		{"a host that a VM group avoids", "host", hostDoc, using("vmgroup", `ROLE=[NAME=a,HOST_ANTI_AFFINED="%s"]`)},
		{"a template's group", "secgroup", firewall, using("template", `NIC=[SECURITY_GROUPS="0,%s"]`)},
		{"a network template's group", "secgroup", firewall, using("vntemplate", `VN_MAD=dummy SECURITY_GROUPS=%s`)},
		{"a template's network", "vn", networkDoc, using("template", `NIC=[NETWORK_ID=%s]`)},
		{"a template's network by name", "vn", networkDoc, using("template", `NIC=[NETWORK="test-net"]`)},
		{"an alias's network", "vn", networkDoc, func(c *cloud, id objectID) {
			other := c.make("vn", `NAME="test-other" VN_MAD=dummy BRIDGE=br1 AR=[TYPE=ETHER,SIZE=1]`, -1)
			using("vm", vm+`NIC=[NAME=a,NETWORK_ID=`+string(other)+`] NIC_ALIAS=[PARENT=a,NETWORK_ID=%s]`, true)(c, id)
		}},
		{"a router's network", "vn", networkDoc, using("vrouter", `NIC=[NETWORK_ID=%s]`)},
		{"a reservation's parent", "vn", networkDoc, func(c *cloud, id objectID) {
			c.removeLater(c.handle("vn", c.call("vn.reserve", id, `NAME="by-hand" SIZE=2`)))
		}},
		{"a template's image", "image", image, using("template", `DISK=[IMAGE_ID=%s]`)},
		{"a template's image by name", "image", image, using("template", `DISK=[IMAGE="test-image"]`)},
		{"a template's file", "image", script, using("template", `CONTEXT=[FILES_DS="$FILE[IMAGE=\"test-image\", IMAGE_UID=0]"]`)},
		{"a template's kernel", "image", kernel, using("template", `OS=[KERNEL_DS="$FILE[IMAGE_ID=%s]"]`)},
		{"a VM's file", "image", script, using("vm", vm+`CONTEXT=[FILES_DS="$FILE[IMAGE_ID=%s]"]`, true)},
		{"a VM's kernel", "image", kernel, using("vm", vm+`OS=[KERNEL_DS="$FILE[IMAGE_ID=%s]"]`, true)},
		{"a router's template", "template", source, func(c *cloud, id objectID) {
			c.call("vrouter.instantiate", c.make("vrouter", `NAME="by-hand"`), 1, id, "test-router", true, "")
		}},
		{"a service's template", "template", source, service(100, `{"roles":[{"template_id":%s}]}`)},
		{"a service template's template", "template", source, service(101, `{"roles":[{"vm_template":%s}]}`)},
		{"a template's owner", "user", ownerDocs, owning("template", "", false)},
		{"a router's owner", "user", ownerDocs, owning("vrouter", "", false)},
		{"a VM group's owner", "user", ownerDocs, owning("vmgroup", "ROLE=[NAME=a]", false)},
		{"a VM group's group", "group", ownerDocs, owning("vmgroup", "ROLE=[NAME=a]", true)},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			eachServer(t, func(t *testing.T, c *cloud) {
				c.apply(test.document)
				id, options := c.id(test.api, names[test.api]), engine.Options{Mode: engine.DeleteMode}
				_, err := c.Apply(c.Load(inventory(test.document)), options, func() { test.use(c, id) })
				wantError(t, err, "by-hand")
				if !c.exists(test.api, id) {
					t.Fatal("it was deleted under a user that came after the plan")
				}
				c.refuses(options, "by-hand", test.document)
			})
		})
	}
}

func TestAnotherOwnersImageOfTheSameNameBlocksNothing(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.apply(storeDoc, imageDoc)
		c.tenant("test-alice", 1).make("template", `NAME="by-hand" DISK=[IMAGE="test-image"]`)
		c.make("template", `NAME="by-hand" DISK=[IMAGE="test-image",IMAGE_UNAME="test-alice"]`)
		c.MustApply(c.Load(inventory(imageDoc)), engine.Options{Mode: engine.DeleteMode})
	})
}

// Case 47.
func TestANICWithAliasesIsNotRemoved(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.apply(networkDoc)
		c.make("vm", fmt.Sprintf(`NAME="by-hand" CPU=1 MEMORY=64 NIC=[NETWORK_ID=%s] NIC_ALIAS=[PARENT=NIC0,NETWORK_ID=%[1]s]`, c.id("vn", "test-net")), true)
		c.refuses(engine.Options{}, "aliases, with NIC_ID 1", doc("VirtualMachine", "by-hand", "powerState: running, nics: []", "ownership: {nics: exclusive}"))
	})
}

func TestANetworkWithHeldAddressesIsRefusedInThePlan(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.apply(networkDoc)
		const lease = `LEASES=[IP=192.0.2.12]`
		c.call("vn.hold", c.id("vn", "test-net"), lease)
		c.refuses(engine.Options{Mode: engine.DeleteMode}, "addresses on hold", networkDoc)
		c.call("vn.release", c.id("vn", "test-net"), lease)
	})
}
