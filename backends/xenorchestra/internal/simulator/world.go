package simulator

import (
	"encoding/json"
	"slices"
	"time"
)

// Manual, as a delay, means that the event waits for the test to trigger it.
const Manual time.Duration = -1

// Timing says how late things happen. Zero is at once, before the call that causes them replies.
type Timing struct {
	Cache        time.Duration // a write shows in reads, and a delete's ACLs and memberships go; see SyncCache
	Boot         time.Duration // a VM with bootAfterCreate starts; see FinishBoots
	Drivers      time.Duration // a started guest's drivers report; see StartDrivers
	Agent        time.Duration // after the drivers, its agent reports, with its addresses; see StartAgents
	DriveRemoval time.Duration // after that boot, the cloud-init drive goes, if asked; see RemoveCloudDrives
	Lockout      time.Duration // a user may try again after a wrong password
}

// event is a kind of work that happens after the call that causes it.
type event int

const (
	cacheUpdate event = iota
	cleanUp
	firstBoot
	driversReport
	agentReport
	driveRemoval
	lockoutEnd
	eventKinds
)

func (t Timing) delay(kind event) time.Duration {
	return [eventKinds]time.Duration{t.Cache, t.Cache, t.Boot, t.Drivers, t.Agent, t.DriveRemoval, t.Lockout}[kind]
}

type delayed struct {
	run   func()
	timer *time.Timer
}

// world is all the state of a Server, whose lock guards it.
type world struct {
	live   map[string]object // the hypervisor's truth
	cache  map[string]*entry // what xo-server knows of it
	dirty  map[string]object // changed since the last commit
	stored map[string]any    // xo-server's own records, which never lag
	tokens map[string]session
	locked map[string]bool // by email

	replugs       map[string]int
	leases        map[string]int // by MAC
	forcedUnplugs int
	serial        int // makes MACs, addresses and bridge names distinct

	timing    Timing
	pending   [eventKinds][]*delayed
	stopped   bool
	transact  func(func())
	broadcast func(func() []byte)
}

func newWorld(timing Timing, transact func(func()), broadcast func(func() []byte)) *world {
	return &world{
		live: map[string]object{}, cache: map[string]*entry{}, dirty: map[string]object{}, stored: map[string]any{},
		tokens: map[string]session{}, locked: map[string]bool{}, replugs: map[string]int{}, leases: map[string]int{},
		timing: timing, transact: transact, broadcast: broadcast,
	}
}

// later runs work after the delay for its kind.
func (w *world) later(kind event, work func()) {
	if w.stopped {
		return
	}
	j := &delayed{run: work}
	w.pending[kind] = append(w.pending[kind], j)
	switch delay := w.timing.delay(kind); {
	case delay == 0:
		w.runThrough(kind, j)
	case delay > 0:
		j.timer = time.AfterFunc(delay, func() { w.transact(func() { w.runThrough(kind, j) }) })
	}
}

// runThrough runs last and all before it, so timers that fire out of order cannot reorder events.
func (w *world) runThrough(kind event, last *delayed) {
	count := slices.Index(w.pending[kind], last) + 1
	due := w.pending[kind][:count]
	w.pending[kind] = slices.Clone(w.pending[kind][count:])
	for _, j := range due {
		j.cancel()
		j.run()
	}
}

func (w *world) runAll(kind event) {
	if jobs := w.pending[kind]; len(jobs) > 0 {
		w.runThrough(kind, jobs[len(jobs)-1])
	}
}

func (j *delayed) cancel() {
	if j.timer != nil {
		j.timer.Stop()
	}
}

func (w *world) stop() {
	w.stopped = true
	for kind, jobs := range w.pending {
		for _, j := range jobs {
			j.cancel()
		}
		w.pending[kind] = nil
	}
}

func (w *world) add(o object) {
	w.live[o.head().ID] = o
	w.touch(o)
}

func (w *world) remove(o object) {
	delete(w.live, o.head().ID)
	w.touch(o)
}

func (w *world) touch(o object) { w.dirty[o.head().ID] = o }

