//go:build openstacklab

package openstack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/engine"
)

// No guest boots on the lab, so each of these tests says itself when a port is open. Nothing is dialled.

const awaitsSSH = "waitFor: {port: 22}"

// probing returns a driver for which a port is open when isOpen says so, given the server's ID and the address.
func (p *project) probing(isOpen func(id, address string) bool) *conformance.Driver {
	d := p.driver()
	d.Options.Probe = func(_ context.Context, _ string, address netip.AddrPort, guest backends.GuestStatus) error {
		if !isOpen(guest.UUID, address.Addr().String()) {
			return errors.New("connection refused")
		}
		return nil
	}
	return d
}

// crash ends the wait for a guest that never comes up, with no need for a time limit.
func (p *project) crash(id string) {
	asAdmin(p.t).do(api.Nova, http.MethodPost, servers.itemPath(id)+"/action", `{"os-resetState": {"state": "error"}}`)
}

func isResized(server record) bool {
	return server.record("flavor").text("original_name") == "m1.small"
}

func TestResizesRoll(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := appNetwork(`Server/"s${each}" forEach: 1..7, spec: {image: blank, flavor: m1.tiny, nics: [{network: app}]}, ` + awaitsSSH)
	d := p.probing(func(string, string) bool { return true })
	d.MustApply(d.Load(text), engine.Options{})
	bigger := d.Load(strings.Replace(text, "m1.tiny", "m1.small", 1))

	// A server is down from the request to resize it until Nova has it active again and its port has opened.
	var mu sync.Mutex
	var asked []string
	mostDown, opened := 0, map[string]bool{}
	p.Intercept(func(call tap.Call) tap.Fault {
		if call.Detail == "resize" {
			mu.Lock()
			defer mu.Unlock()
			asked = append(asked, call.Target)
			mostDown = max(mostDown, len(slices.DeleteFunc(p.all(servers), func(found record) bool {
				return !slices.Contains(asked, found.id()) || found.text("status") == "ACTIVE" && isResized(found) && opened[found.id()]
			})))
		}
		return tap.None
	})
	resized := func() int {
		return len(slices.DeleteFunc(p.all(servers), func(found record) bool { return !isResized(found) }))
	}

	tried := map[string]bool{}
	_, err := p.probing(func(id, _ string) bool {
		mu.Lock()
		defer mu.Unlock()
		if len(asked) == 3 {
			p.crash(id)
			return false
		}
		opened[id], tried[id] = tried[id], true // at the second try
		return opened[id]
	}).Apply(bigger, engine.Options{})
	wantError(t, err, "OpenStack has left it in the state ERROR")
	equal(t, "the most servers down, and the number resized", []int{mostDown, resized()}, []int{1, 3})

	asked, mostDown = nil, 0
	p.probing(func(id, _ string) bool {
		mu.Lock()
		defer mu.Unlock()
		opened[id] = len(asked) >= 3
		return opened[id]
	}).MustApply(bigger, engine.Options{MaxUnavailable: 3})
	equal(t, "the most servers down, and the number resized", []int{mostDown, resized()}, []int{3, 7})
}

func TestAGuestIsReachedThroughItsFloatingIP(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	files := p.driver().Load(routedNetwork("Volume/data spec: {size: 1GiB}", "FloatingIP/f spec: {network: public, server: s}",
		"Server/s spec: {image: blank, flavor: m1.tiny, nics: [{network: app, address: 10.0.0.7}], volumes: [data]}, "+awaitsSSH))
	isFloating := func(_, address string) bool { return address != "10.0.0.7" }
	p.probing(isFloating).MustApply(files, engine.Options{})
	old, rest, nics := p.wiring("s")

	_, err := p.probing(func(id, address string) bool {
		if isFloating(id, address) {
			p.crash(id)
		}
		return false
	}).Apply(files, replace("Server", "s"))
	wantError(t, err, "the new one was deleted")
	id, restAfter, nicsAfter := p.wiring("s")
	equal(t, "the old server after the failure", []any{id, restAfter, nicsAfter}, []any{old, rest, nics})
	p.driver().MustPlanEmpty(files, engine.Options{})

	keeping := replace("Server", "s")
	keeping.KeepReplaced = true
	p.probing(isFloating).MustApply(files, keeping)
	made, kept := p.named(servers, "s"), p.named(servers, "invctl-retired-"+old)
	equal(t, "the old server and its volumes", []any{kept["status"], kept.ids(attachedVolumes)}, []any{"SHUTOFF", []string{}})
	equal(t, "the new server's volumes", made.ids(attachedVolumes), []string{p.named(volumes, "data").id()})
	equal(t, "where the floating IP leads", p.all(floatingIPs)[0].text("port_id"), p.all(ports, "device_id", made.id(), "fixed_ips", "ip_address=10.0.0.7")[0].id())
	p.driver().MustPlanEmpty(files, engine.Options{})
}

