package vsphere

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// errSkip leaves an entity out of a read.
var errSkip = errors.New("not an object")

// query is a selection of entities, worked out.
type query struct {
	kind   *kind
	ids    []string
	fields []*field
	paths  []string
	whole  bool
	// forDelete says that a delete may follow.
	forDelete bool
	forecast  backends.Forecast
	// asForecast says that it reads all objects as if by ID.
	asForecast bool
}

func newQuery(k *kind, selection backends.Selection) *query {
	q := &query{kind: k, ids: selection.IDs, whole: selection.Fields == nil, paths: slices.Concat(k.paths, []string{rolesPath})}
	q.forDelete, q.forecast = q.whole && q.ids != nil && !selection.NoContents, selection.Forecast
	wanted := slices.Concat(selection.Fields, k.Scope, []string{spec.NameField})
	if q.ids != nil {
		wanted = append(wanted, k.facts...)
	}
	for _, f := range k.fields {
		if slices.Contains(selection.Fields, f.Name) {
			wanted = append(wanted, f.facts...)
		}
	}
	for i, f := range k.fields {
		if f.read != nil && (q.whole || slices.Contains(wanted, f.Name)) {
			q.fields, q.paths = append(q.fields, &k.fields[i]), append(q.paths, f.paths...)
		}
	}
	if q.whole {
		q.paths = append(q.paths, k.wholePaths...)
	}
	switch {
	case k.Name != kindVM && k.MarkerLimit > 0:
		q.paths = append(q.paths, "customValue")
	case k.Name == kindVM && !slices.Contains(q.paths, extraConfigPath):
		q.paths = append(q.paths, markerPath)
	}
	if slices.Contains(q.paths, extraConfigPath) {
		q.paths = slices.DeleteFunc(q.paths, func(path string) bool { return path == keepPath })
	}
	slices.Sort(q.paths)
	q.paths = slices.Compact(q.paths)
	return q
}

func (r *reading) record(q *query, e entity) *record {
	return &record{entity: e, tree: r.tree, forDelete: q.forDelete, cutsPower: r.cutsPower}
}

func propsOf(queries []*query) []types.PropertySpec {
	var props []types.PropertySpec
	for _, q := range queries {
		props = append(props, types.PropertySpec{Type: q.kind.moType, PathSet: q.paths})
	}
	return props
}

// reading is one call of Read.
type reading struct {
	*conn
	tree         *tree
	fresh        bool // the tree was loaded during this read
	objects      []backends.Object
	clustersRead map[string]entity // with their configuration, by ID
	networks     hostNetworks
	// disksRead is not the connection's memo, since a delete must rest on what is so now.
	disksRead memo[diskUsers]
}

func (c *conn) Read(ctx context.Context, selections []backends.Selection) ([]backends.Object, error) {
	login := c.Logins()
	objects, err := c.read(ctx, selections)
	if err != nil && objects == nil && (c.Logins() != login || fault.Is(err, &types.ManagedObjectNotFound{})) {
		return c.read(ctx, selections) // the view and the remaining pages went with a login that lapsed
	}
	return objects, err
}

