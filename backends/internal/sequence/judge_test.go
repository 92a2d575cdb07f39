package sequence

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

var testSchema = &spec.Schema{Name: "test", Kinds: []*spec.Kind{{Name: vmKind, MarkerLimit: 100, Fields: []spec.Field{
	{Name: "name"}, {Name: "cpus", Type: spec.Int}, {Name: "memory", Type: spec.Size}, {Name: "powerState"},
	{Name: "nics", Type: spec.Parts}, {Name: "peers", Type: spec.Links, To: []string{vmKind}},
}}}}

// estate is the VM web, which is declared with two CPUs, and a stranger.
type estate struct {
	web, stranger *Object
	all           []*Object
}

func newEstate(cpus int) *estate {
	e := &estate{web: NewObject(vmKind, "1", "web"), stranger: NewObject(vmKind, "2", "stranger")}
	e.web.Marker = "invctl:1:" + inventoryName + ":VirtualMachine:web:::1"
	e.all = []*Object{e.web, e.stranger}
	for _, o := range e.all {
		o.Set("cpus", cpus)
		o.Set("powerState", "running")
		o.Set("nics[0].mac", o.ID)
	}
	e.stranger.Set("cpus", 1)
	return e
}

func TestJudges(t *testing.T) {
	t.Parallel()
	stop := func(e *estate) { e.web.Set("powerState", "stopped") }
	for name, c := range map[string]struct {
		spoil func(*estate)
		err   string // of the run
		warns string // in the plan
		want  string // the judge that objects
	}{
		"all is well":          {spoil: func(*estate) {}},
		"a value did not take": {spoil: func(e *estate) { e.web.Set("cpus", 1) }, want: "goal"},
		"the plan said so":     {spoil: func(e *estate) { e.web.Set("cpus", 1) }, warns: "does not report cpus, so"},
		"it said so of memory": {spoil: func(e *estate) { e.web.Set("cpus", 1) }, warns: "does not report memory, so", want: "goal"},
		"an omitted field":     {spoil: func(e *estate) { e.web.Set("memory", "1MiB") }, want: "undeclared"},
		"an omitted part":      {spoil: func(e *estate) { delete(e.web.facts, parsePath("nics[0].mac")) }, want: "undeclared"},
		"a link":               {spoil: func(e *estate) { e.web.Add("peers", e.stranger.ref()) }, want: "undeclared"},
		"a stranger's field":   {spoil: func(e *estate) { e.stranger.Set("cpus", 2) }, want: "undeclared"},
		"a stranger's marker":  {spoil: func(e *estate) { e.stranger.Marker = "invctl:" }, want: "undeclared"},
		"a stranger deleted":   {spoil: func(e *estate) { e.all = e.all[:1] }, want: "undeclared"},
		"a second object":      {spoil: func(e *estate) { e.all = append(e.all, NewObject(vmKind, "3", "web")) }, want: "duplicate"},
		"off after a success":  {spoil: stop, want: "undeclared"},
		"off, and said so":     {spoil: stop, err: "VirtualMachine/web is left stopped"},
		"off, and not said":    {spoil: stop, err: "update VirtualMachine/web: HTTP 502", want: "left off"},
		"off, said of another": {spoil: stop, err: "VirtualMachine/db is left stopped", want: "left off"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			docs := documents{{kind: testSchema.Kinds[0], key: "web", values: map[path]string{{field: "cpus"}: "2"}}}
			after := newEstate(2)
			c.spoil(after)
			j := judge{
				verdicts: &verdicts{}, sideEffect: func(Change) bool { return false },
				before: view{newState(testSchema, newEstate(1).all), docs}, after: view{newState(testSchema, after.all), docs},
			}
			if c.err == "" {
				j.goal(&engine.Plan{Warnings: []engine.Warning{{Kind: vmKind, Name: "web", Message: c.warns}}})
			} else {
				j.unfinished, j.told = true, j.inError(errors.New(c.err))
				j.leftOff()
			}
			j.undeclared()
			j.duplicates()
			wantVerdicts(t, *j.verdicts, c.want)
		})
	}
}

