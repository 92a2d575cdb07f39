package simulator

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	imageReady          = 1
	imageUsed           = 2
	imageDisabled       = 3
	imageLocked         = 4
	imageError          = 5
	imageDeleting       = 7
	imageUsedPersistent = 8

	devicePrefix = "sd"
	// pathSize is the size in MB of whatever file a PATH names: the simulator opens nothing.
	pathSize = 1024
)

const (
	imageOS = iota
	imageCDROM
	imageDatablock
)

var imageTypes = []string{"OS", "CDROM", "DATABLOCK", "KERNEL", "RAMDISK", "CONTEXT"}

type image struct {
	object
	role, size, state                int
	persistent                       bool
	source, path, format, filesystem string
	datastore                        *datastore
	vms                              map[int]int // how many disks each VM has of it
}

func (inv *inventory) installImages() {
	p := install(inv, &pool[*image]{
		kind: kind{
			api: "image", tag: "IMAGE", noun: "image", aclName: "IMAGE", unique: perOwner, allocateCode: codeAllocate,
			owned: true, lockable: true, filtered: true, restricted: []string{"SOURCE"},
		},
		render:  inv.renderImage,
		destroy: func(c *call, img *image) error { return inv.deleteImage(img, c.flag(1)) },
	})
	inv.images = p
	p.allocator("ti?b", inv.allocateImage)
	p.deriver("clone", "n?i", &p.nextID, func(c *call, img *image) (any, error) {
		id := param(c, 2, -1)
		ds, err := inv.datastores.open(c, choose(id == -1, img.datastore.id, id), use)
		if err != nil {
			return nil, err
		}
		return inv.cloneImage(c, img, c.text(1), ds)
	})
	p.method("persistent", "b", manage, func(c *call, img *image) error {
		if !img.idle() {
			return invalid("Could not make image %s: Image cannot be in state %s.",
				choose(c.flag(1), "persistent", "non-persistent"), choose(len(img.vms) > 0, "USED", "LOCKED"))
		}
		img.persistent = c.flag(1)
		return nil
	})
	p.method("enable", "b", manage, func(c *call, img *image) error {
		if !img.idle() && img.state != imageError {
			return invalid("An image in state %d cannot be enabled or disabled.", img.state)
		}
		img.state = choose(c.flag(1), imageReady, imageDisabled)
		return nil
	})
	p.method("chtype", "n", manage, func(c *call, img *image) error {
		role := slices.Index(imageTypes, strings.ToUpper(c.text(1)))
		if role < 0 || isFile(role) != isFile(img.role) {
			return refuse("The image cannot have the type %s.", c.text(1))
		}
		img.role = role
		return nil
	})
}

func isFile(role int) bool    { return role > imageDatablock }
func (img *image) idle() bool { return img.state == imageReady || img.state == imageDisabled }

func (inv *inventory) allocateImage(c *call) (any, error) {
	ds, err := inv.datastores.open(c, c.number(1), use)
	if err != nil {
		return nil, err
	}
	if ds.role == systemDatastore {
		return nil, inv.images.notAllocated(invalid("New images can only be allocated in a files or image datastore."))
	}
	tpl, err := inv.parseNew(c.text(0))
	if err != nil {
		return nil, err
	}
	size := choose(tpl.get("PATH") != "", pathSize, number(tpl.get("SIZE")))
	switch role := slices.Index(imageTypes, strings.ToUpper(tpl.get("TYPE"))); {
	case (role == imageCDROM || isFile(role)) && tpl.get("PATH") == "" && tpl.get("SOURCE") == "":
		return nil, invalid("Cannot parse image SIZE: Either PATH or SOURCE are required for %s", imageTypes[role])
	case size <= 0 && tpl.get("SOURCE") == "":
		return nil, invalid("Cannot parse image SIZE: Wrong number or missing SIZE attribute.")
	case size > ds.space.free && !c.flag(2):
		return nil, refuse("Not enough space in datastore")
	}
	o, err := inv.images.admitTemplate(c)
	if err != nil {
		return nil, err
	}
	img := &image{object: o, size: size, datastore: ds}
	if err := img.takeFields(); err != nil {
		return nil, inv.images.notAllocated(err)
	}
	return inv.storeImage(c, img)
}

// takeFields moves what is not an attribute out of a new image's template.
func (img *image) takeFields() error {
	tpl := img.tpl
	img.role = slices.Index(imageTypes, strings.ToUpper(cmp.Or(tpl.take("TYPE"), "OS")))
	img.source, img.path, img.format, img.filesystem = tpl.take("SOURCE"), tpl.take("PATH"), tpl.take("FORMAT"), tpl.take("FS")
	writable := img.role == imageOS || img.role == imageDatablock
	img.persistent = isYes(tpl.take("PERSISTENT")) && writable
	tpl.drop("SIZE", "DRIVER", "TM_MAD")
	if tpl.setDefault("DEV_PREFIX", devicePrefix); !writable {
		tpl.drop("DEV_PREFIX")
	}
	switch driver := img.datastore.tpl.get("DRIVER"); {
	case img.role < 0:
		return invalid("Unknown image TYPE.")
	case isFile(img.role) != (img.datastore.role == fileDatastore):
		return invalid("An image of type %s cannot be in a datastore of type %s.", imageTypes[img.role], datastoreTypes[img.datastore.role])
	case img.source != "" && (img.path != "" || img.format == ""):
		return invalid("SOURCE needs a FORMAT and no PATH.")
	case img.source != "":
	case img.path != "":
		img.format = "" // the driver finds it out
	case driver != "":
		img.format = driver
		tpl.set("DRIVER", driver)
	default:
		img.format = cmp.Or(img.format, "raw")
	}
	return nil
}

