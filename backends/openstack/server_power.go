package openstack

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	running = "running"
	stopped = "stopped"
)

// powerState is running, stopped or, for what is neither, Nova's own word.
func powerState(server record) string {
	switch state := server.text("OS-EXT-STS:vm_state"); state {
	case "active", "building":
		return running
	case "resized":
		if power, _ := server.number("OS-EXT-STS:power_state"); power == 1 {
			return running
		}
		return stopped
	default:
		return cmp.Or(state, strings.ToLower(server.text("status")))
	}
}

// wakingActions lead out of the states in which a server neither runs nor is stopped.
var wakingActions = map[string]string{"paused": "unpause", "suspended": "resume", "shelved": "unshelve", "shelved_offloaded": "unshelve"}

func isDormant(state string) bool { return wakingActions[state] != "" }

// impliedPower has a new server run. An update disturbs nothing: in a resize, Nova itself stops and starts the server.
func impliedPower(live, want spec.Values, _ bool) spec.Values {
	if live != nil {
		return nil
	}
	return spec.Values{"powerState": cmp.Or(want.Text("powerState"), running)}
}

func awaitsConfirmation(status string) bool { return status == "VERIFY_RESIZE" }

func powerEffect(edit spec.Edit) (spec.Effect, error) {
	if before, _ := edit.Before.(string); edit.After == stopped && !isDormant(before) { // Nova stops no dormant server
		return spec.Restart, nil
	}
	return spec.Live, nil
}

func resizeEffect(edit spec.Edit) (spec.Effect, error) {
	if edit.Live.Text("powerState") == stopped || awaitsConfirmation(edit.Live.Text("status")) {
		return spec.Live, nil
	}
	return spec.Restart, nil
}

// act runs one of Nova's actions to its end.
func (w *writer) act(action string, arguments any) error {
	if err := w.call(http.MethodPost, "/action", record{action: arguments}); err != nil {
		return err
	}
	return w.awaitReady()
}

// setPower runs an action, and looks at the result: where the host fails, Nova leaves the server as it was.
func (w *writer) setPower(action, state string) error {
	if err := w.act(action, nil); err != nil {
		return err
	}
	found, err := w.fetch(servers, w.id)
	if err != nil || powerState(found) == state {
		return err
	}
	return w.notDone(w.id, strings.TrimPrefix(action, "os-"), fmt.Sprintf("the server is %s, and not %s", powerState(found), state))
}

func stop(w *writer) error {
	if !w.Restart {
		return kit.ErrUnplannedRestart
	}
	return w.setPower("os-stop", stopped)
}

func start(w *writer) error { return w.setPower("os-start", running) }

// resize also confirms a resize to the same flavor that an interrupted run left waiting.
func resize(w *writer) error {
	wanted := w.Values.Ref("flavor").ID
	if !awaitsConfirmation(w.native.text("status")) {
		if !w.Restart && powerState(w.native) != stopped {
			return kit.ErrUnplannedRestart
		}
		if err := w.act("resize", record{"flavorRef": wanted}); err != nil {
			return err
		}
	}
	resized, err := w.fetch(servers, w.id)
	if err != nil {
		return err
	}
	got, err := flavorOf(w.newReader(w.ctx), resized)
	switch waiting := awaitsConfirmation(resized.text("status")); {
	case err != nil:
		return err
	case got != wanted && waiting:
		return fmt.Errorf("a resize to %s waits to be confirmed: confirm or revert it first", resized.record("flavor").text("original_name"))
	case got != wanted:
		return w.notDone(w.id, "resize", "the resize was given up")
	case !waiting:
		return nil // the cloud confirms by itself
	}
	return confirmResize(w)
}

func confirmResize(w *writer) error {
	err := w.call(http.MethodPost, "/action", record{"confirmResize": nil})
	// Nova says this of a confirmation that is under way: an earlier request's, or its own.
	if underWay := api.HasStatus(err, http.StatusBadRequest) && strings.Contains(err.Error(), "has not been resized"); err != nil && !underWay {
		return err
	}
	_, err = w.poll(servers, w.id, func(found record) bool { return !awaitsConfirmation(found.text("status")) })
	if err != nil {
		return err
	}
	return w.awaitReady()
}