func TestTheJudgeOfAReplacedObject(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		keep  bool
		power string // of the old one, or "" if it has gone
		want  string
	}{
		"deleted":        {},
		"left":           {power: "stopped", want: "goal"},
		"kept":           {keep: true, power: "stopped"},
		"kept, and runs": {keep: true, power: "running", want: "goal"},
		"was to be kept": {keep: true, want: "goal"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			docs := documents{{kind: testSchema.Kinds[0], key: "web"}}
			after, old := newEstate(1), newEstate(1).web
			after.web.ID, old.Marker = "3", strings.Replace(old.Marker, "web", "retired-1", 1)
			if old.Set("powerState", c.power); c.power != "" {
				after.all = append(after.all, old)
			}
			j := judge{
				verdicts: &verdicts{}, options: engine.Options{Replace: []engine.Pattern{{Kind: vmKind, Name: "web"}}, KeepReplaced: c.keep},
				before: view{newState(testSchema, newEstate(1).all), docs}, after: view{newState(testSchema, after.all), docs},
			}
			j.goal(&engine.Plan{})
			wantVerdicts(t, *j.verdicts, c.want)
		})
	}
}

// film is a server whose running VMs follow a script.
type film struct {
	Server
	frames []map[string][]string
}

func (f *film) Running() (frame map[string][]string) {
	frame, f.frames = f.frames[0], f.frames[1:]
	return frame
}

func TestJudgesOfARun(t *testing.T) {
	t.Parallel()
	type frames = []map[string][]string
	on, off := map[string][]string{"1": {"a"}, "2": {"b"}}, map[string][]string{"2": {"b"}}
	for name, c := range map[string]struct {
		frames frames
		effect spec.Effect
		want   string
	}{
		"one restart":      {frames{on, off, on}, spec.Restart, ""},
		"two restarts":     {frames{on, off, on, off, on}, spec.Restart, "stops"},
		"an unasked stop":  {frames{on, off, on}, spec.Live, "stops"},
		"a shared address": {frames{on, {"1": {"b"}, "2": {"b"}}, on}, spec.Live, "address"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := &apply{server: &film{frames: c.frames}, stops: map[string]int{}, shared: map[string]bool{},
				plan: &engine.Plan{Operations: []engine.Operation{{Kind: vmKind, LiveID: "1", Effect: c.effect}}}}
			for range c.frames {
				a.watchVMs()
			}
			var got verdicts
			running := newState(testSchema, newEstate(1).all)
			a.judgeVMs(&got, running, running, nil)
			wantVerdicts(t, got, c.want)
		})
	}
}

func TestTheJudgeOfOutages(t *testing.T) {
	t.Parallel()
	type frames = []map[string][]string
	both, first, second := map[string][]string{"1": {}, "2": {}}, map[string][]string{"1": {}}, map[string][]string{"2": {}}
	for name, c := range map[string]struct {
		frames frames
		want   string
	}{
		"in turn":       {frames{both, first, both, second, both}, ""},
		"together":      {frames{both, first, nil, second, both}, "outages"},
		"one stays off": {frames{both, first, nil, first}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := &apply{server: &film{frames: c.frames}, stops: map[string]int{}}
			for range c.frames {
				a.watchVMs()
			}
			var got verdicts
			a.judgeOutages(&got, 1)
			wantVerdicts(t, got, c.want)
		})
	}
}

func wantVerdicts(t *testing.T, got verdicts, judge string) {
	t.Helper()
	if (len(got) == 0) != (judge == "") || slices.ContainsFunc(got, func(v string) bool { return !strings.HasPrefix(v, judge+": ") }) {
		t.Errorf("got the verdicts %q, want only those of %q", got, judge)
	}
}
