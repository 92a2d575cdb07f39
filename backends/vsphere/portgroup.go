package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	maxVLAN      = 4094
	initialPorts = 8
)

var portBindings = vocabulary[string]{{"static", "earlyBinding"}, {"ephemeral", "ephemeral"}}

func portGroupKind() *kind {
	return &kind{
		Kind: spec.Kind{
			Name: kindPortGroup, ShortNames: []string{"pg"}, Doc: "A network on a distributed switch. Uplink and NSX port groups can only be referred to.",
			Scope: []string{"datacenter", "switch"}, Parent: "switch", Unique: true, MarkerLimit: markerLimit, Lock: []string{"switch"},
			Expand: expandPortGroup, Unexported: unexportedPolicies,
			Needs:     []spec.Need{{Via: "datacenter", Kind: kindSwitch, Field: "datacenter"}}, // its teaming may name an uplink that the switch gets
			Terraform: map[string]string{"vsphere_distributed_port_group": "id"},
		},
		moType:     moPortGroup,
		privileges: []string{setsMarker, "DVPortgroup."},
		paths:      []string{"config.backingType"},
		fields: entityFields(nameField("The port group's name."), datacenterField(),
			from(withFacts(reference("switch", kindSwitch, spec.Immutable|spec.NeededToCreate, "The switch it is on."), "folder", "uplinkNames", "aggregations", "defaultTeaming"),
				func(r *record) any { return r.tree.value(api.Prop[moRef](r.entity, "config.distributedVirtualSwitch")) }),
			bind("config.description", "description", spec.Field{Name: "description", Doc: "Free text."}),
			from(spec.Field{Name: "vlan", Type: spec.Int, Normalize: kit.Between(0, maxVLAN), Doc: "The VLAN's ID; 0 is none."}, readVLAN, portSettingPath),
			from(spec.Field{Name: "vlanTrunk", Normalize: kit.Typed(normalizeTrunk), Doc: "In place of vlan, the VLANs passed to guests, as in 10,100-199."}, readTrunk, portSettingPath),
			bind("config.type", "type",
				spec.Field{Name: "binding", Flags: spec.Immutable, Default: "static", Doc: "When a NIC gets its port. Static groups grow as needed."},
				spelt(portBindings), unsetIs(spec.Unknown{})),
			from(securityField(0, "What guests may do. A new port group starts with its switch's."), readPortSecurity, portSettingPath),
			from(teamingField(spec.Nullable, distributedBalancing, "uplinks", "How it uses the switch's uplinks. A field that is null follows the switch."),
				func(r *record) any { return ownTeaming(portSetting(r.entity)) }, portSettingPath),
		),
		inspect: func(r *record, object *backends.Object) {
			object.Builtin = api.Prop[bool](r.entity, "config.uplink")
			object.External = object.Builtin || api.Prop[string](r.entity, "config.backingType") == string(types.DistributedVirtualPortgroupBackingTypeNsx)
		},
		checks:     []check{checkPortGroupTeaming, checkPortGroupAdapters},
		wholePaths: []string{"vm", "host", "config.configVersion"},
		contents:   portGroupContents,
		create:     createPortGroup,
		update:     updatePortGroup,
	}
}

func expandPortGroup(declared spec.Values) (spec.Values, error) {
	if declared["vlan"] != nil && declared.Text("vlanTrunk") != "" {
		return nil, &spec.FieldError{Field: "vlanTrunk", Message: "a port group has either a vlan or a vlanTrunk"}
	}
	return expandTeaming(declared)
}

// portGroupContents asks the hosts about their adapters only if a delete may follow.
func portGroupContents(ctx context.Context, c *reading, r *record, object *backends.Object) error {
	object.Contents = r.contents(r.Refs("vm"))
	if object.ContentsLeftOut = !r.forDelete; !r.forDelete {
		return nil
	}
	hosts, err := c.Fetch(ctx, r.Refs("host"), moHost, adaptersPath)
	for _, host := range hosts {
		object.Undeletable = cmp.Or(object.Undeletable, r.tree.whyAdaptersStay(host, "portGroup", r.tree.value(r.Ref)))
	}
	return err
}

func vlanOf(e entity) types.BaseVmwareDistributedVirtualSwitchVlanSpec {
	return portSetting(e).Vlan
}

