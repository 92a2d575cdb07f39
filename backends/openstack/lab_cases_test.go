//go:build openstacklab

package openstack

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/engine"
)

func TestAnAdministratorStaysInsideTheProject(t *testing.T) {
	t.Parallel()
	a, b := newProject(t, "admin"), newProject(t)
	text := documents("Inventory/test", "Network/private", "SecurityGroup/web spec: {rules: [{protocol: tcp, ports: 80}]}")
	b.apply(text) // the same names, and the same markers
	theirs := b.named(securityGroups, "web")

	a.converge(text, prune)
	equal(t, "the other project's group", b.named(securityGroups, "web"), theirs)
	equal(t, "the rules of our own", len(a.named(securityGroups, "web").records(groupRules.many)), 3)
	a.refuses("there is no SecurityGroup", documents("SecurityGroup/x spec: {rules: [{remoteGroup: id:"+theirs.id()+"}]}"), engine.Options{})

	first, second := a.add(securityGroups, `"name": "twin"`), a.add(securityGroups, `"name": "twin"`)
	a.refuses(first, documents("SecurityGroup/twin"), engine.Options{})
	a.refuses(second, documents("SecurityGroup/twin"), engine.Options{})
}

func TestAnImageChangeNeedsReplace(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	other := p.do(api.Glance, http.MethodPost, "images", `{"name": "other", "disk_format": "raw", "container_format": "bare"}`).id()
	if _, err := p.Send(t.Context(), api.Request{
		Service: api.Glance, Method: http.MethodPut, Path: images.itemPath(other) + "/file", Body: "any bytes will do",
		Headers: map[string]string{"Content-Type": "application/octet-stream"},
	}); err != nil {
		t.Fatal(err)
	}
	text := appNetwork("Port/p spec: {network: app}", "Volume/data spec: {size: 1GiB}",
		"Server/s spec: {image: blank, flavor: m1.tiny, nics: [{port: p}], volumes: [data]}")
	p.apply(text)
	old, changed := p.named(servers, "s").id(), strings.Replace(text, "blank", "other", 1)
	p.refuses("--replace Server/s", changed, engine.Options{})

	d := p.driver()
	d.Options.Consent = engine.Consent{DataLoss: []string{"Server/another"}}
	_, err := d.Apply(d.Load(changed), replace("Server", "s"))
	wantError(t, err, "--allow-data-loss")
	p.wantWrites()

	p.converge(changed, replace("Server", "s"))
	replaced := p.named(servers, "s")
	if replaced.id() == old || replaced.record("image").id() != other || len(p.all(servers)) != 1 {
		t.Errorf("the server was not replaced: %v", p.all(servers))
	}
	equal(t, "the port's server", serverOf(p.named(ports, "p")), replaced.id())
	equal(t, "the volumes", replaced.ids(attachedVolumes), []string{p.named(volumes, "data").id()})
}

func TestGroupsOnAServerAndOnItsPort(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := func(server string) string {
		return appNetwork("SecurityGroup/a", "SecurityGroup/b", "Port/p spec: {network: app, securityGroups: [a]}, ownership: {securityGroups: exclusive}",
			"Server/s spec: {image: blank, flavor: m1.tiny, nics: [{port: p}]"+server)
	}
	p.apply(text("}"))
	p.Reset()
	p.apply(text(", description: edited}"))
	p.wantWrites("PUT servers/ID")
	equal(t, "the port's groups", p.groupsOn(p.named(ports, "p")), []string{"a"})

	p.apply(text(", securityGroups: [b]}, ownership: {securityGroups: exclusive}"))
	equal(t, "the port's groups", p.groupsOn(p.named(ports, "p")), []string{"a", "b"})
}

