//go:build openstacklab

package openstack

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/openstack/internal/api"
)

const (
	poolMembersStory    = "testdata/pool-members.yaml"
	serverDefaultsStory = "testdata/server-defaults.yaml"
)

// edited returns the arguments for a copy of a file with one text replaced.
func edited(t *testing.T, cli *clitest.CLI, path, old, replacement string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(text), old) {
		t.Fatalf("%s has no %q: %v", path, old, err)
	}
	return []string{"-f", cli.File(strings.Replace(string(text), old, replacement, 1))}
}

// members checks that each member has the address of the server of its name, and returns the members' IDs by name.
func (p *project) members() map[string]string {
	p.t.Helper()
	ids := map[string]string{}
	for _, member := range p.all(membersOf(p.named(pools, "nodes").id())) {
		name := member.text("name")
		if ids[name] = member.id(); strings.HasPrefix(name, "node-") {
			plugged := p.all(ports, "device_id", p.named(servers, name).id())
			equal(p.t, "the address of "+name, []string{member.text("address")}, addressesOf(plugged[0]))
		}
	}
	return ids
}

func TestPoolMembersStory(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	cli, found := p.cli(), p.census()
	nodes := func(n string, more ...string) []string {
		return append([]string{"-f", poolMembersStory, "--var", "nodes=" + n}, more...)
	}

	cli.Apply("-f", poolMembersStory)
	first := p.members()
	equal(t, "the number of members", len(first), 3)
	untouched := []string{first["node-1"], first["node-2"], first["node-3"]}
	for _, server := range p.all(servers) {
		untouched = append(untouched, server.id())
	}

	cli.Plans([]string{"create Server/node-4", "create PoolMember/node-4"}, nodes("4")...)
	p.Reset()
	cli.Apply(nodes("4")...)
	for _, call := range p.Writes() {
		if slices.Contains(untouched, call.Target) || call.Method == "PUT pools/ID/members" {
			t.Errorf("an existing node got %v", call)
		}
	}
	second := p.members()
	first["node-4"] = second["node-4"]
	equal(t, "the members", second, first)

	surplus := map[string]string{}
	for _, name := range []string{"node-3", "node-4"} {
		surplus[second[name]] = p.named(servers, name).id()
		delete(second, name)
	}
	p.Reset()
	cli.Apply(nodes("2", "--prune")...)
	deleted := func(id string) int {
		return slices.IndexFunc(p.Writes(), func(call tap.Call) bool { return call.Target == id })
	}
	for member, server := range surplus {
		if deleted(member) < 0 || deleted(server) < deleted(member) {
			t.Errorf("the member %s did not go before its server: %v", member, p.Writes())
		}
	}
	equal(t, "the members", p.members(), second)
	equal(t, "the number of servers", len(p.all(servers)), 2)

	p.add(membersOf(p.named(pools, "nodes").id()), `"name": "by-hand", "address": "172.16.14.250", "protocol_port": 22`)
	cli.Empty(nodes("2")...)
	exclusive := append(edited(t, cli, poolMembersStory, "round_robin}", "round_robin}\nownership: {members: exclusive}"), "--var", "nodes=2")
	p.Reset()
	cli.Apply(exclusive...)
	p.wantWrites("DELETE pools/ID/members/ID")
	equal(t, "the members", p.members(), second)

	deleteEverything(cli, nodes("2")...)
	equal(t, "what is left", p.census(), found)
}

// checkWiki looks at the result of server-defaults on the platform itself.
func (p *project) checkWiki() {
	p.t.Helper()
	counts := map[string]int{}
	for collection, ids := range p.census() {
		counts[collection] = len(ids)
	}
	equal(p.t, "the objects", counts,
		map[string]int{"networks": 1, "subnets": 1, "routers": 1, "ports": 3, "security_groups": 3, "floatingips": 1, "servers": 1, "volumes": 1})
	wiki := p.named(servers, "wiki")
	plugged := p.all(ports, "device_id", wiki.id())
	if p.t.Failed() || len(plugged) != 1 {
		p.t.Fatalf("the server has %d ports", len(plugged))
	}
	equal(p.t, "the server's groups", p.groupsOn(plugged[0]), []string{"default", "https-server", "ssh-external"})
	equal(p.t, "the server's volumes", wiki.ids(attachedVolumes), []string{p.named(volumes, "wiki-data").id()})
	equal(p.t, "where the floating IP leads", p.all(floatingIPs)[0].text("port_id"), plugged[0].id())
	equal(p.t, "the rules of ssh-external", len(p.named(securityGroups, "ssh-external").records(groupRules.many)), 3)
	equal(p.t, "the network's description", p.named(networks, "wiki").text("description"), "")
}

