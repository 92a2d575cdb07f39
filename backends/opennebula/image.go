package opennebula

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const imageDisabled = "3"

var (
	imageTypes     = []string{"os", "cdrom", "datablock", "kernel", "ramdisk", "context", "backup", "filesystem"} // numbered as oned has them
	imageInUse     = []string{"2", "6", "8", "9", "10"}
	imageLifecycle = lifecycle{making: []string{"0", "4", "9", "10"}, deleting: []string{"7"}, failed: "5"}
)

// imageSource is given among the attributes at allocate, and read from the image's own elements.
var imageSource = bindings{
	bind("PATH", spec.Field{Name: "path", Flags: spec.CreateOnly | spec.MayBeSecret, Doc: "The URL, or path on the front-end, to copy it from."}),
	bind("SIZE", spec.Field{Name: "size", Type: spec.Size, Flags: spec.Immutable, Doc: "The size of an empty image. OpenNebula cannot resize one."}),
	bind("FORMAT", spec.Field{Name: "format", Flags: spec.CreateOnly, Doc: "The format of an empty image, such as raw or qcow2."}),
	bind("FS", spec.Field{Name: "filesystem", Flags: spec.CreateOnly, Doc: "The file system to make on an empty image, such as ext4."}),
}

func image() *kind {
	k := &kind{
		Kind: spec.Kind{
			Name: "Image", Doc: "A disk image or a file in a datastore.", ShortNames: []string{"img"},
			Scope: []string{"owner"}, Unique: true, HoldsData: true, Terraform: terraform("image"),
			Fields: append(imageSource.fields(), cloneOf,
				readOnly("inUse", spec.Bool, "Whether a VM has it, or it is being cloned."),
				readOnly("hasSnapshots", spec.Bool, "Whether it has snapshots."),
			),
			Check: checkImage, Warn: warnOfImageFormat,
			CheckCreate: func(want spec.Values) error {
				if len(slices.DeleteFunc([]string{"path", "size", "cloneOf"}, func(field string) bool { return want[field] == nil })) != 1 {
					return &spec.FieldError{Field: "path", Message: "to create an image give either path, to copy one, or size, for an empty one, or cloneOf"}
				}
				return nil
			},
			Unexported: func(live spec.Values) []string {
				if live.Text("path") != "" {
					return []string{"size", "format", "filesystem"}
				}
				return nil
			},
		},
		pool: imagePool, owned: true, lockable: true, restrictedAs: "IMAGE",
		bound: bindings{
			bind("DEV_PREFIX", spec.Field{Name: "devicePrefix", Doc: "The bus on which a guest sees it, as the start of its device's name: vd, sd or hd."}).formerAttribute(),
			bind("DRIVER", spec.Field{Name: "diskDriver", Doc: "The hypervisor's driver for it, such as raw or qcow2, if that is not its format."}).formerAttribute(),
		},
		properties: []property{
			{
				Field: spec.Field{
					Name: "datastore", Type: spec.Reference, Flags: spec.NeededToCreate | spec.Immutable, To: []string{"Datastore"},
					Facts: []string{"type", "driver", "diskFormat"}, Doc: "Where it is kept.",
				},
				read: func(_ *conn, element *node) any { return spec.Ref{Kind: "Datastore", ID: element.get("DATASTORE_ID")} },
			},
			{
				Field: spec.Field{Name: "type", Enum: imageTypes, Doc: "What it holds. A new image without one is os if it has a path, and otherwise datablock."},
				read:  numberedWord("TYPE", imageTypes),
				set: func(ctx context.Context, h handle, holds any) error {
					return h.do(ctx, "chtype", strings.ToUpper(format(holds)))
				},
			},
			{
				Field: spec.Field{Name: "persistent", Type: spec.Bool, Doc: "A persistent image is used by one VM at a time, and keeps what that writes."},
				read:  elementIs("PERSISTENT", "1"),
				set:   sendAs("persistent"),
			},
			{
				Field: spec.Field{Name: "enabled", Type: spec.Bool, Doc: "Whether new VMs can use it."},
				read:  func(_ *conn, element *node) any { return element.get("STATE") != imageDisabled },
				set:   sendAs("enable"),
			},
		},
		attributes: attributeMap{platform: keys("ERROR FROM_APP(_MD5|_NAME)? SAVED_(DISK|IMAGE|VM)_ID SAVE_AS_HOT")},
		read:       readImage, allocate: allocateImage,
		lifecycle: &imageLifecycle,
	}
	k.attributes.leaveTo(imageSource)
	k.attributes.reserve("TYPE", "type")
	k.attributes.reserve("PERSISTENT", "persistent")
	k.attributes.reserve("SOURCE TM_MAD", "")
	return k
}

