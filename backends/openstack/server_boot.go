package openstack

import (
	"cmp"
	"errors"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// Nova can make a server's root volume from its image, and delete it with the server. Such a server reports no image, so that
// is read from the volume. It has a bootVolume too, since a document may name that volume instead.

var (
	rootVolumeSizeField = spec.Field{
		Name: "rootVolumeSize", Type: spec.Size, Normalize: kit.Typed(wholeGiB), Effect: growRootVolume,
		Doc: "With image: has Nova make the root disk as a volume of this size, which is deleted with the server. It grows in place.",
	}
	rootVolumeTypeField = spec.Field{Name: "rootVolumeType", Flags: spec.Immutable, Doc: "With rootVolumeSize: the name of that volume's type. Without it, the cloud's default."}
)

// stockVolumeType is the type that Cinder comes with.
const stockVolumeType = "__DEFAULT__"

func growRootVolume(edit spec.Edit) (spec.Effect, error) {
	if edit.Before == nil {
		return "", errors.New("the server has no root volume that goes with it: leave this out, or make a new server with --replace")
	}
	return growOnly(edit)
}

// isMadeFromImage tells a root volume that rootVolumeSize describes.
func (a attachment) isMadeFromImage() bool {
	return a.doomed && !a.volume.has("snapshot_id") && !a.volume.has("source_volid") && a.volume.record("volume_image_metadata").has("image_id")
}

// isPartOfServer tells such a volume that nobody has named or adopted. An export leaves it to its server's document.
func (a attachment) isPartOfServer() bool {
	return a.root && !a.linked && a.isMadeFromImage() && !a.kept && !a.volume.has("name")
}

func readRootVolume(root attachment, values spec.Values) {
	setRef(values, "bootVolume", "Volume", root.id)
	switch {
	case root.doomed && root.volume == nil:
		markRootUnknown(values)
	case root.isMadeFromImage():
		setRef(values, "image", "Image", root.volume.record("volume_image_metadata").text("image_id"))
		values["rootVolumeSize"], values["rootVolumeType"] = root.volume.size("size", spec.GiB), root.volume.text("volume_type")
		values["rootVolumeIsPart"] = root.isPartOfServer()
	}
}

func markRootUnknown(values spec.Values) {
	for _, field := range []string{"image", "bootVolume", "rootVolumeSize", "rootVolumeType"} {
		if !values.Has(field) {
			values[field] = spec.Unknown{}
		}
	}
}

// exportWithServer keeps a volume that is part of its server out of an export.
func exportWithServer(r *reader, volume record, object *backends.Object) error {
	holder := object.Values.Ref("attachedTo").ID
	if holder == "" || volume.has("name") || !volume.has("volume_image_metadata") || !r.whole || !r.has(servers.service) {
		return nil
	}
	server, _ := r.one(servers, holder) // a read of the server reports these errors
	all, err := attachmentsOf(r, server)
	for _, a := range all {
		if a.id == volume.id() && a.isPartOfServer() {
			object.OnRequest = "that a server states as its rootVolumeSize"
		}
	}
	return err
}

// prepareDisks adds the root disk and the data volumes to a create.
func prepareDisks(w *writer, body record) error {
	root := record{"boot_index": 0, "uuid": w.ref("image"), "source_type": "image", "destination_type": "local", "delete_on_termination": true}
	if id := w.ref("bootVolume"); id != "" {
		found, err := w.fetch(volumes, id)
		if err := cmp.Or(err, w.checkVolumeFree(found)); err != nil {
			return err
		}
		root = volumeMapping(id, 0)
	} else if w.Values.Has("rootVolumeSize") {
		root["destination_type"], root["volume_size"] = "volume", int64(w.Values.Size("rootVolumeSize")/spec.GiB)
		if name := w.Values.Text("rootVolumeType"); name != "" {
			root["volume_type"] = name
		}
	} else {
		body["imageRef"] = w.ref("image")
	}
	disks := []record{root}
	for _, ref := range w.Values.Refs("volumes") {
		found, err := w.awaitIdle(volumes, ref.ID, volumeLife)
		if err != nil {
			return err
		}
		if found.text("status") != "available" {
			break // another server still has it. Links bring it and the rest later, so that none takes its place
		}
		disks = append(disks, volumeMapping(ref.ID, -1))
	}
	if len(disks) > 1 || !body.has("imageRef") {
		body["block_device_mapping_v2"] = disks
	}
	return nil
}

func volumeMapping(id string, bootIndex int) record {
	return record{"boot_index": bootIndex, "uuid": id, "source_type": "volume", "destination_type": "volume", "delete_on_termination": false}
}

func checkRootVolume(v *review) {
	switch {
	case !v.isNew():
	case v.Want.Has("rootVolumeSize"):
		checkImageFits(v, "rootVolumeSize")
		checkMemory(v, v.Read(v.Want.Ref("image")).Size("minMemory"), "the image "+v.nameOf(v.Want.Ref("image")))
		if isUUID(v.Want["rootVolumeType"]) {
			v.report("rootVolumeType", "give the type's name, and not its ID")
		}
	case v.Want.Text("rootVolumeType") != "":
		v.report("rootVolumeType", "it needs a rootVolumeSize")
	}
}
