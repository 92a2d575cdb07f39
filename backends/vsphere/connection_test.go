package vsphere_test

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func connect(t *testing.T, options spec.Values, env map[string]string) (backends.Conn, error) {
	conn, err := backend.Connect(t.Context(), backends.Site{Options: options, Getenv: func(name string) string { return env[name] }, Log: func(backends.Request) {}})
	if err == nil {
		t.Cleanup(func() { _ = conn.Close(context.Background()) })
	}
	return conn, err
}

func TestSchemaIsSound(t *testing.T) {
	t.Parallel()
	if err := backend.Schema().Check(); err != nil {
		t.Fatal(err)
	}
}

func TestConnect(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	address := must(url.Parse(l.URL))
	embedded := *address
	embedded.User = url.UserPassword(l.Username, l.Password)
	long, short := fmt.Sprintf("%x", sha256.Sum256(l.Certificate.Raw)), fmt.Sprintf("%X", sha1.Sum(l.Certificate.Raw))
	knownHosts := filepath.Join(t.TempDir(), "known_hosts")
	l.check(os.WriteFile(knownHosts, []byte("other.example.com AA\n"+address.Host+" "+short+"\n"), 0o600))

	usernameFile, passwordFile := filepath.Join(t.TempDir(), "username"), filepath.Join(t.TempDir(), "password")
	l.check(os.WriteFile(usernameFile, []byte(l.Username), 0o600))
	l.check(os.WriteFile(passwordFile, []byte(l.Password+"\n"), 0o600))

	gone := newLab(t)
	gone.Close()
	goneHost := must(url.Parse(gone.URL)).Host
	redirect := httptest.NewServer(http.RedirectHandler(l.URL, http.StatusTemporaryRedirect))
	defer redirect.Close()

	type env = map[string]string
	site := func(more spec.Values) spec.Values {
		options := spec.Values{"url": l.URL, "username": l.Username, "password": l.Password}
		maps.Copy(options, more)
		return options
	}
	for name, test := range map[string]struct {
		options spec.Values
		env     env // changes to the simulator's
		problem []string
	}{
		"govc's variables":       {},
		"credentials in the URL": {env: env{"GOVC_URL": embedded.String(), "GOVC_USERNAME": "", "GOVC_PASSWORD": ""}},
		"the provider's variables": {env: env{"GOVC_URL": "", "VSPHERE_SERVER": address.Host, "VSPHERE_USER": l.Username,
			"VSPHERE_PASSWORD": l.Password, "VSPHERE_ALLOW_UNVERIFIED_SSL": "true"}},
		// Case 65.
		"credentials in files":              {env: env{"GOVC_USERNAME": usernameFile, "GOVC_PASSWORD": passwordFile}},
		"a site's password is never a path": {options: site(spec.Values{"password": passwordFile, "caFile": l.CAFile}), problem: []string{"refused the login"}},
		// Case 51. The user is loopback, in case it is taken for the host.
		"a ? in the URL's password": {env: env{"GOVC_URL": "https://" + goneHost + "?canary@" + address.Host}, problem: []string{"percent-encoded"}},
		"a # in the URL's password": {env: env{"GOVC_URL": goneHost + "#canary@" + address.Host}, problem: []string{"percent-encoded"}},
		"a / in the URL's password": {env: env{"GOVC_URL": goneHost + "/canary@" + address.Host + "/sdk"}, problem: []string{"percent-encoded"}},

		"known hosts":        {env: env{"GOVC_TLS_CA_CERTS": "", "GOVC_TLS_KNOWN_HOSTS": knownHosts}},
		"a CA file":          {options: site(spec.Values{"caFile": l.CAFile})},
		"SHA-256 thumbprint": {options: site(spec.Values{"thumbprint": long})},
		"SHA-1 thumbprint":   {options: site(spec.Values{"thumbprint": short})},
		"insecure":           {options: site(spec.Values{"insecure": true})},

		"wrong password":        {env: env{"GOVC_PASSWORD": "canary-secret"}, problem: []string{l.URL, "check the user name and the password"}},
		"unreachable":           {env: env{"GOVC_URL": gone.URL}, problem: []string{"cannot reach " + gone.URL, "check the address"}},
		"untrusted certificate": {env: env{"GOVC_TLS_CA_CERTS": ""}, problem: []string{"is not trusted", "caFile", "thumbprint"}},
		"wrong thumbprint": {options: site(spec.Values{"thumbprint": strings.Repeat("00", 32), "caFile": l.CAFile}),
			problem: []string{"is not trusted", "not the one given"}},
		"no endpoint":    {env: env{"GOVC_URL": ""}, problem: []string{"set GOVC_URL"}},
		"invalid URL":    {env: env{"GOVC_URL": "https://ops:canary-secret@[nonsense"}, problem: []string{"not valid"}},
		"a redirect":     {env: env{"GOVC_URL": redirect.URL}, problem: []string{"does not answer as a vCenter", "307"}},
		"mixed families": {env: env{"GOVC_URL": "", "VSPHERE_SERVER": address.Host}, problem: []string{"VSPHERE_USER"}},
		"a file's URL gets no credentials from the environment": {options: spec.Values{"url": l.URL, "caFile": l.CAFile}, problem: []string{"never sent"}},
		"a file's URL gets no trust from the environment":       {options: site(nil), env: env{"GOVC_INSECURE": "true"}, problem: []string{"is not trusted"}},
	} {
		t.Run(name, func(t *testing.T) {
			variables := l.Env()
			maps.Copy(variables, test.env)
			conn, err := connect(t, test.options, variables)
			if test.problem == nil {
				if err != nil || conn.Endpoint().Address != l.URL {
					t.Fatalf("got %v, want a connection to %s", err, l.URL)
				}
				return
			}
			wantError(t, err, test.problem...)
			if text := err.Error(); strings.Contains(text, "\n") || strings.Contains(text, "canary") || strings.Contains(text, l.Password) {
				t.Errorf("want one line without a password, got %q", text)
			}
		})
	}
}

