package openstack

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/invctl/invctl/engine"
)

// These are failures on a host, which the lab's drivers never have.

// Case 70.
func TestWhatAHostGivesUpFailsWithItsReason(t *testing.T) {
	t.Parallel()
	for action, row := range map[string]struct{ request, document string }{
		"stop":             {"POST %saction", "spec: {powerState: stopped}"},
		"attach_volume":    {"POST %sos-volume_attachments", "spec: {volumes: [data]}"},
		"detach_interface": {"DELETE %sos-interface/p1", "spec: {nics: []}, ownership: {nics: exclusive}"},
	} {
		s, server := newStage(t), stagedNova+"servers/s1/"
		s.has(stagedNova+"servers/detail", "server", fixedText(fmt.Sprintf(stagedServer, "ACTIVE", "")))
		s.has(stagedNeutron+"ports", "port", fixedText(fmt.Sprintf(stagedPort, "")))
		s.has(stagedCinder+"volumes/detail", "volume", fixedText(`{"id": "v1", "name": "data", "size": 1, "status": "available", "multiattach": false}`))
		s.on(fmt.Sprintf(row.request, server), always(http.StatusAccepted, ""))
		s.on("GET "+server+"os-instance-actions", always(http.StatusOK, `{"instanceActions": [{"request_id": "r1", "action": "`+action+`", "message": "Error"}]}`))
		s.on("GET "+server+"os-instance-actions/r1", always(http.StatusOK,
			`{"instanceAction": {"request_id": "r1", "events": [{"event": "compute_`+action+`", "result": "Error", "details": "The host is busy."}]}}`))
		d := s.driver()
		_, err := d.Apply(d.Load(stagedFile("Server", "web", row.document)), engine.Options{})
		wantError(t, err, "compute_"+action+" failed: The host is busy")
	}
}

// Case 70.
func TestAChangeThatFailsItsLoadBalancerFails(t *testing.T) {
	t.Parallel()
	const octavia = "/east/lb/v2/lbaas/"
	s, status, description := newStage(t), "ACTIVE", ""
	s.has(octavia+"loadbalancers", "loadbalancer", func() string { return `{"id": "lb1", "name": "lb", "provisioning_status": "` + status + `"}` })
	s.has(octavia+"pools", "pool", func() string {
		return `{"id": "p1", "name": "web", "provisioning_status": "ACTIVE", "loadbalancers": [{"id": "lb1"}], "description": "` + description + `"}`
	})
	s.on("PUT "+octavia+"pools/p1", func(string) (int, string) { status, description = "ERROR", "new"; return http.StatusOK, "" })
	d := s.driver()
	files := d.Load(stagedFile("Pool", "web", "spec: {description: new}"))
	_, err := d.Apply(files, engine.Options{})
	wantError(t, err, "its load balancer lb1 has failed")
	_, err = d.Plan(files, deleteUnowned)
	wantError(t, err, "delete --cascade lb1")
}
