package vsphere_test

import (
	"crypto/tls"
	"encoding/xml"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	vcsim "github.com/vmware/govmomi/simulator"
	_ "github.com/vmware/govmomi/vapi/simulator" // serves tags
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/engine"
)

// ownVMs lists, for the recordings that we know, the VMs that belong to the account that made them.
var ownVMs = map[string][]string{"vmc-8.0.1": {"test-snap"}}

// knownGuests has, for those recordings, a guest without Tools, one with two addresses, and one with idle NICs and interfaces of its own.
var knownGuests = map[string]map[string]*status{"vmc-8.0.1": {
	"test-snap":     {Guest: "unknown"},
	"NSX-Manager-1": {Guest: "up", Addresses: []string{"10.2.192.5", "10.2.192.3"}},
	"NSX-Edge-1":    {Guest: "up", Addresses: []string{"10.2.192.8"}},
}}

var (
	privateKey = regexp.MustCompile(`(?i)PRIVATE.{0,3}KEY|UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW`) // as text, and in base64 at each alignment
	readCall   = regexp.MustCompile(`^(Retrieve|ContinueRetrieve|CancelRetrieve|Fetch|Has|Query|Login|Logout|Create(Container|List)View|DestroyView)`)
)

// recording is a real vCenter's inventory, served by govmomi's simulator. Its archive holds one folder that govc object.save wrote.
type recording struct {
	env map[string]string
	vms []*vcsim.VirtualMachine

	mu     sync.Mutex
	writes []string
}

func serveRecording(t *testing.T, archive string) *recording {
	dir := t.TempDir()
	if output, err := exec.Command("tar", "-xzf", archive, "--strip-components=1", "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("unpack %s: %v\n%s", archive, err, output)
	}
	model := vcsim.VPX()
	t.Cleanup(model.Remove)
	if err := model.Load(dir); err != nil {
		t.Fatal(err)
	}
	restoreRoles(model, dir)
	r := &recording{}
	for _, entity := range model.Map().All("VirtualMachine") { // a published recording has usually lost its keys
		r.vms = append(r.vms, entity.(*vcsim.VirtualMachine))
		if config := entity.(*vcsim.VirtualMachine).Config; config != nil {
			config.ExtraConfig = append(config.ExtraConfig, &types.OptionValue{Key: "machine.id", Value: "key=-----BEGIN PRIVATE KEY-----"})
		}
	}
	model.Map().Handler = func(_ *vcsim.Context, method *vcsim.Method) (mo.Reference, types.BaseMethodFault) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !readCall.MatchString(method.Name) {
			r.writes = append(r.writes, method.Name+" "+method.This.Value)
		}
		return nil, nil
	}
	model.Service.TLS, model.Service.RegisterEndpoints = new(tls.Config), true
	model.Service.Listen = &url.URL{Host: "127.0.0.1:0", User: url.UserPassword("recorder", "recorded")}
	server := model.Service.NewServer()
	t.Cleanup(server.Close)
	r.env = map[string]string{
		"GOVC_URL": "https://" + server.URL.Host + "/sdk", "GOVC_USERNAME": "recorder", "GOVC_PASSWORD": "recorded",
		"GOVC_TLS_CA_CERTS": must(server.CertificateFile()),
	}
	return r
}

// restoreRoles gives back the account's recorded roles, as loading makes it an administrator of everything.
func restoreRoles(model *vcsim.Model, dir string) {
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*.xml"))) {
		var saved struct {
			Object     types.ManagedObjectReference `xml:"obj"`
			Properties []struct {
				Name  string  `xml:"name"`
				Roles []int32 `xml:"val>int"`
			} `xml:"propSet"`
		}
		if err := xml.Unmarshal(must(os.ReadFile(path)), &saved); err != nil {
			panic(err)
		}
		for _, property := range saved.Properties {
			if entity, ok := model.Map().Get(saved.Object).(mo.Entity); ok && property.Name == "effectiveRole" {
				entity.Entity().EffectiveRole = property.Roles
			}
		}
	}
}

