package opennebula

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec"
)

// lease is one address of a range that is taken.
type lease struct {
	offset int64
	held   bool
	routed bool   // it is a virtual router's floating address
	vm     string // the ID of its VM; "" if it is on hold, reserved or a virtual router's
}

// readLeases leaves each range's leases as text, since few plans look at them.
func readLeases(ranges []*node) (leases spec.Values, shared string) {
	leases = spec.Values{}
	for _, addresses := range ranges {
		if allocated := addresses.get("ALLOCATED"); allocated != "" {
			leases[addresses.get("AR_ID")] = allocated
		}
		if strings.EqualFold(addresses.get("SHARED"), "YES") {
			shared += " " + addresses.get("AR_ID")
		}
	}
	return leases, trim(shared)
}

func leasesOf(network, addresses spec.Values) []lease {
	return parseLeases(network.Record("leases").Text(addresses.Text("id")))
}

// parseLeases reads pairs of an offset and a holder, which has its kind in the upper 32 bits and its ID in the lower.
func parseLeases(allocated string) (leases []lease) {
	const vmKind, routerKind, onHold = 1 << 4, 1 << 18, 1<<32 - 1
	for pair := range slices.Chunk(strings.Fields(allocated), 2) {
		l, holder := lease{offset: number(pair[0])}, number(pair[len(pair)-1])
		l.held, l.routed = holder == vmKind<<32|onHold, holder>>32 == routerKind
		if id := holder & onHold; holder>>32 == vmKind && id != onHold {
			l.vm = strconv.FormatInt(id, 10)
		}
		leases = append(leases, l)
	}
	return leases
}

// rangeWith returns the network's range that has an IPv4 address, and its offset there.
func rangeWith(network spec.Values, ip string) (spec.Values, int64) {
	for _, addresses := range network.Records("addressRanges") {
		first, wanted := ipv4Number(addresses.Text("ip")), ipv4Number(ip)
		if first >= 0 && wanted >= first && wanted-first < addresses.Int("size") {
			return addresses, wanted - first
		}
	}
	return nil, 0
}

// ipv4Number is -1 for text that is no IPv4 address.
func ipv4Number(text string) int64 {
	address, err := netip.ParseAddr(text)
	if err != nil || !address.Is4() {
		return -1
	}
	return int64(binary.BigEndian.Uint32(address.AsSlice()))
}

func isShared(network spec.Values, ip string) bool {
	if network.Text("sharedRanges") == "" {
		return false
	}
	addresses, _ := rangeWith(network, ip)
	return hasWord(network.Text("sharedRanges"), addresses.Text("id"))
}

func checkNetwork(p spec.Proposal) []spec.FieldError {
	var f findings
	f.refuseClearing(p, "driver", "bridge")
	driver, automatic := p.Want.Text("driver"), p.Want.Bool("automaticVlanId")
	if p.Live == nil && p.Want["reservedFrom"] == nil {
		tagged := driver == "802.1Q" || driver == "vxlan"
		attributes := p.Want.Record("attributes")
		switch {
		case driver == "dummy" && p.Want.Text("bridge") == "":
			f.add("bridge", "it is needed with the driver dummy")
		case tagged && p.Want.Text("physicalDevice") == "":
			f.add("physicalDevice", "it is needed with the driver %s", driver)
		case tagged && p.Want["vlanId"] == nil && !automatic:
			f.add("vlanId", "it is needed with the driver %s, unless automaticVlanId is true", driver)
		case driver == "ovswitch_vxlan" && attributes["OUTER_VLAN_ID"] == nil && attributes["AUTOMATIC_OUTER_VLAN_ID"] == nil:
			f.add("attributes", "OUTER_VLAN_ID is needed with the driver %s", driver)
		}
	}
	if id := p.Want.Int("vlanId"); p.Changes("vlanId") && p.Want["vlanId"] != nil {
		if p.Live.Bool("automaticVlanId") {
			f.add("vlanId", "OpenNebula has chosen this network's VLAN ID, and keeps it: use --replace")
		} else if id < 0 || driver == "802.1Q" && id > 4094 {
			f.add("vlanId", "%d is not between 0 and 4094", id)
		}
	}
	if p.Changes("addressRanges") {
		f = append(f, checkRanges(p)...)
	}
	return slices.Concat(f, checkReservation(p), checkHolds(p))
}

func checkRanges(p spec.Proposal) (f findings) {
	const field = "addressRanges"
	if p.Live.Bool("failed") {
		f.add(field, "it cannot change while the network is in the state error: recover it in OpenNebula first")
	}
	for _, before := range p.Live.Records(field) {
		after := partWith(p.Want.Records(field), "id", before["id"])
		if after != nil && p.Live.Bool("reservation") && after["size"] != before["size"] {
			f.add(field, "%s: the size of a reservation cannot change", firstAddress(before))
		}
		for _, l := range leasesOf(p.Live, before) {
			if l.offset >= after.Int("size") && l.vm == "" && (!l.held && !l.routed || before["ip"] == nil) { // checkHolds and the claims have the rest
				f.add(field, "%s would lose an address that is on hold, reserved or a virtual router's: release it in OpenNebula first", firstAddress(before))
				break
			}
		}
	}
	for _, addresses := range p.Want.Records(field) {
		// An IPAM driver fills in what a range leaves out.
		ipam := p.Want.Record("attributes")["IPAM_MAD"] != nil || addresses.Record("attributes")["IPAM_MAD"] != nil
		if fault := rangeFault(addresses); fault != "" && !ipam && p.Want["reservedFrom"] == nil {
			f.add(field, "%s: %s", firstAddress(addresses), fault)
		}
	}
	return f
}

func firstAddress(addresses spec.Values) string {
	return cmp.Or(addresses.Text("ip"), addresses.Text("ip6"), addresses.Text("mac"))
}

// rangeFault says what a range lacks for its type, or has that oned would drop.
func rangeFault(addresses spec.Values) string {
	family := cmp.Or(addresses.Text("type"), "IP4")
	static := strings.HasSuffix(family, "_STATIC")
	slaac := strings.HasSuffix(family, "6")
	for _, rule := range []struct {
		field           string
		allowed, needed bool
	}{
		{"ip", strings.HasPrefix(family, "IP4"), true}, {"ip6", static, true}, {"prefixLength", static, true},
		{"globalPrefix", slaac, false}, {"ulaPrefix", slaac, false},
	} {
		text := format(addresses[rule.field])
		prefix, _ := netip.ParseAddr(text)
		switch {
		case text == "" && rule.allowed && rule.needed:
			return "the type " + family + " needs " + rule.field
		// oned keeps a prefixLength that a new range of another type is given.
		case text != "" && !rule.allowed && rule.field != "prefixLength":
			return "the type " + family + " has no " + rule.field
		case text != "" && !rule.needed && !prefix.Is6():
			return rule.field + " must be an IPv6 address with no length, such as 2001:db8::"
		}
	}
	return ""
}
