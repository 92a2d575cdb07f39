package opennebula

import (
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/opennebula/internal/api"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func TestConnectSaysWhatToDo(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	url, auth := c.env["ONE_XMLRPC"], c.env["ONE_AUTH"]
	serve := func(server *httptest.Server) string {
		t.Cleanup(server.Close)
		return server.URL
	}
	website := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") })
	untrusted := httptest.NewUnstartedServer(website)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	closed := httptest.NewServer(website)
	closed.Close()
	c.server.Reset()

	for _, test := range []struct {
		url, auth string
		options   spec.Values
		message   string
	}{
		{auth: auth, message: "set ONE_XMLRPC"},
		{url: "canary:x@one", auth: auth, message: "not an http or https URL"},
		{url: url, message: "set ONE_AUTH"},
		{url: url, auth: "oneadmin:canary", message: "the path of a file"},
		{url: url, auth: authFile(t, "canary"), message: "one line, user:password"},
		{url: url, auth: auth, options: spec.Values{"url": url}, message: "needs its own username and password"},
		{url: url, auth: auth, options: spec.Values{"username": "ops"}, message: "both username and password"},
		{url: strings.Replace(closed.URL, "://", "://ops:canary@", 1), auth: auth, message: "cannot reach"},
		{url: serve(untrusted), auth: auth, message: "not trusted"},
		{url: serve(httptest.NewServer(website)), auth: auth, message: "not one of oned's"},
		{url: serve(httptest.NewServer(http.RedirectHandler(url, http.StatusTemporaryRedirect))), auth: auth, message: "HTTP 307"},
	} {
		_, err := connect(map[string]string{"ONE_XMLRPC": test.url, "ONE_AUTH": test.auth}, test.options)
		if wantError(t, err, test.message); strings.Contains(fmt.Sprint(err), "canary") {
			t.Errorf("the error shows a secret: %v", err)
		}
	}
	if calls := c.server.Calls(); len(calls) > 0 {
		t.Errorf("credentials were sent: %v", calls)
	}
	_, err := connect(map[string]string{"ONE_XMLRPC": url, "ONE_AUTH": authFile(t, "oneadmin:wrong")}, nil)
	wantError(t, err, `refused the login of "oneadmin"`)

	bare, err := connect(map[string]string{"ONE_XMLRPC": strings.TrimSuffix(url, "/RPC2"), "ONE_AUTH": authFile(t, "\ufeff"+simulator.Auth+"\r")}, nil)
	if err != nil || bare.Endpoint() != c.admin.Endpoint() {
		t.Errorf("a URL without /RPC2 must lead to the same endpoint: %v", err)
	}
}

func TestFailuresHaveTheirClass(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	for _, fault := range []tap.Fault{tap.Busy, tap.LoseReply, tap.Refuse} {
		c.server.Intercept(func(tap.Call) tap.Fault { return fault })
		objects, err := c.admin.Read(t.Context(), []backends.Selection{{Kind: "Cluster", IDs: []string{"0"}}})
		_, temporary := errors.AsType[*backends.TemporaryError](err)
		if err == nil || objects != nil || temporary != (fault == tap.Busy) || kit.IsUnknown(err) != (fault == tap.LoseReply) {
			t.Errorf("fault %d gave %v and the error %#v", fault, objects, err)
		}
	}
	c.server.Intercept(nil)
	objects, err := c.admin.Read(t.Context(), []backends.Selection{{Kind: "User", IDs: []string{"-1", "x", "00", "99", "99999999999", "1"}}})
	if err != nil || len(objects) != 1 || objects[0].ID != "1" {
		t.Errorf("only user 1 exists, but got %d objects and the error %v", len(objects), err)
	}
}

