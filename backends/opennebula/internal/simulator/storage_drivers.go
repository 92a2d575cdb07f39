package simulator

import "cmp"

// transferDriver holds what a stock oned writes into the datastores that use a TM_MAD.
type transferDriver struct {
	link, clone, orphans, format, diskType string
	local, overSSH, noSnapshots            bool
	migrations                             int // how many of migrationKeys are YES
}

var migrationKeys = []string{"DS_MIGRATE", "DS_LIVE_MIGRATE", "DS_MIGRATE_SNAP"}

var transferDrivers = map[string]transferDriver{
	"dummy":         {link: "NONE", clone: "SYSTEM", migrations: 3},
	"shared":        {link: "NONE", clone: "SYSTEM", orphans: "FORMAT", overSSH: true, migrations: 3},
	"qcow2":         {link: "NONE", clone: "SYSTEM", orphans: "FORMAT", format: "qcow2", overSSH: true, migrations: 3},
	"ssh":           {link: "SYSTEM", clone: "SYSTEM", orphans: "YES", local: true, migrations: 3},
	"local":         {link: "SYSTEM", clone: "SYSTEM", orphans: "FORMAT", local: true, migrations: 3},
	"ceph":          {link: "NONE", clone: "SELF", orphans: "mixed", format: "raw", overSSH: true},
	"lvm":           {link: "NONE", clone: "SELF", orphans: "YES", format: "raw", diskType: "BLOCK", migrations: 1},
	"fs_lvm":        {link: "SYSTEM", clone: "SYSTEM", format: "raw", diskType: "BLOCK", migrations: 1},
	"fs_lvm_ssh":    {link: "SYSTEM", clone: "SYSTEM", orphans: "YES", format: "raw", diskType: "BLOCK", noSnapshots: true, migrations: 2},
	"iscsi_libvirt": {link: "NONE", clone: "SELF", format: "raw"},
	"dev":           {link: "NONE", clone: "NONE", format: "raw"},
}

// datastoreDrivers holds the attributes that each DS_MAD requires.
var datastoreDrivers = map[string][]string{
	"dummy": nil, "fs": nil, "lvm": nil,
	"ceph":          {"DISK_TYPE", "BRIDGE_LIST"},
	"dev":           {"DISK_TYPE"},
	"iscsi_libvirt": {"DISK_TYPE", "ISCSI_HOST"},
	"restic":        {"RESTIC_PASSWORD"},
	"rsync":         {"RSYNC_HOST", "RSYNC_USER"},
}

func unknownDriver(key, name string) error {
	return invalid("%s named \"%s\" is not defined in oned.conf", key, name)
}

func (s *storage) useDatastoreDriver(tpl template) error {
	if s.role == systemDatastore {
		s.dsDriver = noDriver
		tpl.drop("DS_MAD")
		return nil
	}
	required, known := datastoreDrivers[s.dsDriver]
	if !known {
		return unknownDriver("DS_MAD", s.dsDriver)
	}
	for _, key := range required {
		if tpl.get(key) == "" {
			return invalid("The driver %s requires the attribute %s.", s.dsDriver, key)
		}
	}
	return nil
}

func (inv *inventory) useTransferDriver(s storage, tpl template) error {
	if s.role == backupDatastore {
		return nil
	}
	driver, known := transferDrivers[s.tmDriver]
	if !known {
		return unknownDriver("TM_MAD", s.tmDriver)
	}
	settings := vector{"ALLOW_ORPHANS": cmp.Or(driver.orphans, "NO")}
	if !inv.Version610 {
		settings["PERSISTENT_SNAPSHOTS"] = yesNo(!driver.noSnapshots)
	}
	if s.role == systemDatastore {
		tpl.drop("LN_TARGET", "CLONE_TARGET")
		settings["SHARED"] = yesNo(!driver.local)
		for i, key := range choose(inv.Version610, migrationKeys[:1], migrationKeys) {
			settings[key] = yesNo(i < driver.migrations)
		}
	} else {
		tpl.drop("SHARED")
		settings["LN_TARGET"], settings["CLONE_TARGET"] = driver.link, driver.clone
		settings.inherit(vector{"DRIVER": driver.format, "DISK_TYPE": driver.diskType}.get, "DRIVER", "DISK_TYPE")
		if driver.overSSH {
			tpl.setAll(vector{"TM_MAD_SYSTEM": "ssh", "LN_TARGET_SSH": "SYSTEM", "CLONE_TARGET_SSH": "SYSTEM", "DISK_TYPE_SSH": "FILE"})
		}
	}
	tpl.setAll(settings)
	return nil
}
