package openstack

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
)

// polling spaces out the reads of a wait, and the repeats of a later step in a call.
var polling = kit.Poll{First: 200 * time.Millisecond, Outage: time.Minute}

// lifecycle reads the state of an object whose changes go on after their call has returned.
type lifecycle struct {
	state  string // the attribute that holds it
	busy   func(record) bool
	failed func(record) bool
}

// failure explains a failed object.
func (l *lifecycle) failure(r record) error {
	message := "OpenStack has left it in the state " + r.text(l.state)
	if fault := r.record("fault").text("message"); fault != "" {
		message += " (" + strings.TrimRight(fault, ". \n") + ")"
	}
	return errors.New(message)
}

// poll reads an object until done says so. done gets nil for one that is gone.
func (w *writer) poll(res *resource, id string, done func(record) bool) (found record, err error) {
	err = polling.Until(w.ctx, func() (string, error) {
		var failure error
		if found, failure = w.get(w.ctx, res, id); failure != nil || done(found) {
			return "", failure
		}
		return "the " + res.one + " " + id, nil
	})
	return found, err
}

// awaitIdle returns the object once nothing is being done to it, or nil once it is gone.
func (w *writer) awaitIdle(res *resource, id string, life *lifecycle) (record, error) {
	return w.poll(res, id, func(found record) bool { return found == nil || !life.busy(found) })
}

// awaitTurn waits for work that somebody else, or an interrupted run, has left going on.
func (w *writer) awaitTurn() (err error) {
	if w.kind.balancer != nil {
		if w.balancerID, err = w.kind.balancer(w); err != nil {
			return err
		}
	}
	if err := w.awaitBalancer(); err != nil {
		return err
	}
	life := w.kind.life
	if life == nil || w.native == nil || !life.busy(w.native) {
		return nil
	}
	if w.Action == backends.Delete && w.collection == servers {
		return nil // Nova deletes a server in any state, which is the way out of one that is stuck
	}
	if _, err := w.awaitIdle(w.collection, w.id, life); err != nil || w.Action == backends.Mark || w.Action == backends.Delete {
		return err
	}
	// The call was worked out from a half-made object: a server that is building has no NICs yet.
	return &backends.TemporaryError{Err: fmt.Errorf("the %s was busy, and has changed since it was read", w.collection.one)}
}

func (w *writer) awaitBalancer() error {
	if w.balancerID == "" {
		return nil
	}
	_, err := w.awaitIdle(loadBalancers, w.balancerID, provisioning)
	return err
}

// awaitReady waits for the call's own work. An object that had failed before it is not the call's failure.
func (w *writer) awaitReady() error {
	life := w.kind.life
	if err := w.awaitBalancer(); err != nil || life == nil {
		return err
	}
	found, err := w.awaitIdle(w.collection, w.id, life)
	switch {
	case err != nil:
		return err
	case found == nil:
		return fmt.Errorf("the %s %s has been deleted", w.collection.one, w.id)
	case life.failed(found) && !life.failed(w.native):
		return life.failure(found)
	default:
		return nil
	}
}

func (w *writer) awaitGone() error {
	life := w.kind.life
	if life == nil {
		return nil
	}
	found, err := w.poll(w.collection, w.id, func(found record) bool { return found == nil || (life.failed(found) && !life.busy(found)) })
	if err != nil {
		return err
	}
	if found != nil {
		return life.failure(found)
	}
	return w.awaitBalancer()
}
