package opennebula

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
)

func TestAPlanWarnsOfWhatHasFailed(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	c.apply(hostDoc, systemDoc, storeDoc)
	c.server.SetDriver(simulator.Failing)
	c.call("image.allocate", `NAME="test-image" TYPE=DATABLOCK SIZE=64`, c.id("datastore", "test-images"), true)
	c.call("vn.allocate", `NAME="test-net" VN_MAD=dummy BRIDGE=br0`, -1)
	vm := c.call("vm.allocate", `NAME="test-vm" CPU=0.1 MEMORY=64`, true)
	c.call("vm.deploy", vm, c.id("host", "test-host"), false, c.id("datastore", "test-system"), "")

	cli := clitest.New(t, c.env)
	plan := cli.Must("plan", "-f", cli.File(inventory(hostDoc, systemDoc, storeDoc, imageDoc, doc("VirtualNetwork", "test-net", ""), vmDoc(""))))
	for _, warning := range []string{"Image/test-image: it is in the state error", "VirtualNetwork/test-net: it is in the state error", "VirtualMachine/test-vm: it has failed", "DEPLOY: simulated driver failure"} {
		if !strings.Contains(plan, warning) {
			t.Errorf("the plan does not say %q:\n%s", warning, plan)
		}
	}
	// To set powerState would not help.
	c.refuses(engine.Options{}, "recover it in OpenNebula first", hostDoc, systemDoc, vmDoc("disks: [{name: more, size: 8MiB}]"))
}

// eachFault runs a test with each of a proxy's faults at each write in turn, until the test says that its fault never came.
func eachFault(t *testing.T, test func(c *cloud, at int, fault tap.Fault) (struck bool)) {
	for name, fault := range map[string]tap.Fault{"503": tap.Busy, "late 503": tap.BusyAfter, "502": tap.BadGateway, "late 502": tap.BadGatewayAfter} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for at := 0; !t.Failed(); at++ {
				c := simulated(t, simulator.Options{Scheduler: true, Monitor: true})
				c.Options.Patience = time.Millisecond
				if struck := test(c, at, fault); t.Failed() || !struck && at < 3 {
					t.Fatalf("at write %d of %v", at, c.server.Writes())
				} else if !struck {
					return
				}
			}
		})
	}
}

// Case 68.
func TestAFaultInARestartLeavesTheVMRunning(t *testing.T) {
	t.Parallel()
	eachFault(t, func(c *cloud, at int, fault tap.Fault) bool {
		c.apply(groundDocs, vmDoc("vcpus: 1"))
		c.server.Reset()
		struck := c.faultAt(at, fault)
		c.apply(groundDocs, vmDoc("vcpus: 2, disks: [{name: more, size: 8MiB}]"))
		for path, want := range map[string]string{"LCM_STATE": "3", "TEMPLATE/VCPU": "2", "TEMPLATE/DISK/NAME": "more"} {
			c.expect("vm", "0", path, want)
		}
		if c.count("resume")+c.count("poweroff") > 3 {
			c.t.Error("the VM was restarted twice")
		}
		return struck()
	})
}

// Cases 68 and 71. The scheduler would choose the other host, which is empty.
func TestAFaultInACreateLeavesOneVMOnItsHost(t *testing.T) {
	t.Parallel()
	eachFault(t, func(c *cloud, at int, fault tap.Fault) bool {
		given := groundDocs + firewallDocs + doc("Host", "test-idle", "driver: dummy") + strings.Replace(vmDoc(""), "test-vm", "test-first", 1)
		c.apply(given)
		struck := c.faultAt(at, fault)
		vm := vmDoc("nics: [{name: a, network: test-net, securityGroups: [test-web]}]")
		if at == 0 && fault == tap.BadGateway {
			c.fails("the outcome is unknown", given, vm)
		}
		c.apply(given, vm)
		id := c.id("vm", "test-vm")
		for path, want := range map[string]string{
			"LCM_STATE": "3", "HISTORY_RECORDS/HISTORY/HOSTNAME": "test-host", "TEMPLATE/NIC/SECURITY_GROUPS>secgroup": "test-web", placementPath: "",
		} {
			c.expect("vm", id, path, want)
		}
		return struck()
	})
}

