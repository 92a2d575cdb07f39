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
	identity
	Name     string `json:"name"`
	Template string `json:"template"`
	Type     string `json:"type"`
}

var cloudConfigSettings = settings{"name": "name", "template": "template"}

var cloudConfigKind = kind{
	Kind: spec.Kind{
		Name: kindCloudConfig, ShortNames: []string{"cc"}, Scope: []string{"type"},
		Doc: "Saved cloud-init text that Xen Orchestra offers to people who create a VM. Editing it changes no VM.",
		Fields: []spec.Field{
			nameField("The name that it is offered under."),
			{Name: "type", Enum: []string{configUser, configNetwork}, Default: configUser, Flags: spec.Immutable, Doc: "Whether it is user data or network configuration."},
			{Name: "template", Flags: spec.NeededToCreate | spec.Sensitive | spec.MayBeSecret,
				Doc: "The text. It often holds keys and passwords, so it is compared but never printed or exported."},
		},
		Terraform: map[string]string{"xenorchestra_cloud_config": "id"},
	},
	api: "cloudConfig",
	list: func(v *view, ids []string) (objects []backends.Object) {
		userData := selected(v.cloudConfigs.all(v, "cloudConfig.getAll"), ids)
		networkData := selected(v.networkConfigs.all(v, "cloudConfig.getAllNetworkConfigs"), ids)
		for _, config := range slices.Concat(userData, networkData) {
			values := spec.Values{"name": config.Name, "type": configUser, "template": config.Template}
			if config.Type == configNetwork {
				values["type"] = configNetwork
			}
			objects = append(objects, backends.Object{ID: config.ID, Values: values})
		}
		return objects
	},
	create: func(ctx context.Context, c *conn, call backends.Call) (string, error) {
		method := "cloudConfig.create"
		if call.Values.Text("type") == configNetwork {
			method = "cloudConfig.createNetworkConfig"
		}
		var created identity
		err := c.api.write(ctx, method, cloudConfigSettings.params(call.Values), &created)
		return created.ID, err
	},
	update: func(ctx context.Context, c *conn, call backends.Call) error {
		return c.api.write(ctx, "cloudConfig.update", cloudConfigSettings.params(call.Values).with("id", call.Live.ID), nil)
	},
}
