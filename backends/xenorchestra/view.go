package xenorchestra

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/invctl/invctl/backends"
)

const idsPerRequest = 1000

// view is what one read has fetched. Kinds decode from it without I/O: it notes what they ask for in vain,
// fetch gets that, and they decode again. So the same code serves a bulk read and a read by ID.
type view struct {
	conn    *conn
	records map[string]*record // nil for an ID that is known to be absent
	types   map[string]bool    // those that are here in full
	servers []server           // those whose pools must be present; nil until an absence needs explaining

	users          store[user]
	groups         store[group]
	acls           store[acl]
	resourceSets   store[resourceSet]
	cloudConfigs   store[cloudConfig]
	networkConfigs store[cloudConfig]
	setMembers     map[string][]*record // VMs by resource set

	noContents bool // the selection being decoded does without them

	wantedIDs   map[string]bool
	wantedLists map[string]func(context.Context) error
	wantedSets  []string
	torn        string // a record that another lists and the cache lacks
}

func newView(c *conn) *view {
	return &view{
		conn: c, records: map[string]*record{}, types: map[string]bool{}, setMembers: map[string][]*record{},
		wantedIDs: map[string]bool{}, wantedLists: map[string]func(context.Context) error{},
	}
}

// find returns a record that may be absent.
func (v *view) find(id string) *record {
	r, known := v.records[id]
	if !known && id != "" {
		v.wantedIDs[id] = true
	}
	return r
}

// parts returns records that another one lists. The cache is between two states if one is absent.
func (v *view) parts(ids ...string) []*record {
	found := make([]*record, 0, len(ids))
	for _, id := range ids {
		if r := v.find(id); r != nil {
			found = append(found, r)
		} else if id != "" {
			v.torn = id
		}
	}
	return found
}

// ofType returns the records of a type that have the IDs, or with nil all of them.
func (v *view) ofType(recordType string, ids []string) []*record {
	if ids == nil {
		ids = slices.Collect(maps.Keys(v.records))
	}
	var found []*record
	for _, id := range ids {
		if r := v.find(id); r != nil && r.Type == recordType {
			found = append(found, r)
		}
	}
	return found
}

// membersOf returns the VMs in a resource set.
func (v *view) membersOf(set string) []*record {
	members, known := v.setMembers[set]
	if !known && !v.types[typeVM] && !v.noContents {
		v.wantedSets = append(v.wantedSets, set)
	}
	return members
}

// store is a collection that Xen Orchestra keeps itself, and lists only whole.
type store[T identified] struct {
	items map[string]T // nil until it is fetched
}

type identified interface{ id() string }

// identity is what the records of all stores share.
type identity struct {
	ID string `json:"id"`
}

func (i identity) id() string { return i.ID }

func (s *store[T]) all(v *view, method string) map[string]T {
	if s.items == nil {
		v.wantedLists[method] = func(ctx context.Context) error {
			var list []T
			err := v.conn.api.read(ctx, method, nil, &list)
			s.items = make(map[string]T, len(list))
			for _, item := range list {
				s.items[item.id()] = item
			}
			return err
		}
	}
	return s.items
}

// selected returns the items that have the IDs, or with nil all of them.
func selected[T any](items map[string]T, ids []string) []T {
	if ids == nil {
		return slices.Collect(maps.Values(items))
	}
	var found []T
	for _, id := range ids {
		if item, ok := items[id]; ok {
			found = append(found, item)
		}
	}
	return found
}

func (v *view) wantsMore() bool { return len(v.wantedIDs)+len(v.wantedLists)+len(v.wantedSets) > 0 }

// fetch gets what was asked for in vain.
func (v *view) fetch(ctx context.Context) error {
	ids, sets := slices.Sorted(maps.Keys(v.wantedIDs)), v.wantedSets
	var requests errgroup.Group
	for _, list := range v.wantedLists {
		requests.Go(func() error { return list(ctx) })
	}
	requests.Go(func() error {
		for chunk := range slices.Chunk(ids, idsPerRequest) {
			if err := v.fetchIDs(ctx, chunk); err != nil {
				return err
			}
		}
		return v.fetchMembers(ctx, sets)
	})
	clear(v.wantedIDs)
	clear(v.wantedLists)
	v.wantedSets, v.torn = nil, ""
	return requests.Wait()
}

