//go:build openstacklab

package openstack

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// buildByHand makes one of everything through the API alone, in the odd ways that the API allows, and returns the
// network and the load balancer.
func (p *project) buildByHand() (net, balancer string) {
	net = p.add(networks, `"name": "app"`)
	sub := p.add(subnets, `"name": "", "network_id": %q, "cidr": "10.0.0.0/24", "ip_version": 4`, net)
	p.add(subnets, `"name": "", "network_id": %q, "cidr": "2001:db8::/64", "ip_version": 6, "gateway_ip": null`, net)
	public := p.do(api.Neutron, http.MethodGet, "networks?name=public", "").firstID("networks")
	edge := p.add(routers, `"name": "edge", "external_gateway_info": {"network_id": %q}`, public)
	p.do(api.Neutron, http.MethodPut, routers.itemPath(edge)+"/add_router_interface", `{"subnet_id": %q}`, sub)
	p.do(api.Neutron, http.MethodPut, routers.itemPath(edge), `{"router": {"routes": [{"destination": "0.0.0.0/1", "nexthop": "10.0.0.2"}]}}`)
	group := p.add(securityGroups, `"name": "no", "description": "line one\nline two: ${var.x}"`)
	for _, rule := range []string{
		`"protocol": "6", "port_range_min": 22, "port_range_max": 22, "remote_ip_prefix": "10.0.0.5/24"`,
		`"protocol": "tcp", "port_range_min": 22, "port_range_max": 22, "remote_ip_prefix": "10.0.0.0/24", "description": "again"`,
		`"protocol": "icmp", "port_range_min": 0`, `"protocol": "58", "ethertype": "IPv6", "remote_group_id": "` + group + `"`,
	} {
		p.add(groupRules, `"security_group_id": %q, "direction": "ingress", `+rule, group)
	}
	p.add(groupRules, `"security_group_id": %q, "direction": "ingress", "remote_group_id": %q`, group, p.named(securityGroups, "default").id())
	port := p.add(ports, `"name": "vip", "network_id": %q, "security_groups": [%q], "mac_address": "FA:16:3E:AA:00:01",
		"allowed_address_pairs": [{"ip_address": "10.0.0.200", "mac_address": "00:00:5e:00:01:01"}, {"ip_address": "10.0.0.200"}]`, net, group)
	p.do(api.Nova, http.MethodPost, keyPairs.path, `{"keypair": {"name": "my key", "public_key": %q}}`, publicKey+"\n")
	blank := p.named(images, "blank").id()
	plain := p.add(servers, `"name": "twin", "flavorRef": "1", "imageRef": %q, "key_name": "my key", "networks": [{"uuid": %q}], "metadata": {"empty": ""}`, blank, net)
	p.add(servers, `"name": "twin", "flavorRef": "2", "tags": ["db"], "networks": [{"uuid": %q}, {"port": %q}, {"uuid": %[1]q}], "block_device_mapping_v2": [
		{"source_type": "blank", "destination_type": "volume", "volume_size": 2},
		{"boot_index": 0, "uuid": %[3]q, "source_type": "image", "destination_type": "volume", "volume_size": 1}]`, net, port, blank)
	balancer = p.add(loadBalancers, `"name": "front", "vip_subnet_id": %q`, sub)
	pool := p.add(pools, `"loadbalancer_id": %q, "protocol": "HTTP", "lb_algorithm": "SOURCE_IP"`, balancer)
	for _, number := range []int{80, 81, 82} {
		p.add(listeners, `"loadbalancer_id": %q, "protocol": "HTTP", "protocol_port": %d, "default_pool_id": %q`, balancer, number, pool)
	}
	plugged := p.all(ports, "device_id", plain)[0]
	for _, address := range []string{firstAddress(plugged).text("ip_address"), "2001:DB8:0::1", "10.0.0.99"} {
		p.add(membersOf(pool), `"address": %q, "protocol_port": 80`, address)
	}
	p.add(healthMonitors, `"pool_id": %q, "type": "TCP", "delay": 5, "timeout": 3, "max_retries": 2`, pool)
	for _, target := range []string{plugged.id(), port, p.named(loadBalancers, "front").text("vip_port_id")} {
		p.add(floatingIPs, `"floating_network_id": %q, "port_id": %q`, public, target)
	}
	p.add(floatingIPs, `"floating_network_id": %q`, public)
	return net, balancer
}

