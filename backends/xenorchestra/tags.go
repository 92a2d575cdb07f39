package xenorchestra

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

// markerLimit is our own bound: tags have none, but the web interface shows them whole.
const markerLimit = 512

func tagsField(doc string) field {
	return custom(spec.Field{Name: "tags", Type: spec.Parts, Of: spec.Text, Doc: doc, Normalize: func(value any) (any, error) {
		if tag, _ := value.(string); isMarker(tag) {
			return nil, fmt.Errorf("tags that start with %q are invctl's own", backends.MarkerPrefix)
		}
		return value, nil
	}})
}

func isMarker(tag string) bool { return strings.HasPrefix(tag, backends.MarkerPrefix) }

func userTags(tags []string) []string {
	return slices.DeleteFunc(sortedSet(tags), func(tag string) bool { return tag == "" || isMarker(tag) })
}

// markerIn returns the marker among tags. An interrupted mark leaves two; the shorter one, which lacks the ID
// after a create, has the engine mark again.
func markerIn(tags []string) string {
	marker := ""
	for _, tag := range sortedSet(tags) {
		if isMarker(tag) && (marker == "" || len(tag) < len(marker)) {
			marker = tag
		}
	}
	return marker
}

// recordOf returns the record of a pool's object that was read by ID.
func recordOf(object backends.Object) *record {
	if m, ok := object.Native.(*machine); ok {
		return m.record
	}
	return object.Native.(*record)
}

func (e *editor) retag(ctx context.Context, field string, add, remove []string) error {
	for i, tag := range slices.Concat(add, remove) {
		method, wanted := "tag.add", i < len(add)
		if !wanted {
			method = "tag.remove"
		}
		holds := func(object backends.Object) bool { return slices.Contains(recordOf(object).Tags, tag) == wanted }
		if holds(e.live) {
			continue
		}
		if err := e.do(ctx, step{field, method, api.Params{"id": e.live.ID, "tag": tag}, holds}); err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) changeTags(ctx context.Context, call backends.Call) error {
	added, removed := textChanges(call.Parts["tags"])
	return e.retag(ctx, "tags", added, removed)
}

// markWithTag adds the new marker before it removes the old, so the object is never without one.
func markWithTag(ctx context.Context, c *conn, call backends.Call) error {
	var add []string
	if call.Marker != "" {
		add = []string{call.Marker}
	}
	stale := slices.DeleteFunc(slices.Clone(recordOf(call.Live).Tags), func(tag string) bool { return !isMarker(tag) || tag == call.Marker })
	return (&editor{c, call.Live}).retag(ctx, "the marker", add, stale)
}
