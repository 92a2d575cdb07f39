package render

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/invctl/invctl/spec"
)

var passwordInURL = regexp.MustCompile(`(://[^\s:/@]*:)\S*@`)

// FileChanges prints a unified diff of each file. The lines around a change may have a site's URL, whose password is left out.
func FileChanges(w io.Writer, changes []spec.FileChange, p Palette) error {
	out := bufio.NewWriter(w)
	for _, change := range changes {
		_, hunks, _ := strings.Cut(string(diff.Diff(change.Path, change.Before, change.Path, change.After)), "\n")
		for line := range strings.Lines(hunks) {
			line = passwordInURL.ReplaceAllString(strings.TrimSuffix(line, "\n"), "${1}(secret)@")
			fmt.Fprintln(out, p.paint(signStyles[line[:min(1, len(line))]], line))
		}
	}
	return out.Flush()
}
