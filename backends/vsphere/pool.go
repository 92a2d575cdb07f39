package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const unlimited = -1

func poolKind() *kind {
	parent := reference("parent", kindPool, spec.Nullable, "The pool it is in; null is the top. Without it, a pool is sought and made at the top.")
	parent.Within = []string{"datacenter", "cluster", "host"}
	return &kind{
		Kind: spec.Kind{
			Name: kindPool, ShortNames: []string{"rp"}, Doc: "A share of a cluster with DRS, or of a standalone host. It is deleted only when empty.",
			Scope: []string{"datacenter", "cluster", "host", "parent"}, Parent: "parent", Unique: true, MarkerLimit: markerLimit,
			CheckCreate: checkNewPool,
			Terraform:   map[string]string{"vsphere_resource_pool": "id"},
		},
		moType:     moPool,
		privileges: []string{setsMarker, "Resource.EditPool", "Resource.RenamePool", "Resource.MovePool", "Resource.DeletePool"},
		fields: entityFields(notForAgents(nameField("The pool's name.")), datacenterField(),
			from(withFacts(reference("cluster", kindCluster, spec.Immutable, "The cluster it is in."), "hasDRS"),
				func(r *record) any { return r.tree.value(r.tree.compute(r.container()).ref) }),
			from(reference("host", kindHost, spec.Immutable, "The standalone host it is on."), readPoolHost),
			from(notForAgents(parent), parentValue),
			allocationField("cpu", "cpu", "CPU, in MHz.", spec.Field{Type: spec.Int, Normalize: kit.Between(0, math.MaxInt64)}, expandable("cpu")),
			allocationField("memory", "memory", "Memory.", spec.Field{Type: spec.Size}, expandable("memory")),
			fact("isVApp", spec.Bool, "Whether it is a vApp.", func(r *record) any { return r.Ref.Type == moVApp }),
		),
		checks: []check{checkPoolPlace, checkNotInsideItself, checkAllocations},
		inspect: func(r *record, object *backends.Object) {
			object.External = r.Ref.Type != moPool // a vApp
		},
		wholePaths: []string{"vm", "resourcePool", "config.changeVersion"},
		contents:   contentsAt("vm", "resourcePool"),
		create: func(ctx context.Context, op *operation) (string, error) {
			created, err := send(ctx, op, methods.CreateResourcePool, &types.CreateResourcePool{This: op.parentPool(), Name: op.name(), Spec: op.poolSpec()})
			return op.createdID(orZero(created).Returnval, err)
		},
		update: updatePool,
		rename: func(ctx context.Context, op *operation, name string) error {
			_, err := send(ctx, op, methods.UpdateConfig, &types.UpdateConfig{This: op.self, Name: name})
			return err
		},
		move: func(ctx context.Context, op *operation) error {
			_, err := send(ctx, op, methods.MoveIntoResourcePool, &types.MoveIntoResourcePool{This: op.parentPool(), List: []moRef{op.self}})
			return err
		},
	}
}

func checkNewPool(want spec.Values) error {
	return cmp.Or(needsOneOf("a new pool needs a cluster, a host or a parent", "cluster", "host", "parent")(want), checkNotForAgents(want))
}

func checkPoolPlace(r *review) {
	own, parents := cmp.Or(r.Want.Ref("cluster"), r.Want.Ref("host")), r.computeOf(r.Want.Ref("parent"))
	switch {
	case r.sets("parent") && own != spec.Ref{} && parents != spec.Ref{} && own != parents:
		r.report("parent", "%s is in %s, and a pool cannot leave %s", r.named(r.Want.Ref("parent")), r.named(parents), r.named(own))
	case !r.isNew():
	case r.follow("host")["cluster"] != nil:
		r.report("host", "%s is in a cluster, and only a standalone host has pools: state its cluster instead", r.named(r.Want.Ref("host")))
	case r.Want["cluster"] != nil && r.lacksDRS(r.Want.Ref("cluster")):
		r.report("cluster", "%s has pools only with DRS: give it drs: {enabled: true}", r.named(r.Want.Ref("cluster")))
	}
}

