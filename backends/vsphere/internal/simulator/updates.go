package simulator

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) handleUpdates() {
	returning(v, func(c *call, _ *collector, _ *types.CreatePropertyCollector) (reference, error) {
		created := &collector{}
		return c.own("PropertyCollector", &created.Self, created), nil
	})
	returning(v, (*call).createFilter)
	returning(v, (*call).waitForUpdates)
	handle(v, func(_ *call, this *collector, _ *types.CancelWaitForUpdates) error {
		this.waiter++
		return nil
	})
	handle(v, func(c *call, this *filter, _ *types.DestroyPropertyFilter) error {
		this.collector.Filter = without(this.collector.Filter, this.Self)
		delete(c.session.objects, this.Self)
		return nil
	})
	handle(v, (*call).destroyCollector)
}

// collector reports changes by comparing the inventory with what it last told its client.
type collector struct {
	mo.PropertyCollector
	waiter int // moves on to cancel the call that is waiting
	// told holds, by version, what the client knows. The version before the latest stays, in case a reply was lost.
	told map[string]knowledge
}

type filter struct {
	mo.PropertyFilter
	collector *collector
}

// knowledge is what a client has been told, by filter and object.
type knowledge map[reference]map[reference]*knownObject

type knownObject struct {
	values map[string]any
	final  bool // a finished task, which need not be read again
}

func (c *call) createFilter(this *collector, request *types.CreateFilter) (reference, error) {
	if err := c.checkFilter(request.Spec); err != nil {
		return reference{}, err
	}
	created := &filter{mo.PropertyFilter{Spec: request.Spec, PartialUpdates: request.PartialUpdates}, this}
	this.Filter = append(this.Filter, c.own("PropertyFilter", &created.Self, created))
	return created.Self, nil
}

func (c *call) destroyCollector(this *collector, _ *types.DestroyPropertyCollector) error {
	if this.Self == c.content().PropertyCollector {
		return notSupported("a session keeps its default collector")
	}
	this.waiter++
	for _, ref := range append(this.Filter, this.Self) {
		delete(c.session.objects, ref)
	}
	return nil
}

func (c *call) waitForUpdates(this *collector, request *types.WaitForUpdatesEx) (*types.UpdateSet, error) {
	before, known := this.told[request.Version]
	if !known && request.Version != "" {
		return nil, refuse(&types.InvalidCollectorVersion{}, "The collector version %q is out of date.", request.Version)
	}
	var timeout <-chan time.Time
	limit := c.options.PageSize
	if options := request.Options; options != nil {
		limit = pageSize(options.MaxObjectUpdates, limit)
		if options.MaxWaitSeconds != nil {
			timeout = time.After(time.Duration(*options.MaxWaitSeconds) * time.Second)
		}
	}
	this.waiter++
	c.notify() // one call waits on a collector at a time: this one displaces the last
	for me := this.waiter; this.waiter == me; {
		if c.session.ended {
			return nil, notAuthenticated(this.Self)
		}
		c.finishShutdowns()
		if updates, after := c.compare(this, before, limit); len(updates.FilterSet) > 0 {
			updates.Version = c.nextVersion()
			this.told = map[string]knowledge{request.Version: before, updates.Version: after}
			return updates, nil
		}
		if !c.sleep(timeout) {
			return nil, nil
		}
	}
	return nil, refuse(&types.RequestCanceled{}, "The request was canceled.")
}

// sleep lets other calls run, and says whether one of them changed something in time.
func (c *call) sleep(timeout <-chan time.Time) bool {
	changed := c.changed
	c.mutex.Unlock()
	defer c.mutex.Lock()
	select {
	case <-changed:
		return true
	case <-timeout:
	case <-c.request.Context().Done():
	}
	return false
}

// compare returns at most limit updates, and what the client knows once it has them.
func (c *call) compare(this *collector, before knowledge, limit int) (*types.UpdateSet, knowledge) {
	set, after := &types.UpdateSet{}, knowledge{}
	for _, ref := range this.Filter {
		after[ref] = map[reference]*knownObject{}
		maps.Copy(after[ref], before[ref])
		var updates []types.ObjectUpdate
		c.eachUpdate(as[filter](c.object(ref)).Spec, before[ref], func(update types.ObjectUpdate, now *knownObject) {
			if limit--; limit < 0 {
				set.Truncated = new(true)
				return
			}
			updates = append(updates, update)
			if after[ref][update.Obj] = now; now == nil {
				delete(after[ref], update.Obj)
			}
		})
		if len(updates) > 0 {
			set.FilterSet = append(set.FilterSet, types.PropertyFilterUpdate{Filter: ref, ObjectSet: updates})
		}
	}
	return set, after
}

func (c *call) eachUpdate(spec types.PropertyFilterSpec, before map[reference]*knownObject, report func(types.ObjectUpdate, *knownObject)) {
	present := map[reference]bool{}
	for _, item := range c.selectObjects(spec) {
		present[item.ref] = true
		old := before[item.ref]
		if old != nil && old.final {
			continue
		}
		object := c.object(item.ref)
		content := c.read(object, item.paths)
		task := as[mo.Task](object)
		now := &knownObject{values: map[string]any{}, final: task != nil && isFinished(task)}
		for _, property := range content.PropSet {
			now.values[property.Name] = deepCopy(property.Val)
		}
		update := types.ObjectUpdate{Kind: types.ObjectUpdateKindModify, Obj: item.ref, ChangeSet: changes(item.paths, old, now), MissingSet: content.MissingSet}
		if old == nil {
			update.Kind = types.ObjectUpdateKindEnter
		}
		if old == nil || len(update.ChangeSet) > 0 {
			report(update, now)
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(before), compareReferences) {
		if !present[ref] {
			report(types.ObjectUpdate{Kind: types.ObjectUpdateKindLeave, Obj: ref}, nil)
		}
	}
}

// changes assigns every path of an object that is new to the client, and else those that differ.
func changes(paths []string, old, now *knownObject) []types.PropertyChange {
	var set []types.PropertyChange
	for _, path := range paths {
		if old == nil || !reflect.DeepEqual(old.values[path], now.values[path]) {
			set = append(set, types.PropertyChange{Name: path, Op: types.PropertyChangeOpAssign, Val: now.values[path]})
		}
	}
	return set
}
