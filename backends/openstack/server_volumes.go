package openstack

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const attachedVolumes = "os-extended-volumes:volumes_attached"

// attachment is a volume as one server has it.
type attachment struct {
	id     string
	volume record // nil if Cinder does not show it
	boot   bool
	doomed bool // Nova would delete it with the server
}

func (a attachment) isMarked() bool { return isMarker(a.volume.record("metadata").text(markerKey)) }

func attachmentsOf(r *reader, server record) ([]attachment, error) {
	var all []attachment
	for _, entry := range server.records(attachedVolumes) {
		a := attachment{id: entry.id(), doomed: entry.flag("delete_on_termination")}
		if r.has(cinder) {
			var err error
			if a.volume, err = r.one(volumes, a.id); err != nil {
				return nil, err
			}
		}
		all = append(all, a)
	}
	// Only an administrator is told the root device. It is the first: vda or sda.
	if len(all) > 0 && server.record("image").id() == "" {
		first := slices.IndexFunc(all, func(a attachment) bool {
			return slices.ContainsFunc(a.volume.records("attachments"), func(entry record) bool {
				return entry.text("server_id") == server.id() && strings.HasSuffix(entry.text("device"), "da")
			})
		})
		all[max(first, 0)].boot = true
	}
	return all, nil
}

func readAttachments(r *reader, server record, object *backends.Object) error {
	all, err := attachmentsOf(r, server)
	var linked []string
	for _, a := range all {
		switch {
		case a.boot:
			setRef(object.Values, "bootVolume", "Volume", a.id)
		case a.volume != nil && !a.volume.flag("multiattach"):
			linked = append(linked, a.id)
			continue // it is detached before a delete, and so survives
		}
		if a.doomed && a.volume == nil {
			object.Losses = append(object.Losses, "volume "+a.id)
		} else if a.doomed && !a.isMarked() {
			object.Losses = append(object.Losses, describeVolume(a.volume))
		}
	}
	slices.Sort(linked)
	object.Values["volumes"] = spec.ListOf(refs("Volume", linked))
	return err
}

// keepMarkedVolumes stops Nova from deleting, with a server, a volume that an inventory has adopted.
func keepMarkedVolumes(w *writer) error {
	all, err := attachmentsOf(w.newReader(w.ctx), w.native)
	for _, a := range all {
		if a.doomed && a.isMarked() {
			_, err := w.send(w.ctx, request{
				service: nova, microversion: "2.85", method: http.MethodPut, path: servers.itemPath(w.id) + attachmentPath(a.id),
				body: record{"volumeAttachment": record{"volumeId": a.id, "delete_on_termination": false}},
			})
			if err != nil {
				return fmt.Errorf("keep the %s from being deleted with the server: %w", describeVolume(a.volume), err)
			}
		}
	}
	return err
}

func attachmentPath(volumeID string) string {
	return "/os-volume_attachments/" + url.PathEscape(volumeID)
}

func linkVolume(w *writer, join bool) error {
	if _, err := w.awaitIdle(volumes, w.Other.ID, volumeLife); err != nil {
		return err
	}
	if !join {
		return w.detach(w.id, w.Other.ID)
	}
	if w.From.ID != "" {
		if err := w.detach(w.From.ID, w.Other.ID); err != nil {
			return err
		}
	}
	if err := w.call(http.MethodPost, "/os-volume_attachments", record{"volumeAttachment": record{"volumeId": w.Other.ID}}); err != nil {
		return err
	}
	shelved := powerState(w.native) == "shelved_offloaded" // its volumes stay reserved
	found, err := w.poll(volumes, w.Other.ID, func(found record) bool {
		return !volumeLife.busy(found) && (shelved || found.text("status") != "reserved")
	})
	if err == nil && !shelved && found.text("status") != "in-use" {
		return fmt.Errorf("the volume was not attached, and is %s: `openstack server event list` has the reason", found.text("status"))
	}
	return err
}

func (w *writer) detach(serverID, volumeID string) error {
	if err := ignoreAbsence(w.callOn(servers, serverID, http.MethodDelete, attachmentPath(volumeID), nil)); err != nil {
		return err
	}
	found, err := w.awaitIdle(volumes, volumeID, volumeLife)
	if err != nil {
		return err
	}
	if found.text("status") == "in-use" {
		return fmt.Errorf("the server %s did not let go of the volume: unmount it in the guest", serverID)
	}
	_, err = w.poll(servers, serverID, func(found record) bool { return !slices.Contains(found.ids(attachedVolumes), volumeID) })
	return err
}
