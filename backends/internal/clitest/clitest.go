// Package clitest runs the built invctl binary in tests, with no environment but the one it is given.
package clitest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/engine"
)

// AllowAll are the flags that consent to everything.
var AllowAll = []string{"--allow-restart", "*", "--allow-data-loss", "*"}

var binaryDir string

// Main runs a package's tests and removes the binary that they built. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "invctl-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	_ = os.RemoveAll(binaryDir) // a leftover temporary directory fails no test
	os.Exit(status)
}

var build = sync.OnceValues(func() (string, error) {
	if binaryDir == "" {
		return "", errors.New("call clitest.Main from TestMain")
	}
	if built := os.Getenv("INVCTL_TEST_BINARY"); built != "" {
		return built, nil
	}
	binary := filepath.Join(binaryDir, "invctl")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "github.com/invctl/invctl/cmd/invctl").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build invctl: %w\n%s", err, output)
	}
	return binary, nil
})

// CLI runs invctl.
type CLI struct {
	t      testing.TB
	binary string
	env    []string
}

// Result is how a run ended.
type Result struct {
	Stdout, Stderr string
	Status         int // -1 if it was killed
}

// New builds the binary, once for all tests of a package, unless INVCTL_TEST_BINARY names one.
func New(t testing.TB, env map[string]string) *CLI {
	t.Helper()
	binary, err := build()
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	cli := &CLI{t: t, binary: binary, env: []string{"HOME=" + home, "INVCTL_LOCK_DIR=" + home, "INVCTL_SANDBOX=1"}}
	for name, value := range env {
		cli.env = append(cli.env, name+"="+value)
	}
	return cli
}

// File writes text to a new file and returns its path.
func (c *CLI) File(text string) string {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), "inventory.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		c.t.Fatal(err)
	}
	return path
}

// Start starts a run, and returns its process and a function that waits for its end.
func (c *CLI) Start(args ...string) (*os.Process, func() Result) {
	c.t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command(c.binary, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = c.env, &stdout, &stderr
	if err := cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	return cmd.Process, func() Result {
		_ = cmd.Wait() // the status says it all
		return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

// Run runs invctl to its end.
func (c *CLI) Run(args ...string) Result {
	c.t.Helper()
	_, wait := c.Start(args...)
	return wait()
}

// Must returns the standard output of a run that has to succeed.
func (c *CLI) Must(args ...string) string {
	c.t.Helper()
	result := c.Run(args...)
	if result.Status != 0 {
		c.t.Fatalf("invctl %s: status %d\n%s%s", strings.Join(args, " "), result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Refuses checks that a run exits with status 1 and that its standard error has the text, and returns that error.
func (c *CLI) Refuses(text string, args ...string) string {
	c.t.Helper()
	result := c.Run(args...)
	if result.Status != 1 || !strings.Contains(result.Stderr, text) {
		c.t.Fatalf("invctl %s: want status 1 and %q, got status %d\n%s%s", strings.Join(args, " "), text, result.Status, result.Stdout, result.Stderr)
	}
	return result.Stderr
}

// Plan returns the JSON plan.
func (c *CLI) Plan(args ...string) *engine.Plan {
	c.t.Helper()
	var p engine.Plan
	if err := json.Unmarshal([]byte(c.Must(append([]string{"plan", "-o", "json"}, args...)...)), &p); err != nil {
		c.t.Fatal(err)
	}
	return &p
}

// Plans checks that the plan has exactly these operations, in order, each written like "create Folder/app"
// or "link Host/a to Cluster/dev".
func (c *CLI) Plans(want []string, args ...string) *engine.Plan {
	c.t.Helper()
	p := c.Plan(args...)
	got := make([]string, len(p.Operations))
	for i := range p.Operations {
		got[i] = p.Operations[i].String()
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("invctl plan %s: want %q, got\n%s", strings.Join(args, " "), want, conformance.Describe(p))
	}
	return p
}

// Empty checks that the plan has no operation.
func (c *CLI) Empty(args ...string) *engine.Plan {
	c.t.Helper()
	return c.Plans(nil, args...)
}

// Apply applies with consent to everything, and checks that the next plan is empty.
func (c *CLI) Apply(args ...string) {
	c.t.Helper()
	c.Must(slices.Concat([]string{"apply", "--yes"}, AllowAll, args)...)
	c.Empty(args...)
}
