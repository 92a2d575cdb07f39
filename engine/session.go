package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/executor"
	"github.com/invctl/invctl/engine/internal/lease"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/retry"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

const logoutTimeout = 30 * time.Second

// Environment is all that a session knows of the process around it.
type Environment struct {
	Backends []backends.Backend
	// Getenv is where backends find their variables. Without it they find none.
	Getenv func(name string) string
	// Log, if set, is told of every request, from any goroutine.
	Log func(site string, request backends.Request)
	// RequestTimeout is how long a platform has to answer one request; zero means backends.DefaultRequestTimeout.
	RequestTimeout time.Duration
}

// Session is a login to each site of a run.
type Session struct {
	connections []*connection
	locked      context.Context // ends when a lease is lost; nil without Lock
	lose        context.CancelCauseFunc
}

type connection struct {
	site   spec.Site
	schema *spec.Schema
	conn   backends.Conn
	lease  *lease.Lease
}

// Open logs in to all sites at once. If any fails, it logs out of the others.
func Open(ctx context.Context, sites []spec.Site, env Environment) (*Session, error) {
	s := &Session{}
	for _, site := range sites {
		s.connections = append(s.connections, &connection{site: site})
	}
	err := s.each(func(_ int, c *connection) error { return c.connect(ctx, env) })
	if err == nil {
		err = s.checkOverlap()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close(ctx))
	}
	return s, nil
}

func (c *connection) connect(ctx context.Context, env Environment) error {
	i := slices.IndexFunc(env.Backends, func(b backends.Backend) bool { return b.Schema().Name == c.site.Backend })
	if i < 0 {
		return fmt.Errorf("unknown backend %q", c.site.Backend)
	}
	c.schema = env.Backends[i].Schema()
	site := backends.Site{Name: c.site.Name, Options: values.TransformAll(c.site.Options, values.Reveal), Getenv: env.Getenv,
		RequestTimeout: env.RequestTimeout,
		Log: func(request backends.Request) {
			if env.Log != nil {
				env.Log(c.site.Name, request)
			}
		}}
	if site.Getenv == nil {
		site.Getenv = func(string) string { return "" }
	}
	conn, err := retry.Safely(ctx, func() (backends.Conn, error) { return env.Backends[i].Connect(ctx, site) })
	if err == nil {
		c.conn = conn
	}
	return err
}

// checkOverlap refuses two sites that see the same objects, since each would take the other's for orphans.
func (s *Session) checkOverlap() error {
	for i, a := range s.connections {
		for _, b := range s.connections[:i] {
			if a.site.Backend == b.site.Backend && a.conn.Endpoint().ID == b.conn.Endpoint().ID {
				return &spec.Error{Position: a.site.Position, Message: fmt.Sprintf("sites %s and %s are both %s: make them one site",
					b.site.Name, a.site.Name, a.conn.Endpoint().Address)}
			}
		}
	}
	return nil
}

// each runs a task for all sites in parallel, and reports all that failed.
func (s *Session) each(task func(int, *connection) error) error {
	errs := make([]error, len(s.connections))
	var tasks sync.WaitGroup
	for i, c := range s.connections {
		tasks.Go(func() {
			if err := task(i, c); err != nil {
				errs[i] = fmt.Errorf("site %s: %w", c.site.Name, err)
			}
		})
	}
	tasks.Wait()
	return multierror.Append(&multierror.Error{ErrorFormat: plan.OnePerLine}, errs...).ErrorOrNil()
}

// Sites says where the session's sites lead.
func (s *Session) Sites() []Site {
	sites := make([]Site, len(s.connections))
	for i, c := range s.connections {
		endpoint := c.conn.Endpoint()
		sites[i] = Site{Name: c.site.Name, Backend: c.site.Backend, Endpoint: endpoint.Address, EndpointID: endpoint.ID}
	}
	return sites
}

// Apply checks every guard, then carries out a plan made from this session's snapshot.
// Its error lists the operations that failed, one per line. The report is nil only if nothing was tried.
func (s *Session) Apply(ctx context.Context, p *Plan, options ApplyOptions) (Report, error) {
	if !slices.Equal(p.Sites, s.Sites()) {
		return nil, errors.New("the plan was made for other sites than this session's")
	}
	conns := map[string]backends.Conn{}
	for _, c := range s.connections {
		conns[c.site.Name] = c.conn
	}
	if s.locked == nil {
		return executor.Run(ctx, p, conns, options)
	}
	var done context.CancelFunc
	options.Stop, done = s.whileLocked(options.Stop)
	defer done()
	report, err := executor.Run(ctx, p, conns, options)
	if lost := context.Cause(s.locked); lost != nil { // even if all is done, another run may have written meanwhile
		err = errors.Join(err, lost)
	}
	return report, err
}

// Close gives up the lock and logs out, even if the context has been cancelled.
func (s *Session) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), logoutTimeout)
	defer cancel()
	return s.each(func(_ int, c *connection) error {
		if c.conn == nil {
			return nil
		}
		var err error
		if c.lease != nil {
			if err = c.lease.Release(ctx); err != nil {
				err = fmt.Errorf("the lock stays until it lapses: %w", err)
			}
		}
		return errors.Join(err, c.conn.Close(ctx))
	})
}
