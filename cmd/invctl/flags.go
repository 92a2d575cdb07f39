package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

// The names of flags that several commands have.
const (
	flagFilename       = "filename"
	flagVar            = "var"
	flagVarFile        = "var-file"
	flagExclude        = "exclude"
	flagOutput         = "output"
	flagVerbose        = "verbose"
	flagPrune          = "prune"
	flagAdopt          = "adopt"
	flagReplace        = "replace"
	flagTarget         = "target"
	flagSelector       = "selector"
	flagUnowned        = "unowned"
	flagAllowRestart   = "allow-restart"
	flagAllowDataLoss  = "allow-data-loss"
	flagMaxDelete      = "max-delete"
	flagYes            = "yes"
	flagDryRun         = "dry-run"
	flagParallelism    = "parallelism"
	flagTimeout        = "timeout"
	flagRequestTimeout = "request-timeout"
	flagKeepReplaced   = "keep-replaced"
	flagMaxUnavailable = "max-unavailable"
	flagBackend        = "backend"
	flagInventory      = "inventory"
	flagUnder          = "under"
)

func switchFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: aliases, Usage: usage, DisableDefaultText: true}
}

// repeatedFlag may be given many times. Its values are taken whole, commas and spaces included.
type repeatedFlag struct{ *cli.StringSliceFlag }

func listFlag(name, usage string, aliases ...string) cli.Flag {
	return repeatedFlag{&cli.StringSliceFlag{Name: name, Aliases: aliases, Usage: usage, KeepSpace: true}}
}

// String is the flag's line in the help, where urfave/cli would write its names twice.
func (f repeatedFlag) String() string {
	return (&cli.StringFlag{Name: f.Name, Aliases: f.Aliases, Usage: f.Usage + " (repeatable)"}).String()
}

// textFlag refuses an empty value, which is usually a shell variable that was not set and would widen the run.
func textFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.StringFlag{Name: name, Aliases: aliases, Usage: usage, Action: func(_ *cli.Context, value string) error {
		if value == "" {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
		return nil
	}}
}

// choiceFlag is a flag with a fixed set of values.
type choiceFlag struct {
	*cli.StringFlag
	choices []string
}

func newChoiceFlag(name, usage string, choices []string) choiceFlag {
	return choiceFlag{choices: choices, StringFlag: &cli.StringFlag{Name: name, Usage: usage + ": " + strings.Join(choices, ", "),
		Action: func(_ *cli.Context, value string) error {
			if !slices.Contains(choices, value) {
				return fmt.Errorf("--%s cannot be %q: choose from %s", name, value, strings.Join(choices, ", "))
			}
			return nil
		}}}
}

// outputFlag is -o. The first format is the default.
func outputFlag(formats ...string) cli.Flag {
	flag := newChoiceFlag(flagOutput, "print in this `FORMAT`", formats)
	flag.Aliases, flag.Value = []string{"o"}, formats[0]
	return flag
}

func positive[T int | time.Duration](name string) func(*cli.Context, T) error {
	return func(_ *cli.Context, value T) error {
		if value <= 0 {
			return fmt.Errorf("--%s must be more than zero, not %v", name, value)
		}
		return nil
	}
}

func fileFlags() []cli.Flag {
	return []cli.Flag{
		listFlag(flagFilename, "read `PATH`: a file, a directory with its subdirectories, or - for standard input", "f"),
		listFlag(flagExclude, "when reading a directory, skip the files and folders that match `GLOB`"),
		listFlag(flagVar, "set a variable that the Inventory declares, as `NAME=VALUE`"),
		listFlag(flagVarFile, "set variables from a YAML `FILE`"),
		&cli.BoolFlag{Name: "recursive", Aliases: []string{"R"}, Hidden: true}, // kubectl's; directories are always read whole
	}
}

func verboseFlag() cli.Flag {
	return switchFlag(flagVerbose, "log each request, with its time, to standard error", "v")
}

func requestTimeoutFlag() cli.Flag {
	return &cli.DurationFlag{Name: flagRequestTimeout, Usage: "wait up to `DURATION` for the answer to each request", DefaultText: "5m",
		Action: positive[time.Duration](flagRequestTimeout)}
}

func selectorFlag(more string) cli.Flag {
	return textFlag(flagSelector, "act only on the documents whose labels match `SELECTOR`"+more, "l")
}

func shapingFlags() []cli.Flag {
	return []cli.Flag{
		switchFlag(flagPrune, "delete orphans: objects that this inventory owns and no document declares"),
		switchFlag(flagAdopt, "take ownership of the declared objects that exist already and have no owner"),
		listFlag(flagReplace, "create a new object for `Kind/name`, and delete the old one"),
		switchFlag(flagKeepReplaced, "with --replace, keep the old object as an orphan, and stop it if it is a VM"),
		listFlag(flagTarget, "act only on `Kind/name`, and on what it depends on"),
		selectorFlag(", and on what they depend on"),
	}
}

func consentFlags() []cli.Flag {
	return []cli.Flag{
		listFlag(flagAllowRestart, "allow restarting or stopping the objects that match `PATTERN`, such as 'vm/web-*' or '*'"),
		listFlag(flagAllowDataLoss, "allow erasing data of the objects that match `PATTERN`, such as vm/web-3 or '*'"),
	}
}

func maxDeleteFlag() cli.Flag {
	return &cli.IntFlag{Name: flagMaxDelete, Usage: "let --prune delete up to `N` orphans", DefaultText: "10", Action: positive[int](flagMaxDelete)}
}

func maxUnavailableFlag() cli.Flag {
	return &cli.IntFlag{Name: flagMaxUnavailable, Usage: "let up to `N` VMs be down at a time", DefaultText: "1",
		Action: positive[int](flagMaxUnavailable)}
}

// runFlags are those of every command that writes.
func runFlags() []cli.Flag {
	return append(consentFlags(),
		switchFlag(flagYes, "do not ask; restarts and data loss still need their own flags", "y", "auto-approve"),
		switchFlag(flagDryRun, "show the plan and stop"),
		&cli.IntFlag{Name: flagParallelism, Usage: "run up to `N` operations at once", DefaultText: "10", Action: positive[int](flagParallelism)},
		&cli.DurationFlag{Name: flagTimeout, Usage: "fail an operation that takes longer than `DURATION`", DefaultText: "30m", Action: positive[time.Duration](flagTimeout)},
		&cli.DurationFlag{Name: flagLockTimeout, Usage: "with lock: platform, wait up to `DURATION` for another run to finish", DefaultText: "no wait"},
		requestTimeoutFlag(),
		outputFlag("text", "json"),
		verboseFlag(),
	)
}
