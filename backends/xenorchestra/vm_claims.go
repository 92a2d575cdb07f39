package xenorchestra

import (
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// The pool runs two VMs with one address or one MAC without a word, so only a halt frees either.
var vmClaims = []spec.Claim{
	{Name: "MAC address", Field: "nics.mac", Unenforced: true, Idle: spec.Values{"powerState": halted}},
	{Name: "address", Field: "networkConfig", Unenforced: true, Idle: spec.Values{"powerState": halted},
		Held: func(vm spec.Values, _ func(spec.Ref) spec.Values) []any {
			return spec.ListOf(kit.StaticAddresses(textOf(vm["networkConfig"])))
		}},
	{Name: "address", Field: savedNetworkField.Name, Unenforced: true, Idle: spec.Values{"powerState": halted},
		Held: func(vm spec.Values, read func(spec.Ref) spec.Values) []any {
			return spec.ListOf(kit.StaticAddresses(textOf(read(vm.Ref(savedNetworkField.Name))["template"])))
		}},
}
