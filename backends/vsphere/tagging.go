package vsphere

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// The resources of the tagging service.
const (
	categoryResource    = "tagging/category"
	tagResource         = "tagging/tag"
	associationResource = "tagging/tag-association"
)

// parallelGets bounds the requests in flight: the service describes only one tag or category at a time.
const parallelGets = 8

// definition is a tag or a category.
type definition struct {
	ID              string
	Name            string
	Description     string
	CategoryID      string `json:"category_id"`
	Cardinality     string
	AssociableTypes []string `json:"associable_types"`
	UsedBy          []string `json:"used_by"` // the solutions that have said that they rely on it
}

// jsonObject is the body of a request.
type jsonObject = map[string]any

// taggingKind adds to a kind what tags and categories do alike.
func taggingKind(k *kind, resource string) *kind {
	k.Unique, k.OnDemand, k.MarkerLimit = true, true, markerLimit
	k.mark = func(ctx context.Context, op *operation) error {
		return op.patch(ctx, resource, jsonObject{"description": joinMarker(op.Live.Values.Text("description"), op.Marker)})
	}
	k.remove = func(ctx context.Context, op *operation) error {
		return op.REST.Do(ctx, api.RESTCall{Verb: http.MethodDelete, Resource: resource, ID: op.Live.ID}, nil)
	}
	return k
}

func descriptionField() spec.Field {
	return spec.Field{Name: "description", Doc: "Free text. The marker is kept on a last line after it.", Normalize: kit.Typed(func(text string) (string, error) {
		if _, marker := splitMarker(text); marker != "" {
			return "", errors.New("its last line would be taken for invctl's marker: reword it")
		}
		return text, nil
	})}
}

func joinMarker(description, marker string) string {
	if description == "" || marker == "" {
		return description + marker
	}
	return description + "\n" + marker
}

// splitMarker also finds a marker that an editor has joined to the text with a space.
func splitMarker(stored string) (description, marker string) {
	start := strings.LastIndexAny(stored, "\n ") + 1
	if !strings.HasPrefix(stored[start:], backends.MarkerPrefix) {
		return stored, ""
	}
	return stored[:max(start-1, 0)], stored[start:]
}

func (d definition) object(kind string) backends.Object {
	description, marker := splitMarker(d.Description)
	// vCenters in linked mode share their tags and categories, whose IDs hold a UUID.
	object := backends.Object{Kind: kind, ID: d.ID, SharedID: d.ID, Marker: marker, Native: d, Values: spec.Values{spec.NameField: d.Name, "description": description}}
	if len(d.UsedBy) > 0 {
		object.Undeletable = "vCenter lists it as used by " + strings.Join(d.UsedBy, ", ") + ": end that use first, or release it"
	}
	return object
}

// definitions reads the selected tags or categories. Those that are gone are left out.
func (r *reading) definitions(ctx context.Context, resource string, selection backends.Selection) ([]definition, error) {
	ids := selection.IDs
	if ids == nil {
		err := r.REST.Do(ctx, api.RESTCall{Verb: http.MethodGet, Resource: resource}, &ids)
		if selection.Optional && api.HasStatus(err, http.StatusNotFound) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		slices.Sort(ids)
	}
	found := make([]definition, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelGets)
	for i, id := range ids {
		group.Go(func() error {
			if err := r.REST.Do(ctx, api.RESTCall{Verb: http.MethodGet, Resource: resource, ID: id}, &found[i]); !isGone(err) {
				return err
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(found, func(d definition) bool { return d.ID == "" }), err
}

// isRefusedByTagging tells that the tagging service, which has a login and privileges of its own, will not serve this account.
func isRefusedByTagging(err error) bool {
	return api.HasStatus(err, http.StatusUnauthorized) || api.HasStatus(err, http.StatusForbidden)
}

func isGone(err error) bool { return api.HasStatus(err, http.StatusNotFound) }

// define creates a tag or a category, with its marker.
func (op *operation) define(ctx context.Context, resource string, own jsonObject) (id string, err error) {
	own["name"], own["description"] = op.Values.Text(spec.NameField), joinMarker(op.Values.Text("description"), op.Marker)
	err = op.REST.Do(ctx, api.RESTCall{Verb: http.MethodPost, Resource: resource, Body: jsonObject{"create_spec": own}}, &id)
	return id, err
}

// redefine updates a tag or a category, and keeps its marker.
func (op *operation) redefine(ctx context.Context, resource string, own jsonObject) error {
	if op.changes(spec.NameField) {
		own["name"] = op.Values.Text(spec.NameField)
	}
	if op.changes("description") {
		own["description"] = joinMarker(op.Values.Text("description"), op.Live.Marker)
	}
	return op.patch(ctx, resource, own)
}

func (op *operation) patch(ctx context.Context, resource string, changes jsonObject) error {
	return op.REST.Do(ctx, api.RESTCall{Verb: http.MethodPatch, Resource: resource, ID: op.Live.ID, Body: jsonObject{"update_spec": changes}}, nil)
}
