// Package progress shows how far a run has come: a line for each event and, on a terminal, what is running now.
package progress

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/cmd/invctl/internal/safe"
	"github.com/invctl/invctl/engine"
)

// Meter follows one run. It is safe for concurrent use.
type Meter struct {
	mu    sync.Mutex
	out   io.Writer
	plan  *engine.Plan
	ended int
	board *board                 // nil where lines are all there is
	said  map[int]engine.Waiting // the last line about each operation's wait
}

// New starts to follow a plan. With live set, out must be a terminal that nothing else writes to until Close.
func New(out io.Writer, plan *engine.Plan, live bool) *Meter {
	fmt.Fprintln(out)
	m := &Meter{out: out, plan: plan, said: map[int]engine.Waiting{}}
	if live {
		m.board = newBoard(out, len(plan.Operations))
		m.out = m.board
	}
	return m
}

// Say prints a line among the events.
func (m *Meter) Say(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fmt.Fprintln(m.out, safe.Line(text))
}

// Event shows that an operation has started or ended.
func (m *Meter) Event(event engine.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := safe.Line(render.Operation(m.plan, event.Operation))
	switch {
	case event.Status == engine.Skipped: // the report lists those, with the reasons
		return
	case event.Status == engine.Started && m.board != nil:
		m.board.start(event.Operation.ID, name)
		return
	case event.Status != engine.Started:
		m.ended++
		name += " (" + outcome(event) + ")"
		if m.board != nil {
			m.board.end(event.Operation.ID)
		}
	}
	m.line(string(event.Status), name)
}

func (m *Meter) line(status, text string) {
	total := len(m.plan.Operations)
	fmt.Fprintf(m.out, "[%*d/%d] %-7s %s\n", len(fmt.Sprint(total)), m.ended, total, status, text)
}

// reminder is how often a log is told of a wait in which nothing changes.
const reminder = 30 * time.Second

// Wait shows what an operation is waiting for, and for how long it has.
func (m *Meter) Wait(now engine.Waiting) {
	m.mu.Lock()
	defer m.mu.Unlock()
	id, name := now.Operation.ID, safe.Line(render.Operation(m.plan, now.Operation))
	what, elapsed := safe.Line(now.What), now.Elapsed.Truncate(time.Second)
	if last := m.said[id]; m.board != nil {
		m.board.rename(id, fmt.Sprintf("%s, waiting %s for %s", name, elapsed, what))
	} else if last.What != now.What || now.Elapsed-last.Elapsed >= reminder {
		m.said[id] = now
		m.line("waiting", fmt.Sprintf("%s, %s for %s", name, elapsed, what))
	}
}

func outcome(event engine.Event) string {
	elapsed := fmt.Sprintf("%.1fs", event.Elapsed.Seconds())
	if event.Operation.Action == engine.Create && event.LiveID != "" {
		return "id " + safe.Line(event.LiveID) + ", " + elapsed
	}
	return elapsed
}

// Close gives the terminal back.
func (m *Meter) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.board != nil {
		m.board.close()
	}
}
