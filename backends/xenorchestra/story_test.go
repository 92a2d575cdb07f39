package xenorchestra_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const story = "testdata/cloud-config.yaml"

// checkStory looks at the story's VM on the platform itself, and returns its ID.
func (l *lab) checkStory(t *testing.T, description string) string {
	t.Helper()
	vms := l.Records("VM")
	if len(vms) != 1 {
		t.Fatalf("there are %d VMs, want 1", len(vms))
	}
	record, id := vms[0], vms[0]["id"].(string)
	disk := l.disks(id)["0"]
	equal(t, "the VM", []any{
		record["name_label"], record["name_description"], record["power_state"], record["auto_poweron"], record["CPUs"].(simulator.Record)["number"],
		record["memory"].(simulator.Record)["dynamic"], disk["size"], disk["$SR"], len(l.nics(id)), l.nics(id)["0"]["$network"], l.Boots(id),
	}, []any{"ubuntu", description, "Running", true, 2.0, []any{2 * gib, 2 * gib}, 10 * gib, l.Lab.LocalSR, 1, l.Lab.Network, 1})
	equal(t, "user data", l.CloudInit(id).UserData, "#cloud-config\nhostname: ubuntu\nruncmd:\n  - echo \"${HOSTNAME} is up\"\n")
	if markers := l.markers(id); len(markers) != 1 || !strings.HasSuffix(markers[0], id) {
		t.Errorf("the markers are %q", markers)
	}
	return id
}

func TestCloudConfigStory(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	cli := clitest.New(t, l.env)

	cli.Plans([]string{"create VirtualMachine/ubuntu"}, "-f", story)
	cli.Must("apply", "--yes", "-f", story)
	id := l.checkStory(t, "first")
	drive := l.disks(id)["1"]
	equal[any](t, "drive", drive["name_label"], simulator.CloudDriveName)
	equal(t, "warnings with the drive", cli.Empty("-f", story).Warnings, nil)

	second := []string{"-f", story, "--var", "description=second"}
	op := cli.Plans([]string{"update VirtualMachine/ubuntu"}, second...).Operations[0]
	equal(t, "update", []any{op.Effect, op.LiveID, op.Changes}, []any{spec.Live, id, []engine.Change{{Field: "description", Before: "first", After: "second"}}})
	l.Reset()
	cli.Apply(second...)
	equal(t, "ID", l.checkStory(t, "second"), id)
	equal(t, "writes", l.methods(), []string{"vm.set"})

	third := slices.Concat(second, []string{"--var", "destroyDrive=true"})
	warnings := cli.Empty(third...).Warnings
	if len(warnings) != 1 || !strings.Contains(warnings[0].Message, "destroyCloudConfigVdiAfterBoot") || !strings.Contains(warnings[0].Message, "creat") {
		t.Errorf("the warnings are %+v", warnings)
	}
	l.Reset()
	cli.Apply(third...)
	equal(t, "writes", l.methods(), nil)
	equal(t, "drive", l.disks(id)["1"], drive)
}

func TestCloudConfigStoryWhereTheDriveGoes(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	cli := clitest.New(t, l.env)
	args := []string{"-f", story, "--var", "destroyDrive=true"}
	cli.Apply(args...)
	id := l.checkStory(t, "first")
	equal(t, "disks with the drive", len(l.disks(id)), 2)
	l.RemoveCloudDrives()
	equal(t, "disks without it", len(l.disks(id)), 1)
	equal(t, "warnings", cli.Empty(args...).Warnings, nil)
}

func TestCloudConfigStorySurvivesAFaultAtEveryWrite(t *testing.T) {
	t.Parallel()
	apply := []string{"apply", "--yes", "-f", story}
	for name, c := range map[string]struct {
		applied     bool
		vars        []string
		description string
	}{
		"create":                     {false, nil, "first"},
		"create, booted by a server": {false, []string{"--var", "destroyDrive=true"}, "first"},
		"update":                     {true, []string{"--var", "description=second"}, "second"},
	} {
		t.Run(name, func(t *testing.T) {
			clitest.Sweep(t, func(t *testing.T) clitest.World {
				l := newLab(t)
				cli := clitest.New(t, l.env)
				if c.applied {
					cli.Must(apply...)
				}
				return clitest.World{CLI: cli, Tap: &l.Tap, Args: slices.Concat(apply, c.vars), Verify: func(t *testing.T) {
					l.checkStory(t, c.description)
					equal(t, "disks, with the template's and the drive", len(l.Records("VDI")), 3)
					cli.Empty(slices.Concat(apply[2:], c.vars)...)
				}}
			})
		})
	}
}

func TestEveryKindSurvivesAFaultAtEveryWrite(t *testing.T) {
	t.Parallel()
	clitest.Sweep(t, func(t *testing.T) clitest.World {
		l := newLab(t)
		cli := clitest.New(t, l.env)
		file := cli.File(inventory + strings.Join(everyKind, ""))
		return clitest.World{CLI: cli, Tap: &l.Tap, Args: []string{"apply", "--yes", "-f", file}, Verify: func(t *testing.T) {
			l.SyncCache()
			equal(t, "VMs and networks", []int{len(l.Records("VM")), len(l.Records("network"))}, []int{1, 3})
			cli.Empty("-f", file, "--adopt") // which a duplicate would make ambiguous, and a missing marker not empty
		}}
	})
}

func TestExamples(t *testing.T) {
	t.Parallel()
	examples, err := filepath.Glob("../../examples/xenorchestra/*.yaml")
	if err != nil || len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	l := newLab(t)
	l.AddISOs(l.Lab.ID, "ISOs", "debian-13.iso")
	delete(l.env, "PASSWORD")
	cli := clitest.New(t, l.env)
	for _, example := range examples {
		cli.Must("apply", "--yes", "-f", example)
	}
	for _, example := range examples {
		equal(t, example+"'s warnings", cli.Empty("-f", example, "--prune").Warnings, nil)
	}
	for _, example := range examples {
		cli.Must(slices.Concat([]string{"delete", "--yes", "--unowned", "-f", example}, clitest.AllowAll)...)
	}
	equal(t, "VMs and networks left", []int{len(l.Records("VM")), len(l.Records("network"))}, []int{0, 2})
}
