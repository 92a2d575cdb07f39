package openstack

import (
	"cmp"
	"math"
	"strconv"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var serverGroups = &resource{service: api.Nova, path: "os-server-groups", one: "server_group", many: "server_groups"}

const antiAffinity = "anti-affinity"

var serverGroup = kind{
	Kind: spec.Kind{
		Name:  "ServerGroup",
		Doc:   "Keeps servers together on one host, or apart. Nova cannot change a group, and it has no room for a marker.",
		Check: reviewBy(checkTextsForNova, checkMaxPerHost),
		Unexported: func(live spec.Values) []string {
			return omitWhere(map[string]bool{"maxPerHost": live.Int("maxPerHost") == 1})
		},
		Terraform: map[string]string{"openstack_compute_servergroup_v2": "id"},
	},
	fields: []field{
		bind("name", spec.Field{Name: spec.NameField, Flags: spec.Immutable, Normalize: kit.Text(trimmedText), Doc: nameField.Doc}),
		bind("policy", spec.Field{
			Name: "policy", Flags: fixed, Enum: []string{"affinity", antiAffinity, "soft-affinity", "soft-anti-affinity"},
			Doc: "Whether its servers share a host or avoid each other. A soft policy gives way when no host fits.",
		}),
		custom(numberField("maxPerHost", spec.Immutable, 1, math.MaxInt32, "For anti-affinity: how many of its servers one host may have. Without it, 1.")),
	},
	collection: serverGroups, mayBeRefused: true,
	read: func(_ *reader, found record, object *backends.Object) error {
		object.Contents = refs("Server", found.texts("members")) // Nova would delete it under them
		if found.text("policy") == antiAffinity {
			most, isNumber := found.record("rules").number("max_server_per_host")
			if !isNumber { // Nova keeps it as it was sent
				most, _ = strconv.ParseInt(found.record("rules").text("max_server_per_host"), 10, 64)
			}
			object.Values["maxPerHost"] = max(most, 1)
		}
		return nil
	},
	prepare: func(w *writer, body record) error {
		if most := w.Values.Int("maxPerHost"); most > 1 {
			body["rules"] = record{"max_server_per_host": most}
		}
		return nil
	},
}

func checkMaxPerHost(v *review) {
	if v.isNew() && v.Want.Has("maxPerHost") && v.Want.Text("policy") != antiAffinity {
		v.report("maxPerHost", "it is for the policy anti-affinity, and the policy is %s", v.Want.Text("policy"))
	}
}

// readServerGroup asks the groups about a server that comes from Nova's list, which does not tell.
func readServerGroup(r *reader, server record, object *backends.Object) error {
	if _, told := server["server_groups"]; told {
		setRef(object.Values, "serverGroup", "ServerGroup", cmp.Or(server.texts("server_groups")...))
		return nil
	}
	byMember, err := r.index(serverGroups, "members", func(found record) []string { return found.texts("members") })
	if api.IsRefusal(err) {
		object.Values["serverGroup"] = spec.Unknown{}
		return nil
	}
	for _, group := range byMember[server.id()] {
		setRef(object.Values, "serverGroup", "ServerGroup", group.id())
	}
	return err
}
