package opennebula

import (
	"cmp"
	"context"

	"github.com/invctl/invctl/spec"
)

func cluster() *kind {
	networks := members("networks", "VirtualNetwork", "The networks that its hosts can use.")
	networks.Facts = []string{"lock"}
	return &kind{
		Kind: spec.Kind{
			Name: "Cluster", Doc: "Hosts that share datastores and networks.", Unique: true, Terraform: terraform("cluster"), Check: checkCluster,
			Fields: []spec.Field{
				members("hosts", "Host", "Its hosts. One that leaves returns to cluster 0."),
				members("datastores", "Datastore", "The datastores that its hosts can use."),
				networks,
			},
		},
		pool: clusterPool, builtin: []string{defaultID}, bare: true, privileged: true,
		bound: reservations("each host"),
		links: map[string]link{
			"hosts":      listedLink("HOSTS/ID", "host"),
			"datastores": listedLink("DATASTORES/ID", "datastore"),
			"networks":   listedLink("VNETS/ID", "vnet"),
		},
		allocate: allocateByName,
	}
}

// checkCluster counts a lock of any level, since it takes an administrator to move a network.
func checkCluster(p spec.Proposal) []spec.FieldError {
	var f findings
	for _, network := range changedLinks(p, "networks") {
		if p.Read(network).Text("lock") != "" {
			f.add("networks", "the network %s is locked: unlock it in OpenNebula first", p.Read(network).Text(spec.NameField))
		}
	}
	return f
}

func allocateByName(ctx context.Context, h handle, values spec.Values, _ *patch) (string, error) {
	return h.allocate(ctx, values.Text(spec.NameField))
}

func members(name, kind, doc string) spec.Field {
	return spec.Field{Name: name, Type: spec.Links, Flags: spec.Members | spec.InBulk, To: []string{kind}, Doc: doc}
}

func reservations(where string) bindings {
	return bindings{
		bind("RESERVED_CPU", spec.Field{
			Name: "reservedCpu",
			Doc:  "CPU held back on " + where + ": a share such as 10%, or hundredths of a core. A negative value overcommits.",
		}),
		bind("RESERVED_MEM", spec.Field{
			Name: "reservedMemory",
			Doc:  "Memory held back on " + where + ": a share such as 10%, or KiB. A negative value overcommits.",
		}),
	}
}

// clustersField is the member's end of one of a cluster's lists.
func clustersField(mirror string) spec.Field {
	return spec.Field{
		Name: "clusters", Type: spec.Links, Flags: spec.AtCreate, To: []string{"Cluster"}, Mirror: mirror,
		Default: spec.Ref{Kind: "Cluster", ID: defaultID},
		Doc:     "The clusters that can use it. A new one that is given none joins cluster 0.",
	}
}

// allocateInCluster starts a datastore or network in the first of its clusters, so that it is never in cluster 0 unasked.
func allocateInCluster(ctx context.Context, h handle, values spec.Values, document *patch) (string, error) {
	return h.allocate(ctx, document.whole(), clusterOrDefault(cmp.Or(values.Refs("clusters")...)))
}

func clusterOrDefault(cluster spec.Ref) objectID { return objectID(cmp.Or(cluster.ID, "-1")) }
