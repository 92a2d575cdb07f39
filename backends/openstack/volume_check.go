package openstack

import (
	"fmt"
	"slices"

	"github.com/invctl/invctl/spec"
)

// volumeFacts are what a server's checks read of its volumes.
var volumeFacts = []string{"bootable", "image", "snapshot", "minMemory", "attachedTo", "obstacle"}

// volumeObstacle says why a volume cannot be attached, if no plan can change that.
func volumeObstacle(found record, holders []spec.Ref) string {
	switch status := found.text("status"); {
	case volumeLife.failed(found), status == "maintenance", status == "awaiting-transfer":
		return fmt.Sprintf("the volume %s is in the state %s, in which it cannot be attached", found.id(), status)
	case len(holders) == 0 || found.flag("multiattach"):
		return ""
	case holders[0].Kind == "Server":
		return heldByHiddenServer("volume "+found.id(), holders[0].ID)
	}
	return fmt.Sprintf("the volume %s is attached to a host: detach it there first", found.id())
}

func checkVolumeImage(v *review) {
	if v.isNew() {
		checkImageFits(v, "size")
	}
}

// checkImageFits is for a new volume whose size is in that field.
func checkImageFits(v *review, field string) {
	ref := v.Want.Ref("image")
	checkImageActive(v, ref)
	source := v.Read(ref)
	if needed := max(source.Size("minDisk"), source.Size("size"), source.Size("virtualSize")); v.Want.Size(field) < needed {
		v.report(field, "the image %s needs %s", v.nameOf(ref), (needed+spec.GiB-1)/spec.GiB*spec.GiB)
	}
}

func checkVolumeState(v *review) {
	switch status := v.Live.Text("status"); {
	case status == "maintenance":
		v.report("", "the volume is in maintenance, in which Cinder takes no change: wait for its migration to end")
	case status == "uploading" && v.Changes("metadata"):
		v.report("metadata", "the volume is being uploaded to an image: wait for that to end")
	case !v.Changes("size") || status == "" || volumeLife.busy(record{"status": status}):
	case !slices.Contains([]string{"available", "in-use"}, status):
		v.report("size", "the volume is in the state %s, and Cinder extends only one that is available or in use", status)
	}
}
