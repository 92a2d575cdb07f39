package opennebula

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const (
	csiDriver  = "csi.opennebula.io"
	csiManager = "Kubernetes (" + csiDriver + ")"
)

// sign is an attribute that another system puts on what it makes. Its value completes the manager's name.
type sign struct {
	path, manager string
	with          string   // a second attribute that must be there too
	kinds         []string // nil for all
}

var signs = []sign{
	{path: "SERVICE_ID", with: "ROLE_NAME", manager: "OneFlow service", kinds: []string{"VirtualMachine", "VirtualRouter"}},
	{path: "ONEKS/CLUSTER_ID", manager: "OneKS cluster", kinds: []string{"VirtualMachine", "Template"}},
	{path: "ONEAPP_ONEKS_CLUSTER_NAME", manager: "OneKS cluster", kinds: []string{"VirtualMachine"}},
	{path: "CLUSTER_UID", manager: "Cluster API cluster", kinds: []string{"VirtualMachine", "Template"}},
	{path: "ONEFORM/PROVISION_ID", manager: "OneForm provision"},
	{path: "PROVISION/ID", manager: "OneProvision provision"},
}

// managerOf names the system whose sign is among an object's attributes, or returns "".
func managerOf(kind string, attribute func(path string) string) string {
	for _, s := range signs {
		if (s.kinds == nil || slices.Contains(s.kinds, kind)) && attribute(s.path) != "" && (s.with == "" || attribute(s.with) != "") {
			return s.manager + " " + attribute(s.path)
		}
	}
	if kind == "Image" && attribute("OWNER") == csiDriver {
		return csiManager
	}
	return ""
}

// checkUnsigned refuses to make an object that would be another system's from its first moment.
func checkUnsigned(kind string, want spec.Values) error {
	if manager := managerOf(kind, want.Record("attributes").Text); manager != "" {
		return &spec.FieldError{Field: "attributes", Message: "they would mark it as managed by " + manager + ": remove that attribute"}
	}
	return nil
}

// removeSigns keeps a VM from taking over the signs on its template.
func removeSigns(p *patch) {
	for _, s := range signs {
		if name, _, _ := strings.Cut(s.path, "/"); p.live.get(s.path) != "" && (s.with == "" || p.live.get(s.with) != "") {
			p.replace(name, nil)
		}
	}
}

func hasVolumeSerial(disk *node) bool { return strings.HasPrefix(disk.get("SERIAL"), "onecsi-") }

// markVolumes finds the disks that Kubernetes has attached. Its driver gives them a serial number, or else only the image tells.
func markVolumes(r *reading, vm *node, object *backends.Object) error {
	for i, disk := range vm.all("TEMPLATE/DISK") {
		isVolume := hasVolumeSerial(disk)
		if !isVolume && persistent(disk) {
			image, err := r.find(imagePool, disk.get("IMAGE_ID"))
			if err != nil {
				return err
			}
			isVolume = image.get("TEMPLATE/OWNER") == csiDriver
		}
		if isVolume {
			object.Values.Records("disks")[i][spec.ManagedByField] = csiManager
		}
	}
	return nil
}

// markServiceNetwork finds the networks that OneFlow has made. They carry no sign, but their name ends in the service's ID.
func markServiceNetwork(r *reading, network *node, object *backends.Object) error {
	name := network.get("NAME")
	dash := strings.LastIndexByte(name, '-')
	if dash < 0 || !isID(name[dash+1:]) {
		return nil
	}
	document, err := r.find(servicePool, name[dash+1:])
	if slices.Contains(readService(document).networks(true), object.ID) {
		object.ManagedBy = "OneFlow service " + document.get("ID")
	}
	return err
}

// service is the body of a OneFlow service or service template. Its IDs are numbers or strings, as their author wrote them.
type service struct {
	State int `json:"state"`
	Roles []struct {
		Template    json.Number `json:"template_id"`
		OldTemplate json.Number `json:"vm_template"` // before OpenNebula 7
	} `json:"roles"`
	Networks []map[string]struct {
		ID          json.Number     `json:"id"`
		Template    json.RawMessage `json:"template_id"`
		ReserveFrom json.RawMessage `json:"reserve_from"`
	} `json:"networks_values"`
}

// readService returns an empty service for one that has ended, and for a document that is none.
func readService(document *node) service {
	const done = 5
	var s service
	if _ = json.Unmarshal([]byte(document.get("TEMPLATE/BODY")), &s); s.State == done { // a field of another type is skipped
		return service{}
	}
	return s
}

func (s service) templates() (ids []string) {
	for _, role := range s.Roles {
		ids = append(ids, role.Template.String(), role.OldTemplate.String())
	}
	return ids
}

// networks returns those that the service uses, or only those that it made.
func (s service) networks(onlyMade bool) (ids []string) {
	for _, byName := range s.Networks {
		for _, network := range byName {
			if !onlyMade || network.Template != nil || network.ReserveFrom != nil {
				ids = append(ids, network.ID.String())
			}
		}
	}
	return ids
}
