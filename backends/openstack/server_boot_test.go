package openstack

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/engine"
)

func TestTheNewestImage(t *testing.T) {
	t.Parallel()
	s := newEstate(t)
	s.lists("/east/image/v2/images",
		`{"id": "i1", "name": "debian-1", "status": "active", "created_at": "2024-01-01T00:00:00Z"}`,
		`{"id": "i2", "name": "debian-2", "status": "active", "created_at": "2024-03-01T00:00:00Z"}`,
		`{"id": "i3", "name": "debian-3", "status": "active", "created_at": "2024-02-01T00:00:00Z"}`,
		`{"id": "i4", "name": "debian-4", "status": "queued", "created_at": "2025-01-01T00:00:00Z"}`,
		`{"id": "i5", "name": "debian-5", "status": "active", "created_at": "2025-01-01T00:00:00Z", "os_hidden": true}`,
		`{"id": "i6", "name": "debian-6", "status": "active", "created_at": "2025-01-01T00:00:00Z", "visibility": "community", "owner": "stranger"}`,
		`{"id": "i7", "name": "twin-1", "status": "active", "created_at": "2025-01-01T00:00:00Z"}`,
		`{"id": "i8", "name": "twin-2", "status": "active", "created_at": "2025-01-01T00:00:00Z"}`)
	d := s.driver()
	plan := func(name, glob string, options engine.Options) (*engine.Plan, error) {
		return d.Plan(d.Load(inventory("Server/"+name+" spec: {image: 'newest:"+glob+"', flavor: small, nics: [{network: app}]}")), options)
	}
	for name, options := range map[string]engine.Options{"new": {}, "web": replace("Server", "web")} {
		if p, err := plan(name, "debian-*", options); err != nil || !strings.Contains(conformance.Describe(p), "debian-2") {
			t.Errorf("%s is not made from debian-2: %v", name, err)
		}
	}
	for _, glob := range []string{"debian-*", "gone-*"} {
		if p, err := plan("web", glob, engine.Options{}); err != nil || len(p.Operations) > 0 {
			t.Errorf("with %s, the server that exists does not stay as it is: %v", glob, err)
		}
	}
	_, err := plan("new", "debian-4*", engine.Options{})
	wantError(t, err, `no usable Image has a name that matches "debian-4*"`)
	_, err = plan("new", "twin-?", engine.Options{})
	wantError(t, err, "could be")
}

func TestServerGroups(t *testing.T) {
	t.Parallel()
	s := newEstate(t)
	s.lists(stagedNova+"os-server-groups", `{"id": "a", "name": "apart", "policy": "anti-affinity", "rules": {}, "members": ["web"]}`,
		`{"id": "b", "name": "pairs", "policy": "anti-affinity", "rules": {"max_server_per_host": "2"}, "members": []}`)
	d := s.driver()
	d.MustPlanEmpty(d.Load(inventory("Server/web spec: {serverGroup: apart}", "ServerGroup/apart spec: {maxPerHost: 1}")), engine.Options{})
	exported := d.Export(engine.Query{}, engine.ExportOptions{})
	if !strings.Contains(exported, "serverGroup: apart") || !strings.Contains(exported, "maxPerHost: 2") || strings.Contains(exported, "maxPerHost: 1") {
		t.Errorf("the export is:\n%s", exported)
	}
	_, err := d.Plan(d.Load(inventory("Server/web spec: {serverGroup: pairs}")), engine.Options{})
	wantError(t, err, "--replace Server/web")
	_, err = d.Plan(d.Load(inventory("ServerGroup/apart")), engine.Options{Mode: engine.DeleteMode, Unowned: true})
	wantError(t, err, "Server/web")

	// A cloud that does not offer groups still has servers.
	s.on("GET "+stagedNova+"os-server-groups", always(http.StatusForbidden, ""))
	d.MustPlanEmpty(d.Load(inventory("Server/web spec: {flavor: small}")), engine.Options{})
	d.MustPlan(d.Load(inventory("Server/web")), engine.Options{Mode: engine.DeleteMode})
	if exported := d.Export(engine.Query{}, engine.ExportOptions{}); !strings.Contains(exported, "name: web") || strings.Contains(exported, "serverGroup") {
		t.Errorf("the export is:\n%s", exported)
	}
}

func TestAVolumeGrowsBeforeANewServerTakesIt(t *testing.T) {
	t.Parallel()
	s := newCatalogue(t)
	s.lists(stagedCinder+"volumes/detail", `{"id": "v", "name": "v", "size": 1, "status": "available"}`)
	d := s.driver()
	p := d.MustPlan(d.Load(inventory(serverWith("nics: [], volumes: [v]"), "Volume/v spec: {size: 2GiB}")), engine.Options{})
	if grow, create := p.Operations[0], p.Operations[1]; grow.Action != engine.Update || !slices.Contains(create.DependsOn, grow.ID) {
		t.Error(conformance.Describe(p))
	}
}

func TestADataVolumeIsNotTakenForARootThatIsYetToBeMade(t *testing.T) {
	t.Parallel()
	s := newCatalogue(t)
	s.lists(stagedCinder+"volumes/detail", `{"id": "v", "name": "v", "size": 1, "status": "reserved", "bootable": "false"}`)
	s.lists(stagedNova+"servers/detail", `{"id": "x", "name": "x", "status": "BUILD", "image": "", "metadata": {},
		"flavor": {"original_name": "m1.tiny"}, "os-extended-volumes:volumes_attached": [{"id": "v"}]}`)
	d := s.driver()
	d.MustPlanEmpty(d.Load(inventory(serverWith("rootVolumeSize: 5GiB, volumes: [v]"))), engine.Options{})
}