// Case 68.
func TestATimeOutDuringAShutdownIsToldOnceAndTheVMRunsAgain(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	c.apply(groundDocs, vmDoc("context: {A: a}"))
	c.Options.Timeout = time.Second
	// The guest takes until the operation has given up on it.
	c.server.Intercept(func(call tap.Call) tap.Fault {
		if call.Detail == "poweroff" {
			c.server.SetDriver(simulator.Held)
			time.AfterFunc(c.Options.Timeout, func() { c.server.SetDriver(simulator.Working) })
		}
		return tap.None
	})
	_, err := c.Apply(c.Load(inventory(groundDocs, vmDoc("vcpus: 2"))), engine.Options{})
	wantError(t, err, "--timeout")
	c.expect("vm", "0", "LCM_STATE", lcmRunning)

	c.server.SetDriver(simulator.Held)
	_, err = c.Apply(c.Load(inventory(groundDocs, vmDoc("disks: [{name: a, size: 8MiB}], nics: [{name: a, network: test-net}]"))), engine.Options{})
	if wantError(t, err, "--timeout"); strings.Contains(fmt.Sprint(err), "\n") {
		t.Errorf("one time-out is told in several lines:\n%v", err)
	}
}

// Case 69.
func TestAVMThatDidNotBootIsNotCalledComplete(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	c.apply(groundDocs)
	c.server.SetDriver(simulator.Failing)
	c.fails("DEPLOY: simulated driver failure", groundDocs, vmDoc(""))
	c.server.SetDriver(simulator.Working)
	c.fails("DEPLOY: simulated driver failure", groundDocs, vmDoc(""))
}

// Case 69.
func TestAVMThatCannotBePlacedIsMadeAfresh(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		in := func(cluster string) string {
			return clusterDocs + systemDoc + doc("Host", "test-host", "driver: dummy, cluster: "+cluster)
		}
		c.apply(in("test-east"))
		c.fails("would not place the VM on its host", in("test-east"), vmDoc(""))
		if left := c.ids("vm", "test-vm"); len(left) > 0 {
			t.Fatalf("the VMs %q are left", left)
		}
		c.apply(in(`"id:0"`), vmDoc(""))
		c.expect("vm", c.id("vm", "test-vm"), "LCM_STATE", lcmRunning)
	})
}

// Case 69.
func TestAVMLeftOnHoldIsStartedOnItsHost(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{}) // which has no scheduler
	c.apply(groundDocs, firewallDocs)
	vm := vmDoc("nics: [{name: a, network: test-net, securityGroups: [test-web]}]")
	c.faultAt(1, tap.Refuse)
	c.fails("refused", groundDocs, firewallDocs, vm)
	c.expect("vm", "0", "STATE", 2)
	c.apply(groundDocs, firewallDocs, vm)
	c.expect("vm", "0", "LCM_STATE", lcmRunning)
	c.expect("vm", "0", "TEMPLATE/NIC/SECURITY_GROUPS>secgroup", "test-web")
}

// Case 70.
func TestAFailureOnAHostFailsTheOperationWithItsReason(t *testing.T) {
	t.Parallel()
	const nic = "nics: [{name: a, network: test-net, securityGroups: [test-web]}], "
	for name, test := range map[string]struct{ reason, warning, groups, network, vm string }{
		"rules":   {reason: "UPDATESG", warning: "its rules are not in force", groups: "rules: [{direction: inbound, protocol: tcp}]"},
		"network": {reason: "UPDATENIC", warning: "its settings are not in force", network: "vlanId: 7, "},
		"group":   {reason: "UPDATESG", warning: "its rules are not in force", vm: "nics: [{name: a, securityGroups: [test-web, test-ssh]}]"},
		"context": {reason: "UPDATECONF", vm: "context: {A: b}"},
		"disk":    {reason: "ATTACHDISK", vm: "disks: [{name: more, size: 8MiB}]"},
		"NIC":     {reason: "ATTACHNIC", vm: "nics: [{name: a}, {name: b, network: test-net}]"},
	} {
		for _, fault := range []tap.Fault{tap.None, tap.BadGatewayAfter} {
			t.Run(fmt.Sprint(name, " with fault ", fault), func(t *testing.T) {
				t.Parallel()
				c := simulated(t, simulator.Options{Lag: 2})
				c.apply(hostDoc, systemDoc, networkDoc, firewallDocs, vmDoc(nic+"context: {A: a}"))
				c.server.SetDriver(simulator.Failing)
				c.faultAt(0, fault)
				edited := hostDoc + systemDoc + strings.Replace(networkDoc, "driver:", test.network+"driver:", 1) +
					doc("SecurityGroup", "test-web", test.groups) + doc("SecurityGroup", "test-ssh", "") + vmDoc(cmp.Or(test.vm, nic))
				c.fails(test.reason+": simulated driver failure", edited)
				c.warns(test.warning, edited)
			})
		}
	}
}