func (c *conn) read(ctx context.Context, selections []backends.Selection) ([]backends.Object, error) {
	r := &reading{conn: c, tree: c.tree(), clustersRead: map[string]entity{}}
	r.networks.wanted = slices.ContainsFunc(selections, wantsHostNetworks)
	var all, some []*query
	var others []backends.Selection
	for _, selection := range selections {
		k, err := c.kind(selection.Kind)
		switch {
		case err != nil:
			return nil, err
		case selection.IDs != nil && len(selection.IDs) == 0:
		case k.list != nil:
			others = append(others, selection)
		case selection.IDs == nil:
			all = append(all, newQuery(k, selection))
		default:
			some = append(some, newQuery(k, selection))
		}
	}
	if len(all) > 0 || r.tree == nil {
		if err := c.WithView(ctx, func(view moRef) error { return r.readAll(ctx, view, all) }); err != nil {
			return nil, err
		}
	}
	if err := r.readSome(ctx, some); err != nil {
		return nil, err
	}
	skipped := map[string]string{}
	for _, selection := range others {
		objects, err := c.kinds[selection.Kind].list(ctx, r, selection)
		if selection.Optional && (isRefusedByTagging(err) || fault.Is(err, &types.NoPermission{})) {
			skipped[selection.Kind] = err.Error()
		} else if err != nil {
			return nil, err
		}
		r.objects = append(r.objects, objects...)
	}
	if err := r.addPolicies(ctx); err != nil {
		return nil, err
	}
	if err := r.addUplinks(ctx); err != nil {
		return nil, err
	}
	if err := r.nameContents(ctx); err != nil {
		return nil, err
	}
	r.excuseReader()
	if len(skipped) > 0 {
		return r.objects, &backends.SkippedError{Reasons: skipped}
	}
	return r.objects, nil
}

// readAll reads the tree first, so that each page of VMs can be reduced as it arrives.
func (r *reading) readAll(ctx context.Context, view moRef, queries []*query) error {
	isVM := func(q *query) bool { return q.kind.Name == kindVM }
	t, entities, err := r.loadTree(ctx, view, propsOf(slices.DeleteFunc(slices.Clone(queries), isVM)))
	if err != nil {
		return err
	}
	r.tree, r.fresh = t, true
	if err := r.decode(ctx, queries, entities); err != nil {
		return err
	}
	at := slices.IndexFunc(queries, isVM)
	if at < 0 {
		return nil
	}
	if coversMostVMs(queries[at].forecast, entities) {
		return r.readVMsOnce(ctx, view, queries[at])
	}
	return r.RetrieveAsServed(ctx, api.FilterVia(view, "view", propsOf(queries[at:at+1])...), func(page []entity) error {
		return r.decode(ctx, queries, page)
	})
}

// readSome reads by ID in one retrieval. VMs are reduced as they arrive; the rest wait until the tree has them all.
func (r *reading) readSome(ctx context.Context, queries []*query) error {
	filter := api.FilterOf(nil, propsOf(queries)...)
	framing := map[string]bool{} // the IDs, other than of VMs
	for _, q := range queries {
		for _, id := range q.ids {
			filter.ObjectSet = append(filter.ObjectSet, types.ObjectSpec{Obj: r.tree.ref(q.kind, id), Skip: new(false), SelectSet: q.kind.along})
			if q.kind.Name != kindVM {
				framing[id] = true
			}
		}
	}
	if len(filter.ObjectSet) == 0 {
		return nil
	}
	if len(framing) > 0 {
		filter.PropSet = append(filter.PropSet, treeProps...)
	}
	var later []entity
	err := r.RetrieveAsServed(ctx, filter, func(page []entity) error {
		later = append(later, slices.DeleteFunc(slices.Clone(page), func(e entity) bool { return e.Ref.Type == moVM })...)
		return r.decode(ctx, queries, slices.DeleteFunc(page, func(e entity) bool { return e.Ref.Type != moVM }))
	})
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(later, func(e entity) bool { return e.Withheld != nil }); at >= 0 {
		return later[at].Withheld
	}
	r.tree = r.learn(later...)
	return r.decode(ctx, queries, slices.DeleteFunc(later, func(e entity) bool { return !framing[e.Ref.Value] }))
}

// ref gives an ID its type, which may be a subtype of the kind's.
func (t *tree) ref(k *kind, id string) moRef {
	if n := t.nodes[id]; kindOfType[n.ref.Type] == k.Name {
		return n.ref
	}
	return moRef{Type: k.moType, Value: id}
}

