package openstack

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var (
	volumes     = &resource{service: api.Cinder, path: "volumes", listPath: "volumes/detail", one: "volume", many: "volumes"}
	volumeTypes = &resource{service: api.Cinder, path: "types", one: "volume_type", many: "volume_types"}
)

var volumeLife = &lifecycle{
	state: "status",
	busy: func(r record) bool {
		return slices.Contains([]string{"creating", "downloading", "extending", "attaching", "detaching", "deleting"}, r.text("status"))
	},
	failed: func(r record) bool { return strings.HasPrefix(r.text("status"), "error") },
	reason: volumeMessage,
}

var volume = kind{
	Kind: spec.Kind{
		Name: "Volume", ShortNames: []string{"vol"}, Doc: "A disk that outlives the server it is attached to.", MarkerLimit: markerLimit, HoldsData: true,
		Expand: func(declared spec.Values) (spec.Values, error) {
			expanded := maps.Clone(declared)
			if isUUID(declared["type"]) && !declared.Has("typeId") {
				expanded["typeId"] = declared["type"]
			}
			return expanded, atMostOne(declared, "image", "snapshot")
		},
		Unexported: func(spec.Values) []string { return []string{"typeId"} },
		Check:      reviewBy(checkVolumeImage, checkVolumeSnapshot, checkVolumeState, checkMetadataKeys("_:./-")),
		Terraform:  map[string]string{"openstack_blockstorage_volume_v3": "id"},
	},
	fields: []field{
		trimmedNameField,
		bind("description", spec.Field{Name: "description", Normalize: kit.Text(trimmedText), Doc: descriptionField.Doc}),
		bind("size", spec.Field{
			Name: "size", Type: spec.Size, Flags: spec.NeededToCreate, Normalize: kit.Typed(wholeGiB), Effect: growOnly,
			Doc: "Its size, in whole GiB. It grows in place and never shrinks.",
		}),
		bind("volume_type", spec.Field{
			Name: "type", Flags: spec.Immutable, Doc: "The name or the ID of its volume type. Without it, the cloud's default.",
			Equal: func(live, want any) bool { return live == want || isUUID(want) }, // an ID is compared as typeId
		}),
		custom(spec.Field{Name: "typeId", Flags: spec.Immutable, Doc: "In place of type: the ID of its volume type."}),
		bind("availability_zone", zoneField),
		bind("imageRef", imageField(spec.CreateOnly, "An image to fill it with, which makes it bootable.")),
		bind("snapshot_id", snapshotField),
		custom(spec.Field{Name: "server", Type: spec.Link, To: []string{"Server"}, Mirror: "volumes", Flags: spec.Nullable, Doc: "The server that it is attached to, other than as boot volume."}),
		metadataField(func(key string) bool { return key == "readonly" || key == "attached_mode" }),
		bind("multiattach", spec.Field{Name: "multiattach", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether several servers can share it. The attachments of such a volume are not managed."}),
		bind("status", fact("status", spec.Text, "Its state in Cinder.")),
		custom(fact("bootable", spec.Bool, "Whether a server can boot from it.")),
		custom(fact("minMemory", spec.Size, "The least memory that its image can run in.")),
		custom(reference("attachedTo", "Server", spec.ReadOnly|spec.Weak, "The server that has it, as boot volume or otherwise.")),
		custom(fact("obstacle", spec.Text, "Why no server can be given it.")),
	},
	collection: volumes, markers: inMetadata{}, life: volumeLife,
	undeclarable: []string{"source_volid", "group_id"},
	read:         readVolume,
	prepare: func(w *writer, body record) error {
		if w.Action == backends.Update {
			delete(body, "size")
		} else if id := w.Values.Text("typeId"); id != "" && !body.has("volume_type") {
			body["volume_type"] = id
		}
		return nil
	},
	update: func(w *writer) error {
		if !w.changes("size") {
			return nil
		}
		return w.extend(w.id, w.Values.Size("size"))
	},
}

// extend looks at the size afterwards, since a volume for which there is no room goes back to how it was.
func (w *writer) extend(id string, to spec.Bytes) error {
	wanted := int64(to / spec.GiB)
	if err := w.callOn(volumes, id, http.MethodPost, "/action", record{"os-extend": record{"new_size": wanted}}); err != nil {
		return err
	}
	found, err := w.awaitIdle(volumes, id, volumeLife)
	if err == nil && volumeLife.failed(found) {
		return w.failure(volumeLife, found)
	}
	if size, _ := found.number("size"); err != nil || found == nil || size >= wanted {
		return err
	}
	return fmt.Errorf("the volume was not extended: %s", cmp.Or(w.awaitReason(volumeLife, found), "Cinder gives no reason"))
}

func wholeGiB(size spec.Bytes) (spec.Bytes, error) {
	if size < spec.GiB || size%spec.GiB != 0 {
		return 0, fmt.Errorf("%s is not a whole number of GiB, which is how Cinder counts", size)
	}
	return size, nil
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

func isMarkedVolume(volume record) bool { return isMarker(volume.record("metadata").text(markerKey)) }

var wholeUUID = regexp.MustCompile("^" + uuid + "$")

func isUUID(value any) bool {
	text, _ := value.(string)
	return wholeUUID.MatchString(text)
}

func readVolume(r *reader, found record, object *backends.Object) (err error) {
	object.Losses = []string{describeVolume(found)}
	if !found.has("snapshot_id") && !found.has("source_volid") {
		setRef(object.Values, "image", "Image", found.record("volume_image_metadata").text("image_id"))
	}
	if object.Values["typeId"], err = volumeTypeID(r, found.text("volume_type")); err != nil {
		return err
	}
	switch {
	case found.has("group_id"), found.has("consistencygroup_id"):
		object.Undeletable = "it is in a volume group: take it out first"
	case found.text("status") == "awaiting-transfer":
		object.Undeletable = "it is on offer to another project: delete the transfer request first"
	}
	if !r.noContents {
		object.Contents = volumeHolders(r, found)
		object.Values["obstacle"] = volumeObstacle(found, object.Contents)
	}
	readBootFacts(found, object.Values)
	if attached := found.records("attachments"); len(attached) > 0 && !found.flag("multiattach") {
		setRef(object.Values, "attachedTo", "Server", attached[0].text("server_id"))
	}
	return cmp.Or(exportWithServer(r, found, object), r.contain(object, "Snapshot", snapshots, "volume_id", found.id()))
}

func readBootFacts(volume record, values spec.Values) {
	values["bootable"] = volume.text("bootable") != "false"
	values["minMemory"] = volume.record("volume_image_metadata").size("min_ram", spec.MiB)
}

// volumeTypeID is Unknown for a type that the user cannot list. Before microversion 3.63 a volume has only its type's name.
func volumeTypeID(r *reader, name string) (any, error) {
	if isUUID(name) {
		return name, nil // which is how a document that states this name is compared
	}
	byName, err := r.index(volumeTypes, "name", func(found record) []string { return []string{found.text("name")} })
	if len(byName[name]) == 1 {
		return byName[name][0].id(), err
	}
	if api.IsRefusal(err) {
		err = nil
	}
	return spec.Unknown{}, err
}

// volumeHolders returns what a volume is attached to other than by a link or as a boot volume.
func volumeHolders(r *reader, found record) []spec.Ref {
	var holders []spec.Ref
	for _, attachment := range found.records("attachments") {
		if !attachment.has("server_id") {
			holders = append(holders, spec.Ref{Kind: "Attachment", ID: attachment.text("attachment_id"), Name: attachment.text("host_name")})
		} else if server := serverRef(r, attachment.text("server_id")); found.flag("multiattach") || server.Name != "" {
			holders = append(holders, server)
		}
	}
	return holders
}
