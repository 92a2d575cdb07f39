package api

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/invctl/invctl/backends/internal/transport"
)

// Service is one of the cloud's APIs.
type Service struct {
	Name         string
	types        []string // in the catalog, best first
	aliases      []string // its further names in the keys of clouds.yaml
	version      string   // the path that an address may leave out
	Microversion string
}

// The services that invctl uses.
var (
	Neutron = &Service{Name: "Neutron", types: []string{"network"}, version: "v2.0"}
	Octavia = &Service{Name: "Octavia", types: []string{"load-balancer"}, version: "v2"}
	Glance  = &Service{Name: "Glance", types: []string{"image"}, version: "v2"}
	Heat    = &Service{Name: "Heat", types: []string{"orchestration"}, version: "v1/{project_id}"}
	// From 2.69 Nova reports the servers of a cell that is down, where before it left them out. From 2.71, which came
	// in the same release, one server's record has its group.
	Nova = &Service{Name: "Nova", types: []string{"compute"}, version: "v2.1", Microversion: "2.71"}
	// From 3.42 a volume can grow while it is attached.
	Cinder = &Service{
		Name: "Cinder", types: []string{"volumev3", "block-storage", "block-store"}, aliases: []string{"volume"},
		version: "v3/{project_id}", Microversion: "3.42",
	}

	// Keystone is at the address that was logged in to, whatever the catalog says.
	Keystone = &Service{Name: "Keystone", types: []string{"identity"}}
)

var allServices = []*Service{Neutron, Octavia, Nova, Cinder, Glance, Heat}

// spellings returns the service's names as they appear in the keys of clouds.yaml, each put into a format.
func (s *Service) spellings(format string) []string {
	var keys []string
	for _, name := range slices.Concat(s.types, s.aliases) {
		keys = append(keys, fmt.Sprintf(format, strings.ReplaceAll(name, "-", "_")))
	}
	return keys
}

// keys returns the keys that state a setting for this service alone, such as compute_interface.
func (s *Service) keys(setting string) []string { return s.spellings("%s_" + setting) }

// switches returns the keys that turn the service off. Only the services that invctl asks unbidden have any.
func (s *Service) switches() []string {
	if s != Octavia && s != Heat {
		return nil
	}
	return s.spellings("has_%s")
}

// access returns the interface whose endpoints are used. The keys, if any, are looked at first.
func (s settings) access(keys ...string) string {
	return strings.TrimSuffix(cmp.Or(s.first(keys...), s["interface"], s["endpoint_type"], "public"), "URL")
}

// findService returns the root of a service's URLs, or "" if the site has to do without it.
func (c *Client) findService(s *Service, config settings) (string, error) {
	if slices.ContainsFunc(s.switches(), func(key string) bool { return config.is(key, false) }) {
		return "", nil
	}
	region := cmp.Or(config.first(s.keys("region_name")...), c.region)
	address := s.locate(c.catalog, config.access(s.keys("interface")...), region)
	if override := config.first(append(s.keys("endpoint_override"), s.keys("endpoint")...)...); override != "" {
		address = c.fillIn(config.fillIn(override))
		if _, user, err := transport.ParseURL(address, ""); err != nil || user != nil {
			return "", fmt.Errorf("the endpoint override for %s must look like https://cloud.example.com:8443, with no user or password in it", s.Name)
		}
		region = c.regionOf(s, address)
	}
	// The site's objects would all look absent. Images are only referred to, and regions often share them.
	if region != c.region && s != Glance && s.locate(c.catalog, config.access(), c.region) != "" {
		return "", fmt.Errorf("the settings send %s's requests to the region %s, and the site is in %s: remove the service's own region or endpoint, or change the region",
			s.Name, region, c.region)
	}
	if address == "" {
		return "", nil
	}
	return c.root(s, address), nil
}

func (c *Client) fillIn(address string) string {
	return strings.NewReplacer("{project_id}", c.Project, "%(project_id)s", c.Project, "%(tenant_id)s", c.Project).Replace(address)
}

var versionInPath = regexp.MustCompile(`[^/]/v[0-9]+(\.[0-9]+)?/`)

// root completes a service's address with the version that invctl speaks.
func (c *Client) root(s *Service, address string) string {
	address = gophercloud.NormalizeURL(address)
	switch {
	case !versionInPath.MatchString(address):
		return address + c.fillIn(s.version) + "/"
	case s == Nova: // at /v2 it ignores microversions
		return strings.Replace(address, "/v2/", "/v2.1/", 1)
	default:
		return address
	}
}

// regionOf returns the region for which the catalog has an address. One that it lacks is taken to be the site's.
func (c *Client) regionOf(s *Service, address string) string {
	var regions []string
	for _, endpoint := range s.endpoints(c.catalog) {
		if c.root(s, endpoint.URL) == c.root(s, address) {
			regions = append(regions, cmp.Or(endpoint.RegionID, endpoint.Region, c.region))
		}
	}
	if len(regions) == 0 || slices.Contains(regions, c.region) {
		return c.region
	}
	return regions[0]
}

// endpoints returns the service's endpoints, those of its best type first.
func (s *Service) endpoints(catalog *tokens.ServiceCatalog) []tokens.Endpoint {
	var all []tokens.Endpoint
	for _, serviceType := range s.types {
		for _, entry := range catalog.Entries {
			if entry.Type == serviceType {
				all = append(all, entry.Endpoints...)
			}
		}
	}
	return all
}

// locate returns the service's address in the catalog, or "".
func (s *Service) locate(catalog *tokens.ServiceCatalog, access, region string) string {
	for _, endpoint := range s.endpoints(catalog) {
		if endpoint.Interface == access && cmp.Or(endpoint.RegionID, endpoint.Region, region) == region {
			return endpoint.URL
		}
	}
	return ""
}

// chooseRegion never guesses: in the wrong region everything would look absent.
func chooseRegion(catalog *tokens.ServiceCatalog, access, stated string) (string, error) {
	var regions []string
	for _, endpoint := range append(Neutron.endpoints(catalog), Nova.endpoints(catalog)...) {
		if endpoint.Interface == access {
			regions = append(regions, cmp.Or(endpoint.RegionID, endpoint.Region))
		}
	}
	slices.Sort(regions)
	regions = slices.Compact(regions)
	switch {
	case len(regions) == 0:
		return "", fmt.Errorf("the catalog has no %s endpoint for Neutron or Nova: check OS_INTERFACE or the site's interface", access)
	case stated == "" && len(regions) == 1:
		return regions[0], nil
	case stated != "" && slices.Contains(regions, stated):
		return stated, nil
	default:
		return "", fmt.Errorf("choose one of the cloud's regions (%s) with OS_REGION_NAME or the site's region", strings.Join(regions, ", "))
	}
}
