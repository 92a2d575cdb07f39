package vsphere

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const physicalNICClaim = "physical NIC"

// defaultUplinks are those of a switch that is made without any.
var defaultUplinks = []string{"uplink1", "uplink2", "uplink3", "uplink4"}

func uplinkFields() []field {
	host := reference("host", kindHost, spec.Required|spec.Weak, "One of the switch's hosts.")
	return []field{
		from(spec.Field{Name: "uplinks", Type: spec.List, Doc: "The names of its uplinks, in order. A new switch has uplink1 to uplink4."},
			func(r *record) any { return spec.ListOf(uplinkNames(switchConfig(r.entity))) }, "config").needing("nics", "portGroups"),
		from(spec.Field{
			Name: "nics", Type: spec.Parts, Key: []string{"host", "nic"}, Flags: spec.AfterLinks, Doc: "The physical NICs that its hosts have on its uplinks.",
			Fields: []spec.Field{
				host,
				{Name: "nic", Flags: spec.Required, Doc: "The physical NIC, such as vmnic1. No other switch may have it."},
				{Name: "uplink", Flags: spec.NeededToCreate, Doc: "The uplink it is on. An uplink takes one NIC of each host."},
				{Name: "port", Flags: spec.ReadOnly, Doc: "The key of that uplink's port on the host."},
				managedByField(),
			},
		}, readSwitchNICs, "config").needing("portGroups"),
		fact("uplinkNames", spec.List, "Its uplinks now. Unlike uplinks, they cost no further request.",
			func(r *record) any { return spec.ListOf(uplinkNames(switchConfig(r.entity))) }, "config"),
		fact("aggregations", spec.List, "The names of its link aggregation groups.", func(r *record) any {
			var names []any
			for _, group := range switchConfig(r.entity).LacpGroupConfig {
				names = append(names, group.Name)
			}
			return names
		}, "config"),
		fact("nsxUplinks", spec.List, "The uplinks that NSX uses.", func(r *record) any {
			var names []string
			for _, member := range switchConfig(r.entity).Host {
				names = append(names, member.Config.NsxtUsedUplinkNames...)
			}
			return spec.ListOf(slices.Compact(slices.Sorted(slices.Values(names))))
		}, "config"),
		from(teamingFact("defaultTeaming", "The teaming that its port groups inherit."),
			func(r *record) any { return ownTeaming(defaultSetting(switchConfig(r.entity))) }, "config"),
		from(recordsFact("portGroups", "Its port groups that have an order of uplinks of their own.",
			weakReference("portGroup", kindPortGroup, "The port group."),
			spec.Field{Name: "order", Type: spec.List, Doc: "Its active and standby uplinks."},
		), func(*record) any { return spec.Unknown{} }), // until addUplinks
	}
}

func teamingFact(name, doc string) spec.Field {
	f := teamingField(0, distributedBalancing, "uplinks", doc)
	f.Name, f.Flags = name, spec.ReadOnly
	return f
}

func defaultSetting(config types.VMwareDVSConfigInfo) types.VMwareDVSPortSetting {
	setting, _ := config.DefaultPortConfig.(*types.VMwareDVSPortSetting)
	return orZero(setting)
}

func uplinkNames(config types.VMwareDVSConfigInfo) []string {
	policy, _ := config.UplinkPortPolicy.(*types.DVSNameArrayUplinkPortPolicy)
	return orZero(policy).UplinkPortName
}

// uplinksOf also knows those of a switch that is yet to be made.
func uplinksOf(dvs spec.Values) []string {
	return orderOr(dvs.Texts("uplinks"), orderOr(dvs.Texts("uplinkNames"), defaultUplinks))
}

func backingNICs(backing types.BaseDistributedVirtualSwitchHostMemberBacking) []types.DistributedVirtualSwitchHostMemberPnicSpec {
	nics, _ := backing.(*types.DistributedVirtualSwitchHostMemberPnicBacking)
	return orZero(nics).PnicSpec
}

func proxySwitches(host entity) []types.HostProxySwitch {
	return api.Prop[types.ArrayOfHostProxySwitch](host, proxySwitchPath).HostProxySwitch
}

