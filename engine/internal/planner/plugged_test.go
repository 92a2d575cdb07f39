package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/planner"
	"github.com/invctl/invctl/spec"
)

// pluggedSchema has machines that hold plugs and disks and share their plugs' filters, and hubs that take their wires along.
func pluggedSchema() *spec.Schema {
	name := spec.Field{Name: spec.NameField}
	filters := spec.Field{Name: "filters", Type: spec.Links, Flags: spec.AtCreate, To: []string{"Filter"}, Default: spec.Ref{ID: "open"}}
	shared := filters
	shared.SharedWith, filters.While = "slots.plug", "filtered"
	return &spec.Schema{Name: "plugged", Kinds: []*spec.Kind{
		{Name: "Wire", MarkerLimit: 255, Fields: []spec.Field{name}},
		{Name: "Hub", MarkerLimit: 255, Fields: []spec.Field{
			name, {Name: "wires", Type: spec.Links, Flags: spec.Members | spec.UnlinkFirst | spec.Dissolves, To: []string{"Wire"}},
			{Name: "paths", Type: spec.Parts, Flags: spec.AfterLinks},
		}},
		{Name: "Filter", MarkerLimit: 255, Fields: []spec.Field{name}},
		{Name: "Plug", MarkerLimit: 255, Fields: []spec.Field{name, filters, {Name: "filtered", Type: spec.Bool}}},
		{Name: "Disk", MarkerLimit: 255, Fields: []spec.Field{
			name, {Name: "machine", Type: spec.Link, Flags: spec.Nullable, To: []string{"Machine"}, Mirror: "disks"},
		}},
		{Name: "Machine", MarkerLimit: 255, Distinct: [][]string{{"slots.plug"}}, Fields: []spec.Field{
			name, shared,
			{Name: "slots", Type: spec.Parts, Key: []string{"plug"}, Fields: []spec.Field{{Name: "plug", Type: spec.Reference, To: []string{"Plug"}}}},
			{Name: "disks", Type: spec.Links, Flags: spec.Members | spec.UnlinkFirst, To: []string{"Disk"}},
		}},
	}}
}

func pluggedObjects() []backends.Object {
	owned := func(kind, key string, values spec.Values) backends.Object {
		values[spec.NameField] = key
		return backends.Object{Kind: kind, ID: key, Values: values, Marker: marker.Marker{Inventory: "rack", Kind: kind, Key: key, ID: key}.String()}
	}
	failed := owned("Disk", "bad", spec.Values{})
	failed.Failure = "it is in the state error"
	return []backends.Object{
		{Kind: "Hub", ID: "half", Values: spec.Values{"name": "half"}, Marker: marker.Marker{Inventory: "rack", Kind: "Hub", Key: "half"}.String()},
		owned("Plug", "on", spec.Values{"filtered": true, "filters": []any{spec.Ref{Kind: "Filter", ID: "open"}}}),
		{Kind: "Filter", ID: "open", Values: spec.Values{"name": "open"}},
		{Kind: "Filter", ID: "tight", Values: spec.Values{"name": "tight"}},
		owned("Wire", "w", spec.Values{}), owned("Hub", "h", spec.Values{"wires": []any{spec.Ref{Kind: "Wire", ID: "w"}}}),
		owned("Plug", "p", spec.Values{}), owned("Disk", "d", spec.Values{}), failed,
		owned("Machine", "z", spec.Values{
			"slots": []any{spec.Values{"plug": spec.Ref{Kind: "Plug", ID: "p"}}}, "disks": []any{spec.Ref{Kind: "Disk", ID: "d"}},
		}),
	}
}

func planPlugged(t *testing.T, options planner.Options, documents ...string) (*plan.Plan, error) {
	t.Helper()
	schema := pluggedSchema()
	text := "{apiVersion: invctl/v1, kind: Inventory, metadata: {name: rack}}"
	for _, document := range documents {
		text += "\n---\n{apiVersion: plugged/v1, " + document + "}"
	}
	files, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}, []*spec.Schema{schema})
	if err != nil {
		t.Fatal(err)
	}
	site := &live.Site{Name: "plugged", Schema: schema}
	site.Add(nil, pluggedObjects())
	return planner.New(files, []*live.Site{site}, options)
}

