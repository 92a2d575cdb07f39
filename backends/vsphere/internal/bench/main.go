// Command bench measures invctl and the floor against a simulated vCenter.
package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/types"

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
	small, err := planEstate(b, &estate{vms: b.Small, shape: plain, decoders: true, fewToo: true})
	if err != nil {
		return err
	}
	used, err := planEstate(b, &estate{vms: b.Small, shape: inUse, note: " as in use", decoders: true})
	if err != nil {
		return err
	}
	large, err := planEstate(b, &estate{vms: b.Large, shape: plain, fewToo: true})
	if err != nil {
		return err
	}
	created, err := create(b)
	if err != nil {
		return err
	}
	b.Row(fmt.Sprintf("Creating %d running VMs and their %d folders, with slow tasks", newVMs, folders), created)

	b.Target(small.name()+": requests", float64(small.full.Requests), 20, "%.0f")
	b.Target(small.name()+": peak memory", small.full.MiB(), 56, "%.0f MiB")
	for _, e := range []*estate{small, used} {
		b.Target(fmt.Sprintf("%s: CPU over the floor's (%.2f× with govmomi's decoder)", e.name(), bench.Ratio(e.fullByGovmomi.CPU, e.floor.CPU)),
			bench.Ratio(e.full.CPU, e.floor.CPU), 1, "%.2f×")
	}
	b.Target(large.name()+": CPU over that of "+small.name(), bench.Ratio(large.full.CPU, small.full.CPU), 12, "%.1f×")
	b.Target(large.name()+": peak memory", large.full.MiB(), 256, "%.0f MiB")
	b.Target(fmt.Sprintf("%d documents on %s: CPU over the full plan's", fewDocuments, large.name()), bench.Ratio(large.few.CPU, large.full.CPU), 0.25, "%.2f×")
	b.Target("Creating with slow tasks: requests per VM", bench.Ratio(created.Requests, newVMs), 12, "%.1f")
	return b.Growth(emptyVCenter, applies...)
}

func siteOf(server *simulator.Server) bench.Site {
	return bench.Site{Env: server.Env(), Tap: &server.Tap}
}

// estate is one vCenter, and what reading it costs: bare, for a plan of its full export, and for a plan of a few VMs.
type estate struct {
	vms   int
	shape func(*types.VirtualMachineConfigSpec)
	note  string // follows "VMs" in its name
	// decoders has the floor and the plan measured with each other's decoder too.
	decoders, fewToo bool

	floor, floorByOurs, full, fullByGovmomi, few bench.Sample
}

func (e *estate) name() string { return bench.Count(e.vms) + " VMs" + e.note }

func planEstate(b *bench.Bench, e *estate) (*estate, error) {
	server, err := simulator.Start(context.Background(), simulator.Options{Delay: b.Delay})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	if err := server.SeedShaped(folders, e.vms, e.shape); err != nil {
		return nil, err
	}
	site := siteOf(server)
	full, few, err := export(b, site, e.vms)
	if err != nil {
		return nil, err
	}
	type row struct {
		title  string
		work   bench.Work
		result *bench.Sample
	}
	rows := []row{{"Floor", floor(b, site, e.vms), &e.floor}, {"No-change plan of the full export", b.EmptyPlan(site, full), &e.full}}
	if e.decoders {
		rows = append(rows, row{"Floor with invctl's decoder", floor(b, site, e.vms, "-direct"), &e.floorByOurs},
			row{"The plan with govmomi's decoder", b.Command(site, "invctl-govmomi", "plan", "--detailed-exitcode", "-f", full), &e.fullByGovmomi})
	}
	if e.fewToo {
		rows = append(rows, row{fmt.Sprintf("No-change plan of %d documents", fewDocuments), b.EmptyPlan(site, few), &e.few})
	}
	works := make([]bench.Work, len(rows))
	for i, r := range rows {
		works[i] = r.work
	}
	medians, err := b.MediansAt(e.vms, works...)
	if err != nil {
		return nil, err
	}
	for i, r := range rows {
		if *r.result = medians[i]; i == 0 {
			b.Row(r.title+", "+e.name(), e.floor)
		} else {
			b.RowOver(r.title+", "+e.name(), medians[i], e.floor)
		}
	}
	return e, nil
}

func floor(b *bench.Bench, site bench.Site, seeded int, flags ...string) bench.Work {
	return func() (bench.Sample, error) {
		output, sample, err := b.Run(site, "floor", flags...)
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
