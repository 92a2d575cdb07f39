package opennebula

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const (
	reporting = `context: {TOKEN: "YES", REPORT_READY: "YES"}, `
	// slowBoot outlasts the reads with which a write ends, so that only a wait sees the guest up.
	slowBoot = 10
	// patience is the time-out for a guest that never comes up. It limits the other operations too, so the tests that
	// use it do not run beside the rest, which can starve them.
	patience = 12 * time.Second
)

// eachSignal runs a test with guests that are heard of only through OneGate, and only through their agents.
func eachSignal(t *testing.T, test func(t *testing.T, c *cloud, fields string)) {
	for name, fields := range map[string]string{"OneGate": reporting, "agent": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, simulated(t, simulator.Options{Monitor: fields == "", Boot: slowBoot}), fields)
		})
	}
}

func (c *cloud) status(id objectID) backends.GuestStatus {
	c.t.Helper()
	statuses, err := c.admin.Guests(c.t.Context(), "VirtualMachine", []string{string(id)})
	if err != nil {
		c.t.Fatal(err)
	}
	return statuses[string(id)]
}

func (c *cloud) expectGuestsUp(ids ...int) {
	c.t.Helper()
	if got := c.server.GuestsUp(); !slices.Equal(got, ids) {
		c.t.Errorf("the guests of the VMs %v are up, want those of %v", got, ids)
	}
}

const fleetSize = 20

func fleet(fields string) string {
	return inventory(hostDoc, systemDoc, strings.Replace(vmDoc(fields, "forEach: 1.."+strconv.Itoa(fleetSize)), "test-vm", `"test-${each}"`, 1))
}

// watchFleet starts the fleet, and returns a function that says how many of its guests were ever down at once.
func (c *cloud) watchFleet(fields string, onCall func(tap.Call)) (mostDown func() int) {
	c.applyFiles(c.Load(fleet(fields + "vcpus: 1")))
	c.server.Settle()
	c.server.Reset()
	var mu sync.Mutex
	most := 0
	c.server.Intercept(func(call tap.Call) tap.Fault {
		mu.Lock()
		defer mu.Unlock()
		most = max(most, fleetSize-len(c.server.GuestsUp()))
		onCall(call)
		return tap.None
	})
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return most
	}
}

func TestRestartsRoll(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 3} {
		t.Run(strconv.Itoa(limit), func(t *testing.T) {
			t.Parallel()
			eachSignal(t, func(t *testing.T, c *cloud, fields string) {
				mostDown, cli := c.watchFleet(fields, func(tap.Call) {}), clitest.New(t, c.env)
				cli.Must("apply", "--yes", "--allow-restart", "*", "--max-unavailable", strconv.Itoa(limit), "-f", cli.File(fleet(fields+"vcpus: 2")))
				if most := mostDown(); most > limit || most < min(limit, 2) {
					t.Errorf("%d guests were down at once", most)
				}
				if up, restarts := len(c.server.GuestsUp()), c.count("poweroff"); up != fleetSize || restarts != fleetSize {
					t.Errorf("%d guests are up after %d restarts", up, restarts)
				}
				for id := range fleetSize {
					c.expect("vm", objectID(strconv.Itoa(id)), "TEMPLATE/VCPU", 2)
				}
			})
		})
	}
}

func TestRestartsStopAtAGuestThatDoesNotReturn(t *testing.T) {
	eachSignal(t, func(t *testing.T, c *cloud, fields string) {
		const broken = 3
		mostDown := c.watchFleet(fields, func(call tap.Call) {
			if call.Detail == "poweroff" && c.count("poweroff") == broken {
				id, _ := strconv.Atoi(call.Target)
				c.server.BreakGuest(id)
			}
		})
		cli := clitest.New(t, c.env)
		cli.Refuses("for the guest: tools are not running", "apply", "--yes", "--allow-restart", "*", "--timeout", patience.String(), "-f", cli.File(fleet(fields+"vcpus: 2")))
		if up, restarts := len(c.server.GuestsUp()), c.count("poweroff"); up != fleetSize-1 || restarts != broken || mostDown() != 1 {
			t.Errorf("%d guests are up after %d restarts, and %d were down at once", up, restarts, mostDown())
		}
	})
}

func TestACreateAndAStartWaitForTheGuest(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"guest", "{port: 22}", "{port: 22, address: 192.0.2.0/24}"} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			eachSignal(t, func(_ *testing.T, c *cloud, fields string) {
				for _, state := range []string{running, poweroff, running, suspended, running, undeployed} {
					c.MustApply(c.Load(inventory(groundDocs, vmDoc(fields+"nics: [{name: a, network: test-net}], powerState: "+state, "waitFor: "+form))), engine.Options{})
					if state == running {
						c.expectGuestsUp(0)
					} else {
						c.expectGuestsUp()
					}
				}
			})
		})
	}
}

