package opennebula

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/opennebula/internal/api"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// cloud is a server under test, with a way to look at it and change it behind invctl's back.
type cloud struct {
	*conformance.Driver
	t      *testing.T
	env    map[string]string
	server *simulator.Server // nil if the server is real
	admin  *conn
}

// eachServer runs a test on the simulator as 7.4 and as 6.10, and on the real server that INVCTL_TEST_ONE_XMLRPC names.
// That one needs the dummy drivers, and INVCTL_TEST_ONE_AUTH names the file with an administrator's credentials.
func eachServer(t *testing.T, test func(t *testing.T, c *cloud)) {
	t.Run("7.4", func(t *testing.T) {
		t.Parallel()
		test(t, simulated(t, simulator.Options{Scheduler: true, Monitor: true, Machine: "q35", Lag: 2}))
	})
	t.Run("6.10", func(t *testing.T) {
		t.Parallel()
		test(t, simulated(t, simulator.Options{Version610: true, Scheduler: true, Monitor: true}))
	})
	if os.Getenv("INVCTL_TEST_ONE_XMLRPC") != "" {
		t.Run("real", func(t *testing.T) { test(t, realCloud(t)) })
	}
}

var realServer sync.Mutex

// realCloud gives one test at a time the real server.
func realCloud(t *testing.T) *cloud {
	t.Helper()
	realServer.Lock()
	t.Cleanup(realServer.Unlock)
	return newCloud(t, os.Getenv("INVCTL_TEST_ONE_XMLRPC"), os.Getenv("INVCTL_TEST_ONE_AUTH"))
}

func simulated(t *testing.T, options simulator.Options) *cloud {
	t.Helper()
	server, err := simulator.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	c := newCloud(t, server.URL, authFile(t, simulator.Auth))
	c.server = server
	c.CountWrites(func() int { return len(server.Writes()) })
	return c
}

func authFile(t *testing.T, credentials string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "one_auth")
	if err := os.WriteFile(path, []byte(credentials+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func newCloud(t *testing.T, url, auth string) *cloud {
	t.Helper()
	env := map[string]string{"ONE_XMLRPC": url, "ONE_AUTH": auth, "FIRST_SECRET": "canary-first", "SECOND_SECRET": "canary-second"}
	admin, err := connect(env, nil)
	if err != nil {
		t.Fatal(err)
	}
	return &cloud{Driver: conformance.NewDriver(t, New(), env), t: t, env: env, admin: admin.(*conn)}
}

// as is the same server for another user.
func (c *cloud) as(credentials string) *cloud {
	c.t.Helper()
	other := newCloud(c.t, c.env["ONE_XMLRPC"], authFile(c.t, credentials))
	other.server = c.server
	return other
}

// tenant makes a user whose primary group has that ID.
func (c *cloud) tenant(name string, group any) *cloud {
	c.t.Helper()
	id, _ := strconv.Atoi(fmt.Sprint(group))
	c.make("user", name, "canary-tenant", "core", []int{id})
	return c.as(name + ":canary-tenant")
}

// letCreateVMs adds the ACL rule "@GROUP VM/* CREATE", which goes with its group.
func (c *cloud) letCreateVMs(group objectID) {
	c.t.Helper()
	id, _ := strconv.Atoi(string(group))
	c.call("acl.addrule", fmt.Sprintf("%x", 0x200000000+int64(id)), "1400000000", "8")
}

// awaitShared waits for a slave to hear of objects, given as pairs of API and ID.
func (c *cloud) awaitShared(pairs ...any) {
	c.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if err := c.handle(pair[0].(string), pair[1].(objectID)).awaitReplica(c.t.Context()); err != nil {
			c.t.Fatal(err)
		}
	}
}

func withID(text string, id objectID) string { return strings.ReplaceAll(text, "%s", string(id)) }

func connect(env map[string]string, options spec.Values) (backends.Conn, error) {
	return New().Connect(context.Background(), backends.Site{
		Options: options, Getenv: func(name string) string { return env[name] }, Log: func(backends.Request) {},
	})
}

// call runs one.METHOD as the administrator.
func (c *cloud) call(method string, args ...any) objectID {
	c.t.Helper()
	answer, err := c.admin.call(context.Background(), "one."+method, args...)
	if err != nil {
		c.t.Fatal(err)
	}
	return objectID(answer)
}

func (c *cloud) handle(api string, id objectID) handle {
	if i := slices.IndexFunc(kinds(), func(k *kind) bool { return k.api == api }); i >= 0 {
		return handle{c.admin, kinds()[i], id}
	}
	return handle{c.admin, &kind{pool: &pool{api: api}}, id}
}

// make allocates an object through the API alone, and removes it when the test ends.
func (c *cloud) make(api string, args ...any) objectID {
	c.t.Helper()
	h := c.handle(api, c.call(api+".allocate", args...))
	if h.kind.lifecycle != nil {
		if err := h.kind.lifecycle.finish(context.Background(), h); err != nil {
			c.t.Fatal(err)
		}
	}
	if h.kind.federated {
		c.awaitShared(api, h.id)
	}
	c.removeLater(h)
	return h.id
}

// removeLater tidies a real server.
func (c *cloud) removeLater(h handle) {
	if c.server != nil {
		return
	}
	c.t.Cleanup(func() {
		live, _ := h.info(context.Background()) // remove tells what is wrong
		if err := h.remove(context.Background(), live); err != nil && !api.Refused(err, api.NoSuchObject) {
			c.t.Errorf("remove %s %s: %v", h.kind.Name, h.id, err)
		}
	})
}

// info returns nil for an object that is gone.
func (c *cloud) info(api string, id objectID) *node {
	c.t.Helper()
	element, err := c.handle(api, id).info(context.Background())
	if err != nil {
		c.t.Fatal(err)
	}
	return element
}

// ids returns those of the objects with that name.
func (c *cloud) ids(api, name string) []objectID {
	c.t.Helper()
	objects, err := c.admin.Read(context.Background(), []backends.Selection{{Kind: c.handle(api, "").kind.Name}})
	if err != nil {
		c.t.Fatal(err)
	}
	var ids []objectID
	for _, object := range objects {
		if object.Values.Text("name") == name {
			ids = append(ids, objectID(object.ID))
		}
	}
	return ids
}

func (c *cloud) id(api, name string) objectID {
	c.t.Helper()
	ids := c.ids(api, name)
	if len(ids) != 1 {
		c.t.Fatalf("want one %s named %s, got the IDs %q", api, name, ids)
	}
	return ids[0]
}

// expect checks the texts at a path of an object, joined by commas.
func (c *cloud) expect(api string, id objectID, path string, want any) {
	c.t.Helper()
	if got := c.look(c.t, api, string(id), path); got != fmt.Sprint(want) {
		c.t.Errorf("%s %s has %s %q, want %q", api, id, path, got, want)
	}
}

// doc writes one document. The spec is the inside of a flow mapping.
func doc(kind, name, fields string, more ...string) string {
	return fmt.Sprintf("---\napiVersion: opennebula/v1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n%s\n", kind, name, fields, strings.Join(more, "\n"))
}

func inventory(documents ...string) string {
	return "apiVersion: invctl/v1\nkind: Inventory\nmetadata: {name: test}\n" + strings.Join(documents, "")
}

// apply checks that the next plan is empty, and deletes the documents' objects when the test ends.
func (c *cloud) apply(documents ...string) {
	c.t.Helper()
	c.applyFiles(c.Load(inventory(documents...)))
}

func (c *cloud) applyFiles(files *spec.Files) engine.Report {
	c.t.Helper()
	c.t.Cleanup(func() {
		if c.server == nil {
			c.MustApply(files, engine.Options{Mode: engine.DeleteMode})
		}
	})
	report := c.MustApply(files, engine.Options{})
	c.MustPlanEmpty(files, engine.Options{})
	return report
}

// refuses checks that planning fails with a message.
func (c *cloud) refuses(options engine.Options, message string, documents ...string) {
	c.t.Helper()
	_, err := c.Plan(c.Load(inventory(documents...)), options)
	wantError(c.t, err, message)
}

func wantError(t *testing.T, err error, message string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), message) {
		t.Errorf("got the error %v, want one with %q", err, message)
	}
}

