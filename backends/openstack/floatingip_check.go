package openstack

import (
	"slices"

	"github.com/invctl/invctl/spec"
)

var checkFloatingIP = reviewBy(checkNewTags, checkFloatingTarget)

// landing is an address that a floating IP could lead to. Its address is "" while Neutron has yet to choose.
type landing struct {
	network spec.Ref
	address string
}

func checkFloatingTarget(v *review) {
	if v.isNew() {
		checkNetworkHasSubnet(v, "network", v.Want.Ref("network"))
	}
	if !v.changesAny(floatingTargets...) && !v.Changes("fixedAddress") {
		return
	}
	wanted, targets := v.Stated.Text("fixedAddress"), stated(v.Stated, floatingTargets...)
	if len(targets) == 0 {
		if wanted != "" && (v.Live["port"] == nil || v.changesAny(floatingTargets...)) {
			v.report("fixedAddress", "it needs a server or a port to belong to")
		}
		return
	}
	field := targets[0]
	target := v.Want.Ref(field)
	landings, known := landingsOf(v, target)
	landings = slices.DeleteFunc(landings, func(l landing) bool { return isIPv6(l.address) })
	mayBeWanted := func(l landing) bool { return l.address == "" || l.address == wanted }
	switch {
	case isIPv6(wanted):
		v.report("fixedAddress", "a floating IP can lead only to an IPv4 address")
	case !known:
	case len(landings) == 0:
		v.report(field, "%s has no IPv4 address for it to lead to", v.nameOf(target))
	case wanted != "" && field == "port" && !slices.ContainsFunc(landings, mayBeWanted):
		v.report("fixedAddress", "the port %s does not have %s", v.nameOf(target), wanted)
	case wanted == "" && field == "port" && len(landings) > 1 && !slices.ContainsFunc(landings, mayBeWanted):
		v.report(field, "the port %s has several IPv4 addresses: choose one with fixedAddress", v.nameOf(target))
	case !slices.ContainsFunc(landings, func(l landing) bool { return mayBeRouted(v, l) }):
		v.report(field, "no router joins a subnet of %s to the network %s: declare a Router with that externalNetwork and subnet",
			v.nameOf(target), v.nameOf(v.Want.Ref("network")))
	}
}

func landingsOf(v *review, target spec.Ref) (landings []landing, known bool) {
	values := v.Read(target)
	switch target.Kind {
	case "Port":
		addresses, _ := fixedAddressesOf(target, values)
		if target.ID == "" && len(addresses) == 0 {
			addresses = []string{""}
		}
		for _, address := range addresses {
			landings = append(landings, landing{values.Ref("network"), address})
		}
		return landings, values.Has("network")
	case "Server":
		for _, nic := range values.Records("nics") {
			network := nic.Ref("network")
			if nic["network"] == nil {
				network = v.Read(nic.Ref("port")).Ref("network")
			}
			landings = append(landings, landing{network: network}) // a NIC shows only one of its addresses
		}
		return landings, values.Has("nics") && values.Text("status") != "BUILD"
	}
	network := values.Ref("network")
	if values["network"] == nil {
		network = v.Read(values.Ref("subnet")).Ref("network")
	}
	return []landing{{network, values.Text("address")}}, values != nil
}

// mayBeRouted is false only if the plan sees every way from an address to the external network, and none is there.
func mayBeRouted(v *review, l landing) bool {
	found, all := subnetsOn(v, l.network)
	if !all || l.network == (spec.Ref{}) {
		return true
	}
	return slices.ContainsFunc(found, func(subnet neighbour) bool {
		if l.address != "" && !prefixOf(subnet.Text("cidr")).Contains(addressOf(l.address)) {
			return false
		}
		routers := v.referring("Router", "subnets", subnet.ref)
		unseen := subnet.ref.ID != "" && !subnet.Has("routerAddresses") || len(subnet.List("routerAddresses")) > len(routers)
		return unseen || slices.ContainsFunc(routers, func(router neighbour) bool { return router.Ref("externalNetwork") == v.Want.Ref("network") })
	})
}
