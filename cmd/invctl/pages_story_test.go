package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agext/levenshtein"
	"github.com/google/go-cmp/cmp"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// tell does what a reader of the page would: it writes the files and types the commands, in order. It returns the page
// with today's output, how that differs from the page's, and the error that ended the story early.
func (p *page) tell(t *testing.T) (refreshed []byte, stale, err error) {
	if !slices.ContainsFunc(p.blocks, func(b block) bool { return b.language == "console" }) {
		return p.source, nil, nil
	}
	sh, copied := newShell(t), 0
	for _, b := range p.blocks {
		switch {
		case b.options["file"] != "" && b.language == "diff":
			err = editFile(sh.runner.Dir, b)
		case b.options["file"] != "":
			err = writeBlock(sh.runner.Dir, b)
		case b.language == "console":
			var text string
			if text, err = sh.replay(b.text); err == nil && text != b.text {
				stale = errors.Join(stale, p.at(b, fmt.Errorf("the output differs; if that is meant, run go test ./cmd/invctl -run %s -update\n%s",
					t.Name(), cmp.Diff(strings.Split(b.text, "\n"), strings.Split(text, "\n")))))
				text = regexp.MustCompile(`\n(.)`).ReplaceAllString(text, "\n"+b.indent+"$1")
				refreshed, copied = append(append(refreshed, p.source[copied:b.start]...), text...), b.end
			}
		}
		if err != nil {
			return nil, stale, p.at(b, err)
		}
	}
	return append(refreshed, p.source[copied:]...), stale, nil
}

var ownEndpoint = regexp.MustCompile(`\burl: *["']?\w+://`)

func writeFile(dir, name, text string) error {
	if !filepath.IsLocal(name) || ownEndpoint.MatchString(text) {
		return fmt.Errorf("%s must stay in the page's directory, and name no url, which would lead out of the sandbox", name)
	}
	path := filepath.Join(dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666))
}

func writeBlock(dir string, b block) error { return writeFile(dir, b.options["file"], b.text) }

// editFile applies a diff that has no headers and no line numbers.
func editFile(dir string, b block) error {
	name, before, after := b.options["file"], "\n", "\n"
	for line := range strings.Lines(b.text) {
		sign, rest := line[0], line[min(1, len(line)-1):]
		if !strings.ContainsRune(" +-\n", rune(sign)) {
			return fmt.Errorf("this line of a diff starts with no space, + or -: %s", line)
		}
		if sign != '+' {
			before += rest
		}
		if sign != '-' {
			after += rest
		}
	}
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	text := "\n" + string(content)
	if count := strings.Count(text, before); count != 1 {
		return fmt.Errorf("%s has the old lines %d times, and not once:%s", name, count, text)
	}
	return writeFile(dir, name, strings.Replace(text, before, after, 1)[1:])
}

// shell is a reader's terminal. It has none of the caller's variables but PATH, so none leads to a real platform.
type shell struct {
	t         *testing.T
	runner    *interp.Runner
	home      string
	output    *os.File
	simulated map[string]string // the variables of the sandbox that it is in
}

