package openstack

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
)

// Nova and Cinder accept a request and do the work later. If that fails and they can roll it back, the object looks
// as it did before, and only a log says why: the server's actions, or Cinder's messages.

var volumeMessages = &resource{service: api.Cinder, path: "messages", one: "message", many: "messages"}

// actionsOf is the log of what was asked of a server, newest first.
func actionsOf(serverID string) *resource {
	return &resource{
		service: api.Nova, path: servers.itemPath(serverID) + "/os-instance-actions", one: "instanceAction", many: "instanceActions",
		amend: func(r record, _ []byte) error {
			r["id"] = r["request_id"]
			return nil
		},
	}
}

// actionFailure says why the server's last action of that name failed, or "" if it has not or Nova will not say.
func (w *writer) actionFailure(serverID, name string) string {
	log := actionsOf(serverID)
	actions, _ := w.list(w.ctx, log, nil) // the failure matters more than its reason
	i := slices.IndexFunc(actions, func(action record) bool { return action.text("action") == name })
	if i < 0 || !actions[i].has("message") {
		return ""
	}
	request := api.Request{Service: api.Nova, Microversion: "2.84", Method: http.MethodGet, Path: log.itemPath(actions[i].id())}
	reply, err := w.Send(w.ctx, request)
	if api.HasStatus(err, http.StatusNotAcceptable) {
		request.Microversion = ""
		reply, _ = w.Send(w.ctx, request)
	}
	action, _ := log.unwrap(reply)
	step := name
	for _, event := range action.records("events") {
		if event.text("result") != "Error" {
			continue
		}
		if step = event.text("event"); event.has("details") {
			return fmt.Sprintf("%s failed: %s", step, sentence(event.text("details")))
		}
	}
	return fmt.Sprintf("%s failed, and Nova tells only an administrator why: openstack server event show %s %s", step, serverID, actions[i].id())
}

// notDone is the error for an action that Nova accepted and that has had no result.
func (w *writer) notDone(serverID, action, what string) error {
	return fmt.Errorf("%s: %s", what, cmp.Or(w.actionFailure(serverID, action), "`openstack server event list "+serverID+"` may have the reason"))
}

// serverFault asks for a failed server by itself, since Nova's list lacks the fault of one that was never placed.
func serverFault(r *reader, server record) string {
	if !server.has("fault") {
		server, _ = cached(r, "fault "+server.id(), func() (record, error) { return r.get(r.ctx, servers, server.id()) })
	}
	return server.record("fault").text("message")
}

// awaitReason allows a moment for a reason, which Cinder stores only after the state.
func (w *writer) awaitReason(life *lifecycle, found record) (reason string) {
	_ = kit.Poll{First: polling.First, Limit: time.Second}.Until(w.ctx, func() (string, error) { // it may never come
		if reason = life.reason(w.newReader(w.ctx), found); reason == "" {
			return "the reason", nil
		}
		return "", nil
	})
	return sentence(reason)
}

// volumeMessage returns Cinder's last message about a volume, or "". A cloud may refuse any filter for them.
func volumeMessage(r *reader, volume record) string {
	messages, _ := r.listed(volumeMessages, nil) // the failure matters more than its reason
	var last record
	for _, message := range messages {
		if message.text("resource_uuid") == volume.id() && message.text("created_at") >= last.text("created_at") {
			last = message
		}
	}
	return last.text("user_message")
}

// sentence trims a service's text, so that it can go inside a message.
func sentence(text string) string { return strings.TrimRight(text, ". \n") }
