package tfstate

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// stateOf returns a state of one resource, whose kind is Thing and whose ID is 7.
func stateOf(t *testing.T, resourceType, fields string) State {
	t.Helper()
	var one instance
	if err := json.Unmarshal([]byte(`{"attributes": {"ref": 7, `+fields+`}}`), &one); err != nil {
		t.Fatal(err)
	}
	schema := &spec.Schema{Name: "cloud", Kinds: []*spec.Kind{{Name: "Thing", Terraform: map[string]string{resourceType: "ref"}}}}
	return State{resourceBlock{Type: resourceType, Name: "a"}.resolve(one, []*spec.Schema{schema})}
}

// Case 56.
func TestAnIDThatRepeatsBetweenServersIsNotEnough(t *testing.T) {
	item := engine.Item{Site: "s", Backend: "cloud", Kind: "Thing", LiveID: "7", LiveName: "a/b", UUID: "42ab", Spec: map[string]any{"publicKey": "ssh-rsa A"}}
	for _, test := range []struct{ resourceType, fields, problem, warning string }{
		{"vsphere_virtual_machine", `"uuid": "42AB", "name": "renamed"`, "", ""},
		{"vsphere_virtual_machine", `"id": "42ab"`, "", ""},
		{"vsphere_virtual_machine", `"id": "canary", "name": "a/b"`, "whose UUID is not", ""},
		{"vsphere_virtual_machine", `"name": "a/b"`, "", "has no UUID"},
		{"vsphere_folder", `"path": "top/a%2fb"`, "", ""},
		{"vsphere_folder", `"path": "top/canary"`, "whose name is not", ""},
		{"vsphere_host", `"hostname": "canary"`, "whose name is not", ""},
		{"vsphere_role", `"name": "canary"`, "whose name is not", ""},
		{"vsphere_tag", `"name": "renamed"`, "", ""},
		{"opennebula_image", `"name": "a/b"`, "", ""},
		{"opennebula_image", `"name": "canary"`, "whose name is not", ""},
		{"opennebula_image", `"name": null`, "", "has no name"},
		{"openstack_compute_keypair_v2", `"public_key": "ssh-rsa A\n"`, "", ""},
		{"openstack_compute_keypair_v2", `"public_key": "ssh-rsa canary"`, "whose public key is not", ""},
		{"openstack_networking_port_v2", `"name": "renamed"`, "", ""},
		{"xenorchestra_vm", `"name_label": "renamed"`, "", ""},
	} {
		state := stateOf(t, test.resourceType, test.fields)
		err := state.Match([]engine.Item{item})
		says := func(got, want string) bool {
			return strings.Contains(got, want) && (got == "") == (want == "") && !strings.Contains(got, "canary")
		}
		if r := state[0]; err != nil || !says(r.Problem, test.problem) || !says(strings.Join(r.Warnings, ""), test.warning) || (len(state.IDs()) == 1) != (test.problem == "") {
			t.Errorf("%+v: got %+v, %v", test, r, err)
		}
	}
}

// Case 56.
func TestWhatIsNotCarriedOverIsSaid(t *testing.T) {
	for _, test := range []struct {
		resourceType, fields string
		want                 []string
	}{
		{"vsphere_virtual_machine", `"disk": [{"keep_on_remove": false, "attach": false}, {"keep_on_remove": true}, {"attach": true}]`,
			[]string{"disk[1].keep_on_remove = true", "disk[2].attach = true"}},
		{"vsphere_virtual_machine", `"disk": null, "lock": "ALL"`, nil},
		{"vsphere_compute_cluster", `"force_evacuate_on_destroy": false`, []string{"force_evacuate_on_destroy = false"}},
		{"opennebula_image", `"lock": "MANAGE"`, []string{"lock = MANAGE"}},
		{"opennebula_virtual_machine", `"lock": "UNLOCK", "hard_shutdown": true`, []string{"hard_shutdown = true"}},
		{"openstack_compute_instance_v2", `"stop_before_destroy": true, "force_delete": true,
			"vendor_options": [{"detach_ports_before_destroy": true}], "block_device": [{"delete_on_termination": true}]`,
			[]string{"stop_before_destroy = true", "force_delete = true", "vendor_options[0].detach_ports_before_destroy = true", "block_device[0].delete_on_termination = true"}},
	} {
		var got []string
		for _, warning := range stateOf(t, test.resourceType, test.fields)[0].Warnings {
			argument, _, _ := strings.Cut(warning, " is not carried over: ")
			got = append(got, argument)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.resourceType, got, test.want)
		}
	}
}
