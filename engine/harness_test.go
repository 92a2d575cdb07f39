package engine_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/spec"
)

// tester is what testing.TB and rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// harness runs the engine against an in-memory platform. Each call logs in anew, as a run of invctl does.
type harness struct {
	*memory.Platform
	backend backends.Backend // the Platform, unless a test has several
	t       tester
	ctx     context.Context
	env     map[string]string
	log     func(backends.Request) // may be nil
	// applyOptions start out with consent to everything, and little patience.
	applyOptions engine.ApplyOptions
}

// newHarness starts an empty platform, after letting each of alter change its schema.
func newHarness(t tester, alter ...func(*spec.Schema)) *harness {
	schema := memory.Schema()
	for _, change := range alter {
		change(schema)
	}
	return harnessOn(t, memory.New(schema))
}

func harnessOn(t tester, platform *memory.Platform) *harness {
	return &harness{Platform: platform, backend: platform, t: t, ctx: context.Background(), env: map[string]string{}, applyOptions: engine.ApplyOptions{
		Consent: engine.Consent{Restart: []string{"*"}, DataLoss: []string{"*"}, MaxDelete: 1 << 30}, Patience: time.Millisecond}}
}

// manifest writes documents from lines of "Kind key {spec}", each of which may go on with ", ownership: {...}" and the like.
// The key may go on too, as in "web,id:'7'". An inventory's name puts an Inventory document on line 1; each other takes one line.
func manifest(inventory string, lines ...string) string {
	var text strings.Builder
	if inventory != "" {
		fmt.Fprintf(&text, "- {apiVersion: invctl/v1, kind: Inventory, metadata: {name: %s}}\n", inventory)
	}
	for _, line := range lines {
		kind, rest, _ := strings.Cut(line, " ")
		key, body, hasSpec := strings.Cut(rest, " ")
		if !hasSpec {
			body = "{}"
		}
		key = strings.ReplaceAll(strings.ReplaceAll(key, ",", ", "), ":", ": ")
		fmt.Fprintf(&text, "- {apiVersion: memory/v1, kind: %s, metadata: {name: %s}, spec: %s}\n", kind, key, body)
	}
	return text.String()
}

func (h *harness) getenv(name string) string { return h.env[name] }

func (h *harness) schemas() []*spec.Schema { return []*spec.Schema{h.Schema()} }

func (h *harness) load(text string) (*spec.Files, error) {
	files, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text), StdinName: "test.yaml"}, h.schemas())
	if err != nil {
		return nil, err
	}
	return files, files.ReadSecrets(h.getenv)
}

func (h *harness) patterns(texts ...string) []engine.Pattern {
	h.t.Helper()
	patterns := make([]engine.Pattern, len(texts))
	for i, text := range texts {
		var err error
		if patterns[i], err = engine.ParsePattern(text, h.schemas()); err != nil {
			h.t.Fatalf("%v", err)
		}
	}
	return patterns
}

// session logs in to the sites or, without any, to the platform's usual one.
func (h *harness) session(sites []spec.Site, use func(*engine.Session) error) error {
	if len(sites) == 0 {
		sites = []spec.Site{{Name: h.Schema().Name, Backend: h.Schema().Name}}
	}
	session, err := engine.Open(h.ctx, sites, engine.Environment{Backends: []backends.Backend{h.backend}, Getenv: h.getenv,
		Log: func(_ string, request backends.Request) {
			if h.log != nil {
				h.log(request)
			}
		}})
	if err != nil {
		return err
	}
	defer func() {
		if err := session.Close(h.ctx); err != nil {
			h.t.Fatalf("log out: %v", err)
		}
	}()
	return use(session)
}