// This story runs as the lab's own member, through clouds.yaml and with no proxy.
func TestServerDefaultsStory(t *testing.T) {
	t.Parallel()
	env := map[string]string{"OS_CLIENT_CONFIG_FILE": labCloud, "OS_CLOUD": "lab-member"}
	p := openProject(t, env)
	cli, found := clitest.New(t, env), p.census()

	cli.Apply("-f", serverDefaultsStory)
	p.checkWiki()
	equal(t, "the warnings", cli.Empty("-f", serverDefaultsStory).Warnings, nil)

	const groups = "[ssh-external, default, https-server]"
	cli.Empty(edited(t, cli, serverDefaultsStory, groups, "[https-server, ssh-external, default]")...)
	cli.Empty(edited(t, cli, serverDefaultsStory, groups, "[id:"+p.named(securityGroups, "ssh-external").id()+", default, https-server]")...)

	data := p.named(volumes, "wiki-data").id()
	p.do(api.Cinder, http.MethodPost, volumes.itemPath(data)+"/metadata", `{"metadata": {"readonly": "False", "attached_mode": "rw"}}`)
	cli.Empty("-f", serverDefaultsStory)
	cli.Empty(edited(t, cli, serverDefaultsStory, "& data}", "& data, metadata: {}}\nownership: {metadata: exclusive}")...)

	before := p.named(subnets, "wiki")
	refusal := cli.Refuses("--replace Subnet/wiki", append([]string{"apply", "--yes"}, edited(t, cli, serverDefaultsStory, "10.13.1.0", "10.13.2.0")...)...)
	if !strings.Contains(refusal, "cidr") {
		t.Errorf("the refusal does not name the field: %s", refusal)
	}
	equal(t, "the subnet", p.named(subnets, "wiki"), before)

	cli.Refuses("--allow-data-loss", "delete", "--yes", "-f", serverDefaultsStory)
	deleteEverything(cli, "-f", serverDefaultsStory)
	equal(t, "what is left", p.census(), found)
}

// A fault at each create, which covers the server of a run that is killed while it builds.
func TestServerDefaultsWithFaults(t *testing.T) {
	t.Parallel()
	creates := []string{"networks", "subnets", "routers", "ports", "security-groups", "volumes", "servers", "floatingips"} // the story has two groups
	clitest.SweepOnce(t, len(creates)+1, func(t *testing.T) clitest.World {
		p := newProject(t)
		cli := p.cli()
		return clitest.World{
			CLI: cli, Tap: &p.Tap, Args: []string{"apply", "--yes", "-f", serverDefaultsStory},
			Counts: func(call tap.Call) bool { return slices.Contains(creates, strings.TrimPrefix(call.Method, "POST ")) },
			Verify: func(*testing.T) {
				p.checkWiki()
				cli.Empty("-f", serverDefaultsStory, "--adopt")
			},
		}
	})
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for _, path := range examples(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			cli, found := p.cli(), p.census()
			cli.Apply("-f", path)
			equal(t, "the warnings", cli.Empty("-f", path).Warnings, nil)
			deleteEverything(cli, "-f", path)
			equal(t, "what is left", p.census(), found)
		})
	}
}

func TestTheKubernetesExample(t *testing.T) {
	t.Parallel()
	const example = "../../examples/openstack/kubernetes"
	p := newProject(t, "admin") // who is shown user data
	p.env["K3S_TOKEN"] = "join-me"
	cli, found := p.cli(), p.census()
	cli.Apply("-f", example)
	equal(t, "the warnings", cli.Empty("-f", example).Warnings, nil)

	hosts := cli.Must("get", "-f", example, "-o", "ansible")
	public := func(port string) string { return p.all(floatingIPs, "port_id", port)[0].text("floating_ip_address") }
	for role, line := range map[string]string{
		"control": "tls-san: [10.50.0.10, " + public(p.named(ports, "api").id()) + "]", "worker": "server: https://10.50.0.10:6443",
	} {
		node := p.named(servers, role+"-1")
		userData, err := base64.StdEncoding.DecodeString(node.text("OS-EXT-SRV-ATTR:user_data"))
		if err != nil || !strings.Contains(string(userData), line) || !strings.Contains(string(userData), `token: "join-me"`) {
			t.Errorf("the user data of the %s lacks its token or %q: %v\n%s", role, line, err, userData)
		}
		equal(t, "the group of the "+role, p.named(serverGroups, "kubernetes-"+role).texts("members"), []string{node.id()})
		if !strings.Contains(hosts, "role_"+role) || !strings.Contains(hosts, public(p.all(ports, "device_id", node.id())[0].id())) {
			t.Errorf("the %s is not in the Ansible inventory:\n%s", role, hosts)
		}
	}
	deleteEverything(cli, "-f", example, "--unowned")
	equal(t, "what is left", p.census(), found)
}