func TestSwappingAServersGroup(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := func(group string) string {
		return appNetwork("SecurityGroup/"+group, tinyServer("s", "securityGroups: ["+group+"]"))
	}
	p.apply(text("old"))
	var during [][]string
	port := p.all(ports, "device_id", p.named(servers, "s").id())[0].id()
	p.Reset()
	p.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "PUT ports/ID" {
			during = append(during, p.groupsOn(p.all(ports, "id", port)[0]))
		}
		return tap.None
	})
	p.converge(text("new"), prune)
	p.wantWrites("POST security-groups", "PUT security-groups/ID/tags", "PUT security-groups/ID", "PUT ports/ID", "PUT ports/ID", "DELETE security-groups/ID")
	equal(t, "the groups before each write", during, [][]string{{"old"}, {"new", "old"}})
	equal(t, "the groups at the end", p.groupsOn(p.all(ports, "id", port)[0]), []string{"new"})
}

func TestGroupsThatNameEachOther(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := documents("Inventory/test", "SecurityGroup/a spec: {rules: [{remoteGroup: b}]}", "SecurityGroup/b spec: {rules: [{remoteGroup: a}]}")
	p.apply(text)
	// Deleting a would silently take this rule along.
	theirs := p.add(securityGroups, `"name": "theirs"`)
	rule := p.add(groupRules, `"security_group_id": %q, "direction": "ingress", "remote_group_id": %q`, theirs, p.named(securityGroups, "a").id())
	p.refuses("SecurityGroup/theirs", text, engine.Options{Mode: engine.DeleteMode})
	p.do(api.Neutron, http.MethodDelete, groupRules.itemPath(rule), "")
	p.converge(text, engine.Options{Mode: engine.DeleteMode})
	equal(t, "the number of groups", len(p.all(securityGroups)), 2)
}

func TestRouterChangesAreSingleCalls(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := func(router string) string {
		return appNetwork("Subnet/more spec: {network: app, cidr: 10.0.1.0/24}", "Port/p spec: {network: app, addresses: [{subnet: app}]}",
			"FloatingIP/f spec: {network: public, port: p}", "Router/edge spec: {externalNetwork: public, "+router+"}")
	}
	p.apply(text("subnets: [app]"))
	edge := p.named(routers, "edge").id()
	kept := p.all(ports, "device_id", edge)[0].id()

	// A failure at the only write leaves the interface that was there.
	p.Reset()
	p.once("PUT routers/ID/add_router_interface", tap.Refuse)
	d := p.driver()
	_, err := d.Apply(d.Load(text("subnets: [app, more]")), engine.Options{})
	wantError(t, err, "refused by the test")
	p.apply(text("subnets: [app, more]"))
	p.wantWrites("PUT routers/ID/add_router_interface", "PUT routers/ID/add_router_interface")
	interfaces := p.all(ports, "device_id", edge)
	if len(interfaces) != 2 || !slices.ContainsFunc(interfaces, func(port record) bool { return port.id() == kept }) {
		t.Errorf("the interfaces are %v", interfaces)
	}

	// Somebody adds a route between invctl's read and its write.
	p.once("PUT routers/ID/add_extraroutes", tap.None, func() {
		p.do(api.Neutron, http.MethodPut, routers.itemPath(edge)+"/add_extraroutes", `{"router": {"routes": [{"destination": "10.8.0.0/16", "nexthop": "10.0.0.8"}]}}`)
	})
	routed := text("subnets: [app, more], routes: [{destination: 10.9.0.0/16, nextHop: 10.0.1.9}]")
	p.apply(routed)
	equal(t, "the number of routes", len(p.named(routers, "edge").records("routes")), 2)

	p.converge(routed, engine.Options{Mode: engine.DeleteMode})
	equal(t, "the number of routers and networks", len(p.all(routers))+len(p.all(networks)), 0)
}

func TestAPortsGroupsSurviveAnotherWriter(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := func(groups string) string {
		return appNetwork("SecurityGroup/a", "SecurityGroup/b", "Port/p spec: {network: app, securityGroups: "+groups+"}")
	}
	p.apply(text("[a]"))
	theirs := p.add(securityGroups, `"name": "theirs"`)
	p.once("PUT ports/ID", tap.None, func() {
		p.do(api.Neutron, http.MethodPut, ports.itemPath(p.named(ports, "p").id()), `{"port": {"security_groups": [%q, %q]}}`, theirs, p.named(securityGroups, "a").id())
	})
	p.apply(text("[a, b]"))
	equal(t, "the port's groups", p.groupsOn(p.named(ports, "p")), []string{"a", "b", "theirs"})
}

