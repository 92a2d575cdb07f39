package openstack

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/engine"
)

const (
	softDelete  = "DELETE " + stagedNova + "servers/s1"
	forceDelete = "POST " + stagedNova + `servers/s1/action {"forceDelete":null}`
)

// softCloud has a server with a port and a volume. As with reclaim_instance_interval, a delete only hides it from the list.
type softCloud struct {
	*stage
	status string // the server's, or "" once it is gone for good
}

func newSoftCloud(t *testing.T, status, portName string) *softCloud {
	c := &softCloud{stage: newStage(t), status: status}
	while := func(held bool, text string) string { return map[bool]string{true: text}[held] }
	c.has(stagedNova+"servers/detail", "server", func() string {
		return while(c.status != "", fmt.Sprintf(stagedServer, c.status, `{"id": "v1"}`))
	})
	c.has(stagedNeutron+"ports", "port", func() string { return while(c.status != "", fmt.Sprintf(stagedPort, portName)) })
	c.has(stagedNova+"flavors/detail", "flavor", fixedText(`{"id": "1", "name": "small"}`))
	c.on("GET /east/image/v2/images", always(http.StatusOK, `{"images": [{"id": "i1", "name": "debian"}]}`))
	c.deletable(stagedNeutron+"networks", stagedNeutron+"networks/n1", "network", fixedText(stagedNetwork))
	c.deletable(stagedCinder+"volumes/detail", stagedCinder+"volumes/v1", "volume", func() string {
		return `{"id": "v1", "name": "data", "size": 1, "attachments": [` + while(c.status != "", `{"server_id": "s1"}`) + `]}`
	})
	c.on(softDelete, func(string) (int, string) { c.status = "SOFT_DELETED"; return http.StatusNoContent, "" })
	c.on("POST "+stagedNova+"servers/s1/action", func(string) (int, string) { c.status = ""; return http.StatusAccepted, "" })
	return c
}

func (c *softCloud) deletable(list, item, one string, text func() string) {
	gone := false
	c.has(list, one, func() string { return map[bool]string{false: text()}[gone] })
	c.on("DELETE "+item, func(string) (int, string) { gone = true; return http.StatusNoContent, "" })
}

func stagedWebWith(kind, name string) string {
	return stagedFile("Server", "web", "") + fmt.Sprintf("\n---\n{apiVersion: openstack/v1, kind: %s, metadata: {name: %s}}", kind, name)
}

// Case 66.
func TestADeleteIsForcedOnlyForALaterCallThatNeedsIt(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		file   string
		writes []string
	}{
		"the server alone": {stagedFile("Server", "web", ""), []string{softDelete}},
		"with its network": {stagedWebWith("Network", "app"), []string{softDelete, forceDelete, "DELETE " + stagedNeutron + "networks/n1"}},
		"with its volume":  {stagedWebWith("Volume", "data"), []string{softDelete, forceDelete, "DELETE " + stagedCinder + "volumes/v1"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newSoftCloud(t, "ACTIVE", "")
			d := c.driver()
			warnings := fmt.Sprint(d.MustPlan(d.Load(row.file), deleteUnowned).Warnings)
			if strings.Contains(warnings, "the delete is forced") != slices.Contains(row.writes, forceDelete) {
				t.Errorf("the warnings are %s", warnings)
			}
			d.MustApply(d.Load(row.file), deleteUnowned)
			c.wantWrites(row.writes...)
		})
	}
}

func TestAServerThatWasRestoredMeanwhileIsNotForced(t *testing.T) {
	t.Parallel()
	c := newSoftCloud(t, "ACTIVE", "")
	c.on("GET "+stagedNeutron+"networks/n1", func(string) (int, string) {
		c.status = "ACTIVE"
		return http.StatusOK, `{"network": ` + stagedNetwork + `}`
	})
	d := c.driver()
	_, err := d.Apply(d.Load(stagedWebWith("Network", "app")), deleteUnowned)
	wantError(t, err, "it has been restored")
	c.wantWrites(softDelete)
}

// Case 66.
func TestAServerThatThisRunDidNotSoftDeleteIsNamed(t *testing.T) {
	t.Parallel()
	c := newSoftCloud(t, "SOFT_DELETED", "held")
	d := c.driver()
	for kind, name := range map[string]string{"Port": "held", "Volume": "data"} {
		_, err := d.Plan(d.Load(stagedFile(kind, name, "")), deleteUnowned)
		wantError(t, err, "soft-deleted")
	}
	for _, fields := range []string{"image: debian, nics: [{port: held}]", "bootVolume: data, nics: []"} {
		_, err := d.Apply(d.Load(stagedFile("Server", "new", "spec: {flavor: small, "+fields+"}")), engine.Options{})
		wantError(t, err, "openstack server delete --force s1")
	}
	c.wantWrites()
}

func TestTheSoftDeletedHolderOfAnAddressIsNamed(t *testing.T) {
	t.Parallel()
	const holder = "cc7b13e7-13aa-4fd6-9b32-7009f1d1933f"
	c := newSoftCloud(t, "SOFT_DELETED", "")
	c.on("GET "+stagedNova+"servers/"+holder, always(http.StatusOK, `{"server": {"id": "`+holder+`", "status": "SOFT_DELETED"}}`))
	c.on("POST "+stagedNova+"servers", always(http.StatusBadRequest, `{"badRequest": {"message": "Fixed IP address 10.0.0.50 is already in use on instance `+holder+`."}}`))
	d := c.driver()
	_, err := d.Apply(d.Load(stagedFile("Server", "new", "spec: {image: debian, flavor: small, nics: [{network: app, address: 10.0.0.50}]}")), engine.Options{})
	wantError(t, err, "still holds the address 10.0.0.50: run `openstack server delete --force "+holder)
}
