package vsphere

import (
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// This file has the security and teaming that distributed port groups, standard switches and their port groups share.

const ipHash = "ipHash"

var (
	standardBalancing = vocabulary[string]{
		{"sourcePort", "loadbalance_srcid"}, {"sourceMAC", "loadbalance_srcmac"}, {ipHash, "loadbalance_ip"}, {"none", "failover_explicit"},
	}
	distributedBalancing = slices.Concat(standardBalancing, vocabulary[string]{{"nicLoad", "loadbalance_loadbased"}})
)

func securityField(flags spec.Flags, doc string) spec.Field {
	return spec.Field{Name: "security", Type: spec.Record, Doc: doc, Fields: []spec.Field{
		{Name: "promiscuous", Type: spec.Bool, Flags: flags, Doc: "Whether a guest may receive the traffic of others."},
		{Name: "macChanges", Type: spec.Bool, Flags: flags, Doc: "Whether a guest may change its MAC address."},
		{Name: "forgedTransmits", Type: spec.Bool, Flags: flags, Doc: "Whether a guest may send from another MAC address than its own."},
	}}
}

// teamingField orders members, which are uplinks or physical NICs.
func teamingField(flags spec.Flags, balancing vocabulary[string], members, doc string) spec.Field {
	return spec.Field{Name: "teaming", Type: spec.Record, Doc: doc, Fields: []spec.Field{
		{Name: "loadBalancing", Enum: balancing.words(), Doc: "How traffic is spread over the active " + members + ". With none, it takes the first that works."},
		{Name: "active", Type: spec.List, Doc: "The " + members + " that carry its traffic, in order. Those that are neither here nor in standby are unused."},
		{Name: "standby", Type: spec.List, Doc: "The " + members + " that take over when an active one fails. If you state only active, there are none."},
		{Name: "failback", Type: spec.Bool, Flags: flags, Doc: "Whether traffic returns to an active one that works again."},
		{Name: "notifySwitches", Type: spec.Bool, Flags: flags, Doc: "Whether the physical switches are told when traffic moves."},
	}}
}

// expandTeaming makes one order of active and standby, as it is to vCenter.
func expandTeaming(declared spec.Values) (spec.Values, error) {
	teaming := declared.Record("teaming")
	order := orderOf(teaming)
	for i, name := range order {
		if slices.Contains(order[:i], name) {
			return nil, &spec.FieldError{Field: "teaming", Message: name + " is listed twice: make it either active or standby"}
		}
	}
	switch {
	case teaming.Has("standby") && !teaming.Has("active"), len(order) > 0 && len(teaming.List("active")) == 0:
		return nil, &spec.FieldError{Field: "teaming", Message: "it has a standby list and nothing active: state active too"}
	case !teaming.Has("active") || teaming.Has("standby"):
		return declared, nil
	}
	declared, teaming = maps.Clone(declared), maps.Clone(teaming)
	declared["teaming"], teaming["standby"] = teaming, nil
	return declared, nil
}

// orderOf lists all that a teaming uses. That of a port group is empty if it follows its switch.
func orderOf(teaming spec.Values) []string {
	return slices.Concat(teaming.Texts("active"), teaming.Texts("standby"))
}

// orderOr is a port group's own order, or else its switch's.
func orderOr(own, inherited []string) []string {
	if len(own) > 0 {
		return own
	}
	return inherited
}

// policyRecord leaves out what is not set, which a port group takes from its switch.
func policyRecord(values spec.Values) spec.Values {
	for name, value := range values {
		switch v := value.(type) {
		case *bool:
			if values[name] = orZero(v); v == nil {
				delete(values, name)
			}
		case []string:
			if values[name] = spec.ListOf(v); len(v) == 0 {
				delete(values, name)
			}
		case nil:
			delete(values, name)
		}
	}
	return values
}

func balancingOf(policy string) any {
	if policy == "" {
		return nil
	}
	return distributedBalancing.word(policy)
}

// opposite turns failback into the API's rollingOrder, and back.
func opposite(flag *bool) *bool {
	if flag == nil {
		return nil
	}
	return new(!*flag)
}

// unexportedPolicies names a security that allows nothing, as a new switch's does, and an order that no document can state.
func unexportedPolicies(live spec.Values) (names []string) {
	if !slices.Contains(slices.Collect(maps.Values(live.Record("security"))), any(true)) {
		names = append(names, "security")
	}
	if teaming := live.Record("teaming"); teaming["standby"] != nil && teaming["active"] == nil {
		names = append(names, "teaming")
	}
	return names
}

// checkOrder refuses a stated order with something that the switch lacks.
func (r *review) checkOrder(member string, available []string) {
	for _, name := range orderOf(r.Stated.Record("teaming")) {
		if !slices.Contains(available, name) {
			r.report("teaming", "the switch has no %s %q: %s", member, name, chooseAmong(available))
		}
	}
}

func chooseAmong(names []string) string {
	if len(names) == 0 {
		return "it has none at all"
	}
	return "choose among " + strings.Join(names, ", ")
}
