package kit

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// guestNetwork is the part of cloud-init's network configuration that gives interfaces their addresses.
type guestNetwork struct {
	Network *guestNetwork // either version may be under this key

	Config []struct{ Subnets []struct{ Address string } } // version 1

	Ethernets, Bonds, Bridges, VLANs map[string]struct{ Addresses []any } // version 2
}

// StaticAddresses returns the addresses that a network configuration gives the guest, without their prefix lengths.
func StaticAddresses(text string) []string {
	if text == "" { // most VMs have none, and a parser is costly to set up
		return nil
	}
	var config guestNetwork
	_ = yaml.Unmarshal([]byte(text), &config) // cloud-init is the judge of the text; what fits is kept
	if config.Network != nil {
		config = *config.Network
	}
	var addresses []string
	for _, written := range config.addresses() {
		host, _, _ := strings.Cut(written, "/")
		if address, err := netip.ParseAddr(host); err == nil && address.IsGlobalUnicast() {
			addresses = append(addresses, address.String())
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

func (n guestNetwork) addresses() (written []string) {
	for _, device := range n.Config {
		for _, subnet := range device.Subnets {
			written = append(written, subnet.Address)
		}
	}
	for _, devices := range []map[string]struct{ Addresses []any }{n.Ethernets, n.Bonds, n.Bridges, n.VLANs} {
		for _, device := range devices {
			for _, entry := range device.Addresses {
				switch entry := entry.(type) {
				case string:
					written = append(written, entry)
				case map[string]any: // an address with options
					written = slices.AppendSeq(written, maps.Keys(entry))
				}
			}
		}
	}
	return written
}
