package vsphere

import (
	"context"
	"errors"
	"fmt"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const clusterConfigPath = "configurationEx"

var (
	automations = vocabulary[types.DrsBehavior]{
		{"manual", types.DrsBehaviorManual}, {"partial", types.DrsBehaviorPartiallyAutomated}, {"full", types.DrsBehaviorFullyAutomated},
	}
	vmMonitoring = vocabulary[string]{{"disabled", "vmMonitoringDisabled"}, {"vm", "vmMonitoringOnly"}, {"application", "vmAndAppMonitoring"}}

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
			from(spec.Field{Name: "drs", Type: spec.Record, Effect: drsEffect, Doc: "The Distributed Resource Scheduler.", Fields: []spec.Field{
				{Name: "enabled", Type: spec.Bool, Doc: "Resource pools need it, so it cannot be turned off while there are any."},
				{Name: "automation", Enum: automations.words(), Doc: "Whether DRS only recommends, places VMs as they start, or also migrates them."},
				{Name: "vmotionRate", Type: spec.Int, Normalize: between(1, 5), Doc: "The migration threshold, from 1 to 5, as the API counts it."},
			}}, readDRS, clusterConfigPath).needing("resourcePools"),
			from(spec.Field{Name: "ha", Type: spec.Record, Doc: "High availability.", Fields: []spec.Field{
				{Name: "enabled", Type: spec.Bool, Doc: "Whether VMs are restarted when their host fails."},
				{Name: "admissionControl", Type: spec.Bool, Doc: "Whether capacity is held back for that."},
				{Name: "hostMonitoring", Type: spec.Bool, Doc: "Whether hosts are watched for failure."},
				{Name: "vmMonitoring", Enum: vmMonitoring.words(), Doc: "Which missing heartbeats reset a VM."},
			}}, readHA, clusterConfigPath),
			mirror(links("hosts", kindHost, spec.Members, "Its hosts. One that leaves becomes standalone."), "cluster"),
			from(spec.Field{Name: "resourcePools", Type: spec.Int, Flags: spec.ReadOnly, Doc: "How many resource pools are directly in it."},
				func(r *record) any { return int64(len(r.tree.children(r.tree.nodes[r.ref.Value].rootPool, moPool))) }),
		),
		wholePaths: []string{"host"},
		contents:   clusterContents,
		create: func(ctx context.Context, op *operation) (string, error) {
			created, err := send(ctx, op, methods.CreateClusterEx, &types.CreateClusterEx{
				This: op.folder("folder", folderOfHosts), Name: op.name(), Spec: *clusterSpec(op.Values),
			})
			return op.createdID(orZero(created).Returnval, err)
		},
		update: updateCluster,
		remove: func(ctx context.Context, op *operation) error {
			if hosts := op.native().refs("host"); len(hosts) > 0 {
				return fmt.Errorf("it still has the host %s, which would leave the inventory with it", hosts[0].Value)
			}
			return op.destroy(ctx, op.self)
		},
	}
}

func clusterConfig(e entity) *types.ClusterConfigInfoEx {
	return new(prop[types.ClusterConfigInfoEx](e, clusterConfigPath))
}

func readDRS(r *record) any {
	drs := clusterConfig(r.entity).DrsConfig
	values := spec.Values{"enabled": orZero(drs.Enabled)}
	if drs.DefaultVmBehavior != "" {
		values["automation"] = automations.word(drs.DefaultVmBehavior)
	}
	if drs.VmotionRate != 0 {
		values["vmotionRate"] = int64(drs.VmotionRate)
	}
	return values
}

func readHA(r *record) any {
	ha := clusterConfig(r.entity).DasConfig
	values := spec.Values{
		"enabled": orZero(ha.Enabled), "admissionControl": orZero(ha.AdmissionControlEnabled),
		"hostMonitoring": ha.HostMonitoring != string(types.ClusterDasConfigInfoServiceStateDisabled),
	}
	if ha.VmMonitoring != "" {
		values["vmMonitoring"] = vmMonitoring.word(ha.VmMonitoring)
	}
	return values
}

func drsEffect(edit spec.Edit) (spec.Effect, error) {
	if edit.Live.Record("drs").Bool("enabled") && !edit.Want.Record("drs").Bool("enabled") && edit.Live.Int("resourcePools") > 0 {
		return "", errDRSHoldsPools
	}
	return spec.Live, nil
}

// clusterSpec holds only the settings that are given: with modify set, the others stay.
func clusterSpec(values spec.Values) *types.ClusterConfigSpecEx {
	config := &types.ClusterConfigSpecEx{}
	if drs := values.Record("drs"); drs != nil {
		config.DrsConfig = &types.ClusterDrsConfigInfo{
			Enabled: optional[bool](drs, "enabled"), DefaultVmBehavior: automations.value(drs.Text("automation")), VmotionRate: int32(drs.Int("vmotionRate")),
		}
	}
	if ha := values.Record("ha"); ha != nil {
		config.DasConfig = &types.ClusterDasConfigInfo{
			Enabled: optional[bool](ha, "enabled"), AdmissionControlEnabled: optional[bool](ha, "admissionControl"),
			VmMonitoring: vmMonitoring.value(ha.Text("vmMonitoring")),
		}
		switch ha["hostMonitoring"] {
		case true:
			config.DasConfig.HostMonitoring = string(types.ClusterDasConfigInfoServiceStateEnabled)
		case false:
			config.DasConfig.HostMonitoring = string(types.ClusterDasConfigInfoServiceStateDisabled)
		}
	}
	return config
}

func updateCluster(ctx context.Context, op *operation) error {
	if !op.changes("drs", "ha") {
		return nil
	}
	if op.Values.Record("drs")["enabled"] == false {
		root, err := op.fetchOne(ctx, prop[moRef](op.native(), "resourcePool"), "resourcePool")
		if err != nil {
			return err
		}
		if len(root.refs("resourcePool")) > 0 {
			return errDRSHoldsPools
		}
	}
	return op.reconfigureCluster(ctx, op.self, clusterSpec(op.Values))
}

func (op *operation) reconfigureCluster(ctx context.Context, cluster moRef, change *types.ClusterConfigSpecEx) error {
	return run(ctx, op, methods.ReconfigureComputeResource_Task, &types.ReconfigureComputeResource_Task{This: cluster, Spec: change, Modify: true})
}

func clusterContents(ctx context.Context, c *reading, r *record, object *backends.Object) error {
	config := clusterConfig(r.entity)
	for _, part := range append(groupsOf(object.ID, config), rulesOf(object.ID, config)...) {
		object.Contents = append(object.Contents, refTo(part))
	}
	return rootPoolContents(ctx, c, r, prop[moRef](r.entity, "resourcePool"), object, "vm", "resourcePool")
}

// rootPoolContents adds what properties of a root pool list.
func rootPoolContents(ctx context.Context, c *reading, r *record, pool moRef, object *backends.Object, paths ...string) error {
	root, err := c.fetchOne(ctx, pool, paths...)
	for _, path := range paths {
		object.Contents = append(object.Contents, r.contents(root.refs(path))...)
	}
	return err
}

func refTo(object backends.Object) spec.Ref {
	return spec.Ref{Kind: object.Kind, ID: object.ID, Name: object.Values.Text(spec.NameField)}
}
