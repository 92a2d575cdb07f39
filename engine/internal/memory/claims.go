package memory

import (
	"fmt"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// A NIC's ip is one VM's on its network, and a network cannot reserve an ip that is in use.

func addressClaim() spec.Claim {
	return spec.Claim{Name: "address", Field: "nics.ip", Within: []string{"network"}, Removable: true, Idle: spec.Values{"powerState": "stopped"},
		RestsOn: &spec.Support{Field: "reserved", Provides: func(network spec.Values, ip any) bool { return !slices.Contains(network.List("reserved"), ip) }}}
}

// checkNotReserved is the VM's Kind.Check.
func checkNotReserved(p spec.Proposal) (refusals []spec.FieldError) {
	for _, nic := range p.Want.Records("nics") {
		if p.Changes("nics") && slices.Contains(p.Read(nic.Ref("network")).List("reserved"), nic["ip"]) {
			refusals = append(refusals, spec.FieldError{Field: "nics", Message: fmt.Sprintf("its network has reserved %s", nic["ip"])})
		}
	}
	return refusals
}

// checkAddresses refuses a state of one object in which an ip has two NICs, or is reserved.
func (p *Platform) checkAddresses(changed *backends.Object) error {
	if changed.Values["nics"] == nil && changed.Values["reserved"] == nil {
		return nil
	}
	holders := map[[2]any]string{}
	for _, vm := range p.with(changed, "VM") {
		for _, nic := range vm.Values.Records("nics") {
			lease := [2]any{nic["network"], nic["ip"]}
			if lease[0] == nil || lease[1] == nil {
				continue
			}
			if _, held := holders[lease]; held {
				return refuse("two NICs would have the address %v", lease)
			}
			holders[lease] = vm.ID
		}
	}
	for _, network := range p.with(changed, "Network") {
		for _, ip := range network.Values.List("reserved") {
			if _, held := holders[[2]any{RefTo(*network), ip}]; held {
				return refuse("%s would be both reserved and in use", ip)
			}
		}
	}
	return nil
}

// with returns the objects of a kind as they would be if one were stored.
func (p *Platform) with(changed *backends.Object, kind string) []*backends.Object {
	objects := p.selected(backends.Selection{Kind: kind})
	if changed.Kind != kind {
		return objects
	}
	return append(slices.DeleteFunc(objects, func(object *backends.Object) bool { return object.ID == changed.ID }), changed)
}
