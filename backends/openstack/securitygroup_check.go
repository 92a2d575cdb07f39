package openstack

import (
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
	declared := v.Stated.Records("rules")
	for _, part := range v.Undeclared("rules") {
		old, _ := part.(spec.Values)
		if old.Text("direction") != "ingress" || old.Text(spec.ManagedByField) != "" ||
			slices.ContainsFunc(declared, func(rule spec.Values) bool { return allowsAllOf(rule, old) }) {
			continue
		}
		if i := slices.IndexFunc(declared, func(rule spec.Values) bool { return allowsAllOf(old, rule) || rivals(old, rule) }); i >= 0 {
			v.report("rules", "the undeclared rule %s stays, and lets in what the declared %s does not. %s", v.Text("rules", old), v.Text("rules", declared[i]), declareOrRemove)
		}
	}
}

func sameTraffic(a, b spec.Values, fields ...string) bool {
	return !slices.ContainsFunc(append(fields, "direction", "ipVersion"), func(field string) bool { return a[field] != b[field] })
}

// rivals reports whether two rules open one service to different senders, or overlapping ports to one.
func rivals(a, b spec.Values) bool {
	if sameTraffic(a, b, "protocol", "ports", "icmp") {
		return true
	}
	aFirst, aLast := portsOf(a)
	bFirst, bLast := portsOf(b)
	return a.Has("ports") && sameTraffic(a, b, "protocol") && aFirst <= bLast && bFirst <= aLast && (admitsAllOf(a, b) || admitsAllOf(b, a))
}

func allowsAllOf(wide, narrow spec.Values) bool {
	wideFirst, wideLast := portsOf(wide)
	narrowFirst, narrowLast := portsOf(narrow)
	icmp := wide.Text("icmp")
	sameService := wide["protocol"] == narrow["protocol"] && wideFirst <= narrowFirst && narrowLast <= wideLast &&
		(icmp == anything || icmp == narrow.Text("icmp") || strings.HasPrefix(narrow.Text("icmp"), icmp+"/"))
	return sameTraffic(wide, narrow) && admitsAllOf(wide, narrow) && (wide["protocol"] == anything || sameService)
}

// admitsAllOf compares the remotes of two rules.
func admitsAllOf(wide, narrow spec.Values) bool {
	remote := prefixOf(wide.Text("remote"))
	if remote.IsValid() {
		return remote.Bits() == 0 || covers(remote, prefixOf(narrow.Text("remote")))
	}
	return sameTraffic(wide, narrow, "remote", "remoteGroup", "remoteAddressGroup")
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
