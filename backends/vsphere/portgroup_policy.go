package vsphere

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// portSettingPath has the VLAN, security and teaming of a port group, and the defaults of a switch.
const portSettingPath = "config.defaultPortConfig"

func portSetting(e entity) types.VMwareDVSPortSetting {
	return api.Prop[types.VMwareDVSPortSetting](e, portSettingPath)
}

// readPortSecurity gives what is in force, since vCenter inherits the three as one.
func readPortSecurity(r *record) any {
	setting := portSetting(r.entity)
	if policy := setting.MacManagementPolicy; policy != nil {
		return spec.Values{"promiscuous": orZero(policy.AllowPromiscuous), "macChanges": orZero(policy.MacChanges), "forgedTransmits": orZero(policy.ForgedTransmits)}
	}
	policy := orZero(setting.SecurityPolicy) // all that a switch older than 6.6 has
	value := func(flag *types.BoolPolicy) bool { return orZero(orZero(flag).Value) }
	return spec.Values{"promiscuous": value(policy.AllowPromiscuous), "macChanges": value(policy.MacChanges), "forgedTransmits": value(policy.ForgedTransmits)}
}

// ownTeaming leaves out what is inherited, which would change with the switch's uplinks.
func ownTeaming(setting types.VMwareDVSPortSetting) spec.Values {
	policy := orZero(setting.UplinkTeamingPolicy)
	if policy.Inherited {
		return spec.Values{}
	}
	own := func(flag *types.BoolPolicy) *bool {
		if orZero(flag).Inherited {
			return nil
		}
		return orZero(flag).Value
	}
	teaming := spec.Values{"failback": opposite(own(policy.RollingOrder)), "notifySwitches": own(policy.NotifySwitches)}
	if balancing := orZero(policy.Policy); !balancing.Inherited {
		teaming["loadBalancing"] = balancingOf(balancing.Value)
	}
	if order := orZero(policy.UplinkPortOrder); !order.Inherited {
		teaming["active"], teaming["standby"] = order.ActiveUplinkPort, order.StandbyUplinkPort
	}
	return policyRecord(teaming)
}

// portSettingChange has the call's VLAN, security and teaming.
func (op *operation) portSettingChange(ctx context.Context) (*types.VMwareDVSPortSetting, error) {
	change := &types.VMwareDVSPortSetting{}
	var err error
	if op.Action == backends.Create || op.changes("vlan", "vlanTrunk") {
		if change.Vlan, err = vlanSetting(op.Values); err != nil {
			return nil, err
		}
	}
	if op.changes("teaming") {
		change.UplinkTeamingPolicy = teamingChange(op.Values.Record("teaming"), op.after().Record("teaming"))
	}
	if op.changes("security") {
		current := op.native()
		if op.Action == backends.Create { // a new one starts from its switch's
			if current, err = op.FetchOne(ctx, op.moRef(op.Values.Ref("switch")), portSettingPath); err != nil {
				return nil, err
			}
		}
		changeSecurity(change, current, op.Values.Record("security"))
	}
	return change, nil
}

func changeSecurity(change *types.VMwareDVSPortSetting, current entity, changed spec.Values) {
	before, _ := readPortSecurity(&record{entity: current}).(spec.Values)
	value := func(name string) *bool {
		if changed.Has(name) {
			return new(changed.Bool(name))
		}
		return new(before.Bool(name))
	}
	if policy := portSetting(current).MacManagementPolicy; policy != nil {
		change.MacManagementPolicy = &types.DVSMacManagementPolicy{
			AllowPromiscuous: value("promiscuous"), MacChanges: value("macChanges"), ForgedTransmits: value("forgedTransmits"), MacLearningPolicy: policy.MacLearningPolicy,
		}
		return
	}
	change.SecurityPolicy = &types.DVSSecurityPolicy{
		AllowPromiscuous: boolPolicy(value("promiscuous")), MacChanges: boolPolicy(value("macChanges")), ForgedTransmits: boolPolicy(value("forgedTransmits")),
	}
}

func boolPolicy(value *bool) *types.BoolPolicy {
	return &types.BoolPolicy{InheritablePolicy: types.InheritablePolicy{Inherited: value == nil}, Value: value}
}

func teamingChange(changed, want spec.Values) *types.VmwareUplinkPortTeamingPolicy {
	policy := &types.VmwareUplinkPortTeamingPolicy{}
	if changed.Has("loadBalancing") {
		policy.Policy = &types.StringPolicy{Value: distributedBalancing.value(want["loadBalancing"])}
		policy.Policy.Inherited = policy.Policy.Value == ""
	}
	if changed.Has("active") || changed.Has("standby") {
		policy.UplinkPortOrder = &types.VMwareUplinkPortOrderPolicy{ActiveUplinkPort: want.Texts("active"), StandbyUplinkPort: want.Texts("standby")}
		policy.UplinkPortOrder.Inherited = len(orderOf(want)) == 0
	}
	if changed.Has("failback") {
		policy.RollingOrder = boolPolicy(opposite(optional[bool](want, "failback")))
	}
	if changed.Has("notifySwitches") {
		policy.NotifySwitches = boolPolicy(optional[bool](want, "notifySwitches"))
	}
	return policy
}

func checkPortGroupTeaming(r *review) {
	if dvs := r.follow("switch"); r.sets("teaming") {
		r.checkOrder("uplink", slices.Concat(uplinksOf(dvs), dvs.Texts("aggregations")))
	}
}

// checkPortGroupAdapters keeps the hosts that have a VMkernel adapter on the port group within reach.
func checkPortGroupAdapters(r *review) {
	if r.isNew() || !r.sets("vlan", "vlanTrunk", "teaming") {
		return
	}
	ref, hosts := r.Want.Ref("switch"), r.Referrers(kindHost, "adapters.portGroup", r.Self)
	dvs := r.Read(ref)
	inherited := dvs.Record("defaultTeaming")
	for _, host := range sortedRefs(hosts) {
		a := r.adapters(host, "portGroup", r.Self)[0]
		before := partsWith(hosts[host].Records("uplinks"), "switch", ref)
		after := before
		if dvs.Has("nics") {
			after = partsWith(dvs.Records("nics"), "host", host)
		}
		r.keepVLAN(a)
		r.keepBalancing(a, inherited)
		r.keepCarrier("teaming", a,
			nicsOn(before, orderOr(orderOf(r.Live.Record("teaming")), orderOf(inherited))),
			nicsOn(after, orderOr(orderOf(r.Want.Record("teaming")), orderOf(inherited))))
	}
}
