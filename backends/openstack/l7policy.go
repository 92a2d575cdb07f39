package openstack

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

// The first policy that matches wins, and Octavia renumbers the others whenever one is added or moved.
// So they are one list on their listener, and not objects that each state a position.

var l7Policies = &resource{service: api.Octavia, path: "lbaas/l7policies", one: "l7policy", many: "l7policies"}

func rulesOfPolicy(id string) *resource {
	return &resource{service: api.Octavia, path: l7Policies.itemPath(id) + "/rules", one: "rule", many: "rules"}
}

// policyTag is on the policies that invctl made. Only those are deleted with their listener.
const policyTag = "made-by-invctl"

const defaultRedirectCode = 302

var (
	l7RuleFields = []field{
		bind("type", spec.Field{
			Name: "type", Flags: spec.Required, Doc: "What it looks at.",
			Enum: []string{"host_name", "path", "file_type", "header", "cookie", "ssl_conn_has_cert", "ssl_verify_result", "ssl_dn_field"},
		}),
		bind("key", spec.Field{Name: "key", Normalize: kit.Text(shortText), Doc: "For header, cookie and ssl_dn_field: which one."}),
		bind("compare_type", spec.Field{Name: "compare", Flags: spec.Required, Enum: []string{"equal_to", "starts_with", "ends_with", "contains", "regex"}, Doc: "How it compares."}),
		bind("value", spec.Field{Name: "value", Flags: spec.Required, Normalize: kit.Text(shortText), Doc: "What it compares with."}),
		bind("invert", spec.Field{Name: "invert", Type: spec.Bool, Doc: "Whether it matches where the comparison fails."}),
	}
	l7PolicyFields = []field{
		bind("name", spec.Field{Name: "name", Normalize: kit.Text(shortText), Doc: "The name in Octavia."}),
		bind("action", spec.Field{
			Name: "action", Flags: spec.Required, Enum: []string{"redirect_to_pool", "redirect_to_url", "redirect_prefix", "reject"}, Doc: "What it does with a request that matches.",
		}),
		bind("redirect_pool_id", spec.Field{
			Name: "pool", Type: spec.Reference, To: []string{"Pool"}, Within: []string{"loadBalancer"}, Facts: []string{"protocol"},
			Doc: "For redirect_to_pool: the pool that serves the request.",
		}),
		custom(spec.Field{Name: "url", Normalize: kit.Text(shortText), Doc: "For redirect_to_url, where the client is sent. For redirect_prefix, what is put before the request's path."}),
		bind("redirect_http_code", spec.Field{Name: "code", Type: spec.Int, Doc: "With url: 301, 302, 303, 307 or 308. Without it, 302."}),
		bind("admin_state_up", spec.Field{Name: "enabled", Type: spec.Bool, Doc: "Whether it applies. Without it, true."}),
		custom(spec.Field{
			Name: "rules", Type: spec.List, Flags: spec.Unordered, Fields: schemaOf(l7RuleFields), Normalize: withoutDefaults(l7RuleFields, spec.Values{"invert": false}),
			Doc: "What a request must meet, all of it. A policy with no rules matches nothing.",
		}),
	}
	l7PoliciesField = spec.Field{
		Name: "l7Policies", Type: spec.List, Flags: spec.AfterLinks, Fields: schemaOf(l7PolicyFields), Normalize: normalizePolicy,
		Doc: "What to do with some HTTP requests in place of the default pool. The first policy that matches wins.",
	}
	normalizePolicy = withoutDefaults(l7PolicyFields, spec.Values{"enabled": true, "code": int64(defaultRedirectCode)})
)

// withoutDefaults makes a Normalize that gives a record every field, with nil for a default. A field that is missing would not be compared.
func withoutDefaults(fields []field, defaults spec.Values) func(any) (any, error) {
	return func(value any) (any, error) {
		given, _ := value.(spec.Values)
		whole := spec.Values{}
		for _, f := range fields {
			whole[f.Name] = nil
			if stated := given[f.Name]; stated != "" && (f.Type == spec.List || stated != defaults[f.Name]) {
				whole[f.Name] = stated
			}
		}
		return whole, nil
	}
}

// policiesOf returns a listener's policies in their order.
func policiesOf(r *reader, listener record) ([]record, error) {
	if len(listener.ids("l7policies")) == 0 {
		return nil, nil
	}
	found, err := r.where(l7Policies, "listener_id", listener.id())
	return slices.SortedFunc(slices.Values(found), func(a, b record) int { return cmp.Compare(a.size("position", 1), b.size("position", 1)) }), err
}

// describePolicies leaves out rules that are disabled, which have no effect.
func describePolicies(r *reader, policies []record) ([]spec.Values, error) {
	return inParallel(policies, parallelReads, func(found record) ([]spec.Values, error) {
		policy := fromAPI(l7PolicyFields, found)
		policy["url"] = cmp.Or(found.text("redirect_url"), found.text("redirect_prefix"))
		if len(found.ids("rules")) == 0 {
			return []spec.Values{policy}, nil
		}
		rules, err := r.listed(rulesOfPolicy(found.id()), nil)
		for _, rule := range rules {
			if rule.flag("admin_state_up") {
				policy["rules"] = append(policy.List("rules"), fromAPI(l7RuleFields, rule))
			}
		}
		return []spec.Values{policy}, err
	})
}

