package xenorchestra

import (
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

var isoKind = kind{
	Kind: spec.Kind{
		Name: kindISO, ReferenceOnly: true, Scope: inPool, Parent: "pool",
		Doc: "An image for a CD drive. Where several repositories have one of the same name, write REPOSITORY/NAME.",
	},
	fields: fields{
		nameField("name_label", "The image's file name."), poolField(0),
		bind("$SR", spec.Field{Name: "storage", Flags: spec.ReadOnly, Doc: "The ID of the repository that it is in."}),
		bind("missing", spec.Field{Name: "missing", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether its file has gone from the repository."}),
	},
	recordType: typeVDI,
	related:    []string{typeStorage, typeVBD},
	includes:   isISO,
	decode: func(v *view, r *record) backends.Object {
		object := backends.Object{Values: spec.Values{}}
		if storage := v.find(r.Storage); storage != nil {
			object.Aliases = []string{storage.Name + "/" + r.Name}
		}
		return object
	},
}

// isISO also counts a disk on other storage that somebody has put in a CD drive, so that an export can name it.
func isISO(v *view, vdi *record) bool {
	storage := v.find(vdi.Storage)
	return storage != nil && storage.Content == "iso" ||
		slices.ContainsFunc(v.ofType(typeVBD, append([]string{}, vdi.VBDs...)), func(vbd *record) bool { return vbd.IsCD })
}
