package opennebula

import (
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/engine"
)

func reservationCases() []conformance.Case {
	const ranges = "AR_POOL/AR/"
	return []conformance.Case{
		life("VirtualNetwork reserved", "VirtualNetwork", networkDoc+clusterDocs+firewallDocs, []step{
			then(`spec: {reservedFrom: test-net, dns: 192.0.2.2, clusters: [test-east], securityGroups: [test-web], heldAddresses: [192.0.2.13],
  addressRanges: [{ip: 192.0.2.12, size: 3}, {ip: 192.0.2.20, size: 2}]}`,
				fact{"reservedFrom", "PARENT_NETWORK_ID>vn", "test-net"}, fact{"", "PARENT_NETWORK_ID>vn:USED_LEASES", "5"}, fact{"", "BRIDGE", "br0"},
				fact{"clusters", "CLUSTERS/ID>cluster", "test-east"}, fact{"securityGroups", "TEMPLATE/SECURITY_GROUPS>secgroup", "test-web"},
				fact{"heldAddresses", ranges + "LEASES/LEASE/IP", "192.0.2.13"}, fact{"", ranges + "LEASES/LEASE/VM", "-1"}),
			then(`spec: {heldAddresses: [192.0.2.26], addressRanges: [{ip: 192.0.2.20, size: 2}, {ip: 192.0.2.25, size: 4}]}
ownership: {addressRanges: exclusive, heldAddresses: exclusive}`,
				fact{"heldAddresses", ranges + "LEASES/LEASE/IP", "192.0.2.26"}, fact{"addressRanges.ip", ranges + "IP", "192.0.2.20,192.0.2.25"}),
		}),
		life("VirtualNetwork reserved anywhere", "VirtualNetwork", networkDoc, []step{
			then(`spec: {reservedFrom: test-net, reservedSize: 7}`, fact{"reservedSize", ranges + "SIZE", "7"}),
		}),
		life("Image cloned", "Image", storeDoc+ownerDocs+doc("Image", "test-image", "datastore: test-images, size: 48MiB, attributes: {NOTE: copied}"), []step{
			then(`spec: {cloneOf: test-image, datastore: test-images, persistent: true, type: os, owner: test-owner, description: own}`,
				fact{"cloneOf", "SIZE", "48"}, fact{"", "TEMPLATE/NOTE", "copied"}, fact{"persistent", "PERSISTENT", "1"}, fact{"type", "TYPE", "0"},
				fact{"owner", "UNAME", "test-owner"}, fact{"description", "TEMPLATE/DESCRIPTION", "own"}),
		}),
	}
}

func TestWhatReservationsHoldsAndClonesRefuse(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		network := func(fields string) string {
			return doc("VirtualNetwork", "test-net", "driver: dummy, bridge: br0, "+fields)
		}
		part := func(fields string) string { return doc("VirtualNetwork", "test-new", fields) }
		c.apply(network("addressRanges: [{ip: 192.0.2.10, size: 20}], heldAddresses: [192.0.2.25]"), storeDoc,
			doc("VirtualNetwork", "test-part", "reservedFrom: test-net, addressRanges: [{ip: 192.0.2.10, size: 2}]"),
			doc("Image", "test-off", "datastore: test-images, size: 8MiB, enabled: false"), imageDoc)
		other := doc("VirtualNetwork", "test-other", "reservedFrom: test-net, addressRanges: [{ip: 192.0.2.16, size: 3}]")
		for documents, message := range map[string]string{
			part("reservedFrom: test-net"):                                                     "either addressRanges or reservedSize",
			part("reservedFrom: test-part, reservedSize: 1"):                                   "a reservation itself",
			part("reservedFrom: test-net, addressRanges: [{ip: 192.0.2.28, size: 3}]"):         "has all these addresses",
			part("reservedFrom: test-net, addressRanges: [{ip: 192.0.2.11, size: 2}]"):         "leased, on hold or reserved",
			part("reservedFrom: test-net, addressRanges: [{ip: 192.0.2.24, size: 2}]"):         "leased, on hold or reserved",
			part("reservedFrom: test-net, reservedSize: 21"):                                   "has that many addresses",
			part("reservedFrom: test-net, addressRanges: [{ip: 192.0.2.14, size: 3}]") + other: "some of these addresses twice",
			doc("Image", "test-new", "cloneOf: test-new, datastore: test-images"):              "a copy of itself",
			network("heldAddresses: [192.0.2.11]"):                                             "leased or reserved",
			network("addressRanges: [{ip: 192.0.2.10, size: 5}]"):                              "is in no address range",
			doc("Image", "test-new", "cloneOf: test-off, datastore: test-images"):              "is disabled",
			doc("Image", "test-new", "cloneOf: test-image, datastore: default"):                "its original's driver",
			doc("Image", "test-new", "cloneOf: test-image, datastore: default, size: 8MiB"):    "or cloneOf",
		} {
			c.refuses(engine.Options{}, message, documents)
		}
	})
}
