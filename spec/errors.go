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

// maxErrors is where reading stops. Input with that many is probably not meant for invctl.
const maxErrors = 1000

// errorList gathers the errors of a load, and reports each once. In
//
//	forEach: 1..100
//	spec: {cpus: "x${each}"}
//
// all hundred copies are wrong at the same place, each with another message. Only the first is listed, and all are counted.
type errorList struct {
	list      []*Error
	files     map[string]int // the order of the files
	reported  map[Error]bool
	firstCopy map[errorPlace]copyID // the copy in which a place first had an error
	where     func() string         // the Uses and the forEach items that lead to the copy that is being decoded
	round     int                   // tells copies apart where that does not
	warnings  []*Error
	count     int  // includes the repeats; a caller compares it before and after a step to see if that failed
	stopped   bool // a limit was passed, and nothing more is read
}

// errorPlace is where a value stands and, if it came from a variable, where that was set.
type errorPlace struct{ at, origin Position }

type copyID struct {
	where string
	round int
}

func newErrorList() *errorList {
	return &errorList{files: map[string]int{}, reported: map[Error]bool{}, firstCopy: map[errorPlace]copyID{}, where: func() string { return "" }}
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

// warn notes something that is allowed, and was probably not meant.
func (e *errorList) warn(at Position, message string) {
	const most = 100
	if warning := (Error{Position: at, Message: printable(message)}); len(e.warnings) < most && !e.reported[warning] {
		e.reported[warning], e.warnings = true, append(e.warnings, &warning)
	}
}

func (e *errorList) addf(at Position, format string, args ...any) {
	e.add(errorPlace{at: at}, fmt.Sprintf(format, args...))
}

func (e *errorList) report(at tree.Position, message string) {
	e.add(errorPlace{at: Position(at)}, message)
}

// stop refuses the input as too large.
func (e *errorList) stop(at Position, format string, args ...any) {
	if !e.stopped {
		e.list = append(e.list, &Error{Position: at, Message: printable(fmt.Sprintf(format, args...) + inBrackets(e.where()))})
	}
	e.count++
	e.stopped = true
}

func (e *errorList) add(place errorPlace, message string) {
	if e.count++; e.stopped {
		return
	}
	now := copyID{e.where(), e.round}
	if first, ok := e.firstCopy[place]; ok && first != now {
		return
	}
	entry := Error{Position: place.at, Message: printable(message + inBrackets(now.where))}
	if e.reported[entry] {
		return
	}
	e.reported[entry], e.firstCopy[place] = true, now
	if len(e.list) == maxErrors {
		e.stop(place.at, "more than %d errors; the rest of the input was not checked", maxErrors)
		return
	}
	e.list = append(e.list, &entry)
}

// hint suggests a key of the map, unless looking for one would take long.
func (e *errorList) hint(word string, holder *tree.Node) string {
	if holder == nil || len(holder.Items) > 2000 || e.count > maxErrors {
		return ""
	}
	return didYouMean(word, holder.Keys())
}

func (e *errorList) noteFile(name string) {
	if _, ok := e.files[name]; !ok {
		e.files[name] = len(e.files) + 1
	}
}

// err returns the errors in the order of the files, or nil.
func (e *errorList) err() error {
	if len(e.list) == 0 {
		return nil
	}
	slices.SortStableFunc(e.list, func(a, b *Error) int {
		p, q := a.Position, b.Position
		return cmp.Or(cmp.Compare(e.files[p.File], e.files[q.File]), cmp.Compare(p.Line, q.Line), cmp.Compare(p.Column, q.Column))
	})
	all := &multierror.Error{ErrorFormat: onePerLine}
	for _, entry := range e.list {
		for _, warning := range e.warnings { // one at the same place is the likely cause
			if warning.Position.Line > 0 && (warning.Position == entry.Position || strings.Contains(entry.Message, "from "+warning.Position.String()+")")) {
				entry.Message += "; " + warning.Message
			}
		}
		all.Errors = append(all.Errors, entry)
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