func (inv *inventory) storeImage(c *call, img *image) (any, error) {
	if err := inv.checkQuotas(c.user, &img.object, img.usage()); err != nil {
		return nil, err
	}
	img.state, img.vms = imageLocked, map[int]int{}
	img.datastore.images[inv.images.add(img)] = true
	inv.later(func(failed bool) {
		switch {
		case img.state != imageLocked:
		case failed:
			img.fail("Error creating datablock: " + driverFailure)
		default:
			img.state, img.source, img.format = imageReady, cmp.Or(img.source, "dummy_path"), cmp.Or(img.format, "raw")
		}
	})
	return img.id, nil
}

func (img *image) fail(message string) {
	img.state = imageError
	img.recordError(message)
}

func (inv *inventory) cloneImage(c *call, original *image, name string, ds *datastore) (any, error) {
	if ds.role != imageDatastore {
		return nil, refuse("An image cannot be cloned to datastore %d.", ds.id)
	}
	if original.state != imageReady && original.state != imageUsed {
		return nil, inv.images.notAllocated(invalid("Image %d cannot be cloned now.", original.id))
	}
	if err := inv.images.admit(c, name); err != nil {
		return nil, err
	}
	img := *original
	img.object, img.datastore, img.path, img.source = newObject(c.user, name, original.tpl.clone()), ds, original.source, ""
	return inv.storeImage(c, &img)
}

func (inv *inventory) deleteImage(img *image, force bool) error {
	if len(img.vms) > 0 {
		return inv.images.notDeleted("There are %d VMs using it.", len(img.vms))
	}
	if img.state == imageLocked && !force {
		return &failure{codeInternal, img.id, "Image locked, use --force flag to remove the image. Force delete may leave some files on Datastore"}
	}
	img.state = imageDeleting
	inv.later(func(failed bool) {
		if failed {
			img.fail(driverFailure)
		} else if inv.images.items[img.id] == img {
			inv.images.remove(img)
			delete(img.datastore.images, img.id)
		}
	})
	return nil
}

func (img *image) acquire(vmID int) error {
	switch img.state {
	case imageReady, imageUsed:
		img.vms[vmID]++
		img.state = choose(img.persistent, imageUsedPersistent, imageUsed)
		return nil
	case imageUsedPersistent:
		return invalid("Cannot acquire image %d, it is persistent and already in use", img.id)
	}
	return invalid("Cannot acquire image %d, it is in state %d", img.id, img.state)
}

func (img *image) release(vmID int) {
	if img.vms[vmID]--; img.vms[vmID] <= 0 {
		delete(img.vms, vmID)
	}
	if len(img.vms) == 0 {
		img.state = imageReady
	}
}

// describe fills in a DISK that uses the image.
func (img *image) describe(disk vector) {
	ds, cdrom := img.datastore, img.role == imageCDROM
	disk.inherit(ds.tpl.get, "ALLOW_ORPHANS", "PERSISTENT_SNAPSHOTS", "DISK_TYPE", "CLONE_TARGET", "LN_TARGET", "CEPH_HOST", "POOL_NAME")
	for key, text := range (vector{
		"IMAGE": img.name, "IMAGE_ID": strconv.Itoa(img.id), "IMAGE_STATE": strconv.Itoa(img.state), "SOURCE": img.source,
		"DATASTORE": ds.name, "DATASTORE_ID": strconv.Itoa(ds.id), "CLUSTER_ID": ds.clusters.String(), "TM_MAD": ds.tmDriver,
		"ORIGINAL_SIZE": strconv.Itoa(img.size), "SIZE": cmp.Or(disk["SIZE"], strconv.Itoa(img.size)), "DISK_SNAPSHOT_TOTAL_SIZE": "0",
		"FORMAT": img.format, "DRIVER": img.format, "TYPE": choose(cdrom, "CDROM", diskTypes[ds.diskType]),
		"CLONE": yesNo(!img.persistent && !cdrom), "SAVE": yesNo(img.persistent), "READONLY": yesNo(cdrom || isYes(disk["READONLY"])),
		"DEV_PREFIX": cmp.Or(disk["DEV_PREFIX"], img.tpl.get("DEV_PREFIX"), choose(cdrom, "", devicePrefix)),
	}) {
		if text != "" {
			disk[key] = text
		}
	}
	if img.persistent {
		disk["PERSISTENT"] = "YES"
	}
}

func (inv *inventory) renderImage(d *document, img *image) {
	vms := idSet{}
	for id := range img.vms {
		vms[id] = true
	}
	d.ownership(&img.object)
	d.fields("TYPE", img.role, "DISK_TYPE", img.datastore.diskType, "PERSISTENT", img.persistent, "REGTIME", img.created)
	d.fields(inv.on7("MODTIME", img.created)...)
	d.fields("SOURCE", img.source, "PATH", img.path, "FORMAT", img.format, "FS", img.filesystem, "SIZE", img.size,
		"STATE", img.state, "PREV_STATE", choose(img.state == imageLocked, 0, img.state), "RUNNING_VMS", len(vms),
		"CLONING_OPS", 0, "CLONING_ID", -1, "TARGET_SNAPSHOT", -1, "DATASTORE_ID", img.datastore.id, "DATASTORE", img.datastore.name,
		"VMS", vms, "CLONES", "", "APP_CLONES", "")
	d.template("TEMPLATE", img.tpl)
	d.empty("SNAPSHOTS", "BACKUP_INCREMENTS", "BACKUP_DISK_IDS")
}
