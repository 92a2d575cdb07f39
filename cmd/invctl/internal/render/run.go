package render

import (
	"bufio"
	"fmt"
	"io"

	"github.com/invctl/invctl/engine"
)

// TextRun prints a run for people: the plan before it, and the outcome after.
type TextRun struct {
	w       io.Writer
	plan    *engine.Plan
	options Options
}

// NewTextRun prints nothing yet.
func NewTextRun(w io.Writer, plan *engine.Plan, options Options) *TextRun {
	return &TextRun{w, plan, options}
}

// Plan prints the plan.
func (r *TextRun) Plan() error { return Text(r.w, r.plan, r.options) }

// Event prints nothing, as progress is no result.
func (*TextRun) Event(engine.Event) {}

// Report prints the counts and, unless all went well, what was done, what failed and what was not tried.
func (r *TextRun) Report(report engine.Report) error {
	out, events := bufio.NewWriter(r.w), byStatus(report)
	if len(events[engine.Done]) == len(report) {
		done := Count(len(report), "operation") + " done."
		if r.options.Lost > 0 {
			fmt.Fprintln(out, "\n"+r.options.paint(notice, "Not all is as it was: "+done+" See the "+Count(r.options.Lost, "warning")+" above."))
		} else if len(report) > 0 {
			fmt.Fprintln(out, "\n"+r.options.paint(green, "Complete: "+done))
		}
		return out.Flush()
	}
	r.list(out, green, "Done:", events[engine.Done])
	r.list(out, alarm, "Failed:", events[engine.Failed])
	r.list(out, notice, "Not tried:", events[engine.Skipped])
	fmt.Fprintln(out, "\n"+r.options.paint(alarm, fmt.Sprintf("Incomplete: %d done, %d failed, %d not tried.",
		len(events[engine.Done]), len(events[engine.Failed]), len(events[engine.Skipped]))))
	return out.Flush()
}

func (r *TextRun) list(out io.Writer, s style, title string, events []engine.Event) {
	if len(events) > 0 {
		fmt.Fprintln(out, "\n"+r.options.paint(s, title))
	}
	for _, event := range events {
		line := Operation(r.plan, event.Operation)
		if event.Err != nil {
			line += ": " + event.Err.Error()
		}
		fmt.Fprintln(out, "  "+r.options.paint(plain, line))
	}
}

func byStatus(report engine.Report) map[engine.Status][]engine.Event {
	events := map[engine.Status][]engine.Event{}
	for _, event := range report {
		events[event.Status] = append(events[event.Status], event)
	}
	return events
}
