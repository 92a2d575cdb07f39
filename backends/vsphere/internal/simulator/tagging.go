package simulator

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vapi/rest"
	vapi "github.com/vmware/govmomi/vapi/simulator"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/types"
)

// tagging is govmomi's REST simulator. Its type is private, but these methods and fields of it are exported.
type tagging struct {
	handler interface {
		http.Handler
		sync.Locker
		AttachedTags(reference) ([]string, types.BaseMethodFault)
		AttachTag(reference, string) types.BaseMethodFault
		DetachTag(reference, string) types.BaseMethodFault
	}
	categories map[string]*tags.Category
	tags       map[string]*tags.Tag
	sessions   map[string]*rest.Session
	forbidden  bool
}

func newTagging(service *vcsim.Service) *tagging {
	_, handler := vapi.New(service.Listen, service.Context.Map)
	service.Handle(restPrefix, handler)
	t, fields := &tagging{}, reflect.ValueOf(handler).Elem()
	reflect.ValueOf(&t.handler).Elem().Set(fields.Addr())
	t.categories = fields.FieldByName("Category").Interface().(map[string]*tags.Category)
	t.tags = fields.FieldByName("Tag").Interface().(map[string]*tags.Tag)
	t.sessions = fields.FieldByName("Session").Interface().(map[string]*rest.Session)
	return t
}

func (t *tagging) logins(except string) []string {
	t.handler.Lock()
	defer t.handler.Unlock()
	return without(slices.Collect(maps.Keys(t.sessions)), except)
}

func (t *tagging) endLogins(except string) {
	t.handler.Lock()
	defer t.handler.Unlock()
	maps.DeleteFunc(t.sessions, func(id string, _ *rest.Session) bool { return id != except })
}

func (t *tagging) attached(ref reference) []string {
	ids, _ := t.handler.AttachedTags(ref) // it has no way to fail
	return ids
}

func (t *tagging) detachAll(ref reference) {
	for _, id := range t.attached(ref) {
		t.handler.DetachTag(ref, id)
	}
}

// tagRefusal is one of vAPI's standard errors.
type tagRefusal struct{ kind, message string }

// correctTagging answers the calls that govmomi is too kind about, and says whether this was one.
func (v *vcenter) correctTagging(w http.ResponseWriter, c *restCall) bool {
	if _, _, hasPassword := c.request.BasicAuth(); c.name() == "session.create" && !hasPassword {
		w.WriteHeader(http.StatusUnauthorized)
		return true
	}
	if v.tagging.forbidden && c.service != "session" {
		w.WriteHeader(http.StatusForbidden)
		return true
	}
	session := c.request.Header.Get("vmware-api-session-id")
	if cookie, err := c.request.Cookie("vmware-api-session-id"); err == nil {
		session = cmp.Or(session, cookie.Value)
	}
	if v.tagging.sessions[session] == nil {
		return false
	}
	var refusal *tagRefusal
	switch {
	case c.name() == "tag.get" && v.tagging.tags[c.id] == nil:
		refusal = &tagRefusal{"not_found", "The tag does not exist."} // govmomi would also write to standard error
	case c.body.Create != nil:
		if refusal = v.tagging.checkNew(c.service, c.body.Create); refusal == nil {
			return false
		}
	case c.body.Update != nil && c.service == "category":
		refusal = v.tagging.updateCategory(c.id, c.body.Update)
	case c.body.Update != nil:
		refusal = v.tagging.updateTag(c.id, c.body.Update)
	case strings.HasPrefix(c.operation, "attach"), strings.HasPrefix(c.operation, "detach"):
		v.associate(w, c)
		return true
	default:
		return false
	}
	refusal.send(w)
	return true
}

// send answers with the refusal, or with success if it is nil.
func (r *tagRefusal) send(w http.ResponseWriter) {
	if r == nil {
		vapi.OK(w)
		return
	}
	restError(w, r.kind, "%s", r.message)
}

func (t *tagging) checkNew(service string, spec *definition) *tagRefusal {
	switch {
	case spec.Name == nil || *spec.Name == "":
		return &tagRefusal{"invalid_argument", "A name is required."}
	case service == "category" && spec.Cardinality != "SINGLE" && spec.Cardinality != "MULTIPLE":
		return &tagRefusal{"invalid_argument", "The cardinality is SINGLE or MULTIPLE."}
	case service == "tag" && t.categories[spec.Category] == nil:
		return &tagRefusal{"not_found", "The category does not exist."}
	}
	return nil
}

