// Package progress shows how far a run has come: a line for each event and, on a terminal, what is running now.
package progress

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/cmd/invctl/internal/safe"
	"github.com/invctl/invctl/engine"
)

const barWidth = 40

// Meter follows one run. It is safe for concurrent use.
type Meter struct {
	mu    sync.Mutex
	out   io.Writer
	plan  *engine.Plan
	ended int
	board *board // nil where lines are all there is
}

// New starts to follow a plan. With live set, out must be a terminal that nothing else writes to until Close.
func New(out io.Writer, plan *engine.Plan, live bool) *Meter {
	fmt.Fprintln(out)
	m := &Meter{out: out, plan: plan}
	if live {
		m.board = newBoard(out, len(plan.Operations))
		m.out = m.board.bars // which prints lines above itself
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
	total := len(m.plan.Operations)
	fmt.Fprintf(m.out, "[%*d/%d] %-7s %s\n", len(fmt.Sprint(total)), m.ended, total, event.Status, name)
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

// board is a bar for the whole run, over a line for each running operation.
type board struct {
	bars    *mpb.Progress
	total   *mpb.Bar
	running map[int]*mpb.Bar
}

func newBoard(out io.Writer, operations int) *board {
	b := &board{bars: mpb.New(mpb.WithOutput(out), mpb.WithAutoRefresh()), running: map[int]*mpb.Bar{}}
	// A total that is set afterwards does not end the bar when it is reached: close does.
	b.total = b.bars.AddBar(0, mpb.BarWidth(barWidth),
		mpb.PrependDecorators(decor.CountersNoUnit("%d of %d done")), mpb.AppendDecorators(stopwatch()))
	b.total.SetTotal(int64(operations), false)
	return b
}

func stopwatch() decor.Decorator {
	start := time.Now()
	return decor.Any(func(decor.Statistics) string { return time.Since(start).Truncate(time.Second).String() })
}

func (b *board) start(id int, name string) {
	b.running[id] = b.bars.New(0, mpb.NopStyle(), mpb.BarFillerTrim(),
		mpb.PrependDecorators(decor.Name("  "), stopwatch(), decor.Name("  "+name)))
}

func (b *board) end(id int) {
	if bar := b.running[id]; bar != nil {
		bar.Abort(true)
		delete(b.running, id)
	}
	b.total.Increment()
}

func (b *board) close() {
	for _, bar := range b.running {
		bar.Abort(true)
	}
	b.total.Abort(true)
	b.bars.Wait()
}
