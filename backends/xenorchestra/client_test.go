package xenorchestra_test

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/spec"
)

func connect(t *testing.T, options spec.Values, env map[string]string, log func(backends.Request)) (backends.Conn, error) {
	t.Helper()
	if log == nil {
		log = func(backends.Request) {}
	}
	conn, err := xenorchestra.New().Connect(t.Context(), backends.Site{Options: options, Getenv: func(name string) string { return env[name] }, Log: log})
	if err == nil {
		t.Cleanup(func() { _ = conn.Close(context.Background()) })
	}
	return conn, err
}

func TestSigningIn(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.byHand("user.create", simulator.Params{"email": "guest", "password": "canary"})
	careful := l.byHand("user.create", simulator.Params{"email": "careful", "password": "canary", "permission": "admin"})
	l.byHand("user.set", simulator.Params{"id": careful, "preferences": simulator.Params{"otp": "canary"}})
	host := strings.TrimPrefix(l.URL, "ws://")
	for name, c := range map[string]struct {
		options spec.Values
		env     map[string]string
		refusal string
	}{
		"token":                       {env: l.env},
		"password":                    {env: map[string]string{"XOA_URL": "http://" + host + "/api/", "XOA_USER": simulator.AdminEmail, "XOA_PASSWORD": simulator.AdminPassword}},
		"a browser's address":         {options: spec.Values{"url": "http://" + host + "/#/home", "token": l.Token + "\n"}},
		"the address of version 6":    {options: spec.Values{"url": "http://" + host + "/v6/#/vm/1", "token": l.Token}}, // Case 64.
		"the sign-in page":            {options: spec.Values{"url": "http://" + host + "/signin", "token": l.Token}},
		"the REST API":                {options: spec.Values{"url": "http://" + host + "/rest/v0", "token": l.Token}},
		"one-time passwords":          {options: spec.Values{"username": "careful", "password": "canary"}, env: l.env, refusal: "one-time passwords needs a token"}, // Case 64.
		"a site's url, the env token": {options: spec.Values{"url": l.URL}, env: l.env, refusal: "takes no credentials from the environment"},
		"no address":                  {refusal: "set XOA_URL"},
		"no credentials":              {env: map[string]string{"XOA_URL": l.URL}, refusal: "set XOA_TOKEN"},
		"a wrong token":               {options: spec.Values{"token": "canary"}, env: l.env, refusal: "refused the credentials"},
		"no administrator":            {options: spec.Values{"username": "guest", "password": "canary"}, env: l.env},
		"a password in the address":   {options: spec.Values{"url": "ws://a:canary@" + host}, refusal: "holds credentials"},
		"another scheme":              {options: spec.Values{"url": "ftp://" + host}, refusal: "must start with https://"},
		"XOA_INSECURE":                {env: map[string]string{"XOA_URL": l.URL, "XOA_INSECURE": "perhaps"}, refusal: "true or false"},
	} {
		t.Run(name, func(t *testing.T) {
			conn, err := connect(t, c.options, c.env, nil)
			if c.refusal == "" {
				if err != nil {
					t.Fatal(err)
				}
				equal(t, "endpoint", conn.Endpoint(), backends.Endpoint{Address: "http://" + host, ID: host, ByAddress: true})
				return
			}
			wantError(t, err, c.refusal)
			if strings.Contains(err.Error(), "canary") {
				t.Errorf("the error has the secret: %v", err)
			}
		})
	}
}

// Case 64.
func TestAPathThatTheServerIgnoresIsExplained(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.env["XOA_URL"] += "/other"
	l.use(xenorchestra.NewWithSocketTimes(10*time.Millisecond, time.Hour))
	l.refuses("/other/api/ does not answer", converge, vm(""))
}

// Case 64.
func TestAQuietSocketIsKeptAlive(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.use(xenorchestra.NewWithSocketTimes(time.Minute, time.Millisecond))
	l.Intercept(func(call tap.Call) tap.Fault {
		for before := l.Pings(); call.Write && l.Pings() < before+2 && t.Context().Err() == nil; {
			time.Sleep(time.Millisecond) // a slow call, which only pings end
		}
		return tap.None
	})
	l.Options.Timeout = time.Minute
	l.apply(document("Group", "ops", ""))
}

func TestCertificatesAreVerified(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	proxy := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.TrimPrefix(l.URL, "ws://")}))
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0)
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"XOA_URL": strings.TrimPrefix(proxy.URL, "https://"), "XOA_TOKEN": l.Token}
	_, err := connect(t, nil, env, nil)
	wantError(t, err, "is not trusted")
	for _, options := range []spec.Values{{"caFile": caFile}, {"insecure": true}} {
		if _, err := connect(t, options, env, nil); err != nil {
			t.Errorf("with %v: %v", options, err)
		}
	}
}

func TestCredentialsDoNotFollowARedirect(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	redirect := httptest.NewServer(http.RedirectHandler(strings.Replace(l.URL, "ws", "http", 1)+"/api/", http.StatusFound))
	t.Cleanup(redirect.Close)
	_, err := connect(t, spec.Values{"url": redirect.URL, "token": l.Token}, nil, nil)
	wantError(t, err, "HTTP 302")
	equal(t, "calls", l.Calls(), nil)
}

func TestALostLoginIsRenewed(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*simulator.Server){
		"dropped socket": (*simulator.Server).DropSockets,
		"lapsed login":   (*simulator.Server).ExpireSessions,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			id := l.apply(vm("description: old"))["web"]
			l.Reset()
			if _, err := l.Apply(l.files(vm("description: new")), converge, func() { lose(l.Server) }); err != nil {
				t.Fatal(err)
			}
			logins := 0
			for _, call := range l.Calls() {
				if call.Method == "session.signIn" {
					logins++
				}
			}
			equal(t, "logins, writes and description", []any{logins, l.methods(), l.Record(id)["name_description"]}, []any{2, []string{"vm.set"}, "new"})
		})
	}
}

func TestAnExpiredTokenIsExplained(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	_, err := l.Apply(l.files(vm("")), converge, l.ExpireTokens)
	wantError(t, err, "make a new token")
}

func TestTheLogAgreesWithTheServer(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	var mu sync.Mutex
	var logged []tap.Call
	conn, err := connect(t, nil, l.env, func(request backends.Request) {
		mu.Lock()
		defer mu.Unlock()
		logged = append(logged, tap.Call{Method: request.Method, Target: request.Target, Write: request.Write})
	})
	if err != nil {
		t.Fatal(err)
	}
	values := spec.Values{"name": "web", "pool": spec.Ref{ID: l.Lab.ID}, "template": spec.Ref{ID: l.Lab.Template}}
	if _, err := conn.Do(t.Context(), backends.Call{Action: backends.Create, Live: backends.Object{Kind: "VirtualMachine"}, Values: values}); err != nil {
		t.Fatal(err)
	}
	seen := l.Calls()
	for i := range seen {
		seen[i].Detail = ""
	}
	equal(t, "requests", logged, seen)
}
