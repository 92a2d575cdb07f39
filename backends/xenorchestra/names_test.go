package xenorchestra_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// addTwin makes a group whose name may be taken. The real server does that for creates that arrive together.
func (l *lab) addTwin(name string) string {
	id := l.byHand("group.create", simulator.Params{"name": "twin"})
	l.patch(id, simulator.Params{"name": name})
	return id
}

func TestAnExportOfGroupsInTwoCasesPlansEmpty(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	first, second := l.addTwin("ops"), l.addTwin("Ops")
	equal(t, "exported", []bool{l.exports(first), l.exports(second)}, []bool{true, true})
	l.MustPlanEmpty(l.Load(l.Export(engine.Query{}, engine.ExportOptions{})), converge)
}

func TestGroupsSwapNamesInAnotherCase(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	named := func(id, name string) string {
		return "---\n{apiVersion: xenorchestra/v1, kind: Group, metadata: {name: " + name + ", id: " + id + "}, spec: {name: " + name + "}}\n"
	}
	first, second := l.addTwin("ops"), l.addTwin("dev")
	l.refuses("already has the case-insensitive group name", converge, named(first, "Dev"), named(second, "dev"))
	l.apply(named(first, "Dev"), named(second, "Ops"))
	equal(t, "names", []any{l.Record(first)["name"], l.Record(second)["name"]}, []any{"Dev", "Ops"})
}

func TestALeaseWhoseNameWasGivenTwiceIsNotHeld(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	session, err := engine.Open(t.Context(), []spec.Site{{Name: "xo", Backend: "xenorchestra"}},
		engine.Environment{Backends: []backends.Backend{xenorchestra.New()}, Getenv: func(name string) string { return l.env[name] }})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { equal(t, "logging out", session.Close(t.Context()), nil) }()

	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var mu sync.Mutex
	var name, rival string
	l.Intercept(func(call tap.Call) tap.Fault {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case call.Method == "group.create":
			name = call.Detail
		case call.Method == "group.getAll" && name != "" && rival == "":
			rival = l.addTwin(name)
		case call.Method == "group.delete":
			giveUp()
		}
		return tap.None
	})
	err = session.Lock(ctx, "test", engine.LockOptions{Holder: "late", Timeout: time.Hour})
	mu.Lock()
	defer mu.Unlock()
	equal(t, "it was still waiting, its creates and deletes, and the rival's record is there",
		[]any{errors.Is(err, context.Canceled), l.count("group.create"), l.count("group.delete"), l.Record(rival) != nil}, []any{true, 1, 1, true})
}