func TestEveryRunLogsOut(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(interrupt func()) tap.Fault{
		"success":   func(func()) tap.Fault { return tap.None },
		"failure":   func(func()) tap.Fault { return tap.Refuse },
		"interrupt": func(interrupt func()) tap.Fault { interrupt(); return tap.None },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			l.Intercept(func(call tap.Call) tap.Fault {
				if call.Method == "CloneVM_Task" {
					return fault(cancel)
				}
				return tap.None
			})
			_, err := l.run(ctx, story("clone-fleet"), engine.Options{}, true)
			l.equal(err == nil, name == "success")
			l.equal(methods(l.Calls(), "Login", "session.create"), []string{"Login", "session.create"})
			soap, rest := l.Sessions()
			l.equal([]int{soap, rest}, []int{0, 0})
		})
	}
}

func TestNoRESTLoginWithoutTags(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	_, err := l.run(t.Context(), story("folder-rename"), engine.Options{}, true)
	l.check(err)
	l.equal(methods(l.Calls(), "session.create"), nil)
}

// The logins lapse once, at each kind of request in turn.
func TestLapsedLoginIsRenewed(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"CreateContainerView", "RetrievePropertiesEx", "ContinueRetrievePropertiesEx", "tag.list", "CloneVM_Task", "tag-association.attach"} {
		t.Run(method, func(t *testing.T) {
			l := newLabWith(t, simulator.Options{PageSize: 5})
			var lapsed atomic.Bool
			l.Intercept(func(call tap.Call) tap.Fault {
				if call.Method == method && !lapsed.Swap(true) {
					l.ExpireSessions()
				}
				return tap.None
			})
			_, err := l.run(t.Context(), story("clone-fleet"), engine.Options{}, true)
			l.check(err)
			login := "Login"
			if strings.HasPrefix(method, "tag") {
				login = "session.create"
			}
			l.equal(methods(l.Calls(), login), []string{login, login})
			l.equal(l.tagged("env-dev", "fleet"), []string{"db-1-dev", "web-1-dev", "web-2-dev"})
		})
	}
}

func TestLapsedLoginIsRenewedOnTheStockSimulator(t *testing.T) {
	l := newLabWith(t, simulator.Options{Stock: true})
	conn := must(connect(t, nil, l.env))
	vms := must(conn.Read(t.Context(), []backends.Selection{{Kind: "VirtualMachine"}}))
	l.ExpireSessions()
	again := must(conn.Read(t.Context(), []backends.Selection{{Kind: "VirtualMachine", IDs: []string{vms[0].ID}}}))
	l.equal(again[0].Values, vms[0].Values)
}

