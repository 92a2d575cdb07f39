package simulator

import (
	"crypto/rand"
	"errors"
	"slices"
)

type resourceSet struct {
	ID             string           `json:"id"`
	Name           string           `json:"name"`
	Subjects       []string         `json:"subjects"`
	Objects        []string         `json:"objects"`
	Tags           []string         `json:"tags"`
	IPPools        []string         `json:"ipPools"`
	Limits         map[string]limit `json:"limits"`
	ShareByDefault bool             `json:"shareByDefault"`
}

// limit keeps whatever was sent as its total: the real server does not check it.
type limit struct {
	Total any   `json:"total,omitempty"`
	Usage int64 `json:"usage"`
}

// usage is an amount for each of cpus, memory, disk, disks and vms.
type usage map[string]int64

var resourceSetParams = fields{
	"subjects": opt(texts), "objects": opt(texts), "tags": opt(texts), "limits": opt(anyObject), "shareByDefault": opt(flag),
}

var resourceSetMethods = map[string]method{
	"resourceSet.create": {
		run: (*world).createResourceSet, detail: "name", invent: inventRecord,
		params: resourceSetParams.with(fields{"name": text}),
	},
	"resourceSet.set": {
		run:    onStored("resourceSet", (*world).setResourceSet),
		params: resourceSetParams.with(fields{"id": text, "name": opt(text), "ipPools": opt(texts)}),
	},
	"resourceSet.delete":        {run: onStored("resourceSet", (*world).deleteResourceSet), params: idOnly},
	"resourceSet.addObject":     editSetList("object", setObjects, appendEvenIfPresent),
	"resourceSet.removeObject":  editSetList("object", setObjects, without),
	"resourceSet.addSubject":    editSetList("subject", setSubjects, appendEvenIfPresent),
	"resourceSet.removeSubject": editSetList("subject", setSubjects, without),
}

func setObjects(set *resourceSet) *[]string                   { return &set.Objects }
func setSubjects(set *resourceSet) *[]string                  { return &set.Subjects }
func appendEvenIfPresent(list []string, item string) []string { return append(list, item) }

func editSetList(param string, list func(*resourceSet) *[]string, change func([]string, string) []string) method {
	return method{
		params: fields{"id": text, param: text}, detail: param,
		run: onStored("resourceSet", func(_ *world, set *resourceSet, r request) error {
			*list(set) = change(*list(set), r.text(param))
			return nil
		}),
	}
}

func (set *resourceSet) admits(account *user) bool {
	return account.Permission == permissionAdmin || slices.ContainsFunc(set.Subjects, func(subject string) bool {
		return subject == account.ID || slices.Contains(account.Groups, subject)
	})
}

func (w *world) listResourceSets(r request) (any, error) {
	return slices.DeleteFunc(all[*resourceSet](w.stored), func(set *resourceSet) bool { return !set.admits(r.user) }), nil
}

func (w *world) createResourceSet(r request) (any, error) {
	set := &resourceSet{
		ID: rand.Text()[:11], Subjects: []string{}, Objects: []string{}, Tags: []string{}, IPPools: []string{},
		Limits: map[string]limit{},
	}
	w.stored[set.ID] = set
	return set, w.setResourceSet(set, r)
}

func (w *world) setResourceSet(set *resourceSet, r request) error {
	if r.has("subjects") {
		w.revoke(func(a *acl) bool {
			machine := find[*vm](w.live, a.Object)
			dropped := slices.Contains(set.Subjects, a.Subject) && !slices.Contains(r.texts("subjects"), a.Subject)
			return dropped && machine != nil && machine.ResourceSet == set.ID
		})
	}
	if r.has("limits") {
		for name, old := range set.Limits {
			set.Limits[name] = limit{Usage: old.Usage}
		}
		for name, total := range r.object("limits") {
			set.Limits[name] = limit{Total: total, Usage: set.Limits[name].Usage}
		}
	}
	return setFields(set, r.args, "name", "subjects", "objects", "tags", "ipPools", "shareByDefault")
}

func (w *world) deleteResourceSet(set *resourceSet, _ request) error {
	for id, o := range w.live {
		if machine, ok := o.(*vm); ok && machine.ResourceSet == set.ID && w.cache[id] != nil {
			w.leaveSet(machine)
		}
	}
	delete(w.stored, set.ID)
	return nil
}

// checkSet requires the objects to be in the set, even for an admin.
func (w *world) checkSet(setID string, account *user, objects ...string) error {
	set := find[*resourceSet](w.stored, setID)
	if set == nil {
		return noSuchObject(setID, "resourceSet")
	}
	if !set.admits(account) || slices.ContainsFunc(objects, func(id string) bool { return !slices.Contains(set.Objects, id) }) {
		return unauthorized()
	}
	return nil
}

// checkQuota applies to everybody but admins.
func (set *resourceSet) checkQuota(wanted usage) error {
	for _, name := range sortedKeys(wanted) {
		total, limited := set.Limits[name].Total.(float64)
		if available := int64(total) - set.Limits[name].Usage; limited && wanted[name] > available {
			return &Error{codeQuota, "not enough resources in resource set", []dict{
				{"resourceSet": set.ID, "resourceType": name, "available": available, "requested": wanted[name]},
			}}
		}
	}
	return nil
}

// charge adds to the usage of the VM's set, if it has one; negative amounts release.
func (w *world) charge(machine *vm, amounts usage) {
	set := find[*resourceSet](w.stored, machine.ResourceSet)
	if set == nil {
		return
	}
	for name, amount := range amounts {
		if current, tracked := set.Limits[name]; tracked || amount > 0 {
			set.Limits[name] = limit{Total: current.Total, Usage: max(0, current.Usage+amount)}
		}
	}
}

// usageOf counts a whole VM, times sign.
func (w *world) usageOf(machine *vm, sign int64) usage {
	used := usage{"vms": sign, "cpus": sign * machine.CPUs.Number, "memory": sign * machine.Memory.Dynamic[1]}
	for _, disk := range w.disksOf(machine) {
		used["disks"] += sign
		used["disk"] += sign * disk.Size
	}
	return used
}

// leaveSet also drops every ACL on the VM, whoever granted it.
func (w *world) leaveSet(machine *vm) {
	if machine.ResourceSet == "" {
		return
	}
	w.charge(machine, w.usageOf(machine, -1))
	w.revoke(func(a *acl) bool { return a.Object == machine.ID })
	machine.ResourceSet = ""
	w.touch(machine)
}

func (w *world) moveToSet(machine *vm, setID string) error {
	if setID == cached[*vm](w, machine.ID).ResourceSet {
		return nil
	}
	if setID != "" && find[*resourceSet](w.stored, setID) == nil {
		return noSuchObject(setID, "resourceSet")
	}
	w.leaveSet(machine)
	if setID == "" {
		return nil
	}
	machine.ResourceSet = setID
	w.charge(machine, w.usageOf(machine, 1))
	w.touch(machine)
	w.barrier()
	return w.share(machine)
}

func (w *world) share(machine *vm) error {
	set := find[*resourceSet](w.stored, machine.ResourceSet)
	if set == nil {
		return errors.New("the vm is not in a resource set")
	}
	for _, subject := range set.Subjects {
		w.grant(subject, machine.ID, permissionAdmin)
	}
	return nil
}
