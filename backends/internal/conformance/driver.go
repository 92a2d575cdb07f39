package conformance

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// Driver runs the engine against one backend, in this process. Each call logs in anew, as a run of invctl does.
type Driver struct {
	// Options are used by Apply. They start out with consent to everything.
	Options engine.ApplyOptions

	t       testing.TB
	backend backends.Backend
	schema  *spec.Schema
	env     map[string]string
	logged  atomic.Int64
	writes  func() int
}

// NewDriver returns a driver that sees only the given environment.
func NewDriver(t testing.TB, backend backends.Backend, env map[string]string) *Driver {
	d := &Driver{t: t, backend: backend, schema: backend.Schema(), env: env}
	d.Options.Consent = engine.Consent{Restart: []string{"*"}, DataLoss: []string{"*"}, MaxDelete: 1 << 30}
	d.Options.Probe = openOnceUp
	d.writes = func() int { return int(d.logged.Load()) }
	return d
}

// openOnceUp stands in for a dialer, since a simulated guest's address is not on loopback.
func openOnceUp(_ context.Context, _ string, _ netip.AddrPort, guest backends.GuestStatus) error {
	if guest.State != backends.GuestUp {
		return errors.New("the guest is not up")
	}
	return nil
}

// CountWrites has the driver ask the server, and not the backend's log, whether planning wrote. nil changes nothing.
func (d *Driver) CountWrites(count func() int) {
	if count != nil {
		d.writes = count
	}
}

func (d *Driver) getenv(name string) string { return d.env[name] }

// Load loads YAML, with variables as k=v, and fails the test on any fault in it.
func (d *Driver) Load(text string, vars ...string) *spec.Files {
	d.t.Helper()
	files, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text), StdinName: "test.yaml", Vars: vars}, []*spec.Schema{d.schema})
	if err == nil {
		err = files.ReadSecrets(d.getenv)
	}
	if err != nil {
		d.t.Fatalf("%v\n%s", err, text)
	}
	return files
}

func (d *Driver) session(sites []spec.Site, use func(context.Context, *engine.Session) error) error {
	d.t.Helper()
	if len(sites) == 0 {
		sites = []spec.Site{{Name: d.schema.Name, Backend: d.schema.Name}}
	}
	ctx := context.Background() // the test's own is cancelled before its clean-up
	session, err := engine.Open(ctx, sites, engine.Environment{Backends: []backends.Backend{d.backend}, Getenv: d.getenv,
		Log: func(_ string, request backends.Request) {
			if request.Write {
				d.logged.Add(1)
			}
		}})
	if err != nil {
		return err
	}
	defer func() {
		if err := session.Close(ctx); err != nil {
			d.t.Errorf("log out: %v", err)
		}
	}()
	return use(ctx, session)
}

func (d *Driver) readOnly(what string, run func()) {
	d.t.Helper()
	before := d.writes()
	run()
	if sent := d.writes() - before; sent != 0 {
		d.t.Errorf("%s sent %d writes", what, sent)
	}
}

func (d *Driver) plan(ctx context.Context, session *engine.Session, files *spec.Files, options engine.Options) (*engine.Plan, error) {
	if err := engine.Validate(files, []*spec.Schema{d.schema}, options); err != nil {
		return nil, err
	}
	snapshot, err := session.Read(ctx, files, options)
	if err != nil {
		return nil, err
	}
	return engine.NewPlan(files, snapshot, options)
}

// Plan plans, and fails the test if that writes.
func (d *Driver) Plan(files *spec.Files, options engine.Options) (p *engine.Plan, err error) {
	d.t.Helper()
	d.readOnly("planning", func() {
		err = d.session(files.Sites, func(ctx context.Context, session *engine.Session) (err error) {
			p, err = d.plan(ctx, session, files, options)
			return err
		})
	})
	return p, err
}

// MustPlan fails the test if planning does.
func (d *Driver) MustPlan(files *spec.Files, options engine.Options) *engine.Plan {
	d.t.Helper()
	p, err := d.Plan(files, options)
	if err != nil {
		d.t.Fatalf("plan: %v", err)
	}
	return p
}

// MustPlanEmpty fails the test if the plan has any operation.
func (d *Driver) MustPlanEmpty(files *spec.Files, options engine.Options) *engine.Plan {
	d.t.Helper()
	p := d.MustPlan(files, options)
	if len(p.Operations) > 0 {
		d.t.Fatalf("the plan is not empty:\n%s", Describe(p))
	}
	return p
}

// Apply plans and applies. Each of meanwhile runs between the two.
func (d *Driver) Apply(files *spec.Files, options engine.Options, meanwhile ...func()) (report engine.Report, err error) {
	d.t.Helper()
	err = d.session(files.Sites, func(ctx context.Context, session *engine.Session) error {
		p, err := d.plan(ctx, session, files, options)
		if err != nil {
			return err
		}
		for _, interfere := range meanwhile {
			interfere()
		}
		report, err = session.Apply(ctx, p, d.Options)
		return err
	})
	return report, err
}

// MustApply fails the test if planning or any operation does.
func (d *Driver) MustApply(files *spec.Files, options engine.Options) engine.Report {
	d.t.Helper()
	report, err := d.Apply(files, options)
	if err != nil {
		d.t.Fatalf("apply: %v", err)
	}
	return report
}

// Export returns the YAML of an export, and fails the test if that fails or writes.
func (d *Driver) Export(query engine.Query, options engine.ExportOptions) string {
	d.t.Helper()
	var text strings.Builder
	d.readOnly("exporting", func() {
		err := d.session(nil, func(ctx context.Context, session *engine.Session) error {
			snapshot, err := session.Query(ctx, query)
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
			d.t.Fatalf("export: %v", err)
		}
	})
	return text.String()
}

// Describe writes a plan's operations, changes and warnings for a test's message.
func Describe(p *engine.Plan) string {
	var out strings.Builder
	for i := range p.Operations {
		op := &p.Operations[i]
		fmt.Fprintf(&out, "%d. %s (%s) after %v %s\n", op.ID, op, op.Effect, op.DependsOn, op.Reason)
		for _, change := range op.Changes {
			fmt.Fprintf(&out, "     %s: %v -> %v\n", change.Field, change.Before, change.After)
		}
	}
	for _, warning := range p.Warnings {
		fmt.Fprintf(&out, "warning: %s/%s: %s\n", warning.Kind, warning.Name, warning.Message)
	}
	return out.String()
}