func (r *recording) written() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.writes)
}

// Case 42. It does not run in parallel, as loading a recording writes to govmomi's variables.
func TestRecordedVCenters(t *testing.T) {
	folder := os.Getenv("INVCTL_TEST_VCENTER_RECORDINGS")
	if folder == "" {
		t.Skip("INVCTL_TEST_VCENTER_RECORDINGS names no folder of recordings")
	}
	archives := must(filepath.Glob(filepath.Join(folder, "*.tar.gz")))
	if len(archives) == 0 {
		t.Fatalf("there is no *.tar.gz in %s", folder)
	}
	for _, archive := range archives {
		name := strings.TrimSuffix(filepath.Base(archive), ".tar.gz")
		t.Run(name, func(t *testing.T) { checkRecording(t, serveRecording(t, archive), ownVMs[name], knownGuests[name]) })
	}
}

func checkRecording(t *testing.T, r *recording, own []string, guests map[string]*status) {
	cli := clitest.New(t, r.env)
	run := func(args ...string) string {
		t.Helper()
		result := cli.Run(args...)
		if privateKey.MatchString(result.Stdout + result.Stderr) {
			t.Fatalf("invctl %s prints a private key", args[0])
		}
		if result.Status != 0 {
			t.Fatalf("invctl %s: status %d\n%s", args[0], result.Status, result.Stderr)
		}
		return result.Stdout
	}

	file := cli.File(run("export", "--backend", "vsphere", "--inventory", "recorded"))
	run("get", "vm", "--backend", "vsphere", "-o", "yaml")
	checkRecordedGuests(t, cli, r.vms, guests)
	run("plan", "-f", file, "--adopt")
	if warnings := cli.Empty("-f", file).Warnings; len(warnings) > 0 {
		t.Errorf("the export plans with warnings: %v", warnings)
	}
	var vms []string
	for _, op := range cli.Plan("-f", file, "--adopt").Operations {
		if op.Action != engine.Adopt {
			t.Errorf("adopting the export would %s", &op)
		} else if op.Kind == "VirtualMachine" {
			vms = append(vms, op.Name)
		}
	}
	if own != nil && !slices.Equal(vms, own) {
		t.Errorf("the VMs to adopt are %q, want %q", vms, own)
	}
	if writes := r.written(); len(writes) > 0 {
		t.Fatalf("exporting and planning wrote: %q", writes)
	}

	run("apply", "--yes", "--adopt", "--parallelism", "1", "-f", file) // govmomi's tasks race with each other
	if len(r.written()) == 0 {
		t.Error("adopting wrote nothing")
	}
	cli.Empty("-f", file, "--adopt", "--prune")
}

// checkRecordedGuests compares each status with the VM's summary, which the backend does not read.
func checkRecordedGuests(t *testing.T, cli *clitest.CLI, vms []*vcsim.VirtualMachine, known map[string]*status) {
	listed := statuses(cli)
	for name, want := range known {
		if got := listed[name]; got == nil || got.Guest != want.Guest || !slices.Equal(got.Addresses, want.Addresses) {
			t.Errorf("%s has the status %+v, want %+v", name, got, want)
		}
	}
	for _, vm := range vms {
		got, config, guest := listed[vm.Name], vm.Summary.Config, vm.Summary.Guest
		switch {
		case config.Template:
		case got == nil || got.UUID != config.Uuid || len(got.MACs) != int(config.NumEthernetCards):
			t.Errorf("%s has the status %+v, want the UUID %s and %d MAC addresses", vm.Name, got, config.Uuid, config.NumEthernetCards)
		case (got.Guest == "up") != (guest.ToolsRunningStatus == "guestToolsRunning"),
			got.Guest == "up" && (got.Hostname != guest.HostName || guest.IpAddress != "" && !slices.Contains(got.Addresses, guest.IpAddress)):
			t.Errorf("%s has the status %+v, and its summary says %+v", vm.Name, got, guest)
		}
	}
}
