package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// checkShell checks the commands of a script without running any.
func checkShell(script string) error {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return err
	}
	var errs []error
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			errs = append(errs, checkCommand(wordsOf(call)))
		}
	}
	return errors.Join(errs...)
}

// wordsOf gives a command's words without their quotes. A variable or a substitution becomes 1, which most flags take.
func wordsOf(call *syntax.CallExpr) []string {
	config := &expand.Config{Env: expand.FuncEnviron(func(string) string { return "1" }),
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "1", nil }}
	var words []string
	for _, word := range call.Args {
		text, err := expand.Literal(config, word)
		if err != nil {
			text = "1"
		}
		words = append(words, text)
	}
	return words
}

func checkCommand(words []string) error {
	for _, word := range words {
		if strings.HasPrefix(word, "examples/") && len(must(filepath.Glob(filepath.Join(repository, filepath.Clean(word))))) == 0 {
			return fmt.Errorf("%s does not exist", word)
		}
	}
	switch filepath.Base(words[0]) {
	case "$":
		return errors.New("a prompt belongs in a console block")
	case "make":
		return checkTargets(words[1:])
	case "invctl":
		if err := parseArguments(words[1:]); err != nil {
			return fmt.Errorf("%s: %w", strings.Join(words, " "), err)
		}
		if i := slices.Index(words, "--"); i > 0 && i+1 < len(words) && words[1] == sandboxName {
			return checkCommand(words[i+1:])
		}
	}
	return nil
}

func checkTargets(words []string) error {
	makefile := string(must(os.ReadFile(filepath.Join(repository, "Makefile"))))
	for _, word := range words {
		if !strings.Contains(word, "=") && !strings.HasPrefix(word, "-") && !strings.Contains(makefile, "\n"+word+":") {
			return fmt.Errorf("the Makefile has no target %s", word)
		}
	}
	return nil
}

// parseArguments takes a command line as far as the command's action, which it does not run.
func parseArguments(args []string) error {
	app := newApp()
	app.Writer, app.HideHelp = io.Discard, true // the library's help flag is one variable for all apps
	for _, command := range app.Commands {
		command.Action, command.HideHelp = func(*cli.Context) error { return nil }, true
	}
	args, err := flagsFirst(app, args)
	if err != nil || len(args) == 0 || app.Command(args[0]) == nil || slices.Contains(args, "--help") {
		return err
	}
	return app.Run(append([]string{app.Name}, args...))
}

var mention = regexp.MustCompile(`^(invctl|make) [a-z]`)

// checkMention checks the names in a command within a sentence, which may lack its values or have stand-ins for them.
func checkMention(text string) error {
	if !mention.MatchString(text) {
		return nil
	}
	text, _, _ = strings.Cut(text, "|")
	words := strings.Fields(text)
	if words[0] == "make" {
		return checkTargets(words[1:2])
	}
	_, err := flagsFirst(newApp(), append(words[1:], "VALUE"))
	return err
}
