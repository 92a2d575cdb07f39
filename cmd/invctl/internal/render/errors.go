package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/invctl/invctl/cmd/invctl/internal/safe"
)

// Errors prints each of the errors that were joined into one on a line of its own.
func Errors(w io.Writer, err error) {
	for _, line := range errorLines(err) {
		fmt.Fprintln(w, "error:", safe.Line(line))
	}
}

// errorLines splits an error only where errors were joined, so that a newline in a name cannot forge a line.
func errorLines(err error) []string {
	var parts []error
	switch e := err.(type) { //nolint:errorlint // this walks the tree one level at a time
	case interface{ WrappedErrors() []error }:
		parts = e.WrappedErrors()
	case interface{ Unwrap() []error }:
		parts = e.Unwrap()
	case interface{ Unwrap() error }:
		if inner := e.Unwrap(); inner != nil {
			parts = []error{inner}
		}
	}
	var texts, lines []string
	for _, part := range parts {
		texts = append(texts, part.Error())
	}
	prefix, found := strings.CutSuffix(err.Error(), strings.Join(texts, "\n"))
	if !found || len(parts) == 0 {
		return []string{err.Error()}
	}
	for _, part := range parts {
		for _, line := range errorLines(part) {
			lines = append(lines, prefix+line)
		}
	}
	return lines
}
