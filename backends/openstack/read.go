package openstack

import (
	"context"
	"net/url"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
)

// parallelReads bounds the requests that one selection has in flight.
const parallelReads = 8

// reader serves one selection. The readers of one Read share what they fetch, so nothing is asked for twice.
// Every write has reads by ID around it, so those ask only for their own object's neighbours, and not for whole lists.
type reader struct {
	*conn
	ctx   context.Context
	cache *sync.Map
	// whole says that a whole kind is being read, so its neighbours are listed once and not asked for one by one.
	whole bool
	// noContents says that no delete follows, so what one would take along need not be looked for.
	noContents bool
}

func (c *conn) newReader(ctx context.Context) *reader {
	return &reader{conn: c, ctx: ctx, cache: &sync.Map{}}
}

func (c *conn) Read(ctx context.Context, selections []backends.Selection) ([]backends.Object, error) {
	for _, s := range servicesOf(selections, false) {
		c.unavailable.Delete(s)
	}
	var found []backends.Object
	cache := &sync.Map{}
	read := func() (err error) {
		found, err = inParallel(selections, len(selections), func(selection backends.Selection) ([]backends.Object, error) {
			r := &reader{conn: c, ctx: ctx, cache: cache, whole: selection.IDs == nil, noContents: selection.NoContents}
			return r.selection(selection)
		})
		return err
	}
	err := read()
	if kit.IsTransient(err) && !slices.Contains(servicesOf(selections, false), api.FailedService(err)) {
		err = persist(ctx, read)
	}
	for err != nil && c.doWithout(ctx, err, selections) {
		err = read()
	}
	if err != nil {
		return nil, err
	}
	if isListed(flavor.Name, selections) {
		found = append(found, retiredFlavors(found)...)
	}
	if isListed(securityGroup.Name, selections) {
		found = append(found, octaviaGroups(found)...)
	}
	return found, c.skipped(selections)
}

func isListed(kind string, selections []backends.Selection) bool {
	return slices.ContainsFunc(selections, func(s backends.Selection) bool { return s.Kind == kind && s.IDs == nil })
}

