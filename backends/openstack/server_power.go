package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/invctl/invctl/backends/internal/kit"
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

func awaitsConfirmation(status string) bool { return status == "VERIFY_RESIZE" }

func powerEffect(edit spec.Edit) (spec.Effect, error) {
	if edit.After == stopped {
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

func stop(w *writer) error {
	if !w.Restart {
		return kit.ErrUnplannedRestart
	}
	return w.act("os-stop", nil)
}

func start(w *writer) error {
	action := map[string]string{"paused": "unpause", "suspended": "resume", "shelved": "unshelve", "shelved_offloaded": "unshelve"}
	return w.act(cmp.Or(action[powerState(w.native)], "os-start"), nil)
}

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
		return errors.New("the resize was given up, perhaps for want of a host: `openstack server event list` has the reason")
	case !waiting:
		return nil // the cloud confirms by itself
	}
	if err := w.call(http.MethodPost, "/action", record{"confirmResize": nil}); err != nil {
		return err
	}
	_, err = w.poll(servers, w.id, func(found record) bool { return !awaitsConfirmation(found.text("status")) })
	return err
}
