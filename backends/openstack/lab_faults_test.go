//go:build openstacklab

package openstack

import (
	"net/http"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/engine"
)

// Cases 68 and 71.
func TestNoLateCallIsDropped(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := func(server string) string {
		return appNetwork("Network/open spec: {portSecurity: false}", "Subnet/open spec: {network: open, cidr: 10.1.0.0/24}",
			"SecurityGroup/web", "Volume/v spec: {size: 1GiB}", "Server/s spec: {image: blank, securityGroups: [web], "+server+"}, ownership: {nics: exclusive}")
	}
	check := func(status, flavor string, attached int) {
		t.Helper()
		found := p.named(servers, "s")
		equal(t, "the server", []any{found["status"], found.record("flavor")["original_name"], len(found.ids(attachedVolumes))}, []any{status, flavor, attached})
		equal(t, "its groups", p.groupsOn(p.all(ports, "network_id", p.named(networks, "app").id())[0]), []string{"web"})
	}

	p.onceEach(t, map[string]tap.Fault{"POST servers": tap.BadGatewayAfter, "PUT ports/ID": tap.BadGateway, "POST servers/ID/action os-stop": tap.BusyAfter})
	p.apply(text("flavor: m1.tiny, nics: [{network: app, address: 10.0.0.5}, {network: open}], powerState: stopped"))
	check("SHUTOFF", "m1.tiny", 0)

	p.onceEach(t, map[string]tap.Fault{
		"DELETE servers/ID/os-interface/ID": tap.BusyAfter, "POST servers/ID/os-interface": tap.BadGatewayAfter, "PUT ports/ID": tap.Busy,
		"POST servers/ID/action os-start": tap.Busy, "POST servers/ID/os-volume_attachments": tap.BadGatewayAfter,
	})
	moved := "nics: [{network: app, address: 10.0.0.6}, {network: open}], volumes: [v]"
	p.apply(text("flavor: m1.tiny, powerState: running, " + moved))
	check("ACTIVE", "m1.tiny", 1)
	equal(t, "the volume", p.named(volumes, "v").text("status"), "in-use")

	p.Reset()
	p.onceEach(t, map[string]tap.Fault{"POST servers/ID/action resize": tap.BadGatewayAfter, "POST servers/ID/action confirmResize": tap.BusyAfter})
	p.apply(text("flavor: m1.small, " + moved))
	check("ACTIVE", "m1.small", 1)
	equal(t, "the resizes", strings.Count(strings.Join(p.actions(), " "), "resize"), 1)
}

func (p *project) actions() (names []string) {
	for _, call := range p.Writes() {
		names = append(names, call.Detail)
	}
	return names
}

// Cases 70 and 75.
func TestWhatNovaAndCinderWillNotDo(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := func(size, server string) string {
		return documents("Inventory/test", "Volume/v spec: {size: "+size+"}", "Server/s spec: {image: blank, nics: [], "+server+"}")
	}
	p.apply(text("1GiB", "flavor: m1.tiny"))
	d, id := p.driver(), p.named(servers, "s").id()
	_, err := d.Apply(d.Load(text("2000000GiB", "flavor: "+p.hugeFlavor())), engine.Options{})
	wantError(t, err, "the resize was given up: conductor_migrate_server failed")
	wantError(t, err, "the volume was not extended: extend volume:Could not find any available weighted backend")
	equal(t, "the server", p.named(servers, "s").text("status"), "ACTIVE")

	// Case 69: the second apply does not take the failed volume for a finished one.
	for range 2 {
		_, err = d.Apply(d.Load(documents("Inventory/test", "Volume/huge spec: {size: 2000000GiB}")), engine.Options{})
		wantError(t, err, "Could not find any available weighted backend")
	}

	// Nova takes no resize from a suspended server, so it is woken first.
	p.do(api.Nova, http.MethodPost, servers.itemPath(id)+"/action", `{"suspend": null}`)
	p.await(servers, id, func(found record) bool { return found.text("status") == "SUSPENDED" })
	p.refuses("apply powerState: running first", text("1GiB", "flavor: m1.small"), engine.Options{})
	p.apply(text("1GiB", "flavor: m1.small, powerState: running"))
	p.refuses("a resize cannot shrink", text("1GiB", "flavor: m1.tiny"), engine.Options{})

	p.do(api.Nova, http.MethodPost, servers.itemPath(id)+"/action", `{"lock": null}`)
	p.refuses("openstack server unlock "+id, text("1GiB", "powerState: stopped"), engine.Options{})
	p.apply(text("1GiB", "description: locked, tags: [a]"))
}
