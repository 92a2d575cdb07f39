package simulator

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	imageDatastore = iota
	systemDatastore
	fileDatastore
	backupDatastore

	noDriver = "-"
)

var (
	datastoreTypes = []string{"IMAGE_DS", "SYSTEM_DS", "FILE_DS", "BACKUP_DS"}
	diskTypes      = []string{"FILE", "CDROM", "BLOCK", "RBD", "RBD_CDROM", "GLUSTER", "GLUSTER_CDROM", "SHEEPDOG", "SHEEPDOG_CDROM", "ISCSI"}
)

type datastore struct {
	object
	storage
	disabled         bool
	space            space
	clusters, images idSet
}

// storage is the part of a datastore that follows from its template.
type storage struct {
	role, diskType     int
	dsDriver, tmDriver string
}

// space is in MB.
type space struct{ total, free, used int }

func (inv *inventory) installDatastores() {
	p := install(inv, &pool[*datastore]{
		kind: kind{
			api: "datastore", tag: "DATASTORE", noun: "datastore", aclName: "DATASTORE", owned: true,
			encrypted: []string{"RESTIC_PASSWORD", "NETAPP_PASS", "PUREFA_API_TOKEN"},
			grant: func(u *user, o *object) right {
				return inv.grantedByVDC(u, vdcDatastores, o.id, inv.datastores.items[o.id].clusters)
			},
		},
		render: renderDatastore, accept: inv.updateDatastore, destroy: inv.deleteDatastore,
	})
	inv.datastores = p
	p.allocator("ti", inv.allocateDatastore)
	p.method("enable", "b", manage, func(c *call, ds *datastore) error {
		if ds.role != systemDatastore {
			return invalid("Only SYSTEM_DS can be disabled or enabled")
		}
		ds.disabled = !c.flag(1)
		return nil
	})
	for _, text := range []string{"NAME=system TYPE=SYSTEM_DS", "NAME=default TYPE=IMAGE_DS DS_MAD=fs", "NAME=files TYPE=FILE_DS DS_MAD=fs"} {
		inv.builtIn(inv.allocateDatastore, text+" TM_MAD="+choose(inv.Version610, "ssh", "local"), defaultCluster)
	}
	p.nextID = firstFreeID
}

// builtIn makes an object that oned is installed with.
func (inv *inventory) builtIn(allocate handler, params ...any) {
	if _, err := allocate(&call{user: inv.users.items[adminUser], params: params}); err != nil {
		panic("a built-in object is invalid: " + err.Error())
	}
}

// datastoreType takes any unknown word for an image datastore.
func datastoreType(word string) int {
	return max(slices.Index(datastoreTypes, strings.ToUpper(word)), imageDatastore)
}

func (inv *inventory) allocateDatastore(c *call) (any, error) {
	cl, err := inv.clusterFor(c.number(1))
	if err != nil {
		return nil, err
	}
	o, err := inv.datastores.admitTemplate(c)
	if err != nil {
		return nil, err
	}
	s := storage{role: datastoreType(o.tpl.get("TYPE")), dsDriver: o.tpl.get("DS_MAD"), tmDriver: o.tpl.get("TM_MAD")}
	switch {
	case s.role == systemDatastore && s.dsDriver != "":
		return nil, invalid("SYSTEM datastores cannot have DS_MAD defined.")
	case s.role != systemDatastore && s.dsDriver == "":
		return nil, invalid("No DS_MAD in template.")
	case s.role == backupDatastore:
		s.tmDriver = noDriver
	case s.tmDriver == "":
		return nil, invalid("No TM_MAD in template.")
	}
	if err := cmp.Or(s.useDatastoreDriver(o.tpl), inv.useTransferDriver(s, o.tpl)); err != nil {
		return nil, err
	}
	if err := s.useDiskType(o.tpl, cmp.Or(o.tpl.take("DISK_TYPE"), "FILE")); err != nil {
		return nil, err
	}
	if o.tpl.get("RESTRICTED_DIRS") == "" && o.tpl.get("SAFE_DIRS") == "" {
		o.tpl.setAll(vector{"RESTRICTED_DIRS": "/", "SAFE_DIRS": "/var/tmp"})
	}
	o.permissions[3] = true
	ds := &datastore{object: o, storage: s, clusters: idSet{}, images: idSet{}}
	inv.datastores.add(ds)
	cl.holdDatastore(ds, true)
	if ds.id >= firstFreeID || inv.Monitor {
		inv.measure(ds)
	}
	return ds.id, nil
}

func (inv *inventory) measure(ds *datastore) {
	inv.later(func(bool) {
		if ds.role != systemDatastore {
			ds.space = space{20480, 20480, 9720}
		} else if isYes(ds.tpl.get("SHARED")) {
			ds.space = space{4796800, 3333260, 1429920}
		}
	})
}

func (s *storage) useDiskType(tpl template, word string) error {
	if word == "" || s.role == fileDatastore || s.role == backupDatastore {
		return nil
	}
	if s.diskType = slices.Index(diskTypes, strings.ToUpper(word)); s.diskType < 0 {
		return invalid("Unknown DISK_TYPE in template.")
	}
	tpl.set("DISK_TYPE", diskTypes[s.diskType])
	return nil
}

func (inv *inventory) updateDatastore(ds *datastore, tpl template) error {
	s := ds.storage
	if word := tpl.get("TYPE"); word != "" && ds.id != 0 && s.role != backupDatastore {
		s.role = datastoreType(word)
	}
	tpl.set("TYPE", datastoreTypes[s.role])
	if err := s.useDiskType(tpl, tpl.take("DISK_TYPE")); err != nil {
		return err
	}
	// The driver's settings come back only if the template names the driver.
	if name := tpl.get("TM_MAD"); name != "" && s.role != backupDatastore {
		s.tmDriver = name
		if err := inv.useTransferDriver(s, tpl); err != nil {
			return err
		}
	}
	s.dsDriver = cmp.Or(tpl.get("DS_MAD"), s.dsDriver)
	tpl.setAll(vector{"TM_MAD": s.tmDriver, "DS_MAD": s.dsDriver})
	if err := s.useDatastoreDriver(tpl); err != nil {
		return err
	}
	if choose(s.role == systemDatastore, s.tmDriver != ds.tmDriver, s.dsDriver != ds.dsDriver) {
		ds.space = space{}
		if inv.Monitor {
			inv.measure(ds)
		}
	}
	ds.storage = s
	return nil
}

func (inv *inventory) deleteDatastore(_ *call, ds *datastore) error {
	if len(ds.images) > 0 {
		return inv.datastores.notDeleted("Datastore %d is not empty.", ds.id)
	}
	for id := range ds.clusters {
		inv.clusters.items[id].holdDatastore(ds, false)
	}
	inv.datastores.remove(ds)
	inv.dropFromVDCs(vdcDatastores, ds.id)
	return nil
}

func renderDatastore(d *document, ds *datastore) {
	d.ownership(&ds.object)
	d.fields("DS_MAD", ds.dsDriver, "TM_MAD", ds.tmDriver, "BASE_PATH", "/var/lib/one/datastores/"+strconv.Itoa(ds.id),
		"TYPE", ds.role, "DISK_TYPE", ds.diskType, "STATE", ds.disabled, "CLUSTERS", ds.clusters,
		"TOTAL_MB", ds.space.total, "FREE_MB", ds.space.free, "USED_MB", ds.space.used, "IMAGES", ds.images)
	d.template("TEMPLATE", ds.tpl)
}
