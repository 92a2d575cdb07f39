package openstack

import (
	"errors"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// A server's security groups are those of its ports. Nova puts a port that it makes into the default group, unless
// it is making the server too. No comparison would show that, so the steps that correct it are repeated until they work.

func isFiltered(port record) bool { return port["port_security_enabled"] != false }

func groupIDs(server spec.Values) []string {
	var ids []string
	for _, group := range server.Refs("securityGroups") {
		ids = append(ids, group.ID)
	}
	return ids
}

// novaTakesGroups is false where Nova would fail the server: for a network without port security, and another project's group.
func (w *writer) novaTakesGroups(networkIDs, groups []string) (bool, error) {
	for _, id := range networkIDs {
		if found, err := w.fetch(networks.only("port_security_enabled"), id); err != nil || !isFiltered(found) {
			return false, err
		}
	}
	for _, id := range groups {
		if found, err := w.fetch(securityGroups.only(), id); err != nil || w.isForeign(found) {
			return false, err
		}
	}
	return true, nil
}

// ungrouped is the create of a server that boots in the default group.
type ungrouped struct {
	marker string
	values spec.Values
}

// regroupNewPorts moves the ports that Nova made for a new server from the default group to the server's.
// If the reply to the create was lost, the first link does this.
func (w *writer) regroupNewPorts(name, marker string) error {
	stored, found := w.ungrouped.Load(name)
	if !found || !strings.HasPrefix(marker, stored.(ungrouped).marker) {
		return nil
	}
	declared := stored.(ungrouped).values
	var plugged []record
	err := w.insist(func() (err error) {
		plugged, err = w.newReader(w.ctx).where(ports, "device_id", w.id)
		return err
	})
	for _, port := range plugged {
		given := slices.ContainsFunc(declared.Records("nics"), func(nic spec.Values) bool { return nic.Ref("port").ID == port.id() })
		if !given && isFiltered(port) {
			err = errors.Join(err, w.replaceGroups(port, groupIDs(declared)))
		}
	}
	w.ungrouped.Delete(name)
	return err
}

func (w *writer) replaceGroups(port record, groups []string) error {
	return w.insistOnPut(ports, port.id(), record{"security_groups": spec.ListOf(groups)})
}

// readyPort puts a port that is to be plugged in into the groups. Nova would leave it out of them, and say nothing.
func (w *writer) readyPort(id string, groups []string) (record, error) {
	port, err := w.freePort(id)
	if err != nil || !isFiltered(port) {
		return port, err
	}
	return port, w.setPortGroups(port, true, groups...)
}

func linkServerGroup(w *writer, join bool) error {
	if err := w.regroupNewPorts(w.native.text("name"), w.Live.Marker); err != nil {
		return err
	}
	plugged, err := serverPorts(w.newReader(w.ctx), w.native)
	if err != nil {
		return err
	}
	plugged = slices.DeleteFunc(plugged, func(port record) bool { return !isFiltered(port) })
	if join && len(plugged) == 0 {
		return errors.New("the server has no NIC with port security, so no group can filter it: give it one first")
	}
	for _, port := range plugged {
		err := w.setPortGroups(port, join, w.Other.ID)
		if join && err != nil && len(plugged) > 1 { // with one port in the group, the server counts as a member
			err = w.insist(func() error {
				fresh, err := w.fetch(ports, port.id())
				if err != nil {
					return err
				}
				return w.setPortGroups(fresh, join, w.Other.ID)
			})
		}
		if err != nil {
			return err
		}
	}
	w.noteGroup(join)
	return nil
}

// groupsForNewNICs returns the groups that all filtered ports are in, and whether there is such a port.
// It goes by the ports that the server had before this run took any away.
func (w *writer) groupsForNewNICs(plugged []record) (groups []string, filtered bool) {
	if shared, found := w.sharedGroups.Load(w.id); found {
		return shared.([]string), true
	}
	for _, port := range plugged {
		if own := port.texts("security_groups"); isFiltered(port) && !filtered {
			groups, filtered = own, true
		} else if isFiltered(port) {
			groups = slices.DeleteFunc(groups, func(id string) bool { return !slices.Contains(own, id) })
		}
	}
	if filtered {
		w.sharedGroups.Store(w.id, groups)
	}
	return groups, filtered
}

// noteGroup keeps groupsForNewNICs up to date with a link.
func (w *writer) noteGroup(join bool) {
	if shared, found := w.sharedGroups.Load(w.id); found {
		groups := slices.DeleteFunc(slices.Clone(shared.([]string)), func(id string) bool { return id == w.Other.ID })
		if join {
			groups = append(groups, w.Other.ID)
		}
		w.sharedGroups.Store(w.id, groups)
	}
}
