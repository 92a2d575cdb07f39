package openstack

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// Each write has reads by ID around it. If one of those lists a whole collection, ten times the objects cost a hundred times the work.

func (s *stage) connect() *conn {
	s.t.Helper()
	opened, err := New().Connect(s.t.Context(), testSite(s.env(), nil))
	if err != nil {
		s.t.Fatal(err)
	}
	return opened.(*conn)
}

// wantReads checks the reads that a step makes, in any order.
func (s *stage) wantReads(step func() error, want ...string) {
	s.t.Helper()
	s.mu.Lock()
	s.reads = nil
	s.mu.Unlock()
	if err := step(); err != nil {
		s.t.Fatal(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.Sort(s.reads)
	if slices.Sort(want); !slices.Equal(s.reads, want) {
		s.t.Errorf("the reads are\n%s\nwant\n%s", strings.Join(s.reads, "\n"), strings.Join(want, "\n"))
	}
}

func (s *stage) reading(c *conn, kind, id string, noContents bool) func() error {
	return func() error {
		_, err := c.Read(s.t.Context(), []backends.Selection{{Kind: kind, IDs: []string{id}, NoContents: noContents}})
		return err
	}
}

// numbered repeats a text, with 0 to n-1 in place of each #.
func numbered(n int, text string) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i))
	}
	return texts
}

const (
	briefPool     = "pools/o1?fields=name&fields=loadbalancers&fields=provisioning_status&fields=id&fields=project_id"
	briefBalancer = "loadbalancers/b1?fields=name&fields=description&fields=provisioning_status&fields=id&fields=project_id"
	stagedOctavia = "/east/lb/v2/lbaas/"
)

func TestAReadByIDAsksOnlyForItsNeighbours(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.has(stagedNeutron+"subnets", "subnet", fixedText(`{"id": "u1", "network_id": "n1", "gateway_ip": "10.0.0.1"}`))
	s.has(stagedNeutron+"routers", "router", fixedText(`{"id": "r1"}`))
	s.has(stagedNeutron+"ports", "port", fixedText(`{"id": "p1", "network_id": "n1", "device_id": "r1", "device_owner": "network:router_interface",
		"fixed_ips": [{"subnet_id": "u1", "ip_address": "10.0.0.1"}]}`))
	s.on("GET "+stagedNeutron+"ports/p2", always(http.StatusOK, `{"port": {"id": "p2", "name": "spare"}}`))
	s.has(stagedNeutron+"floatingips", "floatingip", fixedText(`{"id": "f1"}`))
	s.has(stagedNeutron+"security-groups", "security_group", fixedText(`{"id": "g1"}`))
	s.has(stagedNova+"servers/detail", "server", fixedText(`{"id": "s1", "server_groups": ["apart"]}`))
	c := s.connect()

	s.wantReads(s.reading(c, "Router", "r1", true), "routers/r1", "ports?device_id=r1&project_id=home", "subnets?id=u1")
	s.wantReads(s.reading(c, "Subnet", "u1", false), "subnets/u1", "ports?fixed_ips=subnet_id=u1&network_id=n1", "subnets?id=u1")
	s.wantReads(s.reading(c, "SecurityGroup", "g1", false), "security-groups/g1", "security-group-rules?remote_group_id=g1")
	s.wantReads(s.reading(c, "Server", "s1", true), "servers/s1", "flavors/detail", "ports?device_id=s1&project_id=home")
	// The first list of floating IPs shows that this cloud forwards no ports.
	const balancers = "loadbalancers?project_id=home&vip_port_id=p2"
	s.wantReads(s.reading(c, "Port", "p2", false), "ports/p2", balancers, "floatingips?project_id=home")
	s.wantReads(s.reading(c, "Port", "p2", false), "ports/p2", balancers, "floatingips?port_id=p2&project_id=home")
}

func TestAPortsDeleteStillLooksForForwardings(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.has(stagedNeutron+"ports", "port", fixedText(`{"id": "p1", "name": "spare"}`))
	s.lists(stagedNeutron+"floatingips", `{"id": "f1", "port_forwardings": []}`)
	c := s.connect()
	for range 2 {
		s.wantReads(s.reading(c, "Port", "p1", false), "ports/p1", "loadbalancers?project_id=home&vip_port_id=p1", "floatingips?project_id=home")
	}
}

