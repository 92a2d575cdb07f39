package xenorchestra_test

import (
	"testing"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

// cd returns a VM's CD drive.
func (l *lab) cd(vmID string) simulator.Record {
	for _, id := range texts(l.Record(vmID)["$VBDs"]) {
		if drive := l.Record(id); drive["is_cd_drive"] == true {
			return drive
		}
	}
	return nil
}

func TestOnlyANewCDDriveNeedsARestart(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	images := l.AddISOs(l.Lab.ID, "ISOs", "a.iso", "b.iso")
	namesake := l.AddISOs(l.Lab.ID, "Old", "b.iso")[0]
	blank := func(fields string) string {
		return document("VirtualMachine", "web", "pool: lab, template: Other install media, "+fields)
	}
	id := l.apply(blank("disks: [{slot: 0, size: 1GiB}]"))["web"]
	l.apply(blank("iso: a.iso, disks: [{slot: 0}, {slot: 3, size: 1GiB}]"))
	equal(t, "image, plugged, slot and boots", []any{l.cd(id)["VDI"], l.cd(id)["attached"], l.cd(id)["position"], l.Boots(id)}, []any{images[0], true, "1", 2})
	l.apply(blank("iso: Old/b.iso"))
	equal(t, "image and boots", []any{l.cd(id)["VDI"], l.Boots(id)}, []any{namesake, 2})

	l.MustApply(l.files(blank("")), deleting)
	equal(t, "disks left, with the template's and the images", len(l.Records("VDI")), 4)
}

func TestWhatCannotBootIsRefusedInThePlan(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.AddISOs(l.Lab.Hosts[1], "Second", "far.iso")
	l.patch(l.AddISOs(l.Lab.ID, "ISOs", "gone.iso", "a.iso")[0], simulator.Params{"missing": true})
	id := l.apply(vm(""))["web"]
	l.refuses("has gone from its repository", converge, vm("iso: gone.iso"))
	l.refuses("the VM runs on another host", converge, vm("iso: far.iso"))
	l.refuses("no host could run the VM", converge, newVM("iso: far.iso"))
	l.refuses("cannot go with iso", converge, newVM("iso: a.iso, cloudConfig: x, destroyCloudConfigVdiAfterBoot: true"))
	l.apply(vm("powerState: suspended"))
	l.refuses("cannot change while the VM is suspended", converge, vm("iso: a.iso"))
	l.patch(id, simulator.Params{"virtualizationMode": "pv"})
	l.refuses("a paravirtual VM has no boot order", converge, vm("bootOrder: [disk]"))
	protectPool(l, "")
	l.refuses("restart needs shared storage", converge, newVM("iso: far.iso, highAvailability: restart, disks: [{slot: 0, storage: Shared storage}]"))
}
