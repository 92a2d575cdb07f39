package opennebula

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// reservedKey tells a reservation whose marker is its own from one that still has its parent's.
const reservedKey = markerKey + "_RESERVED"

var reservationFields = []spec.Field{
	{
		Name: "reservedFrom", Type: spec.Reference, Flags: spec.Immutable, To: []string{"VirtualNetwork"},
		Facts: []string{"addressRanges", "leases", "heldAddresses", "reservation", "failed", "lock"},
		Doc:   "The network that it takes its addresses, driver and attributes from. addressRanges or reservedSize says which addresses.",
	},
	{Name: "reservedSize", Type: spec.Int, Flags: spec.CreateOnly, Normalize: positive, Doc: "With reservedFrom: take any free addresses in a row, this many."},
}

func checkNewNetwork(want spec.Values) error {
	switch reserved := want["reservedFrom"] != nil; {
	case !reserved && want["driver"] == nil:
		return &spec.FieldError{Field: "driver", Message: "it is needed to create a network that is not reserved from another"}
	case !reserved && want["reservedSize"] != nil:
		return &spec.FieldError{Field: "reservedSize", Message: "it needs reservedFrom"}
	case reserved && (want["reservedSize"] == nil) == (len(want.List("addressRanges")) == 0):
		return &spec.FieldError{Field: "reservedFrom", Message: "it needs either addressRanges or reservedSize"}
	}
	return nil
}

// checkReservation is for the addresses that a reservation is about to take.
func checkReservation(p spec.Proposal) (f findings) {
	const field = "addressRanges"
	parent := p.Read(p.Want.Ref("reservedFrom"))
	if parent == nil || p.Live != nil && !p.Changes(field) {
		return nil
	}
	if parent.Bool("reservation") || parent["reservedFrom"] != nil {
		f.add("reservedFrom", "it is a reservation itself: reserve from the network that it is part of")
	} else if unusable(parent) != "" {
		f.add("reservedFrom", "it %s", unusable(parent))
	}
	fits := func(addresses spec.Values) bool { return addresses.Int("size") >= p.Want.Int("reservedSize") }
	if p.Live == nil && p.Want["reservedSize"] != nil && !slices.ContainsFunc(parent.Records(field), fits) {
		f.add("reservedSize", "no address range of reservedFrom has that many addresses")
	}
	for _, wanted := range p.Want.Records(field) {
		if wanted["id"] != nil || wanted["ip"] == nil {
			continue
		}
		source, first := rangeWith(parent, wanted.Text("ip"))
		within := func(offset int64) bool { return offset >= first && offset < first+wanted.Int("size") }
		isHeld := func(ip string) bool { return within(first + ipv4Number(ip) - ipv4Number(wanted.Text("ip"))) }
		isLeased := func(l lease) bool { return !l.held && within(l.offset) }
		switch {
		case source == nil || first+wanted.Int("size") > source.Int("size"):
			f.add(field, "%s: no address range of reservedFrom has all these addresses", firstAddress(wanted))
		case slices.ContainsFunc(leasesOf(parent, source), isLeased), slices.ContainsFunc(parent.Texts(heldField), isHeld):
			f.add(field, "%s: some of these addresses are leased, on hold or reserved: free them and apply first", firstAddress(wanted))
		case isReservedTwice(p, wanted):
			f.add(field, "%s: the files reserve some of these addresses twice", firstAddress(wanted))
		}
	}
	return f
}

// isReservedTwice reports whether a new range overlaps another that the plan takes from the same network.
func isReservedTwice(p spec.Proposal, wanted spec.Values) bool {
	first, overlapping := ipv4Number(wanted.Text("ip")), 0
	for _, reservation := range p.Referrers(p.Self.Kind, "reservedFrom", p.Want.Ref("reservedFrom")) {
		for _, other := range reservation.Records("addressRanges") {
			if start := ipv4Number(other.Text("ip")); other["id"] == nil && start >= 0 && start < first+wanted.Int("size") && first < start+other.Int("size") {
				overlapping++
			}
		}
	}
	return overlapping > 1 // it overlaps itself
}

// reserve takes addresses from a network, for the reservation that the request names, and returns that one's ID.
func (h handle) reserve(ctx context.Context, parent objectID, request *node, addresses spec.Values) (string, error) {
	request.set("SIZE", format(addresses["size"]))
	if first := firstAddress(addresses); first != "" {
		source, err := h.fetch(ctx, networkPool.element, h.method("info"), parent)
		if err != nil {
			return "", err
		}
		key := map[string]string{addresses.Text("mac"): "MAC", addresses.Text("ip6"): "IP6", addresses.Text("ip"): "IP"}[first]
		request.set(key, first)
		request.set("AR_ID", rangeHolding(source, key, first))
	}
	return h.call(ctx, h.method("reserve"), parent, request)
}

// rangeHolding returns the ID of the range that has an address, or "" for oned to refuse.
func rangeHolding(network *node, key, address string) string {
	for _, addresses := range network.all("AR_POOL/AR") {
		if first := addresses.get(key); first != "" && compareAddresses(first, address) <= 0 && compareAddresses(address, addresses.get(key+"_END")) <= 0 {
			return addresses.get("AR_ID")
		}
	}
	return ""
}

func compareAddresses(a, b string) int {
	if one, err := netip.ParseAddr(a); err == nil {
		other, _ := netip.ParseAddr(b) // what is no address comes first
		return one.Compare(other)
	}
	return cmp.Compare(strings.ToLower(a), strings.ToLower(b)) // MACs have one length
}

// allocateReservation takes the first range. The engine's follow-up adds the others.
func allocateReservation(ctx context.Context, h handle, values spec.Values, document *patch) (string, error) {
	addresses := spec.Values{"size": values["reservedSize"]}
	if ranges := values.Records("addressRanges"); len(ranges) > 0 {
		addresses = ranges[0]
	}
	id, err := h.reserve(ctx, objectID(values.Ref("reservedFrom").ID), newDocument(document.changes.all("NAME")...), addresses)
	if err != nil {
		return "", err
	}
	h.id = objectID(id)
	document.changes.put("NAME")
	document.changes.set(reservedKey, "YES")
	document.replace(heldKey, nil)
	if groups := format(values["securityGroups"]); groups != "" {
		document.changes.set("SECURITY_GROUPS", groups)
	}
	return id, h.merge(ctx, document.changes)
}

// leaveParentsClusters keeps a new reservation to the clusters that it is given, if any.
func leaveParentsClusters(ctx context.Context, h handle, values spec.Values) error {
	wanted := idsOf(values.Refs("clusters"))
	if len(wanted) == 0 {
		return nil
	}
	network, err := h.info(ctx)
	for _, id := range network.texts("CLUSTERS/ID") {
		if err == nil && !slices.Contains(wanted, id) {
			err = h.send(ctx, "one.cluster.delvnet", objectID(id), h.id)
		}
	}
	return err
}
