package simulator

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/ovf"
	"github.com/vmware/govmomi/vapi/library"
	"github.com/vmware/govmomi/vapi/rest"
	vapi "github.com/vmware/govmomi/vapi/simulator"
	ovfservice "github.com/vmware/govmomi/vapi/vcenter"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/tap"
)

// libraryItem is an OVF or a VM template. A library is no more than its name, which is its ID too.
type libraryItem struct {
	library.Item
	descriptor string
	template   reference
}

// PublishOVF puts an OVF in a content library.
func (s *Server) PublishOVF(libraryName, name, descriptor string) {
	s.control(func(v *vcenter) { v.publish(libraryName, name, library.ItemTypeOVF).descriptor = descriptor })
}

// PublishTemplate makes a template an item of a content library, under its own name.
func (s *Server) PublishTemplate(libraryName string, template types.ManagedObjectReference) {
	s.control(func(v *vcenter) {
		vm := get[mo.VirtualMachine](v, template)
		item := v.publish(libraryName, vm.Name, library.ItemTypeVMTX)
		item.template, vm.Config.ContentLibItemInfo = template, &types.VirtualMachineContentLibraryItemInfo{ContentLibraryItemUuid: item.ID}
	})
}

func (v *vcenter) publish(libraryName, name, kind string) *libraryItem {
	item := &libraryItem{Item: library.Item{ID: uuid.NewString(), LibraryID: libraryName, Name: name, Type: kind}}
	v.items = append(v.items, item)
	return item
}

func (f front) libraryExchange(r *http.Request, body []byte) exchange {
	c := parseRESTCall(r, nil)
	if strings.Contains(r.URL.Path, "/vm-template/") {
		c.service, c.operation, c.id = "vm-template", "get", path.Base(r.URL.Path)
	}
	return exchange{
		call:   tap.Call{Method: c.name(), Target: c.id, Write: c.operation == "deploy"},
		serve:  func(w http.ResponseWriter) { f.locked(func() { f.vcenter.serveLibrary(w, c, body) }) },
		refuse: func(w http.ResponseWriter) { restError(w, "error", "%s was refused", c.name()) },
		ignore: func(w http.ResponseWriter) { restError(w, "error", "%s was ignored", c.name()) },
	}
}

func (v *vcenter) serveLibrary(w http.ResponseWriter, c *restCall, body []byte) {
	libraries, inside := []string{}, []string{}
	var item *libraryItem
	for _, other := range v.items {
		if libraries = with(libraries, other.LibraryID); other.LibraryID == c.request.URL.Query().Get("library_id") {
			inside = append(inside, other.ID)
		}
		if other.ID == c.id {
			item = other
		}
	}
	switch name := c.name(); {
	case v.tagging.sessions[c.request.Header.Get("vmware-api-session-id")] == nil:
		w.WriteHeader(http.StatusUnauthorized)
	case name == "library.list":
		vapi.OK(w, libraries)
	case name == "library.get" && slices.Contains(libraries, c.id):
		vapi.OK(w, library.Library{ID: c.id, Name: c.id})
	case name == "item.list":
		vapi.OK(w, inside)
	case name == "item.get" && item != nil:
		vapi.OK(w, item.Item)
	case name == "vm-template.get" && item != nil:
		vapi.OK(w, ovfservice.TemplateInfo{VmTemplate: item.template.Value})
	case name == "library-item.filter" && item != nil:
		vapi.OK(w, item.contents())
	case name == "library-item.deploy" && item != nil:
		vapi.OK(w, v.deploy(item, body))
		v.notify()
	default:
		restError(w, "not_found", "There is no %s.", c.request.URL.Path)
	}
}

func (item *libraryItem) contents() (contents ovfservice.FilterResponse) {
	envelope, err := ovf.Unmarshal(strings.NewReader(item.descriptor))
	if err != nil {
		return contents
	}
	for _, network := range cmp.Or(envelope.Network, &ovf.NetworkSection{}).Networks {
		contents.Networks = append(contents.Networks, network.Name)
	}
	options := ovfservice.AdditionalParams{Class: ovfservice.ClassDeploymentOptionParams, Type: ovfservice.TypeDeploymentOptionParams}
	for _, option := range cmp.Or(envelope.DeploymentOption, &ovf.DeploymentOptionSection{}).Configuration {
		options.DeploymentOptions = append(options.DeploymentOptions, ovfservice.DeploymentOption{Key: option.ID})
	}
	properties := ovfservice.AdditionalParams{Class: ovfservice.ClassPropertyParams, Type: ovfservice.TypePropertyParams}
	for _, product := range envelope.VirtualSystem.Product {
		for _, property := range product.Property {
			if isTrue(property.UserConfigurable) {
				properties.Properties = append(properties.Properties, ovfservice.Property{
					ClassID: *cmp.Or(product.Class, new("")), ID: property.Key, InstanceID: *cmp.Or(product.Instance, new("")), Type: property.Type,
				})
			}
		}
	}
	contents.AdditionalParams = []ovfservice.AdditionalParams{options, properties}
	contents.Annotation = cmp.Or(envelope.VirtualSystem.Annotation, &ovf.AnnotationSection{}).Annotation
	return contents
}

// deploy reports a refusal inside a successful answer, as vCenter does.
func (v *vcenter) deploy(item *libraryItem, body []byte) ovfservice.Deployment {
	var request ovfservice.Deploy
	var vm reference
	err := json.Unmarshal(body, &request)
	if err == nil {
		vm, err = v.deployOVF(item, request)
	}
	if err != nil {
		return ovfservice.Deployment{Error: &ovfservice.DeploymentError{Errors: []ovfservice.OVFError{{Message: &rest.LocalizableMessage{DefaultMessage: err.Error()}}}}}
	}
	return ovfservice.Deployment{Succeeded: true, ResourceID: &ovfservice.ResourceID{Type: vm.Type, Value: vm.Value}}
}

func (v *vcenter) deployOVF(item *libraryItem, request ovfservice.Deploy) (reference, error) {
	chosen := &types.OvfCreateImportSpecParams{EntityName: escape(request.Name), DiskProvisioning: request.StorageProvisioning}
	for _, mapping := range request.NetworkMappings {
		chosen.NetworkMapping = append(chosen.NetworkMapping, types.OvfNetworkMapping{Name: mapping.Key, Network: reference{Type: "Network", Value: mapping.Value}})
	}
	for _, parameters := range request.AdditionalParams {
		chosen.DeploymentOption = cmp.Or(parameters.SelectedKey, chosen.DeploymentOption)
	}
	spec, _, err := v.importSpec(item.descriptor, reference{Type: "Datastore", Value: request.DefaultDatastoreID}, chosen)
	if err != nil {
		return reference{}, err
	}
	folder, err := need[mo.Folder](v, reference{Type: "Folder", Value: request.FolderID})
	if err != nil {
		return reference{}, err
	}
	var host *reference
	if request.HostID != "" {
		host = &reference{Type: "HostSystem", Value: request.HostID}
	}
	spec.Annotation = cmp.Or(request.Annotation, spec.Annotation)
	return v.createVM(folder, spec, reference{Type: "ResourcePool", Value: request.ResourcePoolID}, host)
}
