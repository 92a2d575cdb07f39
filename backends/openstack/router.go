package openstack

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var routers = &resource{service: api.Neutron, path: "routers", one: "router", many: "routers"}

var router = kind{
	Kind: spec.Kind{
		Name: "Router", Doc: "Joins subnets to each other and to an external network.", MarkerLimit: markerLimit,
		Needs:      []spec.Need{{Via: "externalNetwork", Kind: "Subnet", Field: "network"}},
		Unexported: func(live spec.Values) []string { return omitWhere(map[string]bool{"snat": live.Bool("snat")}) },
		Check:      checkRouter, Warn: reviewBy(warnOfRivalRoutes),
		Terraform: map[string]string{"openstack_networking_router_v2": "id"},
	},
	fields: []field{
		nameField,
		descriptionField,
		enabledField,
		custom(spec.Field{
			Name: "externalNetwork", Type: spec.Reference, To: []string{"Network"}, Where: spec.Values{"external": true},
			Flags: spec.Nullable, Doc: "The network that its gateway is on; null for no gateway.",
		}),
		custom(spec.Field{Name: "snat", Type: spec.Bool, Doc: "Whether traffic leaves under the gateway's address. For administrators."}),
		custom(spec.Field{
			Name: "subnets", Type: spec.Links, To: []string{"Subnet"}, Flags: spec.Members | spec.InBulk | spec.UnlinkFirst | spec.Dissolves,
			Facts: subnetFacts, Doc: "The subnets whose gateway address it holds.",
		}),
		bind("routes", spec.Field{Name: "routes", Type: spec.Parts, Flags: spec.AfterLinks, Doc: "Static routes. Each next hop must be on one of its subnets."}, routeFields...),
		tagsField,
		custom(fact("otherInterfaces", spec.Bool, "Whether it has an interface on an address that is no subnet's gateway.")),
	},
	collection: routers, markers: inDescriptionThenTags{},
	undeclarable: []string{"flavor_id", "availability_zone_hints"},
	read:         readRouter,
	prepare:      prepareRouter,
	update:       updateRoutes,
	remove:       deleteRouter,
	links:        map[string]func(*writer, bool) error{"subnets": linkSubnets},
}

var interfaceOwners = []string{"network:router_interface", "network:router_interface_distributed", "network:ha_router_replicated_interface"}

func isRouterInterface(port record) bool {
	return slices.Contains(interfaceOwners, port.text("device_owner"))
}

func readRouter(r *reader, found record, object *backends.Object) error {
	if gateway := found.record("external_gateway_info"); gateway != nil {
		setRef(object.Values, "externalNetwork", "Network", gateway.text("network_id"))
		object.Values["snat"] = gateway["enable_snat"] != false
	}
	plugged, err := r.where(ports, "device_id", found.id())
	if err != nil {
		return err
	}
	interfaces := slices.DeleteFunc(slices.Clone(plugged), func(port record) bool { return !isRouterInterface(port) })
	known, err := subnetsUnder(r, interfaces)
	if err != nil {
		return err
	}
	var linked []string
	for _, port := range interfaces {
		served := gatewaySubnets(port, known)
		if linked = append(linked, served...); len(served) == 0 {
			object.Contents = append(object.Contents, port.ref("RouterInterface"))
			object.Values["otherInterfaces"] = true
		}
	}
	slices.Sort(linked)
	object.Values["subnets"] = spec.ListOf(refs("Subnet", linked))
	for _, id := range linked {
		manager, err := r.managerOf("Subnet", known[id])
		if err != nil {
			return err
		}
		if manager != "" { // a delete would cut it off
			object.Undeletable = fmt.Sprintf("it is the gateway of the subnet %s, which is managed by %s", id, manager)
		}
	}
	return r.contain(object, "FloatingIP", floatingIPs, "router_id", found.id())
}