func readPolicies(r *reader, listener record, object *backends.Object) error {
	policies, err := policiesOf(r, listener)
	if err != nil {
		return err
	}
	for _, policy := range policies {
		if !slices.Contains(policy.texts("tags"), policyTag) {
			object.Contents = append(object.Contents, policy.ref("L7Policy"))
		}
		if stack := r.stacks().holder("", policy.id()); stack != "" {
			object.Values["l7Manager"] = stack
		}
	}
	if manager, err := r.managerOf("Listener", listener); manager != "" || err != nil {
		return err // an ingress may have hundreds, and each costs a request
	}
	described, err := describePolicies(r, policies)
	object.Values["l7Policies"] = spec.ListOf(described)
	return err
}

// containRedirects lists the listeners whose policies lead to a pool.
func containRedirects(r *reader, object *backends.Object) error {
	if r.noContents {
		return nil
	}
	policies, err := r.where(l7Policies, "redirect_pool_id", object.ID)
	object.Contents = append(object.Contents, refs("Listener", distinctTexts(policies, "listener_id"))...)
	return err
}

// policyBody returns what Octavia is sent for a policy, and for each of its rules. It is equal for two policies that mean the same.
func policyBody(policy spec.Values) (body record, rules []record) {
	filled := func(fields []field, values spec.Values, defaults record) record {
		attrs := toAPI(api.Octavia, fields, values)
		maps.DeleteFunc(attrs, func(_ string, value any) bool { return value == nil || value == "" })
		maps.Copy(defaults, attrs)
		return defaults
	}
	body = filled(l7PolicyFields, policy, record{"admin_state_up": true})
	if attr := map[string]string{"redirect_to_url": "redirect_url", "redirect_prefix": "redirect_prefix"}[policy.Text("action")]; attr != "" {
		body[attr], body["redirect_http_code"] = policy.Text("url"), cmp.Or(policy.Int("code"), defaultRedirectCode)
	}
	for _, rule := range policy.Records("rules") {
		rules = append(rules, filled(l7RuleFields, rule, record{"invert": false}))
	}
	slices.SortFunc(rules, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.text("type"), b.text("type")), cmp.Compare(a.text("key"), b.text("key")), cmp.Compare(a.text("value"), b.text("value")))
	})
	return body, rules
}

// meaningOf is equal for two policies that mean the same.
func meaningOf(policy spec.Values) string {
	body, rules := policyBody(policy)
	return fmt.Sprintf("%#v %#v", body, rules)
}

// updatePolicies fills the places from the top, with a policy that is there or a new one, and then deletes those that are left
// at the bottom. So an edited policy applies until its successor does.
func updatePolicies(w *writer) error {
	if !w.changes("l7Policies") {
		return nil
	}
	r := w.newReader(w.ctx)
	left, err := policiesOf(r, w.native)
	if err != nil {
		return err
	}
	described, err := describePolicies(r, left)
	if err != nil {
		return err
	}
	meanings := make([]string, len(described))
	for i, policy := range described {
		meanings[i] = meaningOf(policy)
	}
	for place, wanted := range w.Want.Records("l7Policies") {
		i := slices.Index(meanings, meaningOf(wanted))
		if i < 0 {
			err = w.addPolicy(wanted, place+1)
		} else if i > 0 {
			_, err = w.sendToBalancer(http.MethodPut, l7Policies.itemPath(left[i].id()), record{l7Policies.one: record{"position": place + 1}})
		}
		if err != nil {
			return err
		}
		if i >= 0 {
			left, meanings = slices.Delete(left, i, i+1), slices.Delete(meanings, i, i+1)
		}
	}
	for _, policy := range left {
		if _, err := w.sendToBalancer(http.MethodDelete, l7Policies.itemPath(policy.id()), nil); ignoreAbsence(err) != nil {
			return err
		}
	}
	return nil
}

// addPolicy keeps a policy disabled until it has all its rules, since with only some it would match too much.
func (w *writer) addPolicy(policy spec.Values, position int) error {
	body, rules := policyBody(policy)
	enableLast := len(rules) > 1 && body.flag("admin_state_up")
	body["listener_id"], body["position"], body["tags"] = w.id, position, []string{policyTag}
	if enableLast {
		body["admin_state_up"] = false
	}
	reply, err := w.sendToBalancer(http.MethodPost, l7Policies.path, record{l7Policies.one: body})
	if err != nil {
		return err
	}
	made, err := l7Policies.unwrap(reply)
	if err != nil {
		return err
	}
	for _, rule := range rules {
		if _, err := w.sendToBalancer(http.MethodPost, rulesOfPolicy(made.id()).path, record{"rule": rule}); err != nil {
			return err
		}
	}
	if enableLast {
		_, err = w.sendToBalancer(http.MethodPut, l7Policies.itemPath(made.id()), record{l7Policies.one: record{"admin_state_up": true}})
	}
	return err
}

// sendToBalancer sends one of a call's several writes, once the load balancer has finished with the last.
func (w *writer) sendToBalancer(method, path string, body any) ([]byte, error) {
	if err := w.checkBalancer(); err != nil {
		return nil, err
	}
	return w.Send(w.ctx, api.Request{Service: api.Octavia, Method: method, Path: path, Body: body})
}
