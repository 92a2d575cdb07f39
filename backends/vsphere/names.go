package vsphere

import (
	"cmp"
	"maps"
	"slices"

	"github.com/invctl/invctl/spec"
)

// vCenter keeps names apart within a folder, whatever the kinds of the objects: a VM cannot be called as a folder beside it.
// A port group is in its switch's folder. A kind's Scope says less than that, since it also decides what a document matches.

type reader = func(spec.Ref) spec.Values

// nameClaims say where a kind's names must be unique, beyond its Scope.
func nameClaims(k *kind) []spec.Claim {
	inFolder := func(place func(spec.Values, reader) spec.Values) spec.Claim {
		return spec.Claim{Name: "name", Field: spec.NameField, Held: func(object spec.Values, read reader) []any {
			if folder := place(object, read); folder != nil && object.Text(spec.NameField) != "" {
				return []any{spec.Values{"folder": folder, spec.NameField: object[spec.NameField]}}
			}
			return nil
		}}
	}
	ofType := func(folderType string) spec.Claim {
		return inFolder(func(object spec.Values, read reader) spec.Values { return folderOf(object, "folder", folderType, read) })
	}
	switch k.Name {
	case kindDatacenter:
		return []spec.Claim{ofType(folderOfDatacenters)}
	case kindFolder:
		return []spec.Claim{inFolder(func(folder spec.Values, read reader) spec.Values {
			return folderOf(folder, "parent", folder.Text("type"), read)
		})}
	case kindVM:
		return []spec.Claim{inFolder(func(vm spec.Values, read reader) spec.Values {
			if vm.Bool("isInVApp") || read(vm.Ref("resourcePool")).Bool("isVApp") {
				return nil
			}
			return folderOf(vm, "folder", folderOfVMs, read)
		})}
	case kindCluster:
		return []spec.Claim{ofType(folderOfHosts)}
	case kindDatastore:
		return []spec.Claim{ofType(folderOfDatastores)}
	case kindSwitch, kindNetwork:
		return []spec.Claim{ofType(folderOfNetworks)}
	case kindPortGroup:
		return []spec.Claim{inFolder(func(group spec.Values, read reader) spec.Values {
			return folderOf(read(group.Ref("switch")), "folder", folderOfNetworks, read)
		})}
	case kindHost:
		return []spec.Claim{{Name: "host name", Field: spec.NameField}, inFolder(func(host spec.Values, read reader) spec.Values {
			if host["cluster"] != nil {
				return nil
			}
			return folderOf(host, "folder", folderOfHosts, read)
		})}
	}
	return nil
}

// folderOf tells the folder that a field puts an object in from all others. It is nil if that is not known.
func folderOf(object spec.Values, field, folderType string, read reader) spec.Values {
	switch datacenter := datacenterOf(object, read); {
	case object.Ref(field) != spec.Ref{}:
		return spec.Values{"id": object[field]}
	case object[field] != nil:
		return nil
	case folderType == folderOfDatacenters, datacenter != spec.Ref{}:
		return spec.Values{"top": folderType, "of": datacenter}
	}
	return nil
}

// datacenterOf is the one that an object states or, failing that, the one of something that it is in.
func datacenterOf(object spec.Values, read reader) spec.Ref {
	found := object.Ref("datacenter")
	for _, name := range []string{"folder", "cluster", "host", "resourcePool"} {
		if found == (spec.Ref{}) {
			found = read(object.Ref(name)).Ref("datacenter")
		}
	}
	return found
}

// checkSwitchMove looks at the names of the port groups, which move with their switch and have no step of their own in that.
func checkSwitchMove(r *review) {
	if r.isNew() || !r.sets("folder") {
		return
	}
	own := map[string]bool{}
	for _, group := range r.Referrers(kindPortGroup, "switch", r.Self) {
		own[group.Text(spec.NameField)] = true
	}
	for _, in := range [][2]string{{kindFolder, "parent"}, {kindSwitch, "folder"}, {kindNetwork, "folder"}, {kindPortGroup, "folder"}} {
		others := r.Referrers(in[0], "datacenter", r.Want.Ref("datacenter"))
		for _, ref := range sortedRefs(others) {
			other, name := others[ref], others[ref].Text(spec.NameField)
			if !own[name] || other.Ref("switch") == r.Self || in[0] == kindFolder && other.Text("type") != folderOfNetworks {
				continue
			}
			if in[0] == kindPortGroup {
				other = r.Read(other.Ref("switch"))
			}
			switch other.Ref(in[1]) {
			case r.Want.Ref("folder"):
				r.report("folder", "the switch takes its port group %q along, and that folder has a %s of this name: rename one of them first", name, in[0])
			case r.Live.Ref("folder"):
				if r.StatedFor(ref) != nil {
					r.report("folder", "%s can have its name only once the switch has left: move the switch first, in a run of its own", r.named(ref))
				}
			}
		}
	}
}

func sortedRefs(objects map[spec.Ref]spec.Values) []spec.Ref {
	return slices.SortedFunc(maps.Keys(objects), func(a, b spec.Ref) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Name, b.Name)) })
}
