package opennebula

import (
	"context"
	"slices"

	"github.com/invctl/invctl/spec"
)

// allResources stands, in a VDC, for every resource of one kind in a zone.
const allResources = "-10"

type vdcResource struct {
	field, allField string
	kind            string
	element         string // as in CLUSTERS/CLUSTER/CLUSTER_ID
	noun            string // as in one.vdc.addcluster
}

var vdcResources = []vdcResource{
	{"clusters", "allClusters", "Cluster", "CLUSTER", "cluster"},
	{"hosts", "allHosts", "Host", "HOST", "host"},
	{"datastores", "allDatastores", "Datastore", "DATASTORE", "datastore"},
	{"networks", "allNetworks", "VirtualNetwork", "VNET", "vnet"},
}

func vdc() *kind {
	k := &kind{
		Kind: spec.Kind{
			Name: "VDC", Doc: "A virtual data centre: it lets groups use resources. Those of other zones are left alone.",
			Unique: true, Terraform: terraform("virtual_data_center"), Expand: checkVDC,
			Fields: []spec.Field{members("groups", "Group", "The groups that can use its resources.")},
		},
		pool: vdcPool, federated: true, builtin: []string{defaultID}, privileged: true,
		links:    map[string]link{"groups": listedLink("GROUPS/ID", "group")},
		allocate: allocateFromDocument,
	}
	for _, r := range vdcResources {
		k.Fields = append(k.Fields, members(r.field, r.kind, "The "+r.field+" that its groups can use."))
		k.links[r.field] = link{read: r.listed, write: r.write}
		k.properties = append(k.properties, property{
			Field: spec.Field{Name: r.allField, Type: spec.Bool, Doc: "Give its groups all the zone's " + r.field + ", in place of a list."},
			read:  func(c *conn, element *node) any { return slices.Contains(r.ids(c, element), allResources) },
			set: func(ctx context.Context, h handle, all any) error {
				return r.write(ctx, h, nil, allResources, all == true)
			},
		})
	}
	for i := range k.Fields {
		if k.Fields[i].IsLink() {
			k.Fields[i].Flags |= spec.Dissolves
		}
	}
	return k
}

func checkVDC(declared spec.Values) (spec.Values, error) {
	for _, r := range vdcResources {
		if declared.Bool(r.allField) && len(declared.List(r.field)) > 0 {
			return nil, &spec.FieldError{Field: r.field, Message: "it cannot be listed together with " + r.allField}
		}
	}
	return declared, nil
}

func (r vdcResource) ids(c *conn, vdc *node) []string {
	var ids []string
	for _, entry := range vdc.all(r.element + "S/" + r.element) {
		if entry.get("ZONE_ID") == c.zone.id {
			ids = append(ids, entry.get(r.element+"_ID"))
		}
	}
	return ids
}

func (r vdcResource) listed(c *conn, vdc *node) []string {
	return slices.DeleteFunc(r.ids(c, vdc), func(id string) bool { return id == allResources })
}

func (r vdcResource) write(ctx context.Context, h handle, _ *node, resource objectID, add bool) error {
	return h.do(ctx, linkVerb(add, r.noun), objectID(h.zone.id), resource)
}
