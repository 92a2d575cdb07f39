package xenorchestra

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

var savedConfigField = spec.Field{
	Name: "savedCloudConfig", Type: spec.Reference, To: []string{kindCloudConfig}, Where: spec.Values{"type": configUser}, Flags: spec.CreateOnly,
	Doc: "A CloudConfig to use in place of cloudConfig. As in the web interface, {name}, {index} and {sshKey:TITLE} in it are filled in.",
}

var savedNetworkField = spec.Field{
	Name: "savedNetworkConfig", Type: spec.Reference, To: []string{kindCloudConfig}, Where: spec.Values{"type": configNetwork}, Flags: spec.CreateOnly,
	Facts: []string{"template"}, Doc: "A CloudConfig of type network to use in place of networkConfig.",
}

// savedInPlaceOf pairs each field for a saved config with the one for its text.
var savedInPlaceOf = [][2]string{{savedConfigField.Name, "cloudConfig"}, {savedNetworkField.Name, "networkConfig"}}

func hasUserData(vm spec.Values) bool {
	return isSet(vm["cloudConfig"]) || isSet(vm[savedConfigField.Name])
}

func checkSavedConfigs(declared spec.Values) error {
	for _, pair := range savedInPlaceOf {
		if saved, text := pair[0], pair[1]; isSet(declared[saved]) && isSet(declared[text]) {
			return &spec.FieldError{Field: saved, Message: "cannot go with " + text + ": remove one of them"}
		}
	}
	return nil
}

// withSavedConfigs returns a new VM's values with the texts that it names. The server takes only text.
func (c *conn) withSavedConfigs(ctx context.Context, vm spec.Values) (spec.Values, error) {
	vm = maps.Clone(vm)
	for _, pair := range savedInPlaceOf {
		saved, text := pair[0], pair[1]
		if vm[saved] == nil {
			continue
		}
		config, err := c.require(ctx, fromServer, kindCloudConfig, vm.Ref(saved).ID)
		if err != nil {
			return nil, err
		}
		if vm[text] = config.Values.Text("template"); saved == savedConfigField.Name {
			vm[text] = fillIn(vm.Text(text), vm.Text(spec.NameField), c.self.Preferences.SSHKeys)
		}
	}
	return vm, nil
}

// fillIn does what the web interface does when it makes one VM. A backslash keeps a placeholder, or another backslash, as text.
func fillIn(template, name string, keys []api.SSHKey) string {
	pairs := []string{`\\`, `\`}
	fill := func(placeholder, value string) {
		pairs = append(pairs, `\`+placeholder, placeholder, placeholder, value)
	}
	fill("{name}", name)
	fill("{index}", "0")
	fill("%", "%") // it counts only where several VMs are made at once
	for _, key := range keys {
		fill(fmt.Sprintf("{sshKey:%s}", key.Title), key.Key)
	}
	return strings.NewReplacer(pairs...).Replace(template)
}