func newShell(t *testing.T) *shell {
	sh := &shell{t: t, home: must(filepath.EvalSymlinks(t.TempDir()))}
	private := t.TempDir()
	sh.output = must(os.OpenFile(filepath.Join(private, "output"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	t.Cleanup(func() { _ = sh.output.Close() }) // all that it held has been read
	if err := os.CopyFS(filepath.Join(sh.home, "examples"), os.DirFS(filepath.Join(repository, "examples"))); err != nil {
		t.Fatal(err)
	}
	sh.runner = must(interp.New(interp.Dir(sh.home), interp.StdIO(nil, sh.output, sh.output), interp.Params("-o", "pipefail"),
		interp.Env(expand.ListEnviron("PATH="+os.Getenv("PATH"), "HOME="+sh.home, "TMPDIR="+private, "LC_ALL=C.UTF-8",
			"INVCTL_LOCK_DIR="+private, sandboxVariable+"=1", "GORACE=atexit_sleep_ms=0"))))
	return sh
}

var (
	// exchange is a command, with any lines that continue it, and then its output.
	exchange      = regexp.MustCompile(`^\$ ((?:.*\\\n)*.*)\n((?:(?:[^$\n].*|\$\S.*|)\n)*)`)
	enterSandbox  = regexp.MustCompile(`^invctl sandbox ([a-z ]*)-- bash\b`)
	showsAnError  = regexp.MustCompile(`(?m)^error:`)
	optionalTools = regexp.MustCompile(`\b(ansible[a-z-]*|jq) `)
)

// replay runs a console block, and returns it with the real output in place of any that does not match.
func (sh *shell) replay(text string) (string, error) {
	var replayed strings.Builder
	for text != "" {
		match := exchange.FindStringSubmatch(text)
		if match == nil {
			return "", errors.New("a console block starts with $, a space and a command")
		}
		command, shown := match[1], match[2]
		output, err := sh.enter(command)
		if status, _ := errors.AsType[interp.ExitStatus](err); exitStatus(status) == exitPending && strings.Contains(command, "--detailed-exitcode") {
			err = nil
		}
		switch meantToFail := showsAnError.MatchString(shown); {
		case err != nil && !meantToFail:
			return "", fmt.Errorf("%s: %w\n%s", command, err, output)
		case err == nil && meantToFail:
			return "", fmt.Errorf("%s succeeded, but the page shows an error:\n%s", command, output)
		case !matches(shown, output):
			shown = cutLike(shown, output)
		}
		fmt.Fprintf(&replayed, "$ %s\n%s", command, shown)
		text = text[len(match[0]):]
	}
	return replayed.String(), nil
}

// cutLike leaves out the start and the end of new output where the page left out those of the old.
func cutLike(shown, output string) string {
	const dots = "...\n"
	old, lines := slices.Collect(strings.Lines(shown)), slices.Collect(strings.Lines(output))
	if len(old) < 2 || len(lines) == 0 {
		return output
	}
	nearest := func(line string) int {
		distance := func(other string) int { return levenshtein.Distance(settle(line), settle(other), nil) }
		return slices.Index(lines, slices.MinFunc(lines, func(a, b string) int { return distance(a) - distance(b) }))
	}
	var head, tail string
	if i := nearest(old[1]); old[0] == dots && i > 0 {
		head, lines = dots, lines[i:]
	}
	if i := nearest(old[len(old)-2]); old[len(old)-1] == dots && i+1 < len(lines) {
		lines, tail = lines[:i+1], dots
	}
	return head + strings.Join(lines, "") + tail
}

// transient are the lines of progress that a terminal draws and then removes.
var transient = regexp.MustCompile(`(?m)^\[ *\d+/\d+\] (started|waiting) .*\n`)

func (sh *shell) enter(command string) (string, error) {
	if match := enterSandbox.FindStringSubmatch(command); match != nil {
		return "", sh.simulate(strings.Fields(match[1]))
	}
	if sh.simulated == nil && strings.Contains(command, "invctl") {
		if err := sh.simulate(nil); err != nil {
			return "", err
		}
	}
	if match := optionalTools.FindStringSubmatch(command); match != nil && strings.Contains("| "+command, "| "+match[0]) {
		if _, err := exec.LookPath(match[1]); err != nil {
			sh.t.Skip(err)
		}
	}
	err := sh.run(command)
	output := strings.ReplaceAll(string(must(os.ReadFile(sh.output.Name()))), sh.home, "/home/ops")
	if output != "" && !strings.HasSuffix(output, "\n") {
		output += "\n"
	}
	return transient.ReplaceAllString(output, ""), errors.Join(err, sh.output.Truncate(0))
}

func (sh *shell) run(script string) error {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(sh.t.Context(), patience)
	defer cancel()
	return sh.runner.Run(ctx, file)
}

// simulate stands in for invctl sandbox -- bash, whose shell would wait for a terminal.
func (sh *shell) simulate(names []string) error {
	chosen, err := simulated(names)
	if err != nil {
		return err
	}
	var script string
	for name := range sh.simulated {
		script += "unset " + name + "\n"
	}
	sh.simulated = map[string]string{}
	for _, p := range chosen {
		variables, stop, err := p.simulate(context.Background())
		if err != nil {
			return err
		}
		sh.t.Cleanup(stop)
		maps.Copy(sh.simulated, variables)
	}
	return sh.run(script + shellSetup(chosen, sh.simulated))
}

var (
	// varying is what differs from run to run: ports, simulated guests' addresses, IDs, times, and the place of an
	// operation among those that run at once.
	varying = regexp.MustCompile(`127\.0\.0\.1:\d+|198\.18\.[\d.]+|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\bid [\w:-]*\d[\w:-]*|\b(vm|group|resgroup)-[a-z]?\d+\b|` +
		`\b\d+(\.\d+)?m?s\b|\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*|(?m:^\[ *\d+/)`)
	progressLines = regexp.MustCompile(`(?m)(^#\d+\] .*\n)+`)
	padding       = regexp.MustCompile(`(\S)  +`)
)

// settle takes out what varies.
func settle(text string) string {
	text = padding.ReplaceAllString(varying.ReplaceAllString(text, "#"), "$1  ")
	return progressLines.ReplaceAllStringFunc(text, func(run string) string { return strings.Join(slices.Sorted(strings.Lines(run)), "") })
}

// matches reports whether the output is what the page shows, in which a line of three dots stands for any lines.
func matches(shown, output string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(settle(shown)) {
		if strings.TrimSpace(line) == "..." {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(regexp.QuoteMeta(line))
		}
	}
	return regexp.MustCompile(`^` + pattern.String() + `\n*$`).MatchString(settle(output))
}
