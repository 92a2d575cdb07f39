package openstack

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

// On a cloud that soft-deletes, a deleted server can be restored for a while, and holds its ports and volumes until then.
// A run gives up that chance only for a server that it deleted itself, and only when a later call needs what that holds.

// allServers is servers, with the ones that have been soft-deleted.
var allServers = &resource{service: api.Nova, path: servers.path, one: servers.one, many: servers.many, showsDeleted: true}

func isSoftDeleted(server record) bool { return server.text("status") == "SOFT_DELETED" }

// remains is a server that this run deleted and Nova only soft-deleted.
type remains struct {
	id       string
	attached []attachment
	forcing  sync.Mutex
	gone     bool // guarded by forcing
}

// holderIndex finds the remains that hold something.
type holderIndex struct {
	mu     sync.Mutex
	byHold map[hold][]*remains
}

func (index *holderIndex) add(left *remains, holds []hold) {
	index.mu.Lock()
	defer index.mu.Unlock()
	if index.byHold == nil {
		index.byHold = map[hold][]*remains{}
	}
	for _, held := range holds {
		index.byHold[held] = append(index.byHold[held], left)
	}
}

func (index *holderIndex) of(needs []hold) (found []*remains) {
	index.mu.Lock()
	defer index.mu.Unlock()
	for _, need := range needs {
		found = append(found, index.byHold[need]...)
	}
	return found
}

// hold is an object, or an IP or MAC address in a network or a subnet.
type hold struct{ id, address string }

func holdsOf(attached []attachment, plugged []record) []hold {
	var holds []hold
	for _, a := range attached {
		holds = append(holds, hold{id: a.id})
	}
	for _, port := range plugged {
		network := port.text("network_id")
		holds = append(holds, hold{id: port.id()}, hold{id: network}, hold{network, port.text("mac_address")})
		for _, group := range port.texts("security_groups") {
			holds = append(holds, hold{id: group})
		}
		for _, ip := range port.records("fixed_ips") {
			subnet, address := ip.text("subnet_id"), ip.text("ip_address")
			holds = append(holds, hold{id: subnet}, hold{subnet, address}, hold{network, address})
		}
	}
	return holds
}

// needs returns what must be free for the call to work.
func (w *writer) needs() []hold {
	switch {
	case w.Action == backends.Delete:
		return []hold{{id: w.id}}
	case w.Action == backends.Link && w.Field == "volumes":
		return []hold{{id: w.Other.ID}}
	}
	var needs []hold
	address := func(id, address string) {
		if address != "" {
			needs = append(needs, hold{id, address})
		}
	}
	switch w.collection {
	case servers:
		needs = append(needs, hold{id: w.Values.Ref("bootVolume").ID})
		for _, nic := range w.newParts("nics") {
			needs = append(needs, hold{id: nic.Ref("port").ID})
			address(nic.Ref("network").ID, nic.Text("address"))
		}
	case ports:
		address(w.ref("network"), w.Values.Text("mac"))
		for _, ip := range w.newParts("addresses") {
			address(w.ref("network"), ip.Text("address"))
		}
	case loadBalancers:
		address(w.ref("network"), w.Values.Text("address"))
		address(w.ref("subnet"), w.Values.Text("address"))
	}
	return slices.DeleteFunc(needs, func(need hold) bool { return need.id == "" })
}

// newParts returns the parts that the call gives its object.
func (w *writer) newParts(field string) []spec.Values {
	if w.Action == backends.Create {
		return w.Values.Records(field)
	}
	added, _ := splitParts(w.Parts[field])
	return added
}

// isReclaimable tells a holder that does not block a delete, since reclaimNeeded removes it first.
func (c *conn) isReclaimable(holder spec.Ref) bool {
	_, found := c.softDeleted.Load(holder.ID)
	return found && holder.Kind == "Server"
}

// reclaimNeeded finishes the deletes of this run that stand in the call's way.
func (w *writer) reclaimNeeded() error {
	for _, left := range w.holders.of(w.needs()) {
		if err := w.reclaim(left); err != nil {
			return err
		}
	}
	return nil
}

// reclaim deletes a soft-deleted server for good.
func (w *writer) reclaim(left *remains) error {
	left.forcing.Lock()
	defer left.forcing.Unlock()
	if left.gone {
		return nil
	}
	isGone := func(found record) bool { return found == nil || found.text("status") == "DELETED" }
	err := polling.Retry(w.ctx, func() error {
		found, err := w.get(w.ctx, allServers, left.id)
		switch {
		case err != nil || isGone(found):
			return err
		case !isSoftDeleted(found) || found.text("OS-EXT-STS:task_state") == "restoring": // Nova would force a restored one too
			return fmt.Errorf("it has been restored, or has failed, and is %s: plan again", found.text("status"))
		}
		// Through conn, since the call's own object has not changed yet.
		_, err = w.conn.Send(w.ctx, api.Request{Service: api.Nova, Method: http.MethodPost, Path: servers.itemPath(left.id) + "/action", Body: record{"forceDelete": nil}})
		return ignoreAbsence(err)
	})
	var found record
	if err == nil {
		found, err = w.poll(allServers, left.id, func(found record) bool { return isGone(found) || serverLife.failed(found) })
	}
	if err == nil && !isGone(found) {
		err = w.failure(serverLife, found)
	}
	if err != nil {
		return fmt.Errorf("the soft-deleted server %s still holds its ports and volumes: %w", left.id, kit.Final(err))
	}
	err = w.awaitReleased(left.id, left.attached)
	left.gone = err == nil
	return err
}

// freePort returns a port that is to be plugged in.
func (w *writer) freePort(id string) (record, error) {
	port, err := w.fetch(ports, id)
	if err != nil {
		return nil, err
	}
	return port, w.checkHolder(serverOf(port), "port "+id)
}

func (w *writer) checkVolumeFree(volume record) error {
	for _, attachment := range volume.records("attachments") {
		if err := w.checkHolder(attachment.text("server_id"), "volume "+volume.id()); err != nil && !volume.flag("multiattach") {
			return err
		}
	}
	return nil
}

var addressInUse = regexp.MustCompile(`Fixed IP address (\S+) is already in use on instance (` + uuid + `)`)

// explainHeldAddress adds to Nova's refusal of an address that its holder is soft-deleted, if it is.
func (w *writer) explainHeldAddress(err error) error {
	if !api.HasStatus(err, http.StatusBadRequest) && !api.HasStatus(err, http.StatusConflict) {
		return err
	}
	match := addressInUse.FindStringSubmatch(err.Error())
	if match == nil {
		return err
	}
	return errors.Join(err, kit.Final(w.checkHolder(match[2], "address "+match[1])))
}

// checkHolder names a soft-deleted holder. Nova's own refusal would not say that a server which it hides is the cause.
func (w *writer) checkHolder(serverID, held string) error {
	if serverID == "" {
		return nil
	}
	holder, err := w.get(w.ctx, allServers, serverID)
	if isSoftDeleted(holder) {
		return fmt.Errorf("the soft-deleted server %[1]s still holds the %[2]s: run `openstack server delete --force %[1]s`, or restore it", serverID, held)
	}
	return err
}

func heldByHiddenServer(held, serverID string) string {
	return fmt.Sprintf("the %[1]s is held by the server %[2]s, which is soft-deleted or in another project: "+
		"restore that, or run `openstack server delete --force %[2]s`", held, serverID)
}
