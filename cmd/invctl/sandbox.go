package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
)

const (
	sandboxName = "sandbox"
	// signalStatus plus a signal's number is the status that shells give a command which it killed.
	signalStatus = 128
)

func sandboxCommand() *cli.Command {
	return &cli.Command{
		Name:      sandboxName,
		Usage:     "serve simulated platforms, to try invctl on",
		UsageText: "invctl sandbox [BACKEND ...] [-- COMMAND ...]",
		Description: describe("Starts simulators on this machine: all of them, unless you name some. They keep nothing when it ends.\n"+
			"A command after -- is run with the simulators' variables in place of your own platform variables.\n"+
			"Without a command, it prints those variables for another shell, and runs until you interrupt it.\n"+
			"Take care: a site that has its own url in your files still connects to that url.",
			"invctl sandbox -- invctl apply -f examples/opennebula/cluster.yaml",
			"invctl sandbox vsphere -- bash --norc    # without a .bashrc, which could name a real vCenter",
			"invctl sandbox > sandbox.env    # then, in another shell: . ./sandbox.env"),
		Action: runSandbox,
	}
}

func runSandbox(c *cli.Context) error {
	names, command := c.Args().Slice(), []string(nil)
	if i := slices.Index(names, "--"); i >= 0 {
		if names, command = names[:i], names[i+1:]; len(command) == 0 {
			return errors.New("there is no command after --")
		}
	}
	chosen, err := simulated(names)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	env := map[string]string{sandboxVariable: "1"}
	for _, p := range chosen {
		variables, stop, err := p.simulate(c.Context)
		if err != nil {
			return fmt.Errorf("start the %s simulator: %w", p.name(), err)
		}
		defer stop()
		maps.Copy(env, variables)
	}
	if command != nil {
		return runInSandbox(command, env, signals)
	}
	if _, err := fmt.Print(shellSetup(chosen, env)); err != nil {
		return err
	}
	note("The sandbox is running. Set those variables in another shell; Ctrl-C here stops it.")
	<-signals
	return nil
}

// simulated returns the named platforms or, without names, all that have a simulator.
func simulated(names []string) ([]platform, error) {
	for _, name := range names {
		i := slices.Index(platformNames(), name)
		if i < 0 {
			return nil, unknown("backend", name, platformNames(), "choose from "+strings.Join(platformNames(), ", ")+"; a command goes after --")
		}
		if platforms[i].simulate == nil {
			return nil, fmt.Errorf("%s has no simulator: %s", name, platforms[i].withoutSimulator)
		}
	}
	return slices.DeleteFunc(slices.Clone(platforms), func(p platform) bool {
		return p.simulate == nil || len(names) > 0 && !slices.Contains(names, p.name())
	}), nil
}

// isVariableOf reports whether a variable, or a NAME=value entry, belongs to one of the platforms.
func isVariableOf(among []platform, entry string) bool {
	entry = strings.ToUpper(entry) // Windows ignores the case
	return slices.ContainsFunc(among, func(p platform) bool {
		return slices.ContainsFunc(p.envPrefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}

// shellSetup is the shell commands that lead to the simulators.
func shellSetup(chosen []platform, env map[string]string) string {
	var lines []string
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(entry, "=")
		if _, replaced := env[name]; !replaced && isVariableOf(chosen, name) {
			lines = append(lines, "unset "+shellWord(name)+"\n")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		lines = append(lines, "export "+name+"="+shellWord(env[name])+"\n")
	}
	return strings.Join(lines, "")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func runInSandbox(command []string, env map[string]string, signals <-chan os.Signal) error {
	child := exec.Command(command[0], command[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return isVariableOf(platforms, entry) })
	for name, value := range env {
		child.Env = append(child.Env, name+"="+value)
	}
	if err := child.Start(); err != nil {
		return err
	}
	go func() {
		for received := range signals {
			_ = child.Process.Signal(received) // it may have ended just now
		}
	}()
	err := child.Wait()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitStatus(signalStatus + int(status.Signal()))
	}
	return exitStatus(exit.ExitCode())
}
