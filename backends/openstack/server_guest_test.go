package openstack

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// guests reads from a stage, and counts the requests.
func (s *stage) guests(ids ...string) (map[string]backends.GuestStatus, int64) {
	s.t.Helper()
	site, requests := testSite(s.env(), nil), &atomic.Int64{}
	site.Log = func(backends.Request) { requests.Add(1) }
	opened, err := New().Connect(s.t.Context(), site)
	if err != nil {
		s.t.Fatal(err)
	}
	requests.Store(0)
	statuses, err := opened.(backends.GuestReader).Guests(s.t.Context(), "Server", ids)
	if err != nil {
		s.t.Fatal(err)
	}
	return statuses, requests.Load()
}

func TestTheStatusOfGuests(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.lists(stagedNova+"servers/detail",
		`{"id": "web", "status": "ACTIVE", "OS-EXT-STS:power_state": 1, "OS-EXT-SRV-ATTR:hostname": "www", "addresses": {
			"front": [{"addr": "192.0.2.99", "OS-EXT-IPS:type": "floating", "OS-EXT-IPS-MAC:mac_addr": "m2"}], "back": [{"OS-EXT-IPS-MAC:mac_addr": "m1"}]}}`,
		`{"id": "rebooting", "status": "HARD_REBOOT", "OS-EXT-STS:power_state": 1}`,
		`{"id": "off", "status": "VERIFY_RESIZE", "OS-EXT-STS:power_state": 4}`,
		`{"id": "failed", "status": "ERROR", "fault": {"message": "No valid host was found. "}}`,
		`{"id": "unasked", "status": "ACTIVE"}`)
	s.lists(stagedNeutron+"ports",
		`{"id": "p1", "device_id": "web", "mac_address": "m1", "fixed_ips": [{"ip_address": "10.1.0.5"}]}`,
		`{"id": "p2", "device_id": "web", "mac_address": "m2", "fixed_ips": [{"ip_address": "2001:db8::5"}, {"ip_address": "203.0.113.5"}]}`)
	s.lists(stagedNeutron+"floatingips", `{"id": "f1", "port_id": "p1", "floating_ip_address": "192.0.2.5"}`, `{"id": "moved", "floating_ip_address": "192.0.2.99"}`)

	got, requests := s.guests("web", "rebooting", "off", "failed", "gone")
	want := map[string]backends.GuestStatus{
		"web": {
			Running: true, State: backends.GuestUnknown, UUID: "web", Hostname: "www",
			Addresses: []string{"192.0.2.5", "203.0.113.5", "2001:db8::5", "10.1.0.5"}, MACs: []string{"m2", "m1"},
		},
		"rebooting": {State: backends.GuestDown, UUID: "rebooting"},
		"off":       {State: backends.GuestDown, UUID: "off"},
		"failed":    {State: backends.GuestDown, UUID: "failed", Failure: "OpenStack has left it in the state ERROR (No valid host was found)"},
	}
	if !reflect.DeepEqual(got, want) || requests != 3 {
		t.Errorf("in %d requests, want 3:\n got %+v\nwant %+v", requests, got, want)
	}
}

func TestGuestsOnANovaThatTellsNoHostNames(t *testing.T) {
	t.Parallel()
	s, asked := newStage(t), false
	s.on("GET "+stagedNova+"servers/web", func(string) (int, string) {
		if !asked {
			asked = true
			return http.StatusNotAcceptable, `{"computeFault": {"message": "Version 2.90 is not supported by the API."}}`
		}
		return http.StatusOK, `{"server": {"id": "web", "status": "ACTIVE", "OS-EXT-STS:power_state": 1}}`
	})
	if got, _ := s.guests("web"); !got["web"].Running {
		t.Errorf("the status is %+v", got)
	}
}

func TestOnlyAPortShowsThatAGuestIsUp(t *testing.T) {
	t.Parallel()
	for form, valid := range map[string]bool{"guest": false, "address": false, "{address: 10.0.0.0/24}": false, "{port: 22}": true, "{port: 22, address: 192.0.2.0/24}": true} {
		input := spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(documents("Server/s waitFor: " + form))}
		if _, err := spec.Load(input, []*spec.Schema{New().Schema()}); (err == nil) != valid || !valid && !strings.Contains(fmt.Sprint(err), "does not show") {
			t.Errorf("waitFor: %s gives the error %v", form, err)
		}
	}
}
