package openstack

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/engine"
)

// These are clouds that differ from the lab. Their replies follow the services' source.

const (
	stagedNetwork = `{"id": "n1", "name": "app", "project_id": "home", "tags": []}`
	stagedServer  = `{"id": "s1", "name": "web", "status": %q, "OS-EXT-STS:vm_state": "active", "metadata": {}, "image": {"id": "i1"},
		"flavor": {"original_name": "small", "disk": 1}, "os-extended-volumes:volumes_attached": [%s]}`
	stagedPort = `{"id": "p1", "project_id": "home", "network_id": "n1", "device_owner": "compute:nova", "device_id": "s1", "tags": [], "name": %q}`
)

var deleteUnowned = engine.Options{Mode: engine.DeleteMode, Unowned: true}

func wantWarning(t *testing.T, p *engine.Plan, part string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(p.Warnings), part) {
		t.Errorf("no warning has %q:\n%s", part, conformance.Describe(p))
	}
}

// Case 72.
func TestEveryRequestHasADeadline(t *testing.T) {
	t.Parallel()
	silent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		tap.Hang.Answer(w, r)
	}))
	t.Cleanup(silent.Close)
	for variable, timeout := range map[string]time.Duration{"OS_AUTH_URL": 10 * time.Millisecond, "OS_NETWORK_ENDPOINT_OVERRIDE": 2 * time.Second} {
		env := newStage(t).env()
		env[variable] = silent.URL + "/v3"
		site := testSite(env, nil)
		site.RequestTimeout = timeout
		c, err := New().Connect(t.Context(), site)
		if err == nil {
			_, err = c.Read(t.Context(), []backends.Selection{{Kind: "Network"}})
		}
		if !errors.Is(err, backends.ErrNoAnswer) {
			t.Errorf("with a silent %s, got the error %v", variable, err)
		}
	}
}

// Case 66.
func TestAddressesInTheCatalogGetTheirVersion(t *testing.T) {
	t.Parallel()
	for _, row := range []struct{ compute, volume, wantNova string }{
		{"/compute", "/volume", stagedNova},
		{"/compute/v2", "/volume/", stagedNova},
		{"/compute/v2/home", "/volume/v3/home", stagedNova + "home/"},
	} {
		s := newStage(t)
		s.catalog["compute"], s.catalog["volumev3"] = row.compute, row.volume
		s.has(row.wantNova+"servers/detail", "server", fixedText(fmt.Sprintf(stagedServer, "ACTIVE", "")))
		s.has(stagedCinder+"volumes/detail", "volume", fixedText(`{"id": "v1", "name": "data", "size": 1}`))
		d := s.driver()
		d.MustPlanEmpty(d.Load(stagedFile("Server", "web", "spec: {powerState: running}")), engine.Options{})
		d.MustPlanEmpty(d.Load(stagedFile("Volume", "data", "spec: {size: 1GiB}")), engine.Options{})
	}
}

// Case 66.
func TestANovaThatIgnoresMicroversionsIsNoCauseForARestart(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.has(stagedNova+"servers/detail", "server", fixedText(`{"id": "s1", "name": "web", "status": "ACTIVE", "flavor": {"id": "1"}}`))
	s.has(stagedNova+"flavors/detail", "flavor", fixedText(`{"id": "1", "name": "small"}`))
	d := s.driver()
	_, err := d.Plan(d.Load(stagedFile("Server", "web", "spec: {flavor: small}")), engine.Options{})
	wantError(t, err, "ignores microversions")
}

// Case 66.
func TestAServiceThatTheFilesDoNotUseIsAWarning(t *testing.T) {
	t.Parallel()
	const tooOld = `{"computeFault": {"code": 406, "message": "Version 2.71 is not supported by the API. Minimum is 2.1 and maximum is 2.60."}}`
	for _, row := range []struct {
		list, kind, says string
		answer           reply
		blocksDelete     bool
	}{
		{stagedNova + "servers/detail", "Server", "Nova is too old", always(http.StatusNotAcceptable, tooOld), true},
		{stagedCinder + "volumes/detail", "Volume", "HTTP 403 from Cinder", always(http.StatusForbidden, ""), false},
		{stagedCinder + "volumes/detail", "Volume", "HTTP 503 from Cinder", always(http.StatusServiceUnavailable, ""), false},
		{"/east/lb/v2/lbaas/loadbalancers", "LoadBalancer", "OS_HAS_LOAD_BALANCER=false", always(http.StatusForbidden, ""), true},
	} {
		t.Run(row.says, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			s.on("GET "+row.list, row.answer)
			s.has(stagedNeutron+"networks", "network", fixedText(stagedNetwork))
			d := s.driver()
			files := d.Load(stagedFile("Network", "app", ""))
			wantWarning(t, d.MustPlanEmpty(files, engine.Options{}), row.says)
			if _, err := d.Plan(files, deleteUnowned); row.blocksDelete {
				wantError(t, err, row.says)
			} else if err != nil {
				t.Error(err)
			}
			if !strings.Contains(row.says, "503") { // which the engine would go on retrying
				_, err := d.Plan(d.Load(stagedFile(row.kind, "x", "")), engine.Options{})
				wantError(t, err, row.says)
			}
		})
	}
}

// Case 66.
func TestAServerIsNotDeletedWithAVolumeThatCannotBeRead(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.on("GET "+stagedCinder+"volumes/detail", always(http.StatusForbidden, ""))
	s.has(stagedNova+"servers/detail", "server", fixedText(fmt.Sprintf(stagedServer, "ACTIVE", `{"id": "v1", "delete_on_termination": true}`)))
	d := s.driver()
	files := d.Load(stagedFile("Server", "web", "spec: {powerState: running}"))
	d.MustPlanEmpty(files, engine.Options{})
	_, err := d.Plan(files, deleteUnowned)
	wantError(t, err, "the volume v1 would go with it")
}

// Case 66.
func TestWithoutTagsTheMarkerStaysInTheDescription(t *testing.T) {
	t.Parallel()
	s, description := newStage(t), "old"
	network := func() string {
		return fmt.Sprintf(`{"id": "n1", "name": "app", "project_id": "home", "description": %q}`, description)
	}
	s.has(stagedNeutron+"networks", "network", network)
	s.on("PUT "+stagedNeutron+"networks/n1", func(body string) (int, string) {
		description = parseRecord(t, body).record("network").text("description")
		return http.StatusOK, "{}"
	})
	d := s.driver()
	for _, text := range []string{"old", "new"} {
		files := d.Load(stagedFile("Network", "app", "spec: {description: "+text+"}"))
		d.MustApply(files, engine.Options{Adopt: text == "old"})
		d.MustPlanEmpty(files, engine.Options{Adopt: true})
		if !strings.HasPrefix(description, text+" [invctl:1:test:") {
			t.Errorf("the description is %q", description)
		}
	}
	_, err := d.Apply(d.Load(stagedFile("Network", "app", "spec: {tags: [a]}")), engine.Options{})
	wantError(t, err, "Neutron has no tags")
	d.MustApply(d.Load(stagedFile("Network", "app", "")), engine.Options{Mode: engine.ReleaseMode})
	if description != "new" {
		t.Errorf("after a release, the description is %q", description)
	}
}
