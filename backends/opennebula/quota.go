package opennebula

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// The two limits that are not amounts.
const (
	defaultLimit = "-1"
	noLimit      = "-2"
)

// quota is one section of a user's or group's quotas.
type quota struct {
	field, doc string
	vector     string // as in VM_QUOTA/VM
	per, kind  string // the field that names the object which each entry is about, and its kind
	limits     bindings
}

func limit(key, name string, of spec.Type, doc string) binding {
	return bind(key, spec.Field{Name: name, Type: of, Flags: spec.Nullable, Doc: doc + "; null is the installation's default."})
}

var (
	vmQuota = quota{field: "quotas", doc: "Limits on its VMs, taken together.", vector: "VM", limits: bindings{
		limit("VMS", "vms", spec.Int, "The number of VMs"),
		limit("CPU", "cpu", spec.Decimal, "Their CPU"),
		limit("MEMORY", "memory", spec.Size, "Their memory"),
		limit("RUNNING_VMS", "runningVms", spec.Int, "The number of running VMs"),
		limit("RUNNING_CPU", "runningCpu", spec.Decimal, "The CPU of running VMs"),
		limit("RUNNING_MEMORY", "runningMemory", spec.Size, "The memory of running VMs"),
		limit("SYSTEM_DISK_SIZE", "systemDiskSize", spec.Size, "Their disks on system datastores"),
	}}
	objectQuotas = []quota{
		{field: "datastoreQuotas", doc: "Limits by datastore.", vector: "DATASTORE", per: "datastore", kind: "Datastore", limits: bindings{
			limit("IMAGES", "images", spec.Int, "The number of images"),
			limit("SIZE", "size", spec.Size, "Their size"),
		}},
		{field: "networkQuotas", doc: "Limits by network.", vector: "NETWORK", per: "network", kind: "VirtualNetwork", limits: bindings{
			limit("LEASES", "leases", spec.Int, "The number of addresses"),
		}},
		{field: "imageQuotas", doc: "Limits by image.", vector: "IMAGE", per: "image", kind: "Image", limits: bindings{
			limit("RVMS", "runningVms", spec.Int, "The number of VMs that use it"),
		}},
	}
)

func quotaFields() []spec.Field {
	fields := []spec.Field{readOnly("superuser", spec.Bool, "Whether it is oneadmin, which has no quotas."), vmQuota.describe(spec.Record)}
	for _, q := range objectQuotas {
		field := q.describe(spec.Parts)
		field.Key, field.Flags = []string{q.per}, spec.Deferrable
		// A datastore's owner may have a quota on it.
		about := spec.Field{
			Name: q.per, Type: spec.Reference, Flags: spec.Required | spec.Weak | spec.Deferrable, To: []string{q.kind},
			Doc: "The " + q.per + " to which the limits apply.",
		}
		field.Fields = slices.Insert(field.Fields, 0, about)
		fields = append(fields, field)
	}
	return fields
}

func (q quota) describe(shape spec.Type) spec.Field {
	unlimited := spec.Field{Name: "unlimited", Type: spec.List, Of: spec.Text, Flags: spec.Unordered, Doc: "The limits that do not apply, whatever the default."}
	for _, l := range q.limits {
		unlimited.Enum = append(unlimited.Enum, l.Name)
	}
	return spec.Field{Name: q.field, Doc: q.doc, Type: shape, Fields: append(q.limits.fields(), unlimited), Normalize: q.normalize}
}

// normalize has an unlimited entry clear the amount that it replaces.
func (q quota) normalize(value any) (any, error) {
	limits := maps.Clone(record(value))
	for _, l := range q.limits {
		if strings.HasPrefix(format(limits[l.Name]), "-") {
			return nil, fmt.Errorf("%s is negative: write null for the default, or list it under unlimited", l.Name)
		}
	}
	for _, name := range limits.Texts("unlimited") {
		if limits[name] != nil {
			return nil, fmt.Errorf("%s has a limit, and is listed under unlimited too", name)
		}
		limits[name] = nil
	}
	return limits, nil
}

