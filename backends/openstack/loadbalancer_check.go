package openstack

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/invctl/invctl/spec"
)

var (
	checkLoadBalancer = reviewBy(checkNewTags, checkBalancerUsable, checkBalancerAddress)
	checkListener     = reviewBy(checkNewTags, checkBalancerUsable, checkCertificate, checkHeaders, checkListenerLimits, checkDefaultPool, checkPolicies)
	checkPool         = reviewBy(checkNewTags, checkBalancerUsable, checkAlgorithm, checkPersistence)
	checkMember       = reviewBy(checkNewTags, checkBalancerUsable, checkMemberFamily)
	checkMonitor      = reviewBy(checkNewTags, checkBalancerUsable, checkMonitorType, checkMonitorRequest)
)

// balancerFacts are what the checks of a load balancer's children read of it.
var balancerFacts = []string{"status", "provider", "address", "subnet"}

const failedBalancer = "Octavia takes no change to a load balancer in the state ERROR, or to its parts: have an administrator run `openstack loadbalancer failover`"

// balancer returns the load balancer that the object is, or is part of.
func (v *review) balancer() spec.Values {
	switch {
	case v.Self.Kind == "LoadBalancer":
		return v.Want
	case v.Want["pool"] != nil:
		return v.Read(v.Read(v.Want.Ref("pool")).Ref("loadBalancer"))
	}
	return v.Read(v.Want.Ref("loadBalancer"))
}

// balancerAddress returns the load balancer's address or, until it has one, its subnet's range. It tells the IP version.
func (v *review) balancerAddress() string {
	if address := v.balancer().Text("address"); address != "" {
		return address
	}
	return v.Read(v.balancer().Ref("subnet")).Text("cidr")
}

func (v *review) onAmphora() bool {
	return slices.Contains([]string{"amphora", "amphorav1", "amphorav2", "octavia"}, v.balancer().Text("provider"))
}

func isDatagram(protocol string) bool { return protocol == "udp" || protocol == "sctp" }

func checkBalancerUsable(v *review) {
	if v.balancer().Text("status") == "ERROR" {
		v.report("", failedBalancer)
	}
}

func checkBalancerAddress(v *review) {
	switch {
	case !v.isNew():
	case v.Want["port"] != nil:
		checkBalancerPort(v, v.Want.Ref("port"))
	case v.Want["subnet"] != nil:
		checkAddressIn(v, "address", v.Want.Ref("subnet"), v.Want.Text("address"))
	default:
		checkNetworkHasSubnet(v, "network", v.Want.Ref("network"))
		checkFixedAddress(v, "address", v.Want.Ref("network"), v.Want.Text("address"))
	}
}

func checkBalancerPort(v *review, ref spec.Ref) {
	vip := v.Read(ref)
	addresses, known := fixedAddressesOf(ref, vip)
	chosen := func(group spec.Ref) bool {
		name := v.nameOf(group)
		return name != defaultGroup && name != "lb-"+vip.Ref("loadBalancer").ID
	}
	switch {
	case vip.Text("obstacle") != "":
		v.report("port", "%s", vip.Text("obstacle"))
	case known && len(addresses) == 0:
		v.report("port", "the port %s has no address", v.nameOf(ref))
	case len(vip.List("addresses")) > 1 && v.Want["subnet"] == nil:
		v.report("port", "the port %s has several addresses: choose one with subnet", v.nameOf(ref))
	case slices.ContainsFunc(vip.Refs("securityGroups"), chosen):
		v.report("port", "Octavia would put its own security group in place of those of the port %s: take them off, and use a listener's allowedCidrs", v.nameOf(ref))
	}
}

func checkCertificate(v *review) {
	switch protocol, certificate := v.Want.Text("protocol"), v.Want.Text("certificate"); {
	case !v.Changes("certificate") || protocol == "prometheus":
	case protocol == "terminated_https" && certificate == "" && v.isNew():
		v.report("certificate", "a terminated_https listener needs one")
	case protocol != "terminated_https" && certificate != "":
		v.report("certificate", "it is for terminated_https, and the protocol is %s", protocol)
	}
}

var (
	forwardingHeaders = []string{"X-Forwarded-For", "X-Forwarded-Port", "X-Forwarded-Proto"}
	tlsHeaders        = []string{
		"X-SSL-Client-Verify", "X-SSL-Client-Has-Cert", "X-SSL-Client-DN", "X-SSL-Client-CN", "X-SSL-Issuer", "X-SSL-Client-SHA1",
		"X-SSL-Client-Not-Before", "X-SSL-Client-Not-After",
	}
)

func checkHeaders(v *review) {
	protocol, headers := v.Want.Text("protocol"), v.Want.Record("insertHeaders")
	offered := map[string][]string{"http": forwardingHeaders, "terminated_https": slices.Concat(forwardingHeaders, tlsHeaders)}[protocol]
	for _, header := range slices.Sorted(maps.Keys(headers)) {
		switch {
		case !v.Changes("insertHeaders") || headers[header] == nil || slices.Contains(offered, header):
		case offered == nil:
			v.report("insertHeaders", "only an http or terminated_https listener can add %s, and the protocol is %s", header, protocol)
		default:
			v.report("insertHeaders", "for %s, Octavia cannot add %s: it has %s", protocol, header, strings.Join(offered, ", "))
		}
	}
}