func TestAProjectBuiltByHand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	cli, found := p.cli(), p.census()
	net, balancer := p.buildByHand()

	exported := cli.Must("export", "--backend", "openstack", "--inventory", "by-hand", "--ownership", "exclusive")
	file, kinds := cli.File(exported), map[string]int{}
	for _, doc := range p.driver().Load(exported).Documents {
		kinds[doc.Kind.Name]++
	}
	equal(t, "the exported documents", kinds, map[string]int{
		"Network": 1, "Subnet": 2, "Router": 1, "SecurityGroup": 2, "Port": 1, "FloatingIP": 4, "KeyPair": 1, "Volume": 2, "Server": 2,
		"LoadBalancer": 1, "Listener": 3, "Pool": 1, "PoolMember": 3, "HealthMonitor": 1,
	})
	p.Reset()
	equal(t, "the warnings", cli.Empty("-f", file).Warnings, nil)
	// A login, a logout, 26 lists, and the members of one pool.
	equal(t, "the requests of a plan", len(p.Calls()), 29)

	p.checkReadsByID()

	for i := range 6 {
		p.add(networks, `"name": "more-%d"`, i)
		p.add(ports, `"name": "more-%d", "network_id": %q`, i, net)
		p.add(volumes, `"name": "more-%d", "size": 1`, i)
	}
	p.add(servers, `"name": "more", "flavorRef": "1", "imageRef": %q, "networks": [{"uuid": %q}]`, p.named(images, "blank").id(), net)
	for _, name := range []string{"second", "third"} {
		p.do(api.Nova, http.MethodPost, keyPairs.path, `{"keypair": {"name": %q, "public_key": %q}}`, name, publicKey)
	}
	second := p.add(pools, `"loadbalancer_id": %q, "protocol": "TCP", "lb_algorithm": "SOURCE_IP"`, balancer)
	p.add(membersOf(second), `"address": "10.0.0.98", "protocol_port": 80`)
	exported = cli.Must("export", "--backend", "openstack", "--inventory", "by-hand", "--ownership", "exclusive")
	file = cli.File(exported)

	p.Reset()
	p.meet("GET pools/ID/members", 2)
	cli.Empty("-f", file)
	equal(t, "the requests of a plan with more objects, and one more pool", len(p.Calls()), 30)
	p.Intercept(nil)

	p.checkSmallPages(exported)

	p.Reset()
	cli.Apply("-f", file, "--adopt")
	cli.Empty("-f", file, "--prune")
	deleteEverything(cli, "-f", file, "--unowned")
	equal(t, "what is left", p.census(), found)
}

// checkReadsByID checks the services' filters. A read by ID rests on them, where a plan sorts whole lists by itself.
func (p *project) checkReadsByID() {
	read := func(selections ...backends.Selection) []backends.Object {
		found, err := p.Read(p.t.Context(), selections)
		if err != nil {
			p.t.Fatal(err)
		}
		return found
	}
	describe := func(object backends.Object) string {
		return fmt.Sprint(object.Values, slices.SortedFunc(slices.Values(object.Contents), compareRefs), object.Losses, object.ManagedBy, object.Undeletable)
	}
	var all []backends.Selection
	for _, k := range kinds {
		if !k.ReferenceOnly {
			all = append(all, backends.Selection{Kind: k.Name})
		}
	}
	for _, listed := range read(all...) {
		if !listed.External {
			alone := read(backends.Selection{Kind: listed.Kind, IDs: []string{listed.ID}})
			equal(p.t, "the "+listed.Kind+" "+listed.ID+" by its ID", describe(alone[0]), describe(listed))
		}
	}
}

