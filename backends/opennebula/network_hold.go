package opennebula

import (
	"context"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

const (
	heldField = "heldAddresses"
	// heldKey lists the addresses that invctl has put on hold. A delete releases those, and is refused for any other.
	heldKey = markerKey + "_HELD"
)

var heldAddresses = spec.Field{
	Name: heldField, Type: spec.Parts, Of: spec.Text, Normalize: kit.Text(kit.IPv4), Doc: "IPv4 addresses of its ranges that no VM is to get.",
}

// readHolds also reports whether any address is on hold that invctl did not put there.
func readHolds(network *node) (held []string, foreign bool) {
	for _, addresses := range network.all("AR_POOL/AR") {
		// A listing has only ALLOCATED, and info has only LEASES.
		for _, l := range parseLeases(addresses.get("ALLOCATED")) {
			if first := ipv4Number(addresses.get("IP")); l.held && first >= 0 {
				address, _ := netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, uint32(first+l.offset)))
				held = append(held, address.String())
			}
		}
		for _, l := range addresses.all("LEASES/LEASE") {
			if l.get("VM") == "-1" && l.get("IP") == "" {
				foreign = true
			} else if l.get("VM") == "-1" {
				held = append(held, l.get("IP"))
			}
		}
	}
	return held, foreign || slices.ContainsFunc(held, func(ip string) bool { return !hasWord(network.get("TEMPLATE/"+heldKey), ip) })
}

func (h handle) setHolds(ctx context.Context, verb string, addresses []string) error {
	for _, ip := range addresses {
		if err := h.do(ctx, verb, newDocument(&node{name: "LEASES", children: []*node{{name: "IP", text: ip}}})); err != nil {
			return err
		}
	}
	return nil
}

// hold writes its note first, so that no hold of its own is ever without one.
func (h handle) hold(ctx context.Context, noted, addresses []string) error {
	if err := h.merge(ctx, newDocument(&node{name: heldKey, text: strings.Join(slices.Concat(noted, addresses), " ")})); err != nil {
		return err
	}
	return h.setHolds(ctx, "hold", addresses)
}

// updateAddresses releases before ranges shrink, and holds after they have grown.
func updateAddresses(ctx context.Context, h handle, call backends.Call) error {
	var released, added []string
	for _, change := range call.Parts[heldField] {
		if change.After == nil {
			released = append(released, format(change.Before))
		} else {
			added = append(added, format(change.After))
		}
	}
	if err := h.setHolds(ctx, "release", released); err != nil {
		return err
	}
	if err := updateRanges(ctx, h, call); err != nil || len(released)+len(added) == 0 {
		return err
	}
	held := slices.DeleteFunc(call.Live.Values.Texts(heldField), func(ip string) bool { return slices.Contains(released, ip) })
	return h.hold(ctx, inOrderOf(strings.Fields(native(call).get("TEMPLATE/"+heldKey)), held), added)
}

func removeNetwork(ctx context.Context, h handle, live *node) error {
	held, _ := readHolds(live)
	if err := h.setHolds(ctx, "release", inOrderOf(held, strings.Fields(live.get("TEMPLATE/"+heldKey)))); err != nil {
		return err
	}
	return networkLifecycle.remove(ctx, h, live)
}

// isFreed reports whether a lease is that of a VM which the plan takes it from. The VM's claim has that done first.
func isFreed(p spec.Proposal, l lease, ip string) bool {
	vm := spec.Ref{Kind: "VirtualMachine", ID: l.vm}
	if l.vm == "" || isShared(p.Live, ip) {
		return false
	}
	after := p.Read(vm)
	return p.Deletes(vm) || after.Has("nics") && partWith(slices.Concat(after.Records("nics"), after.Records("aliases")), "ip", ip) == nil
}

func checkHolds(p spec.Proposal) (f findings) {
	if !p.Changes(heldField) && !p.Changes("addressRanges") {
		return nil
	}
	for _, ip := range p.Want.Texts(heldField) {
		addresses, offset := rangeWith(p.Want, ip)
		switch {
		case addresses == nil && p.Want["reservedSize"] == nil:
			f.add(heldField, "%s is in no address range, so the network would lose an address that is on hold: release it, or give it a range", ip)
		case slices.ContainsFunc(leasesOf(p.Live, addresses), func(l lease) bool { return l.offset == offset && !l.held && !isFreed(p, l, ip) }):
			f.add(heldField, "%s is leased or reserved: free it and apply first", ip)
		}
	}
	return f
}
