package opennebula

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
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
	for _, warning := range []string{"Image/test-image: it is in the state error", "VirtualNetwork/test-net: it is in the state error", "VirtualMachine/test-vm: it has failed"} {
		if !strings.Contains(plan, warning) {
			t.Errorf("the plan does not say %q:\n%s", warning, plan)
		}
	}
	// To set powerState would not help.
	c.refuses(engine.Options{}, "recover it in OpenNebula first", hostDoc, systemDoc, vmDoc("disks: [{name: more, size: 8MiB}]"))
}