func TestOrderOfWhatIsHeld(t *testing.T) {
	const disk, taker = "kind: Disk, metadata: {name: d}", "kind: Machine, metadata: {name: a}, spec: {slots: [{plug: p}]}"
	replace := planner.Options{Replace: []plan.Pattern{{Kind: "Machine", Name: "z"}}}
	for name, test := range map[string]struct {
		options   planner.Options
		documents []string
		want      []string
		refusal   string
	}{
		"a link that dissolves holds its member until the group has gone": {
			options: planner.Options{Mode: planner.Delete}, documents: []string{"kind: Wire, metadata: {name: w}", "kind: Hub, metadata: {name: h}"},
			want: []string{"unlink w, no call", "delete h", "delete w"},
		},
		"but takes a call if the group stays": {
			options: planner.Options{Mode: planner.Delete}, documents: []string{"kind: Wire, metadata: {name: w}"},
			want: []string{"unlink w", "delete w"},
		},
		"a part is given up before it is taken": {
			documents: []string{taker, "kind: Machine, metadata: {name: z}, spec: {slots: []}, ownership: {slots: exclusive}"},
			want:      []string{"update z", "create a"},
		},
		"a part that stays is refused": {documents: []string{taker}, refusal: "Machine/z (id z) already has the plug p, and keeps it"},
		"so are two takers": {
			documents: []string{taker, strings.Replace(taker, "name: a", "name: b", 1),
				"kind: Machine, metadata: {name: z}, spec: {slots: []}, ownership: {slots: exclusive}"},
			refusal: "it would have the same plug p as Machine/a",
		},
		"a replacement waits for the part": {
			options: replace, documents: []string{disk, "kind: Machine, metadata: {name: z}, spec: {slots: [{plug: p}], disks: [d]}"},
			want: []string{"update z", "unlink d", "delete z", "create z", "link d"},
		},
		"and otherwise exists before the old one loses anything": {
			options: replace, documents: []string{disk, "kind: Machine, metadata: {name: z}, spec: {disks: [d]}"},
			want: []string{"update z", "create z", "unlink d", "link d", "delete z"},
		},
		"a new object gets some fields after its links": {
			documents: []string{"kind: Hub, metadata: {name: new}, spec: {wires: [w], paths: [x]}"},
			want:      []string{"create new", "link w", "update new"},
		},
		"so does an interrupted one": {
			documents: []string{"kind: Hub, metadata: {name: half}, spec: {wires: [w], paths: [x]}"},
			want:      []string{"link w", "update half"},
		},
		"links are switched on before they are made": {
			documents: []string{"kind: Plug, metadata: {name: p}, spec: {filtered: true, filters: [tight]}"},
			want:      []string{"update p", "link p"},
		},
		"and off after they are removed": {
			documents: []string{"kind: Plug, metadata: {name: on}, spec: {filtered: false}, absent: {filters: [open]}"},
			want:      []string{"unlink on", "update on"},
		},
		"an exclusive list removes what a new plug brings along": {
			documents: []string{"kind: Plug, metadata: {name: q}",
				"kind: Machine, metadata: {name: a}, spec: {slots: [{plug: q}], filters: [tight]}, ownership: {filters: exclusive}"},
			want: []string{"create q", "create a", "link a", "unlink a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := planPlugged(t, test.options, test.documents...)
			if err != nil || test.refusal != "" {
				if test.refusal == "" || !strings.Contains(fmt.Sprint(err), test.refusal) {
					t.Fatalf("got the error %v, want %q", err, test.refusal)
				}
				return
			}
			var got []string
			for i, op := range p.Operations {
				got = append(got, fmt.Sprint(op.Action, " ", op.Name))
				if task, unlinks := plan.WorkOf(&op).Task.(*plan.UnlinkTask); unlinks && task.NoCall {
					got[i] += ", no call"
				}
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAFailedObjectIsWarnedOf(t *testing.T) {
	p, err := planPlugged(t, planner.Options{}, "kind: Disk, metadata: {name: bad}")
	if err != nil {
		t.Fatal(err)
	}
	if len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0].Message, "it is in the state error") {
		t.Errorf("got the warnings %v", p.Warnings)
	}
}
