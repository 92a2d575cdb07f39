package vsphere

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// The types of folders.
const (
	folderOfVMs         = "vm"
	folderOfHosts       = "host"
	folderOfDatastores  = "datastore"
	folderOfNetworks    = "network"
	folderOfDatacenters = "datacenter"
)

// rootTypes are those of which each datacenter has a built-in folder.
var rootTypes = [...]string{folderOfVMs, folderOfHosts, folderOfDatastores, folderOfNetworks}

func folderKind() *kind {
	parent := reference("parent", kindFolder, spec.Nullable, "The folder it is in; null is the top. Without it, a folder is sought and made at the top.")
	parent.Within = []string{"datacenter", "type"}
	return &kind{
		Kind: spec.Kind{
			Name: kindFolder, Doc: "A folder of VMs, hosts, datastores, networks or datacenters. It is deleted only when empty.",
			Scope: []string{"datacenter", "type", "parent"}, Parent: "parent", Unique: true, MarkerLimit: markerLimit,
			Expand: expandFolder, CheckCreate: checkNewFolder,
			Terraform: map[string]string{"vsphere_folder": "id"},
		},
		moType:     moFolder,
		privileges: []string{setsMarker, "Folder."},
		fields: entityFields(notForAgents(nameField("The folder's own name.")),
			datacenterField(),
			from(spec.Field{Name: "type", Flags: spec.Required | spec.Immutable, Enum: append(rootTypes[:], folderOfDatacenters),
				Doc: "What it holds. A folder of datacenters is in no datacenter."}, readFolderType),
			from(notForAgents(parent), parentValue),
			fact("isDatastoreCluster", spec.Bool, "Whether it is a datastore cluster.", func(r *record) any { return r.Ref.Type == moPod }),
			field{Field: spec.Field{Name: "path", Doc: "Short for name and parent, as in apps/web. The folders above it must exist or be declared."}},
		),
		inspect: func(r *record, object *backends.Object) {
			object.External = r.Ref.Type != moFolder // a datastore cluster
		},
		checks:     []check{checkNotInsideItself},
		wholePaths: []string{"childEntity"},
		contents:   contentsAt("childEntity"),
		create: func(ctx context.Context, op *operation) (string, error) {
			created, err := send(ctx, op, methods.CreateFolder, &types.CreateFolder{This: op.folder("parent", op.Values.Text("type")), Name: op.name()})
			return op.createdID(orZero(created).Returnval, err)
		},
		move: func(ctx context.Context, op *operation) error {
			return op.moveInto(ctx, op.folder("parent", op.Want.Text("type")), op.self)
		},
	}
}

func readFolderType(r *record) any {
	id := r.container()
	roots := r.tree.datacenter(id).roots
	for depth := 0; id != "" && depth < maxDepth; id, depth = r.tree.nodes[id].parent, depth+1 {
		if at := slices.Index(roots[:], id); at >= 0 {
			return rootTypes[at]
		}
	}
	return folderOfDatacenters
}

func expandFolder(declared spec.Values) (spec.Values, error) {
	if declared.Text("type") == folderOfDatacenters && declared["datacenter"] != nil {
		return nil, &spec.FieldError{Field: "datacenter", Message: "a folder of datacenters is in no datacenter: leave it out"}
	}
	if !declared.Has("path") {
		return declared, nil
	}
	if declared.Has(spec.NameField) || declared.Has("parent") {
		return nil, &spec.FieldError{Field: "path", Message: "it is short for name and parent: state either it or them"}
	}
	segments := strings.Split(strings.Trim(declared.Text("path"), "/"), "/")
	if slices.Contains(segments, "") {
		return nil, &spec.FieldError{Field: "path", Message: "a folder's name cannot be empty: write it as in apps/web"}
	}
	last := len(segments) - 1
	expanded := maps.Clone(declared)
	delete(expanded, "path")
	expanded[spec.NameField], expanded["parent"] = unescapeName(segments[last]), nil
	if last > 0 {
		expanded["parent"] = spec.Ref{Name: "/" + strings.Join(segments[:last], "/")}
	}
	return expanded, nil
}

func checkNewFolder(want spec.Values) error {
	if want.Text("type") == folderOfDatacenters {
		return nil
	}
	return cmp.Or(needsOneOf("a new folder needs a datacenter or a parent", "datacenter", "parent")(want), checkNotForAgents(want))
}
