// Command invctl makes OpenNebula, vSphere, OpenStack and Xen Orchestra agree with YAML files.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"syscall"

	"github.com/urfave/cli/v2"

	_ "github.com/invctl/invctl/cmd/invctl/internal/collector" // spares a short command its garbage collections
	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/spec"
)

const (
	exitFailure exitStatus = 1
	exitPending exitStatus = 2
)

// exitStatus is an error that has been reported already, or needs no words.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

func main() {
	// Go ends a crashed program with status 2, which a pipeline would take for pending changes. This aborts instead.
	debug.SetTraceback("crash")
	// With a handler, a closed pipe is a failed write, and does not end an apply halfway.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(int(finish(func() error { return run(os.Args[1:]) })))
}

// finish turns whatever a command does, a panic included, into messages and a status.
func finish(command func() error) (status exitStatus) {
	defer func() {
		if cause := recover(); cause != nil {
			render.Errors(os.Stderr, fmt.Errorf("this is a bug in invctl: %v", cause))
			fmt.Fprintf(os.Stderr, "%s", debug.Stack())
			status = exitFailure
		}
	}()
	err := command()
	if err == nil || errors.As(err, &status) {
		return status
	}
	render.Errors(os.Stderr, err)
	return exitFailure
}

func run(args []string) error {
	app := newApp()
	if len(args) > 0 && args[0] == completeCommand {
		return printCompletions(app, args[1:])
	}
	args, err := flagsFirst(app, args)
	if err != nil {
		return err
	}
	return app.Run(append([]string{app.Name}, args...))
}

func newApp() *cli.App {
	app := &cli.App{
		Name:      "invctl",
		HelpName:  "invctl",
		Usage:     "make OpenNebula, vSphere, OpenStack and Xen Orchestra agree with YAML files",
		UsageText: "invctl COMMAND [flags]",
		Description: describe("It compares your files with the live platforms, shows the difference as a plan, and carries it out.\n"+
			"There is no state file. To try it without a platform, start in the sandbox.",
			"invctl sandbox -- invctl apply -f examples/opennebula/cluster.yaml",
			"invctl plan --help"),
		Commands: []*cli.Command{
			planCommand(), applyCommand(), deleteCommand(), releaseCommand(), unlockCommand(), undoCommand(), pullCommand(), exportCommand(), getCommand(),
			validateCommand(), renderCommand(), explainCommand(), schemaCommand(), sandboxCommand(), completionCommand(), versionCommand(),
		},
		HideVersion:               true,
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {}, // finish chooses the status
		OnUsageError:              usageError,
	}
	for _, command := range app.Commands {
		command.HideHelpCommand, command.OnUsageError = true, usageError
	}
	return app
}

func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w: see %s --help", err, c.Command.HelpName)
}

// describe is the long help of a command.
func describe(text string, examples ...string) string {
	text += "\n\nExamples:"
	for _, example := range examples {
		text += "\n  " + example
	}
	return text
}

// unknown is the error for a word that is none of those known.
func unknown(what, word string, known []string, otherwise string) error {
	if near := spec.Suggest(word, known); near != "" {
		otherwise = "did you mean " + near + "?"
	}
	return fmt.Errorf("unknown %s %q: %s", what, word, otherwise)
}