// Case 70.
func TestAFailedStartGivesItsReason(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	c.apply(groundDocs, vmDoc("powerState: poweroff"))
	c.server.SetDriver(simulator.Failing)
	c.fails("DEPLOY: simulated driver failure", groundDocs, vmDoc("powerState: running"))
}

// Case 70.
func TestRulesReachAVMThatWasBooting(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{Lag: 2})
	vm := vmDoc("nics: [{name: a, network: test-net, securityGroups: [test-web]}]")
	c.apply(groundDocs, doc("SecurityGroup", "test-web", ""), vm)
	c.call("vm.action", "poweroff", 0)
	c.server.Settle()
	c.server.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "one.secgroup.update" {
			c.call("vm.action", "resume", 0)
		}
		return tap.None
	})
	c.apply(groundDocs, doc("SecurityGroup", "test-web", "rules: [{direction: inbound, protocol: udp}]"), vm)
	c.expect("secgroup", c.id("secgroup", "test-web"), "UPDATED_VMS/ID", 0)
	c.expect("vm", "0", "TEMPLATE/SECURITY_GROUP_RULE/PROTOCOL", "udp")
}

// Case 71. A follower answers for its leader.
func TestAFaultBetweenTheServersOfAZoneMakesOneVM(t *testing.T) {
	t.Parallel()
	for message, forwarded := range map[string]bool{
		"RPC call timed out and aborted":                        true,
		"Cannot process request, oned cluster in election mode": false,
		"Cannot process request, no leader found":               false,
	} {
		t.Run(message, func(t *testing.T) {
			t.Parallel()
			leader := simulated(t, simulator.Options{})
			var struck atomic.Bool
			follower := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body) // the leader refuses a request that is cut short
				fails := strings.Contains(string(body), "one.vm.allocate") && !struck.Swap(true)
				if !fails || forwarded {
					response, err := http.Post(leader.server.URL, "text/xml", strings.NewReader(string(body)))
					if err != nil {
						t.Error(err)
						return
					}
					defer func() { _ = response.Body.Close() }()
					if !fails {
						_, _ = io.Copy(w, response.Body)
						return
					}
				}
				_, _ = fmt.Fprintf(w, `<methodResponse><params><param><value><array><data><value><boolean>0</boolean></value>
<value><string>[one.vm.allocate] %s</string></value><value><i4>8192</i4></value></data></array></value></param></params></methodResponse>`, message)
			}))
			defer follower.Close()
			c := newCloud(t, follower.URL, leader.env["ONE_AUTH"])
			c.server, c.Options.Patience = leader.server, time.Millisecond
			c.apply(doc("VirtualMachine", "test-vm", "cpu: 1, memory: 64MiB, powerState: hold"))
			if made := leader.count("one.vm.allocate"); made != 1 || !struck.Load() {
				t.Errorf("the leader made %d VMs; the fault came: %t", made, struck.Load())
			}
		})
	}
}

// Case 72.
func TestARequestThatIsNeverAnsweredEnds(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"one.user.info", "one.system.config", "one.clusterpool.info"} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			c := simulated(t, simulator.Options{})
			c.server.Intercept(func(call tap.Call) tap.Fault {
				if call.Method == method {
					return tap.Hang
				}
				return tap.None
			})
			conn, err := New().Connect(t.Context(), backends.Site{
				Getenv: func(name string) string { return c.env[name] }, Log: func(backends.Request) {}, RequestTimeout: 300 * time.Millisecond,
			})
			if err == nil {
				_, err = conn.Read(t.Context(), []backends.Selection{{Kind: "Cluster"}})
			}
			wantError(t, err, "--request-timeout")
		})
	}
}

func TestAPendingVMThatTheSchedulerStartsIsStillDeleted(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{Lag: 2})
	c.apply(hostDoc)
	vm := c.call("vm.allocate", `NAME="test-vm" CPU=0.1 MEMORY=64`, false)
	var deployed atomic.Bool
	c.server.Intercept(func(call tap.Call) tap.Fault {
		c.server.SetDriver(simulator.Working)
		if call.Detail == "terminate-hard" && !deployed.Swap(true) {
			c.server.SetDriver(simulator.Held) // so that this call finds the VM booting
			if _, err := c.server.Call("one.vm.deploy", 0, 0); err != nil {
				t.Error(err)
			}
		}
		return tap.None
	})
	c.MustApply(c.Load(doc("VirtualMachine", "test-vm", "")), engine.Options{Mode: engine.DeleteMode, Unowned: true})
	if c.exists("vm", vm) || c.count("terminate-hard") != 2 {
		t.Errorf("the VM was sent %v", c.server.Writes())
	}
}
