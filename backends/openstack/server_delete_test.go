package openstack

import (
	"fmt"
	"net/http"
	"testing"
)

// Nova shows a server as DELETED until it has told Placement, and its group has it until then.
func TestADeleteEndsWhenNovaHasForgottenTheServer(t *testing.T) {
	t.Parallel()
	c, looks := newSoftCloud(t, "ACTIVE", ""), 0
	c.on(softDelete, func(string) (int, string) { c.status = "DELETED"; return http.StatusNoContent, "" })
	c.on("GET "+stagedNova+"servers/s1", func(string) (int, string) {
		if c.status == "DELETED" {
			if looks++; looks > 4 {
				c.status = ""
			}
		}
		if c.status == "" {
			return http.StatusNotFound, ""
		}
		return http.StatusOK, `{"server": ` + fmt.Sprintf(stagedServer, c.status, `{"id": "v1"}`) + `}`
	})
	d := c.driver()
	d.MustApply(d.Load(stagedFile("Server", "web", "")), deleteUnowned)
	if c.status != "" {
		t.Errorf("the run ended while the server was %s", c.status)
	}
}

func TestARootVolumeThatCinderFailsToDeleteFailsTheRun(t *testing.T) {
	t.Parallel()
	s, gone := newStage(t), false
	s.has(stagedNova+"servers/detail", "server", func() string {
		return map[bool]string{false: fmt.Sprintf(stagedServer, "ACTIVE", `{"id": "v1", "delete_on_termination": true}`)}[gone]
	})
	s.has(stagedCinder+"volumes/detail", "volume", func() string {
		return fmt.Sprintf(`{"id": "v1", "size": 1, "bootable": "true", "attachments": [{"server_id": "s1", "device": "/dev/vda"}], "status": %q}`,
			map[bool]string{false: "in-use", true: "error_deleting"}[gone])
	})
	s.on("GET "+stagedCinder+"messages", always(http.StatusOK, `{"messages": [{"id": "m1", "resource_uuid": "v1", "user_message": "The backend is down."}]}`))
	s.on(softDelete, func(string) (int, string) { gone = true; return http.StatusNoContent, "" })
	d := s.driver()
	_, err := d.Apply(d.Load(stagedFile("Server", "web", "")), deleteUnowned)
	wantError(t, err, "has gone, but not its volume v1 (1GiB): OpenStack has left it in the state error_deleting")
}
