package engine_test

import (
	"context"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
)

// plainly is a plan with no flags.
var plainly = engine.Options{}

// expectSteps checks a plan's operations, applies it, and checks that the next plan is empty.
func (h *harness) expectSteps(text string, options engine.Options, want ...string) *engine.Plan {
	h.t.Helper()
	p := h.mustApply(text, options)
	if !slices.Equal(steps(p), want) {
		h.t.Fatalf("want %q, got:\n%s", want, describe(p))
	}
	options.Replace, options.Only = nil, nil
	if options.Mode == engine.ConvergeMode {
		h.mustPlanEmpty(text, options)
	}
	return p
}

// expectRefusal checks that applying fails before any write, with all of the texts in its error.
func (h *harness) expectRefusal(text string, options engine.Options, want ...string) {
	h.t.Helper()
	h.TakeCalls()
	_, err := h.apply(text, options)
	h.expectError(err, want...)
	h.expectCalls()
}

func (h *harness) expectError(err error, want ...string) {
	h.t.Helper()
	for _, text := range want {
		if err == nil || !strings.Contains(err.Error(), text) {
			h.t.Fatalf("want an error with %q, got: %v", text, err)
		}
	}
}

// expectCalls checks the writes since TakeCalls was last called.
func (h *harness) expectCalls(want ...string) {
	h.t.Helper()
	var got []string
	for _, call := range h.TakeCalls() {
		got = append(got, call.String())
	}
	if !slices.Equal(got, want) {
		h.t.Fatalf("want the calls %q, got %q", want, got)
	}
}

// expectWarnings checks that the plan has one warning for each text.
func (h *harness) expectWarnings(p *engine.Plan, want ...string) {
	h.t.Helper()
	if !slices.EqualFunc(p.Warnings, want, func(w engine.Warning, text string) bool { return strings.Contains(w.Message, text) }) {
		h.t.Fatalf("want warnings with %q, got:\n%s", want, describe(p))
	}
}

// advised returns the pattern that follows a command in an error or a warning, such as "invctl delete".
func (h *harness) advised(message, command string) []engine.Pattern {
	h.t.Helper()
	_, rest, found := strings.Cut(message, command+" ")
	if !found {
		h.t.Fatalf("want advice to run %s, got: %s", command, message)
	}
	return h.patterns(strings.Fields(rest)[0])
}

// mark gives a live object the marker of an inventory, under its own name as the key. "" removes it.
func (h *harness) mark(kind, name, inventory string) {
	object := h.object(kind, name)
	if object.Marker = ""; inventory != "" {
		object.Marker = strings.Join([]string{"invctl:1", inventory, kind, name, "", "", object.ID}, ":")
	}
	h.Put(object)
}

// killAt applies, and ends the run just before the first call that passes a test, as a kill would.
func (h *harness) killAt(text string, options engine.Options, fatal func(backends.Call) bool) {
	h.t.Helper()
	alive, inner := h.ctx, h.OnCall
	ctx, kill := context.WithCancel(alive)
	defer kill()
	h.ctx, h.OnCall = ctx, func(ctx context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
		switch {
		case fatal(call):
			kill()
			return "", context.Canceled
		case inner != nil:
			return inner(ctx, call, proceed)
		}
		return proceed()
	}
	_, err := h.apply(text, options)
	h.expectError(err, context.Canceled.Error())
	h.ctx, h.OnCall = alive, inner
}