func TestAMemberIsWrittenWithoutItsPoolsOtherMembers(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	const member = `{"member": {"id": "m1", "address": "10.0.0.5"}}`
	s.has(stagedOctavia+"loadbalancers", "loadbalancer", fixedText(`{"id": "b1"}`))
	s.has(stagedOctavia+"pools", "pool", fixedText(`{"id": "o1", "loadbalancers": [{"id": "b1"}]}`))
	s.on("POST "+stagedOctavia+"pools/o1/members", always(http.StatusCreated, member))
	s.on("GET "+stagedOctavia+"pools/o1/members/m1", always(http.StatusOK, member))
	c := s.connect()

	s.wantReads(func() error {
		values := spec.Values{"pool": spec.Ref{Kind: "Pool", ID: "o1"}, "address": "10.0.0.5", "port": int64(80)}
		_, err := c.Do(t.Context(), backends.Call{Action: backends.Create, Live: backends.Object{Kind: "PoolMember"}, Values: values})
		return err
	}, briefPool, briefBalancer, briefBalancer, "pools/o1/members/m1")
	s.wantReads(s.reading(c, "PoolMember", "m1", true), briefPool, briefBalancer, "pools/o1/members/m1", "ports?fixed_ips=ip_address=10.0.0.5&project_id=home")
}

func TestAServersLinksDoNotEachReadAllItsVolumes(t *testing.T) {
	t.Parallel()
	s, ids := newStage(t), numbered(20, "v#")
	s.has(stagedNova+"servers/detail", "server", fixedText(fmt.Sprintf(`{"id": "s1", "image": {"id": "i1"}, "server_groups": [], %q: [%s]}`,
		attachedVolumes, strings.Join(numbered(len(ids), `{"id": "v#"}`), ","))))
	for _, id := range ids {
		s.on("GET "+stagedCinder+"volumes/"+id, always(http.StatusOK, `{"volume": {"id": "`+id+`", "status": "in-use"}}`))
	}
	c, own := s.connect(), []string{"servers/s1", "flavors/detail", "ports?device_id=s1&project_id=home"}
	all := slices.Concat(own, numbered(len(ids), "volumes/v#"))
	s.wantReads(s.reading(c, "Server", "s1", true), all...)
	s.wantReads(s.reading(c, "Server", "s1", true), own...)
	s.wantReads(s.reading(c, "Server", "s1", false), all...) // before a delete, nothing is taken on trust
}

func TestAFloatingIPAsksOnlyTheRoutersOfItsServer(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.lists(stagedNeutron+"ports", `{"id": "p1", "device_id": "r1"}`)
	s.has(stagedNeutron+"routers", "router", fixedText(`{"id": "r1", "external_gateway_info": {"network_id": "public"}}`))
	c := s.connect()
	for external, want := range map[string]bool{"public": true, "other": false} {
		s.wantReads(func() error {
			routed, err := isRouted(c.newReader(t.Context()), "u1", external)
			if routed != want {
				t.Errorf("routed to %s is %v", external, routed)
			}
			return err
		}, "routers/r1", "ports?device_owner="+strings.Join(interfaceOwners, "&device_owner=")+"&fixed_ips=subnet_id=u1&project_id=home")
	}
}

func TestAFewGuestsOfALargeProjectAreReadOneByOne(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.lists(stagedNova+"servers/detail", numbered(100, `{"id": "s#"}`)...)
	for _, id := range numbered(2, "s#") {
		s.on("GET "+stagedNova+"servers/"+id, always(http.StatusOK, `{"server": {"id": "`+id+`"}}`))
	}
	c := s.connect()
	look := func(n int) func() error {
		return func() error {
			statuses, err := c.Guests(t.Context(), "Server", numbered(n, "s#"))
			if len(statuses) != n {
				t.Errorf("there are %d statuses of %d guests", len(statuses), n)
			}
			return err
		}
	}
	s.wantReads(look(2), "servers/detail", "ports?project_id=home")
	s.wantReads(look(2), slices.Concat(numbered(2, "servers/s#"), numbered(2, "ports?device_id=s#&project_id=home"))...)
	s.wantReads(look(10), "servers/detail", "ports?project_id=home")
}

func TestManySubnetsJoinARouterBetweenTwoReadsOfIt(t *testing.T) {
	t.Parallel()
	const count = 30
	s, interfaces := newStage(t), []string{}
	s.has(stagedNeutron+"routers", "router", fixedText(`{"id": "r1", "name": "edge"}`))
	s.lists(stagedNeutron+"subnets", numbered(count, `{"id": "#", "name": "s#", "cidr": "10.0.#.0/24", "gateway_ip": "10.0.#.1"}`)...)
	s.on("PUT "+stagedNeutron+"routers/r1/add_router_interface", func(body string) (int, string) {
		const port = `{"id": "p#", "device_id": "r1", "device_owner": "network:router_interface", "fixed_ips": [{"subnet_id": "#", "ip_address": "10.0.#.1"}]}`
		interfaces = append(interfaces, strings.ReplaceAll(port, "#", parseRecord(t, body).text("subnet_id")))
		return http.StatusOK, "{}"
	})
	s.on("GET "+stagedNeutron+"ports", func(string) (int, string) { return http.StatusOK, `{"ports": [` + strings.Join(interfaces, ",") + `]}` })
	d := s.driver()
	d.MustApply(d.Load(stagedFile("Router", "edge", "spec: {subnets: ["+strings.Join(numbered(count, "s#"), ",")+"]}")), engine.Options{})
	if reads := slices.DeleteFunc(s.reads, func(read string) bool { return read != "routers/r1" }); len(reads) != 2 || len(interfaces) != count {
		t.Errorf("the router was read %d times, and has %d interfaces", len(reads), len(interfaces))
	}
}

