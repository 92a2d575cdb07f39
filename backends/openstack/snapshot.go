package openstack

import (
	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var snapshots = &resource{service: api.Cinder, path: "snapshots", one: "snapshot", many: "snapshots"}

var snapshot = kind{
	Kind: spec.Kind{Name: "Snapshot", Doc: "A snapshot of a volume, which new volumes can be made from.", ReferenceOnly: true},
	fields: []field{
		bind("name", spec.Field{Name: spec.NameField, Doc: "The name in Cinder."}),
		bind("status", fact("status", spec.Text, "Its state in Cinder. Only an available snapshot can be used.")),
		bind("size", fact("size", spec.Size, "The size that its volume had.")),
		custom(fact("bootable", spec.Bool, "Whether a server can boot from a volume that is made from it.")),
		custom(fact("minMemory", spec.Size, "The least memory that its image can run in.")),
		custom(fact(offeredSince, spec.Text, "When it was made, if it is available.")),
	},
	collection: snapshots,
	read: func(r *reader, found record, object *backends.Object) error {
		if found.text("status") == "available" {
			object.Values[offeredSince] = found.text("created_at")
		}
		source, err := r.one(volumes, found.text("volume_id"))
		if source != nil {
			readBootFacts(source, object.Values)
		}
		return err
	},
}

var snapshotField = spec.Field{
	Name: "snapshot", Type: spec.Reference, To: []string{"Snapshot"}, Flags: spec.CreateOnly | spec.Weak,
	Facts: []string{"status", "size", "bootable", "minMemory", offeredSince}, Newest: offeredSince,
	Doc: "In place of image: a snapshot to fill it with. newest:GLOB is the newest one whose name matches.",
}

func checkVolumeSnapshot(v *review) {
	ref := v.Want.Ref("snapshot")
	switch source := v.Read(ref); {
	case !v.isNew() || !source.Has("status"):
	case source.Text("status") != "available":
		v.report("snapshot", "the snapshot %s is %s, and only an available one can be used", v.nameOf(ref), source.Text("status"))
	case v.Want.Size("size") < source.Size("size"):
		v.report("size", "the snapshot %s needs %s", v.nameOf(ref), source.Size("size"))
	}
}
