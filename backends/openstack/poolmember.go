package openstack

import (
	"maps"
	"net/http"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

// membersOf is the collection of one pool's members. Octavia has none for them all.
func membersOf(poolID string) *resource {
	return &resource{service: api.Octavia, path: pools.itemPath(poolID) + "/members", one: "member", many: "members",
		amend: func(r record, _ []byte) error {
			r["pool_id"] = poolID
			return nil
		},
	}
}

var poolMember = kind{
	Kind: spec.Kind{
		Name: "PoolMember", ShortNames: []string{"member"}, Doc: "An address and a port that serve a pool's connections.", MarkerLimit: markerLimit,
		Scope: []string{"pool"}, Lock: []string{"pool"}, Distinct: [][]string{{"pool", "address", "port"}},
		Expand: func(declared spec.Values) (spec.Values, error) {
			return declared, atMostOne(declared, "address", "server")
		},
		Claims:      memberClaims,
		CheckCreate: needsOneOf("address", "server"),
		Check:       checkMember,
		Terraform:   map[string]string{"openstack_lb_member_v2": "id"},
	},
	fields: []field{
		nameField,
		enabledField,
		custom(reference("pool", "Pool", fixed, "The pool that it is in.")),
		bind("address", addressField("address", spec.Immutable, "Its address.")),
		custom(spec.Field{
			Name: "server", Type: spec.Reference, To: []string{"Server"}, Take: &spec.Take{From: "address", Into: "address"},
			Doc: "In place of address: a server, which gives the address of its first NIC.",
		}),
		bind("protocol_port", numberField("port", fixed, 1, 65535, "The port that it serves on.")),
		bind("subnet_id", reference("subnet", "Subnet", spec.Immutable, "The subnet to reach it through. Without it, the load balancer's.")),
		bind("weight", numberField("weight", 0, 0, 256, "Its share of new connections; 0 drains it.")),
		bind("backup", spec.Field{Name: "backup", Type: spec.Bool, Doc: "Whether it serves only when all others are down."}),
		bind("monitor_address", addressField("monitorAddress", 0, "Another address for the health monitor to check.")),
		bind("monitor_port", numberField("monitorPort", spec.Nullable, 1, 65535, "Another port for the health monitor to check.")),
		tagsField,
	},
	collection: pools, markers: inTags{}, life: provisioning, balancer: poolBalancer,
	locate:     func(w *writer) *resource { return membersOf(w.ref("pool")) },
	list:       listMembers,
	get:        getMember,
	read:       readMember,
	prepare:    noteHealthyMember,
	beforeMark: awaitHealthyMember,
	created: func(w *writer) error {
		w.memberPools.Store(w.id, w.ref("pool"))
		return nil
	},
}

func listMembers(r *reader) ([]record, error) {
	all, err := r.own(pools)
	if err != nil {
		return nil, err
	}
	filled := slices.DeleteFunc(all, func(found record) bool { return len(found.ids("members")) == 0 })
	return inParallel(filled, parallelReads, func(found record) ([]record, error) {
		members, err := r.listed(membersOf(found.id()), nil)
		if api.HasStatus(err, http.StatusNotFound) {
			// Either the pool has just gone, or a member between two pages has.
			if still, lookupErr := r.get(r.ctx, pools, found.id()); still == nil {
				return nil, lookupErr
			}
		}
		return members, err
	})
}

func getMember(r *reader, id string) (record, error) {
	if poolID, known := r.memberPools.Load(id); known {
		return r.one(membersOf(poolID.(string)), id)
	}
	holders, err := r.index(pools, "members", func(found record) []string { return found.ids("members") })
	if len(holders[id]) == 0 {
		return nil, err
	}
	return r.one(membersOf(holders[id][0].id()), id)
}

// readMember names the server that has the member's address, if just one has, so that the member goes first.
func readMember(r *reader, found record, object *backends.Object) error {
	r.memberPools.Store(found.id(), found.text("pool_id"))
	setRef(object.Values, "pool", "Pool", found.text("pool_id"))
	wanted, _ := kit.IP(found.text("address"))
	holders, err := portsAt(r, wanted)
	candidates := map[string]bool{}
	for _, port := range holders {
		onSubnet := func(ip record) bool { return ip.text("subnet_id") == found.text("subnet_id") }
		if serverOf(port) != "" && (found.text("subnet_id") == "" || slices.ContainsFunc(port.records("fixed_ips"), onSubnet)) {
			candidates[serverOf(port)] = true
		}
	}
	if ids := slices.Collect(maps.Keys(candidates)); len(ids) == 1 {
		setRef(object.Values, "server", "Server", ids[0])
	}
	return err
}

func portsAt(r *reader, address string) ([]record, error) {
	if !r.whole {
		return r.own(ports, "fixed_ips", "ip_address="+address)
	}
	index, err := r.index(ports, "address", addressesOf)
	return index[address], err
}
