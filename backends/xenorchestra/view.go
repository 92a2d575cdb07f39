package xenorchestra

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
)

const idsPerRequest = 1000

// view is what one read has fetched. Kinds decode from it without I/O: it notes what they ask for in vain,
// fetch gets that, and they decode again. So the same code serves a bulk read and a read by ID.
type view struct {
	conn    *conn
	origin  origin
	records map[string]*record // nil for an ID that is known to be absent
	types   map[string]bool    // those that are here in full
	pools   []*record          // they come with every reply that has records
	servers []server           // those whose pools must be present; nil until an absence needs explaining

	users          map[string]*user
	groups         map[string]*group
	acls           map[string]*acl
	resourceSets   map[string]*resourceSet
	cloudConfigs   map[string]*cloudConfig
	networkConfigs map[string]*cloudConfig
	jobs           map[string]*job
	rights         rights               // of an account that is no administrator
	setMembers     map[string][]*record // VMs by resource set

	noContents bool // the selection being decoded does without them

	likelyIDs   []string // parts that the decoders will probably ask for, to get in the same scan
	wantedIDs   map[string]bool
	wantedLists map[string]func(context.Context) error
	wantedSets  []string
	misses      int    // counts what was asked for in vain, or found torn
	torn        string // a record that another lists and the cache lacks
}

func newView(c *conn) *view {
	v := &view{
		conn: c, records: map[string]*record{}, types: map[string]bool{}, setMembers: map[string][]*record{},
		wantedIDs: map[string]bool{}, wantedLists: map[string]func(context.Context) error{},
	}
	if c.isSelfService() { // the server would refuse to list these
		v.users, v.groups, v.acls = map[string]*user{}, map[string]*group{}, map[string]*acl{}
	}
	return v
}

// find returns a record that may be absent.
func (v *view) find(id string) *record {
	r, known := v.records[id]
	if !known && id != "" {
		v.wantedIDs[id] = true
		v.misses++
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
			v.misses++
		}
	}
	return found
}

// ofType returns the records of a type that have the IDs, or with nil all of them.
func (v *view) ofType(recordType string, ids []string) []*record {
	var found []*record
	if ids == nil {
		for _, r := range v.records {
			if r != nil && r.Type == recordType {
				found = append(found, r)
			}
		}
	}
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
		v.misses++
	}
	return members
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
	keep := v.conn.mirror.Load().beginScan()
	found, err := v.query(ctx, anyOf("type", types))
	if keep(neededToCreate(found)); err != nil {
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
	return v.takePools(found)
}

// neededToCreate picks the pools and the templates out of a bulk read. The mirror does not keep the rest, which can be large.
func neededToCreate(records map[string]*record) map[string]*record {
	var ids []string
	for id, r := range records {
		if r.Type == typePool || r.Type == typeTemplate {
			ids = append(ids, id)
		}
	}
	return withParts(records, ids)
}

func (v *view) fetchIDs(ctx context.Context, ids []string) error {
	if v.origin == fromMirror {
		ids = v.takeFromMirror(ids)
	}
	if len(ids) == 0 {
		return nil
	}
	found, err := v.queryFor(ctx, ids, anyOf("id", sortedSet(slices.Concat(ids, v.likelyIDs))))
	v.likelyIDs = nil
	maps.Copy(v.records, found)
	return err
}

// takeFromMirror returns the IDs that are left to ask the server for.
func (v *view) takeFromMirror(ids []string) []string {
	found, pools := v.conn.mirror.Load().lookUp(slices.Concat(ids, v.likelyIDs))
	if len(pools) == 0 { // this socket has made no scan yet
		return ids
	}
	maps.Copy(v.records, found)
	v.pools, v.likelyIDs = pools, nil
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return found[id] != nil })
}

// queryFor returns the records that match any of the terms, and nil for each of the IDs that is absent.
// It believes that only from a reply that holds every pool.
func (v *view) queryFor(ctx context.Context, ids []string, terms string) (found map[string]*record, err error) {
	keep := v.conn.mirror.Load().beginScan()
	defer func() { keep(found) }()
	if found, err = v.query(ctx, "|("+terms+" "+anyOf("type", []string{typePool})+")"); err != nil {
		return nil, err
	}
	absent := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return found[id] != nil })
	if v.servers == nil && len(absent) > 0 {
		if err := v.fetchServers(ctx); err != nil {
			return nil, mayPass(err)
		}
		return v.queryFor(ctx, ids, terms)
	}
	if err := v.takePools(found); err != nil {
		return nil, mayPass(err)
	}
	for _, id := range absent {
		found[id] = nil
	}
	return found, nil
}

func (v *view) fetchMembers(ctx context.Context, sets []string) error {
	if len(sets) == 0 {
		return nil
	}
	for _, set := range sets {
		found, err := v.query(ctx, api.Params{"type": typeVM, "resourceSet": set})
		if err != nil {
			return err
		}
		v.setMembers[set] = slices.Collect(maps.Values(found))
	}
	// A pool that is gone would hide its members.
	if err := v.fetchServers(ctx); err != nil {
		return err
	}
	pools, err := v.query(ctx, api.Params{"type": typePool})
	if err != nil {
		return err
	}
	return v.takePools(pools)
}

// query has the server scan all its objects.
func (v *view) query(ctx context.Context, filter any) (map[string]*record, error) {
	const method = "xo.getAllObjects"
	var reply gjson.Result
	if err := v.conn.api.Read(ctx, method, api.Params{"filter": filter}, &reply); err != nil {
		return nil, err
	}
	found := map[string]*record{}
	err := eachItem(method, reply, func(item gjson.Result) error {
		r, err := parse[record](item)
		if err == nil {
			found[r.ID] = r
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// anyOf is a filter for exact values. A plain word in a filter would match substrings.
func anyOf(property string, values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(value), "/", `\/`)
	}
	return property + ":/^(" + strings.Join(quoted, "|") + ")$/"
}

// read fetches the types whole, and then decodes the selections.
func (v *view) read(ctx context.Context, types []string, selections []backends.Selection) ([]backends.Object, error) {
	if len(types) > 0 {
		if err := v.fetchTypes(ctx, types); err != nil {
			return nil, err
		}
	}
	v.likelyIDs = slices.Collect(maps.Keys(v.conn.mirror.Load().machines(machinesAmong(selections))))
	if len(v.likelyIDs) > idsPerRequest {
		v.likelyIDs = nil
	}
	objects, whole := make([][]backends.Object, len(selections)), make([]bool, len(selections))
	err := v.decode(ctx, func() {
		for i, selection := range selections {
			if before := v.misses; !whole[i] { // thousands of VMs are not decoded again because the users were missing
				v.noContents = selection.NoContents
				objects[i] = v.conn.kinds[selection.Kind].objects(v, selection.IDs)
				whole[i] = v.misses == before
			}
		}
	})
	return slices.Concat(objects...), err
}

// decode runs a decoder until it has all that it asks for.
func (v *view) decode(ctx context.Context, decoder func()) error {
	for decoder(); v.wantsMore(); decoder() {
		if err := v.fetch(ctx); err != nil {
			return err
		}
	}
	return nil
}
