package expr

import (
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"

	"github.com/zclconf/go-cty/cty"
)

// network is a prefix whose addresses can be counted.
type network struct{ netip.Prefix }

func parseNetwork(value cty.Value) (network, error) {
	prefix, err := netip.ParsePrefix(value.AsString())
	if err != nil {
		err = fmt.Errorf("%.80q is not a network such as 192.0.2.0/24", value.AsString())
	}
	return network{prefix.Masked()}, err
}

// addresses returns how many a prefix of that length has.
func (n network) addresses(bits int) *big.Int {
	return new(big.Int).Lsh(big.NewInt(1), uint(n.Addr().BitLen()-bits))
}

// at returns the address at an offset, and whether the network has it.
func (n network) at(offset *big.Int) (netip.Addr, bool) {
	if offset.Sign() < 0 || offset.Cmp(n.addresses(n.Bits())) >= 0 {
		return netip.Addr{}, false
	}
	raw := n.Addr().AsSlice()
	return netip.AddrFromSlice(new(big.Int).Add(new(big.Int).SetBytes(raw), offset).FillBytes(raw))
}

// longer returns the length of its prefix with more bits.
func (n network) longer(value cty.Value, least int64) (int, error) {
	more, err := wholeNumber(value)
	if most := int64(n.Addr().BitLen() - n.Bits()); err != nil || !more.IsInt64() || more.Int64() < least || more.Int64() > most {
		return 0, fmt.Errorf("the prefix of %s can grow by %d to %d bits", n, least, most)
	}
	return n.Bits() + int(more.Int64()), nil
}

func wholeNumber(value cty.Value) (*big.Int, error) {
	whole, accuracy := value.AsBigFloat().Int(nil)
	if accuracy != big.Exact {
		return nil, errors.New("it takes whole numbers")
	}
	return whole, nil
}

// cidrHost counts back from the end for a negative number.
func cidrHost(args []cty.Value) (cty.Value, error) {
	n, err := parseNetwork(args[0])
	host, hostErr := wholeNumber(args[1])
	if err := errors.Join(err, hostErr); err != nil {
		return cty.NilVal, err
	}
	offset := host
	if host.Sign() < 0 {
		offset = new(big.Int).Add(host, n.addresses(n.Bits()))
	}
	address, ok := n.at(offset)
	if !ok {
		return cty.NilVal, fmt.Errorf("%s has no host number %s", n, host)
	}
	return cty.StringVal(address.String()), nil
}

func cidrNetmask(args []cty.Value) (cty.Value, error) {
	n, err := parseNetwork(args[0])
	if err == nil && !n.Addr().Is4() {
		err = errors.New("only an IPv4 network has a netmask")
	}
	return cty.StringVal(net.IP(net.CIDRMask(n.Bits(), 32)).String()), err
}

func cidrSubnet(args []cty.Value) (cty.Value, error) {
	n, err := parseNetwork(args[0])
	if err != nil {
		return cty.NilVal, err
	}
	bits, err := n.longer(args[1], 0)
	number, numberErr := wholeNumber(args[2])
	if err := errors.Join(err, numberErr); err != nil {
		return cty.NilVal, err
	}
	start, ok := n.at(new(big.Int).Mul(number, n.addresses(bits)))
	if !ok {
		return cty.NilVal, fmt.Errorf("%s has no /%d subnet number %s", n, bits, number)
	}
	return cty.StringVal(netip.PrefixFrom(start, bits).String()), nil
}

// cidrSubnets gives out subnets one after another, each at the next address where it can start.
func cidrSubnets(args []cty.Value) (cty.Value, error) {
	n, err := parseNetwork(args[0])
	if err != nil {
		return cty.NilVal, err
	}
	var subnets []cty.Value
	next := new(big.Int)
	for _, more := range args[1:] {
		bits, err := n.longer(more, 1)
		if err != nil {
			return cty.NilVal, err
		}
		size := n.addresses(bits)
		next.Add(next, new(big.Int).Mod(new(big.Int).Neg(next), size))
		start, ok := n.at(next)
		if !ok {
			return cty.NilVal, fmt.Errorf("%s has no room for a further /%d after %d subnets", n, bits, len(subnets))
		}
		subnets = append(subnets, cty.StringVal(netip.PrefixFrom(start, bits).String()))
		next.Add(next, size)
	}
	return cty.TupleVal(subnets), nil
}