func TestLogAgreesWithTheServer(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	var mu sync.Mutex
	logged, seen := map[tap.Call]int{}, map[tap.Call]int{}
	files := c.Load(inventory(groundDocs, vmDoc("powerState: poweroff")))
	c.server.Reset()
	session, err := engine.Open(t.Context(), files.Sites, engine.Environment{
		Backends: []backends.Backend{New()}, Getenv: func(name string) string { return c.env[name] },
		Log: func(_ string, request backends.Request) {
			mu.Lock()
			defer mu.Unlock()
			logged[tap.Call{Method: request.Method, Write: request.Write}]++
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	snapshot, err := session.Read(t.Context(), files, engine.Options{})
	if err != nil {
		t.Fatal(err)
	}
	p, err := engine.NewPlan(files, snapshot, engine.Options{})
	if err == nil {
		_, err = session.Apply(t.Context(), p, engine.ApplyOptions{})
	}
	for _, call := range c.server.Calls() {
		seen[tap.Call{Method: call.Method, Write: call.Write}]++
	}
	if err != nil || !maps.Equal(logged, seen) {
		t.Errorf("logged %v\nbut the server saw %v (%v)", logged, seen, err)
	}
}

func TestConnectionsAreCapped(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	var arrived atomic.Int32
	full := make(chan struct{})
	c.server.Intercept(func(tap.Call) tap.Fault {
		if arrived.Add(1) == api.MaxConnections {
			close(full)
		}
		<-full
		return tap.None
	})
	var reads sync.WaitGroup
	for range 100 {
		reads.Go(func() {
			if _, err := c.admin.Read(t.Context(), []backends.Selection{{Kind: "Cluster"}, {Kind: "Datastore"}}); err != nil {
				t.Error(err)
			}
		})
	}
	reads.Wait()
	const onedServes = 15
	if peak := c.server.PeakConcurrency(); peak != api.MaxConnections || peak >= onedServes {
		t.Errorf("%d requests were in progress at once", peak)
	}
}

func TestPlanMakesOneCallPerKind(t *testing.T) {
	t.Parallel()
	want := []string{
		"one.acl.info", "one.clusterpool.info", "one.datastorepool.info", "one.documentpool.info", "one.grouppool.info", "one.hostpool.info", "one.imagepool.info", "one.secgrouppool.info",
		"one.system.config", "one.system.version", "one.templatepool.info", "one.user.info", "one.userpool.info", "one.vdcpool.info",
		"one.vmgrouppool.info", "one.vmpool.infoextended", "one.vnpool.info", "one.vrouterpool.info",
	}
	for _, each := range []int{2, 100} {
		c := simulated(t, simulator.Options{})
		for _, k := range kinds() {
			if err := c.server.Seed(k.api, each, nil); err != nil {
				t.Fatal(err)
			}
		}
		files := c.Load(c.Export(engine.Query{}, engine.ExportOptions{}))
		c.server.Reset()
		c.MustPlanEmpty(files, engine.Options{})
		var got []string
		for _, call := range c.server.Calls() {
			got = append(got, call.Method)
		}
		if slices.Sort(got); !slices.Equal(got, want) || len(files.Documents) < each*len(kinds()) {
			t.Errorf("planning %d documents called %q", len(files.Documents), got)
		}
	}
}

func TestWritesReadNoPoolsUnlessTheyDelete(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	if _, err := c.Apply(c.Load(inventory(ownerDocs, systemDoc)), engine.Options{}, c.server.Reset); err != nil {
		t.Fatal(err)
	}
	for _, call := range c.server.Calls() {
		if strings.Contains(call.Method, "pool.") {
			t.Errorf("creating called %s", call.Method)
		}
	}
}

func TestOrdinaryUser(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.apply(ownerDocs, hostDoc, networkDoc)
		env := map[string]string{"ONE_XMLRPC": c.env["ONE_XMLRPC"], "ONE_AUTH": authFile(t, "test-owner:canary-first")}
		ordinary := conformance.NewDriver(t, New(), env)
		for _, document := range []string{doc("Cluster", "default", ""), hostDoc, doc("VDC", "default", "")} {
			_, err := ordinary.Plan(ordinary.Load(document), engine.Options{})
			wantError(t, err, "OpenNebula hides objects")
		}

		own := ordinary.Load(strings.Replace(inventory(
			doc("Template", "test-own", "cpu: 1, memory: 64MiB"),
			doc("VirtualMachine", "test-own", "template: test-own, powerState: hold, nics: [{name: a, network: test-net}]"),
		), "{name: test}", "{name: own}", 1))
		ordinary.MustApply(own, engine.Options{})
		ordinary.MustPlanEmpty(own, engine.Options{})
		ordinary.MustApply(own, engine.Options{Mode: engine.DeleteMode})
	})
}

func TestChangingOnesOwnPassword(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.make("user", "test-self", "canary-old", "core")
		self := conformance.NewDriver(t, New(), map[string]string{
			"ONE_XMLRPC": c.env["ONE_XMLRPC"], "ONE_AUTH": authFile(t, "test-self:canary-old"), "NEW": "canary-new",
		})
		// The read-back comes after the old password has stopped working.
		if report := self.MustApply(self.Load(doc("User", "test-self", "password: {env: NEW}")), engine.Options{}); len(report) != 1 {
			t.Errorf("want one update, got %d", len(report))
		}
	})
}
