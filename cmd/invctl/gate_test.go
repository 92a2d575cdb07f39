package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// gate stands before a simulator, to hold or deny the requests whose body matches a pattern.
type gate struct {
	hold, deny    atomic.Pointer[regexp.Regexp]
	arrived, gone chan struct{}
	open          func()
}

type gateKey struct{}

func newGate() *gate {
	g := &gate{arrived: make(chan struct{}, 100), gone: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.gone) })
	return g
}

// gateCmd is "gate before VARIABLE", which leads that URL through the gate; "gate hold|deny PATTERN";
// "gate await", which waits for a request to be held; and "gate open", which ends both holding and denying.
func gateCmd(ts *testscript.TestScript, _ bool, args []string) {
	g := ts.Value(gateKey{}).(*gate)
	switch args[0] {
	case "before":
		target, err := url.Parse(ts.Getenv(args[1]))
		ts.Check(err)
		server := httptest.NewServer(g.guard(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})))
		ts.Defer(server.Close)
		ts.Defer(g.open)
		ts.Setenv(args[1], server.URL+target.Path)
	case "hold":
		g.hold.Store(regexp.MustCompile(args[1]))
	case "deny":
		g.deny.Store(regexp.MustCompile(args[1]))
	case "open":
		g.deny.Store(nil)
		g.open()
	case "await":
		select {
		case <-g.arrived:
		case <-time.After(patience):
			ts.Fatalf("no request was held")
		}
	default:
		ts.Fatalf("gate cannot %s", args[0])
	}
}

func (g *gate) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if deny := g.deny.Load(); err != nil || deny != nil && deny.Match(body) {
			http.Error(w, "denied", http.StatusForbidden)
			return
		}
		if hold := g.hold.Load(); hold != nil && hold.Match(body) {
			g.arrived <- struct{}{}
			select {
			case <-g.gone:
			case <-r.Context().Done():
				return
			}
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}
