package simulator

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// addressRange keeps its addresses and size in its attributes, as text that has been checked.
type addressRange struct {
	id     int
	fields vector
	next   int
	leases map[int]lease // by offset
	// A reservation's range holds the addresses of parent from offset.
	parent *addressRange
	offset int
}

type lease struct {
	holder string // VM, VNET or VROUTER
	id     int
}

var onHold = lease{"VM", -1}

// family is what addresses a TYPE of range has, besides a MAC.
type family struct{ ip4, slaac, static6 bool }

var families = map[string]family{
	"ETHER": {}, "IP4": {ip4: true}, "IP6": {slaac: true}, "IP4_6": {ip4: true, slaac: true},
	"IP6_STATIC": {static6: true}, "IP4_6_STATIC": {ip4: true, static6: true},
}

func (r *addressRange) size() int      { return number(r.fields["SIZE"]) }
func (r *addressRange) family() family { return families[strings.ToUpper(r.fields["TYPE"])] }

func checkRange(fields vector) error {
	f, known := families[strings.ToUpper(fields["TYPE"])]
	ip, _ := netip.ParseAddr(fields["IP"])
	ip6, _ := netip.ParseAddr(fields["IP6"])
	mac, _ := net.ParseMAC(fields["MAC"])
	size, badSize := strconv.Atoi(fields["SIZE"])
	switch {
	case !known:
		return invalid("Unknown or missing TYPE for address range")
	case badSize != nil || size < 0:
		return invalid("Wrong SIZE for address range")
	case f.ip4 && !ip.Is4():
		return invalid("Wrong or empty IP attribute")
	case f.static6 && (!ip6.Is6() || number(fields["PREFIX_LENGTH"]) <= 0):
		return invalid("Wrong or empty IP6 or PREFIX_LENGTH attribute")
	case fields["MAC"] != "" && len(mac) != 6:
		return invalid("Wrong format for MAC attribute")
	}
	return nil
}

// addRange does not look for overlaps, and reuses the IDs of ranges removed from the end.
func (inv *inventory) addRange(n *network, fields vector) error {
	if err := checkRange(fields); err != nil {
		return err
	}
	r := &addressRange{fields: fields, leases: map[int]lease{}}
	for _, other := range n.ranges {
		r.id = max(r.id, other.id+1)
	}
	suffix := binary.BigEndian.AppendUint32(nil, rand.Uint32())
	if r.family().ip4 {
		suffix = netip.MustParseAddr(fields["IP"]).AsSlice()
	} else {
		delete(fields, "IP")
	}
	fields["MAC"] = cmp.Or(fields["MAC"], net.HardwareAddr(append([]byte{2, 0}, suffix...)).String())
	if !inv.Version610 {
		fields["SHARED"] = yesNo(isYes(fields["SHARED"]))
	}
	n.ranges = append(n.ranges, r)
	return nil
}

// updateRange replaces a range's attributes, and silently keeps those that cannot change.
func (n *network) updateRange(fields vector) error {
	id, err := strconv.Atoi(fields["AR_ID"])
	if err != nil {
		return invalid("AR/AR_ID attribute is missing.")
	}
	r, _ := n.findRange(id)
	if r == nil {
		return invalid("Address Range with ID %d was not found.", id)
	}
	fields["SIZE"] = cmp.Or(fields["SIZE"], r.fields["SIZE"])
	size, err := strconv.Atoi(fields["SIZE"])
	if err != nil || size < 0 || r.parent != nil && size != r.size() {
		return invalid("The SIZE of this range cannot be %s.", fields["SIZE"])
	}
	for offset := range r.leases {
		if offset >= size {
			return invalid("New SIZE cannot be applied. There are used leases that would fall outside the range.")
		}
	}
	fixed := []string{"TYPE", "SHARED", "MAC", "IP", "IP6", "PARENT_NETWORK_AR_ID"}
	for _, key := range append(fixed, "USED_LEASES", "LEASES", "MAC_END", "IP_END", "IP6_END", "IP6_ULA", "IP6_ULA_END", "IP6_GLOBAL", "IP6_GLOBAL_END") {
		delete(fields, key)
	}
	fields.inherit(r.fields.get, fixed...)
	if r.family().static6 {
		fields["PREFIX_LENGTH"] = cmp.Or(fields["PREFIX_LENGTH"], r.fields["PREFIX_LENGTH"])
	}
	if r.family().slaac {
		maps.Copy(fields, vector{"GLOBAL_PREFIX": fields["GLOBAL_PREFIX"], "ULA_PREFIX": fields["ULA_PREFIX"]})
	}
	r.fields, r.next = fields, choose(r.next < size, r.next, 0)
	return nil
}

func (inv *inventory) removeRange(c *call, n *network) error {
	r, i := n.findRange(c.number(1))
	if r == nil {
		return invalid("Address Range does not exist")
	}
	if len(r.leases) > 0 && !c.flag(2) {
		return invalid("Address Range has leases in use")
	}
	r.returnToParent()
	n.ranges = slices.Delete(n.ranges, i, i+1)
	return nil
}

// plus adds to a big-endian address, wrapping around.
func plus(address []byte, offset int) []byte {
	sum := new(big.Int).SetBytes(address)
	sum.Add(sum, big.NewInt(int64(offset)))
	return sum.Mod(sum, new(big.Int).Lsh(big.NewInt(1), uint(8*len(address)))).FillBytes(make([]byte, len(address)))
}

func formatIP(address []byte) string {
	ip, _ := netip.AddrFromSlice(address)
	return ip.String()
}

