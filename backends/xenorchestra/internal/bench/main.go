// Command bench measures invctl against a simulated Xen Orchestra.
package main

import (
	"github.com/invctl/invctl/backends/internal/bench"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

func main() {
	bench.Main("Xen Orchestra", func(b *bench.Bench) error { return b.PlanEstates("xenorchestra", "VMs", start) })
}

func start(vms int) (bench.Site, func(), error) {
	server, err := simulator.Start(simulator.Timing{})
	if err != nil {
		return bench.Site{}, nil, err
	}
	server.SeedVMs(vms, "benchmark")
	return bench.Site{Env: map[string]string{"XOA_URL": server.URL, "XOA_TOKEN": server.Token}, Tap: &server.Tap}, server.Close, nil
}
