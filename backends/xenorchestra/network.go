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
	poolField(spec.NeededToCreate|spec.Immutable, "interfaces", "bondMembers", selfServiceFact.Name),
	custom(descriptionField),
	custom(spec.Field{Name: "interface", Flags: spec.Immutable, Doc: "The hosts' interface that carries the VLAN, such as eth0 or bond0."}),
	custom(spec.Field{Name: "vlan", Type: spec.Int, Flags: spec.Immutable, Normalize: kit.Between(0, 4094), Doc: "The VLAN's number. It needs interface."}),
	bind("MTU", spec.Field{Name: "mtu", Type: spec.Int, Normalize: kit.Between(68, 65535), Effect: mtuEffect,
		Doc: "The largest packet, in bytes. A change replugs every interface on the network, so it counts as a restart while the network is in use."}).sentAs("mtu"),
	tagsField("Plain tags."),
	fact("inUse", spec.Bool, "Whether a running VM is on it, or a host has an address on it."),
	fact("carriesXenOrchestra", spec.Bool, "Whether the VM that Xen Orchestra runs in is on it."),
	fact("staysPlugged", spec.Text, "What cannot be unplugged from it, as a change of mtu needs."),
	fact("sriov", spec.Bool, "Whether it is an SR-IOV network, whose NICs cannot be hot-plugged."),
	fact("inBond", spec.Bool, "Whether its interface is part of a bond, so that no VM can run on it."),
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
		// Xen Orchestra cannot take a VLAN off a network and put it back, so a network that is replaced goes first.
		Claims:    []spec.Claim{{Name: "VLAN", Field: "vlan", Within: []string{"pool", "interface"}}},
		Check:     func(p spec.Proposal) []spec.FieldError { return append(checkMayWrite(p), checkInterface(p)...) },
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
	otherKeys:  []string{"automatic", "defaultIsLocked", "nbd"},
}

func mtuEffect(edit spec.Edit) (spec.Effect, error) {
	switch {
	case edit.Live.Bool("carriesXenOrchestra"):
		return "", errors.New("the VM that Xen Orchestra runs in is on this network, and would unplug itself for good: make the change on the host, with xe")
	case edit.Live.Text("staysPlugged") != "":
		return "", fmt.Errorf("the change would be stored and then fail, as Xen Orchestra cannot replug %s: make the change on the host, with xe", edit.Live.Text("staysPlugged"))
	case edit.Live.Bool("inUse"):
		return spec.Restart, nil
	default:
		return spec.Live, nil
	}
}

// staysPlugged names the first interface on a network that the pool would refuse to unplug.
func (v *view) staysPlugged(pifs, pluggedVIFs []*record) string {
	for _, pif := range pifs {
		if pif.Attached && pif.Management {
			return "the hosts' management interface"
		} else if pif.Attached && pif.DisallowUnplug {
			return "a host's interface that has disallow-unplug set"
		}
	}
	var names []string
	for _, vif := range pluggedVIFs {
		if owner := v.find(vif.NICOwner); owner != nil && (&machine{record: owner}).ignoresRequests(v.conn.patience.boot) {
			names = append(names, owner.Name)
		}
	}
	if len(names) > 0 {
		return fmt.Sprintf("the VM %q, whose guest has no drivers", slices.Min(names))
	}
	return ""
}

func decodeNetwork(v *view, r *record) backends.Object {
	description, marker := splitDescription(r.Description)
	if marker == "" {
		marker = markerIn(r.Tags)
	}
	object := backends.Object{
		Marker: marker, Native: r, Builtin: r.OtherConfig.HostInternal == "true",
		Values: spec.Values{"description": description, "tags": spec.ListOf(userTags(r.Tags))},
	}
	if isPrivateNetwork(r) {
		object.Builtin, object.OnRequest = true, "of the SDN controller"
	}
	var hostUse string
	pifs := v.parts(sortedSet(r.PIFs)...)
	for _, pif := range pifs {
		object.Values["interface"] = pif.Device
		if pif.VLAN >= 0 {
			object.Values["vlan"] = pif.VLAN
		} else {
			object.Builtin = true
		}
		hostUse = cmp.Or(hostUse, useByHost(pif))
	}
	vifs := v.parts(r.VIFs...)
	plugged := slices.DeleteFunc(slices.Clone(vifs), func(vif *record) bool { return !vif.Attached })
	object.Values["inUse"] = hostUse != "" || len(plugged) > 0
	object.Values["carriesXenOrchestra"] = slices.ContainsFunc(plugged, func(vif *record) bool { return v.runsXenOrchestra(vif.NICOwner) })
	object.Values["staysPlugged"] = v.staysPlugged(pifs, plugged)
	object.Values["sriov"] = slices.ContainsFunc(pifs, (*record).isSRIOV)
	object.Values["inBond"] = len(pifs) > 0 && !slices.ContainsFunc(pifs, func(pif *record) bool { return !pif.InBond })
	object.Undeletable = cmp.Or(hostUse, v.useByPool(r))
	object.Contents = v.ownersOf(vifs)
	return object
}

// useByHost says what a host does with its interface on a network, such as reach its storage, and how to end that.
func useByHost(pif *record) string {
	if pif.Management {
		return "the hosts are managed through it; move their management interface first"
	}
	if address := cmp.Or(append([]string{pif.IP}, pif.IPv6...)...); address != "" {
		return "a host has the address " + address + " on it; remove that first"
	}
	for _, mode := range []string{pif.IPMode, pif.IPv6Mode} {
		if mode != "" && mode != "None" {
			return "a host gets an address on it by " + mode + "; switch that off first"
		}
	}
	if pif.DisallowUnplug {
		return "a host's interface on it may not be unplugged; clear its disallow-unplug first"
	}
	return ""
}

func (v *view) useByPool(network *record) string {
	for _, pool := range v.pools {
		for _, purpose := range []string{"backup", "migration"} {
			if pool.PoolConfig["xo:"+purpose+"Network"] == network.ID {
				return "it is its pool's " + purpose + " network; choose another in Xen Orchestra first"
			}
		}
	}
	return ""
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
			return "", api.Unsent(err)
		}
		args["pif"] = pif
	}
	var id string
	if err := c.api.Write(ctx, "network.create", args, &id); err != nil {
		if kit.IsUnknown(err) && device != "" {
			c.awaitVLAN(ctx, values)
		}
		return "", err
	}
	return id, c.await(ctx, kindNetwork, id, "the new network", func(network *backends.Object) bool {
		return network != nil && network.Values.Text("interface") == device
	})
}

func updateNetwork(ctx context.Context, c *conn, call backends.Call) error {
	if replugs, err := kit.NeedsRestart(call, networkFields.schema()...); err != nil {
		return err
	} else if replugs && !call.Restart {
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
