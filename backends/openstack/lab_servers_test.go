//go:build openstacklab

package openstack

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/engine"
)

// Case 53.
func TestAnExportMakesItsServerAgain(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.do(api.Nova, http.MethodPost, keyPairs.path, `{"keypair": {"name": "deploy", "public_key": %q}}`, publicKey)
	blank := p.named(images, "blank").id()
	old := p.add(servers, `"name": "s", "flavorRef": "1", "imageRef": %q, "networks": "none", "key_name": "deploy", "config_drive": true`, blank)
	p.add(volumes, `"name": "root", "size": 1, "imageRef": %q`, blank)
	exported := p.cli().Must("export", "--backend", "openstack", "--inventory", "test", "--ownership", "exclusive")
	p.converge(exported, engine.Options{Adopt: true})

	exported = p.cli().Must("export", "--backend", "openstack", "--inventory", "test") // with no pins
	p.converge(exported, engine.Options{Replace: []engine.Pattern{{Kind: "Server", Name: "s"}, {Kind: "Volume", Name: "root"}}})
	made := p.named(servers, "s")
	equal(t, "whether the server is new, its key pair and its drive", []any{made.id() != old, made["key_name"], made["config_drive"]}, []any{true, "deploy", "True"})
	equal(t, "the volume's image", p.named(volumes, "root").record("volume_image_metadata").text("image_id"), blank)

	p.do(api.Nova, http.MethodDelete, keyPairs.itemPath("deploy"), "")
	result := p.cli().Run("export", "--backend", "openstack")
	if strings.Contains(result.Stdout, "keyPair") || !strings.Contains(result.Stderr, "the key pair deploy") {
		t.Errorf("with the key pair gone, the export is:\n%s%s", result.Stdout, result.Stderr)
	}
}

// Case 67.
func TestAServerWithAnImageAndARootVolume(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	blank := p.named(images, "blank").id()
	root, data := p.add(volumes, `"name": "root", "size": 1, "imageRef": %q`, blank), p.add(volumes, `"name": "data", "size": 1`)
	id := p.add(servers, `"name": "s", "flavorRef": "1", "imageRef": %q, "networks": "none", "block_device_mapping_v2": [
		{"boot_index": 0, "uuid": %q, "source_type": "volume", "destination_type": "volume", "delete_on_termination": true},
		{"uuid": %q, "source_type": "volume", "destination_type": "volume", "delete_on_termination": true}]`, blank, root, data)
	d := p.driver()
	exported := d.Export(engine.Query{}, engine.ExportOptions{})
	d.MustPlanEmpty(d.Load(exported), engine.Options{})

	// Shelved, it is in no zone.
	p.do(api.Nova, http.MethodPost, servers.itemPath(id)+"/action", `{"shelve": null}`)
	p.await(servers, id, func(found record) bool { return !found.has("OS-EXT-AZ:availability_zone") && !serverLife.busy(found) })
	equal(t, "its status", p.named(servers, "s").text("status"), "SHELVED_OFFLOADED")
	p.apply(documents("Server/s spec: {availabilityZone: nova, powerState: running}"))
	equal(t, "its status", p.named(servers, "s").text("status"), "ACTIVE")

	operations := d.MustPlan(d.Load(exported), deleteOnly("Server", "s")).Operations
	equal(t, "the losses", operations[len(operations)-1].Losses, []string{"volume " + root + " (1GiB)"})
	d.MustApply(d.Load(exported), deleteOnly("Server", "s"))
	p.await(volumes, root, func(found record) bool { return found == nil })
	equal(t, "the number of servers", len(p.all(servers)), 0)
	equal(t, "the data volume", p.named(volumes, "data").text("status"), "available")
}

// Case 67.
func TestNICsWithAndWithoutPortSecurity(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.apply(appNetwork("Network/open spec: {portSecurity: false}", "Subnet/open spec: {network: open, cidr: 10.1.0.0/24}", "SecurityGroup/web",
		"Server/s spec: {image: blank, flavor: m1.tiny, nics: [{network: app}, {network: open}], securityGroups: [web]}"))
	equal(t, "the status", p.named(servers, "s").text("status"), "ACTIVE")
	for name, want := range map[string][]string{"app": {"web"}, "open": nil} {
		equal(t, "the groups on "+name, p.groupsOn(p.all(ports, "network_id", p.named(networks, name).id())[0]), want)
	}
}

