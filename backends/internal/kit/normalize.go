package kit

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/invctl/invctl/spec"
)

// A Normalizer is a spec.Field's Normalize:
//
//	spec.Field{Name: "mac", Normalize: kit.Text(kit.MAC)}
//	spec.Field{Name: "vlan", Type: spec.Int, Normalize: kit.Between(0, 4094)}
//
// Markers hold hashes of normalised values, so the spelling that one returns must never change.
type Normalizer = func(value any) (any, error)

// Typed makes a Normalizer of a function over the field's own Go type.
func Typed[T any](normalize func(T) (T, error)) Normalizer {
	return func(value any) (any, error) {
		typed, ok := value.(T)
		if !ok {
			return value, nil
		}
		return normalize(typed)
	}
}

// Text is Typed for text. It lets empty text through, since that clears a field.
func Text(normalize func(string) (string, error)) Normalizer {
	return Typed(func(text string) (string, error) {
		if text == "" {
			return "", nil
		}
		return normalize(text)
	})
}

// Between accepts the whole numbers from least to most.
func Between(least, most int64) Normalizer {
	return Typed(func(n int64) (int64, error) {
		if n < least || n > most {
			return 0, fmt.Errorf("%d is not between %d and %d", n, least, most)
		}
		return n, nil
	})
}

// MultipleOf accepts the sizes that a platform can store in its unit.
func MultipleOf(unit spec.Bytes) Normalizer {
	return Typed(func(size spec.Bytes) (spec.Bytes, error) {
		if size%unit != 0 {
			return 0, fmt.Errorf("%s is not a multiple of %s", size, unit)
		}
		return size, nil
	})
}

// MAC spells an Ethernet address in lower case, with colons.
func MAC(text string) (string, error) {
	mac, err := net.ParseMAC(text)
	if err != nil || len(mac) != 6 {
		return "", fmt.Errorf("%q is not a MAC address, such as 02:00:0a:00:00:01", text)
	}
	return mac.String(), nil
}

// IP spells an address of either family in its shortest form. It refuses a zone, as in fe80::1%eth0.
func IP(text string) (string, error) { return address(text, "IP", netip.Addr.IsValid) }

// IPv4 is IP for that family alone.
func IPv4(text string) (string, error) { return address(text, "IPv4", netip.Addr.Is4) }

// IPv6 is IP for that family alone.
func IPv6(text string) (string, error) { return address(text, "IPv6", netip.Addr.Is6) }

func address(text, family string, inFamily func(netip.Addr) bool) (string, error) {
	parsed, err := netip.ParseAddr(text)
	if err != nil || !inFamily(parsed) || parsed.Zone() != "" {
		return "", fmt.Errorf("%q is not an %s address", text, family)
	}
	return parsed.String(), nil
}

// Network spells a network in CIDR notation. It drops host bits, and takes a bare address for a network of one.
func Network(text string) (string, error) {
	if single, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(single, single.BitLen()).String(), nil
	}
	parsed, err := netip.ParsePrefix(text)
	if err != nil {
		return "", fmt.Errorf("%q is not a network in CIDR notation, such as 10.0.0.0/24", text)
	}
	return parsed.Masked().String(), nil
}

// InterfaceAddress spells an address with the length of its prefix. Unlike Network, it keeps the host bits.
func InterfaceAddress(text string) (string, error) {
	parsed, err := netip.ParsePrefix(text)
	if err != nil {
		return "", fmt.Errorf("%q is not an address with the length of its prefix, such as 192.0.2.10/24", text)
	}
	return parsed.String(), nil
}
