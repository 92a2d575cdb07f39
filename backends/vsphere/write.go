package vsphere

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// operation is one call of Do.
type operation struct {
	*conn
	backends.Call
	kind *kind
	tree *tree
	self moRef // the entity that is written
}

func (c *conn) Do(ctx context.Context, call backends.Call) (string, error) {
	k, err := c.kind(call.Live.Kind)
	if err != nil {
		return "", err
	}
	if manager := call.Live.ManagedBy; manager != "" {
		return "", fmt.Errorf("it is managed by %s, so nothing was written", manager)
	}
	if call.Live.Unreadable != "" {
		return "", errors.New(call.Live.Unreadable)
	}
	op := &operation{conn: c, Call: call, kind: k}
	if err := op.prepare(ctx); err != nil {
		return "", err
	}
	if k.Name == kindHost || k.Name == kindCluster || k.Name == kindDatastore {
		defer c.clusters.forget()
	}
	if op.attachesFile() { // so that a later delete sees who else uses it
		defer c.diskUsers.forget()
	}
	return op.run(ctx)
}

// prepare sees to it that the tree has all that the call refers to.
func (op *operation) prepare(ctx context.Context) (err error) {
	if op.tree = op.conn.tree(); op.tree == nil || op.unknown() != nil {
		if op.tree, err = op.reloadTree(ctx); err != nil {
			return err
		}
	}
	op.self = op.tree.ref(op.kind, op.Live.ID)
	return op.unknown()
}

func (op *operation) unknown() error {
	refs := appendRefs(op.Others(), op.Values)
	for _, changes := range op.Parts {
		for _, change := range changes {
			refs = appendRefs(refs, change.After)
		}
	}
	for _, ref := range refs {
		k := op.kinds[ref.Kind]
		if k != nil && k.moType != "" && k.Name != kindVM && op.tree.nodes[ref.ID].name == "" && op.Action != backends.Unlink {
			return fmt.Errorf("%s %s does not exist, or this user cannot see it", ref.Kind, ref.ID)
		}
	}
	return nil
}

func appendRefs(refs []spec.Ref, value any) []spec.Ref {
	switch v := value.(type) {
	case spec.Ref:
		return append(refs, v)
	case spec.Values:
		for _, item := range v {
			refs = appendRefs(refs, item)
		}
	case []any:
		for _, item := range v {
			refs = appendRefs(refs, item)
		}
	}
	return refs
}

func (op *operation) run(ctx context.Context) (string, error) {
	k := op.kind
	switch action := op.Action; {
	case k.ReferenceOnly:
	case action == backends.Create:
		return op.createObject(ctx)
	case action == backends.Update:
		return "", op.updateObject(ctx)
	case (action == backends.Link || action == backends.Unlink) && k.link != nil:
		return "", k.link(ctx, op, action == backends.Link)
	case action == backends.Mark && k.mark != nil:
		return "", k.mark(ctx, op)
	case action == backends.Mark && k.moType != "":
		return "", op.setAttribute(ctx, markerKey, "", op.Marker)
	case action == backends.Delete:
		return "", op.deleteObject(ctx)
	}
	return "", fmt.Errorf("vSphere cannot %s a %s", op.Action, k.Name)
}

func (op *operation) createObject(ctx context.Context) (string, error) {
	id, err := op.kind.create(ctx, op)
	if err != nil || op.kind.moType == "" {
		return id, err
	}
	return id, op.writeShared(ctx, additions(op.Values, "permissions"))
}

func (op *operation) updateObject(ctx context.Context) error {
	// The kind's own fields go first, while the version that was read is still current.
	if op.kind.update != nil {
		if err := op.kind.update(ctx, op); err != nil || op.kind.moType == "" {
			return err
		}
	}
	if err := op.renameAndMove(ctx); err != nil {
		return err
	}
	return op.writeShared(ctx, op.Parts["permissions"])
}

func (op *operation) writeShared(ctx context.Context, permissions []backends.PartChange) error {
	if err := op.setAttributes(ctx); err != nil {
		return err
	}
	return op.setPermissions(ctx, permissions)
}

func (op *operation) deleteObject(ctx context.Context) error {
	// Destroy_Task takes along whatever is inside, so this does not rest on the caller's check alone.
	if inside := op.Live.Contents; len(inside) > 0 {
		return fmt.Errorf("it still holds %s %q, which would go with it", inside[0].Kind, inside[0].Name)
	}
	if op.Live.Undeletable != "" {
		return errors.New(op.Live.Undeletable)
	}
	remove := op.kind.remove
	if remove == nil {
		remove = func(ctx context.Context, op *operation) error { return op.destroy(ctx, op.self) }
	}
	if err := remove(ctx, op); err != nil {
		return err
	}
	op.forget(op.Live.ID)
	return nil
}

