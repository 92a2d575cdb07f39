package vsphere

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// The types of rules.
const (
	ruleAffinity         = "affinity"
	ruleAntiAffinity     = "antiAffinity"
	ruleHostAffinity     = "hostAffinity"
	ruleHostAntiAffinity = "hostAntiAffinity"
)

// fewestInRule is how many VMs vCenter wants in each write of an affinity rule. It lets a rule lose more when VMs are deleted.
const fewestInRule = 2

var errRuleHasGroup = errors.New("this rule takes its VMs from its vmGroup")

func ruleKind() *kind {
	schema := clusterPart(kindRule, "An affinity rule of a cluster. It has no room for a marker.",
		"vsphere_compute_cluster_vm_affinity_rule", "vsphere_compute_cluster_vm_anti_affinity_rule", "vsphere_compute_cluster_vm_host_rule")
	schema.Expand, schema.CheckCreate = expandRule, checkNewRule
	vms := clusterMembers("vms", kindVM, "The VMs of an affinity or antiAffinity rule: at least two.")
	vms.Flags |= spec.Together
	group := func(name, to, doc string) spec.Field {
		f := reference(name, to, 0, doc)
		f.Within = []string{"datacenter", "cluster"}
		return f
	}
	return &kind{
		Kind: schema,
		fields: slices.Concat(clusterPartFields(nameField("The rule's name."),
			spec.Field{Name: "type", Flags: spec.Required | spec.Immutable, Enum: []string{ruleAffinity, ruleAntiAffinity, ruleHostAffinity, ruleHostAntiAffinity},
				Doc: "Keep vms together or apart, or keep vmGroup on or off hostGroup."},
		), ruleSettings, unread(
			vms,
			group("vmGroup", kindVMGroup, "The VMs of a hostAffinity or hostAntiAffinity rule."),
			group("hostGroup", kindHostGroup, "The hosts of such a rule."),
		)),
		privileges: []string{editsCluster},
		checks:     []check{checkRuleMembers, checkMembersInCluster("vms")},
		list:       listClusterParts(rulesOf),
		create:     createRule,
		update: func(ctx context.Context, op *operation) error {
			return op.writeRule(ctx, types.ArrayUpdateOperationEdit, op.Live.Values.Refs("vms"))
		},
		link: func(ctx context.Context, op *operation, join bool) error {
			if placesOnHosts(op.Live.Values) {
				return errRuleHasGroup
			}
			return op.writeRule(ctx, types.ArrayUpdateOperationEdit, op.membersAfter(join))
		},
		remove: func(ctx context.Context, op *operation) error {
			removal := types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationRemove, RemoveKey: op.liveRule().Key}
			return op.writeClusterPart(ctx, &types.ClusterConfigSpecEx{RulesSpec: []types.ClusterRuleSpec{{ArrayUpdateSpec: removal}}})
		},
	}
}

// ruleSettings are read from a ClusterRuleInfo, as if it were the property rule, and written to one.
var ruleSettings = []field{
	bind("rule/enabled", "enabled", spec.Field{Name: "enabled", Type: spec.Bool, Default: true, Doc: "Whether it applies."}),
	bind("rule/mandatory", "mandatory", spec.Field{Name: "mandatory", Type: spec.Bool, Doc: "Whether it holds even against HA and maintenance: must, in place of should."}),
}

func placesOnHosts(rule spec.Values) bool {
	return rule.Text("type") == ruleHostAffinity || rule.Text("type") == ruleHostAntiAffinity
}

func expandRule(declared spec.Values) (spec.Values, error) {
	foreign := []string{"vmGroup", "hostGroup"}
	if placesOnHosts(declared) {
		foreign = nil
		if len(declared.List("vms")) > 0 {
			foreign = []string{"vms"}
		}
	}
	for _, name := range foreign {
		if declared[name] != nil {
			return nil, &spec.FieldError{Field: name, Message: "a rule of type " + declared.Text("type") + " does not have it"}
		}
	}
	return declared, nil
}

func checkNewRule(want spec.Values) error {
	if placesOnHosts(want) && (want["vmGroup"] == nil || want["hostGroup"] == nil) {
		return &spec.FieldError{Field: "type", Message: "a new rule of this type needs a vmGroup and a hostGroup"}
	}
	return nil
}

func checkRuleMembers(r *review) {
	count := len(r.Want.List("vms"))
	switch {
	case placesOnHosts(r.Want) && count > 0:
		r.report("vms", "%v: put them in that", errRuleHasGroup)
	case placesOnHosts(r.Want):
	case count < fewestInRule:
		r.report("vms", "vCenter takes such a rule only with at least two VMs, and it would have %d: give it more, or delete the rule", count)
	}
}