// fetchTypes gets every record of the types in one reply.
func (v *view) fetchTypes(ctx context.Context, types []string) error {
	if err := v.fetchServers(ctx); err != nil {
		return err
	}
	types = slices.Compact(slices.Sorted(slices.Values(append(types, typePool))))
	found, err := v.query(ctx, anyOf("type", types))
	if err != nil {
		return err
	}
	v.records = found
	for _, recordType := range types {
		v.types[recordType] = true
	}
	for _, r := range found {
		if r.Type == typeVM && r.ResourceSet != "" {
			v.setMembers[r.ResourceSet] = append(v.setMembers[r.ResourceSet], r)
		}
	}
	return v.requirePools(found)
}

// fetchIDs believes that a record is absent only from a reply that holds every pool.
func (v *view) fetchIDs(ctx context.Context, ids []string) error {
	asked := slices.Clone(ids)
	for _, s := range v.servers {
		asked = append(asked, s.PoolID)
	}
	found, err := v.query(ctx, anyOf("id", asked))
	if err != nil {
		return err
	}
	if v.servers == nil && slices.ContainsFunc(ids, func(id string) bool { return found[id] == nil }) {
		if err := v.fetchServers(ctx); err != nil {
			return err
		}
		return v.fetchIDs(ctx, ids)
	}
	for _, id := range ids {
		v.records[id] = found[id]
	}
	return v.requirePools(found)
}

func (v *view) fetchMembers(ctx context.Context, sets []string) error {
	if len(sets) == 0 {
		return nil
	}
	for _, set := range sets {
		found, err := v.query(ctx, params{"type": typeVM, "resourceSet": set})
		if err != nil {
			return err
		}
		v.setMembers[set] = slices.Collect(maps.Values(found))
	}
	// A pool that is gone would hide its members.
	if err := v.fetchServers(ctx); err != nil {
		return err
	}
	pools, err := v.query(ctx, params{"type": typePool})
	if err != nil {
		return err
	}
	return v.requirePools(pools)
}

func (v *view) query(ctx context.Context, filter any) (map[string]*record, error) {
	var found map[string]*record
	err := v.conn.api.read(ctx, "xo.getAllObjects", params{"filter": filter}, &found)
	maps.DeleteFunc(found, func(_ string, r *record) bool { return r == nil })
	return found, err
}

// anyOf is a filter for exact values. A plain word in a filter would match substrings.
func anyOf(property string, values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(value), "/", `\/`)
	}
	return property + ":/^(" + strings.Join(quoted, "|") + ")$/"
}

// server is Xen Orchestra's connection to one pool.
type server struct {
	ID     string `json:"id"`
	Label  string `json:"label"`
	Host   string `json:"host"`
	Status string `json:"status"`
	PoolID string `json:"poolId"`
}

func (s server) name() string { return cmp.Or(s.Label, s.Host, s.ID) }

// fetchServers refuses to go on without a pool: its objects leave the cache with no error, as if they were deleted.
func (v *view) fetchServers(ctx context.Context) error {
	var all []server
	if err := v.conn.api.read(ctx, "server.getAll", nil, &all); err != nil {
		return err
	}
	v.servers = make([]server, 0, len(all))
	for _, s := range all {
		ignored := slices.ContainsFunc(v.conn.config.ignoreServers, func(name string) bool {
			return name != "" && (name == s.Label || name == s.Host || name == s.ID)
		})
		if s.Status == "connected" {
			v.servers = append(v.servers, s)
		} else if !ignored {
			return fmt.Errorf("the inventory is incomplete: the pool of server %q is %s; connect it in Xen Orchestra or, "+
				"if nothing that you manage is there, list it in the site's ignoreServers or in INVCTL_XOA_IGNORE_SERVERS", s.name(), s.Status)
		}
	}
	return nil
}

func (v *view) requirePools(reply map[string]*record) error {
	for _, s := range v.servers {
		if reply[s.PoolID] == nil {
			return fmt.Errorf("the inventory is incomplete: Xen Orchestra has lost the objects of the pool of server %q; try again when it shows them", s.name())
		}
	}
	return nil
}

// decode runs the kinds' decoders until they have all that they ask for.
func (v *view) decode(ctx context.Context, selections []backends.Selection) ([]backends.Object, error) {
	for {
		var objects []backends.Object
		for _, selection := range selections {
			v.noContents = selection.NoContents
			objects = append(objects, v.conn.kinds[selection.Kind].objects(v, selection.IDs)...)
		}
		if !v.wantsMore() {
			return objects, nil
		}
		if err := v.fetch(ctx); err != nil {
			return nil, err
		}
	}
}
