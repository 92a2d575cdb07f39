package opennebula

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// writesOf applies documents and returns the methods that wrote, with their details; nil on a real server.
func (c *cloud) writesOf(documents ...string) []string {
	c.t.Helper()
	if c.server == nil {
		c.apply(documents...)
		return nil
	}
	c.server.Reset()
	c.apply(documents...)
	var writes []string
	for _, call := range c.server.Writes() {
		writes = append(writes, strings.TrimSpace(strings.TrimPrefix(call.Method, "one.")+" "+call.Detail))
	}
	return writes
}

func (c *cloud) applyWrites(want []string, documents ...string) {
	c.t.Helper()
	if got := c.writesOf(documents...); c.server != nil && !slices.Equal(got, want) {
		c.t.Errorf("got the writes %q, want %q", got, want)
	}
}

func TestSecurityGroupEditKeepsTheNIC(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		vm := func(group string) string {
			return vmDoc("nics: [{name: a, network: test-net}, {name: b, network: test-net, securityGroups: [" + group + "]}]")
		}
		c.apply(groundDocs, firewallDocs, vm("test-web"))
		id, web, ssh := c.id("vm", "test-vm"), c.id("secgroup", "test-web"), c.id("secgroup", "test-ssh")
		before := c.info("vm", id)
		c.applyWrites([]string{"vm.attachsg 1 " + string(ssh), "vm.detachsg 1 " + string(web)}, groundDocs, firewallDocs, vm("test-ssh"))
		c.expect("vm", id, "TEMPLATE/NIC/SECURITY_GROUPS", "0,"+ssh)
		for _, path := range []string{"TEMPLATE/NIC/NIC_ID", "TEMPLATE/NIC/MAC", "TEMPLATE/NIC/IP"} {
			c.expect("vm", id, path, strings.Join(before.texts(path), ","))
		}
	})
}

func TestLookAlikeDevicesAreKnownByName(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		const exclusive = "ownership: {nics: exclusive, disks: exclusive}"
		c.apply(groundDocs, vmDoc(`nics: [{name: a, network: test-net}, {name: b, network: test-net}],
  disks: [{name: a, image: test-image}, {name: b, image: test-image}]`, exclusive))
		id := c.id("vm", "test-vm")
		first := c.info("vm", id).get("TEMPLATE/NIC/MAC")

		fewer := vmDoc("nics: [{name: a, network: test-net}], disks: [{name: b, image: test-image}]", exclusive)
		if p := c.MustPlan(c.Load(inventory(groundDocs, fewer)), engine.Options{}); p.Operations[0].Effect != spec.DataLoss {
			t.Errorf("removing a disk must be data-loss:\n%s", conformance.Describe(p))
		}
		c.applyWrites([]string{"vm.detach 0", "vm.detachnic 1"}, groundDocs, fewer)
		c.expect("vm", id, "TEMPLATE/NIC/MAC", first)
		c.expect("vm", id, "TEMPLATE/DISK/DISK_ID", 1)
	})
}

func TestContextEditKeepsEverythingElse(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		const text = `NAME="by-hand" CPU=1 MEMORY=64 NOTE="kept" OS=[ARCH="x86_64",BOOT=""] GRAPHICS=[TYPE="VNC"]
			CONTEXT=[A="1",B="2"] EXTRA=[N="1"] EXTRA=[N="2"]`
		vm, tpl := c.make("vm", text, true), c.make("template", text)
		c.MustApply(c.Load(doc("VirtualMachine", "by-hand", `context: {A: "3"}`)+doc("Template", "by-hand", `context: {A: "3"}`)), engine.Options{})
		for path, want := range map[string]string{"CONTEXT/A": "3", "CONTEXT/B": "2", "OS/ARCH": "x86_64", "GRAPHICS/TYPE": "VNC"} {
			c.expect("vm", vm, "TEMPLATE/"+path, want)
			c.expect("template", tpl, "TEMPLATE/"+path, want)
		}
		for path, want := range map[string]string{"NOTE": "kept", "EXTRA/N": "1,2"} {
			c.expect("vm", vm, "USER_TEMPLATE/"+path, want)
			c.expect("template", tpl, "TEMPLATE/"+path, want)
		}
		_, err := c.Apply(c.Load(doc("Template", "by-hand", `attributes: {EXTRA/N: "3"}`)), engine.Options{})
		wantError(t, err, "EXTRA occurs more than once")
		c.expect("template", tpl, "TEMPLATE/EXTRA/N", "1,2")
	})
}