func (r *reader) selection(selection backends.Selection) ([]backends.Object, error) {
	k, err := kindNamed(selection.Kind)
	if err != nil || (selection.Optional && (!r.has(k.collection.service) || r.whyUnread(k) != "")) {
		return nil, err
	}
	var records []record
	switch {
	case !r.whole:
		records, err = inParallel(selection.IDs, parallelReads, func(id string) ([]record, error) { return r.byID(k, id) })
	case k.list != nil:
		records, err = k.list(r)
	default:
		records, err = r.own(k.collection)
	}
	if selection.Optional && k.mayBeRefused && api.IsRefusal(err) {
		r.unavailable.Store(k, err.Error())
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	objects := make([]backends.Object, len(records))
	for i, found := range records {
		if objects[i], err = r.object(k, found); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (r *reader) byID(k *kind, id string) ([]record, error) {
	found, err := r.recordOf(k, id)
	if err == nil {
		found, err = r.settled(k, found)
	}
	if found == nil {
		return nil, err
	}
	return []record{found}, err
}

func (r *reader) recordOf(k *kind, id string) (record, error) {
	if k.get != nil {
		return k.get(r, id)
	}
	return r.one(k.collection, id)
}

func (r *reader) object(k *kind, found record) (backends.Object, error) {
	object := backends.Object{Kind: k.Name, ID: found.id(), Values: fromAPI(k.fields, found), External: r.isForeign(found)}
	if !r.whole {
		object.Native = found
	}
	if k.markers != nil {
		object.Marker = k.markers.extract(object.Values)
	}
	if k.life != nil && k.life.failed(found) {
		object.Failure = k.life.failure(found, k.life.reason(r, found)).Error()
	}
	if k.read != nil {
		if err := k.read(r, found, &object); err != nil {
			return object, err
		}
	}
	object.Contents = slices.DeleteFunc(object.Contents, r.isReclaimable)
	if object.External {
		object.Marker, object.Contents = "", nil
	}
	if object.External || k.ReferenceOnly {
		return object, nil
	}
	for _, attr := range k.undeclarable {
		if found.has(attr) {
			object.Undeclarable = append(object.Undeclarable, attr)
		}
	}
	return object, r.readManager(found, &object)
}

func (c *conn) isForeign(r record) bool { return r.project() != "" && r.project() != c.Project }

// listed returns the records that match a filter. Callers must not change them.
func (r *reader) listed(res *resource, filter url.Values) ([]record, error) {
	return cached(r, "list "+res.path+"?"+filter.Encode(), func() ([]record, error) { return r.list(r.ctx, res, filter) })
}

// own returns the project's records, narrowed by pairs of attribute and value.
// An administrator's lists in Neutron and Octavia would cover every project.
func (r *reader) own(res *resource, pairs ...string) ([]record, error) {
	filter := url.Values{}
	if res.service == api.Neutron || res.service == api.Octavia {
		filter.Set("project_id", r.Project)
	}
	for pair := range slices.Chunk(pairs, 2) {
		filter.Set(pair[0], pair[1])
	}
	records, err := r.listed(res, filter)
	return slices.DeleteFunc(slices.Clone(records), r.isForeign), err
}

// ownAndOffered adds, to the project's records, those of other projects that have one of the flags.
func (r *reader) ownAndOffered(res *resource, flags ...string) ([]record, error) {
	all, err := inParallel(append([]string{""}, flags...), parallelReads, func(flag string) ([]record, error) {
		if flag == "" {
			return r.own(res)
		}
		offered, err := r.listed(res, url.Values{flag: {"true"}})
		return slices.DeleteFunc(slices.Clone(offered), func(found record) bool { return !r.isForeign(found) }), err
	})
	return distinct(all), err
}

// distinct drops the records whose ID has come before.
func distinct(all []record) []record {
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(found record) bool {
		repeated := seen[found.id()]
		seen[found.id()] = true
		return repeated
	})
}

// where returns the project's records whose attribute has that value.
func (r *reader) where(res *resource, attr, value string) ([]record, error) {
	if !r.whole {
		// Cinder may be set up to ignore a filter.
		records, err := r.own(res, attr, value)
		return slices.DeleteFunc(records, func(found record) bool { return found.text(attr) != value }), err
	}
	index, err := r.index(res, attr, func(found record) []string { return []string{found.text(attr)} })
	return index[value], err
}

// index groups all the project's records by their keys. name tells it from the resource's other indexes.
func (r *reader) index(res *resource, name string, keys func(record) []string) (map[string][]record, error) {
	return cached(r, "index "+res.path+" "+name, func() (map[string][]record, error) {
		records, err := r.own(res)
		index := map[string][]record{}
		for _, found := range records {
			for _, key := range keys(found) {
				index[key] = append(index[key], found)
			}
		}
		return index, err
	})
}

// one returns the record with that ID, or nil. While a whole kind is read, it knows only the project's own.
func (r *reader) one(res *resource, id string) (record, error) {
	if id == "" {
		return nil, nil
	}
	if !r.whole {
		return cached(r, "get "+res.readPath(id), func() (record, error) { return r.get(r.ctx, res, id) })
	}
	records, err := r.where(res, "id", id)
	if len(records) == 0 {
		return nil, err
	}
	return records[0], err
}

// contain lists, among what a delete of the object would take along, the records whose attribute has that ID.
func (r *reader) contain(object *backends.Object, kind string, res *resource, attr, id string) error {
	if r.noContents || id == "" || !r.has(res.service) {
		return nil
	}
	records, err := r.where(res, attr, id)
	for _, found := range records {
		object.Contents = append(object.Contents, found.ref(kind))
	}
	return err
}

func cached[T any](r *reader, key string, fetch func() (T, error)) (T, error) {
	entry, found := r.cache.Load(key)
	if !found {
		entry, _ = r.cache.LoadOrStore(key, sync.OnceValues(fetch))
	}
	value, err := entry.(func() (T, error))()
	if kit.IsTransient(err) {
		r.cache.Delete(key) // the read may be repeated
	}
	return value, err
}

// inParallel joins the results of fetch for each item, in the items' order.
func inParallel[I, T any](items []I, limit int, fetch func(I) ([]T, error)) ([]T, error) {
	results := make([][]T, len(items))
	var group errgroup.Group
	group.SetLimit(max(limit, 1))
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = fetch(item)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(results...), nil
}
