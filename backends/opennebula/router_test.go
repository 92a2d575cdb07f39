package opennebula

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
)

var (
	backDoc    = doc("VirtualNetwork", "test-back", "driver: dummy, bridge: br1, addressRanges: [{ip: 198.51.100.1, size: 20}]")
	routerDocs = groundDocs + backDoc + applianceDoc("test-appliance")
)

func applianceDoc(name string) string {
	return doc("Template", name, `cpu: 0.1, memory: 64MiB, disks: [{image: test-image}], context: {NETWORK: "YES"}, attributes: {VROUTER: "YES"}`)
}

const (
	wanNIC = "{name: wan, network: test-net, floating: true, ip: 192.0.2.25}"
	lanNIC = "{name: lan, network: test-back}"
)

func routerDoc(instances int, nics ...string) string {
	return doc("VirtualRouter", "test-router", fmt.Sprintf("template: test-appliance, instances: %d, nics: [%s]", instances, strings.Join(nics, ", ")), "ownership: {nics: exclusive}")
}

// placeRouterVMs stands in for the scheduler of a real server that has none. It uses test-host and test-system.
func (c *cloud) placeRouterVMs() {
	if c.server != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	c.t.Cleanup(stop)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
			r := &reading{conn: c.admin, ctx: ctx}
			find := func(p *pool, wanted func(*node) bool) objectID {
				if l, err := r.list(p); err == nil && slices.ContainsFunc(l.elements, wanted) {
					return objectID(l.elements[slices.IndexFunc(l.elements, wanted)].get("ID"))
				}
				return ""
			}
			if vm := find(vmPool, func(vm *node) bool { return vm.get("STATE") == "1" && vm.get("TEMPLATE/VROUTER_ID") != "" }); vm != "" {
				host := find(hostPool, func(n *node) bool { return n.get("NAME") == "test-host" })
				system := find(datastorePool, func(n *node) bool { return n.get("NAME") == "test-system" })
				_ = c.admin.send(ctx, "one.vm.deploy", vm, host, false, system, "") // the next round tries again
			}
		}
	}()
}

func routerCases() []conformance.Case {
	const nic, vm = "TEMPLATE/NIC/", "VMS/ID>vm:"
	return []conformance.Case{
		life("", "VirtualRouter", routerDocs+applianceDoc("test-newer")+firewallDocs+ownerDocs, []step{
			then(`spec: {template: test-appliance, keepalivedId: 7, permissions: "640", attributes: {KEEPALIVED_PASSWORD: {env: FIRST_SECRET}}, nics: [
  {name: wan, network: test-net, floating: true, floatingOnly: false, management: false, ip: 192.0.2.25, model: virtio, attributes: {METRIC: "7"}},
  {name: admin, network: test-back, floating: false, management: true, securityGroups: [test-ssh]}]}`,
				fact{"template", "TEMPLATE/TEMPLATE_ID>template", "test-appliance"}, fact{"keepalivedId", vm + "TEMPLATE/CONTEXT/VROUTER_KEEPALIVED_ID", "7"},
				fact{"", vm + "LCM_STATE", "3"}, fact{"", vm + "USER_TEMPLATE/INVCTL", ""}, fact{"permissions", "PERMISSIONS/GROUP_U", "1"},
				fact{"nics.name", vm + nic + "NAME", "wan,admin"}, fact{"nics.network", nic + "NETWORK", "test-net,test-back"},
				fact{"nics.floating", nic + "FLOATING_IP", "YES,NO"}, fact{"nics.ip", vm + "TEMPLATE/CONTEXT/ETH0_VROUTER_IP", "192.0.2.25"},
				fact{"nics.floatingOnly", nic + "FLOATING_ONLY", "NO"}, fact{"nics.management", nic + "VROUTER_MANAGEMENT", "NO,YES"},
				fact{"nics.model", vm + nic + "MODEL", "virtio"}, fact{"nics.attributes", vm + nic + "METRIC", "7"},
				fact{"nics.securityGroups", nic + "SECURITY_GROUPS>secgroup", "test-ssh"}),
			then("spec: {nics: [{name: wan}, {name: lan, network: test-back, floating: true, floatingOnly: true}], owner: test-owner}\nownership: {nics: exclusive}",
				fact{"nics.floatingOnly", vm + nic + "FLOATING_ONLY", "NO,YES"}, fact{"", vm + nic + "NAME", "wan,lan"}, fact{"owner", vm + "UNAME", "test-owner"}),
			then(`spec: {instances: 3, template: test-newer}`, fact{"instances", "VMS/ID>vm", "vr-subject-0,vr-subject-1,vr-subject-2"}),
			then(`spec: {instances: 1}`, fact{"instances", "VMS/ID>vm", "vr-subject-0"}),
			then(`spec: {instances: 0, keepalivedId: 8, permissions: "600"}`, fact{"instances", "VMS/ID", ""}, fact{"permissions", "PERMISSIONS/GROUP_U", "0"}),
		}, commonSteps, ownerSteps, []step{
			then(`spec: {instances: 1, owner: test-owner, permissions: "660"}`,
				fact{"", vm + "UNAME", "test-owner"}, fact{"", vm + "GNAME", "test-team"}, fact{"", vm + "TEMPLATE/TEMPLATE_ID>template", "test-newer"}),
		}),
	}
}

