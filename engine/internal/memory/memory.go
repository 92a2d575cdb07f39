// Package memory is a platform for the engine's tests. It keeps its objects in memory, works with any schema,
// and refuses whatever a real platform would. It shares no code with the engine, so that it can judge it.
package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const (
	// addressField, where it is ReadOnly, is filled in at creation.
	addressField = "address"
	// disksField holds the parts that a delete lists as losses.
	disksField = "disks"
)

// ErrRefused is in every error with which the platform turns a call down.
var ErrRefused = errors.New("refused")

// ErrNeedsLinks refuses a field and links that do not go together, by AfterLinks or While.
var ErrNeedsLinks = refuse("it does not go with the object's links")

// Platform is a backends.Backend, all of whose connections see the same objects. Set its fields between runs.
type Platform struct {
	// Partial has a read answer with strictly the fields that it asks for.
	Partial bool
	// MarkLater lists the kinds whose marker cannot go in the create. It starts as Pod.
	MarkLater []string
	// OnRead and OnCall stand between the engine and the platform. A hook may fail before or after it calls
	// proceed, block, alter the answer or not call it at all. A call holds its locks while its hook runs.
	OnRead func(ctx context.Context, selections []backends.Selection, proceed func() ([]backends.Object, error)) ([]backends.Object, error)
	OnCall func(ctx context.Context, call backends.Call, proceed func() (string, error)) (string, error)
	// OnGuest gives the status of a VM that runs. Without it, nothing is known of its guest.
	OnGuest func(vm backends.Object) backends.GuestStatus

	schema *spec.Schema

	mu      sync.Mutex
	objects map[spec.Ref]*backends.Object
	order   []spec.Ref // oldest first
	lastID  int
	busy    map[spec.Ref]bool
	calls   []Record
	logins  int
}

// Record is a call that reached the platform.
type Record struct {
	backends.Call
	ID   string // of the object written
	Name string // its name before the call, or at its creation
	Err  error
}

// String gives "create VM web", "link Host kvm-01 cluster 4" and the like. A nameless object has its ID.
func (r Record) String() string {
	text := fmt.Sprintf("%s %s %s", r.Action, r.Live.Kind, cmp.Or(r.Name, r.ID))
	if r.Field != "" {
		text += " " + r.Field + " " + r.Other.ID
	}
	return text
}

// New returns a platform that has only the built-in groups that the schema names as defaults. IDs count from 1.
func New(schema *spec.Schema) *Platform {
	p := &Platform{schema: schema, MarkLater: []string{"Pod"}, objects: map[spec.Ref]*backends.Object{}, busy: map[spec.Ref]bool{}}
	for _, kind := range schema.Kinds {
		for i := range kind.Fields {
			field := &kind.Fields[i]
			if ref, ok := field.Default.(spec.Ref); ok && field.IsLink() && p.defaultGroup(field).ID == "" {
				p.Put(backends.Object{Kind: field.To[0], ID: ref.ID, Builtin: true, Values: spec.Values{spec.NameField: cmp.Or(ref.Name, "default")}})
			}
		}
	}
	return p
}

// Fork returns a platform with a copy of the objects, and without the hooks and the record of calls.
func (p *Platform) Fork() *Platform {
	p.mu.Lock()
	defer p.mu.Unlock()
	fork := &Platform{Partial: p.Partial, MarkLater: p.MarkLater, schema: p.schema, lastID: p.lastID, order: slices.Clone(p.order),
		objects: make(map[spec.Ref]*backends.Object, len(p.objects)), busy: map[spec.Ref]bool{}}
	for ref, object := range p.objects {
		fork.objects[ref] = new(copyOf(object))
	}
	return fork
}

// Add stores an unmarked object by hand. The name is left out if it is empty, and values may be nil.
func (p *Platform) Add(kind, name string, values spec.Values) spec.Ref {
	values = clone(values)
	if name != "" {
		values[spec.NameField] = name
	}
	return p.Put(backends.Object{Kind: kind, Values: values})
}

// Put stores an object as it is, with no check and no default. Without an ID it gets the next.
func (p *Platform) Put(object backends.Object) spec.Ref {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.store(new(copyOf(&object)))
}

func (p *Platform) store(object *backends.Object) spec.Ref {
	for object.ID == "" {
		if p.lastID++; p.objects[spec.Ref{Kind: object.Kind, ID: strconv.Itoa(p.lastID)}] == nil {
			object.ID = strconv.Itoa(p.lastID)
		}
	}
	ref := RefTo(*object)
	if _, known := p.objects[ref]; !known {
		p.order = append(p.order, ref)
	}
	p.objects[ref] = object
	return ref
}

// Change edits an object by hand, with no check. It panics if there is none.
func (p *Platform) Change(ref spec.Ref, edit func(*backends.Object)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(p.objects[ref])
}

