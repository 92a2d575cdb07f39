package xenorchestra

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

// kind is a schema and the way to read and write it. Most kinds need only some of its functions.
type kind struct {
	spec.Kind
	api    string // the namespace of its methods
	fields fields // they become the Kind's Fields

	// A kind in a pool has a recordType and decode. One that Xen Orchestra stores itself has list.
	recordType string
	decode     func(*view, *record) backends.Object
	includes   func(*view, *record) bool // where only some records of the type are of this kind
	list       func(v *view, ids []string) []backends.Object
	related    []string // the types of the records that its decoder asks for, to get in the same bulk read

	unlisted  func(*view) []backends.Object // adds to a bulk read the objects that have no record
	otherKeys []string                      // of settings that no field has, which an export mentions where they are set

	create func(context.Context, *conn, backends.Call) (string, error)
	update func(context.Context, *conn, backends.Call) error // replaces sending the plain fields to API.set
	link   func(context.Context, *conn, backends.Call) error // links and unlinks
	mark   func(context.Context, *conn, backends.Call) error
	remove func(context.Context, *conn, backends.Call) error // replaces API.delete
}

func (k *kind) bulkTypes() []string {
	if k.recordType == "" {
		return k.related
	}
	return append([]string{k.recordType}, k.related...)
}

func (k *kind) notePlainKeys() {
	for _, f := range k.fields {
		if outer, _, _ := strings.Cut(f.key, "."); outer != "" {
			plainKeys[outer] = true
		}
	}
	for _, key := range k.otherKeys {
		plainKeys[key] = true
	}
}

// otherKeysIn returns the otherKeys that a record has set.
func (k *kind) otherKeysIn(r *record) (set []string) {
	for _, key := range k.otherKeys {
		if !isZero(r.value(key).Raw) && !k.fields.binds(key) {
			set = append(set, key)
		}
	}
	return set
}

// object returns the object that a record of a store stands for, with its plain fields.
func (fs fields) object(s source) backends.Object {
	object := backends.Object{ID: s.ID, Values: spec.Values{}}
	fs.read(&s, object.Values)
	return object
}

// objects decodes those with the IDs, or with nil all, in a stable order.
func (k *kind) objects(v *view, ids []string) []backends.Object {
	var objects []backends.Object
	if k.list != nil {
		objects = k.list(v, ids)
	} else {
		for _, r := range v.ofType(k.recordType, ids) {
			if k.includes != nil && !k.includes(v, r) {
				continue
			}
			object := k.decode(v, r)
			object.ID = r.ID
			k.fields.read(&r.source, object.Values)
			object.Undeclarable = k.otherKeysIn(r)
			object.NoRights = v.isReadOnly(r.Pool)
			if k.Parent != "" {
				object.Values[k.Parent] = spec.Ref{Kind: kindPool, ID: r.Pool}
			}
			objects = append(objects, object)
		}
	}
	if k.unlisted != nil && ids == nil {
		objects = append(objects, k.unlisted(v)...)
	}
	for i := range objects {
		objects[i].Kind = k.Name
		if v.conn.isSelfService() {
			k.restrict(&objects[i])
		}
		slices.SortFunc(objects[i].Contents, func(a, b spec.Ref) int { return cmp.Compare(a.ID, b.ID) })
		objects[i].Contents = slices.Compact(objects[i].Contents)
		if ids == nil {
			objects[i].Native = nil // it would keep every record in memory
		}
	}
	slices.SortFunc(objects, func(a, b backends.Object) int { return cmp.Compare(a.ID, b.ID) })
	return objects
}

// change carries out any call on an object that exists.
func (k *kind) change(ctx context.Context, c *conn, call backends.Call) error {
	switch action := call.Action; {
	case action == backends.Update && k.update != nil:
		return k.update(ctx, c, call)
	case action == backends.Update:
		return c.api.Write(ctx, k.api+".set", k.fields.params(call.Values).With("id", call.Live.ID), nil)
	case (action == backends.Link || action == backends.Unlink) && k.link != nil:
		return k.link(ctx, c, call)
	case action == backends.Mark && k.mark != nil:
		return k.mark(ctx, c, call)
	case action == backends.Delete && k.remove != nil:
		return k.remove(ctx, c, call)
	case action == backends.Delete:
		return k.delete(ctx, c, call.Live)
	default:
		return fmt.Errorf("a %s has no %s", k.Name, action)
	}
}

func (k *kind) delete(ctx context.Context, c *conn, live backends.Object) error {
	if err := checkDeletable(live); err != nil {
		return err
	}
	if k.recordType != "" {
		return c.deleteFromPool(ctx, live)
	}
	return c.api.Write(ctx, k.api+".delete", api.Params{"id": live.ID}, nil)
}

// checkDeletable is needed because the server drops a VM's ACLs, and a network's VLANs, before it finds that it must refuse.
func checkDeletable(live backends.Object) error {
	if live.Undeletable != "" {
		return fmt.Errorf("cannot delete it: %s", live.Undeletable)
	}
	if len(live.Contents) > 0 {
		return fmt.Errorf("cannot delete it: the %s %q uses it", live.Contents[0].Kind, live.Contents[0].Name)
	}
	return nil
}

// deleteFromPool returns when the object has left the cache, even if the reply was lost.
func (c *conn) deleteFromPool(ctx context.Context, live backends.Object) error {
	sent := c.api.Write(ctx, c.kinds[live.Kind].api+".delete", api.Params{"id": live.ID}, nil)
	if sent != nil && !kit.IsUnknown(sent) {
		return sent
	}
	if err := c.await(ctx, live.Kind, live.ID, "the delete", func(object *backends.Object) bool { return object == nil }); err != nil {
		return cmp.Or(sent, err)
	}
	return nil
}

func idsOf(refs []spec.Ref) []string {
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = ref.ID
	}
	return ids
}

// refsTo resolves IDs, without those that lead nowhere: the server keeps the IDs of deleted objects in its lists.
func refsTo(ids []string, resolve func(id string) (spec.Ref, bool)) []any {
	refs := []any{}
	for _, id := range sortedSet(ids) {
		if ref, ok := resolve(id); ok {
			refs = append(refs, ref)
		}
	}
	return refs
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// poolObject resolves the ID of anything in a pool that has a kind.
func (v *view) poolObject(id string) (spec.Ref, bool) {
	if r := v.find(id); r != nil && kindOfType[r.Type] != "" {
		return spec.Ref{Kind: kindOfType[r.Type], ID: id}, true
	}
	return spec.Ref{}, false
}
