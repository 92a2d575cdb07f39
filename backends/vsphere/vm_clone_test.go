package vsphere_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/engine"
)

var goldenImage = vmDoc("golden", `isTemplate: true, disks: [{slot: "scsi0:0", size: 1GiB}, {slot: "scsi0:1", size: 2GiB}],
  nics: [{slot: 0, network: VM Network}, {slot: 1, network: DC0_DVPG0}], cdroms: [{slot: "ide0:0"}]`)

// shownDevices lists the devices in a plan's first operation, with + for one that the VM gets and - for one that it does not.
func shownDevices(plan *engine.Plan) []string {
	var lines []string
	for _, change := range plan.Operations[0].Changes {
		switch {
		case !strings.Contains(change.Field, "["):
		case change.After == nil:
			lines = append(lines, "-"+change.Field)
		default:
			lines = append(lines, "+"+change.Field)
		}
	}
	slices.Sort(lines)
	return lines
}

// Case 59.
func TestAClonesPlanShowsItsTemplatesDevices(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(goldenImage)
	clone := vmDoc("web", "template: golden")
	plan, _ := l.apply(clone)
	l.equal(shownDevices(plan), []string{"+cdroms[ide0:0]", "+disks[scsi0:0]", "+disks[scsi0:1]", "+nics[0]", "+nics[1]"})

	// Once the clone exists, its template costs no request.
	l.plan(clone)
	calls := methods(l.Calls())
	l.plan(vmDoc("web", ""))
	l.equal(calls, methods(l.Calls()))
}

// Case 59.
func TestACloneNeverBootsWithWhatItRemoves(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(goldenImage)
	for i, removal := range []string{"ownership: {disks: exclusive, nics: exclusive}", `absent: {disks: ["scsi0:1"], nics: [0]}`} {
		name := fmt.Sprint("web-", i)
		plan, writes := l.apply(vmDoc(name, `template: golden, disks: [{slot: "scsi0:0"}], nics: [{slot: 1}], powerState: running,
  customization: {linux: {domain: example.com}, nics: [{slot: 1, address: 192.0.2.5/24}]}`, removal))
		l.equal(shownDevices(plan), []string{"+cdroms[ide0:0]", "+disks[scsi0:0]", "+nics[1]", "-disks[scsi0:1]", "-nics[0]"})
		l.equal(methods(writes), []string{"CloneVM_Task", "ReconfigVM_Task", "PowerOnVM_Task"})
		devices := object.VirtualDeviceList(l.vm(name).Config.Hardware.Device)
		l.equal([]int{len(disksOf(l.vm(name))), len(devices.SelectByType(&types.VirtualEthernetCard{}))}, []int{1, 1})
	}
	l.equal(l.DiskExists(fileOf(disksOf(l.vm("golden"))[1])), true)

	// The customization is for the NICs that stay.
	const lost = "template: golden, nics: [], customization: {linux: {domain: example.com}, nics: [{slot: 0, address: 192.0.2.5/24}]}"
	for _, removal := range []string{"ownership: {nics: exclusive}", "absent: {nics: [0]}"} {
		l.refuses(vmDoc("lost", lost, removal), "NIC 0, which the clone would not have")
	}
}
