package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultLimit = -1
	unlimited    = -2
)

// quotaKey names an entry of a section. The VM section has a single one.
type quotaKey struct {
	section string
	id      int
}

var (
	vmQuota       = quotaKey{section: "VM"}
	quotaSections = []string{"DATASTORE", "NETWORK", "VM", "IMAGE"}
	quotaMetrics  = map[string][]string{
		"DATASTORE": {"IMAGES", "SIZE"},
		"NETWORK":   {"LEASES"},
		"IMAGE":     {"RVMS"},
		"VM":        {"VMS", "RUNNING_VMS", "CPU", "RUNNING_CPU", "MEMORY", "RUNNING_MEMORY", "SYSTEM_DISK_SIZE"},
	}
	pciMetrics = []string{"PCI_DEV", "PCI_NIC", "RUNNING_PCI_DEV", "RUNNING_PCI_NIC"}
)

// usage holds amounts by entry and metric: what is used, or the limits that are not the default.
type usage map[quotaKey]map[string]float64

// account is a user or a group.
type account struct {
	id    int
	group bool
}

type ledger map[account]usage

func (u usage) add(key quotaKey, metric string, amount float64) {
	if u[key] == nil {
		u[key] = map[string]float64{}
	}
	u[key][metric] += amount
}

func (inv *inventory) metrics(section string) []string {
	return slices.Concat(quotaMetrics[section], choose(section == "VM" && !inv.Version610, pciMetrics, nil))
}

func (img *image) usage() usage {
	return usage{{"DATASTORE", img.datastore.id}: {"IMAGES": 1, "SIZE": float64(img.size)}}
}

func (v *vm) usage() usage {
	used := usage{}
	for metric, amount := range map[string]float64{"VMS": 1, "CPU": v.cpu(), "MEMORY": v.memory()} {
		used.add(vmQuota, metric, amount)
		if !v.in(vmStopped, vmSuspended, vmPoweredOff, vmUndeployed) {
			used.add(vmQuota, "RUNNING_"+metric, amount)
		}
	}
	for _, disk := range v.hardware.vectors("DISK") {
		if isVolatile(disk) || disk[choose(isYes(disk["CLONE"]), "CLONE_TARGET", "LN_TARGET")] == "SYSTEM" {
			used.add(vmQuota, "SYSTEM_DISK_SIZE", decimal(disk["SIZE"]))
		}
	}
	for _, id := range v.hardware.texts("DISK/IMAGE_ID") {
		used.add(quotaKey{"IMAGE", number(id)}, "RVMS", 1)
	}
	for _, id := range v.hardware.texts("NIC/NETWORK_ID") {
		used.add(quotaKey{"NETWORK", number(id)}, "LEASES", 1)
	}
	return used
}

// accounts are those that an object is charged to. oneadmin and its group are charged nothing.
func (o *object) accounts() []account {
	return slices.DeleteFunc([]account{{o.uid, false}, {o.gid, true}}, func(a account) bool { return a.id == 0 })
}

func (l ledger) charge(o *object, cost func() usage) {
	for _, a := range o.accounts() {
		if l[a] == nil {
			l[a] = usage{}
		}
		for key, amounts := range cost() {
			for metric, amount := range amounts {
				l[a].add(key, metric, amount)
			}
		}
	}
}

// ledger counts usage afresh, which no change of owner or state can put out of step.
func (inv *inventory) ledger() ledger {
	l := ledger{}
	for _, v := range inv.vms.items {
		if v.state != vmDone {
			l.charge(&v.object, v.usage)
		}
	}
	for _, img := range inv.images.items {
		l.charge(&img.object, img.usage)
	}
	return l
}

func (inv *inventory) limitsOf(a account) usage {
	if g, found := inv.groups.items[a.id]; found && a.group {
		return g.limits
	}
	if u, found := inv.users.items[a.id]; found && !a.group {
		return u.limits
	}
	return nil
}