// Kill points inside one server's create; those at the create itself are in TestServerDefaultsWithFaults.
func TestAKilledRunLeavesOneServer(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	cli := p.cli()
	p.apply(appNetwork())
	var lines []string
	for i, at := range []string{"POST servers", "GET servers/ID", "POST servers/ID/action os-stop", "POST servers/ID/metadata"} {
		lines = append(lines, tinyServer("s"+string(rune('a'+i)), "powerState: stopped"))
		file, killed := cli.File(appNetwork(lines...)), make(chan func() error, 1)
		p.once(at, tap.LoseReply, func() {
			if err := (<-killed)(); err != nil {
				t.Error(err)
			}
		})
		process, wait := cli.Start("apply", "--yes", "-f", file)
		killed <- process.Kill
		equal(t, "the status of the run killed at "+at, wait().Status, -1)
		cli.Apply("-f", file)
		equal(t, "the number of servers after a kill at "+at, len(p.all(servers)), i+1)
		equal(t, "the number of ports", len(p.all(ports)), i+1)
	}
}

func TestABusyLoadBalancerGetsOnePool(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	lines := []string{"LoadBalancer/lb spec: {subnet: app}"}
	p.apply(appNetwork(lines...))
	balancer := p.named(loadBalancers, "lb").id()
	withPool := func(name string) string {
		lines = append(lines, "Pool/"+name+" spec: {loadBalancer: lb, protocol: tcp}")
		p.Reset()
		return appNetwork(lines...)
	}

	p.once("POST pools", tap.LoseReply)
	p.apply(withPool("lost"))
	equal(t, "the creates after a lost reply", p.count("POST pools"), 1)

	p.once("POST pools", tap.None, func() { // somebody else's write gets there first
		p.do(api.Octavia, http.MethodPut, loadBalancers.itemPath(balancer), `{"loadbalancer": {"description": "busy"}}`)
	})
	p.apply(withPool("busy"))

	p.Intercept(func(call tap.Call) tap.Fault {
		return map[bool]tap.Fault{true: tap.Busy}[call.Method == "POST pools"]
	})
	d := p.driver()
	_, err := d.Apply(d.Load(withPool("never")), engine.Options{})
	wantError(t, err, "HTTP 503")
	equal(t, "the attempts", p.count("POST pools"), 10)
	equal(t, "the number of pools", len(p.all(pools)), 2)
}

// hugeFlavor makes a flavor that fits on no host, and returns a reference to it.
func (p *project) hugeFlavor() string {
	p.t.Helper()
	id := asAdmin(p.t).do(api.Nova, http.MethodPost, "flavors",
		`{"flavor": {"name": %q, "vcpus": 100000, "ram": 512, "disk": 1, "os-flavor-access:is_public": false}}`, p.Project).record("flavor").id()
	asAdmin(p.t).do(api.Nova, http.MethodPost, flavors.itemPath(id)+"/action", `{"addTenantAccess": {"tenant": %q}}`, p.Project)
	return "id:" + id
}

// Cases 69, 70 and 71.
func TestAFailedServerIsReported(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	d := p.driver()
	text := documents("Inventory/test", "Server/huge spec: {image: blank, flavor: "+p.hugeFlavor()+", nics: [], availabilityZone: nova}")
	p.onceEach(t, map[string]tap.Fault{"POST servers": tap.BusyAfter})
	_, err := d.Apply(d.Load(text), engine.Options{})
	wantError(t, err, "No valid host")
	p.refuses("No valid host", text, engine.Options{})
	equal(t, "the number of servers", len(p.all(servers)), 1)
	d.MustApply(d.Load(text), engine.Options{Mode: engine.DeleteMode})
	equal(t, "the number of servers", len(p.all(servers)), 0)
}

