package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
)

// flagsFirst moves a command's flags ahead of its arguments, which is the only place where urfave/cli reads them.
func flagsFirst(app *cli.App, args []string) ([]string, error) {
	switch {
	case len(args) == 0 || slices.Contains([]string{"help", "h", "-h", "-help", "--help"}, args[0]):
		return args, nil
	case args[0] == "--version":
		return []string{"version"}, nil
	case strings.HasPrefix(args[0], "-"):
		return nil, fmt.Errorf("the command comes first: write invctl COMMAND %s, or see invctl --help", args[0])
	}
	command := app.Command(args[0])
	if command == nil {
		return nil, unknown("command", args[0], commandNames(app), "see invctl --help")
	}
	flags, positional := []string{args[0]}, []string{"--"}
	for rest := args[1:]; len(rest) > 0; rest = rest[1:] {
		switch arg := rest[0]; {
		case arg == "--" && command.Name == sandboxName: // its own command follows
			return slices.Concat(flags, positional, rest), nil
		case arg == "--":
			return slices.Concat(flags, positional, rest[1:]), nil
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			positional = append(positional, arg)
		default:
			flag, used, err := readFlag(command, rest)
			if err != nil {
				return nil, err
			}
			if flag == "--help" {
				return []string{args[0], flag}, nil
			}
			flags, rest = append(flags, flag), rest[used-1:]
		}
	}
	return append(flags, positional...), nil
}

// readFlag rewrites the flag at the head of args as one word under its main name, and counts the words that it took.
func readFlag(command *cli.Command, args []string) (word string, used int, err error) {
	written, value, hasValue := strings.Cut(args[0], "=")
	flag := findFlag(command, written)
	if short := findFlag(command, args[0][:2]); flag == nil && takesValue(short) { // as in -ojson
		flag, value, hasValue = short, args[0][2:], true
	}
	if flag == nil {
		return "", 0, unknown("flag", written, flagNames(command), "see invctl "+command.Name+" --help")
	}
	word = "--" + flag.Names()[0]
	_, notBoolean := strconv.ParseBool(value)
	switch {
	case hasValue && !takesValue(flag) && notBoolean != nil: // as in kubectl's --dry-run=client
		return "", 0, fmt.Errorf("%s takes no value: write it alone", written)
	case hasValue:
		return word + "=" + value, 1, nil
	case !takesValue(flag):
		return word, 1, nil
	case len(args) == 1:
		return "", 0, fmt.Errorf("%s needs a value: see invctl %s --help", written, command.Name)
	}
	return word + "=" + args[1], 2, nil
}

// findFlag returns the flag that a word with one or two dashes names, or nil.
func findFlag(command *cli.Command, word string) cli.Flag {
	name, dashed := strings.CutPrefix(word, "-")
	for _, flag := range append(slices.Clip(command.Flags), cli.HelpFlag) {
		if dashed && slices.Contains(flag.Names(), strings.TrimPrefix(name, "-")) {
			return flag
		}
	}
	return nil
}

func takesValue(flag cli.Flag) bool {
	described, ok := flag.(cli.DocGenerationFlag)
	return ok && described.TakesValue()
}

func flagNames(command *cli.Command) []string {
	var names []string
	for _, flag := range command.VisibleFlags() {
		names = append(names, "--"+flag.Names()[0])
	}
	return names
}

func commandNames(app *cli.App) []string {
	var names []string
	for _, command := range app.Commands {
		names = append(names, command.Names()...)
	}
	return names
}

// noArguments is the Before of a command that takes only flags.
func noArguments(c *cli.Context) error {
	if !c.Args().Present() {
		return nil
	}
	advice := "see " + c.Command.HelpName + " --help"
	if findFlag(c.Command, "-f") != nil {
		advice = "put -f before each file or directory"
	}
	return fmt.Errorf("unexpected argument %q: %s", c.Args().First(), advice)
}
