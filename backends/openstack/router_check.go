package openstack

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/invctl/invctl/spec"
)

var checkRouter = reviewBy(checkNewTags, checkRouterGateway, checkRouterSubnets, checkRoutes, checkFloatingIPsKeepTheirWay)

func checkRouterGateway(v *review) {
	if v.Changes("snat") && v.Stated["snat"] != nil && v.Want["externalNetwork"] == nil {
		v.report("snat", "it is a setting of the gateway: state an externalNetwork too, or leave it out")
	}
}

func checkRouterSubnets(v *review) {
	linked, held := v.Want.Refs("subnets"), map[spec.Ref]bool{}
	for _, ref := range v.Live.Refs("subnets") {
		held[ref] = true
	}
	overlaps := overlappingSubnets(v, linked, held)
	for _, ref := range linked {
		subnet := v.Read(ref)
		switch other, overlap := overlaps[ref]; {
		case held[ref]:
		case subnet == nil:
		case !gatewayOf(ref, subnet).IsValid():
			v.report("subnets", "the subnet %s has no gateway address for the router to hold: give it one", v.nameOf(ref))
		case subnet.Text("ipv6AddressMode") != "" && subnet.Text("ipv6RouterMode") == "":
			v.report("subnets", "the subnet %s has an ipv6AddressMode and no ipv6RouterMode, so it expects a router outside OpenStack", v.nameOf(ref))
		case overlap:
			v.report("subnets", "the addresses of %s and %s overlap, so one router cannot have both", v.nameOf(other), v.nameOf(ref))
		}
	}
}

// overlappingSubnets gives, for a subnet that a router cannot take, one that is in its way. Of two new ones, the later is refused.
func overlappingSubnets(v *review, linked []spec.Ref, held map[spec.Ref]bool) map[spec.Ref]spec.Ref {
	ranges, order := make([]netip.Prefix, len(linked)), make([]int, len(linked))
	for i, ref := range linked {
		ranges[i], order[i] = prefixOf(v.Read(ref).Text("cidr")), i
	}
	// In this order, a range comes just before those inside it.
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(ranges[a].Addr().Compare(ranges[b].Addr()), ranges[a].Bits()-ranges[b].Bits())
	})
	overlaps, outer := map[spec.Ref]spec.Ref{}, -1
	for _, i := range order {
		if outer < 0 || !ranges[outer].Overlaps(ranges[i]) {
			outer = i
			continue
		}
		first, second := linked[min(i, outer)], linked[max(i, outer)]
		if held[second] {
			first, second = second, first
		}
		overlaps[second] = first
	}
	return overlaps
}

func checkRoutes(v *review) {
	if !v.changesAny("routes", "subnets", "externalNetwork") {
		return
	}
	reached, all := v.Want.Refs("subnets"), !v.Live.Bool("otherInterfaces")
	if v.Want["externalNetwork"] != nil {
		outside, visible := subnetsOn(v, v.Want.Ref("externalNetwork"))
		for _, subnet := range outside {
			reached = append(reached, subnet.ref)
		}
		all = all && visible
	}
	for _, route := range v.Want.Records("routes") {
		hop := addressOf(route.Text("nextHop"))
		has := func(ref spec.Ref) bool { return prefixOf(v.Read(ref).Text("cidr")).Contains(hop) }
		switch {
		case slices.ContainsFunc(v.Want.Refs("subnets"), func(ref spec.Ref) bool { return gatewayOf(ref, v.Read(ref)) == hop }):
			v.report("routes", "the next hop %s is the router's own address", hop)
		case !slices.ContainsFunc(reached, has) && (all || slices.ContainsFunc(v.Live.Refs("subnets"), has)):
			v.report("routes", "the next hop %s would be on none of the router's subnets: add that subnet, or remove the route", hop)
		}
	}
}

// checkFloatingIPsKeepTheirWay refuses to take a gateway or a subnet from under a floating IP that the plan leaves as it is.
func checkFloatingIPsKeepTheirWay(v *review) {
	if v.isNew() || !v.changesAny("subnets", "externalNetwork") {
		return
	}
	for _, floating := range v.referring("FloatingIP", "network", v.Live.Ref("externalNetwork")) {
		if floating.Text("routerId") != v.Self.ID || floating.Text("association") != associationOf(floating.Values) {
			continue
		}
		has := func(ref spec.Ref) bool {
			return prefixOf(v.Read(ref).Text("cidr")).Contains(addressOf(floating.Text("fixedAddress")))
		}
		const message = "the floating IP %s goes through it: have that lead nowhere first"
		switch {
		case v.Changes("externalNetwork"):
			v.report("externalNetwork", message, floating.Text("address"))
		case floating.Ref("server").ID != "" && v.Deletes(floating.Ref("server")):
		case slices.ContainsFunc(v.Live.Refs("subnets"), has) && !slices.ContainsFunc(v.Want.Refs("subnets"), has):
			v.report("subnets", "a subnet would leave, and "+message, floating.Text("address"))
		}
	}
}

// warnOfRivalRoutes is for a changed next hop, which is a new route beside the old one.
func warnOfRivalRoutes(v *review) {
	for _, part := range v.Undeclared("routes") {
		old, _ := part.(spec.Values)
		if slices.ContainsFunc(v.Stated.Records("routes"), func(route spec.Values) bool { return route["destination"] == old["destination"] }) {
			v.report("routes", "the undeclared route to %s through %s stays, and takes a share of the declared one's traffic. %s",
				old.Text("destination"), old.Text("nextHop"), declareOrRemove)
		}
	}
}
