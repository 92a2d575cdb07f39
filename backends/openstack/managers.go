package openstack

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
)

// The systems that keep objects of their own in a project.
const (
	kubernetes = "Kubernetes"
	clusterAPI = "Cluster API"
	kuryr      = "Kuryr"
	trove      = "Trove"
	manila     = "Manila"
)

// sign is what a system writes on the objects that it makes.
type sign struct {
	manager string
	shows   func(record) bool
}

const uuid = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`

func inAttr(attr, pattern, manager string) sign {
	matcher := regexp.MustCompile(pattern)
	return sign{manager, func(r record) bool { return matcher.MatchString(r.text(attr)) }}
}

func inName(pattern, manager string) sign { return inAttr("name", pattern, manager) }

func inDescription(pattern, manager string) sign { return inAttr("description", pattern, manager) }

func inMetadataKey(key, manager string) sign {
	return sign{manager, func(r record) bool { return r.record("metadata")[key] != nil }}
}

var (
	byClusterAPI = inDescription(`^Created by cluster-api-provider-openstack `, clusterAPI)
	// kubernetesService is the name that Kubernetes gives a service's load balancer. It also tags with it what the service uses.
	kubernetesService = regexp.MustCompile(`^kube_service_`)
)

// signs lists, by kind, the marks that each system's source code makes.
var signs = map[string][]sign{
	"Network": {inName(`^k8s-clusterapi-cluster-`, clusterAPI), inName(`^manila_service_network$`, manila)},
	"Subnet":  {byClusterAPI},
	"Router":  {byClusterAPI},
	"SecurityGroup": {
		inName(`^lb-sg-`+uuid, kubernetes), inDescription(`^Security group created for Ingress \S+ from cluster `, kubernetes),
		inDescription(`^Cluster API managed group$`, clusterAPI), inDescription(`^Kuryr-Kubernetes Network Policy `, kuryr),
		inDescription(`^Security group for trove instance `, trove), inName(`^lb-`+uuid+`$`, api.Octavia.Name),
	},
	"Port": {
		byClusterAPI, inAttr("device_owner", `^compute:kuryr$`, kuryr), inName(`^kuryr-pool-port$`, kuryr),
		inDescription(`^\w+ port for trove instance `, trove), inName(`^(ovn-lb-(vip|hm)|octavia-lb)-([a-z]+-)?`+uuid, api.Octavia.Name),
	},
	"FloatingIP": {byClusterAPI, inDescription(`^Floating IP for Kubernetes (external service|ingress) `, kubernetes)},
	"Volume": {
		inMetadataKey("cinder.csi.openstack.org/cluster", kubernetes), inDescription(`^Created by OpenStack Cinder CSI driver$`, kubernetes),
		inMetadataKey("kubernetes.io/created-for/pv/name", kubernetes), {clusterAPI, isMachineVolume},
		inName(`^trove-`+uuid+`$`, trove), inName(`^manila-share-`+uuid+`$`, manila), inMetadataKey("glance_image_id", api.Glance.Name),
	},
	"Server": {inMetadataKey("trove_instance_id", trove), inName(`^amphora-`+uuid+`$`, api.Octavia.Name)},
	"LoadBalancer": {
		byClusterAPI, inName(`^kube_(service|ingress)_`, kubernetes), inDescription(`^Kubernetes (external service|ingress) \S+ .*from cluster `, kubernetes),
	},
	// A service can also add its listeners and pools to somebody else's load balancer.
	"Listener": {
		inName(`^listener_[0-9]+_kube_service_`, kubernetes),
		{kubernetes, func(r record) bool { return slices.ContainsFunc(r.texts("tags"), kubernetesService.MatchString) }},
	},
	"Pool": {inName(`^pool_[0-9]+_kube_service_`, kubernetes)},
}

var machineVolume = regexp.MustCompile(`^(?:Root volume|Additional block device) for (\S+)$`)

// isMachineVolume is wary, since a person may choose the same words: the name must agree, and no inventory may own it.
func isMachineVolume(volume record) bool {
	match, name := machineVolume.FindStringSubmatch(volume.text("description")), volume.text("name")
	return match != nil && strings.HasPrefix(name, match[1]+"-") && !isMarkedVolume(volume)
}

// managerOf names the system that manages one of the project's records, or returns "".
func (r *reader) managerOf(kind string, found record) (string, error) {
	if found == nil {
		return "", nil
	}
	for _, s := range signs[kind] {
		if s.shows(found) {
			return s.manager, nil
		}
	}
	inherited, err := r.inheritedManager(kind, found)
	return cmp.Or(r.stacks().holder(kind, found.id()), inherited), err
}

// inheritedManager finds the manager of a record that has no sign of its own, by a neighbour's.
func (r *reader) inheritedManager(kind string, found record) (string, error) {
	switch kind {
	case "Server":
		plugged, err := serverPorts(r, found)
		if len(plugged) > 0 && byClusterAPI.shows(plugged[0]) {
			return clusterAPI, err
		}
		return "", err
	case "Listener", "Pool":
		return r.signedManager("LoadBalancer", briefBalancers, found.firstID("loadbalancers"))
	case "PoolMember":
		return r.signedManager("Pool", briefPools, found.text("pool_id"))
	case "HealthMonitor":
		return r.signedManager("Pool", briefPools, found.firstID("pools"))
	default:
		return "", nil
	}
}

// signedManager is for a parent whose manager makes all of its children. Heat does not: it lists the ones that are its own.
// res must ask for the attributes that the parent's signs look at.
func (r *reader) signedManager(kind string, res *resource, id string) (string, error) {
	parent, err := r.one(res, id)
	if parent == nil {
		return "", err
	}
	if manager, err := r.managerOf(kind, parent); manager != r.stacks().holder(kind, id) || err != nil {
		return manager, err
	}
	return "", nil
}

// readManager says whose an object of the project is.
func (r *reader) readManager(found record, object *backends.Object) (err error) {
	if object.ManagedBy, err = r.managerOf(object.Kind, found); object.ManagedBy != "" || r.stacks().err == nil {
		return err
	}
	object.Undeletable = cmp.Or(object.Undeletable, "Heat does not say whether it belongs to a stack ("+r.stacks().err.Error()+
		"): try again or, to do without Heat, set OS_HAS_ORCHESTRATION=false or the site's hasOrchestration")
	if object.Marker == "" {
		object.OnRequest = "that may belong to a stack, since Heat does not answer"
	}
	return err
}
