package openstack

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func parseRecord(t testing.TB, text string) record {
	t.Helper()
	var r record
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func TestRulesAreKnownByMeaning(t *testing.T) {
	// Each declared rule means the same as the live rules beside it, and as no other row's.
	rows := []struct {
		declared spec.Values
		live     []string
	}{
		{spec.Values{"protocol": "TCP", "ports": "22"}, []string{
			`"protocol": "tcp", "port_range_min": 22, "port_range_max": 22, "remote_ip_prefix": null`,
			`"protocol": "6", "port_range_min": 22, "port_range_max": 22, "remote_ip_prefix": "0.0.0.0/0", "description": "ssh"`,
		}},
		{spec.Values{"protocol": "6", "ports": "1-65535"}, []string{`"protocol": "tcp"`, `"protocol": "tcp", "port_range_min": 1, "port_range_max": 65535`}},
		{spec.Values{"protocol": "tcp", "ports": "22 - 23"}, []string{`"protocol": "tcp", "port_range_min": 22, "port_range_max": 23`}},
		{spec.Values{}, []string{`"protocol": null`}},
		{spec.Values{"protocol": "hopopt"}, []string{`"protocol": "0"`}},
		{spec.Values{"protocol": "253"}, []string{`"protocol": "253"`}},
		{spec.Values{"remote": "10.0.0.0/24"}, []string{`"remote_ip_prefix": "10.0.0.5/24"`, `"remote_ip_prefix": "10.0.0.0/24"`}},
		{spec.Values{"direction": "egress", "remote": "::/0"}, []string{`"direction": "egress", "ethertype": "IPv6"`}},
		{spec.Values{"protocol": "icmp"}, []string{`"protocol": "1"`}},
		{spec.Values{"protocol": "icmp", "icmp": "0"}, []string{`"protocol": "icmp", "port_range_min": 0, "port_range_max": null`}},
		{spec.Values{"protocol": "icmp", "icmp": "0/0"}, []string{`"protocol": "icmp", "port_range_min": 0, "port_range_max": 0`}},
		{spec.Values{"protocol": "icmpv6"}, []string{`"protocol": "icmp", "ethertype": "IPv6"`, `"protocol": "58", "ethertype": "IPv6"`}},
		{spec.Values{"remoteGroup": spec.Ref{ID: "g"}}, []string{`"remote_group_id": "g"`}},
		{spec.Values{"remoteGroup": spec.Ref{ID: "g"}, "ipVersion": int64(6)}, []string{`"remote_group_id": "g", "ethertype": "IPv6"`}},
		{spec.Values{"remoteAddressGroup": "a"}, []string{`"remote_address_group_id": "a"`}},
	}
	seen := map[ruleKey]bool{}
	for _, row := range rows {
		normal, err := normalizeRule(row.declared)
		if err != nil {
			t.Fatalf("%v: %v", row.declared, err)
		}
		if again, _ := normalizeRule(normal); !cmp.Equal(again, normal) {
			t.Errorf("%v is normalised again to %v", normal, again)
		}
		key := keyOfRule(normal.(spec.Values))
		if seen[key] {
			t.Errorf("%v has the key of another rule", row.declared)
		}
		seen[key] = true
		sent, err := json.Marshal(ruleToAPI(normal.(spec.Values)))
		if err != nil {
			t.Fatal(err)
		}
		for _, live := range append(row.live, strings.Trim(string(sent), "{}")) {
			if got := keyOfRule(ruleFromAPI(parseRecord(t, `{"direction": "ingress", "ethertype": "IPv4", `+live+`}`))); got != key {
				t.Errorf("{%s} has the key %+v, want %+v", live, got, key)
			}
		}
	}
}

func TestBadRules(t *testing.T) {
	for message, rule := range map[string]spec.Values{
		"ports does not go with the protocol any": {"ports": "22"},
		"icmp does not go with the protocol tcp":  {"protocol": "tcp", "icmp": "8"},
		`"http" is not a protocol`:                {"protocol": "http"},
		`"256" is not a protocol`:                 {"protocol": "256"},
		`"0" is not a port`:                       {"protocol": "tcp", "ports": "0"},
		`"90-80" is not a port`:                   {"protocol": "tcp", "ports": "90-80"},
		`"80,443" is not a port`:                  {"protocol": "tcp", "ports": "80,443"},
		`"65536" is not a port`:                   {"protocol": "udp", "ports": "65536"},
		`"8/256" is not an ICMP type`:             {"protocol": "icmp", "icmp": "8/256"},
		"remote or remoteGroup, not both":         {"remote": "10.0.0.0/8", "remoteGroup": spec.Ref{Name: "web"}},
		"is not of ipVersion 4":                   {"remote": "::/0", "ipVersion": int64(4)},
		"ipVersion is 4 or 6":                     {"ipVersion": int64(5)},
	} {
		_, err := normalizeRule(rule)
		wantError(t, err, message)
	}
}

func TestUndeclaredRulesAreListedApart(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	live := numbered(2, `{"id": "r#", "direction": "ingress", "protocol": "tcp", "port_range_min": 8#, "port_range_max": 8#}`)
	s.lists(stagedNeutron+"security-groups", `{"id": "g1", "name": "web", "security_group_rules": [`+strings.Join(live, ",")+`]}`)
	d := s.driver()
	plan := d.MustPlan(d.Load(stagedFile("SecurityGroup", "web", "spec: {rules: []}")), engine.Options{})
	if got, want := fmt.Sprint(plan.Warnings), "[ingress, 4, tcp, 80, 0.0.0.0/0], [ingress, 4, tcp, 81, 0.0.0.0/0]"; !strings.Contains(got, want) {
		t.Errorf("the warnings are %s, want %s", got, want)
	}
}

func TestListsInARule(t *testing.T) {
	load := func(rest string) (*spec.Files, error) {
		return spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(stagedFile("SecurityGroup", "g", rest))}, []*spec.Schema{New().Schema()})
	}
	files, err := load("spec: {rules: [{protocol: tcp, ports: [80, 8000-8080], remote: [10.0.0.5/8, 'fd00::/8']}]}, absent: {rules: [{protocol: tcp, ports: [22, 23]}]}")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, part := range slices.Concat(files.Documents[0].Spec.List("rules"), files.Documents[0].Absent["rules"]) {
		rule := part.(spec.Values)
		got = append(got, fmt.Sprint(rule["ports"], " ", rule["remote"], " ", rule["ipVersion"]))
	}
	want := []string{"80 10.0.0.0/8 4", "80 fd00::/8 6", "8000-8080 10.0.0.0/8 4", "8000-8080 fd00::/8 6", "22 0.0.0.0/0 4", "23 0.0.0.0/0 4"}
	if !slices.Equal(got, want) {
		t.Errorf("got the rules %q, want %q", got, want)
	}
	many := "[" + strings.Repeat("1,", 40) + "]"
	for rules, message := range map[string]string{
		"{protocol: tcp, ports: []}":                              "ports is an empty list",
		"{protocol: tcp, ports: [80, '']}":                        "ports is empty",
		"{remote: [10.0.0.0/8, null]}":                            "remote is empty",
		"{protocol: tcp, ports: [80, 80]}":                        "two items of one of its lists",
		"{protocol: tcp, ports: [[80]]}":                          "a list",
		"{protocol: tcp, ports: [1, 2]}, {protocol: 6, ports: 2}": "as rules[0]",
		"{ports: " + many + ", remote: " + many + "}":             "more than 1000",
	} {
		_, err := load("spec: {rules: [" + rules + "]}")
		wantError(t, err, message)
	}
}
