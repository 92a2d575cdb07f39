package xenorchestra

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec"
)

// drive is a disk, the cloud-init drive or a CD drive in a machine.
type drive struct {
	slot      int64
	vbd       *record
	vdi       *record // nil for a CD drive or an empty one
	shared    bool    // another VM has it too, or had until this run took it away
	busy      bool    // another VM has it plugged in
	managedBy string
}

func (d drive) holdsData() bool {
	return d.vdi != nil && (d.vdi.Name != cloudDriveName || spec.Bytes(d.vdi.Size) > cloudDriveMaxSize)
}

// isVHD goes by the parent where the storage is too old to name the format, as it then has no other.
func (d drive) isVHD() bool {
	return d.vdi != nil && (d.vdi.Format == "vhd" || d.vdi.Format == "" && d.vdi.Parent != "")
}

func (v *view) drivesOf(m *record) []drive {
	var drives []drive
	for _, vbd := range v.parts(m.VBDs...) {
		d := drive{slot: slotOf(vbd.Position), vbd: vbd}
		if !vbd.IsCD {
			for _, vdi := range v.parts(vbd.VDI) {
				others := v.otherUses(vdi, vbd)
				_, wasShared := v.conn.detached.Load(vdi.ID)
				d.vdi, d.shared, d.managedBy = vdi, len(others) > 0 || wasShared, diskManager(d.slot, vdi)
				d.busy = slices.ContainsFunc(others, func(other *record) bool { return other.Attached })
			}
		}
		drives = append(drives, d)
	}
	slices.SortFunc(drives, func(a, b drive) int { return cmp.Or(cmp.Compare(a.slot, b.slot), cmp.Compare(a.vbd.ID, b.vbd.ID)) })
	return drives
}

// otherUses returns the drives of other VMs that have the disk. A host's control domain, which has it during a backup, is none.
func (v *view) otherUses(vdi, own *record) []*record {
	return slices.DeleteFunc(v.parts(vdi.VBDs...), func(vbd *record) bool {
		if vbd.DiskOwner == own.DiskOwner {
			return true
		}
		other := v.find(vbd.DiskOwner)
		return other != nil && other.Type == typeController // nil is a VM that the server cannot show
	})
}

// slotOf reads a position, which other tools also write as the name of a device.
func slotOf(position string) int64 {
	if slot, err := strconv.ParseInt(position, 10, 64); err == nil {
		return slot
	}
	for _, prefix := range []string{"xvd", "hd", "sd"} {
		if letter, ok := strings.CutPrefix(position, prefix); ok && len(letter) == 1 && letter >= "a" && letter <= "z" {
			return int64(letter[0] - 'a')
		}
	}
	return noSlot
}

// disk returns the data disk in a slot.
func (m *machine) disk(slot int64) (drive, bool) {
	i := slices.IndexFunc(m.drives, func(d drive) bool { return d.slot == slot && d.holdsData() })
	if i < 0 {
		return drive{}, false
	}
	return m.drives[i], true
}

func (m *machine) diskValues() []any {
	disks := []any{}
	for _, d := range m.drives {
		if d.holdsData() && d.slot != noSlot {
			disks = append(disks, spec.Values{
				"slot": d.slot, "size": spec.Bytes(d.vdi.Size), "storage": spec.Ref{Kind: kindStorage, ID: d.vdi.Storage},
				"name": d.vdi.Name, "attached": d.vbd.Attached, "shared": d.shared, spec.ManagedByField: d.managedBy,
			})
		}
	}
	return disks
}

func (m *machine) reservedSlots() []any {
	return m.slotsWhere(func(d drive) bool { return !d.holdsData() })
}

func (m *machine) slotsWhere(test func(drive) bool) []any {
	slots := []any{}
	for _, d := range m.drives {
		if test(d) {
			slots = append(slots, d.slot)
		}
	}
	return slots
}
