package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/cmd/invctl/internal/safe"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// echoWindow is how soon a second signal is taken for an echo of the first: a wrapper that forwards signals
// shares a process group with invctl, so one Ctrl-C arrives twice.
const echoWindow = 200 * time.Millisecond

var errInterrupted = errors.New("interrupted: nothing was changed")

// withSession logs in, runs the work and logs out, whatever happens. The first interrupt cancels the work's context.
func withSession(c *cli.Context, sites []spec.Site, work func(context.Context, *engine.Session) error) error {
	ctx := watchInterrupts(c.Context)
	env := engine.Environment{Getenv: os.Getenv, Backends: eachPlatform(func(p platform) backends.Backend { return p.Backend }),
		RequestTimeout: c.Duration(flagRequestTimeout)}
	if c.Bool(flagVerbose) {
		env.Log = logRequest
	}
	session, err := engine.Open(ctx, sites, env)
	if err != nil {
		return unlessInterrupted(ctx, err)
	}
	defer func() {
		if err := session.Close(ctx); err != nil { // the work stands, and the login lapses by itself
			warn("could not end the session: %v", err)
		}
	}()
	return work(ctx, session)
}

// unlessInterrupted replaces the errors that an interrupt causes before the first write.
func unlessInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

// watchInterrupts returns a context that the first SIGINT or SIGTERM cancels. The second ends the process.
func watchInterrupts(parent context.Context) context.Context {
	ctx, cancel := context.WithCancel(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		for first := time.Now(); time.Since(first) < echoWindow; {
			<-signals
		}
		render.Errors(os.Stderr, errors.New("interrupted twice: what was running may still end on the platform; the next plan shows where things stand"))
		os.Exit(int(exitFailure))
	}()
	return ctx
}

func logRequest(site string, request backends.Request) {
	access, outcome := "read", ""
	if request.Write {
		access = "write"
	}
	if request.Failed {
		outcome = " failed"
	}
	what := request.Method
	if request.Target != "" {
		what += " " + request.Target
	}
	fmt.Fprintf(os.Stderr, "%s %s %s %s (%s)%s\n", time.Now().Format("15:04:05.000"),
		safe.Line(site), access, safe.Line(what), request.Duration.Round(100*time.Microsecond), outcome)
}
