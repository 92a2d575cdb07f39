package openstack

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

var (
	volumes   = &resource{service: cinder, path: "volumes", listPath: "volumes/detail", one: "volume", many: "volumes"}
	snapshots = &resource{service: cinder, path: "snapshots", one: "snapshot", many: "snapshots"}
)

var volumeLife = &lifecycle{
	state: "status",
	busy: func(r record) bool {
		return slices.Contains([]string{"creating", "downloading", "extending", "attaching", "detaching", "deleting"}, r.text("status"))
	},
	failed: func(r record) bool { return strings.HasPrefix(r.text("status"), "error") },
}

var volume = kind{
	Kind: spec.Kind{
		Name: "Volume", ShortNames: []string{"vol"}, Doc: "A disk that outlives the server it is attached to.", MarkerLimit: markerLimit, HoldsData: true,
		Fields: []spec.Field{
			trimmedNameField,
			{Name: "description", Normalize: onText(trimmedText), Doc: descriptionField.Doc},
			{
				Name: "size", Type: spec.Size, Flags: spec.NeededToCreate, Normalize: wholeGiB, Effect: growOnly,
				Doc: "Its size, in whole GiB. It grows in place and never shrinks.",
			},
			{Name: "type", Flags: spec.Immutable, Doc: "The name of its volume type. Without it, the cloud's default."},
			zoneField,
			reference("image", "Image", spec.CreateOnly|spec.Weak, "An image to fill it with, which makes it bootable."),
			{Name: "server", Type: spec.Link, To: []string{"Server"}, Mirror: "volumes", Flags: spec.Nullable, Doc: "The server that it is attached to, other than as boot volume."},
			metadataField(func(key string) bool { return key == "readonly" || key == "attached_mode" }),
			{Name: "multiattach", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether several servers can share it. The attachments of such a volume are not managed."},
		},
		Terraform: map[string]string{"openstack_blockstorage_volume_v3": "id"},
	},
	api: volumes, markers: inMetadata{}, life: volumeLife,
	attrs: map[string]string{
		"size": "size", "type": "volume_type", "availabilityZone": "availability_zone", "image": "imageRef",
		"multiattach": "multiattach",
	},
	read: readVolume,
	prepare: func(w *writer, body record) error {
		if w.Action == backends.Update {
			delete(body, "size")
		}
		return nil
	},
	update: func(w *writer) error {
		if !w.changes("size") {
			return nil
		}
		return w.call(http.MethodPost, "/action", record{"os-extend": record{"new_size": w.Values.Size("size") / spec.GiB}})
	},
}

func wholeGiB(value any) (any, error) {
	if size, ok := value.(spec.Bytes); ok && (size < spec.GiB || size%spec.GiB != 0) {
		return nil, fmt.Errorf("%s is not a whole number of GiB, which is how Cinder counts", size)
	}
	return value, nil
}

func growOnly(edit spec.Edit) (spec.Effect, error) {
	before, _ := edit.Before.(spec.Bytes)
	if after, _ := edit.After.(spec.Bytes); after < before {
		return "", fmt.Errorf("a volume cannot shrink from %s to %s: make a new one and copy the data", before, after)
	}
	return spec.Live, nil
}

// describeVolume leaves out the name, which a replace changes between the plan and the delete.
func describeVolume(found record) string {
	size, _ := found.number("size")
	return fmt.Sprintf("volume %s (%s)", found.id(), spec.Bytes(size)*spec.GiB)
}

func readVolume(r *reader, found record, object *backends.Object) error {
	object.Losses = []string{describeVolume(found)}
	if found.flag("multiattach") {
		for _, attachment := range found.records("attachments") {
			object.Contents = append(object.Contents, spec.Ref{Kind: "Server", ID: attachment.text("server_id")})
		}
	}
	return r.contain(object, "Snapshot", snapshots, "volume_id", found.id())
}
