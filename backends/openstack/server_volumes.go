package openstack

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

const attachedVolumes = "os-extended-volumes:volumes_attached"

// attachment is a volume as one server has it.
type attachment struct {
	id     string
	volume record // nil if Cinder does not show it
	root   bool
	linked bool // it is among the server's volumes
	doomed bool // Nova would delete it with the server
	kept   bool // invctl stops that
}

var firstDevice = regexp.MustCompile(`^/dev/(v|s|xv|h)da$`)

func attachmentsOf(r *reader, server record) ([]attachment, error) {
	var all []attachment
	for _, entry := range server.records(attachedVolumes) {
		a := attachment{id: entry.id(), doomed: entry.flag("delete_on_termination")}
		if r.has(api.Cinder) {
			var err error
			if a.volume, err = attachedVolume(r, server.id(), a); err != nil {
				return nil, err
			}
		}
		all = append(all, a)
	}
	hasImage := server.record("image").id() != ""
	root := slices.IndexFunc(all, func(a attachment) bool {
		return a.isFirstDisk(server) && (!hasImage || a.volume.text("bootable") == "true")
	})
	if !hasImage && root < 0 {
		// Until Nova has made a server's root volume, it lists only the data volumes.
		root = slices.IndexFunc(all, func(a attachment) bool { return !isUnbuilt(server) || a.doomed || a.volume.text("bootable") != "false" })
	}
	for i := range all {
		a := &all[i]
		manager, err := r.managerOf("Volume", a.volume)
		if err != nil {
			return nil, err
		}
		// A root volume beside an image is a link, since no document can state both image and bootVolume.
		a.root = i == root
		a.linked = a.volume != nil && !a.volume.flag("multiattach") && (!a.root || hasImage)
		a.kept = (a.linked && !a.root) || isMarkedVolume(a.volume) || manager != ""
	}
	return all, nil
}

type attachmentKey struct{ server, volume string }

// attachedVolume reads a volume that outlives its server only once, unless a delete follows. Otherwise each of a server's
// links would read all its volumes again, for facts that cannot change while they are attached.
func attachedVolume(r *reader, serverID string, a attachment) (record, error) {
	key, reusable := attachmentKey{serverID, a.id}, !r.whole && r.noContents && !a.doomed
	if known, found := r.attachedVolumes.Load(key); found && reusable {
		return known.(record), nil
	}
	volume, err := r.one(volumes, a.id)
	if reusable && volume.text("status") == "in-use" {
		r.attachedVolumes.Store(key, volume)
	}
	return volume, err
}

// isFirstDisk goes by the device's name. Only an administrator is told which is the root device.
func (a attachment) isFirstDisk(server record) bool {
	return slices.ContainsFunc(a.volume.records("attachments"), func(entry record) bool {
		device, root := entry.text("device"), server.text("OS-EXT-SRV-ATTR:root_device_name")
		return entry.text("server_id") == server.id() && (firstDevice.MatchString(device) || root != "" && device == root)
	})
}

// readDisks reads a server's volumes, and lists the disks that go with it.
func readDisks(r *reader, server record, object *backends.Object) error {
	all, err := attachmentsOf(r, server)
	if !slices.ContainsFunc(all, func(a attachment) bool { return a.root }) && object.Values.Has("image") {
		object.Losses = append(object.Losses, localDisk("root", "disk", server))
		object.Values["rootDisk"] = server.record("flavor").size("disk", spec.GiB)
	}
	if size, _ := server.record("flavor").number("ephemeral"); size > 0 {
		object.Losses = append(object.Losses, localDisk("ephemeral", "ephemeral", server))
		object.Values["ephemeralDisk"] = spec.Bytes(size) * spec.GiB
	}
	var linked []string
	for _, a := range all {
		switch {
		case a.linked && a.root:
			object.Undeclarable = append(object.Undeclarable, "booting from a volume beside its image")
			setRef(object.Values, "rootVolume", "Volume", a.id)
			fallthrough
		case a.linked:
			linked = append(linked, a.id)
		case a.root:
			readRootVolume(a, object.Values)
		case a.volume != nil:
			object.Undeclarable = append(object.Undeclarable, "a multi-attach volume")
		}
		if reason := r.whyUnavailable(api.Cinder); a.doomed && reason != "" {
			object.Undeletable = "the volume " + a.id + " would go with it, and volumes cannot be read: " + reason
		}
		if a.doomed && a.volume == nil {
			object.Losses = append(object.Losses, "volume "+a.id)
		} else if a.doomed && !a.kept {
			loss, failure := describeDoomed(r, a.volume)
			object.Losses, err = append(object.Losses, loss), cmp.Or(err, failure)
		}
	}
	slices.Sort(linked)
	object.Values["volumes"] = spec.ListOf(refs("Volume", linked))
	return err
}

// describeDoomed tells a plan of snapshots. Cinder refuses to delete their volume, and Nova carries on without a word.
func describeDoomed(r *reader, volume record) (string, error) {
	if !r.whole {
		return describeVolume(volume), nil
	}
	taken, err := r.where(snapshots, "volume_id", volume.id())
	if len(taken) == 0 {
		return describeVolume(volume), err
	}
	return describeVolume(volume) + "; but while it has snapshots Cinder keeps it, and you must then delete it yourself", err
}

func localDisk(name, attr string, server record) string {
	if size, _ := server.record("flavor").number(attr); size > 0 {
		return fmt.Sprintf("%s disk (%s)", name, spec.Bytes(size)*spec.GiB)
	}
	return name + " disk"
}

func attachmentPath(volumeID string) string {
	return "/os-volume_attachments/" + url.PathEscape(volumeID)
}

func linkVolume(w *writer, join bool) error {
	found, err := w.awaitIdle(volumes, w.Other.ID, volumeLife)
	if err != nil {
		return err
	}
	if !join {
		return w.detach(w.id, w.Other.ID)
	}
	if err := w.checkVolumeFree(found); err != nil {
		return err
	}
	if w.From.ID != "" {
		if err := w.detach(w.From.ID, w.Other.ID); err != nil {
			return err
		}
	}
	// The server lists the volume from the first moment, so after an unclear answer only the volume can tell.
	sendErr := w.call(http.MethodPost, "/os-volume_attachments", record{"volumeAttachment": record{"volumeId": w.Other.ID}})
	if sendErr != nil && !kit.IsTransient(sendErr) {
		return sendErr
	}
	shelved := powerState(w.native) == "shelved_offloaded" // its volumes stay reserved
	found, err = w.poll(volumes, w.Other.ID, func(found record) bool {
		return !volumeLife.busy(found) && (shelved || found.text("status") != "reserved")
	})
	switch {
	case err != nil:
		return kit.Final(err)
	case found.text("status") == "in-use":
		return nil
	case shelved, sendErr != nil:
		return sendErr
	}
	return w.notDone(w.id, "attach_volume", "the volume was not attached, and is "+found.text("status"))
}

func (w *writer) detach(serverID, volumeID string) error {
	defer w.attachedVolumes.Delete(attachmentKey{serverID, volumeID})
	if err := ignoreAbsence(w.callOn(servers, serverID, http.MethodDelete, attachmentPath(volumeID), nil)); err != nil {
		return err
	}
	found, err := w.awaitIdle(volumes, volumeID, volumeLife)
	if err != nil {
		return err
	}
	if found.text("status") == "in-use" {
		return w.notDone(serverID, "detach_volume", "the server "+serverID+" did not let go of the volume, which may still be mounted")
	}
	_, err = w.poll(servers, serverID, func(found record) bool { return !slices.Contains(found.ids(attachedVolumes), volumeID) })
	return err
}
