//go:build unix

package spec_test

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var measured = flag.String("invctl", "", "the `binary` that BenchmarkRunaway measures, in place of one built from this checkout")

// documents is a run of count documents, in which #N stands for each one's number.
type documents struct {
	count int
	text  string
}

const (
	vmHeader  = "apiVersion: vsphere/v1\nkind: VirtualMachine\n"
	benchVars = "apiVersion: invctl/v1\nkind: Inventory\nmetadata: {name: bench}\nspec: {vars: {env: prod, big: BIG}}\n"
	// An ordinary VM has about 300 bytes, so 190,000 of them come close to the limits of both bytes and objects.
	ordinaryVM = vmHeader + `metadata:
  name: vm-#N
spec:
  datacenter: ams
  folder: /apps/${var.env}
  cluster: compute
  cpus: 2
  memory: 4GiB
  disks:
    - {slot: "scsi0:0", size: 40GiB}
  nics:
    - {slot: 0, network: frontend}
  tags: [web, backup]
`
)

func runaways() map[string]documents {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 20; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	var keys strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&keys, "k%d: v, ", i)
	}
	doubling, multiplying := "", use("u", "component: c0", "")+component("c40", "", inline("vsphere", "Folder", "f", ""))
	for i := range 40 {
		doubling += fmt.Sprintf("  a%d: ${let.a%d}${let.a%[2]d}\n", i+1, i)
		multiplying += component(fmt.Sprint("c", i), "", inline("invctl", "Use", "u", fmt.Sprintf("forEach: 1..2, spec: {component: c%d}", i+1)))
	}
	named, each := vmHeader+"metadata: {name: r#N}\n", vmHeader+"metadata: {name: 'r#N-${each}'}\n"
	asJSON := `{"apiVersion": "vsphere/v1", "kind": "VirtualMachine", "metadata": {"name": "r#N-${each}"}, "spec": {"cpus": 2}, "forEach": "%s"}` + "\n"
	dns := func(list string) string {
		return "spec: {template: t, customization: {linux: {domain: a}, dnsServers: [" + list + "]}}\n"
	}
	return map[string]documents{
		"aliases":              {1, laughs},
		"merges":               {1, "a: &a {" + keys.String() + "}\nb: {<<: [" + strings.Repeat("*a, ", 2000) + "]}\n"},
		"nesting":              {1, strings.Repeat("- ", 5000) + "\n"},
		"variables":            {1, named + "spec: {note: '" + strings.Repeat("${var.big}", 5000) + "'}\n"},
		"forEach":              {1, each + "forEach: 1..99999999\n"},
		"forEach-json":         {1, fmt.Sprintf(asJSON, "1..99999999")},
		"forEach-large":        {1, each + "forEach: 1..9000\nspec: {note: '${each}${var.big}'}\n"},
		"let-loops":            {1, named + "let: {a: '${[for a in range(999) : [for b in range(999) : [for c in range(999) : 1]]]}'}\n"},
		"let-loops-forEach":    {1, each + "forEach: 1..9000\nlet: {a: '${length([for a in range(99) : [for b in range(99) : 1]])}'}\n"},
		"let-doubling":         {1, named + "let:\n  a0: x\n" + doubling},
		"components":           {1, multiplying},
		"total-objects":        {2100, each + "forEach: 1..100\nspec: {cpus: 2}\n"},
		"total-objects-json":   {2100, fmt.Sprintf(asJSON, "1..100")},
		"total-objects-pairs":  {101_000, each + "forEach: 1..2\nspec: {cpus: 2}\n"},
		"total-size-variables": {9000, named + "spec: {note: 'x${var.big}'}\n"},
		"total-size-forEach":   {100, each + "forEach: 1..90\nspec: {extraConfig: {" + keys.String() + "}}\n"},
		"total-size-aliases":   {60, named + "spec: {note: &a " + strings.Repeat("x", 10_000) + ", extraConfig: {" + strings.ReplaceAll(keys.String(), "v", "*a") + "}}\n"},
		"total-size-values":    {700, named + dns("&a 10.0.0.1"+strings.Repeat(",*a", 9000))},
	}
}

// BenchmarkRunaway measures the CPU time and the peak memory in which the binary refuses input that passes a limit:
// before and after 20,000 ordinary documents, and after as many as the limits allow. It takes a few minutes.
//
//	go test ./spec -run '^$' -bench Runaway -benchtime 1x
func BenchmarkRunaway(b *testing.B) {
	binary := *measured
	if binary == "" {
		binary = filepath.Join(b.TempDir(), "invctl")
		if output, err := exec.Command("go", "build", "-o", binary, "../cmd/invctl").CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output)
		}
	}
	measure := func(name, want string, runs ...documents) {
		b.Run(name, func(b *testing.B) { measureValidate(b, binary, writeRuns(b, runs), want) })
	}
	some, most, all := documents{20_000, ordinaryVM}, documents{190_000, ordinaryVM}, runaways()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		measure("first/"+name, " than ", all[name], some)
		measure("last/"+name, " than ", some, all[name])
	}
	measure("full/accepted", "alid", most)
	measure("full/first", " than ", all["aliases"], most)
	measure("full/last", " than ", most, all["aliases"])
}

// writeRuns does not hold the input in memory, since a child's peak starts at the size of its parent.
func writeRuns(b *testing.B, runs []documents) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "input.yaml"))
	if err != nil {
		b.Fatal(err)
	}
	out := bufio.NewWriter(file)
	fmt.Fprint(out, strings.Replace(benchVars, "BIG", strings.Repeat("x", 64<<10), 1))
	for _, run := range runs {
		for i := range run.count {
			fmt.Fprint(out, "---\n", strings.ReplaceAll(run.text, "#N", fmt.Sprint(i)))
		}
	}
	if err := errors.Join(out.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}

func measureValidate(b *testing.B, binary, input, want string) {
	for b.Loop() {
		validate := exec.Command(binary, "validate", "-f", input)
		output, err := validate.CombinedOutput()
		if first, _, _ := strings.Cut(string(output), "\n"); !strings.Contains(first, want) {
			b.Fatalf("%v, and the output does not start with a line that has %q:\n%.500s", err, want, output)
		}
		state := validate.ProcessState
		peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024
		if runtime.GOOS == "darwin" { // it counts in bytes, and the others in KiB
			peak /= 1024
		}
		b.ReportMetric((state.UserTime() + state.SystemTime()).Seconds(), "CPU-s")
		b.ReportMetric(peak, "peak-MiB")
	}
}
