package openstack

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var (
	securityGroups = &resource{service: api.Neutron, path: "security-groups", one: "security_group", many: "security_groups"}
	groupRules     = &resource{service: api.Neutron, path: "security-group-rules", one: "security_group_rule", many: "security_group_rules"}
)

const defaultGroup = "default"

var securityGroup = kind{
	Kind: spec.Kind{
		Name: "SecurityGroup", ShortNames: []string{"sg"}, MarkerLimit: markerLimit,
		Doc:   "Firewall rules for ports and servers. The project's default group can be changed, but is never deleted.",
		Check: checkSecurityGroup, Warn: reviewBy(warnOfWiderRules, warnOfRuleDescriptions),
		Terraform: map[string]string{"openstack_networking_secgroup_v2": "id", "openstack_compute_secgroup_v2": "id"},
	},
	fields: []field{
		nameField,
		descriptionField,
		bind("stateful", spec.Field{Name: "stateful", Type: spec.Bool, Doc: "Whether replies pass without a rule. It cannot change while the group is in use."}),
		custom(rulesField),
		custom(spec.Field{Name: "servers", Type: spec.Links, To: []string{"Server"}, Flags: spec.Members, Mirror: "securityGroups", Doc: "The servers that it filters."}),
		custom(spec.Field{Name: "ports", Type: spec.Links, To: []string{"Port"}, Flags: spec.Members, Mirror: "securityGroups", Doc: "The ports that it filters."}),
		tagsField,
	},
	collection: securityGroups, markers: inDescriptionThenTags{},
	list:   listSecurityGroups,
	read:   readSecurityGroup,
	update: updateRules,
}

func listSecurityGroups(r *reader) ([]record, error) {
	groups, err := r.ownAndOffered(securityGroups, "shared")
	if api.HasStatus(err, http.StatusBadRequest) {
		return r.own(securityGroups) // older releases cannot filter by that
	}
	// Where the filter is ignored, an administrator gets every project's groups.
	return slices.DeleteFunc(groups, func(group record) bool { return r.isForeign(group) && !group.flag("shared") }), err
}

func readSecurityGroup(r *reader, found record, object *backends.Object) error {
	if object.External {
		return nil
	}
	object.Builtin = found.text("name") == defaultGroup
	// Neutron can hold one rule in two spellings.
	rules, seen := []any{}, map[ruleKey]spec.Values{}
	for _, native := range found.records(groupRules.many) {
		rule := ruleFromAPI(native)
		key := keyOfRule(rule)
		if seen[key] == nil {
			seen[key], rules = rule, append(rules, rule)
		}
		if manager := ruleManager(r, found, native); manager != "" {
			seen[key][spec.ManagedByField] = manager
			object.Contents = append(object.Contents, spec.Ref{Kind: "SecurityGroupRule", ID: native.id(), Name: "<of " + manager + ">"})
		}
	}
	object.Values["rules"] = rules

	if r.noContents {
		return nil
	}
	// Deleting a group deletes the rules of other groups that name it.
	referrers, err := groupsNaming(r, found.id())
	for _, referrer := range referrers {
		if referrer.id() != found.id() {
			object.Contents = append(object.Contents, referrer.ref("SecurityGroup"))
		}
	}
	return err
}

// groupsNaming returns the project's groups that have a rule with that remote group.
func groupsNaming(r *reader, id string) ([]record, error) {
	if r.whole {
		index, err := r.index(securityGroups, "remote", func(group record) []string { return distinctTexts(group.records(groupRules.many), "remote_group_id") })
		return index[id], err
	}
	// With no filter by project: a rule that an administrator has added is in the administrator's.
	rules, err := r.listed(groupRules, url.Values{"remote_group_id": {id}})
	if err != nil {
		return nil, err
	}
	return inParallel(distinctTexts(rules, "security_group_id"), parallelReads, func(holder string) ([]record, error) {
		group, err := r.one(securityGroups, holder)
		if group == nil || r.isForeign(group) {
			return nil, err
		}
		return []record{group}, nil
	})
}

// ruleManager names the system that has added a rule to a group that is not its own.
func ruleManager(r *reader, group, rule record) string {
	if rule.text("description") == "Kuryr-Kubernetes NetPolicy SG rule" {
		return kuryr
	}
	if stack := r.stacks().holder("", rule.id()); stack != r.stacks().holder("", group.id()) {
		return stack
	}
	return ""
}

// octaviaGroups stands in for the groups that Octavia puts on a port which a load balancer was given.
// They are in Octavia's own project, and without them the load balancer gets no traffic.
func octaviaGroups(objects []backends.Object) []backends.Object {
	known := map[string]bool{}
	for _, object := range objects {
		known[object.ID] = known[object.ID] || object.Kind == "SecurityGroup"
	}
	var groups []backends.Object
	for _, object := range objects {
		if object.Kind != "Port" || !object.Values.Has("loadBalancer") {
			continue
		}
		for _, group := range object.Values.Refs("securityGroups") {
			if !known[group.ID] {
				known[group.ID] = true
				name := "lb-" + object.Values.Ref("loadBalancer").ID
				groups = append(groups, backends.Object{Kind: "SecurityGroup", ID: group.ID, ManagedBy: api.Octavia.Name, Values: spec.Values{spec.NameField: name}})
			}
		}
	}
	return groups
}

// updateRules adds before it removes, so that traffic which stays allowed is never cut off.
func updateRules(w *writer) error {
	added, removed := splitParts(w.Parts["rules"])
	if i := slices.IndexFunc(removed, func(rule spec.Values) bool { return rule.Text(spec.ManagedByField) != "" }); i >= 0 {
		return fmt.Errorf("a rule that is to be removed is managed by %s", removed[i].Text(spec.ManagedByField))
	}
	if len(added) > 0 {
		bodies := make([]record, len(added))
		for i, rule := range added {
			bodies[i] = ruleToAPI(rule)
			bodies[i]["security_group_id"] = w.id
		}
		post := api.Request{Service: api.Neutron, Method: http.MethodPost, Path: groupRules.path, Body: record{groupRules.many: bodies}}
		if _, err := w.Send(w.ctx, post); err != nil {
			return err
		}
	}
	goes := map[ruleKey]bool{}
	for _, rule := range removed {
		goes[keyOfRule(rule)] = true
	}
	for _, native := range w.native.records(groupRules.many) {
		if goes[keyOfRule(ruleFromAPI(native))] {
			if err := ignoreAbsence(w.callOn(groupRules, native.id(), http.MethodDelete, "", nil)); err != nil {
				return err
			}
		}
	}
	return nil
}
