package simulator_test

import (
	"testing"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

func TestWhatKeepsAVMFromStarting(t *testing.T) {
	t.Parallel()
	f := start(t, simulator.Timing{})
	f.fails(7, "vm.start", params{"id": f.newVM(params{"CPUs": 33})})

	nic := params{"network": f.Lab.Network, "mac": "02:00:00:00:00:01"}
	f.fails(21, "vm.start", params{"id": f.newVM(params{"VIFs": list{nic, nic}})})

	torn := f.newVM(nil)
	f.ok("disk.create", params{"vm": torn, "name": "data", "size": gib, "sr": f.AddLocalStorage(f.Lab.Hosts[1], "Second")})
	f.fails(7, "vm.start", params{"id": torn})

	f.patch(f.Lab.TrunkPIF, params{"isBondSlave": true})
	f.fails(7, "vm.start", params{"id": f.newVM(params{"VIFs": list{params{"network": f.Lab.TrunkNetwork}}})})
	f.failsInXAPI("CANNOT_ADD_VLAN_TO_BOND_SLAVE", "network.create", params{"pool": f.Lab.ID, "name": "a", "pif": f.Lab.TrunkPIF, "vlan": 7})

	f.patch(f.Lab.ID, params{"HA_enabled": true})
	f.failsInXAPI("HA_OPERATION_WOULD_BREAK_FAILOVER_PLAN", "vm.start", params{"id": f.newVM(params{"high_availability": "restart"})})
}

func TestBlocksOnCPUsMemoryAndClones(t *testing.T) {
	t.Parallel()
	f := start(t, simulator.Timing{})
	id := f.newVM(params{"cpusMax": 2})
	f.ok("vm.set", params{"id": id, "blockedOperations": params{
		"changing_VCPUs": true, "changing_VCPUs_live": true, "changing_memory_limits": true, "changing_static_range": true,
	}})
	f.fails(19, "vm.set", params{"id": id, "cpusMax": 4})
	f.fails(19, "vm.set", params{"id": id, "memory": 2 * gib})
	f.fails(19, "vm.set", params{"id": id, "memoryStaticMax": 2 * gib})
	f.ok("vm.start", params{"id": id})
	f.fails(19, "vm.set", params{"id": id, "CPUs": 2})
	f.ok("vm.set", params{"id": id, "CPUs": 2}) // skipped, as the count for the next start is that already
	f.has(id, params{"CPUs.number": 1})

	f.ok("vm.set", params{"id": f.Lab.Template, "blockedOperations": params{"clone": true}})
	f.fails(19, "vm.create", f.vmParams(nil))
	f.newVM(params{"clone": false})
}

func TestWhatStorageAndRunningVMsRefuse(t *testing.T) {
	t.Parallel()
	f := start(t, simulator.Timing{})
	disk := params{"name": "data", "size": 2 * gib, "sr": f.Lab.SharedSR}
	f.patch(f.Lab.SharedSR, params{"allocationStrategy": "thick", "size": gib})
	f.failsInXAPI("SR_BACKEND_FAILURE_44", "disk.create", disk)
	f.patch(f.Lab.SharedSR, params{"inMaintenanceMode": true})
	f.failsInXAPI("SR_HAS_NO_PBDS", "disk.create", disk)
	f.patch(f.Lab.SharedSR, params{"content_type": "iso"})
	f.failsInXAPI("SR_OPERATION_NOT_SUPPORTED", "disk.create", disk)

	id := f.newVM(nil)
	f.ok("vm.start", params{"id": id})
	f.failsInXAPI("OPERATION_NOT_ALLOWED", "vm.createInterface", params{"vm": id, "network": f.AddSRIOV(f.Lab.ID, "eth1")})
	f.patch(id, params{"attachedPcis": list{"0000:04:00.0"}})
	f.failsInXAPI("VM_HAS_PCI_ATTACHED", "vm.suspend", params{"id": id})

	f.fails(-32000, "network.set", params{"id": f.Lab.Network, "mtu": 9000})
	f.has(f.Lab.Network, params{"MTU": 9000})
}
