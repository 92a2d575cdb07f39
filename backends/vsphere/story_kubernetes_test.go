package vsphere_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
)

func TestTheKubernetesExample(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.env["JOIN_TOKEN"] = "canary-token"
	cli, folder := clitest.New(t, l.env), must(filepath.Abs("../../examples/vsphere/kubernetes"))
	if result := cli.Run("apply", "--yes", "-f", folder); result.Status != 0 || strings.Contains(result.Stdout+result.Stderr, "canary") {
		t.Fatal(result.Stdout, result.Stderr)
	}
	cli.Empty("-f", folder, "--prune")

	look := func(name, path string) string {
		return l.look(t, "VirtualMachine", l.find("VirtualMachine", name).Value, path)
	}
	const userData = "config.extraConfig[key=guestinfo.userdata].value:base64"
	l.equal(look("control-1", "runtime.host.parent.configurationEx.rule[name=control-apart].vm.name"), "control-1 control-2 control-3")
	hosts := cli.Run("get", "-f", folder, "-o", "ansible").Stdout
	for _, test := range [][2]string{
		{look("control-1", userData), "token: \"canary-token\"\n      cluster-init: true"},
		{look("worker-2", userData), "server: https://203.0.113.11:6443"},
		{look("worker-2", "config.extraConfig[key=guestinfo.metadata].value:base64"), "203.0.113.22/24"},
		{look("worker-2", "config.extraConfig[key=invctl.keep].value"), "scsi0:1"},
		{hosts, "worker-2:\n      ansible_host: "},
		{hosts, "role_control:"},
	} {
		if !strings.Contains(test[0], test[1]) {
			t.Errorf("%q is not in:\n%s", test[1], test[0])
		}
	}
}
