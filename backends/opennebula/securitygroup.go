package opennebula

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

var portsPattern = regexp.MustCompile(`^\d+(:\d+)?(,\d+(:\d+)?)*$`)

var ruleFields = bindings{
	bind("RULE_TYPE", spec.Field{Name: "direction", Flags: spec.Required, Enum: []string{"inbound", "outbound"}, Doc: "Seen from the VM."}),
	bind("PROTOCOL", spec.Field{Name: "protocol", Flags: spec.Required, Enum: []string{"tcp", "udp", "icmp", "icmpv6", "ipsec", "all"}, Doc: "The protocol to allow."}),
	bind("RANGE", spec.Field{Name: "ports", Normalize: kit.Text(normalizePorts), Doc: "For tcp and udp: ports and ranges, such as 22,8000:8099. Without it, all."}),
	bind("IP", spec.Field{Name: "ip", Normalize: kit.Text(kit.IP), Doc: "The first address of the other side."}),
	bind("SIZE", spec.Field{Name: "size", Type: spec.Int, Doc: "The number of addresses, counted from ip."}),
	bind("NETWORK_ID", spec.Field{
		Name: "network", Type: spec.Reference, Flags: spec.Deferrable, To: []string{"VirtualNetwork"}, Facts: []string{"addressRanges"},
		Doc: "The network of the other side, in place of ip. With neither, any address.",
	}),
	bind("ICMP_TYPE", spec.Field{Name: "icmpType", Type: spec.Int, Doc: "For icmp: the one type to allow."}),
	bind("ICMPV6_TYPE", spec.Field{Name: "icmpv6Type", Type: spec.Int, Doc: "For icmpv6: the one type to allow."}),
}

func securityGroup() *kind {
	k := &kind{
		Kind: spec.Kind{
			Name: "SecurityGroup", Doc: "Firewall rules for the NICs of VMs.", ShortNames: []string{"sg", "secgroup"},
			Scope: []string{"owner"}, Unique: true, Terraform: terraform("security_group"), Check: checkPorts, Warn: warnOfWiderRules,
			Fields: []spec.Field{
				{
					Name: "rules", Type: spec.Parts, Flags: spec.Deferrable, Fields: ruleFields.fields(), Normalize: checkRule,
					Doc: "The traffic to allow. A rule is known by its content. OpenNebula passes a change on to running VMs.",
				},
				{
					Name: "networks", Type: spec.Links, Flags: spec.Members, To: []string{"VirtualNetwork"}, Mirror: "securityGroups",
					Doc: "The networks whose new NICs get it.",
				},
			},
		},
		pool: securityGroupPool, builtin: []string{defaultID}, owned: true,
		read: func(_ *conn, element *node, object *backends.Object) {
			var rules []any
			for _, rule := range element.all("TEMPLATE/RULE") {
				rules = append(rules, readRule(rule))
			}
			object.Values["rules"] = rules
		},
		patch: patchRules, allocate: allocateFromDocument, rollout: &rulesRollout,
	}
	k.attributes.reserve("RULE", "rules")
	return k
}

// securityGroupList is the key by which a NIC or an address range names its groups.
func securityGroupList(doc string) binding {
	return bind("SECURITY_GROUPS", spec.Field{
		Name: "securityGroups", Type: spec.List, Of: spec.Reference, Flags: spec.Unordered, To: []string{"SecurityGroup"}, Doc: doc,
	})
}

func allocateFromDocument(ctx context.Context, h handle, _ spec.Values, document *patch) (string, error) {
	return h.allocate(ctx, document.whole())
}

func readRule(vector *node) spec.Values {
	rule := ruleFields.read(vector, spec.Values{})
	if address, err := netip.ParseAddr(rule.Text("ip")); err == nil {
		rule["ip"] = address.String()
	}
	return rule
}

// patchRules sends all the rules, since one RULE replaces the rest. Those that stay go back as they came.
func patchRules(p *patch, call backends.Call) error {
	write := func(rule spec.Values) *node { return ruleFields.write(&node{name: "RULE"}, rule) }
	added, changes := call.Values.Records("rules"), call.Parts["rules"]
	if len(added)+len(changes) == 0 {
		return nil
	}
	rules := p.live.all("RULE")
	for _, change := range changes {
		if before := record(change.Before); before != nil {
			rules = slices.DeleteFunc(rules, func(rule *node) bool { return reflect.DeepEqual(write(readRule(rule)), write(before)) })
		}
		if after := record(change.After); after != nil {
			added = append(added, after)
		}
	}
	for _, rule := range added {
		rules = append(rules, write(rule))
	}
	p.replace("RULE", rules)
	return nil
}

func normalizePorts(text string) (string, error) {
	ports := strings.NewReplacer(" ", "", "-", ":").Replace(text)
	if !portsPattern.MatchString(ports) {
		return "", fmt.Errorf("%q is not a list of ports and ranges, such as 22,8000:8099", text)
	}
	return ports, nil
}

func checkRule(value any) (any, error) {
	rule := record(value)
	// An empty variable must not open every port, or to everybody.
	for _, field := range []string{"ports", "ip", "network", "icmpType", "icmpv6Type"} {
		if rule.Has(field) && (rule[field] == nil || rule[field] == "") {
			return nil, fmt.Errorf("%s is empty: give it a value or, to allow all, leave it out", field)
		}
	}
	protocol := rule.Text("protocol")
	switch {
	case protocol == "":
	case rule.Text("ports") != "" && protocol != "tcp" && protocol != "udp":
		return nil, errors.New("only tcp and udp rules have ports")
	case rule["icmpType"] != nil && protocol != "icmp", rule["icmpv6Type"] != nil && protocol != "icmpv6":
		return nil, errors.New("icmpType goes with the protocol icmp, and icmpv6Type with icmpv6")
	case rule.Text("ip") != "" && rule["size"] == nil:
		return nil, errors.New("a rule with an ip needs a size: 1 for that address alone")
	}
	return value, nil
}