func TestTerminatedVMIsAbsent(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		vm := doc("VirtualMachine", "test-vm", "cpu: 1, memory: 64MiB, powerState: hold")
		c.apply(vm)
		old := c.id("vm", "test-vm")
		c.call("vm.action", "terminate", old)
		if p := c.MustPlan(c.Load(inventory(vm)), engine.Options{}); len(p.Operations) != 1 || p.Operations[0].Action != engine.Create {
			t.Fatalf("want one create:\n%s", conformance.Describe(p))
		}
		c.refuses(engine.Options{}, string(old), strings.Replace(vm, "test-vm}", `test-vm, id: "`+string(old)+`"}`, 1))
		c.apply(vm)
		if c.id("vm", "test-vm") == old {
			t.Error("the terminated VM was taken for the new one")
		}
		c.MustPlanEmpty(c.Load(vm), engine.Options{}) // by name alone, too
	})
}

func TestAVMWithoutVCPUHasOne(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	const fields = "cpu: 1, memory: 64MiB, powerState: hold"
	c.apply(doc("VirtualMachine", "test-vm", fields))
	c.MustPlanEmpty(c.Load(inventory(doc("VirtualMachine", "test-vm", fields+", vcpus: 1"))), engine.Options{})
}

func TestIgnoredWriteIsReported(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	vm := func(value string) string {
		return doc("VirtualMachine", "test-vm", "cpu: 1, memory: 64MiB, powerState: hold, context: {GREETING: "+value+"}")
	}
	c.apply(vm("hello"))
	c.server.Intercept(func(call tap.Call) tap.Fault {
		if call.Write {
			return tap.Ignore
		}
		return tap.None
	})
	c.Options.Patience = time.Millisecond
	_, err := c.Apply(c.Load(inventory(vm("goodbye"))), engine.Options{})
	wantError(t, err, "did not take")
	wantError(t, err, "context[GREETING]")
}

func TestTemplatesAreComparedByMeaning(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.make("template", "name = by-hand\nmemory=  1024\nzeta=\" z \"\n os = [ arch = x86_64 ]\ncpu = \"0.50\"\n"+
			"disk=[ size=1 , type=fs ]\nalpha=a\nDISK = [TYPE=\"swap\",SIZE=\"2\"]")
		template := func(disks string) *spec.Files {
			return c.Load(doc("Template", "by-hand", "cpu: .5, memory: 1GiB, attributes: {Alpha: a, ZETA: z, os/Arch: x86_64}, disks: "+disks))
		}
		c.MustPlanEmpty(template("[{type: fs, size: 1MiB}, {size: 2MiB, type: swap}]"), engine.Options{})
		if p := c.MustPlan(template("[{type: swap, size: 2MiB}, {type: fs, size: 1MiB}]"), engine.Options{}); len(p.Operations) != 1 {
			t.Errorf("reordered disks must be one update:\n%s", conformance.Describe(p))
		}
	})
}

func TestCopiedMarkersDoNotMakeCopiesOurs(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		source := doc("Template", "test-template", "cpu: 1, memory: 64MiB")
		c.apply(source, hostDoc)
		id := c.id("template", "test-template")
		clone, vm := c.call("template.clone", id, "test-clone"), c.call("template.instantiate", id, "test-vm", true, "", false)
		c.removeLater(c.handle("template", clone))
		c.removeLater(c.handle("vm", vm))

		c.MustApply(c.Load(inventory(hostDoc)), engine.Options{Prune: true})
		if c.info("template", id) != nil || c.info("template", clone) == nil || c.info("vm", vm) == nil {
			t.Error("prune must delete the original, and neither copy")
		}
		c.MustApply(c.Load(doc("VirtualMachine", "test-unmarked", "template: test-clone, powerState: hold")), engine.Options{})
		unmarked := c.id("vm", "test-unmarked")
		c.removeLater(c.handle("vm", unmarked))
		c.expect("vm", unmarked, "USER_TEMPLATE/"+markerKey, "")
	})
}

