//go:build openstacklab

package openstack

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/openstack/internal/api"
)

const httpPool = "Pool/a spec: {loadBalancer: shared, protocol: http}"

// addSharedBalancer makes the load balancer, subnet and network called shared. One is slow to make, so the cases for its children share it.
func (p *project) addSharedBalancer() {
	subnetID := p.add(subnets, `"name": "shared", "cidr": "10.8.0.0/24", "ip_version": 4, "network_id": %q,
		"allocation_pools": [{"start": "10.8.0.100", "end": "10.8.0.199"}]`, p.add(networks, `"name": "shared"`))
	// Nothing waits for it here: invctl must, before its first write to it.
	p.do(api.Octavia, http.MethodPost, loadBalancers.path, `{"loadbalancer": {"name": "shared", "vip_subnet_id": %q}}`, subnetID)
}

// choiceCases has a case for each further choice of a field that cannot change. Octavia's choices are ours in upper case.
func choiceCases(kind, given, fields, field, attribute string, choices ...string) (cases []conformance.Case) {
	for _, choice := range choices {
		cases = append(cases, conformance.Case{Name: kind + " with " + choice, Kind: kind, Given: given,
			Steps: []string{fmt.Sprintf("spec: {%s, %s: %s}", fields, field, choice)}, Facts: from(0, field, attribute, strings.ToUpper(choice))})
	}
	return cases
}

func listenerCases(p *project) []conformance.Case {
	p.addSharedBalancer()
	profile := p.do(api.Octavia, http.MethodPost, "lbaas/flavorprofiles",
		`{"flavorprofile": {"name": %q, "provider_name": "amphora", "flavor_data": "{}"}}`, p.Project).record("flavorprofile").id()
	flavorID := p.do(api.Octavia, http.MethodPost, "lbaas/flavors", `{"flavor": {"name": %q, "flavor_profile_id": %q}}`, p.Project, profile).record("flavor").id()
	return append([]conformance.Case{
		{Kind: "LoadBalancer", Given: given(), Steps: []string{
			`spec: {network: app, subnet: app, address: 10.0.0.99, provider: amphora, flavorId: ` + flavorID + `, description: first, enabled: true, tags: [a]}`,
			`{spec: {name: renamed, description: null, enabled: false, tags: [b]}, ownership: {tags: exclusive}}`,
		}, Facts: facts(renamed("b"),
			from(0, "description", "description", "first", ""),
			from(0, "enabled", "admin_state_up", "true", "false"),
			from(0, "network", "vip_network_id>Network.name", "app"),
			from(0, "subnet", "vip_subnet_id>Subnet.name", "app"),
			from(0, "address", "vip_address", "10.0.0.99"),
			from(0, "provider", "provider", "amphora"),
			from(0, "flavorId", "flavor_id", flavorID),
		)},
		{Name: "LoadBalancer on a port", Kind: "LoadBalancer", Given: given("Port/vip spec: {network: app, addresses: [{address: 10.0.0.77}]}"),
			Steps: []string{`spec: {port: vip}`}, Facts: facts(from(0, "port", "vip_port_id>Port.name", "vip"), from(0, "port", "vip_address", "10.0.0.77"))},
		{Kind: "Listener", Given: documents(httpPool, "Pool/b spec: {loadBalancer: shared, protocol: http}"), Steps: []string{
			`spec: {loadBalancer: shared, protocol: HTTP, port: 80, description: first, enabled: true, tags: [a], defaultPool: a, connectionLimit: 10,
				allowedCidrs: [10.9.0.5/24, 10.2.0.0/16], clientTimeout: 1000, memberTimeout: 2000, connectTimeout: 3000,
				insertHeaders: {X-Forwarded-For: "true", X-Forwarded-Port: "true"}}`,
			`spec: {name: renamed, description: second, enabled: false, tags: [b], defaultPool: b, connectionLimit: -1, allowedCidrs: [],
				clientTimeout: 4000, memberTimeout: 5000, connectTimeout: 6000, insertHeaders: {X-Forwarded-For: null}}`,
			`spec: {defaultPool: null}`,
		}, Facts: facts(renamed("a b"),
			from(0, "description", "description", "first", "second"),
			from(0, "enabled", "admin_state_up", "true", "false"),
			from(0, "loadBalancer", "loadbalancers.id>LoadBalancer.name", "shared"),
			from(0, "protocol", "protocol", "HTTP"),
			from(0, "port", "protocol_port", "80"),
			from(0, "defaultPool", "default_pool_id>Pool.name", "a", "b", ""),
			from(0, "connectionLimit", "connection_limit", "10", "-1"),
			from(0, "allowedCidrs", "allowed_cidrs", "10.2.0.0/16 10.9.0.0/24", ""),
			from(0, "clientTimeout", "timeout_client_data", "1000", "4000"),
			from(0, "memberTimeout", "timeout_member_data", "2000", "5000"),
			from(0, "connectTimeout", "timeout_member_connect", "3000", "6000"),
			from(0, "insertHeaders", "insert_headers.X-Forwarded-For", "true", ""),
			from(0, "insertHeaders", "insert_headers.X-Forwarded-Port", "true", "true"),
		)},
		{Name: "Listener with a certificate", Kind: "Listener", Steps: []string{
			`spec: {loadBalancer: shared, protocol: terminated_https, port: 443, certificate: first}`, `spec: {certificate: second}`,
		}, Facts: facts(
			from(0, "protocol", "protocol", "TERMINATED_HTTPS"),
			from(0, "certificate", "default_tls_container_ref", "first", "second"),
		)},
	}, choiceCases("Listener", "", "loadBalancer: shared, port: 80", "protocol", "protocol", "tcp", "udp", "sctp", "https", "prometheus")...)
}

