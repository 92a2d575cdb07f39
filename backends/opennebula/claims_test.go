package opennebula

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
)

var dataDocs = doc("Image", "test-data", "datastore: test-images, size: 32MiB, persistent: true") +
	doc("Image", "test-logs", "datastore: test-images, size: 16MiB, persistent: true")

// apartDocs have a host that takes no VM, since its cluster has no system datastore.
var apartDocs = clusterDocs + doc("Host", "test-apart", "driver: dummy, cluster: test-east")

var replaceVM = engine.Options{Replace: []engine.Pattern{{Kind: "VirtualMachine", Name: "test-vm"}}}

// heldDevices are what a VM of the stories below must have, be it the new one or the old one again.
var heldDevices = map[string]string{
	"NAME": "test-vm", "STATE": "3", "LCM_STATE": "3",
	"TEMPLATE/NIC/NAME": "front", "TEMPLATE/NIC/IP": "192.0.2.15", "TEMPLATE/NIC/MAC": "02:00:c0:00:02:0f", "TEMPLATE/NIC/MODEL": "virtio",
	"TEMPLATE/NIC/METRIC": "7", "TEMPLATE/NIC/SECURITY_GROUPS>secgroup": "test-web",
	"TEMPLATE/DISK/NAME": "root,data", "TEMPLATE/DISK/IMAGE": "test-image,test-data", "TEMPLATE/DISK/TARGET": "vda,vdb", "TEMPLATE/DISK/CACHE": "none",
}

const heldFields = `disks: [{name: root, image: test-image, target: vda}, {name: data, image: test-data, target: vdb, attributes: {CACHE: none}}],
  nics: [{name: front, network: test-net, ip: 192.0.2.15, model: virtio, securityGroups: [test-web], attributes: {METRIC: "7"}}]`

func (c *cloud) expectHolder(id objectID) {
	c.t.Helper()
	for path, want := range heldDevices {
		c.expect("vm", id, path, want)
	}
	c.expect("image", c.id("image", "test-data"), "VMS/ID", id)
	c.expect("vn", c.id("vn", "test-net"), "AR_POOL/AR/LEASES/LEASE/VM", id)
}

// Case 73.
func TestReplacingAVMHandsOverItsAddressAndDisk(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		given := groundDocs + dataDocs + firewallDocs + apartDocs
		c.apply(given, vmDoc(heldFields))
		old, cli := c.id("vm", "test-vm"), clitest.New(t, c.env)
		replace := func(vm string) []string {
			return append([]string{"apply", "--yes", "--replace", "VirtualMachine/test-vm", "-f", cli.File(inventory(given, vm))}, clitest.AllowAll...)
		}

		cli.Refuses("is as it was before", replace(strings.Replace(vmDoc(heldFields), "test-host", "test-apart", 1))...)
		c.expectHolder(old)
		cli.Empty("--prune", "-f", cli.File(inventory(given, vmDoc(heldFields))))

		cli.Must(replace(vmDoc(heldFields))...)
		if c.exists("vm", old) {
			t.Error("the old VM is still there")
		}
		c.expectHolder(c.id("vm", "test-vm"))
		cli.Empty("--prune", "-f", cli.File(inventory(given, vmDoc(heldFields))))
	})
}

// Case 73.
func TestAReplacementThatDoesNotBootGivesEverythingBack(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	files := c.Load(inventory(groundDocs, dataDocs, firewallDocs, vmDoc(heldFields)))
	c.applyFiles(files)
	c.server.Reset()
	c.server.Intercept(func(call tap.Call) tap.Fault {
		if call.Write {
			c.server.SetDriver(map[bool]simulator.Driver{true: simulator.Failing}[call.Method == "one.vm.deploy"])
		}
		return tap.None
	})
	_, err := c.Apply(files, replaceVM)
	wantError(t, err, "simulated driver failure")
	c.expectHolder("0")
	c.MustPlanEmpty(files, engine.Options{Prune: true})
	for _, call := range c.server.Writes() {
		if call.Detail == "poweroff" {
			break
		} else if strings.HasPrefix(call.Method, "one.vm.detach") {
			t.Errorf("%s came before the guest had shut down", call.Method)
		}
	}
}

// Case 73.
func TestReplacingAVMFreesWhatItsTemplateNames(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		text := inventory(hostDoc, systemDoc, storeDoc, dataDocs, apartDocs, doc("VirtualNetwork", "test-net", `driver: dummy, bridge: br0, addressRanges: [
  {type: ETHER, mac: "02:00:00:aa:00:00", size: 9}, {type: IP6_STATIC, ip6: "2001:db8::1", prefixLength: 64, size: 9}]`),
			doc("Template", "test-template", `disks: [{image: test-data}], nics: [{network: test-net, attributes: {MAC: "02:00:00:AA:00:03"}}]`),
			vmDoc(`template: test-template, nics: [{name: NIC0}, {name: mac, network: test-net, attributes: {MAC: "02:00:00:aa:00:05"}},
  {name: six, network: test-net, attributes: {IP6: "2001:db8::5"}}]`))
		expectHolder := func(id objectID) {
			t.Helper()
			if got := c.look(t, "vm", string(id), "TEMPLATE/NIC/MAC"); !strings.Contains(got, "02:00:00:aa:00:03") || !strings.Contains(got, "02:00:00:aa:00:05") {
				t.Errorf("VM %s has the MAC addresses %s", id, got)
			}
			c.expect("vm", id, "TEMPLATE/NIC/IP6", "2001:db8::5")
			c.expect("image", c.id("image", "test-data"), "VMS/ID", id)
		}
		files := c.Load(text)
		c.applyFiles(files)
		old := c.id("vm", "test-vm")

		_, err := c.Apply(c.Load(strings.Replace(text, "host: test-host", "host: test-apart", 1)), replaceVM)
		wantError(t, err, "is as it was before")
		expectHolder(old)
		c.MustPlanEmpty(files, engine.Options{})

		c.MustApply(files, replaceVM)
		id := c.id("vm", "test-vm")
		if id == old {
			t.Fatal("the VM was not replaced")
		}
		expectHolder(id)
	})
}