func (op *operation) destroy(ctx context.Context, ref moRef) error {
	return run(ctx, op, methods.Destroy_Task, &types.Destroy_Task{This: ref})
}

func (op *operation) renameAndMove(ctx context.Context) error {
	renamed, moved := op.changes(spec.NameField), op.changes("folder", "parent")
	if renamed && moved {
		// The old name may be taken in the new place, and the new name in the old.
		if err := op.renameTo(ctx, "invctl-moving-"+op.Live.ID); err != nil {
			return err
		}
	}
	if moved {
		if err := op.moveToParent(ctx); err != nil {
			return err
		}
	}
	if renamed {
		return op.renameTo(ctx, op.name())
	}
	return nil
}

func (op *operation) renameTo(ctx context.Context, name string) error {
	if op.kind.rename != nil {
		return op.kind.rename(ctx, op, name)
	}
	return run(ctx, op, methods.Rename_Task, &types.Rename_Task{This: op.self, NewName: name})
}

func (op *operation) moveToParent(ctx context.Context) error {
	if op.kind.move != nil {
		return op.kind.move(ctx, op)
	}
	return op.moveInto(ctx, op.folder("folder", op.kind.folderType), op.self)
}

func (op *operation) moveInto(ctx context.Context, folder, ref moRef) error {
	return run(ctx, op, methods.MoveIntoFolder_Task, &types.MoveIntoFolder_Task{This: folder, List: []moRef{ref}})
}

// changes reports whether the call writes any of the fields.
func (op *operation) changes(fields ...string) bool {
	return slices.ContainsFunc(fields, func(name string) bool { return op.Values.Has(name) || len(op.Parts[name]) > 0 })
}

// after is the object as the call leaves it.
func (op *operation) after() spec.Values {
	switch op.Action {
	case backends.Create:
		return op.Values
	case backends.Update:
		return op.Want
	default:
		return op.Live.Values
	}
}

// name is an entity's name as the API wants it.
func (op *operation) name() string { return escapeName(op.after().Text(spec.NameField)) }

// native is the entity as it was read just before the call.
func (op *operation) native() entity {
	e, _ := op.Live.Native.(entity)
	return e
}

func (op *operation) moRef(ref spec.Ref) moRef {
	if k := op.kinds[ref.Kind]; k != nil {
		return op.tree.ref(k, ref.ID)
	}
	return moRef{}
}

func (op *operation) moRefs(refs []spec.Ref) []moRef {
	converted := make([]moRef, len(refs))
	for i, ref := range refs {
		converted[i] = op.moRef(ref)
	}
	return converted
}

// datacenter is the one that the object states or, failing that, the one of something it is in.
func (op *operation) datacenter() node {
	for _, name := range []string{"datacenter", "folder", "parent", "cluster", "host", "resourcePool"} {
		if found := op.tree.datacenter(op.after().Ref(name).ID); found.name != "" {
			return found
		}
	}
	return node{}
}

// folder is the one that a field names or, without one, the root folder of that type.
func (op *operation) folder(field, folderType string) moRef {
	if ref := op.after().Ref(field); ref.ID != "" {
		return op.moRef(ref)
	}
	if slices.Contains(rootTypes[:], folderType) {
		return moRef{Type: moFolder, Value: op.datacenter().root(folderType)}
	}
	return op.Content.RootFolder
}

// additions presents the parts of a new object as changes.
func additions(values spec.Values, field string) []backends.PartChange {
	var changes []backends.PartChange
	for _, part := range values.List(field) {
		changes = append(changes, backends.PartChange{After: part})
	}
	return changes
}

// records returns the two sides of a change to a part, or to a record.
func records(before, after any) (spec.Values, spec.Values) {
	old, _ := before.(spec.Values)
	next, _ := after.(spec.Values)
	return old, next
}

// method is one of govmomi's generated functions.
type method[Request, Response any] func(context.Context, soap.RoundTripper, *Request) (*Response, error)

// send writes once. Even a request that was turned away may have been carried out, so the engine looks before it repeats one.
func send[Request, Response any](ctx context.Context, op *operation, call method[Request, Response], request *Request) (*Response, error) {
	return call(ctx, op.Client, request)
}

// await starts a task and returns its result.
func await[Request, Response any](ctx context.Context, op *operation, call method[Request, Response], request *Request) (types.AnyType, error) {
	response, err := send(ctx, op, call, request)
	if err != nil {
		return nil, err
	}
	task, _ := reflect.ValueOf(response).Elem().FieldByName("Returnval").Interface().(moRef)
	return op.Wait(ctx, reflect.TypeFor[Request]().Name(), task)
}

// run starts a task that has no result, and waits for it.
func run[Request, Response any](ctx context.Context, op *operation, call method[Request, Response], request *Request) error {
	_, err := await(ctx, op, call, request)
	return err
}