func TestSecurityGroupThatANetworkHasJustNamedStays(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		group := doc("SecurityGroup", "test-web", "")
		c.apply(group)
		_, err := c.Apply(c.Load(inventory(group)), engine.Options{Mode: engine.DeleteMode}, func() {
			c.make("vn", `NAME="by-hand" VN_MAD=dummy BRIDGE=br0 SECURITY_GROUPS=`+string(c.id("secgroup", "test-web")), -1)
		})
		wantError(t, err, "VirtualNetwork/by-hand")
	})
}

func TestNamesAreUniquePerOwner(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		users := ownerDocs + doc("User", "test-other", "password: {env: FIRST_SECRET}")
		template := func(key, name, owner string) string { return doc("Template", key, "name: "+name+", owner: "+owner) }
		c.apply(users, template("a", "test-same", `"id:0"`), template("b", "test-same", "test-owner"), template("c", "test-same", "test-other"))
		if ids := c.ids("template", "test-same"); len(ids) != 3 {
			t.Fatalf("want three of one name, got %q", ids)
		}
		c.apply(users, template("a", "test-same", `"id:0"`), template("b", "test-same", "test-owner"), template("c", "test-moved", "test-owner"))
		c.expect("template", c.id("template", "test-moved"), "UNAME", "test-owner")
	})
}

func TestFailedDriverLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{Monitor: true})
	documents := networkDoc + doc("Image", "test-image", "datastore: default, size: 1MiB")
	creates := 0
	c.Options.Parallelism = 1
	c.server.Intercept(func(call tap.Call) tap.Fault {
		switch {
		case strings.HasSuffix(call.Method, ".allocate"):
			creates++
			c.server.SetDriver(simulator.Failing)
		case strings.HasSuffix(call.Method, ".delete"):
			c.server.SetDriver(simulator.Working)
		}
		return tap.None
	})
	_, err := c.Apply(c.Load(inventory(documents)), engine.Options{})
	wantError(t, err, "OpenNebula could not make it")
	c.server.Intercept(nil)
	if left := slices.Concat(c.ids("vn", "test-net"), c.ids("image", "test-image")); len(left) > 0 || creates != 2 {
		t.Errorf("after %d creates, %q are left", creates, left)
	}
	c.apply(documents)
}

func TestRestartsAreAnnouncedAndOutliveAFault(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{Lag: 2})
	sized := func(memory string) string { return groundDocs + strings.Replace(vmDoc("vcpus: 1"), "64MiB", memory, 1) }
	c.apply(sized("64MiB"))
	id := c.id("vm", "test-vm")

	consent := c.Options.Consent
	c.Options.Consent = engine.Consent{}
	_, err := c.Apply(c.Load(inventory(sized("128MiB"))), engine.Options{})
	wantError(t, err, "--allow-restart")
	c.Options.Consent = consent
	c.applyWrites([]string{"vm.update merge", "vm.action poweroff", "vm.resize false", "vm.action resume", "vm.update merge"}, sized("128MiB"))

	for _, fault := range []tap.Fault{tap.LoseReply, tap.Refuse} {
		c.server.Intercept(func(call tap.Call) tap.Fault {
			if call.Method == "one.vm.resize" && fault == tap.Refuse || call.Method == "one.vm.action" && fault == tap.LoseReply {
				return fault
			}
			return tap.None
		})
		_, err := c.Apply(c.Load(inventory(sized(map[tap.Fault]string{tap.LoseReply: "256MiB", tap.Refuse: "512MiB"}[fault]))), engine.Options{})
		if (err != nil) != (fault == tap.Refuse) {
			t.Errorf("fault %d: %v", fault, err)
		}
		c.expect("vm", id, "TEMPLATE/MEMORY", 256)
		c.expect("vm", id, "LCM_STATE", lcmRunning)
	}
}

