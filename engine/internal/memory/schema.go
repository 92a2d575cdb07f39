package memory

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

const markerLimit = 255

type fields = []spec.Field

// Schema returns a new copy of a made-up platform that uses every concept of spec.Field and spec.Kind.
func Schema() *spec.Schema {
	return &spec.Schema{
		Name:  "memory",
		Site:  fields{{Name: "url", Doc: "Tells two sites apart."}},
		Lease: spec.Lease{Kind: "Category"},
		Kinds: documented(slices.Concat(computeKinds(), tagKinds(), networkKinds(), balancerKinds(), accountKinds())),
	}
}

func computeKinds() []*spec.Kind {
	return []*spec.Kind{
		{Name: "Folder", Scope: []string{"parent"}, Parent: "parent", Unique: true, MarkerLimit: markerLimit, Expand: expandPath,
			Fields: named(reference("parent", "Folder", spec.Nullable), spec.Field{Name: "path"}, spec.Field{Name: "note"})},
		{Name: "Template", ReferenceOnly: true, Fields: named()},
		{Name: "Cluster", Unique: true, MarkerLimit: markerLimit, Fields: named(
			spec.Field{Name: "note"},
			mirror("hosts", "Host", "cluster", spec.Members),
			links("datastores", "Datastore", spec.Members|spec.UnlinkFirst))},
		{Name: "Host", Unique: true, MarkerLimit: markerLimit, Fields: named(
			spec.Field{Name: "note"},
			spec.Field{Name: "cluster", Type: spec.Link, To: []string{"Cluster"}, Flags: spec.AtCreate, Default: spec.Ref{Name: "default"}})},
		{Name: "Pod", Unique: true, MarkerLimit: markerLimit, Fields: named(mirror("datastores", "Datastore", "pod", spec.Members))},
		{Name: "Datastore", Unique: true, HoldsData: true, MarkerLimit: markerLimit, Fields: named(
			mirror("clusters", "Cluster", "datastores", 0),
			spec.Field{Name: "pod", Type: spec.Link, To: []string{"Pod"}})},
		virtualMachine(),
	}
}

func virtualMachine() *spec.Kind {
	slot := spec.Field{Name: "slot", Type: spec.Int, Flags: spec.Required}
	groups := links("securityGroups", "SecurityGroup", spec.AtCreate)
	groups.SharedWith = "nics.port"
	network := reference("network", "Network", 0)
	network.Facts = []string{"reserved"}
	return &spec.Kind{Name: "VM", ShortNames: []string{"machine"}, Scope: []string{"folder"}, Parent: "folder", Unique: true,
		HoldsData: true, MarkerLimit: markerLimit, Needs: []spec.Need{{Via: "nics.network", Kind: "Subnet", Field: "network"}},
		Claims: []spec.Claim{addressClaim()}, Check: checkNotReserved, Implied: keepsRunning, Guest: guest(),
		Fields: named(
			reference("folder", "Folder", spec.Nullable),
			reference("cluster", "Cluster", spec.Nullable),
			reference("template", "Template", spec.CreateOnly|spec.Weak),
			spec.Field{Name: "cloudConfig", Flags: spec.CreateOnly | spec.MayBeSecret},
			spec.Field{Name: "firmware", Enum: []string{"bios", "efi"}, Default: "bios", Flags: spec.Immutable},
			spec.Field{Name: "cpus", Type: spec.Int, Default: int64(1), Effect: cpuEffect},
			spec.Field{Name: "hotAdd", Type: spec.Bool},
			spec.Field{Name: "powerState", Enum: []string{running, "stopped"}, Default: "stopped", Effect: powerEffect},
			spec.Field{Name: "password", Type: spec.Password},
			spec.Field{Name: "note"},
			spec.Field{Name: addressField, Flags: spec.ReadOnly},
			spec.Field{Name: "boot", Type: spec.Record, Fields: fields{
				{Name: "delay", Type: spec.Int}, {Name: "order", Type: spec.List, Of: spec.Text}}},
			spec.Field{Name: "dns", Type: spec.List, Of: spec.Text, Flags: spec.Unordered, Normalize: lowerCase},
			spec.Field{Name: "extra", Type: spec.Map, Of: spec.Text, Flags: spec.MayBeSecret,
				PlatformKey: func(key string) bool { return strings.HasPrefix(key, "platform.") },
				SecretKey:   func(key string) bool { return strings.HasPrefix(key, "secret.") }},
			spec.Field{Name: "aliases", Type: spec.Parts, Of: spec.Text},
			spec.Field{Name: disksField, Type: spec.Parts, Key: []string{"slot"}, Effect: diskEffect, Fields: fields{
				slot, {Name: "size", Type: spec.Size, Flags: spec.NeededToCreate}, reference("datastore", "Datastore", 0)}},
			spec.Field{Name: "nics", Type: spec.Parts, Key: []string{"slot"}, Fields: fields{
				slot, network, {Name: "ip"}, reference("port", "Port", 0), {Name: "model", Default: "virtio"}}},
			mirror("tags", "Tag", "vms", 0),
			groups)}
}

// tagKinds have no room for a marker.
func tagKinds() []*spec.Kind {
	tagged := links("vms", "VM", spec.Members|spec.Dissolves)
	tagged.Rivalry = &spec.Rivalry{Via: "category", Where: spec.Values{"single": true}}
	return []*spec.Kind{
		{Name: "Category", Unique: true, OnDemand: true, Fields: named(spec.Field{Name: "single", Type: spec.Bool, Flags: spec.Immutable})},
		{Name: "Tag", Unique: true, OnDemand: true, Scope: []string{"category"}, Parent: "category",
			Fields: named(reference("category", "Category", spec.Required|spec.Immutable), tagged)},
	}
}

