package clitest

import (
	"path/filepath"
	"slices"
	"strings"
)

// Run is an apply that can be undone.
type Run struct {
	Output string
	cli    *CLI
	record string
}

// Record applies some text with consent to everything, and keeps the undo file.
func (c *CLI) Record(text string, args ...string) Run {
	c.t.Helper()
	record := filepath.Join(c.t.TempDir(), "undo.json")
	return Run{c.Must(slices.Concat([]string{"apply", "--yes", "--undo-out", record, "-f", c.File(text)}, AllowAll, args)...), c, record}
}

// Undo takes the run back, and checks that this ends well, with these warnings and no others. It returns the undo as a run.
func (r Run) Undo(warnings ...string) Run {
	r.cli.t.Helper()
	record := filepath.Join(r.cli.t.TempDir(), "undo.json")
	output := r.cli.Must(append([]string{"undo", "--yes", "--undo-out", record, r.record}, AllowAll...)...)
	_, listed, _ := strings.Cut(output, "Warnings:\n")
	listed, _, _ = strings.Cut(listed, "\n\n")
	lines := slices.Collect(strings.Lines(listed))
	if len(lines) != len(warnings) || slices.ContainsFunc(warnings, func(want string) bool { return !strings.Contains(listed, want) }) {
		r.cli.t.Fatalf("invctl undo: want the warnings %q, got\n%s", warnings, output)
	}
	if len(warnings) > 0 && (strings.Contains(output, "Complete") || !strings.Contains(output, "Not all is as it was")) {
		r.cli.t.Fatalf("invctl undo does not end by saying that it was partial:\n%s", output)
	}
	return Run{output, r.cli, record}
}