// Set changes one field by hand.
func (p *Platform) Set(ref spec.Ref, field string, value any) {
	p.Change(ref, func(object *backends.Object) { object.Values[field] = value })
}

// Remove takes an object away by hand, and leaves what refers to it dangling.
func (p *Platform) Remove(ref spec.Ref) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forget(ref)
}

func (p *Platform) forget(ref spec.Ref) {
	delete(p.objects, ref)
	p.order = slices.DeleteFunc(p.order, func(other spec.Ref) bool { return other == ref })
}

// Get returns a copy of an object as it is stored, and whether there is one.
func (p *Platform) Get(ref spec.Ref) (backends.Object, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if object := p.objects[ref]; object != nil {
		return copyOf(object), true
	}
	return backends.Object{}, false
}

// Objects returns copies of the objects of some kinds, or of all, oldest first.
func (p *Platform) Objects(kinds ...string) []backends.Object {
	p.mu.Lock()
	defer p.mu.Unlock()
	var objects []backends.Object
	for _, ref := range p.order {
		if len(kinds) == 0 || slices.Contains(kinds, ref.Kind) {
			objects = append(objects, copyOf(p.objects[ref]))
		}
	}
	return objects
}

// Named returns the objects of a kind that have the name, oldest first.
func (p *Platform) Named(kind, name string) []backends.Object {
	return slices.DeleteFunc(p.Objects(kind), func(object backends.Object) bool { return object.Values.Text(spec.NameField) != name })
}

// TakeCalls returns the calls since it was last asked, in the order that they took effect or were refused.
func (p *Platform) TakeCalls() []Record {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls := p.calls
	p.calls = nil
	return calls
}

// Logins counts the connections that are open.
func (p *Platform) Logins() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.logins
}

// RefTo returns the reference to an object.
func RefTo(object backends.Object) spec.Ref { return spec.Ref{Kind: object.Kind, ID: object.ID} }

// Schema implements backends.Backend.
func (p *Platform) Schema() *spec.Schema { return p.schema }

// Connect implements backends.Backend.
func (p *Platform) Connect(_ context.Context, site backends.Site) (backends.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.logins++
	return &conn{p, site}, nil
}

type conn struct {
	*Platform
	site backends.Site
}

func (c *conn) Endpoint() backends.Endpoint {
	address := cmp.Or(c.site.Options.Text("url"), c.schema.Name+":")
	return backends.Endpoint{Address: address, ID: address, ByAddress: true}
}

func (c *conn) Close(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.logins--
	return nil
}

func (c *conn) Read(ctx context.Context, selections []backends.Selection) (objects []backends.Object, err error) {
	defer func() { c.site.Log(backends.Request{Method: "read", Failed: err != nil}) }()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	proceed := func() ([]backends.Object, error) { return c.read(selections) }
	if c.OnRead != nil {
		return c.OnRead(ctx, selections, proceed)
	}
	return proceed()
}

func (c *conn) Do(ctx context.Context, call backends.Call) (id string, err error) {
	defer func() {
		c.site.Log(backends.Request{Method: string(call.Action), Target: call.Live.Kind, Write: true, Failed: err != nil})
	}()
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	unlock, err := c.lock(call)
	if err != nil {
		return "", err
	}
	defer unlock()
	runtime.Gosched() // a write takes time, in which another may collide with it
	proceed := func() (string, error) { return c.carryOut(call) }
	if c.OnCall != nil {
		return c.OnCall(ctx, call, proceed)
	}
	return proceed()
}

// lock takes the object that is written and each one above it by Kind.Lock.
func (p *Platform) lock(call backends.Call) (unlock func(), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var held []spec.Ref
	values := call.Values
	if call.Action != backends.Create {
		held, values = append(held, RefTo(call.Live)), call.Live.Values
	}
	for kind := p.schema.Kind(call.Live.Kind); kind != nil; {
		i := slices.IndexFunc(kind.Lock, func(name string) bool { return p.objects[values.Ref(name)] != nil })
		if i < 0 || slices.Contains(held, values.Ref(kind.Lock[i])) {
			break
		}
		above := p.objects[values.Ref(kind.Lock[i])]
		held, values, kind = append(held, RefTo(*above)), above.Values, p.schema.Kind(above.Kind)
	}
	if i := slices.IndexFunc(held, func(ref spec.Ref) bool { return p.busy[ref] }); i >= 0 {
		err := refuse("%s %s is busy with another write", held[i].Kind, held[i].ID)
		p.calls = append(p.calls, Record{Call: call, ID: call.Live.ID, Name: values.Text(spec.NameField), Err: err})
		return nil, err
	}
	for _, ref := range held {
		p.busy[ref] = true
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		maps.DeleteFunc(p.busy, func(ref spec.Ref, _ bool) bool { return slices.Contains(held, ref) })
	}, nil
}

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}
