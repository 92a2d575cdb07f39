package vsphere

import (
	"cmp"
	"net/netip"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// vmClaims are the addresses and disks that only one running VM should have. vCenter lets two have them.
func vmClaims() []spec.Claim {
	idle := spec.Values{"powerState": stopped}
	return []spec.Claim{
		{Name: "address", Field: "customization", Held: staticAddresses, Idle: idle, Unenforced: true},
		{Name: "address", Field: "cloudInit", Held: cloudInitAddresses, Idle: idle, Unenforced: true},
		{Name: "disk", Field: "disks.file", Idle: idle, Unenforced: true},
		{Name: "MAC address", Field: "nics.mac", Held: macAddress, Idle: idle, Unenforced: true},
	}
}

// staticAddresses leaves their networks out of it, since two port groups may well lead to one.
func staticAddresses(vm spec.Values, _ func(spec.Ref) spec.Values) (held []any) {
	for _, nic := range vm.Record("customization").Records("nics") {
		if prefix, err := netip.ParsePrefix(nic.Text("address")); err == nil {
			held = append(held, prefix.Addr().String())
		}
	}
	return held
}

// cloudInitAddresses does not look into a secret, as plans name what is held.
func cloudInitAddresses(vm spec.Values, _ func(spec.Ref) spec.Values) []any {
	return spec.ListOf(kit.StaticAddresses(vm.Record("cloudInit").Text("metaData")))
}

// macAddress counts one that vCenter chose too, as a document may pin that for the VM's successor.
func macAddress(nic spec.Values, _ func(spec.Ref) spec.Values) []any {
	if mac := cmp.Or(nic.Text("mac"), nic.Text("assignedMAC")); mac != "" {
		return []any{mac}
	}
	return nil
}
