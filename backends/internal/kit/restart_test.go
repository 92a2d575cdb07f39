package kit

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

func TestWhileStoppedEndsAtTheFirstError(t *testing.T) {
	for failing, want := range map[string]string{"": "stop change start", "stop": "stop", "change": "stop change"} {
		var done []string
		step := func(name string) func(context.Context) error {
			return func(context.Context) error {
				if done = append(done, name); name == failing {
					return errors.New(name)
				}
				return nil
			}
		}
		if err := WhileStopped(t.Context(), backends.Call{}, step("stop"), step("change"), step("start")); !errors.Is(err, ErrUnplannedRestart) {
			t.Errorf("without consent: %v", err)
		}
		err := WhileStopped(t.Context(), backends.Call{Restart: true}, step("stop"), step("change"), step("start"))
		if got := strings.Join(done, " "); got != want || (err == nil) != (failing == "") {
			t.Errorf("with %q failing: %s, %v", failing, got, err)
		}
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