func poolCases(p *project) []conformance.Case {
	p.addSharedBalancer()
	return append([]conformance.Case{
		{Kind: "Pool", Given: documents("Listener/a spec: {loadBalancer: shared, protocol: http, port: 80}",
			"Listener/b spec: {loadBalancer: shared, protocol: http, port: 81}"), Steps: []string{
			`spec: {listener: a, protocol: http, description: first, enabled: true, tags: [a], algorithm: round_robin, tls: false,
				persistence: {type: app_cookie, cookie: SID}}`,
			`spec: {name: renamed, description: second, enabled: false, tags: [b], listener: b, algorithm: least_connections, tls: true,
				persistence: {type: source_ip}}`,
			`spec: {listeners: [a], algorithm: source_ip, persistence: {type: http_cookie}}`,
			`spec: {persistence: null}`,
		}, Facts: facts(renamed("a b"),
			from(0, "description", "description", "first", "second"),
			from(0, "enabled", "admin_state_up", "true", "false"),
			from(0, "protocol", "protocol", "HTTP"),
			from(0, "listener", "listeners.id>Listener.name", "a", "b"),
			from(2, "listeners", "listeners.id>Listener.name", "a b"),
			from(0, "algorithm", "lb_algorithm", "ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP"),
			from(0, "tls", "tls_enabled", "false", "true"),
			from(0, "persistence.type", "session_persistence.type", "APP_COOKIE", "SOURCE_IP", "HTTP_COOKIE"),
			from(0, "persistence.cookie", "session_persistence.cookie_name", "SID"),
			from(3, "persistence", "session_persistence.type", ""),
		)},
		{Name: "pool without a listener", Kind: "Pool", Steps: []string{`spec: {loadBalancer: shared, protocol: tcp}`}, Facts: facts(
			from(0, "loadBalancer", "loadbalancers.id>LoadBalancer.name", "shared"),
			from(0, "protocol", "protocol", "TCP"),
		)},
		{Kind: "PoolMember", Given: documents(httpPool), Steps: []string{
			`spec: {pool: a, address: 10.8.0.50, port: 80, subnet: shared, weight: 2, backup: false, enabled: true, tags: [a],
				monitorAddress: 10.8.0.51, monitorPort: 81}`,
			`spec: {name: renamed, weight: 0, backup: true, enabled: false, tags: [b], monitorAddress: null, monitorPort: null}`,
		}, Facts: facts(renamed("a b"),
			from(0, "enabled", "admin_state_up", "true", "false"),
			from(0, "pool", "pool.name", "a"),
			from(0, "address", "address", "10.8.0.50"),
			from(0, "port", "protocol_port", "80"),
			from(0, "subnet", "subnet_id>Subnet.name", "shared"),
			from(0, "weight", "weight", "2", "0"),
			from(0, "backup", "backup", "false", "true"),
			from(0, "monitorAddress", "monitor_address", "10.8.0.51", ""),
			from(0, "monitorPort", "monitor_port", "81", ""),
		)},
		{Name: "member from a server", Kind: "PoolMember",
			Given: documents(httpPool, "Server/s spec: {image: blank, flavor: m1.tiny, nics: [{network: shared, address: 10.8.0.254}]}"),
			Steps: []string{`spec: {pool: a, server: s, port: 80}`}, Facts: from(0, "server", "address", "10.8.0.254")},
	}, choiceCases("Pool", "", "loadBalancer: shared", "protocol", "protocol", "udp", "sctp", "https", "proxy", "proxyv2")...)
}

