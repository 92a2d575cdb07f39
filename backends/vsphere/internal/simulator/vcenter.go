package simulator

import (
	"bytes"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// vcenter answers the corrected calls, on the objects in govmomi's registry. It serves one call at a time, so a
// handler takes no lock, and a reader never sees half a change.
type vcenter struct {
	mutex    sync.Mutex
	changed  chan struct{} // closed and replaced after anything that a waiting collector may care about
	handlers map[reflect.Type]handler

	service    *vcsim.Service
	registry   *vcsim.Registry
	tagging    *tagging
	stockTasks *stockTasks
	options    Options
	dir        string

	serial   int64
	sessions map[string]*sessionState
	denials  []*denial
	rewrites [][2][]byte
	waiting  []waitingTask
	disks    map[datastoreFile]int64 // every virtual disk, with its size in bytes
	homes    map[datastoreFile]bool  // the directories of VMs
	guests   map[reference]*guest
	stopping []reference // VMs whose guests are shutting down
	booting  map[reference]bool
	leases   map[string]int // the number of each MAC address, from 1
	events   []types.BaseEvent
	esxi     map[string]HostLogin
	stored   map[string]types.CustomizationSpec
	items    []*libraryItem
	uploads  map[string]*upload // by the path of their URL
}

// call is one SOAP request.
type call struct {
	*vcenter
	request *http.Request
	method  *vcsim.Method
	body    []byte
	private bool
	session *sessionState // nil without a login
}

// handler checks that a method applies to its object, and returns the work to do.
type handler func(c *call, object mo.Reference) (work, error)

type work func() (result any, err error)

func newVCenter(service *vcsim.Service, tagging *tagging, options Options, dir string) *vcenter {
	v := &vcenter{
		changed: make(chan struct{}), handlers: map[reflect.Type]handler{},
		service: service, registry: service.Context.Map, tagging: tagging, stockTasks: &stockTasks{},
		options: options, dir: dir,
		sessions: map[string]*sessionState{}, disks: map[datastoreFile]int64{}, homes: map[datastoreFile]bool{},
		guests: map[reference]*guest{}, booting: map[reference]bool{}, leases: map[string]int{}, esxi: map[string]HostLogin{},
		uploads: map[string]*upload{}, stored: map[string]types.CustomizationSpec{},
	}
	v.registry.AddHandler(v.stockTasks)
	for _, register := range []func(){
		v.handleRetrieval, v.handleUpdates, v.handleViews, v.handleFolders, v.handleNames, v.handleDestroy,
		v.handleCreation, v.handleReconfigure, v.handlePower, v.handlePlacement, v.handleClusters, v.handleHosts,
		v.handlePools, v.handleDatastores, v.handleSwitches, v.handleHostNetworks, v.handleAuthorization, v.handleFields, v.handleEvents,
		v.handleImports, v.handleStorageDRS, v.handleStoredCustomizations, v.handleLeftOut,
	} {
		register()
	}
	return v
}

// returning has serve answer requests of type R, which are methods of managed objects of type T.
func returning[T, R, Result any](v *vcenter, serve func(*call, *T, *R) (Result, error)) {
	v.handlers[reflect.TypeFor[*R]()] = func(c *call, object mo.Reference) (work, error) {
		this := as[T](object)
		if this == nil {
			kind := &types.MethodNotFound{Receiver: c.method.This, Method: c.method.Name}
			return nil, refuse(kind, "%s has no method %s", c.method.This.Type, c.method.Name)
		}
		return func() (any, error) { return serve(c, this, c.method.Body.(*R)) }, nil
	}
}

// handle is returning for a method without a result.
func handle[T, R any](v *vcenter, serve func(*call, *T, *R) error) {
	returning(v, func(c *call, this *T, request *R) (any, error) { return nil, serve(c, this, request) })
}

// handleLeftOut refuses what govmomi would get wrong here: VMs made from files, calls that expect its own kind of
// switch, and logins without the password.
func (v *vcenter) handleLeftOut() {
	for _, request := range []any{
		(*types.RegisterVM_Task)(nil), (*types.CloneVApp_Task)(nil),
		(*types.QueryConfigTarget)(nil), (*types.DVSManagerLookupDvPortGroup)(nil),
		(*types.LoginByToken)(nil), (*types.LoginExtensionByCertificate)(nil),
	} {
		v.handlers[reflect.TypeOf(request)] = func(c *call, _ mo.Reference) (work, error) {
			return nil, refuse(&types.NotImplemented{}, "The simulator does not implement %s.", c.method.Name)
		}
	}
}

func (v *vcenter) serve(w http.ResponseWriter, c *call) {
	serve, corrected := v.handlers[reflect.TypeOf(c.method.Body)]
	if c.private || c.method.Name == "Login" {
		v.mutex.Lock()
		v.hurryBoots()
		v.mutex.Unlock()
	}
	if corrected {
		c.answer(serve).send(w)
		return
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.service.ServeSDK(w, c.request)
	v.stockTasks.wait()
	v.dropEndedSessions()
	v.notify()
}

func (c *call) answer(serve handler) reply {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	result, err := c.run(serve)
	if name := c.method.Name; !strings.Contains(name, "Retrieve") && name != "WaitForUpdatesEx" {
		c.notify()
	}
	answer := encodeReply(c.method.Name, result, err)
	for _, rewrite := range c.rewrites {
		if !c.private {
			answer.body = bytes.ReplaceAll(answer.body, rewrite[0], rewrite[1])
		}
	}
	return answer
}

func (c *call) run(serve handler) (any, error) {
	c.session = c.findSession()
	// A retrieval without a login succeeds, and reports a fault for each property.
	if c.session == nil && !strings.HasPrefix(c.method.Name, "RetrieveProperties") {
		return nil, notAuthenticated(c.method.This)
	}
	object := c.object(c.method.This)
	if object == nil {
		return nil, objectNotFound(c.method.This)
	}
	if err := c.checkNotDisabled(); err != nil {
		return nil, err
	}
	do, err := serve(c, object)
	if err != nil {
		return nil, err
	}
	if isTaskMethod(c.method.Name) {
		return c.runTask(do), nil
	}
	return do()
}

// notify finishes the tasks that a change has unblocked, and wakes the collectors.
func (v *vcenter) notify() {
	v.waiting = slices.DeleteFunc(v.waiting, waitingTask.retry)
	close(v.changed)
	v.changed = make(chan struct{})
}

func (v *vcenter) next() int64 {
	v.serial++
	return v.serial
}

func (v *vcenter) nextVersion() string { return strconv.FormatInt(v.next(), 10) }

// lookup finds an object in the inventory, also by a reference that names its base type.
func (v *vcenter) lookup(ref reference) mo.Reference {
	if object := v.registry.Get(ref); object != nil {
		return object
	}
	for _, kind := range []string{"ClusterComputeResource", switchType, "DistributedVirtualPortgroup", "VirtualApp", "StoragePod"} {
		if object := v.registry.Get(reference{Type: kind, Value: ref.Value}); object != nil && isA(kind, ref.Type) {
			return object
		}
	}
	return nil
}

// get returns the object as a T, or nil if it is gone or of another type.
func get[T any](v *vcenter, ref reference) *T { return as[T](v.lookup(ref)) }

// need is get for a reference that a client sent.
func need[T any](v *vcenter, ref reference) (*T, error) {
	object := v.lookup(ref)
	if object == nil {
		return nil, objectNotFound(ref)
	}
	if typed := as[T](object); typed != nil {
		return typed, nil
	}
	return nil, invalidArgument(ref.String() + " is not a " + reflect.TypeFor[T]().Name())
}

// optional is need for a reference that may be left out.
func optional[T any](v *vcenter, ref *reference) (*T, error) {
	if ref == nil {
		return nil, nil
	}
	return need[T](v, *ref)
}

// all returns those of the objects that are a T.
func all[T any](v *vcenter, refs []reference) []*T {
	var objects []*T
	for _, ref := range refs {
		if object := get[T](v, ref); object != nil {
			objects = append(objects, object)
		}
	}
	return objects
}

// eachInTurn commits a list item by item and stops at the first failure, as vCenter does.
func eachInTurn[T any](v *vcenter, refs []reference, do func(*T) error) error {
	for _, ref := range slices.Clone(refs) {
		object, err := need[T](v, ref)
		if err != nil {
			return err
		}
		if err := do(object); err != nil {
			return err
		}
	}
	return nil
}
