package main

import (
	"context"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/opennebula"
	opennebulasim "github.com/invctl/invctl/backends/opennebula/sim"
	"github.com/invctl/invctl/backends/openstack"
	"github.com/invctl/invctl/backends/vsphere"
	vspheresim "github.com/invctl/invctl/backends/vsphere/sim"
	"github.com/invctl/invctl/backends/xenorchestra"
	xenorchestrasim "github.com/invctl/invctl/backends/xenorchestra/sim"
	"github.com/invctl/invctl/spec"
)

// platform is a backend, with what the sandbox needs to stand in for it.
type platform struct {
	backends.Backend
	// envPrefixes start the names of the variables that lead its clients to an endpoint.
	envPrefixes []string
	simulate    func(context.Context) (env map[string]string, stop func(), err error)
	// withoutSimulator says what to use where simulate is nil.
	withoutSimulator string
}

func (p platform) name() string { return p.Schema().Name }

var platforms = []platform{
	{Backend: opennebula.New(), envPrefixes: []string{"ONE_"}, simulate: opennebulasim.Start},
	{Backend: openstack.New(), envPrefixes: []string{"OS_"},
		withoutSimulator: "in a checkout, `backends/openstack/openstack-lab up DIR` starts a real control plane on loopback; " +
			"then set OS_CLIENT_CONFIG_FILE=DIR/clouds.yaml and OS_CLOUD=lab-member"},
	{Backend: vsphere.New(), envPrefixes: []string{"GOVC_", "VSPHERE_"}, simulate: vspheresim.Start},
	{Backend: xenorchestra.New(), envPrefixes: []string{"XOA_"}, simulate: xenorchestrasim.Start},
}

func eachPlatform[T any](get func(platform) T) []T {
	all := make([]T, len(platforms))
	for i, p := range platforms {
		all[i] = get(p)
	}
	return all
}

func allSchemas() []*spec.Schema { return eachPlatform(platform.Schema) }
func platformNames() []string    { return eachPlatform(platform.name) }

// schemasOf returns the schemas that the sites use, among which a kind's name is less often ambiguous.
// Without sites it returns all.
func schemasOf(sites []spec.Site) []*spec.Schema {
	return slices.DeleteFunc(allSchemas(), func(schema *spec.Schema) bool {
		return len(sites) > 0 && !slices.ContainsFunc(sites, func(site spec.Site) bool { return site.Backend == schema.Name })
	})
}
