package openstack

import (
	"net/http"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

var (
	securityGroups = &resource{service: neutron, path: "security-groups", one: "security_group", many: "security_groups"}
	groupRules     = &resource{service: neutron, path: "security-group-rules", one: "security_group_rule", many: "security_group_rules"}
)

const defaultGroup = "default"

var securityGroup = kind{
	Kind: spec.Kind{
		Name: "SecurityGroup", ShortNames: []string{"sg"}, MarkerLimit: markerLimit,
		Doc: "Firewall rules for ports and servers. The project's default group can be changed, but is never deleted.",
		Fields: []spec.Field{
			nameField, descriptionField,
			{Name: "stateful", Type: spec.Bool, Doc: "Whether replies pass without a rule. It cannot change while the group is in use."},
			rulesField,
			{Name: "servers", Type: spec.Links, To: []string{"Server"}, Flags: spec.Members, Mirror: "securityGroups", Doc: "The servers that it filters."},
			{Name: "ports", Type: spec.Links, To: []string{"Port"}, Flags: spec.Members, Mirror: "securityGroups", Doc: "The ports that it filters."},
			tagsField,
		},
		Terraform: map[string]string{"openstack_networking_secgroup_v2": "id", "openstack_compute_secgroup_v2": "id"},
	},
	api: securityGroups, markers: inDescriptionThenTags{},
	attrs:  map[string]string{"stateful": "stateful"},
	list:   listSecurityGroups,
	read:   readSecurityGroup,
	update: updateRules,
}

func listSecurityGroups(r *reader) ([]record, error) {
	groups, err := r.ownAndOffered(securityGroups, "shared")
	if hasStatus(err, http.StatusBadRequest) {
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
	rules, seen := []any{}, map[ruleKey]bool{}
	for _, native := range found.records(groupRules.many) {
		rule := ruleFromAPI(native)
		if key := keyOfRule(rule); !seen[key] {
			seen[key] = true
			rules = append(rules, rule)
		}
	}
	object.Values["rules"] = rules

	if r.noContents {
		return nil
	}
	// Deleting a group deletes the rules of other groups that name it.
	referrers, err := r.index(securityGroups, "remote", func(group record) []string {
		var remotes []string
		for _, rule := range group.records(groupRules.many) {
			if remote := rule.text("remote_group_id"); remote != group.id() && !slices.Contains(remotes, remote) {
				remotes = append(remotes, remote)
			}
		}
		return remotes
	})
	for _, referrer := range referrers[found.id()] {
		object.Contents = append(object.Contents, referrer.ref("SecurityGroup"))
	}
	return err
}

// updateRules adds before it removes, so that traffic which stays allowed is never cut off.
func updateRules(w *writer) error {
	added, removed := splitParts(w.Parts["rules"])
	if len(added) > 0 {
		bodies := make([]record, len(added))
		for i, rule := range added {
			bodies[i] = ruleToAPI(rule)
			bodies[i]["security_group_id"] = w.id
		}
		post := request{service: neutron, method: http.MethodPost, path: groupRules.path, body: record{groupRules.many: bodies}}
		if _, err := w.send(w.ctx, post); err != nil {
			return err
		}
	}
	for _, native := range w.native.records(groupRules.many) {
		key := keyOfRule(ruleFromAPI(native))
		if slices.ContainsFunc(removed, func(rule spec.Values) bool { return keyOfRule(rule) == key }) {
			if err := ignoreAbsence(w.callOn(groupRules, native.id(), http.MethodDelete, "", nil)); err != nil {
				return err
			}
		}
	}
	return nil
}
