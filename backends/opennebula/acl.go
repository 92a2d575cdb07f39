package opennebula

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const (
	thisZone = "this"
	allZones = "all"
	// lastBuiltinRule ends the rules that oned starts with: users may create, and everybody may see zones and marketplaces.
	lastBuiltinRule = 2
)

var (
	aclSubjects  = []string{"subject", "everybody"}
	aclSelectors = []string{"object", "group", "cluster", "allObjects"}
)

// The references are Weak, since oned makes some rules by itself, and drops a rule with whatever it names.
func acl() *kind {
	const fixed, named = spec.Immutable, spec.Immutable | spec.Weak | spec.Cascades
	k := &kind{
		Kind: spec.Kind{
			Name: "ACL", Doc: "A rule that gives rights over some kinds of object. It has no name, and is known by all that it says.",
			Terraform: terraform("acl"), Expand: expandACL, Warn: warnOfOtherRights, Unexported: aclDefaults,
			Fields: []spec.Field{
				{Name: "subject", Type: spec.Reference, Flags: named, To: []string{"User", "Group"}, Doc: "Who gets the rights, such as Group/team."},
				{Name: "everybody", Type: spec.Bool, Flags: fixed, Doc: "Give the rights to every user, in place of subject."},
				{
					Name: "resources", Type: spec.List, Of: spec.Text, Flags: spec.Required | spec.Unordered | fixed, Enum: resourceWords(),
					Doc: "The kinds of object that it covers.",
				},
				{Name: "rights", Type: spec.List, Of: spec.Text, Flags: spec.Required | spec.Unordered | fixed, Enum: aclRights, Doc: "What it allows."},
				{Name: "object", Type: spec.Reference, Flags: named, To: resourceKinds(), Doc: "Cover only this object, such as Image/base."},
				{Name: "group", Type: spec.Reference, Flags: named, To: []string{"Group"}, Doc: "Cover only the objects of this group."},
				{Name: "cluster", Type: spec.Reference, Flags: named, To: []string{"Cluster"}, Doc: "Cover only the hosts, datastores or networks of this cluster."},
				{Name: "allObjects", Type: spec.Bool, Flags: fixed, Doc: "Cover all objects of those kinds, as a rule without object, group or cluster does."},
				{Name: "zones", Flags: fixed, Enum: []string{thisZone, allZones}, Doc: "Where it holds in a federation. Without it, in the site's own zone."},
				readOnly("derived", spec.Bool, "Whether OpenNebula has made it by itself."),
			},
		},
		pool: aclPool, unnamed: true, unmarked: true, federated: true, adminOnly: true,
		find: findRule, read: readACL, lookUp: markDerivedRule, create: createRule, remove: removeRule,
	}
	for _, who := range aclSubjects {
		for _, which := range aclSelectors {
			k.Distinct = append(k.Distinct, []string{"resources", "rights", "zones", which, who})
		}
	}
	return k
}

// expandACL spells out all that a rule says, so that a document never matches a rule that is narrower than itself.
func expandACL(declared spec.Values) (spec.Values, error) {
	rule := spec.Values{}
	for name, value := range declared {
		if value == false {
			return nil, &spec.FieldError{Field: name, Message: "can only be true: leave it out"}
		}
		rule[name] = value
	}
	stated := func(fields []string) []string {
		return slices.DeleteFunc(slices.Clone(fields), func(name string) bool { return rule[name] == nil })
	}
	switch selectors := stated(aclSelectors); {
	case len(stated(aclSubjects)) != 1:
		return nil, &spec.FieldError{Field: "subject", Message: "state either subject or everybody"}
	case len(selectors) > 1:
		return nil, &spec.FieldError{Field: selectors[1], Message: "it cannot be stated together with " + selectors[0] + ": write a rule for each"}
	case len(selectors) == 0:
		rule["allObjects"] = true
	}
	for field, words := range map[string][]string{"resources": resourceWords(), "rights": aclRights} {
		if rule[field] = spec.ListOf(inOrderOf(words, rule.Texts(field))); len(rule.List(field)) == 0 {
			return nil, &spec.FieldError{Field: field, Message: "it must not be empty"}
		}
	}
	rule["zones"] = cmp.Or(rule.Text("zones"), thisZone)
	return rule, checkSelector(rule)
}

