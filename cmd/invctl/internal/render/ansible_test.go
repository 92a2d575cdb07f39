package render

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/engine"
)

func TestAnsibleReadsNamesAndLabelsAsText(t *testing.T) {
	t.Parallel()
	tool, err := exec.LookPath("ansible-inventory")
	if err != nil {
		t.Skip("install ansible-core to run this")
	}
	asListed := map[string]string{"web[1:3]": "web_1_3_", "db:22": "db_22", "{{ lookup('pipe', 'id') }}": "__ lookup('pipe', 'id') __"}
	for _, name := range []string{"web-1", "no", "On", "null", "~", "010", "1.10", "1e3", "0x1f", "2001-01-01", "1_000", "=", "<<", "a #b", "*a", "- a", `"q'`, "é ü"} {
		asListed[name] = name
	}
	var items []engine.Item
	var warnings []string
	wantHosts, wantGroups := map[string]map[string]string{}, map[string][]string{}
	for name, listed := range asListed {
		address := fmt.Sprintf("2001:db8::%d", len(items)+1)
		items = append(items, engine.Item{Name: name, Labels: map[string]string{"tier": "web", "is": name}, Status: &engine.GuestStatus{Addresses: []string{address, "10.0.0.1"}}})
		wantHosts[listed] = map[string]string{"ansible_host": address}
		wantGroups["is_"+name], wantGroups["tier_web"] = []string{listed}, append(wantGroups["tier_web"], listed)
	}
	var file strings.Builder
	if err := Ansible(&file, items, func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }); err != nil || len(warnings) != 3 {
		t.Fatalf("got %v, and the warnings %q", err, warnings)
	}
	path := filepath.Join(t.TempDir(), "hosts.yaml")
	if err := os.WriteFile(path, []byte(file.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	list := exec.Command(tool, "-i", path, "--list")
	list.Env = []string{"HOME=" + t.TempDir(), "LC_ALL=C.UTF-8", "ANSIBLE_INVENTORY_UNPARSED_FAILED=true"}
	output, err := list.Output()
	var read map[string]struct {
		Hosts    []string
		Hostvars map[string]map[string]string
	}
	if err != nil || json.Unmarshal(output, &read) != nil {
		t.Fatalf("%v: %s\n%s", err, output, &file)
	}
	if got := read["_meta"].Hostvars; !reflect.DeepEqual(got, wantHosts) {
		t.Errorf("Ansible has the hosts %v, want %v", got, wantHosts)
	}
	for group, want := range wantGroups {
		if got := read[group].Hosts; !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("Ansible has %q in %s, want %q", got, group, want)
		}
	}
}

func TestAnsibleRefusesTwoVMsWithOneKey(t *testing.T) {
	items := []engine.Item{{Name: "db", Site: "ams", Kind: "VM"}, {Name: "db", Site: "fra", Kind: "VM"}}
	var out strings.Builder
	if err := Ansible(&out, items, t.Logf); err == nil || !strings.Contains(err.Error(), "db on ams and db on fra") || out.Len() > 0 {
		t.Errorf("got %v, and %q", err, &out)
	}
}
