package xenorchestra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

var networkFields = fields{
	nameField("name_label", "The network's name."),
	poolField(spec.NeededToCreate | spec.Immutable),
	custom(descriptionField),
	custom(spec.Field{Name: "interface", Flags: spec.Immutable, Doc: "The hosts' interface that carries the VLAN, such as eth0 or bond0."}),
	custom(spec.Field{Name: "vlan", Type: spec.Int, Flags: spec.Immutable, Normalize: kit.Between(0, 4094), Doc: "The VLAN's number. It needs interface."}),
	bind("MTU", spec.Field{Name: "mtu", Type: spec.Int, Normalize: kit.Between(68, 65535), Effect: mtuEffect,
		Doc: "The largest packet, in bytes. A change replugs every interface on the network, so it counts as a restart while the network is in use."}).sentAs("mtu"),
	tagsField("Plain tags."),
	custom(spec.Field{Name: "inUse", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether a running VM is on it, or a host has an address on it."}),
}

var networkKind = kind{
	Kind: spec.Kind{
		Name: kindNetwork, ShortNames: []string{"net"}, Scope: inPool, Parent: "pool", MarkerLimit: markerLimit,
		Doc: "A VLAN across a pool or, without one, a network inside each host. The networks of physical interfaces and bonds can be edited, but not made or deleted.",
		CheckCreate: func(want spec.Values) error {
			if (want["vlan"] == nil) != (want["interface"] == nil || want["interface"] == "") {
				return errors.New("a new network needs both vlan and interface, or neither")
			}
			return nil
		},
		Terraform: map[string]string{"xenorchestra_network": "id", "xenorchestra_bonded_network": "id"},
	},
	fields:     networkFields,
	api:        "network",
	recordType: typeNetwork,
	related:    []string{typePIF, typeVIF, typeVM, typeTemplate, typeSnapshot},
	decode:     decodeNetwork,
	create:     createNetwork,
	update:     updateNetwork,
	mark:       markNetwork,
}

func mtuEffect(edit spec.Edit) (spec.Effect, error) {
	if edit.Live.Bool("inUse") {
		return spec.Restart, nil
	}
	return spec.Live, nil
}

func decodeNetwork(v *view, r *record) backends.Object {
	description, marker := splitDescription(r.Description)
	if marker == "" {
		marker = markerIn(r.Tags)
	}
	object := backends.Object{
		Marker: marker, Native: r, Builtin: r.OtherConfig.HostInternal == "true",
		Values: spec.Values{"description": description, "tags": spec.ListOf(userTags(r.Tags)), "inUse": false},
	}
	for _, pif := range v.parts(sortedSet(r.PIFs)...) {
		object.Values["interface"] = pif.Device
		if pif.VLAN >= 0 {
			object.Values["vlan"] = pif.VLAN
		} else {
			object.Builtin = true
		}
		if pif.Management {
			object.Values["inUse"] = true
			object.Undeletable = "the hosts are managed through it; move their management interface first"
		} else if pif.IP != "" { // such as for storage or migration
			object.Values["inUse"] = true
			object.Undeletable = cmp.Or(object.Undeletable, "a host has the address "+pif.IP+" on it; remove that first")
		}
	}
	vifs := v.parts(r.VIFs...)
	if slices.ContainsFunc(vifs, func(vif *record) bool { return vif.Attached }) {
		object.Values["inUse"] = true
	}
	object.Contents = v.ownersOf(vifs)
	return object
}

// ownersOf lists what would lose a NIC: deleting a network silently destroys those that are unplugged.
func (v *view) ownersOf(vifs []*record) []spec.Ref {
	owners := map[string]bool{}
	for _, vif := range vifs {
		owners[vif.NICOwner] = true
	}
	var refs []spec.Ref
	for id := range owners {
		switch owner := v.find(id); {
		case owner == nil:
			refs = append(refs, spec.Ref{Kind: kindVM, ID: id, Name: id})
		case kindOfType[owner.Type] != "":
			refs = append(refs, spec.Ref{Kind: kindOfType[owner.Type], ID: id, Name: owner.Name})
		case !owners[owner.SnapshotOf]: // otherwise its VM stands for it, and takes it along when it goes
			refs = append(refs, spec.Ref{Kind: owner.Type, ID: id, Name: owner.Name})
		}
	}
	return refs
}

// network.create takes no tags, so the marker travels as the last line of the description until it is made a tag.

func joinDescription(description, marker string) string {
	if marker == "" {
		return description
	}
	return description + "\n" + marker
}

func splitDescription(stored string) (description, marker string) {
	if i := strings.LastIndexByte(stored, '\n'); i >= 0 && isMarker(stored[i+1:]) && !strings.Contains(stored[i+1:], " ") {
		return stored[:i], stored[i+1:]
	}
	return stored, ""
}

func createNetwork(ctx context.Context, c *conn, call backends.Call) (string, error) {
	values := call.Values
	// network.create takes few of the fields, and the engine follows it with an update for any others.
	args := api.Params{"pool": values.Ref("pool").ID, "name": values.Text("name"), "description": joinDescription(values.Text("description"), call.Marker)}
	for _, name := range []string{"mtu", "vlan"} {
		if values.Has(name) {
			args[name] = values[name]
		}
	}
	device := values.Text("interface")
	if device != "" {
		pif, err := c.untaggedInterface(ctx, values.Ref("pool").ID, device)
		if err != nil {
			return "", err
		}
		args["pif"] = pif
	}
	var id string
	if err := c.api.Write(ctx, "network.create", args, &id); err != nil {
		return "", err
	}
	return id, c.await(ctx, kindNetwork, id, "the new network", func(network *backends.Object) bool {
		return network != nil && network.Values.Text("interface") == device
	})
}

// untaggedInterface finds the master's interface of that name. A VLAN on it is made on every host.
func (c *conn) untaggedInterface(ctx context.Context, poolID, device string) (string, error) {
	pool, err := c.require(ctx, kindPool, poolID)
	if err != nil {
		return "", err
	}
	pifs, err := newView(c).query(ctx, api.Params{"type": typePIF, "$host": recordOf(*pool).Master, "vlan": -1})
	if err != nil {
		return "", err
	}
	var devices []string
	for id, pif := range pifs {
		if pif.Device == device {
			return id, nil
		}
		devices = append(devices, pif.Device)
	}
	return "", fmt.Errorf("the master of pool %q has no interface %q; it has %s", recordOf(*pool).Name, device, strings.Join(sortedSet(devices), ", "))
}

func updateNetwork(ctx context.Context, c *conn, call backends.Call) error {
	if call.Values.Has("mtu") && call.Live.Values.Bool("inUse") && !call.Restart {
		return errors.New("the network has come into use, and a change of mtu would now interrupt it: plan again")
	}
	e := &editor{c, call.Live}
	if err := e.set(ctx, networkFields, call.Values); err != nil {
		return err
	}
	if call.Values.Has("description") {
		_, marker := splitDescription(recordOf(call.Live).Description)
		if err := e.describe(ctx, joinDescription(call.Values.Text("description"), marker)); err != nil {
			return err
		}
	}
	return e.changeTags(ctx, call)
}

func markNetwork(ctx context.Context, c *conn, call backends.Call) error {
	if err := markWithTag(ctx, c, call); err != nil {
		return err
	}
	if description, marker := splitDescription(recordOf(call.Live).Description); marker != "" {
		return (&editor{c, call.Live}).describe(ctx, description)
	}
	return nil
}

func (e *editor) describe(ctx context.Context, stored string) error {
	return e.setParams(ctx, "description", api.Params{"name_description": stored}, func(object backends.Object) bool {
		return recordOf(object).Description == stored
	})
}
