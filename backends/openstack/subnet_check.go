package openstack

import (
	"net/netip"
	"slices"

	"github.com/invctl/invctl/spec"
)

var checkSubnet = reviewBy(checkNewTags, checkCIDR, checkDHCP, checkIPv6Modes, checkGateway, checkAllocationPools, checkSubnetLists)

func checkCIDR(v *review) {
	if !v.isNew() {
		return
	}
	cidr, network := prefixOf(v.Want.Text("cidr")), v.Want.Ref("network")
	if cidr.Bits() == 0 {
		v.report("cidr", "Neutron takes no prefix of length 0")
	}
	overlaps := func(other spec.Values) bool { // an equal one is a matter of order
		its := prefixOf(other.Text("cidr"))
		return its != cidr && its.Overlaps(cidr)
	}
	for _, other := range v.referring("Subnet", "network", network) {
		if overlaps(other.Values) {
			v.report("cidr", "it overlaps %s of the subnet %s, on the same network: choose another", other.Text("cidr"), v.nameOf(other.ref))
		}
	}
	for _, ref := range refs("Subnet", v.Read(network).Texts("subnetIds")) {
		if v.Deletes(ref) && overlaps(v.Read(ref)) {
			v.report("cidr", "it overlaps %s of the subnet with id %s, which would go only afterwards: delete that in an earlier run", v.Read(ref).Text("cidr"), ref.ID)
		}
	}
}

func checkDHCP(v *review) {
	cidr := prefixOf(v.Want.Text("cidr"))
	switch first := cidr.Addr(); {
	case !v.Changes("dhcp"):
	case v.Want["dhcp"] == false:
		if modes := stated(v.Want, "ipv6AddressMode", "ipv6RouterMode"); len(modes) > 0 {
			v.report("dhcp", "Neutron needs it on for a subnet with an %s", modes[0])
		}
	case cidr.Bits() > first.BitLen()-2, first.IsMulticast(), first.IsLoopback(), first.Is4() && first.IsUnspecified():
		v.report("cidr", "DHCP cannot serve %s: choose a larger or an ordinary range, or write dhcp: false", cidr)
	}
}

func checkIPv6Modes(v *review) {
	modes, cidr := stated(v.Want, "ipv6AddressMode", "ipv6RouterMode"), prefixOf(v.Want.Text("cidr"))
	switch {
	case !v.isNew() || len(modes) == 0:
	case cidr.Addr().Is4():
		v.report(modes[0], "it is only for an IPv6 subnet")
	case len(modes) == 2 && v.Want[modes[0]] != v.Want[modes[1]]:
		v.report(modes[1], "it must be the same as %s, or be left out", modes[0])
	case assignsByMAC(v.Want) && cidr.Bits() != 64:
		v.report("cidr", "%s needs a /64", v.Want.Text(modes[0]))
	}
}

// assignsByMAC tells the subnets in which guests work out their own addresses.
func assignsByMAC(subnet spec.Values) bool {
	return slices.ContainsFunc([]string{"ipv6AddressMode", "ipv6RouterMode"}, func(mode string) bool {
		return subnet.Text(mode) == "slaac" || subnet.Text(mode) == "dhcpv6-stateless"
	})
}

// gatewayOf returns a subnet's gateway, which for a new one is its first address unless it says otherwise.
func gatewayOf(ref spec.Ref, subnet spec.Values) netip.Addr {
	if ref.ID != "" || subnet.Has("gateway") {
		return addressOf(subnet.Text("gateway"))
	}
	if first := prefixOf(subnet.Text("cidr")).Addr(); first.Is6() {
		return first
	}
	return prefixOf(subnet.Text("cidr")).Addr().Next()
}

func checkGateway(v *review) {
	gateway, cidr := addressOf(v.Want.Text("gateway")), prefixOf(v.Want.Text("cidr"))
	switch {
	case !v.Changes("gateway"):
	case gateway.IsValid() && gateway.Is4() != cidr.Addr().Is4():
		v.report("gateway", "%s is not of the IP version of %s", gateway, cidr)
	case isEdgeOf(cidr, gateway):
		v.report("gateway", "%s is the network or broadcast address of %s", gateway, cidr)
	case slices.Contains(v.Live.Texts("routerAddresses"), v.Live.Text("gateway")):
		v.report("gateway", "a router holds %s: take the subnet off that router in an earlier run", v.Live.Text("gateway"))
	}
}

