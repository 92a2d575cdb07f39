package simulator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"

	vapi "github.com/vmware/govmomi/vapi/simulator"

	"github.com/invctl/invctl/backends/internal/tap"
)

const restPrefix = "/rest/com/vmware/cis/"

// restCall is a request to the session or tagging service.
type restCall struct {
	request   *http.Request
	service   string // session, category, tag or tag-association
	operation string // create, get, list, update, delete, or an action such as attach
	id        string
	body      struct {
		Create  *definition    `json:"create_spec"`
		Update  *definition    `json:"update_spec"`
		Object  *taggedObject  `json:"object_id"`
		Objects []taggedObject `json:"object_ids"`
		Tags    []string       `json:"tag_ids"`
	}
}

// definition is the spec of a category or a tag. What is nil stays as it is.
type definition struct {
	Name            *string  `json:"name"`
	Description     *string  `json:"description"`
	Cardinality     string   `json:"cardinality"`
	AssociableTypes []string `json:"associable_types"`
	Category        string   `json:"category_id"`
}

type taggedObject struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

func parseRESTCall(r *http.Request, body []byte) *restCall {
	service, id, _ := strings.Cut(r.URL.Path, "/id:")
	c := &restCall{request: r, service: path.Base(service), id: id}
	operation := map[string]string{http.MethodPost: "create", http.MethodGet: "get", http.MethodPatch: "update", http.MethodDelete: "delete"}[r.Method]
	if operation == "get" && id == "" && c.service != "session" {
		operation = "list"
	}
	c.operation = cmp.Or(r.URL.Query().Get("~action"), operation)
	_ = json.Unmarshal(body, &c.body) // many calls have no body, and govmomi's handler rejects a malformed one
	if c.body.Object != nil {
		c.body.Objects = append(c.body.Objects, *c.body.Object)
	}
	return c
}

// name is, for example, session.create, tag.get or tag-association.attach.
func (c *restCall) name() string { return c.service + "." + c.operation }

func (c *restCall) describe() tap.Call {
	call := tap.Call{
		Method: c.name(),
		Target: c.id,
		Write:  c.service != "session" && c.operation != "get" && !strings.HasPrefix(c.operation, "list"),
	}
	objects := join(c.body.Objects, func(object taggedObject) string { return object.ID })
	switch spec := cmp.Or(c.body.Create, c.body.Update); {
	case spec != nil && spec.Name != nil:
		call.Detail = *spec.Name
	case c.id == "" && c.body.Object != nil:
		call.Target, call.Detail = objects, strings.Join(c.body.Tags, ",")
	case call.Write:
		call.Detail = objects
	}
	return call
}

// pretend answers a write as if it had succeeded.
func (c *restCall) pretend(w http.ResponseWriter) {
	if c.operation == "create" {
		vapi.OK(w, "urn:vmomi:InventoryService"+goName(c.service)+":ignored:GLOBAL")
		return
	}
	vapi.OK(w, batchResult{Success: true})
}

type restMessage struct {
	ID   string `json:"id"`
	Text string `json:"default_message"`
}

type batchResult struct {
	Success bool          `json:"success"`
	Errors  []restMessage `json:"error_messages"`
}

// restError answers with one of vAPI's standard errors, such as already_exists.
func restError(w http.ResponseWriter, kind, format string, args ...any) {
	status := http.StatusBadRequest
	if kind == "not_found" {
		status = http.StatusNotFound
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{ // the client may have gone
		"type":  "com.vmware.vapi.std.errors." + kind,
		"value": map[string][]restMessage{"messages": {{"cis.tagging." + kind, fmt.Sprintf(format, args...)}}},
	})
}
