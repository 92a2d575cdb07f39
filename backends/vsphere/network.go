package vsphere

import "github.com/invctl/invctl/spec"

func networkKind() *kind {
	return &kind{
		Kind: spec.Kind{
			Name: kindNetwork, ShortNames: []string{"net"}, Scope: []string{"datacenter"}, ReferenceOnly: true,
			Doc: "A port group of hosts' standard switches, or an NSX network. It can only be referred to.",
		},
		moType: moNetwork,
		fields: entityFields(nameField("The network's name."), datacenterField()),
	}
}
