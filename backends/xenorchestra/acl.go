package xenorchestra

import (
	"context"
	"maps"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

type acl struct {
	source
	Subject string `json:"subject"`
	Object  string `json:"object"`
	Action  string `json:"action"`
}

// aclActions go from the narrowest role to the widest.
var aclActions = []string{"viewer", "operator", "admin"}

// The ends of an ACL are Weak because the server grants some by itself, and drops them with their subject or VM.
// It keeps those of a deleted network, but they name nothing, and are no longer listed.
var aclFields = fields{
	custom(spec.Field{Name: "subject", Type: spec.Reference, To: []string{kindUser, kindGroup}, Flags: spec.Required | spec.Immutable | spec.Weak | spec.Cascades,
		Doc: "Who has the role, such as Group/operators."}),
	custom(spec.Field{Name: "object", Type: spec.Reference, To: []string{kindVM, kindNetwork, kindStorage, kindTemplate, kindHost, kindPool},
		Flags: spec.Required | spec.Immutable | spec.Weak | spec.Cascades, Doc: "What it applies to, such as VirtualMachine/web."}),
	custom(spec.Field{Name: "action", Enum: aclActions, Flags: spec.Required | spec.Immutable, Doc: "The role."}),
}

var aclKind = kind{
	Kind: spec.Kind{
		Name: kindACL, Doc: "A role that a user or a group has on one object. It has no name, and is known by its three fields.",
		Distinct:  [][]string{{"subject", "object", "action"}},
		Warn:      warnOfOtherRoles,
		Terraform: map[string]string{"xenorchestra_acl": "id"},
	},
	fields:  aclFields,
	related: []string{typeVM, typeNetwork, typeStorage, typeTemplate, typeHost, typePool, typeSnapshot},
	list:    listACLs,
	create:  createACL,
	remove: func(ctx context.Context, c *conn, call backends.Call) error {
		return c.api.Write(ctx, "acl.remove", call.Live.Native.(*acl).params(), nil)
	},
}

// warnOfOtherRoles says where the role that a document gives is not the one that its subject will have.
func warnOfOtherRoles(p spec.Proposal) []spec.FieldError {
	var found findings
	rank := func(a spec.Values) int { return slices.Index(aclActions, a.Text("action")) }
	strays := p.Strays("subject", "object")
	for _, id := range slices.Sorted(maps.Keys(strays)) {
		if rank(strays[id]) > rank(p.Want) {
			found.add("action", "%s also has the wider role %s on %s, which is not declared and stays. Declare that ACL to accept it, or remove it with invctl delete --unowned",
				p.Text("subject", p.Want["subject"]), strays[id].Text("action"), p.Text("object", p.Want["object"]))
		}
	}
	if vm := p.Read(p.Want.Ref("object")); vm.Text("currentSet") != "" && vm.Ref("resourceSet").ID != vm.Text("currentSet") {
		found.add("object", "the VM leaves its resource set in this run, and Xen Orchestra then removes every ACL on it: apply once more to get this one back")
	}
	return found
}

func (a acl) params() api.Params {
	return api.Params{"subject": a.Subject, "object": a.Object, "action": a.Action}
}

func listACLs(v *view, ids []string) (objects []backends.Object) {
	for _, a := range selected(stored(v, &v.acls, "acl.get"), ids) {
		values := spec.Values{"action": a.Action}
		if subject, ok := v.subject(a.Subject); ok {
			values["subject"] = subject
		}
		if object, ok := v.poolObject(a.Object); ok {
			values["object"] = object
		}
		// One that no document could state is not listed. By ID it is still found, to delete it after its object.
		if ids != nil || values.Has("subject") && values.Has("object") && slices.Contains(aclActions, a.Action) {
			object := backends.Object{ID: a.ID, Values: values, Native: a}
			if vm := v.find(a.Object); vm != nil && v.tenantOf(vm) != "" && markerIn(vm.Tags) == "" {
				object.OnRequest = "on VMs of self-service users" // they come and go with those
			}
			objects = append(objects, object)
		}
	}
	return objects
}

// createACL looks the new ACL up, as acl.add does not return its ID.
func createACL(ctx context.Context, c *conn, call backends.Call) (string, error) {
	want := acl{Subject: call.Values.Ref("subject").ID, Object: call.Values.Ref("object").ID, Action: call.Values.Text("action")}
	if err := c.api.Write(ctx, "acl.add", want.params(), nil); err != nil {
		return "", err
	}
	all, err := list[acl](ctx, c, "acl.get")
	if err != nil {
		return "", err
	}
	for _, a := range all {
		if a.Subject == want.Subject && a.Object == want.Object && a.Action == want.Action {
			return a.ID, nil
		}
	}
	return "", &notShownError{"the new ACL"}
}
