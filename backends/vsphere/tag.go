package vsphere

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// tagsPerRequest bounds a request for attachments.
const tagsPerRequest = 500

// attached is an object as the tagging service names it.
type attached struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

func tagKind() *kind {
	return taggingKind(&kind{
		Kind: spec.Kind{
			Name: kindTag, Doc: "A label that can be attached to objects. Where its name is not unique, refer to it as /category/name.",
			Scope: []string{"category"}, Parent: "category", Terraform: map[string]string{"vsphere_tag": "id"},
		},
		fields: unread(nameField("The tag's name."),
			spec.Field{Name: "category", Type: spec.Reference, To: []string{kindCategory}, Flags: spec.Immutable | spec.NeededToCreate,
				Facts: []string{"associableTypes"}, Doc: "The category it is in."},
			descriptionField(),
			spec.Field{
				Name: "members", Type: spec.Links, Flags: spec.Members | spec.Dissolves | spec.InBulk,
				To:      []string{kindVM, kindFolder, kindDatacenter, kindCluster, kindHost, kindPool, kindDatastore, kindNetwork, kindSwitch, kindPortGroup},
				Rivalry: &spec.Rivalry{Via: "category", Where: spec.Values{"cardinality": "single"}},
				Doc:     "The objects it is attached to. Where kinds share a name, write it as in Folder/web.",
			},
		),
		checks: []check{checkAssociable},
		list:   listTags,
		create: func(ctx context.Context, op *operation) (string, error) {
			return op.define(ctx, tagResource, jsonObject{"category_id": op.Values.Ref("category").ID})
		},
		update: func(ctx context.Context, op *operation) error { return op.redefine(ctx, tagResource, jsonObject{}) },
		link:   attachTag,
	}, tagResource)
}

func attachTag(ctx context.Context, op *operation, join bool) error {
	call := api.RESTCall{Verb: http.MethodPost, Resource: associationResource, ID: op.Live.ID, Action: "detach"}
	if join {
		call.Action = "attach"
	}
	for _, member := range op.moRefs(op.Others()) {
		call.Body = jsonObject{"object_id": attached{Type: member.Type, ID: member.Value}}
		if err := op.REST.Do(ctx, call, nil); err != nil {
			return err
		}
	}
	return nil
}

// takesKind reports whether one of a category's types covers objects of a kind, or might.
func takesKind(associable, kind string) bool {
	switch associable {
	case "ManagedEntity":
		return true
	case moNetwork, "HostNetwork":
		return kind == kindNetwork || kind == kindPortGroup
	case moCompute:
		return kind == kindCluster
	}
	return kindOfType[associable] == kind
}

func checkAssociable(r *review) {
	allowed := r.follow("category").Texts("associableTypes")
	for _, member := range r.added("members") {
		if len(allowed) > 0 && !slices.ContainsFunc(allowed, func(name string) bool { return takesKind(name, member.Kind) }) {
			r.report("members", "it cannot be attached to %s, since %s is only for %s: add to its associableTypes",
				r.named(member), r.named(r.Want.Ref("category")), strings.Join(allowed, ", "))
		}
	}
}

func listTags(ctx context.Context, r *reading, selection backends.Selection) ([]backends.Object, error) {
	tags, err := r.definitions(ctx, tagResource, selection)
	if err != nil {
		return nil, err
	}
	attachments, err := r.attachments(ctx, tags)
	if err != nil {
		return nil, err
	}
	objects := make([]backends.Object, len(tags))
	for i, tag := range tags {
		object := tag.object(kindTag)
		var members []any
		for _, target := range attachments[tag.ID] {
			if member := r.tree.value(moRef{Type: target.Type, Value: target.ID}); member != nil {
				members = append(members, member)
			} else { // such as an item of a content library
				object.Contents = append(object.Contents, spec.Ref{Kind: target.Type, ID: target.ID, Name: target.ID})
			}
		}
		object.Values["category"], object.Values["members"] = spec.Ref{Kind: kindCategory, ID: tag.CategoryID}, members
		objects[i] = object
	}
	return objects, nil
}

// attachments reads, in batches, what each tag is attached to.
func (r *reading) attachments(ctx context.Context, tags []definition) (map[string][]attached, error) {
	byTag := map[string][]attached{}
	for batch := range slices.Chunk(tags, tagsPerRequest) {
		ids := make([]string, len(batch))
		for i, tag := range batch {
			ids[i] = tag.ID
		}
		var found []struct {
			Tag     string     `json:"tag_id"`
			Objects []attached `json:"object_ids"`
		}
		call := api.RESTCall{Verb: http.MethodPost, Resource: associationResource, Action: "list-attached-objects-on-tags", Body: jsonObject{"tag_ids": ids}}
		if err := r.REST.Do(ctx, call, &found); err != nil {
			return nil, err
		}
		for _, entry := range found {
			byTag[entry.Tag] = slices.SortedFunc(slices.Values(entry.Objects), func(a, b attached) int { return strings.Compare(a.ID, b.ID) })
		}
	}
	return byTag, nil
}
