package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vapi/library"
	"github.com/vmware/govmomi/vapi/vcenter"
	"github.com/vmware/govmomi/vim25/types"
	"golang.org/x/sync/errgroup"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

func libraryItemKind() *kind {
	return &kind{
		Kind: spec.Kind{
			Name: kindLibraryItem, ReferenceOnly: true, OnDemand: true,
			Doc: "A VM template or an OVF in a content library. Write LIBRARY/NAME where two libraries have the name.",
		},
		fields: unread(nameField("The item's name."),
			spec.Field{Name: "library", Doc: "The library it is in."},
			spec.Field{Name: "type", Doc: "What it is: ovf or vm-template."}),
		list: listLibraryItems,
	}
}

// listLibraryItems reads nothing unless it is asked for by name, since no object goes on referring to an item.
func listLibraryItems(ctx context.Context, r *reading, selection backends.Selection) ([]backends.Object, error) {
	if selection.Optional {
		return nil, nil
	}
	manager := library.NewManager(r.REST.Services())
	libraries, err := manager.GetLibraries(ctx)
	if err != nil {
		return nil, err
	}
	ids, names := selection.IDs, map[string]string{}
	for _, l := range libraries {
		if names[l.ID] = l.Name; selection.IDs == nil {
			inside, err := manager.ListLibraryItems(ctx, l.ID)
			if err != nil {
				return nil, err
			}
			ids = append(ids, inside...)
		}
	}
	objects := make([]backends.Object, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelGets)
	for i, id := range ids {
		group.Go(func() error {
			item, err := manager.GetLibraryItem(ctx, id)
			if err == nil && (item.Type == library.ItemTypeOVF || item.Type == library.ItemTypeVMTX) {
				objects[i] = backends.Object{
					Kind: kindLibraryItem, ID: id, Aliases: []string{names[item.LibraryID] + "/" + item.Name},
					Values: spec.Values{spec.NameField: item.Name, "library": names[item.LibraryID], "type": item.Type},
				}
			}
			if isGone(err) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(objects, func(object backends.Object) bool { return object.ID == "" }), nil
}

func checkLibraryItem(r *review) {
	if !r.isNew() || r.Want["libraryItem"] == nil {
		return
	}
	switch isOVF := r.follow("libraryItem").Text("type") == library.ItemTypeOVF; {
	case isOVF && !statesStorage(r.Want):
		r.report("datastore", "%s is an OVF, so the VM needs a datastore", r.named(r.Want.Ref("libraryItem")))
	case !isOVF && r.Want["ovf"] != nil:
		r.report("ovf", "%s is a VM template, and no OVF: leave ovf out, and state its networks under nics", r.named(r.Want.Ref("libraryItem")))
	}
}

// deployLibraryItem clones a library's VM template as any other, since the library's own call takes no marker.
func deployLibraryItem(ctx context.Context, op *operation, place types.VirtualMachineRelocateSpec, initial spec.Values) (string, error) {
	services, id := op.REST.Services(), op.Values.Ref("libraryItem").ID
	item, err := library.NewManager(services).GetLibraryItem(ctx, id)
	if err != nil {
		return "", err
	}
	if item.Type == library.ItemTypeOVF {
		return op.deployLibraryOVF(ctx, vcenter.NewManager(services), id, place, initial)
	}
	template, err := op.libraryTemplate(ctx, id)
	if err != nil {
		return "", err
	}
	if template.Value == "" {
		return "", errNotSynchronized(item.Name)
	}
	return cloneVM(ctx, op, template, place, initial)
}

// libraryTemplate is the VM behind a library's template. It has no ID if the library has no copy yet.
func (c *conn) libraryTemplate(ctx context.Context, id string) (moRef, error) {
	info, err := vcenter.NewManager(c.REST.Services()).GetLibraryTemplateInfo(ctx, id)
	template, _, _ := strings.Cut(orZero(info).VmTemplate, ":") // the vCenter's UUID may follow
	return moRef{Type: moVM, Value: template}, err
}

func errNotSynchronized(item string) error {
	return fmt.Errorf("the library has no copy of %q yet: synchronize it", item)
}

func (op *operation) deployLibraryOVF(ctx context.Context, manager *vcenter.Manager, id string, place types.VirtualMachineRelocateSpec, initial spec.Values) (string, error) {
	if err := op.chooseDatastore(ctx, &place, nil); err != nil {
		return "", err
	}
	target := vcenter.Target{ResourcePoolID: place.Pool.Value, HostID: orZero(place.Host).Value, FolderID: orZero(op.folderUnlessInVApp(place)).Value}
	contents, err := manager.FilterLibraryItem(ctx, id, vcenter.FilterRequest{Target: target})
	if err != nil {
		return "", err
	}
	networks, err := op.mapNetworks(contents.Networks)
	if err != nil {
		return "", err
	}
	options := op.Values.Record("ovf")
	deployment := vcenter.DeploymentSpec{
		Name: op.Values.Text(spec.NameField), Annotation: unfinishedNote, AcceptAllEULA: true, DefaultDatastoreID: place.Datastore.Value,
		StorageProvisioning: ovfProvisioning.value(cmp.Or(options.Text("provisioning"), thin)),
	}
	for _, network := range networks {
		deployment.NetworkMappings = append(deployment.NetworkMappings, vcenter.NetworkMapping{Key: network.Name, Value: network.Network.Value})
	}
	if configuration := options.Text("configuration"); configuration != "" {
		deployment.AdditionalParams = []vcenter.AdditionalParams{
			{Class: vcenter.ClassDeploymentOptionParams, Type: vcenter.TypeDeploymentOptionParams, SelectedKey: configuration},
		}
	}
	made, err := manager.DeployLibraryItem(api.WithoutDeadline(ctx), id, vcenter.Deploy{DeploymentSpec: deployment, Target: target})
	if err != nil {
		return "", err
	}
	if made.Type != moVM {
		return "", fmt.Errorf("the OVF holds several VMs, which vCenter has made as the vApp %s: delete that, and deploy them one by one", made.Value)
	}
	return op.finishDeployment(ctx, *made, contents.Annotation, initial)
}
