package openstack

import (
	"context"
	"fmt"
	"maps"
	"net/http"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

// writer carries out one call.
type writer struct {
	*conn
	backends.Call
	ctx        context.Context
	kind       *kind
	collection *resource
	id         string // empty until a create has returned
	native     record // the object as it was read; nil in a create
	// balancerID is the load balancer that the call keeps busy, if it is about one of its children.
	balancerID string
	// wrote says that a request of the call has had its effect.
	wrote bool
}

func (c *conn) Do(ctx context.Context, call backends.Call) (string, error) {
	k, err := kindNamed(call.Live.Kind)
	if err != nil {
		return "", err
	}
	if k.ReferenceOnly || call.Live.External {
		return "", fmt.Errorf("%s %s is not this project's to change", k.Name, call.Live.ID)
	}
	if call.Live.ManagedBy != "" {
		return "", fmt.Errorf("%s %s is managed by %s", k.Name, call.Live.ID, call.Live.ManagedBy)
	}
	w := &writer{conn: c, Call: call, ctx: ctx, kind: k, collection: k.collection, id: call.Live.ID}
	w.native, _ = call.Live.Native.(record)
	if k.locate != nil {
		w.collection = k.locate(w)
	}
	if err = w.explainHeldAddress(w.run()); w.wrote && w.id != "" {
		err = kit.AfterWrite(err)
	}
	if kit.IsTransient(err) && call.Action != backends.Delete {
		w.noteUnsettled()
	}
	if kit.IsUnknown(err) || ctx.Err() != nil {
		c.KeepToken() // Nova and Cinder may still be working under it
	}
	if err != nil && call.Live.Failure != "" && call.Action != backends.Delete {
		err = fmt.Errorf("%s: %w", call.Live.Failure, err)
	}
	return w.id, err
}

func (w *writer) run() error {
	if err := w.awaitTurn(); err != nil {
		return err
	}
	if err := w.reclaimNeeded(); err != nil {
		return err
	}
	var err error
	switch w.Action {
	case backends.Create:
		return w.create()
	case backends.Delete:
		return w.delete()
	case backends.Update:
		err = w.update()
	case backends.Mark:
		err = w.mark()
	case backends.Link, backends.Unlink:
		err = w.link()
	default:
		err = fmt.Errorf("unknown action %q", w.Action)
	}
	if err != nil {
		return err
	}
	return w.awaitReady()
}

func (w *writer) create() error {
	body := w.attributes(w.Values)
	// An empty value asks for the default, but for a subnet's gateway, where null means none.
	maps.DeleteFunc(body, func(attr string, value any) bool { return value == nil && attr != "gateway_ip" })
	if w.kind.markers != nil {
		w.kind.markers.embed(body, w.Marker)
	}
	if err := w.prepare(body); err != nil {
		return err
	}
	request := record{w.collection.one: body}
	if group := w.ref("serverGroup"); group != "" {
		request["os:scheduler_hints"] = record{"group": group} // Nova takes it beside the server, and not in it
	}
	reply, err := w.Send(w.ctx, api.Request{Service: w.collection.service, Method: http.MethodPost, Path: w.collection.path, Body: request})
	if err != nil {
		return err
	}
	created, err := w.collection.unwrap(reply)
	if err != nil {
		return err
	}
	w.id = created.id()
	if err := w.awaitReady(); err != nil || w.kind.created == nil {
		return err
	}
	return w.kind.created(w)
}

func (w *writer) update() error {
	if w.kind.unblock != nil {
		if err := w.kind.unblock(w); err != nil {
			return err
		}
	}
	// Every API replaces a list or a record whole.
	changed := spec.Values{}
	for _, f := range w.kind.fields {
		if w.changes(f.Name) {
			changed[f.Name] = w.Want[f.Name]
		}
	}
	body := w.attributes(changed)
	if w.kind.markers != nil {
		if err := w.kind.markers.preserve(w, body); err != nil {
			return err
		}
	}
	if err := w.prepare(body); err != nil {
		return err
	}
	if len(body) > 0 {
		if err := w.put(body); err != nil {
			return err
		}
	}
	if w.kind.update == nil {
		return nil
	}
	return w.kind.update(w)
}

func (w *writer) attributes(values spec.Values) record {
	return toAPI(w.collection.service, w.kind.fields, values)
}

func (w *writer) prepare(body record) error {
	if w.kind.prepare == nil {
		return nil
	}
	return w.kind.prepare(w, body)
}

func (w *writer) mark() error {
	if w.kind.markers == nil {
		return fmt.Errorf("a %s has no room for a marker", w.kind.Name)
	}
	if w.kind.beforeMark != nil {
		if err := w.kind.beforeMark(w); err != nil {
			return err
		}
	}
	return w.kind.markers.store(w)
}

func (w *writer) link() error {
	set, found := w.kind.links[w.Field]
	if !found {
		return fmt.Errorf("a %s has no links called %q", w.kind.Name, w.Field)
	}
	return set(w, w.Action == backends.Link)
}

func (w *writer) delete() error {
	if w.kind.remove != nil {
		return w.kind.remove(w)
	}
	if err := w.sendDelete(); err != nil {
		return err
	}
	return w.awaitGone()
}

func (w *writer) sendDelete() error { return ignoreAbsence(w.call(http.MethodDelete, "", nil)) }

// changes reports whether the call sets the field.
func (w *writer) changes(field string) bool { return w.Values.Has(field) || len(w.Parts[field]) > 0 }

// ref returns the ID that a field refers to: now or, in a create, as declared.
func (w *writer) ref(field string) string {
	if w.Action == backends.Create {
		return w.Values.Ref(field).ID
	}
	return w.Live.Values.Ref(field).ID
}

// Send notes each write that goes through.
func (w *writer) Send(ctx context.Context, request api.Request) ([]byte, error) {
	body, err := w.conn.Send(ctx, request)
	w.wrote = w.wrote || err == nil && request.Method != http.MethodGet
	return body, err
}

// call sends a request about the object, to its own path and a suffix.
func (w *writer) call(method, suffix string, body any) error {
	return w.callOn(w.collection, w.id, method, suffix, body)
}

func (w *writer) callOn(res *resource, id, method, suffix string, body any) error {
	_, err := w.Send(w.ctx, api.Request{Service: res.service, Method: method, Path: res.itemPath(id) + suffix, Body: body})
	return err
}

// put changes attributes of the object.
func (w *writer) put(attrs record) error {
	if w.collection == ports {
		return w.putPort(w.native, attrs)
	}
	if w.collection == healthMonitors && w.native.text("type") == "UDP-CONNECT" && !attrs.has("delay") {
		attrs["delay"] = w.native["delay"] // Octavia checks it in every update of such a monitor, and fails if it is missing
	}
	return w.call(http.MethodPut, "", record{w.collection.one: attrs})
}

// insist repeats a step that does no harm twice, and whose absence no read would show. If it still fails, so does the operation.
func (w *writer) insist(step func() error) error {
	return kit.Final(polling.Until(w.ctx, func() (string, error) { return "", step() }))
}

func (w *writer) insistOnPut(res *resource, id string, attrs record) error {
	return w.insist(func() error { return w.callOn(res, id, http.MethodPut, "", record{res.one: attrs}) })
}

// fetch reads another object that the call needs.
func (w *writer) fetch(res *resource, id string) (record, error) {
	found, err := w.get(w.ctx, res, id)
	if err == nil && found == nil {
		err = fmt.Errorf("%s has no %s %s", res.service.Name, res.one, id)
	}
	return found, err
}

func ignoreAbsence(err error) error {
	if api.HasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}