func TestAnAddressIsNoSignOfAGuest(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"address", "{address: 192.0.2.0/24}"} {
		_, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(vmDoc("", "waitFor: "+form)), StdinName: "test.yaml"}, []*spec.Schema{schema()})
		wantError(t, err, "test.yaml:6:")
	}
}

func TestATemplatesReadyIsNotItsVMs(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{Scheduler: true, Boot: slowBoot})
	c.make("template", `NAME="test-template" CPU=1 MEMORY=64 READY=YES CONTEXT=[TOKEN=YES,REPORT_READY=YES]`)
	c.apply(hostDoc)
	c.MustApply(c.Load(inventory(doc("VirtualMachine", "test-vm", "template: test-template", "waitFor: guest"))), engine.Options{})
	c.expectGuestsUp(0)
}

func TestAReplacementWhoseGuestNeverComesUpGivesEverythingBack(t *testing.T) {
	c := simulated(t, simulator.Options{Monitor: true})
	files := c.Load(inventory(groundDocs, dataDocs, firewallDocs, vmDoc(reporting+heldFields)))
	c.applyFiles(files)
	c.server.Settle()
	c.server.BreakGuest(1)
	c.Options.Timeout = patience
	_, err := c.Apply(files, replaceVM)
	wantError(t, err, "tools are not running, at 192.0.2.15")
	c.expectHolder("0")
	c.expect("vm", "1", "STATE", 6)
	c.MustPlanEmpty(files, engine.Options{Prune: true})
	c.server.Settle()
	c.expectGuestsUp(0)
}

func TestAReplacedVMIsKeptAsAStoppedOrphan(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		for _, fields := range []string{"vcpus: 1", heldFields} {
			given := groundDocs + dataDocs + firewallDocs + vmDoc(fields)
			c.apply(given)
			old, cli := c.id("vm", "test-vm"), clitest.New(t, c.env)
			file := cli.File(inventory(given))
			cli.Must(append([]string{"apply", "--yes", "--replace", "vm/test-vm", "--keep-replaced", "-f", file}, clitest.AllowAll...)...)
			c.expect("vm", old, "NAME", "invctl-retired-"+old)
			c.expect("vm", old, "STATE", 8)
			c.expect("vm", c.id("vm", "test-vm"), "LCM_STATE", lcmRunning)
			if fields == heldFields {
				c.expectHolder(c.id("vm", "test-vm"))
				c.expect("vm", old, "TEMPLATE/DISK/NAME", "root")
			}
			cli.Empty("-f", file)
			if cli.Apply("--prune", "-f", file); c.exists("vm", old) {
				t.Error("--prune left the old VM")
			}
		}
	})
}

func TestGetShowsGuests(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		given := groundDocs + strings.Replace(vmDoc(`context: {SET_HOSTNAME: $NAME, TOKEN: "YES", REPORT_READY: "YES"},
  nics: [{name: a, network: test-net, ip: 192.0.2.15}, {name: b, network: test-net, ip: 192.0.2.12}]`), "test-vm", "test-vm, labels: {tier: web}", 1)
		c.apply(given)
		id, cli := c.id("vm", "test-vm"), clitest.New(t, c.env)
		c.call("vm.update", id, `READY="YES"`, mergeMode) // as OneGate does
		file := cli.File(inventory(given))

		var got []struct{ Status map[string]any }
		if err := json.Unmarshal([]byte(cli.Must("get", "vm/test-vm", "-f", file, "-o", "json")), &got); err != nil {
			t.Fatal(err)
		}
		want := map[string]any{
			"guest": "up", "hostname": "test-vm", "uuid": c.look(t, "vm", string(id), "TEMPLATE/OS/UUID"),
			"addresses": []any{"192.0.2.15", "192.0.2.12"}, "macs": []any{"02:00:c0:00:02:0f", "02:00:c0:00:02:0c"},
		}
		if len(got) != 1 || !reflect.DeepEqual(got[0].Status, want) {
			t.Errorf("got %v, want the status %v", got, want)
		}
		for format, texts := range map[string][]string{"wide": {"192.0.2.15"}, "ansible": {"test-vm:", "ansible_host: 192.0.2.15", "tier_web:"}} {
			output := cli.Must("get", "vms", "-f", file, "--declared", "-o", format)
			if slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(output, text) }) {
				t.Errorf("-o %s lacks one of %q:\n%s", format, texts, output)
			}
		}
	})
}

// The test stands in for OneGate, so that it can run on a real server.
func TestReadyCountsForOneBoot(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		if c.server != nil {
			c.server.BreakGuest(0)
		}
		vm := func(fields string) string { return hostDoc + systemDoc + vmDoc(reporting+fields) }
		c.apply(vm(""))
		id := c.id("vm", "test-vm")
		c.call("vm.update", id, `READY="YES"`, mergeMode)
		for _, step := range []struct {
			fields, ready string
			state         backends.GuestState
		}{
			{"disks: [{name: more, size: 8MiB}]", "YES", backends.GuestUp},
			{"powerState: suspended", "YES", backends.GuestDown},
			{"powerState: running", "YES", backends.GuestUp},
			{"powerState: poweroff", "YES", backends.GuestDown},
			{"powerState: running", "", backends.GuestDown},
		} {
			c.apply(vm(step.fields))
			c.expect("vm", id, "USER_TEMPLATE/READY", step.ready)
			if got := c.status(id).State; got != step.state {
				t.Errorf("with %s the guest is %s, want %s", step.fields, got, step.state)
			}
		}
	})
}

