package openstack

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
)

// deleteServer deletes a server, and nothing with it that the plan did not list.
func deleteServer(w *writer) error {
	r := w.newReader(w.ctx)
	attached, err := attachmentsOf(r, w.native)
	if err != nil {
		return err
	}
	plugged, err := serverPorts(r, w.native)
	if err != nil {
		return err
	}
	if err := w.keepVolumes(attached); err != nil {
		return err
	}
	kept, err := w.keepPorts(plugged)
	if err == nil {
		err = w.sendServerDelete()
	}
	if err != nil {
		return errors.Join(err, w.giveBack(kept, err))
	}
	if err := w.awaitGone(); err != nil {
		return err
	}
	found, err := w.poll(allServers, w.id, func(record) bool { return true })
	if err != nil {
		return kit.Final(err)
	}
	if !isSoftDeleted(found) {
		return w.awaitReleased(w.id, attached)
	}
	left := &remains{id: w.id, attached: attached}
	if len(kept) > 0 {
		// Such a port looks free now, and Nova's own reclaim would unbind it from whichever server had it by then.
		return w.reclaim(left)
	}
	w.holders.add(left, holdsOf(attached, plugged))
	w.softDeleted.Store(w.id, left)
	return nil
}

// sendServerDelete looks after an unclear answer, since there is more to do once the server has gone.
func (w *writer) sendServerDelete() error {
	sendErr := w.sendDelete()
	if !kit.IsTransient(sendErr) {
		return sendErr
	}
	found, err := w.poll(servers, w.id, func(record) bool { return true })
	if err != nil || found == nil || strings.HasSuffix(found.text("OS-EXT-STS:task_state"), "deleting") {
		return err
	}
	return sendErr
}

// awaitReleased waits for the end of a server's delete, and for its volumes to be free or gone.
func (w *writer) awaitReleased(id string, attached []attachment) error {
	// While Nova still shows it as DELETED, it counts as a member of its server group. That lasts for ever if Placement has failed.
	patience := polling
	patience.Limit = time.Minute
	err := patience.Until(w.ctx, func() (string, error) {
		if found, err := w.get(w.ctx, allServers, id); found.text("status") != "DELETED" {
			return "", err
		}
		return "Nova to finish the delete", nil
	})
	if err != nil && !errors.Is(err, kit.ErrLimit) {
		return err
	}
	for _, a := range attached {
		if a.volume == nil {
			continue
		}
		found, err := w.awaitIdle(volumes, a.id, volumeLife)
		if err != nil {
			return err
		}
		if a.doomed && !a.kept && found.text("status") == "error_deleting" { // Nova does not look
			return fmt.Errorf("the server %s has gone, but not its %s: %w", id, describeVolume(found), w.failure(volumeLife, found))
		}
	}
	return nil
}

// keepVolumes stops Nova from deleting, with the server, the volumes that are to outlive it.
func (w *writer) keepVolumes(attached []attachment) error {
	for _, a := range attached {
		var err error
		switch {
		case !a.doomed || !a.kept:
		case a.root:
			_, err = w.Send(w.ctx, api.Request{
				Service: api.Nova, Microversion: "2.85", Method: http.MethodPut, Path: servers.itemPath(w.id) + attachmentPath(a.id),
				Body: record{"volumeAttachment": record{"volumeId": a.id, "delete_on_termination": false}},
			})
		default:
			err = w.detach(w.id, a.id)
		}
		if err != nil {
			return fmt.Errorf("keep the %s from being deleted with the server: %w", describeVolume(a.volume), err)
		}
	}
	return nil
}

// keepPorts saves the ports that an inventory owns and Nova may have made. Nova deletes its own, and finds them by device_id.
func (w *writer) keepPorts(plugged []record) (kept []record, err error) {
	for _, port := range plugged {
		if isMarkedPort(port) && port.text("created_at") >= w.native.text("created") {
			if err := w.setDevice(port, "", ""); err != nil {
				return kept, fmt.Errorf("keep the port %s from being deleted with the server: %w", port.id(), err)
			}
			kept = append(kept, port)
		}
	}
	return kept, nil
}

// giveBack undoes keepPorts, unless the delete may be under way.
func (w *writer) giveBack(kept []record, cause error) (err error) {
	if kit.IsUnknown(cause) {
		return nil
	}
	for _, port := range kept {
		err = errors.Join(err, w.setDevice(port, port.text("device_owner"), w.id))
	}
	return err
}

func (w *writer) setDevice(port record, owner, id string) error {
	return w.insistOnPut(ports, port.id(), record{"device_owner": owner, "device_id": id})
}