func (r *review) lacksDRS(ref spec.Ref) bool {
	cluster := r.Read(ref)
	if enabled, stated := cluster.Record("drs")["enabled"].(bool); stated {
		return !enabled
	}
	return ref.ID == "" || cluster["hasDRS"] == false
}

func checkAllocations(r *review) {
	for _, name := range []string{"cpu", "memory", "cpuAllocation", "memoryAllocation"} {
		share := r.Want.Record(name)
		if r.sets(name) && share["limit"] != nil && (share.Int("limit") < share.Int("reservation") || share.Size("limit") < share.Size("reservation")) {
			r.report(name, "its limit, %v, is below its reservation, %v: raise the one or lower the other", share["limit"], share["reservation"])
		}
	}
}

func readPoolHost(r *record) any {
	owner := r.tree.compute(r.container())
	if owner.ref.Type != moCompute {
		return nil
	}
	if hosts := r.tree.children(owner.ref.Value, moHost); len(hosts) == 1 {
		return r.tree.value(hosts[0].ref)
	}
	return r.unseen()
}

// allocationField describes a pool's or a VM's share of one resource. amount is the type of a quantity of it.
func allocationField(name, resource, doc string, amount spec.Field, further ...field) field {
	reservation, limit := amount, amount
	reservation.Name, reservation.Doc = "reservation", "What it is guaranteed. At first it has none."
	limit.Name, limit.Flags, limit.Doc = "limit", spec.Nullable, "The most it may use; null is unlimited."
	shares := spec.Field{Name: "shares", Normalize: kit.Typed(normalizeShares), Doc: "Its weight among its siblings: low, normal, high or a number."}
	members := append([]field{allocation(resource, "reservation", reservation), allocation(resource, "limit", limit, nullIs(unlimited))}, further...)
	return bindRecord(spec.Field{Name: name, Doc: doc}, append(members, allocation(resource, "shares", shares, converted(sharesText, sharesInfo)))...)
}

func allocation(resource, member string, f spec.Field, options ...option) field {
	return bind("config."+resource+"Allocation/"+member, resource+"Allocation."+member, f, options...)
}

func expandable(resource string) field {
	return allocation(resource, "expandableReservation", spec.Field{Name: "expandable", Type: spec.Bool, Doc: "Whether it may borrow reservation from its parent, as a new pool may."})
}

func sharesText(shares types.SharesInfo) string {
	if shares.Level == types.SharesLevelCustom {
		return formatID(shares.Shares)
	}
	return string(shares.Level)
}

func sharesInfo(text string) types.SharesInfo {
	if number, err := parseID(text); err == nil {
		return types.SharesInfo{Level: types.SharesLevelCustom, Shares: number}
	}
	return types.SharesInfo{Level: cmp.Or(types.SharesLevel(text), types.SharesLevelNormal)}
}

func normalizeShares(shares string) (string, error) {
	switch level := strings.ToLower(shares); level {
	case "", "low", "normal", "high":
		return level, nil
	}
	number, err := strconv.ParseUint(shares, 10, 31)
	if err != nil {
		return "", fmt.Errorf("%q is not low, normal, high or a number", shares)
	}
	return strconv.FormatUint(number, 10), nil
}

// poolSpec has every setting, as a create requires.
func (op *operation) poolSpec() types.ResourceConfigSpec {
	config := types.DefaultResourceConfigSpec()
	fill(&config, op.kind.fields, op.after())
	return config
}

func updatePool(ctx context.Context, op *operation) error {
	if !op.fill(&types.ResourceConfigSpec{}) {
		return nil
	}
	config := op.poolSpec()
	config.ChangeVersion = api.Prop[string](op.native(), "config.changeVersion")
	_, err := send(ctx, op, methods.UpdateConfig, &types.UpdateConfig{This: op.self, Config: &config})
	return err
}

func (op *operation) parentPool() moRef {
	pool := op.after()
	if pool["parent"] != nil {
		return op.moRef(pool.Ref("parent"))
	}
	if pool["cluster"] != nil {
		return op.tree.rootPool(pool.Ref("cluster").ID)
	}
	return op.tree.rootPool(pool.Ref("host").ID)
}

// rootPool is that of the cluster or standalone host that a node is, or is in.
func (t *tree) rootPool(id string) moRef { return moRef{Type: moPool, Value: t.compute(id).rootPool} }
