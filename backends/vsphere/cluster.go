package vsphere

import (
	"context"
	"errors"
	"fmt"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	clusterConfigPath = "configurationEx"
	hasDRSPath        = "configuration.drsConfig.enabled"
)

var (
	automations = vocabulary[types.DrsBehavior]{
		{"manual", types.DrsBehaviorManual}, {"partial", types.DrsBehaviorPartiallyAutomated}, {"full", types.DrsBehaviorFullyAutomated},
	}
	vmMonitoring  = vocabulary[string]{{"disabled", "vmMonitoringDisabled"}, {"vm", "vmMonitoringOnly"}, {"application", "vmAndAppMonitoring"}}
	serviceStates = vocabulary[string]{{true, "enabled"}, {false, "disabled"}}

	errDRSHoldsPools = errors.New("turning DRS off would remove the cluster's resource pools: delete them first")
)

func clusterKind() *kind {
	return &kind{
		Kind: spec.Kind{
			Name: kindCluster, Doc: "Hosts that share their resources. When it is deleted, its hosts first become standalone.",
			Scope: []string{"datacenter", "folder"}, Parent: "folder", Unique: true, MarkerLimit: markerLimit,
			CheckCreate: needsOneOf("a new cluster needs a datacenter or a folder", "datacenter", "folder"),
			Terraform:   map[string]string{"vsphere_compute_cluster": "id"},
		},
		moType: moCluster, folderType: folderOfHosts,
		privileges: []string{setsMarker, "Host.Inventory."},
		fields: entityFields(nameField("The cluster's name."),
			datacenterField(), folderField(folderOfHosts),
			drsField(), haField(),
			fact("hostIDs", spec.List, "The IDs of the hosts that it has now.", func(r *record) any { return idsOf(r.Refs("host")) }, "host"),
			// Every plan reads this of every cluster, and configurationEx is served only whole.
			fact("hasDRS", spec.Bool, "Whether DRS is on now.", func(r *record) any { return api.Prop[any](r.entity, hasDRSPath) }, hasDRSPath),
			mirror(links("hosts", kindHost, spec.Members, "Its hosts. One that leaves becomes standalone."), "cluster"),
			from(spec.Field{Name: "resourcePools", Type: spec.Int, Flags: spec.ReadOnly, Doc: "How many resource pools are directly in it."},
				func(r *record) any { return int64(len(r.tree.children(r.tree.nodes[r.Ref.Value].rootPool, moPool))) }),
		),
		contents: clusterContents,
		create: func(ctx context.Context, op *operation) (string, error) {
			request := &types.CreateClusterEx{This: op.folder("folder", folderOfHosts), Name: op.name()}
			op.fill(&request.Spec)
			created, err := send(ctx, op, methods.CreateClusterEx, request)
			return op.createdID(orZero(created).Returnval, err)
		},
		update: updateCluster,
		remove: func(ctx context.Context, op *operation) error {
			if hosts := op.native().Refs("host"); len(hosts) > 0 {
				return fmt.Errorf("it still has the host %s, which would leave the inventory with it", hosts[0].Value)
			}
			return op.destroy(ctx, op.self)
		},
	}
}

func clusterConfig(e entity) *types.ClusterConfigInfoEx {
	return new(api.Prop[types.ClusterConfigInfoEx](e, clusterConfigPath))
}

// drsField and haField are written to a ClusterConfigSpecEx. What that leaves out stays as it is.
func drsField() field {
	return bindRecord(spec.Field{Name: "drs", Effect: drsEffect, Doc: "The Distributed Resource Scheduler."},
		bind("configurationEx/drsConfig.enabled", "drsConfig.enabled",
			spec.Field{Name: "enabled", Type: spec.Bool, Doc: "Resource pools need it, so it cannot be turned off while there are any."}),
		bind("configurationEx/drsConfig.defaultVmBehavior", "drsConfig.defaultVmBehavior",
			spec.Field{Name: "automation", Doc: "Whether DRS only recommends, places VMs as they start, or also migrates them."}, spelt(automations)),
		bind("configurationEx/drsConfig.vmotionRate", "drsConfig.vmotionRate",
			spec.Field{Name: "vmotionRate", Type: spec.Int, Normalize: kit.Between(1, 5), Doc: "The migration threshold, from 1 to 5, as the API counts it."}, unsetIs(nil)),
	).needing("resourcePools")
}

func haField() field {
	return bindRecord(spec.Field{Name: "ha", Doc: "High availability."},
		bind("configurationEx/dasConfig.enabled", "dasConfig.enabled",
			spec.Field{Name: "enabled", Type: spec.Bool, Doc: "Whether VMs are restarted when their host fails."}),
		bind("configurationEx/dasConfig.admissionControlEnabled", "dasConfig.admissionControlEnabled",
			spec.Field{Name: "admissionControl", Type: spec.Bool, Doc: "Whether capacity is held back for that."}),
		bind("configurationEx/dasConfig.hostMonitoring", "dasConfig.hostMonitoring",
			spec.Field{Name: "hostMonitoring", Type: spec.Bool, Doc: "Whether hosts are watched for failure."}, spelt(serviceStates), unsetIs(true)),
		bind("configurationEx/dasConfig.vmMonitoring", "dasConfig.vmMonitoring",
			spec.Field{Name: "vmMonitoring", Doc: "Which missing heartbeats reset a VM."}, spelt(vmMonitoring)),
	)
}

func drsEffect(edit spec.Edit) (spec.Effect, error) {
	if edit.Live.Record("drs").Bool("enabled") && !edit.Want.Record("drs").Bool("enabled") && edit.Live.Int("resourcePools") > 0 {
		return "", errDRSHoldsPools
	}
	return spec.Live, nil
}

func updateCluster(ctx context.Context, op *operation) error {
	change := &types.ClusterConfigSpecEx{}
	if !op.fill(change) {
		return nil
	}
	if op.Values.Record("drs")["enabled"] == false {
		root, err := op.FetchOne(ctx, api.Prop[moRef](op.native(), "resourcePool"), "resourcePool")
		if err != nil {
			return err
		}
		if len(root.Refs("resourcePool")) > 0 {
			return errDRSHoldsPools
		}
	}
	return op.reconfigureCluster(ctx, op.self, change)
}

func (op *operation) reconfigureCluster(ctx context.Context, cluster moRef, change *types.ClusterConfigSpecEx) error {
	return run(ctx, op, methods.ReconfigureComputeResource_Task, &types.ReconfigureComputeResource_Task{This: cluster, Spec: change, Modify: true})
}

func clusterContents(ctx context.Context, c *reading, r *record, object *backends.Object) error {
	config := clusterConfig(r.entity)
	for _, part := range append(groupsOf(object.ID, config), rulesOf(object.ID, config)...) {
		object.Contents = append(object.Contents, refTo(part))
	}
	return rootPoolContents(ctx, c, r, api.Prop[moRef](r.entity, "resourcePool"), object, "vm", "resourcePool")
}

// rootPoolContents adds what properties of a root pool list.
func rootPoolContents(ctx context.Context, c *reading, r *record, pool moRef, object *backends.Object, paths ...string) error {
	root, err := c.FetchOne(ctx, pool, paths...)
	for _, path := range paths {
		object.Contents = append(object.Contents, r.contents(root.Refs(path))...)
	}
	return err
}

func refTo(object backends.Object) spec.Ref {
	return spec.Ref{Kind: object.Kind, ID: object.ID, Name: object.Values.Text(spec.NameField)}
}
