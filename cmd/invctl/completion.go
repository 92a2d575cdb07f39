package main

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/cmd/invctl/internal/manual"
)

// completeCommand is what the scripts run, with the words up to the cursor. Where it prints nothing, they offer files.
const completeCommand = "__complete"

//go:embed completions
var completionScripts embed.FS

var shells = []string{"bash", "zsh", "fish"}

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the completion script for bash, zsh or fish",
		UsageText: "invctl completion bash|zsh|fish",
		Description: describe("Completes commands, flags, their values and kinds. It never connects to a platform.",
			"source <(invctl completion bash)    # in ~/.bashrc",
			"source <(invctl completion zsh)     # in ~/.zshrc, after compinit",
			"invctl completion fish > ~/.config/fish/completions/invctl.fish"),
		Action: func(c *cli.Context) error {
			if c.NArg() != 1 || !slices.Contains(shells, c.Args().First()) {
				return errors.New("name one shell: " + strings.Join(shells, ", "))
			}
			script, err := completionScripts.ReadFile("completions/invctl." + c.Args().First())
			if err == nil {
				_, err = os.Stdout.Write(script)
			}
			return err
		},
	}
}

func printCompletions(app *cli.App, words []string) error {
	if len(words) == 0 {
		return nil
	}
	before, typed := words[:len(words)-1], words[len(words)-1]
	for _, candidate := range candidates(app, before, typed) {
		if strings.HasPrefix(candidate, typed) {
			if _, err := fmt.Println(candidate); err != nil {
				return err
			}
		}
	}
	return nil
}

func candidates(app *cli.App, before []string, typed string) []string {
	if len(before) == 0 || before[0] == "help" {
		return commandNames(app)
	}
	command := app.Command(before[0])
	if command == nil || slices.Contains(before, "--") {
		return nil
	}
	if flag := findFlag(command, before[len(before)-1]); takesValue(flag) {
		return flagValues(flag, typed)
	}
	if strings.HasPrefix(typed, "-") {
		return append(flagNames(command), "--help")
	}
	switch command.Name {
	case "get", "export", "delete", "release", "pull":
		return kindNames(typed)
	case "explain":
		return slices.Concat(kindNames(typed), fieldPaths(typed), keyPaths(typed))
	case sandboxName:
		return platformNames()
	case "completion":
		return shells
	}
	return nil
}

func flagValues(flag cli.Flag, typed string) []string {
	if choice, ok := flag.(choiceFlag); ok {
		return choice.choices
	}
	if slices.Contains([]string{flagTarget, flagReplace, flagAllowRestart, flagAllowDataLoss}, flag.Names()[0]) {
		return kindNames(typed)
	}
	return nil
}

// kindNames follows what is typed: in lower case unless it has a capital, and with a backend once one is begun.
func kindNames(typed string) []string {
	var names []string
	for _, schema := range allSchemas() {
		for _, kind := range schema.Kinds {
			name := kind.Name
			if typed == strings.ToLower(typed) {
				name = strings.ToLower(name)
			}
			if names = append(names, name); typed != "" {
				names = append(names, schema.Name+"/"+name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// fieldPaths completes the last step of Kind.field.
func fieldPaths(typed string) []string {
	path := strings.Split(typed, ".")
	_, kind, err := findKind(path[0], allSchemas())
	if err != nil || len(path) == 1 {
		return nil
	}
	path = path[:len(path)-1]
	parents, err := followFields(kind, path[1:])
	if err != nil {
		return nil
	}
	fields := kind.Fields
	if len(parents) > 0 {
		fields = parents[len(parents)-1].Fields
	}
	names := fieldNames(manual.Declarable(fields))
	for i, name := range names {
		names[i] = strings.Join(path, ".") + "." + name
	}
	return names
}

// keyPaths completes one step of a path in the file format, in lower case unless a capital is typed.
func keyPaths(typed string) (paths []string) {
	for _, path := range manual.KeyPaths() {
		if typed == strings.ToLower(typed) {
			path = strings.ToLower(path)
		}
		if strings.Count(path, ".") == strings.Count(typed, ".") {
			paths = append(paths, path)
		}
	}
	return paths
}