func inOrderOf(all, chosen []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(word string) bool { return !slices.Contains(chosen, word) })
}

func checkSelector(rule spec.Values) error {
	resources := rule.Texts("resources")
	for _, r := range aclResources {
		switch object := rule.Ref("object"); {
		case !slices.Contains(resources, r.word):
		case rule["cluster"] != nil && !r.clustered:
			return &spec.FieldError{Field: "cluster", Message: "it goes only with the resources host, datastore and network, and not with " + r.word}
		case rule["group"] != nil && r.ungrouped:
			return &spec.FieldError{Field: "group", Message: "a " + r.word + " belongs to no group"}
		case rule["object"] == nil:
		case len(resources) > 1 || r.kind == "" || object.Kind != "" && object.Kind != r.kind:
			return &spec.FieldError{Field: "object", Message: "it needs resources to list that object's kind, and no other"}
		case rule["zones"] == allZones && !r.federated:
			return &spec.FieldError{Field: "zones", Message: "it cannot be all, since a " + r.word + " is in one zone"}
		}
	}
	return nil
}

func aclDefaults(live spec.Values) []string {
	if live["zones"] == thisZone {
		return []string{"allObjects", "zones"}
	}
	return []string{"allObjects"}
}

// warnOfOtherRights tells of the rule that stays behind when a document's rights or resources are narrowed.
func warnOfOtherRights(p spec.Proposal) []spec.FieldError {
	var f findings
	fields := slices.DeleteFunc(slices.Concat(aclSubjects, aclSelectors), func(name string) bool { return p.Want[name] == nil })
	want := encodeRule(p.Want, "0")
	strays := p.Strays(fields...)
	for _, id := range slices.Sorted(maps.Keys(strays)) {
		other := encodeRule(strays[id], "0")
		if !strays[id].Bool("derived") && other.resource&want.resource == want.resource && other.rights&want.rights == want.rights {
			f.add("rights", "rule %s allows all this too (%s on %s), is not declared, and stays. Declare it to accept it. To remove it, run invctl delete --unowned on that document",
				id, format(strays[id]["rights"]), format(strays[id]["resources"]))
		}
	}
	return f
}

// findRule searches the list, since oned has no call for one rule.
func findRule(ctx context.Context, h handle) (*node, error) {
	return (&reading{conn: h.conn, ctx: ctx, listsPools: true}).find(aclPool, string(h.id))
}

func readACL(c *conn, element *node, object *backends.Object) {
	values, expressible := parseRule(element).values(c.zone.id)
	object.Values, object.External = values, !expressible
	if object.Builtin = number(object.ID) <= lastBuiltinRule; object.Builtin {
		object.OnRequest, values["derived"] = "that OpenNebula starts with", true
	}
}

func createRule(ctx context.Context, h handle, call backends.Call, _ *patch) (objectID, error) {
	id, err := h.call(ctx, h.method("addrule"), encodeRule(call.Values, h.zone.id).arguments()...)
	if h.id = objectID(id); err == nil && h.zone.slave {
		err = h.awaitReplica(ctx)
	}
	return h.id, err
}

// removeRule allows for the rule going with its subject or object, which the same run may be deleting.
func removeRule(ctx context.Context, h handle, _ *node) error {
	err := h.do(ctx, "delrule")
	if err != nil && strings.HasSuffix(err.Error(), "does not exist") {
		return nil
	}
	return err
}

// markDerivedRule finds the rules that oned keeps for a VDC's groups and for a group's administrators.
func markDerivedRule(r *reading, element *node, object *backends.Object) error {
	rule := parseRule(element)
	source, derive := groupPool, adminRules
	if rule.user&aclGroup != 0 {
		source, derive = vdcPool, r.vdcRules
	}
	listing, err := r.list(source)
	if err != nil {
		return err
	}
	for _, origin := range listing.elements {
		if slices.Contains(derive(origin, rule.user), rule) {
			object.ManagedBy, object.Values["derived"] = "OpenNebula, for its VDCs and group administrators", true
		}
	}
	return nil
}
