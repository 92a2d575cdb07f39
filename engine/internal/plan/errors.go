package plan

import "strings"

// OnePerLine formats a list of errors without bullets or a count.
func OnePerLine(errs []error) string {
	lines := make([]string, len(errs))
	for i, err := range errs {
		lines[i] = err.Error()
	}
	return strings.Join(lines, "\n")
}
