package openstack

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

func TestNormalizers(t *testing.T) {
	for _, row := range []struct {
		normalize        func(string) (string, error)
		text, want, fail string
	}{
		{normalize: allowedAddress, text: "10.0.0.9/32", want: "10.0.0.9"},
		{normalize: allowedAddress, text: "10.0.0.9/24", want: "10.0.0.0/24"},
		{normalize: allowedAddress, text: "vip", fail: "CIDR notation"},
		{normalize: trimmedText, text: " data ", want: "data"},
		{normalize: shortText, text: strings.Repeat("é", 255), want: strings.Repeat("é", 255)},
		{normalize: shortText, text: strings.Repeat("e", 256), fail: "256 characters"},
		{normalize: description, text: "made by invctl:prod", want: "made by invctl:prod"},
		{normalize: description, text: "made by [invctl:prod]", fail: "taken for a marker"},
		{normalize: tag, text: "invctl:mine", fail: "kept for markers"},
		{normalize: serverTag, text: "a/b", fail: "no comma or slash"},
		{normalize: metadataKey, text: "Invctl", fail: "kept for the marker"},
	} {
		got, err := row.normalize(row.text)
		if row.fail != "" {
			wantError(t, err, row.fail)
		} else if got != row.want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", row.text, got, err, row.want)
		}
	}
	_, err := wholeGiB(1500 * spec.MiB)
	wantError(t, err, "whole number of GiB")
	_, err = growOnly(spec.Edit{Before: 2 * spec.GiB, After: spec.GiB})
	wantError(t, err, "cannot shrink from 2GiB to 1GiB")
	wantError(t, checkTags([]string{"web", "db", "Web"}), "differ only in case")
}

func TestMarkerTravelsInDescription(t *testing.T) {
	const marker = "invctl:m"
	long := strings.Repeat("x", 250)
	for given, kept := range map[string]string{"": "", "two words": "two words", "ends in a space ": "ends in a space ", long: ""} {
		body := record{"description": given, "tags": []any{"web"}}
		inDescriptionThenTags{}.embed(body, marker)
		if _, sent := body["tags"]; sent || len(body.text("description")) > textLimit {
			t.Errorf("Neutron would refuse %v", body)
		}
		live := spec.Values{"description": body["description"], "tags": []any{"web", "invctl:older"}}
		got := inDescriptionThenTags{}.extract(live)
		if want := (spec.Values{"description": kept, "tags": []any{"web"}}); got != marker || !cmp.Equal(live, want) {
			t.Errorf("%q reads back as %q and %v", given, got, live)
		}
	}
}

func TestAttributesBothWays(t *testing.T) {
	values := spec.Values{
		"name": "web", "protocol": "http", "algorithm": "source_ip", "tls": false, "tags": []any{"a"},
		"loadBalancer": spec.Ref{Kind: "LoadBalancer", ID: "lb"}, "persistence": spec.Values{"type": "app_cookie", "cookie": "SID"},
	}
	const wire = `{"name": "web", "protocol": "HTTP", "lb_algorithm": "SOURCE_IP", "tls_enabled": false, "tags": ["a"],
		"loadbalancer_id": "lb", "session_persistence": {"type": "APP_COOKIE", "cookie_name": "SID"}}`
	if diff := cmp.Diff(values, fromAPI(pool.fields, parseRecord(t, wire))); diff != "" {
		t.Error(diff)
	}
	want := parseRecord(t, wire)
	want["session_persistence"] = want.record("session_persistence")
	if diff := cmp.Diff(want, toAPI(api.Octavia, pool.fields, values)); diff != "" {
		t.Error(diff)
	}
	cleared := toAPI(api.Neutron, subnet.fields, spec.Values{"description": nil, "gateway": "", "dnsServers": nil})
	if diff := cmp.Diff(record{"description": "", "gateway_ip": nil, "dns_nameservers": []any{}}, cleared); diff != "" {
		t.Error(diff)
	}
}

func TestPlatformPorts(t *testing.T) {
	for text, want := range map[string]bool{
		`{}`: false,
		`{"device_owner": "compute:nova", "device_id": "s"}`:                       true,
		`{"device_owner": "compute:nova", "device_id": "s", "name": "mine"}`:       false,
		`{"device_owner": "compute:nova", "device_id": "s", "tags": ["invctl:m"]}`: false,
		`{"device_owner": "network:dhcp", "device_id": "d"}`:                       true,
		`{"device_owner": "network:router_interface", "device_id": "r"}`:           true,
		`{"device_owner": "Octavia", "device_id": "lb-1", "name": "octavia-lb-1"}`: true,
		`{"device_owner": "", "device_id": "lb-1", "name": "ovn-lb-vip-1"}`:        true,
		`{"device_owner": "trunk:subport", "name": "vlan-7"}`:                      false,
	} {
		if got := isPlatformPort(parseRecord(t, text)); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestNICOrderComesFromTheAddresses(t *testing.T) {
	got := macsInOrder([]byte(`{"addresses": {"z": [{"OS-EXT-IPS-MAC:mac_addr": "1"}], "a": [{"OS-EXT-IPS-MAC:mac_addr": "2"}]}}`))
	if !slices.Equal(got, []string{"1", "2"}) {
		t.Errorf("got %v", got)
	}
	if got := macsInOrder([]byte(`{"id": "just created"}`)); got != nil {
		t.Errorf("got %v from a server with no addresses", got)
	}
}

func TestServerEffects(t *testing.T) {
	for _, row := range []struct {
		effect func(spec.Edit) (spec.Effect, error)
		edit   spec.Edit
		want   spec.Effect
	}{
		{powerEffect, spec.Edit{Before: running, After: stopped}, spec.Restart},
		{powerEffect, spec.Edit{Before: stopped, After: running}, spec.Live},
		{resizeEffect, spec.Edit{Live: spec.Values{"powerState": running}}, spec.Restart},
		{resizeEffect, spec.Edit{Live: spec.Values{"powerState": stopped}}, spec.Live},
		{resizeEffect, spec.Edit{Live: spec.Values{"powerState": running, "status": "VERIFY_RESIZE"}}, spec.Live},
	} {
		if got, err := row.effect(row.edit); got != row.want || err != nil {
			t.Errorf("%+v: got %v, %v", row.edit, got, err)
		}
	}
}

func TestSchemaIsSound(t *testing.T) {
	if err := New().Schema().Check(); err != nil {
		t.Error(err)
	}
}

func TestExamplesLoad(t *testing.T) {
	for _, path := range examples(t) {
		if _, err := spec.Load(spec.Input{Paths: []string{path}}, []*spec.Schema{New().Schema()}); err != nil {
			t.Error(err)
		}
	}
}

func examples(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("../../examples/openstack/*.yaml")
	if len(paths) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	return paths
}
