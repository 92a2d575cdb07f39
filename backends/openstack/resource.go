package openstack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
)

// resource is one collection of an API.
type resource struct {
	service   *api.Service
	path      string
	one, many string // the keys that wrap one record and a list
	listPath  string // where the whole records are listed, if not at path
	// microversion, for reads, is in place of the service's.
	microversion string
	// attrs, if set, are all that a read of one record asks for.
	attrs []string
	// showsDeleted has get return a record that the service still shows after its delete.
	showsDeleted bool
	// amend adds what decoding into a map loses, or refuses the record.
	amend func(r record, raw []byte) error
}

func (res *resource) itemPath(id string) string { return res.path + "/" + url.PathEscape(id) }

// only returns the collection for reads that need just a few attributes of a record, and not its lists of children.
func (res *resource) only(attrs ...string) *resource {
	brief := *res
	brief.attrs = append(attrs, "id", "project_id")
	return &brief
}

// readPath is where one record is read.
func (res *resource) readPath(id string) string {
	if res.attrs == nil {
		return res.itemPath(id)
	}
	return res.itemPath(id) + "?" + url.Values{"fields": res.attrs}.Encode()
}

func (res *resource) decode(raw []byte) (record, error) {
	var r record
	if err := json.Unmarshal(raw, &r); err != nil || r == nil {
		return nil, res.unreadable()
	}
	if res.amend != nil {
		if err := res.amend(r, raw); err != nil {
			return nil, err
		}
	}
	if r.id() == "" {
		return nil, res.unreadable()
	}
	return r, nil
}

// unwrap decodes a reply that holds one record.
func (res *resource) unwrap(body []byte) (record, error) {
	if res.one == "" {
		return res.decode(body)
	}
	var reply map[string]json.RawMessage
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, res.unreadable()
	}
	return res.decode(reply[res.one])
}

func (res *resource) unreadable() error {
	return &backends.UnknownOutcomeError{Err: fmt.Errorf("the reply of %s about %s cannot be read", res.service.Name, res.many)}
}

// isDeleted tells the records that a service still shows for a while after their object has gone.
func isDeleted(r record) bool {
	return r.text("provisioning_status") == "DELETED" || r.text("status") == "DELETED" || r.text("status") == "SOFT_DELETED"
}

// get returns nil for an object that is gone.
func (c *conn) get(ctx context.Context, res *resource, id string) (record, error) {
	body, err := c.Send(ctx, api.Request{Service: res.service, Microversion: res.microversion, Method: http.MethodGet, Path: res.readPath(id)})
	if api.HasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r, err := res.unwrap(body)
	if isDeleted(r) && !res.showsDeleted {
		return nil, nil
	}
	return r, err
}

// list reads every page. It takes only the marker from a link to the next one: Octavia's link drops the filters,
// and behind a proxy a link may name the wrong host.
func (c *conn) list(ctx context.Context, res *resource, filter url.Values) ([]record, error) {
	query := url.Values{}
	maps.Copy(query, filter)
	var all []record
	for seen := map[string]bool{}; ; {
		path := cmp.Or(res.listPath, res.path)
		if len(query) > 0 {
			path += "?" + query.Encode()
		}
		body, err := c.Send(ctx, api.Request{Service: res.service, Microversion: res.microversion, Method: http.MethodGet, Path: path})
		if err != nil {
			return nil, err
		}
		records, next, err := res.decodePage(body)
		if err != nil {
			return nil, err
		}
		if all = append(all, records...); next == nil {
			return all, nil
		}
		marker := next.Get("marker")
		if marker == "" || seen[marker] {
			return nil, fmt.Errorf("the pages of %s from %s do not advance", res.many, res.service.Name)
		}
		seen[marker] = true
		query.Set("marker", marker)
	}
}

// decodePage also returns the query of the next page, or nil on the last.
func (res *resource) decodePage(body []byte) ([]record, url.Values, error) {
	var page map[string]json.RawMessage
	var items []json.RawMessage
	if json.Unmarshal(body, &page) != nil || json.Unmarshal(page[res.many], &items) != nil {
		return nil, nil, res.unreadable()
	}
	records := make([]record, 0, len(items))
	for _, raw := range items {
		r, err := res.decode(raw)
		if err != nil {
			return nil, nil, err
		}
		if !isDeleted(r) {
			records = append(records, r)
		}
	}
	var next string
	var links []struct{ Rel, Href string }
	for key, into := range map[string]any{"next": &next, res.many + "_links": &links} {
		if raw, found := page[key]; found && json.Unmarshal(raw, into) != nil {
			return nil, nil, res.unreadable()
		}
	}
	for _, link := range links {
		if link.Rel == "next" {
			next = link.Href
		}
	}
	if next == "" {
		return records, nil, nil
	}
	address, err := url.Parse(next)
	if err != nil {
		return nil, nil, res.unreadable()
	}
	return records, address.Query(), nil
}