func (r *reading) decode(ctx context.Context, queries []*query, page []entity) error {
	for _, e := range page {
		at := slices.IndexFunc(queries, func(q *query) bool { return q.kind.Name == kindOfType[e.Ref.Type] })
		if at < 0 || r.tree.value(e.Ref) == nil {
			continue
		}
		object, err := r.place(ctx, queries[at], e)
		if errors.Is(err, errSkip) {
			continue
		}
		if err != nil {
			return err
		}
		r.objects = append(r.objects, object)
	}
	return nil
}

// place decodes an entity. If it refers to something newer than the tree, the tree is read again.
func (r *reading) place(ctx context.Context, q *query, e entity) (backends.Object, error) {
	rec := r.record(q, e)
	object, err := r.object(ctx, q, rec)
	object.AsForecast = q.asForecast && !rec.stale && object.Unreadable == ""
	if !rec.stale || r.fresh {
		return object, err
	}
	if err := r.refresh(ctx); err != nil {
		return object, err
	}
	return r.object(ctx, q, r.record(q, e))
}

func (r *reading) refresh(ctx context.Context) (err error) {
	if !r.fresh {
		r.fresh = true
		r.tree, err = r.reloadTree(ctx)
	}
	return err
}

func (r *reading) object(ctx context.Context, q *query, rec *record) (backends.Object, error) {
	k := q.kind
	object := backends.Object{Kind: k.Name, ID: rec.Ref.Value, Values: spec.Values{}, Partial: !q.whole}
	if k.Name == kindVM {
		var err error
		if object.Unreadable, err = r.whyUnreadable(q, rec.entity); err != nil {
			return object, err
		}
	}
	for _, f := range q.fields {
		if object.Unreadable != "" && f.Name != spec.NameField && !slices.Contains(k.Scope, f.Name) {
			continue
		}
		if value := f.read(rec); value != nil {
			object.Values[f.Name] = value
		}
	}
	name := object.Values.Text(spec.NameField)
	path, placed := rec.tree.path(rec.container())
	if !placed {
		rec.stale = true
		return object, &backends.TemporaryError{Err: fmt.Errorf(
			"%s %q (%s) is in a place that cannot be read: the user needs read-only access to all that is above it", k.Name, name, object.ID)}
	}
	object.Aliases = []string{path + pathSegment(name)}
	object.ManagedBy, object.NoRights = rec.manager(), r.lacksRights(k, rec.entity)
	if object.Unreadable != "" {
		return object, nil
	}
	if k.Name != kindVM {
		object.Marker = rec.attributes()[markerKey]
	}
	if k.inspect != nil {
		k.inspect(rec, &object)
	}
	if q.whole && q.ids != nil {
		object.Native = rec.entity
	}
	if q.whole && k.contents != nil {
		return object, k.contents(ctx, r, rec, &object)
	}
	return object, nil
}

// nameContents fills in the names of contents, asking only for those that are not at hand.
func (r *reading) nameContents(ctx context.Context) error {
	unnamed := map[string][]*spec.Ref{}
	for _, object := range r.objects {
		for i, ref := range object.Contents {
			if ref.Name == "" {
				unnamed[ref.ID] = append(unnamed[ref.ID], &object.Contents[i])
			}
		}
	}
	name := func(id, text string) {
		for _, ref := range unnamed[id] {
			ref.Name = text
		}
		delete(unnamed, id)
	}
	for _, object := range r.objects {
		name(object.ID, object.Values.Text(spec.NameField))
	}
	var ask []moRef
	for id, refs := range unnamed {
		if n := r.tree.nodes[id]; n.name != "" {
			name(id, n.name)
		} else {
			ask = append(ask, r.tree.ref(r.kinds[refs[0].Kind], id))
		}
	}
	found, err := r.Fetch(ctx, ask, "ManagedEntity", "name")
	for _, e := range found {
		name(e.Ref.Value, unescapeName(api.Prop[string](e, "name")))
	}
	for id := range unnamed {
		name(id, id) // hidden from this user, and no less in the way
	}
	return err
}