func TestWhatRoutersRefuse(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.placeRouterVMs()
		c.apply(routerDocs, routerDoc(2, wanNIC, lanNIC), doc("Template", "test-plain", "cpu: 1, memory: 64MiB"), doc("Template", "test-bare", `attributes: {VROUTER: "YES"}`),
			doc("Image", "test-volume", "datastore: test-images, size: 8MiB, persistent: true"),
			doc("Template", "test-stateful", `cpu: 1, memory: 64MiB, disks: [{image: test-volume}], attributes: {VROUTER: "YES"}`))
		fresh := func(fields string) string { return doc("VirtualRouter", "test-new", fields) }
		withNIC := func(fields string) string {
			return fresh("template: test-appliance, instances: 2, nics: [{name: a, " + fields + "}]")
		}
		edited := func(fields string) string { return doc("VirtualRouter", "test-router", fields) }
		asking := func(ip string) string { return vmDoc("nics: [{name: a, network: test-net, ip: " + ip + "}]") }
		for documents, message := range map[string]string{
			fresh(""):                                                                       "is needed to make its VMs",
			fresh("template: test-plain"):                                                   "not a router's",
			fresh("template: test-bare"):                                                    "needs cpu and memory",
			fresh("template: test-stateful, instances: 2"):                                  "persistent image",
			withNIC("floating: true"):                                                       "needs a network",
			withNIC("network: test-net, floatingOnly: true"):                                "needs floating",
			withNIC("network: test-net, ip: 192.0.2.20"):                                    "cannot all have",
			withNIC("network: test-net, floating: true, ip: 192.0.2.99"):                    "in no address range",
			withNIC("network: test-net, floating: true, ip: 192.0.2.25"):                    "already has the address",
			asking("192.0.2.25"):                                                            "already has the address",
			asking("192.0.2.10"):                                                            "already has the address",
			edited("nics: [{name: lan, floating: true}]"):                                   "floating of a router's NIC cannot change",
			edited(`permissions: "666"`):                                                    "other routers",
			edited("keepalivedId: 9"):                                                       "keep the old one",
			edited("attributes: {KEEPALIVED_PASSWORD: {env: FIRST_SECRET}}"):                "keep the old one",
			doc("VirtualNetwork", "test-net", "addressRanges: [{ip: 192.0.2.10, size: 5}]"): "no longer provide",
		} {
			c.refuses(engine.Options{}, message, documents)
		}
		vm := c.handle("vm", c.id("vm", "vr-test-router-0"))
		if err := vm.reach(t.Context(), suspended); err != nil {
			t.Fatal(err)
		}
		c.refuses(engine.Options{}, "is suspended", routerDoc(2, wanNIC))

		// The VM that does not run is the one to go. Its successor has lan as NIC 0, and the router has it as NIC 1.
		c.warns("deletes its VM vr-test-router-0", routerDoc(1, lanNIC))
		c.MustApply(c.Load(inventory(routerDoc(1, lanNIC))), engine.Options{})
		c.expect("vrouter", c.id("vrouter", "test-router"), "VMS/ID>vm", "vr-test-router-1")
		c.MustApply(c.Load(inventory(routerDoc(2, lanNIC))), engine.Options{})
		c.refuses(engine.Options{}, "different IDs", routerDoc(2))
	})
}

func TestARoutersDeleteTakesOnlyTheVMsThatThePlanShowed(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.placeRouterVMs()
		router, options := routerDoc(1, wanNIC), engine.Options{Mode: engine.DeleteMode}
		c.apply(routerDocs, ownerDocs, router)
		id, vm := c.id("vrouter", "test-router"), c.id("vm", "vr-test-router-0")

		op := c.MustPlan(c.Load(inventory(router)), options).Operations[0]
		if want := fmt.Sprintf("[VM vr-test-router-0 (id %s) disk disk0 (64MiB) of VM %[1]s] data-loss", vm); fmt.Sprint(op.Losses, " ", op.Effect) != want {
			t.Errorf("the delete has %v and %v, want %s", op.Losses, op.Effect, want)
		}
		for _, used := range []string{hostDoc, networkDoc, imageDoc + applianceDoc("test-appliance")} {
			c.refuses(options, "VirtualRouter/test-router", used)
		}
		c.warns("managed by virtual router", doc("VirtualMachine", "vr-test-router-0", "memory: 1GiB"))

		c.call("vm.lock", vm, 2)
		c.refuses(options, "is locked", router)
		c.refuses(engine.Options{}, "is locked", routerDoc(0, wanNIC))
		c.call("vm.unlock", vm)
		c.call("vm.chown", vm, c.id("user", "test-owner"), -1)
		c.refuses(options, "belongs to user test-owner", router)
		c.call("vm.chown", vm, 0, -1)

		_, err := c.Apply(c.Load(inventory(router)), options, func() { c.call("vrouter.instantiate", id, 1, -1, "by-hand", true, "") })
		wantError(t, err, "it has gained VM by-hand")
		c.expect("vrouter", id, "VMS/ID>vm", "by-hand,vr-test-router-0")

		c.MustApply(c.Load(inventory(routerDocs, router)), options)
		if c.exists("vm", vm) || c.exists("vrouter", id) {
			t.Error("the router or its VM is still there")
		}
	})
}