func TestDeniedPropertyIsAnError(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	text := story("folder-rename")
	l.apply(text)
	for _, denied := range [][2]string{
		{"VirtualMachine", "config.extraConfig"}, {"VirtualMachine", "config.hardware.device"}, {"Folder", "customValue"},
		{"Folder", "parent"}, {"CustomFieldsManager", "field"},
	} {
		allow := l.DenyProperty(denied[0], denied[1])
		l.fails(text, pruning, denied[0], denied[1], "NoPermission")
		l.wantWrites()
		allow()
	}
}

func TestMissingPageIsAnError(t *testing.T) {
	t.Parallel()
	l := newLabWith(t, simulator.Options{PageSize: 2})
	text := story("folder-rename")
	l.apply(text)
	var pages atomic.Int32
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "ContinueRetrievePropertiesEx" && pages.Add(1) == 2 {
			return tap.Refuse
		}
		return tap.None
	})
	l.fails(text, pruning, "ContinueRetrievePropertiesEx")
	l.wantWrites()
}

func TestLogAgreesWithTheServer(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	_, err := l.run(t.Context(), story("clone-fleet"), engine.Options{}, true)
	l.check(err)
	writes := 0
	for _, request := range l.logged {
		if request.Write {
			writes++
		}
	}
	l.equal([]int{len(l.logged), writes}, []int{len(l.Calls()), len(l.Writes())})
}

func TestEndpointTellsVCentersApart(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := must(connect(t, nil, l.env)).Endpoint().ID
	l.equal(must(connect(t, nil, l.env)).Endpoint().ID, id)
	l.equal(must(connect(t, nil, newLab(t).env)).Endpoint().ID == id, false)
}

// A connection remembers folders, pools and attributes, which others may add to while it is open.
func TestReadByIDSeesWhatOthersHaveMadeSince(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(vmDoc("web", ""))
	conn := must(connect(t, nil, l.env))
	read := func(kind, id string) backends.Object {
		return must(conn.Read(t.Context(), []backends.Selection{{Kind: kind, IDs: []string{id}}}))[0]
	}
	vm := l.find("VirtualMachine", "web").Value
	read("VirtualMachine", vm)

	l.apply(doc("ResourcePool", "gold", "cluster: DC0_C0") + vmDoc("web", "resourcePool: gold"))
	l.equal(read("VirtualMachine", vm).Values["resourcePool"], spec.Ref{Kind: "ResourcePool", ID: l.find("ResourcePool", "gold").Value})

	l.apply(folderDoc("apps", "vm") + strings.Replace(vmDoc("web", "folder: apps"), `{name: "web"}`, "{name: web, id: "+vm+"}", 1))
	l.equal(read("VirtualMachine", vm).Aliases, []string{"/DC0/vm/apps/web"})

	l.apply(inventory("lab", folderDoc("apps", "vm")), engine.Options{Adopt: true})
	l.equal(strings.HasPrefix(read("Folder", l.find("Folder", "apps").Value).Marker, backends.MarkerPrefix), true)
}

func TestEveryReadOfAVMHasItsUUID(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	vms := must(must(connect(t, nil, l.env)).Read(t.Context(), []backends.Selection{{Kind: "VirtualMachine", Fields: []string{"name"}}}))
	l.equal([]string{vms[0].UUID}, []string{l.vm("base").Config.Uuid})
}

func TestALookAtATaskThatFailsIsRepeated(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	var spent atomic.Bool
	l.Intercept(func(call tap.Call) tap.Fault {
		if !call.Write && len(l.Writes()) > 0 && !spent.Swap(true) {
			return tap.Refuse
		}
		return tap.None
	})
	_, err := must(connect(t, nil, l.env)).Do(t.Context(), backends.Call{
		Action: backends.Create, Live: backends.Object{Kind: "DistributedSwitch"},
		Values: spec.Values{"name": "second", "datacenter": spec.Ref{Kind: "Datacenter", ID: l.find("Datacenter", "DC0").Value}},
	})
	l.check(err)
	l.equal(spent.Load(), true)
}
