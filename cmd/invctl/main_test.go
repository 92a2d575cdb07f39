package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func TestAPanicIsAFailureAndNotPendingChanges(t *testing.T) {
	stderr, path := os.Stderr, filepath.Join(t.TempDir(), "stderr")
	os.Stderr = must(os.Create(path))
	status := finish(func() error { panic("boom") })
	if err := os.Stderr.Close(); err != nil {
		t.Error(err)
	}
	os.Stderr = stderr
	if text := string(must(os.ReadFile(path))); status != exitFailure || !strings.HasPrefix(text, "error: this is a bug in invctl: boom\n") {
		t.Errorf("status %d, and:\n%s", status, text)
	}
}

func TestFlagsFirst(t *testing.T) {
	for typed, want := range map[string]string{
		"get vms -o json hosts":           "get --output=json -- vms hosts",
		"get -ojson -fa.yaml -v vms":      "get --output=json --filename=a.yaml --verbose -- vms",
		"plan -f - -out=p --filename b":   "plan --filename=- --out=p --filename=b --",
		"plan -lteam=a --var -x=1":        "plan --selector=team=a --var=-x=1 --",
		"apply -auto-approve p.plan":      "apply --yes -- p.plan",
		"apply --yes=false -- -odd":       "apply --yes=false -- -odd",
		"sandbox vsphere -- invctl -h --": "sandbox -- vsphere -- invctl -h --",
		"delete vm/a -h":                  "delete --help",
	} {
		if got := strings.Join(must(flagsFirst(newApp(), strings.Fields(typed))), " "); got != want {
			t.Errorf("%s became %q, want %q", typed, got, want)
		}
	}
}

func TestConsentThatNamesABackendCoversNoOther(t *testing.T) {
	erase := func(site, name string) engine.Operation {
		return engine.Operation{Action: engine.Delete, Site: site, Kind: "VirtualMachine", Name: name, Effect: spec.DataLoss}
	}
	plan := &engine.Plan{
		Sites:      []engine.Site{{Name: "a", Backend: "vsphere"}, {Name: "b", Backend: "opennebula"}},
		Operations: []engine.Operation{erase("a", "*"), erase("a", "twin"), erase("b", "twin"), erase("b", "db")},
	}
	for typed, want := range map[string][]string{
		"vsphere/vms":               {"VirtualMachine/twin", "VirtualMachine/db"},
		"vsphere/vms opennebula/vm": nil,
		"VirtualMachines/t* */db":   {`VirtualMachine/\*`},
		"folders":                   {`VirtualMachine/\*`, "VirtualMachine/twin", "VirtualMachine/db"},
		"*":                         nil,
	} {
		given := consent{dataLoss: must(parseAllowance(flagAllowDataLoss, strings.Fields(typed), nil))}
		if got := plan.Missing(given.on(plan)).DataLoss; !slices.Equal(got, want) {
			t.Errorf("with %s the plan lacks %q, want %q", typed, got, want)
		}
	}
}
