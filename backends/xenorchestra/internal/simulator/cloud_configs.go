package simulator

import (
	"slices"

	"github.com/google/uuid"
)

const networkConfigType = "network"

type cloudConfig struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Template string `json:"template"`
	Type     string `json:"type,omitempty"`
}

var cloudConfigMethods = map[string]method{
	"cloudConfig.create":              createCloudConfig(""),
	"cloudConfig.createNetworkConfig": createCloudConfig(networkConfigType),
	"cloudConfig.update": {
		params: fields{"id": text, "name": opt(text), "template": opt(text)},
		run: onStored("cloud config", func(_ *world, config *cloudConfig, r request) error {
			return setFields(config, r.args, "name", "template")
		}),
	},
	"cloudConfig.delete": {params: idOnly, run: done((*world).deleteCloudConfig)},
}

func createCloudConfig(configType string) method {
	return method{
		params: fields{"name": text, "template": text}, detail: "name", invent: inventRecord,
		run: func(w *world, r request) (any, error) {
			config := &cloudConfig{ID: uuid.NewString(), Name: r.text("name"), Template: r.text("template"), Type: configType}
			w.stored[config.ID] = config
			return config, nil
		},
	}
}

// deleteCloudConfig succeeds for an unknown ID too.
func (w *world) deleteCloudConfig(r request) error {
	if config := find[*cloudConfig](w.stored, r.text("id")); config != nil {
		delete(w.stored, config.ID)
	}
	return nil
}

func listCloudConfigs(configType string) func(*world, request) (any, error) {
	return func(w *world, _ request) (any, error) {
		return slices.DeleteFunc(all[*cloudConfig](w.stored), func(c *cloudConfig) bool { return c.Type != configType }), nil
	}
}
