package opennebula

import (
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

var datastoreTypes = []string{"image", "system", "file", "backup"} // numbered as oned has them

func datastore() *kind {
	k := &kind{
		Kind: spec.Kind{
			Name: "Datastore", Doc: "Storage for images, for the disks of running VMs, for files or for backups.",
			ShortNames: []string{"ds"}, Unique: true, HoldsData: true, Terraform: terraform("datastore"),
			Fields: []spec.Field{
				clustersField("datastores"),
				readOnly("hasImages", spec.Bool, "Whether it holds any image."),
			},
			Expand: checkDatastore, CheckCreate: checkNewDatastore, Check: checkDatastoreChange,
			Unexported: func(live spec.Values) []string {
				if live.Text("type") == "system" {
					return nil
				}
				return []string{"enabled"}
			},
		},
		pool: datastorePool, builtin: []string{"0", "1", "2"}, owned: true,
		bound: bindings{
			bind("DS_MAD", spec.Field{Name: "driver", Doc: "The datastore driver, such as fs or ceph. A system datastore has none."}),
			bind("TM_MAD", spec.Field{Name: "transferDriver", Doc: "The transfer driver, such as local, shared or ceph."}),
			bind("DISK_TYPE", spec.Field{
				Name: "diskType", Normalize: kit.Text(upperCase), Doc: "How the hypervisor reaches its disks, such as FILE, BLOCK or RBD. Some transfer drivers set it.",
			}).formerAttribute(),
			bind("DRIVER", spec.Field{Name: "diskFormat", Doc: "The format of all its disks, such as raw or qcow2. Some transfer drivers set it."}).formerAttribute(),
			bind("RESTRICTED_DIRS", spec.Field{Name: "restrictedDirs", Doc: "The directories that no image may be copied from, separated by spaces."}).formerAttribute(),
			bind("SAFE_DIRS", spec.Field{Name: "safeDirs", Doc: "The exceptions to restrictedDirs, separated by spaces."}).formerAttribute(),
		},
		properties: []property{
			{
				Field: spec.Field{Name: "type", Enum: datastoreTypes, Flags: spec.Immutable, Default: "image", Doc: "What it holds."},
				read:  numberedWord("TYPE", datastoreTypes),
			},
			{
				Field: spec.Field{Name: "enabled", Type: spec.Bool, Doc: "Whether new VMs are placed on it. Only a system datastore can be disabled."},
				read:  elementIs("STATE", "0"),
				set:   sendAs("enable"),
			},
		},
		attributes: attributeMap{platform: keys(`ALLOW_ORPHANS PERSISTENT_SNAPSHOTS SHARED TM_MAD_SYSTEM
			DISK_TYPE_\w+ (CLONE|LN)_TARGET(_\w+)? DS_MIGRATE DS_LIVE_MIGRATE DS_MIGRATE_SNAP`)},
		patch: func(p *patch, call backends.Call) error {
			if call.Action != backends.Create {
				return nil
			}
			// oned takes any word that it does not know, such as "system", for IMAGE_DS.
			return p.set("TYPE", strings.ToUpper(call.Values.Text("type"))+"_DS")
		},
		read: func(_ *conn, element *node, object *backends.Object) {
			object.Values["hasImages"] = element.first("IMAGES/ID") != nil
		},
		allocate: allocateInCluster,
	}
	k.attributes.reserve("TYPE", "type")
	k.attributes.reserve("BASE_PATH", "")
	return k
}

func upperCase(text string) (string, error) { return storable(strings.ToUpper(text)) }

func checkDatastore(declared spec.Values) (spec.Values, error) {
	switch holds := declared.Text("type"); {
	case holds == "system" && declared.Text("driver") != "":
		return nil, &spec.FieldError{Field: "driver", Message: "a system datastore has only a transferDriver"}
	case holds != "system" && holds != "" && declared["enabled"] == false:
		return nil, &spec.FieldError{Field: "enabled", Message: "only a system datastore can be disabled"}
	}
	return declared, nil
}

func checkNewDatastore(want spec.Values) error {
	switch holds := want.Text("type"); {
	case holds != "system" && want.Text("driver") == "":
		return &spec.FieldError{Field: "driver", Message: "it is needed to create a datastore, unless its type is system"}
	case holds != "backup" && want.Text("transferDriver") == "":
		return &spec.FieldError{Field: "transferDriver", Message: "it is needed to create a datastore, unless its type is backup"}
	}
	return nil
}

var (
	// diskTypes are those that each type of datastore can have.
	diskTypes = map[string][]string{
		"image":  {"FILE", "BLOCK", "ISCSI", "RBD", "GLUSTER", "SHEEPDOG", "FILESYSTEM"},
		"system": {"FILE", "BLOCK", "RBD", "FILESYSTEM"},
	}
	// layoutKeys say where a datastore's images lie.
	layoutKeys = keys("LVM_THIN_ENABLE NFS_AUTO_(ENABLE|HOST|PATH|OPTS)")
)

func checkDatastoreChange(p spec.Proposal) []spec.FieldError {
	var f findings
	holds := p.Want.Text("type")
	if p.Changes("enabled") && p.Want["enabled"] == false && holds != "system" {
		f.add("enabled", "only a system datastore can be disabled")
	}
	if p.Changes("driver") && p.Want.Text("driver") != "" && holds == "system" {
		f.add("driver", "a system datastore has only a transferDriver")
	}
	if diskType := p.Want.Text("diskType"); p.Changes("diskType") && diskType != "" && !slices.Contains(diskTypes[holds], diskType) {
		if diskTypes[holds] == nil {
			f.add("diskType", "a %s datastore has none", holds)
		} else {
			f.add("diskType", "it must be one of %s", strings.Join(diskTypes[holds], ", "))
		}
	}
	f.refuseClearing(p, "driver", "transferDriver")
	for _, key := range changedKeys(p, "attributes") {
		if p.Live.Bool("hasImages") && layoutKeys.MatchString(key) {
			f.add("attributes", "%s cannot change while the datastore holds images", key)
		}
	}
	return f
}