// meet holds each call with that method until n of them are in flight, which only parallel calls survive.
func (p *project) meet(method string, n int) {
	var arrived sync.WaitGroup
	arrived.Add(n)
	all := make(chan struct{})
	go func() { arrived.Wait(); close(all) }()
	p.Intercept(func(call tap.Call) tap.Fault {
		if call.Method != method {
			return tap.None
		}
		arrived.Done()
		select {
		case <-all:
			return tap.None
		case <-time.After(2 * time.Minute):
			return tap.Refuse
		}
	})
}

func (p *project) checkSmallPages(exported string) {
	t, cli := p.t, p.cli()
	p.bend(bends{pageSize: 2})
	defer p.bend(bends{})
	p.Reset()
	equal(t, "the export in pages of 2", cli.Must("export", "--backend", "openstack", "--inventory", "by-hand", "--ownership", "exclusive"), exported)
	paged := map[string]bool{}
	for _, call := range p.Calls() {
		paged[call.Method] = paged[call.Method] || call.Detail == "next page"
	}
	for _, list := range []string{"networks", "ports", "floatingips", "servers/detail", "os-keypairs", "volumes/detail", "listeners", "pools/ID/members"} {
		equal(t, "whether "+list+" came in pages", paged["GET "+list], true)
	}
	file := cli.File(exported)
	cli.Empty("-f", file)

	var mu sync.Mutex
	later := 0
	p.Intercept(func(call tap.Call) tap.Fault {
		mu.Lock()
		defer mu.Unlock()
		if call.Method == "GET volumes/detail" && call.Detail == "next page" {
			if later++; later == 2 {
				return tap.Refuse
			}
		}
		return tap.None
	})
	defer p.Intercept(nil)
	cli.Refuses("refused by the test", "apply", "--yes", "-f", file)
	p.wantWrites()
}

func TestALapsedLoginIsRenewed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	var writes []string
	site := testSite(p.env, nil)
	site.Log = func(request backends.Request) {
		if request.Write {
			writes = append(writes, fmt.Sprint(request.Method, " failed: ", request.Failed))
		}
	}
	opened, err := New().Connect(t.Context(), site)
	if err != nil {
		t.Fatal(err)
	}
	c := opened.(*conn)
	isValid := func(token string) bool {
		_, err := asAdmin(t).Send(t.Context(), api.Request{Service: api.Keystone, Method: http.MethodGet, Path: "auth/tokens", Headers: map[string]string{"X-Subject-Token": token}})
		return err == nil
	}
	// The token is revoked before any service has seen it, since they remember a good one for minutes.
	first := c.Token()
	if err := c.Close(t.Context()); err != nil || isValid(first) {
		t.Fatalf("logging out left the token valid: %v", err)
	}
	id, err := c.Do(t.Context(), backends.Call{Action: backends.Create, Live: backends.Object{Kind: "Network"}, Values: spec.Values{"name": "n"}})
	if err != nil || !isValid(c.Token()) {
		t.Fatalf("the login was not renewed: %v", err)
	}
	equal(t, "the network", p.named(networks, "n").id(), id)
	equal(t, "the logged writes", writes, []string{"POST failed: true", "POST failed: false"})
}

