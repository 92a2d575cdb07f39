// Command bench measures invctl against a simulated Xen Orchestra.
package main

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/invctl/invctl/backends/internal/bench"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

func main() { bench.Main("Xen Orchestra", measure) }

func measure(b *bench.Bench) error {
	prompt := func(vms int) (bench.Site, func(), error) { return start(vms, simulator.Timing{}) }
	if err := b.PlanEstates("xenorchestra", "VMs", prompt); err != nil {
		return err
	}
	if err := createOneVM(b); err != nil {
		return err
	}
	return b.Growth(prompt, applies...)
}

func start(vms int, timing simulator.Timing) (bench.Site, func(), error) {
	server, err := simulator.Start(timing)
	if err != nil {
		return bench.Site{}, nil, err
	}
	server.SeedVMs(vms, "benchmark")
	env := map[string]string{"XOA_URL": server.URL, "XOA_TOKEN": server.Token, "BENCH_PASSWORD": "benchmark"}
	return bench.Site{Env: env, Tap: &server.Tap}, server.Close, nil
}

const oneVM = `{apiVersion: xenorchestra/v1, kind: VirtualMachine, metadata: {name: web}, waitFor: address,
  spec: {pool: lab, template: Ubuntu 24.04, cpus: 2, memory: 2GiB, cloudConfig: "#cloud-config",
    disks: [{slot: 1, size: 8GiB}], nics: [{slot: 0, network: Management}]}}`

// createOneVM counts the scans of a whole apply, with its plan, on a server whose cache lags as a real one's does.
func createOneVM(b *bench.Bench) error {
	site, stop, err := start(b.Small, simulator.Timing{Cache: 200 * time.Millisecond, Drivers: time.Second, Agent: time.Second})
	if err != nil {
		return err
	}
	defer stop()
	var logins, scans atomic.Int64
	site.Tap.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == simulator.Handshake {
			logins.Add(1)
		} else if call.Method == "xo.getAllObjects" && logins.Load() == 1 { // the second is the plan that checks the apply
			scans.Add(1)
		}
		return tap.None
	})
	sample, err := b.ApplyAll(site, []string{oneVM})
	if err != nil {
		return err
	}
	b.Row(fmt.Sprintf("Creating one VM beside %s, until it has an address", bench.Count(b.Small)), sample)
	b.Target("Full scans to plan and create one VM", float64(scans.Load()), 3, "%.0f")
	return nil
}
