// Command offline measures what needs no server: invctl's start, and the engine on a platform in memory.
package main

import (
	"fmt"
	"regexp"

	"github.com/invctl/invctl/backends/internal/bench"
)

const story = "backends/vsphere/testdata/clone-fleet.yaml"

func main() {
	bench.Main("Without a server", func(b *bench.Bench) error {
		if err := start(b); err != nil {
			return err
		}
		if err := component(b); err != nil {
			return err
		}
		if _, err := scale(b, "unchanged", "No-change plan"); err != nil {
			return err
		}
		large, err := scale(b, "churn", "Plan of many changes")
		b.Target("Plan of many changes, 100,000 objects: peak memory", large.MiB(), 700, "%.0f MiB")
		return err
	})
}

func start(b *bench.Bench) error {
	medians, err := b.Medians(b.Command(bench.Site{}, "invctl", "version"), b.Command(bench.Site{}, "invctl", "validate", "-f", story))
	if err != nil {
		return err
	}
	for i, name := range []string{"`invctl version`", "`invctl validate` of a fleet of clones"} {
		b.Row(name, medians[i])
		b.Target(name+": CPU", medians[i].CPU.Seconds()*1000, 30, "%.0f ms")
	}
	return nil
}

// scale runs a case of the engine's BenchmarkPlan at both of its sizes, and returns the cost of the larger.
func scale(b *bench.Bench, name, title string) (bench.Sample, error) {
	small, large := &planning{name: name, objects: 10_000}, &planning{name: name, objects: 100_000}
	medians, err := b.Medians(small.work(b), large.work(b))
	if err != nil {
		return bench.Sample{}, err
	}
	for i, p := range []*planning{small, large} {
		b.Row(fmt.Sprintf("%s in memory, %s objects", title, bench.Count(p.objects)), medians[i])
	}
	growth := func(figure func(cost) int64) float64 {
		return bench.Ratio(bench.Median(large.costs, figure), bench.Median(small.costs, figure))
	}
	title += ", ten times the objects: "
	b.Target(title+"time", growth(func(c cost) int64 { return c.nanoseconds }), 12, "%.1f×")
	b.Target(title+"bytes allocated", growth(func(c cost) int64 { return c.allocated }), 12, "%.1f×")
	b.Target(title+"peak memory", bench.Ratio(medians[1].Peak, medians[0].Peak), 12, "%.1f×")
	return medians[1], nil
}

type planning struct {
	name    string
	objects int
	costs   []cost
}

// cost is that of the plan alone. A Sample also has the cost of filling the platform.
type cost struct{ nanoseconds, allocated int64 }

var resultLine = regexp.MustCompile(`(\d+) ns/op.*\s(\d+) B/op`)

func (p *planning) work(b *bench.Bench) bench.Work {
	pattern := fmt.Sprintf("^BenchmarkPlan$/^%s$/^%d$", p.name, p.objects)
	return func() (bench.Sample, error) {
		output, sample, err := b.Run(bench.Site{}, "engine.test", "-test.run=^$", "-test.benchtime=1x", "-test.bench="+pattern)
		if err != nil {
			return sample, err
		}
		figures := resultLine.FindStringSubmatch(output)
		if figures == nil {
			return sample, fmt.Errorf("%s gave no result:\n%s", pattern, output)
		}
		var c cost
		_, err = fmt.Sscan(figures[1]+" "+figures[2], &c.nanoseconds, &c.allocated)
		p.costs = append(p.costs, c)
		return sample, err
	}
}