// withPlan loads, validates and plans, and hands the plan over while its session is open.
func (h *harness) withPlan(text string, options engine.Options, use func(*engine.Session, *engine.Plan) error) error {
	files, err := h.load(text)
	if err != nil {
		return err
	}
	if err := engine.Validate(files, h.schemas(), options); err != nil {
		return err
	}
	return h.session(files.Sites, func(session *engine.Session) error {
		snapshot, err := session.Read(h.ctx, files, options)
		if err != nil {
			return err
		}
		p, err := engine.NewPlan(files, snapshot, options)
		if err != nil {
			return err
		}
		return use(session, p)
	})
}

func (h *harness) plan(text string, options engine.Options) (p *engine.Plan, err error) {
	err = h.withPlan(text, options, func(_ *engine.Session, made *engine.Plan) error {
		p = made
		return nil
	})
	return p, err
}

func (h *harness) mustPlan(text string, options engine.Options) *engine.Plan {
	h.t.Helper()
	p, err := h.plan(text, options)
	if err != nil {
		h.t.Fatalf("plan: %v\n%s", err, text)
	}
	return p
}

func (h *harness) mustPlanEmpty(text string, options engine.Options) *engine.Plan {
	h.t.Helper()
	p := h.mustPlan(text, options)
	if len(p.Operations) > 0 {
		h.t.Fatalf("the plan is not empty:\n%s\n%s", describe(p), text)
	}
	return p
}

// apply plans and applies. Each of meanwhile runs between the two.
func (h *harness) apply(text string, options engine.Options, meanwhile ...func(*engine.Plan)) (report engine.Report, err error) {
	err = h.withPlan(text, options, func(session *engine.Session, p *engine.Plan) (err error) {
		for _, interfere := range meanwhile {
			interfere(p)
		}
		report, err = session.Apply(h.ctx, p, h.applyOptions)
		return err
	})
	return report, err
}

// mustApply returns the plan that it has carried out.
func (h *harness) mustApply(text string, options engine.Options) *engine.Plan {
	h.t.Helper()
	applied := &engine.Plan{}
	if _, err := h.apply(text, options, func(p *engine.Plan) { applied = p }); err != nil {
		h.t.Fatalf("apply: %v\n%s\n%s", err, describe(applied), text)
	}
	return applied
}

func (h *harness) export(query engine.Query, options engine.ExportOptions) string {
	h.t.Helper()
	var text strings.Builder
	err := h.session(nil, func(session *engine.Session) error {
		snapshot, err := session.Query(h.ctx, query)
		if err != nil {
			return err
		}
		files, err := engine.Export(snapshot, query, options)
		if err != nil {
			return err
		}
		return spec.Encode(&text, files)
	})
	if err != nil {
		h.t.Fatalf("export: %v", err)
	}
	return text.String()
}

// object returns the one live object of that kind and name.
func (h *harness) object(kind, name string) backends.Object {
	h.t.Helper()
	found := h.Named(kind, name)
	if len(found) != 1 {
		h.t.Fatalf("%d objects are %s %q, want one", len(found), kind, name)
	}
	return found[0]
}

func (h *harness) ref(kind, name string) spec.Ref {
	h.t.Helper()
	return memory.RefTo(h.object(kind, name))
}

// steps lists a plan's operations, as "create VM/web" or "link Host/a to Cluster/b".
func steps(p *engine.Plan) []string {
	lines := make([]string, len(p.Operations))
	for i := range p.Operations {
		lines[i] = p.Operations[i].String()
	}
	return lines
}

// describe writes a plan's operations, changes and warnings for a test's message.
func describe(p *engine.Plan) string {
	var out strings.Builder
	for i := range p.Operations {
		op := &p.Operations[i]
		fmt.Fprintf(&out, "%d. %s [%s] (%s) after %v %s\n", op.ID, op, op.LiveID, op.Effect, op.DependsOn, op.Reason)
		for _, change := range op.Changes {
			fmt.Fprintf(&out, "     %s: %v -> %v\n", change.Field, change.Before, change.After)
		}
	}
	for _, warning := range p.Warnings {
		fmt.Fprintf(&out, "warning: %s/%s: %s\n", warning.Kind, warning.Name, warning.Message)
	}
	return out.String()
}