func rulesOf(cluster string, config *types.ClusterConfigInfoEx) []backends.Object {
	var rules []backends.Object
	group := func(kind, name string) spec.Ref { return spec.Ref{Kind: kind, ID: partID(cluster, name)} }
	for _, base := range config.Rule {
		info := base.GetClusterRuleInfo()
		rule := newClusterPart(kindRule, cluster, formatID(info.Key), info.Name)
		rule.Native, rule.ManagedBy = *info, clusterPartManager(info.UserCreated)
		values := rule.Values
		maps.Copy(values, readFields(ruleSettings, &record{entity: entity{Props: []types.DynamicProperty{{Name: "rule", Val: info}}}}))
		switch r := base.(type) {
		case *types.ClusterAffinityRuleSpec:
			values["type"], values["vms"] = ruleAffinity, memberValues(kindVM, r.Vm)
		case *types.ClusterAntiAffinityRuleSpec:
			values["type"], values["vms"] = ruleAntiAffinity, memberValues(kindVM, r.Vm)
		case *types.ClusterVmHostRuleInfo:
			values["type"], values["vmGroup"] = ruleHostAffinity, group(kindVMGroup, r.VmGroupName)
			values["hostGroup"] = group(kindHostGroup, cmp.Or(r.AffineHostGroupName, r.AntiAffineHostGroupName))
			if r.AffineHostGroupName == "" {
				values["type"] = ruleHostAntiAffinity
			}
		case *types.ClusterDependencyRuleInfo:
			rule.External, values["vmGroup"] = true, group(kindVMGroup, r.VmGroup)
		default:
			rule.External = true
		}
		rules = append(rules, rule)
	}
	return rules
}

// groupNames lists the groups that a rule rests on. No two groups of a cluster have one name.
func groupNames(rule types.BaseClusterRuleInfo) []string {
	switch r := rule.(type) {
	case *types.ClusterVmHostRuleInfo:
		return []string{r.VmGroupName, r.AffineHostGroupName, r.AntiAffineHostGroupName}
	case *types.ClusterDependencyRuleInfo:
		return []string{r.VmGroup, r.DependsOnVmGroup}
	}
	return nil
}

func (op *operation) liveRule() types.ClusterRuleInfo {
	info, _ := op.Live.Native.(types.ClusterRuleInfo)
	return info
}

// writeRule sends the whole rule, as the API has no other way to change one.
func (op *operation) writeRule(ctx context.Context, how types.ArrayUpdateOperation, vms []spec.Ref) error {
	rule, live := op.after(), op.liveRule()
	info := types.ClusterRuleInfo{Key: live.Key, RuleUuid: live.RuleUuid, UserCreated: new(true), Name: rule.Text(spec.NameField), Mandatory: new(false)}
	fill(&info, ruleSettings, rule)
	groupName := func(field string) string {
		_, name, _ := strings.Cut(rule.Ref(field).ID, ":")
		return name
	}
	change := types.ClusterRuleSpec{ArrayUpdateSpec: types.ArrayUpdateSpec{Operation: how}}
	switch rule.Text("type") {
	case ruleAffinity:
		change.Info = &types.ClusterAffinityRuleSpec{ClusterRuleInfo: info, Vm: op.moRefs(vms)}
	case ruleAntiAffinity:
		change.Info = &types.ClusterAntiAffinityRuleSpec{ClusterRuleInfo: info, Vm: op.moRefs(vms)}
	case ruleHostAffinity:
		change.Info = &types.ClusterVmHostRuleInfo{ClusterRuleInfo: info, VmGroupName: groupName("vmGroup"), AffineHostGroupName: groupName("hostGroup")}
	case ruleHostAntiAffinity:
		change.Info = &types.ClusterVmHostRuleInfo{ClusterRuleInfo: info, VmGroupName: groupName("vmGroup"), AntiAffineHostGroupName: groupName("hostGroup")}
	default:
		return errors.New("invctl cannot change a rule of this type")
	}
	return op.writeClusterPart(ctx, &types.ClusterConfigSpecEx{RulesSpec: []types.ClusterRuleSpec{change}})
}

func createRule(ctx context.Context, op *operation) (string, error) {
	if err := op.writeRule(ctx, types.ArrayUpdateOperationAdd, op.Values.Refs("vms")); err != nil {
		return "", err
	}
	// The task does not say which key the rule was given.
	cluster, err := op.FetchOne(ctx, op.moRef(op.Values.Ref("cluster")), clusterConfigPath)
	if err != nil {
		return "", err
	}
	for _, rule := range rulesOf(cluster.Ref.Value, clusterConfig(cluster)) {
		if rule.Values.Text(spec.NameField) == op.Values.Text(spec.NameField) {
			return rule.ID, nil
		}
	}
	return "", errUnlisted
}
