package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// anything stands for every protocol, port or ICMP type. It is spelled out because
// a part is matched by the key fields that it states, and a rule must never match a narrower one.
const anything = "any"

var rulesField = spec.Field{
	Name: "rules", Type: spec.Parts, Flags: spec.Deferrable, Normalize: normalizeRule,
	Doc: "What it allows. A rule is known by its meaning, however it is spelled. A new group comes with two rules that allow all egress.",
	Key: []string{"direction", "ipVersion", "protocol", "ports", "icmp", "remote", "remoteGroup", "remoteAddressGroup"},
	Fields: []spec.Field{
		{Name: "direction", Enum: []string{"ingress", "egress"}, Doc: "Which way the traffic goes. Without it, ingress."},
		{Name: "ipVersion", Type: spec.Int, Doc: "4 or 6. Without it, that of remote, or else 4."},
		{Name: "protocol", Doc: "A name such as tcp, udp or icmp, or a protocol's number. Without it, any."},
		{Name: "ports", Flags: spec.Spreads, Doc: "A port or a range, such as 22 or 8000-8080, or a list of them for a rule each. Without it, any."},
		{Name: "icmp", Doc: "An ICMP type, or a type and a code, such as 8 or 3/4. Without it, any."},
		{
			Name: "remote", Flags: spec.Spreads, Normalize: kit.Text(kit.Network),
			Doc: "The addresses at the other end, in CIDR notation, or a list of networks for a rule each. Without any remote, all.",
		},
		reference("remoteGroup", "SecurityGroup", 0, "In place of remote: the ports in this group, which may be the rule's own."),
		{Name: "remoteAddressGroup", Doc: "In place of remote: the ID of an address group."},
		{Name: "description", Flags: spec.CreateOnly, Normalize: kit.Text(shortText), Doc: "Free text. Neutron cannot change it."},
		{Name: spec.ManagedByField, Flags: spec.ReadOnly, Doc: "The system that added it, if that is not a person."},
	},
}

// protocolNumbers holds the names that Neutron takes for IP protocols.
var protocolNumbers = map[string]int{
	"icmp": 1, "igmp": 2, "ipip": 4, "tcp": 6, "egp": 8, "udp": 17, "dccp": 33, "ipv6-encap": 41, "ipv6-route": 43, "ipv6-frag": 44,
	"rsvp": 46, "gre": 47, "esp": 50, "ah": 51, "ipv6-icmp": 58, "ipv6-nonxt": 59, "ipv6-opts": 60, "ospf": 89, "vrrp": 112,
	"pgm": 113, "sctp": 132, "udplite": 136,
}

func hasPorts(protocol string) bool {
	return slices.Contains([]string{"tcp", "udp", "sctp", "dccp", "udplite"}, protocol)
}

func isICMP(protocol string) bool { return protocol == "icmp" || protocol == "ipv6-icmp" }

// normalizeRule gives a rule its one spelling, with every field that tells it from another.
func normalizeRule(value any) (any, error) {
	given, ok := value.(spec.Values)
	if !ok {
		return value, nil
	}
	rule := maps.Clone(given)
	maps.DeleteFunc(rule, func(_ string, value any) bool { return value == nil || value == "" })
	if err := refuseWidening(given, rule); err != nil {
		return nil, err
	}
	rule["direction"] = cmp.Or(rule.Text("direction"), "ingress")
	if err := normalizeRemote(rule); err != nil {
		return nil, err
	}
	protocol, err := protocolName(rule.Text("protocol"), rule.Int("ipVersion"))
	if err != nil {
		return nil, err
	}
	rule["protocol"] = protocol
	if err := normalizeRange(rule, "ports", hasPorts(protocol), portRange); err != nil {
		return nil, err
	}
	return rule, normalizeRange(rule, "icmp", isICMP(protocol), icmpType)
}