// checkQuotas refuses more usage by an object's owner or group if it would pass a limit.
func (inv *inventory) checkQuotas(caller *user, o *object, more usage) error {
	return inv.checkAccounts(caller, o.accounts(), more)
}

func (inv *inventory) checkAccounts(caller *user, accounts []account, more usage) error {
	for _, a := range accounts {
		limits := inv.limitsOf(a)
		if len(limits) == 0 {
			continue
		}
		used := inv.ledger()[a]
		for key, amounts := range more {
			for _, metric := range quotaMetrics[key.section] {
				limit, limited := limits[key][metric]
				if limited && limit >= 0 && amounts[metric] > 0 && used[key][metric]+amounts[metric] > limit {
					return forbid(caller, fmt.Sprintf("%s [%d] limit of %s reached for %s quota in %s.",
						choose(a.group, "group", "user"), a.id, formatDecimal(limit), metric, key.section))
				}
			}
		}
	}
	return nil
}

// setLimits replaces each entry that is sent, so the limits left out of it go back to the default.
func (inv *inventory) setLimits(limits usage, text string) error {
	tpl, err := inv.parse(text)
	if err != nil {
		return refuse("%s", err)
	}
	for _, section := range quotaSections {
		for _, fields := range tpl.vectors(section) {
			id, err := strconv.Atoi(choose(section == "VM", "0", fields["ID"]))
			key, entry := quotaKey{section, id}, map[string]float64{}
			for _, metric := range inv.metrics(section) {
				limit, unreadable := strconv.ParseFloat(cmp.Or(fields[metric], "-1"), 64)
				if cmp.Or(err, unreadable) != nil || limit < 0 && limit != defaultLimit && limit != unlimited {
					return refuse("Negative limits or bad format in quota %s", section)
				}
				if limit != defaultLimit {
					entry[metric] = limit
				}
			}
			if limits[key] = entry; len(entry) == 0 {
				delete(limits, key)
			}
		}
	}
	return nil
}

// renderQuotas shows the entries that have a limit or are in use.
func (inv *inventory) renderQuotas(d *document, a account, limits usage) {
	if d.call.usage == nil {
		d.call.usage = inv.ledger()
	}
	used := d.call.usage[a]
	keys := slices.AppendSeq(slices.Collect(maps.Keys(limits)), maps.Keys(used))
	slices.SortFunc(keys, func(a, b quotaKey) int { return cmp.Or(strings.Compare(a.section, b.section), a.id-b.id) })
	keys = slices.Compact(keys)
	for _, section := range quotaSections {
		d.element(section+"_QUOTA", func() {
			for _, key := range keys {
				if key.section == section {
					d.element(section, func() { d.vectorFields(inv.quotaEntry(key, limits[key], used[key])) })
				}
			}
		})
	}
}

func (inv *inventory) quotaEntry(key quotaKey, limits, used map[string]float64) vector {
	entry := vector{}
	if key != vmQuota {
		entry["ID"] = strconv.Itoa(key.id)
	}
	for _, metric := range inv.metrics(key.section) {
		limit, limited := limits[metric]
		entry[metric], entry[metric+"_USED"] = formatAmount(choose(limited, limit, defaultLimit)), formatAmount(used[metric])
	}
	return entry
}

// formatAmount writes a fraction with two decimals: 1.5 reads back as 1.50.
func formatAmount(amount float64) string {
	return strings.TrimSuffix(fmt.Sprintf("%.2f", amount), ".00")
}

// renderListedQuotas is for pools, where quotas follow their user or group as a sibling.
func (inv *inventory) renderListedQuotas(d *document, a account, limits usage) {
	d.element("QUOTAS", func() {
		d.fields("ID", a.id)
		inv.renderQuotas(d, a, limits)
	})
}

func renderDefaultQuotas(d *document, holder string) {
	d.element("DEFAULT_"+holder+"_QUOTAS", func() {
		for _, section := range quotaSections {
			d.empty(section + "_QUOTA")
		}
	})
}
