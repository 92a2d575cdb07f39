package kit

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

func TestRestart(t *testing.T) {
	const (
		timeout = time.Minute
		down    = `the VM "web" (vm-7) was stopped for the change and has not started again: `
		going   = `; the VM "web" (vm-7) was not changed, and may still shut down: if it does, start it again`
	)
	type step = func(context.Context) error
	fails := func(answers ...error) step {
		s := &script{answers: answers}
		return func(context.Context) error { return s.next() }
	}
	takes := func(d time.Duration) step { return func(ctx context.Context) error { return Sleep(ctx, d) } }

	for name, test := range map[string]struct {
		stop, change, start       step // nil succeeds
		unplanned, staysOff, late bool
		calls, want               string
	}{
		"all goes well":          {calls: "stop change start", want: "ok"},
		"not in the plan":        {unplanned: true, want: "final: " + ErrUnplannedRestart.Error()},
		"no time is left":        {late: true, want: "final: context deadline exceeded"},
		"to stay off":            {staysOff: true, calls: "stop change", want: "ok"},
		"to stay off, busy":      {staysOff: true, change: fails(errBusy), calls: "stop change", want: "unknown: busy"},
		"stop is turned away":    {stop: fails(errBusy), calls: "stop", want: "temporary: busy"},
		"stop is refused":        {stop: fails(errRefused), calls: "stop start", want: "final: refused"},
		"stop is lost":           {stop: fails(errLost), calls: "stop start", want: "final: lost" + going},
		"stop takes too long":    {stop: takes(time.Hour), calls: "stop start", want: "final: context deadline exceeded" + going},
		"change is refused":      {change: fails(errRefused), calls: "stop change start", want: "final: refused"},
		"change is turned away":  {change: fails(errBusy), calls: "stop change start", want: "final: busy"},
		"change is lost":         {change: fails(errLost), calls: "stop change start", want: "unknown: lost"},
		"change takes too long":  {change: takes(time.Hour), start: takes(time.Minute), calls: "stop change start", want: "final: context deadline exceeded"},
		"time ends during start": {start: takes(timeout + startGrace - time.Second), calls: "stop change start", want: "ok"},
		"start never ends":       {start: takes(time.Hour), calls: "stop change start", want: "final: " + down + "context canceled"},
		"start works at last":    {start: fails(errBusy, errLost, nil), calls: "stop change start start start", want: "ok"},
		"start stays busy":       {start: fails(errBusy), calls: "stop change start start start", want: "final: " + down + "busy"},
		"change and start fail":  {change: fails(errLost), start: fails(errRefused), calls: "stop change start", want: "final: lost; " + down + "refused"},
		"stop and start fail": {stop: fails(errLost), start: fails(errRefused), calls: "stop start",
			want: `final: lost; the VM "web" (vm-7) may have stopped, and could not be started: refused`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()
				if test.late {
					<-ctx.Done()
				}
				var calls []string
				noted := func(name string, run step) step {
					return func(ctx context.Context) error {
						if calls = append(calls, name); run == nil {
							return ctx.Err()
						}
						return run(ctx)
					}
				}
				restart := Restart{Stop: noted("stop", test.stop), Change: noted("change", test.change), Poll: Poll{First: time.Second, Outage: 3 * time.Second}}
				if !test.staysOff {
					restart.Start = noted("start", test.start)
				}
				err := restart.Run(ctx, backends.Call{Restart: !test.unplanned, Live: backends.Object{ID: "vm-7", Values: spec.Values{"name": "web"}}})
				if got := strings.Join(calls, " "); got != test.calls || describe(err) != test.want {
					t.Errorf("got %q after %q, want %q after %q", describe(err), got, test.want, test.calls)
				}
			})
		})
	}
}

func TestNeedsRestart(t *testing.T) {
	growsLive := func(edit spec.Edit) (spec.Effect, error) {
		switch before, after := edit.Before.(int), edit.After.(int); {
		case after == 0:
			return "", errors.New("cannot be 0")
		case after > before && edit.Live.Bool("hotAdd") && edit.Want.Bool("hotAdd"):
			return spec.Live, nil
		}
		return spec.Restart, nil
	}
	fields := []spec.Field{{Name: "note"}, {Name: "cpus", Effect: growsLive}, {Name: "disks", Effect: growsLive}}
	for _, test := range []struct {
		values spec.Values
		disks  []backends.PartChange
		needed bool
		err    string
	}{
		{values: spec.Values{"note": "a", "cpus": 4}, err: "ok"},
		{values: spec.Values{"cpus": 1}, disks: []backends.PartChange{{Before: 1, After: 2}}, needed: true, err: "ok"},
		{disks: []backends.PartChange{{Before: 1, After: 2}, {Before: 2, After: 1}}, needed: true, err: "ok"},
		{values: spec.Values{"cpus": 0}, err: "final: cpus: cannot be 0"},
	} {
		needed, err := NeedsRestart(backends.Call{
			Live: backends.Object{Values: spec.Values{"cpus": 2, "hotAdd": true}}, Want: spec.Values{"hotAdd": true},
			Values: test.values, Parts: map[string][]backends.PartChange{"disks": test.disks},
		}, fields...)
		if needed != test.needed || describe(err) != test.err {
			t.Errorf("%+v: got %t, %v", test, needed, err)
		}
	}
}