func TestTheStatusOfTheExamplesGuests(t *testing.T) {
	t.Parallel()
	const example = "../../examples/openstack/fleet.yaml"
	p := newProject(t)
	cli := p.cli()
	cli.Apply("-f", example)
	var listed []struct {
		Name   string
		Status engine.GuestStatus
	}
	if err := json.Unmarshal([]byte(cli.Must("get", "vm", "-f", example, "-o", "json")), &listed); err != nil || len(listed) != 2 {
		t.Fatalf("the servers are %+v: %v", listed, err)
	}
	wide, hosts := cli.Must("get", "vm", "-f", example, "-o", "wide"), cli.Must("get", "-f", example, "-o", "ansible")
	for _, item := range listed {
		id := p.named(servers, item.Name).id()
		port := p.all(ports, "device_id", id)[0]
		floating := p.all(floatingIPs, "port_id", port.id())[0].text("floating_ip_address")
		equal(t, "the status of "+item.Name, item.Status, engine.GuestStatus{
			Addresses: []string{floating, addressesOf(port)[0]}, Hostname: item.Name, MACs: []string{port.text("mac_address")}, UUID: id, Guest: backends.GuestUnknown,
		})
		if !strings.Contains(wide, floating) || !strings.Contains(hosts, floating) || strings.Contains(hosts, addressesOf(port)[0]) {
			t.Errorf("%s is not given as %s:\n%s%s", item.Name, floating, wide, hosts)
		}
	}
}

func TestAPoolKeepsAMemberUntilItsReplacementServes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := func(other string) string {
		return appNetwork("LoadBalancer/lb spec: {subnet: app}", "Pool/nodes spec: {loadBalancer: lb, protocol: tcp}",
			tinyServer("node-1", "", awaitsSSH),
			"Server/node-2 spec: {image: blank, flavor: m1.tiny, nics: [{network: app, address: 10.0.0.250}]}, "+awaitsSSH,
			"Port/p spec: {network: app, addresses: [{subnet: app}]}", "Server/node-3 spec: {image: blank, flavor: m1.tiny, nics: [{port: p}]}, "+awaitsSSH,
			`PoolMember/"node-${each}" forEach: 1..3, spec: {pool: nodes, server: "node-${each}", port: 22}`,
			"PoolMember/other spec: {pool: nodes, address: "+other+", port: 22}")
	}
	// The story has the opening of each port, and the pool as Octavia has it before each delete.
	var mu sync.Mutex
	var story []string
	note := func(line string) {
		mu.Lock()
		defer mu.Unlock()
		story = append(story, line)
	}
	var tried sync.Map
	d := p.probing(func(id, _ string) bool {
		_, again := tried.LoadOrStore(id, true)
		if again {
			note("the port opens")
		}
		return again
	})
	files := d.Load(text("10.0.1.1"))
	d.MustApply(files, engine.Options{})
	members := membersOf(p.named(pools, "nodes").id())
	addReply := tap.None
	p.Intercept(func(call tap.Call) tap.Fault {
		switch call.Method {
		case "POST pools/ID/members":
			note("add a member")
			return addReply
		case "DELETE pools/ID/members/ID":
			note(fmt.Sprint("delete a member of ", len(p.all(members))))
		case "POST servers/ID/action":
			note(call.Detail)
		case "DELETE servers/ID":
			note("delete a server")
		}
		return tap.None
	})
	replaces := func(names []string, want ...string) {
		t.Helper()
		var options engine.Options
		for _, name := range names {
			options.Replace = append(options.Replace, engine.Pattern{Kind: "Server", Name: name}, engine.Pattern{Kind: "PoolMember", Name: name})
		}
		story = nil
		d.MustApply(files, options)
		equal(t, fmt.Sprint("the replace of ", names), story, want)
		equal(t, "the number of members", len(p.members()), 4)
	}
	_, err := d.Plan(files, replace("Server", "node-1"))
	wantError(t, err, "--replace PoolMember/node-1")
	replaces([]string{"node-1"}, "the port opens", "add a member", "delete a member of 5", "delete a server")
	// These keep their addresses, which Octavia takes only once. The second stays up until the first is in the pool again.
	turn := []string{"os-stop", "the port opens", "delete a member of 4", "add a member"}
	replaces([]string{"node-2", "node-3"}, slices.Concat(turn, turn, []string{"delete a server", "delete a server"})...)

	// A member that was healthy stays until the new one is, even if the reply to the create is lost.
	old, looks := p.members()["other"], 0
	p.bend(bends{health: func(id string) string {
		mu.Lock()
		defer mu.Unlock()
		if id == old {
			return "ONLINE"
		}
		if looks++; looks < 8 { // more than a create makes by itself
			return "OFFLINE"
		} else if looks == 8 {
			story = append(story, "it is healthy")
		}
		return "ONLINE"
	}})
	story, addReply, files = nil, tap.LoseReply, d.Load(text("10.0.1.2"))
	d.MustApply(files, replace("PoolMember", "other"))
	equal(t, "the change of address", story, []string{"add a member", "it is healthy", "delete a member of 5"})
	equal(t, "the new address", p.named(members, "other").text("address"), "10.0.1.2")
	d.MustPlanEmpty(files, prune)

	// One that never passes is removed. A refused look ends the wait, so that the test needs no time limit.
	old, looks = p.members()["other"], 0
	p.bend(bends{health: func(id string) string { return map[bool]string{true: "ONLINE", false: "ERROR"}[id == old] }})
	p.Intercept(func(call tap.Call) tap.Fault {
		mu.Lock()
		defer mu.Unlock()
		if call.Method == "GET pools/ID/members/ID" && call.Target != old {
			if looks++; looks == 8 {
				return tap.Refuse
			}
		}
		return tap.None
	})
	_, err = d.Apply(d.Load(text("10.0.1.3")), replace("PoolMember", "other"))
	wantError(t, err, "the new one was deleted")
	equal(t, "the number of members, and the one that stays", []any{len(p.all(members)), p.members()["other"]}, []any{4, old})
	d.MustPlanEmpty(files, prune)
}
