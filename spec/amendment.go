package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec/internal/edit"
	"github.com/invctl/invctl/spec/internal/emit"
	"github.com/invctl/invctl/spec/internal/tree"
)

// Amendment is one change to what a document says.
type Amendment struct {
	Document *Document
	Action   AmendAction
	// Path starts with "spec" or "absent". Its indexes are those before any amendment. Without one, the whole document is removed.
	Path  []PathStep
	Field *Field // describes Value
	Value any    // as a Document holds it
}

// AmendAction is what an Amendment does.
type AmendAction int

// The actions.
const (
	Set    AmendAction = iota // a single value, or a key that is missing
	Remove                    // a key, an item or a document
	Append                    // an item, to the list at the Path
)

// PathStep leads to a field or a key or, without a Key, to an item of a list.
type PathStep struct {
	Key   string
	Index int
}

// Where writes the path as messages do.
func (a Amendment) Where() string {
	var path strings.Builder
	for _, step := range a.Path {
		if step.Key == "" {
			fmt.Fprintf(&path, "[%d]", step.Index)
		} else {
			path.WriteString("." + step.Key)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

// writeTo makes the amendment in its document's file. Its error says why it cannot be made.
func (a Amendment) writeTo(file *edit.File, spread spreads) error {
	at := tree.Position(a.Document.Position)
	if a.Document.Via != "" {
		return errors.New("it comes from a component, " + a.Document.Via)
	}
	doc, err := file.Document(at)
	if err != nil {
		return err
	}
	steps := a.steps()
	if len(steps) > 2 && steps[2].Key == "" {
		if steps[2].Index, err = spread.written(steps[0].Key, steps[1].Key, steps[2].Index); err != nil {
			return err
		}
	}
	place, err := doc.Find(at, steps)
	switch {
	case err != nil:
		return err
	case len(a.Path) == 0:
		return file.RemoveDocument(at)
	case a.Action == Remove:
		return place.Remove()
	}
	var e encoder
	value := e.value(a.Value, a.Field)
	if e.err != nil {
		return e.err
	}
	if a.Action == Append {
		return place.Append(value)
	}
	return place.Set(inTermsOf(place.Written(), a.Value, value))
}

func (a Amendment) steps() []edit.Step {
	steps := make([]edit.Step, len(a.Path))
	holder := &Field{Fields: a.Document.Kind.Fields}
	for i, step := range a.Path {
		steps[i] = edit.Step{Key: step.Key, Index: step.Index}
		if inner := holder.Field(step.Key); holder.Type == Map {
			steps[i].Normalize = holder.NormalizeKey
		} else if inner != nil && i > 0 {
			holder = inner
		}
	}
	return steps
}

// inTermsOf keeps the unit of a size and the words for a boolean, where they fit.
func inTermsOf(old string, value any, usual emit.Value) emit.Value {
	switch v := value.(type) {
	case Bytes:
		suffix := strings.TrimLeft(old, "0123456789.")
		if unit, err := parseSize("1" + suffix); err == nil && v%unit == 0 {
			return emit.Plain(strconv.FormatInt(int64(v/unit), 10) + suffix)
		}
	case bool:
		for _, pair := range [][]string{{"no", "yes"}, {"off", "on"}, {"No", "Yes"}, {"False", "True"}} {
			if slices.Contains(pair, old) && v {
				return emit.Plain(pair[1])
			} else if slices.Contains(pair, old) {
				return emit.Plain(pair[0])
			}
		}
	}
	return usual
}

// amended returns what a document is meant to say after its amendments, or nil if it is to go.
func amended(doc *Document, amendments []Amendment) *Document {
	absent := Values{}
	for name, items := range doc.Absent {
		absent[name] = items
	}
	root, _ := amend(Values{"spec": doc.Spec, "absent": absent}, amendments, 0).(Values)
	if root == nil {
		return nil
	}
	after := *doc
	after.Spec, after.Absent = root.Record("spec"), map[string][]any{}
	for name := range root.Record("absent") {
		after.Absent[name] = root.Record("absent").List(name)
	}
	return &after
}

// removed stands for a value that an amendment removes.
type removed struct{}

// amend makes the amendments that lie at or below a value, whose path has that depth.
func amend(value any, amendments []Amendment, depth int) any {
	below := map[PathStep][]Amendment{}
	var appended []any
	for _, a := range amendments {
		switch {
		case len(a.Path) > depth:
			below[a.Path[depth]] = append(below[a.Path[depth]], a)
		case a.Action == Set:
			return a.Value
		case a.Action == Remove:
			return removed{}
		default:
			appended = append(appended, a.Value)
		}
	}
	if list, isList := value.([]any); isList {
		list = slices.Clone(list)
		for step, inner := range below {
			list[step.Index] = amend(list[step.Index], inner, depth+1)
		}
		return append(slices.DeleteFunc(list, func(item any) bool { return item == any(removed{}) }), appended...)
	}
	record := Values{}
	maps.Copy(record, as[Values](value))
	for step, inner := range below {
		if record[step.Key] = amend(record[step.Key], inner, depth+1); record[step.Key] == any(removed{}) {
			delete(record, step.Key)
		}
	}
	return record
}