// find returns the record with that ID and type, or nil.
func find[T, V any](records map[string]V, id string) T { return as[T](records[id]) }

// edit returns a live object that is known to exist, and marks it as changed.
func edit[T object](w *world, id string) T {
	o := w.live[id].(T)
	w.touch(o)
	return o
}

// all returns the records of one type, in order of ID.
func all[T, V any](records map[string]V) []T {
	var ids []string
	for id, record := range records {
		if _, ok := any(record).(T); ok {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	list := make([]T, len(ids))
	for i, id := range ids {
		list[i] = any(records[id]).(T)
	}
	return list
}

// each returns the live objects with those IDs.
func each[T object](w *world, ids []string) []T {
	list := make([]T, len(ids))
	for i, id := range ids {
		list[i] = w.live[id].(T)
	}
	return list
}

// cached returns xo-server's view of an object that has been resolved.
func cached[T object](w *world, id string) T { return decode[T](w.cache[id].record) }

// resolve checks an ID as xo-server does, in the cache; the hypervisor then refuses an object that has just gone.
func (w *world) resolve(id string, types ...string) error {
	e := w.cache[id]
	if e == nil || (len(types) > 0 && !slices.Contains(types, e.Type)) {
		return noSuchObject(id, types...)
	}
	if w.live[id] == nil {
		return xapiError("HANDLE_INVALID", e.Type, id)
	}
	return nil
}

func (w *world) resolveAll(params args, wanted lookups) error {
	for _, key := range sortedKeys(wanted) {
		if params[key] == nil {
			continue
		}
		if err := w.resolve(params.text(key), wanted[key]...); err != nil {
			return err
		}
	}
	return nil
}

// samePool refuses an object of another pool, whose hypervisor has never heard of it.
func samePool(home, other object) error {
	if h := other.head(); h.Pool != home.head().Pool {
		return xapiError("HANDLE_INVALID", h.Type, h.ID)
	}
	return nil
}

// entry is an object as the cache has it. With no record, it stands for a removal.
type entry struct {
	header
	record json.RawMessage
}

// commit sends the changed objects on their way to the cache.
func (w *world) commit() {
	if len(w.dirty) == 0 {
		return
	}
	batch := make([]*entry, 0, len(w.dirty))
	for id, o := range w.dirty {
		e := &entry{header: *o.head()}
		if machine, isVM := o.(*vm); w.live[id] != nil && (!isVM || !machine.garbled) {
			if isVM {
				w.derive(machine)
			}
			e.record = encode(o)
		}
		batch = append(batch, e)
	}
	w.dirty = map[string]object{}
	w.later(cacheUpdate, func() { w.publish(batch) })
}

// barrier is a write's wait for the cache: events come in order, so everything done so far shows.
func (w *world) barrier() {
	w.commit()
	w.runAll(cacheUpdate)
}

func (w *world) publish(batch []*entry) {
	var entered, exited []*entry
	for _, e := range batch {
		if e.record != nil && !find[*pool](w.live, e.Pool).hidden {
			w.cache[e.ID] = e
			entered = append(entered, e)
		} else if w.cache[e.ID] != nil {
			delete(w.cache, e.ID)
			exited = append(exited, &entry{header: e.header, record: encode(0)})
		}
	}
	w.notify("enter", entered)
	w.notify("exit", exited)
}

func (w *world) notify(change string, items []*entry) {
	if len(items) == 0 {
		return
	}
	w.broadcast(func() []byte {
		opening := `{"jsonrpc":"2.0","method":"all","params":{"type":"` + change + `","items":`
		return slices.Concat([]byte(opening), recordsByID(items), []byte("}}"))
	})
}

func recordsByID(entries []*entry) json.RawMessage {
	parts := [][]byte{[]byte("{")}
	separator := ""
	for _, e := range entries {
		parts = append(parts, []byte(separator+`"`+e.ID+`":`), e.record)
		separator = ","
	}
	return slices.Concat(append(parts, []byte("}"))...)
}
