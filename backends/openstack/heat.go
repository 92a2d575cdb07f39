package openstack

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/invctl/invctl/backends/openstack/internal/api"
)

var stacks = &resource{service: api.Heat, path: "stacks", one: "stack", many: "stacks"}

// nestedStacks is more levels than any Heat allows. It stops at its own limit.
const nestedStacks = "100"

// stackIndex says which objects belong to Heat's stacks, as Magnum's clusters do. Heat leaves no sign on them.
type stackIndex struct {
	holders map[string]string // the manager, by the ID of an object or a rule
	err     error             // why Heat could not be asked
}

func stackKey(isKeyPair bool, id string) string {
	if isKeyPair { // whose ID is any text
		return "key pair " + id
	}
	return id
}

func (s *stackIndex) holder(kind, id string) string {
	return s.holders[stackKey(kind == "KeyPair", id)]
}

// stacks asks Heat once for each read of whole kinds. The reads around each write use the last answer.
func (r *reader) stacks() *stackIndex {
	if last := r.lastStacks.Load(); last != nil && !r.whole {
		return last
	}
	index, _ := cached(r, "stacks", func() (*stackIndex, error) {
		index := &stackIndex{}
		if r.has(api.Heat) {
			index.err = persist(r.ctx, func() (err error) {
				index.holders, err = r.stackResources()
				return err
			})
		}
		if api.HasStatus(index.err, http.StatusForbidden) {
			index.err = nil // on many clouds, Heat is only for some users
		}
		r.lastStacks.Store(index)
		return index, nil
	})
	return index
}

func (r *reader) stackResources() (map[string]string, error) {
	all, err := r.list(r.ctx, stacks, nil)
	if err != nil {
		return nil, err
	}
	members, err := inParallel(all, parallelReads, func(stack record) ([]record, error) {
		if r.isForeign(record{"project_id": stack["project"]}) { // an administrator sees every project's
			return nil, nil
		}
		found, err := r.list(r.ctx, resourcesOf(stack), url.Values{"nested_depth": {nestedStacks}})
		return found, ignoreAbsence(err)
	})
	holders := map[string]string{}
	for _, member := range members {
		// An attachment has the ID of a volume that may be anybody's.
		if kind := member.text("resource_type"); !strings.HasSuffix(kind, "Attachment") && !strings.HasSuffix(kind, "Association") {
			holders[stackKey(strings.HasSuffix(kind, "KeyPair"), member.text("physical_resource_id"))] = "Heat stack " + member.text("stack_name")
		}
	}
	return holders, err
}

func resourcesOf(stack record) *resource {
	return &resource{
		service: api.Heat, path: stacks.itemPath(stack.text("stack_name")) + "/" + url.PathEscape(stack.id()) + "/resources", many: "resources",
		amend: func(r record, _ []byte) error {
			r["id"], r["stack_name"] = r["resource_name"], stack["stack_name"]
			return nil
		},
	}
}