func readVLAN(r *record) any {
	if vlan, ok := vlanOf(r.entity).(*types.VmwareDistributedVirtualSwitchVlanIdSpec); ok {
		return int64(vlan.VlanId)
	}
	return nil
}

func readTrunk(r *record) any {
	if trunk, ok := vlanOf(r.entity).(*types.VmwareDistributedVirtualSwitchTrunkVlanSpec); ok {
		return formatTrunk(trunk.VlanId)
	}
	return nil
}

func normalizeTrunk(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	ranges, err := parseTrunk(text)
	return formatTrunk(ranges), err
}

func parseTrunk(text string) ([]types.NumericRange, error) {
	var ranges []types.NumericRange
	for item := range strings.SplitSeq(strings.ReplaceAll(text, " ", ""), ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		start, startErr := strconv.ParseUint(first, 10, 16)
		end, endErr := strconv.ParseUint(last, 10, 16)
		if startErr != nil || endErr != nil || start > end || end > maxVLAN {
			return nil, fmt.Errorf("%q is not a VLAN or a range of them, between 0 and %d", item, maxVLAN)
		}
		ranges = append(ranges, types.NumericRange{Start: int32(start), End: int32(end)})
	}
	return ranges, nil
}

// formatTrunk writes ranges in order, with those that touch joined.
func formatTrunk(ranges []types.NumericRange) string {
	ranges = slices.SortedFunc(slices.Values(ranges), func(a, b types.NumericRange) int { return cmp.Compare(a.Start, b.Start) })
	var items []string
	for i := 0; i < len(ranges); {
		start, end := ranges[i].Start, ranges[i].End
		for i++; i < len(ranges) && ranges[i].Start <= end+1; i++ {
			end = max(end, ranges[i].End)
		}
		if start == end {
			items = append(items, formatID(start))
		} else {
			items = append(items, formatID(start)+"-"+formatID(end))
		}
	}
	return strings.Join(items, ",")
}

func vlanSetting(values spec.Values) (types.BaseVmwareDistributedVirtualSwitchVlanSpec, error) {
	if trunk := values.Text("vlanTrunk"); trunk != "" {
		ranges, err := parseTrunk(trunk)
		return &types.VmwareDistributedVirtualSwitchTrunkVlanSpec{VlanId: ranges}, err
	}
	return &types.VmwareDistributedVirtualSwitchVlanIdSpec{VlanId: int32(values.Int("vlan"))}, nil
}

func createPortGroup(ctx context.Context, op *operation) (string, error) {
	setting, err := op.portSettingChange(ctx)
	if err != nil {
		return "", err
	}
	config := types.DVPortgroupConfigSpec{Name: op.name(), DefaultPortConfig: setting}
	op.fill(&config)
	if config.Type == string(types.DistributedVirtualPortgroupPortgroupTypeEarlyBinding) {
		config.NumPorts, config.AutoExpand = initialPorts, new(true)
	}
	dvs := op.moRef(op.Values.Ref("switch"))
	if err := run(ctx, op, methods.AddDVPortgroup_Task, &types.AddDVPortgroup_Task{This: dvs, Spec: []types.DVPortgroupConfigSpec{config}}); err != nil {
		return "", err
	}
	// The task has no result.
	groups, err := op.RetrieveAll(ctx, api.FilterVia(dvs, "portgroup", types.PropertySpec{Type: moPortGroup, PathSet: []string{"name"}}))
	if err != nil {
		return "", err
	}
	for _, group := range groups {
		if unescapeName(api.Prop[string](group, "name")) == op.Values.Text(spec.NameField) {
			return op.createdID(group.Ref, nil)
		}
	}
	return "", errUnlisted
}

func updatePortGroup(ctx context.Context, op *operation) error {
	change := types.DVPortgroupConfigSpec{ConfigVersion: api.Prop[string](op.native(), "config.configVersion")}
	if op.changes("vlan", "vlanTrunk", "security", "teaming") {
		setting, err := op.portSettingChange(ctx)
		if err != nil {
			return err
		}
		change.DefaultPortConfig = setting
	}
	if !op.fill(&change) && change.DefaultPortConfig == nil {
		return nil
	}
	return run(ctx, op, methods.ReconfigureDVPortgroup_Task, &types.ReconfigureDVPortgroup_Task{This: op.self, Spec: change})
}