// Case 73.
func TestAVMIsNotBootedToGiveUpItsAddress(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	vm := vmDoc("powerState: undeployed, nics: [{name: a, network: test-net, ip: 192.0.2.15}]")
	c.apply(groundDocs, vm)
	c.refuses(replaceVM, "delete it first", groundDocs, vm)
}

// Case 73. oned lets networks share a VLAN, as a reservation does its parent's.
func TestANetworkIsReplacedOnItsVLAN(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		files := c.Load(inventory(doc("VirtualNetwork", "test-net", "driver: 802.1Q, physicalDevice: eth1, vlanId: 7")))
		c.applyFiles(files)
		old := c.id("vn", "test-net")
		c.MustApply(files, engine.Options{Replace: []engine.Pattern{{Kind: "VirtualNetwork", Name: "test-net"}}})
		c.expect("vn", c.id("vn", "test-net"), "VLAN_ID", 7)
		if c.exists("vn", old) {
			t.Error("the old network is still there")
		}
	})
}

// holding is a VM with persistent images and addresses, each device named after what it holds.
func holding(name string, held ...string) string {
	var disks, nics []string
	for _, thing := range held {
		if strings.HasPrefix(thing, "test-") {
			disks = append(disks, "{name: "+thing+", image: "+thing+"}")
		} else {
			nics = append(nics, "{name: at-"+thing+", network: test-net, ip: "+thing+"}")
		}
	}
	fields := "disks: [" + strings.Join(disks, ", ") + "], nics: [" + strings.Join(nics, ", ") + "]"
	return strings.Replace(vmDoc(fields, "ownership: {disks: exclusive, nics: exclusive}"), "test-vm", name, 1)
}

// Case 74.
func TestDisksAndAddressesMoveAndSwap(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		const first, second = "192.0.2.11", "192.0.2.12"
		for _, step := range [][2][]string{
			{{"test-data", first}, {"test-logs", second}},
			{{"test-logs", second}, {"test-data", first}},
			{{"test-logs", "test-data", second, first}, {}},
			{{}, {"test-data", first}},
		} {
			c.apply(groundDocs, dataDocs, holding("test-a", step[0]...), holding("test-b", step[1]...))
			for i, name := range []string{"test-a", "test-b"} {
				id := string(c.id("vm", name))
				got := strings.Trim(c.look(t, "vm", id, "TEMPLATE/DISK/IMAGE")+","+c.look(t, "vm", id, "TEMPLATE/NIC/IP"), ",")
				if want := strings.Join(step[i], ","); got != want || c.look(t, "vm", id, "LCM_STATE") != "3" {
					t.Errorf("%s has %q, and must be running with %q", name, got, want)
				}
			}
		}
		for _, held := range []string{"test-data", first} {
			c.refuses(engine.Options{}, "already has the", groundDocs, dataDocs, holding("test-a", held))
		}
	})
}

// Case 74.
func TestARangeStaysUntilItsLeasesAreFreed(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		network := func(addresses string) string {
			return hostDoc + systemDoc + doc("VirtualNetwork", "test-net", "driver: dummy, bridge: br0, addressRanges: ["+addresses+"]", "ownership: {addressRanges: exclusive}")
		}
		const low, high = "{ip: 192.0.2.10, size: 10}", "{ip: 198.51.100.1, size: 10}"
		c.apply(network(low+", "+high), holding("test-vm", "192.0.2.15"))
		for _, addresses := range []string{high, "{ip: 192.0.2.10, size: 5}, " + high} {
			c.refuses(engine.Options{}, "would no longer provide the address 192.0.2.15", network(addresses))
		}
		c.apply(network(high), holding("test-vm", "198.51.100.5"))
		c.expect("vn", c.id("vn", "test-net"), "AR_POOL/AR/IP", "198.51.100.1")
		c.expect("vm", c.id("vm", "test-vm"), "TEMPLATE/NIC/IP", "198.51.100.5")
	})
}

func TestADeletedReservationHasLeftItsParent(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{Lag: 4})
	c.apply(networkDoc)
	c.call("vn.reserve", 0, `NAME="test-reserved" SIZE=2`)
	c.expect("vn", "0", "USED_LEASES", 2)
	if err := c.handle("vn", "1").remove(t.Context(), c.info("vn", "1")); err != nil {
		t.Fatal(err)
	}
	c.expect("vn", "0", "USED_LEASES", 0)
}