func monitorCases(p *project) []conformance.Case {
	p.addSharedBalancer()
	monitor := conformance.Case{Kind: "HealthMonitor", Given: documents(httpPool), Steps: []string{
		`spec: {pool: a, type: http, interval: 7, timeout: 3, healthyAfter: 2, unhealthyAfter: 5, method: get, path: /, expectedCodes: 200, enabled: true, tags: [a]}`,
		`spec: {name: renamed, interval: 9, timeout: 4, healthyAfter: 3, unhealthyAfter: 6, method: HEAD, path: /up, expectedCodes: 200-204, enabled: false, tags: [b]}`,
	}, Facts: facts(renamed("a b"),
		from(0, "enabled", "admin_state_up", "true", "false"),
		from(0, "pool", "pools.id>Pool.name", "a"),
		from(0, "type", "type", "HTTP"),
		from(0, "interval", "delay", "7", "9"),
		from(0, "timeout", "timeout", "3", "4"),
		from(0, "healthyAfter", "max_retries", "2", "3"),
		from(0, "unhealthyAfter", "max_retries_down", "5", "6"),
		from(0, "method", "http_method", "GET", "HEAD"),
		from(0, "path", "url_path", "/", "/up"),
		from(0, "expectedCodes", "expected_codes", "200", "200-204"),
	)}
	for _, method := range []string{"post", "put", "patch", "delete", "options", "trace", "connect"} {
		monitor.Facts = facts(monitor.Facts, from(len(monitor.Steps), "method", "http_method", strings.ToUpper(method)))
		monitor.Steps = append(monitor.Steps, "spec: {method: "+method+"}")
	}
	const fields = "pool: a, interval: 5, timeout: 3, healthyAfter: 2"
	cases := append([]conformance.Case{monitor, policyCase()}, choiceCases("HealthMonitor", documents(httpPool), fields, "type", "type", "tcp", "https", "ping", "tls-hello")...)
	return append(cases, choiceCases("HealthMonitor", documents("Pool/a spec: {loadBalancer: shared, protocol: udp}"), fields, "type", "type", "udp-connect", "sctp")...)
}

// policyCase makes three policies, and then moves one, edits one, adds one and removes one.
func policyCase() conformance.Case {
	const (
		api = `{name: api, action: redirect_to_pool, pool: a, rules: [{type: path, compare: starts_with, value: /api}, {type: host_name, compare: ends_with, value: .org},
			{type: header, key: X-Env, compare: contains, value: test, invert: true}, {type: cookie, key: c, compare: regex, value: "a|b"},
			{type: file_type, compare: equal_to, value: php}, {type: ssl_conn_has_cert, compare: equal_to, value: "True"},
			{type: ssl_verify_result, compare: equal_to, value: 0}, {type: ssl_dn_field, key: CN, compare: equal_to, value: ann}]}`
		moved = `{name: moved, action: redirect_to_url, url: "https://example.com/new"`
	)
	at := func(position int) string { return fmt.Sprintf("l7policies.id>L7Policy[position=%d].", position) }
	return conformance.Case{Name: "Listener with policies", Kind: "Listener", Given: documents(httpPool), Steps: []string{
		`spec: {loadBalancer: shared, protocol: http, port: 80, l7Policies: [` + moved + `, code: 301}, {action: reject, enabled: false}, ` + api + `]}`,
		`spec: {l7Policies: [` + api + `, {action: redirect_prefix, url: "https://example.org"}, ` + moved + `}]}`,
	}, Facts: facts(
		from(0, "l7Policies.name", at(1)+"name", "moved", "api"),
		from(0, "l7Policies.action", "l7policies.id>L7Policy.action", "REDIRECT_TO_POOL REDIRECT_TO_URL REJECT", "REDIRECT_PREFIX REDIRECT_TO_POOL REDIRECT_TO_URL"),
		from(0, "l7Policies.enabled", at(2)+"admin_state_up", "false", "true"),
		from(0, "l7Policies.enabled", at(3)+"admin_state_up", "true"),
		from(0, "l7Policies.pool", at(3)+"redirect_pool_id>Pool.name", "a"),
		from(0, "l7Policies.url", at(1)+"redirect_url", "https://example.com/new"),
		from(1, "l7Policies.url", at(2)+"redirect_prefix", "https://example.org"),
		from(0, "l7Policies.code", "l7policies.id>L7Policy[name=moved].redirect_http_code", "301", "302"),
		from(0, "l7Policies.rules.type", at(3)+"/rules.type", "COOKIE FILE_TYPE HEADER HOST_NAME PATH SSL_CONN_HAS_CERT SSL_DN_FIELD SSL_VERIFY_RESULT"),
		from(0, "l7Policies.rules.compare", at(3)+"/rules.compare_type", "CONTAINS ENDS_WITH EQUAL_TO EQUAL_TO EQUAL_TO EQUAL_TO REGEX STARTS_WITH"),
		from(0, "l7Policies.rules.value", at(3)+"/rules[compare_type=STARTS_WITH][type=PATH].value", "/api"),
		from(0, "l7Policies.rules.key", at(3)+"/rules[type=HEADER].key", "X-Env"),
		from(0, "l7Policies.rules.invert", at(3)+"/rules[invert=true].type", "HEADER"),
	)}
}
