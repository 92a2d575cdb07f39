package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	accessiblePath    = "summary.accessible"
	datastoreModePath = "summary.maintenanceMode"

	inaccessible = "inaccessible"
)

var (
	nfsVersions = vocabulary[string]{{"3", "NFS"}, {"4.1", "NFS41"}}

	errNotNFS   = errors.New("only NFS datastores are mounted and unmounted by invctl: do it in vCenter, or release the datastore")
	errLastHost = errors.New("the datastore would vanish with its last host: delete the datastore instead")
)

func datastoreKind() *kind {
	name := nameField(`The datastore's name, which cannot hold /, \ or %.`)
	name.Normalize = kit.Typed(func(text string) (string, error) {
		if strings.ContainsAny(text, `/\%`) {
			return "", errors.New(`a datastore's name cannot hold /, \ or %`)
		}
		return text, nil
	})
	return &kind{
		Kind: spec.Kind{
			Name: kindDatastore, ShortNames: []string{"ds"},
			Doc:   "Storage for VMs. One on NFS can be made and deleted, which mounts and unmounts it; any other can be referred to, renamed and moved.",
			Scope: []string{"datacenter"}, Unique: true, MarkerLimit: markerLimit, HoldsData: true,
			CheckCreate: checkNewDatastore,
			Claims:      []spec.Claim{{Name: "NFS export", Field: "nfs", Held: exportOf}},
			Unexported: func(live spec.Values) []string {
				if live["nfs"] == nil {
					return []string{"hosts"}
				}
				return nil
			},
			Terraform: map[string]string{"vsphere_nas_datastore": "id", "vsphere_vmfs_datastore": "id"},
		},
		moType: moDatastore, folderType: folderOfDatastores,
		privileges: []string{setsMarker, "Datastore.Rename", "Datastore.Move", "Datastore.Delete", "Host.Config.Storage"},
		fields: entityFields(name, datacenterField(), folderField(folderOfDatastores),
			from(spec.Field{Name: "nfs", Type: spec.Record, Flags: spec.Immutable, Doc: "The export to mount.", Fields: []spec.Field{
				{Name: "server", Flags: spec.Required, Doc: "The NFS server's address."},
				{Name: "path", Flags: spec.Required, Doc: "The exported path."},
				{Name: "version", Enum: nfsVersions.words(), Default: "3", Doc: "The version of NFS."},
				{Name: "readOnly", Type: spec.Bool, Doc: "Whether it is mounted read-only."},
			}}, readNFS, "info", "host"),
			from(withFacts(links("hosts", kindHost, spec.Members|spec.AtCreate|spec.Dissolves, "The hosts that mount it; there is always at least one."), "vmIDs"),
				func(r *record) any { return r.tree.values(mountingHosts(r.entity)) }, "host"),
			fact("outage", spec.Text, "Why it takes no new files now, if it does not.", readDatastoreOutage, accessiblePath, datastoreModePath, "host"),
			fact("vmIDs", spec.List, "The IDs of the VMs that have files on it now.", func(r *record) any { return idsOf(r.Refs("vm")) }, "vm"),
		),
		inspect: func(_ *record, object *backends.Object) {
			if object.Values.Text("outage") == inaccessible {
				object.Failure = "no host can reach the datastore"
			}
		},
		checks:     []check{checkMounts},
		facts:      []string{"nfs", "outage", "vmIDs"},
		wholePaths: []string{"vm"},
		contents:   datastoreContents,
		create:     createDatastore,
		link:       linkDatastore,
		remove: func(ctx context.Context, op *operation) error {
			for _, host := range mountingHosts(op.native()) {
				if err := op.unmount(ctx, host); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func mounts(e entity) []types.DatastoreHostMount {
	return api.Prop[types.ArrayOfDatastoreHostMount](e, "host").DatastoreHostMount
}

func mountingHosts(e entity) []moRef {
	var hosts []moRef
	for _, mount := range mounts(e) {
		hosts = append(hosts, mount.Key)
	}
	return hosts
}

func readNFS(r *record) any {
	volume := api.Prop[types.NasDatastoreInfo](r.entity, "info").Nas
	if volume == nil {
		return nil
	}
	all := mounts(r.entity)
	return spec.Values{
		"server": volume.RemoteHost, "path": volume.RemotePath, "version": nfsVersions.word(volume.Type),
		"readOnly": len(all) > 0 && all[0].MountInfo.AccessMode == string(types.HostMountModeReadOnly),
	}
}

func readDatastoreOutage(r *record) any {
	accessible, known := api.Lookup[bool](r.entity, accessiblePath)
	mode, all := api.Prop[string](r.entity, datastoreModePath), mounts(r.entity)
	isWritable := func(mount types.DatastoreHostMount) bool {
		return mount.MountInfo.AccessMode != string(types.HostMountModeReadOnly)
	}
	isReached := func(mount types.DatastoreHostMount) bool { return orZero(mount.MountInfo.Accessible) }
	switch {
	case known && !accessible && !slices.ContainsFunc(all, isReached):
		return inaccessible
	case mode != "" && mode != string(types.DatastoreSummaryMaintenanceModeStateNormal):
		return "in maintenance mode"
	case len(all) > 0 && !slices.ContainsFunc(all, isWritable):
		return "mounted read-only"
	}
	return nil
}

// exportOf is what makes a datastore. Within a datacenter, hosts that mount one export share one datastore, whatever they call it.
func exportOf(datastore spec.Values, read func(spec.Ref) spec.Values) []any {
	nfs, datacenter := datastore.Record("nfs"), datastore.Ref("datacenter")
	if nfs == nil {
		return nil
	}
	for _, host := range datastore.Refs("hosts") {
		datacenter = cmp.Or(datacenter, read(host).Ref("datacenter"), read(read(host).Ref("cluster")).Ref("datacenter"))
	}
	return []any{fmt.Sprintf("%s:%s in %s", nfs.Text("server"), nfs.Text("path"), read(datacenter).Text(spec.NameField))}
}

func checkMounts(r *review) {
	switch {
	case r.isNew() || !r.sets("hosts") || r.Deletes(r.Self):
	case r.Live["nfs"] == nil:
		r.report("hosts", "%v", errNotNFS)
	case len(r.Want.List("hosts")) == 0:
		r.report("hosts", "%v", errLastHost)
	default:
		checkUnmounts(r)
	}
}

// checkUnmounts goes by where the VMs are now, since nothing has an unmount wait for a VM to leave.
func checkUnmounts(r *review) {
	users := r.Live.Texts("vmIDs")
	for _, host := range r.Live.Refs("hosts") {
		if slices.Contains(r.Want.Refs("hosts"), host) {
			continue
		}
		there := r.Read(host).Texts("vmIDs")
		if i := slices.IndexFunc(there, func(id string) bool { return slices.Contains(users, id) }); i >= 0 {
			r.report("hosts", "%s cannot unmount it while %s uses it there: move or delete that VM first, in a run of its own",
				r.named(host), r.named(spec.Ref{Kind: kindVM, ID: there[i]}))
		}
	}
}

func datastoreContents(_ context.Context, _ *reading, r *record, object *backends.Object) error {
	object.Contents = r.contents(r.Refs("vm"))
	if nfs := object.Values.Record("nfs"); nfs != nil {
		object.Losses = []string{fmt.Sprintf("access to the files in %s:%s, which stay on that server", nfs.Text("server"), nfs.Text("path"))}
	} else {
		object.Undeletable = errNotNFS.Error()
	}
	return nil
}

func checkNewDatastore(want spec.Values) error {
	if want["nfs"] != nil && len(want.List("hosts")) == 0 {
		return &spec.FieldError{Field: "hosts", Message: "a new datastore needs a host to mount it"}
	}
	return needsOneOf("only an NFS datastore can be created", "nfs")(want)
}

// createDatastore mounts it on one host. The engine links the others.
func createDatastore(ctx context.Context, op *operation) (string, error) {
	hosts := op.Values.Refs("hosts")
	if len(hosts) == 0 {
		return "", errors.New("a new datastore needs at least one host in hosts")
	}
	id, err := op.createdID(op.mount(ctx, op.moRef(hosts[0])))
	if err == nil && op.Values["folder"] != nil {
		err = op.moveToParent(ctx)
	}
	return id, err
}

func linkDatastore(ctx context.Context, op *operation, join bool) error {
	switch {
	case op.Live.Values["nfs"] == nil:
		return errNotNFS
	case join:
		_, err := op.mount(ctx, op.moRef(op.Other))
		return err
	case len(mounts(op.native())) == 1:
		return errLastHost
	default:
		return op.unmount(ctx, op.moRef(op.Other))
	}
}

func (op *operation) datastoreSystem(ctx context.Context, host moRef) (moRef, error) {
	const path = "configManager.datastoreSystem"
	found, err := op.FetchOne(ctx, host, path)
	system, ok := api.Lookup[moRef](found, path)
	if err == nil && !ok {
		err = fmt.Errorf("host %s is not connected", host.Value)
	}
	return system, err
}

func (op *operation) mount(ctx context.Context, host moRef) (moRef, error) {
	system, err := op.datastoreSystem(ctx, host)
	if err != nil {
		return moRef{}, err
	}
	nfs := op.after().Record("nfs")
	volume := types.HostNasVolumeSpec{
		RemoteHost: nfs.Text("server"), RemoteHostNames: []string{nfs.Text("server")}, RemotePath: nfs.Text("path"),
		LocalPath: op.name(), Type: nfsVersions.value(nfs.Text("version")), AccessMode: string(types.HostMountModeReadWrite),
	}
	if nfs.Bool("readOnly") {
		volume.AccessMode = string(types.HostMountModeReadOnly)
	}
	created, err := send(ctx, op, methods.CreateNasDatastore, &types.CreateNasDatastore{This: system, Spec: volume})
	return orZero(created).Returnval, err
}

func (op *operation) unmount(ctx context.Context, host moRef) error {
	system, err := op.datastoreSystem(ctx, host)
	if err == nil {
		_, err = send(ctx, op, methods.RemoveDatastore, &types.RemoveDatastore{This: system, Datastore: op.self})
	}
	return err
}
