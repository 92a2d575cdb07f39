// Package bench measures programs for `make bench`, and prints the results as the tables of docs/performance.md.
//
// Each platform has a benchmark program beside its simulator. That program serves the simulator, and what it
// measures runs as a child process with no environment but the simulator's.
package bench

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/invctl/invctl/backends/internal/tap"
)

// Bench is one benchmark program's settings and results.
type Bench struct {
	report
	Delay        time.Duration // added to every request
	Small, Large int           // the sizes of the two estates
	runs         int
	quick        bool
	bin, scratch string
}

// Main runs a benchmark and prints its section. A missed target is a result; only a run that fails is an error.
func Main(title string, measure func(*Bench) error) {
	b := &Bench{}
	flag.StringVar(&b.bin, "bin", "bin/bench", "the `directory` of the programs to run")
	flag.DurationVar(&b.Delay, "delay", 20*time.Millisecond, "what a simulator adds to every request")
	flag.IntVar(&b.runs, "runs", 3, "how many runs each median is taken of")
	flag.BoolVar(&b.quick, "quick", false, "measure at a tenth of the sizes, to try the benchmark out")
	flag.Parse()
	b.Small, b.Large = b.Size(1_000), b.Size(10_000)
	if err := b.run(measure); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", title, err)
		os.Exit(1)
	}
	b.print(os.Stdout, title)
}

// Size is a number of objects, or a tenth of it with -quick.
func (b *Bench) Size(objects int) int {
	if b.quick {
		return objects / 10
	}
	return objects
}

func (b *Bench) run(measure func(*Bench) error) (err error) {
	if b.runs < 1 {
		return errors.New("-runs must be at least 1")
	}
	if b.scratch, err = os.MkdirTemp("", "invctl-bench-"); err != nil {
		return err
	}
	return errors.Join(measure(b), os.RemoveAll(b.scratch))
}

// Site is a simulator as a measured program meets it. The zero value is for programs that need none.
type Site struct {
	Env map[string]string
	Tap *tap.Tap
}

// Sample is what one run cost.
type Sample struct {
	Requests  int
	CPU, Wall time.Duration
	Peak      int64 // bytes of resident memory
}

// Work makes one run.
type Work func() (Sample, error)

// Run runs one of the built programs, which must succeed, and returns its standard output and its cost.
func (b *Bench) Run(site Site, program string, args ...string) (string, Sample, error) {
	usage := filepath.Join(b.scratch, "usage")
	cmd := exec.Command(filepath.Join(b.bin, "meter"), append([]string{usage, filepath.Join(b.bin, program)}, args...)...)
	cmd.Env = []string{"HOME=" + b.scratch, "INVCTL_LOCK_DIR=" + b.scratch}
	for name, value := range site.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	calls := cmp.Or(site.Tap, &tap.Tap{})
	calls.Reset()
	if err := cmd.Run(); err != nil {
		return "", Sample{}, fmt.Errorf("%s %s: %w\n%.2000s%.2000s", program, strings.Join(args, " "), err, &stdout, &stderr)
	}
	sample := Sample{Requests: len(calls.Calls())}
	text, err := os.ReadFile(usage)
	if err == nil {
		_, err = fmt.Sscan(string(text), &sample.CPU, &sample.Wall, &sample.Peak)
	}
	return stdout.String(), sample, err
}

// Command is the work of running a program.
func (b *Bench) Command(site Site, program string, args ...string) Work {
	return func() (Sample, error) {
		_, sample, err := b.Run(site, program, args...)
		return sample, err
	}
}

// EmptyPlan is the work of planning a file. It fails if the plan has an operation.
func (b *Bench) EmptyPlan(site Site, file string) Work {
	return b.Command(site, "invctl", "plan", "--detailed-exitcode", "-f", file)
}

// Export returns all of a site as documents, with an Inventory, so that a plan of them also looks for orphans.
func (b *Bench) Export(site Site, backend string, atLeast int) ([]string, error) {
	text, _, err := b.Run(site, "invctl", "export", "--backend", backend, "--inventory", "bench")
	documents := strings.Split(text, separator)
	if err == nil && len(documents) < atLeast {
		err = fmt.Errorf("the export has %d documents for %d objects", len(documents), atLeast)
	}
	return documents, err
}

const separator = "\n---\n"

// File writes documents to a file that lasts as long as the benchmark, and returns its path.
func (b *Bench) File(name string, documents ...string) (string, error) {
	path := filepath.Join(b.scratch, name)
	return path, os.WriteFile(path, []byte(strings.Join(documents, separator)), 0o600)
}

// Medians runs the works in turn, so that a busy moment is shared among them, and returns the medians of each.
func (b *Bench) Medians(works ...Work) ([]Sample, error) { return medians(b.runs, works) }

// MediansAt is Medians for an estate of that size. The large one gets one run, which is too long for a busy moment to show.
func (b *Bench) MediansAt(size int, works ...Work) ([]Sample, error) {
	if size == b.Large {
		return medians(1, works)
	}
	return b.Medians(works...)
}

func medians(runs int, works []Work) ([]Sample, error) {
	samples := make([][]Sample, len(works))
	for range runs {
		for i, work := range works {
			sample, err := work()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], sample)
		}
	}
	middle := make([]Sample, len(works))
	for i, runs := range samples {
		middle[i] = Sample{
			Requests: Median(runs, func(s Sample) int { return s.Requests }),
			CPU:      Median(runs, func(s Sample) time.Duration { return s.CPU }),
			Wall:     Median(runs, func(s Sample) time.Duration { return s.Wall }),
			Peak:     Median(runs, func(s Sample) int64 { return s.Peak }),
		}
	}
	return middle, nil
}

// Median returns the middle figure of the runs, or the higher of the middle two.
func Median[R any, F cmp.Ordered](runs []R, figure func(R) F) F {
	return figure(slices.SortedFunc(slices.Values(runs), func(a, b R) int { return cmp.Compare(figure(a), figure(b)) })[len(runs)/2])
}

// Estate starts a simulator that holds so many objects.
type Estate func(objects int) (site Site, stop func(), err error)

// PlanEstates measures a no-change plan of the full export at both sizes, on a platform whose lists have no pages.
func (b *Bench) PlanEstates(backend, noun string, start Estate) error {
	var requests []int
	for _, size := range []int{b.Small, b.Large} {
		sample, err := b.planEstate(backend, size, start)
		if err != nil {
			return err
		}
		b.Row(fmt.Sprintf("No-change plan, %s %s", Count(size), noun), sample)
		requests = append(requests, sample.Requests)
	}
	b.Target("Further requests for ten times the objects", float64(requests[1]-requests[0]), 0, "%.0f")
	return nil
}

func (b *Bench) planEstate(backend string, size int, start Estate) (Sample, error) {
	site, stop, err := start(size)
	if err != nil {
		return Sample{}, err
	}
	defer stop()
	documents, err := b.Export(site, backend, size)
	if err != nil {
		return Sample{}, err
	}
	file, err := b.File("export.yaml", documents...)
	if err != nil {
		return Sample{}, err
	}
	site.Tap.Intercept(func(tap.Call) tap.Fault {
		time.Sleep(b.Delay)
		return tap.None
	})
	medians, err := b.MediansAt(size, b.EmptyPlan(site, file))
	if err != nil {
		return Sample{}, err
	}
	return medians[0], nil
}
