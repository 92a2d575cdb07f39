// Command bench measures invctl and the floor against a simulated vCenter.
package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/invctl/invctl/backends/internal/bench"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
)

const (
	folders      = 50
	fewDocuments = 10
	newVMs       = 200
	// taskTime makes a client wait for its tasks, which costs requests.
	taskTime = 100 * time.Millisecond
)

func main() { bench.Main("vSphere", measure) }

func measure(b *bench.Bench) error {
	small, err := planEstate(b, b.Small)
	if err != nil {
		return err
	}
	large, err := planEstate(b, b.Large)
	if err != nil {
		return err
	}
	medians, err := b.Medians(func() (bench.Sample, error) { return create(b) })
	if err != nil {
		return err
	}
	b.Row(fmt.Sprintf("Creating %d running VMs and their %d folders, with slow tasks", newVMs, folders), medians[0])

	b.Target(small.name+": requests", float64(small.full.Requests), 40, "%.0f")
	b.Target(small.name+": CPU over the floor's", bench.Ratio(small.full.CPU, small.floor.CPU), 1.5, "%.2f×")
	b.Target(small.name+": peak memory", small.full.MiB(), 64, "%.0f MiB")
	b.Target(large.name+": CPU over that of "+small.name, bench.Ratio(large.full.CPU, small.full.CPU), 12, "%.1f×")
	b.Target(large.name+": peak memory", large.full.MiB(), 256, "%.0f MiB")
	b.Target(fmt.Sprintf("%d documents on %s: CPU over the full plan's", fewDocuments, large.name), bench.Ratio(large.few.CPU, large.full.CPU), 0.25, "%.2f×")
	b.Target("Creating: requests per VM", bench.Ratio(medians[0].Requests, newVMs), 12, "%.1f")
	return b.Growth(emptyVCenter, applies...)
}

func siteOf(server *simulator.Server) bench.Site {
	return bench.Site{Env: server.Env(), Tap: &server.Tap}
}

// estate is what reading one vCenter costs: bare, for a plan of its full export, and for a plan of a few VMs.
type estate struct {
	name             string
	floor, full, few bench.Sample
}

func planEstate(b *bench.Bench, vms int) (*estate, error) {
	server, err := simulator.Start(context.Background(), simulator.Options{Delay: b.Delay})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	if err := server.Seed(folders, vms); err != nil {
		return nil, err
	}
	site := siteOf(server)
	full, few, err := export(b, site, vms)
	if err != nil {
		return nil, err
	}
	medians, err := b.Medians(floor(b, site, vms), b.EmptyPlan(site, full), b.EmptyPlan(site, few))
	if err != nil {
		return nil, err
	}
	e := &estate{name: bench.Count(vms) + " VMs", floor: medians[0], full: medians[1], few: medians[2]}
	b.Row("Floor, "+e.name, e.floor)
	b.RowOver("No-change plan of the full export, "+e.name, e.full, e.floor)
	b.RowOver(fmt.Sprintf("No-change plan of %d documents, %s", fewDocuments, e.name), e.few, e.floor)
	return e, nil
}

func floor(b *bench.Bench, site bench.Site, seeded int) bench.Work {
	return func() (bench.Sample, error) {
		output, sample, err := b.Run(site, "floor")
		if vms := seeded + 1; err == nil && output != fmt.Sprintln(vms) { // the simulator has a template
			err = fmt.Errorf("the floor read %s of %d VMs", strings.TrimSpace(output), vms)
		}
		return sample, err
	}
}

// export writes two files: the full export, and its Inventory with a few of its VMs.
func export(b *bench.Bench, site bench.Site, vms int) (full, few string, err error) {
	documents, err := b.Export(site, "vsphere", vms+folders)
	if err != nil {
		return "", "", err
	}
	if full, err = b.File("full.yaml", documents...); err != nil {
		return "", "", err
	}
	documents = slices.DeleteFunc(documents, func(document string) bool {
		return !strings.Contains(document, "kind: Inventory") && !strings.Contains(document, "name: vm-")
	})
	few, err = b.File("few.yaml", documents[:1+fewDocuments]...)
	return full, few, err
}
