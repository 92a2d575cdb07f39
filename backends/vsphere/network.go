package vsphere

import "github.com/invctl/invctl/spec"

func networkKind() *kind {
	datacenter := datacenterField()
	datacenter.Flags |= spec.Weak // a network goes with the last host that has it
	return &kind{
		Kind: spec.Kind{
			Name: kindNetwork, ShortNames: []string{"net"}, Scope: []string{"datacenter"}, ReferenceOnly: true,
			Doc: "A port group of hosts' standard switches, or an NSX network. It can only be referred to.",
		},
		moType: moNetwork,
		fields: entityFields(nameField("The network's name."), datacenter,
			from(spec.Field{Name: "folder", Type: spec.Reference, To: []string{kindFolder}, Flags: spec.ReadOnly | spec.Weak, Doc: "The folder it is in."}, parentValue)),
	}
}