// subnetsUnder returns, by ID, at least the subnets that the ports are on, as far as the project can see them.
func subnetsUnder(r *reader, on []record) (map[string]record, error) {
	var ids []string
	for _, port := range on {
		ids = append(ids, subnetsOf(port)...)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	byID := func(all []record, err error) (map[string]record, error) {
		known := map[string]record{}
		for _, found := range all {
			known[found.id()] = found
		}
		return known, err
	}
	if r.whole || len(ids) > idsPerRequest {
		return cached(r, "subnets by ID", func() (map[string]record, error) { return byID(listSubnets(r)) })
	}
	return byID(r.listed(subnets, url.Values{"id": ids}))
}

// gatewaySubnets returns the subnets whose gateway address a port holds. A subnet has one such port at most,
// which makes it the member of one router; other routers can be on it only through ports made by hand.
func gatewaySubnets(port record, known map[string]record) []string {
	var served []string
	for _, ip := range port.records("fixed_ips") {
		if known[ip.text("subnet_id")].text("gateway_ip") == ip.text("ip_address") {
			served = append(served, ip.text("subnet_id"))
		}
	}
	return served
}

func prepareRouter(w *writer, body record) error {
	delete(body, "routes")
	if !w.changes("externalNetwork") && !w.changes("snat") {
		return nil
	}
	network := w.ref("externalNetwork")
	if w.changes("externalNetwork") {
		network = w.Values.Ref("externalNetwork").ID
	}
	gateway := record{}
	if network != "" {
		gateway["network_id"] = network
		// Neutron turns SNAT on unless told otherwise, and only an administrator may mention it at all.
		if w.Values["snat"] == false || w.Live.Values["snat"] == false {
			gateway["enable_snat"] = w.Values.Bool("snat")
		}
	}
	body["external_gateway_info"] = gateway
	return nil
}

// updateRoutes adds and removes single routes, so that those of another writer stay.
func updateRoutes(w *writer) error {
	added, removed := splitParts(w.Parts["routes"])
	if err := w.sendRoutes("/add_extraroutes", added); err != nil {
		return err
	}
	return w.sendRoutes("/remove_extraroutes", removed)
}

func (w *writer) sendRoutes(action string, routes []spec.Values) error {
	if len(routes) == 0 {
		return nil
	}
	body := w.attributes(spec.Values{"routes": spec.ListOf(routes)})
	return w.call(http.MethodPut, action, record{"router": body})
}

// splitParts returns the records to add and those to remove, for parts that cannot be changed in place.
func splitParts(changes []backends.PartChange) (added, removed []spec.Values) {
	for _, change := range changes {
		if part, ok := change.After.(spec.Values); ok {
			added = append(added, part)
		}
		if part, ok := change.Before.(spec.Values); ok {
			removed = append(removed, part)
		}
	}
	return added, removed
}

// deleteRouter removes the routes first, since they hold on to the interfaces.
func deleteRouter(w *writer) error {
	if len(w.native.records("routes")) > 0 {
		if err := w.put(record{"routes": []any{}}); err != nil {
			return err
		}
	}
	for _, linked := range w.Live.Values.Refs("subnets") {
		if err := w.removeInterface(w.id, linked.ID); err != nil {
			return err
		}
	}
	return w.sendDelete()
}

func (w *writer) removeInterface(routerID, subnetID string) error {
	return ignoreAbsence(w.callOn(routers, routerID, http.MethodPut, "/remove_router_interface", record{"subnet_id": subnetID}))
}

func linkSubnets(w *writer, join bool) error {
	for _, subnet := range w.Others() {
		if err := linkSubnet(w, subnet.ID, join); err != nil {
			return err
		}
	}
	return nil
}

func linkSubnet(w *writer, id string, join bool) error {
	if !join {
		return w.removeInterface(w.id, id)
	}
	if w.From.ID != "" { // the gateway's address must be given up before it can be taken
		if err := w.removeInterface(w.From.ID, id); err != nil {
			return err
		}
	}
	return w.call(http.MethodPut, "/add_router_interface", record{"subnet_id": id})
}
