package live

import (
	"net/netip"
	"slices"

	"github.com/invctl/invctl/backends"
)

// NormalizeStatus keeps the addresses that another machine could use, each once. A guest may report any text as one.
func NormalizeStatus(status backends.GuestStatus) backends.GuestStatus {
	var usable []string
	for _, text := range status.Addresses {
		if address, err := netip.ParseAddr(text); err == nil && address.IsGlobalUnicast() && address.Zone() == "" && !slices.Contains(usable, address.Unmap().String()) {
			usable = append(usable, address.Unmap().String())
		}
	}
	status.Addresses = usable
	return status
}
