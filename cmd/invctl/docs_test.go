package main

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/invctl/invctl/cmd/invctl/internal/manual"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md, testdata/api.txt and the output that the docs show")

// expectFile compares a checked-in file with what it should hold or, under -update, rewrites it.
func expectFile(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(strings.Split(string(must(os.ReadFile(path))), "\n"), strings.Split(want, "\n")); diff != "" {
		t.Errorf("%s is stale; if the change is meant, run go test ./cmd/invctl -run %s -update\n%s", path, t.Name(), diff)
	}
}

func TestReference(t *testing.T) {
	var page strings.Builder
	if err := manual.Reference(&page, allSchemas()); err != nil {
		t.Fatal(err)
	}
	expectFile(t, "../../docs/reference.md", page.String())
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	for _, command := range newApp().Commands {
		app, help := newApp(), &strings.Builder{}
		app.Writer = help
		if err := app.Run(append([]string{"invctl"}, must(flagsFirst(app, []string{command.Name, "argument", "--help"}))...)); err != nil {
			t.Fatal(err)
		}
		_, examples, _ := strings.Cut(help.String(), "Examples:")
		if !strings.Contains(examples, "invctl "+command.Name) {
			t.Errorf("the help of %s has no example:\n%s", command.Name, help)
		}
	}
}

func TestCommandsPageNamesEveryFlag(t *testing.T) {
	page := string(must(os.ReadFile("../../docs/commands.md")))
	for _, command := range newApp().Commands {
		for _, word := range append(flagNames(command), command.Name) {
			if !regexp.MustCompile("`" + word + "[` ]").MatchString(page) {
				t.Errorf("docs/commands.md lacks %s, of %s", word, command.Name)
			}
		}
	}
}

var commandLine = regexp.MustCompile(`(?m)(?:^|run: |- |-- )\s*invctl ([a-z]+ [^|>#\n]*)`)

func TestCommandsInHelpAndPipelinesParse(t *testing.T) {
	app := newApp()
	texts := []string{app.Description}
	for _, command := range app.Commands {
		texts = append(texts, command.Description)
	}
	for _, path := range exampleFiles(t, "ci") {
		text := string(must(os.ReadFile(path)))
		if !commandLine.MatchString(text) {
			t.Errorf("%s has no command", path)
		}
		texts = append(texts, text)
	}
	for _, match := range commandLine.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		if _, err := flagsFirst(app, strings.Fields(match[1])); err != nil {
			t.Errorf("invctl %s: %v", match[1], err)
		}
	}
}
