package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// polling spaces out the reads of a wait, and the repeats of a later step in a call.
var polling = kit.Poll{First: 200 * time.Millisecond, Outage: time.Minute}

// lifecycle reads the state of an object whose changes go on after their call has returned.
type lifecycle struct {
	state  string // the attribute that holds it
	busy   func(record) bool
	failed func(record) bool
	reason func(*reader, record) string // why it failed, or ""
}

// failure explains a failed object.
func (l *lifecycle) failure(found record, reason string) error {
	message := "OpenStack has left it in the state " + found.text(l.state)
	if reason != "" {
		message += " (" + sentence(reason) + ")"
	}
	return errors.New(message)
}

func (w *writer) failure(life *lifecycle, found record) error {
	return life.failure(found, w.awaitReason(life, found))
}

// noteUnsettled has the next reads of the call's object wait for it. The request may have been carried out, and an
// object that is half way looks finished: a server has its new flavor before the resize is over.
func (w *writer) noteUnsettled() {
	w.unsettled.Store(cmp.Or(w.id, w.kind.Name+"/"+w.Values.Text(spec.NameField)), true)
}

// settled reads an object again until it is idle, if a write to it got no clear answer.
func (r *reader) settled(k *kind, found record) (_ record, err error) {
	if k.life == nil || found == nil || !k.life.busy(found) {
		return found, nil
	}
	id := found.id()
	_, byID := r.unsettled.Load(id)
	if _, byName := r.unsettled.Load(k.Name + "/" + found.text("name")); !byID && !byName {
		return found, nil
	}
	err = polling.Until(r.ctx, func() (string, error) {
		if found, err = r.newReader(r.ctx).recordOf(k, id); err != nil || found == nil || !k.life.busy(found) {
			return "", err
		}
		return "the " + k.Name + " " + id, nil
	})
	return found, err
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
	if _, err := w.awaitBalancer(); err != nil {
		return err
	}
	life := w.kind.life
	if life == nil || w.native == nil || !life.busy(w.native) {
		return nil
	}
	if w.Action == backends.Delete && w.collection == servers {
		return nil // Nova deletes a server in any state, which is the way out of one that is stuck
	}
	switch found, err := w.awaitIdle(w.collection, w.id, life); {
	case err != nil, w.Action == backends.Delete:
		return err
	case life.failed(found) && !life.failed(w.native):
		return w.failure(life, found)
	case w.Action == backends.Mark:
		return nil
	}
	// The call was worked out from a half-made object: a server that is building has no NICs yet.
	return &backends.TemporaryError{Err: fmt.Errorf("the %s was busy, and has changed since it was read", w.collection.one)}
}

// awaitBalancer returns the load balancer of a child, once it is idle.
func (w *writer) awaitBalancer() (record, error) {
	if w.balancerID == "" {
		return nil, nil
	}
	return w.awaitIdle(briefBalancers, w.balancerID, provisioning)
}

// checkBalancer waits for the end of a change to a child. Octavia may show its failure on the load balancer alone.
func (w *writer) checkBalancer() error {
	found, err := w.awaitBalancer()
	if err == nil && provisioning.failed(found) {
		return fmt.Errorf("its load balancer %s has failed: %w", w.balancerID, w.failure(provisioning, found))
	}
	return err
}

// awaitReady waits for the call's own work. An object that had failed before it is not the call's failure.
func (w *writer) awaitReady() error {
	life := w.kind.life
	if err := w.checkBalancer(); err != nil || life == nil {
		return err
	}
	found, err := w.awaitIdle(w.collection, w.id, life)
	switch {
	case err != nil:
		return err
	case found == nil:
		return fmt.Errorf("the %s %s has been deleted", w.collection.one, w.id)
	case life.failed(found) && !life.failed(w.native):
		return w.failure(life, found)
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
		return w.failure(life, found)
	}
	return w.checkBalancer()
}