func TestARouterIsReplacedAndLeavesANetwork(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.placeRouterVMs()
		const fixed = "{name: lan, network: test-back, ip: 198.51.100.9}"
		c.apply(routerDocs, routerDoc(1, wanNIC, fixed))
		old := c.id("vm", "vr-test-router-0")
		c.MustApply(c.Load(inventory(routerDocs, routerDoc(1, wanNIC, fixed))), engine.Options{Replace: []engine.Pattern{{Kind: "VirtualRouter", Name: "test-router"}}})
		id := c.id("vrouter", "test-router")
		c.expect("vrouter", id, "VMS/ID>vm:TEMPLATE/CONTEXT/ETH0_VROUTER_IP", "192.0.2.25")
		c.expect("vrouter", id, "VMS/ID>vm:TEMPLATE/CONTEXT/ETH1_IP", "198.51.100.9")

		back := c.id("vn", "test-back")
		c.MustApply(c.Load(inventory(groundDocs, applianceDoc("test-appliance"), routerDoc(1, wanNIC))), engine.Options{Prune: true})
		if c.exists("vm", old) || c.exists("vn", back) {
			t.Error("the old VM or the network is still there")
		}
	})
}

func TestOtherSystemsRoutersAreLeftAlone(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		source := c.make("template", `NAME="test-signed" VROUTER=YES CPU=1 MEMORY=64 ONEKS=[CLUSTER_ID=4]`)
		c.make("vrouter", `NAME="test-flow" SERVICE_ID=3 ROLE_NAME=edge`)
		c.make("vrouter", `NAME="test-empty" TEMPLATE_ID=`+string(source))
		c.call("vrouter.instantiate", c.make("vrouter", `NAME="test-cluster"`), 1, source, "", true, "")
		for name, manager := range map[string]string{"test-flow": "OneFlow service 3", "test-empty": "OneKS cluster 4", "test-cluster": "OneKS cluster 4"} {
			c.warns("managed by "+manager, doc("VirtualRouter", name, "instances: 0"))
		}
		c.refuses(engine.Options{}, "managed by OneKS", doc("VirtualRouter", "test-new", "template: test-signed"))
	})
}

func TestANICThatDoesNotReachARoutersVMsIsTakenBack(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.placeRouterVMs()
		tight := doc("VirtualNetwork", "test-tight", "driver: dummy, bridge: br2, addressRanges: [{ip: 203.0.113.1, size: 1}]")
		c.apply(routerDocs, tight, routerDoc(2, wanNIC))
		c.fails("Cannot get IP/MAC lease", routerDoc(2, wanNIC, "{name: more, network: test-tight}"))
		c.expect("vrouter", c.id("vrouter", "test-router"), "TEMPLATE/NIC/NAME", "wan")
		c.expect("vn", c.id("vn", "test-tight"), "USED_LEASES", 0)

		if _, err := c.admin.call(t.Context(), "one.vrouter.attachnic", c.id("vrouter", "test-router"), `NIC=[NETWORK="test-tight"]`); err == nil {
			t.Fatal("both VMs got the one address")
		}
		c.warns("lacks the router's NIC on the network test-tight", doc("VirtualRouter", "test-router", ""))
	})
}

func TestARouterWhoseVMDoesNotBootIsNotComplete(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{Scheduler: true, Monitor: true})
	c.apply(routerDocs)
	c.server.SetDriver(simulator.Failing)
	c.fails("simulated driver failure", routerDoc(1, wanNIC))
	c.refuses(engine.Options{}, "cannot be completed", routerDoc(1, wanNIC))
}

func TestAFaultLeavesARouterAsDeclared(t *testing.T) {
	t.Parallel()
	eachFault(t, func(c *cloud, at int, fault tap.Fault) bool {
		c.apply(routerDocs)
		struck := c.faultAt(at, fault)
		if at == 0 && fault == tap.BadGateway {
			c.fails("the outcome is unknown", routerDoc(2, lanNIC))
		}
		c.apply(routerDoc(2, lanNIC))
		c.apply(routerDoc(1, wanNIC))
		for path, want := range map[string]string{"LCM_STATE": "3", "TEMPLATE/NIC/NAME": "wan", "NAME": "vr-test-router-0"} {
			c.expect("vrouter", c.id("vrouter", "test-router"), "VMS/ID>vm:"+path, want)
		}
		return struck()
	})
}
