package vsphere_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
)

const (
	appTierDir = "../../examples/vsphere/app-tier"
	joinToken  = "canary-join-token"
)

var (
	appTier = []string{"-f", appTierDir}
	inProd  = []string{"--var", "env=prod"}
)

func newAppTier(t *testing.T) (*lab, *clitest.CLI) {
	l := newLabWith(t, simulator.Options{BootTime: 150 * time.Millisecond})
	env := maps.Clone(l.env)
	env["JOIN_TOKEN"] = joinToken
	return l, clitest.New(t, env)
}

func (l *lab) userData(name string) string {
	return string(must(base64.StdEncoding.DecodeString(l.extraConfig(name)["guestinfo.userdata"])))
}

func TestAppTierRenders(t *testing.T) {
	t.Parallel()
	l, cli := newLab(t), clitest.New(t, nil) // with no connection and no token
	render := func(flags ...string) map[string]string {
		var documents []struct {
			Kind     string
			Metadata struct{ Name string }
			Spec     struct {
				CPUs          int
				Disks         []struct{}
				Customization struct{ NICs []struct{ Address string } }
			}
		}
		must(0, json.Unmarshal([]byte(cli.Must(args([]string{"render", "-o", "json"}, appTier, flags)...)), &documents))
		found := map[string]string{}
		for _, d := range documents[1:] {
			found[d.Kind+"/"+d.Metadata.Name] = fmt.Sprint(d.Spec.CPUs, " ", len(d.Spec.Disks), " ", d.Spec.Customization.NICs)
		}
		return found
	}
	l.equal(render(), map[string]string{"Folder/shop": "0 0 []", "VirtualMachine/db": "4 1 [{192.0.2.10/24}]",
		"VirtualMachine/web-1": "1 0 [{192.0.2.11/24}]", "VirtualMachine/web-2": "1 0 [{192.0.2.12/24}]", "VirtualMachine/web-3": "1 0 [{192.0.2.13/24}]"})
	prod := render(inProd...)
	l.equal([]any{len(prod), prod["VirtualMachine/backup"], prod["VirtualMachine/web-12"]}, []any{15, "0 0 []", "1 0 [{192.0.2.22/24}]"})
}

func TestAppTierStory(t *testing.T) {
	t.Parallel()
	l, cli := newAppTier(t)
	var mu sync.Mutex
	var upAtClones []int
	mostDown := 0
	l.Intercept(func(call tap.Call) tap.Fault {
		mu.Lock()
		defer mu.Unlock()
		if mostDown = max(mostDown, len(l.vmsWhere(isDown))); call.Method == "CloneVM_Task" {
			upAtClones = append(upAtClones, len(l.vmsWhere(isUp)))
		}
		return tap.None
	})
	result := cli.Run(args(apply, appTier, []string{"-v"})...)
	l.equal([]any{result.Status, strings.Contains(result.Stdout+result.Stderr, joinToken)}, []any{0, false})
	l.equal(l.vmsWhere(isUp), []string{"shop-dev-db", "shop-dev-web-1", "shop-dev-web-2", "shop-dev-web-3"})
	mu.Lock()
	l.equal([]any{len(upAtClones), slices.Min(upAtClones[1:]) > 0}, []any{4, true}) // the database was up first
	mostDown = 0
	mu.Unlock()
	l.equal(l.userData("shop-dev-web-2"), "#cloud-config\nhostname: web-2\nssh_authorized_keys:\n  - ssh-ed25519 AAAAexample1 ops\n"+
		"  - ssh-ed25519 AAAAexample2 deploy\nruncmd:\n  - join --token "+joinToken+" --home \"$HOME\"\n")
	l.equal(len(cli.Empty(appTier...).Warnings), 0)
	l.equal(len(cli.Empty("-f", cli.File(cli.Must(args([]string{"render"}, appTier)...)), "--prune").Warnings), 0)

	t.Run("ansible", func(t *testing.T) {
		if _, err := exec.LookPath("ansible-inventory"); err != nil {
			t.Skip("it needs Debian's ansible-core, which .ci/run installs")
		}
		ansible := exec.Command("ansible-inventory", "--list", "-i", cli.File(cli.Must(args([]string{"get", "-o", "ansible"}, appTier)...)))
		ansible.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8"}
		var listed map[string]struct {
			Hosts    []string
			Hostvars map[string]map[string]string
		}
		must(0, json.Unmarshal(must(ansible.Output()), &listed))
		l.equal(fmt.Sprint(listed["tier_db"].Hosts, listed["tier_web"].Hosts, listed["_meta"].Hostvars), "[db] [web-1 web-2 web-3] map[db:map[ansible_host:192.0.2.10] "+
			"web-1:map[ansible_host:192.0.2.11] web-2:map[ansible_host:192.0.2.12] web-3:map[ansible_host:192.0.2.13]]")
	})

	cli.Apply(args(appTier, []string{"--var", "memory=4GiB"})...)
	mu.Lock()
	l.equal([]int{len(l.vmsWhere(hasMemory(4096))), mostDown}, []int{4, 1})
	mu.Unlock()

	edited := t.TempDir()
	must(0, os.CopyFS(edited, os.DirFS(appTierDir)))
	must(0, os.WriteFile(filepath.Join(edited, "server.tftpl"), []byte("hostname: ${hostname}\n"), 0o600))
	plan := cli.Empty("-f", edited, "--var", "memory=4GiB")
	l.wantWarning(plan, "cloudInit applies only at creation")
	l.equal(len(plan.Warnings), 4)

	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "PowerOnVM_Task" {
			l.SetBootable(types.ManagedObjectReference{Type: "VirtualMachine", Value: call.Target}, false)
		}
		return tap.None
	})
	cli.Refuses("update VirtualMachine/db", args(apply, appTier, clitest.AllowAll, []string{"--timeout", "10s"})...)
	l.equal(l.vmsWhere(func(vm *mo.VirtualMachine) bool { return vm.Name != "shop-dev-db" && isUp(vm) && hasMemory(4096)(vm) }),
		[]string{"shop-dev-web-1", "shop-dev-web-2", "shop-dev-web-3"})
}

func TestAppTierInProduction(t *testing.T) {
	t.Parallel()
	l, cli := newAppTier(t)
	cli.Apply(args(appTier, inProd)...)
	l.equal(len(l.vmsWhere(isUp)) >= 13, true) // nothing waits for the backup's own guest
	l.equal(l.userData("shop-prod-backup"), "#cloud-config\nruncmd:\n  - backup --from "+l.vm("shop-prod-db").Guest.IpAddress+"\n")
	l.equal([]string{l.vm("shop-prod-db").Guest.IpAddress, l.vm("shop-prod-web-12").Guest.IpAddress}, []string{"192.0.2.10", "192.0.2.22"})
}