// addresses returns each kind of address that the range has, at an offset.
func (r *addressRange) addresses(offset int) vector {
	first, _ := net.ParseMAC(r.fields["MAC"])
	mac := plus(first, offset)
	found := vector{"MAC": net.HardwareAddr(mac).String()}
	for key, present := range map[string]bool{"IP": r.family().ip4, "IP6": r.family().static6} {
		if present {
			found[key] = formatIP(plus(netip.MustParseAddr(r.fields[key]).AsSlice(), offset))
		}
	}
	for key, text := range (vector{"IP6_LINK": "fe80::", "IP6_ULA": r.fields["ULA_PREFIX"], "IP6_GLOBAL": r.fields["GLOBAL_PREFIX"]}) {
		if prefix, _ := netip.ParseAddr(text); prefix.Is6() && r.family().slaac {
			found[key] = formatIP(append(prefix.AsSlice()[:8], mac[0]^2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]))
		}
	}
	return found
}

// offsetOf finds the IP, IP6 or MAC that a NIC or a lease asks for.
func (r *addressRange) offsetOf(asked vector) (int, bool) {
	for _, key := range []string{"IP", "IP6", "MAC"} {
		if wanted, first := addressValue(asked[key]), addressValue(r.fields[key]); wanted != nil && first != nil {
			offset := wanted.Sub(wanted, first)
			return int(offset.Int64()), offset.Sign() >= 0 && offset.Cmp(big.NewInt(int64(r.size()))) < 0
		} else if asked[key] != "" {
			break
		}
	}
	return 0, false
}

func addressValue(text string) *big.Int {
	if ip, err := netip.ParseAddr(text); err == nil {
		return new(big.Int).SetBytes(ip.AsSlice())
	}
	if mac, err := net.ParseMAC(text); err == nil {
		return new(big.Int).SetBytes(mac)
	}
	return nil
}

func (r *addressRange) free(offset int) bool {
	_, taken := r.leases[offset]
	return !taken
}

// leaseAddress takes the address that is asked for.
func (n *network) leaseAddress(asked vector, holder lease) (*addressRange, int) {
	for _, r := range n.ranges {
		if offset, found := r.offsetOf(asked); found && r.free(offset) {
			r.leases[offset] = holder
			return r, offset
		}
	}
	return nil, 0
}

// leaseAny takes the first free address, or if it is to move on, the next one.
func (n *network) leaseAny(holder lease, moveOn bool) (*addressRange, int) {
	for _, r := range n.ranges {
		for i := range r.size() {
			if offset := (choose(moveOn, r.next, 0) + i) % r.size(); r.free(offset) {
				r.leases[offset], r.next = holder, (offset+1)%r.size()
				return r, offset
			}
		}
	}
	return nil, 0
}

func (n *network) endLease(address vector, holder lease) {
	for _, r := range n.ranges {
		if offset, found := r.offsetOf(address); found && r.leases[offset] == holder {
			delete(r.leases, offset)
			return
		}
	}
}

func (n *network) hold(address vector) error {
	if r, _ := n.leaseAddress(address, onHold); r == nil {
		return invalid("Address is not part of the address range or in use.")
	}
	return nil
}

func (n *network) release(address vector) error {
	n.endLease(address, onHold)
	return nil
}

func (r *addressRange) freeRun(from, length int) (first int, found bool) {
	first = from
	for offset := from; offset < r.size(); offset++ {
		if !r.free(offset) {
			first = offset + 1
		} else if offset+1-first == length {
			return first, true
		}
	}
	return 0, false
}

// carve leases addresses to a reservation, and returns them as its range.
func (r *addressRange) carve(first, size, reservation int) *addressRange {
	for i := range size {
		r.leases[first+i] = lease{"VNET", reservation}
	}
	fields := maps.Clone(r.fields)
	fields.inherit(r.addresses(first).get, "IP", "IP6", "MAC")
	fields["SIZE"], fields["PARENT_NETWORK_AR_ID"] = strconv.Itoa(size), strconv.Itoa(r.id)
	return &addressRange{fields: fields, leases: map[int]lease{}, parent: r, offset: first}
}

func (r *addressRange) returnToParent() {
	for i := 0; r.parent != nil && i < r.size(); i++ {
		delete(r.parent.leases, r.offset+i)
	}
}

func (inv *inventory) renderRange(d *document, r *addressRange) {
	fields, offsets := maps.Clone(r.fields), slices.Sorted(maps.Keys(r.leases))
	fields["AR_ID"] = strconv.Itoa(r.id)
	if !inv.Version610 {
		fields["NEXT_INDEX"] = strconv.Itoa(r.next)
	}
	if d.listing {
		fields.inherit(func(string) string { return r.allocated(offsets) }, "ALLOCATED")
		d.vectorFields(fields)
		return
	}
	d.vectorFields(fields)
	first, last := r.addresses(0), r.addresses(r.size()-1)
	for _, key := range []string{"MAC", "IP", "IP6_ULA", "IP6_GLOBAL", "IP6"} {
		if first[key] != "" && fields[key] == "" {
			d.cdata(key, first[key])
		}
		if first[key] != "" {
			d.cdata(key+"_END", last[key])
		}
	}
	d.fields("USED_LEASES", len(r.leases))
	d.element("LEASES", func() {
		for _, offset := range offsets {
			l := r.addresses(offset)
			l[r.leases[offset].holder] = strconv.Itoa(r.leases[offset].id)
			d.element("LEASE", func() { d.vectorFields(l) })
		}
	})
}

// allocated is how a pool listing shows leases: each offset, then the holder's kind and ID in one number.
func (r *addressRange) allocated(offsets []int) string {
	var text strings.Builder
	for _, offset := range offsets {
		l := r.leases[offset]
		fmt.Fprintf(&text, " %d %d", offset, map[string]int64{"VM": 1 << 36, "VNET": 1 << 38, "VROUTER": 1 << 50}[l.holder]|int64(uint32(l.id)))
	}
	return text.String()
}
