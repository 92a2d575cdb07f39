package openstack

import (
	"slices"

	"github.com/invctl/invctl/spec"
)

var checkPort = reviewBy(checkNewTags, checkPortAddresses, checkPortSecurity, checkGroupsAgree)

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
