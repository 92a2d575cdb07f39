package openstack

import (
	"slices"

	"github.com/invctl/invctl/spec"
)

var checkPort = reviewBy(checkNewTags, checkPortAddresses, checkAddressesInUseStay, checkPortSecurity, checkGroupsAgree)

func checkPortAddresses(v *review) {
	if mac := v.written("mac"); mac == "00:00:00:00:00:00" || mac == "ff:ff:ff:ff:ff:ff" {
		v.report("mac", "Neutron does not take %s", mac)
	}
	for _, ip := range v.Want.Records("addresses") {
		switch {
		case slices.ContainsFunc(v.Live.Records("addresses"), func(held spec.Values) bool { return held["address"] == ip["address"] }):
		case ip["subnet"] != nil:
			checkAddressIn(v, "addresses", ip.Ref("subnet"), ip.Text("address"))
		default:
			checkNetworkHasSubnet(v, "addresses", v.Want.Ref("network"))
			checkFixedAddress(v, "addresses", v.Want.Ref("network"), ip.Text("address"))
		}
	}
}

// checkAddressesInUseStay refuses what Neutron allows: the floating IP or load balancer would keep an address that leads nowhere.
func checkAddressesInUseStay(v *review) {
	if v.isNew() || !v.Changes("addresses") {
		return
	}
	before, _ := fixedAddressesOf(v.Self, v.Live)
	after, _ := fixedAddressesOf(v.Self, v.Want)
	goes := func(address string) bool { return slices.Contains(before, address) && !slices.Contains(after, address) }
	for _, balancer := range v.referring("LoadBalancer", "port", v.Self) {
		if address := balancer.Text("address"); goes(address) {
			v.report("addresses", "the load balancer %s has %s, and cannot change it: keep the address, or delete the load balancer in an earlier run", v.nameOf(balancer.ref), address)
		}
	}
	for _, floating := range v.referring("FloatingIP", "port", v.Self) {
		if address := floating.Text("fixedAddress"); goes(address) && floating.Text("association") == associationOf(floating.Values) {
			v.report("addresses", "the floating IP %s leads to %s, and would lead nowhere: declare it with a new fixedAddress, or with port: null", floating.Text("address"), address)
		}
	}
}

// hasPortSecurity goes by the network for a new port that does not say.
func hasPortSecurity(v *review, port spec.Values) bool {
	if port["portSecurity"] == nil {
		return v.Read(port.Ref("network"))["portSecurity"] != false
	}
	return port.Bool("portSecurity")
}

func checkPortSecurity(v *review) {
	for _, field := range []string{"securityGroups", "allowedAddresses"} {
		if len(v.Want.List(field)) > 0 && v.changesAny(field, "portSecurity") && !hasPortSecurity(v, v.Want) {
			v.report(field, "a port without port security can have none: write portSecurity: true, or %[1]s: [] with ownership: {%[1]s: exclusive}", field)
		}
	}
}

// fixedAddressesOf returns a port's addresses, and whether Neutron has none left to choose.
func fixedAddressesOf(ref spec.Ref, port spec.Values) (addresses []string, known bool) {
	for _, ip := range port.Records("addresses") {
		addresses = append(addresses, ip.Text("address"))
	}
	return addresses, port.Has("addresses") && !slices.Contains(addresses, "") && (ref.ID != "" || len(addresses) > 0)
}

// warnOfWiderAllowed is for an allowed network that was narrowed, which is a new one beside the old.
func warnOfWiderAllowed(v *review) {
	for _, part := range v.Undeclared("allowedAddresses") {
		old, _ := part.(string)
		if slices.ContainsFunc(v.Stated.Texts("allowedAddresses"), func(declared string) bool { return covers(prefixOf(old), prefixOf(declared)) }) {
			v.report("allowedAddresses", "the undeclared %s stays, and is wider than a declared one. %s", old, declareOrRemove)
		}
	}
}