func TestAVMThatStaysOffIsNamed(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	c.apply(groundDocs, vmDoc("vcpus: 1"))
	c.server.Intercept(func(call tap.Call) tap.Fault {
		if call.Detail == "resume" {
			return tap.Refuse
		}
		return tap.None
	})
	_, err := c.Apply(c.Load(inventory(groundDocs, vmDoc("vcpus: 2"))), engine.Options{})
	wantError(t, err, "VirtualMachine/test-vm (id 0) is left with powerState poweroff")
}

func TestImpossibleChangesAreRefusedInThePlan(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	c.apply(groundDocs, vmDoc("disks: [{name: root, size: 64MiB}], nics: [{name: a, network: test-net}]"),
		doc("VirtualMachine", "held", "cpu: 1, memory: 64MiB, powerState: hold"))
	for document, message := range map[string]string{
		doc("VirtualMachine", "test-vm", "disks: [{name: root, size: 32MiB}]"):              "cannot shrink",
		doc("VirtualMachine", "test-vm", "disks: [{name: root, image: test-image}]"):        "the image of a disk cannot change",
		doc("VirtualMachine", "test-vm", "disks: [{name: more}]"):                           "needs an image or a size",
		doc("VirtualMachine", "test-vm", "nics: [{name: a, ip: 192.0.2.29}]"):               "the ip of a NIC cannot change",
		doc("VirtualMachine", "test-vm", "context: {A: b}"):                                 "created without one",
		doc("VirtualMachine", "test-vm", "powerState: hold"):                                "cannot go back on hold",
		doc("VirtualMachine", "held", "nics: [{name: a, network: test-net}]"):               "set powerState to running or poweroff",
		doc("VirtualMachine", "new", "cpu: 1"):                                              "memory",
		doc("VirtualNetwork", "test-net", "addressRanges: [{ip: 192.0.2.10, type: IP4_6}]"): "cannot change the type",
		doc("Datastore", "test-system", "type: image"):                                      "--replace",
		doc("Datastore", "new", "transferDriver: dummy"):                                    "driver",
		doc("Image", "test-image", "size: 1GiB"):                                            "--replace",
		doc("Host", "new", `name: "-x", driver: dummy`):                                     "cannot name a host",
		doc("Group", "new", `name: "a b"`):                                                  "no space",
		doc("Image", "new", "datastore: test-images"):                                       "either path",
	} {
		c.refuses(engine.Options{}, message, document)
	}
	c.call("image.lock", c.id("image", "test-image"), 1)
	c.refuses(engine.Options{Mode: engine.DeleteMode}, "locked", imageDoc)
}

func TestSchedulerStartsWhatHasNoHost(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{Scheduler: true, Monitor: true, Lag: 1})
	vm := func(fields string) string { return doc("VirtualMachine", "test-vm", "cpu: 1, memory: 64MiB, "+fields) }
	c.apply(groundDocs, vm("powerState: hold"))
	id := c.id("vm", "test-vm")
	c.apply(groundDocs, vm("powerState: running, nics: [{name: a, network: test-net}]"))
	c.expect("vm", id, "TEMPLATE/NIC/NAME", "a")
	for _, state := range []string{stopped, poweroff, suspended, undeployed, running} {
		c.apply(groundDocs, vm("powerState: "+state))
	}
	c.expect("vm", id, "LCM_STATE", lcmRunning)
}

func TestWaitSaysWhatItIsFor(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	vm := c.handle("vm", c.make("vm", `CPU=1 MEMORY=64`, false))
	c.call("vm.update", vm.id, `SCHED_MESSAGE="no host has room"`, mergeMode)
	ctx, cancel := context.WithCancel(t.Context())
	reads := 0
	c.server.Intercept(func(tap.Call) tap.Fault {
		if reads++; reads == 2 {
			cancel()
		}
		return tap.None
	})
	wantError(t, vm.reach(ctx, running), "the scheduler to place the VM (no host has room)")
}

func TestNetworkOnItsWayOutIsNotAFailure(t *testing.T) {
	t.Parallel()
	for state, stays := range map[string]bool{"3": false, "4": false, "1": true, "5": true} {
		if err := networkLifecycle.removed(newDocument(&node{name: "STATE", text: state})); (err != nil) != stays {
			t.Errorf("in state %s after a delete: %v", state, err)
		}
	}
}
