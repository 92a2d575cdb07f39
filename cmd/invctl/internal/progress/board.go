package progress

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const (
	barWidth = 40
	mostRows = 6
)

// board is a bar for the whole run, over the operations that have been running longest.
type board struct {
	screen *mpb.Progress
	bar    *mpb.Bar

	mu      sync.Mutex // mpb draws from a goroutine of its own
	running []task
}

type task struct {
	id    int
	name  string
	start time.Time
}

func newBoard(out io.Writer, operations int) *board {
	b := &board{screen: mpb.New(mpb.WithOutput(out), mpb.WithAutoRefresh())}
	rows := make([]mpb.BarFiller, min(operations, mostRows))
	for i := range rows {
		rows[i] = mpb.BarFillerFunc(func(w io.Writer, stats decor.Statistics) error {
			_, err := fmt.Fprintln(w, runewidth.Truncate(b.row(i), stats.AvailableWidth-1, "..."))
			return err
		})
	}
	start := time.Now()
	b.bar = b.screen.AddBar(0, mpb.BarWidth(barWidth), mpb.BarBtmExtender(rows...),
		mpb.PrependDecorators(decor.CountersNoUnit("%d of %d done")),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return since(start) })))
	b.bar.SetTotal(int64(operations), false) // set afterwards, it does not end the bar when it is reached: close does
	return b
}

func since(start time.Time) string { return time.Since(start).Truncate(time.Second).String() }

func (b *board) row(i int) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case i >= len(b.running):
		return ""
	case i == mostRows-1 && len(b.running) > mostRows:
		return fmt.Sprintf("%6s  and %d more", "", len(b.running)-i)
	}
	return fmt.Sprintf("%6s  %s", since(b.running[i].start), b.running[i].name)
}

// Write prints a line above the board, from the left edge even after the terminal has echoed a ^C.
func (b *board) Write(line []byte) (int, error) {
	_, err := b.screen.Write(append([]byte{'\r'}, line...))
	return len(line), err
}

func (b *board) start(id int, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running = append(b.running, task{id, name, time.Now()})
}

func (b *board) rename(id int, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.running, func(t task) bool { return t.id == id }); i >= 0 {
		b.running[i].name = name
	}
}

func (b *board) end(id int) {
	b.mu.Lock()
	b.running = slices.DeleteFunc(b.running, func(t task) bool { return t.id == id })
	b.mu.Unlock()
	b.bar.Increment()
}

func (b *board) close() {
	b.bar.Abort(true)
	b.screen.Wait()
}