// networkKinds, but for security groups, may repeat their names.
func networkKinds() []*spec.Kind {
	network := reference("network", "Network", spec.Required|spec.Immutable)
	subnet := reference("subnet", "Subnet", 0)
	subnet.Within = []string{"network"}
	return []*spec.Kind{
		{Name: "Network", MarkerLimit: markerLimit, Fields: named(
			spec.Field{Name: "mtu", Type: spec.Int, Default: int64(1500)},
			spec.Field{Name: "reserved", Type: spec.List, Of: spec.Text})},
		{Name: "Subnet", MarkerLimit: markerLimit, Scope: []string{"network"}, Distinct: [][]string{{"network", "cidr"}},
			Fields: named(network, spec.Field{Name: "cidr", Flags: spec.NeededToCreate | spec.Immutable})},
		{Name: "Port", MarkerLimit: markerLimit, Scope: []string{"network"},
			Fields: named(network, subnet, links("securityGroups", "SecurityGroup", spec.AtCreate))},
		{Name: "SecurityGroup", Unique: true, MarkerLimit: markerLimit, Fields: named(
			spec.Field{Name: "rules", Type: spec.Parts, Flags: spec.Deferrable, Fields: fields{
				{Name: "port", Type: spec.Int, Flags: spec.Required}, reference("remote", "SecurityGroup", 0)}})},
	}
}

func balancerKinds() []*spec.Kind {
	server := reference("server", "VM", spec.Weak)
	server.Take = &spec.Take{From: addressField, Into: addressField}
	return []*spec.Kind{
		{Name: "Balancer", Unique: true, MarkerLimit: markerLimit, Fields: named(spec.Field{Name: "note"})},
		{Name: "Pool", Unique: true, MarkerLimit: markerLimit, Scope: []string{"balancer"}, Lock: []string{"balancer"}, Fields: named(
			reference("balancer", "Balancer", spec.Required|spec.Immutable),
			spec.Field{Name: "members", Type: spec.Children, To: []string{"Member"}, Mirror: "pool"})},
		{Name: "Member", MarkerLimit: markerLimit, Scope: []string{"pool"}, Lock: []string{"pool"},
			Distinct: [][]string{{"pool", addressField, "port"}}, Fields: fields{
				reference("pool", "Pool", spec.Required|spec.Immutable),
				server,
				{Name: addressField, Flags: spec.NeededToCreate | spec.Immutable},
				{Name: "port", Type: spec.Int, Flags: spec.Required | spec.Immutable},
				{Name: "weight", Type: spec.Int, Default: int64(1)}}},
	}
}

func accountKinds() []*spec.Kind {
	groups := links("groups", "Group", 0)
	groups.Includes = "primaryGroup"
	return []*spec.Kind{
		{Name: "Group", Unique: true, MarkerLimit: markerLimit, Fields: named(mirror("users", "User", "groups", spec.Members))},
		{Name: "User", Unique: true, MarkerLimit: markerLimit, Fields: named(reference("primaryGroup", "Group", 0), groups)},
	}
}

func named(others ...spec.Field) fields { return append(fields{{Name: spec.NameField}}, others...) }

func reference(name, to string, flags spec.Flags) spec.Field {
	return spec.Field{Name: name, Type: spec.Reference, To: []string{to}, Flags: flags}
}

func links(name, to string, flags spec.Flags) spec.Field {
	return spec.Field{Name: name, Type: spec.Links, To: []string{to}, Flags: flags}
}

func mirror(name, to, writer string, flags spec.Flags) spec.Field {
	field := links(name, to, flags)
	field.Mirror = writer
	return field
}

func documented(kinds []*spec.Kind) []*spec.Kind {
	var describe func(fields)
	describe = func(all fields) {
		for i := range all {
			all[i].Doc = "The " + all[i].Name + "."
			describe(all[i].Fields)
		}
	}
	for _, kind := range kinds {
		kind.Doc = "A made-up " + kind.Name + "."
		describe(kind.Fields)
	}
	return kinds
}

func expandPath(declared spec.Values) (spec.Values, error) {
	if !declared.Has("path") {
		return declared, nil
	}
	if declared.Has("parent") || declared.Has(spec.NameField) {
		return nil, &spec.FieldError{Field: "path", Message: "it stands for parent and name: state one or the other"}
	}
	expanded := clone(declared)
	delete(expanded, "path")
	parent, name := path.Split(path.Clean("/" + declared.Text("path")))
	expanded[spec.NameField], expanded["parent"] = name, nil
	if parent != "/" {
		expanded["parent"] = spec.Ref{Name: path.Clean(parent)}
	}
	return expanded, nil
}

func lowerCase(value any) (any, error) { return strings.ToLower(value.(string)), nil }

const running = "running"

func cpuEffect(edit spec.Edit) (spec.Effect, error) {
	hot := edit.Live.Bool("hotAdd") && edit.Want.Int("cpus") > edit.Live.Int("cpus")
	if edit.Live.Text("powerState") == running && !hot {
		return spec.Restart, nil
	}
	return spec.Live, nil
}

func keepsRunning(_, want spec.Values, restart bool) spec.Values {
	if restart && want.Text("powerState") == running {
		return spec.Values{"powerState": running}
	}
	return nil
}

func powerEffect(edit spec.Edit) (spec.Effect, error) {
	if edit.Before == running {
		return spec.Restart, nil
	}
	return spec.Live, nil
}

func diskEffect(edit spec.Edit) (spec.Effect, error) {
	before, _ := edit.Before.(spec.Values)
	after, stays := edit.After.(spec.Values)
	switch {
	case !stays:
		return spec.DataLoss, nil
	case after.Size("size") < before.Size("size"):
		return "", errors.New("a disk cannot shrink")
	}
	return spec.Live, nil
}
