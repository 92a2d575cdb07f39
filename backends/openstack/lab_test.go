//go:build openstacklab

package openstack

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/engine"
)

// labCloud is the file of credentials that openstack-lab wrote.
var labCloud = filepath.Join(os.Getenv("OPENSTACK_LAB_DIR"), "clouds.yaml")

func TestMain(m *testing.M) {
	if _, err := os.Stat(filepath.Join(os.Getenv("OPENSTACK_LAB_DIR"), ".openstack-lab")); err != nil {
		fmt.Fprintln(os.Stderr, "these tests need the lab: run test-on-lab, or set OPENSTACK_LAB_DIR to the directory of one that is up")
		os.Exit(1)
	}
	clitest.Main(m)
}

// connect logs in to the lab directly.
func connect(env map[string]string) (*conn, error) {
	opened, err := New().Connect(context.Background(), testSite(env, nil))
	if err != nil {
		return nil, err
	}
	return opened.(*conn), nil
}

var labAdmin = sync.OnceValues(func() (*conn, error) {
	return connect(map[string]string{"OS_CLIENT_CONFIG_FILE": labCloud, "OS_CLOUD": "lab-admin"})
})

// caller makes requests to the lab as somebody who does not use invctl, and fails the test if one is refused.
type caller struct {
	t *testing.T
	*conn
}

func asAdmin(t *testing.T) caller {
	t.Helper()
	c, err := labAdmin()
	if err != nil {
		t.Fatal(err)
	}
	return caller{t, c}
}

// do sends JSON, with arguments as for Sprintf, and returns the reply.
func (a caller) do(s *api.Service, method, path, format string, args ...any) record {
	a.t.Helper()
	call := api.Request{Service: s, Method: method, Path: path}
	if format != "" {
		call.Body = json.RawMessage(fmt.Sprintf(format, args...))
	}
	body, err := a.Send(a.t.Context(), call)
	if err != nil {
		a.t.Fatal(err)
	}
	return parseRecord(a.t, cmp.Or(string(body), "{}"))
}

// add creates an object from its attributes, waits until it is idle, and returns its ID.
func (a caller) add(res *resource, format string, args ...any) string {
	a.t.Helper()
	id := a.do(res.service, http.MethodPost, res.path, `{"`+res.one+`": {`+format+`}}`, args...).record(res.one).id()
	if life := map[*api.Service]*lifecycle{api.Nova: serverLife, api.Cinder: volumeLife, api.Octavia: provisioning}[res.service]; life != nil && id != "" {
		a.await(res, id, func(found record) bool { return !life.busy(found) })
	}
	if res.service == api.Octavia {
		for _, balancer := range a.all(loadBalancers) {
			a.await(loadBalancers, balancer.id(), func(found record) bool { return !provisioning.busy(found) })
		}
	}
	return id
}

func (a caller) await(res *resource, id string, done func(record) bool) {
	a.t.Helper()
	if _, err := (&writer{conn: a.conn, ctx: a.t.Context()}).poll(res, id, done); err != nil {
		a.t.Fatal(err)
	}
}

// all lists the project's records, narrowed by pairs of attribute and value.
func (a caller) all(res *resource, pairs ...string) []record {
	a.t.Helper()
	records, err := a.newReader(a.t.Context()).own(res, pairs...)
	if err != nil {
		a.t.Fatal(err)
	}
	return records
}

// named returns the one record with that name.
func (a caller) named(res *resource, name string) record {
	a.t.Helper()
	found := slices.DeleteFunc(a.all(res), func(r record) bool { return r.text("name") != name })
	if len(found) != 1 {
		a.t.Fatalf("there are %d %s named %q", len(found), res.many, name)
	}
	return found[0]
}

// census returns the IDs of everything in the project, by collection.
func (a caller) census() map[string][]string {
	a.t.Helper()
	census := map[string][]string{}
	for _, res := range []*resource{networks, subnets, routers, ports, securityGroups, floatingIPs, serverGroups, servers, volumes, loadBalancers, listeners, pools} {
		for _, found := range a.all(res) {
			census[res.many] = append(census[res.many], found.id())
		}
		slices.Sort(census[res.many])
	}
	return census
}

// groupsOn returns the sorted names of the security groups on a port.
func (a caller) groupsOn(port record) []string {
	a.t.Helper()
	var names []string
	for _, group := range a.all(securityGroups) {
		if slices.Contains(port.texts("security_groups"), group.id()) {
			names = append(names, group.text("name"))
		}
	}
	slices.Sort(names)
	return names
}

// project is a fresh project with one user. invctl reaches it through a proxy; the test itself, directly.
type project struct {
	caller
	*proxy
	env    map[string]string
	userID string
}

// newProject gives the user the roles of an ordinary member, and any others.
func newProject(t *testing.T, roles ...string) *project {
	t.Helper()
	admin, name, password := asAdmin(t), "test-"+rand.Text(), rand.Text()
	id := admin.do(api.Keystone, http.MethodPost, "projects", `{"project": {"name": %q, "domain_id": "default"}}`, name).record("project").id()
	user := admin.do(api.Keystone, http.MethodPost, "users", `{"user": {"name": %q, "domain_id": "default", "password": %q}}`, name, password).record("user").id()
	for _, role := range append(roles, "member", "load-balancer_member") {
		roleID := admin.do(api.Keystone, http.MethodGet, "roles?name="+url.QueryEscape(role), "").firstID("roles")
		admin.do(api.Keystone, http.MethodPut, "projects/"+id+"/users/"+user+"/roles/"+roleID, "")
	}
	p := openProject(t, map[string]string{
		"OS_AUTH_URL": admin.Root(api.Keystone), "OS_USERNAME": name, "OS_PASSWORD": password, "OS_PROJECT_NAME": name,
	})
	p.userID = user
	return p
}

func openProject(t *testing.T, direct map[string]string) *project {
	t.Helper()
	c, err := connect(direct)
	if err != nil {
		t.Fatal(err)
	}
	p := &project{caller: caller{t, c}, proxy: newProxy(t, c), env: maps.Clone(direct)}
	p.env["OS_AUTH_URL"] = p.via(c.Root(api.Keystone))
	return p
}

func (p *project) cli() *clitest.CLI { return clitest.New(p.t, p.env) }

func (p *project) driver() *conformance.Driver { return conformance.NewDriver(p.t, New(), p.env) }

// converge applies, and checks that the next plan is empty.
func (p *project) converge(text string, options engine.Options) engine.Report {
	p.t.Helper()
	d := p.driver()
	files := d.Load(text)
	report := d.MustApply(files, options)
	options.Replace = nil
	d.MustPlanEmpty(files, options)
	return report
}

func (p *project) apply(text string) engine.Report {
	p.t.Helper()
	return p.converge(text, engine.Options{})
}

// refuses checks that an apply fails with that message, and writes nothing.
func (p *project) refuses(message, text string, options engine.Options) {
	p.t.Helper()
	p.Reset()
	d := p.driver()
	_, err := d.Apply(d.Load(text), options)
	wantError(p.t, err, message)
	p.wantWrites()
}

// wantWrites checks the writes since the last Reset, in order.
func (p *project) wantWrites(want ...string) {
	p.t.Helper()
	var got []string
	for _, call := range p.Writes() {
		got = append(got, strings.TrimSpace(call.Method+" "+call.Detail))
	}
	equal(p.t, "the writes", got, want)
}

func deleteEverything(cli *clitest.CLI, args ...string) {
	cli.Must(slices.Concat([]string{"delete", "--yes"}, clitest.AllowAll, args)...)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
