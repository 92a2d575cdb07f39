package vsphere

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// typePrefix is what vCenter's own client puts before the name of a type. Storage policies offer no category without it.
const typePrefix = "urn:vim25:"

// qualified spells types as that client does. Those of other services, such as com.vmware.content.Library, have no prefix.
func qualified(names []string) []string {
	spelt := make([]string, len(names))
	for i, name := range names {
		if spelt[i] = name; !strings.ContainsAny(name, ".:") {
			spelt[i] = typePrefix + name
		}
	}
	return spelt
}

var cardinalities = vocabulary[string]{{"single", "SINGLE"}, {"multiple", "MULTIPLE"}}

func categoryKind() *kind {
	return taggingKind(&kind{
		Kind: spec.Kind{
			Name: kindCategory, ShortNames: []string{"category"}, Doc: "A family of tags. It is deleted only when it has none.",
			Terraform: map[string]string{"vsphere_tag_category": "id"},
		},
		fields: unread(nameField("The category's name."), descriptionField(),
			spec.Field{Name: "cardinality", Enum: cardinalities.words(), Default: "multiple", Effect: cardinalityEffect,
				Doc: "How many of its tags one object may have. It can change only from single to multiple."},
			spec.Field{Name: "associableTypes", Type: spec.List, Flags: spec.Unordered, Effect: associableEffect,
				Normalize: kit.Typed(func(name string) (string, error) { return strings.TrimPrefix(name, typePrefix), nil }),
				Doc:       "The API's types that its tags attach to, such as VirtualMachine or HostSystem; none means all. The list can only grow."},
		),
		list: listCategories,
		create: func(ctx context.Context, op *operation) (string, error) {
			return op.define(ctx, categoryResource, jsonObject{
				"cardinality": cardinalities.value(op.Values.Text("cardinality")), "associable_types": qualified(op.Values.Texts("associableTypes")),
			})
		},
		update: updateCategory,
	}, categoryResource)
}

func cardinalityEffect(edit spec.Edit) (spec.Effect, error) {
	if edit.After != "multiple" {
		return "", errors.New("vCenter cannot narrow a category to single cardinality: declare a new category, and move the tags' members to it")
	}
	return spec.Live, nil
}

func associableEffect(edit spec.Edit) (spec.Effect, error) {
	before, after := edit.Live.Texts("associableTypes"), edit.Want.Texts("associableTypes")
	if len(before) == 0 || slices.ContainsFunc(before, func(name string) bool { return !slices.Contains(after, name) }) {
		return "", errors.New("vCenter can only add to a category's types: keep those it has, or declare a new category")
	}
	return spec.Live, nil
}

func listCategories(ctx context.Context, r *reading, selection backends.Selection) ([]backends.Object, error) {
	categories, err := r.definitions(ctx, categoryResource, selection)
	if err != nil {
		return nil, err
	}
	objects := make([]backends.Object, len(categories))
	for i, category := range categories {
		object := category.object(kindCategory)
		object.Values["cardinality"], object.Values["associableTypes"] = cardinalities.word(category.Cardinality), spec.ListOf(category.AssociableTypes)
		if object.Partial = selection.Fields != nil; !object.Partial {
			if object.Contents, err = r.tagsIn(ctx, category.ID); err != nil {
				return nil, err
			}
		}
		objects[i] = object
	}
	return objects, nil
}

func (r *reading) tagsIn(ctx context.Context, category string) ([]spec.Ref, error) {
	var ids []string
	err := r.REST.Do(ctx, api.RESTCall{
		Verb: http.MethodPost, Resource: tagResource, ID: category, Action: "list-tags-for-category", Body: jsonObject{"category_id": category},
	}, &ids)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	slices.Sort(ids)
	tags, err := r.definitions(ctx, tagResource, backends.Selection{IDs: ids})
	refs := make([]spec.Ref, len(tags))
	for i, tag := range tags {
		refs[i] = spec.Ref{Kind: kindTag, ID: tag.ID, Name: tag.Name}
	}
	return refs, err
}

func updateCategory(ctx context.Context, op *operation) error {
	changes := jsonObject{}
	if op.changes("cardinality") {
		changes["cardinality"] = cardinalities.value(op.Values.Text("cardinality"))
	}
	if op.changes("associableTypes") {
		// Those it has must be sent back as vCenter spells them.
		live, _ := op.Live.Native.(definition)
		added := slices.DeleteFunc(op.Values.Texts("associableTypes"), func(name string) bool {
			return slices.Contains(live.AssociableTypes, name) || slices.Contains(live.AssociableTypes, typePrefix+name)
		})
		changes["associable_types"] = slices.Concat(live.AssociableTypes, qualified(added))
	}
	return op.redefine(ctx, categoryResource, changes)
}