func checkAllocationPools(v *review) {
	if !v.changesAny("allocationPools", "gateway") {
		return
	}
	cidr, gateway := prefixOf(v.Want.Text("cidr")), gatewayOf(v.Self, v.Want)
	usable := func(address netip.Addr) bool {
		if address.Is6() {
			return cidr.Contains(address) && address != cidr.Addr()
		}
		return cidr.Contains(address) && (cidr.Bits() > 30 || !isEdgeOf(cidr, address))
	}
	pools := v.Want.Records("allocationPools")
	for i, pool := range pools {
		start, end := addressOf(pool.Text("start")), addressOf(pool.Text("end"))
		switch {
		case !usable(start) || !usable(end) || end.Less(start):
			v.report("allocationPools", "%s to %s is not a range of the usable addresses of %s", start, end, cidr)
		case gateway.IsValid() && !gateway.Less(start) && !end.Less(gateway):
			v.report("allocationPools", "%s to %s has the gateway %s in it: state pools that leave it out", start, end, gateway)
		case slices.ContainsFunc(pools[:i], func(other spec.Values) bool {
			return !end.Less(addressOf(other.Text("start"))) && !addressOf(other.Text("end")).Less(start)
		}):
			v.report("allocationPools", "%s to %s overlaps another pool", start, end)
		}
	}
}

func checkSubnetLists(v *review) {
	version6 := isIPv6(v.Want.Text("cidr"))
	check := func(field string, entries [][2]string) {
		for i, entry := range entries {
			switch {
			case !v.Changes(field):
			case isIPv6(entry[0]) != version6 || isIPv6(entry[1]) != version6:
				v.report(field, "the entry for %s is not of the IP version of %s", entry[0], v.Want.Text("cidr"))
			case slices.Contains(entries[:i], entry):
				v.report(field, "%s is listed twice", entry[0])
			}
		}
	}
	var names, routes [][2]string
	for _, address := range v.Want.Texts("dnsServers") {
		names = append(names, [2]string{address, address})
	}
	for _, route := range v.Want.Records("hostRoutes") {
		routes = append(routes, [2]string{route.Text("destination"), route.Text("nextHop")})
	}
	check("dnsServers", names)
	check("hostRoutes", routes)
}

// subnetsOn returns a network's subnets as the plan leaves them, and whether that is all: another project's may be hidden.
func subnetsOn(v *review, network spec.Ref) (found []neighbour, all bool) {
	facts := v.Read(network)
	hidden := slices.ContainsFunc(refs("Subnet", facts.Texts("subnetIds")), func(ref spec.Ref) bool { return v.Read(ref) == nil })
	return v.referring("Subnet", "network", network), network.ID == "" || facts.Has("subnetIds") && !hidden
}

func checkNetworkHasSubnet(v *review, field string, network spec.Ref) {
	if found, all := subnetsOn(v, network); all && len(found) == 0 {
		v.report(field, "the network %s has no subnet to take an address from: declare one", v.nameOf(network))
	}
}

// checkFixedAddress refuses an address that no subnet of the network can give to a port.
func checkFixedAddress(v *review, field string, network spec.Ref, text string) {
	found, all := subnetsOn(v, network)
	address := addressOf(text)
	i := slices.IndexFunc(found, func(subnet neighbour) bool { return prefixOf(subnet.Text("cidr")).Contains(address) })
	switch {
	case i >= 0:
		checkAddressIn(v, field, found[i].ref, text)
	case all && len(found) > 0 && address.IsValid():
		v.report(field, "%s is in no subnet of the network %s", address, v.nameOf(network))
	}
}

func checkAddressIn(v *review, field string, ref spec.Ref, text string) {
	subnet, address := v.Read(ref), addressOf(text)
	switch cidr := prefixOf(subnet.Text("cidr")); {
	case !address.IsValid() || !cidr.IsValid():
	case !cidr.Contains(address) || isEdgeOf(cidr, address):
		v.report(field, "%s is not a usable address of the subnet %s (%s)", address, v.nameOf(ref), cidr)
	case assignsByMAC(subnet):
		v.report(field, "the subnet %s gives addresses by SLAAC, so %s cannot be chosen: leave it out", v.nameOf(ref), address)
	case address == gatewayOf(ref, subnet) && len(v.Referrers("Router", "subnets", ref)) > 0:
		v.report(field, "%s is the gateway of the subnet %s, which its router holds: choose another", address, v.nameOf(ref))
	}
}
