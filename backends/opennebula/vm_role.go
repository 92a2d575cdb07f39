package opennebula

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

var roleSection = section{name: "vmGroup", vector: "VMGROUP", doc: "Its role in a VM group, which guides the scheduler.", bound: bindings{
	bind("VMGROUP_ID", spec.Field{Name: "group", Type: spec.Reference, To: []string{"VMGroup"}, Facts: []string{"roles", "rules", "lock"}, Doc: "The VM group."}),
	bind("ROLE", spec.Field{Name: "role", Doc: "The name of one of its roles."}),
}}

// dropGroupName follows a patch of roleSection. oned would prefer a name to the ID.
func dropGroupName(p *patch, values spec.Values) {
	if vector := p.changes.first(roleSection.vector); values.Record(roleSection.name)["group"] != nil {
		vector.put("VMGROUP_NAME")
		vector.put("VMGROUP_UID")
	}
}

// noteVersion costs a call, so it is left out of the plans that have nothing to do with VM groups.
func noteVersion(r *reading, object *backends.Object) error {
	if r.version == nil {
		return nil
	}
	version, err := r.version()
	object.Values["vmGroupFixed"] = strings.HasPrefix(version, "6.")
	return err
}

// updateRole leaves one role before it joins the next, since oned would put the VM in both.
func updateRole(ctx context.Context, h handle, call backends.Call) error {
	if !call.Values.Has(roleSection.name) {
		return nil
	}
	join := func(role spec.Values) error {
		return h.do(ctx, "vmgroupadd", objectID(role.Ref("group").ID), role.Text("role"))
	}
	before := call.Live.Values.Record(roleSection.name)
	if before != nil {
		if err := h.do(ctx, "vmgroupdel"); err != nil {
			return err
		}
	}
	if call.Values[roleSection.name] == nil {
		return nil
	}
	err := join(overlaid(before, call.Values.Record(roleSection.name)))
	if err != nil && before != nil && !kit.IsTransient(err) {
		return errors.Join(err, join(before))
	}
	return err
}

func (c *vmChecker) checkRole() {
	const field = "vmGroup"
	want := overlaid(roleSection.in(c.template), c.Want.Record(field))
	if !c.Changes(field) || c.Live == nil && (len(want) == 0 || c.Stated.Has(field) && c.Stated[field] == nil) {
		return
	}
	group := c.Read(want.Ref("group"))
	switch role := partWith(group.Records("roles"), "name", want["role"]); {
	case c.Live.Bool("vmGroupFixed"):
		c.add(field, "OpenNebula 6 cannot change the group or role of a VM that exists: use --replace")
	case len(want) == 0, want["group"] == nil && c.template.Record("attributes")["VMGROUP/VMGROUP_NAME"] != nil:
	case want["group"] == nil || want["role"] == nil:
		c.add(field, "it needs both group and role")
	case group == nil:
	case role == nil:
		c.add(field, "the group has no role %s", want.Text("role"))
	case group.Text("lock") == "use":
		c.add(field, "the group is locked: unlock it in OpenNebula first")
	case c.Live.Text("powerState") == running && c.Want.Text("powerState") == running:
		if fault := c.affinityFault(want.Ref("group"), group, role); fault != "" {
			c.add(field, "OpenNebula does not move a VM that joins a role, and %s: migrate it first, or use --replace", fault)
		}
	}
}

// affinityFault says how a running VM's host goes against the role that it joins.
func (c *vmChecker) affinityFault(ref spec.Ref, group, role spec.Values) string {
	host := c.Live.Ref("host").ID
	if only := idsOf(role.Refs("hosts")); len(only) > 0 && !slices.Contains(only, host) || slices.Contains(idsOf(role.Refs("avoidHosts")), host) {
		return "the role does not allow its host"
	}
	for other, vm := range c.Referrers("VirtualMachine", "vmGroup.group", ref) {
		if other == c.Self || other.ID == "" || vm.Text("powerState") != running {
			continue
		}
		policy, together := policyBetween(group, role.Text("name"), vm.Record("vmGroup").Text("role")), vm.Ref("host").ID == host
		if policy == affined && !together {
			return "a VM that it must be with is on another host"
		} else if policy == antiAffined && together {
			return "a VM that it must avoid is on its host"
		}
	}
	return ""
}

func policyBetween(group spec.Values, one, other string) string {
	if one == other {
		return partWith(group.Records("roles"), "name", one).Text("policy")
	}
	for _, rule := range group.Records("rules") {
		if names := rule.Texts("roles"); slices.Contains(names, one) && slices.Contains(names, other) {
			return rule.Text("policy")
		}
	}
	return ""
}
