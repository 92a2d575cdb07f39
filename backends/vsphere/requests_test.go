package vsphere_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
)

func TestRequestsGrowWithPages(t *testing.T) {
	t.Parallel()
	requests := map[int]int{}
	for _, vms := range []int{10, 310, 1010} {
		l := newLab(t)
		l.check(l.Seed(5, vms))
		l.apply(doc("TagCategory", "env", "") + doc("Tag", "prod", "category: env, members: [vm-00001, vm-00002, vm-00003]"))
		l.equal(operations(l.plan(l.export())), nil)
		requests[vms] = len(l.Calls())
	}
	// Each further hundred VMs is one more page, since the documents cover most VMs and they are read once.
	if got, want := fmt.Sprint(requests), fmt.Sprint(map[int]int{10: 16, 310: 19, 1010: 26}); got != want {
		t.Errorf("requests by VMs: got %s, want %s", got, want)
	}
}

func TestAVMThatWithholdsADetailFailsOnlyItsOwnDocument(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.check(l.Seed(1, 10))
	documents := func(last int) string {
		return inventory("lab", doc("VirtualMachine", "vm-0000${each}", `datacenter: DC0, disks: [{slot: "scsi0:0", size: 1GiB}]`, fmt.Sprint("forEach: 0..", last)))
	}
	const read = "RetrievePropertiesEx"
	l.equal(operations(l.plan(documents(8))), nil)
	l.equal(methods(l.Calls()), []string{"RetrieveServiceContent", "Login", "CreateContainerView", read, read, "DestroyView", "Logout"})

	l.DenyProperty(l.find("VirtualMachine", "vm-00009").Value, "config.hardware.device")
	l.equal(operations(l.plan(documents(8))), nil)
	l.fails(documents(9), engine.Options{}, "config.hardware.device")
}

func TestAFewDocumentsReadOnePageOfDetails(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.check(l.Seed(5, 310))
	l.equal(operations(l.plan(inventory("lab", doc("VirtualMachine", "vm-0000${each}",
		`datacenter: DC0, disks: [{slot: "scsi0:0", size: 1GiB}]`, "forEach: 0..9")))), nil)
	const first, further = "RetrievePropertiesEx", "ContinueRetrievePropertiesEx"
	l.equal(methods(l.Calls()), []string{
		"RetrieveServiceContent", "Login", "CreateContainerView",
		first,                            // all but VMs
		first, further, further, further, // the names and markers of all VMs
		"DestroyView",
		first, // the ten
		"Logout",
	})
}

func fleet(count int) string {
	return inventory("lab", doc("VirtualMachine", "vm-${each}",
		placed+`, disks: [{slot: "scsi0:0", size: 1GiB}], nics: [{slot: 0, network: DC0_DVPG0}], powerState: running`, fmt.Sprint("forEach: 1..", count)))
}

func TestRequestsToCreateRunningVMs(t *testing.T) {
	t.Parallel()
	const vms = 20
	l := newLab(t)
	l.plan(fleet(vms))
	planning := len(l.Calls())
	_, err := l.run(t.Context(), fleet(vms), engine.Options{}, true)
	l.check(err)
	// Three tasks with at most one look each, two reads, and one read of the cluster for all.
	if got := len(l.Calls()) - planning; got > 8*vms+1 || len(l.Writes()) != 3*vms {
		t.Errorf("%d requests, %d of them writes, for %d VMs", got, len(l.Writes()), vms)
	}
}

// With one VM no look at a task is shared, so the requests are always the same.
func TestRequestsToCreateOneRunningVM(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	_, err := l.run(t.Context(), fleet(1), engine.Options{}, true)
	l.check(err)
	const read = "RetrievePropertiesEx"
	l.equal(methods(l.Calls()), []string{
		"RetrieveServiceContent", "Login", "CreateContainerView", read, read, "DestroyView", // the plan
		read, // the cluster
		"CreateVM_Task", read, "PowerOnVM_Task", read,
		read, "ReconfigVM_Task", read, // the marker gets the ID
		read, // the read-back
		"Logout",
	})
}

func TestTasksThatTakeTime(t *testing.T) {
	t.Parallel()
	l := newLabWith(t, simulator.Options{TaskTime: 50 * time.Millisecond})
	_, writes := l.apply(fleet(12))
	l.equal(len(writes), 36)
}

func TestManyMembersShareTheReadsOfTheirGroup(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.check(l.Seed(1, 30))
	documents := func(vms int) string {
		names := make([]string, vms)
		for i := range names {
			names[i] = fmt.Sprintf("vm-%05d", i)
		}
		members := strings.Join(names, ", ")
		return doc("TagCategory", "env", "") + doc("Tag", "prod", "category: env, members: ["+members+"]", "ownership: {members: exclusive}") +
			doc("VMGroup", "web", "datacenter: DC0, cluster: DC0_C0, vms: ["+members+"]", "ownership: {vms: exclusive}")
	}
	l.apply(documents(1))
	for _, vms := range []int{30, 1} {
		l.plan(documents(vms))
		planning := len(l.Calls())
		_, err := l.run(t.Context(), documents(vms), engine.Options{}, true)
		l.check(err)
		// The tag takes a request for each VM, and two reads of two requests. The group takes a task, a look at it and two reads.
		l.equal([]int{len(l.Calls()) - planning, len(l.Writes())}, []int{29 + 4 + 4, 29 + 1})
		l.equal(operations(l.plan(documents(vms))), nil)
	}
}