// refuseWidening refuses a field that is there but empty, as after --var ports=, where leaving it out allows more.
func refuseWidening(given, filled spec.Values) error {
	protocol, _ := protocolName(filled.Text("protocol"), 4)
	anyRemote := len(stated(filled, "remote", "remoteGroup", "remoteAddressGroup")) == 0
	for _, row := range []struct {
		field  string
		widens bool
		advice string
	}{
		{"direction", true, "write ingress or egress"},
		{"protocol", true, "name one, or write any"},
		{"ports", hasPorts(protocol), "give a port or a range, or write any"},
		{"icmp", isICMP(protocol), "give a type, or write any"},
		{"remote", anyRemote, "give a network, or 0.0.0.0/0 for everybody"},
		{"remoteAddressGroup", anyRemote, "give an ID, or leave it out"},
	} {
		if given.Has(row.field) && !filled.Has(row.field) && row.widens {
			return fmt.Errorf("%s is empty, which would allow more than may be meant: %s", row.field, row.advice)
		}
	}
	return nil
}

func normalizeRemote(rule spec.Values) error {
	remotes := stated(rule, "remote", "remoteGroup", "remoteAddressGroup")
	if len(remotes) > 1 {
		return fmt.Errorf("a rule has %s or %s, not both", remotes[0], remotes[1])
	}
	remote, implied := rule.Text("remote"), int64(4)
	if isIPv6(remote) || (remote == "" && slices.Contains([]string{"ipv6-icmp", "icmpv6", "58"}, strings.ToLower(rule.Text("protocol")))) {
		implied = 6
	}
	if !rule.Has("ipVersion") {
		rule["ipVersion"] = implied
	}
	switch version := rule.Int("ipVersion"); {
	case version != 4 && version != 6:
		return errors.New("ipVersion is 4 or 6")
	case remote != "" && version != implied:
		return fmt.Errorf("remote %s is not of ipVersion %d", remote, version)
	case len(remotes) == 0:
		rule["remote"] = everywhere(version)
	}
	return nil
}

func everywhere(ipVersion int64) string {
	if ipVersion == 6 {
		return "::/0"
	}
	return "0.0.0.0/0"
}

func protocolName(text string, ipVersion int64) (string, error) {
	name := strings.ToLower(cmp.Or(text, anything))
	if number, err := strconv.ParseUint(name, 10, 8); err == nil {
		name = strconv.FormatUint(number, 10)
		for known, its := range protocolNumbers {
			if its == int(number) {
				name = known
			}
		}
	} else if _, known := protocolNumbers[name]; !known && !slices.Contains([]string{anything, "icmpv6", "hopopt"}, name) {
		return "", fmt.Errorf("%q is not a protocol: use a name such as tcp, udp or icmp, or a number up to 255", text)
	}
	switch {
	case name == "hopopt":
		return "0", nil
	case name == "icmpv6", name == "icmp" && ipVersion == 6:
		return "ipv6-icmp", nil
	default:
		return name, nil
	}
}

// normalizeRange spells out a field where the rule's protocol has it, and refuses it elsewhere.
func normalizeRange(rule spec.Values, field string, applies bool, normalize func(string) (string, error)) (err error) {
	text := strings.ToLower(cmp.Or(rule.Text(field), anything))
	switch {
	case !applies && text != anything:
		return fmt.Errorf("%s does not go with the protocol %s", field, rule.Text("protocol"))
	case !applies:
		delete(rule, field)
	case text == anything:
		rule[field] = anything
	default:
		rule[field], err = normalize(text)
	}
	return err
}

// numberPair reads "N" or "N<separator>M". The second is -1 if there is none.
func numberPair(text, separator string, bits int) (first, second int, ok bool) {
	left, right, both := strings.Cut(text, separator)
	a, errA := strconv.ParseUint(strings.TrimSpace(left), 10, bits)
	if !both {
		return int(a), -1, errA == nil
	}
	b, errB := strconv.ParseUint(strings.TrimSpace(right), 10, bits)
	return int(a), int(b), errA == nil && errB == nil
}