// updateCategory can only widen: from one tag to many, and to more types. No types means all of them.
func (t *tagging) updateCategory(id string, spec *definition) *tagRefusal {
	category := t.categories[id]
	if category == nil {
		return &tagRefusal{"not_found", "The category does not exist."}
	}
	for _, other := range t.categories {
		if spec.Name != nil && other != category && other.Name == *spec.Name {
			return &tagRefusal{"already_exists", "Another category has this name."}
		}
	}
	if spec.Cardinality != "" && spec.Cardinality != category.Cardinality && spec.Cardinality != "MULTIPLE" {
		return &tagRefusal{"invalid_argument", "The cardinality can only change from SINGLE to MULTIPLE."}
	}
	dropped := func(kind string) bool { return !slices.Contains(spec.AssociableTypes, kind) }
	if len(spec.AssociableTypes) > 0 && (len(category.AssociableTypes) == 0 || slices.ContainsFunc(category.AssociableTypes, dropped)) {
		return &tagRefusal{"invalid_argument", "An associable type cannot be dropped."}
	}
	if spec.AssociableTypes != nil {
		category.AssociableTypes = spec.AssociableTypes
	}
	category.Cardinality = cmp.Or(spec.Cardinality, category.Cardinality)
	category.Name, category.Description = *cmp.Or(spec.Name, &category.Name), *cmp.Or(spec.Description, &category.Description)
	return nil
}

func (t *tagging) updateTag(id string, spec *definition) *tagRefusal {
	tag := t.tags[id]
	if tag == nil {
		return &tagRefusal{"not_found", "The tag does not exist."}
	}
	for _, other := range t.tags {
		if spec.Name != nil && other != tag && other.CategoryID == tag.CategoryID && other.Name == *spec.Name {
			return &tagRefusal{"already_exists", "Another tag in the category has this name."}
		}
	}
	tag.Name, tag.Description = *cmp.Or(spec.Name, &tag.Name), *cmp.Or(spec.Description, &tag.Description)
	return nil
}

// associate attaches or detaches. A batch does what it can, and reports the rest within a successful response.
func (v *vcenter) associate(w http.ResponseWriter, c *restCall) {
	ids := c.body.Tags
	if c.id != "" {
		ids = []string{c.id}
	}
	result := batchResult{Errors: []restMessage{}}
	var last *tagRefusal
	for _, id := range ids {
		for _, object := range c.body.Objects {
			if last = v.setAttached(id, reference{Type: object.Type, Value: object.ID}, strings.HasPrefix(c.operation, "attach")); last != nil {
				result.Errors = append(result.Errors, restMessage{"cis.tagging." + last.kind, last.message})
			}
		}
	}
	if !strings.Contains(c.operation, "multiple") {
		last.send(w)
		return
	}
	result.Success = len(result.Errors) == 0
	vapi.OK(w, result)
}

func (v *vcenter) setAttached(id string, ref reference, attach bool) *tagRefusal {
	t := v.tagging
	tag := t.tags[id]
	if tag == nil {
		return &tagRefusal{"not_found", "The tag " + id + " does not exist."}
	}
	entity := v.entity(ref)
	if entity == nil {
		return &tagRefusal{"not_found", "The object " + ref.Value + " does not exist."}
	}
	if ref = entity.Self; !attach {
		t.handler.DetachTag(ref, id)
		return nil
	}
	category := t.categories[tag.CategoryID]
	fits := func(kind string) bool { return isA(ref.Type, strings.TrimPrefix(kind, "urn:vim25:")) }
	if len(category.AssociableTypes) > 0 && !slices.ContainsFunc(category.AssociableTypes, fits) {
		return &tagRefusal{"invalid_argument", "Tags of the category " + category.Name + " cannot be attached to a " + ref.Type + "."}
	}
	rival := func(other string) bool { return other != id && t.tags[other].CategoryID == tag.CategoryID }
	if category.Cardinality == "SINGLE" && slices.ContainsFunc(t.attached(ref), rival) {
		return &tagRefusal{"invalid_argument", "Tagging cardinality violation: " + entity.Name + " has a tag of the category " + category.Name + "."}
	}
	t.handler.AttachTag(ref, id)
	return nil
}
