package opennebula

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

func (c *conn) Do(ctx context.Context, call backends.Call) (string, error) {
	k, err := kindNamed(call.Live.Kind)
	if err != nil {
		return "", err
	}
	return handle{c, k, objectID(call.Live.ID)}.perform(ctx, call)
}

func (h handle) perform(ctx context.Context, call backends.Call) (id string, err error) {
	k := h.kind
	// An earlier run may have stopped before the driver did.
	if k.lifecycle != nil && k.lifecycle.isMaking(native(call)) && call.Action != backends.Delete {
		if err := k.lifecycle.finish(ctx, h); err != nil {
			return call.Live.ID, err
		}
	}
	switch call.Action {
	case backends.Create:
		return h.create(ctx, call)
	case backends.Update:
		if err = h.update(ctx, call); k.rollout != nil {
			err = k.rollout.finish(ctx, h, call, err)
		}
	case backends.Link, backends.Unlink:
		err = h.relink(ctx, call)
	case backends.Mark:
		err = h.merge(ctx, k.tidied(call, newDocument(&node{name: markerKey, text: call.Marker})))
	case backends.Delete:
		err = h.remove(ctx, native(call))
	default:
		err = fmt.Errorf("OpenNebula has no action %q", call.Action)
	}
	return call.Live.ID, err
}

// relink takes a request for each member, since oned has none for several.
func (h handle) relink(ctx context.Context, call backends.Call) error {
	for _, other := range call.Others() {
		if err := h.kind.links[call.Field].write(ctx, h, native(call), objectID(other.ID), call.Action == backends.Link); err != nil {
			return err
		}
	}
	return nil
}

// native returns oned's description of the object that a call changes; nil for a create.
func native(call backends.Call) *node {
	element, _ := call.Live.Native.(*node)
	return element
}

// document returns the attributes that a create or update sets.
func (k *kind) document(call backends.Call) (*patch, error) {
	p := newPatch(native(call).first(k.template))
	patchVectors(p, p.live, call.Values)
	errs := []error{k.attributes.write(p, call.Values), k.bound.patch(p, call.Values)}
	if k.patch != nil {
		errs = append(errs, k.patch(p, call))
	}
	return p, errors.Join(errs...)
}

func (k *kind) tidied(call backends.Call, changes *node) *node {
	if k.tidy != nil {
		changes.children = append(changes.children, k.tidy(native(call)).children...)
	}
	return changes
}

func (h handle) create(ctx context.Context, call backends.Call) (string, error) {
	document, err := h.kind.document(call)
	if err != nil {
		return "", err
	}
	// Even without a marker, this removes the one that a VM would inherit from its template.
	document.changes.put(markerKey, &node{name: markerKey, text: call.Marker})
	if _, err := document.changes.Encode(); err != nil {
		return "", err
	}
	if h.kind.create != nil {
		h.id, err = h.kind.create(ctx, h, call, document)
		return string(h.id), err
	}
	h.id, err = h.allocateForOwner(ctx, call.Values, document)
	if err == nil && h.kind.federated && h.zone.slave {
		err = h.awaitReplica(ctx)
	}
	if err == nil && h.kind.bare {
		err = h.merge(ctx, document.whole())
	}
	if err == nil && h.kind.lifecycle != nil {
		err = h.kind.lifecycle.finish(ctx, h)
	}
	if err == nil && h.kind.finish != nil {
		err = h.kind.finish(ctx, h, call.Values)
	}
	if _, failed := errors.AsType[*driverFailure](err); failed {
		h.discard(ctx)
	}
	return string(h.id), err
}

// discard deletes a new object that is of no use and holds no data, so that the next run starts afresh.
func (h *handle) discard(ctx context.Context) {
	if h.remove(ctx, nil) == nil {
		h.id = ""
	}
}

// allocateForOwner makes the object and gives it away. If the caller has one of that name, it starts under another.
func (h handle) allocateForOwner(ctx context.Context, values spec.Values, document *patch) (objectID, error) {
	h.naming.Lock()
	defer h.naming.Unlock()
	allocate := func(name string) error {
		if !h.kind.bare {
			document.changes.set("NAME", name)
		}
		id, err := h.kind.allocate(ctx, h, values, document)
		h.id = objectID(id)
		return err
	}
	name := values.Text(spec.NameField)
	err := allocate(name)
	forAnother := h.kind.namedPerOwner() && cmp.Or(values.Ref("owner").ID, h.caller.id) != h.caller.id
	borrowed := forAnother && err != nil && strings.Contains(err.Error(), "already taken")
	if borrowed {
		err = allocate(temporaryName())
	}
	if err == nil {
		err = h.chown(ctx, values.Ref("owner").ID, values.Ref("group").ID)
	}
	if err == nil && borrowed {
		err = h.do(ctx, "rename", name)
	}
	return h.id, err
}

func (k *kind) namedPerOwner() bool { return k.Unique && len(k.Scope) > 0 }

func temporaryName() string { return "invctl-" + strings.ToLower(rand.Text()) }

// chown keeps the owner or group that is "".
func (h handle) chown(ctx context.Context, owner, group string) error {
	const keep = "-1"
	if !h.kind.owned || owner+group == "" {
		return nil
	}
	return h.do(ctx, "chown", objectID(cmp.Or(owner, keep)), objectID(cmp.Or(group, keep)))
}

func (h handle) update(ctx context.Context, call backends.Call) error {
	document, err := h.kind.document(call)
	if err != nil {
		return err
	}
	if err := h.merge(ctx, h.kind.tidied(call, document.changes)); err != nil {
		return err
	}
	// The owner and name come before a VM's context and first boot, since $USER and $NAME stand for them.
	if err := h.move(ctx, call.Values); err != nil {
		return err
	}
	for _, p := range h.kind.properties {
		if p.set != nil && call.Values.Has(p.Name) {
			if err := p.set(ctx, h, call.Values[p.Name]); err != nil {
				return err
			}
		}
	}
	if h.kind.update != nil {
		if err := h.kind.update(ctx, h, call); err != nil {
			return err
		}
	}
	if call.Values.Has("permissions") && !h.kind.setsPermissions {
		return h.chmod(ctx, call.Values.Text("permissions"))
	}
	return nil
}

// move changes owner and name. The old name may be taken at the new owner, and the new name at the old one.
func (h handle) move(ctx context.Context, values spec.Values) error {
	rename := values.Has(spec.NameField)
	if rename && values.Has("owner") && h.kind.namedPerOwner() {
		if err := h.do(ctx, "rename", temporaryName()); err != nil {
			return err
		}
	}
	if err := h.chown(ctx, values.Ref("owner").ID, values.Ref("group").ID); err != nil || !rename {
		return err
	}
	return h.do(ctx, "rename", values.Text(spec.NameField))
}

func (h handle) remove(ctx context.Context, live *node) error {
	var err error
	if h.kind.remove != nil {
		err = h.kind.remove(ctx, h, live)
	} else {
		err = h.do(ctx, "delete")
	}
	if err == nil && h.kind.removed != nil {
		_, err = h.await(ctx, poll, func(element *node) (string, error) { return "the deletion to end", h.kind.removed(element) })
	}
	if !errors.Is(err, errGone) {
		return err
	}
	if h.kind.afterRemoval != nil {
		h.kind.afterRemoval(ctx, h, live)
	}
	return nil
}
