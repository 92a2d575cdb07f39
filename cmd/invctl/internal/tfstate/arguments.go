package tfstate

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
)

// deleteArgument is an argument of a provider that guards data or changes what a delete does, and that no document can state.
type deleteArgument struct {
	resourceType string // a pattern for path.Match
	block, name  string // block is empty for an argument of the resource itself
	values       string // those that matter, between spaces
	instead      string // what invctl does
}

const erasesDisk = "invctl erases this disk with its VM, as the state does not say where it is attached; give it keep: true"

var deleteArguments = []deleteArgument{
	{"vsphere_virtual_machine", "disk", "keep_on_remove", "true", erasesDisk},
	{"vsphere_virtual_machine", "disk", "attach", "true", erasesDisk},
	{"vsphere_compute_cluster", "", "force_evacuate_on_destroy", "false",
		"invctl deletes a cluster that still has hosts, and they become standalone"},

	{"opennebula_*", "", "lock", "USE MANAGE ADMIN ALL",
		"the lock stays in OpenNebula, but invctl neither lifts it nor puts it back, and a replacement gets none"},
	{"opennebula_virtual_machine", "", "hard_shutdown", "true",
		"invctl asks the guest to shut down before a resize, and before a delete if a disk is persistent"},

	{"openstack_compute_instance_v2", "", "stop_before_destroy", "true", "invctl deletes a server without shutting it down first"},
	{"openstack_compute_instance_v2", "", "force_delete", "true", "invctl sends an ordinary delete, which a cloud may defer"},
	{"openstack_compute_instance_v2", "vendor_options", "detach_ports_before_destroy", "true",
		"invctl does not detach ports first, and Nova deletes those that it made"},
	{"openstack_compute_instance_v2", "block_device", "delete_on_termination", "true",
		"when invctl deletes the server it keeps the data volumes, and a boot volume that an inventory owns"},
}

// notCarriedOver describes the delete arguments that a resource sets.
func notCarriedOver(resourceType string, a attributes) (lines []string) {
	for _, argument := range deleteArguments {
		if applies, _ := path.Match(argument.resourceType, resourceType); !applies {
			continue
		}
		check := func(prefix string, holder attributes) {
			if value := holder.text(argument.name); slices.Contains(strings.Fields(argument.values), value) {
				lines = append(lines, fmt.Sprintf("%s%s = %s is not carried over: %s", prefix, argument.name, value, argument.instead))
			}
		}
		if argument.block == "" {
			check("", a)
		}
		for i, block := range a.blocks(argument.block) {
			if keptSlot(block) == "" {
				check(fmt.Sprintf("%s[%d].", argument.block, i), block)
			}
		}
	}
	return lines
}

// attributes are those of an instance, or of a block in it.
type attributes map[string]json.RawMessage

// text returns a string, a number or a boolean as text, and anything else as "".
func (a attributes) text(name string) string {
	var text string
	if raw := a[name]; json.Unmarshal(raw, &text) != nil && len(raw) > 0 && raw[0] != '{' && raw[0] != '[' {
		return string(raw)
	}
	return text
}

func (a attributes) blocks(name string) (blocks []attributes) {
	_ = json.Unmarshal(a[name], &blocks) // anything else has no blocks
	return blocks
}