func TestSomebodyElsesReadyStays(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	c.apply(hostDoc, systemDoc, vmDoc("vcpus: 1"))
	c.call("vm.update", 0, `READY="YES"`, mergeMode)
	c.apply(hostDoc, systemDoc, vmDoc("vcpus: 2"))
	c.expect("vm", "0", "USER_TEMPLATE/READY", "YES")
	if got := c.status("0").State; got != backends.GuestUnknown {
		t.Errorf("the guest is %s", got)
	}
}

func TestAnAgentsAddressesCountOnlyWhileItAnswers(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{Monitor: true, Boot: slowBoot})
	c.apply(hostDoc, systemDoc, doc("VirtualNetwork", "test-net", `driver: dummy, bridge: br0, addressRanges: [{type: ETHER, mac: "02:00:00:aa:00:00", size: 9}]`),
		vmDoc("nics: [{name: a, network: test-net}]", "waitFor: guest"))
	if got := c.status("0").Addresses; !slices.Contains(got, "203.0.113.1") {
		t.Errorf("the guest has the addresses %q", got)
	}
	c.server.BreakGuest(0)
	c.call("vm.action", "poweroff", 0)
	c.call("vm.action", "resume", 0)
	for range slowBoot {
		if got := c.status("0"); !got.Running || got.State != backends.GuestDown || len(got.Addresses) > 0 {
			t.Fatalf("the last boot shows in %+v", got)
		}
	}
}

func TestOuterAddressesComeFirst(t *testing.T) {
	t.Parallel()
	hardware, err := parseXML(`<TEMPLATE><NIC><IP6_GLOBAL>2001:db8::1</IP6_GLOBAL><IP>192.0.2.1</IP></NIC><NIC><IP>192.0.2.2</IP><EXTERNAL_IP>203.0.113.1</EXTERNAL_IP></NIC>
<NIC_ALIAS><IP>192.0.2.4</IP></NIC_ALIAS><NIC_ALIAS><IP>203.0.113.2</IP><EXTERNAL>YES</EXTERNAL></NIC_ALIAS><PCI><IP>192.0.2.3</IP></PCI></TEMPLATE>`)
	const want = "[203.0.113.1 203.0.113.2 192.0.2.1 2001:db8::1 192.0.2.2 192.0.2.3 192.0.2.4]"
	if got := fmt.Sprint(leasedAddresses(hardware)); err != nil || got != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestTheStatusOfAllGuestsTakesTwoCalls(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{Monitor: true})
	c.applyFiles(c.Load(fleet("vcpus: 1")))
	c.call("vm.action", "terminate-hard", 0)
	var ids []string
	for id := range fleetSize + 1 {
		ids = append(ids, strconv.Itoa(id))
	}
	c.server.Reset()
	statuses, err := c.admin.Guests(t.Context(), "VirtualMachine", ids)
	if calls := c.server.Calls(); err != nil || len(statuses) != fleetSize-1 || len(calls) != 2 {
		t.Errorf("got %d statuses and the error %v from the calls %v", len(statuses), err, calls)
	}

	c.server.Reset()
	c.MustPlan(c.Load(fleet("vcpus: 2")+"waitFor: guest\n"), engine.Options{})
	for _, call := range c.server.Calls() {
		if call.Method == "one.vmpool.infoset" || call.Method == "one.vmpool.monitoring" {
			t.Errorf("a plan called %s", call.Method)
		}
	}
}

func TestLookingAtGuestsIsLoggedAsReading(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	c.apply(hostDoc, systemDoc, vmDoc(""))
	logged := map[string]bool{}
	site, err := New().Connect(t.Context(), backends.Site{
		Getenv: func(name string) string { return c.env[name] }, Log: func(r backends.Request) { logged[r.Method] = r.Write },
	})
	if err == nil {
		_, err = site.(backends.GuestReader).Guests(t.Context(), "VirtualMachine", []string{"0"})
	}
	for _, method := range []string{"one.vmpool.infoset", "one.vmpool.monitoring"} {
		if write, seen := logged[method]; err != nil || !seen || write {
			t.Errorf("%s: seen %t, as a write %t, error %v", method, seen, write, err)
		}
	}
}

func TestUserDataIsToldItsOwnEncoding(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	c.refuses(engine.Options{}, "set USERDATA_ENCODING to base64", hostDoc, systemDoc, vmDoc(`context: {USER_DATA: "echo $HOME"}`))
}
