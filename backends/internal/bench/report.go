package bench

import (
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// report is a section of Markdown: what was measured, then the targets.
type report struct{ figures, targets strings.Builder }

// Count writes a number with its thousands apart.
func Count(n int) string { return message.NewPrinter(language.English).Sprint(n) }

// MiB is the peak memory.
func (s Sample) MiB() float64 { return float64(s.Peak) / (1 << 20) }

// Ratio is how many times the other's figure one is.
func Ratio[F ~int | ~int64](one, other F) float64 { return float64(one) / float64(other) }

func (s Sample) cells() []string {
	return []string{Count(s.Requests), fmt.Sprintf("%.3f", s.CPU.Seconds()), fmt.Sprintf("%.2f", s.Wall.Seconds()), fmt.Sprintf("%.0f", s.MiB())}
}

// Row reports a measurement.
func (r *report) Row(work string, s Sample) { writeRow(&r.figures, work, s.cells()...) }

// RowOver reports a measurement with its ratios to the floor.
func (r *report) RowOver(work string, s, floor Sample) {
	cells := s.cells()
	for i, ratio := range []float64{Ratio(s.Requests, floor.Requests), Ratio(s.CPU, floor.CPU), Ratio(s.Wall, floor.Wall), Ratio(s.Peak, floor.Peak)} {
		cells[i] += fmt.Sprintf(" (%.2f×)", ratio)
	}
	writeRow(&r.figures, work, cells...)
}

// Target reports whether a figure is within its limit. Both are printed in the format.
func (r *report) Target(what string, figure, limit float64, format string) {
	verdict := "**missed**"
	if figure <= limit {
		verdict = "holds"
	}
	writeRow(&r.targets, what, fmt.Sprintf(format, limit), fmt.Sprintf(format, figure), verdict)
}

func writeRow(w io.Writer, head string, cells ...string) {
	fmt.Fprintf(w, "| %s | %s |\n", head, strings.Join(cells, " | "))
}

func (r *report) print(w io.Writer, title string) {
	fmt.Fprintf(w, "### %s\n\n| Work | Requests | Client CPU s | Wall s | Peak MiB |\n|---|--:|--:|--:|--:|\n%s\n", title, &r.figures)
	fmt.Fprintf(w, "| Target | At most | Measured | |\n|---|--:|--:|---|\n%s\n", &r.targets)
}
