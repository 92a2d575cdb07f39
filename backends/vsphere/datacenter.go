package vsphere

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

func datacenterKind() *kind {
	folder := folderField(folderOfDatacenters)
	folder.Within = nil
	return &kind{
		Kind: spec.Kind{
			Name: kindDatacenter, ShortNames: []string{"dc"}, Doc: "The container of hosts, VMs, datastores and networks. It is deleted only when empty.",
			Scope: []string{"folder"}, Parent: "folder", Unique: true, MarkerLimit: markerLimit,
			Terraform: map[string]string{"vsphere_datacenter": "moid"},
		},
		moType: moDatacenter, folderType: folderOfDatacenters,
		privileges: []string{setsMarker, "Datacenter."},
		fields:     entityFields(nameField("The datacenter's name."), folder),
		contents:   datacenterContents,
		create: func(ctx context.Context, op *operation) (string, error) {
			created, err := send(ctx, op, methods.CreateDatacenter, &types.CreateDatacenter{This: op.folder("folder", folderOfDatacenters), Name: op.name()})
			return op.createdID(orZero(created).Returnval, err)
		},
	}
}

func datacenterContents(ctx context.Context, c *reading, r *record, object *backends.Object) error {
	var roots []moRef
	for _, folderType := range rootTypes {
		roots = append(roots, api.Prop[moRef](r.entity, folderType+"Folder"))
	}
	folders, err := c.Fetch(ctx, roots, moFolder, "childEntity")
	for _, folder := range folders {
		object.Contents = append(object.Contents, r.contents(folder.Refs("childEntity"))...)
	}
	// A standard network is only a name that hosts have in common, and the hosts are listed.
	object.Contents = slices.DeleteFunc(object.Contents, func(ref spec.Ref) bool { return ref.Kind == kindNetwork })
	return err
}
