package xenorchestra

import (
	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// The kinds in this file are what a pool comes with. Documents only refer to them.

var poolKind = kind{
	Kind: spec.Kind{
		Name: kindPool, Doc: "Hosts that are managed as one.", ReferenceOnly: true,
	},
	fields:     fields{nameField("name_label", "The pool's name or, if it has none, its master's.")},
	recordType: typePool,
	decode:     decodeName,
}

var hostKind = kind{
	Kind: spec.Kind{
		Name: kindHost, Doc: "A hypervisor.", ReferenceOnly: true, Scope: inPool, Parent: "pool",
	},
	fields:     fields{nameField("name_label", "The host's name."), poolField(0)},
	recordType: typeHost,
	decode:     decodeName,
}

var storageFields = fields{
	nameField("name_label", "The repository's name."), poolField(0),
	bind("SR_type", spec.Field{Name: "type", Flags: spec.ReadOnly, Doc: "Its driver, such as ext, lvm or nfs."}),
	bind("shared", spec.Field{Name: "shared", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether all hosts of the pool reach it."}),
}

var storageKind = kind{
	Kind: spec.Kind{
		Name: kindStorage, ShortNames: []string{"sr"}, ReferenceOnly: true, Scope: inPool, Parent: "pool",
		Doc: "Storage for disks. Where several hosts have one of the same name, write HOST/NAME.",
	},
	fields:     storageFields,
	recordType: typeStorage,
	related:    []string{typeHost},
	decode: func(v *view, r *record) backends.Object {
		object := backends.Object{Values: spec.Values{}}
		if host := v.find(r.Container); host != nil && host.Type == typeHost {
			object.Aliases = []string{host.Name + "/" + r.Name}
		}
		return object
	},
}

var templateKind = kind{
	Kind: spec.Kind{
		Name: kindTemplate, Doc: "What a virtual machine is cloned from.", ReferenceOnly: true, Scope: inPool, Parent: "pool",
	},
	fields: fields{
		nameField("name_label", "The template's name."), poolField(0),
		custom(spec.Field{Name: "disks", Type: spec.Parts, Key: disksField.Key, Fields: disksField.Fields, Flags: spec.ReadOnly, Doc: "The disks that a new VM gets a copy of."}),
	},
	recordType: typeTemplate,
	related:    []string{typeVBD, typeVDI},
	decode: func(v *view, r *record) backends.Object {
		m := &machine{record: r, drives: v.drivesOf(r)}
		return backends.Object{Values: spec.Values{"disks": m.diskValues()}, Native: m}
	},
}

func decodeName(_ *view, r *record) backends.Object {
	return backends.Object{Values: spec.Values{}, Native: r}
}
