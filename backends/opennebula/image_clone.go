package opennebula

import (
	"context"

	"github.com/invctl/invctl/spec"
)

var cloneOf = spec.Field{
	Name: "cloneOf", Type: spec.Reference, Flags: spec.CreateOnly | spec.Weak, To: []string{"Image"},
	Facts: []string{"type", "datastore", "persistent", "inUse", "enabled", "hasSnapshots", "failed", "lock"},
	Doc:   "The image to copy, in place of path or size. The copy starts with its type and attributes.",
}

// cloneImage leaves the type and persistence to the engine's follow-up, since oned takes neither with the call.
func cloneImage(ctx context.Context, h handle, values spec.Values, p *patch) (string, error) {
	id, err := h.call(ctx, h.method("clone"), objectID(values.Ref("cloneOf").ID), p.changes.get("NAME"), objectID(values.Ref("datastore").ID))
	if err != nil {
		return "", err
	}
	h.id = objectID(id)
	p.changes.put("NAME")
	if err := h.merge(ctx, p.changes); err != nil {
		return id, err
	}
	// The copy of a Kubernetes volume is not Kubernetes's.
	clone, err := h.info(ctx)
	if clone.get("TEMPLATE/OWNER") == csiDriver {
		err = h.merge(ctx, newDocument(&node{name: "OWNER"}))
	}
	return id, err
}

func checkClone(p spec.Proposal) (f findings) {
	const field = "cloneOf"
	source := p.Read(p.Want.Ref(field))
	from, to := p.Read(source.Ref("datastore")), p.Read(p.Want.Ref("datastore"))
	switch holds := source.Text("type"); {
	case p.Want.Ref(field) == p.Self:
		f.add(field, "an image cannot be a copy of itself")
	case p.Want["format"] != nil || p.Want["filesystem"] != nil:
		f.add(field, "a copy has its original's format and filesystem: leave them out")
	case isFile(holds), holds == "backup", holds == "filesystem":
		f.add(field, "OpenNebula cannot copy an image of the type %s", holds)
	case source.Bool("hasSnapshots"):
		f.add(field, "OpenNebula cannot copy an image that has snapshots")
	case source["enabled"] == false:
		f.add(field, "it is disabled")
	case unusable(source) != "":
		f.add(field, "it %s", unusable(source))
	case source.Bool("persistent") && source.Bool("inUse"):
		f.add(field, "it is persistent and in use: take it off its VM and apply first")
	case from["driver"] != nil && to["driver"] != nil && from["driver"] != to["driver"]:
		f.add("datastore", "a copy needs a datastore with its original's driver, %s", from.Text("driver"))
	}
	return f
}
