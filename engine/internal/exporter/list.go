package exporter

import (
	"cmp"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Item describes one live object to people. It holds no secret.
type Item struct {
	Site      string            `json:"site"`
	Backend   string            `json:"backend"`
	Kind      string            `json:"kind"`
	Name      string            `json:"name"` // the key that an export gives it or, in a list of declared objects, its document's
	LiveID    string            `json:"liveId"`
	LiveName  string            `json:"liveName,omitempty"`
	Path      string            `json:"path,omitempty"`  // for kinds that lie in a tree
	Owner     string            `json:"owner,omitempty"` // the inventory in its marker, unless that is a copy
	Copy      bool              `json:"copy,omitempty"`
	Protected bool              `json:"protected,omitempty"`
	ManagedBy string            `json:"managedBy,omitempty"` // the other system that manages it
	User      string            `json:"user,omitempty"`      // the user who owns it, if that is not the caller
	Spec      map[string]any    `json:"spec"`                // plain JSON data, with references by live name
	Status    *Status           `json:"status,omitempty"`    // of a guest, if the query asks for it
	Labels    map[string]string `json:"labels,omitempty"`    // those of its document
	// Container is the Kind and ID of the object that it lies in, if any.
	Container spec.Ref `json:"-"`
	// UUID tells it from an object with the same ID on another server, where the platform has one.
	UUID string `json:"-"`
}

// List describes the chosen objects, including those that can only be referred to, in the order of an export.
func List(sites []*live.Site, query Query) ([]Item, error) {
	views, err := newViews(sites, query)
	items, private := []Item{}, newPrivacy(query.Documents, false)
	for _, v := range views {
		for _, e := range v.entries {
			if e.chosen {
				items = append(items, v.item(e, private, query.declaredOnly()))
			}
		}
	}
	return items, err
}

func (v *view) item(e *entry, private *privacy, declared bool) Item {
	item := Item{Site: v.site.Name, Backend: v.site.Schema.Name, Kind: e.Kind, Name: e.key, LiveID: e.ID, LiveName: e.name(),
		Copy: e.status == marker.Copy, Spec: map[string]any{}, Container: v.container(e), ManagedBy: e.ManagedBy, User: e.Owner, UUID: e.UUID}
	if item.Status = v.status(e); e.doc != nil {
		item.Labels = e.doc.Labels
	}
	if declared {
		item.Name = e.doc.Name
	}
	shown, _ := private.redact(e.kind, e.Values)
	if !item.Copy {
		item.Owner, item.Protected = e.marker.Inventory, e.marker.Protect
	}
	if e.kind.Parent != "" {
		item.Path = v.site.Path(e.ref())
	}
	for i := range e.kind.Fields {
		field := &e.kind.Fields[i]
		value := shown[field.Name]
		if field.IsLink() {
			value = v.linked(e, field)
		} else if field.Type == spec.Map {
			value, _ = declarable(field, value)
		}
		if isExportable(field) && !values.Empty(value) && !values.IsUnknown(value) {
			item.Spec[field.Name] = values.Namer(v.liveName).Display(field, value)
		}
	}
	return item
}

func (v *view) linked(e *entry, field *spec.Field) any {
	var others []any
	for _, link := range v.linksAt(e, field) {
		others = append(others, link.Opposite(e.ref()))
	}
	if field.Type == spec.Link && len(others) == 1 {
		return others[0]
	}
	return others
}

func (v *view) liveName(ref spec.Ref) string {
	name, _ := v.site.Value(ref, spec.NameField).(string)
	return cmp.Or(name, "id:"+ref.ID)
}
