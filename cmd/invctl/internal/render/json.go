package render

import (
	"cmp"
	"encoding/json"
	"io"
	"strings"

	"github.com/invctl/invctl/cmd/invctl/internal/safe"
	"github.com/invctl/invctl/engine"
)

// JSON prints a value, indented.
func JSON(w io.Writer, value any) error { return writeJSON(w, value, "  ") }

func writeJSON(w io.Writer, value any, indent string) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, safe.JSON(text.String()))
	return err
}

// JSONRun prints a run as lines of JSON: the plan, each event, and a summary.
type JSONRun struct {
	w    io.Writer
	plan *engine.Plan
	err  error // of the first event that could not be written
}

// NewJSONRun prints nothing yet.
func NewJSONRun(w io.Writer, plan *engine.Plan) *JSONRun { return &JSONRun{w: w, plan: plan} }

type planLine struct {
	Type string       `json:"type"`
	Plan *engine.Plan `json:"plan"`
}

type operationLine struct {
	Type    string        `json:"type"`
	Status  engine.Status `json:"status"`
	ID      int           `json:"id"`
	Action  engine.Action `json:"action"`
	Site    string        `json:"site"`
	Kind    string        `json:"kind"`
	Name    string        `json:"name"`
	LiveID  string        `json:"liveId,omitempty"`
	Group   *engine.Group `json:"group,omitempty"`
	Seconds float64       `json:"seconds,omitempty"`
	Error   string        `json:"error,omitempty"`
}

type summaryLine struct {
	Type    string `json:"type"`
	Done    int    `json:"done"`
	Failed  int    `json:"failed"`
	Skipped int    `json:"skipped"`
}

// Plan prints the first line.
func (r *JSONRun) Plan() error { return writeJSON(r.w, planLine{"plan", r.plan}, "") }

// Event prints a line for an operation that starts or ends. A failure to print waits for Report.
func (r *JSONRun) Event(event engine.Event) {
	op := event.Operation
	line := operationLine{Type: "operation", Status: event.Status, ID: op.ID, Action: op.Action, Site: op.Site, Kind: op.Kind,
		Name: op.Name, LiveID: cmp.Or(event.LiveID, op.LiveID), Group: op.Group, Seconds: float64(event.Elapsed.Milliseconds()) / 1000}
	if event.Err != nil {
		line.Error = event.Err.Error()
	}
	r.err = cmp.Or(r.err, writeJSON(r.w, line, ""))
}

// Report prints the last line.
func (r *JSONRun) Report(report engine.Report) error {
	events := byStatus(report)
	line := summaryLine{"summary", len(events[engine.Done]), len(events[engine.Failed]), len(events[engine.Skipped])}
	return cmp.Or(r.err, writeJSON(r.w, line, ""))
}
