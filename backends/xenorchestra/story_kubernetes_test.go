package xenorchestra_test

import (
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/invctl/invctl/backends/internal/clitest"
)

func TestKubernetesExample(t *testing.T) {
	t.Parallel()
	const example = "../../examples/xenorchestra/kubernetes"
	l := newLab(t)
	l.env["JOIN_TOKEN"] = "canary: token"
	cli := clitest.New(t, l.env)
	if out := cli.Must("apply", "--yes", "-f", example); strings.Contains(out, "canary") {
		t.Errorf("the output has the token:\n%s", out)
	}
	equal(t, "warnings", cli.Empty("-f", example, "--prune").Warnings, nil)

	var printed struct {
		All struct {
			Hosts    map[string]map[string]string
			Children map[string]struct{ Hosts map[string]any }
		}
	}
	equal(t, "error", yaml.Unmarshal([]byte(cli.Must("get", "-f", example, "-o", "ansible")), &printed), nil)
	equal(t, "servers and agents", []int{len(printed.All.Children["role_server"].Hosts), len(printed.All.Children["role_agent"].Hosts)}, []int{3, 2})

	nodes := map[string][]any{}
	for _, record := range l.Records("VM") {
		var userData struct {
			Files []struct{ Content string } `yaml:"write_files"`
		}
		var k3s map[string]any
		equal(t, "error", yaml.Unmarshal([]byte(l.CloudInit(record["id"].(string)).UserData), &userData), nil)
		equal(t, "error", yaml.Unmarshal([]byte(userData.Files[0].Content), &k3s), nil)
		name, address := record["name_label"].(string), record["mainIpAddress"]
		equal(t, name+"'s token and addresses", []any{k3s["token"], k3s["node-ip"], printed.All.Hosts[name]["ansible_host"]}, []any{"canary: token", address, address})
		nodes[name] = []any{address, l.Record(record["affinityHost"].(string))["name_label"], k3s["server"]}
	}
	const first = "https://192.0.2.11:6443"
	equal(t, "each node's address, host and server", nodes, map[string][]any{
		"server-1": {"192.0.2.11", "lab-2", nil}, "server-2": {"192.0.2.12", "lab-1", first}, "server-3": {"192.0.2.13", "lab-2", first},
		"worker-1": {"192.0.2.101", "lab-2", first}, "worker-2": {"192.0.2.102", "lab-1", first},
	})
	cli.Plans([]string{"create VirtualMachine/worker-3"}, "-f", example, "--var", "workers=3")
}

func TestInstallExampleTakesTheImageOut(t *testing.T) {
	t.Parallel()
	const example = "../../examples/xenorchestra/install.yaml"
	l := newLab(t)
	image := l.AddISOs(l.Lab.ID, "ISOs", "debian-13.iso")[0]
	cli := clitest.New(t, l.env)
	cli.Must("apply", "--yes", "-f", example)
	id := l.Records("VM")[0]["id"].(string)
	equal[any](t, "the image at first", l.cd(id)["VDI"], image)
	cli.Must("apply", "--yes", "-f", example, "--var", "installed=true")
	equal(t, "the image and the boots afterwards", []any{l.cd(id)["VDI"], l.Boots(id)}, []any{nil, 1})
}
