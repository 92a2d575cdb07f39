package main

import (
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/cmd/invctl/internal/safe"
	"github.com/invctl/invctl/engine"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// canDraw reports whether a file is a terminal that follows escape sequences.
func canDraw(file *os.File) bool { return isTerminal(file) && os.Getenv("TERM") != "dumb" }

func paletteFor(file *os.File) render.Palette {
	return render.Palette{Colour: canDraw(file) && os.Getenv("NO_COLOR") == ""}
}

func textOptions(file *os.File, command string, missing engine.Consent) render.Options {
	return render.Options{Palette: paletteFor(file), Command: command, Missing: missing}
}

// note prints one line to standard error.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, safe.Line(fmt.Sprintf(format, args...)))
}

func warn(format string, args ...any) { note("warning: "+format, args...) }
