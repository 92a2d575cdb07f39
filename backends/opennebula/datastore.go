package opennebula

import (
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

var datastoreTypes = []string{"image", "system", "file", "backup"} // numbered as oned has them

func datastore() *kind {
	k := &kind{
		Kind: spec.Kind{
			Name: "Datastore", Doc: "Storage for images, for the disks of running VMs, for files or for backups.",
			ShortNames: []string{"ds"}, Unique: true, HoldsData: true, Terraform: terraform("datastore"),
			Fields: []spec.Field{
				{Name: "type", Enum: datastoreTypes, Flags: spec.Immutable, Default: "image", Doc: "What it holds."},
				{Name: "enabled", Type: spec.Bool, Doc: "Whether new VMs are placed on it. Only a system datastore can be disabled."},
				clustersField("datastores"),
			},
			Expand: checkDatastore, CheckCreate: checkNewDatastore,
			Unexported: func(live spec.Values) []string {
				if live.Text("type") == "system" {
					return nil
				}
				return []string{"enabled"}
			},
		},
		api: "datastore", element: "DATASTORE", builtin: []string{"0", "1", "2"}, owned: true,
		unguarded: []string{"VirtualMachine"},
		bound: bindings{
			bind("DS_MAD", spec.Field{Name: "driver", Doc: "The datastore driver, such as fs or ceph. A system datastore has none."}),
			bind("TM_MAD", spec.Field{Name: "transferDriver", Doc: "The transfer driver, such as local, shared or ceph."}),
		},
		attributes: attributeMap{platform: keys(`ALLOW_ORPHANS PERSISTENT_SNAPSHOTS RESTRICTED_DIRS SAFE_DIRS SHARED DRIVER TM_MAD_SYSTEM
			(DISK_TYPE|CLONE_TARGET|LN_TARGET)(_\w+)? DS_MIGRATE DS_LIVE_MIGRATE DS_MIGRATE_SNAP`)},
		read: func(_ *conn, element *node, object *backends.Object) {
			object.Values["type"] = word(datastoreTypes, element.get("TYPE"))
			object.Values["enabled"] = element.get("STATE") == "0"
		},
		patch: func(p *patch, call backends.Call) error {
			if call.Action != backends.Create {
				return nil
			}
			// oned takes any word that it does not know, such as "system", for IMAGE_DS.
			return p.set("TYPE", strings.ToUpper(call.Values.Text("type"))+"_DS")
		},
		setters:  map[string]setter{"enabled": sendAs("enable")},
		allocate: allocateInCluster,
	}
	k.attributes.reserve("TYPE", "type")
	k.attributes.reserve("BASE_PATH", "")
	return k
}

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
		return &spec.FieldError{Field: "driver", Message: "is needed to create a datastore, unless its type is system"}
	case holds != "backup" && want.Text("transferDriver") == "":
		return &spec.FieldError{Field: "transferDriver", Message: "is needed to create a datastore, unless its type is backup"}
	}
	return nil
}
