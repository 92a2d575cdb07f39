package opennebula

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const (
	affined     = "affined"
	antiAffined = "anti-affined"
	maxRoles    = 32
)

// ruleKeys has the attribute that holds each rule between roles.
var ruleKeys = map[string]string{affined: "AFFINED", antiAffined: "ANTI_AFFINED"}

var roleFields = bindings{
	bind("NAME", spec.Field{Name: "name", Flags: spec.Required, Doc: "Its key, by which VMs name it."}),
	bind("POLICY", spec.Field{
		Name: "policy", Enum: []string{"none", affined, antiAffined}, Doc: "Whether its VMs are placed on one host, or each on another.",
	}).storedAs("NONE", "AFFINED", "ANTI_AFFINED"),
	bind("HOST_AFFINED", hostList("hosts", "The only hosts that its VMs are placed on.")),
	bind("HOST_ANTI_AFFINED", hostList("avoidHosts", "Hosts that its VMs are not placed on.")),
	bind("ID", readOnly("id", spec.Text, "OpenNebula's number for the role.")),
	bind("VMS", readOnly("vms", spec.Text, "The IDs of its VMs.")),
}

func hostList(name, doc string) spec.Field {
	return spec.Field{Name: name, Type: spec.List, Of: spec.Reference, Flags: spec.Unordered, To: []string{"Host"}, Doc: doc}
}

// A VM group has no marker, since oned lets nobody write its attributes while it has VMs.
func vmGroup() *kind {
	k := &kind{
		Kind: spec.Kind{
			Name: "VMGroup", Doc: "Roles that tell the scheduler which VMs to keep together or apart. It moves no VM that has a host.",
			Scope: []string{"owner"}, Unique: true, Terraform: terraform("virtual_machine_group"), Check: checkVMGroup,
			Fields: []spec.Field{
				{Name: "roles", Type: spec.Parts, Fields: roleFields.fields(), Key: []string{"name"}, Effect: roleEffect, Doc: "Its roles. One that has VMs cannot change."},
				{Name: "rules", Type: spec.List, Flags: spec.Unordered, Doc: "Rules between roles.", Fields: []spec.Field{
					{Name: "policy", Flags: spec.Required, Enum: []string{affined, antiAffined}, Doc: "Whether the roles share a host, or never do."},
					{Name: "roles", Type: spec.List, Of: spec.Text, Flags: spec.Required, Doc: "The names of the roles."},
				}},
			},
		},
		pool: vmGroupPool, owned: true, lockable: true, unmarked: true,
		read: readVMGroup, allocate: allocateVMGroup, update: updateVMGroup,
	}
	k.attributes.reserve("ROLE", "roles")
	k.attributes.reserve("AFFINED ANTI_AFFINED", "rules")
	return k
}

func readVMGroup(_ *conn, element *node, object *backends.Object) {
	var roles, rules []any
	for _, role := range element.all("ROLES/ROLE") {
		roles = append(roles, roleFields.read(role, spec.Values{"policy": "none"}))
	}
	for _, policy := range []string{affined, antiAffined} {
		for _, list := range element.texts("TEMPLATE/" + ruleKeys[policy]) {
			var names []any
			for name := range strings.SplitSeq(list, ",") {
				names = append(names, trim(name))
			}
			rules = append(rules, spec.Values{"policy": policy, "roles": names})
		}
	}
	object.Values["roles"], object.Values["rules"] = roles, rules
}

// ruleDocument replaces all the rules.
func ruleDocument(rules []spec.Values) *patch {
	p := newPatch(nil)
	for policy, key := range ruleKeys {
		var lists []*node
		for _, rule := range rules {
			if rule["policy"] == policy {
				lists = append(lists, &node{name: key, text: format(rule["roles"])})
			}
		}
		p.replace(key, lists)
	}
	return p
}

