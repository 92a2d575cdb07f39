package vsphere

import (
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/spec"
)

// The VM itself lists the slots of the disks to keep, since it has no document by the time it is pruned.
const (
	keepKey  = "invctl.keep"
	keepPath = extraConfigPath + `["` + keepKey + `"]`
)

func keptSlots(vm entity) []string { return strings.Fields(vmOption(vm, keepKey)) }

// keepOption writes that list as the call leaves it, if that is not as it is.
func (op *operation) keepOption() []types.BaseOptionValue {
	var slots []string
	for _, disk := range op.after().Records("disks") {
		if disk.Bool("keep") {
			slots = append(slots, disk.Text("slot"))
		}
	}
	if slices.Sort(slots); !op.changes("disks") || slices.Equal(slots, keptSlots(op.native())) {
		return nil
	}
	return options(spec.Values{keepKey: strings.Join(slots, " ")})
}

// expandDisks keeps a disk that was there before its VM, unless the document says otherwise.
func expandDisks(declared spec.Values) (spec.Values, error) {
	disks := declared.Records("disks")
	if !slices.ContainsFunc(disks, func(disk spec.Values) bool { return disk.Text("file") != "" }) {
		return declared, nil
	}
	expanded := maps.Clone(declared)
	expanded["disks"] = nil
	for _, disk := range disks {
		if disk.Text("file") != "" && (disk["size"] != nil || disk["datastore"] != nil || disk["provisioning"] != nil) {
			return nil, &spec.FieldError{Field: "disks", Message: "disk " + disk.Text("slot") + " has a file, which decides its size, datastore and provisioning: leave those out"}
		}
		if disk.Text("file") != "" && disk["keep"] == nil {
			disk = maps.Clone(disk)
			disk["keep"] = true
		}
		expanded["disks"] = append(expanded.List("disks"), disk)
	}
	return expanded, nil
}

func warnOfOtherFile(r *review) {
	for _, declared := range r.Stated.Records("disks") {
		disk := partWith(r.Live.Records("disks"), "slot", declared["slot"])
		if file := declared.Text("file"); file != "" && disk != nil && disk["file"] != file && disk["fixedBy"] == nil { // a snapshot has a file of its own
			r.report("disks", "disk %s is %s, not %s, and stays so: correct file, or remove the disk in one run and add the other in the next", disk.Text("slot"), disk.Text("file"), file)
		}
	}
}
