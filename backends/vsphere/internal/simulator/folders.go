package simulator

import (
	"slices"

	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (v *vcenter) handleFolders() {
	returning(v, func(c *call, parent *mo.Folder, request *types.CreateFolder) (reference, error) {
		return c.createFolder(parent, request.Name)
	})
	returning(v, func(c *call, parent *mo.Folder, request *types.CreateDatacenter) (reference, error) {
		return c.createDatacenter(parent, request.Name)
	})
	handle(v, func(c *call, folder *mo.Folder, request *types.MoveIntoFolder_Task) error {
		return eachInTurn(v, request.List, func(entity *mo.ManagedEntity) error { return c.moveIntoFolder(entity, folder) })
	})
}

func holds(folder *mo.Folder, kind string) bool {
	return slices.ContainsFunc(folder.ChildType, func(allowed string) bool {
		return isA(kind, allowed) && (kind != "StoragePod" || allowed == kind)
	})
}

// nameInFolder checks that a folder can take a new object, and returns the object's stored name.
func (v *vcenter) nameInFolder(folder *mo.Folder, kind, sent string) (string, error) {
	if !holds(folder, kind) {
		return "", notSupported("the folder " + folder.Name + " cannot hold a " + kind)
	}
	return v.freeName(reference{Type: kind}, &folder.Self, sent)
}

func (v *vcenter) addFolder(parent reference, name string, childTypes ...string) reference {
	return v.add(parent, &vcsim.Folder{Folder: mo.Folder{ChildType: childTypes}}, name)
}

func (v *vcenter) createFolder(parent *mo.Folder, sent string) (reference, error) {
	name, err := v.nameInFolder(parent, "Folder", sent)
	if err != nil {
		return reference{}, err
	}
	return v.addFolder(parent.Self, name, parent.ChildType...), nil
}

func (v *vcenter) createDatacenter(parent *mo.Folder, sent string) (reference, error) {
	name, err := v.nameInFolder(parent, "Datacenter", sent)
	if err != nil {
		return reference{}, err
	}
	dc := &vcsim.Datacenter{}
	v.add(parent.Self, dc, name)
	dc.VmFolder = v.addFolder(dc.Self, "vm", "Folder", "VirtualMachine", "VirtualApp")
	dc.HostFolder = v.addFolder(dc.Self, "host", "Folder", "ComputeResource")
	dc.DatastoreFolder = v.addFolder(dc.Self, "datastore", "Folder", "Datastore", "StoragePod")
	dc.NetworkFolder = v.addFolder(dc.Self, "network", "Folder", "Network", "DistributedVirtualSwitch")
	return dc.Self, nil
}

func (v *vcenter) moveIntoFolder(entity *mo.ManagedEntity, folder *mo.Folder) error {
	if entity.Self.Type != "Datacenter" && v.datacenterOf(entity.Self) != v.datacenterOf(folder.Self) {
		return notSupported(entity.Name + " cannot move to another datacenter")
	}
	if host := get[mo.HostSystem](v, entity.Self); host != nil {
		return v.makeStandalone(host, folder)
	}
	moving := []reference{entity.Self}
	if dvs := get[mo.DistributedVirtualSwitch](v, entity.Self); dvs != nil {
		moving = append(moving, dvs.Portgroup...)
	}
	if err := v.checkMove(entity, folder); err != nil {
		return err
	}
	for _, each := range all[mo.ManagedEntity](v, moving) {
		if err := v.checkUnique(each.Name, folder.ChildEntity, each.Self); err != nil {
			return err
		}
	}
	for _, each := range all[mo.ManagedEntity](v, moving) {
		v.setParent(each, &folder.Self)
	}
	return nil
}

func (v *vcenter) checkMove(entity *mo.ManagedEntity, folder *mo.Folder) error {
	subfolder := get[mo.Folder](v, entity.Self)
	switch {
	case isBuiltIn(entity) || entity.Parent == nil || entity.Parent.Type != "Folder" && entity.Parent.Type != "StoragePod":
		return notSupported(entity.Name + " cannot be moved into a folder")
	case entity.Self.Type == "DistributedVirtualPortgroup":
		return notSupported("a port group moves with its switch")
	case !holds(folder, entity.Self.Type), entity.Self.Type == "Folder" && !slices.Equal(subfolder.ChildType, folder.ChildType):
		return notSupported("the folder " + folder.Name + " cannot hold " + entity.Name)
	case slices.Contains(v.ancestors(folder.Self), entity.Self):
		return refuse(&types.InvalidFolder{Target: folder.Self}, "The folder %s cannot be moved into itself.", entity.Name)
	}
	return nil
}