func readImage(_ *conn, element *node, object *backends.Object) {
	values := imageSource.read(element, object.Values)
	if strings.ContainsAny(values.Text("path"), "@?") {
		delete(values, "path") // such a URL may hold a password or a signature
		object.Undeclarable = append(object.Undeclarable, "a path that may hold a secret")
	}
	values["inUse"], values["hasSnapshots"] = slices.Contains(imageInUse, element.get("STATE")), element.first("SNAPSHOTS/SNAPSHOT") != nil
	object.External = values["type"] == "backup"
	object.Losses = append(
		[]string{fmt.Sprintf("its content (%s)", values.Size("size"))},
		snapshotLosses(element.all("SNAPSHOTS/SNAPSHOT"), "")...)
}

func snapshotLosses(snapshots []*node, of string) []string {
	var losses []string
	for _, snapshot := range snapshots {
		losses = append(losses, fmt.Sprintf("snapshot %q%s", snapshot.get("NAME"), of))
	}
	return losses
}

func allocateImage(ctx context.Context, h handle, values spec.Values, p *patch) (string, error) {
	if values["cloneOf"] != nil {
		return cloneImage(ctx, h, values, p)
	}
	document := imageSource.write(p.whole(), values)
	document.set("PERSISTENT", format(values["persistent"]))
	switch {
	case values.Text("type") != "":
		document.set("TYPE", strings.ToUpper(values.Text("type")))
	case values.Text("path") != "":
		document.set("TYPE", "OS")
	default:
		document.set("TYPE", "DATABLOCK")
	}
	datastoreID := objectID(values.Ref("datastore").ID)
	store, err := h.fetch(ctx, "DATASTORE", "one.datastore.info", datastoreID)
	if err != nil {
		return "", err
	}
	// Until it is first monitored a datastore has no room at all, as far as oned knows.
	skipCapacityCheck := store.get("TOTAL_MB") == "0"
	return h.allocate(ctx, document, datastoreID, skipCapacityCheck)
}

// isFile reports whether images of a type belong in a datastore of files, and cannot be disks.
func isFile(imageType string) bool {
	return imageType == "kernel" || imageType == "ramdisk" || imageType == "context"
}

func checkImage(p spec.Proposal) []spec.FieldError {
	var f findings
	holds, had, store := p.Want.Text("type"), p.Live.Text("type"), p.Read(p.Want.Ref("datastore"))
	if isFile(holds) && p.Changes("persistent") && p.Want.Bool("persistent") {
		f.add("persistent", "an image of the type %s cannot be persistent", holds)
	}
	if p.Live == nil {
		switch storeType := store.Text("type"); {
		case holds == "backup":
			f.add("type", "only a backup of a VM makes an image of this type")
		case storeType == "system", storeType == "backup":
			f.add("datastore", "a %s datastore takes no new images: name one of the type image or file", storeType)
		case storeType != "" && isFile(holds) != (storeType == "file"):
			f.add("datastore", "the types kernel, ramdisk and context belong in a datastore of the type file, and the others in one of the type image")
		case (isFile(holds) || holds == "cdrom") && p.Want["path"] == nil && p.Want["cloneOf"] == nil:
			f.add("path", "it is needed to create an image of the type %s", holds)
		case p.Want["size"] == spec.Bytes(0):
			f.add("size", "it must be more than 0")
		case p.Want["cloneOf"] != nil:
			return checkClone(p)
		}
		return f
	}
	if p.Changes("type") {
		if isFile(holds) != isFile(had) || had == "filesystem" || holds == "filesystem" || holds == "backup" {
			f.add("type", "OpenNebula cannot turn the type %s into %s: use --replace", had, holds)
		} else if holds == "cdrom" && p.Live.Bool("hasSnapshots") {
			f.add("type", "an image with snapshots must be os or datablock: delete them in OpenNebula first")
		}
	}
	for _, field := range []string{"persistent", "enabled"} {
		if p.Changes(field) && p.Live.Bool("inUse") {
			f.add(field, "it cannot change while the image is in use: take it off its VMs and apply first")
		}
	}
	if p.Changes("persistent") && store.Text("driver") == "lvm" {
		f.add("persistent", "it cannot change in a datastore with the driver lvm")
	} else if p.Changes("persistent") && !p.Want.Bool("persistent") && p.Live.Bool("hasSnapshots") {
		f.add("persistent", "an image with snapshots stays persistent: delete them in OpenNebula first")
	}
	return f
}

func warnOfImageFormat(p spec.Proposal) []spec.FieldError {
	var f findings
	if stated := p.Stated.Text("format"); p.Live == nil && stated != "" {
		if forced := p.Read(p.Want.Ref("datastore")).Text("diskFormat"); forced != "" && forced != stated {
			f.add("format", "the image will be %s, as all in its datastore are, and not %s", forced, stated)
		}
	}
	return f
}