const longestTimeout = 24 * 24 * 60 * 60 * 1000 // 24 days, in milliseconds

func checkListenerLimits(v *review) {
	for _, field := range []string{"clientTimeout", "memberTimeout", "connectTimeout"} {
		if v.Changes(field) && v.Want.Int(field) > longestTimeout {
			v.report(field, "Octavia takes up to %d, which is 24 days", longestTimeout)
		}
	}
	own := v.balancerAddress()
	for _, cidr := range v.Want.Texts("allowedCidrs") {
		if v.Changes("allowedCidrs") && own != "" && isIPv6(cidr) != isIPv6(own) {
			v.report("allowedCidrs", "%s is not of the IP version of the load balancer's address", cidr)
		}
	}
}

// poolProtocols are those that can serve each protocol of a listener.
var poolProtocols = map[string][]string{
	"tcp":              {"tcp", "http", "https", "proxy", "proxyv2"},
	"http":             {"http", "proxy", "proxyv2"},
	"https":            {"https", "tcp", "proxy", "proxyv2"},
	"terminated_https": {"http", "proxy", "proxyv2"},
	"udp":              {"udp"},
	"sctp":             {"sctp"},
}

func checkDefaultPool(v *review) {
	ref, protocol := v.Want.Ref("defaultPool"), v.Want.Text("protocol")
	switch its := v.Read(ref).Text("protocol"); {
	case !v.Changes("defaultPool") || its == "" || slices.Contains(poolProtocols[protocol], its):
	case protocol == "prometheus":
		v.report("defaultPool", "a prometheus listener has no pool")
	default:
		v.report("defaultPool", "the pool %s speaks %s, and a listener for %s needs %s", v.nameOf(ref), its, protocol, strings.Join(poolProtocols[protocol], " or "))
	}
}

func checkAlgorithm(v *review) {
	if v.written("algorithm") == "source_ip_port" && v.onAmphora() {
		v.report("algorithm", "the amphora provider does not have source_ip_port: choose another")
	}
}

func checkPersistence(v *review) {
	persistence := v.Want.Record("persistence")
	switch by, cookie := persistence.Text("type"), persistence.Text("cookie"); {
	case !v.Changes("persistence") || by == "":
	case by != "source_ip" && isDatagram(v.Want.Text("protocol")):
		v.report("persistence", "%s has no cookies: use source_ip", v.Want.Text("protocol"))
	case by != "app_cookie":
		if v.Stated.Record("persistence").Text("cookie") != "" {
			v.report("persistence", "a cookie's name goes only with the type app_cookie")
		}
	case cookie == "":
		v.report("persistence", "app_cookie needs the cookie's name")
	case strings.ContainsAny(cookie, ` "(),/:;<=>?@[\]{}`) || strings.ContainsFunc(cookie, unicode.IsControl):
		v.report("persistence", "%q cannot be the name of a cookie", cookie)
	}
}

func checkMemberFamily(v *review) {
	address, own, ref := v.written("address"), v.balancerAddress(), v.Want.Ref("pool")
	served := len(v.Referrers("Listener", "defaultPool", ref)) > 0
	if protocol := v.Read(ref).Text("protocol"); address != "" && own != "" && isIPv6(address) != isIPv6(own) && isDatagram(protocol) && served && v.onAmphora() {
		v.report("address", "for %s, the amphora provider needs it to be of the IP version of the load balancer's address", protocol)
	}
}

func checkMonitorType(v *review) {
	switch by, protocol := v.written("type"), v.Read(v.Want.Ref("pool")).Text("protocol"); {
	case by == "" || protocol == "":
	case isDatagram(protocol) && !slices.Contains([]string{"udp-connect", "sctp", "tcp", "http"}, by):
		v.report("type", "a pool for %s takes udp-connect, sctp, tcp or http", protocol)
	case !isDatagram(protocol) && (by == "udp-connect" || by == "sctp"):
		v.report("type", "%s is for a udp or sctp pool, and this one speaks %s", by, protocol)
	}
}

var statusCodes = regexp.MustCompile(`^(\d{3}(\s*,\s*\d{3})*|\d{3}-\d{3})$`)

func checkMonitorRequest(v *review) {
	by := v.Want.Text("type")
	for _, field := range []string{"method", "path", "expectedCodes"} {
		switch text := v.written(field); {
		case text == "":
			if !v.isNew() && v.Changes(field) {
				v.report(field, "Octavia would put its default in place of an empty one: state the value that you want")
			}
		case by != "http" && by != "https":
			v.report(field, "it is for an http or https monitor, and the type is %s", by)
		case field == "path" && (!strings.HasPrefix(text, "/") || strings.HasPrefix(text, "//") || strings.ContainsFunc(text, unicode.IsSpace)):
			v.report(field, "it must start with one slash and have no spaces, as /health does")
		case field == "expectedCodes" && !statusCodes.MatchString(text):
			v.report(field, "%q is not a status, a list or a range, such as 200, 200,202 or 200-204", text)
		}
	}
}