// What a VM needs in order to run.
var (
	hostDoc    = doc("Host", "test-host", "driver: dummy")
	systemDoc  = doc("Datastore", "test-system", "type: system, transferDriver: dummy")
	storeDoc   = doc("Datastore", "test-images", "driver: dummy, transferDriver: dummy")
	filesDoc   = doc("Datastore", "test-files", "type: file, driver: dummy, transferDriver: dummy")
	imageDoc   = doc("Image", "test-image", "datastore: test-images, size: 64MiB")
	networkDoc = doc("VirtualNetwork", "test-net", "driver: dummy, bridge: br0, addressRanges: [{ip: 192.0.2.10, size: 20}]")
	groundDocs = hostDoc + systemDoc + storeDoc + imageDoc + networkDoc
)

// vmDoc is a small VM that needs no scheduler.
func vmDoc(fields string, more ...string) string {
	return doc("VirtualMachine", "test-vm", "cpu: 0.1, memory: 64MiB, host: test-host, systemDatastore: test-system, "+fields, more...)
}

// warnings returns those of the documents' plan, one to a line.
func (c *cloud) warnings(documents ...string) string {
	c.t.Helper()
	var lines []string
	for _, warning := range c.MustPlan(c.Load(inventory(documents...)), engine.Options{}).Warnings {
		lines = append(lines, warning.Message)
	}
	return strings.Join(lines, "\n")
}

// warns checks that a plan has a warning with the message.
func (c *cloud) warns(message string, documents ...string) {
	c.t.Helper()
	if got := c.warnings(documents...); !strings.Contains(got, message) {
		c.t.Errorf("got the warnings %q, want one with %q", got, message)
	}
}

func (c *cloud) warnsOfNothing(documents ...string) {
	c.t.Helper()
	if got := c.warnings(documents...); got != "" {
		c.t.Errorf("got the warnings %q, want none", got)
	}
}

// fails checks that an apply fails with a message.
func (c *cloud) fails(message string, documents ...string) {
	c.t.Helper()
	_, err := c.Apply(c.Load(inventory(documents...)), engine.Options{})
	wantError(c.t, err, message)
}

// faultAt gives a fault to one write, counted from 0, and returns a function that reports whether it came.
func (c *cloud) faultAt(at int, fault tap.Fault) (struck func() bool) {
	var writes atomic.Int64
	c.server.Intercept(func(call tap.Call) tap.Fault {
		if call.Write && writes.Add(1) == int64(at)+1 {
			return fault
		}
		return tap.None
	})
	return func() bool { return writes.Load() > int64(at) }
}

// count returns the number of the server's writes with that method or action.
func (c *cloud) count(name string) int {
	return len(slices.DeleteFunc(c.server.Writes(), func(call tap.Call) bool { return call.Method != name && call.Detail != name }))
}

// loadError returns what validation finds in documents.
func loadError(documents ...string) error {
	_, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(strings.Join(documents, ""))}, []*spec.Schema{schema()})
	return err
}
