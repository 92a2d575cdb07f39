package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/invctl/invctl/spec/internal/tree"
)

// maxFaults is where reading stops: by then the input is not what its author thinks it is.
const maxFaults = 1000

// faults gathers errors, each once.
type faults struct {
	list    []*Error
	files   map[string]int // the order of the files
	said    map[Error]bool
	rounds  map[faultPlace]int // the round that first found fault with a place
	round   int                // changes with each item of a forEach, whose faults would otherwise repeat
	count   int                // includes the repeats
	stopped bool               // a limit was passed, and nothing more is read
}

type faultPlace struct{ at, origin Position }

func newFaults() *faults {
	return &faults{files: map[string]int{}, said: map[Error]bool{}, rounds: map[faultPlace]int{}}
}

func (f *faults) addf(at Position, format string, args ...any) {
	f.add(faultPlace{at: at}, fmt.Sprintf(format, args...))
}

func (f *faults) report(at tree.Position, message string) {
	f.add(faultPlace{at: Position(at)}, message)
}

// stop refuses the input as too large.
func (f *faults) stop(at Position, format string, args ...any) {
	if !f.stopped {
		f.list = append(f.list, &Error{Position: at, Message: fmt.Sprintf(format, args...)})
	}
	f.count++
	f.stopped = true
}

func (f *faults) add(place faultPlace, message string) {
	f.count++
	if round, ok := f.rounds[place]; f.stopped || ok && round != f.round {
		return
	}
	fault := Error{Position: place.at, Message: printable(message)}
	if f.said[fault] {
		return
	}
	f.said[fault], f.rounds[place] = true, f.round
	if len(f.list) == maxFaults {
		f.stop(place.at, "more than %d errors; the rest of the input was not checked", maxFaults)
		return
	}
	f.list = append(f.list, &fault)
}

// hint suggests a key of the map, unless looking for one would take long.
func (f *faults) hint(word string, holder *tree.Node) string {
	if holder == nil || len(holder.Items) > 2000 || f.count > maxFaults {
		return ""
	}
	return didYouMean(word, holder.Keys())
}

func (f *faults) noteFile(name string) {
	if _, ok := f.files[name]; !ok {
		f.files[name] = len(f.files) + 1
	}
}

// err returns the faults in the order of the files, or nil.
func (f *faults) err() error {
	if len(f.list) == 0 {
		return nil
	}
	slices.SortStableFunc(f.list, func(a, b *Error) int {
		p, q := a.Position, b.Position
		return cmp.Or(cmp.Compare(f.files[p.File], f.files[q.File]), cmp.Compare(p.Line, q.Line), cmp.Compare(p.Column, q.Column))
	})
	all := &multierror.Error{ErrorFormat: onePerLine}
	for _, fault := range f.list {
		all.Errors = append(all.Errors, fault)
	}
	return all
}

func onePerLine(errs []error) string {
	lines := make([]string, len(errs))
	for i, err := range errs {
		lines[i] = printable(err.Error())
	}
	return strings.Join(lines, "\n")
}

// printable escapes whatever could break a line or drive a terminal.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