func TestARouterRefusesEachSubnetThatOverlaps(t *testing.T) {
	t.Parallel()
	lines := []string{"Inventory/test", "Router/edge spec: {subnets: [s0, s1, s2, s3, s4]}"}
	for i, cidr := range []string{"10.0.0.0/16", "10.1.0.0/24", "10.0.1.0/24", "2001:db8::/64", "10.0.200.0/24"} {
		lines = append(lines, fmt.Sprintf("Network/n%d", i), fmt.Sprintf("Subnet/s%d spec: {network: n%[1]d, cidr: %q}", i, cidr))
	}
	d := newStage(t).driver()
	_, err := d.Plan(d.Load(documents(lines...)), engine.Options{})
	wantError(t, err, "s0 and s2 overlap")
	wantError(t, err, "s0 and s4 overlap")
	if count := strings.Count(err.Error(), "overlap"); count != 2 {
		t.Errorf("%d are refused: %v", count, err)
	}
}

func TestManyRulesAreMatchedOneByOne(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	live := numbered(60, `{"id": "r#", "direction": "ingress", "protocol": "tcp", "port_range_min": 1#, "port_range_max": 1#}`)
	s.lists(stagedNeutron+"security-groups", `{"id": "g1", "name": "web", "security_group_rules": [`+strings.Join(live, ",")+`]}`)
	declared := strings.Join(numbered(61, "{protocol: tcp, ports: 1#}")[1:], ",")
	d := s.driver()
	plan := d.MustPlan(d.Load(stagedFile("SecurityGroup", "web", "spec: {rules: ["+declared+"]}, ownership: {rules: exclusive}")), engine.Options{})
	var changed []string
	for _, change := range plan.Operations[0].Changes {
		changed = append(changed, change.Field)
	}
	if want := []string{"rules[ingress, 4, tcp, 160, 0.0.0.0/0]", "rules[ingress, 4, tcp, 10, 0.0.0.0/0]"}; !slices.Equal(changed, want) {
		t.Errorf("the changes are %q, want %q", changed, want)
	}
}

// BenchmarkPlan shows how the work of a plan grows with the children of one object.
func BenchmarkPlan(b *testing.B) {
	for name, arrange := range map[string]func(s *stage, n int) string{
		"ports of a subnet": func(s *stage, n int) string {
			s.lists(stagedNeutron+"networks", stagedNetwork)
			s.lists(stagedNeutron+"subnets", `{"id": "u1", "name": "app", "network_id": "n1", "cidr": "10.0.0.0/24"}`)
			s.lists(stagedNeutron+"ports", numbered(n, `{"id": "p#", "name": "p#", "network_id": "n1", "fixed_ips": [{"subnet_id": "u1"}]}`)...)
			return appNetwork()
		},
		"subnets of a router": func(_ *stage, n int) string {
			return documents(slices.Concat([]string{"Inventory/test", "Router/edge"}, numbered(n, "Network/n#"),
				numbered(n, `Subnet/s# spec: {network: n#, cidr: "2001:db8:#::/64", router: edge}`))...)
		},
		"rules of a group": func(s *stage, n int) string {
			live := numbered(n, `{"id": "r#", "direction": "ingress", "protocol": "udp", "port_range_min": 1#, "port_range_max": 1#}`)
			s.lists(stagedNeutron+"security-groups", `{"id": "g1", "name": "web", "security_group_rules": [`+strings.Join(live, ",")+`]}`)
			return stagedFile("SecurityGroup", "web", "spec: {rules: ["+strings.Join(numbered(n, "{protocol: tcp, ports: 1#}"), ",")+"]}")
		},
	} {
		for _, n := range []int{100, 1000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				s := newStage(b)
				d := s.driver()
				files := d.Load(arrange(s, n))
				for b.Loop() {
					d.MustPlan(files, engine.Options{})
				}
			})
		}
	}
}
