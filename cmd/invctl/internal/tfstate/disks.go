package tfstate

import (
	"fmt"
	"strings"

	"github.com/invctl/invctl/spec"
)

// keptSlot is where a vSphere disk is that Terraform would not erase, as in scsi0:1. It is "" for any other block.
func keptSlot(disk attributes) string {
	if disk.text("keep_on_remove") != "true" && disk.text("attach") != "true" {
		return ""
	}
	return strings.Replace(disk.text("device_address"), ":", "", 1)
}

func keptSlots(a attributes) (slots []string) {
	for _, disk := range a.blocks("disk") {
		if slot := keptSlot(disk); slot != "" {
			slots = append(slots, slot)
		}
	}
	return slots
}

// CarryOver has a resource's document keep the disks that Terraform would. It returns what to say of that.
func (r *Resource) CarryOver(doc *spec.Document) (lines []string) {
	for _, slot := range r.keptSlots {
		line := fmt.Sprintf("Terraform keeps disk %s, which is not in the export: check which disks need keep: true", slot)
		for _, disk := range doc.Spec.Records("disks") {
			if disk["slot"] == slot {
				disk["keep"], line = true, fmt.Sprintf("disk %s gets keep: true, which holds once it has been applied", slot)
			}
		}
		lines = append(lines, line)
	}
	return lines
}