// entries leaves out the VM quotas that oned 7 keeps for single clusters.
func (q quota) entries(account *node) []*node {
	return slices.DeleteFunc(account.all(q.vector+"_QUOTA/"+q.vector), func(entry *node) bool { return entry.get("CLUSTER_IDS") != "" })
}

func (q quota) read(entry *node) spec.Values {
	limits := spec.Values{}
	for _, l := range q.limits {
		switch text := entry.get(l.key); text {
		case defaultLimit:
		case noLimit:
			limits["unlimited"] = append(limits.List("unlimited"), l.Name)
		default:
			if amount, ok := l.parse(text); ok {
				limits[l.Name] = amount
			}
		}
	}
	return limits
}

// hasOtherLimits reports whether an entry of the VM quota sets a limit that no field holds.
func hasOtherLimits(entry *node) bool {
	return slices.ContainsFunc(entry.children, func(limit *node) bool {
		hasField := entry.get("CLUSTER_IDS") == "" && slices.ContainsFunc(vmQuota.limits, func(l binding) bool { return l.key == limit.name })
		return !hasField && entry.first(limit.name+"_USED") != nil && trim(limit.text) != defaultLimit
	})
}

func readQuotas(account *node, object *backends.Object) {
	values := object.Values
	values["superuser"] = object.ID == "0"
	if slices.ContainsFunc(account.all("VM_QUOTA/VM"), hasOtherLimits) {
		object.Undeclarable = append(object.Undeclarable, "quotas by cluster or device")
	}
	for _, entry := range vmQuota.entries(account) {
		if limits := vmQuota.read(entry); len(limits) > 0 {
			values[vmQuota.field] = limits
		}
	}
	for _, q := range objectQuotas {
		var parts []any
		for _, entry := range q.entries(account) {
			// An entry without limits only counts what is in use.
			if limits := q.read(entry); len(limits) > 0 {
				limits[q.per] = spec.Ref{Kind: q.kind, ID: entry.get("ID")}
				parts = append(parts, limits)
			}
		}
		values[q.field] = parts
	}
}

func checkQuotas(p spec.Proposal) (f findings) {
	for _, q := range append([]quota{vmQuota}, objectQuotas...) {
		if p.Live.Bool("superuser") && p.Changes(q.field) {
			f.add(q.field, "OpenNebula sets no quotas for its own administrator, or that one's group")
		}
	}
	return f
}

// write gives every limit, since oned resets those that it is not sent.
func (q quota) write(limits spec.Values) *node {
	entry := &node{name: q.vector}
	for _, l := range q.limits {
		switch {
		case limits[l.Name] != nil:
			entry.set(l.key, format(limits[l.Name]))
		case slices.Contains(limits.Texts("unlimited"), l.Name):
			entry.set(l.key, noLimit)
		default:
			entry.set(l.key, defaultLimit)
		}
	}
	return entry
}

func updateQuotas(ctx context.Context, h handle, call backends.Call) error {
	document := newDocument()
	if call.Values.Has(vmQuota.field) {
		entry := vmQuota.write(call.Want.Record(vmQuota.field))
		for _, live := range vmQuota.entries(native(call)) {
			// Limits that have no field here, such as those on PCI devices, stay as they are.
			for _, other := range live.children {
				if entry.first(other.name) == nil && !strings.HasSuffix(other.name, "_USED") {
					entry.set(other.name, other.text)
				}
			}
		}
		document.children = append(document.children, entry)
	}
	for _, q := range objectQuotas {
		for _, change := range call.Parts[q.field] {
			about := change.After
			if about == nil {
				about = change.Before
			}
			entry := q.write(record(change.After))
			entry.set("ID", record(about).Ref(q.per).ID)
			document.children = append(document.children, entry)
		}
	}
	if document.empty() {
		return nil
	}
	return h.do(ctx, "quota", document)
}