func TestAnInterruptedResizeIsConfirmed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := documents("Inventory/test", "Server/s spec: {image: blank, flavor: m1.tiny, nics: []}")
	p.apply(text)
	bigger := strings.Replace(text, "m1.tiny", "m1.small", 1)
	p.once("POST servers/ID/action confirmResize", tap.Refuse)
	d := p.driver()
	_, err := d.Apply(d.Load(bigger), engine.Options{})
	wantError(t, err, "refused by the test")

	p.Reset()
	d.Options.Consent = engine.Consent{}
	d.MustApply(d.Load(bigger), engine.Options{})
	p.wantWrites("POST servers/ID/action confirmResize")
	equal(t, "the status", p.named(servers, "s").text("status"), "ACTIVE")
}

func TestVolumesAreNeverLostUnseen(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	root := p.add(volumes, `"name": "root", "size": 1, "imageRef": %q`, p.named(images, "blank").id())
	p.add(servers, `"name": "s", "flavorRef": "1", "networks": "none", "block_device_mapping_v2": [
		{"boot_index": 0, "uuid": %q, "source_type": "volume", "destination_type": "volume", "delete_on_termination": true}]`, root)
	d, deletion := p.driver(), engine.Options{Mode: engine.DeleteMode, Unowned: true}
	onlyServer := documents("Inventory/test", "Server/s")
	equal(t, "the losses", d.MustPlan(d.Load(onlyServer), deletion).Operations[0].Losses, []string{"volume " + root + " (1GiB)"})

	// Once an inventory owns the volume, it outlives the server.
	onlyVolume := documents("Inventory/test", "Volume/root spec: {size: 1GiB}")
	p.converge(onlyVolume, engine.Options{Adopt: true})
	p.converge(onlyServer, deletion)
	p.await(volumes, root, func(found record) bool { return found == nil || found.text("status") == "available" })
	equal(t, "the volume", p.named(volumes, "root").id(), root)

	p.apply(strings.Replace(onlyVolume, "1GiB", "2GiB", 1))
	p.refuses("cannot shrink", onlyVolume, engine.Options{})
	p.add(snapshots, `"name": "nightly", "volume_id": %q`, root)
	p.refuses("Snapshot/nightly", onlyVolume, deletion)
}

func TestAVolumeIsNotTakenFromAServerThatThePlanDidNotName(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const bare = " spec: {image: blank, flavor: m1.tiny, nics: []}"
	p.apply(documents("Server/a"+bare, "Server/b"+bare, "Volume/v spec: {size: 1GiB}"))
	d, data := p.driver(), p.named(volumes, "v").id()
	_, err := d.Apply(d.Load(documents("Volume/v spec: {server: a}")), engine.Options{}, func() {
		p.do(api.Nova, http.MethodPost, servers.itemPath(p.named(servers, "b").id())+"/os-volume_attachments", `{"volumeAttachment": {"volumeId": %q}}`, data)
		p.await(volumes, data, func(found record) bool { return found.text("status") == "in-use" })
	})
	wantError(t, err, "HTTP 400")
	equal(t, "the other server's volumes", p.named(servers, "b").ids(attachedVolumes), []string{data})
}

func TestReleaseAndAdoptLeaveTheUsersTagsAlone(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := documents("Inventory/test", "Network/n spec: {tags: [mine], description: text}", "Volume/v spec: {size: 1GiB, metadata: {mine: x}}")
	p.apply(text)
	p.converge(text, engine.Options{Mode: engine.ReleaseMode})
	equal(t, "the tags", p.named(networks, "n").texts("tags"), []string{"mine"})
	equal(t, "the metadata", p.named(volumes, "v").record("metadata"), record{"mine": "x"})

	// A key that changes only in case gives a tag that Neutron takes for the old one.
	p.converge(text, engine.Options{Adopt: true})
	p.apply(strings.Replace(text, "{name: n}", "{name: N, renamedFrom: n}", 1))
	equal(t, "the number of tags", len(p.named(networks, "N").texts("tags")), 2)
}