func portRange(text string) (string, error) {
	first, last, ok := numberPair(text, "-", 16)
	if last < 0 {
		last = first
	}
	switch {
	case !ok || first < 1 || last < first:
		return "", fmt.Errorf("%q is not a port from 1 to 65535, or a range such as 8000-8080", text)
	case first == 1 && last == 65535:
		return anything, nil
	case first == last:
		return strconv.Itoa(first), nil
	default:
		return fmt.Sprintf("%d-%d", first, last), nil
	}
}

func icmpType(text string) (string, error) {
	kind, code, ok := numberPair(text, "/", 8)
	switch {
	case !ok:
		return "", fmt.Errorf("%q is not an ICMP type such as 8, or a type and a code such as 3/4", text)
	case code < 0:
		return strconv.Itoa(kind), nil
	default:
		return fmt.Sprintf("%d/%d", kind, code), nil
	}
}

// ruleKey is equal for two normalised rules that mean the same.
type ruleKey struct {
	direction, protocol, ports, icmp, remote, group, addressGroup string
	ipVersion                                                     int64
}

func keyOfRule(rule spec.Values) ruleKey {
	return ruleKey{
		direction: rule.Text("direction"), protocol: rule.Text("protocol"), ports: rule.Text("ports"), icmp: rule.Text("icmp"),
		remote: rule.Text("remote"), group: rule.Ref("remoteGroup").ID, addressGroup: rule.Text("remoteAddressGroup"),
		ipVersion: rule.Int("ipVersion"),
	}
}

func ruleFromAPI(native record) spec.Values {
	rule := spec.Values{
		"direction": native.text("direction"), "ipVersion": int64(4), "protocol": native.text("protocol"),
		"remoteAddressGroup": native.text("remote_address_group_id"), "description": native.text("description"),
	}
	if native.text("ethertype") == "IPv6" {
		rule["ipVersion"] = int64(6)
	}
	setRef(rule, "remoteGroup", "SecurityGroup", native.text("remote_group_id"))
	if remote, err := kit.Network(native.text("remote_ip_prefix")); err == nil {
		rule["remote"] = remote
	}
	if first, bounded := native.number("port_range_min"); bounded {
		field, separator := "ports", "-"
		if protocol, _ := protocolName(rule.Text("protocol"), rule.Int("ipVersion")); isICMP(protocol) {
			field, separator = "icmp", "/"
		}
		rule[field] = strconv.FormatInt(first, 10)
		if second, found := native.number("port_range_max"); found {
			rule[field] = fmt.Sprintf("%d%s%d", first, separator, second)
		}
	}
	maps.DeleteFunc(rule, func(_ string, value any) bool { return value == "" })
	if normal, err := normalizeRule(rule); err == nil {
		return normal.(spec.Values)
	}
	return rule
}

func ruleToAPI(rule spec.Values) record {
	body := record{
		"direction": rule.Text("direction"), "ethertype": fmt.Sprintf("IPv%d", rule.Int("ipVersion")), "description": rule.Text("description"),
		"protocol": rule.Text("protocol"), "remote_ip_prefix": rule.Text("remote"),
		"remote_group_id": rule.Ref("remoteGroup").ID, "remote_address_group_id": rule.Text("remoteAddressGroup"),
	}
	maps.DeleteFunc(body, func(attr string, value any) bool { return value == "" || (attr == "protocol" && value == anything) })
	if first, last, ok := numberPair(rule.Text("ports"), "-", 16); ok {
		body["port_range_min"], body["port_range_max"] = first, max(first, last)
	}
	if kind, code, ok := numberPair(rule.Text("icmp"), "/", 8); ok {
		body["port_range_min"] = kind
		if code >= 0 {
			body["port_range_max"] = code
		}
	}
	return body
}
