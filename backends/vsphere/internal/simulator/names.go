package simulator

import (
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) handleNames() {
	handle(v, func(c *call, this *mo.ManagedEntity, request *types.Rename_Task) error {
		return c.rename(this, request.NewName)
	})
	handle(v, func(c *call, this *mo.Datastore, request *types.RenameDatastore) error {
		return c.rename(&this.ManagedEntity, request.NewName)
	})
}

// unescape takes each valid escape sequence as one, and any other percent sign as itself.
func unescape(name string) string {
	var plain []byte
	for i := 0; i < len(name); i++ {
		if name[i] == '%' && i+2 < len(name) {
			if decoded, err := hex.DecodeString(name[i+1 : i+3]); err == nil {
				plain, i = append(plain, decoded...), i+2
				continue
			}
		}
		plain = append(plain, name[i])
	}
	return string(plain)
}

func escape(plain string) string {
	plain = strings.ReplaceAll(plain, "%", "%25")
	return strings.ReplaceAll(strings.ReplaceAll(plain, "/", "%2f"), `\`, "%5c")
}

// storedName is the name that vCenter reports for one that a client sent.
func storedName(kind, sent string) (string, error) {
	plain, limit := unescape(sent), 80
	switch kind {
	case "Folder", "Datacenter":
		limit = 79
	case "Datastore":
		limit = 42
	}
	length := utf8.RuneCountInString(plain)
	if length == 0 || length > limit || !utf8.ValidString(plain) || strings.ContainsFunc(plain, unicode.IsControl) ||
		kind == "Datastore" && strings.ContainsAny(sent, `/\%`) {
		return "", refuse(&types.InvalidName{Name: sent}, "'%s' is invalid or exceeds the maximum number of characters permitted.", sent)
	}
	return escape(plain), nil
}

func (v *vcenter) named(name string, among []reference) *mo.ManagedEntity {
	for _, ref := range among {
		if entity := v.entity(ref); entity != nil && entity.Name == name {
			return entity
		}
	}
	return nil
}

// checkUnique refuses a name that one of the rivals has, other than self.
func (v *vcenter) checkUnique(name string, rivals []reference, self reference) error {
	if holder := v.named(name, without(slices.Clone(rivals), self)); holder != nil {
		return refuse(&types.DuplicateName{Name: name, Object: holder.Self}, "The name '%s' already exists.", name)
	}
	return nil
}

// rivals are the objects whose names an object of some type cannot take under a parent.
func (v *vcenter) rivals(kind string, parent *reference) []reference {
	if parent == nil {
		return nil
	}
	var rivals []reference
	if siblings := v.childList(*parent, kind); siblings != nil {
		rivals = *siblings
	}
	if kind == "Datastore" {
		return slices.Concat(rivals, v.datacenterOf(*parent).Datastore)
	}
	return rivals
}

// freeName checks the name sent for an object under a parent, and returns its stored form. A new object's self has
// only a type.
func (v *vcenter) freeName(self reference, parent *reference, sent string) (string, error) {
	name, err := storedName(self.Type, sent)
	if err != nil {
		return "", err
	}
	return name, v.checkUnique(name, v.rivals(self.Type, parent), self)
}

// isBuiltIn is true of the root folder, a datacenter's four folders and a root resource pool.
func isBuiltIn(entity *mo.ManagedEntity) bool {
	switch entity.Self.Type {
	case "Folder":
		return entity.Parent == nil || entity.Parent.Type == "Datacenter"
	case "ResourcePool":
		return isA(entity.Parent.Type, "ComputeResource")
	}
	return false
}

func (v *vcenter) rename(entity *mo.ManagedEntity, sent string) error {
	if isBuiltIn(entity) || slices.Contains([]string{"HostSystem", "ComputeResource", "Network"}, entity.Self.Type) {
		return notSupported(entity.Name + " cannot be renamed")
	}
	name, err := v.freeName(entity.Self, entity.Parent, sent)
	if err != nil {
		return err
	}
	v.setName(entity, name)
	if isA(entity.Self.Type, "Network") {
		v.reindex(v.datacenterOf(entity.Self))
	}
	return nil
}

// setName also sets the copies that each type keeps of its name.
func (v *vcenter) setName(entity *mo.ManagedEntity, name string) {
	old, object := entity.Name, v.lookup(entity.Self)
	entity.Name = name
	if vm := as[mo.VirtualMachine](object); vm != nil {
		vm.Config.Name, vm.Summary.Config.Name, vm.Config.ChangeVersion = name, name, v.nextVersion()
	}
	if pool := as[mo.ResourcePool](object); pool != nil {
		pool.Summary.GetResourcePoolSummary().Name = name
	}
	if network := as[mo.Network](object); network != nil {
		network.Name, network.Summary = name, &types.NetworkSummary{Network: &entity.Self, Name: name, Accessible: true}
	}
	if group := as[mo.DistributedVirtualPortgroup](object); group != nil {
		group.Config.Name, group.Config.ConfigVersion = name, v.nextVersion()
	}
	if dvs := as[mo.DistributedVirtualSwitch](object); dvs != nil {
		config := dvs.Config.GetDVSConfigInfo()
		config.Name, dvs.Summary.Name, config.ConfigVersion = name, name, v.nextVersion()
	}
	if datastore := as[mo.Datastore](object); datastore != nil {
		v.renameDatastore(datastore, old)
	}
}
