package xenorchestra

import (
	"context"
	"maps"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

type resourceSet struct {
	source
	Name     string   `json:"name"`
	Subjects []string `json:"subjects"`
	Objects  []string `json:"objects"`
	Tags     []string `json:"tags"`
	Limits   map[string]struct {
		Total *float64 `json:"total"` // absent where only usage is counted
		Usage float64  `json:"usage"`
	} `json:"limits"`
}

var limitFields = []spec.Field{
	{Name: "cpus", Type: spec.Int, Flags: spec.Nullable, Doc: "Virtual CPUs."},
	{Name: "memory", Type: spec.Size, Flags: spec.Nullable, Doc: "Memory."},
	{Name: "disk", Type: spec.Size, Flags: spec.Nullable, Doc: "Disk space."},
	{Name: "disks", Type: spec.Int, Flags: spec.Nullable, Doc: "Number of disks."},
	{Name: "vms", Type: spec.Int, Flags: spec.Nullable, Doc: "Number of VMs."},
}

// The server leaves the ID of a deleted member in a set's lists, hence UnlinkFirst.
const setLinks = spec.Members | spec.InBulk | spec.AtCreate | spec.UnlinkFirst | spec.Dissolves

var resourceSetFields = fields{
	nameField("name", "The set's name."),
	custom(spec.Field{Name: "subjects", Type: spec.Links, To: []string{kindUser, kindGroup}, Flags: setLinks,
		Doc: "The users and groups that may use it. One that leaves loses its ACLs on the set's VMs."}),
	custom(spec.Field{Name: "objects", Type: spec.Links, To: []string{kindTemplate, kindStorage, kindNetwork}, Flags: setLinks,
		Doc: "The templates, storage repositories and networks that they may use."}),
	custom(spec.Field{Name: "limits", Type: spec.Record, Fields: limitFields, Doc: "Totals over all its VMs; null lifts one. They do not bind administrators."}),
	bind("shareByDefault", spec.Field{Name: "shareByDefault", Type: spec.Bool, Doc: "Whether the web interface offers to share a new VM with all subjects."}),
	tagsField("Tags for the VMs that its subjects create."),
	quotaFact("left", "What it has left of each limit."), selfServiceFact,
}

var resourceSetKind = kind{
	Kind: spec.Kind{
		Name: kindResourceSet, ShortNames: []string{"rs"},
		Doc:       "A self-service quota: who may create VMs, from what, and how much.",
		Check:     func(p spec.Proposal) []spec.FieldError { return checkMayWrite(p) },
		Terraform: map[string]string{"xenorchestra_resource_set": "id"},
	},
	fields:  resourceSetFields,
	api:     "resourceSet",
	related: []string{typeTemplate, typeStorage, typeNetwork, typeVM},
	list:    listResourceSets,
	create:  createResourceSet,
	update:  updateResourceSet,
	link:    linkResourceSet,
}

func (v *view) allResourceSets() map[string]*resourceSet {
	return stored(v, &v.resourceSets, "resourceSet.getAll")
}

func listResourceSets(v *view, ids []string) (objects []backends.Object) {
	usable := func(id string) (spec.Ref, bool) {
		ref, ok := v.poolObject(id)
		return ref, ok && (ref.Kind == kindTemplate || ref.Kind == kindStorage || ref.Kind == kindNetwork)
	}
	for _, set := range selected(v.allResourceSets(), ids) {
		object := resourceSetFields.object(set.source)
		object.Native = set
		maps.Copy(object.Values, spec.Values{
			"subjects": refsTo(set.Subjects, v.subject), "objects": refsTo(set.Objects, usable),
			"limits": set.totals(), "left": set.left(), "tags": spec.ListOf(userTags(set.Tags)),
		})
		for _, vm := range v.membersOf(set.ID) { // a delete would strip them of every ACL
			object.Contents = append(object.Contents, spec.Ref{Kind: kindVM, ID: vm.ID, Name: vm.Name})
		}
		objects = append(objects, object)
	}
	return objects
}

// setOf returns the resource set that a VM is in, or nil.
func (v *view) setOf(vm *record) *resourceSet {
	if vm.ResourceSet == "" {
		return nil
	}
	return v.allResourceSets()[vm.ResourceSet]
}

func quotaFact(name, doc string) field {
	f := fact(name, spec.Record, doc)
	for _, limit := range limitFields {
		f.Fields = append(f.Fields, spec.Field{Name: limit.Name, Type: limit.Type, Flags: spec.ReadOnly})
	}
	return f
}

func (set resourceSet) totals() spec.Values {
	return set.amounts(func(total, _ float64) float64 { return total })
}

func (set resourceSet) left() spec.Values {
	return set.amounts(func(total, used float64) float64 { return max(0, total-used) })
}

// amounts has a value for each limit that is set.
func (set resourceSet) amounts(amount func(total, used float64) float64) spec.Values {
	values := spec.Values{}
	for _, field := range limitFields {
		switch limit := set.Limits[field.Name]; {
		case limit.Total == nil:
		case field.Type == spec.Size:
			values[field.Name] = spec.Bytes(amount(*limit.Total, limit.Usage))
		default:
			values[field.Name] = int64(amount(*limit.Total, limit.Usage))
		}
	}
	return values
}

// limitsWith returns all the limits after a change. The server lifts any that is not sent, such as an IP pool's.
func (set resourceSet) limitsWith(changed spec.Values) api.Params {
	limits := api.Params{}
	for name, limit := range set.Limits {
		if limit.Total != nil {
			limits[name] = *limit.Total
		}
	}
	for name, total := range changed {
		if limits[name] = total; total == nil {
			delete(limits, name)
		}
	}
	return limits
}

func createResourceSet(ctx context.Context, c *conn, call backends.Call) (string, error) {
	values := call.Values
	args := resourceSetFields.params(values).
		With("subjects", idsOf(values.Refs("subjects"))).With("objects", idsOf(values.Refs("objects"))).
		With("tags", values.Texts("tags")).With("limits", resourceSet{}.limitsWith(values.Record("limits")))
	var created source
	err := c.api.Write(ctx, "resourceSet.create", args, &created)
	return created.ID, err
}

func updateResourceSet(ctx context.Context, c *conn, call backends.Call) error {
	args := resourceSetFields.params(call.Values).With("id", call.Live.ID)
	if call.Values.Has("limits") {
		args["limits"] = call.Live.Native.(*resourceSet).limitsWith(call.Values.Record("limits"))
	}
	if len(call.Parts["tags"]) > 0 {
		args["tags"] = call.Want.Texts("tags")
	}
	return c.api.Write(ctx, "resourceSet.set", args, nil)
}

// linkResourceSet writes the whole list, as the methods that add one member also add duplicates.
func linkResourceSet(ctx context.Context, c *conn, call backends.Call) error {
	set := call.Live.Native.(*resourceSet)
	ids := set.Subjects
	if call.Field == "objects" {
		ids = set.Objects
	}
	others := sortedSet(idsOf(call.Others()))
	ids = slices.DeleteFunc(append([]string{}, ids...), func(id string) bool {
		_, changes := slices.BinarySearch(others, id)
		return changes
	})
	if call.Action == backends.Link {
		ids = append(ids, others...)
	}
	return c.api.Write(ctx, "resourceSet.set", api.Params{"id": set.ID, call.Field: ids}, nil)
}