// Case 67.
func TestImagesAndVolumeTypesByEveryName(t *testing.T) {
	t.Parallel()
	p, other := newProject(t), newProject(t)
	upload := func(owner *project, name, attrs string) string {
		id := owner.do(api.Glance, http.MethodPost, "images", `{"name": %q, "disk_format": "raw", "container_format": "bare", `+attrs+`}`, name).id()
		if _, err := owner.Send(t.Context(), api.Request{
			Service: api.Glance, Method: http.MethodPut, Path: images.itemPath(id) + "/file", Body: "any bytes will do",
			Headers: map[string]string{"Content-Type": "application/octet-stream"},
		}); err != nil {
			t.Fatal(err)
		}
		return id
	}
	want := map[string]string{
		"community": upload(other, "offered-"+p.Project, `"visibility": "community"`),
		"hidden":    upload(p, "old", `"os_hidden": true`),
		"current":   upload(p, "debian", `"os_hidden": false`),
		"previous":  upload(p, "debian", `"os_hidden": true`),
	}
	upload(other, "debian", `"visibility": "community"`)
	types := p.all(volumeTypes)
	typeID := types[slices.IndexFunc(types, func(found record) bool { return found.text("name") == "__DEFAULT__" })].id()
	text := documents("Volume/community spec: {size: 1GiB, image: offered-"+p.Project+"}", "Volume/hidden spec: {size: 1GiB, image: old, type: "+typeID+"}",
		"Volume/current spec: {size: 1GiB, image: debian}", "Volume/previous spec: {size: 1GiB, image: debian (hidden)}")
	p.apply(text)
	for name, id := range want {
		equal(t, "the image of "+name, p.named(volumes, name).record("volume_image_metadata").text("image_id"), id)
	}
	p.refuses("--replace Volume/hidden", strings.Replace(text, typeID, want["hidden"], 1), engine.Options{})
}

func TestARootVolumeGoesWithItsServer(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := inventory("Volume/data spec: {size: 1GiB}", "ServerGroup/apart spec: {policy: anti-affinity, maxPerHost: 2}",
		"Server/s spec: {image: blank, rootVolumeSize: 2GiB, flavor: m1.tiny, nics: [], volumes: [data], serverGroup: apart}")
	p.apply(text)
	equal(t, "the volumes that were attached after the boot", p.count("POST servers/ID/os-volume_attachments"), 0)
	old, d := p.named(volumes, "").id(), p.driver()
	exported := d.Export(engine.Query{}, engine.ExportOptions{})
	if !strings.Contains(exported, "rootVolumeSize: 2GiB") || strings.Contains(exported, "bootVolume") || strings.Count(exported, "kind: Volume") != 1 {
		t.Errorf("the export is:\n%s", exported)
	}
	// The first release exported such a volume by itself.
	d.MustPlanEmpty(d.Load(inventory("Server/s spec: {bootVolume: 'id:"+old+"'}")), engine.Options{})

	plan := d.MustPlan(d.Load(text), replace("Server", "s"))
	equal(t, "the losses", plan.Operations[len(plan.Operations)-1].Losses, []string{"volume " + old + " (2GiB)"})
	p.converge(text, replace("Server", "s"))
	equal(t, "the number of volumes", len(p.all(volumes)), 2)
	equal(t, "the data volume's server", p.named(volumes, "data").records("attachments")[0].text("server_id"), p.named(servers, "s").id())

	root := p.named(volumes, "").id()
	p.add(snapshots, `"volume_id": %q, "force": true`, root)
	plan = d.MustPlan(d.Load(text), deleteUnowned)
	if !slices.ContainsFunc(plan.Operations, func(op engine.Operation) bool {
		return strings.Contains(fmt.Sprint(op.Losses), root+" (2GiB); but while it has snapshots")
	}) {
		t.Errorf("the plan does not say that the root volume stays:\n%s", conformance.Describe(plan))
	}
	d.MustApply(d.Load(text), deleteUnowned)
	equal(t, "the volumes that are left", p.census()["volumes"], []string{root})
}