// proxySwitch is a host's part of a distributed switch. It alone says which port is which uplink.
func proxySwitch(host entity, uuid string) types.HostProxySwitch {
	for _, proxy := range proxySwitches(host) {
		if proxy.DvsUuid == uuid {
			return proxy
		}
	}
	return types.HostProxySwitch{}
}

// uplinkName is what an order calls a port: the name of its uplink, or of the link aggregation group that it is in.
func uplinkName(proxy types.HostProxySwitch, port string) (name string, isAggregated bool) {
	isPort := func(uplink types.KeyValue) bool { return uplink.Key == port }
	for _, group := range proxy.HostLag {
		if slices.ContainsFunc(group.UplinkPort, isPort) {
			return group.LagName, true
		}
	}
	if at := slices.IndexFunc(proxy.UplinkPort, isPort); at >= 0 {
		return proxy.UplinkPort[at].Value, false
	}
	return "", false
}

// readSwitchNICs leaves the uplinks' names to addUplinks.
func readSwitchNICs(r *record) any {
	parts := []any{}
	for _, member := range switchConfig(r.entity).Host {
		for _, nic := range backingNICs(member.Config.Backing) {
			parts = append(parts, spec.Values{"host": r.tree.value(orZero(member.Config.Host)), "nic": nic.PnicDevice, "port": nic.UplinkPortKey, "uplink": spec.Unknown{}})
		}
	}
	return parts
}

// addUplinks completes the switches whose read asks for their NICs, with what only their hosts and port groups know.
func (r *reading) addUplinks(ctx context.Context) error {
	var switches []backends.Object
	var hosts, groups []moRef
	for _, object := range r.objects {
		if object.Kind != kindSwitch || !object.Values.Has("nics") {
			continue
		}
		switches = append(switches, object)
		delete(object.Values, "portGroups")
		for _, part := range object.Values.Records("nics") {
			if host := (moRef{Type: moHost, Value: part.Ref("host").ID}); !slices.Contains(hosts, host) {
				hosts = append(hosts, host)
			}
		}
		if object.Partial { // only a plan looks at the orders
			groups = append(groups, r.tree.portGroupsOf(object.ID)...)
		}
	}
	if len(hosts)+len(groups) == 0 {
		return nil
	}
	found, err := r.RetrieveAll(ctx, api.FilterOf(slices.Concat(hosts, groups),
		types.PropertySpec{Type: moHost, PathSet: []string{proxySwitchPath}}, types.PropertySpec{Type: moPortGroup, PathSet: []string{portSettingPath}}))
	for _, dvs := range switches {
		for _, e := range found {
			if e.Ref.Type == moHost {
				nameUplinks(partsWith(dvs.Values.Records("nics"), "host", r.tree.value(e.Ref)), proxySwitch(e, r.tree.nodes[dvs.ID].key))
			} else if order := orderOf(ownTeaming(portSetting(e))); len(order) > 0 && r.tree.nodes[e.Ref.Value].switchID == dvs.ID {
				dvs.Values["portGroups"] = append(dvs.Values.List("portGroups"), spec.Values{"portGroup": r.tree.value(e.Ref), "order": spec.ListOf(order)})
			}
		}
	}
	return err
}

func nameUplinks(nics []spec.Values, proxy types.HostProxySwitch) {
	for _, part := range nics {
		name, isAggregated := uplinkName(proxy, part.Text("port"))
		if name != "" {
			part["uplink"] = name
		}
		if isAggregated {
			withManager(part, "the link aggregation group "+name)
		}
	}
}

// portGroupsOf leaves out the switch's uplink port group.
func (t *tree) portGroupsOf(dvs string) (groups []moRef) {
	for _, n := range t.children(t.nodes[dvs].parent, moPortGroup) {
		if n.switchID == dvs && !n.uplink {
			groups = append(groups, n.ref)
		}
	}
	return groups
}

// nicsOn lists the NICs, among some parts, that are on any of the uplinks.
func nicsOn(parts []spec.Values, uplinks []string) (nics []string) {
	for _, part := range parts {
		if slices.Contains(uplinks, part.Text("uplink")) {
			nics = append(nics, part.Text("nic"))
		}
	}
	return nics
}
