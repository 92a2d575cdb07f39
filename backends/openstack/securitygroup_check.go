package openstack

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

const declareOrRemove = "Declare it too, or remove it with absent"

var checkSecurityGroup = reviewBy(checkNewTags, checkGroupName, checkStateful, checkRules)

func checkGroupName(v *review) {
	switch {
	case !v.Changes(spec.NameField):
	case v.Live.Text(spec.NameField) == defaultGroup:
		v.report(spec.NameField, "the default group cannot be renamed")
	case strings.EqualFold(v.Want.Text(spec.NameField), defaultGroup):
		v.report(spec.NameField, "Neutron keeps %q, in any case, for the project's default group: choose another", defaultGroup)
	}
}

func checkStateful(v *review) {
	if v.isNew() || !v.Changes("stateful") {
		return
	}
	for _, kind := range []string{"Server", "Port"} {
		for _, member := range v.referring(kind, "securityGroups", v.Self) {
			if member.ref.ID != "" {
				v.report("stateful", "it can change only while the group is empty, and %s is in it: make another group", v.nameOf(member.ref))
				return
			}
		}
	}
}

func checkRules(v *review) {
	for _, rule := range v.Stated.Records("rules") {
		if protocol := rule.Text("protocol"); v.Changes("rules") && strings.HasPrefix(protocol, "ipv6-") && rule.Int("ipVersion") == 4 {
			v.report("rules", "the protocol %s needs ipVersion: 6", protocol)
		}
	}
}

// checkGroupsAgree is a rule for ports and servers.
func checkGroupsAgree(v *review) {
	groups := v.Want.Refs("securityGroups")
	stateless := func(ref spec.Ref) bool { return v.Read(ref)["stateful"] == false }
	i, j := slices.IndexFunc(groups, stateless), slices.IndexFunc(groups, func(ref spec.Ref) bool { return !stateless(ref) })
	if v.Changes("securityGroups") && i >= 0 && j >= 0 && len(v.Want.List("nics")) <= 1 {
		v.report("securityGroups", "%s is stateless and %s is stateful, and a port cannot have both kinds", v.nameOf(groups[i]), v.nameOf(groups[j]))
	}
}

// warnOfWiderRules is for a rule that was narrowed or given another remote, which is a new rule beside the old one.
func warnOfWiderRules(v *review) {
	var declared []*reach
	for _, part := range v.Undeclared("rules") {
		rule, _ := part.(spec.Values)
		if rule.Text("direction") != "ingress" || rule.Text(spec.ManagedByField) != "" {
			continue
		}
		if declared == nil {
			for _, stated := range v.Stated.Records("rules") {
				declared = append(declared, reachOf(stated))
			}
		}
		old := reachOf(rule)
		if slices.ContainsFunc(declared, func(its *reach) bool { return its.allowsAllOf(old) }) {
			continue
		}
		if i := slices.IndexFunc(declared, func(its *reach) bool { return old.allowsAllOf(its) || old.rivals(its) }); i >= 0 {
			v.report("rules", "the undeclared rule %s stays, and lets in what the declared %s does not. %s", v.Text("rules", rule), v.Text("rules", declared[i].rule), declareOrRemove)
		}
	}
}

// reach is a rule that has been parsed once, to be compared with many.
type reach struct {
	ruleKey
	rule        spec.Values
	first, last int
	network     netip.Prefix
	remoteGroup spec.Ref // which may be yet to get its ID
}

func reachOf(rule spec.Values) *reach {
	first, last := portsOf(rule)
	return &reach{keyOfRule(rule), rule, first, last, prefixOf(rule.Text("remote")), rule.Ref("remoteGroup")}
}

func (r *reach) sameWay(other *reach) bool {
	return r.ipVersion == other.ipVersion && r.direction == other.direction
}

// rivals reports whether two rules open one service to different senders, or overlapping ports to one.
func (r *reach) rivals(other *reach) bool {
	if r.last < other.first || other.last < r.first || !r.sameWay(other) || r.protocol != other.protocol {
		return false
	}
	return r.ports == other.ports && r.icmp == other.icmp || r.ports != "" && (r.admitsAllOf(other) || other.admitsAllOf(r))
}

func (r *reach) allowsAllOf(narrow *reach) bool {
	sameService := r.first <= narrow.first && narrow.last <= r.last && r.protocol == narrow.protocol &&
		(r.icmp == anything || r.icmp == narrow.icmp || strings.HasPrefix(narrow.icmp, r.icmp+"/"))
	return (sameService || r.protocol == anything) && r.sameWay(narrow) && r.admitsAllOf(narrow)
}

// admitsAllOf compares the remotes of two rules.
func (r *reach) admitsAllOf(narrow *reach) bool {
	if r.network.IsValid() {
		return r.network.Bits() == 0 || covers(r.network, narrow.network)
	}
	return r.remote == narrow.remote && r.remoteGroup == narrow.remoteGroup && r.addressGroup == narrow.addressGroup
}

func portsOf(rule spec.Values) (first, last int) {
	if first, last, ok := numberPair(rule.Text("ports"), "-", 16); ok {
		return first, max(first, last)
	}
	return 1, 65535
}

func warnOfRuleDescriptions(v *review) {
	var live map[ruleKey]string
	for _, rule := range v.Stated.Records("rules") {
		if rule.Text("description") == "" {
			continue
		}
		if live == nil {
			live = map[ruleKey]string{}
			for _, held := range v.Live.Records("rules") {
				live[keyOfRule(held)] = held.Text("description")
			}
		}
		if text, found := live[keyOfRule(rule)]; found && text != rule.Text("description") {
			v.report("rules", "Neutron cannot change a rule's description, so it stays %q and not %q: remove the rule and add it again, or restore the text",
				text, rule.Text("description"))
		}
	}
}