func TestWaysToLogIn(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	credential := p.do(api.Keystone, http.MethodPost, "users/"+p.userID+"/application_credentials", `{"application_credential": {"name": "ci"}}`).record("application_credential")
	address, secret := p.env["OS_AUTH_URL"], credential.text("secret")
	site := func(options string) string {
		return "Inventory/test spec: {sites: {lab: {backend: openstack, " + options + "}}}"
	}
	p.apply(documents("Inventory/test", "Network/n"))
	for name, login := range map[string]struct {
		env                map[string]string
		inventory, refusal string
	}{
		"an application credential": {env: map[string]string{
			"OS_AUTH_URL": address, "OS_AUTH_TYPE": "v3applicationcredential", "OS_APPLICATION_CREDENTIAL_ID": credential.id(), "OS_APPLICATION_CREDENTIAL_SECRET": secret,
		}},
		"one by name": {env: map[string]string{
			"OS_AUTH_URL": address, "OS_USERNAME": p.env["OS_USERNAME"], "OS_APPLICATION_CREDENTIAL_NAME": "ci", "OS_APPLICATION_CREDENTIAL_SECRET": secret,
		}},
		"one in a site": {
			env:       map[string]string{"SECRET": secret},
			inventory: site(fmt.Sprintf("url: %q, applicationCredentialId: %q, applicationCredentialSecret: {env: SECRET}", address, credential.id())),
		},
		"one for another project": {
			env:       map[string]string{"OS_AUTH_URL": address, "OS_APPLICATION_CREDENTIAL_ID": credential.id(), "OS_APPLICATION_CREDENTIAL_SECRET": secret},
			inventory: site("project: demo"), refusal: `not for "demo"`,
		},
		"a token":          {env: map[string]string{"OS_AUTH_URL": strings.TrimSuffix(address, "/v3/"), "OS_TOKEN": p.Token()}},
		"a wrong password": {env: with(p.env, "OS_PASSWORD", "wrong"), refusal: "refused the login"},
		"a wrong region":   {env: with(p.env, "OS_REGION_NAME", "Elsewhere"), refusal: "regions (RegionOne)"},
		"no project":       {env: with(p.env, "OS_PROJECT_NAME", ""), refusal: "names no project"},
	} {
		t.Run(name, func(t *testing.T) {
			d := conformance.NewDriver(t, New(), login.env)
			if login.inventory == "" {
				login.inventory = "Inventory/test"
			}
			files := d.Load(documents(login.inventory, "Network/n"))
			if login.refusal == "" {
				d.MustPlanEmpty(files, prune)
				return
			}
			_, err := d.Plan(files, engine.Options{})
			wantError(t, err, login.refusal)
		})
	}
}

func with(env map[string]string, name, value string) map[string]string {
	changed := maps.Clone(env)
	changed[name] = value
	return changed
}

func TestACloudWithoutOctaviaOrCinder(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.bend(bends{without: []string{"load-balancer", "volumev3"}})
	text := appNetwork(tinyServer("s", ""))
	p.converge(text, prune)
	if exported := p.driver().Export(engine.Query{}, engine.ExportOptions{}); !strings.Contains(exported, "kind: Server") {
		t.Errorf("the export lacks the server:\n%s", exported)
	}
	p.refuses("this site has no Cinder", documents("Volume/v spec: {size: 1GiB}"), engine.Options{})
	p.refuses("this site has no Octavia", documents("LoadBalancer/lb spec: {subnet: app}"), engine.Options{})
	p.converge(text, engine.Options{Mode: engine.DeleteMode})
	equal(t, "the number of networks", len(p.all(networks)), 0)
}

func TestAUserWithoutRightsInOctavia(t *testing.T) {
	t.Parallel()
	p, admin := newProject(t), asAdmin(t)
	role := admin.do(api.Keystone, http.MethodGet, "roles?name=load-balancer_member", "").firstID("roles")
	admin.do(api.Keystone, http.MethodDelete, "projects/"+p.Project+"/users/"+p.userID+"/roles/"+role, "")
	text := documents("Inventory/test", "Network/n")
	p.apply(text)
	wantWarning(t, p.driver().MustPlanEmpty(p.driver().Load(text), engine.Options{}), "OS_HAS_LOAD_BALANCER=false")
	p.refuses("OS_HAS_LOAD_BALANCER=false", text, engine.Options{Mode: engine.DeleteMode})
	p.env["OS_HAS_LOAD_BALANCER"] = "false"
	p.converge(text, engine.Options{Mode: engine.DeleteMode})
	equal(t, "the number of networks", len(p.all(networks)), 0)
}
