package xenorchestra

import (
	"context"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const (
	configUser    = "user"
	configNetwork = "network"
)

type cloudConfig struct {
	source
	Type string `json:"type"`
}

var cloudConfigFields = fields{
	nameField("name", "The name that it is offered under."),
	custom(spec.Field{Name: "type", Enum: []string{configUser, configNetwork}, Default: configUser, Flags: spec.Immutable, Doc: "Whether it is user data or network configuration."}),
	bind("template", spec.Field{Name: "template", Flags: spec.NeededToCreate | spec.Sensitive | spec.MayBeSecret,
		Doc: "The text. It often holds keys and passwords, so it is compared but never printed or exported."}),
	selfServiceFact,
}

var cloudConfigKind = kind{
	Kind: spec.Kind{
		Name: kindCloudConfig, ShortNames: []string{"cc"}, Scope: []string{"type"},
		Doc: "Saved cloud-init text for new VMs, in the web interface and as their savedCloudConfig. Editing it changes no VM.",
		Check: func(p spec.Proposal) []spec.FieldError {
			if p.Changes("template") && textOf(p.Want["template"]) == "" {
				return []spec.FieldError{{Field: "template", Message: "cannot be empty"}}
			}
			return checkMayWrite(p)
		},
		Terraform: map[string]string{"xenorchestra_cloud_config": "id"},
	},
	fields: cloudConfigFields,
	api:    "cloudConfig",
	list: func(v *view, ids []string) (objects []backends.Object) {
		userData := selected(stored(v, &v.cloudConfigs, "cloudConfig.getAll"), ids)
		networkData := selected(stored(v, &v.networkConfigs, "cloudConfig.getAllNetworkConfigs"), ids)
		for _, config := range slices.Concat(userData, networkData) {
			object := cloudConfigFields.object(config.source)
			object.Values["type"] = configUser
			if config.Type == configNetwork {
				object.Values["type"] = configNetwork
			}
			objects = append(objects, object)
		}
		return objects
	},
	create: func(ctx context.Context, c *conn, call backends.Call) (string, error) {
		method := "cloudConfig.create"
		if call.Values.Text("type") == configNetwork {
			method = "cloudConfig.createNetworkConfig"
		}
		var created source
		err := c.api.Write(ctx, method, cloudConfigFields.params(call.Values), &created)
		return created.ID, err
	},
	update: func(ctx context.Context, c *conn, call backends.Call) error {
		return c.api.Write(ctx, "cloudConfig.update", cloudConfigFields.params(call.Values).With("id", call.Live.ID), nil)
	},
}