func allocateVMGroup(ctx context.Context, h handle, values spec.Values, p *patch) (string, error) {
	document := p.whole()
	for _, role := range values.Records("roles") {
		document.children = append(document.children, roleFields.write(&node{name: "ROLE"}, role))
	}
	document.children = append(document.children, ruleDocument(values.Records("rules")).whole().children...)
	return h.allocate(ctx, document)
}

// updateVMGroup takes the old rules away first, since oned checks each change of a role against them.
func updateVMGroup(ctx context.Context, h handle, call backends.Call) error {
	newRules := call.Values.Has("rules")
	if newRules && len(call.Parts["roles"]) > 0 {
		if err := h.merge(ctx, ruleDocument(nil).changes); err != nil {
			return err
		}
	}
	for _, change := range removalsFirst(call.Parts["roles"]) {
		if err := changeRole(ctx, h, record(change.Before), record(change.After)); err != nil {
			return err
		}
	}
	if !newRules {
		return nil
	}
	return h.merge(ctx, ruleDocument(call.Values.Records("rules")).changes)
}

func changeRole(ctx context.Context, h handle, before, after spec.Values) error {
	role := roleFields.write(&node{name: "ROLE"}, after)
	switch {
	case after == nil:
		return h.do(ctx, "roledelete", objectID(before.Text("id")))
	case before == nil:
		return h.do(ctx, "roleadd", newDocument(role))
	}
	for _, key := range []string{"HOST_AFFINED", "HOST_ANTI_AFFINED"} {
		role.put(key, &node{name: key, text: role.get(key)}) // roleupdate keeps a key that it is not sent
	}
	return h.do(ctx, "roleupdate", objectID(before.Text("id")), newDocument(role))
}

func roleEffect(edit spec.Edit) (spec.Effect, error) {
	if vms := record(edit.Before).Text("vms"); vms != "" {
		return "", fmt.Errorf("OpenNebula cannot change or remove a role that has VMs (IDs %s): move them to another role, and apply first", vms)
	}
	return spec.Live, nil
}

func checkVMGroup(p spec.Proposal) []spec.FieldError {
	var f findings
	if slices.ContainsFunc(p.Live.Records("roles"), func(role spec.Values) bool { return role["vms"] != nil }) {
		for _, field := range []string{"description", "attributes", "rules"} {
			if p.Changes(field) {
				f.add(field, "it cannot change while the group has VMs: move them to another group, and apply first")
			}
		}
	}
	roles, rules := p.Want.Records("roles"), p.Want.Records("rules")
	if len(roles) > maxRoles {
		f.add("roles", "OpenNebula allows %d", maxRoles)
	}
	for i, rule := range rules {
		names := rule.Texts("roles")
		for _, name := range names {
			if role := partWith(roles, "name", name); role == nil || strings.Contains(name, ",") {
				f.add("rules", "%q is none of the roles, or has a comma in it", name)
			} else if rule["policy"] == affined && role["policy"] == antiAffined {
				f.add("rules", "the role %s is anti-affined, so it cannot be in a rule that is affined", name)
			}
		}
		for _, earlier := range rules[:i] {
			shared := len(inOrderOf(earlier.Texts("roles"), names))
			if earlier["policy"] == rule["policy"] && shared == len(names) && shared == len(earlier.List("roles")) {
				f.add("rules", "the rule for %s is there twice", format(rule["roles"]))
			} else if earlier["policy"] != rule["policy"] && shared > 0 {
				f.add("rules", "OpenNebula lets no role be in both an affined and an anti-affined rule, as one of %s is", format(rule["roles"]))
			}
		}
	}
	return f
}

// vmGroupsOf returns the keys of the group that a VM or template names.
func vmGroupsOf(element *node) []string {
	vector := element.first("TEMPLATE/VMGROUP")
	if name := vector.get("VMGROUP_NAME"); name != "" && element.name != vmPool.element {
		return []string{cmp.Or(vector.get("VMGROUP_UID"), element.get("UID")) + "/" + name}
	}
	return []string{vector.get("VMGROUP_ID")}
}
